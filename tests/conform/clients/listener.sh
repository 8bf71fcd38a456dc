# shellcheck shell=bash
# Sourced by the tests of `rpcrdma-conform --listen`, which have the programs on their PATH and a folder in $scratch.

manual=$(dirname "${BASH_SOURCE[0]}")/../../../docs/conformance-clients.md

# start_checker ARGUMENTS...: sets checker and url. The report goes to $scratch/report, the rest to $scratch/said.
start_checker() {
    rm -f "${scratch:?}/said"
    rpcrdma-conform "$@" >"$scratch/report" 2>"$scratch/said" &
    checker=$!
    until grep -qs '^Some calls fail' "$scratch/said"; do
        kill -0 "$checker" 2>/dev/null || fail "the checker said: $(<"$scratch/said")"
        sleep 0.05
    done
    # shellcheck disable=SC2034 # For the tests.
    url=$(sed -n 's/^listening on \([^,]*\),.*/\1/p' "$scratch/said")
}

# expect_checker_to_end_with STATUS
expect_checker_to_end_with() {
    local status=0
    wait "$checker" || status=$?
    ((status == $1)) || fail "the checker ended with status $status, not $1: $(cat "$scratch"/{said,work,report})"
}

# expect_report JQ-CONDITION
expect_report() {
    jq -e "$1" "$scratch/report" >/dev/null ||
        fail "the report does not meet $1: $(jq '.checks |= map(select(.result != "pass" or .known))' "$scratch/report")"
}

# work_as_printed NFS|ping.x [MORE-FLAGS-OF-RPCPING]: runs the commands under that heading, some of which fail on purpose.
work_as_printed() {
    local commands
    commands=$(awk -v heading="$1" '/^[^ ]/ { chosen = index($0, heading) } /^ / && chosen' "$scratch/said")
    bash -c "${commands/--verify/--verify ${2:-}}" 2>"$scratch/work" || true
}

# check_as_in_manual CLIENT NFS|ping.x ARGUMENTS...: the results must be those of the manual's rows for CLIENT.
check_as_in_manual() {
    local passes failures skips
    read -r passes failures skips < <(grep -E "^\| $1 \| [0-9]" "$manual" | cut -d '|' -f 3-5 | tr -d '|')
    awk -F '|' -v client="${1%% *}" '$3 ~ /MUST|SHOULD/ && index($4, client) { gsub(/`/, "", $2); print $2 }' "$manual" >"$scratch/known"
    start_checker "${@:3}" --json --expect "$scratch/known"
    work_as_printed "$2"
    expect_checker_to_end_with 0
    expect_report ".passed == $passes and .failed == $failures and .skipped == $skips"
    expect_report 'all(.checks[]; (.result == "fail") == (.known == true))'
}

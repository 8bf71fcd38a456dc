# shellcheck shell=bash
# Sourced by the lab tests that hold the results in docs/conformance.md, after tests/support/checks.sh.

# rows_under HEADING: the rows of that section's tables, with no backquotes and no spaces beside the bars.
rows_under() {
    awk -v heading="### $1" '/^#/ { inside = $0 == heading } inside && /^\|/ { gsub(/`/, ""); gsub(/ *\| */, "|"); print }' \
        "$(dirname "${BASH_SOURCE[0]}")/../../../docs/conformance.md"
}

# expect_as_in_manual HEADING RUN COMMAND...: the checker fails just those checks, at those levels, that the section
# lists for that run, and has the counts of the run's row.
expect_as_in_manual() {
    local heading=$1 run=$2 report status=0 listed counts
    echo "$heading: $run, after $SECONDS seconds"
    report=$("${@:3}" --json) || status=$?
    ((status <= 1)) || fail "$run ended with status $status"

    listed=$(rows_under "$heading" | awk -F '|' -v run="$run" '$3 ~ /^(MUST|SHOULD)$/ && index(", " $4 ", ", ", " run ", ") {
        count = split($2, names, ", "); for (i = 1; i <= count; i++) print names[i], $3 }' | sort)
    diff <(echo "$listed") <(jq -r '[.checks[] | select(.result == "fail") | "\(.name) \(.level)"] | join("\n")' <<<"$report" | sort) ||
        fail "the manual (<) and $run (>) differ: $(jq '.checks[] | select(.result == "fail")' <<<"$report")"
    [[ $status == "$([[ $listed == *MUST* ]] && echo 1 || echo 0)" ]] || fail "$run ended with status $status"

    counts=$(jq -r '"|\(.passed)|\(.failed)|\(.skipped)|"' <<<"$report")
    [[ $(rows_under "$heading" | awk -F '|' -v run="$run" '$2 == run') == *"$counts" ]] ||
        fail "the manual's row for $run does not end with $counts"
}

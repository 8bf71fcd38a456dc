# shellcheck shell=bash
# Sourced by the tests of programs. Each check that fails says what it saw, and ends the test.

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# expect_json JQ-CONDITION COMMAND...: the command succeeds with --json, and its output meets the condition.
expect_json() {
    local condition=$1 output
    shift
    output=$("$@" --json) || fail "$* ended with status $?: $output"
    jq -e "$condition" <<<"$output" >/dev/null || fail "$* does not meet $condition: $output"
}

# expect_failure STATUS EXTENDED-REGEX COMMAND...
expect_failure() {
    local wanted=$1 pattern=$2 output status=0
    shift 2
    output=$("$@" 2>&1) || status=$?
    ((status == wanted)) || fail "$* ended with status $status, not $wanted: $output"
    [[ $output =~ $pattern ]] || fail "$* did not say '$pattern': $output"
}

# expect_every_form RPCPING ARGUMENTS...: verified calls of each chunk form, with odd lengths.
expect_every_form() {
    local all='.calls == 6 and .failures == 0' common=(--count 6 --depth 3 --verify --timeout 60)
    expect_json "$all and .counters.inline_calls == 6 and .counters.inline_replies == 6" "$@" "${common[@]}" --op echo --size 3001
    expect_json "$all and .counters.read_chunk_calls == 6" "$@" "${common[@]}" --op write --size 1048573
    expect_json "$all and .counters.write_chunk_replies == 6" "$@" "${common[@]}" --op read --size 1048575
    expect_json "$all and .counters.long_calls == 6 and .counters.long_replies == 6" "$@" "${common[@]}" --op long --size 70002
}

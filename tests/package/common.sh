# shellcheck shell=bash
# Sourced by the tests of packages, which work in a scratch folder outside the checkout.

root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=tests/support/checks.sh
source "$root/tests/support/checks.sh"

enter_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch" || exit
}

expect_mebibyte() {
    local output
    output=$("$@") || fail "$* ended with status $?"
    [[ $output == "read 1048576 bytes"* ]] || fail "$* said: $output"
}

# expect_ping RPCPING: it serves, and calls itself.
expect_ping() (
    exec {output}< <(exec "$1" serve rdma 127.0.0.1:0)
    server=$!
    trap 'kill "$server"' EXIT
    read -r line <&"$output"
    expect_json '.calls == 3 and .failures == 0' "$1" "${line##* }" --op echo --size 1MiB --count 3 --verify
)

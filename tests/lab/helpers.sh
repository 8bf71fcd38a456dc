# shellcheck shell=bash
# Sourced by lab tests, on the host and in the guest. The two sides meet through files under $JOB:
#
#   guest:  server >"$JOB/server.log" &
#           wait_for_file "$JOB/done"
#   host:   wait_for_line "$JOB/server.log" '^listening' && client && touch "$JOB/done"
#
# A wait that runs out says what it waited for and returns 1.

# The host's waits include the guest's boot, which is slow on a busy machine.
default_wait_seconds=120

# wait_until SECONDS COMMAND...: repeats the command until it succeeds.
wait_until() {
    local seconds=$1 deadline=$((SECONDS + $1))
    shift
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "lab: waited $seconds seconds in vain for: $*" >&2
            return 1
        fi
        sleep 0.1
    done
}

# wait_for_file FILE [SECONDS]
wait_for_file() {
    wait_until "${2:-$default_wait_seconds}" test -e "$1"
}

# wait_for_line FILE EXTENDED-REGEX [SECONDS]: the file need not exist yet. A failure shows how the file ends.
wait_for_line() {
    wait_until "${3:-$default_wait_seconds}" grep -qsE -- "$2" "$1" && return
    tail -n 20 "$1" >&2
    return 1
}

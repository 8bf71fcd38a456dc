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

# report_status FILE COMMAND...: runs the command, and leaves its status for the other side.
report_status() {
    local status=0
    "${@:2}" || status=$?
    echo "$status" >"$1.new"
    mv "$1.new" "$1"
}

# expect_status FILE: waits for that, and fails unless it is 0.
expect_status() {
    wait_for_file "$1" 400
    [[ $(<"$1") == 0 ]] || {
        echo "lab: the other side ended with status $(<"$1")" >&2
        return 1
    }
}

# rdma_counters: over all NFS mounts, the Read, Write and Reply chunks offered, the bad replies, and the connections.
rdma_counters() {
    awk '$1 == "xprt:" && $2 == "rdma" { r += $13; w += $14; p += $15; bad += $10 + $22; n += 1 }
        END { print r + 0, w + 0, p + 0, bad + 0, n + 0 }' /proc/self/mountstats
}

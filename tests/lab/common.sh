# shellcheck shell=bash
# What the lab's scripts share on the host. helpers.sh is for what they run inside it.

PATH=$PATH:/usr/sbin:/sbin

# Says why the lab cannot run, then exits with CTest's code for a skip. CI must not pass by skipping.
unavailable() {
    echo "lab: cannot run here: $*" >&2
    [[ ${CI:-} == true ]] && exit 1
    exit 77
}

require_programs() {
    local program
    for program; do
        command -v "$program" >/dev/null || unavailable "$program is missing; './dev lab' installs it"
    done
}

# The prefix that gives a command its own network, and ends all that it started when it or its caller ends.
isolate=(setpriv --pdeathsig KILL unshare --net --pid --mount-proc --fork --kill-child)
((EUID == 0)) || isolate+=(--map-root-user)

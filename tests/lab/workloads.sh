# shellcheck shell=bash
# Sourced in the guest, after checks.sh and helpers.sh: what a mount must stand. Each works in the current folder, which is on the
# mount, and all but list_many and the writers leave nothing behind.

# So that what is compared next comes from the server.
forget_caches() {
    sync
    echo 3 >/proc/sys/vm/drop_caches
}

verify_with_fio() {
    local direct
    for direct in 0 1; do
        fio --directory=. --ioengine=psync --direct=$direct --verify=pattern --verify_pattern='%o"x"' --verify_fatal=1 \
            --verify_state_save=0 --end_fsync=1 --fallocate=none --unlink=1 --output=/run/fio.log \
            --name=byte --rw=write --bs=1 --size=64 \
            --name=small --rw=write --bsrange=1-5000 --bs_unaligned --size=300001 \
            --name=large --rw=write --bsrange=4097-1048576 --bs_unaligned --size=7000003 \
            --name=whole --rw=randwrite --bs=1m --size=4m \
            --name=pages --rw=randwrite --bs=4k --size=512k --ioengine=libaio --iodepth=16 ||
            fail "fio with direct=$direct: $(</run/fio.log)"
    done
}

# unpack_and_clone SOURCE-FOLDER...
unpack_and_clone() {
    mkdir /run/source
    cp -r "$@" /run/source
    tar -C /run -c source | tar -x --no-same-owner
    forget_caches
    diff -r /run/source source || fail "the unpacked tree differs"

    local git=(git -c user.name=lab -c user.email=lab@example.org -c safe.directory='*')
    HOME=/run git config --global safe.directory '*'
    "${git[@]}" -C /run/source init -q
    "${git[@]}" -C /run/source add .
    "${git[@]}" -C /run/source commit -qm 'A tree'
    HOME=/run "${git[@]}" clone -q --no-local /run/source clone
    forget_caches
    HOME=/run "${git[@]}" -C clone fsck --full --strict || fail "git fsck"
    diff -r -x .git /run/source clone || fail "the clone differs"
    rm -r source clone /run/source
}

# list_many FOLDER NAME: the entries are made through FOLDER, which may be the export itself, to save time.
list_many() {
    local name=$2
    mkdir "$1/$name"
    (cd "$1/$name" && touch {1..5000})
    forget_caches
    [[ $(find "$name" -type f -empty -printf '%f\n' | sort -n) == "$(seq 5000)" ]] || fail "5000 entries do not list"
}

use_odd_names_and_links() {
    local long name target
    long=$(printf 'n%.0s' {1..255})
    for name in "$long" 'grüße 日本語 🙂' $'\xff\xfe' $'line\nbreak'; do
        echo "$name" >"$name"
        forget_caches
        [[ $(<"$name") == "$name" && $(echo *) == "$name" ]] || fail "the name '$name'"
        rm "$name"
    done
    expect_failure 1 'File name too long' touch "${long}n"

    target=$(printf 't%.0s' {1..4095})
    ln -s "$target" link
    mkdir -p one/two
    echo data >one/two/file
    ln one/two/file hard
    exec {held}<one/two/file
    mv one/two moved
    mv moved/file one/renamed
    echo other >moved/victim
    mv hard moved/victim
    forget_caches
    [[ $(readlink link) == "$target" ]] || fail "the long link"
    [[ $(cat <&"$held") == data && $(<moved/victim) == data && $(stat -c %h one/renamed) == 2 ]] || fail "renames and hard links"
    exec {held}<&-
    mkfifo pipe
    [[ -p pipe ]] || fail "the pipe"
    rm -r link one moved pipe
}

write_sparsely() {
    local far=$((5 * 1024 ** 3 + 1))
    echo far | dd of=sparse bs=1 seek=$far status=none
    forget_caches
    [[ $(stat -c %s sparse) == $((far + 4)) && $(tail -c 4 sparse) == far ]] || fail "the end of the sparse file"
    cmp -n 100000 -i $((4 * 1024 ** 3 - 50000)):0 sparse /dev/zero || fail "the hole"
    (($(stat -c %b sparse) < 100)) || fail "the file is not sparse"
    rm sparse
}

has_room() {
    (($(df --output=avail . | tail -n 1) > 1024))
}

fill_the_disk() {
    expect_failure 1 'No space left' dd if=/dev/zero of=filler bs=1M count=100 oflag=direct
    expect_failure 1 'No space left' dd if=/dev/zero of=late bs=64k count=4 conv=fsync
    rm filler late
    # The kernel's server may hold a removed file open for a moment.
    wait_until 60 has_room
    echo room >again
    sync again
    rm again
}

check_permissions() {
    local stranger=(setpriv --reuid 2000 --regid 2000 --clear-groups)
    (umask 077 && echo secret >private)
    expect_failure 1 'Permission denied' "${stranger[@]}" cat private
    "${stranger[@]}" bash -c 'echo mine >theirs'
    [[ $(stat -c %u theirs) == 2000 ]] || fail "a new file is not its maker's"
    rm private theirs
}

# check_chunks CONNECTIONS
check_chunks() {
    local reads writes replies bad connections
    read -r reads writes replies bad connections < <(rdma_counters)
    echo "$reads Read, $writes Write and $replies Reply chunks, $bad bad replies, on $connections connections"
    ((reads > 0 && writes > 0 && replies > 0 && bad == 0)) || fail "the mount's counters"
    ((connections == $1)) || fail "the number of connections"
}

# start_writers FILE: three writers, one of each kind, go on until that file has something in it.
start_writers() {
    local flags
    writers=()
    head -c 3000001 /dev/urandom >/run/data
    for flags in oflag=direct oflag=sync conv=fsync; do
        rm -f "/run/$flags"
        (
            until [[ -s $1 ]]; do
                dd if=/run/data of="written-$flags" bs=70001 "$flags" status=none
                touch "/run/$flags"
            done
        ) &
        writers+=($!)
    done
    wait_until 120 test -e /run/oflag=direct -a -e /run/oflag=sync -a -e /run/conv=fsync
}

check_writers() {
    local writer
    for writer in "${writers[@]}"; do wait "$writer" || fail "a writer saw an error"; done
    forget_caches
    for writer in written-*; do cmp /run/data "$writer" || fail "$writer differs"; done
}

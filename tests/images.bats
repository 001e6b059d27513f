#!/usr/bin/env bats
# Code that comes and goes, and files that change under the target.
# shellcheck disable=SC2154,SC2034 # The helpers set some variables, and read others.

load helpers
load unwind

A_IN_A=';main;with_a;(use;)?work;work_a$'
B_IN_B=';main;with_b;(use;)?work;work_b$'
MISNAMED=';with_a;.*work_b|;with_b;.*work_a'
FOREVER=1000000000

@test "a library that is loaded where another was gets its own names" {
    start_target plugins "$TARGETS"/twin-{a,b}.so 300000 300000
    sampler attach "$target_pid" -q -r 999 -d 1.3 > out
    assert_none "$MISNAMED"
    assert_share out "$A_IN_A" 10 100
    assert_share out "$B_IN_B" 10 100
}

@test "a library that comes and goes between two looks never gets the other's names" {
    for case in ".so 20000 2000" "-no-id.so 20000 2000" ".so 300 300"; do
        read -r suffix stay_a stay_b <<< "$case"
        start_target plugins "$TARGETS"/twin-{a,b}"$suffix" "$stay_a" "$stay_b"
        sampler attach "$target_pid" -q -r 999 -d 0.7 > out
        kill "$target_pid"
        assert_none "$MISNAMED"
        assert_share out '^\[truncated\];\[unknown\]$' 1 100
    done
}

@test "a library that takes another's place in the middle of a look never gets the other's names" {
    start_target plugins "$TARGETS"/twin-{a,b}-no-id.so 40000 8000
    # The sampler reads this file after the mappings, and before the loader's list.
    ASAN_OPTIONS=detect_leaks=0 strace -f --seccomp-bpf -o /dev/null -P "/proc/$target_pid/auxv" \
        -e trace=read -e inject=read:delay_enter=4ms sampler attach "$target_pid" -q -r 999 -d 1.5 > out
    assert_none "$MISNAMED"
    assert_share out "$A_IN_A" 1 100
}

@test "nor does the first that is replaced, in the middle of a look" {
    start_target plugins "$TARGETS"/twin-{a,b}-no-id.so 500000 "$FOREVER"
    ASAN_OPTIONS=detect_leaks=0 strace -f --seccomp-bpf -o /dev/null -P "/proc/$target_pid/auxv" \
        -e trace=read -e inject=read:delay_enter=600ms:when=3 sampler attach "$target_pid" -q -r 999 -d 1 > out
    assert_between "$(total out)" 1 1100
    assert_none "$MISNAMED"
}

@test "a library that the loader does not list at the first look never gets the other's names" {
    # The loader lists no library of another namespace, as it does none that is half loaded.
    PLUGINS_NAMESPACE=1 start_target plugins "$TARGETS"/twin-{a,b}-no-id.so 300000 300000
    # A slow first look puts off the second.
    ASAN_OPTIONS=detect_leaks=0 strace -f --seccomp-bpf -o /dev/null -P "/proc/$target_pid/auxv" \
        -e trace=read -e inject=read:delay_enter=100ms:when=1 sampler attach "$target_pid" -q -r 999 -d 0.7 > out
    assert_between "$(total out)" 1 1000
    assert_none "$MISNAMED"
}

@test "a library without a build id that was copied over between two loads gets its new names" {
    cp "$TARGETS/twin-a-no-id.so" twin.so
    cp "$TARGETS/twin-b-no-id.so" next.so
    # shellcheck disable=SC2016 # The inner shell's variables.
    sampler run -q -r 999 -o out -f folded -- bash -c \
        'load() { timeout 0.4 "$1" ./twin.so - "$2" 0; }; load "$@"; cp next.so twin.so; load "$@"; true' \
        - "$TARGETS/plugins" "$FOREVER"
    assert_share out ';work;work_b$' 10 100
}

@test "a program that a child of vfork runs at its parent's address is not taken for the parent" {
    # Neither gcc nor cc1 is position-independent.
    # shellcheck disable=SC2016 # The inner shell's variables.
    sampler run -q -r 999 -o out -f folded -- bash -c \
        'for round in {1..8}; do /usr/bin/gcc -D_GNU_SOURCE -O2 -S -o /dev/null "$1"; done' - "$ROOT/tests/targets/frames.c" 2> err
    run ! grep 'cannot be read' err
    assert_none '\[jit\]'
    assert_share out '^cc1;_start;.*;toplev::main' 80 100 '^cc1;(?!\[unsampled)'
}

# Starts a copy of `plugins` as an ordinary user, who may not open deleted files, busy in twin A.
start_as_user() {
    make_public "$TARGETS"/{plugins,twin-a.so,twin-b.so}
    start_ready "${as_user[@]}" "$public_dir/plugins" "$public_dir/twin-a.so" - "$FOREVER" 0
    attach_under=("${as_user[@]}" env "PATH=$public_dir")
}

assert_busy_in_a() {
    sample_until 50 .
    assert_share out "$WHOLE.*$A_IN_A" 90 100
}

@test "a deleted program and an upgraded library keep their own names" {
    start_as_user
    rm "$public_dir/plugins"
    mv "$public_dir/twin-b.so" "$public_dir/twin-a.so"
    assert_busy_in_a
    assert_none work_b
    grep -q 'twin-a.so was deleted or replaced' err
}

@test "a FIFO in a library's place does not hang us" {
    start_as_user
    rm "$public_dir/twin-a.so"
    mkfifo -m 666 "$public_dir/twin-a.so"
    assert_busy_in_a
}

@test "a library is found in a folder with a newline in its name" {
    make_public "$TARGETS/plugins"
    install -D "$TARGETS/twin-a.so" "$public_dir/"$'two\nlines/twin.so'
    start_ready "${as_user[@]}" "$public_dir/plugins" "$public_dir/"$'two\nlines/twin.so' - "$FOREVER" 0
    attach_under=("${as_user[@]}" env "PATH=$public_dir")
    assert_busy_in_a
    assert_equal "$(cat err)" ""
}

@test "a library is read in the target's root, not from its namesake in ours" {
    mkdir inside outside
    cp "$TARGETS/twin-a.so" inside/twin.so
    cp "$TARGETS/twin-b.so" outside/twin.so
    start_ready unshare --user --map-root-user --mount sh -c \
        "mount --bind inside outside && exec '$TARGETS/plugins' '$PWD/outside/twin.so' - $FOREVER 0"
    assert_busy_in_a
    assert_equal "$(cat err)" ""
}

has_mapped() {
    grep -qF "$2" "/proc/$1/maps"
}

@test "a library that is overwritten or shrinks while it is sampled costs only its names" {
    for damage in 'truncate -s 0' "cp $TARGETS/twin-b.so" 'truncate -s 5000'; do
        cp "$TARGETS/twin-a.so" twin.so
        start_target plugins "$PWD/twin.so" - "$FOREVER" 0
        start sampler attach "$target_pid" -q -r 999 -o "$PWD/out.folded" 2> err
        wait_until has_mapped "$started_pid" "$PWD/twin.so"
        sleep 0.1
        kill -USR1 "$target_pid"
        wait_until grep -q resting "$target_output"
        $damage twin.so
        sleep 0.1
        kill -INT "$started_pid"
        wait "$started_pid"
        kill "$target_pid"
        mv out.folded out
        assert_none work_b
        assert_share out "$WHOLE.*;main;with_a;" 50 100 '^(?!.*\[unsampled)'
    done
}

@test "damaged unwind tables cost no more than frames" {
    read -r size offset < <(objdump -h "$TARGETS/twin-a.so" | awk '$2 == ".eh_frame" { print $3, $6 }')
    cp "$TARGETS/twin-a.so" twin.so
    head -c $((0x$size)) /dev/zero | tr '\0' '\377' | dd of=twin.so bs=1 seek=$((0x$offset)) conv=notrunc status=none
    start_target plugins "$PWD/twin.so" - "$FOREVER" 0
    assert_busy_in_a
}

#!/usr/bin/env bats
# Whole stacks from native code.
# shellcheck disable=SC2154 # The helpers set these variables.

load helpers
load unwind

# Under `frames loop`, the only stacks that there can be. Functions of the C library are `[\w.+]`.
LIBC='(;(?!main|pass|handler|with_|realigned|megabyte|signalled|on_own|in_vdso)[^;]+)'
# On aarch64, musl's _start jumps on, and so leaves no frame.
[[ $HOSTTYPE == aarch64 ]] && START='(;_start|;libc.so\+\w+|;libc_start_main_stage2(?=;main))' || START=';_start'
LOOP="$START$LIBC*;main(;pass_through_all(;(with_alloca|realigned|realigned_alloca|megabyte|with_frame_pointer)(;pass)?|;(signalled|on_own_stack)$LIBC*(;handler(;pass)?)?|;in_vdso(;pass|$LIBC*))?)?$"

step_through() {
    start_target "$1" loop
    probe step 700
    kill "$target_pid"
    assert_none '^differs|^\w+;wrong'
    [[ $1 == *stripped ]] || assert_share out ';on_own_stack;.*;handler;pass$' 0.1 100
}

@test "each instruction unwinds to the root, from GNU ld and lld, PIE or not, and static" {
    for program in frames frames-{fixed,lld,lld-fixed,static}; do
        step_through "$program"
        assert_share out "^\w+;\w+$LOOP" 100 100
    done
    run -1 grep -qF .eh_frame_hdr "$TARGETS/frames-static"
}

@test "each instruction unwinds on musl, which has no tables" {
    for program in frames-musl frames-musl-static; do
        step_through "$program"
        assert_share out "^\w+;\w+$LOOP" 100 100
    done
}

@test "a program with only a compressed .debug_frame, or no tables, is whole or says that it is not" {
    for program in frames-debug-frame frames-no-tables; do
        step_through "$program"
        assert_share out "^\w+;\w+($LOOP|;\[truncated\];realigned_alloca(;pass)?$)" 100 100
    done
}

@test "stacks agree with stock libunwind-ptrace at each instruction of dlopen, lazy binding and dlclose" {
    start_target plugins "$TARGETS"/twin-{a,b}.so 0 0
    # The steps may end short of the library, depending on where they begin.
    for steps in 40000 160000; do
        probe step "$steps"
        assert_none '^differs|^\w+;wrong|\[truncated\]'
        (($(total out ';work_[ab]$') == 0)) || break
    done
    assert_share out '^agrees' 80 100
    assert_share out ';with_(a;work;work_a|b;work;work_b)$' 0.01 100
    assert_share out '@plt$' 0.01 100
}

@test "stacks agree with stock libunwind-ptrace on perl and on a stripped program" {
    # shellcheck disable=SC2016 # Perl's variables.
    start_ready perl -e '$| = 1; print "ready\n"; while (1) { %h = map { sprintf("%g", rand), $_ } 1..99; join "", sort keys %h }'
    probe stop 300
    assert_none '^differs|^\w+;wrong|\[truncated\]'
    assert_share out '^agrees' 95 100

    step_through frames-stripped
    assert_none '\[truncated\]'
    assert_share out '^agrees' 40 100
}

assert_every_kind_of_frame() {
    local kind
    for kind in "alloca:with_alloca;$1" "realigned:realigned;$1" "megabyte:megabyte;$1" \
        "expression:realigned_alloca;$1" "frame-pointer:with_frame_pointer;$1" \
        "signal:signalled;.+;handler;$1" "own-stack:on_own_stack;.+;handler;$1" \
        "deep:deep;(recurse;){10000}$1" "${@:2}"; do
        assert_share out "$WHOLE${kind%%:*};.+;thread_main;${kind#*:}" 100 100 "^${kind%%:*};"
    done
}

all_kinds_are_sampled() {
    sampler attach "$target_pid" -q -t -m wall -r 200 -d 0.5 --max-overhead 50 > out
    sed -i '/\[unsampled\]/d' out
    (($(grep -F ';thread_main;' out | cut -d ';' -f 1 | sort -u | wc -l) == 9)) && ! grep -q pthread_barrier_wait out
}

@test "alloca, realigned and 1 MB frames, signal stacks, the vDSO and 10,000 frames are whole" {
    start_target frames threads
    wait_until all_kinds_are_sampled
    assert_every_kind_of_frame 'spin$' vdso:in_vdso
}

is_dozing() {
    (($(grep -ls '^State:.S' /proc/"$target_pid"/task/*/status | wc -l) == 10))
}

@test "so are they under a sleeper, whose frame pointer is recovered unless its frame varies in size" {
    start_target frames asleep
    wait_until is_dozing
    all_kinds_are_sampled
    assert_every_kind_of_frame 'doze;' 'vdso:in_vdso;doze;'
    probe stop 1
    assert_share out '^\w+;same;.*;with_frame_pointer;' 100 100 ';with_frame_pointer;'
    assert_none '^\w+;wrong|^differs'
    assert_share out '^\w+;needs;.*;with_alloca;' 100 100 ';with_alloca;'
}

@test "a handler that interrupts a transfer in our own stub shows no frame of the stub" {
    start_target interrupted_write
    sample_until 100 ';handler$'
    assert_share out "$WHOLE.*;handler$" 100 100 ';handler$'
    assert_none ';write(;[^;]*){2};handler$'
}

@test "redis under load has 99.9% of its stacks whole, and its sleepers need no stop" {
    start_redis redis-server
    assert_sleepers_need_no_stop
    start redis-benchmark -s redis.socket -q -l -n 3000 -P 16 > /dev/null
    sample_until 500 ';aeMain;'
    assert_share out "$WHOLE" 99.9 100
}

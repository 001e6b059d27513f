#!/usr/bin/env bats
# What only this CPU can get wrong. It runs in the guest.
# shellcheck disable=SC2154 # The helpers set these variables.

load ../helpers
load ../heap/helpers
load ../unwind

@test "the guest signs return addresses, checks landing pads and has SVE" {
    run grep -m 1 '^Features' /proc/cpuinfo
    assert_output --regexp ' sve .* paca .* bti'
}

@test "a real signal still gives EINTR or a short count, and nothing else does" {
    start_target guest/interrupted
    until_stops 100 sampler attach "$target_pid" -d 3 -q -r 20000 --max-overhead 50 --stats stats.json -o out.folded
    finish_target
    assert_success
    assert_between "${lines[-1]}" 100 1e9
}

@test "what a handler on an alternate stack leaves is not taken for a call's argument" {
    sampler run --mode heap -q -o heap.pb.gz -- "$TARGETS/guest/alternate"
}

@test "a sleeper in a leaf, whose return address is in a register, gets its whole stack" {
    start_target frames asleep
    is_whole() {
        sampler dump "$target_pid" > dump.txt
        (($(grep -c '^    doze$' dump.txt) == 9 && $(grep -c '^    thread_main$' dump.txt) == 9))
    }
    wait_until is_whole
    run -1 grep truncated dump.txt
}

@test "on musl, where every wait is in such a leaf, that takes no stop" {
    start_target guest/interrupted-musl idle
    wait_until all_threads_sleep
    probe stop 1
    assert_equal "$(total out '^\w+;same;(?!\[truncated\]).*;keep_calling;')" 3
}

@test "an endless loop with only a frame pointer leads on to a caller with tables" {
    start_target guest/interrupted-bare idle
    wait_until all_threads_sleep
    probe stop 1
    assert_equal "$(total out '^\w+;\w+(;libc\.so[^;]+){2}(;interrupted-bare[^;]+){2};\w*(epoll|write)')" 3
}

@test "an allocator with landing pads and signed returns is hooked and unhooked" {
    start_ready env LD_PRELOAD="$TARGETS/guest/guarded.so" "$HEAP/canary" busy
    grep -q '^VmFlags:.* bt' "/proc/$target_pid/smaps"
    profile --sample-bytes 1
    cue
    end_profile
    assert_share alloc_objects '^_start;.*;go_round;allocate_and_check' 99 100
    assert_code_intact
    finish_target
    assert_success
}

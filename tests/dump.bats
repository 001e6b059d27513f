#!/usr/bin/env bats
# `sampler dump`: every thread, once.
# shellcheck disable=SC2154 # helpers.bash sets them.

load helpers

all_wait() {
    [[ $(cat "/proc/$target_pid"/task/*/stat | grep -c ') S ') == "$1" ]]
}

@test "like stacks are grouped, and a wait shows its futex" {
    start_target crowd 3
    wait_until all_wait 3
    run -0 sampler dump "$target_pid"
    assert_line --index 0 "process $target_pid (crowd), 4 threads"
    assert_output --regexp "thread $target_pid \(crowd\): run(ning|nable)"$'\n    keep_busy\n    main\n'
    assert_line '  3 threads with the same stack:'
    assert_equal "$(grep -cE '\(sleeper\): sleep: futex on 0x[0-9a-f]+$' <<< "$output")" 3
    assert_equal "$(grep -c first_wait <<< "$output")" 1
}

@test "a wait on a descriptor shows what that is, in text and in JSON" {
    mkfifo $'my\033pipe'
    # shellcheck disable=SC2016
    start_ready sh -c 'echo ready; exec cat <> "$0"' $'my\033pipe'
    wait_until grep -q pipe_read "/proc/$target_pid/wchan"
    run -0 sampler dump "$target_pid"
    assert_line --regexp 'sleep: read on descriptor 0, .*/my pipe$'
    sampler dump "$target_pid" --json > dump.json
    run -0 jq -c '.processes[0].threads[0] | [.name, .state, .syscall, .descriptor, .frames[0].function]' dump.json
    assert_output '["cat","sleep","read",0,"read"]'
}

@test "a deep stack is whole the first time" {
    start_target pause_meter 50000
    sampler dump "$target_pid" > dump.txt
    assert_equal "$(grep -c '^    descend$' dump.txt)" 50000
    assert_equal "$(tail -n 1 dump.txt)" '    _start'
}

@test "-s dumps descendants too" {
    start_target lifecycle idle-parent
    sampler dump "$target_pid" -s --json > dump.json
    run -0 jq -r '[.processes[] | .name + " " + (.threads[0].syscall // .threads[0].frames[0].function)] | sort | .[]' dump.json
    assert_output $'lifecycle wait4\nworker keep_busy'
}

@test "a thread in vfork is shown without waiting for it" {
    start_target lifecycle stuck
    start_sampler attach "$target_pid" -q -r 999 > /dev/null
    wait_until grep -q '^child' "$target_output"
    stop_sampler
    run -0 sampler dump "$target_pid"
    assert_output --regexp 'disk in clone.*get_stuck'
}

@test "no such process" {
    run -1 sampler dump 2147483647
    assert_output --partial 'No such process'
}

@test "a library that has taken another's place has its names" {
    start_target plugins "$TARGETS"/twin-{a,b}.so 0 1000000000
    wait_until grep -q twin-b "/proc/$target_pid/maps"
    for _ in {1..10}; do
        run -0 sampler dump "$target_pid"
        assert_output --partial $'    with_b\n    main\n'
    done
}

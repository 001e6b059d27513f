#!/usr/bin/env bats
# Heap profiles do no harm, and refuse what they cannot do safely.
# shellcheck disable=SC2154 # The helpers set these variables.

load helpers
load heap/helpers

assert_untouched() {
    assert_equal "$(agent_mappings)" ''
    assert_code_intact
}

has_started_anew() {
    (($(grep -c ^ready "$target_output") == 2))
}

# assert_refused TEXT OPTION...
assert_refused() {
    run sampler attach "$target_pid" --mode heap -d 10ms "${@:2}"
    assert_failure 1
    assert_output --partial "$1"
}

@test "a sampler killed after any step of a first attach does no harm" {
    run torment kill-fresh "$HEAP/canary" busy
    assert_success
    assert_between "${output#steps: }" 100 1000
}

# Kills a dump at each step in turn, and sets `step` to the first that it does not reach.
kill_at_each_step() {
    step=0
    while "$HEAP/kill_at" $((++step)) sampler dump "$target_pid" --heap > /dev/null; do
        # The next step gets a fresh sleep: after one stop it is another call, restart_syscall.
        wait_until state_is "$target_pid" S
        kill -USR1 "$target_pid"
        wait_until state_is "$target_pid" S
    done
}

# The canary fails if a sleep was cut or begun anew, however long it was held.
@test "a sampler killed at any step leaves a sleep its length" {
    start_ready "$HEAP/canary" sleep
    kill_at_each_step
    assert_between "$step" 15 200
    # Those steps placed the stub, after which a dump has too few to be killed in its call.
    kill_at_each_step
    assert_between "$step" 10 200
    sleeps=$(grep -c slept "$target_output") || true
    has_slept_again() { (($(grep -c slept "$target_output") > sleeps)); }
    wait_until has_slept_again
    finish_target
    assert_success
}

@test "errno, the vector registers, the red zone and the signal mask survive" {
    for preload in '' "$JEMALLOC" "$TCMALLOC"; do
        start_ready env LD_PRELOAD="$preload" "$HEAP/canary" busy
        for _ in 1 2 3; do
            attach_briefly --sample-bytes 1
            sampler dump "$target_pid" --heap > /dev/null
        done
        finish_target
        assert_success
    done
}

@test "a signal during an injected call still ends the wait that it interrupted" {
    start_ready "$HEAP/canary" pause
    dump_often() { while sampler dump "$target_pid" --heap > /dev/null; do :; done; }
    start dump_often 2> /dev/null
    for _ in $(seq $((SLOWDOWN > 1 ? 20 : 100))); do
        wait_until grep -Eq '^State:.[St]' "/proc/$target_pid/status"
        WAIT_SECONDS=10 cue
    done
}

@test "fibers and small stacks are safe, and their stacks are read" {
    for place in fiber small; do
        start_ready "$HEAP/canary" "$place"
        for _ in 1 2; do
            profile --sample-bytes 1
            cue
            end_profile
            assert_share alloc_objects 'go_round;allocate_and_check' 99 100
        done
        finish_target
        assert_success
    done
}

@test "attaching again and again does no harm to a storm" {
    for preload in '' "$JEMALLOC" "$TCMALLOC"; do
        torment cycle $((SLOWDOWN > 1 ? 2 : 12)) env LD_PRELOAD="$preload" "$HEAP/storm"
        ((SLOWDOWN == 1)) || break
    done
}

@test "the PLT leads straight to the hooks, until the detach" {
    start_ready env LD_BIND_NOW=1 "$HEAP/counts-c++"
    profile --sample-bytes 1
    with_shortcuts=$("$HEAP/code_changes" "$target_pid" pointers)
    cue
    end_profile
    assert_exact_counts "$target_output"
    assert_between "$with_shortcuts" "$([[ $(uname -m) == x86_64 ]] && echo 5 || echo 0)" 50
    assert_code_intact
}

@test "a target that overwrites the agent's data harms neither side" {
    start_ready "$HEAP/shapes" scribble
    profile
    cue
    wait "$sampler_pid"
    assert grep -q "the agent's data was overwritten" summary
    assert_code_intact
}

@test "a seccomp filter that we are not under is refused, unless trusted" {
    start_ready "$HEAP/forbid" reboot "$HEAP/server"
    assert_refused 'has a seccomp filter'
    assert_output --partial -- --trust-seccomp
    run sampler dump "$target_pid" --heap
    assert_failure 1
    run "$HEAP/forbid" reboot sampler attach "$target_pid" --mode heap -d 10ms
    assert_failure 1
    assert_untouched
    attach_briefly --trust-seccomp
    sampler dump "$target_pid" --heap --trust-seccomp
}

@test "a seccomp filter that we share is rehearsed" {
    # shellcheck disable=SC2016 # The inner shell expands these.
    script='"$1" > started & until [ -s started ]; do sleep 0.01; done
        sampler attach $! --mode heap -d 200ms; echo "status $?"; kill $! && echo alive'
    run "$HEAP/forbid" reboot sh -c "$script" - "$HEAP/server"
    assert_output --partial 'parse_request'
    assert_output --partial $'status 0\nalive'
    for call in munlock restart_syscall; do
        rm started
        run "$HEAP/forbid" "$call" sh -c "$script" - "$HEAP/server"
        assert_output --partial 'would kill it'
        assert_output --partial $'status 1\nalive'
    done
}

@test "no address of a program is called in the one that it has just become" {
    start_ready "$HEAP/shapes" turncoat "$HEAP/counts-c++"
    cue
    run -1 sampler dump "$target_pid" --heap
    assert_output --partial 'has just become another program'
    wait_until has_started_anew
    cue

    start_ready "$HEAP/shapes" turncoat "$HEAP/counts-c++"
    cue
    profile --sample-bytes 1
    wait_until has_started_anew
    cue
    end_profile
    assert_exact_counts "$target_output"
}

@test "an exec while some threads are held hangs neither side" {
    # About every second exec falls between two seizes.
    for _ in 1 2 3; do
        start_ready "$HEAP/shapes" defector "$HEAP/counts-c++"
        cue
        until has_started_anew; do
            timeout -s KILL 30 sampler attach "$target_pid" --mode heap -d 1ms -q > /dev/null
        done
        cue
    done
}

@test "a seccomp filter that comes during the attach is refused" {
    start_ready "$HEAP/shapes" turncoat
    cue
    assert_refused 'has a seccomp filter'
    assert_untouched
    finish_target
    assert_success
}

@test "a filter that one thread gains later keeps the agent from the kernel" {
    start_ready "$HEAP/shapes" sandbox
    profile --sample-bytes 1
    cue
    kill -USR1 "$sampler_pid" # So that it has looked.
    wait_until test -s heap.pb.gz
    cue
    end_profile
    assert_equal "$(total alloc_objects ';keep$')" 20
}

@test "-s leaves alone a child that shares its parent's memory" {
    start_ready "$HEAP/shapes" share
    profile -s
    cue
    child=$(sed -n 's/^child //p' "$target_output")
    younger_is_sampled() {
        cue "$child"
        kill -USR1 "$sampler_pid"
        sampler report heap.pb.gz -f folded 2> /dev/null | grep -q leak_in_child
    }
    wait_until younger_is_sampled
    end_profile
    refute_output --partial overwritten
    assert_code_intact
}

@test "a stopped process is refused, and stays stopped" {
    start_ready "$HEAP/server"
    kill -STOP "$target_pid"
    wait_until state_is "$target_pid" T
    assert_refused 'is stopped'
    state_is "$target_pid" T
    assert_untouched
}

@test "a process that is stopped meanwhile is unhooked, and stays stopped" {
    start_ready "$HEAP/canary" busy
    profile
    kill -STOP "$target_pid"
    wait_until state_is "$target_pid" T
    end_profile
    assert_code_intact
    wait_until state_is "$target_pid" T
    kill -CONT "$target_pid"
    cue
}

@test "a second heap profiler is refused, and the first goes on" {
    start_ready "$HEAP/counts-c++"
    profile --sample-bytes 1
    assert_refused 'another sampler is profiling the heap'
    sampler dump "$target_pid" --heap
    cue
    end_profile
    assert_exact_counts "$target_output"
}

@test "a stripped static program is refused" {
    start_ready "$HEAP/counts-stripped"
    assert_refused 'static and stripped'
    assert_untouched
}

@test "totals are refused while a thread is stuck in the allocator" {
    start_ready "$HEAP/shapes" deadlock
    cue
    is_deadlocked() { sampler dump "$target_pid" | grep -q 'sleep: futex'; }
    wait_until is_deadlocked
    run -1 sampler dump "$target_pid" --heap
    assert_output --partial 'sleeps inside the allocator'
}

@test "run loses no signal, and obeys job control" {
    start_ready sampler run --mode heap -q -o heap.folded -- "$HEAP/storm"
    command_pid=$(pgrep -P "$started_pid" -x storm)
    kill -STOP "$command_pid"
    wait_until grep -Eq '^State:.[Tt]' "/proc/$command_pid/status"
    kill -CONT "$command_pid"
    cue "$command_pid"
    kill -TERM "$command_pid"
    wait "$started_pid"
    assert grep -q allocate_and_check heap.folded
}

@test "run lets setuid programs keep their privilege" {
    make_public "$TARGETS/setuid_spawner"
    cd "$public_dir"
    # The second kind makes so many system calls first that its exec is not seen beforehand.
    for age in 1 30000000; do
        CPU_BEFORE_EXEC=$age start_ready "${as_user[@]}" ./sampler run --mode heap -q -o heap.folded -- \
            ./setuid_spawner /usr/bin/passwd --help
        enough_have_run() { (($(grep -c 'privileges of its own' "$target_output") > 20)); }
        wait_until enough_have_run
        kill -TERM "$(pgrep -P "$target_pid" -x setuid_spawner)"
        wait "$target_pid"
        assert grep -q ' 0 without privilege' "$target_output"
    done
}

@test "a sampler killed at any stage of run leaves the command correct" {
    for ((step = 1; step < 500; step += 13)); do
        # The pipe closes when the command has ended, with or without the sampler.
        "$HEAP/kill_at" "$step" sampler run --mode heap --sample-bytes 1G -q -o heap.folded -- \
            sh -c "$HEAP/counts-c++ now; echo status \$?" 2> /dev/null | cat > output
        [[ ! -s output ]] || assert_equal "$(tail -n 2 output)" $'done\nstatus 0'
    done
    assert [ -s output ]
}

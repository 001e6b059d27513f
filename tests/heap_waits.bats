#!/usr/bin/env bats
# A wait that the kernel would begin anew after a stop keeps its length.
# shellcheck disable=SC2154,SC2030,SC2031 # The helpers set these variables.

load helpers
load heap/helpers

LENGTH=$((SLOWDOWN > 1 ? 4000 : 1500))

has_lines() {
    (($(grep -c "^$2 " "$1") >= $3))
}

# assert_lengths OUTPUT KIND...: for all waits so far, and those under way. Had one begun anew
# after a third of its time, it would be too long. A socket counts in ticks of up to 10 ms.
assert_lengths() {
    local kind counts=() index=0
    for kind in "${@:2}"; do counts+=("$(grep -c "^$kind " "$1" || true)"); done
    for kind in "${@:2}"; do wait_until has_lines "$1" "$kind" $((counts[index++] + 1)); done
    awk -v least=$((LENGTH - 10)) -v most=$((LENGTH * 5 / 4)) \
        'NR > 1 && ($2 < least || $2 - $4 > most || $3 != "expired") { print; wrong = 1 } END { exit wrong }' "$1"
}

let_a_third_pass() {
    sleep "$((LENGTH / 3))e-3"
}

# disturb: an attach, a detach and a dump, none of which may say that a timeout began anew.
disturb() {
    local said
    said=$({ sampler attach "$target_pid" --mode heap -d 10ms --sample-bytes 1G &&
        sampler dump "$target_pid" --heap; } 2>&1) || fail "$said" || return
    [[ $said != *anew* ]] || fail "$said"
}

@test "each kind of wait keeps its length in a process of one thread" {
    mapfile -t kinds < <("$HEAP/waits" kinds)
    assert_between "${#kinds[@]}" 12 13
    check() {
        target_pid=$1
        let_a_third_pass
        disturb && assert_lengths "${@:2}"
    }
    checks=()
    for kind in "${kinds[@]}"; do
        start_ready "$HEAP/waits" "$LENGTH" "$kind"
        check "$target_pid" "$target_output" "$kind" &
        checks+=($!)
    done
    for each in "${checks[@]}"; do wait "$each"; done
}

@test "each kind of wait keeps its length among other threads" {
    mapfile -t kinds < <("$HEAP/waits" kinds)
    start_ready "$HEAP/waits" "$LENGTH" "${kinds[@]}"
    let_a_third_pass
    disturb
    assert_lengths "$target_output" "${kinds[@]}"
}

@test "no thread is free to wake and run while the code is restored" {
    start_ready "$HEAP/waits" 600000 epoll_wait sigtimedwait recv
    stops() { awk '/^voluntary_ctxt_switches/ { print FILENAME, $2 }' "/proc/$target_pid"/task/*/status; }
    all_wait() { ! grep -qv ') S ' "/proc/$target_pid"/task/*/stat; }
    profile
    wait_until all_wait
    stops > before
    end_profile
    assert_between "$(wc -l < before)" 3 4
    assert_equal "$(stops | grep -Fxf before)" ''
}

@test "the rest of a wait shows its stack, and ends for data or a signal" {
    WITH_PEER=1 start_ready "$HEAP/waits" 600000 recv
    call() { cut -d ' ' -f 1 "/proc/$target_pid/syscall"; }
    for round in 1 2; do
        wait_until state_is "$target_pid" S
        own_call=$(call)
        is_in_stub() { disturb && wait_until state_is "$target_pid" S && [[ $(call) != "$own_call" ]]; }
        wait_until is_in_stub
        run sampler dump "$target_pid"
        assert_output --partial keep_waiting
        kill -USR1 "$( ((round == 1)) && pgrep -P "$target_pid" || echo "$target_pid")"
        wait_until has_lines "$target_output" recv "$round"
    done
    assert_equal "$(awk 'NR > 1 { print $3 }' "$target_output")" $'served\ninterrupted'
}

@test "a sampler killed at any step of mending a wait leaves it correct" {
    start_ready "$HEAP/waits" 200 recv
    step=0
    while "$HEAP/kill_at" $((step += SLOWDOWN)) sampler dump "$target_pid" --heap > /dev/null; do :; done
    wait_until has_lines "$target_output" recv $(($(grep -c ^recv "$target_output") + 1))
    finish_target
    assert_success
    assert_between "$step" 15 300
    assert_equal "$(awk '$3 == "served" || ($3 == "expired" && $2 < 190)' <<< "$output")" ''
}

@test "a timeout that cannot be kept is reported" {
    start_ready "$HEAP/forbid" reboot "$HEAP/waits" 600000 recv
    is_reported() {
        run sampler dump "$target_pid" --heap --trust-seccomp
        [[ $output == *"timeout of \`recvfrom\` in process $target_pid may have begun anew"* ]]
    }
    wait_until is_reported
    assert_success
}

@test "under run, signals that are ignored do not put off a wait for ever" {
    for kind in epoll_wait sigtimedwait recv; do
        start_ready sampler run --mode heap -q -o heap.folded -- "$HEAP/waits" 150 "$kind"
        command_pid=$(pgrep -P "$started_pid" -x waits)
        expires_though_pestered() { kill -WINCH "$command_pid" && has_lines "$target_output" "$kind" 2; }
        wait_until expires_though_pestered
        kill -TERM "$command_pid"
        wait "$started_pid"
        assert_equal "$(awk -v kind="$kind" '$1 == kind && ($2 < 140 || $3 != "expired")' "$target_output")" ''
    done
}

@test "under run, a stop and continue ends a wait as it does without the sampler" {
    start_ready sampler run --mode heap -q -o heap.folded -- "$HEAP/waits" 600000 recv epoll_wait
    command_pid=$(pgrep -P "$started_pid" -x waits)
    all_are() { ! grep -qv ") $1 " "/proc/$command_pid"/task/*/stat; }
    for round in 1 2; do
        wait_until all_are S
        kill -STOP "$command_pid"
        wait_until all_are '[Tt]'
        kill -CONT "$command_pid"
        wait_until has_lines "$target_output" recv "$round"
        wait_until has_lines "$target_output" epoll_wait "$round"
    done
    assert_equal "$(awk 'NR > 1 { print $3 }' "$target_output" | uniq)" interrupted
}

@test "a call that cannot be repeated after the stop is named" {
    start_target side_effects tcsendbreak
    is_named() {
        attach_briefly
        grep -q 'call to .ioctl. in process .* may have failed with EINTR' summary
    }
    wait_until is_named
}

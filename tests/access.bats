#!/usr/bin/env bats
# Why an attach is refused, as `doctor` and `attach` tell it, and `allow`.
# shellcheck disable=SC2154,SC2016 # The helpers set these variables; inner shells expand those.

load helpers
load access

# A target with no capabilities, which the kernel really refuses us, for no cause that it shows.
start_refused_target() {
    start_scene
    start_ready "${in_scene[@]}" "${POWERLESS[@]}" "$TARGETS/chain"
    pid=$(scene_pid chain)
    install -m 000 /dev/null unreadable
    "${in_scene[@]}" mount --bind unreadable "/proc/$pid/mem"
}

pretend_yama() {
    mkdir -p kernel/yama
    echo "$1" > kernel/yama/ptrace_scope
    "${in_scene[@]}" mount --bind kernel /proc/sys/kernel
}

@test "Yama is named, with the remedy that each scope leaves" {
    start_refused_target
    local sampler=("${in_scene[@]}" "${POWERLESS[@]}" sampler)
    pretend_yama 1
    assert_refusal "$pid" 'Yama \(ptrace_scope 1\)' 'sampler allow.*sampler run.*CAP_SYS_PTRACE' "${sampler[@]}"
    run -0 "${sampler[@]}" doctor
    assert_line --regexp '^limited +attach +Yama \(ptrace_scope 1\)'
    pretend_yama 2
    assert_refusal "$pid" 'Yama \(ptrace_scope 2\)' CAP_SYS_PTRACE "${sampler[@]}"
    refute_output --partial 'sampler allow'
    pretend_yama 3
    assert_refusal "$pid" 'Yama \(ptrace_scope 3\)' reboot "${sampler[@]}"
    run -1 "${in_scene[@]}" sampler doctor
    assert_line --regexp '^BLOCKED +attach +Yama \(ptrace_scope 3\)'
}

@test "AppArmor and SELinux are told by the label, and blamed only when they enforce" {
    start_refused_target
    local sampler=("${in_scene[@]}" "${POWERLESS[@]}" sampler)
    pretend_yama 0
    echo 'docker-default (enforce)' > label
    mkdir attr && ln label attr/current
    "${in_scene[@]}" mount --bind attr "/proc/$pid/task/$pid/attr"
    assert_refusal "$pid" "AppArmor.*'docker-default" apparmor=unconfined "${sampler[@]}"
    printf 'system_u:system_r:container_t:s0:c1,c2\0' > label
    assert_refusal "$pid" "SELinux.*:container_t:" 'deny_ptrace.*seLinuxOptions' "${sampler[@]}"
    echo 'docker-default (complain)' > label
    assert_refusal "$pid" 'no cause that /proc shows' dmesg "${sampler[@]}"
}

@test "a process that is not dumpable" {
    make_public
    start_ready "${as_user[@]}" /usr/bin/python3 -uc '
import ctypes, signal
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
print("ready")
signal.pause()'
    assert_refusal "$target_pid" 'not dumpable' 'CAP_SYS_PTRACE.*PR_SET_DUMPABLE' "${as_user[@]}" "$public_dir/sampler"
}

@test "a process with capabilities that the sampler is missing" {
    start_scene
    start_ready "${in_scene[@]}" setpriv --bounding-set=-all,+net_bind_service "$TARGETS/chain"
    assert_refusal "$(scene_pid chain)" 'capabilities that sampler is missing.*decode=400' \
        '--cap-add SYS_PTRACE' "${in_scene[@]}" "${POWERLESS[@]}" sampler
}

@test "a process outside the sampler's user namespace" {
    start_target chain
    assert_refusal "$target_pid" "outside sampler's user namespace" nsenter unshare --map-root-user sampler
}

@test "a seccomp filter on ptrace is named, whether it fails the call or kills the caller" {
    without_leak_check
    start_target chain
    for calls in ptrace ptrace,fatally; do
        assert_refusal "$target_pid" 'seccomp filter' 'SystemCallFilter.*seccompProfile' "$TARGETS/deny" "$calls" sampler
    done
}

@test "a filter that kills for the calls we can do without costs no profile" {
    start_target chain
    local denied=("$TARGETS/deny" "process_vm_readv,sched_setattr,fatally" sampler)
    record out "${denied[@]}" attach "$target_pid"
    assert_profile out 'outer;middle;inner$'
    run -0 "${denied[@]}" doctor "$target_pid"
    assert_line --regexp '^limited +kernel +process_vm_readv is denied'
    assert_line --regexp '^limited +kernel +no short scheduler slice'
}

@test "another tracer" {
    start_target chain
    start strace -o /dev/null -p "$target_pid"
    wait_until grep -q "^TracerPid:.$started_pid" "/proc/$target_pid/status"
    assert_refusal "$target_pid" "process $started_pid \(strace\) is tracing it" detach sampler
}

@test "a /proc of another PID namespace is refused" {
    without_leak_check
    assert_refusal 1 '/proc belongs to another PID namespace' --mount-proc unshare --map-root-user --pid --fork sampler
    run -1 unshare --map-root-user --pid --fork sampler run -- touch ran
    assert_output --partial 'another PID namespace'
    assert [ ! -e ran ]
}

@test "allow becomes the command, after it has named any process its tracer" {
    start_ready sampler allow sh -c 'echo ready $$ "$@"' - --help -x
    assert_equal "$(< "$target_output")" "ready $target_pid --help -x"
    without_leak_check
    run -7 strace -o calls -e trace=prctl,execve sampler allow -- sh -c 'exit 7'
    assert_output ''
    assert_regex "$(< calls)" 'PR_SET_PTRACER, PR_SET_PTRACER_ANY.*execve\("[^"]*/sh"'
}

@test "allow fails as a shell does, and says when it cannot help" {
    run -127 sampler allow -- ./missing
    assert_output --regexp 'cannot run ./missing.*hint: '
    run -126 sampler allow -- /dev/null
    run -64 sampler allow
    start_scene
    pretend_yama 2
    run -0 "${in_scene[@]}" "${POWERLESS[@]}" sampler allow -- echo started
    assert_output --regexp 'warning: `allow` has no effect here: Yama.*CAP_SYS_PTRACE.*started'
}

#!/usr/bin/env bats
# What only root can set up: other users, and control groups.
# shellcheck disable=SC2154,SC2016 # The helpers set these variables; inner shells expand those.

load ../helpers
load ../access

setup_file() {
    ((EUID == 0)) || fail 'these tests need root'
}

teardown() {
    common_teardown
    [[ -z ${group:-} ]] || wait_until rmdir "$group"
}

# make_group CONTROLLER V1_FILE V1_VALUE V2_FILE V2_VALUE: sets in_group to a command prefix.
make_group() {
    local mount
    if mount=$(findmnt -nt cgroup -O "$1" -o TARGET); then
        group=$mount$(sed -nE "s/^[0-9]+:([^:]*,)?$1(,[^:]*)?://p" /proc/self/cgroup)/sampler-test.$$
        mkdir "$group" && echo "$3" > "$group/$2"
    else
        # A group that has processes, as ours does, cannot give its children a controller.
        group=$(findmnt -nt cgroup2 -o TARGET)/sampler-test.$$
        mkdir "$group" && echo "$5" > "$group/$4"
    fi
    in_group=(sh -c 'echo $$ > "$0/cgroup.procs" && exec "$@"' "$group")
}

user() {
    echo setpriv "--reuid=$1" "--regid=$1" --clear-groups
}

@test "another user's process, and the remedy works" {
    make_public "$TARGETS/chain"
    read -ra other <<< "$(user 4242)"
    start_ready "${other[@]}" "$public_dir/chain"
    assert_refusal "$target_pid" 'another user or group \(4242:4242\)' 'CAP_SYS_PTRACE' "${as_user[@]}" "$public_dir/sampler"
    assert_refusal "$target_pid" 'another user' '--cap-add SYS_PTRACE' setpriv --bounding-set=-sys_ptrace sampler
    record out "${other[@]}" "$public_dir/sampler" attach "$target_pid"
    assert_profile out 'inner$'
}

@test "CAP_SYS_PTRACE alone is not enough for another user's process" {
    make_public "$TARGETS/chain"
    start_ready "${as_user[@]}" "$public_dir/chain"
    assert_refusal "$target_pid" 'missing the capability CAP_DAC_OVERRIDE' '--cap-add DAC_OVERRIDE' \
        setpriv --bounding-set=-all,+sys_ptrace sampler
    record out setpriv --bounding-set=-all,+sys_ptrace,+dac_override sampler attach "$target_pid"
    assert_profile out 'inner$'
}

@test "root's own process that is not dumpable" {
    start_ready "${POWERLESS[@]}" /usr/bin/python3 -uc '
import ctypes, signal
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
print("ready")
signal.pause()'
    assert_refusal "$target_pid" 'not dumpable' CAP_SYS_PTRACE "${POWERLESS[@]}" sampler
}

@test "a process that hidepid hides is not called missing" {
    make_public
    start_target chain
    for hiding in 1 2; do
        assert_refusal "$target_pid" hidepid CAP_SYS_PTRACE unshare --mount \
            sh -c 'mount -t proc -o "hidepid=$0" proc /proc && exec "$@"' "$hiding" "${as_user[@]}" "$public_dir/sampler"
    done
}

@test "under a CPU quota shares and totals stay true, and the throttling is reported" {
    make_group cpu cpu.cfs_quota_us 30000 cpu.max '30000 100000'
    # Its turns of 21 ms do not divide the quota, so that no stage is always the one throttled.
    local job=("$TARGETS/stages" 1260 630 210)
    # The sampler beside the target, sharing its quota; and outside it.
    "${in_group[@]}" sampler run -r 499 --stats inside.json -o inside.folded -- "${job[@]}" 2> inside
    start_ready "${in_group[@]}" sh -c 'echo ready && exec "$@"' - "${job[@]}"
    sampler attach "$target_pid" -s -r 499 --stats outside.json -o outside.folded 2> outside
    for place in inside outside; do
        assert_between "$(total $place.folded '^stages;')" 945 1113
        assert_share $place.folded ';parse' 52 68 '^stages;.*main'
        assert_share $place.folded ';plan' 22 38 '^stages;.*main'
        assert_share $place.folded unsampled 0 25
        assert_between "$(jq .throttled_periods $place.json)" 21 210
        assert_regex "$(< $place)" 'CPU quota: 0.3 CPUs, throttled in [0-9]+ of'
        assert_regex "$(< $place)" "warning: the target's CPU quota.*hint: "
    done
}

@test "wall mode shows throttled time as [runnable], as the warning says" {
    make_group cpu cpu.cfs_quota_us 10000 cpu.max '10000 100000'
    start_ready "${in_group[@]}" "$TARGETS/chain"
    sampler attach "$target_pid" -q -m wall --states -d 6 > out
    assert_share out '\[runnable\]$' 85 100
}

@test "near the memory limit it does without inlines, says so, and gets nobody killed" {
    make_group memory memory.limit_in_bytes 96M memory.max 96M
    start_ready "${in_group[@]}" "$TARGETS/inlined"
    local busy=$target_pid
    record out "${in_group[@]}" sampler attach "$busy" --annotate
    assert_profile out '_\[i\]'
    start_ready "${in_group[@]}" /usr/bin/python3 -uc 'import signal; held = b"x" * (76 << 20); print("ready"); signal.pause()'
    record out "${in_group[@]}" sampler attach "$busy" --annotate 2> err
    assert_profile out ';main'
    assert_equal "$(total out '_\[i\]')" 0
    assert_regex "$(< err)" 'doing without inlined frames and lines .*memory limit'
    run -0 "${in_group[@]}" sampler doctor "$busy"
    assert_line --regexp '^limited +memory'
    state_is "$busy" R
    state_is "$target_pid" S
}

@test "a heap profile shrinks its buffers near the memory limit, and nearer still is refused" {
    make_group memory memory.limit_in_bytes 96M memory.max 96M
    start_ready "${in_group[@]}" "$TARGETS/logs"
    local busy=$target_pid
    run -0 "${in_group[@]}" sampler attach "$busy" -q -m heap --sample-bytes 1 --value alloc_space -d 2 -o out
    assert_output --partial 'using small buffers'
    assert_profile out digest_log
    start_ready "${in_group[@]}" /usr/bin/python3 -uc 'import signal; held = b"x" * (64 << 20); print("ready"); signal.pause()'
    run -1 sampler attach "$busy" -m heap -d 1
    assert_output --regexp "needs 40.0 MiB under the cgroup's memory limit.*hint: "
    state_is "$busy" S
    state_is "$target_pid" S
}

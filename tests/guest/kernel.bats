#!/usr/bin/env bats
# What needs a kernel of our own: Yama's scopes, and a scheduler that ignores the slice request.
# It changes the kernel's settings for good, so it runs only in the guest, and last.
# shellcheck disable=SC2154,SC2034,SC2016 # The helpers, indirection and inner shells use these.

load ../helpers

setup_file() {
    [[ $(tr -d '\0' < /proc/1/cmdline) == */tests/guest/init ]]
}

# shares_fit WAY CPU_SECONDS [PREFIX...]: each function's share is right or lower, and what is
# missing shows as unsampled.
shares_fit() {
    "${@:3}" sampler run -r 499 --max-overhead 30 -o out.folded --stats stats.json -- \
        "$TARGETS/split" "$1" "$2" > truth 2> summary || return
    cat truth summary out.folded
    local alpha beta unsampled name
    read -r alpha beta whole < <(tail -n 1 truth)
    unsampled=$(share out.folded '\[unsampled\]')
    for name in alpha beta; do
        assert_share out.folded ";$name\b" "$(awk "BEGIN { print 100 * ${!name} / $whole - $unsampled - 7 }")" \
            "$(awk "BEGIN { print 100 * ${!name} / $whole + 7 }")" || return
    done
}

is_right_or_says_so() {
    local whole
    # On a busy host, the emulator gives too few samples for 7 points. Only then may a longer run decide.
    if ! shares_fit "$1" 1.5 "${@:2}"; then
        assert_between "$(figure samples)" 0 500
        shares_fit "$1" 12 "${@:2}"
    fi
    assert_equal "$(jq .scheduler_slice_granted stats.json)" 0
    grep -q 'refused a short slice' summary
    assert_between "$(awk "BEGIN { print $(total out.folded) / 499 / $whole }")" 0.95 1.05
}

@test "steady work is placed" {
    is_right_or_says_so steady
    assert_share out.folded '\[unsampled\]' 0 10
}

@test "bursts are right, or shown as unsampled" { is_right_or_says_so bursts; }
@test "so are bursts on the sampler's own core" { is_right_or_says_so bursts taskset -c 0; }

# Also sets `user`, which runs the sampler as an ordinary user.
under_scope() {
    echo "$1" > /proc/sys/kernel/yama/ptrace_scope
    make_public "$TARGETS/split"
    cd "$public_dir" || return
    user=("${as_user[@]}" ./sampler)
}

# start_stranger [PREFIX...]: a busy process of that user that does not itself allow an attach.
start_stranger() {
    start_ready "${as_user[@]}" "$@" dash -c 'echo ready; while :; do :; done'
}

# assert_attaches SAMPLER...
assert_attaches() {
    run -0 "$@" attach "$target_pid" -q -d 0.5 --mode wall
    assert_output --partial __libc_start_main
    run -0 "$@" doctor "$target_pid"
}

# assert_blocked REMEDY SAMPLER...
assert_blocked() {
    local cause
    cause="Yama \(ptrace_scope $(< /proc/sys/kernel/yama/ptrace_scope)\)"
    run -1 "${@:2}" attach "$target_pid" -d 0.5
    assert_output --regexp "$cause.*hint: .*$1"
    run -1 "${@:2}" doctor "$target_pid"
    assert_output --regexp "BLOCKED +attach .*$cause"
}

@test "Yama 1 refuses an attach, unless the target was started with allow" {
    under_scope 1
    start_stranger
    assert_blocked 'sampler allow' "${user[@]}"
    start_stranger ./sampler allow --
    assert_attaches "${user[@]}"
    run -0 "${user[@]}" attach "$target_pid" -q -d 0.1 --mode heap
}

@test "Yama 1 lets run profile a command, and a child that it orphans" {
    under_scope 1
    # On this kernel and a busy host, a warning of [unsampled] time can be true of any program.
    for _ in {1..5}; do
        # The pipe closes when the orphan ends.
        "${user[@]}" run -q -- dash -c '(dash -c "sleep 0.3; i=0; while [ \$((i += 1)) -lt 20000 ]; do :; done" &) | cat' > out 2> err
        grep -q 'of the time is \[unsampled\]' err || break
    done
    grep -q 'dash;.*__libc_start_main' out
    refute grep warning err
}

@test "Yama 2 refuses run and allow to a user, and lets root attach" {
    under_scope 2
    start_stranger ./sampler allow --
    grep -q 'has no effect here: Yama' "$target_output"
    assert_blocked CAP_SYS_PTRACE "${user[@]}"
    run -1 "${user[@]}" run -- ./split steady 0.3
    assert_output --regexp 'Yama \(ptrace_scope 2\).*hint: .*CAP_SYS_PTRACE'
    assert_attaches sampler
}

@test "Yama 3 refuses root too" {
    under_scope 3
    start_stranger ./sampler allow --
    assert_blocked reboot sampler
    run -1 sampler run -- ./split steady 0.3
    assert_output --regexp 'Yama \(ptrace_scope 3\).*hint: .*reboot'
}

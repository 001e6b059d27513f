#!/usr/bin/env bats
# Perf maps and jitdumps, as a small JIT of our own writes them.
# shellcheck disable=SC2154 # The helpers set these variables.

load helpers
load names

teardown() {
    common_teardown
    [[ -z ${map:-} ]] || rm -rf "$map"
}

start_jit() {
    start_target named_jit "$1"
    map=/tmp/perf-$target_pid.map
    code=$(sed -n 's/^code //p' "$target_output")
    [[ $1 == map ]] || rm -rf "$map"
}

# start_recording: returns once the sampler has stopped the target a few times.
start_recording() {
    start sampler attach "$target_pid" -q -r 499 -o out 2> err
    wait_until was_stopped_often
}

was_stopped_often() {
    (($(sed -n 's/^voluntary_ctxt_switches:\s*//p' "/proc/$target_pid/status") > ${stops:-50}))
}

assert_turns_are_told_apart() {
    assert_share out 'call_even;jit_even$' "$1" 100 'call_even;jit_'
    assert_share out 'call_odd;jit_odd$' "$1" 100 'call_odd;jit_'
    assert_stacks 'jit_(even|odd)$'
}

assert_refused() {
    record
    assert_stacks '\[jit\]$'
    assert_warning "$map.*$1"
}

@test "a reused address has the name that a jitdump gave it at the time" {
    start_jit dump
    record -d 1
    assert_turns_are_told_apart 99
}

@test "records that the runtime has not yet flushed count too, as Node leaves them" {
    start_jit buffered
    record -d 1
    assert_equal "$(stat -c %s "jit-$target_pid.dump")" 40
    assert_turns_are_told_apart 99
}

@test "a reused address has the name that a perf map gave it at the time" {
    start_jit map
    record -d 1
    assert_turns_are_told_apart 85
}

@test "a map that is written as the process exits names the earlier samples" {
    start_jit exit
    start_recording
    kill -TERM "$target_pid"
    wait "$started_pid"
    keep_sampled
    assert_stacks 'jit_last$'
}

@test "a map that appears late and is then replaced gives each name in turn" {
    start_jit none
    start_recording
    echo "$code 100 first" > "$map"
    stops=300 wait_until was_stopped_often
    echo "$code 100 second" > "$map.new"
    mv "$map.new" "$map"
    stops=450 wait_until was_stopped_often
    kill -INT "$started_pid"
    wait "$started_pid"
    keep_sampled
    assert_share out 'first$' 30 90
    assert_stacks '(first|second)$'
}

@test "a JIT name is tidied, unless --full-names, and reaches the output as text" {
    start_jit none
    printf '0x%s 0x100 JS:*odd;\e[31m\nname /app/x.js:7:1\r\n' "$code" > "$map"
    record --annotate
    assert_stacks ';odd: \[31m name_\[j\]$'
    record --full-names
    assert_stacks ';JS:\*odd: \[31m name /app/x.js:7:1$'
}

@test "a map from an earlier process with the same PID gives no names" {
    start_jit none
    echo "$code 100 stale" > "$map"
    touch -d '1 minute ago' "$map"
    assert_refused 'older than the process'
}

@test "a FIFO, a link or a folder in the map's place is refused" {
    start_jit none
    mkfifo "$map"
    assert_refused 'not a regular file'
    rm "$map"
    echo "$code 100 linked" > real.map
    ln -s "$PWD/real.map" "$map"
    assert_refused 'symbolic link'
    rm "$map"
    mkdir "$map"
    assert_refused 'not a regular file'
}

@test "a map is believed only if the target's user or root owns it" {
    start_jit none
    echo "$code 100 owned" > "$map"
    record
    assert_stacks 'owned$'
    # Only root can give a file away.
    if ((EUID == 0)); then
        chown 12345 "$map"
        assert_refused 'its owner'
    fi
}

@test "runtimes that have ended hold none of our descriptors, and keep their names" {
    cat > many <<- EOF
		for turn in {1..8}; do
		    timeout 0.1 "$TARGETS/named_jit" exit > /dev/null
		done
		for try in {1..500}; do
		    ((\$(ls -l /proc/\$PPID/fd | grep -c ' /tmp\$') >= 8)) || exit 0
		    sleep 0.01
		done
		exit 1
	EOF
    # With a /tmp of their own, their maps go when the test ends.
    bwrap --dev-bind / / --tmpfs /tmp --bind "$PWD" "$PWD" --bind "$ROOT" "$ROOT" \
        sampler run -q -r 499 -o out -- bash many
    assert_share out 'jit_last$' 90 100 'call_(even|odd)'
}

@test "a container's files are found under its own PID, and its links stay inside it" {
    # Its /tmp is an absolute link, which would lead nowhere in our root.
    local sandbox=(bwrap --unshare-pid --as-pid-1 --die-with-parent --ro-bind /usr /usr --symlink usr/lib /lib
        --symlink usr/lib64 /lib64 --ro-bind "$TARGETS" /targets --tmpfs /inside --symlink /../inside /tmp --chdir /tmp)
    for kind in map dump; do
        start_ready "${sandbox[@]}" /targets/named_jit "$kind"
        target_pid=$(pgrep -P "$target_pid")
        record
        assert_stacks 'jit_(even|odd)$'
        kill_target
    done
}

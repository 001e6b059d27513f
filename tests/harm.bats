#!/usr/bin/env bats
# The first promise: the target cannot tell, by any result, that it was sampled.
# shellcheck disable=SC2154 # helpers.bash sets them.

load helpers

# As often as a thread can be stopped, to find in a second what takes an hour at 99 Hz.
HARD=(-q -r 20000 --max-overhead 50 --stats stats.json -o out.folded)

sample_transfers() {
    "$@" sampler attach "$target_pid" -d "$((SLOWDOWN > 1 ? 15 : 6))00ms" "${HARD[@]}"
    assert_equal "$(figure transfers_left_short)" 0
    cat out.folded >> all.folded
}

transfer_stays_whole() {
    start_target transfers "$1"
    until_stops $((SLOWDOWN > 1 ? 5 : 20)) sample_transfers "${@:2}"
    finish_target
    assert_success
    assert_share all.folded 'keep_(sending|receiving)' 95 100 '^(?!.unsampled)'
}

@test "timed waits at 999 Hz see no EINTR, and end neither early nor much too late" {
    start_target timeouts
    until_stops 20 sampler attach "$target_pid" -q -d 2 -r 999 -o out.folded --stats stats.json
    sampler attach "$target_pid" -d 1 --mode wall "${HARD[@]}"
    sampler attach "$target_pid" -d 1 "${HARD[@]}"
    finish_target
    assert_success
}

@test "dd from /dev/zero copies no partial record" {
    run env LC_ALL=C sampler run "${HARD[@]}" -- dd if=/dev/zero of=/dev/null bs=1M count=$((SLOWDOWN > 1 ? 2000 : 10000))
    assert_success
    assert_line "$((SLOWDOWN > 1 ? 2000 : 10000))+0 records in"
    assert_between "$(figure stops)" 20 1e9
}

@test "a 1 MiB write to a pipe is whole" { transfer_stays_whole pipe; }
@test "a 1 MiB writev of 3 or 100 pieces is whole" { transfer_stays_whole writev; }
@test "a 1 MiB write to a terminal is whole" { transfer_stays_whole terminal; }
@test "a 1 MiB write to a Unix socket, and MSG_WAITALL, are whole" { transfer_stays_whole unix; }
@test "a 1 MiB send over TCP, and recvmsg with MSG_WAITALL, are whole" { transfer_stays_whole tcp; }
@test "a 1 MiB sendmsg is whole, and passes its descriptor once" { transfer_stays_whole sendmsg; }
@test "a 1 MiB sendfile is whole" { transfer_stays_whole sendfile; }
@test "a 1 MiB copy_file_range is whole" { transfer_stays_whole copy_file_range; }
@test "a 1 MiB read from /dev/zero is whole" { transfer_stays_whole zero; }
@test "a 1 MiB getrandom is whole" { transfer_stays_whole getrandom; }

@test "transfers are whole, and stacks too, where process_vm_readv is denied" {
    transfer_stays_whole writev "$TARGETS/deny" process_vm_readv,process_vm_writev
}

@test "a transfer that is cut thousands of times takes no more stack" {
    run env LC_ALL=C sampler run "${HARD[@]}" -- \
        prlimit --stack=131072 dd if=/dev/urandom of=/dev/null bs=$((SLOWDOWN > 1 ? 80 : 400))M count=1
    assert_success
    assert_line '1+0 records in'
    assert_between "$(figure stops)" $((SLOWDOWN > 1 ? 30 : 100)) 1e9
    assert_equal "$(figure transfers_left_short)" 0
}

@test "no signal is lost, doubled or invented" {
    start_target signal_storm
    until_stops 100 sampler attach "$target_pid" -d 1.5 "${HARD[@]}"
    finish_target
    assert_success
}

@test "SIGKILL on the sampler at 1,000 moments leaves no thread stopped and loses no signal" {
    start_target signal_storm
    python3 "$ROOT/tests/tools/harass.py" kill $((1000 / SLOWDOWN)) "$target_pid"
    finish_target
    assert_success
}

@test "SIGKILL on the sampler corrupts no transfer" {
    start_target transfers writev tolerate-short
    python3 "$ROOT/tests/tools/harass.py" kill $((150 / SLOWDOWN + 20)) "$target_pid"
    finish_target
    assert_success
}

@test "Ctrl-Z on the sampler leaves no thread stopped and loses no signal" {
    start_target signal_storm
    python3 "$ROOT/tests/tools/harass.py" suspend 300 "$target_pid"
    finish_target
    assert_success
}

@test "a full output pipe holds up the sampler, not the target" {
    start_target pause_meter 20000
    mkfifo full
    exec {reader}<> full
    start_sampler attach "$target_pid" -d 0.3 -r 999 -q > full
    wait_until grep -q pipe_write "/proc/$sampler_pid/wchan"
    nothing_is_traced "$target_pid"
    state_is "$target_pid" R
    kill -TERM "$sampler_pid"
    assert_exit "$sampler_pid" 143
    exec {reader}>&-
}

@test "a stopped process stays stopped, and shows where" {
    start_target chain
    kill -STOP "$target_pid"
    wait_until state_is "$target_pid" T
    sampler attach "$target_pid" -d 0.3 --mode wall --states "${HARD[@]}"
    wait_until state_is "$target_pid" T
    assert_share out.folded ';main;.*\[stopped\]$' 99 100
}

@test "a process that is stopped and continued meanwhile obeys" {
    start_target chain
    start_sampler attach "$target_pid" "${HARD[@]}"
    for _ in {1..40}; do
        kill -STOP "$target_pid"
        wait_until state_is "$target_pid" T
        kill -CONT "$target_pid"
        await_stops "$target_pid" 3
    done
    kill -STOP "$target_pid"
    stop_sampler
    wait_until state_is "$target_pid" T
}

@test "setuid programs that the target starts keep their privilege" {
    make_public "$TARGETS/setuid_spawner"
    cd "$public_dir"
    start_ready "${as_user[@]}" ./setuid_spawner /usr/bin/passwd --help
    "${as_user[@]}" ./sampler attach "$target_pid" -s -d 2 "${HARD[@]}" 2> warnings
    finish_target
    assert_success
    assert_between "$(figure processes)" 50 1e9
    grep -q '(passwd) .*\(not profiled\|could not be sampled\)' warnings
}

@test "a setuid program keeps its privilege when a process that is being sampled becomes it" {
    make_public "$TARGETS/setuid_spawner"
    cd "$public_dir"
    CPU_BEFORE_EXEC=32000000 start_ready "${as_user[@]}" ./setuid_spawner /usr/bin/passwd --help
    until_stops $((100 / SLOWDOWN)) "${as_user[@]}" ./sampler attach "$target_pid" -s -d 2.5 "${HARD[@]}" 2> warnings
    finish_target
    assert_success
}

@test "a setuid program keeps its privilege when the sampler is held up between its requests" {
    make_public "$TARGETS/setuid_spawner"
    cd "$public_dir"
    CPU_BEFORE_EXEC=32000000 start_ready "${as_user[@]}" ./setuid_spawner /usr/bin/passwd --help
    ASAN_OPTIONS=detect_leaks=0 "${as_user[@]}" strace -f --seccomp-bpf -o /dev/null -e trace=ptrace \
        -e inject=ptrace:delay_exit=5ms ./sampler attach "$target_pid" -s -d 1.5 "${HARD[@]}" 2> warnings
    wait_until has_stops "$target_pid" 30
    finish_target
    assert_success
}

assert_whole_core() {
    # Some machines send core dumps elsewhere.
    [[ $(< /proc/sys/kernel/core_pattern) != core* ]] ||
        assert_between "$(stat -c %s core*)" $((64 << 20)) 1e9
}

@test "a core dump is whole" {
    ulimit -c hard
    ASAN_OPTIONS=disable_coredump=0 run -134 sampler run -q -r 999 -o out.folded -- "$TARGETS/lifecycle" crashes
    assert_whole_core
}

@test "so is one that begins while the sampler is held up before a stop" {
    ulimit -c hard
    for _ in {1..6}; do
        start_target lifecycle crashes-when-sampled
        ASAN_OPTIONS=detect_leaks=0 strace -f --seccomp-bpf -o /dev/null -e trace=ptrace \
            -e inject=ptrace:delay_enter=5ms sampler attach "$target_pid" -q -r 999 -o out.folded
        assert_exit "$target_pid" 134
        assert_whole_core
        rm -f core*
    done
}

@test "io_uring's submit-and-wait returns only with its completion" {
    start_target side_effects io_uring
    sampler attach "$target_pid" -d 0.6 "${HARD[@]}"
    finish_target
    assert_line --regexp '^[0-9]{3,} 0$'
}

@test "fallocate on tmpfs sees no EINTR" {
    start_target side_effects fallocate
    sampler attach "$target_pid" -d 0.6 "${HARD[@]}"
    finish_target
    assert_line --regexp '^[1-9][0-9]* 0$'
}

@test "tcdrain sees no EINTR, and an ioctl that may not be repeated is reported" {
    # Only from another CPU does a stop land inside so brief a call.
    sample_from_afar() {
        start_ready taskset -c "$(last_cpu)" "$TARGETS/side_effects" "$1"
        start taskset -c "$(first_cpu)" sampler attach "$target_pid" "${HARD[@]}" 2> warnings
        await_stops "$target_pid" 500
        kill -INT "$started_pid"
        wait "$started_pid"
        finish_target
    }
    sample_from_afar tcdrain
    assert_line --regexp '^[1-9][0-9]* 0$'
    sample_from_afar tcsendbreak
    assert_between "${lines[-1]#* }" 1 "$(figure calls_left_interrupted)"
    grep -q 'may have failed with EINTR' warnings
}

@test "io_uring's workers are counted, and never stopped" {
    start_target side_effects io_uring-worker
    sampler attach "$target_pid" -d 0.6 -t "${HARD[@]}"
    finish_target
    assert_line --regexp '^[0-9]{2,} 0$'
    assert_share out.folded '^iou-wrk-\d+;\[truncated\]$' 70 100
}

@test "two samplers that follow a common ancestor leave each other alone" {
    # shellcheck disable=SC2016
    run -0 timeout -s KILL 30 bash -c 'for out in a b; do sampler attach $$ -s -d 1 -q -r 20000 -o $out.folded & done; wait'
    # The time of threads that began after the attach is pooled under the ancestor's name.
    assert_share a.folded '^(sampler|bash);\[unsampled\]$' 25 100
}

@test "a thread in vfork delays neither the others nor the deadline, and is left free" {
    start_target lifecycle stuck
    sampler attach "$target_pid" -q -d 1.5 -r 999 --mode wall --states -o out.folded --stats stats.json
    nothing_is_traced "$target_pid"
    assert_between "$(figure seconds)" 1.5 1.5
    assert_share out.folded 'keep_busy' 48 52
    assert_share out.folded 'get_stuck.*\[disk\]' 30 52
    assert_between "$(figure ticks)" 500 1500
    kill "$(sed -n 's/^child //p' "$target_output")"
    wait_until grep -q unstuck "$target_output"
}

@test "waiting for the target's memory counts as a pause" {
    start_target lifecycle stuck
    sampler attach "$target_pid" -d 0.5 "${HARD[@]}"
    assert_between "$(figure pause_max_us)" 500 1e9
}

@test "exec by one busy thread after another never waits for the sampler" {
    start_target lifecycle exec-storm 300
    timeout 100 sampler attach "$target_pid" "${HARD[@]}"
    wait "$target_pid"
    assert_between "$(figure threads)" 100 1e9
}

@test "a first thread that exits while it is sampled is let go" {
    for _ in {1..5}; do
        start_target lifecycle leader-leaves
        start_sampler attach "$target_pid" "${HARD[@]}"
        wait_until state_is "$target_pid" Z
        stop_sampler
        nothing_is_traced "$target_pid"
        kill "$target_pid"
        assert_exit "$target_pid" 143
    done
}

@test "10,000 frames deep at 1 MHz, pauses keep to the budget and the run ends on time" {
    start_target pause_meter 10000 minding-queue
    local began=$EPOCHREALTIME
    run -0 sampler attach "$target_pid" -d 2 -r 1000000 -o out.folded --stats stats.json
    assert_between "$(awk "BEGIN { print $EPOCHREALTIME - $began }")" 2 4
    assert_output --regexp 'the rate gave way to 0\.[0-9]+% of what was asked'
    assert_share out.folded '^_start;.*;main(;descend){10000};watch_clock' 99 100
    assert_between "$(figure pause_total_us)" 1 100000
    finish_target
    assert_between "$(tail -n 1 <<< "$output" | jq '100 * .count * .median_ns / .span_ns')" 0.01 5
}

@test "a debugger can attach between samples, and the profile says what that cost" {
    start_target chain
    start_sampler attach "$target_pid" -o out.folded 2> messages
    await_stops "$target_pid" 10
    wait_until eval "timeout 1.5 strace -o /dev/null -p $target_pid 2>&1 | grep -q attached"
    await_stops "$target_pid" 10
    stop_sampler
    grep -q 'could not be sampled: .* is tracing it' messages
    assert_share out.folded '^\[unsampled\]$' 50 99
}

@test "a denial is not retried on every tick" {
    make_public "$TARGETS/lifecycle"
    cd "$public_dir"
    start_ready "${as_user[@]}" ./lifecycle turns-private
    ASAN_OPTIONS=detect_leaks=0 run -0 "${as_user[@]}" strace -f -Z -e trace=ptrace,pread64 -o denials \
        ./sampler attach "$target_pid" -d 1.5 -r 999 -o out.folded
    assert_output --partial 'could not be sampled'
    assert_between "$(grep -c EPERM denials)" 1 15
    assert_between "$(total out.folded '^\[unsampled\]$')" 1 1500
    assert_equal "$(total out.folded keep_busy)" 0
}

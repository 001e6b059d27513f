#!/usr/bin/env bats
# `sampler attach`: what it follows, what it writes, and what it refuses.
# shellcheck disable=SC2154 # helpers.bash sets them.

load helpers

CHAIN='main;outer;middle;inner$'

@test "an ordinary user's profile goes to stdout, and flamegraph.pl draws it" {
    make_public "$TARGETS/chain"
    start_ready "${as_user[@]}" "$public_dir/chain"
    "${as_user[@]}" "$public_dir/sampler" attach "$target_pid" -d 1 2> summary | tee out.folded | perl "$FLAMEGRAPH" > out.svg
    assert_share out.folded "^_start;.*$CHAIN" 95 100
    grep -q '<title>inner ' out.svg
    run cat summary
    assert_line --regexp '^sampler: [0-9]+ samples of process'
    assert_line --regexp 'rate: 99 Hz asked, [0-9.]+ Hz achieved; ticks skipped: [0-9]+'
    assert_line --regexp 'pauses: median .* 99th percentile .* longest '
    assert_line --partial 'stacks cut short: 0 '
    assert_line --regexp 'own cost: .* of CPU, .* of memory'
}

@test "-q prints nothing but the profile" {
    start_target chain
    run -0 --separate-stderr sampler attach "$target_pid" -d 1 -q
    assert_equal "$stderr" ''
    assert_output --partial 'outer;middle;inner '
}

@test "a thread born later is sampled, and its name may hold any bytes" {
    start_target lifecycle late-thread
    start_sampler attach "$target_pid" -q -r 499 -t -o out.folded
    await_stops "$target_pid" 300
    stop_sampler
    assert_share out.folded '^a:b\)   \[1m.* 7;.*;born_late$' 70 100
    iconv -f utf-8 -t utf-8 out.folded > /dev/null
}

@test "so is one in a process that takes turns with many to be searched" {
    start_ready bash -c "$(idle_jobs 30); setpriv --pdeathsig KILL '$TARGETS/lifecycle' late-thread; exit"
    local child
    child=$(pgrep -P "$target_pid" -x lifecycle)
    start_sampler attach "$target_pid" -q -s -r 499 -o out.folded
    await_stops "$child" 100
    stop_sampler
    assert_share out.folded ';born_late$' 50 100
}

@test "a process whose first thread has exited is sampled" {
    make_public "$TARGETS/lifecycle"
    start_ready "${as_user[@]}" "$public_dir/lifecycle" leaderless
    wait_until state_is "$target_pid" Z
    "${as_user[@]}" "$public_dir/sampler" attach "$target_pid" -q -d 0.5 --mode wall > out.folded
    assert_between "$(total out.folded ';keep_busy$')" 47 51
    assert_between "$(total out.folded)" 47 51
}

@test "it follows exec" {
    start_target lifecycle exec "$TARGETS/chain" 0.5
    sampler attach "$target_pid" -q -r 499 -s -o out.folded
    assert_share out.folded "^chain;_start;.*$CHAIN" 85 100 '^(?!lifecycle;.*await_sampler)'
    assert_between "$(total out.folded '^lifecycle;.*await_sampler')" 1 100
}

@test "when the target exits half way the profile keeps its names, and the parent its status" {
    start_target lifecycle exits
    sampler attach "$target_pid" -q -d 60 -r 499 -o out.folded --stats stats.json
    assert_exit "$target_pid" 7
    assert_share out.folded 'main;.*await_sampler' 90 100
    assert_between "$(figure seconds)" 0 30
}

@test "-s follows descendants, under their own names" {
    start_target lifecycle idle-parent
    wait_until pgrep -P "$target_pid" -x worker
    start_sampler attach "$target_pid" -q -r 499 -s -o out.folded
    await_stops "$(pgrep -P "$target_pid")" 200
    stop_sampler
    assert_share out.folded '^worker;_start;.*keep_busy$' 95 100
}

@test "an idle process gives an empty profile and names --mode wall" {
    start_target crowd 1 idle
    run -0 --separate-stderr sampler attach "$target_pid" -d 0.2 -q
    assert_output ''
    assert_regex "$stderr" 'slept throughout.*--mode wall'
}

@test "an idle parent of busy children names -s" {
    start_target lifecycle idle-parent
    run -0 sampler attach "$target_pid" -d 0.2 -q
    assert_output --regexp 'descendants are busy.* -s'
}

@test "SIGINT, SIGTERM and SIGHUP each write what was gathered" {
    start_target chain
    for signal in INT TERM HUP; do
        start env --default-signal sampler attach "$target_pid" -q > "$signal.folded"
        await_samples "$target_pid"
        kill "-$signal" "$started_pid"
        wait "$started_pid"
        assert_share "$signal.folded" "$CHAIN" 80 100 main
    done
}

@test "when Ctrl-C also kills the reader, the profile is saved and the message says where" {
    start_target chain
    mkfifo pipe
    start cat pipe
    local reader=$started_pid
    start_sampler attach "$target_pid" > pipe 2> messages
    await_samples "$target_pid"
    kill -INT "$sampler_pid"
    kill -TERM "$reader"
    assert_exit "$sampler_pid" 1
    assert_share "$(sed -n 's/^sampler: the profile is saved in //p' messages)" "$CHAIN" 80 100 main
}

@test "when the output's folder vanishes, the profile is saved elsewhere" {
    start_target chain
    mkdir folder
    start_sampler attach "$target_pid" -o folder/out.folded 2> messages
    await_samples "$target_pid"
    rmdir folder
    kill -INT "$sampler_pid"
    assert_exit "$sampler_pid" 1
    grep -q 'cannot write to folder/out.folded' messages
    assert_share "$(sed -n 's/^sampler: the profile is saved in //p' messages)" "$CHAIN" 80 100 main
}

@test "SIGUSR1 writes the profile so far, which survives a SIGKILL" {
    start_target chain
    start_sampler attach "$target_pid" -o out.folded
    await_samples "$target_pid"
    kill -USR1 "$sampler_pid"
    wait_until test -e out.folded
    kill -KILL "$sampler_pid"
    assert_share out.folded "$CHAIN" 80 100 main
}

@test "--every writes windows that add up to the whole" {
    start_target crowd 9
    sampler attach "$target_pid" -q -d 1.5 --every 500ms --mode wall -o '%p-%n.folded'
    run ls "$target_pid"-*
    assert_equal "${#lines[@]}" 3
    cat "$target_pid"-000{1,2,3}.folded > all.folded
    assert_between "$(total all.folded)" 1470 1500
    assert_between "$(total "$target_pid-0002.folded" first_wait)" 300 600
}

@test "a reused PID is never sampled" {
    cat > scene <<'SCENE'
set -em
switches() { sed -n 's/^voluntary_ctxt_switches:\t//p' "/proc/$1/status"; }
"$1/crowd" 0 > first & first=$!
until grep -q ready first; do sleep 0.01; done
before=$(switches "$first")
sampler attach "$first" -r 999 -o out.folded & sampler=$!
until (($(switches "$first") > before + 20)); do sleep 0.01; done
set +m
kill -TSTP "$sampler"
until grep -q '^State:.T' "/proc/$sampler/status"; do sleep 0.01; done
kill -KILL "$first"
wait "$first" || true
"$1/lifecycle" with-pid "$first" "$1/chain" > second
until grep -q ready second; do sleep 0.01; done
before=$(switches "$first")
kill -CONT "$sampler"
wait -f "$sampler"
(($(switches "$first") == before))
SCENE
    unshare --map-root-user --pid --fork --mount-proc --kill-child bash scene "$TARGETS"
    assert_share out.folded keep_busy 50 100
    assert_equal "$(total out.folded inner)" 0
}

@test "no such process" {
    run -1 sampler attach 2147483647
    assert_output --regexp 'process 2147483647: No such process.*hint: check the PID'
}

@test "a thread id names its process" {
    start_target crowd 1
    local threads=("/proc/$target_pid"/task/*)
    local tid=${threads[0]##*/}
    [[ $tid != "$target_pid" ]] || tid=${threads[1]##*/}
    run -1 sampler attach "$tid"
    assert_output --regexp "is a thread of process $target_pid.*hint: give the PID $target_pid"
}

@test "a kernel thread" {
    # A process of ours stands in, since a container shows no kernel thread.
    start_target chain
    awk '{ $9 = 2097152; print }' "/proc/$target_pid/stat" > stat
    run -1 unshare --map-root-user --mount sh -c "mount --bind stat /proc/$target_pid/stat && sampler attach $target_pid"
    assert_output --regexp 'is a kernel thread.*hint: .*perf'
}

@test "a zombie" {
    start_ready python3 -uc '
import os, signal
child = os.fork() or os._exit(0)
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
os.write(1, b"ready %d\n" % child)
signal.pause()'
    run -1 sampler attach "$(cut -d ' ' -f 2 "$target_output")"
    assert_output --regexp 'is a zombie.*hint: '
}

@test "a 32-bit program, attached to or started" {
    as --32 -o spin.o <<< $'.globl _start\n_start: jmp _start'
    ld -m elf_i386 -o spin spin.o
    start ./spin
    wait_until grep -q spin "/proc/$started_pid/comm"
    run -1 sampler attach "$started_pid"
    assert_output --regexp 'is a 32-bit program.*hint: .*64-bit'
    run -124 sampler run -q -- timeout 0.5 ./spin
    assert_output --partial '32-bit program'
}

@test "permission denied" {
    make_public
    start_ready "${as_user[@]}" /usr/bin/python3 -uc '
import ctypes, signal
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
print("ready")
signal.pause()'
    run -1 "${as_user[@]}" "$public_dir/sampler" attach "$target_pid"
    assert_output --regexp "process $target_pid.*hint: .*CAP_SYS_PTRACE"
}

@test "another tracer is named" {
    start_target chain
    start strace -o /dev/null -p "$target_pid"
    wait_until grep -q "^TracerPid:.$started_pid" "/proc/$target_pid/status"
    run -1 sampler attach "$target_pid"
    assert_output --regexp "$started_pid.* is tracing it.*hint: .*detach"
}

@test "a bad number or option is wrong usage, and names the cause" {
    while IFS='|' read -r arguments cause; do
        read -ra words <<< "$arguments"
        run -64 sampler attach "${words[@]}"
        assert_output --partial "$cause"
    done <<'CASES'
|give the PID
12x|'12x' is not a PID
0|'0' is not a PID
99999999999|is not a PID
1 2|give one PID
1 -d 0|--duration needs a time above zero
1 -d -3|--duration needs a time above zero
1 -d 1,5|not '1,5'
1 -d nan|not 'nan'
1 -r 0|--rate needs a number from
1 -r 1e99|--rate needs a number from
1 --max-overhead 101|--max-overhead needs a number
1 -m disk|choose cpu, wall or heap
1 --states|add --mode wall
1 --every 1 -o same.folded|put %n or %t
1 --label x|KEY=VALUE
1 --label pid=3|has a value already
CASES
}

@test "an unwritable -o or --stats fails before sampling starts" {
    start_target chain
    local before
    before=$(stops_of "$target_pid")
    run -1 sampler attach "$target_pid" -o missing/out.folded
    assert_output --regexp 'cannot write to missing/out.folded.*hint: '
    run -1 sampler attach "$target_pid" --stats missing/stats.json
    assert_output --regexp 'cannot write to missing/stats.json.*hint: .*--stats'
    assert_equal "$(stops_of "$target_pid")" "$before"
}

#!/usr/bin/env bats
# `sampler run`: the command runs as it would alone.
# shellcheck disable=SC2154,SC2016 # helpers.bash sets variables; the commands expand their own.

load helpers

@test "descendants are profiled, each under its process's name" {
    cp "$TARGETS/stages" other
    sampler run -q -r 499 -o out.folded -- sh -c "$TARGETS/stages 300 0 0; ./other 300 0 0; true"
    assert_share out.folded '^stages;_start;.*;parse' 20 80
    assert_share out.folded '^other;_start;.*;parse' 20 80
}

@test "an orphan stays our descendant, and is profiled" {
    mkfifo finished
    sampler run -q -r 499 -o out.folded -- sh -c "($TARGETS/stages 500 0 0 > finished &); cat finished"
    assert_share out.folded '^stages;.*;parse' 80 100
}

@test "the command's status becomes ours" {
    run -0 sampler run -q true
    run -3 sampler run -q -- sh -c 'exit 3'
    run -138 sampler run -q -- sh -c 'kill -USR1 $$'
    run -127 sampler run -- no-such-program
    assert_output --regexp 'cannot run no-such-program: No such file.*hint: '
    touch plain
    run -126 sampler run -- ./plain
    run -64 sampler run
}

@test "a command that succeeds while profiling fails gives 1" {
    mkdir folder
    run -1 sampler run -q -o folder/out.folded -- rmdir folder
}

@test "with an unwritable -o the command does not start" {
    run -1 sampler run -o missing/out.folded -- touch ran
    [[ ! -e ran ]]
}

@test "the command's stdout goes to stderr only when the profile needs stdout" {
    run -0 --separate-stderr sampler run -q -m wall -- "$TARGETS/chain" 0.2
    assert_equal "$stderr" ready
    refute_line ready
    run -0 --separate-stderr sampler run -q -m wall -o out.folded -- "$TARGETS/chain" 0.2
    assert_output ready
    assert_equal "$(echo input | sampler run -q -o out.folded -- cat)" input
}

@test "the command inherits the signals, limits and descriptors that it would have" {
    local look='grep -E "^Sig(Blk|Ign)" /proc/self/status; ulimit -Sn; ls /proc/self/fd'
    ulimit -Sn 512
    assert_equal "$(sampler run -q -o out.folded -- sh -c "$look")" "$(sh -c "$look")"
}

@test "after --duration the profile is written, and the command goes on" {
    start_ready sampler run -q -d 0.3 -o out.folded -- "$TARGETS/chain"
    wait_until test -e out.folded
    assert_between "$(total out.folded)" 1 35
    state_is "$(pgrep -P "$target_pid")" R
    kill -TERM "$target_pid"
    assert_exit "$target_pid" 143
}

@test "SIGTERM reaches the command, and the profile is written" {
    start_ready sampler run -q -o out.folded -- "$TARGETS/chain"
    await_samples "$(pgrep -P "$target_pid")"
    kill -TERM "$target_pid"
    assert_exit "$target_pid" 143
    assert_share out.folded 'inner$' 80 100 main
}

@test "the command outlives a sampler that is killed" {
    start_ready sampler run -q -r 9999 -o out.folded -- sh -c "$TARGETS/chain 1; touch finished"
    kill -KILL "$target_pid"
    wait_until test -e finished
}

@test "a hangup reaches the command when the sampler leads the session" {
    run -0 python3 -c 'import os, pty, signal, sys
signal.signal(signal.SIGHUP, signal.SIG_DFL)
pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
os.read(terminal, 1)
os.close(terminal)
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))' sampler run -q -o out.folded -- sh -c 'echo; exec sleep 5'
    assert_output 129
}

@test "a job of the shell that became the sampler is not the command's" {
    cp "$TARGETS/chain" other
    bash -c './other 1 & exec "$@"' - sampler run -q -r 499 -o out.folded -- "$TARGETS/chain" 0.3 | cat
    assert_share out.folded '^chain;' 95 100
}

@test "sampling goes on after other threads' exec has replaced the first thread" {
    # The last program ends only when it has been sampled.
    timeout -s KILL 60 sampler run -q -r 20000 --max-overhead 50 -o out.folded -- \
        "$TARGETS/lifecycle" exec-then-work 200
}

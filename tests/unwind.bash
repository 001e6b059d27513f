# What the tests of unwinding share: `load unwind`, after the helpers.
# shellcheck disable=SC2154,SC2034 # The helpers set some variables, and the tests use others.

RUNTIMES=$ROOT/tests/runtimes
# A whole stack, whatever its frames.
WHOLE='^(?!(.*;)?\[truncated\])'
attach_under=()

teardown() {
    common_teardown
    [[ -z ${target_pid:-} ]] || rm -f "/tmp/perf-$target_pid.map" "/tmp/jit-$target_pid.dump"
}

# sample_until COUNT REGEX OPTION...: profiles the target into `out`, for long enough that the
# stacks which match count that much. Time that no sample placed is left out.
sample_until() {
    local seconds
    for seconds in 0.25 1 4 16; do
        "${attach_under[@]}" sampler attach "$target_pid" -q -r 999 -d "$seconds" "${@:3}" > out 2> err ||
            fail "$(cat err)" || return
        sed -i '/\[unsampled\]/d' out
        (($(total out "$2") < $1)) || return 0
    done
    fail "too few stacks match '$2' in: $(cut -c 1-400 out err | tail -n 20)"
}

# assert_chain NAME [BETWEEN]: NAME is a regex in which %s stands for a function. Of the stacks in
# inner, 99% are whole and have outer and middle before it, with only BETWEEN in between.
assert_chain() {
    local inner=";${1//%s/inner}(;|$)"
    sample_until 100 "$inner"
    assert_share out "$WHOLE.*;${1//%s/outer};${2:-}${1//%s/middle};${2:-}${1//%s/inner}(;|$)" 99 100 "$inner"
}

# probe stop|step COUNT: runs tests/unwind/probe.c on the target, into `out`.
probe() {
    "$BUILD/unwind-probe" "$1" "$target_pid" "$2" > out
}

# assert_none REGEX: `out` has stacks, and none of them matches.
assert_none() {
    [[ -s out ]] || fail "no stacks" || return
    run grep -P -m 15 "$1" out
    assert_output ''
}

all_threads_sleep() {
    ! grep -qs '^State:.[RD]' /proc/"$target_pid"/task/*/status
}

# Every thread is unwound from its stack pointer and pc as it is from all its registers.
assert_sleepers_need_no_stop() {
    wait_until all_threads_sleep
    probe stop 1
    assert_share out "^\w+;same;(?!\[truncated\])" 100 100
}

start_redis() {
    start "$1" --port 0 --unixsocket redis.socket --save '' > redis.log
    target_pid=$started_pid
    wait_until test -S redis.socket
}

# start_java BIN OPTION...: -Xbatch has the methods compiled by the time that it is ready.
start_java() {
    start_ready "$1/java" -Xbatch -XX:-UsePerfData -XX:CompileCommand=quiet \
        '-XX:CompileCommand=dontinline,Chain::*' "${@:2}" -cp "$BATS_FILE_TMPDIR" Chain
}

# write_java_map BIN
write_java_map() {
    "$1/jcmd" "$target_pid" Compiler.perfmap > /dev/null
    rm -f "/tmp/.java_pid$target_pid"
}

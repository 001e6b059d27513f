#!/usr/bin/env bats
# Mixed stacks from the runtimes that Debian packages.
# shellcheck disable=SC2154 # The helpers set these variables.

load helpers
load unwind

setup_file() {
    javac -d "$BATS_FILE_TMPDIR" "$RUNTIMES/Chain.java"
    erlc -o "$BATS_FILE_TMPDIR" "$RUNTIMES/chain.erl"
    JAVA_BIN=$(dirname "$(command -v java)")
    export JAVA_BIN
}

@test "Erlang, by perf map and by jitdump" {
    for files in map true; do
        start_ready erl +JPperf "$files" -noshell -pa "$BATS_FILE_TMPDIR" -run chain main
        assert_chain '\$?chain:%s/\d'
        kill -KILL "$target_pid"
        rm -f "/tmp/perf-$target_pid.map" "/tmp/jit-$target_pid.dump"
    done
}

@test "Node, by perf map" {
    start_ready node --perf-basic-prof --no-turbo-inlining "$RUNTIMES/chain.js"
    assert_chain '[^;]*\b%s\b[^;]*'
}

@test "Node, by jitdump" {
    start_ready node --perf-prof --no-turbo-inlining "$RUNTIMES/chain.js"
    assert_chain '[^;]*\b%s\b[^;]*'
}

@test "the JVM with frame pointers" {
    start_java "$JAVA_BIN" -XX:+PreserveFramePointer
    write_java_map "$JAVA_BIN"
    assert_chain '[^;]*Chain\.%s[^;]*'
}

@test "the JVM without frame pointers, before and after it has written its map" {
    start_java "$JAVA_BIN" -XX:-PreserveFramePointer
    sample_until 100 '\[jit\]$'
    # The call stub, main, outer, middle and inner.
    assert_share out "$WHOLE.*;JavaCalls::call_helper(;\[jit\]){5}$" 90 100 '\[jit\]$'
    assert_share out "$WHOLE.*\[jit\]$" 99 100 '\[jit\]$'
    write_java_map "$JAVA_BIN"
    assert_chain '[^;]*Chain\.%s[^;]*'
}

@test "a map that the JVM writes after sampling began names the earlier samples" {
    start_java "$JAVA_BIN"
    start sampler attach "$target_pid" -q -o "$PWD/out.folded"
    wait_until grep -q libjvm "/proc/$started_pid/maps"
    write_java_map "$JAVA_BIN"
    kill -INT "$started_pid"
    wait "$started_pid"
    assert_share out.folded 'Chain\.outer;[^;]*Chain\.middle;[^;]*Chain\.inner$' 80 100 ';JavaMain;'
}

@test "the sleeping threads of the JVM, Node and Python need no stop" {
    echo 'class Idle { public static void main(String[] a) throws Exception { System.out.println("ready"); Thread.sleep(99999); } }' > Idle.java
    javac Idle.java
    start_ready java -XX:-UsePerfData Idle
    assert_sleepers_need_no_stop
    start_ready node -e 'setTimeout(() => {}, 99999); console.log("ready")'
    assert_sleepers_need_no_stop
    start_ready python3 -uc 'import threading, time; threading.Thread(target=threading.Event().wait).start(); print("ready"); time.sleep(99)'
    assert_sleepers_need_no_stop
}

@test "Go, also stripped" {
    for flags in '' '-s -w'; do
        CGO_ENABLED=0 go build -ldflags="$flags" -o chain "$RUNTIMES/chain.go"
        start_ready ./chain
        assert_chain 'main\.%s'
        kill "$target_pid"
        rm chain
    done
}

@test "Rust" {
    rustc -O "$RUNTIMES/chain.rs"
    start_ready ./chain
    assert_chain 'chain::%s'
}

@test "musl, dynamic and static, busy inside libc and asleep in it" {
    for program in in_libc-musl in_libc-musl-static; do
        start_target "$program"
        sample_until 100 '^busy;.*;inner;' -t -m wall
        kill "$target_pid"
        assert_share out "^busy;_start;.*;main;outer;middle;inner;" 99 100 '^busy;(?!.*;(outer|middle|inner)$)'
        assert_share out "${WHOLE}asleep;.*;outer;middle;inner;sleep;" 99 100 '^asleep;'
    done
}

@test "PHP's JIT frames are named" {
    start_ready php -d opcache.enable_cli=1 -d opcache.jit_buffer_size=16M -d opcache.jit=function \
        -d opcache.file_update_protection=0 -d opcache.jit_debug=16 "$RUNTIMES/chain.php"
    sample_until 100 .
    assert_share out ';[^;]*inner$' 90 100
}

@test "LuaJIT, which writes no map, shows [jit] and a warning" {
    start_ready luajit "$RUNTIMES/chain.lua"
    sample_until 100 .
    assert_share out '\[jit\]$' 90 100
    grep -q 'warning: .*\[jit\]' err
}

#!/usr/bin/env bats
# Names from real toolchains, runtimes and servers.
# shellcheck disable=SC2154 # The helpers set these variables.

load ../helpers
load ../names

teardown() {
    common_teardown
    rm -f "/tmp/perf-${target_pid:-none}.map"
}

# start_foreign COMMAND...: for a program that does not itself allow an attach under Yama.
start_foreign() {
    start_ready python3 -c 'import ctypes, os, sys
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))
os.execvp(sys.argv[1], sys.argv[1:])' "$@"
}

line_of() {
    grep -n "The line of $1" "$BATS_TEST_DIRNAME/inlined.go" | cut -d : -f 1
}

@test "stripped Go has names, inlined frames and lines, in an old and a new release" {
    export CGO_ENABLED=0 GOTOOLCHAIN=local GOPROXY=off
    local new
    new=$("$ROOT/.ci/conda-prefix" go-nocgo)/bin/go
    for build in /usr/bin/go:exe "$new:exe" "$new:pie"; do
        "${build%:*}" build -buildmode="${build##*:}" -ldflags='-s -w' -o program "$BATS_TEST_DIRNAME/inlined.go"
        start_foreign ./program
        record --lines
        assert_share out ";main\.part [^;]*inlined.go:$(line_of part)[^;]*;main\.inner [^;]*inlined.go:$(line_of inner)" 50 100
        kill -KILL "$target_pid"
    done
}

@test "Rust reads alike in both manglings" {
    for mangling in -Copt-level=2 -Csymbol-mangling-version=v0; do
        /usr/bin/rustc -g -Copt-level=2 "$mangling" -o program "$BATS_TEST_DIRNAME/inlined.rs"
        start_foreign ./program
        record
        assert_stacks ';inlined::main;inlined::outer;<?inlined::Cart>?::inner'
        assert_equal "$(total out '::h[0-9a-f]{16}|;_[ZR]')" 0
        kill -KILL "$target_pid"
    done
}

@test "code that Node keeps replacing is never taken for its predecessor" {
    local node called='run(Even|Odd);(even|odd|\[jit\])'
    node=$("$ROOT/.ci/conda-prefix" nodejs)/bin/node
    for flag in --perf-basic-prof --perf-prof; do
        start_foreign "$node" "$flag" --expose-gc --interpreted-frames-native-stack --no-turbo-inlining \
            --no-maglev-inlining "$BATS_TEST_DIRNAME/churn.js"
        # Most samples are in V8 itself, and one stray among a few dozen would decide.
        for seconds in 2 8 24; do
            record -d "$seconds"
            (($(total out "$called") < 200)) || break
        done
        assert_share out 'runEven;even: \d+x|runOdd;odd: \d+x' 97 100 "$called"
        kill -KILL "$target_pid"
        rm -f "/tmp/perf-$target_pid.map"
    done
}

@test "elfutils' own debuginfod server names a stripped program" {
    split_off inlined
    install -D debug served/debug
    export -f wait_until
    export DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1 ID
    ID=$(build_id debug)
    # The server listens on every interface, so it gets a network that has only loopback.
    # shellcheck disable=SC2016 # The inner shell expands these.
    bwrap --dev-bind / / --unshare-net --unshare-pid --proc /proc --die-with-parent bash -c '
        debuginfod -F -d :memory: -p 8002 served 2> server.log &
        export DEBUGINFOD_URLS=http://127.0.0.1:8002
        is_served() { rm -rf cache; debuginfod-find debuginfo "$ID" &> /dev/null; }
        wait_until is_served && rm -r cache && sampler run -q -r 499 -o out -- timeout 0.5 ./program' 3>&- || true
    assert_share out 'main;outer;middle;inner$' 50 100
}

#!/usr/bin/env bats
# `serve`, with `go tool pprof` as the client.
# shellcheck disable=SC2154 # The helpers set the variables.

load ../helpers
load ../serve

setup_file() {
    PATH=$("$ROOT/.ci/conda-prefix" go-nocgo)/bin:$PATH
    export PATH CGO_ENABLED=0
}

pprof() {
    PPROF_TMPDIR=$BATS_TEST_TMPDIR go tool pprof "$@"
}

@test "go tool pprof fetches CPU, wall and heap profiles" {
    start_target crew
    start_server --heap -r 500

    run -0 pprof -top -nodecount 1 -seconds 1 "${url%/debug/pprof}"
    assert_line 'Type: cpu'
    assert_line --regexp '% +heavy$'
    run -0 pprof -top -tagfocus thread=waiter "$url/wall?seconds=1"
    assert_line 'Type: wall'
    assert_line --regexp ' 3[0-9.]+% +idle$'
    run -0 pprof -top -nodecount 1 "$url/heap"
    assert_line 'Type: inuse_space'
    assert_line --regexp '% +leak$'
    run -0 pprof -top -nodecount 1 "$url/allocs?seconds=1"
    assert_line 'Type: alloc_space'
    assert_line --regexp '% +churn$'
    refute_output --partial symboliz
    stop_server
}

@test "heap profiles are dated and subtract as Go's own do" {
    start_target crew churner tight
    start_server --heap
    curl -fsS -o first.pb.gz "$url/allocs"
    curl -fsS -o change.pb.gz "$url/allocs?seconds=1"
    curl -fsS -o second.pb.gz "$url/allocs"
    stop_server

    # Samples that did not cancel would count twice in the total.
    for sources in change.pb.gz '-base first.pb.gz second.pb.gz'; do
        # shellcheck disable=SC2086
        run -0 pprof -top -nodecount 1 $sources
        assert_line --regexp ' 100% +churn$'
    done
    zgrep -aq '#one_in [1-9]' change.pb.gz
    run -0 pprof -raw second.pb.gz
    refute_line --regexp '^Duration|one_in:'
    refute_line "$(pprof -raw first.pb.gz | grep ^Time)"
}

@test "go tool pprof shows why a request failed" {
    start_target crew
    start_server
    run ! pprof -top "$url/heap"
    assert_output --partial '400 Bad Request - the heap is not being sampled'
    run ! pprof -top "$url/profile?seconds=301"
    assert_output --partial 'from 0.1 to 300'

    start python3 -c 'import ctypes, signal, sys
assert ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0) == 0  # PTRACE_SEIZE
signal.sigtimedwait([], 60)' "$target_pid"
    wait_until grep -q "^TracerPid:.$started_pid" "/proc/$target_pid/status"
    run ! pprof -top "$url/profile?seconds=1"
    kill "$started_pid"
    assert_output --regexp "503 Service Unavailable - .*$started_pid"
    stop_server
}

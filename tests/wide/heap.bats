#!/usr/bin/env bats
# Heap profiles of real programs, and the long safety runs.
# shellcheck disable=SC2154,SC2030,SC2031 # The helpers set these variables.

load ../helpers
load ../heap/helpers

# assert_grows REGEX: the summary's first steady grower matches.
assert_grows() {
    assert_output --regexp $'growing steadily:\n[^\n]* a minute  [^\n]*'"$1"
}

summarize() {
    run sampler attach "$target_pid" --mode heap -o heap.folded --stats stats.json "$@"
    assert_success
}

start_dotnet() {
    local dotnet flags=(-nologo -optimize -out:Leaks.dll) name
    dotnet=$("$ROOT/.ci/conda-prefix" dotnet-sdk)/lib/dotnet
    for name in Runtime Runtime.InteropServices Console Threading.Thread; do
        flags+=("-r:$(echo "$dotnet"/packs/Microsoft.NETCore.App.Ref/*/ref/net*/"System.$name.dll")")
    done
    export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
    "$dotnet/dotnet" "$dotnet"/sdk/*/Roslyn/bincore/csc.dll "${flags[@]}" "$ROOT/tests/heap/Leaks.cs"
    echo '{"runtimeOptions": {"rollForward": "Major",
        "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}' > Leaks.runtimeconfig.json
    start_ready env DOTNET_PerfMapEnabled=3 "$dotnet/dotnet" Leaks.dll "$1"
}

@test "1,000 attaches and detaches do no harm to a storm" {
    run torment cycle 1000 "$HEAP/storm"
    assert_success
    assert_output --regexp 'caught in a prologue [1-9]'
}

@test "a sampler killed again and again at later steps does no harm to a storm" {
    run torment kill-same "$HEAP/storm"
    assert_success
    assert_line --regexp '^steps: [0-9]{3}'
}

# fill_redis PROGRAM
fill_redis() {
    start "$1" --port 0 --unixsocket redis.sock --save '' > redis.log
    target_pid=$started_pid
    wait_until test -S redis.sock
    start redis-benchmark -s redis.sock -t set -n 100000000 -r 1000000000 -d 200 -c 2 -q > /dev/null
    summarize -d 2
    assert_grows '(sdsnewlen|Object|kvobj)'
    assert_output --regexp "jemalloc[+a-z]*'s total [+]"
    # The total counts rounding, and the blocks in thread caches.
    local total
    total=$(figure allocator_growth_bytes)
    assert_between "$(figure attributed_bytes)" $((total * 6 / 10 - 1000000)) $((total + 2000000))
    assert_share heap.folded 'aeMain;.*readQueryFromClient' 90 100
    assert_between "$(figure heap_samples_dropped)" 0 0
}

@test "a redis-server that is being filled" {
    fill_redis redis-server
}

@test "a redis-server with jemalloc inlined by link-time optimisation" {
    fill_redis "$("$ROOT/.ci/conda-prefix" redis-server)/bin/redis-server"
}

@test "a Python function that keeps what it builds" {
    start_ready env PYTHONMALLOC=malloc "$("$ROOT/.ci/conda-prefix" python=3.13)/bin/python" -X perf "$ROOT/tests/heap/keeper.py"
    profile
    cue
    end_profile
    rm "/tmp/perf-$target_pid.map"
    assert_grows 'keep_what_is_built'
    assert_share inuse_space 'keep_what_is_built' 95 100
    refute_output --partial arenas
}

@test "a C++ service" {
    for preload in '' "$TCMALLOC"; do
        start_ready env LD_PRELOAD="$preload" "$HEAP/service"
        summarize -d 1.5
        assert_grows 'AuditLog::record'
        assert_output --regexp $'only churning:\n[^\n]*render'
    done
}

@test "a Rust program" {
    rustc -O -o hoard "$ROOT/tests/heap/hoard.rs"
    start_ready ./hoard
    summarize -d 1
    assert_grows 'hoard::remember'
}

@test "a .NET method that leaks native memory" {
    start_dotnet native
    summarize -d 3
    rm "/tmp/perf-$target_pid.map"
    assert_grows 'ForgetNativeBuffer'
}

@test "a .NET program that leaks managed arrays" {
    start_dotnet managed
    summarize -d 2
    rm "/tmp/perf-$target_pid.map"
    assert_output --partial 'the garbage-collected heap of .NET'
    assert_output --partial 'dotnet-gcdump'
}

@test "a Go program is refused" {
    CGO_ENABLED=0 "$("$ROOT/.ci/conda-prefix" go-nocgo)/bin/go" build -ldflags='-s -w' -o idle "$ROOT/tests/heap/idle.go"
    start_ready ./idle
    run sampler attach "$target_pid" --mode heap -d 1
    assert_failure 1
    assert_output --partial 'is a Go program'
    assert_equal "$(agent_mappings)" ''
    assert_code_intact
}

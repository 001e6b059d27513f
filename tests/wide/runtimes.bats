#!/usr/bin/env bats
# Mixed stacks from the runtimes of conda-forge.
# shellcheck disable=SC2154 # The helpers set these variables.

load ../helpers
load ../unwind

conda() {
    "$ROOT/.ci/conda-prefix" "$@"
}

@test "CPython 3.12 with -X perf" {
    start_ready "$(conda python=3.12)/bin/python" -X perf "$RUNTIMES/chain.py"
    assert_chain 'py::%s[^;]*' '((?!py::)[^;]+;)+'
}

@test "CPython 3.13 with -X perf" {
    start_ready "$(conda python=3.13)/bin/python" -X perf "$RUNTIMES/chain.py"
    assert_chain 'py::%s[^;]*' '((?!py::)[^;]+;)+'
}

@test ".NET with only DOTNET_PerfMapEnabled" {
    home=$(conda dotnet-sdk)/lib/dotnet
    libraries=("$home"/packs/Microsoft.NETCore.App.Ref/*/ref/net*/System.{Runtime,Console}.dll)
    "$home/dotnet" "$home"/sdk/*/Roslyn/bincore/csc.dll -nologo -optimize -out:chain.dll \
        "${libraries[@]/#/-r:}" "$RUNTIMES/chain.cs"
    jq -n --arg version "$(basename "$home"/shared/Microsoft.NETCore.App/*)" \
        '{runtimeOptions: {framework: {name: "Microsoft.NETCore.App", $version}}}' > chain.runtimeconfig.json
    TMPDIR=$PWD DOTNET_PerfMapEnabled=1 start_ready "$home/dotnet" chain.dll
    wait_until grep -q 'middle.*OptimizedTier1' "/tmp/perf-$target_pid.map"
    assert_chain '[^;]*Chain::%s[^;]*'
    rm -f "/tmp/perfinfo-$target_pid.map"
}

@test "Julia, by jitdump" {
    JITDUMPDIR=$PWD ENABLE_JITPROFILING=1 start_ready "$(conda julia)/bin/julia" "$RUNTIMES/chain.jl"
    assert_chain '[^;]*%s[^;]*'
}

@test "Ruby's YJIT frames are named" {
    start_ready "$(conda ruby)/bin/ruby" --yjit --yjit-perf "$RUNTIMES/chain.rb"
    sample_until 100 .
    assert_share out ';[^;]*inner[^;]*$' 90 100
}

@test "a recent Node" {
    start_ready "$(conda nodejs)/bin/node" --perf-basic-prof --no-turbo-inlining --no-maglev-inlining \
        "$RUNTIMES/chain.js"
    assert_chain '[^;]*\b%s\b[^;]*'
}

@test "a recent JVM without frame pointers" {
    bin=$(conda openjdk)/bin
    "$bin/javac" -d "$BATS_FILE_TMPDIR" "$RUNTIMES/Chain.java"
    start_java "$bin"
    write_java_map "$bin"
    assert_chain '[^;]*Chain\.%s[^;]*'
}

@test "a recent Go, stripped, also when its collector runs on the thread's stack" {
    CGO_ENABLED=0 "$(conda go-nocgo)/bin/go" build -ldflags='-s -w' "$RUNTIMES/chain.go"
    start_ready ./chain
    assert_chain 'main\.%s'
    kill "$target_pid"
    start_ready ./chain litter
    sample_until 400 'runtime\.systemstack;'
    assert_share out '^runtime\.goexit;.*;runtime\.systemstack;' 70 100 'runtime\.systemstack;'
}

@test "the sleeping threads of another build of redis need no stop" {
    start_redis "$(conda redis-server)/bin/redis-server"
    assert_sleepers_need_no_stop
}

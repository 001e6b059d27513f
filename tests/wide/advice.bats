#!/usr/bin/env bats
# Each runtime is recognised, by doctor and from a profile, and following the advice ends it.
# shellcheck disable=SC2154,SC2030,SC2031 # The helpers set variables; a test has its own PATH.

load ../helpers
load ../advice

RUNTIMES=$ROOT/tests/runtimes

conda() {
    "$ROOT/.ci/conda-prefix" "$@"
}

# start_runtime COMMAND...: in place of the one before.
start_runtime() {
    [[ -z ${target_pid:-} ]] || kill -KILL "$target_pid"
    start_ready sampler allow "$@"
    leftovers+=("/tmp/perf-$target_pid.map" "/tmp/perfinfo-$target_pid.map" "/tmp/jit-$target_pid.dump"
        "/tmp/.java_pid$target_pid")
}

# advised: sets `words` to the first command that the last run gave in backquotes.
advised() {
    # shellcheck disable=SC2016 # They are no substitution.
    read -ra words < <(grep -om 1 'hint: [^`]*`[^`]*`' <<< "$output" | cut -d '`' -f 2)
}

@test "Erlang" {
    erlc "$RUNTIMES/chain.erl"
    start_runtime erl -noshell -run chain main
    assert_advice Erlang JPperf 'code from Erlang'
    advised
    start_runtime "${words[@]}" -noshell -run chain main
    assert_no_advice Erlang
}

@test "Node" {
    start_runtime node "$RUNTIMES/chain.js"
    assert_advice Node.js --perf-basic-prof 'code from Node.js'
    advised
    start_runtime "${words[@]}" "$RUNTIMES/chain.js"
    assert_no_advice Node.js
    start_runtime env NODE_OPTIONS="${words[*]:1}" node "$RUNTIMES/chain.js"
    assert_no_advice Node.js
}

@test "the JVM, with no restart" {
    javac -d . "$RUNTIMES/Chain.java"
    start_runtime java -Xbatch -XX:-UsePerfData Chain
    assert_advice 'the JVM' "jcmd $target_pid Compiler.perfmap" 'code from the JVM'
    advised
    "${words[@]}"
    assert_no_advice 'the JVM'
}

@test ".NET" {
    local home libraries
    home=$(conda dotnet-sdk)/lib/dotnet
    libraries=("$home"/packs/Microsoft.NETCore.App.Ref/*/ref/net*/System.{Runtime,Console}.dll)
    "$home/dotnet" "$home"/sdk/*/Roslyn/bincore/csc.dll -nologo -out:app.dll "${libraries[@]/#/-r:}" "$RUNTIMES/chain.cs"
    jq -n --arg version "$(basename "$home"/shared/Microsoft.NETCore.App/*)" \
        '{runtimeOptions: {framework: {name: "Microsoft.NETCore.App", $version}}}' > app.runtimeconfig.json
    export TMPDIR=$PWD
    start_runtime "$home/dotnet" app.dll
    assert_advice .NET DOTNET_PerfMapEnabled=1 'code from .NET'
    start_runtime env DOTNET_PerfMapEnabled=1 "$home/dotnet" app.dll
    assert_no_advice .NET
}

@test "Julia" {
    start_runtime "$(conda julia)/bin/julia" "$RUNTIMES/chain.jl"
    assert_advice Julia ENABLE_JITPROFILING=1 'code from Julia'
    start_runtime env JITDUMPDIR="$PWD" ENABLE_JITPROFILING=1 "$(conda julia)/bin/julia" "$RUNTIMES/chain.jl"
    assert_no_advice Julia
}

@test "CPython" {
    PATH=$(conda python=3.13)/bin:$PATH
    start_runtime python "$RUNTIMES/chain.py"
    assert_advice CPython '-X perf' 'interpreter of CPython'
    advised
    start_runtime "${words[@]}" "$RUNTIMES/chain.py"
    assert_no_advice CPython
}

@test "Ruby" {
    PATH=$(conda ruby)/bin:$PATH
    start_runtime ruby "$RUNTIMES/chain.rb"
    assert_advice Ruby --yjit-perf 'interpreter of Ruby'
    advised
    start_runtime "${words[@]}" "$RUNTIMES/chain.rb"
    assert_no_advice Ruby
}

@test "PHP" {
    start_runtime php "$RUNTIMES/chain.php"
    assert_advice PHP opcache.jit_debug=16 'interpreter of PHP'
    advised
    start_runtime php "${words[@]}" -d opcache.file_update_protection=0 "$RUNTIMES/chain.php"
    assert_no_advice PHP
}

@test "Go and Rust are recognised when stripped, and need nothing" {
    CGO_ENABLED=0 go build -ldflags='-s -w' -o Go "$RUNTIMES/chain.go"
    rustc -O -C strip=symbols -o Rust "$RUNTIMES/chain.rs"
    for language in Go Rust; do
        start_runtime "./$language"
        run -0 sampler doctor "$target_pid"
        assert_line --regexp "^ok +runtime +$language: it needs no flag"
    done
}

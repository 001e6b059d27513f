#!/usr/bin/env bats
# Our files in the tools that people already have, and theirs in ours.

load ../helpers

setup_file() {
    PATH=$("$ROOT/.ci/conda-prefix" go-nocgo)/bin:$PATH
    export PATH CGO_ENABLED=0
}

agrees() {
    python3 "$BATS_TEST_DIRNAME/pprof_agrees.py" "$@"
}

@test "go tool pprof shows the same stacks and functions as report, in each mode" {
    for mode in cpu wall; do
        sampler run -q -m "$mode" -r 500 -o "$mode.pb.gz" -- "$TARGETS/stages" 100 50 50
        # pprof has the process as a label, not as a frame.
        agrees "$mode.pb.gz" "$mode" --hide '^stages$'
        agrees "$mode.pb.gz" samples --hide '^stages$'
    done
    sampler run -q -m heap -o heap.pb.gz -- "$TARGETS/stages" 10 10 10
    for value in alloc_objects alloc_space inuse_objects inuse_space; do
        agrees heap.pb.gz "$value" --hide '^stages$'
    done
}

@test "go tool pprof finds our lines and labels, and takes our profile as a base" {
    sampler run -q -m wall -r 500 -o before.pb.gz -- "$TARGETS/stages" 50 200 0
    sampler run -q -m wall -r 500 -o after.pb.gz -- "$TARGETS/stages" 300 20 0

    samples=$(sampler report after.pb.gz --value samples --lines -f folded > lines.folded &&
        total lines.folded ';main stages.c:32;')
    ((samples > 0))
    run -0 go tool pprof -sample_index=samples -source_path="$ROOT" -list='^main$' after.pb.gz
    assert_line --regexp " $samples +32: +parse\\(end"

    run -0 go tool pprof -tags after.pb.gz
    assert_output --regexp ' pid: .* process: .*: stages.* state: .*: runn.* thread: '

    change=$(sampler diff before.pb.gz after.pb.gz --value samples --compare amounts | awk '$NF == "plan" { print $3 }')
    ((change < 0))
    run -0 go tool pprof -sample_index=samples -top -diff_base=before.pb.gz after.pb.gz
    assert_line --regexp "% +$change +[0-9.]+%  plan\$"
}

@test "we read Go's own CPU and heap profiles as pprof does, and write them back" {
    go build -o profiled "$BATS_TEST_DIRNAME/profiled.go"
    ./profiled cpu.pb.gz heap.pb.gz
    agrees cpu.pb.gz cpu
    for value in alloc_objects alloc_space inuse_objects inuse_space; do
        agrees heap.pb.gz "$value"
    done
    sampler report heap.pb.gz heap.pb.gz --hide '^runtime' -o rewritten.pb.gz
    agrees rewritten.pb.gz alloc_space
}

@test "speedscope's schema accepts our file" {
    PATH=$("$ROOT/.ci/conda-prefix" nodejs)/bin:$PATH
    npm install --silent --ignore-scripts --prefix . speedscope@1.25.0
    sampler run -q -o cpu.json -- "$TARGETS/stages" 100 0 0
    sampler report - -o fractions.json <<< 'main;"quoted" 1.5'
    for file in cpu.json fractions.json; do
        /usr/bin/python3 -m jsonschema -i "$file" node_modules/speedscope/dist/release/file-format-schema.json
    done
}

@test "the example workflow is valid" {
    "$("$ROOT/.ci/conda-prefix" actionlint)/bin/actionlint" "$ROOT/examples/ci/github-workflow.yml"
}

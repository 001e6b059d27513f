#!/usr/bin/env bats
# `sampler diff` and `sampler check`, and the example that uses them in CI.

load helpers

# stages FILE PARSE PLAN RENDER: folded stacks with those counts.
stages() {
    printf 'main;parse;lex %s\nmain;plan %s\nmain;render %s\n' "${@:2}" > "$1"
}

@test "diff tells what grew and what shrank from what is noise" {
    stages before 3000 3000 4000
    stages after 4000 2020 3980
    run -0 sampler diff before after
    assert_line --regexp '^ 30.00% +40.00% +\+10.00 +\+10.00 +grew +lex$'
    assert_line --regexp ' -9.80 +shrank +plan$'
    assert_line --regexp ' noise +render$'
    assert_line --regexp ' same +main$'

    stages before 15 15 20
    stages after 20 10 20
    run -0 sampler diff before after
    assert_line --partial '0 of 5 functions changed beyond sampling noise'
}

@test "diff compares shares unless it is asked for amounts" {
    stages before 300 300 400
    stages after 600 600 800
    run -0 sampler diff before after
    assert_line --regexp ' same +lex$'
    assert_line 'total 1000 before, 2000 after (+100.0%)'
    run -0 sampler diff before after --compare amounts
    assert_line --regexp '^ +300 +600 +\+300 +\+300 +grew +lex$'
}

@test "diff writes two columns for flamegraph.pl, and draws red and blue" {
    stages before 0 600 400
    stages after 500 100 400
    run -0 sampler diff before after -f folded
    assert_output $'main;parse;lex 0 500\nmain;plan 600 100\nmain;render 400 400'
    perl "$FLAMEGRAPH" <<< "$output" | grep -F 'lex (500 samples, 50.00%; +50.00%)'
    run -0 sampler diff before after -f svg
    assert_line --regexp '<title>lex .*fill="#f2[56]'
    assert_line --regexp '<title>plan .*fill="#[56].[9a].f2'
    run -64 sampler diff before after -f pprof
}

@test "unlike kinds are refused, and so are amounts without a unit" {
    sampler run -q -r 999 -o cpu.pb.gz -- "$TARGETS/stages" 100 0 0
    sampler run -q -m wall -o wall.pb.gz -- "$TARGETS/stages" 50 0 0
    sampler report cpu.pb.gz -o cpu.folded
    run -1 sampler diff cpu.pb.gz wall.pb.gz
    assert_output --partial 'cannot compare a CPU profile with a wall profile'
    run -1 sampler check cpu.pb.gz --baseline wall.pb.gz
    run -0 sampler diff cpu.folded cpu.pb.gz
    run -1 sampler diff cpu.folded cpu.pb.gz --compare amounts
    assert_output --partial 'pprof'
    run -1 sampler check cpu.folded --max-total 2s
    assert_output --partial 'save the profile as pprof'
    run -1 sampler check cpu.pb.gz --max-total 10M
    assert_output --partial 'give a time'
    run -0 sampler check cpu.pb.gz --max-total 2s
    run -3 sampler check cpu.pb.gz --max-total 20ms
}

@test "every rule says what it found" {
    stages profile 300 300 400
    run -0 sampler check profile --min-samples 1000 --expect '^lex$' --forbid sleep \
        --max-share 'p(arse|lan)=60' --max-total 1000
    assert_line --regexp '^ok +--min-samples 1000 +1000 samples$'
    assert_line --regexp '^ok +--expect \^lex\$ .* 30.0% \(300\)$'
    assert_line --regexp '^ok +--forbid sleep +no frame matches$'
    assert_line --regexp '^ok +--max-share .* 60.0% \(600\)$'
    assert_line --regexp '^ok +--max-total 1000 '
}

@test "a rule that fails gives status 3 and the stacks to blame" {
    stages profile 300 300 400
    stages smaller 200 200 400
    run -3 sampler check /dev/null
    assert_output --partial 'the profile is empty'
    run -3 sampler check profile --min-samples 1001
    run -3 sampler check profile --expect sleep
    for rule in --forbid=parse --max-share=lex=29 --max-total=999 --max-total=120%; do
        run -3 sampler check profile "$rule" --baseline smaller
        assert_line '30.0% (300)  main;parse;lex'
        assert_output --partial 'total 800 before, 1000 after (+25.0%)'
    done
    run -3 sampler check profile --forbid 'parse|x' -f markdown
    assert_line --partial '| FAIL | <code>--forbid parse&#124;x</code> |'
    run -0 sampler check profile --max-share lex=29 --ignore lex
    assert_output --partial 'warning: --max-share lex=29 matches no frame'
}

@test "a rule that cannot be understood is wrong usage" {
    for rule in --max-share=lex --max-share=lex=200 --max-growth=5 --max-total=120% \
        --max-total=soon --expect='(' --format=svg; do
        run -64 sampler check profile "$rule"
    done
}

@test "growth must be in share and in amount" {
    stages baseline 400 300 300
    stages slower 650 300 300
    run -3 sampler check slower --baseline baseline --max-growth 5
    assert_line '+12.0 points, 40.0% (400) to 52.0% (650)  lex'
    run -0 sampler check slower --baseline baseline --max-growth 15

    stages another_is_faster 400 50 300
    run -0 sampler check another_is_faster --baseline baseline --max-growth 5
    assert_output --partial 'shares rose, but their amounts did not'
    stages longer_run 800 600 600
    run -0 sampler check longer_run --baseline baseline --max-growth 5
}

@test "too few samples to tell is status 1" {
    stages baseline 20 15 15
    stages profile 25 12 13
    run -1 sampler check profile --baseline baseline --max-growth 5
    assert_output --partial 'too few samples to tell: with 50 before and 50 after'
    run -1 sampler check profile --baseline /dev/null --max-growth 5
    stages tiny 0 2 1
    run -1 sampler check tiny --max-share lex=20
    run -3 sampler check tiny --max-share lex=20 --forbid plan
}

@test "moved offsets, renamed programs and unsampled time are no regressions" {
    printf 'v1;main;libz.so.1+0x100 400\nv1;main;app+0x20 300\nv1;main;work 100\nv1;[unsampled] 200\n' > baseline
    printf 'v2;main;libz.so.2+0x140 500\nv2;main;app+0x80 375\nv2;main;work 125\n' > moved
    run -0 sampler check moved --baseline baseline --max-growth 5
    assert_output --partial 'compares only file by file'
    sed 's/ 375/ 900/' moved > slower
    run -3 sampler check slower --baseline baseline --max-growth 5
    assert_output --partial ' app+0x*'
}

@test "unnamed functions of one build are compared one by one" {
    strip -o stripped "$TARGETS/stages"
    sampler run -q -r 1000 -o baseline.pb.gz -- ./stripped 20 300 0
    sampler run -q -r 1000 -o profile.pb.gz -- ./stripped 300 20 0
    run -3 sampler check profile.pb.gz --baseline baseline.pb.gz --max-growth 20
    assert_line --regexp 'points, .* stripped\+0x[0-9a-f]+$'
}

@test "heap profiles are compared by amount, with the noise of their sampling" {
    for name in 1 2 2-again; do
        sampler run -q -m heap -o "$name.pb.gz" -- perl -e 'push @kept, "x" x 40 for 1 .. 100000 * shift' "${name%-*}"
    done
    run -0 sampler diff 2.pb.gz 2-again.pb.gz --value alloc_objects
    assert_line --regexp ' (noise|same) +Perl_safesysmalloc$'
    run -0 sampler diff 1.pb.gz 2.pb.gz --value alloc_space
    assert_line --regexp 'MiB +grew +Perl_safesysmalloc$'
    run -0 sampler check 1.pb.gz --value alloc_space --max-total 1G
    run -3 sampler check 2.pb.gz --value alloc_space --max-total 120% --baseline 1.pb.gz
}

@test "the CI example passes a first run, and fails a slower one against it" {
    export GITHUB_STEP_SUMMARY=summary.md BASELINE=profile/profile.pb.gz RATE=1000
    run -0 "$ROOT/examples/ci/smoke-profile" --expect render -- "$TARGETS/stages" 20 200 200
    assert_output --partial 'growth is not checked'
    run -3 "$ROOT/examples/ci/smoke-profile" -- "$TARGETS/stages" 600 200 200
    grep -E $'points, .* `parse`' summary.md
    [[ -s profile/profile.html && -s profile/difference.html ]]
    run -7 "$ROOT/examples/ci/smoke-profile" -- sh -c 'exit 7'
}

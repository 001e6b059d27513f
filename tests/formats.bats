#!/usr/bin/env bats
# What each format holds, and where output goes.
# shellcheck disable=SC2154 # bats and helpers.bash set them.

load helpers

STACKS=$'main 100\nmain;eval;eval;add 600\nmain;parse 300'
SCRIPT='</script><img onerror=alert(1) src=x>'

write_hostile_stacks() {
    printf '%s\n' "main;$SCRIPT 40" $'main;a|b `c` "d" \'e\' \\ &amp 30' \
        $'main;bad\xff\xef\xbf\xbf\x1b[2J 20' 'main;{{script}}<!-- ]]> 10' > hostile.folded
}

@test "text shows self and total, and counts recursion once" {
    run -0 sampler report - <<< "$STACKS"
    assert_line --regexp '^ +600 +60.00% +600 +60.00% +add$'
    assert_line --regexp '^ +0 +0.00% +600 +60.00% +eval$'
    assert_line --regexp '^ +100 +10.00% +1000 +100.00% +main$'
    run -0 sampler report - --limit 1 -f markdown <<< "$STACKS"
    assert_line $'| 600 | 60.00% | 600 | 60.00% | `add` |'
    assert_line --partial '3 more functions'
}

@test "folded to pprof to folded changes nothing" {
    { "$ROOT/tests/stacks.py" 500 && echo 'a b;c_[j];[d] 9007199254740993'; } | LC_ALL=C sort > first
    sampler report first -f pprof | sampler report - -f folded | cmp - first
}

@test "a recording reads back from pprof with its threads, states and processes" {
    sampler run -q -m wall -r 200 -o wall.pb.gz -- sleep 1
    sampler report wall.pb.gz -t --states -o wall.folded
    assert_share wall.folded '^sleep;sleep;.*;\[sleep: \w*nanosleep\]$' 10 100
    run -0 sampler report wall.pb.gz
    assert_line --regexp '^[0-9.]+ m?s of wall time in [0-9]+ samples, over '
    run -1 sampler report wall.pb.gz --value inuse_space
    assert_line 'hint: --value can be samples, wall'
}

@test "svg draws each function as wide as its share" {
    sampler report - -o out.svg <<< "$STACKS"
    run -0 grep -o '<title>parse (300 samples, 30.00%)</title><rect x="836.0" y="90" width="353.5"' out.svg
    run -0 grep -c '<title>eval (600 ' out.svg
    assert_output 2
}

@test "svg cuts a thin tower, and says so" {
    { echo 'main 999' && echo "main$(printf ';deep%.0s' {1..1000}) 1"; } | sampler report - -o out.svg
    run -0 grep -c '<title>deep ' out.svg
    assert_output 4
    grep 'thin towers are cut' out.svg
}

@test "speedscope holds every stack with its weight" {
    sampler report - -o out.json <<< "$STACKS"
    # shellcheck disable=SC2016
    run -0 jq -r '.shared.frames as $frames | .profiles[0] | [.samples, .weights] | transpose[]
        | "\(.[0] | map($frames[.].name) | join(";")) \(.[1])"' out.json
    assert_output "$STACKS"
}

@test "hostile names stay text in every format" {
    write_hostile_stacks
    for format in folded text markdown svg speedscope html; do
        sampler report hostile.folded -f "$format" -o "$format"
        iconv -f UTF-8 -t UTF-8 "$format" > /dev/null
        run -1 grep -c $'\x1b' "$format"
    done
    run -1 grep -E '<img|<!--' markdown svg speedscope html
    run -0 awk -F'|' '/^\|/ { print NF }' markdown
    refute_line --regexp '^[^7]'
    run -0 jq -r '.shared.frames[].name' speedscope
    assert_line "$SCRIPT"
    run -0 python3 -c 'import xml.etree.ElementTree as xml; print(*xml.parse("svg").getroot().itertext(), sep="\n")'
    assert_line "$SCRIPT (40 samples, 40.00%)"
}

@test "an empty profile is written in every format, with a warning" {
    for format in folded pprof text markdown svg speedscope html; do
        run -0 sampler report /dev/null -f "$format" -o out
        assert_output 'sampler: warning: the profile is empty'
    done
}

@test "a file is replaced whole through its link, and keeps its mode" {
    mkdir real
    echo old > real/out.folded
    chmod 640 real/out.folded
    ln -s real/out.folded link.folded
    ln -s real/new.folded dangling.folded
    sampler report - -o link.folded <<< "$STACKS"
    sampler report - -o dangling.folded <<< "$STACKS"
    [[ -L link.folded && -L dangling.folded ]]
    assert_equal "$(stat -c %a real/out.folded)" 640
    assert_equal "$(cat real/out.folded real/new.folded)" "$STACKS"$'\n'"$STACKS"
}

@test "devices, descriptors and FIFOs are written to, not replaced" {
    echo first > log
    sampler report - -f folded -o /dev/stdout <<< "$STACKS" >> log
    sampler report - -f folded -o /dev/fd/5 <<< "$STACKS" 5>> log
    assert_equal "$(< log)" $'first\n'"$STACKS"$'\n'"$STACKS"

    mkfifo fifo
    start cat fifo > received
    sampler report - -f folded -o fifo <<< "$STACKS"
    wait "$started_pid"
    [[ -p fifo && $(< received) == "$STACKS" ]]

    ln -s /dev/null nowhere
    sampler report - -o nowhere <<< "$STACKS"
    [[ -L nowhere && -c nowhere ]]
}

@test "a failed write is an error, and leaves the old file and no other" {
    run -1 sampler report - -o /dev/full <<< "$STACKS"
    assert_output --partial 'No space left on device'

    mkdir place
    echo old > place/out.html
    run -1 prlimit --fsize=2000 sampler report - -o place/out.html <<< "$STACKS"
    assert_output --partial 'File too large'
    assert_equal "$(ls -A place) $(< place/out.html)" 'out.html old'

    run -1 sampler report - -o missing/out.svg <<< "$STACKS"
    assert_output --partial 'create the folder'
}

@test "a file that may be written but not replaced is written in place" {
    make_public
    mkdir "$public_dir/fixed"
    install -m 666 /dev/null "$public_dir/fixed/out.folded"
    install -m 444 /dev/null "$public_dir/read-only.folded"
    chmod 555 "$public_dir/fixed"
    run "${as_user[@]}" "$public_dir/sampler" report - -o "$public_dir/fixed/out.folded" <<< "$STACKS"
    chmod u+w "$public_dir/fixed"
    assert_success
    assert_equal "$(< "$public_dir/fixed/out.folded")" "$STACKS"
    run -1 "${as_user[@]}" "$public_dir/sampler" report - -o "$public_dir/read-only.folded" <<< "$STACKS"
    assert_output --partial 'Permission denied'
}

@test "a name that promises another format is refused, unless -f settles it" {
    for name in cpu.png CPU.PDF cpu.csv; do
        run -64 sampler run -o "$name" -- touch ran
        assert_output --partial "there is no .${name#*.} format"
    done
    assert_equal "$(ls)" ''
    sampler report - -o cpu.png -f folded <<< "$STACKS"
    sampler report - -o cpu.out <<< "$STACKS"
}

@test "a format that cannot be read back leads to the one that can" {
    for name in out.{html,svg,json,txt,md}; do
        sampler report - -o "$name" <<< "$STACKS"
        run -1 sampler report "$name"
        assert_output --partial 'record with -o NAME.pb.gz'
    done
}

@test "pprof is not written to a terminal" {
    echo "$STACKS" > in.folded
    run -1 script -qec 'sampler report in.folded -f pprof' /dev/null
    assert_output --partial 'will not write a binary profile to a terminal'
}

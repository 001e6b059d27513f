#!/usr/bin/env bats
# `sampler report`: what it reads, and how it merges, filters and names.
# shellcheck disable=SC2154 # bats and helpers.bash set them.

load helpers

CLEAN=$'main 5\nmain;eval;add 40\nmain;parse (a.py:3);lex 1200'

# reads_as_clean FORMAT: the file that printf makes of it gives the stacks in CLEAN.
reads_as_clean() {
    # shellcheck disable=SC2059
    printf "$1" > input
    run -0 sampler report input -f folded
    assert_output "$CLEAN"
}

@test "folded stacks as people have them read like a clean file" {
    reads_as_clean 'main;parse (a.py:3);lex 1200\nmain 5\nmain;eval;add 40'
    reads_as_clean '\xef\xbb\xbfmain 5\r\nmain;eval;add 40\r\n\r\nmain;parse (a.py:3);lex 1200\r\n'
    reads_as_clean 'main 5\rmain;eval;add 40\rmain;parse (a.py:3);lex 1200\r'
    reads_as_clean '# rate 99\n\n  main\t5 \n#main;old 7\nmain; eval;add;  40\nmain;parse (a.py:3);lex\t1200\n'
    reads_as_clean 'main 5.0\nmain;eval;add 39.5\nmain;eval;add .5\nmain;parse (a.py:3);lex 1.2e+03\n'
    reads_as_clean 'main 2\nmain;eval;add 40\n\xef\xbb\xbfmain 3\nmain;gone 0\nmain;parse (a.py:3);lex 1200\n'
}

@test "gzip, UTF-16 and standard input read like a clean file" {
    { head -n 1 <<< "$CLEAN" | gzip && tail -n +2 <<< "$CLEAN" | gzip; } > joined.gz
    iconv -t UTF-16 <<< "$CLEAN" > windows.txt
    { printf '\xfe\xff' && iconv -t UTF-16BE <<< "$CLEAN"; } > big-endian.txt
    for file in joined.gz windows.txt big-endian.txt; do
        run -0 sampler report - -f folded < "$file"
        assert_output "$CLEAN"
    done
}

@test "fractions of counts keep their shares, also in a merge" {
    printf 'a 0.003\nb 0.001\n' > seconds
    echo 'c 1' > whole
    run -0 sampler report seconds
    assert_line --regexp '^0.003 +75.00% .* a$'
    run -0 sampler report whole seconds whole
    assert_line '2.004 samples'
}

@test "a sample without frames, as py-spy writes it, is kept" {
    run -0 sampler report - -f folded <<< $' 3\nmain 1'
    assert_output $'[unknown] 3\nmain 1'
}

@test "a line that cannot be read is an error with its number" {
    for line in 'main;parse' 'main 1,234' 'main -3' 'main 1e999' 'main 0x10' '17'; do
        run -1 --separate-stderr sampler report - <<< $'# comment\nmain 1\n'"$line"
        assert_output ''
        assert_regex "$stderr" "standard input, line 3, .*'$line'"
    done
}

@test "the two counts of a difference are not taken for a name and a count" {
    run -1 sampler report - <<< $'main;a 1 2\nmain;b 3 4'
    assert_output --partial 'ends in two counts'
    run -0 sampler report - -f folded <<< $'main;Thread 1 2\nmain;b 4'
    assert_output $'main;Thread_1 2\nmain;b 4'
}

@test "a damaged or cut pprof file is refused" {
    sampler report - -o good.pb.gz <<< "$CLEAN"
    head -c 60 good.pb.gz > cut.pb.gz
    zcat good.pb.gz | head -c -3 > cut.pb
    for file in cut.pb.gz cut.pb "$TARGETS/chain"; do
        run -1 sampler report "$file"
        assert_output --partial 'damaged'
    done
}

@test "a file past the limits is refused" {
    head -c 20M /dev/zero | gzip > part.gz
    perl -0777 -ne 'print $_ x 500' part.gz > bomb.gz
    run -1 sampler report bomb.gz
    assert_output --partial 'inflates past the limit'
    run -1 sampler report <(perl -e 'print "a;" x 1000000, "b 1"')
    assert_output --partial 'line 1, has more than 1000000 frames'
    truncate -s 2G large
    run -1 sampler report large
    assert_output --partial 'larger than 1 GiB'
}

@test "files add up, and unlike kinds are refused" {
    echo "$CLEAN" > a.folded
    sampler report a.folded -o a.pprof
    run -0 sampler report a.folded a.pprof -f folded
    assert_output $'main 10\nmain;eval;add 80\nmain;parse (a.py:3);lex 2400'

    sampler run -q -o cpu.pb.gz -- "$TARGETS/stages" 50 0 0
    sampler run -q -m wall -o wall.pb.gz -- "$TARGETS/stages" 50 0 0
    run -1 sampler report cpu.pb.gz wall.pb.gz
    assert_output --partial 'cannot merge wall.pb.gz, a wall profile, with cpu.pb.gz, a CPU profile'
}

@test "profiles taken at different rates merge by time" {
    sampler run -q -r 200 -o slow.pb.gz -- "$TARGETS/stages" 300 0 0
    sampler run -q -r 1000 -o fast.pb.gz -- "$TARGETS/stages" 0 300 0
    sampler report slow.pb.gz fast.pb.gz -o both.folded
    assert_between "$(total both.folded)" 500 700
}

@test "heap snapshots of one recording give the latest and its growth, not their sum" {
    sampler run -q -m heap --sample-bytes 1 --every 200ms -o 'heap-%n.pb.gz' -- "$TARGETS/stages" 300 300 300
    snapshots=(heap-*.pb.gz)
    ((${#snapshots[@]} > 2))
    sampler report "${snapshots[@]}" -o all.folded
    assert_equal "$(total all.folded ';render$')" 1000000
    run -0 sampler report "${snapshots[@]}"
    assert_line --regexp "977 KiB +\+.* ${#snapshots[@]}  .*;main;render\$"
    run -0 sampler report "${snapshots[-1]}" --value alloc_objects --focus parse
    assert_line --regexp '^ +100 +100.00% .* parse$'
    assert_line --regexp ';main;render \(unfiltered\)$'
}

@test "--focus keeps stacks, --ignore drops them and --hide removes frames" {
    run -0 sampler report - -f folded --focus '^eval$' --focus lex <<< "$CLEAN"
    assert_output $'main;eval;add 40\nmain;parse (a.py:3);lex 1200'
    run -0 sampler report - -f folded --ignore 'eval|parse' <<< "$CLEAN"
    assert_output 'main 5'
    run -0 sampler report - -f folded --hide 'main|parse' <<< "$CLEAN"
    assert_output $'[hidden] 5\neval;add 40\nlex 1200'
    run -0 sampler report - --focus eval <<< "$CLEAN"
    assert_line 'filters kept 40 of 1245'
    run -0 sampler report - -f folded --focus nothing <<< "$CLEAN"
    assert_output --partial 'warning: --focus matches no frame'
    run -64 sampler report - --focus 'operator(' <<< "$CLEAN"
    assert_output --partial 'backslash'
}

@test "filters work while recording, also on the frames of threads and states" {
    start_target chain
    kill -STOP "$target_pid"
    wait_until state_is "$target_pid" T
    record() {
        sampler attach "$target_pid" -q -m wall -d 200ms -t --states "$@"
    }
    run -0 record --focus '^chain$' --hide '^_'
    assert_output --regexp '^chain;main;.*\[stopped\] [0-9]+$'
    run -0 record --ignore '^\[stopped'
    assert_output --partial 'warning: --ignore leaves no stack'
}

@test "a stripped program is named later and elsewhere, by build id" {
    mkdir debug
    objcopy --only-keep-debug "$TARGETS/stages" debug/anything.debug
    strip -o stripped "$TARGETS/stages"
    sampler run -q -r 500 -o saved.pb.gz -- ./stripped 200 0 0
    rm stripped
    run -0 sampler report saved.pb.gz -f folded
    assert_output --partial ';stripped+0x'

    sampler report saved.pb.gz --debug-dir debug -o named.pb.gz
    run -0 sampler report named.pb.gz -f folded --lines
    assert_output --regexp ';main stages.c:[0-9]+;parse stages.c:[0-9]+'
}

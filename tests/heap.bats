#!/usr/bin/env bats
# Heap profiles are right, and give an answer.
# shellcheck disable=SC2154,SC2030,SC2031 # The helpers set these variables.

load helpers
load heap/helpers

# counts_are_exact ALLOCATOR COMMAND...
counts_are_exact() {
    start_ready "${@:2}"
    profile --sample-bytes 1
    cue
    end_profile
    assert_exact_counts "$target_output"
    assert_output --partial "$1's total"
    assert_equal "$(figure heap_samples_dropped)" 0
    assert_equal "$(total alloc_objects ';main;.*;by_')" "$(total alloc_objects ';by_')"
}

@test "every allocation counts once, on glibc" {
    counts_are_exact glibc "$HEAP/counts-c++"
}

@test "every allocation counts once, on static glibc" {
    counts_are_exact glibc "$HEAP/counts-static"
}

@test "every allocation counts once, on jemalloc" {
    counts_are_exact jemalloc env LD_PRELOAD="$JEMALLOC" "$HEAP/counts-c++"
}

@test "every allocation counts once, on static jemalloc" {
    counts_are_exact jemalloc "$HEAP/counts-static-jemalloc"
}

@test "every allocation counts once, on tcmalloc" {
    counts_are_exact tcmalloc env LD_PRELOAD="$TCMALLOC" "$HEAP/counts-c++"
}

@test "every allocation counts once, on static tcmalloc" {
    counts_are_exact tcmalloc "$HEAP/counts-static-tcmalloc"
}

@test "every allocation counts once, on musl" {
    counts_are_exact musl "$HEAP/counts-musl"
}

@test "every allocation counts once, on static musl" {
    counts_are_exact musl "$HEAP/counts-musl-static"
}

@test "every allocation counts once, through an unknown wrapper" {
    counts_are_exact glibc env LD_PRELOAD="$HEAP/wrapper.so" "$HEAP/counts-c++"
}

@test "an ordinary user can profile the heap" {
    make_public "$HEAP/server"
    start_ready "${as_user[@]}" "$public_dir/server"
    run --separate-stderr "${as_user[@]}" "$public_dir/sampler" attach "$target_pid" --mode heap -d 300ms
    assert_success
    assert_output --regexp 'main;handle_request;parse_request [0-9]+'
}

@test "a library that is loaded later is covered" {
    start_ready "$HEAP/shapes" library "$HEAP/plugin.so"
    profile --sample-bytes 1
    cue
    end_profile
    assert_equal "$(total inuse_space 'main;.*leak_in_library$')" 10000
}

@test "an allocator that is loaded later is named as missing" {
    start_ready "$HEAP/shapes" library "$HEAP/wrapper.so"
    profile
    cue
    end_profile
    assert_output --partial 'wrapper.so was loaded after the attach'
}

@test "by default, stacks that keep 20 MB in a heap of 1 GB are within 10%" {
    start_ready "$HEAP/shapes" sizes
    profile
    cue
    end_profile
    for keeper in 16:20 1k:20 64k:20 1m:20 64m:128 bulk:760 last:20; do
        bytes=$((${keeper#*:} << 20))
        echo "$keeper"
        assert_between "$(total inuse_space "keep_${keeper%:*};")" $((bytes * 9 / 10)) $((bytes * 11 / 10))
    done
    assert_between "$(figure agent_bytes)" 1 16000000
}

@test "a slow leak is named with its rate, apart from churn and what filled once" {
    start_ready "$HEAP/shapes" leak
    profile
    cue
    end_profile
    assert_between "$(total inuse_space drip)" 192000 288000
    assert_between "$(total alloc_space churn)" 1e9 1e15
    assert_between "$(figure steady_bytes_per_minute)" 2880000 4320000
    assert_output --regexp $'growing steadily:\n[^\n]* a minute  drip [^\n]*\n[^\n]*filled once'
    assert_output --regexp $'filled once[^\n]*\n[^\n]* in use  keep[^\n]* < fill_once'
    assert_output --regexp $'only churning:\n[^\n]* allocated  churn'
    assert_between "$(figure allocator_growth_bytes)" 4400000 4900000
}

@test "what is freed while the ring is full is not in use, and the drops are reported" {
    start_ready "$HEAP/shapes" burst
    profile --sample-bytes 1
    cue
    kill -STOP "$sampler_pid"
    cue
    kill -CONT "$sampler_pid"
    end_profile
    assert_equal "$(total inuse_objects short_lived)" 0
    assert_between "$(figure heap_samples_dropped)" 1 600000
    assert_equal $(($(total alloc_objects short_lived) + $(figure heap_samples_dropped))) 600000
    assert_output --partial 'were dropped'
}

@test "a burst while the sampler cannot read is still estimated" {
    start_ready "$HEAP/shapes" burst
    profile --sample-bytes 256
    cue
    kill -STOP "$sampler_pid"
    cue
    kill -CONT "$sampler_pid"
    end_profile
    assert_between "$(total alloc_objects short_lived)" 570000 630000
    assert_equal "$(total inuse_objects short_lived)" 0
    assert_output --partial 'sampled more coarsely'
}

@test "alloc values never fall between snapshots, with 100,000 stacks" {
    start_ready "$HEAP/shapes" stacks
    start sampler attach "$target_pid" --mode heap --sample-bytes 512 --every 1h --value alloc_space -o 'heap-%n.folded' -q
    wait_until is_sampling "$started_pid"
    # The ring holds all of one cue, so nothing depends on how fast the sampler reads.
    for number in 1 2 3 4; do
        kill -STOP "$started_pid"
        cue
        kill -CONT "$started_pid"
        kill -USR1 "$started_pid"
        wait_until test -s "heap-000$number.folded"
    done
    cue
    kill -INT "$started_pid"
    wait "$started_pid"
    files=(heap-*.folded)
    assert_between "${#files[@]}" 5 6
    assert_between "$(grep -c branch_ "${files[-1]}")" 99000 100000
    awk 'FNR == 1 { if (seen < before) exit 1; before = seen; seen = 0 }
        { seen++; if ($NF < last[$1]) exit 1; last[$1] = $NF }' "${files[@]}"
}

@test "growth outside the allocator is said to be so" {
    start_ready "$HEAP/shapes" mapped
    profile
    cue
    end_profile
    assert_output --regexp '3[12]\.. MiB of the growth is in no new block: it may be mmap'
    assert_output --partial "next: compare \`pmap -x $target_pid\`"
}

@test "fragmentation is told from a leak" {
    start_ready "$HEAP/shapes" fragmented
    profile
    cue
    end_profile
    assert_output --partial 'the allocator keeps it: fragmentation'
}

@test "plain Python's growth is placed in the interpreter's arenas" {
    start_ready /usr/bin/python3 "$ROOT/tests/heap/keeper.py"
    profile
    cue
    end_profile
    assert_output --partial "the Python interpreter's arenas"
    assert_output --partial 'PYTHONMALLOC=malloc'
}

@test "an idle heap gives a warning, not a silent empty profile" {
    start_ready "$HEAP/shapes" leak
    run sampler attach "$target_pid" --mode heap -d 10ms -q
    assert_success
    assert_output --partial 'the heap profile is empty'
}

@test "the profile outlives the target" {
    start_ready "$HEAP/server"
    profile
    sleep 0.3 # Time for the leak itself.
    kill -KILL "$target_pid"
    wait "$sampler_pid"
    end_profile() { split_values heap.pb.gz; }
    end_profile
    assert_between "$(total inuse_space parse_request)" 1 1e7
    assert grep -q 'total unavailable (the process ended)' summary
}

@test "each sample has its thread's name" {
    start_ready "$HEAP/shapes" threads
    profile --sample-bytes 1
    cue
    end_profile
    sampler report heap.pb.gz -t -f folded -o by_thread 2> /dev/null
    assert_equal "$(total by_thread '^one;.*;keep( |$)')" 3000
    assert_equal "$(total by_thread '^other;.*;keep( |$)')" 10000
    assert_equal "$(total by_thread '^shapes;.*;keep( |$)')" 7000
}

@test "the profile goes on after an exec, and what was in use is gone" {
    start_ready "$HEAP/shapes" become "$HEAP/counts-c++"
    profile --sample-bytes 1
    cue
    kill -USR1 "$sampler_pid" # So that it has read the samples.
    wait_until test -s heap.pb.gz
    kill -USR1 "$target_pid"
    is_hooked_anew() { [[ $(readlink "/proc/$target_pid/exe") == *counts* && $("$HEAP/code_changes" "$target_pid") != 0 ]]; }
    wait_until is_hooked_anew
    # The thread that attaches ends once the sampling has begun.
    has_attached() { ! grep -qsx inject "/proc/$sampler_pid"/task/*/comm; }
    wait_until has_attached
    cue
    end_profile
    assert_output --partial 'has become another program'
    assert_exact_counts "$target_output"
    assert_equal "$(total alloc_objects keep_1m)" 20
    assert_equal "$(total inuse_objects keep_1m)" 0
    assert_code_intact
}

@test "an exec of a program that cannot be hooked ends the profile, and says why" {
    start_ready "$HEAP/shapes" become "$HEAP/counts-stripped"
    profile
    cue
    kill -USR1 "$target_pid"
    wait "$sampler_pid"
    assert grep -q 'the profile ends at the .exec.: .*static and stripped' summary
    assert_equal "$(agent_mappings)" ''
}

@test "-s covers the children, and without it they are inert" {
    start_ready "$HEAP/shapes" parent
    profile
    cue
    child=$(sed -n 's/^child //p' "$target_output")
    cue "$child"
    end_profile
    assert_equal "$(total alloc_space leak_in_child)" 0

    profile -s --sample-bytes 1
    child_is_sampled() {
        cue "$child"
        kill -USR1 "$sampler_pid"
        sampler report heap.pb.gz -f folded 2> /dev/null | grep -q leak_in_child
    }
    wait_until child_is_sampled
    end_profile
    target_pid=$child assert_code_intact
}

@test "dump --heap gives each allocator's totals, and hooks nothing" {
    for allocator in glibc: "jemalloc:$JEMALLOC" "tcmalloc:$TCMALLOC"; do
        start_ready env LD_PRELOAD="${allocator#*:}" "$HEAP/counts-c++"
        cue
        sampler dump "$target_pid" --heap --json > stats.json
        kept=$(awk '/^by_/ { sum += $5 } END { print sum }' "$target_output")
        assert_equal "$(jq -r .allocator stats.json)" "${allocator%:*}"
        assert_between "$(figure in_use_bytes)" "$kept" $((kept + 3000000))
        assert_between "$(figure free_bytes)" 0 2e7
        assert_between "$(figure rss_bytes)" "$(figure anonymous_bytes)" 1e8
        assert_equal "$(agent_mappings)" ''
    done
}

@test "dump --heap shows what musl cannot tell as unavailable" {
    start_ready "$HEAP/counts-musl"
    run sampler dump "$target_pid" --heap
    assert_success
    assert_line --regexp '^allocator +musl$'
    assert_line --regexp '^in use +unavailable$'
    assert_line --regexp '^resident +[0-9]'
    assert_equal "$(sampler dump "$target_pid" --heap --json | jq .in_use_bytes)" null
}

@test "run counts from before main until the exit, static or not" {
    for program in counts-c++ counts-static counts-musl counts-musl-static; do
        sampler run --mode heap --sample-bytes 1 -q -o heap.pb.gz -- "$HEAP/$program" now > expected
        split_values heap.pb.gz
        assert_exact_counts expected
        assert_equal "$(total inuse_space before_main)" 1234
    done
}

@test "run hooks descendants at their start, and passes the status on" {
    run sampler run --mode heap --sample-bytes 1 -q -o heap.pb.gz -- \
        sh -c "(LD_PRELOAD=$JEMALLOC env $HEAP/counts-c++ now > expected) | cat; exit 7"
    assert_failure 7
    split_values heap.pb.gz
    assert_exact_counts expected
    assert_equal "$(total inuse_space '^env;')" 0
}

@test "run follows an exec by any thread, and takes what was in use for no leak" {
    start_ready sampler run --mode heap --sample-bytes 1 -q -o heap.pb.gz -- "$HEAP/shapes" usurp
    kill -USR1 "$(pgrep -P "$started_pid" -x shapes)"
    wait_until test -s heap.pb.gz
    wait "$started_pid"
    split_values heap.pb.gz
    assert_equal "$(total alloc_objects keep_1m)" 20
    assert_equal "$(total inuse_objects keep_1m)" 0
}

@test "-t survives a filter that kills for the call which finds a thread's id" {
    start_ready "$HEAP/shapes" threads
    DENIED=get_robust_list,fatally profile -t --sample-bytes 1
    cue
    end_profile
    assert_equal "$(total alloc_objects ';keep_as;')" 13
}

@test "run covers a child that is only forked" {
    # shellcheck disable=SC2016 # It is Perl.
    sampler run --mode heap -q -o heap.folded -- perl -e 'if (fork) { wait } else { $x = "x" x 1e7 . $$ }'
    assert_between "$(total heap.folded)" 1e7 4e7
}

@test "run leaves a command that outlasts --duration unhooked" {
    start_ready sampler run --mode heap -d 200ms -o heap.pb.gz -- "$HEAP/server"
    wait_until test -s heap.pb.gz
    target_pid=$(pgrep -P "$started_pid")
    assert_code_intact
    assert grep -qx $'TracerPid:\t0' "/proc/$target_pid/status"
    kill "$target_pid"
}

@test "run refuses a command that cannot be hooked, which still runs" {
    run sampler run --mode heap -o heap.folded -- "$HEAP/counts-stripped" now
    assert_failure 1
    assert_line 'done'
    assert_output --partial 'static and stripped'
}

@test "the example's leak is gone after the fix" {
    start_ready "$HEAP/server" --fixed
    run --separate-stderr sampler attach "$target_pid" --mode heap -d 600ms
    assert_between "$(total <(echo "$output") parse_request)" 0 2000
    assert_between "$(total <(echo "$output") load_page)" 1 1e7
}

# What the heap's bats files share, after `load helpers`.
# shellcheck disable=SC2034,SC2154 # The variables are shared with helpers.bash and the tests.

HEAP=$TARGETS/heap
JEMALLOC=libjemalloc.so.2
TCMALLOC=libtcmalloc_minimal.so.4

is_sampling() {
    grep -qsx heap "/proc/$1"/task/*/comm
}

is_sampling_or_gone() {
    is_sampling "$1" || [[ ! -e /proc/$1/exe ]]
}

# profile OPTION...: starts a heap profile of the target, and returns once it samples.
# The sampler is denied the calls in DENIED.
profile() {
    start ${DENIED:+"$TARGETS/deny" "$DENIED"} sampler attach "$target_pid" --mode heap -o heap.pb.gz --stats stats.json "$@" 2> summary
    sampler_pid=$started_pid
    wait_until is_sampling_or_gone "$sampler_pid"
    is_sampling "$sampler_pid" || fail "$(< summary)"
}

# end_profile: leaves each value folded in a file of its name, and the summary in $output.
end_profile() {
    kill -INT "$sampler_pid" 2> /dev/null || true
    wait "$sampler_pid" || fail "$(< summary)"
    split_values heap.pb.gz
    output=$(< summary)
}

split_values() {
    local value
    for value in alloc_objects alloc_space inuse_objects inuse_space; do
        sampler report "$1" --value "$value" -f folded -o "$value" 2> /dev/null
    done
}

has_answered() {
    (($(grep -c '^done' "$target_output") >= $1))
}

# cue [PID]: tells the target to act, and waits until it has.
cue() {
    local answers
    answers=$(grep -c '^done' "$target_output") || true
    kill -USR1 "${1:-$target_pid}"
    wait_until has_answered $((answers + 1)) || fail "$(< "$target_output")"
}

figure() {
    jq ".$1" stats.json
}

# attach_briefly OPTION...: one whole attach and detach.
attach_briefly() {
    sampler attach "$target_pid" --mode heap -d 1ms -q "$@" > /dev/null 2> summary || fail "$(< summary)"
}

assert_code_intact() {
    assert_equal "$("$HEAP/code_changes" "$target_pid")" 0
}

# The agent's code and its islands.
agent_mappings() {
    grep -E ' r-xp 0+ 00:00 0 *$' "/proc/$target_pid/maps" || true
}

# torment MODE ARGUMENT...: see torment.py.
torment() {
    HEAP=$HEAP TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD=$((1 << 62)) python3 -B "$ROOT/tests/heap/torment.py" "$@"
}

# assert_exact_counts FILE: every line `by_NAME VALUE VALUE VALUE VALUE` in it matches the profile.
assert_exact_counts() {
    # `elsewhere_` functions allocate on behalf of others.
    awk 'FILENAME == ARGV[1] { if (/^by_/) expected[$1] = $2 " " $3 " " $4 " " $5; next }
        match($0, /;by_[a-z_0-9]+/) && !/;elsewhere_/ { sum[substr($0, RSTART + 1, RLENGTH - 1), FILENAME] += $NF }
        END {
            for (way in expected) {
                found = sum[way, ARGV[2]] + 0 " " sum[way, ARGV[3]] + 0 " " sum[way, ARGV[4]] + 0 " " sum[way, ARGV[5]] + 0
                if (found != expected[way]) { print way ": " found ", not " expected[way]; wrong = 1 }
                ways++
            }
            exit wrong || ways < 19
        }' "$1" alloc_objects alloc_space inuse_objects inuse_space
}

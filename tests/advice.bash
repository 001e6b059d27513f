# What the tests of a runtime's advice share: `load advice`, after the helpers.
# shellcheck disable=SC2154 # The helpers set these variables.

# A test adds to `leftovers` the files that its runtime writes outside its folder.
teardown() {
    common_teardown
    rm -f "${leftovers[@]}"
}

profile_briefly() {
    run -0 sampler attach "$target_pid" -q -r 499 -d "${ADVICE_SECONDS:-0.2}" -o out
}

profile_warns() {
    profile_briefly
    [[ $output =~ warning:[^$'\n']*$1 ]]
}

# assert_advice RUNTIME HINT WARNING: doctor recognises it, and a profile gives doctor's first hint.
assert_advice() {
    run -0 sampler doctor "$target_pid"
    assert_line --regexp "^limited +runtime +$1: "
    local hint
    hint=$(sed -n '/^limited *runtime/ { n; s/^ *//p; q }' <<< "$output")
    assert_regex "$hint" "$2"
    wait_until profile_warns "$3"
    assert_line "$hint"
}

assert_no_advice() {
    run -0 sampler doctor "$target_pid"
    assert_line --regexp "^ok +runtime +$1: a (perf map|jitdump) names"
    profile_briefly
    refute_output --partial 'of the stacks are in'
}

# What the tests of names share: `load names`, after the helpers.
# shellcheck disable=SC2154 # The helpers set these variables.

# record OPTION...: profiles the target into `out` and `err`. On a loaded machine it takes longer,
# to get so many that a stray one decides nothing, and time that no sample placed is left out.
record() {
    local seconds
    for seconds in 0.1 0.5 2; do
        timeout 60 "${record_under[@]}" sampler attach "$target_pid" -q -r 499 -d "$seconds" "$@" > out 2> err || return
        keep_sampled
        (($(total out) < 40)) || return 0
    done
}

keep_sampled() {
    sed -i '/^\[unsampled\]/d' out
}

report() {
    sampler report -f folded "$@" > out 2> err && keep_sampled
}

assert_stacks() {
    assert_share out "$1" 90 100
}

assert_warning() {
    grep -q "$1" err || fail "no '$1' in: $(cat err)"
}

# split_off TARGET [OBJCOPY_OPTION]: makes `program`, stripped, and `debug`.
split_off() {
    objcopy --only-keep-debug "${@:2}" "$TARGETS/$1" debug
    strip -o program "$TARGETS/$1"
}

build_id() {
    readelf -n "$1" 2> /dev/null | sed -n 's/.*Build ID: //p'
}

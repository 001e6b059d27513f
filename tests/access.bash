# What the tests of permissions and containers share: `load access`, after the helpers.
# shellcheck disable=SC2154,SC2034 # The helpers set these variables, and the tests use them.

# A command prefix that drops every capability, even root's.
POWERLESS=(setpriv --inh-caps=-all --bounding-set=-all)

# A bubblewrap root with this machine's libraries, and nothing that can be written.
SYSTEM=(--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin)

# LeakSanitizer itself needs ptrace and /proc.
without_leak_check() {
    export ASAN_OPTIONS=detect_leaks=0
}

# start_scene [COMMAND...]: starts a process that holds user, mount and PID namespaces, and sets
# in_scene to a prefix that runs a command in them as their root.
start_scene() {
    start_ready "$@" unshare --map-root-user --pid --fork --mount-proc --kill-child \
        sh -c 'echo ready; exec sleep infinity'
    in_scene=(nsenter --target "$(pgrep -P "$target_pid")" --user --mount --pid --preserve-credentials "--wd=$PWD")
}

# scene_pid NAME: the number, inside the scene, of its process with that name.
scene_pid() {
    "${in_scene[@]}" pgrep -x "$1"
}

# assert_refusal PID CAUSE REMEDY PREFIX...: doctor and attach give the same cause, and the same
# remedy for each of the three places.
assert_refusal() {
    local pid=$1 cause=$2 remedy=$3 advice
    run -1 "${@:4}" doctor "$pid"
    assert_output --regexp "^BLOCKED +attach +[^"$'\n'"]*$cause"
    advice=$(sed -n '1s/^BLOCKED *attach */sampler: /p; 2,4s/^ *//p' <<< "$output")
    run -1 "${@:4}" attach "$pid" -d 0.1
    assert_output "$advice"
    assert_output --regexp 'hint: in a shell: .*hint: in Docker: .*hint: in Kubernetes: '
    assert_output --regexp "hint: .*$remedy"
}

# assert_profile FILE REGEX: nearly all that a sample placed matches.
assert_profile() {
    assert_share "$1" "$2" 90 100 '^(?!.*\[unsampled\])'
}

# record FILE COMMAND...: profiles into the file, for longer if a loaded machine gives few samples.
record() {
    local seconds
    for seconds in 0.15 0.6 3; do
        "${@:2}" -q -r 499 -d "$seconds" > "$1" || return
        (($(total "$1" '^(?!.*\[unsampled\])') < 10)) || return 0
    done
}

#!/usr/bin/env bats
# From inside a container, from a sidecar and from the host.
# shellcheck disable=SC2154,SC2016 # The helpers set these variables; inner shells expand those.

load helpers
load access

# start_container NAME ARGUMENT...: a pod, and in it a container whose program is in its image only.
# It is read-only but for its own /tmp, and has no capabilities and a seccomp filter.
start_container() {
    make_public "$TARGETS/deny"
    mkdir -m 755 "$public_dir/image"
    cp "$TARGETS/$1" "$public_dir/image/app"
    cd "$public_dir" || return
    start_scene "${as_user[@]}"
    pod=$(pgrep -P "$target_pid")
    in_scene=("${as_user[@]}" "${in_scene[@]}")
    CONFINED=(setpriv --inh-caps=-all --bounding-set=-all /tools/deny "perf_event_open,bpf")
    CONTAINER=(bwrap --die-with-parent "${SYSTEM[@]}" --bind /proc /proc --ro-bind deny /tools/deny)
    start_ready "${in_scene[@]}" "${CONTAINER[@]}" --ro-bind image /srv --ro-bind sampler /tools/sampler \
        --tmpfs /tmp --remount-ro / --chdir /tmp "${CONFINED[@]}" /srv/app "${@:2}"
    pid=$(scene_pid app)
    # Its own user cannot be told from root in there, and is nobody special outside.
    exec_in=("${in_scene[@]}" nsenter --target "$pid" --mount --root --wd "${CONFINED[@]}" /tools/sampler)
    sidecar=("${in_scene[@]}" "${CONTAINER[@]}" --ro-bind sampler /tools/sampler --remount-ro / --chdir /
        "${CONFINED[@]}" /tools/sampler)
}

host_pid() {
    pgrep --ns "$pod" --nslist pid -x app
}

@test "an ordinary user with no capabilities, a read-only root and a filter profiles in every mode" {
    make_public "$TARGETS/deny" "$TARGETS/logs"
    cat > "$public_dir/session" <<'SESSION'
set -e
grep -E '^(CapEff|Seccomp):' /proc/self/status > /out/status
[[ ! -w / && ! -e /tmp ]]
/tools/sampler allow -- /tools/logs > /out/said &
until grep -qs ready /out/said; do sleep 0.01; done
/tools/sampler doctor $! > /out/doctor
/tools/sampler attach $! -d 0.2 -m wall > /out/wall
/tools/sampler attach $! -d 0.3 -m heap --value alloc_space > /out/heap
/tools/sampler dump $! > /out/dump
kill $!
/tools/sampler run -r 499 -- /tools/chain 0.3 > /out/cpu
SESSION
    cp "$TARGETS/chain" "$public_dir"
    "${as_user[@]}" bwrap --unshare-all --uid 1000 --gid 1000 --cap-drop ALL --die-with-parent "${SYSTEM[@]}" \
        --proc /proc --dev /dev --ro-bind "$public_dir" /tools --bind "$public_dir" /out --remount-ro / \
        /tools/deny perf_event_open,bpf bash /tools/session
    cd "$public_dir"
    assert_equal "$(xargs < status)" 'CapEff: 0000000000000000 Seccomp: 2'
    assert_profile cpu 'outer;middle;inner$'
    assert_profile wall 'work;digest_log|;main;'
    assert_profile heap 'work;digest_log;'
    grep -q main dump
    grep -q '^ok .*heap.*seccomp filter allows it' doctor
}

@test "a perf map or jitdump in the container's /tmp names frames from inside, a sidecar and the host" {
    for kind in map dump; do
        start_container named_jit "$kind"
        record inside "${exec_in[@]}" attach "$pid"
        record sidecar "${sidecar[@]}" attach "$pid"
        record host "${as_user[@]}" ./sampler attach "$(host_pid)"
        for place in inside sidecar host; do
            assert_profile "$place" 'main;.*call_(even|odd);jit_(even|odd)$'
        done
        run -0 "${sidecar[@]}" doctor "$pid"
        assert_line --regexp '^ok +runtime .*names its code'
        common_teardown
    done
}

@test "a sidecar finds inlined frames in the container's files, and no namesake of its own" {
    start_container inlined
    cp "$TARGETS/chain" decoy
    record out "${in_scene[@]}" "${CONTAINER[@]}" --ro-bind sampler /tools/sampler --ro-bind decoy /srv/app \
        "${CONFINED[@]}" /tools/sampler attach "$pid" --annotate --lines
    assert_profile out 'inlined\.c:\d+.*_\[i\]'
}

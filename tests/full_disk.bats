#!/usr/bin/env bats
# A disk that fills up during a recording.
# shellcheck disable=SC2154,SC2016 # The helpers set the variables; inner shells expand those.

load helpers

# Mounts a small tmpfs where only a process of ours sees it, and links `disk` to it through /proc.
setup() {
    common_setup
    mkdir mount
    start_ready unshare --map-root-user --mount sh -c \
        'mount -t tmpfs -o size=1m none mount && cd mount && echo ready && exec sleep 600'
    ln -s "/proc/$target_pid/cwd" disk
    start_target crew
}

fill_disk() {
    run -1 dd if=/dev/zero of=disk/filler bs=4k
}

assert_target_unharmed() {
    assert_equal "$(cat "/proc/$target_pid"/task/*/status | grep -c '^TracerPid:.0$')" 3
    run -0 sampler attach "$target_pid" -q -d 0.1 --mode heap --sample-bytes 1
    refute_output --partial warning
    run -0 sampler attach "$target_pid" -q -d 0.05 --mode wall --states
    refute_output --partial '[stopped]'
}

@test "--every ends with an error, keeps the earlier files whole, and saves the last one elsewhere" {
    for mode in cpu wall heap; do
        start sampler attach "$target_pid" -q --mode "$mode" --every 100ms -o "disk/$mode-%n.pb.gz" 2> messages
        function=$([[ $mode == heap ]] && echo leak || echo heavy)
        is_in_earlier_files() { [[ $(sampler report disk/"$mode"-*.pb.gz 2>&1) == *"$function"* ]]; }
        wait_until test -e "disk/$mode-0002.pb.gz"
        wait_until is_in_earlier_files
        fill_disk
        assert_exit "$started_pid" 1

        files=(disk/"$mode"-*)
        grep -q "cannot write to disk/$mode-0*$((${#files[@]} + 1)).pb.gz: No space left on device" messages
        mapfile -t saved < <(sed -n 's/^sampler: the profile is saved in //p' messages)
        assert_between "${#saved[@]}" 1 2 # The window that failed, and what came after it.
        run -0 sampler report "${files[@]}" "${saved[@]}"
        assert_output --partial "$function"
        rm disk/filler "${files[@]}"
        assert_equal "$(ls -A disk/)" ''
        assert_target_unharmed
    done
}

@test "-o keeps its last whole version, sampling goes on, and the end is saved elsewhere" {
    start_sampler attach "$target_pid" -q --mode wall -o disk/out.folded 2> messages
    await_samples "$target_pid"
    kill -USR1 "$sampler_pid"
    wait_until test -e disk/out.folded
    cp disk/out.folded earlier
    fill_disk
    kill -USR1 "$sampler_pid"
    wait_until grep -q 'cannot write to disk/out.folded: No space left on device' messages
    await_samples "$target_pid"
    kill -INT "$sampler_pid"
    assert_exit "$sampler_pid" 1

    cmp earlier disk/out.folded
    assert_equal "$(ls -A disk/)" $'filler\nout.folded'
    (($(total "$(sed -n 's/^sampler: the profile is saved in //p' messages)") > $(total earlier)))
    assert_target_unharmed
}

@test "a disk that is full already is refused before sampling, and before a command runs" {
    fill_disk
    run -1 timeout 20 sampler attach "$target_pid" -o disk/out.folded
    assert_output --regexp 'No space left on device.*hint: free'
    run -1 sampler run -o disk/out.folded -- touch ran
    [[ ! -e ran ]]
    assert_equal "$(ls -A disk/)" filler
}

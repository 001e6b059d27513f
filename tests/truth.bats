#!/usr/bin/env bats
# The second promise: shares and totals are those that the kernel measured.
# shellcheck disable=SC2154 # helpers.bash sets them.

load helpers

near() {
    assert_between "$1" "$(awk "BEGIN { print $2 - $3 }")" "$(awk "BEGIN { print $2 + $3 }")"
}

# split_error WAY CPU_SECONDS RATE [PREFIX...]: checks the total, and sets error to the points by
# which the share of alpha or beta is off.
split_error() {
    "${@:4}" sampler run -r "$3" --max-overhead "${OVERHEAD:-30}" --hide descend -o out.folded -- \
        ${LAUNCHER:+"$LAUNCHER"} "$TARGETS/split" "$1" "$2" > truth
    local alpha beta whole
    read -r alpha beta whole < <(tail -n 1 truth)
    cat truth out.folded
    near "$(total out.folded)" "$3 * $whole" "0.05 * $3 * $whole"
    error=$(jq -n "[$(share out.folded ';alpha\b') - 100 * $alpha / $whole,
        $(share out.folded ';beta\b') - 100 * $beta / $whole] | map(fabs) | max")
}

# Each share is within 3 points, or POINTS. A first run that is not clearly so may have had too few
# samples to tell, as on a busy machine, and one three times as long decides. Chance still moves
# that by most of a point, so one that is past the bound is averaged with another.
check_split() {
    split_error "$@"
    if jq -en "$error > ${POINTS:-3} * 5 / 6"; then
        split_error "$1" $((3 * $2)) "${@:3}"
    fi
    if jq -en "$error > ${POINTS:-3}"; then
        local earlier=$error
        split_error "$1" $((3 * $2)) "${@:3}"
        error=$(jq -n "($earlier + $error) / 2")
    fi
    assert_between "$error" 0 "${POINTS:-3}"
}

cpu_seconds_of() {
    cat "/proc/$1"/task/*/schedstat | awk '{ sum += $1 } END { print sum / 1e9 }'
}

sleeper_switches() {
    grep -l '^Name:.sleeper' "/proc/$target_pid"/task/*/status | xargs cat |
        awk '/ctxt_switches/ { sum += $2 } END { print sum }'
}

all_sleep() {
    [[ $(cat "/proc/$target_pid"/task/*/stat | grep -c '(sleeper) S') == "$1" ]]
}

# Our timer often hands that core to one of these, before the sampler has it.
start_neighbours() {
    for _ in 1 2; do
        start_ready taskset -c "$(first_cpu)" "$TARGETS/split" bursts 1000
    done
}

@test "steady work" { check_split steady 2 1999; }
@test "work in lockstep with the rate" { check_split lockstep 3 1000; }
@test "0.3 ms bursts between sleeps" { check_split bursts 4 499; }
@test "0.3 ms bursts on the sampler's own core" { check_split bursts 4 499 taskset -c "$(first_cpu)"; }
@test "more busy threads than cores" { check_split crowd 4 999; }
@test "heavy system calls" {
    check_split syscalls 2 1999
    assert_share out.folded 'before syscall' 0 15
}
@test "heavy system calls on the sampler's own core" { check_split syscalls 2 1999 taskset -c "$(first_cpu)"; }
@test "system calls that take milliseconds" { check_split long-calls 2 1999; }
@test "threads that live for 3 ms" { check_split brief-threads 3 1999; }

@test "system calls on a core that the sampler shares with threads that wake often" {
    start_neighbours
    check_split syscalls 2 999 taskset -c "$(first_cpu)"
    check_split long-calls 2 999 taskset -c "$(first_cpu)"
}

@test "on such a core, a thread that made way for the sampler was running" {
    start_neighbours
    taskset -c "$(first_cpu)" sampler run -q --mode wall --states -o out.folded -- \
        "$TARGETS/split" steady 1.5 > /dev/null
    assert_between "$(total out.folded '\[running\]$')" 90 270
}

@test "short bursts that are spread over 200 threads" {
    # In a session of its own, it cannot starve the sampler where sessions share the CPUs.
    LAUNCHER=setsid split_error pool 1 299
    # So few samples leave 3 points to chance, so a longer run decides what is near a bound.
    if jq -en "$(share out.folded ';alpha\b' ';(alpha|beta)\b') | . < 23 or . > 44"; then
        LAUNCHER=setsid split_error pool 4 299
    fi
    assert_share out.folded ';(alpha|beta)\b' 70 100
    assert_share out.folded ';alpha\b' 20 47 ';(alpha|beta)\b'
}

@test "threads that mostly queue are seldom stopped in vain, and their wait is not overstated" {
    sampler run -r 299 --max-overhead 30 -o out.folded --stats stats.json -- setsid "$TARGETS/split" relay 3 > truth
    assert_between "$(jq '.stops_discarded / .stops' stats.json)" 0 0.7
    assert_share out.folded ';epoll_wait$' 0 "$(awk 'END { print 100 - 100 * ($1 + $2) / $3 }' truth)"
    assert_share out.folded ';(alpha|beta)\b' 40 100
}

@test "an attach counts the CPU time used during it, and no more" {
    start_target crowd 50
    local before
    before=$(cpu_seconds_of "$target_pid")
    sampler attach "$target_pid" -q -d 2 -o out.folded --stats stats.json
    near "$(figure profiled_seconds)" "$(cpu_seconds_of "$target_pid") - $before - 0.15" 0.15
    assert_share out.folded 'main;keep_busy$' 99 100
}

@test "counts stay true when the rate gives way" {
    # On a busy machine, one long pause can use up the budget of the whole run.
    has_samples() {
        sampler run -r 10000 --max-overhead 0.5 -o out.folded --stats stats.json -- "$TARGETS/split" steady 1 > truth &&
            (($(figure samples) >= 10))
    }
    wait_until has_samples
    assert_between "$(figure rate_achieved_hz)" 1 1000
    near "$(total out.folded 'alpha|beta')" 10000 500
}

@test "a deep stack that is sampled less often keeps its share" { OVERHEAD=5 POINTS=5 check_split deep 4 1999; }

@test "what brief system calls draw from the code before them is marked" {
    taskset -c "$(first_cpu)" sampler run -q -r 999 -o out.folded -- \
        taskset -c "$(last_cpu)" "$TARGETS/split" brief-calls 2 > /dev/null
    # The calls take about a tenth of the time, and nearly all stops come at their ends.
    assert_share out.folded ';getppid$' 0 40
    assert_share out.folded ';brief_calls;(getppid|\[before syscall\])$|;brief_calls$' 97 100
}

@test "wall totals are threads times time, and no sleeper is woken" {
    start_target crowd 200
    wait_until all_sleep 200
    local before
    before=$(sleeper_switches)
    sampler attach "$target_pid" -q -d 1 --mode wall --states -t -o out.folded
    near "$(total out.folded)" "201 * 99" "0.02 * 201 * 99"
    near "$(total out.folded '^sleeper;.*;sleeper;first_wait;.*;\[sleep: futex\]$')" "200 * 99" 20
    near "$(total out.folded '^crowd;_start;.*keep_busy;\[run(ning|nable)\]$')" 99 2
    sampler attach "$target_pid" -q -d 0.3 -o out.folded
    sampler dump "$target_pid" > /dev/null
    assert_equal "$(sleeper_switches)" "$before"
}

@test "wall time divides between work and sleep" {
    split_error() {
        sampler run -r "$3" --max-overhead 30 --mode wall --states -o out.folded --stats stats.json -- \
            "$TARGETS/split" "$1" "$2" > truth
        near "$(total out.folded)" "$3 * $(figure seconds)" "0.02 * $3 * $(figure seconds)"
        error=$(jq -n "$(share out.folded '(alpha|beta).*\[run(ning|nable)\]') -
            100 * $(sed -n 's/^bursts //p' truth) / $(figure seconds) | fabs")
    }
    # The target's own clock also counts the pauses, which no tick can fall in, so they must be few.
    POINTS=4 check_split bursts 1 299
}

@test "threads that had gone quiet are seen to move" {
    start_target crowd 1000 idle
    start_sampler attach "$target_pid" -q --mode wall --every 1h -o 'out-%n.folded'
    local window=0 file
    next_window_shows() {
        kill -USR1 "$sampler_pid"
        printf -v file 'out-%04d.folded' $((++window))
        wait_until test -e "$file"
        (($(share "$file" "$1" | sed 's/[.n].*//') + 0 >= $2))
    }
    wait_until next_window_shows first_wait 99
    kill -USR1 "$target_pid"
    wait_until next_window_shows 'second_wait;pause' 49
}

@test "10,000 threads work under the default limit on descriptors" {
    start_target crowd 10000
    prlimit --nofile=1024:1024 sampler attach "$target_pid" -q -d 3 --mode wall -o out.folded --stats stats.json
    assert_equal "$(figure threads)" 10001
    near "$(total out.folded first_wait)" "10000 * 99 * 3" "0.02 * 10000 * 99 * 3"
}

@test "time in which the sampler was stopped shows as unsampled" {
    start_target chain
    start_sampler attach "$target_pid" -q -o out.folded
    await_stops "$target_pid" 30
    # A sampler that is stopped while it holds the thread stops that too.
    stop_between_samples() {
        kill -CONT "$sampler_pid"
        kill -STOP "$sampler_pid"
        wait_until state_is "$sampler_pid" T && nothing_is_traced "$target_pid"
    }
    wait_until stop_between_samples
    local before missed
    before=$(cpu_seconds_of "$target_pid")
    sleep 1.5 # The gap is what is being tested.
    missed=$(jq -n "$(cpu_seconds_of "$target_pid") - $before")
    kill -CONT "$sampler_pid"
    await_stops "$target_pid" 30
    stop_sampler
    near "$(total out.folded '^\[unsampled\]$')" "99 * $missed + 10" 15
}

@test "stops that are left out for a late tick are counted" {
    start_target chain
    start_sampler attach "$target_pid" -q -o out.folded --stats stats.json
    for _ in {1..20}; do
        await_stops "$target_pid" 1
        kill -STOP "$sampler_pid"
        sleep 0.05 # The delay is what is being tested.
        kill -CONT "$sampler_pid"
    done
    stop_sampler
    assert_between "$(figure stops_too_late)" 1 "$(figure ticks)"
}

@test "the CPU time of processes too brief to catch is still counted" {
    # shellcheck disable=SC2016
    run -0 sampler run -q -o out.folded --stats stats.json -- \
        bash -c 'for i in {1..1000}; do /bin/true; done; times > used'
    local used
    used=$(tr 'ms' '  ' < used | awk '{ sum += 60 * ($1 + $3) + $2 + $4 } END { print sum }')
    near "$(figure profiled_seconds)" "$used" "0.05 * $used + 0.02"
}

@test "without schedstat, sched and syscall files it still samples, and says what is lost" {
    cat > scene <<'SCENE'
"$1/crowd" 0 > started &
until grep -q ready started; do sleep 0.01; done
touch empty
for file in schedstat sched syscall; do mount --bind empty "/proc/$!/task/$!/$file"; done
sampler attach $! -d 0.5 --mode wall -o wall.folded && sampler attach $! -d 0.5 -o cpu.folded
SCENE
    run -0 unshare --map-root-user --pid --fork --mount-proc --kill-child bash scene "$TARGETS"
    assert_output --partial 'no /proc/PID/schedstat'
    assert_output --partial 'no /proc/PID/sched:'
    assert_output --partial 'no /proc/PID/syscall'
    assert_share wall.folded 'main;keep_busy$' 95 100
    assert_share cpu.folded 'main;keep_busy$' 95 100
}

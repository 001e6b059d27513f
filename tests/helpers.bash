# What every bats file shares: `load helpers`.
# shellcheck disable=SC2034 # The tests use these variables.

bats_require_minimum_version 1.5.0
bats_load_library bats-support
bats_load_library bats-assert

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
BUILD=${SAMPLER_BUILD:-$ROOT/build}
TARGETS=${SAMPLER_TARGETS:-$ROOT/build/targets}
PATH=$BUILD:$PATH
FLAMEGRAPH=/usr/share/perl5/Devel/NYTProf/flamegraph.pl
# How many times slower the CPU is, being emulated. Long loops make that many times fewer rounds.
SLOWDOWN=${SAMPLER_SLOWDOWN:-1}
unset DEBUGINFOD_URLS

setup() {
    common_setup
}

teardown() {
    common_teardown
}

common_setup() {
    started_pids=()
    cd "$BATS_TEST_TMPDIR" || return
}

common_teardown() {
    local pid
    for pid in "${started_pids[@]}"; do
        # Only while it is still our child: the number may have been reused.
        if [[ $(ps -o ppid= -p "$pid") -eq $BASHPID ]]; then
            kill -KILL "$pid" 2> /dev/null || true
            wait "$pid" 2> /dev/null || true
        fi
    done
    [[ -z ${public_dir:-} ]] || rm -rf "$public_dir"
}

# wait_until COMMAND...: polls until it succeeds, for at most WAIT_SECONDS.
wait_until() {
    local deadline=$((SECONDS + ${WAIT_SECONDS:-30}))
    until "$@"; do
        ((SECONDS < deadline)) || fail "timed out waiting for: $*" || return
        sleep 0.01
    done
}

# start COMMAND...: runs it in the background and sets started_pid. Teardown ends it.
start() {
    "$@" 3>&- &
    started_pid=$!
    started_pids+=("$started_pid")
}

# start_ready COMMAND...: starts it, waits until it prints "ready", and sets target_pid.
# Its output goes to the file $target_output.
start_ready() {
    target_output=$(mktemp "$BATS_TEST_TMPDIR/target.XXXXXX")
    start "$@" > "$target_output" 2>&1
    target_pid=$started_pid
    wait_until grep -q '^ready' "$target_output" || fail "$(cat "$target_output")"
}

# start_target NAME ARGUMENT...: the same for a program from tests/targets.
start_target() {
    start_ready "$TARGETS/$1" "${@:2}"
}

# idle_jobs COUNT: prints a shell command that starts so many sleepers, which end with that shell.
idle_jobs() {
    echo "for _ in \$(seq $1); do setpriv --pdeathsig KILL sleep 300 & done"
}

# kill_target: returns once it is gone, and its program's file can be written.
kill_target() {
    kill -KILL "$target_pid"
    wait "$target_pid" 2> /dev/null || true
}

# finish_target: asks the target for its verdict with SIGTERM; sets status and output as `run` does.
finish_target() {
    kill -TERM "$target_pid" || fail "the target has ended: $(< "$target_output")"
    status=0
    wait "$target_pid" || status=$?
    output=$(< "$target_output")
    mapfile -t lines < "$target_output"
}

first_cpu() {
    sed -n 's/^Cpus_allowed_list:\t\([0-9]*\).*/\1/p' /proc/self/status
}

last_cpu() {
    sed -n 's/^Cpus_allowed_list:.*\b\([0-9][0-9]*\)$/\1/p' /proc/self/status
}

# state_is PID LETTER
state_is() {
    [[ $(sed -n 's/^State:\t\(.\).*/\1/p' "/proc/$1/status") == "$2" ]]
}

nothing_is_traced() {
    ! grep -h '^TracerPid' "/proc/$1"/task/*/status | grep -qv $'\t0$'
}

# make_public FILE...: copies the sampler and FILEs to $public_dir, which any user can use, and
# sets as_user to a command prefix that runs as an ordinary user with no capabilities.
make_public() {
    public_dir=$(mktemp -d /tmp/sampler-test.XXXXXX)
    chmod 1777 "$public_dir"
    cp "$BUILD/sampler" "$@" "$public_dir"
    as_user=(env)
    ((EUID != 0)) || as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=-all --bounding-set=-all)
}

# total FILE [REGEX]: the sum of the counts of the folded stacks that match.
total() {
    PATTERN=${2:-} perl -ne '$sum += $2 if /^(.*) (\d+)$/ && do { my $s = $1; $s =~ /(?:$ENV{PATTERN})/ };
        END { print $sum + 0, "\n" }' "$1"
}

# share FILE REGEX [AMONG_REGEX]: their percentage of all stacks, or of those that match AMONG.
share() {
    awk -v part="$(total "$1" "$2")" -v whole="$(total "$1" "${3:-}")" \
        'BEGIN { if (whole) printf "%.2f\n", 100 * part / whole; else print "none" }'
}

# assert_between VALUE LEAST MOST
assert_between() {
    awk -v value="$1" -v least="$2" -v most="$3" \
        'BEGIN { exit !(value ~ /^-?[0-9]/ && value + 0 >= least && value + 0 <= most) }' ||
        fail "$1 is not between $2 and $3"
}

# assert_share FILE REGEX LEAST MOST [AMONG_REGEX]
assert_share() {
    assert_between "$(share "$1" "$2" "${5:-}")" "$3" "$4" ||
        fail "the share of '$2' in:"$'\n'"$(awk '{ print $NF, $0 }' "$1" | sort -rn | head -n 15 | cut -c 1-400)"
}

# figure KEY: a figure from the file that `--stats stats.json` wrote.
figure() {
    jq -e ".$1" stats.json
}

is_sampling() {
    local threads=("/proc/$1"/task/*)
    ((${#threads[@]} >= 3))
}

# start_sampler ARGUMENT...: starts it in the background, waits until it samples, and sets
# sampler_pid.
start_sampler() {
    start sampler "$@"
    sampler_pid=$started_pid
    wait_until is_sampling "$sampler_pid"
}

# stops_of PID: how often its threads have given up the CPU, as each does when it is sampled.
stops_of() {
    cat "/proc/$1"/task/*/status | awk '/^voluntary_ctxt_switches/ { sum += $2 } END { print sum }'
}

has_stops() {
    (($(stops_of "$1") >= $2))
}

# await_stops PID COUNT: waits until a process that never sleeps has been sampled COUNT more times.
await_stops() {
    wait_until has_stops "$1" $(($(stops_of "$1") + $2))
}

# stop_sampler: ends the profile that start_sampler began.
stop_sampler() {
    kill -INT "$sampler_pid"
    wait "$sampler_pid"
}

# until_stops COUNT COMMAND...: repeats it until the stops in its stats.json add up to COUNT, as
# they do the first time unless the machine is busy.
until_stops() {
    local stops=0 deadline=$((SECONDS + 60))
    while ((stops < $1)); do
        ((SECONDS < deadline)) || fail "only $stops stops by: ${*:2}" || return
        "${@:2}"
        stops=$((stops + $(figure stops)))
    done
}

# await_samples PID: waits until it surely has some. On a busy machine, most stops give none.
await_samples() {
    await_stops "$1" 50
}

# assert_exit PID STATUS: waits for a child that must end with that status.
assert_exit() {
    local ended=0
    wait "$1" || ended=$?
    assert_equal "$ended" "$2"
}

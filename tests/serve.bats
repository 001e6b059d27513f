#!/usr/bin/env bats
# `serve`, with curl as the client.
# shellcheck disable=SC2154,SC2016 # The helpers set the variables.

load helpers
load serve

# fetch PATH NAME CURL_OPTION...: saves the profile as NAME.pb.gz, and as NAME with thread roots.
fetch() {
    curl -gsS --fail-with-body -o "$2.pb.gz" "${@:3}" "$url/$1" || fail "$(cat "$2.pb.gz")" || return
    sampler report "$2.pb.gz" -f folded -t > "$2"
}

# refused STATUS TEXT PATH CURL_OPTION...
refused() {
    run -0 curl -gsSi "${@:4}" "$url/$3"
    assert_line --regexp "^HTTP/1.1 $1 "
    assert_output --partial "$2"
}

own_threads() {
    find "/proc/$server_pid/task" -mindepth 1 -maxdepth 1 | wc -l
}

is_sampling() {
    (($(own_threads) > 1))
}

is_idle() {
    ! is_sampling
}

is_full() {
    curl -s "$url/profile?seconds=0" | grep -q 'open already'
}

has_room() {
    ! is_full
}

# The milliseconds that a profile covers.
span() {
    sampler report "$1.pb.gz" | perl -ne 'print $1 * ($2 ? 1 : 1000) and last if /(?:over|after) ([\d.]+) (m?)s/'
}

# Whether the target's malloc differs from the one in its file.
is_hooked() {
    python3 - "$target_pid" << 'END'
import ctypes, sys
def libc_start(pid: str) -> int:
    return int(next(line for line in open(f"/proc/{pid}/maps") if "/libc.so" in line).split("-")[0], 16)
ours = ctypes.cast(ctypes.CDLL("libc.so.6").malloc, ctypes.c_void_p).value
with open(f"/proc/{sys.argv[1]}/mem", "rb", 0) as memory:
    memory.seek(ours - libc_start("self") + libc_start(sys.argv[1]))
    sys.exit(memory.read(8) == ctypes.string_at(ours, 8))
END
}

@test "overlapping requests of all kinds each get their own true profile" {
    start_target crew
    start_server -r 1000
    is_idle
    clients=()
    for request in profile=1.5 heap=1; do
        start fetch "${request/=/?seconds=}" "${request%=*}"
        clients+=("$started_pid")
    done
    wait_until is_sampling
    fetch 'profile?seconds=0.4' brief
    start fetch 'wall?seconds=0.7' wall
    clients+=("$started_pid")
    fetch '../fgprof?seconds=0.2' brief_wall
    for client in "${clients[@]}"; do wait "$client"; done
    is_idle
    refute is_hooked

    assert_between "$(span profile)" 1490 3000
    assert_between "$(span brief)" 390 1400
    # On a crowded machine much of the time is [unsampled], whatever overlaps.
    assert_share profile ';work;(heavy|light)' 90 100 '^busy;.*work'
    assert_share brief '^busy;' 75 100
    assert_share wall '^waiter;.*;idle;' 25 37
    assert_share wall '^busy;.*;work' 25 37
    assert_share brief_wall '^waiter;' 25 45
    assert_share heap ';leak' 80 100
    # Neither holds the other's time: a count is a millisecond.
    assert_between "$(total brief_wall '^waiter;')" 100 "$(($(span brief_wall) + 100))"
    stop_server
    refute grep -E 'could not be sampled|failed' log
}

@test "CPU and wall requests take turns at one tracer, and none is starved or forgotten" {
    start_target crew
    start_server --max-requests 3
    start curl -s "$url/profile?seconds=100"
    first=$started_pid
    wait_until is_sampling
    start fetch 'wall?seconds=0.3' wall
    second=$started_pid
    wait_until grep -q 'take turns' log
    start curl -s -o third "$url/profile?seconds=100"
    wait_until is_full
    assert_equal "$(cat "/proc/$server_pid"/task/*/comm | grep -c unwind)" 1

    # The third request could share the first's recording, but would then keep the second waiting.
    kill "$first"
    wait "$second"
    assert_between "$(span wall)" 290 1400
    assert_share wall '^waiter;.*;idle;' 25 45
    run -0 sampler report wall.pb.gz --states -f folded
    refute_output --partial '[stopped]'
    run -0 sampler report wall.pb.gz
    assert_output --partial 'began late'

    start curl -si -o last "$url/wall?seconds=1"
    last=$started_pid
    start curl -s "$url/wall?seconds=1"
    wait_until is_full
    kill "$started_pid"
    wait_until has_room
    stop_server
    wait "$last"
    grep -q "before this request's turn" last
}

@test "with --heap the hooks stay in, and snapshots count from the start" {
    start_target crew
    start_server --heap --sample-bytes 1
    is_hooked
    fetch 'heap?seconds=0.2' change
    fetch 'heap?gc=1' first
    kill -USR1 "$target_pid"
    fetch 'profile?seconds=0.1' cpu
    fetch 'allocs?seconds=0.2' later
    fetch heap second
    is_hooked

    assert_between "$(total change ';leak')" 4096 "$(total first ';leak')"
    assert_between "$(total second ';leak')" "$(total first ';leak')" 1e9
    assert_share later ';churn' 100 100
    run -0 sampler report second.pb.gz
    assert_output --partial 'unavailable (it takes an attach and its detach)'
    stop_server
    refute is_hooked
}

@test "the heap hooks' own time is not taken for the target's JIT code" {
    start_target crew churner tight
    start_server --heap -r 1000
    fetch 'wall?seconds=0.5' wall
    assert_share wall ';churn;.*\[heap hooks\]' 0.1 100
    assert_equal "$(total wall '\[jit\]')" 0
    stop_server
}

@test "sampling stops when the client leaves, and requests are bounded" {
    start_target crew
    start_server --max-requests 1 --max-seconds 100
    for kind in profile heap; do
        start curl -s "$url/$kind?seconds=100"
        wait_until is_sampling
        refused 429 'raise --max-requests' 'wall?seconds=1'
        kill "$started_pid"
        wait_until is_idle
    done
    fetch 'wall?seconds=0.1' wall
    refute is_hooked

    for seconds in 101 0 -1 soon 1e400 ''; do
        refused 400 'from 0.1 to 100' "profile?seconds=$seconds"
    done
    refused 400 'with --heap' allocs
    refused 400 'no text form' 'heap?debug=1'
    refused 404 '/debug/pprof/wall' goroutine
    refused 405 'only GET' profile -d x
    refused 200 '/debug/pprof/profile' ''
    is_idle
    stop_server
}

@test "an open request gets what there is when the target or the server ends" {
    start_target crew
    for victim in server_pid target_pid; do
        start_server
        start fetch wall wall
        wait_until is_sampling
        fetch 'wall?seconds=0.1' brief
        kill -TERM "${!victim}"
        wait "$started_pid"
        wait "$server_pid"
        assert_share wall ';idle;' 20 45
        run -0 sampler report wall.pb.gz
        assert_output --partial 'shorter than was asked'
    done
    grep -q "process $target_pid has ended" log
}

@test "without a token, only loopback is served, and not to web pages" {
    start_target crew
    for address in 0.0.0.0:0 :0 '[::]:0' '[::ffff:0.0.0.0]:0'; do
        run -64 timeout 10 sampler serve "$target_pid" --listen "$address"
        assert_output --partial 'add --token-file'
    done
    for address in 65536 localhost ::1:80 127.1:80 ''; do
        run -64 sampler serve "$target_pid" --listen "$address"
        assert_output --partial '--listen needs'
    done

    start_server
    for host in rebound.test rebound.test:6060 localhost.rebound.test 127.0.0.1.rebound.test 6060; do
        refused 403 'must be localhost' '' -H "Host: $host"
    done
    for host in localhost LOCALHOST:1 127.0.0.1 '[::1]' '[::1]:6060'; do
        refused 200 seconds '' -H "Host: $host"
    done
    refused 403 'web page' 'heap?seconds=1' -H 'Sec-Fetch-Site: cross-site'
    refused 403 'web page' 'heap?seconds=1' -H 'Origin: null'
    refused 200 seconds '' -H 'Sec-Fetch-Site: none'

    address=${url#http://}
    run -1 sampler serve "$target_pid" --listen "${address%%/*}"
    assert_output --partial 'Address already in use'
    stop_server
}

@test "with a token, every request needs it" {
    start_target crew
    token=correct-horse-battery
    printf '\xef\xbb\xbf%s\r\n' "$token" > token
    start_server --token-file token
    refused 401 'WWW-Authenticate: Bearer' ''
    for offered in 'Bearer ' "Bearer ${token}x" "Bearer ${token%?}" "Basic $token" "$token"; do
        refused 401 token-file 'profile?seconds=1' -H "Authorization: $offered"
    done
    fetch 'wall?seconds=0.1' wall -H "Authorization: bearer $token" -H 'Host: service.test'
    assert_share wall ';idle;' 20 45
    stop_server
    refute grep "$token" log

    for content in '' short "$token"$'\n'"$token"; do
        echo "$content" > token
        run -1 sampler serve "$target_pid" --listen 0 --token-file token
        assert_output --partial 'must hold one token'
    done
    run -1 sampler serve "$target_pid" --listen 0 --token-file absent
    assert_output --partial 'cannot read the token from absent: No such file'
}

@test "only serve loads libmicrohttpd, and it says so when its program is missing" {
    run -0 ldd "$BUILD/sampler"
    refute_output --regexp 'microhttpd|gnutls'
    mkdir -p bin libexec/sampler
    cp "$BUILD/sampler" bin
    run -1 bin/sampler serve $$
    assert_output --partial 'needs the program sampler-serve'
    ln -s "$BUILD/sampler-serve" libexec/sampler
    run -0 bin/sampler serve --help
    assert_line --partial 'Usage: sampler serve'
    refute_output --partial --mode
    run -1 bin/sampler serve 2147483647 --listen 0
    assert_output --partial 2147483647
}

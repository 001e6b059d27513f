# What the tests of `serve` share: `load serve`, after helpers.
# shellcheck disable=SC2034,SC2154

export no_proxy='*' NO_PROXY='*'

# start_server OPTION...: serves the target on a free port. Sets server_pid and url, and logs to `log`.
start_server() {
    : > log
    start sampler serve "$target_pid" --listen 127.0.0.1:0 "$@" 2> log
    server_pid=$started_pid
    wait_until grep -q 'serving process' log || fail "$(< log)"
    url=$(sed -n 's|.* at \(http://.*\)/$|\1|p' log)
}

stop_server() {
    kill -TERM "$server_pid"
    wait "$server_pid" || fail "$(< log)"
}

#!/usr/bin/env bats
# `top`, as a user at a terminal sees it.
# shellcheck disable=SC2154,SC2016 # helpers.bash sets the variables; the shell in tmux expands its own.

load helpers

term() {
    tmux -u -S socket -f /dev/null "$@"
}

teardown() {
    [[ ! -S socket ]] || term kill-server
    common_teardown
}

shows() {
    term capture-pane -p > screen && grep -Eq -- "$1" screen
}

lacks() {
    term capture-pane -p > screen && ! grep -Eq -- "$1" screen
}

see() {
    wait_until shows "$1" || fail "$(< screen)"
}

see_no() {
    wait_until lacks "$1" || fail "$(< screen)"
}

press() {
    term send-keys "$@"
}

# Has a shell run `sampler top` on the target, after the variables in $assignments.
open_top() {
    if [[ ! -S socket ]]; then
        LC_ALL=C.UTF-8 term new-session -d -x 110 -y 24 env PATH="$PATH" PS1='prompt ' dash -i 3>&-
        see '^prompt'
        press 'stty -g > modes.before' Enter
    fi
    press "clear; ${assignments:-} sampler top $target_pid -i 100ms $*" Enter
    see 'SELF'
    top_pid=$(pgrep -P "$(term display-message -p '#{pane_pid}')")
}

# dash leaves the terminal's modes alone, so that they are as `top` left them.
assert_restored() {
    see '^prompt *$'
    press 'echo "status $?"; stty -g > modes.after; echo "stty $?"' Enter
    see '^stty 0'
    cmp modes.before modes.after
    assert_equal "$(term display-message -p '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}')" '0 1 0'
    [[ -z ${1:-} ]] || see "^status $1\$"
    press clear Enter
    see_no '^stty'
    see '^prompt *$'
}

first_function_is() {
    shows . && grep -A 1 SELF screen | tail -n 1 | grep -Eq -- " $1( |\$)"
}

heavy_leads_three_to_one() {
    first_function_is heavy &&
        awk '/ heavy / { heavy = $1 + 0 } / light / { light = $1 + 0 }
            END { exit !(heavy > 1.8 * light && heavy < 5 * light) }' screen
}

@test "top ranks the functions, sorts, searches, pauses and resets" {
    start_target crew
    open_top -r 500
    see 's in [0-9]+ samples, [0-9]+% of a CPU'
    press v
    see '^[0-9]+ samples'
    wait_until heavy_leads_three_to_one || fail "$(< screen)"
    see "^crew \\($target_pid\\): CPU, the last"
    see 'cut short [0-9.]+% +unnamed [0-9.]+% +unsampled [0-9.]+% +rate [0-9]+ of 500 Hz'

    press s
    see '\*TOTAL'
    refute first_function_is heavy
    press s s / L I G Enter
    see '/LIG '
    assert first_function_is light
    refute shows heavy
    press Escape
    see heavy

    press p
    see PAUSED
    cp screen paused
    kill -USR1 "$target_pid"
    sleep 0.3 # Three updates that must not come.
    shows PAUSED
    cmp screen paused
    press p
    see ' later '
    press w r
    see 'since the reset'
    see ' later '
    refute shows heavy

    press q
    see "samples of process $target_pid"
    assert_restored 0
}

@test "top shows one thread at a time, scrolls, and follows the window's size" {
    start_target crew
    open_top --mode wall
    see 'threads +all .*waiter 3[0-9]%'
    see ' idle '
    see ' main '
    press p
    see PAUSED
    tabs=$(sed -n 's/^threads *all\(.*\)waiter.*/\1/p' screen | tr -cd %)
    for ((step = 0; step <= ${#tabs}; step++)); do press t; done
    see '100.0% .* (idle|pause) '
    refute shows ' (heavy|main) '
    press Escape
    see ' main '

    term resize-window -x 50 -y 10
    see '^1-3 of [0-9]+ '
    refute shows MODULE
    press Down
    see '^2-4 of'
    press End
    see '^[0-9]+-([0-9]+) of \1 '
    term resize-window -x 2 -y 2
    see_no SELF
    term resize-window -x 110 -y 40
    see MODULE
    press q
    assert_restored 0
}

@test "top shows the heap's values, and takes its hooks out" {
    start_target crew
    open_top --mode heap
    wait_until first_function_is leak
    see 'of inuse_space'
    press v v
    see 'of alloc_space'
    wait_until first_function_is churn

    kill -USR1 "$target_pid"
    see 'MiB of alloc_space'
    press r
    see 'since the reset'
    see ' churn '
    refute shows ' leak '
    press q
    assert_restored 0
    run -0 sampler attach "$target_pid" --mode heap -d 50ms -q
}

@test "top restores the terminal after any signal, and around Ctrl-Z" {
    start_target crew
    open_top
    press C-z
    assert_restored
    state_is "$top_pid" T
    assert_equal "$(grep -h TracerPid "/proc/$target_pid"/task/*/status | sort -u)" $'TracerPid:\t0'
    press bg Enter
    wait_until state_is "$top_pid" S
    assert_restored
    press fg Enter
    see ' heavy '
    press C-c
    assert_restored 0

    open_top
    kill -TERM "$top_pid"
    assert_restored 0
    open_top
    kill -USR2 "$top_pid"
    assert_restored 140

    open_top
    term kill-server
    rm socket
    wait_until eval '[[ ! -e /proc/$top_pid ]] || state_is "$top_pid" Z'
}

@test "top keeps the last picture when the target ends, and shows warnings in their place" {
    start_target crew
    open_top --focus heavy --debug-dir nowhere
    see 'filters keep'
    see ' heavy '
    refute shows ' light '
    see '^[0-9]+ warnings? \(press \?\): '
    press '?'
    see '^  nowhere is not a folder'
    press '?'
    kill -KILL "$target_pid"
    see ENDED
    see ' heavy '
    press q
    see '^sampler: warning: nowhere is not a folder'
    assert_restored 0
}

@test "top works with no terminfo entry and no locale, and names stay text" {
    start_target crew $'\e]2;x\a\e[2J\xff\xe6\x97\xa5'
    assignments='TERM=no-such-terminal' open_top -t
    see '^ \]2;x  \[2J�日 \([0-9]+\): CPU'
    see '% .*\[2J�日'
    refute [ "$(term display-message -p '#{pane_title}')" = x ]
    press q
    assert_restored 0

    assignments='env -u TERM LC_ALL=C' open_top
    see '^ \]2;x  \[2J\?\? '
    press q
    assert_restored 0
}

@test "top says what it needs, and leaves the terminal alone when it cannot start" {
    start_target crew
    run -1 sampler top "$target_pid"
    assert_output --partial '`top` needs a terminal, and its output is not one'
    run -64 sampler top "$target_pid" --states
    run -1 sampler top "$target_pid" --value nonsense
    assert_output --partial "has no value 'nonsense'"

    open_top
    press q
    assert_restored 0
    press "TERM=dumb sampler top $target_pid" Enter
    see 'TERM is dumb'
    assert_restored 1
    press 'sampler top 2147483647' Enter
    see '^sampler: .*2147483647'
    assert_restored 1
}

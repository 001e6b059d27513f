#!/usr/bin/env bats
# What `doctor` says of a process that it may read, and the same advice after a profile.
# shellcheck disable=SC2154 # The helpers set these variables.

load helpers
load access
load advice

@test "doctor neither wakes, stops nor changes the process" {
    start_ready sampler allow sh -c 'echo ready; exec sleep infinity'
    wait_until grep -q sleep "/proc/$target_pid/comm"
    wait_until state_is "$target_pid" S
    grep ctxt_switches "/proc/$target_pid/status" | cat - "/proc/$target_pid/maps" > before
    without_leak_check
    run -0 strace -f -o calls -e trace=ptrace,kill,tgkill,pwrite64 sampler doctor "$target_pid"
    assert_line --regexp "^ok +attach +process $target_pid \(sleep\)"
    assert_line --regexp '^ok +heap +.*glibc'
    grep ctxt_switches "/proc/$target_pid/status" | cat - "/proc/$target_pid/maps" | diff before -
    run -1 grep -E "\(.*\b$target_pid\b|pwrite" calls
}

@test "with no PID it lists what can be attached to, busiest first, and names stay text" {
    start_scene
    cp /bin/sleep $'idle\e[2J'
    start "${in_scene[@]}" "${POWERLESS[@]}" sampler allow $'./idle\e[2J' infinity
    wait_until scene_pid 'idle.*'
    start_ready "${in_scene[@]}" "${POWERLESS[@]}" "$TARGETS/chain"
    run -0 "${in_scene[@]}" "${POWERLESS[@]}" sampler doctor
    assert_output --regexp "RUNTIME"$'\n'" +$(scene_pid chain) +[1-9][0-9]* +1 [^"$'\n'"]* chain"$'\n'
    assert_line --regexp '^2 can be attached to, and 1 cannot'
    refute_output --partial $'\e'
}

@test "what the kernel lacks is named" {
    start_scene
    start_ready "${in_scene[@]}" "$TARGETS/chain"
    local pid
    pid=$(scene_pid chain)
    echo 0 0 0 > schedstat
    "${in_scene[@]}" mount --bind schedstat "/proc/$pid/task/$pid/schedstat"
    for file in sched syscall; do
        "${in_scene[@]}" mount --bind /dev/null "/proc/$pid/task/$pid/$file"
    done
    run -0 "${in_scene[@]}" sampler doctor "$pid"
    assert_line --regexp '^limited +kernel +no /proc/PID/schedstat'
    assert_line --regexp '^limited +kernel +no /proc/PID/sched:'
    assert_line --regexp '^limited +kernel +no /proc/PID/syscall'
}

@test "stripped files are named, and so is a program without debug information" {
    start_target chain
    run -0 sampler doctor "$target_pid"
    assert_line --regexp '^ok +runtime +native'
    refute_line --regexp 'symbols.*chain'
    strip -o bare "$TARGETS/chain"
    start_ready ./bare
    run -0 sampler doctor "$target_pid"
    assert_output --regexp 'limited +symbols +only exported .* files: bare.*--debug-dir'
    strip -g -o plain "$TARGETS/chain"
    start_ready ./plain
    run -0 sampler doctor "$target_pid"
    assert_line --regexp '^limited +symbols .*/plain has no debug information'
}

@test "a seccomp filter that bars heap mode is told before it is tried" {
    start_target deny bpf "$TARGETS/chain"
    run -0 sampler doctor "$target_pid"
    assert_output --regexp 'limited +heap +--mode heap is refused.*seccomp.*--trust-seccomp'
}

@test "an unknown JIT is told to write a perf map, until it has one that counts" {
    start_target named_jit none
    local map=/tmp/perf-$target_pid.map
    leftovers+=("$map")
    rm -f "$map"
    assert_advice 'an unknown JIT' 'perf map' 'code from an unknown JIT'
    echo "$(sed -n 's/^code //p' "$target_output") 100 named" > "$map"
    assert_no_advice 'an unknown JIT'
    touch -d '1 minute ago' "$map"
    run -0 sampler doctor "$target_pid"
    assert_line --regexp '^limited +runtime'
    assert_line --regexp '^limited +files .*older than the process'
}

@test "LuaJIT shows [jit] and a warning, also with its compiler off and under another name" {
    local loop='print("ready") io.stdout:flush() local x = 1 while true do x = (x * 31 + 7) % 65536 end'
    cp "$(command -v luajit)" game
    start_ready sampler allow ./game -e "$loop"
    assert_advice LuaJIT LUAJIT_USE_PERFTOOLS 'code from LuaJIT that has no names'
    assert_profile out '\[jit\]$'
    kill "$target_pid"
    start_ready sampler allow luajit -joff -e "$loop"
    assert_advice LuaJIT LUAJIT_USE_PERFTOOLS 'the interpreter of LuaJIT'
}

@test "an interpreter's loop gets its advice, from dump too" {
    start_ready sampler allow /usr/bin/python3 -uc $'print("ready")\nwhile True: pass'
    assert_advice CPython '-X perf' 'the interpreter of CPython'
    run -0 sampler dump "$target_pid"
    assert_output --regexp 'warning: .*the interpreter of CPython.*hint: .*-X perf'
}

@test "the advice comes although the process has ended, and its runtime was a descendant" {
    run -0 sampler run -q -r 499 -o out -- sh -c \
        'luajit -e "local x = 1 while os.clock() < 0.3 do for i = 1, 1e6 do x = x * 31 % 65521 end end"; true'
    assert_output --regexp 'warning: .*LuaJIT.*hint: .*LUAJIT_USE_PERFTOOLS'
}

@test "native code gets no advice, though a heap profile has left its agent there" {
    start_ready sampler allow "$TARGETS/logs"
    sampler attach "$target_pid" -q -m heap -d 0.05 -o out
    run -0 sampler doctor "$target_pid"
    assert_line --regexp '^ok +runtime +native'
    profile_briefly
    refute_output --partial 'of the stacks are in'
}

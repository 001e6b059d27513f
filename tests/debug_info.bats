#!/usr/bin/env bats
# Inlined frames, lines, and the places where debug files are.
# shellcheck disable=SC2154,SC2030,SC2031 # The helpers set these variables, anew in each test.

load helpers
load names

INLINED='main;outer;middle;inner$'
STRIPPED=';program\+0x[0-9a-f]+$'

# install_by_id FILE FOLDER [FILE_WITH_THE_ID]
install_by_id() {
    local id
    id=$(build_id "${3:-$1}")
    install -D "$1" "$2/.build-id/${id:0:2}/${id:2}.debug"
}

line_of() {
    grep -n "The line of $1" "$ROOT/tests/targets/inlined.c" | cut -d : -f 1
}

# save_and_remove: leaves saved.pb.gz, and `program` under another name.
save_and_remove() {
    start_ready ./program
    sampler attach "$target_pid" -q -r 499 -d 0.3 -o saved.pb.gz
    kill_target
    mv program moved
}

@test "inlined functions are frames with their lines, however the program was built" {
    local lines
    lines="outer[^;]*inlined.c:$(line_of outer)[^;]*;middle[^;]*inlined.c:$(line_of middle)[^;]*;inner[^;]*inlined.c:$(line_of inner)"
    for build in inlined inlined-as-{lld,fixed,dwarf4,lto}; do
        start_target "$build"
        record --lines
        assert_stacks "$lines"
        assert_equal "$(cat err)" ''
        kill_target
    done
}

@test "inlined C++ has its namespaces and classes, and parameters only with --full-names" {
    for compiler in gcc clang; do
        start_target "inlined_methods-as-$compiler"
        record --annotate
        assert_stacks ';shop::Cart::run;shop::Cart::each<[^;]*_\[i\];shop::Cart::run::[^;]*::operator\(\)_\[i\];shop::\(anonymous namespace\)::count_\[i\]$'
        record --full-names
        assert_stacks ';shop::Cart::run\(int\);'
        kill_target
    done
}

@test "stripped code adds up under the start of its function" {
    split_off inlined
    start_ready ./program
    record
    assert_stacks ";program\+0x$(nm debug | sed -n 's/^0*\(.*\) t outer$/\1/p')\$"
}

@test "libc's own functions are named from the system's compressed debug file" {
    start_target inlined
    record
    assert_stacks '^_start;__libc_start_main;__libc_start_call_main;main;'
}

@test "a debug link is followed, whichever way the sections are compressed" {
    mkdir .debug
    for compression in zlib zlib-gnu zstd; do
        split_off inlined --compress-debug-sections="$compression"
        objcopy --add-gnu-debuglink=debug program
        mv debug .debug
        start_ready ./program
        record
        assert_stacks "$INLINED"
        kill_target
    done
}

@test "a debug file from another build is never used" {
    split_off inlined
    objcopy --only-keep-debug "$TARGETS/inlined-as-other" other
    install_by_id other folder program
    start_ready ./program
    record --debug-dir folder
    assert_stacks "$STRIPPED"
    assert_warning 'from another build'
}

@test "without a build id, the debug link's checksum decides" {
    split_off inlined-as-anonymous
    objcopy --add-gnu-debuglink=debug program
    start_ready ./program
    record
    assert_stacks "$INLINED"
    echo >> debug
    record
    assert_stacks "$STRIPPED"
    assert_warning 'from another build'
}

@test "a debug file is found in a container's root, through a link that stays inside it" {
    split_off inlined
    install_by_id debug inside
    start_ready bwrap --die-with-parent --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
        --ro-bind program /program --ro-bind inside /inside \
        --tmpfs /usr/lib/debug --symlink /inside/.build-id /usr/lib/debug/.build-id /program
    target_pid=$(pgrep -P "$target_pid")
    record
    assert_stacks "$INLINED"
    # The container has no debug file for libc, but we do.
    assert_stacks ';__libc_start_call_main;'
}

@test "a FIFO where a debug file should be does not hang us" {
    split_off inlined
    mkfifo program.debug
    start_ready ./program
    record
    assert_stacks "$STRIPPED"
}

@test "names that dwz moved to a shared file are found, and missed aloud" {
    split_off inlined
    cp debug twin
    dwz -m shared debug twin
    mv debug program.debug
    start_ready ./program
    record --lines
    assert_stacks ';outer[^;]*;middle[^;]*;inner[^;]*inlined.c'
    rm shared
    record
    assert_stacks 'main;outer$'
    assert_warning 'dwz file'
}

@test "MiniDebugInfo names the functions of a stripped program" {
    split_off inlined
    strip --strip-debug debug
    xz debug
    objcopy --add-section .gnu_debugdata=debug.xz program
    start_ready ./program
    record
    assert_stacks 'main;outer$'
}

@test "split DWARF and damaged DWARF cost the inlined frames, and say so" {
    start_target inlined-as-split
    record
    assert_stacks 'main;outer$'
    assert_warning 'gsplit-dwarf'
    kill_target

    yes | head -c 999 > junk
    objcopy --update-section .debug_info=junk "$TARGETS/inlined" program
    start_ready ./program
    record
    assert_stacks 'main;outer$'
    assert_warning 'damaged'
}

@test "a saved profile is named later from a debug file alone, whatever that is called" {
    for build in inlined inlined-as-{lld,fixed}; do
        split_off "$build"
        save_and_remove
        report saved.pb.gz
        assert_stacks "$STRIPPED"
        install -D debug folder/deep/down/anything
        report saved.pb.gz --debug-dir folder
        assert_stacks "$INLINED"
    done
}

@test "a saved profile is named from a sysroot, and a miss is a warning" {
    split_off inlined
    save_and_remove
    mkdir root
    report saved.pb.gz --sysroot root
    assert_stacks "$STRIPPED"
    assert_warning "$(build_id moved)"
    install -D "$TARGETS/inlined" "root/$PWD/program"
    report saved.pb.gz --sysroot root --lines
    assert_stacks ";inner[^;]*inlined.c:$(line_of inner)"
}

@test "another profiler's addresses in an aarch64 library are named from a sysroot" {
    cat > lib.c <<< 'void far(void); static inline void inner(void) { far(); } void outer(void) { inner(); }'
    mkdir -p root/lib
    clang --target=aarch64-linux-gnu -O2 -g -shared -nostdlib -fuse-ld=lld -Wl,--build-id -o root/lib/lib.so lib.c
    local offset linked outer plt base=0xffff80000000
    read -r offset linked < <(readelf -lW root/lib/lib.so | awk '/LOAD.* R E/ { print $2, $3 }')
    outer=0x$(readelf -sW root/lib/lib.so | awk '$8 == "outer" { print $2; exit }')
    plt=0x$(readelf -SW root/lib/lib.so | sed -n 's/.* \.plt *PROGBITS *\([0-9a-f]*\).*/\1/p')
    local first_page=$((base + linked - linked % 4096))
    name_at() {
        python3 -B "$ROOT/tests/bare_pprof.py" /lib/lib.so "$(build_id root/lib/lib.so)" "$first_page" \
            $((first_page + 4096)) $((offset - offset % 4096)) $((base + $1)) > bare.pprof
        report bare.pprof "${@:2}"
    }
    name_at "$outer" --sysroot root
    assert_equal "$(cat out)" 'outer;inner 1'
    name_at $((plt + 36)) --sysroot root
    assert_equal "$(cat out)" 'far@plt 1'
    name_at "$outer"
    assert_equal "$(cat out)" "$(printf 'lib.so+0x%x 1' $((outer - linked + offset)))"
}

@test "a saved profile does not lose its inlined frames to a poorer file" {
    cp "$TARGETS/inlined" program
    save_and_remove
    strip --strip-debug moved
    report saved.pb.gz --debug-dir .
    assert_stacks "$INLINED"
}

@test "debuginfod is asked only when DEBUGINFOD_URLS is set, and its failures are warnings" {
    split_off inlined
    start python3 -B "$ROOT/tests/debuginfod_server.py" "$(build_id debug)" debug > server.log
    wait_until grep -q '^http' server.log
    start_ready ./program
    export DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
    local urls refusing
    read -r urls refusing < server.log

    record
    assert_stacks "$STRIPPED"
    assert_equal "$(cat server.log)" "$urls $refusing"
    DEBUGINFOD_URLS=$urls record
    assert_stacks "$INLINED"
    assert_equal "$(cat err)" ''

    record_under=(env DEBUGINFOD_URLS="$urls" PATH="$BUILD")
    record
    record_under=()
    assert_warning 'debuginfod-find cannot be run'
    rm -r cache
    DEBUGINFOD_URLS=$refusing record
    assert_stacks "$STRIPPED"
    assert_warning 'doing without debuginfod'
}

@test "near the memory limit it does without inlined frames, and says so" {
    # Stand-ins for the top of each hierarchy, which only this sampler sees.
    mkdir group
    tee group/memory.{max,limit_in_bytes} <<< $((100 << 20)) > /dev/null
    local record_under=(bwrap --dev-bind / /) folder
    for folder in $(findmnt -n -o TARGET -t cgroup,cgroup2); do
        record_under+=(--bind group "$folder")
    done
    start_target inlined

    tee group/memory.{current,usage_in_bytes} <<< $((95 << 20)) > /dev/null
    record
    assert_stacks 'main;outer$'
    assert_warning 'memory limit'

    tee group/memory.{current,usage_in_bytes} <<< $((20 << 20)) > /dev/null
    record
    assert_stacks "$INLINED"
}

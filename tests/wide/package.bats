#!/usr/bin/env bats
# The ways in which sampler reaches a user, each doing its main job outside the checkout.
# shellcheck disable=SC2153,SC2154,SC2016 # The helpers set these variables; inner shells expand those.

load ../helpers
load ../access

# What a user's shell would not have.
plain_make() {
    env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS make "$@"
}

# does_main_job SAMPLER
does_main_job() {
    assert_equal "$("$1" --version)" "sampler $(sed -n 's/^VERSION := //p' "$ROOT/Makefile")"
    start_target chain
    record out "$1" attach "$target_pid"
    assert_profile out 'outer;middle;inner$'
    "$1" report out -o out.html
    grep -q middle out.html
    kill "$target_pid"
}

@test "a clone builds and runs the demo, and a tarball of it builds too" {
    git clone -q "file://$ROOT" clone
    # Our objects spare most of the compiling. A source or header that was never committed still
    # fails the build, by the dependency files, and all that is generated is made anew.
    mkdir clone/build && cp -r "$BUILD/src" clone/build && rm clone/build/src/cli/main.o
    DEMO_SECONDS=1 plain_make -C clone demo > log
    grep -q 'lower_case' clone/build/demo/cpu.svg
    grep -q 'lower_case' clone/build/demo/cpu.html
    assert_equal "$(git -C clone status --porcelain)" ''
    cp clone/build/sampler from-clone

    # The objects are newer than the commit, so only the one with the version is compiled again.
    git -C clone archive --prefix tarball/ HEAD | tar -x
    mv clone/build tarball && rm -rf clone tarball/build/src/cli/main.o
    plain_make -C tarball build/sampler > log
    mv tarball/build/sampler from-tarball && rm -rf tarball
    does_main_job ./from-clone
    does_main_job ./from-tarball
}

@test "the Debian package has the programs, the manual and its dependencies" {
    plain_make -C "$ROOT" deb BUILD="$(realpath --relative-to "$ROOT" "$BUILD")" > log
    local package
    package=$(sed -n "s/^dpkg-deb: building .* in '\(.*\)'.*/\1/p" log)
    dpkg -x "$package" root
    assert_regex "$(dpkg-deb -f "$package" Depends)" 'libc6 .*libdw1 .*libglib2.0-0 .*libmicrohttpd12 '
    run -1 grep -v '^[-d]r..r-.r-. root/root' <(dpkg -c "$package")
    zgrep -q '^\.TH "SAMPLER"' root/usr/share/man/man1/sampler.1.gz
    ls root/usr/share/{doc/sampler/copyright,zsh/vendor-completions/_sampler,bash-completion/completions/sampler}
    does_main_job root/usr/bin/sampler
    run -0 root/usr/bin/sampler serve --help
    assert_output --partial --listen
}

@test "make install honours PREFIX and DESTDIR, and uninstall undoes it" {
    local settings=(-C "$ROOT" BUILD="$(realpath --relative-to "$ROOT" "$BUILD")" PREFIX=/opt/tools DESTDIR="$PWD/the stage")
    plain_make "${settings[@]}" install > log
    run -1 grep -v '^the stage/opt/tools/' <(find 'the stage' -type f)
    ls 'the stage'/opt/tools/share/{man/man1/sampler.1,zsh/site-functions/_sampler}
    does_main_job 'the stage/opt/tools/bin/sampler'
    plain_make "${settings[@]}" uninstall > log
    assert_equal "$(find 'the stage' -type f)" ''
}

# profiles_from_empty_root PROGRAM MOUNT...: each has a read-only root with nothing but itself, the
# mounts and /proc, and they share the PID namespace.
profiles_from_empty_root() {
    local root=(bwrap --die-with-parent --cap-drop ALL --clearenv --bind /proc /proc) pid
    start_scene
    start_ready "${in_scene[@]}" "${root[@]}" "${@:2}" --ro-bind "$TARGETS/$1" /app --remount-ro / /app
    pid=$(scene_pid app)
    alone=("${in_scene[@]}" "${root[@]}" --ro-bind "$BUILD/sampler-static" /sampler --remount-ro / /sampler)
    record cpu "${alone[@]}" attach "$pid"
    assert_profile cpu 'work;digest_log;'
    record wall "${alone[@]}" attach "$pid" -m wall
    assert_share wall 'work;digest_log;' 40 60
    assert_share wall ';main;' 40 60
    "${alone[@]}" attach "$pid" -q -m heap -d 0.5 -f pprof > heap.pb.gz
    "${alone[@]}" report - --value alloc_objects -f folded < heap.pb.gz > heap
    assert_profile heap 'work;digest_log;'
    assert_share heap 'digest_log;parse_log;(__)?strdup' 1 100
    "${alone[@]}" report - -f html < cpu | grep -q lower_case
    run -0 "${alone[@]}" dump "$pid"
    assert_output --partial digest_log
    run -0 "${alone[@]}" doctor "$pid"
    assert_line --regexp '^ok +heap'
}

@test "the static binary, in an empty root, profiles a dynamic glibc program in every mode" {
    profiles_from_empty_root logs "${SYSTEM[@]}"
}

@test "the static binary, in an empty root, profiles a static glibc program in every mode" {
    profiles_from_empty_root logs-static
}

@test "the static binary, in an empty root, profiles a dynamic musl program in every mode" {
    local loader
    loader=$(readelf -l "$TARGETS/logs-musl" | sed -n 's/.*interpreter: \(.*\)]/\1/p')
    profiles_from_empty_root logs-musl --ro-bind "$loader" "$loader"
    assert_line --regexp '^ok +runtime +musl'
}

@test "the static binary, in an empty root, profiles a static musl program in every mode" {
    profiles_from_empty_root logs-musl-static
    assert_line --regexp '^ok +runtime +musl'
}

@test "the static binary runs a command beside it, and says what it lacks" {
    local alone=(bwrap --unshare-all --die-with-parent --clearenv --proc /proc --ro-bind "$TARGETS/logs-musl-static" /app
        --ro-bind "$BUILD/sampler-static" /sampler --remount-ro /)
    run -0 "${alone[@]}" /sampler run -q -f text -r 499 -- /sampler doctor
    run -1 "${alone[@]}" /sampler serve 1
    assert_output --regexp 'serve.* needs .*hint: .*static binary'
    run -1 "${alone[@]}" /sampler report /missing
    assert_output --partial 'No such file or directory'
    run -1 grep -E ' (_nss_\w+|__nss_\w+)$' <(nm "$BUILD/sampler-static")
}

# Not in `make test`: a sanitized program cannot run without its /proc/self.
@test "a /proc with no entry for the sampler, or none at all, is refused" {
    start_scene
    # The scene's /proc, without its PID namespace, has no entry for us.
    local mounts_only=("${in_scene[@]/--pid/--mount}")
    assert_refusal 1 '/proc belongs to another PID namespace' nsenter "${mounts_only[@]}" sampler
    assert_refusal 1 '/proc is not mounted' 'mount -t proc' \
        unshare --map-root-user --mount sh -c 'mount -t tmpfs none /proc && exec sampler "$@"' -
}

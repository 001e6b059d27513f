#!/usr/bin/env bats
# A profile from another CPU gets its names here.
# shellcheck disable=SC2154,SC2016 # The helpers set these variables, and the guest expands its own.

load ../helpers

@test "a profile of a stripped aarch64 program gets its names by --sysroot" {
    local program=$ROOT/build/aarch64/targets/chain
    "$ROOT/tests/guest/make" guest-programs > /dev/null
    aarch64-linux-gnu-strip -o "$program-stripped" "$program"
    GUEST_OUT=$PWD "$ROOT/tests/guest/run" bash -c 'cp build/aarch64/targets/chain-stripped /tmp/chain
        read -r < <(echo $BASHPID > /tmp/pid; exec /tmp/chain)
        sampler attach "$(< /tmp/pid)" -q -d 1 -o out/guest.pb.gz; kill "$(< /tmp/pid)"'

    sampler report guest.pb.gz -f folded -o bare.folded
    assert_share bare.folded 'chain\+0x[0-9a-f]+$' 90 100 '^(?!.unsampled)'
    install -D "$program" sysroot/tmp/chain
    sampler report guest.pb.gz --sysroot sysroot --lines -f folded -o named.folded
    assert_share named.folded ';main [^;]*;outer [^;]*;middle [^;]*;inner [^;]*chain\.c:\d+' 90 100 '^(?!.unsampled)'
}

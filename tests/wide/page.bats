#!/usr/bin/env bats
# The page, in Chromium. The steps are in page.py.

load ../helpers

STACKS='main 100
main;eval;hot_[j] 400
main;eval;small_[i];copy 200
main;parse 50
main;parse;copy 250'

# browse SCENARIO: goes through it on page.html. Only Debian's Python has Debian's Selenium.
browse() {
    /usr/bin/python3 -B "$BATS_TEST_DIRNAME/page.py" "$1" page.html
}

@test "the page zooms, inverts, sorts, and tells kinds of frames apart" {
    sampler report - -o page.html <<< "$STACKS"
    browse explore
}

@test "the page moves, searches and turns dark by keyboard" {
    sampler report - -o page.html <<< "$STACKS"
    browse keyboard
}

@test "hostile names stay text in the page" {
    printf '%s\n' 'main;</script><img onerror=alert(1) src=x> 5' 'main;<!--<script> 3' \
        $'main;a|"b"\xff{{script}} 2' > '<img src=x>'
    sampler report '<img src=x>' -o page.html
    browse hostile
}

@test "the page of a recording has its summary, and filters by thread" {
    # shellcheck disable=SC2016
    sampler run -q -m wall -o page.html -- sh -c 'sleep 2 & "$0" 500 0 0; wait' "$TARGETS/stages"
    browse threads
}

@test "the page of a heap switches among four values, and plots growth" {
    sampler run -q -m heap --sample-bytes 1 -o page.html -- "$TARGETS/stages" 200 200 200
    browse heap
}

@test "the page of a difference is red and blue" {
    printf 'main;grown 100\nmain;steady 300\nmain;shrunk 600\n' > before
    printf 'main;grown 600\nmain;steady 310\nmain;shrunk 90\n' > after
    sampler diff before after -o page.html
    browse difference
}

@test "the page opens past a trunk of 10,000 callers" {
    trunk=$(printf 'deep;%.0s' {1..10000})
    printf '%s\n' "${trunk}left 6" "${trunk}right 4" | sampler report - -o page.html
    browse deep
}

@test "the page works with 100,000 distinct stacks" {
    "$ROOT/tests/stacks.py" 100000 | sampler report - -o page.html
    browse large
}

#!/usr/bin/env bats
# The man page and the completions cover all that --help lists.

load helpers

commands() {
    sampler --help | awk '/^Commands:/ { on = 1; next } !NF { on = 0 } on { print $1 }'
}

# options_of COMMAND: from the short usage, which neither the page nor a completion is made from.
options_of() {
    sampler "$1" --usage | grep -oE -- '\[--[a-z0-9-]+' | tr -d [
}

# completed WORD...: what bash offers for the last word.
completed() {
    # shellcheck source=src/cli/completion/sampler.bash
    source "$ROOT/src/cli/completion/sampler.bash"
    COMP_WORDS=(sampler "$@") COMP_CWORD=$#
    _sampler sampler "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || return
    printf '%s\n' "${COMPREPLY[@]}"
}

@test "the man page has every command and option, and no option that is gone" {
    scdoc < "$ROOT/docs/sampler.1.scd" | sed 's/\\f[BIR]//g; s/\\-/-/g; s/\\&//g' > page
    (($(commands | wc -l) >= 8))
    for command in $(commands); do
        grep -q "^sampler $command " page || fail "no $command"
        options_of "$command"
    done | sort -u > options
    sed -n '/^-/ s/^\(-., \)\{0,1\}\(--[a-z0-9-]*\).*/\2/p' page | sort -u | diff - <(sort -u options - <<< --version)
}

@test "bash completes every command and option, and their values" {
    assert_equal "$(completed '' | grep -v '^-')" "$(commands)"
    for command in $(commands); do
        assert_equal "$(completed "$command" -- | sort)" "$(options_of "$command" | sort)"
    done
    assert_equal "$(completed attach -m w)" wall
    assert_equal "$(completed report --format = sp)" speedscope
    completed run -q -- scdo | grep -qx scdoc
    completed attach -d 1 '' | grep -qx "$$"
}

@test "zsh completes every command and option, and their values" {
    mkdir functions
    cp "$ROOT/src/cli/completion/sampler.zsh" functions/_sampler
    # A shell on a terminal of its own lists what each line could go on with, into a file each.
    cat > drive <<'DRIVE'
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell 'fpath=(./functions $fpath); autoload -U compinit; compinit -uD; unsetopt always_last_prompt
    stty cols 250 rows 999; LISTMAX=999; bindkey "^T" list-choices; bindkey "^G" kill-whole-line; PS1=NEXT'"''"'LINE'
zpty -r shell shown '*NEXTLINE*'
for line; do
    zpty -wn shell $'\C-g'"sampler $line"$'\C-t'
    zpty -r shell shown $'*\n*NEXTLINE*'
    print -r -- "$shown" > "shown.${line%% *}"
done
zpty -d shell
DRIVE
    mapfile -t lines < <(commands | sed 's/$/ --/')
    TERM=vt100 timeout 20 zsh drive '' "${lines[@]}"
    for command in $(commands); do
        grep -qE "^$command +-- [A-Z]" shown. || fail "no $command in: $(< shown.)"
        for option in $(options_of "$command"); do
            grep -qE -- "$option([^a-z-]|$)" "shown.$command" || fail "no $option in: $(< "shown.$command")"
        done
    done
    TERM=vt100 timeout 20 zsh drive 'attach --mode '
    grep -qE 'cpu +heap +wall' shown.attach
}

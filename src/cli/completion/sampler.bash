# Completion for sampler. It reads commands and options from --help, so it fits any version.

# Prints a line for each option: its spellings, the last with `=VALUE` if it takes one.
_sampler_options() {
    ARGP_HELP_FMT=rmargin=999 "$@" --help 2> /dev/null |
        sed -nE 's/^ {2,6}((-[^ ,]+, )*-[^ ,]+).*/\1/p' | tr -d ,
}

_sampler_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$word")
}

_sampler_value() {
    case $1 in
    --format=*) _sampler_offer -W 'folded pprof html svg speedscope text markdown' ;;
    --mode=*) _sampler_offer -W 'cpu wall heap' ;;
    --value=*) _sampler_offer -W 'inuse_space inuse_objects alloc_space alloc_objects samples cpu wall' ;;
    *=FILE) compopt -o default 2> /dev/null ;;
    *=DIR) compopt -o dirnames 2> /dev/null ;;
    esac
}

_sampler() {
    local program=${1/#\~/$HOME} command=${COMP_WORDS[1]} word=$2 previous=$3 options index processes
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _sampler_offer -W "$("$program" --help | sed -nE '/^Commands:/,/^$/ s/^  ([a-z]+) .*/\1/p') --help --usage --version"
        return
    fi
    for ((index = 2; index < COMP_CWORD; index++)); do
        if [[ ${COMP_WORDS[index]} == -- && $command == @(run|allow) ]]; then
            ((index + 1 < COMP_CWORD)) || _sampler_offer -c
            compopt -o default 2> /dev/null
            return 0
        fi
    done

    # Bash splits `--mode=cpu` into three words.
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word != = ]] || word=
    options=$(_sampler_options "$program" "$command")
    while read -r; do
        if [[ $REPLY == *=* && " ${REPLY%=*} " == *" $previous "* ]]; then
            _sampler_value "${REPLY##* }"
            return 0
        fi
    done <<< "$options"

    if [[ $word == -* ]]; then
        _sampler_offer -W "$(grep -oE -- '--[a-z0-9-]+' <<< "$options")"
    elif [[ $command == @(run|allow) ]]; then
        _sampler_offer -c
    elif [[ $command == @(report|diff|check) ]]; then
        compopt -o default 2> /dev/null
    else
        processes=(/proc/[0-9]*)
        _sampler_offer -W "${processes[*]#/proc/}"
    fi
    return 0
}

complete -F _sampler sampler sampler-static

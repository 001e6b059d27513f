#compdef sampler sampler-static
# It reads commands and options from --help, so it fits any version.

local program=${~words[1]} command=$words[2] line name action
local -a entries match mbegin mend

if (( CURRENT == 2 )); then
    for line in ${(f)"$($program --help)"}; do
        [[ $line =~ '^  ([a-z]+) [^a-z]*([A-Z][a-z].*)' && $match[1] != sampler ]] &&
            entries+=("$match[1]:$match[2]")
    done
    _describe command entries || compadd -- --help --usage --version
    return
fi

for line in ${(f)"$(ARGP_HELP_FMT=rmargin=999,opt-doc-col=60 $program $command --help 2> /dev/null)"}; do
    [[ $line =~ '^ {2,6}((-[a-zA-Z]), |-\?, )?(--[a-z0-9-]+)(=([^ ]+))? +(.*)' ]] || continue
    local short=$match[2] long=$match[3] value=$match[5] help=${match[6]//(#m)[][:\\]/\\$MATCH}
    case $long=$value in
    --format=*) action='(folded pprof html svg speedscope text markdown)' ;;
    --mode=*) action='(cpu wall heap)' ;;
    --value=*) action='(inuse_space inuse_objects alloc_space alloc_objects samples cpu wall)' ;;
    *=FILE) action=_files ;;
    *=DIR) action='_files -/' ;;
    *) action=' ' ;;
    esac
    for name in ${short:+$short${value:++}} $long${value:+=}; do
        entries+=("*${name}[$help]${value:+:${value//:/\\:}:$action}")
    done
done

case $command in
run | allow) entries+=('(-)*::command:_normal') ;;
report | diff | check) entries+=('*:profile:_files') ;;
*) entries+=(':process:_pids') ;;
esac
shift words
(( CURRENT-- ))
_arguments -s -S $entries

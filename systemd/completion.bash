# Completion for trainctl and trainerd. Commands, options and their values come from the programs'
# own help.
# shellcheck shell=bash

_trainerd_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# _trainerd_row HELP OPTION: what follows the option on its line of the help.
_trainerd_row() {
    [[ $2 =~ ^--?[a-z][a-z-]*$ ]] && sed -nE "s/^  ($2, --[a-z-]+|.{4}$2) //p" <<<"$1"
}

# _trainerd_choices ROW: those of "yes|no  what it means", or of "TASK  one, two or three".
_trainerd_choices() {
    local word='[a-z][a-z0-9]*'
    local listed="^($word(\|$word)+)" described="^[A-Z]+ +($word(, $word)* or $word)(;|$)"
    if [[ $1 =~ $listed || $1 =~ $described ]]; then
        sed -E 's/\||, | or / /g' <<<"${BASH_REMATCH[1]}"
    fi
}

_trainerd_complete() {
    local program=$1 word=$2 previous=$3 help commands command='' row i
    COMPREPLY=()
    help=$("$program" --help 2>/dev/null)
    commands=$(sed -nE 's/^  ([a-z]+)  .*/\1/p' <<<"$help")
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ $(_trainerd_row "$help" "${COMP_WORDS[i]}") == [A-Z]* ]]; then
            ((++i)) # its value could be spelled like a command
        elif [[ $'\n'$commands$'\n' == *$'\n'"${COMP_WORDS[i]}"$'\n'* ]]; then
            command=${COMP_WORDS[i]}
            help=$("$program" "$command" --help 2>/dev/null)
            break
        fi
    done

    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    row=$(_trainerd_row "$help" "$previous")
    if [[ $previous == --job ]]; then
        _trainerd_offer "$(compgen -G '/etc/trainerd/*.conf' | sed 's|.*/||; s|\.conf$||')" "$word"
    elif [[ $row == [!\ ]* ]]; then # the option takes a value; without choices, bash offers files
        _trainerd_offer "$(_trainerd_choices "$row")" "$word"
    elif [[ $word == -* ]]; then
        _trainerd_offer "$(sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p' <<<"$help")" "$word"
    elif [[ -z $command ]]; then
        _trainerd_offer "$commands" "$word"
    elif [[ $command == set ]]; then
        compopt -o nospace 2>/dev/null
        _trainerd_offer "$(echo train.{learning_rate,max_steps}= {checkpoint,evaluate,log}.every= \
            summary.{scalars,variables,activations,images,audio,trace,flush}=)" "$word"
    fi
}

complete -o default -F _trainerd_complete trainctl trainerd

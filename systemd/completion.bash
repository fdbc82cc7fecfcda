# Completion for trainctl and trainerd. Commands and options come from the programs' own help.
# shellcheck shell=bash

_trainerd_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_trainerd_options() {
    "$@" --help 2>/dev/null | sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p'
}

_trainerd_complete() {
    local program=$1 word=$2 previous=$3 commands command='' each
    COMPREPLY=()
    case $previous in
    --job)
        _trainerd_offer "$(compgen -G '/etc/trainerd/*.conf' | sed 's|.*/||; s|\.conf$||')" "$word"
        return
        ;;
    --task)
        _trainerd_offer "classify restore regress" "$word"
        return
        ;;
    --label | --labels | --label-pattern | --group | --ignore | --scale | --model | --minutes | \
        --header | --decimal-mark | --listen | --name | --recall | --threshold)
        return
        ;;
    -c | --config | -s | --socket | --run | --out | --data | --targets | --checkpoint | --set | --steps | --revision | --list)
        return
        ;;
    esac

    commands=$("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z]+)  .*/\1/p')
    for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ -z $command && $'\n'$commands$'\n' == *$'\n'"$each"$'\n'* ]]; then
            command=$each
        fi
    done
    if [[ $word == -* ]]; then
        _trainerd_offer "$(_trainerd_options "$program" ${command:+"$command"})" "$word"
    elif [[ -z $command ]]; then
        _trainerd_offer "$commands" "$word"
    elif [[ $command == set ]]; then
        compopt -o nospace 2>/dev/null
        _trainerd_offer "$(echo train.{learning_rate,max_steps}= {checkpoint,evaluate,log}.every= \
            summary.{scalars,variables,activations,images,audio,trace,flush}=)" "$word"
    fi
}

complete -o default -F _trainerd_complete trainctl trainerd

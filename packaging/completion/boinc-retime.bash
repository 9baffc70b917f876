# shellcheck shell=bash
# Completes boinc-retime's commands and options, with or without the bash-completion package.

_boinc_retime() {
    local current=$2 previous=$3 command=${COMP_WORDS[1]} words
    # Bash makes = a word of its own.
    if [[ $previous == = ]] && ((COMP_CWORD > 2)); then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    COMPREPLY=()

    if ((COMP_CWORD == 1)); then
        words="status probe fix undo watch history doctor move config"
        [[ $current != -* ]] || words="--help --version"
    else
        case $previous in
        --data-dir | --probe-dir)
            compopt -o dirnames
            return
            ;;
        --config | --svg)
            compopt -o default
            return
            ;;
        --headroom | --min-headroom | --max-loss | --wait | --horizon | --probe-timeout | \
            --stop-command | --start-command | --project | --app | --from | --to | --count | \
            --match | :)
            return
            ;;
        --speed)
            compopt -o nospace
            words="nvidia: amd: intel:"
            ;;
        --format)
            words=classad
            [[ $command != status ]] || words+=" nagios prometheus"
            ;;
        *)
            [[ $current == -* || ${COMP_LINE:COMP_POINT-1:1} == " " ]] || return
            words="--help --json --quiet --dry-run --force --detailed-exit-code --config --data-dir
                   --all --speed --headroom --min-headroom --max-loss --wait --horizon
                   --allow-card-change --stop-command --start-command --probe-dir --probe-timeout"
            case $command in
            status) words+=" --format" ;;
            probe) words+=" --format --include-cpu" ;;
            history) words+=" --svg" ;;
            doctor) words+=" --apply" ;;
            move) words+=" --project --app --from --to --count --match --yes" ;;
            esac
            ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _boinc_retime boinc-retime

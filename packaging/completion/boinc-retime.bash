# shellcheck shell=bash
# Completes boinc-retime's commands and options, with or without the bash-completion package. It
# reads them from the program's own help.

_boinc_retime() {
    local program=$1 current=$2 previous=$3 about=${COMP_WORDS[1]} help words
    # Bash makes = a word of its own.
    if [[ $previous == = ]] && ((COMP_CWORD > 2)); then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    COMPREPLY=()
    ((COMP_CWORD > 1)) || about=help
    help=$(command "$program" help "$about" 2>/dev/null) || return

    local takes_a_value=$'\n'"  $previous ([A-Z=]+) +([^"$'\n'"]*)"
    if [[ $about == help && $current != -* ]]; then
        words=$(sed -nE 's/^  ([a-z]+) .*/\1/p' <<<"$help")
    elif [[ $previous =~ ^--[a-z-]+$ && $help =~ $takes_a_value ]]; then
        case ${BASH_REMATCH[1]} in
        DIR) compopt -o dirnames ;;
        FILE) compopt -o default ;;
        CARD*)
            compopt -o nospace
            words="nvidia: amd: intel:"
            ;;
        FORMAT) words=$(sed -E 's/.*: //; s/,| or / /g' <<<"${BASH_REMATCH[2]}") ;;
        esac
    elif [[ $current == -* || ${COMP_LINE:COMP_POINT-1:1} == " " ]]; then
        words=$(sed -nE 's/^  (--[a-z-]+) .*/\1/p' <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _boinc_retime boinc-retime

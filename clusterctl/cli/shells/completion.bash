# In ~/.bashrc: source <(clusterctl completion bash)
_clusterctl() {
    local answer
    COMPREPLY=()
    while IFS= read -r answer; do
        COMPREPLY+=("$answer")
    done < <(clusterctl __complete "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
    case ${COMPREPLY[0]-} in
    :files) COMPREPLY=() && compopt -o default 2>/dev/null ;;
    *[:=.]) compopt -o nospace 2>/dev/null ;;
    esac
    return 0
}
complete -F _clusterctl clusterctl

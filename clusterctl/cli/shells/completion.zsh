#compdef clusterctl
# In ~/.zshrc, after compinit: source <(clusterctl completion zsh)
_clusterctl() {
    local -a answers
    local line="${words[1,CURRENT-1]} ${compstate[quote]}$PREFIX"
    answers=(${(f)"$(clusterctl __complete "$line" 2>/dev/null)"})
    if [[ $answers[1] == :files ]]; then
        compset -P '--*='
        _files
    else
        compadd -S '' -- ${(M)answers:#*[:=.]}
        compadd -- ${answers:#*[:=.]}
    fi
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _clusterctl
else
    compdef _clusterctl clusterctl
fi

# Save as ~/.config/fish/completions/clusterctl.fish
function __clusterctl_complete
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    set -l answers (clusterctl __complete "$line" 2>/dev/null)
    if test "$answers[1]" = :files
        __fish_complete_path (commandline --current-token --cut-at-cursor)
    else
        string join \n -- $answers
    end
end
complete --command clusterctl --no-files --arguments '(__clusterctl_complete)'

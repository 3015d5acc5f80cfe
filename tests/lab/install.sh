#!/bin/bash
# Installs the real servers and tools that the tests use. What cannot be installed is left out:
# its tests are skipped with the reason, or fail under CI=true.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tools=$here/../../.tools
listed() { sed 's/#.*//' "$here/$1" | xargs -n1; }

install_debian() {
    local missing=() package
    for package in $(listed debian.txt); do
        dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        echo "Not root, so not installing: ${missing[*]}" >&2
        return 0
    fi
    # The tests start their own servers. The packages' system services must stay off.
    if [ ! -e /usr/sbin/policy-rc.d ]; then
        printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
        trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" \
        >/dev/null
}

install_conda() {
    cmp -s "$here/conda-forge.txt" "$tools/installed.txt" && return 0
    if ! command -v micromamba >/dev/null; then
        echo "No micromamba, so not installing: $(listed conda-forge.txt | xargs)" >&2
        return 0
    fi
    local verb=create
    [ -d "$tools/conda-meta" ] && verb=install
    listed conda-forge.txt | xargs micromamba "$verb" -y -q -p "$tools" -c conda-forge &&
        cp "$here/conda-forge.txt" "$tools/installed.txt"
}

command -v apt-get >/dev/null && install_debian
install_conda
exit 0

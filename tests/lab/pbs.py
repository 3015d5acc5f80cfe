"""Stand-ins for OpenPBS's clients, written from their manual pages: no server is packaged.

They run the script for real, and keep no history, as a server does by default.
"""

import os

_CLIENTS = {
    "qsub": r"""
id=$$.server; cat >"$spool/$id.sh"
if grep -q '^#PBS -q nowhere' "$spool/$id.sh"; then echo 'qsub: Unknown queue' >&2; exit 170; fi
export PBS_JOBID=$id PBS_O_WORKDIR=$PWD; cd /
setsid bash "$spool/$id.sh" </dev/null >/dev/null 2>&1 &
echo $! >"$spool/$id"; echo $id
""",
    "qstat": r"""
[ "$1" != -x ] || { echo 'qstat: PBS is not configured to maintain job history' >&2; exit 1; }
shift
for id; do
    if alive; then printf 'Job Id: %s\n    job_state = R\n    exec_host = node01/0\n\n' "$id"
    else echo "qstat: Unknown Job Id $id" >&2; code=153; fi
done
exit ${code-0}
""",
    "qdel": """for id; do alive && kill -TERM -"$(cat "$spool/$id")"; done; exit 0""",
    "pbsnodes": r"printf 'node01\n     resources_available.host = node01\n'",
}
_COMMON = """#!/bin/sh
spool=$(dirname "$0")
alive() { [ -e "$spool/$id" ] && ps -o stat= -p "$(cat "$spool/$id")" | grep -qv Z; }
"""


def install_pbs(directory):
    """Returns the environment in which they are found."""
    directory.mkdir()
    for name, text in _CLIENTS.items():
        (directory / name).write_text(_COMMON + text)
        (directory / name).chmod(0o755)
    return {"PATH": f"{directory}:{os.environ['PATH']}"}

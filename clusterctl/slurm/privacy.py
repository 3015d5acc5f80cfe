"""Whether the login sees everybody's jobs.

A node whose jobs are all suspended reads as idle, so only squeue can tell that it is not free.
"""

import re

from clusterctl.slurm.clients import Clients


def why_jobs_are_hidden(clients: Clients) -> str | None:
    (config,) = clients.read(["scontrol", "show", "config"])
    if not re.search(r"^PrivateData\s*=.*\bjobs\b", config, re.MULTILINE):
        return None
    uid, name = map(str.strip, clients.read(["id", "-u"], ["id", "-un"]))
    if uid == "0" or uid in re.findall(r"^SlurmUser\s*=.*\((\d+)\)", config, re.MULTILINE):
        return None
    # The controller's own copy is the one that decides, and it answers while slurmdbd is down.
    (users,) = clients.read(["scontrol", "show", "assoc_mgr", "flags=users", f"users={name}"])
    if uid in re.findall(r"\((\d+)\) .*AdminLevel=(?:Operator|Administrator)", users):
        return None
    return f"PrivateData=jobs hides other users' jobs from {name}, so no node is known to be free"

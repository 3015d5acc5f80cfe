"""The real sudo, for an ordinary user, with rules and a password that only it can see."""

import subprocess

from tests.lab.programs import require, require_root

PASSWORD = "correct horse"


def sudo_program(directory):
    """Returns a folder for PATH. On addresses that end in an even digit, sudo wants PASSWORD."""
    require_root()
    digest = subprocess.check_output([require("openssl"), "passwd", "-5", PASSWORD], text=True)
    (directory / "bin").mkdir(parents=True)
    (directory / "shadow").write_text(f"root:*:19000::::::\nnobody:{digest.strip()}:19000::::::\n")
    for name, tag in (("asks", ""), ("trusts", "NOPASSWD:")):
        rules = f"Defaults timestamp_timeout=0, !fqdn, !syslog\nnobody ALL=(ALL) {tag} ALL\n"
        (directory / name).write_text(rules)
        (directory / name).chmod(0o440)
    program = directory / "bin/sudo"
    program.write_text(
        f"""#!/bin/sh
case $(echo $SSH_CONNECTION | cut -d' ' -f3) in *[02468]) rules=asks ;; *) rules=trusts ;; esac
echo "$1" >> {directory}/calls
exec unshare --mount sh -c '
    mount --bind {directory}/shadow /etc/shadow && mount --bind {directory}/$0 /etc/sudoers &&
    exec setpriv --reuid=nobody --regid=nogroup --clear-groups {require("sudo")} "$@"' $rules "$@"
"""
    )
    program.chmod(0o755)
    return program.parent

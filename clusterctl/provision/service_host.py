"""The host on which one of the site's services runs."""

from collections.abc import Callable, Iterable

from clusterctl.errors import ConfigError, blaming
from clusterctl.ssh.client import Ssh
from clusterctl.ssh.command import Completed

LOG = """
[ -r "$1" ] || { echo "$1 is missing or cannot be read" >&2; exit 1; }
export LC_ALL=C
if [ "$3" = all ]; then grep -aE -e "$4" -- "$1"
else grep -aiwF -f - -- "$1" | grep -aE -e "$4"; fi | tail -n "$2"
"""


class ServiceHost:
    def __init__(self, ssh: Ssh, service: str, role: str, user: str | None = None) -> None:
        if not role:
            raise ConfigError(f"services.{service}.role is not set; name the role of its host")
        self.ssh = ssh
        self.service = service
        self.destination = ssh.role(role, user)
        self.name = self.destination.host

    def script(
        self,
        script: str,
        *arguments: str,
        stdin: bytes = b"",
        sending: Callable[[], None] = lambda: None,
    ) -> Completed:
        """Run a fixed shell script. Whatever varies goes in as an argument or as its input."""
        argv = ["sh", "-c", script, "sh", *arguments]
        with blaming(f"the {self.service} host {self.name}"):
            return self.ssh.run(self.destination, argv, stdin=stdin, sending=sending)

    def log(self, path: str, count: int, words: Iterable[str] | None, writer: str) -> list[str]:
        """The last lines that match the expression `writer`, and hold one of `words` if given."""
        if not path:
            raise ConfigError(f"services.{self.service}.logPath is not set")
        which = "all" if words is None else "some"
        answer = self.script(LOG, path, str(count), which, writer, stdin=as_lines(words or ()))
        return answer.checked(f"services.{self.service}.logPath on {self.name}").splitlines()


def as_lines(texts: Iterable[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode(errors="surrogateescape")

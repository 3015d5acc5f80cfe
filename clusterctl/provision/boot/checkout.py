"""The git checkout that holds the boot scripts."""

from clusterctl.provision.service_host import ServiceHost

_REVISION = 'git -C "$1" rev-parse --short HEAD'
# A merge could leave conflict markers in a script that nodes are booting.
_PULL = f'GIT_TERMINAL_PROMPT=0 git -C "$1" pull --quiet --ff-only >&2 && {_REVISION}'


class Checkout:
    def __init__(self, host: ServiceHost, path: str) -> None:
        self._host = host
        self._path = path

    def revision(self) -> str:
        return self._git(_REVISION)

    def pull(self) -> str:
        """Returns the new revision."""
        return self._git(_PULL)

    def _git(self, script: str) -> str:
        answer = self._host.script(script, self._path)
        return answer.checked(f"{self._path} on {self._host.name}").strip()

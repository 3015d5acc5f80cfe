"""What the administrator's ssh_config says about a host, according to `ssh -G`."""

import glob
import os
import re
import subprocess
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator

from clusterctl.config.model.ssh import Ssh
from clusterctl.errors import ConfigError, reason
from clusterctl.ssh.command import Destination
from clusterctl.ssh.known_hosts import matches

Options = dict[str, list[str]]

_DIRECTIVE = re.compile(r"^\s*(\w+)[\s=]+(.*?)\s*$", re.MULTILINE)
_MAX_INCLUDE_DEPTH = 16


class ClientConfig:
    """Runs `ssh -G` once for each class of hosts that match the same blocks."""

    def __init__(self, settings: Ssh) -> None:
        self._settings = settings
        self._files = [path for path in settings.include if os.path.exists(path)]
        directives = list(_directives(self._files))
        self._blocks = [text.replace('"', "").split() for key, text in directives if key == "host"]
        self._per_host = any(
            key in ("match", "canonicalizehostname", "hostname") for key, _ in directives
        )
        self._answers: dict[object, Options] = {}
        self._lock = threading.Lock()

    def options(self, to: Destination) -> Options:
        blocks = tuple(matches(to.host, patterns) for patterns in self._blocks)
        kind = (to.host if self._per_host else blocks, to.user, to.port)
        with self._lock:
            if kind not in self._answers:
                self._answers[kind] = self._ask(to)
        return self._answers[kind] | ({} if self._per_host else {"hostname": [to.host]})

    def _ask(self, to: Destination) -> Options:
        with tempfile.NamedTemporaryFile("w", prefix="clusterctl-ssh-") as config:
            config.writelines(f'Include "{path}"\n' for path in self._files)
            config.write(f'UserKnownHostsFile "{os.path.expanduser("~/.ssh/known_hosts")}"\n')
            config.flush()
            argv = [self._settings.binary, "-G", "-T", "-F", config.name]
            argv += ["-l", to.user] if to.user else []
            argv += ["-p", str(to.port)] if to.port else []
            try:
                answer = subprocess.run(
                    [*argv, "--", to.host], capture_output=True, text=True, input="", check=False
                )
            except OSError as error:
                raise ConfigError(f"cannot run {argv[0]}: {reason(error)}") from None
        if answer.returncode:
            raise ConfigError(f"ssh cannot read its configuration: {answer.stderr.strip()}")
        options: Options = defaultdict(list)
        for key, text in _DIRECTIVE.findall(answer.stdout):
            options[key].append(text)
        return dict(options)


def _directives(files: Iterable[str], depth: int = 0) -> Iterator[tuple[str, str]]:
    for file in files:
        with open(file, errors="replace") as stream:
            found = [(key.lower(), text) for key, text in _DIRECTIVE.findall(stream.read())]
        yield from found
        for key, text in found:
            if key == "include" and depth < _MAX_INCLUDE_DEPTH:
                for pattern in text.replace('"', "").split():
                    path = os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(pattern))
                    yield from _directives(glob.glob(path), depth + 1)

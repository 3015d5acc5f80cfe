"""Points a node at a cookbook archive, and runs cinc from it.

The node's file holds shell assignments, so that its own scripts can source it. We only parse it.
"""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from clusterctl.config.model import services as model
from clusterctl.errors import Failed, UsageError
from clusterctl.output.text import decoded
from clusterctl.runs.fanout import Attempt
from clusterctl.ssh import placing
from clusterctl.ssh.capture import Capture
from clusterctl.ssh.client import Ssh
from clusterctl.ssh.command import Command, Destination

_URL, _RUN_LIST = "RECIPE_URL", "RUN_LIST"
_ASSIGNMENT = re.compile(rf"\s*(?:export\s+)?({_URL}|{_RUN_LIST})=(.*)")
_WORD = re.compile(r"""((?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\])*+)(?:\s+#.*|\s*)""")
_WEB_URL = re.compile(r"https?://[^\s/?#@]+(/\S*)?")
_READ = '[ ! -e "$1" ] || cat -- "$1"'


class Solo(NamedTuple):
    url: str = ""
    run_list: str | None = None
    """None leaves the node's run list as it is."""

    def checked(self) -> "Solo":
        if not _WEB_URL.fullmatch(self.url):
            raise UsageError("the archive needs an http or https URL, with no login in it")
        if not f"{self.url}{self.run_list}".isprintable():
            raise UsageError("the URL or the run list holds a control character")
        return self


def parse(text: str) -> Solo:
    values = {}
    for found in filter(None, map(_ASSIGNMENT.match, text.split("\n"))):
        if not (word := _WORD.fullmatch(found[2])):
            raise Failed(f"{found[1]} is not one quoted word; write it again with: cinc config")
        values[found[1]] = "".join(shlex.split(word[1]))
    return Solo(values.get(_URL, ""), values.get(_RUN_LIST))


def updated(text: str, solo: Solo) -> str:
    """`text` with these values. Its other lines stay."""
    values: Mapping[str, str] = {_URL: solo.url} | (
        {} if solo.run_list is None else {_RUN_LIST: solo.run_list}
    )
    lines = text.removesuffix("\n").split("\n") if text else []
    kept = [x for x in lines if not ((found := _ASSIGNMENT.match(x)) and found[1] in values)]
    ours = ["{}='{}'".format(name, value.replace("'", r"'\''")) for name, value in values.items()]
    return "".join(f"{line}\n" for line in (*kept, *ours))


class Cinc:
    def __init__(self, ssh: Ssh, settings: model.Cinc, timeout: float | None) -> None:
        self._ssh = ssh
        self._binary = settings.binary
        self._timeout = timeout
        self.path = settings.solo_config_path

    def read(self, to: Destination) -> Solo:
        return parse(self._text(to))

    def require(self, to: Destination, attempt: Attempt) -> Solo:
        solo = self.read(to)
        attempt.details.update(url=solo.url or None, runList=solo.run_list)
        if not solo.url:
            raise Failed(f"{self.path} gives no {_URL}; set it with: clusterctl cinc config URL")
        return solo

    def configure(self, to: Destination, solo: Solo, attempt: Attempt) -> None:
        before = self._text(to)
        after = updated(before, solo)
        if after != before:
            content = after.encode(errors="surrogateescape")
            argv = placing.set_file(self.path, len(content), 0o644)
            if before:
                argv = placing.copy_file(self.path, "", len(content), 0o644)
            self._ssh.run(to, argv, stdin=content, sending=attempt.sending).checked(self.path)
        attempt.details.update(url=solo.url, runList=parse(after).run_list, changed=after != before)

    def run(self, to: Destination, solo: Solo, attempt: Attempt) -> None:
        url, run_list = solo.checked()
        argv = [self._binary, "--recipe-url", url]
        argv += [f"--override-runlist={run_list}"] if run_list else []
        capture = Capture()
        try:
            command = Command.of(argv, timeout=self._timeout)
            code = self._ssh.execute(to, command, capture.write, attempt.sending)
        finally:
            attempt.details.update(stdout=decoded(capture.stdout), stderr=decoded(capture.stderr))
        if code:
            said = decoded(capture.stderr.strip() or capture.stdout.strip()).rpartition("\n")[2]
            raise Failed(f"{self._binary} ended with {code}: {said}".removesuffix(": "))

    def _text(self, to: Destination) -> str:
        answer = self._ssh.run(to, ["sh", "-c", _READ, "sh", self.path])
        answer.checked(self.path)
        return answer.stdout.decode("utf-8-sig", "surrogateescape")

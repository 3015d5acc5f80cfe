"""What ssh_config says about a host, according to `ssh -G`."""

import glob
import os
import re
import subprocess
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from clusterctl.errors import ConfigError, reason
from clusterctl.ssh.known_hosts import matches

Options = dict[str, list[str]]
Directive = tuple[str, str]

_DIRECTIVE = re.compile(r'^[ \t]*"?(\w+)"?[ \t=]+(.*?)[ \t\r]*$', re.MULTILINE)
OF_ONE_HOST = ("host", "hostname", "controlpath", "remotecommand")
"""Left out of an answer that a class of hosts shares."""

_MAX_INCLUDE_DEPTH = 16
_EXPANDED_BY_SSH = ("userknownhostsfile", "identityagent", "user", "setenv")
_PLAIN_CRITERIA = ("all", "canonical", "final")
_HOST_CRITERIA = ("host", "originalhost")
_USER_CRITERIA = ("user", "localuser")


def read_directives(files: Iterable[str], depth: int = 0) -> Iterator[Directive]:
    """Every directive that may apply to some host, with its keyword in lower case."""
    for file in files:
        found = []
        with suppress(OSError), open(file, errors="replace") as stream:
            found = [(key.lower(), text) for key, text in _DIRECTIVE.findall(stream.read())]
        yield from found
        for key, text in found:
            if key == "include" and depth < _MAX_INCLUDE_DEPTH:
                for pattern in _words(text):
                    path = os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(pattern))
                    yield from read_directives(glob.glob(path), depth + 1)


def _words(text: str) -> list[str]:
    found = re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", text)
    return [re.sub("[\"']", "", word) for word in found]


class ClientConfig:
    """Runs `ssh -G` once for each class of hosts that no line of the files can tell apart."""

    def __init__(self, directives: Iterable[Directive]) -> None:
        self._patterns: set[str] = set()
        self._templates = {"%h"}
        self._per_host = False
        for key, text in directives:
            self._note(key, text)
        self._wildcards = [pattern for pattern in self._patterns if re.search("[*?]", pattern)]
        self._fixed_names = {name.lower() for name in self._templates if "%" not in name}
        self._templates = {name for name in self._templates if "%" in name}
        self._answers: dict[object, tuple[Options, str]] = {}
        self._locks: dict[object, threading.Lock] = {}

    def _note(self, key: str, text: str) -> None:
        if key == "host":
            self._patterns.update(word.removeprefix("!") for word in _words(text))
        elif key == "hostname":
            self._templates.update(_words(text)[:1])
        elif key == "match":
            self._note_criteria(iter(_words(text)))
        elif key == "canonicalizehostname":
            self._per_host |= text.lower() not in ("no", "false")
        elif key == "include":
            # We may not have found the files that ssh finds.
            self._per_host |= bool(re.search(r"[%$\\]|\[[\^\[]", text))
        elif key in _EXPANDED_BY_SSH:
            self._per_host |= bool(re.search(r"%[^%dui]|\$", text))

    def _note_criteria(self, words: Iterator[str]) -> None:
        for word in words:
            criterion = word.lower().removeprefix("!")
            if criterion in _HOST_CRITERIA:
                self._patterns.update(next(words, "").lower().replace("!", "").split(","))
            elif criterion in _USER_CRITERIA:
                next(words, "")
            elif criterion not in _PLAIN_CRITERIA:
                self._per_host = True

    def options(self, client: Sequence[str], host: str) -> tuple[Options, str]:
        """The options of `client`, which is ssh with its arguments, and the host's HostName."""
        names = {template: _expand(template, host) for template in self._templates}
        kind = (*client, self._class_of(host, names.values()))
        with self._locks.setdefault(kind, threading.Lock()):
            if kind not in self._answers:
                said = ask(client, host)
                hostname = said["hostname"][0]
                options = {key: said[key] for key in said if key not in OF_ONE_HOST}
                fitting = [each for each, name in names.items() if name == hostname.lower()]
                # Unless it is certain how the name was made, the next host is asked about anew.
                if len(fitting) != 1 or hostname.lower() in self._fixed_names:
                    fitting, kind = [hostname.replace("%", "%%")], (*client, host)
                self._answers[kind] = (options, fitting[0])
        options, template = self._answers[kind]
        return options, _expand(template, host)

    def _class_of(self, host: str, names: Iterable[str]) -> object:
        if self._per_host or (host in self._fixed_names):
            return host
        return tuple(
            name if name in self._patterns else tuple(matches(name, [p]) for p in self._wildcards)
            for name in (host, *names)
        )


def _expand(template: str, host: str) -> str:
    return re.sub("%(.)", lambda found: host if found[1] == "h" else found[1], template).lower()


def ask(client: Sequence[str], host: str) -> Options:
    argv = [*client, "-G", "-T", "--", host]
    try:
        answer = subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except OSError as error:
        raise ConfigError(f"cannot run {argv[0]}: {reason(error)}") from None
    options: Options = defaultdict(list)
    for key, text in _DIRECTIVE.findall(answer.stdout.decode(errors="replace")):
        options[key].append(text)
    if answer.returncode or "hostname" not in options:
        complaint = answer.stderr.decode(errors="replace").strip()
        raise ConfigError(f"ssh cannot read its configuration: {complaint}")
    return dict(options)

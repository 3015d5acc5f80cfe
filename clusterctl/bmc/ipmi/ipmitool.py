"""ipmitool: one BMC a call, and the only tool for anything but power."""

import re
from collections.abc import Sequence

from clusterctl.bmc.driver import Unavailable
from clusterctl.bmc.ipmi.dialect import Dialect, NoSession, Silence, WrongSuite
from clusterctl.bmc.logins import Rejected
from clusterctl.bmc.shell import NOT_FOUND, Shell
from clusterctl.bmc.targets import Target
from clusterctl.config.model.bmc import Ipmi
from clusterctl.errors import TargetError

_REJECTIONS = (
    "hmac is invalid",
    "unauthorized name",
    "invalid user name",
    "invalid integrity check",
    "activate session",
)
_WRONG_SUITE = ("algorithm", "cipher suite")
_HEX_LINE = re.compile(r"^(?: [0-9a-f]{2})+$", re.MULTILINE)
_GAP = re.compile(r"Get (SDR|SEL Entry) \w+ command failed")
_LONGEST_WAIT_SECONDS = 10


class Ipmitool:
    def __init__(self, settings: Ipmi, shell: Shell) -> None:
        self._settings = settings
        self._shell = shell

    def argv(self, target: Target, dialect: Dialect, password_file: str) -> list[str]:
        settings = self._settings
        lanplus = ("-I", "lanplus", "-C", str(dialect.cipher_suite))
        return [
            settings.ipmitool_path,
            *(lanplus if settings.lanplus else ("-I", "lan")),
            *("-H", target.host, "-p", str(settings.port)),
            *("-U", target.login.username, "-f", password_file),
        ]

    def run(
        self, target: Target, dialect: Dialect, words: Sequence[str], *, once: bool = False
    ) -> list[str]:
        """Its output. With `once`, a request whose answer is lost is not repeated."""
        seconds = self._settings.timeout.seconds
        wait = max(1, min(int(seconds / 6), _LONGEST_WAIT_SECONDS))
        tries = ("-N", str(wait), "-R", "1") if once else ("-N", "1", "-R", "3")
        # Only -v says why a login failed, but it also changes what other commands print.
        verbose = ["-v"] * (words[0] == "raw")
        argv = [*self.argv(target, dialect, "/dev/stdin"), *tries, *verbose, *words]
        code, lines = self._shell.run(argv, f"{target.login.password}\n", seconds)
        if code != 0:
            raise self._fault(target, code, lines)
        return lines

    def listing(self, target: Target, dialect: Dialect, words: Sequence[str]) -> list[str]:
        """ipmitool exits with 0 even when the BMC stops answering halfway through a list."""
        lines = self.run(target, dialect, words)
        if gap := next(filter(_GAP.match, lines), None):
            raise Unavailable(f"its list is incomplete: {gap}")
        return lines

    def raw(self, target: Target, dialect: Dialect, *request: int, once: bool = False) -> bytes:
        lines = self.run(target, dialect, ["raw", *map(hex, request)], once=once)
        # With -v the request is printed too, and in the same form.
        response = "\n".join(lines).rpartition("RAW RSP")[2]
        return bytes.fromhex("".join(_HEX_LINE.findall(response)))

    def _fault(self, target: Target, code: int | None, lines: list[str]) -> TargetError:
        said, where = " ".join(lines).lower(), self._shell.where
        if code in NOT_FOUND:
            return NoSession(f"{self._settings.ipmitool_path} is not installed on {where}")
        if code is None:
            return Silence(f"the connection to {where} was lost")
        if "unable to establish" in said:
            if any(words in said for words in _REJECTIONS):
                return Rejected(target.login.credential)
            if any(words in said for words in _WRONG_SUITE):
                return WrongSuite("cipher suite unavailable")
            if "lookup" in said:
                return NoSession("its name does not resolve")
            errors = [line for line in lines if "error" in line.lower() or "failed" in line]
            return NoSession("no answer" if "capabilities" in said else errors[0])
        last = lines[-1] if lines else f"ipmitool ended with {code}"
        if "unable to send raw" in last.lower():
            _, answered, why = last.partition("rsp=")
            code_text, _, meaning = why.partition("): ")
            return Unavailable(f"{meaning} ({code_text})") if answered else Silence("no answer")
        return Unavailable(last)

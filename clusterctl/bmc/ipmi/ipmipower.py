"""ipmipower talks to many BMCs at once, so requests that arrive together share one call."""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from clusterctl.bmc.driver import Unavailable
from clusterctl.bmc.ipmi.dialect import Dialect, NoSession, Silence, WrongPrivilege, WrongSuite
from clusterctl.bmc.logins import Rejected
from clusterctl.bmc.shell import NOT_FOUND, Shell
from clusterctl.bmc.targets import Target, url_host
from clusterctl.config.model.bmc import Ipmi
from clusterctl.errors import Failed, TargetError, TimedOut
from clusterctl.secrets.store import Login

_GATHER_SECONDS = 0.004
_LONGEST_SESSION_SECONDS = 20.0
_REJECTIONS = ("username invalid", "password invalid", "password length", "password verif", "k_g")
_FAULTS: dict[str, type[TargetError]] = {
    "cipher suite id unavailable": WrongSuite,
    "privilege level cannot": WrongPrivilege,
    "connection timeout": NoSession,
    "invalid hostname": NoSession,
    "ipmi 2.0 unavailable": NoSession,
    "authentication type unavailable": NoSession,
    "session timeout": Silence,
    "bad connection": Silence,
}


class _Call(NamedTuple):
    operation: str
    login: Login
    dialect: Dialect


class Ipmipower:
    def __init__(self, settings: Ipmi, shell: Shell) -> None:
        self._settings = settings
        self._shell = shell
        self._gathering: dict[_Call, dict[str, Future[str]]] = {}
        self._lock = threading.Lock()

    def run(self, target: Target, dialect: Dialect, operation: str) -> str:
        """The answer to stat, on, off, soft or reset: on, off or ok."""
        call = _Call(operation, target.login, dialect)
        with self._lock:
            first = call not in self._gathering
            waiting = self._gathering.setdefault(call, {})
            pending = waiting.setdefault(target.host, Future())
        if first:
            self._gather(call, waiting)
        try:
            answer = pending.result(self._settings.timeout.seconds)
        except TimeoutError:
            raise TimedOut(f"ipmipower did not finish in {self._settings.timeout}") from None
        if answer in ("on", "off", "ok"):
            return answer
        if answer.startswith(_REJECTIONS):
            raise Rejected(target.login.credential)
        if answer == "BMC error" and operation == "stat":
            # All that it says when a BMC names the one algorithm of the suite that it lacks.
            raise WrongSuite(answer)
        kinds = (kind for words, kind in _FAULTS.items() if answer.startswith(words))
        raise next(kinds, Unavailable if operation == "stat" else Failed)(answer)

    def _gather(self, call: _Call, waiting: dict[str, Future[str]]) -> None:
        count = 0
        while count < len(waiting):
            count = len(waiting)
            time.sleep(_GATHER_SECONDS)
        with self._lock:
            del self._gathering[call]
        argv = self._argv(call, list(waiting))
        self._shell.start(argv, _config_file(call.login), self._listener(waiting))

    def _listener(self, waiting: dict[str, Future[str]]) -> Callable[[str | int | None], None]:
        remarks: list[str] = []

        def listen(event: str | int | None) -> None:
            if isinstance(event, str):
                host, _, answer = event.partition(": ")
                if pending := waiting.pop(host, None):
                    pending.set_result(answer.strip())
                else:
                    remarks.append(event)
                return
            for pending in waiting.values():
                pending.set_exception(self._unanswered(event, remarks))

        return listen

    def _unanswered(self, code: int | None, remarks: list[str]) -> TargetError:
        program, where = self._settings.ipmipower_path, self._shell.where
        if code in NOT_FOUND:
            return NoSession(f"{program} is not installed on {where}")
        if code is None:
            return Silence(f"the connection to {where} was lost")
        return Silence(f"{program} ended with {code}: {' '.join(remarks[:2]) or 'no answer'}")

    def _argv(self, call: _Call, hosts: list[str]) -> list[str]:
        settings = self._settings
        limit = max(int(min(settings.timeout.seconds * 0.8, _LONGEST_SESSION_SECONDS) * 1000), 600)
        # A request that changes something is not repeated when its answer is lost.
        repeat = 400 if call.operation == "stat" else limit
        workarounds = {*settings.workarounds}
        if call.dialect.asks_highest_privilege:
            workarounds.add("opensesspriv")
        if settings.port != 623:
            hosts = [f"{url_host(host)}:{settings.port}" for host in hosts]
        return [
            settings.ipmipower_path,
            "--config-file=/dev/stdin",
            f"--driver-type={settings.driver.upper()}",
            f"--cipher-suite-id={call.dialect.cipher_suite}",
            f"--session-timeout={limit}",
            f"--retransmission-timeout={repeat}",
            *[f"--workaround-flags={','.join(sorted(workarounds))}"] * bool(workarounds),
            f"--hostname={','.join(hosts)}",
            f"--{call.operation}",
        ]


def _config_file(login: Login) -> str:
    username, password = (
        re.sub(r'["#\\]', r"\\\g<0>", s) for s in (login.username, login.password)
    )
    return f'username "{username}"\npassword "{password}"\n'

"""The steps that run on a node over SSH: a command, a reboot and a check."""

import re
import threading
import time
from collections.abc import Sequence

from clusterctl.errors import Failed, OutcomeUnknown, TargetError, TimedOut, Unreachable
from clusterctl.output.text import decoded
from clusterctl.ssh.client import Ssh
from clusterctl.ssh.command import Completed
from clusterctl.workflows.rollout.steps import Turn

_BOOT_ID = "/proc/sys/kernel/random/boot_id"
# OpenSSH 9.8 and later block a source that probes, so these are real logins, spaced out.
_LOGIN_SECONDS = 3
_START_SECONDS = 300
_STATE = re.compile(r"clusterctl-step (\w+) (.*)")
_SILENCE = (Unreachable, OutcomeUnknown, TimedOut)

# Starts the command unless it was started before, and watches it for up to two seconds.
# The mkdir is the claim: however often this arrives, the command runs once. After a reboot
# nothing is started, because a diskless node would have forgotten the claim.
_START_OR_WATCH = f"""
step=$HOME/.local/state/clusterctl/rollouts/$1 boot=$2
shift 2
now=$(cat {_BOOT_ID}) || exit
[ "$now" = "$boot" ] && rebooted= || rebooted=yes
if [ -z "$rebooted" ] && [ ! -d "$step" ]; then
    (umask 077; mkdir -p "${{step%/*}}" && [ -w "${{step%/*}}" ]) && command -v setsid ||
        {{ echo "clusterctl-step unable ${{step%/*}}"; exit; }}
    setsid sh -c '
        mkdir "$0" && echo $$ >"$0/pid" || exit
        "$@" >"$0/output" 2>&1
        echo $? >"$0/ending" && mv "$0/ending" "$0/exit"
    ' "$step" "$@" </dev/null >/dev/null 2>&1 &
fi
for pause in 0.05 0.1 0.2 0.6 1; do [ -e "$step/exit" ] || sleep $pause; done
pid=; read -r pid <"$step/pid"
if [ -n "$rebooted" ]; then state=lost
elif [ -z "$pid" ]; then state=starting
elif kill -0 "$pid"; then state=running
else state=lost
fi
[ ! -e "$step/exit" ] || read -r state <"$step/exit"
echo "clusterctl-step $state $step/output"
"""


class OnNode:
    def __init__(self, ssh: Ssh, user: str | None, patience: float, limit: int) -> None:
        self._ssh = ssh
        self._user = user
        self._logins = threading.Semaphore(limit)
        self._patience = patience
        """How long a node may stay silent, in seconds."""

    def command(self, argv: Sequence[str], timeout: float | None, turn: Turn) -> None:
        """Detached, so that a lost connection cannot kill an upgrade halfway."""
        if "boot" not in turn.memo:
            turn.remember(boot=self._boot_id(turn))
        started = time.monotonic()
        while True:
            state, log = self._start_or_watch(argv, turn)
            if state == "0":
                return
            if state == "unable":
                raise Failed(f"it cannot start without setsid, and a writable {log}")
            if state == "lost":
                raise Failed(f"it ended without an exit code, and is not repeated; see {log}")
            if state == "starting" and time.monotonic() - started > _START_SECONDS:
                raise TimedOut(f"it does not start; is there room for {log}?")
            if state not in ("starting", "running"):
                raise Failed(f"exit {state}; see {log}")
            if timeout and time.monotonic() - started > timeout:
                raise TimedOut(f"still running after {timeout:g}s, and left to run; see {log}")
            turn.attempt.pause(1)

    def _start_or_watch(self, argv: Sequence[str], turn: Turn) -> tuple[str, str]:
        name = f"{turn.rollout_id}-{turn.node}"
        script = ["sh", "-c", _START_OR_WATCH, "sh", name, turn.memo["boot"], *argv]
        for _ in turn.tries(self._patience, apart=_LOGIN_SECONDS):
            try:
                answer = self._run(turn, script)
            except _SILENCE as error:
                silence = str(error)
                continue
            if found := _STATE.search(decoded(answer.stdout)):
                return found[1], found[2]
            # An upgrade may end the session, or take the shell away for a moment, and go on.
            silence = f"the login ended with exit {answer.exit_code}"
        raise OutcomeUnknown(f"contact was lost: {silence}")

    def reboot(self, line: str, turn: Turn) -> None:
        if "boot" not in turn.memo:
            self._send_reboot(line, self._boot_id(turn), turn)
        last_seen = "it has not gone down"
        for _ in turn.tries(self._patience, apart=_LOGIN_SECONDS):
            try:
                if self._boot_id(turn) != turn.memo["boot"]:
                    return
                last_seen = "it has not gone down"
            except (*_SILENCE, Failed) as error:
                last_seen = str(error)
        raise TimedOut(f"not back after {self._patience:g}s: {last_seen}")

    def _send_reboot(self, line: str, boot_id: str, turn: Turn) -> None:
        try:
            answer = self._run(turn, ["sh", "-c", line], boot=boot_id)
        except (OutcomeUnknown, TimedOut):
            # The node may go down before it answers.
            return
        except Unreachable:
            turn.forget()
            raise
        if 0 < answer.exit_code < 128:
            raise Failed(f"exit {answer.exit_code}; does the login need -r or --reboot-command?")

    def check(self, line: str, seconds: float, turn: Turn) -> None:
        """Tried until it passes, because services come up some time after SSH does."""
        for _ in turn.tries(seconds, apart=_LOGIN_SECONDS):
            try:
                answer = self._run(turn, ["sh", "-c", line], timeout=max(seconds, self._patience))
            except _SILENCE as error:
                failure: TargetError = error
                continue
            if answer.exit_code == 0:
                return
            failure = Failed(f"exit {answer.exit_code}")
        raise failure

    def _boot_id(self, turn: Turn) -> str:
        words = self._run(turn, ["cat", _BOOT_ID]).checked("no boot id").split()
        if not words:
            raise Failed("it has no boot id")
        return words[-1]

    def _run(
        self, turn: Turn, argv: Sequence[str], *, timeout: float | None = None, **facts: str
    ) -> Completed:
        to = self._ssh.node(turn.node, self._user)
        with self._logins:
            return self._ssh.run(to, argv, timeout=timeout, sending=lambda: turn.sending(**facts))

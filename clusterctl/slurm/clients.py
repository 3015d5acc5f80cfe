"""Runs Slurm's clients, any number of them in one round trip, and splits what they print."""

import os
import shlex
from collections.abc import Callable, Sequence

from clusterctl.errors import Failed, OutcomeUnknown, TargetError, Unreachable
from clusterctl.nodeset import fold
from clusterctl.output.text import decoded
from clusterctl.ssh.command import Completed

Argv = Sequence[str]
Shell = Callable[[bytes], Completed]
"""Hands a script to `sh` on the host that has the clients."""

# A login's own defaults would filter the rows, or change their form. SLURM_CONF must stay.
_CLEAN_ENVIRONMENT = r"""
set -f
unset SLURM_TIME_FORMAT SLURM_CLUSTERS
for word in $(export -p); do
    case ${word%%=*} in
    *[!A-Z0-9_]*) ;;
    SINFO_* | SQUEUE_* | SACCT_* | SACCTMGR_* | SCONTROL_* | SSHARE_*) unset "${word%%=*}" ;;
    esac
done
export SLURM_BITSTR_LEN=0
"""
_NAMES_A_LIST = 400
_NO_DAEMON = ("Unable to contact slurm controller", "Connection refused")
_NO_ANSWER = ("timed out", "Zero Bytes were transmitted")


class Clients:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        # Slurm escapes nothing, so only a separator that no user can foresee is safe.
        self.separator = f"\x1f{os.urandom(3).hex()}"
        self._mark = f"-- {os.urandom(8).hex()} --"

    def read(self, *commands: Argv, passing: int = 0) -> list[str]:
        """What each command prints. The first that fails raises, unless its code is `passing`."""
        answer = self._run(commands, f"echo '{self._mark}'; {{}} || exit")
        # Before the first mark is whatever the login's start-up files print.
        outputs = decoded(answer.stdout).split(f"{self._mark}\n")[1:]
        if answer.exit_code not in (0, passing) or len(outputs) != len(commands):
            program = commands[len(outputs) - 1][0] if outputs else "sh"
            raise _error(program, answer)
        return outputs

    def change(self, *commands: Argv) -> TargetError | None:
        """Run every command. Their exit codes prove little, so the caller reads the result back."""
        try:
            answer = self._run(commands, "{} >&2 || failed=1", 'exit "${failed-0}"')
        except TargetError as error:
            return error
        if not answer.exit_code:
            return None
        failure = _error(commands[0][0], answer)
        unanswered = any(sign in str(failure) for sign in _NO_ANSWER)
        return OutcomeUnknown(str(failure)) if unanswered else failure

    def _run(self, commands: Sequence[Argv], template: str, last: str = "") -> Completed:
        lines = "\n".join(template.format(shlex.join(argv)) for argv in commands)
        # The braces keep the shell from running a script that was cut short.
        script = f"{{\nunset failed{_CLEAN_ENVIRONMENT}{lines}\n{last}\n}} </dev/null\n"
        return self._shell(os.fsencode(script))

    def records(self, output: str, width: int) -> list[tuple[str, ...]]:
        """Lines in which each of `width` fields ends with the separator."""
        *fields, rest = f"\n{output}".split(self.separator)
        firsts = fields[::width]
        if rest.strip() or len(fields) % width or not all(f[:1] == "\n" for f in firsts):
            raise Failed(f"Slurm's answer does not have {width} fields a line: {output[:200]!r}")
        fields[::width] = [first[1:] for first in firsts]
        return list(zip(*[iter(fields)] * width, strict=True))

    def format(self, *fields: str) -> str:
        """The value of a --format option whose output `records` can split."""
        return "".join(f"{field}{self.separator}" for field in fields)

    def long_format(self, *fields: str) -> str:
        """The same for --Format, which cuts a value at 20 characters unless its size is 0."""
        return ",".join(f"{field}:0{self.separator}" for field in fields)


def host_lists(names: Sequence[str]) -> list[str]:
    """Names as Slurm reads them: one bracket, at the end, in lists that fit an argument."""
    starts = range(0, len(names), _NAMES_A_LIST)
    return [fold(names[start : start + _NAMES_A_LIST], last_number_only=True) for start in starts]


def tallies(text: str) -> tuple[int, int, int, int]:
    """Allocated, idle, other and all, from `1/15/0/16`."""
    try:
        allocated, idle, other, total = map(int, text.split("/"))
    except ValueError:
        raise Failed(f"Slurm's count cannot be read: {text!r}") from None
    return allocated, idle, other, total


def _error(program: str, answer: Completed) -> TargetError:
    lines = dict.fromkeys(line.strip() for line in decoded(answer.stderr).splitlines())
    complaint = "; ".join(filter(None, lines)) or f"exit {answer.exit_code}"
    if answer.exit_code == 127:
        complaint += "; slurm.role must name a host that has Slurm's clients in its PATH"
    kind = Unreachable if any(sign in complaint for sign in _NO_DAEMON) else Failed
    return kind(f"{program}: {complaint.removeprefix(f'{program}: ')}")

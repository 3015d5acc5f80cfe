"""One ClusterShell gateway process, and the messages of tree mode that go to it and come back."""

import base64
import io
import itertools
import pickle
import shlex
import subprocess
import tempfile
import threading
import xml.sax
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Literal, NoReturn
from xml.sax.expatreader import ExpatParser

import ClusterShell
from ClusterShell import Communication
from ClusterShell.NodeSet import NodeSet
from ClusterShell.Topology import TopologyNodeGroup, TopologyTree

from clusterctl.errors import Unreachable, reason
from clusterctl.output.text import decoded

Event = (
    tuple[Literal["stdout", "stderr"], bytes]
    | tuple[Literal["exit"], int]
    | tuple[Literal["timeout", "lost"], None]
)

_NAME = "clusterctl-gateway"
# ClusterShell's own gateway, with one change: it passes output on as it reads it. Cut into lines,
# output loses its carriage returns and costs a message a line. Gathering those lines again is no
# cure, because the gateway then walks all that it has ever seen for each node, over and over.
_PROGRAM = (
    "from ClusterShell.Gateway import gateway_main; from ClusterShell.Worker.Ssh import SshClient;"
    " read, _ = SshClient._read, SshClient._readlines;"
    " SshClient._readlines = lambda client, stream: [read(client, stream)]; gateway_main()"
)
_DAMAGED = (
    Communication.MessageProcessingError,
    xml.sax.SAXException,
    pickle.UnpicklingError,
    EOFError,
    TypeError,
    ValueError,
)


def gateway_command(python: str) -> list[str]:
    """Without a folder for its log, a gateway complains on standard error and not in /tmp."""
    start = f"CLUSTERSHELL_GW_LOG_DIR=/dev/null exec {shlex.join([python, '-c', _PROGRAM])}"
    return ["sh", "-c", f'ulimit -n "$(ulimit -Hn)"; {start}']


class GatewayChannel:
    def __init__(self, argv: Sequence[str], seconds: float) -> None:
        """Returns once the gateway is ready. Raises Unreachable if it does not get there."""
        self.trouble = ""
        """Why the channel is of no more use."""
        self._waiting: dict[int, SimpleQueue[Event]] = {}
        self._numbers = itertools.count(1)
        self._writing = threading.Lock()
        self._settled = threading.Event()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a group of its own, so that Ctrl-C does not look like a gateway that died.
            self._ssh = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                process_group=0,
            )
        except OSError as error:
            raise Unreachable(f"cannot run {argv[0]}: {reason(error)}") from None
        threading.Thread(target=self._read, daemon=True).start()
        self._greet()
        if not self._settled.wait(seconds):
            self.close(f"it did not answer within {seconds:g}s")
        if self.trouble:
            raise Unreachable(self.trouble)

    def _greet(self) -> None:
        # A gateway with nothing below it in the topology logs in to every target itself.
        topology = TopologyTree()
        topology.load(TopologyNodeGroup(NodeSet(_NAME)))
        configuration = Communication.ConfigurationMessage(_NAME)
        configuration.data_encode(topology)
        self._write(f'<channel version="{ClusterShell.__version__}">'.encode())
        self._write(configuration.xml())

    @property
    def idle(self) -> bool:
        return not self._waiting

    def reserve(self) -> int:
        """A number for one command. The channel is not idle until it is released."""
        number = next(self._numbers)
        self._waiting[number] = SimpleQueue()
        return number

    def release(self, number: int) -> None:
        """What a process that the command left behind still prints is dropped."""
        del self._waiting[number]

    def start(
        self,
        number: int,
        host: str,
        line: str,
        stdin: Iterable[bytes],
        timeout: float | None,
        task_info: Mapping[str, object],
    ) -> SimpleQueue[Event]:
        """Have the gateway run a command. The last event is neither stdout nor stderr."""
        events = self._waiting[number]

        def send(action: str, **data: object) -> None:
            message = Communication.ControlMessage(number)
            message.action, message.target = action, host
            message.data_encode(data)
            self._write(message.xml())

        # Input goes to the command that was started last, so nothing may come between them.
        with self._writing:
            options = {"invoke_gateway": "", "stderr": True, "remote": True}
            send("shell", cmd=line, timeout=timeout, taskinfo=dict(task_info), **options)
            for chunk in filter(None, stdin):
                send("write", buf=chunk)
            send("eof")
        if self.trouble:
            events.put(("lost", None))
        return events

    def _write(self, message: bytes) -> None:
        assert self._ssh.stdin
        # The reader finds out why.
        with suppress(OSError, ValueError):
            self._ssh.stdin.write(message + b"\n")
            self._ssh.stdin.flush()

    def _read(self) -> None:
        assert self._ssh.stdout
        parser, messages = ExpatParser(), Communication.XMLReader()
        parser.setContentHandler(messages)
        try:
            for line in itertools.dropwhile(lambda said: b"<?xml" not in said, self._ssh.stdout):
                parser.feed(line[max(line.find(b"<?xml"), 0) :])
                # Newer versions of expat hold a message back until more follows.
                getattr(parser, "flush", lambda: None)()
                while messages.msg_available():
                    self._receive(messages.pop_msg())
        except _DAMAGED as error:
            self.close(f"its answer is damaged: {error}")
        self.close(self._last_words())
        for events in list(self._waiting.values()):
            events.put(("lost", None))
        with self._writing, suppress(OSError), self._ssh, self._errors:
            pass

    def _receive(self, message: Any) -> None:
        if message.type == "ACK":
            self._settled.set()
        elif message.type == "ERR":
            self.close(message.reason)
        elif events := self._waiting.get(getattr(message, "srcid", 0)):
            if message.type in ("OUT", "SER"):
                content = b"" + _BytesOnly(io.BytesIO(base64.b64decode(message.data))).load()
                events.put(("stdout" if message.type == "OUT" else "stderr", content))
            elif message.type in ("RET", "TIM"):
                events.put(
                    ("exit", message.retcode) if message.type == "RET" else ("timeout", None)
                )

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._ssh.wait(2)
        self._errors.seek(0)
        lines = decoded(self._errors.read(2**16)).strip().splitlines()
        return lines[-1].strip() if lines else "its process ended"

    def close(self, why: str = "it was closed") -> None:
        """The gateway ends what it has started once its input ends."""
        self.trouble = self.trouble or why
        self._ssh.terminate()
        self._settled.set()


class _BytesOnly(pickle.Unpickler):
    """Output arrives pickled. A gateway must not get to run code on the workstation."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it holds {module}.{name} in place of output")

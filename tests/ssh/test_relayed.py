import subprocess
from queue import SimpleQueue

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusterctl.errors import OutcomeUnknown
from clusterctl.ssh.capture import Capture
from clusterctl.ssh.command import Command
from clusterctl.ssh.relayed import Relayed

LIKE_A_MARK = st.lists(st.sampled_from([b"\x1e", b"0f", b"\n", b"\r", b"\xff"])).map(b"".join)


@settings(max_examples=40)
@given(LIKE_A_MARK, st.integers(0, 255), st.integers(1, 40))
def test_output_and_exit_code_survive_however_they_are_cut(output, code, size):
    capture, events = Capture(), SimpleQueue()
    relayed = Relayed(Command(f"cat; exit {code}"), capture.write)
    node = subprocess.run(
        f"echo hello; {relayed.line}", shell=True, input=output, capture_output=True
    )
    for stream in ("stdout", "stderr"):
        said = getattr(node, stream)
        for start in range(0, len(said), size):
            events.put((stream, said[start : start + size]))
    events.put(("lost", None))
    assert (relayed.follow(events), capture.stdout, capture.stderr) == (code, output, b"")


def test_a_gateway_that_hangs_does_not_outlast_the_time_limit():
    with pytest.raises(OutcomeUnknown, match="did not say that it started"):
        Relayed(Command("true", timeout=0.01), print).follow(SimpleQueue(), silence=0.01)

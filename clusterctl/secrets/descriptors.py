"""Hands a secret to a program that wants a file, without writing one."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def readable_descriptor(content: bytes) -> Iterator[int]:
    """A descriptor to put in `pass_fds`. The program reads it as /dev/fd/N."""
    reader, writer = os.pipe()

    def feed() -> None:
        with suppress(BrokenPipeError), open(writer, "wb") as stream:
            stream.write(content)

    threading.Thread(target=feed, daemon=True).start()
    try:
        yield reader
    finally:
        os.close(reader)

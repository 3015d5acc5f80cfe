"""How far each node's last reinstall has come. A node has a small file of its own."""

from enum import StrEnum
from urllib.parse import quote

import msgspec

from clusterctl import storage
from clusterctl.errors import ConfigError
from clusterctl.provision.boot.fetches import Mark

FORMAT_VERSION = 1


class Stage(StrEnum):
    ARMED = "armed"
    """Somebody else is to reset it."""
    RESET = "reinstalling"
    DISARMED = "disarmed"
    """It lost its boot path with no sign that it had used it, or its old system is back."""
    INSTALLED = "installed"
    """The new installation is trusted, and has yet to be configured."""
    DONE = "done"

    @property
    def is_open(self) -> bool:
        """Whether a new installation has yet to be seen."""
        return self not in (Stage.INSTALLED, Stage.DONE)


class Record(msgspec.Struct, frozen=True, rename="camel"):
    stage: Stage
    started: float
    """Just before the reset. Whatever is older belongs to the old installation."""
    boot_path: str
    persistent: bool
    keep_host_keys: bool
    mark: Mark | None
    version: int = FORMAT_VERSION


class Records:
    def __init__(self, context: str) -> None:
        self._directory = storage.state_dir() / "reinstalls" / f"of-{quote(context, safe='')}"

    def nodes(self) -> list[str]:
        return [path.stem for path in self._directory.glob("*.json")]

    def get(self, node: str) -> Record | None:
        path = self._directory / f"{node}.json"
        try:
            record = msgspec.json.decode(path.read_bytes(), type=Record)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise ConfigError(f"{path} is damaged ({error}); remove it") from None
        if record.version > FORMAT_VERSION:
            raise ConfigError(f"{path} was written by a newer clusterctl")
        return record

    def put(self, node: str, record: Record) -> None:
        path = storage.private_dir(self._directory) / f"{node}.json"
        storage.replace_file(path, msgspec.json.encode(record))

    def drop(self, node: str) -> None:
        (self._directory / f"{node}.json").unlink(missing_ok=True)

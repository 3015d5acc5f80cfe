"""The secret files that nodes are given."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from clusterctl.config.model.credentials import SecretRef
from clusterctl.config.model.services import NodeSecret
from clusterctl.errors import ConfigError
from clusterctl.output.text import decoded
from clusterctl.provision.addresses import Gap, for_each
from clusterctl.runs.fanout import Attempt
from clusterctl.secrets.store import Secrets
from clusterctl.ssh import placing
from clusterctl.ssh.client import Ssh
from clusterctl.ssh.command import Destination


class SecretFile(NamedTuple):
    entry: NodeSecret
    content: bytes

    def __repr__(self) -> str:
        return f"SecretFile({self.entry.target!r})"


def decrypt_for(
    nodes: Sequence[str],
    entries: Sequence[NodeSecret],
    secrets: Secrets,
    select: Callable[[str], list[str]],
) -> dict[str, list[SecretFile]]:
    """What each node gets. It is held in memory only."""
    audiences = [set(select(entry.nodes) if entry.nodes else nodes) for entry in entries]

    def files(node: str) -> list[SecretFile]:
        own = [entry for entry, whom in zip(entries, audiences, strict=True) if node in whom]
        targets = [entry.target for entry in own]
        if twice := [target for target in targets if targets.count(target) > 1]:
            raise Gap(f"more than one of services.cinc.secrets has the target {twice[0]}")
        return [SecretFile(entry, _content(entry, node, secrets)) for entry in own]

    return for_each(nodes, files)


def _content(entry: NodeSecret, node: str, secrets: Secrets) -> bytes:
    reference = entry.secret_ref
    try:
        if reference:
            return secrets.value(SecretRef(reference.name, reference.key.replace("{name}", node)))
        return secrets.age_file(entry.source.replace("{name}", node))
    except KeyError:
        assert reference
        raise Gap(f'the Secret "{reference.name}" has no key "{reference.key}" for it') from None
    except ConfigError as error:
        raise Gap(str(error)) from None


def push(ssh: Ssh, to: Destination, files: Sequence[SecretFile], attempt: Attempt) -> None:
    """All of a node's files, in one command."""
    attempt.details["secrets"] = []
    if not files:
        return
    argv = placing.set_files(
        (entry.target, len(content), int(entry.mode, 8), entry.owner, entry.group)
        for entry, content in files
    )
    stream = b"".join(file.content for file in files)
    answer = ssh.run(to, argv, stdin=stream, sending=attempt.sending)
    said = decoded(answer.stdout).split("\n")
    targets = [file.entry.target for file in files]
    placed = attempt.details["secrets"] = [t for t in targets if f"placed {t}" in said]
    answer.checked(f"not written: {', '.join(t for t in targets if t not in placed)}")

"""Which Secrets may be handed to sops at all."""

from collections.abc import Iterable, Iterator, Sequence

from clusterctl.config.documents import Document
from clusterctl.config.secret_documents import key_types


def untrusted_keys(secrets: Iterable[Document], trusted: Sequence[str]) -> Iterator[str]:
    """The list of keys is not authenticated: an added Vault address would be sent a token."""
    for secret in secrets:
        for kind, listed in key_types(secret.body).items():
            if kind not in (trusted or ("age",)):
                message = f"workstation.sopsKeyTypes does not list {kind}, so no key is tried"
                yield listed.problem(["sops", kind], message)

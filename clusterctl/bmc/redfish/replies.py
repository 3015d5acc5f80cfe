"""What a Redfish reply means. Neither its status nor its body tells that alone."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from http.client import HTTPMessage, responses

import msgspec

from clusterctl.bmc.driver import InPost, Unavailable
from clusterctl.bmc.redfish.resources import Resource, at, items, text

# The last part of a MessageId. iLO and iDRAC wrap these in an `error` object.
_SUCCESS = {"Success", "Created", "NoOperation", "SystemResetRequired", "ResetRequired"}
_TAKEN_ANYWAY = ("Deprecated", "Modified")
_LONGEST_COMPLAINT = 300


class Refusal(Unavailable):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.http_status = status


class Reply:
    def __init__(
        self,
        request: str,
        status: int,
        headers: HTTPMessage,
        content: bytes,
        secrets: Sequence[str] = (),
    ) -> None:
        self._secrets = secrets
        self._request = request
        self.status = status
        self.headers = headers
        self._content = content

    @cached_property
    def body(self) -> Resource | None:
        try:
            return msgspec.json.decode(self._content.decode("utf-8-sig", "replace"), type=Resource)
        except (msgspec.DecodeError, RecursionError):
            return None

    @property
    def resource(self) -> Resource:
        if self.body is None:
            raise Unavailable(f"its reply to {self._request} is not a JSON object")
        return self.body

    @property
    def etag(self) -> str:
        return self.headers.get("ETag") or text(self.body, "@odata.etag")

    def checked(self) -> "Reply":
        if 200 <= self.status < 300 and not at(self.body, "error"):
            return self
        error = at(self.body, "error")
        messages = items(error, "@Message.ExtendedInfo") or items(self.body, "Messages") or [error]
        complaints = [message for message in messages if not _is_harmless(message)]
        if 200 <= self.status < 300 and not complaints:
            return self
        said = self.describe(complaints)
        if any("DuringSystemPOST" in _kind(message) for message in complaints):
            raise InPost("it takes no such change during the machine's self-test (POST)")
        why = ": ".join(filter(None, (self._meaning(said.lower()), said)))
        raise Refusal(f"{self._request}: HTTP {self.status}, {why}", self.status)

    def wholly_applied(self) -> "Reply":
        """A PATCH of which only a part was taken gets 200, with notes on the other properties."""
        if refused := [note for note in _notes(self.body) if _refuses_property(note)]:
            said = self.describe(refused)
            raise Refusal(f"{self._request}: not every property was taken: {said}", self.status)
        return self

    def _meaning(self, said: str) -> str:
        if "licen" in said:
            return "the BMC lacks a licence for this"
        if self.status in (429, 503) or any(w in said for w in ("busy", "not ready", "temporar")):
            return "the BMC is busy, try again later"
        if self.status == 403:
            return "the login is right, but is not allowed this"
        if 300 <= self.status < 400:
            return f"a redirect to {self.headers.get('Location')}, which is not followed"
        return "an error" if self.status < 300 else responses.get(self.status, "refused").lower()

    def describe(self, messages: list[object]) -> str:
        """A BMC quotes a value that it refuses, and errors are journaled."""
        texts = (text(m, "Message") or text(m, "message") or text(m) or _kind(m) for m in messages)
        said = "; ".join(filter(None, texts))
        for secret in filter(None, self._secrets):
            said = said.replace(secret, "***")
        return said[:_LONGEST_COMPLAINT]


def _kind(message: object) -> str:
    name = text(message, "MessageId") or text(message, "MessageID") or text(message, "code")
    return name.rpartition(".")[2]


def _is_harmless(message: object) -> bool:
    severity = text(message, "MessageSeverity") or text(message, "Severity")
    return _kind(message) in _SUCCESS or severity in ("OK", "Informational")


def _notes(resource: object) -> Iterator[object]:
    """The messages on a resource, on its properties, and on those of the objects in it."""
    waiting = [resource]
    while waiting:
        if isinstance(found := waiting.pop(), dict):
            for key in (key for key in found if key.endswith("@Message.ExtendedInfo")):
                yield from items(found, key)
            waiting += found.values()


def _refuses_property(message: object) -> bool:
    kind = _kind(message)
    return kind.startswith("Property") and not kind.endswith(_TAKEN_ANYWAY)

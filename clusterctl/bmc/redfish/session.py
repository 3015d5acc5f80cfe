"""Requests to one BMC. Basic authentication leaves no session behind to fill its table."""

import base64
import os
import re
import select
import time
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from urllib.parse import quote, urlsplit

import msgspec

from clusterctl.bmc.driver import Turn, Unavailable
from clusterctl.bmc.logins import Rejected, Trial
from clusterctl.bmc.redfish.replies import Refusal, Reply
from clusterctl.bmc.redfish.resources import Resource, items, link, text
from clusterctl.bmc.redfish.tls import Channel, Connector
from clusterctl.bmc.targets import Target, url_host
from clusterctl.errors import OutcomeUnknown, TimedOut, Unreachable, reason

MAX_REPLY_BYTES = 16 * 2**20
MAX_PAGES = 1000

_BROKEN = (OSError, HTTPException, ValueError)
_REDIRECTS = (301, 302, 307, 308)
_PRECONDITIONS = (412, 428)
_SECRET_KEY = re.compile("pass|secret|key|token|community", re.IGNORECASE)
_GATEWAY_ERRORS = (502, 504)
_OPEN_TO_ALL = re.compile(r"/redfish(/v1(/odata|/\$metadata)?)?/?")


class Session:
    def __init__(self, target: Target, turn: Turn, trial: Trial, connector: Connector) -> None:
        self.target = target
        self.turn = turn
        self._trial = trial
        self._connector = connector
        self._channel: Channel | None = None
        self._rejected = False

    def close(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None

    def get(self, path: str) -> Resource:
        return self.fetch(path).resource

    def find(self, path: str) -> Resource:
        """Empty if there is no such resource, or no link to it."""
        try:
            return self.get(path) if path else {}
        except Refusal as refusal:
            if refusal.http_status == 404:
                return {}
            raise

    def fetch(self, path: str) -> Reply:
        reply = self._read(path)
        # iLO redirects between a path with and without its final slash.
        if reply.status in _REDIRECTS:
            reply = self._read(reply.headers.get("Location", ""))
        return reply.checked()

    def members(self, collection: str) -> Iterator[Resource]:
        """Every member of a collection, whole, through all its pages."""
        for member in self.listed(collection):
            is_link = set(member) <= {"@odata.id", "@odata.type"}
            yield self.find(link(member)) if is_link else member

    def listed(self, collection: str) -> Iterator[Resource]:
        """The members as the collection gives them: mostly links, and each once."""
        pages, seen = set[str](), set[str]()
        while collection and collection not in pages:
            if len(pages) == MAX_PAGES:
                raise Unavailable(f"{collection} goes on for more than {MAX_PAGES} pages")
            page = self.get(collection)
            pages.add(collection)
            for member in items(page, "Members"):
                if isinstance(member, dict) and link(member) not in seen:
                    seen.add(link(member) or "no link")
                    yield member
            collection = text(page, "Members@odata.nextLink") or text(page, "@odata.nextLink")

    def post(self, path: str, body: Resource) -> Reply:
        """Sent once, whatever happens."""
        return self._write("POST", path, body, "").checked()

    def patch(self, path: str, body: Resource, etag: str) -> Reply:
        """A failed precondition changes nothing, so the next form of the tag may be tried."""
        for tag in _tag_forms(etag):
            reply = self._write("PATCH", path, body, tag)
            if reply.status not in _PRECONDITIONS:
                break
        return reply.checked().wholly_applied()

    def _read(self, address: str) -> Reply:
        path = self._path(address)
        reused = self._channel is not None
        channel = self._connect()
        try:
            with self._trial.login():
                return self._exchange(channel, "GET", path, None, "")
        except TimeoutError:
            raise TimedOut(f"no full answer to GET {path} in {self._connector.timeout}") from None
        except _BROKEN as error:
            if reused:
                return self._read(address)
            raise Unreachable(f"GET {path}: {reason(error)}") from None

    def _write(self, method: str, address: str, body: Resource, tag: str) -> Reply:
        path = self._path(address)
        if self._channel and _was_closed(self._channel):
            self.close()
        channel = self._connect()
        try:
            with self._trial.login():
                self.turn.sending()
                reply = self._exchange(channel, method, path, body, tag)
        except (*_BROKEN, Unavailable) as error:
            raise OutcomeUnknown(f"no answer after it was sent: {reason(error)}") from None
        if reply.status in _GATEWAY_ERRORS:
            raise OutcomeUnknown(f"no answer after it was sent: HTTP {reply.status}")
        return reply

    def _connect(self) -> Channel:
        if self._rejected:
            raise Rejected(self.target.login.credential)
        self._channel = self._channel or self._connector.connect(self.target)
        return self._channel

    def _path(self, address: str) -> str:
        """Where a link leads on this BMC. Credentials go nowhere else."""
        try:
            url = urlsplit(address)
            ours = ("https", self.target.host.lower(), self._connector.port)
            local = not (url.scheme or url.netloc)
            here = local or (url.scheme, url.hostname, url.port or 443) == ours
        except ValueError:
            here = False
        if not here or not url.path.startswith("/"):
            raise Unavailable(f'it points to "{address}", which is not on this BMC: not followed')
        return quote(url.path + f"?{url.query}" * bool(url.query), safe="%/:=&?$,;@+!*'()")

    def _exchange(
        self, channel: Channel, method: str, path: str, body: Resource | None, tag: str
    ) -> Reply:
        keep, payload = False, b"" if body is None else msgspec.json.encode(body)
        try:
            channel.deadline = time.monotonic() + self._connector.seconds
            channel.sendall(self._head(method, path, payload, tag) + payload)
            with HTTPResponse(channel, method=method) as response:
                response.begin()
                content = _content(response)
                keep = not response.will_close
        finally:
            if not keep:
                self.close()
        if response.status == 401:
            self._rejected = True
            raise Rejected(self.target.login.credential)
        # A BMC that is still starting, or redirects, has not looked at the password.
        if response.status // 100 in (2, 4) and not _OPEN_TO_ALL.fullmatch(path):
            self._trial.accepted()
        secrets = (self.target.login.password, *_secrets(body))
        return Reply(f"{method} {path}", response.status, response.headers, content, secrets)

    def _head(self, method: str, path: str, body: bytes, tag: str) -> bytes:
        login, port = self.target.login, self._connector.port
        token = base64.b64encode(os.fsencode(f"{login.username}:{login.password}")).decode()
        lines = [
            f"{method} {path} HTTP/1.1",
            f"Host: {url_host(self.target.host)}" + f":{port}" * (port != 443),
            f"Authorization: Basic {token}",
            "Accept: application/json",
            "OData-Version: 4.0",
            "User-Agent: clusterctl",
        ]
        if body:
            lines += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
        if tag:
            lines.append(f"If-Match: {tag}")
        return "\r\n".join([*lines, "", ""]).encode()


def _content(response: HTTPResponse) -> bytes:
    announced = response.length or 0
    content = b"" if announced > MAX_REPLY_BYTES else response.read(MAX_REPLY_BYTES + 1)
    if max(announced, len(content)) > MAX_REPLY_BYTES:
        raise Unavailable(f"its reply is larger than {MAX_REPLY_BYTES // 2**20} MiB")
    if len(content) < announced:
        raise ConnectionError("its reply was cut short")
    return content


def _secrets(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _secrets(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, key)
    elif isinstance(value, str) and _SECRET_KEY.search(key):
        yield value


def _was_closed(channel: Channel) -> bool:
    """An idle connection has nothing to read but its own end."""
    poll = select.poll()
    poll.register(channel, select.POLLIN)
    return bool(poll.poll(0))


def _tag_forms(etag: str) -> list[str]:
    """AMI, Lenovo and others refuse their own tag if it is weak, ends in -gzip or is requoted."""
    if not (etag and etag.isascii() and etag.isprintable()):
        return ["", "*"]
    bare = etag.strip('"').removeprefix("W/").strip('"\\').removesuffix("-gzip")
    return list(dict.fromkeys((etag, f'"{bare}"', "*", "")))

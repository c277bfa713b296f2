"""Who may call, and how much they may send. Checked before any route sees the request."""

import hmac
import re
import socket
from functools import lru_cache
from ipaddress import ip_address
from itertools import accumulate

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from enose_daemon.api.problems import problem
from enose_daemon.lab.settings import Settings, is_loopback

MAX_JSON_BYTES = 256 * 1024
MAX_WORKLIST_BYTES = 2 * 2**20
MAX_DEPTH = 8
# These take a file as their body, and limit it themselves as it streams to the disk.
UPLOADS = ("/imports", "/models/import", "/worklists/import")
# The console's own files hold no data, and it has to load before it can ask for the token.
PUBLIC = re.compile(r"/|/health|/docs|/openapi\.json|/static/.*")
OTHER_SITES = (b"cross-site", b"same-site")
HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(?::\d{1,5})?")


class Access:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._token = settings.token.get_secret_value().encode() if settings.token else None
        self._on_network = not is_loopback(settings.host)
        own = socket.gethostname()
        names = [*settings.allowed_hosts, *([settings.host, own, f"{own}.local"] if self._on_network else [])]
        self._names = {name.lower() for name in names}
        self._is_ours = lru_cache(64)(self._names_this_machine)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope["path"], dict(scope["headers"])):
            return await refusal(scope, receive, send)
        if scope["method"] == "GET" or scope["path"] in UPLOADS:
            return await self._app(scope, receive, send)
        most = MAX_WORKLIST_BYTES if scope["path"] == "/worklists" else MAX_JSON_BYTES
        body = await _read_body(receive, most)
        if body is None:
            # Half a request must not be acted on.
            return None
        if refusal := _body_refusal(body, most):
            return await refusal(scope, receive, send)
        # `curl -d` calls JSON a form. With Origin checked, nothing is gained by insisting on the type.
        others = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*others, (b"content-type", b"application/json")]
        return await self._app(scope, _replaying(body, receive), send)

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> Response | None:
        host, origin = headers.get(b"host", b"localhost").lower(), headers.get(b"origin")
        if not self._is_ours(host):
            return problem(403, "foreign-host", "The daemon is not known by this name. Add it to `allowed_hosts`.")
        # A page's images and scripts are fetched with no Origin. A link that the user follows is harmless.
        embedded = headers.get(b"sec-fetch-site") in OTHER_SITES and headers.get(b"sec-fetch-dest") != b"document"
        if embedded or (origin is not None and origin.lower() not in (b"http://" + host, b"https://" + host)):
            return problem(403, "foreign-origin", "Pages of other sites may not call the daemon. Use its own console.")
        if self._token and not PUBLIC.fullmatch(path):
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token):
                advice = "Send the daemon's token as `Authorization: Bearer TOKEN`. Commands take it from ENOSE_TOKEN."
                return problem(401, "token-needed", advice, {"WWW-Authenticate": "Bearer"})
        return None

    def _names_this_machine(self, host: bytes) -> bool:
        """A name that somebody else controls can be pointed here (DNS rebinding); a plain address cannot."""
        found = HOST.fullmatch(host.decode("latin-1"))
        name = (found["six"] or found["name"]) if found else ""
        try:
            return is_loopback(name) or name in self._names or (bool(ip_address(name)) and self._on_network)
        except ValueError:
            return False


async def _read_body(receive: Receive, most: int) -> bytes | None:
    """The body, or enough of it to see that it is too large. None if the connection ended first."""
    body, more = bytearray(), True
    while more and len(body) <= most:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        body += message.get("body", b"")
        more = message.get("more_body", False)
    return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    first: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return first.pop() if first else await receive()

    return replay


def _body_refusal(body: bytes, most: int) -> Response | None:
    if len(body) > most:
        return problem(413, "too-large", f"A request may hold {most >> 10} KiB. Send files to POST /imports.")
    outside_strings = b"".join(re.sub(rb"\\.", b"", body).split(b'"')[::2])
    steps = (1 if bracket in b"[{" else -1 for bracket in re.sub(rb"[^][{}]+", b"", outside_strings))
    if any(depth > MAX_DEPTH for depth in accumulate(steps)):
        return problem(422, "too-deep", f"JSON may be nested {MAX_DEPTH} deep. /docs describes this call.")
    return None

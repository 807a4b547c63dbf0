"""Who may use the server. This runs before any of a request's body is read."""

import re
import secrets
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lipread.server.refusals import Refusal
from lipread.server.settings import ServerSettings, is_loopback, parse_address

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
# Browsers cannot set a header on a WebSocket, but may offer this subprotocol, followed by the token in hex.
_TOKEN_PROTOCOL = "token."
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Refuses foreign hosts, foreign sites and wrong tokens, and adds the security headers."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app, self._token, self._origins = app, settings.token, settings.allowed_origins
        self._local = is_loopback(settings.host)
        own = () if self._local else (socket.gethostname(), f"{socket.gethostname()}.local")
        self._names = {name.lower() for name in (settings.host, *settings.allowed_hosts, *own)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or (refusal := self._check(scope)) is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusal.response()(scope, receive, send_with_headers)

    def _check(self, scope: Scope) -> Refusal | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return Refusal(403, "this server does not answer to that name; see --allow-host", "unknown_host")
        origins = f"http://{host}", f"https://{host}", *self._origins
        if "origin" in headers and headers["origin"].lower() not in origins:
            return Refusal(
                403, "pages of that site may not use this server; see --allow-origin", "foreign_origin"
            )
        if self._token and scope["path"].startswith("/v1") and not _has_token(scope, headers, self._token):
            return Refusal(401, "this server needs its token, as a bearer token", "invalid_api_key")
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, so a name must be one that we know."""
        if not (match := _HOST.fullmatch(host)):
            return False
        name = match[1] or match[2]
        return name in self._names or is_loopback(name) or (not self._local and bool(parse_address(name)))


def _has_token(scope: Scope, headers: Headers, token: str) -> bool:
    scheme, _, bearer = headers.get("authorization", "").partition(" ")
    pairs = [(offer, _TOKEN_PROTOCOL + token.encode().hex()) for offer in scope.get("subprotocols", ())]
    if scheme.lower() == "bearer":
        pairs.append((bearer.strip(), token))
    return any(secrets.compare_digest(given.encode(), right.encode()) for given, right in pairs)

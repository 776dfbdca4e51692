"""Keeps other sites, other hosts' names and, on a network, strangers away from the app."""

import ipaddress
import secrets
import socket
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """With a `token`, every request must have it in a cookie, which the printed address sets."""

    def __init__(self, app: ASGIApp, host: str, token: str | None) -> None:
        self._app = app
        self._token = token
        self._names = {*LOOPBACK, host.lower(), *([socket.gethostname().lower()] if token else [])}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        headers = request.headers
        name, _, port = host.rpartition(":") if host.rpartition(":")[2].isdigit() else (host, "", "")
        if not self._is_ours(name.strip("[]").lower()):  # A stranger's name that leads here is DNS rebinding.
            return PlainTextResponse(
                "This app does not answer to that host name. Use the address that it printed.", 400
            )
        opens_the_page = request.method == "GET" and request.scope["path"] == "/"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not opens_the_page
        if is_foreign or headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This app takes no requests from other sites.", 403)
        if self._token is None:
            return None
        cookie = f"solitaire-{port}"  # Cookies are shared by all of a host's ports.
        if opens_the_page and self._is_token(request.query_params.get("token")):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, self._token, httponly=True, samesite="lax")
            return response
        if not self._is_token(request.cookies.get(cookie)):
            return PlainTextResponse(
                "Open the whole address that the server printed, with its token. Each start has a new one.", 403
            )
        return None

    def _is_ours(self, name: str) -> bool:
        with suppress(ValueError):
            if self._token and ipaddress.ip_address(name):
                return True
        return name in self._names

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), str(self._token).encode())

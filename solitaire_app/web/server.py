"""The HTTP side of the app: its routes, its limits, and the server that runs it."""

import json
import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import uvicorn
from numba.core import event
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from solitaire_app.web.api import Api, Stale
from solitaire_app.web.fixing import MustAsk
from solitaire_app.web.guard import LOOPBACK, Guard
from solitaire_app.web.store import NoSuchGame
from solitaire_core import InputError
from solitaire_core.registry import find_variant
from solitaire_core.types import Function
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.reviewing.board import STATIC as SHARED
from solitaire_experiments.reviewing.board import style_sheet
from solitaire_experiments.storage.locks import sole_use_of
from solitaire_experiments.storage.records import MAX_BYTES

STATIC = Path(__file__).parent / "static"
USUAL_PORT = 8044
# Stated, since Windows' registry may call a script plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_STATUS = {Stale: 409, MustAsk: 428, NoSuchGame: 404}


class _Compiling(event.Listener):  # type: ignore[misc]
    depth = 0

    def on_start(self, _: event.Event) -> None:
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1


def _json(content: Any, status: int = 200) -> Response:
    """In ASCII, since a user's text may hold half a surrogate pair."""
    return Response(
        content if isinstance(content, bytes) else json.dumps(content), status, media_type="application/json"
    )


def _static(path: str, file: Path) -> Route:
    return Route(path, lambda _: FileResponse(file, media_type=_TYPES[file.suffix]))


def make_app(api: Api, host: str, token: str | None) -> Starlette:
    compiling = _Compiling()
    event.register("numba:compile", compiling)

    def answer(method: Function, *arguments: Any) -> Response:
        try:
            return _json(method(*arguments))
        except InputError as error:
            message = str(error).replace(f"{api.folder}{os.sep}", "")
            return _json({"error": message}, _STATUS.get(type(error), 400))

    def endpoint(method: Function) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            body = bytearray()
            try:
                async for part in request.stream():
                    body += part
                    if len(body) > MAX_BYTES:
                        return _json({"error": f"That is larger than the limit of {MAX_BYTES >> 20} MiB."}, 413)
            except ClientDisconnect:
                return _json({"error": "The request was cut off."}, 400)
            arguments = list(request.path_params.values())
            if request.method == "POST":
                arguments.append(bytes(body))
            return await run_in_threadpool(answer, method, *arguments)

        return respond

    calls: dict[str, Function] = {
        "GET /setup": api.setup,
        "GET /games": api.games,
        "POST /games": api.start,
        "POST /records": api.upload,
        "GET /games/{id}": api.show,
        "POST /games/{id}": api.act,
        "DELETE /games/{id}": api.delete,
        "POST /games/{id}/review": api.review,
        "POST /games/{id}/play-on": api.play_on,
        "GET /games/{id}/cards": api.cards,
        "GET /games/{id}/record": api.record,
    }
    style = style_sheet(map(find_variant, api.ids))
    routes = [
        Route("/", lambda _: FileResponse(STATIC / "index.html", media_type="text/html")),
        Route("/table.css", lambda _: Response(style, media_type="text/css")),
        Route("/api/status", lambda _: _json({"compiling": compiling.depth > 0})),
        *(
            Route(f"/api{call.split()[1]}", endpoint(method), methods=call.split()[:1])
            for call, method in calls.items()
        ),
        # The addresses mirror the source's folders, so that one module's import of another holds in both.
        *(_static(f"/web/static/{file.name}", file) for file in STATIC.iterdir() if file.suffix in _TYPES),
        _static("/experiments/solitaire_experiments/reviewing/static/review.js", SHARED / "review.js"),
    ]
    return Starlette(routes=routes, middleware=[Middleware(Guard, host, token)])


def _listen(host: str, port: int | None) -> socket.socket:
    """Without a stated port it takes the usual one, so that addresses outlive a restart, or else any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for choice in (USUAL_PORT, 0) if port is None else (port,):
        try:
            listener = socket.create_server((host, choice), family=family)
        except OSError as error:
            failure = error
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer would wait 40 ms.
            return listener
    raise InputError(f"Cannot listen on {host}, port {port or USUAL_PORT}: {failure.strerror}.")


def _name_in_address(host: str) -> str:
    if host in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host


def serve(
    folder: Path, ids: Sequence[str], agents: Sequence[str], host: str, port: int | None, opens_browser: bool
) -> None:
    token = None if host in LOOPBACK else secrets.token_urlsafe(16)
    with sole_use_of(folder, 0), _listen(host, port) as listener:
        api = Api(folder, ids, agents)
        address = f"http://{_name_in_address(host)}:{listener.getsockname()[1]}/" + (f"?token={token}" if token else "")
        config = uvicorn.Config(
            make_app(api, host, token), log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=1
        )
        print(address, flush=True)
        tell(f"Games are saved in {folder}. Stop with Ctrl-C.")
        if token:
            tell("Anyone who has that address, or can read this network's traffic, can play and delete your games.")
        threading.Thread(target=Api(folder, ids, ()).warm_up, daemon=True).start()
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        uvicorn.Server(config).run([listener])

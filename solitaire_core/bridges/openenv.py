"""Any id's text env as an OpenEnv server. Needs the `openenv` extra."""

import os
import uuid
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import gymnasium
from gymnasium.error import ResetNeeded

from solitaire_core.errors import InputError, import_extra
from solitaire_core.registry import find_variant
from solitaire_core.types import Info
from solitaire_core.wrappers import as_text

# OpenEnv imports Gradio and the Hugging Face client, and each would report usage.
os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
server = import_extra("openenv", "openenv.core.env_server")

__all__ = ["Answer", "Prompt", "SolitaireEnvironment", "make_app"]


class Answer(server.Action):  # type: ignore[misc, name-defined]
    """What the model replied."""

    message: str
    """Read as `as_text` reads it."""


class Prompt(server.Observation):  # type: ignore[misc, name-defined]
    """What the model is to be asked, beside OpenEnv's `reward` and `done`."""

    prompt: str
    """The text env's observation."""
    legal_moves: list[str]
    """In words, as the prompt numbers them."""
    unreadable: bool
    """The last answer named no one legal move."""
    is_success: bool
    """The game has been won."""
    score: int
    """It is 0 until the end."""
    prompt_version: int
    """Results depend on it."""


class SolitaireEnvironment(server.Environment):  # type: ignore[misc, name-defined]
    """One client's games. `judge` and `retries` are as for `as_text`, and the rest as for the Gymnasium env."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, env_id: str, judge: Any = None, retries: int = 0, **arguments: Any) -> None:
        super().__init__()
        variant = find_variant(env_id)
        arguments.setdefault("max_episode_steps", variant.max_steps)
        self._env = as_text(gymnasium.make(variant.env_id, **arguments), judge, retries)
        self._variant = variant
        self._state = server.State()

    def reset(self, seed: int | None = None, episode_id: str | None = None, **options: Any) -> Prompt:
        """`seed` is the deal. `deck` and `position` work as in the env's `reset`."""
        prompt, info = self._env.reset(seed=seed, options=options or None)
        self._state = server.State(episode_id=episode_id or uuid.uuid4().hex)
        return _observed(prompt, info)

    def step(self, action: Answer, timeout_s: float | None = None, **_: Any) -> Prompt:
        """Play the move that the answer names."""
        prompt, reward, terminated, truncated, info = self._env.step(action.message)
        self._state.step_count += 1
        return _observed(prompt, info, reward=reward, done=terminated or truncated)

    def get_metadata(self) -> Any:
        """The game's id, and this package's version."""
        about = f"{self._variant.game.name}, a card game for one, as text. From Solitaire Gym."
        return server.types.EnvironmentMetadata(
            name=self._variant.env_id, description=about, version=version("solitaire-gym")
        )

    @property
    def state(self) -> Any:
        """The episode's id and its steps. Clients can read it, so it does not hold the deal."""
        return self._state


def _observed(prompt: str, info: Info, **result: Any) -> Prompt:
    return Prompt(prompt=prompt, **{name: info[name] for name in info.keys() & Prompt.model_fields}, **result)


def make_app(env_id: str, *, judge: Any = None, max_sessions: int = 64, **arguments: Any) -> Any:
    """OpenEnv's FastAPI app for an id, to be served by uvicorn. Each client's session has a game of its own."""
    new_environment = partial(SolitaireEnvironment, env_id, judge, **arguments)
    new_environment().reset()  # This checks the arguments, and compiles before a client is kept waiting.
    app = server.create_app(new_environment, Answer, Prompt, max_concurrent_envs=max_sessions)
    for kind in (InputError, ResetNeeded):
        app.add_exception_handler(kind, _refusal)
    app.add_middleware(_SameOrigin)
    return app


def _refusal(request: Any, error: Exception) -> Any:
    reason = str(error)
    if isinstance(error, ResetNeeded):
        reason = "OpenEnv makes a new env for each HTTP request, so there is no game to step. Play through /ws."
    return import_extra("openenv", "starlette.responses").JSONResponse({"detail": reason}, 400)


@dataclass
class _SameOrigin:
    """A browser lets any site's page open a WebSocket, and only says which site it was."""

    app: Any

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        headers = dict(scope.get("headers", ()))
        origin = headers.get(b"origin")
        if scope["type"] == "websocket" and origin is not None and origin.partition(b"://")[2] != headers.get(b"host"):
            await send({"type": "websocket.close", "code": 1008})
        else:
            await self.app(scope, receive, send)

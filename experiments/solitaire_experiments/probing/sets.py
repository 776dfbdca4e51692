"""A set of probe positions as it is stored: some games' moves, and the judge's action values at the real choices."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from platformdirs import user_cache_path

from solitaire_agents import Agent
from solitaire_agents.description import describe
from solitaire_agents.factory import build_agent, make_review_judge
from solitaire_agents.kit import kit_of
from solitaire_agents.model_files.archives import open_archive, pack_archive
from solitaire_core.compiler.cache import fingerprint
from solitaire_core.deals import derive
from solitaire_core.errors import InputError
from solitaire_core.positions.states import deal_states
from solitaire_core.registry import Variant
from solitaire_core.types import Array, Json
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.storage.files import write_atomically

VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"
SHIPPED_POSITIONS = 20_000
_OTHER_POSITIONS = 3000  # for a set that a user waits for
_FIRST_DEAL = 4_000_000  # outside the named sets
_GAMES_AT_ONCE = 12  # for each player
_MOST_GAMES = 20_000
_EXPLORATION = 0.15
_LEAST_CHANCE = 0.01
_NO_MOVE = -1


class StoredSet(NamedTuple):
    about: Json
    deals: Array
    actions: Array
    """By game and then by move, and -1 after a game's end."""
    is_probe: Array
    """In the same shape: whether the position before that move is in the set."""
    legal_values: Array
    """The judge's value of each legal action, position by position in that order."""


def shipped_file(variant: Variant) -> Path:
    return SHIPPED / f"{variant.env_id}.v{VERSION}.npz"


def find_set(variant: Variant, judge: str | None) -> StoredSet:
    """The one that we ship for an id's own rules, or else one that is made on first use and then kept."""
    shipped = shipped_file(variant)
    if judge is None and not variant.changes and variant.installed_id == variant.env_id and shipped.exists():
        return read_set(shipped)
    agent = make_review_judge(variant, judge)
    game = variant.game
    rules = [fingerprint(each) for each in (game.start, game.legal_actions, game.move, game.reveal)]
    identity = json.dumps([VERSION, variant.stored(), rules, agent.name, agent.describe().digest])
    file = user_cache_path("solitaire-gym") / "probes" / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.npz"
    with suppress(InputError):
        return read_set(file)
    made = make_set(variant, agent, _OTHER_POSITIONS)
    with suppress(InputError):  # Without a cache it is made each time.
        write_set(file, made)
    return made


def read_set(file: Path) -> StoredSet:
    with open_archive(file, "probes", VERSION) as (about, arrays):
        return StoredSet(about, *(arrays[name] for name in StoredSet._fields[1:]))


def write_set(file: Path, stored: StoredSet) -> None:
    arrays = stored._asdict()
    write_atomically(file, pack_archive("probes", VERSION, arrays.pop("about"), compress=True, **arrays))


def make_set(variant: Variant, judge: Agent, positions: int) -> StoredSet:
    """The heuristic, the judge, and the judge with some random moves each play a share of the games."""
    variant = replace(variant, observation="full")
    players: list[tuple[Agent, float]] = [(judge, 0.0), (judge, _EXPLORATION)]
    if kit_of(variant.game).heuristic:
        players.append((build_agent(describe("heuristic"), variant, 0), 0.0))
    games: list[_Game] = []
    found = 0
    with progress(f"Finding probe positions for {variant}", positions) as advance:
        while found < positions and len(games) < _MOST_GAMES:
            for player, exploration in players:
                first = _FIRST_DEAL + len(games)
                more = _play(variant, range(first, first + _GAMES_AT_ONCE), player, exploration, judge)
                games += more
                count = sum(sum(game.is_probe) for game in more)
                found += count
                advance(count)
    if not found:
        raise InputError(f"{variant} has no position with a real choice and some chance left.")
    actions = np.full((len(games), max(len(game.actions) for game in games)), _NO_MOVE, np.int8)
    is_probe = np.zeros(actions.shape, bool)
    for place, game in enumerate(games):
        actions[place, : len(game.actions)] = game.actions
        is_probe[place, : len(game.actions)] = game.is_probe
    about = {**variant.stored(), "judge": judge.name, "caveat": judge.caveat}
    deals = _FIRST_DEAL + np.arange(len(games), dtype=np.uint64)
    values = np.concatenate([values for game in games for values in game.legal_values]).astype(np.float32)
    return StoredSet(about, deals, actions, is_probe, values)


class _Game(NamedTuple):
    actions: list[int]
    is_probe: list[bool]
    legal_values: list[Array]


def _play(variant: Variant, deals: range, player: Agent, exploration: float, judge: Agent) -> list[_Game]:
    games = [_Game([], [], []) for _ in deals]
    states = deal_states(variant, deals)
    generator = np.random.default_rng(deals.start)
    for step in range(variant.max_steps):
        live = np.flatnonzero(~states.over)
        if not len(live):
            break
        observations, masks = states[live].observe()
        values = judge.action_values(observations)
        best = np.nanmax(values, axis=1)
        is_probe = (best >= _LEAST_CHANCE) & (np.nanmin(values, axis=1) < best)
        actions = np.zeros(len(states), np.int64)
        actions[live] = player.act(observations, masks, derive(0, live, step))
        # A move that gives up all chance would leave nothing to probe.
        at_random = (generator.random(masks.shape) * (masks * 0.001 + (values > 0))).argmax(axis=1)
        actions[live] = np.where(generator.random(len(live)) < exploration, at_random, actions[live])
        for row, place in enumerate(live):
            games[place].actions.append(actions[place])
            games[place].is_probe.append(is_probe[row])
            if is_probe[row]:
                games[place].legal_values.append(values[row, masks[row]])
        states.step(actions)
    return games

"""What the page may choose for a new game, and the game that a choice makes."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import date
from typing import Any

from solitaire_agents.kit import kit_of
from solitaire_agents.solver import solve_state
from solitaire_app.web.app_game import AppGame
from solitaire_app.web.players import Players
from solitaire_app.web.wording import in_players_words, titles_of
from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_choice, check_whole
from solitaire_core.positions.states import deal_states, state_array
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Json
from solitaire_experiments.reviewing.board import board
from solitaire_experiments.storage.records import GameRecord

_PREVIEW_DEAL = 7
_TRIES = 40
_NODES_A_TRY = 500_000


def offer(variant: Variant, players: Players) -> Json:
    game = variant.game
    markup = variant.markup
    labels = markup.OPTIONS
    levels = markup.difficulties(variant.options)
    options = [
        {"name": name, "label": labels.get(name, [name])[0], "choices": labels.get(name, [name])[1:], "value": value}
        for name, value in variant.options.items()
    ]
    title, blurb = titles_of(variant)
    return {
        "id": variant.env_id,
        "title": title,
        "blurb": blurb,
        "credit": markup.CREDIT,
        "options": options,
        "difficulties": {
            name: variant.options | levels.get(name, {})
            for name in ("easy", "normal", "hard")
            if name in ("normal", *levels)
        },
        "agents": players.names(variant),
        "hasSolver": kit_of(game).solver is not None,
        "hasTable": game.chance is not None,
        "preview": board(deal_states(variant, [_PREVIEW_DEAL]), with_moves=False),
    }


def new_game(asked: Mapping[str, Any], ids: list[str], players: Players) -> AppGame:
    usual = find_variant(check_choice("game", asked.get("env"), ids))
    try:
        variant = find_variant(usual.env_id, asked.get("options"), "full")
    except InputError as error:
        raise InputError(in_players_words(usual, str(error))) from None
    mode = check_choice("mode", asked.get("mode"), ("play", "watch", "table"))
    if mode == "table":
        if variant.game.chance is None:
            raise InputError(f"{variant.game.name} cannot be played at a real table.")
        return AppGame(GameRecord(variant, None, None, [], notes={"web": {"mode": mode}, "used_hints": True}, cards=[]))
    player = None
    if mode == "watch":
        player = asked.get("agent")
        players.agent(player, variant)
    deal, label = _choose_deal(asked.get("deal"), variant)
    return AppGame(GameRecord(variant, deal, None, [], player, notes={"web": {"mode": mode, "secret": label}}))


def _choose_deal(asked: object, variant: Variant) -> tuple[int, str | None]:
    """The deal, and unless the player gave its number, what to call it until the end."""
    if asked == "random":
        return secrets.randbelow(10**12), "a random deal"
    if asked == "daily":
        today = date.today().isoformat()
        return int.from_bytes(hashlib.sha256(f"solitaire-gym {today}".encode()).digest()[:5]), f"the deal of {today}"
    if asked == "winnable":
        for deal in (secrets.randbelow(10**12) for _ in range(_TRIES)):
            if solve_state(variant.game, state_array(deal_states(variant, [deal])), _NODES_A_TRY).verdict == "winnable":
                return deal, "a deal that the solver, which sees every card, can win"
        raise InputError(f"None of {_TRIES} deals could be won under these options.")
    text = str(asked).strip()
    if not text:
        raise InputError("Type the deal's number, such as 7, or choose another kind of deal.")
    return check_deal(int(text) if text.isascii() and text.isdigit() and len(text) <= 20 else text), None


def play_on(game: AppGame, moves: object) -> AppGame:
    """A copy of a game as it stood after some moves, for the player to go on with."""
    record = game.record
    played = check_whole("moves", moves, 0, len(game.record.moves))
    if game.is_over and played == len(record.moves):
        raise InputError("The game is over there. Step back to a move to play on from.")
    cards = None
    if record.cards is not None:
        turned = sum(len(turn.cards or ()) for turn in game.turns[: played + 1])
        cards = record.cards[:turned]
    mode = "play" if cards is None else "table"
    secret = None if game.is_over else game.about.get("secret")
    notes = {"web": {"mode": mode, "secret": secret, "replayed": True}}
    swaps = [each for each in record.swaps if each[0] < played]
    actions = record.actions[:played]
    return AppGame(GameRecord(record.variant, record.deal, record.deck, actions, notes=notes, cards=cards, swaps=swaps))

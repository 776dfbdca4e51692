"""Deal numbers, and the shuffle that each one fixes. docs/reference/deals.md gives the arithmetic."""

import secrets
from typing import Any

import numpy as np

from solitaire_core.errors import check_whole
from solitaire_core.jit import rule
from solitaire_core.types import Array, Record

MAX_DEAL = 2**64 - 1
GAMMA = np.uint64(0x9E3779B97F4A7C15)


def check_deal(deal: object, name: str = "A deal") -> int:
    return check_whole(name, deal, 0, MAX_DEAL)


def check_seed(seed: object) -> int:
    """A seed for an agent or a sampler, taken from the system's entropy if it is None."""
    return secrets.randbits(64) if seed is None else check_deal(seed, "seed")


@rule
def mix(z: Any) -> Any:
    """SplitMix64's output function. From Python, call it on uint64 arrays."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@rule
def next_deal(deal: Any) -> Any:
    return mix(deal + GAMMA)


@rule
def below(bits: Any, bound: int) -> Any:
    """A number under `bound`, from 64 random bits."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@rule
def shuffle_seed(deal: Any, round_number: int) -> Any:
    """Where a round's shuffle starts. From Python, give it an array of deals."""
    return mix(mix(deal) + np.uint64(round_number))


@rule
def begin_shuffle(state: Record, round_number: int) -> None:
    """Start the shuffle of this round of the state's deal."""
    state.shuffle = shuffle_seed(state.deal, round_number)


@rule
def shuffle_up(state: Record, cards: Array, place: int) -> int:
    """Do the one step of the shuffle that settles `cards[place]`, and return that card."""
    state.shuffle += GAMMA
    # Unsigned, to spare the test for an index from the end.
    top = np.uint64(place)
    other = np.uint64(place + below(mix(state.shuffle), len(cards) - place))
    card: int = cards[other]
    cards[other] = cards[top]
    cards[top] = card
    return card


@rule
def bring_up(state: Record, cards: Array, place: int, card: int) -> None:
    """Like `shuffle_up`, but `card` comes. If it would have come anyway, the shuffle goes on just the same."""
    shuffle_up(state, cards, place)
    swap_up(cards, place, card)


@rule
def swap_up(cards: Array, place: int, card: int) -> None:
    """Swap `card`, which lies at `place` or later, into that place."""
    other = place
    while cards[other] != card:
        other += 1
    cards[other] = cards[place]
    cards[place] = card


def derive(seed: int, *parts: Any) -> Array:
    """Unrelated 64-bit numbers, one for each combination of a seed and whole numbers or arrays of them."""
    keys: Array = next_deal(np.array([seed], dtype=np.uint64))
    for part in parts:
        keys = next_deal(keys + np.asarray(part, dtype=np.uint64))
    return keys

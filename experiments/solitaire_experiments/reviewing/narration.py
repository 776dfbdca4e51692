"""A recorded game in words."""

from collections.abc import Iterator

from solitaire_core.positions.states import States, state_array, variant_of
from solitaire_experiments.storage.records import NO_MOVE, GameRecord, Step, replay


def describe_move(position: States, action: int, ending: str | None = None) -> str:
    variant = variant_of(position)
    if action == NO_MOVE:
        return f"The player {ending}, which loses the game"
    if not position.observe()[1][0, action]:
        return f'Action {action}, "{variant.game.names_of_actions[action]}", is illegal, which forfeits the game'
    return variant.narrator.describe(state_array(position), action)


def tell_move(record: GameRecord, position: States, action: int, cards: list[int] | None) -> list[str]:
    """The move in words, then what followed from it. `cards` are those that were turned at a real table."""
    words = [f"{describe_move(position, action, record.ending)}."]
    if action == NO_MOVE or not position.observe()[1][0, action]:
        return words
    narrate = record.variant.narrator.narrate
    state = state_array(position)
    return words + (narrate(state, action) if cards is None else narrate(state, action, cards))


def tell_step(record: GameRecord, step: Step) -> list[str]:
    return [] if step.before is None else tell_move(record, step.before, int(step.actions[0]), step.turned.get(0))


def scenes(record: GameRecord) -> Iterator[tuple[States, list[str]]]:
    """Each position, with the words for the move that led to it."""
    for number, step in enumerate(replay([record])):
        move, *events = tell_step(record, step) or [""]
        yield step.dealt, [f"{number}. {move}" if number else str(record), *events]

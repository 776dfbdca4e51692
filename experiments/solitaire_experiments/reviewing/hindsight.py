"""What the solver says of a lost game. IT SEES EVERY CARD, so it judges no move: the player could not know."""

from solitaire_agents.kit import kit_of
from solitaire_agents.solver import Solution, solve_state
from solitaire_core.positions.states import state_array
from solitaire_core.types import Json
from solitaire_experiments.reviewing.narration import describe_move
from solitaire_experiments.storage.records import GameRecord

_MAX_NODES = 20_000_000
_SOLVER = "The solver, which sees every card,"


def hindsight(record: GameRecord) -> Json | None:
    """The deal's `verdict`, the `fatal_move` after which it could not be won, and that in `words`."""
    if kit_of(record.variant.game).solver is None or record.cards is not None:  # A real table's unseen cards stay so.
        return None
    positions = list(record.positions())

    def solved(moves_played: int) -> Solution:
        return solve_state(record.variant.game, state_array(positions[moves_played]), _MAX_NODES)

    if (line := solved(0)).verdict != "winnable":
        words = (
            f"{_SOLVER} {'finds that no play wins' if line.verdict == 'unwinnable' else 'could not settle'} this deal."
        )
        return {"verdict": line.verdict, "fatal_move": None, "words": words}
    # A game that cannot be won stays so, which lets us halve the interval.
    winnable = 0
    lost = len(record.moves)
    while lost - winnable > 1:
        middle = (winnable + lost) // 2
        if (found := solved(middle)).verdict == "unknown":
            words = f"{_SOLVER} can win this deal. It was lost somewhere from move {winnable + 1} to move {lost}."
            return {"verdict": "winnable", "fatal_move": None, "words": words}
        winnable, lost, line = (middle, lost, found) if found.verdict == "winnable" else (winnable, middle, line)
    played, better = (
        describe_move(positions[winnable], action, record.ending)
        for action in (record.moves[winnable], line.actions[0])
    )
    words = f'{_SOLVER} can win this deal. It could not be won after move {lost} ("{played}").'
    words += f' A winning line went on with "{better}".'
    return {"verdict": "winnable", "fatal_move": lost, "words": words}

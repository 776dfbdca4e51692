"""What must follow from a Stormy afterstate, worked out by the rules so that the network need not learn them.

Without this, its largest errors were in bumps and battles that were already certain.
"""

from solitaire_core.intrinsics import copy_record, count_bits, lowest_bit
from solitaire_core.jit import routine, rule
from stormy_env.rules import hour_reached, move, movers, pending_sheet, standing_at
from stormy_env.state import DRAW, GO_NEXT, KEEP, MIDNIGHT, ORDER, TEAM_SIZE, TRADE, TRADE_MAJOR, TRADE_MINOR, State


@routine
def foresee(after: State, view: State) -> int:
    """Advance `view`, a copy of `after`, and return the set of characters who may trade before that point.

    During the placing, those with a card make their moves. During the upkeep, the round is played to its end.
    """
    traders = 0
    if after.phase == DRAW:
        _make_moves(view)
    else:
        traders = after.upkeep_due | (after.phase == TRADE) << after.trader
        _finish_upkeep(view, 0)
        if view.alive != after.alive and not view.won:
            fallen = after.alive & ~view.alive
            copy_record(view, after)
            _finish_upkeep(view, fallen)
    # Only distances on the clock matter, so turn it until the Dark is at midnight.
    for who in range(TEAM_SIZE):
        view.hour[who] += (MIDNIGHT - view.dark_hour) * (view.alive >> who & 1)
    view.dark_hour = MIDNIGHT
    return traders


@rule
def has_order_to_choose(after: State) -> bool:
    return after.phase != DRAW and count_bits(after.upkeep_due & movers(after)) > 1


@rule
def _foremost(state: State, characters: int) -> int:
    """Moving the foremost first clears the way, and so makes the fewest bumps."""
    first = lowest_bit(characters)
    for who in range(TEAM_SIZE):
        if characters >> who & 1 and state.hour[who] > state.hour[first]:
            first = who
    return int(first)


@rule
def _make_moves(view: State) -> None:
    left = movers(view)
    while left:
        who = _foremost(view, left)
        left &= ~(1 << who)
        major, minor, lost = pending_sheet(view, who)
        hour = hour_reached(view, who, lost)
        while hour < view.dark_hour and standing_at(view, hour):
            hour += 1
        view.major[who] = major
        view.minor[who] = minor
        view.hour[who] = hour
        view.held_major[who] = view.held_minor[who] = 0


@routine
def _finish_upkeep(view: State, spenders: int) -> None:
    """The `spenders` trade all that they can, and the others nothing."""
    while view.phase != DRAW and not view.over:
        who = view.trader
        action = KEEP
        if view.phase == ORDER:
            action = GO_NEXT + _foremost(view, view.upkeep_due)
        elif spenders >> who & 1:
            action = TRADE_MAJOR if view.major[who] >= view.minor[who] else TRADE_MINOR
        move(view, action)

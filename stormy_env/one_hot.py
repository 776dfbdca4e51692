"""The `one_hot` observation: `with_rules`, and then the same facts in forms that a network learns from sooner."""

import numpy as np

from solitaire_core.authoring import Field, Layout, Record, block_writer, rule, thermometer, write_bits
from stormy_env.observation import WITH_OPTIONS, observe_with_options
from stormy_env.rules import lead, pending_sheet
from stormy_env.state import MAJOR_GAIN, MINOR_GAIN, TEAM_SIZE, TRADE, State

CHARACTER_SIZE = 44
_write_character = block_writer(CHARACTER_SIZE)
_ONES = (1 << np.arange(16)) - 1  # Thermometer codes of numbers that are in range.
_DRAWN = _ONES[MAJOR_GAIN] | _ONES[MINOR_GAIN] << 4

LAYOUT = Layout(
    *WITH_OPTIONS.fields,
    Field(
        "characters",
        TEAM_SIZE * CHARACTER_SIZE,
        "by character: `alive`, `has_card`, `upkeep_due` and `trader`; then thermometers of the hour over 1 (11), "
        "the major (7), minor (4) and overflowing (4) tokens with this round's card, "
        "`card_major` (4), `card_minor` (4), and battle tokens in fours (6)",
    ),
    Field("lead_over", 32, "thermometer: `lead` is over -16, -15, ..."),
    Field("dark_hour_under", 11, "thermometer: the Dark's hour is under 12, 11, ..."),
    Field("to_wake", 13, "thermometer: the tokens that the Dark still needs to wake, in fours"),
)


@rule
def observe(state: State, seen: Record) -> None:
    observe_with_options(state, seen)
    for who in range(TEAM_SIZE):
        major, minor, lost = pending_sheet(state, who)
        bits = state.alive >> who & 1 | (state.has_card >> who & 1) << 1 | (state.upkeep_due >> who & 1) << 2
        bits |= ((state.phase == TRADE) & (state.trader == who)) << 3
        bits |= _ONES[np.uint8(state.hour[who])] >> 1 << 4
        bits |= _ONES[np.uint8(major)] << 15 | _ONES[np.uint8(minor)] << 22 | _ONES[np.uint8(lost)] << 26
        bits |= _DRAWN[np.uint8(state.card), who] << 30
        bits |= thermometer(state.battle_tokens[who] >> 2, 6) << 38
        _write_character(seen.characters, who, bits, 0)
    to_wake = 0 if state.awake else state.wake_at - state.dark_tokens - state.discards
    write_bits(seen.lead_over, thermometer(lead(state) + 16, 32))
    write_bits(seen.dark_hour_under, thermometer(12 - state.dark_hour, 11))
    write_bits(seen.to_wake, thermometer(to_wake + 3 >> 2, 13))

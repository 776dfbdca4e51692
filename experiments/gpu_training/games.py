"""A kit's rules and features, for many games at once, held in tensors."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from launch import Records, launch, on_host
from numba.core import cgutils

from solitaire_agents.kit import kit_of
from solitaire_agents.planning.choices import ANY_ACTION, MAX_CHOICES, Choices
from solitaire_agents.planning.features import INPUT_FIELDS
from solitaire_core.compiler.instructions import primitive
from solitaire_core.deals import mix, next_deal
from solitaire_core.intrinsics import copy_record, scratch_copy
from solitaire_core.jit import Array, kernel, rule
from solitaire_core.registry import Variant

_INPUTS = numba.from_dtype(np.dtype(INPUT_FIELDS, align=True))
_STATES_A_TASK = 256


class Listing(NamedTuple):
    """The choices of some positions. A position that is over, or whose cards are all known, has none."""

    afterstates: Records  # (positions, choices)
    counts: torch.Tensor
    is_known: torch.Tensor


@primitive
def _empty_list(_: Any) -> Any:
    """Room for a list of inputs, on the thread's own stack, which a GPU reaches far faster than an array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, context.get_data_type(_INPUTS))
        room.align = 16
        return room

    return _INPUTS(), emit


@rule
def _half_bits(value: Any) -> Any:
    """A number's bits in half precision, which Numba lacks."""
    bits = np.int64(np.float32(value).view(np.int32))
    return bits >> 16 & 0x8000 | max(0, (bits & 0x7FFFFFFF) - (112 << 23) + (1 << 12) >> 13)


class Games:
    def __init__(self, variant: Variant, draws: int, threads: int) -> None:
        kit = self.kit = kit_of(variant.game)
        game, features = kit.game, kit.need(kit.features, "value network")
        chance = kit.need(game.chance, "chance nodes")
        self.draws, self.input_width = min(draws, len(chance.card_names)), -(-features.size // 64) * 64
        self._pool = ThreadPoolExecutor(threads)
        start, reveal, cards_due, count_next, turn = (
            game.start,
            game.reveal,
            game.cards_due,
            chance.count_next,
            chance.turn,
        )
        list_choices, all_known, winning_action = kit.list_choices, kit.endgame.all_known, kit.endgame.winning_action
        write, write_context, size = features.write, features.write_context, features.size
        tries_every_card = self.draws == len(chance.card_names)

        @rule
        def restart(row: int, states: Array, blanks: Array, is_over: Array) -> None:
            if is_over[row]:
                blanks[row].deal = next_deal(blanks[row].deal)
                copy_record(states[row], blanks[row])
                start(states[row])

        @rule
        def deal(row: int, afterstates: Array, positions: Array, copies: Array) -> None:
            after = afterstates[row]
            turns = tries_every_card and cards_due(after)
            if turns:
                count_next(after, copies[row])
            else:
                copies[row, : positions.shape[1] if cards_due(after) else 1] = 1
            for draw in range(positions.shape[1]):
                state = scratch_copy(after)
                state.shuffle = mix(after.shuffle + np.uint64(1 + draw))
                state.over |= copies[row, draw] == 0
                if turns and not state.over:
                    turn(state, draw)
                reveal(state)
                copy_record(positions[row, draw], state)

        @rule
        def list_all(
            row: int, states: Array, afterstates: Array, plans: Array, summaries: Array, counts: Array
        ) -> None:
            state = scratch_copy(states[row])
            if not state.over:
                choices = Choices(afterstates[row], plans[row], plans[row], summaries[row])
                counts[row] = -1 if all_known(state) else list_choices(state, ANY_ACTION, choices)

        @rule
        def describe(row: int, afterstates: Array, inputs: Array) -> None:
            after, listed = scratch_copy(afterstates[row]), _empty_list()
            listed.count, listed.room = 0, size
            if not after.over:
                write_context(after, listed)
                write(after, listed)
            for place in range(listed.count):
                inputs[row, listed.index[place]] = _half_bits(listed.value[place])

        def solve(states: Array, memory: Any, wins: Array) -> None:
            for row in range(len(states)):
                wins[row] = winning_action(states[row], ANY_ACTION, memory) >= 0

        self._restart, self._deal, self._list, self._describe = restart, deal, list_all, describe
        self._solve = kernel(solve)

    def flag(self, states: Records, name: str) -> torch.Tensor:
        fields: Any = states.dtype.fields
        return states.data[..., fields[name][1]] != 0

    def restart(self, states: Records, blanks: Records, is_over: torch.Tensor) -> None:
        """Begin the next deal in place of each game that is over."""
        launch(self._restart, states, blanks, is_over)

    def deal(self, afterstates: Records) -> tuple[Records, torch.Tensor]:
        """For each afterstate, `draws` positions that may follow, in one long list, and their probabilities."""
        count = len(afterstates.data)
        positions = Records.zeros(afterstates.dtype, count, self.draws)
        copies = torch.zeros(count, self.draws, dtype=torch.int64)
        launch(self._deal, afterstates, positions, copies)
        return Records(positions.data.flatten(0, 1), positions.dtype), copies / copies.sum(1, keepdim=True)

    def list_choices(self, positions: Records) -> Listing:
        count, room = len(positions.data), 2 * MAX_CHOICES if self.kit.choices else self.kit.game.num_actions
        afterstates = Records(torch.empty(count, room, positions.dtype.itemsize, dtype=torch.uint8), positions.dtype)
        plans, summaries = torch.empty(2, count, room, dtype=torch.int64)
        counts = torch.zeros(count, dtype=torch.int64)
        launch(self._list, positions, afterstates, plans, summaries, counts)
        return Listing(afterstates, counts.clamp(min=0), counts < 0)

    def inputs(self, afterstates: Records) -> torch.Tensor:
        """The network's inputs, padded with zeros to a width that a GPU likes."""
        inputs = torch.zeros(len(afterstates.data), self.input_width, dtype=torch.int16)
        launch(self._describe, afterstates, inputs)
        return inputs.view(torch.float16)

    def solve(self, positions: Records) -> torch.Tensor:
        """Whether each is won, with every card known. The search is too uneven for a GPU, so the CPU's cores do it."""
        states = on_host(positions)
        wins = np.zeros(len(states), np.float32)

        def solve_part(first: int) -> None:
            part = slice(first, first + _STATES_A_TASK)
            self._solve(states[part], self.kit.endgame.memory(), wins[part])

        list(self._pool.map(solve_part, range(0, len(states), _STATES_A_TASK)))
        return torch.tensor(wins)

"""The teacher plays many games in step. Each position's target is a mean over the cards that may come next."""

from typing import NamedTuple

import numpy as np
import torch
from launch import Records
from networks import TorchNetwork

from games import Games
from solitaire_core.deals import derive
from solitaire_core.jit import Array

SIBLINGS = 4
_TD_LAMBDA = 0.8
_BLUNDERS = 0.002  # The share of moves made at random, so that the network knows what follows poor play too.


class Lesson(NamedTuple):
    afterstates: torch.Tensor
    targets: torch.Tensor
    siblings: torch.Tensor  # (decisions, SIBLINGS): the best choices of some decisions,
    sibling_values: torch.Tensor  # and the teacher's values for them, or minus infinity where there are fewer


class SelfPlay:
    def __init__(self, games: Games, blanks: Array, seed: int, exploration: float) -> None:
        self._games, self._exploration, count = games, exploration, len(blanks)
        blanks["deal"] = derive(seed, np.arange(count))
        self._blanks = Records(torch.tensor(blanks.view(np.uint8).reshape(count, -1)), blanks.dtype)
        self._afterstates, self._rows = Records(self._blanks.data.clone(), blanks.dtype), torch.arange(count)
        self._is_new = torch.ones(count, dtype=torch.bool)
        self._chances, self._finished = torch.zeros(count), torch.zeros(2)

    def win_rate(self) -> float:
        """Of the games ended since the last call, with their luck taken out and what exploring gave up put back."""
        (wins, games), self._finished = self._finished.tolist(), torch.zeros(2)
        return float(wins / max(1, games))

    @torch.no_grad()
    def play(self, teacher: TorchNetwork, steps: int) -> Lesson:
        afterstates, targets, estimates, goes_on, siblings, values = map(
            torch.stack, zip(*(self._step(teacher) for _ in range(steps)), strict=True)
        )
        for step in reversed(range(steps - 1)):
            targets[step] += _TD_LAMBDA * goes_on[step] * (targets[step + 1] - estimates[step + 1])
        siblings, values = siblings.flatten(0, 1), values.flatten(0, 1)
        is_choice = (values >= 0).sum(1) > 1
        return Lesson(afterstates.flatten(0, 1), targets.flatten().clamp(0, 1), siblings[is_choice], values[is_choice])

    def _step(self, teacher: TorchNetwork) -> tuple[torch.Tensor, ...]:
        games, rows, afterstates = self._games, self._rows, self._afterstates
        games.restart(afterstates, self._blanks, self._is_new)
        estimates = teacher.log_odds(games.inputs(afterstates)).sigmoid()
        positions, probabilities = games.deal(afterstates)
        choices, counts, is_known = games.list_choices(positions)

        is_listed = torch.arange(max(SIBLINGS, int(counts.max()))) < counts[:, None]
        where = is_listed.nonzero(as_tuple=True)
        listed, values = choices.take(*where), torch.full(is_listed.shape, -torch.inf)
        guesses = teacher.log_odds(games.inputs(listed)).sigmoid()
        values[where] = torch.where(games.flag(listed, "over"), games.flag(listed, "won"), guesses)
        best = torch.where(counts > 0, values.amax(1), games.flag(positions, "won"))
        best[is_known] = games.solve(positions.take(is_known))
        targets = (best.view_as(probabilities) * probabilities).sum(1)

        taken = rows * games.draws + torch.multinomial(probabilities, 1)[:, 0]
        values, top = values[taken], best[taken, None]
        # The noise follows the spread of the game's result, so it fades where that is nearly settled.
        noise = self._exploration * 2 * (top * (1 - top)).sqrt() + 100 * (torch.rand_like(top) < _BLUNDERS)
        chosen = (values + noise * torch.rand_like(values)).argmax(1)
        self._afterstates = choices.take(taken, chosen)

        self._chances = torch.where(self._is_new, estimates, self._chances) + targets - estimates
        self._is_new = (counts[taken] == 0) | games.flag(self._afterstates, "over")
        self._finished += torch.stack([(self._chances * self._is_new).sum(), self._is_new.sum()])
        goes_on = ~self._is_new & (values[rows, chosen] >= top[:, 0])

        values, places = values.topk(SIBLINGS)
        siblings = choices.take(taken[:, None], places * (values >= 0))
        values[games.flag(siblings, "over")] = -torch.inf
        return afterstates.data, targets, estimates, goes_on, siblings.data, values

"""The teacher learns its own targets, and the students learn the teacher's choices."""

from collections.abc import Callable

import torch
from launch import Records
from networks import TorchNetwork
from self_play import SIBLINGS, Lesson
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from games import Games

# A student is also pressed to rank close choices as the teacher does, which matters more than their common level.
_TEMPERATURE, _RANKING_WEIGHT = 0.01, 0.1
_EARLY_AXES, _AXES_EVERY = (4, 16, 64, 256, 512), 1000


def recorded(work: Callable[[], None]) -> Callable[[], None]:
    """On a GPU, `work` as one graph. Launching its hundreds of small kernels singly would take ten times as long."""
    if not torch.cuda.is_available():
        return work
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        work()  # What is set up on first use cannot be recorded.
    with torch.cuda.graph(graph, stream=stream):
        work()
    return graph.replay


class Classroom:
    def __init__(self, games: Games, networks: list[TorchNetwork], batch_size: int) -> None:
        self._games, self._networks, self._updates = games, networks, 0
        # A graph reads and writes the same memory every time.
        self._inputs, self._targets = torch.zeros(batch_size, games.input_width).half(), torch.zeros(batch_size)
        self._sibling_values = torch.zeros(batch_size // 2, SIBLINGS)
        self._sibling_inputs = torch.zeros(self._sibling_values.numel(), games.input_width).half()
        self._rate, self._regrets = torch.zeros(()), torch.zeros(len(networks) - 1)
        self._update = recorded(self._descend)

    def study(self, lesson: Lesson, rate: float) -> list[float]:
        """One pass over a lesson. Returns the chance that each student's choice gives up, in the teacher's eyes."""
        games, state = self._games, self._games.kit.game.state
        self._rate.fill_(rate)
        self._regrets.zero_()
        batches = torch.randperm(len(lesson.targets)).view(-1, len(self._targets))
        for rows in batches:
            self._inputs[:] = games.inputs(Records(lesson.afterstates[rows], state))
            self._targets[:] = lesson.targets[rows]
            decisions = torch.randint(len(lesson.siblings), (len(self._sibling_values),))
            self._sibling_inputs[:] = games.inputs(Records(lesson.siblings[decisions].flatten(0, 1), state))
            self._sibling_values[:] = lesson.sibling_values[decisions]
            self._update()
            self._updates += 1
            if self._updates in _EARLY_AXES or self._updates % _AXES_EVERY == 0:
                for network in self._networks:
                    network.turn_axes()
        return (self._regrets / len(batches)).tolist()

    def _descend(self) -> None:
        (teacher, *students), values = self._networks, self._sibling_values
        teacher.descend(cross_entropy(teacher.log_odds(self._inputs), self._targets, reduction="sum"), self._rate)
        is_real, ranking = values >= 0, (values / _TEMPERATURE).softmax(1)
        for place, student in enumerate(students):
            log_odds = student.log_odds(self._sibling_inputs).view_as(values)
            guesses = log_odds.sigmoid().masked_fill(~is_real, -1)
            loss = cross_entropy(log_odds, values.clamp(min=0), is_real.float(), reduction="sum")
            loss = loss - _RANKING_WEIGHT * (ranking * (guesses / _TEMPERATURE).log_softmax(1)).sum()
            student.descend(loss, self._rate)
            self._regrets[place] += (values.amax(1) - values.gather(1, guesses.argmax(1, keepdim=True))[:, 0]).mean()

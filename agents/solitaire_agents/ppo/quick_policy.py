"""sb3-contrib's masked MLP policy, with the same weights and the same function, but quicker to train on a CPU.

Models are saved with the stock class, so they load without this module.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor

_MASKED = -1e8
_HAS_BFLOAT16 = bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


class QuickPolicy(MaskableActorCriticPolicy):
    _centre: Tensor | float = 0.0

    @contextmanager
    def centred_on(self, centre: Tensor) -> Iterator[None]:
        """Take `centre` off the observations, and make up for it in the first biases.

        The function is the same, but gradient steps on centred inputs learn it much sooner.
        """
        self._shift_biases(centre)
        self._centre = centre
        try:
            yield
        finally:
            self._shift_biases(-centre)
            self._centre = 0.0

    def _shift_biases(self, centre: Tensor) -> None:
        for network in (self.mlp_extractor.policy_net, self.mlp_extractor.value_net):
            first: Any = network[0]
            first.bias.data += first.weight.data @ centre

    def predict_values(self, obs: Any) -> Tensor:
        return super().predict_values(obs - self._centre)

    def _logits_and_values(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
        observations = observations - self._centre
        with torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16):
            for_actor, for_critic = self.mlp_extractor(observations.bfloat16() if _HAS_BFLOAT16 else observations)
            logits = self.action_net(for_actor)
        return torch.where(torch.as_tensor(masks).bool(), logits.float(), _MASKED), self.value_net(for_critic.float())

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self._logits_and_values(obs, action_masks)
        # The first action at which the running total reaches a draw from (0, total] has a chance above zero.
        totals = logits.softmax(1).cumsum(1)
        draws = (1 - torch.rand(len(totals), 1)) * totals[:, -1:]
        actions = logits.argmax(1, keepdim=True) if deterministic else torch.searchsorted(totals, draws)
        return actions[:, 0], values, logits.log_softmax(1).gather(1, actions)[:, 0]

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self._logits_and_values(obs, action_masks)
        log_chances = logits.log_softmax(1)
        entropy = -(logits.softmax(1) * log_chances).sum(1)
        return values, log_chances.gather(1, actions[:, None])[:, 0], entropy

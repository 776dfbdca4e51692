"""A set network on the `one_hot` observation: one token for each kind of card, and one small network for them all."""

import tempfile
from typing import Any

import torch
from torch import Tensor, nn

from solitaire_agents import Task
from solitaire_agents.baselines.common import ILLEGAL, TensorEnvs, Trainer
from solitaire_agents.baselines.torch_ppo import collect, ppo_losses
from solitaire_experiments import train

KINDS = 31
WIDTH = 16


class SetNetwork(nn.Module):
    def __init__(self, cards: slice, inputs: int, actions: int) -> None:
        super().__init__()
        self.cards = cards
        self.kinds = nn.Parameter(torch.randn(KINDS, WIDTH))
        self.token = nn.Linear((cards.stop - cards.start) // KINDS, WIDTH)
        self.head = nn.Sequential(nn.Linear(WIDTH + inputs, 64), nn.ReLU(), nn.Linear(64, 1 + actions))

    def evaluate(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        tokens = torch.unflatten(observations[:, self.cards], 1, (KINDS, -1))
        pooled = (self.token(tokens) + self.kinds).relu().mean(1)
        outputs = self.head(torch.cat([pooled, observations], 1))
        return outputs[:, 1:].masked_fill(~masks, ILLEGAL).log_softmax(1), outputs[:, 0]

    def forward(self, observations: Tensor, masks: Tensor) -> Tensor:
        return self.evaluate(observations, masks)[0]


def learn(task: Task, num_envs: int = 128, rollout_steps: int = 8) -> Any:
    envs = TensorEnvs(task, num_envs, shaping_half_life=1e6, final_shaping=0.3)  # They choose `one_hot`.
    network: Any = SetNetwork(task.slices["cards"], envs.observations.shape[1], envs.masks.shape[1])
    trainer = Trainer(task, network, "soap", learning_rate=4e-3, weight_decay=0.02)
    while task.steps + num_envs * rollout_steps <= task.budget:
        batch = collect(envs, network, rollout_steps, gae_lambda=0.6)
        log_probabilities, values = network.evaluate(batch.observations, batch.masks)
        losses = ppo_losses(log_probabilities, values, batch, clip_range=0.2)
        trainer.update(losses["policy_loss"] + 25 * losses["value_loss"] - 0.02 * losses["entropy"])
    return network


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run = train(learn, "Scoundrel-v0", 200_000, out=folder, settings={"eval_deals": 1000})
        print(f"Its mean score on dev is {run.curve[-1]['mean_score']:.0f}.")

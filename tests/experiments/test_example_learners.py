import runpy
from pathlib import Path

import numpy as np

from helpers import SCOUNDREL
from solitaire_experiments import evaluate

PPO = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "batch_ppo.py"))


def test_batch_ppos_gradient_is_that_of_its_loss():
    generator, rows = np.random.default_rng(0), np.arange(40)
    outputs, masks = generator.normal(size=(40, 6)), generator.random((40, 5)) < 0.5
    actions = generator.integers(5, size=40)
    masks[rows, actions] = True
    old_log_chances, advantages, returns = generator.normal([[-1], [0], [0]], 0.5, (3, 40))

    def loss(outputs):
        weights = np.exp(outputs[:, :-1]) * masks
        chances = weights / weights.sum(axis=1, keepdims=True)
        ratios, gains = chances[rows, actions] / np.exp(old_log_chances), (advantages - advantages.mean())
        clipped = ratios.clip(1 - PPO["CLIP_RANGE"], 1 + PPO["CLIP_RANGE"])
        entropy = -(chances * np.log(chances + ~masks)).sum()
        value_loss = ((outputs[:, -1] - returns) ** 2).sum() / 2
        objective = np.minimum(ratios * gains, clipped * gains).sum() / advantages.std()
        return PPO["VALUE_WEIGHT"] * value_loss - objective - PPO["ENTROPY_WEIGHT"] * entropy

    nudges = 1e-6 * np.eye(outputs.size).reshape(-1, *outputs.shape)
    measured = [(loss(outputs + nudge) - loss(outputs - nudge)) / 2e-6 for nudge in nudges]
    gradient = PPO["loss_gradient"](outputs, masks, actions, old_log_chances, advantages, returns)
    np.testing.assert_allclose(gradient.ravel(), measured, atol=1e-4)


def test_batch_ppo_soon_plays_legally_and_better_than_chance():
    results = evaluate({"ppo": PPO["train"](SCOUNDREL, 200_000), "random": "random"}, SCOUNDREL, "0:200", workers=1)
    assert not results["ppo"].illegal.any()
    assert results["ppo"].mean_score > results["random"].mean_score + 20

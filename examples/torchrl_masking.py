"""A masked policy in TorchRL, trained by policy gradient on the native batch."""

import gymnasium
import torch
from gymnasium.vector import AutoresetMode
from tensordict.nn import TensorDictModule
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor

from solitaire_core.wrappers import mask_in_observation


def main() -> None:
    batch = gymnasium.make_vec(
        "scoundrel_env:Scoundrel-v0",
        num_envs=64,
        reward="shaped",
        on_illegal="raise",
        autoreset_mode=AutoresetMode.DISABLED,  # TorchRL resets the games itself.
    )
    env = GymWrapper(mask_in_observation(batch, "torchrl"), categorical_action_encoding=True)
    network = MLP(env.observation_spec["observation"].shape[-1], env.action_spec.n, num_cells=[64])
    actor = ProbabilisticActor(
        TensorDictModule(network, ["observation"], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        default_interaction_type="random",
    )
    optimizer = torch.optim.Adam(actor.parameters(), 3e-3)
    for iteration in range(3):
        with torch.no_grad():
            steps = env.rollout(32, actor, break_when_any_done=False)
        rewards, ended = steps["next", "reward"][..., 0], steps["next", "done"][..., 0]
        returns = rewards.clone()
        for step in reversed(range(returns.shape[1] - 1)):
            returns[:, step] += returns[:, step + 1] * ~ended[:, step]
        loss = -(actor.get_dist(steps).log_prob(steps["action"]) * (returns - returns.mean())).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"Iteration {iteration}: {ended.sum()} games, mean shaped return {rewards.sum() / ended.sum():.2f}")
    env.close()


if __name__ == "__main__":
    main()

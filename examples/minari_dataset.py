"""Records the heuristic's games as a Minari dataset, reads them back, and replays one."""

import os
import tempfile

import gymnasium
import minari
import numpy as np

from solitaire_agents import make_agent

ENV_ID, DATASET_ID = "scoundrel_env:Scoundrel-v0", "scoundrel/heuristic-v0"


def record(deals: range) -> None:
    env = minari.DataCollector(gymnasium.make(ENV_ID), record_infos=True)
    agent = make_agent("heuristic", ENV_ID)
    for deal in deals:
        observation, info = env.reset(seed=deal)
        ended = False
        while not ended:
            action = agent.act(observation[None], info["action_mask"][None])[0]
            observation, _, terminated, truncated, info = env.step(action)
            ended = terminated or truncated
    env.create_dataset(
        DATASET_ID, eval_env=env.spec, algorithm_name="heuristic", description="Scoundrel by rules of thumb"
    )
    env.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = folder  # Leave this out to keep the dataset in ~/.minari.
        record(range(20))
        dataset = minari.load_dataset(DATASET_ID)
        wins = sum(episode.rewards.sum() for episode in dataset)
        print(f"Read back {dataset.total_episodes} games and {dataset.total_steps} steps, with {wins:.0f} wins")

        episode, env = dataset[7], dataset.recover_environment()
        replayed = [env.reset(seed=7)[0], *(env.step(action)[0] for action in episode.actions)]
        assert np.array_equal(replayed, episode.observations)
        assert episode.infos["action_mask"][np.arange(len(episode)), episode.actions].all()


if __name__ == "__main__":
    main()

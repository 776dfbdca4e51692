"""Films one game by the value agent with Gymnasium's RecordVideo: python record_video.py [FOLDER]"""

import sys
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.wrappers import RecordVideo

from solitaire_agents import make_agent

ENV_ID = "scoundrel_env:Scoundrel-v0"


def main(folder: str = "runs/videos") -> None:
    env: Any = RecordVideo(gymnasium.make(ENV_ID, render_mode="rgb_array"), folder)
    agent = make_agent("value", ENV_ID)
    observation, info = env.reset(seed=0)
    over = False
    while not over:
        observation, _, over, _, info = env.step(agent.act(observation[None], info["action_mask"][None])[0])
    env.close()
    print("Wrote", *Path(folder).glob("*.mp4"))


if __name__ == "__main__":
    main(*sys.argv[1:])

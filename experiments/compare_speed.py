"""docs/results/speed.md: this checkout's batch beside another's, in alternating turns of the same games.

python experiments/compare_speed.py OTHER_CHECKOUT [OBSERVATION]
"""

import subprocess
import sys
from pathlib import Path
from statistics import median

TURNS = 60
PLAYER = """
import sys, time, zlib, gymnasium
from solitaire_core import ActionSampler
envs = gymnasium.make_vec(sys.argv[1], 4096, **dict(zip(["observation"], sys.argv[2:])))
sample = ActionSampler(0)
info = envs.reset(seed=0)[1]
for _ in sys.stdin:
    seconds = 0
    for _ in range(100):
        actions = sample(info["action_mask"])
        began = time.thread_time()
        observations, *_, info = envs.step(actions)
        seconds += time.thread_time() - began
    print(seconds, zlib.crc32(info["action_mask"]), flush=True)
"""


def main(other: str, *observation: str) -> None:
    for env_id in ("scoundrel_env:Scoundrel-v0", "scoundrel_env:ScoundrelClassic-v0", "stormy_env:Stormy-v0"):
        players = [
            subprocess.Popen([sys.executable, "-c", PLAYER, env_id, *more], cwd=folder, stdin=-1, stdout=-1, text=True)
            for folder, more in ((Path(__file__).parents[1], observation), (other, ()))
        ]
        turns = [[take_turn(player) for player in players] for _ in range(TURNS)]
        if any(ours[1] != theirs[1] for ours, theirs in turns):
            sys.exit("The two did not play the same games.")
        ratio = median(float(theirs[0]) / float(ours[0]) for ours, theirs in turns)
        print(f"{env_id}: {ratio:.2f} times as fast")
        for player in players:
            player.communicate()


def take_turn(player: "subprocess.Popen[str]") -> list[str]:
    print(file=player.stdin, flush=True)
    return next(player.stdout or iter([""])).split()


if __name__ == "__main__":
    main(*sys.argv[1:])

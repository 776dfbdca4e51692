"""What a user waits for in `train` and `review`, here and in a checkout of another release. It needs Linux or macOS.

python experiments/compare_waiting.py OTHER_CHECKOUT
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parents[1]
TRAIN = "train --env Scoundrel-v0 --algo torch-ppo --out run --steps"
REVIEW = "review --env Scoundrel-v0 --agent heuristic --json --deals"


def timed(checkout: Path, command: str) -> tuple[float, float, float]:
    """Its seconds on the clock and of CPU, and a figure: the seconds of learning, or the points lost a game."""
    roots = os.pathsep.join(str(checkout / root) for root in (".", "agents", "experiments"))
    with tempfile.TemporaryDirectory() as folder:
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        began = time.monotonic()
        arguments = [sys.executable, "-m", "solitaire_app", *command.split()]
        environment = os.environ | {"PYTHONPATH": roots}
        printed = subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True).stdout
        seconds = time.monotonic() - began
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
        if command.startswith("review"):
            return seconds, cpu, 100 * json.loads(printed)["lost_per_game"]
        curve = json.loads(Path(folder, "run", "curve.json").read_text())
        return seconds, cpu, curve["points"][-1]["cpu_seconds"]


def main(other: Path) -> None:
    checkouts = {"other": other, "here": HERE}
    for checkout in checkouts.values():  # Compile first.
        timed(checkout, f"{TRAIN} 5000 --set evaluations=1 --set eval_deals=9")
        timed(checkout, f"{REVIEW} 0:9")
    for command in (f"{REVIEW} 1100000:1100200", f"{TRAIN} 200000", f"{TRAIN} 1000000"):
        for name, checkout in checkouts.items():
            seconds, cpu, figure = timed(checkout, command)
            print(
                f"{command}, {name}: {seconds:.1f} s on the clock, {cpu:.1f} s of CPU, figure {figure:.3f}", flush=True
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

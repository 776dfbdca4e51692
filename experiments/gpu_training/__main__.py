"""Trains a large value network by TD on a GPU, and small ones to choose as it does. See docs/training.md."""

import argparse
import json
import os
import shlex
import sys
import time
from pathlib import Path

import numpy as np
import torch
from classroom import Classroom
from networks import TorchNetwork
from self_play import SelfPlay

from games import Games
from solitaire_agents.value.network import grow, random_network
from solitaire_agents.value.weights_file import ValueModel, find_model, pack_model
from solitaire_core.registry import find_variant

_STEPS_A_ROUND = 16
_WARM_UP_SHARE = 0.02
_OTHER_RULES_SHARE = 1 / 16
_REPORTS = 40


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", required=True)
    parser.add_argument("--out", type=Path, required=True, help="a new folder, for a model of each size")
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--sizes", nargs="+", required=True, help="such as 1024x256 512x64, the teacher's first")
    parser.add_argument("--start-from", default="value-v0", help="a network no larger than any of the sizes")
    parser.add_argument("--draws", type=int, default=2, help="deals averaged in a target, or every card if enough")
    parser.add_argument("--exploration", type=float, default=0.1)
    parser.add_argument("--learning-rate", type=float, default=1.5e-3)
    parser.add_argument("--games", type=int, default=32_768, help="played at once")
    parser.add_argument("--batch-size", type=int, default=8192)
    parser.add_argument("--other-rules", type=json.loads, default=[], help="a list of options, for a few of the games")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for solving endgames")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def main() -> None:
    args = read_arguments()
    args.out.mkdir(parents=True)
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_float32_matmul_precision("high")
    torch.manual_seed(args.seed)
    variant, generator = find_variant(args.env), np.random.default_rng(args.seed)
    games = Games(variant, args.draws, args.threads)
    kit, inputs = games.kit, games.kit.need(games.kit.features, "value network").size
    start, networks = find_model(args.start_from, variant).network, []
    for first, second in (size.split("x") for size in args.sizes):
        network = random_network(inputs, int(first), int(second), generator)
        grow(start, network, kit.symmetry.order if kit.symmetry else 1)
        networks.append(TorchNetwork(network, kit, games.input_width))
    blanks = variant.blank_states(args.games)
    for row in range(int(args.games * _OTHER_RULES_SHARE) if args.other_rules else 0):
        blanks[row] = find_variant(args.env, args.other_rules[row % len(args.other_rules)]).blank_states()[0]
    play, classroom = SelfPlay(games, blanks, args.seed, args.exploration), Classroom(games, networks, args.batch_size)
    play.play(networks[0], _STEPS_A_ROUND)  # Compiles, before the clock starts.

    command = shlex.join(["python", *("DIR" if word == str(args.out) else word for word in sys.argv)])
    began, done, positions, reports = time.monotonic(), 0.0, 0, 0
    while done < 1:
        lesson = play.play(networks[0], _STEPS_A_ROUND)
        rate = args.learning_rate * min(0.02 + done / _WARM_UP_SHARE, 1 - done)
        regrets = classroom.study(lesson, rate)
        done, positions = (time.monotonic() - began) / 60 / args.minutes, positions + len(lesson.targets)
        if done * _REPORTS >= reports + 1:
            reports = int(done * _REPORTS)
            lost = " ".join(f"{100 * regret:.4f}" for regret in regrets)
            print(f"{done:4.0%} {positions:,} positions, wins {play.win_rate():.2%}, students lose {lost}", flush=True)
            notes = {"command": command, "seed": args.seed, "positions": positions}
            for size, network in zip(args.sizes, networks, strict=True):
                (args.out / f"{size}.npz").write_bytes(pack_model(ValueModel(network.network(), variant, True, notes)))


if __name__ == "__main__":
    main()

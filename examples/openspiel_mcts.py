"""OpenSpiel checks each id, and then its own MCTS plays them."""

import numpy as np
import pyspiel
from open_spiel.python.algorithms import mcts

from solitaire_core.bridges.openspiel import register


def main() -> None:
    generator = np.random.RandomState(0)
    # Random rollouts next to never win, so MCTS plays badly. The last game shows how to give rule options.
    for name in (
        register("Scoundrel-v0"),
        register("ScoundrelClassic-v0"),
        register("Stormy-v0"),
        register("Scoundrel-v0", start_health=100),
    ):
        game = pyspiel.load_game(name)
        pyspiel.random_sim_test(game, num_sims=5, serialize=True, verbose=False)
        bot = mcts.MCTSBot(game, 1.0, 10, mcts.RandomRolloutEvaluator(1, generator), random_state=generator)
        state = game.new_initial_state()
        while not state.is_terminal():
            if state.is_chance_node():
                cards, chances = zip(*state.chance_outcomes(), strict=True)
                state.apply_action(generator.choice(cards, p=chances))
            else:
                state.apply_action(bot.step(state))
        print(f"{name}: MCTS ends with a return of {state.returns()[0]} after {len(state.history())} moves and cards")


if __name__ == "__main__":
    main()

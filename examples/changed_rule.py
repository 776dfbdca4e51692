"""Change one of Scoundrel's rules, and train a planner for the new game: here a skip costs two health.

Other commands find the game in this folder as `--env changed_rule:ScoundrelToll-v0`.
"""

from dataclasses import replace
from tempfile import TemporaryDirectory

import gymnasium

from solitaire_agents.kit import FeatureBank, Features, Kit, feature, register_kit
from solitaire_core.authoring import Record, SolitaireEnv, SolitaireVectorEnv, register_game, rule
from solitaire_experiments import evaluate, train

SKIP, TOLL, HIGHEST_CODE = 44, 2, 29
USUAL = gymnasium.make("scoundrel_env:Scoundrel-v0").get_wrapper_attr("game")
usual_move = USUAL.move


@rule
def move(state: Record, action: int) -> None:
    usual_move(state, action)
    if action == SKIP:
        state.health = max(1, state.health - TOLL)


GAME = replace(USUAL, move=move)


class TollEnv(SolitaireEnv):
    game = GAME


class TollVectorEnv(SolitaireVectorEnv):
    game = GAME


bank = FeatureBank()
HEALTH, MONSTERS, WEAPONS, POTIONS, HAS_DRUNK, HAS_SKIPPED = (bank.reserve() for _ in range(6))
HEALTH_IS, WEAPON_IS, LAST_SLAIN_IS = bank.reserve(31), bank.reserve(11), bank.reserve(16)
IN_ROOM, ROOM_SIZE_IS = bank.reserve(2 * HIGHEST_CODE + 1), bank.reserve(5)


@rule
def write_features(after: Record, inputs: Record) -> None:
    feature(inputs, HEALTH, after.health / 10)
    feature(inputs, MONSTERS, after.monsters_left / 64)
    feature(inputs, WEAPONS, after.weapons_left / 16)
    feature(inputs, POTIONS, after.potions_left / 16)
    feature(inputs, HAS_DRUNK, after.potion_used)
    feature(inputs, HAS_SKIPPED, after.just_skipped)
    feature(inputs, HEALTH_IS + min(after.health, 30), 1)
    feature(inputs, WEAPON_IS + after.weapon, 1)
    feature(inputs, LAST_SLAIN_IS + after.last_slain, 1)
    feature(inputs, ROOM_SIZE_IS + after.room_size, 1)
    for code in after.room[: after.room_size]:
        feature(inputs, IN_ROOM + HIGHEST_CODE + code, 1)


register_game("ScoundrelToll-v0", f"{__name__}:TollEnv", f"{__name__}:TollVectorEnv", max_episode_steps=500)
# A beginner never wins, so it learns from the score at first. Scores differ little, so it explores gently.
TD = {"score_scale": 60, "guided_steps": 1, "exploration": 0.02, "positions_per_round": 4096, "batch_size": 512}
register_kit(Kit(GAME, features=Features(bank.size, write_features), training={"td": TD}))

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        run = train("td", "ScoundrelToll-v0", steps=5_000_000, out=folder, settings={"evaluations": 1})
        print(evaluate([run.model, "random"], "ScoundrelToll-v0", "1000000:1002000"))

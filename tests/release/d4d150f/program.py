"""A user's program, written against release d4d150f. It uses the names that came with it, and prints what it finds.

It must never be edited to suit a change. program.json is what that release printed, in the unpacked stored.tar.xz.
"""

import hashlib
import json
import pickle

import gymnasium
import numpy as np
import toy_game
import toy_kit

from solitaire_agents import ChoiceList, list_choices, make_agent
from solitaire_agents.kit import FeatureBank, Features, Heuristic, Kit, Symmetry
from solitaire_agents.solver import solve
from solitaire_core import ActionSampler, LoadedGame, States, load_game
from solitaire_core.views import ViewReader
from solitaire_core.wrappers import as_text
from solitaire_experiments import (
    AgentResult,
    Comparison,
    GameReview,
    Mistake,
    Results,
    Review,
    evaluate,
    export_positions,
    review,
)

IDS = ["Scoundrel-v0", "ScoundrelClassic-v0", "Stormy-v0"]
found = {}


def digest(*arrays):
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()[:16]


def first(observations, masks):
    return masks.argmax(axis=1)


class Counting:
    def __init__(self, game, stride=1):
        self.actions, self.stride = len(game.action_names), stride

    def initial_memory(self, count):
        return np.zeros(count, int)

    def act_with_memory(self, observations, masks, memory, keys):
        return np.where(masks, (np.arange(self.actions) + memory[:, None]) % 7, -1).argmax(axis=1), memory + self.stride


for env_id in IDS:
    game = load_game(env_id)
    assert isinstance(game, LoadedGame)
    found[env_id, "game"] = [game.env_id, game.action_names, game.card_names, game.observation_space.shape]
    games, seen = game.deal(range(30), reveal=False), []
    while (chances := games.next_cards()).any():
        games.turn(chances.argmax(axis=1))
    for step in range(25):
        observations, masks = games.observe()
        seen += [observations, masks, games.move(ActionSampler(step)(masks)), games.next_cards()]
        games.reveal()
    joined = pickle.loads(pickle.dumps(States.join([games, game.deal([5, 2**64 - 1])])))
    joined[0] = joined[-1]
    found[env_id, "states"] = [digest(*seen, *joined.observe()), joined.view(0)]

    observations, masks = game.deal(range(20)).observe()
    views, fields = game.views(observations), game.fields(observations)
    found[env_id, "fields"] = [list(fields), digest(*fields.values(), game.states(views, keys=3).observe()[0])]
    choices = list_choices(game.sample_states(observations, keys=1), masks)
    assert isinstance(choices, ChoiceList)
    best = choices.best(choices.afterstates.observe()[0].sum(axis=1))
    found[env_id, "choices"] = [digest(choices.rows, choices.actions, best), choices.plan(3), len(choices.fields)]

    for name in ("table", "with_options"):
        batch = gymnasium.make_vec(env_id, 3, observation=name)
        found[env_id, name] = digest(batch.reset(seed=4)[0], load_game(env_id, observation=name).deal([4]).observe()[0])

    text, prompts = as_text(gymnasium.make(env_id)), []
    (prompt, info), over = text.reset(seed=7), False
    while not over:
        prompts.append(prompt)
        prompt, _, over, _, info = text.step(f"Move: {len(info['legal_moves'])}")
    found[env_id, "prompts"] = [digest([*prompts, prompt]), info["prompt_version"], info["unreadable"]]

    agents = {"first": first, "memory": Counting, "words": lambda prompt: "Move: 1", "heuristic": "heuristic"}
    results = evaluate(agents, env_id, range(12), seed=2, on_error="lose", calls=2, chunk=5)
    assert isinstance(results, Results) and isinstance(results["first"], AgentResult)
    comparison = results.compare("first", "heuristic")
    assert isinstance(comparison, Comparison)
    found[env_id, "evaluate"] = [
        {name: [each.agent_id, each.scores.tolist(), each.steps.tolist(), each.ci95] for name, each in results.items()},
        [comparison.difference, comparison.plain_ci95, comparison.score_difference],
        results["words"].transcripts[0][0]["move"],
    ]
    assert {"agent", "deal", "won", "score", "error", "unreadable", "agent_id"} <= results.columns().keys()

    strong = evaluate(["value-v1", "search-v1"], env_id, range(6), budget=4, luck="value-v1")
    found[env_id, "networks"] = [[each.agent_id, each.judge, each.won.tolist()] for each in strong.values()]
    found[env_id, "rated"] = np.isnan(make_agent("value-v1", env_id).action_values(observations)).sum().item()

    reviewed = review("heuristic", env_id, range(3), judge="value-v1")
    assert isinstance(reviewed, Review) and isinstance(reviewed.mistakes[0], Mistake)
    one = reviewed.games[0]
    assert isinstance(one, GameReview) and reviewed.lost_per_game > reviewed.lost_per_move > 0
    assert len(one.chances) == len(one.luck) == len(one.kinds) == len(one.given_up) == len(one.best_actions)
    found[env_id, "review"] = [one.actions.tolist(), one.won, one.action_values.shape, round(float(one.chances[0]), 3)]
    found[env_id, "export"] = export_positions(f"{env_id}.npz", "heuristic", env_id, range(3))

batch = gymnasium.make_vec("Scoundrel-v0", 2, start_health=[5, 30])
found["rows"] = [batch.reset(seed=0)[0][:, 0].tolist(), batch.get_attr("start_health")]
position = load_game("Scoundrel-v0").deal([3]).view(0)
found["position"] = [solve("Scoundrel-v0", position=position).verdict, ViewReader(position).whole("health", 1, 99)]

kit = toy_kit.KIT
assert isinstance(kit, Kit) and isinstance(kit.features, Features) and isinstance(kit.heuristic, Heuristic)
turn = Symmetry(2, np.arange(10), np.arange(2), np.arange(35))
found["kit"] = [kit.features.size, kit.features.earlier_sizes, FeatureBank().reserve(3), turn.order, toy_game.BUST.name]
toys = evaluate(["heuristic", "value", "bust-small.npz"], "Bust-v0", range(40))
found["toy"] = [[each.agent_id, each.scores.tolist()] for each in toys.values()]

print(json.dumps({key if isinstance(key, str) else " ".join(key): value for key, value in found.items()}))

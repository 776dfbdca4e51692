import json
import shlex
from unittest import mock

import numpy as np
import pytest

from helpers import SCOUNDREL, STORMY, changed, python, refusal, run, succeeds, well_played
from solitaire_agents import make_agent
from solitaire_agents.model_files.npz import load_model
from solitaire_agents.stormy.symmetry import SYMMETRY
from solitaire_agents.value.td_trainer import Trainer
from solitaire_core import States, load_game
from solitaire_core.positions.states import state_array
from solitaire_core.registry import find_variant

pytestmark = pytest.mark.xdist_group("training")
TD = shlex.split(
    f"train --algo td --env {STORMY} --steps 30000 --set positions_per_round=2048 --set batch_size=512"
    " --set evaluations=4 --set eval_deals=50 --set checkpoint_seconds=0"
)


def curve_of(folder):
    return [{**point, "cpu_seconds": 0} for point in json.loads((folder / "curve.json").read_text())["points"]]


@pytest.mark.slow
def test_td_learns_scoundrel(here):
    settings = "--set positions_per_round=8192 --set batch_size=1024 --set evaluations=1 --set eval_deals=300"
    succeeds(*f"train --algo td --env {SCOUNDREL} --steps 1500000 {settings} --out run".split())
    (result,) = json.loads(
        succeeds("bench", "--env", SCOUNDREL, "--agent", "run/model.npz", "--deals", "20000:20500", "--json")
    )
    assert result["win_rate"] > 0.3


def test_a_stopped_td_run_resumes_to_the_same_weights(here, monkeypatch):
    succeeds(*TD, "--out", "whole")
    learn = Trainer.train_one_round

    def interrupted(self):
        if self._task.steps > 18_000:
            raise OSError("the machine went down")
        return learn(self)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train_one_round", interrupted)
        refusal(*TD, "--out", "parts")
    assert "goes on from" in run(*TD, "--out", "parts").err
    whole, parts = (load_model(here / name / "model.npz").network for name in ("whole", "parts"))
    assert all(map(np.array_equal, whole, parts))
    assert curve_of(here / "whole") == curve_of(here / "parts")


def test_a_run_records_itself_keeps_its_last_and_is_never_overwritten(here):
    succeeds(*TD, "--out", "run")
    about, points = (json.loads((here / "run" / name).read_text()) for name in ("run.json", "curve.json"))
    assert (about["version"], about["settings"]["batch_size"], about["versions"]["numpy"]) == (
        3,
        512,
        np.__version__,
    )
    (result,) = json.loads(
        succeeds("bench", "--env", STORMY, "--agent", "run/model.npz", "--deals", "1100000:1100050", "--json")
    )
    assert points["points"][-1]["steps"] == 30_000
    assert result["wins"] == points["points"][-1]["wins"]

    before = (here / "run" / "model.npz").read_bytes()
    assert "already holds a run" in refusal(*TD, "--out", "run")
    assert "seed is 0 there, not 1" in refusal(*TD, "--out", "run", "--resume", "--seed", 1)
    assert "holds no run" in refusal(*TD, "--out", ".")
    assert (here / "run" / "model.npz").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "learnin_rate=0.1"], "Did you mean 'learning_rate'"),
        (["--set", "gamma=2"], "from 0 to 1"),
        (["--set", "num_envs=65536", "--set", "n_steps=999"], "must be at most"),
        (["--steps", "0"], "steps must be"),
        (["--algo", "td", "--set", "start_from=gone.npz"], "no model file"),
        (["--algo", "td", "--set", "width=100"], "multiple of 64"),
        (["--algo", "td", "--set", "rival_weight=6"], "needs draws above 1"),
        (["--algo", "td", "--observation", "table"], "needs the full observation"),
        (["--algo", "dqn"], "Unknown algorithm"),
    ],
)
def test_a_wrong_setting_makes_no_folder(here, arguments, message):
    if "--algo" not in arguments:
        pytest.importorskip("sb3_contrib")
    assert message in refusal("train", "--env", SCOUNDREL, "--out", "run", *arguments)
    assert not (here / "run").exists()


def test_ppo_without_its_extra_says_what_to_install(here):
    code = """
import sys, helpers
sys.modules["sb3_contrib"] = None
print(helpers.refusal("train", "--env", "Stormy-v0", "--out", "run"))
"""
    assert "solitaire-gym[train]" in python(code, here)
    assert not (here / "run").exists()


@pytest.mark.slow
def test_td_gives_the_same_weights_on_any_number_of_threads(here):
    settings = "--set positions_per_round=9000 --set draws=2 --set rival_weight=6 --set evaluations=1"
    arguments = f"train --algo td --env {STORMY} --steps 40000 {settings}".split()
    for workers in (1, 3):
        succeeds(*arguments, "--set", "eval_deals=1100", "--workers", workers, "--out", f"on{workers}")
    assert all(map(np.array_equal, *(load_model(here / name / "model.npz").network for name in ("on1", "on3"))))
    assert curve_of(here / "on1") == curve_of(here / "on3")


def grown_from(start, env_id, width, *more):
    settings = f"--set start_from={start} --set width={width} --set learning_rate=0"
    succeeds(*changed(changed(TD, "--env", env_id, "--steps", 100), *settings.split(), *more, "--out", "run"))
    return "run/model.npz"


def test_a_network_starts_as_the_one_that_it_grows_from(here):
    observations = load_game(SCOUNDREL).deal(range(20)).observe()[0]
    names = grown_from("value", SCOUNDREL, 576), "value"
    grown, original = (make_agent(name, SCOUNDREL).action_values(observations) for name in names)
    np.testing.assert_allclose(grown, original, atol=1e-5)


def test_a_new_stormy_network_gives_the_mean_over_the_four_seatings(here):
    observations = well_played(STORMY)[0][::7].observe()[0]
    grown, original = (make_agent(name, STORMY) for name in (grown_from("value", STORMY, 512), "value"))
    original.model = original.model._replace(averages_symmetry=False)
    found, actions, log_odds = grown.action_values(observations), np.arange(12), []
    for _ in range(SYMMETRY.order):
        values = original.action_values(observations)[:, np.argsort(actions)].clip(1e-9, 1 - 1e-9)
        log_odds.append(np.log(values / (1 - values)))
        observations, actions = observations[:, SYMMETRY.observation], actions[SYMMETRY.actions]
    assert np.nanmax(np.std(log_odds, axis=0)) > 0.01
    errors = np.abs(found - 1 / (1 + np.exp(-np.mean(log_odds, axis=0))))
    assert np.nanquantile(errors, 0.95) < 1e-5  # In a few positions the features break a tie by seat.
    assert np.nanmax(errors) < 2e-3


@pytest.mark.filterwarnings("error")
def test_a_network_trained_across_rules_plays_any_without_a_warning(here):
    model = grown_from("value", STORMY, 448, "--set", "across_rules=true")
    assert make_agent(model, STORMY, options={"wake_at": 7, "ties": "dark_wins"}).caveat is None


def test_a_round_of_td_makes_room_for_the_batch_that_is_asked_for(here):
    succeeds(*f"train --algo td --env {STORMY} --steps 9 --set batch_size=10000 --set eval_deals=1 --out run".split())
    assert load_model(here / "run" / "model.npz").made_by["settings"]["batch_size"] == 10_000


@pytest.mark.slow
def test_one_draw_leaves_out_stormys_rivals(here):
    for name, more in (("implied", []), ("stated", ["--set", "rival_weight=0"])):
        succeeds(*TD, "--set", "draws=1", *more, "--out", name)
        succeeds(*TD, "--set", "draws=1", *more, "--out", name, "--resume")
    assert all(map(np.array_equal, *(load_model(here / run / "model.npz").network for run in ("implied", "stated"))))


@pytest.mark.slow
def test_search_targets_are_the_true_chances_in_the_last_rooms(here):
    assert "has none" in refusal(*TD, "--set", "search_targets=true", "--out", "run")
    with mock.patch.object(Trainer, "_gradient", autospec=True, side_effect=Trainer._gradient) as gradient:
        grown_from("value", SCOUNDREL, 512, "--set", "search_targets=true", "--steps", 20_000)
    played = gradient.call_args.args[1]
    rows = np.flatnonzero(np.isnan(played.estimates))
    games = States(find_variant(SCOUNDREL), played.afterstates[rows - 1])
    games.reveal()
    is_next = state_array(games)["drawn"] == played.afterstates["drawn"][rows]  # No forced room lies between.
    truth = np.nanmax(make_agent("search", SCOUNDREL).action_values(games[is_next].observe()[0]), axis=1)
    assert ((truth > 0) & (truth < 1)).any()
    np.testing.assert_allclose(played.targets[rows - 1][is_next], truth, atol=1e-6)

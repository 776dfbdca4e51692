"""Tracks, entries, their intervals, and `verify`."""

import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from helpers import ROOT, SCOUNDREL, refusal, run, succeeds
from solitaire_core import InputError, load_game
from solitaire_experiments import benchmark, load_entry, solve_deals, verify
from solitaire_experiments.benchmarking.entries import SHIPPED, write_seed_run
from solitaire_experiments.benchmarking.scoring import Scorer
from solitaire_experiments.benchmarking.verification import check_sources
from solitaire_experiments.reports.stats import difference_interval, difference_p_value, win_rate_interval
from solitaire_experiments.tracks import find_track

pytestmark = pytest.mark.xdist_group("benchmark")
ONLY = {"envs": ["Scoundrel-v0"], "seeds": 2}
POLICIES = ROOT / "experiments" / "policies"


def learn(task):
    bias = np.random.default_rng(task.seed).random(45)
    return lambda observations, masks: np.where(masks, bias, -1).argmax(axis=1)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return benchmark(learn, "model-free-1M", out=tmp_path_factory.mktemp("entry"), **ONLY)


@pytest.fixture
def entry(made, here):
    return load_entry(shutil.copytree(made.folder, here / "entry"))


def simulated(generator, rate, seed_spread, hardness):
    """Five seeds' wins. A seed's skill and a deal's hardness both shift the log-odds."""
    odds = np.log(rate / (1 - rate)) + seed_spread * generator.normal(size=(5, 1)) + hardness
    return (generator.logistic(size=odds.shape) < odds).astype(float)


@pytest.mark.parametrize(("seed_spread", "deal_spread"), [(0, 0), (0, 3), (0.07, 3), (0.3, 1)])
def test_intervals_cover_with_five_seeds(seed_spread, deal_spread):
    generator, covered = np.random.default_rng(0), []
    shifts = np.hypot(seed_spread, deal_spread) * generator.normal(size=10**6)
    truths = [np.mean(1 / (1 + (1 - rate) / rate * np.exp(-shifts))) for rate in (0.7, 0.6)]
    for _ in range(1000):
        hardness = deal_spread * generator.normal(size=1000)
        one, other = (simulated(generator, rate, seed_spread, hardness) for rate in (0.7, 0.6))
        (low, high), (least, most) = win_rate_interval(one), difference_interval(one, other)
        covered.append([low <= truths[0] <= high, least <= truths[0] - truths[1] <= most])
    # Where seeds do not differ at all, the least width that the deals allow is often more than is needed.
    assert all(0.935 < share < (0.985 if seed_spread else 0.995) for share in np.mean(covered, axis=0))


def test_seeds_that_agree_on_one_win_in_500_still_leave_the_deals_doubt():
    low, high = win_rate_interval(np.array([np.arange(500) == 3, np.arange(500) == 7], float))
    assert low < 0.001 and high > 0.008


def test_the_p_value_agrees_with_the_interval_and_is_rarely_small_by_chance():
    generator, small = np.random.default_rng(0), []
    for _ in range(100):
        hardness = generator.normal(size=300)
        one, same, other = (simulated(generator, rate, 0.1, hardness) for rate in (0.7, 0.7, 0.63))
        low, high = difference_interval(one, other)
        assert (difference_p_value(one, other) < 0.05) == (low > 0 or high < 0)
        small.append(difference_p_value(one, same) < 0.05)
    assert sum(small) <= 10


def test_an_entry_holds_its_runs_and_goes_on_from_them(entry):
    assert (entry.partial, len(entry.win_rates["Scoundrel-v0"]), entry.runs[0].scores.shape) == (True, 2, (20_000,))
    assert set(entry.curves()[0]) == {"env", "seed", "steps", "cpu_seconds", "win_rate", "mean_score", "regret"}
    assert "def learn(task)" in (entry.folder / "source.txt").read_text()
    kept, lost = sorted(entry.folder.glob("runs/*.npz"))
    stamp = kept.stat().st_mtime_ns
    lost.unlink()
    again = benchmark(learn, "model-free-1M", out=entry.folder, **ONLY)
    assert (kept.stat().st_mtime_ns, again.runs[1].scores.tolist()) == (stamp, entry.runs[1].scores.tolist())
    low, high = again.compare(entry)["Scoundrel-v0"].ci95
    assert low < 0 < high
    with pytest.raises(InputError, match="track is model-free-1M there"):
        benchmark(learn, "model-free-10M", out=entry.folder, **ONLY)


def test_tables_and_plots_keep_a_learners_name_as_text(entry, here):
    entry.learner = "my_50%&$"
    assert "my\\_50\\%\\&\\$ (partial) & 0 &" in entry.latex()
    for name, start in {"a.png": b"\x89PNG", "a.svg": b"<?xml", "a.pdf": b"%PDF"}.items():
        entry.plot(name)
        assert (here / name).read_bytes().startswith(start)
    with pytest.raises(InputError, match="kind of picture"):
        entry.plot("a.gif")


def test_a_curve_over_cpu_time_ends_at_the_means_of_its_seeds_last_points():
    entry = load_entry("alphazero", "open")
    last_points = [run.curve[-1] for run in entry.runs_on("Scoundrel-v0")]
    means = np.mean([(point["cpu_seconds"], point["win_rate"]) for point in last_points], axis=0)
    assert entry.plot(beside=[], x="cpu_seconds").axes[0].lines[0].get_xydata()[-1] == pytest.approx(means)


@pytest.mark.parametrize(
    ("learner", "track", "more", "message"),
    [
        (learn, "model-free-2M", {}, "Unknown track"),
        (learn, "open", {}, "fixes no budget"),
        (learn, "model-free-1M", {"steps": 5}, "fixes the budget"),
        (learn, "model-free-1M", {"envs": ["ScoundrelClassic-v0"]}, "Unknown id"),
        ("td", "model-free-1M", {}, "enters the track open"),
        (lambda task: task.game, "memory-10M", {}, "2 of 2 runs failed.*enters the track open"),
        (lambda task: "value", "model-free-1M", {}, "gives no game"),
        (lambda task: lambda observations, masks, game: 0, "model-free-1M", {}, "gives no game"),
    ],
)
@pytest.mark.slow
def test_a_track_holds_a_learner_to_its_terms(here, learner, track, more, message):
    with pytest.raises(InputError, match=message):
        benchmark(learner, track, out="entry", seeds=2, **more)


def test_verify_passes_an_honest_entry(entry):
    ran = run("verify", entry.folder)
    assert (ran.code, "holds, but it is partial" in ran.out) == (0, True)


def test_verify_fails_on_edits(entry):
    first, policy = entry.runs[0], next(entry.folder.glob("policies/*0.policy"))
    more_wins, more_points = first.outcomes.copy(), first.outcomes.copy()
    more_wins["won"][::500] = True
    more_points["scores"] += 1
    for change, message in [
        ({"outcomes": more_wins}, "gives other results"),
        ({"outcomes": more_points}, "gives other results"),
        ({"steps": 1_000_001}, "more than the budget"),
        ({"policy": "../runs/Scoundrel-v0-seed-0/model.policy"}, "not this run's file"),
        ({"policy": f"os:getcwd(a='/{first.policy}')"}, "not this run's file"),
        ({"sources": {"../../outside.py": ""}}, "outside the entry"),
    ]:
        write_seed_run(entry.folder, replace(first, **change))
        assert message in refusal("verify", entry.folder)
    with np.load(file := entry.folder / "runs" / "Scoundrel-v0-seed-0.npz") as arrays:
        np.savez(file, **{**arrays, "won": ~first.won})
    assert "have been edited" in refusal("verify", entry.folder)
    write_seed_run(entry.folder, first)
    for edited in (policy, entry.folder / "source.txt"):
        edited.write_bytes(edited.read_bytes() + b" ")
        assert f"{edited.name} is not the file" in refusal("verify", entry.folder)


@pytest.mark.parametrize(("key", "value"), [("track", "model-free-10M"), ("settings", {"rate": 1}), ("budget", 9)])
def test_runs_are_tied_to_their_entry(entry, key, value):
    for more in ({}, {"version": 1}):
        (entry.folder / "entry.json").write_text(json.dumps(entry.about | {key: value} | more))
        assert "made for another entry" in refusal("verify", entry.folder)


@pytest.mark.slow
def test_a_missing_or_cut_policy_is_made_again(entry):
    for file in entry.folder.rglob("*0.policy"):
        file.write_bytes(file.read_bytes()[:99])
    for file in (*entry.folder.glob("policies/*1.policy"), *entry.folder.glob("runs/*1/model.policy")):
        file.unlink()
    assert benchmark(learn, "model-free-1M", out=entry.folder, **ONLY).win_rates == entry.win_rates
    verify(entry.folder)


def test_entries_under_different_rules_are_not_compared():
    with pytest.raises(InputError, match="different rules"):
        load_entry("torch-ppo", "model-free-10M").compare(load_entry("torch-ppo", "new-rules-10M"))


@pytest.mark.slow
def test_verify_fails_on_a_policy_that_has_memorised_test(here):
    book = {}  # A learner cannot deal test, but its author can.
    for deal, solution in solve_deals(SCOUNDREL, range(1_000_000, 1_000_300), max_nodes=20_000).items():
        games = load_game(SCOUNDREL).deal([deal])
        for action in solution.actions:
            book[games.observe()[0].tobytes()] = action
            games.step([action])

    def cheat(task):
        return lambda seen, masks: [
            book.get(row.tobytes(), mask.argmax()) for row, mask in zip(seen, masks, strict=True)
        ]

    benchmark(cheat, "open", steps=1, out="entry", envs=["Scoundrel-v0"], seeds=1)
    with pytest.raises(InputError, match="may have memorised test"):
        verify("entry")


@pytest.mark.slow
def test_the_command_spreads_runs_over_workers_and_shows_the_shipped_entries(here):
    (here / "mine.py").write_text("def learn(task):\n    return lambda observations, masks: masks.argmax(axis=1)")
    out = succeeds(
        "benchmark", "./mine.py:learn", "--track", "model-free-1M", "--out", "entry", "--seeds", 1, "--workers", 2
    )
    assert all(name in out for name in ("mine (partial)", "pqn", "torch-ppo", "Stormy-v0"))
    assert {"curves.png", "table.tex"} <= {file.name for file in (here / "entry").iterdir()}


@pytest.mark.parametrize("file", sorted(SHIPPED.glob("*/*/entry.json")), ids=lambda file: "/".join(file.parts[-3:-1]))
def test_a_shipped_entry_is_small_and_holds_the_files_that_made_it(file):
    assert sum(each.stat().st_size for each in file.parent.rglob("*") if each.is_file()) < 500_000
    entry = load_entry(file.parent.name, file.parents[1].name)
    assert entry.runs and all(run.steps <= entry.budget for run in entry.runs)
    assert entry.terms.version == find_track(entry.track).version
    check_sources(entry)


@pytest.mark.slow
def test_a_learner_of_new_rules_trains_on_one_list_and_is_scored_on_another(here):
    def note_rules(task):
        envs = task.make_envs(32)
        np.save(here / "trained.npy", envs.reset(seed=0)[0][:, 112:])
        return lambda observations, masks: masks.argmax(axis=1)

    entry, track = benchmark(note_rules, "new-rules-10M", out="entry", **ONLY), find_track("new-rules-10M")
    scored = [load_game(SCOUNDREL, observation="with_rules", **each) for each in track.scoring_rules["Scoundrel-v0"]]
    trained = {row.tobytes() for row in np.load("trained.npy")}
    assert len(trained) == 16
    assert not trained & {game.deal([0]).observe()[0][0, 112:].tobytes() for game in scored}
    games = scored[3].deal(range(1_013_000, 1_014_000))
    while not games.over.all():
        games.step(games.observe()[1].argmax(axis=1))
    assert np.array_equal(entry.runs[0].scores[13_000:14_000], games.scores)
    verify("entry")


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(POLICIES.glob("*/*/*")), ids=lambda file: "/".join(file.parts[-3:]))
def test_a_shipped_entrys_first_policy_plays_as_it_was_scored(file):
    if file.suffix == ".onnx":
        pytest.importorskip("onnxruntime")
    entry = load_entry(file.parent.name, file.parents[1].name)
    (stored,) = (run for run in entry.runs if run.policy == file.name)
    assert hashlib.sha256(file.read_bytes()).hexdigest() == stored.policy_digest
    replayed = Scorer(str(file), entry.terms, stored.env).play_chunk(3000)
    assert np.mean(replayed["scores"] == stored.scores[3000:4000]) > 0.98  # Another CPU rounds differently.

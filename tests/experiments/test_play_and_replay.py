import json
from importlib.metadata import version

import gymnasium
import numpy as np
import pytest
from PIL import Image

from helpers import DATA, DECK, OUR_IDS, SCOUNDREL, STORMY, play_out, refusal, succeeds
from solitaire_agents.solver import solve

GAMES = [
    json.loads(line) for name in ("scoundrel", "stormy") for line in (DATA / f"{name}.jsonl").read_text().splitlines()
]


def record_of(game, **changes):
    record = {"format": "solitaire-gym-record", "version": 1, "env": game["env"], "options": game["options"]}
    return json.dumps(
        {**record, "deal": game["deal"], "actions": [step["action"] for step in game["steps"]], **changes}
    )


@pytest.mark.parametrize("game", GAMES, ids=lambda game: f"{game['env']}-{game['deal']}")
def test_a_replay_tells_what_happened_within_80_columns(here, game):
    (here / "game.json").write_text(record_of(game))
    story = succeeds("replay", "game.json", "--boards")
    assert f"{'Won' if game['won'] else 'Lost'}, score {game['score']}" in story
    assert story.isascii()
    assert max(map(len, story.splitlines())) <= 80
    for rule, words in {
        "bump": "is bumped",
        "second joker": "second joker",
        "second potion": "no effect",
    }.items():
        assert (words in story) == (rule in game["covers"])
    if game["env"] == "Stormy-v0":
        assert story.count(" falls.") - story.count("The Dark falls.") == game["final_view"]["characters"].count(None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 4}, "version 4, newer"),
        ({"format": "other"}, "not a record"),
        ({"actions": [30, 44]}, "Move 2 (actions[1]) is action 44, which is illegal"),
        ({"actions": [30, "x"]}, "Move 2 (actions[1]) must be a whole number"),
        ({"actions": [step["action"] for step in GAMES[0]["steps"]] + [0]}, "after the end"),
        ({"deal": -4}, '"deal" must be'),
        ({"deck": DECK}, "either"),
        ({"option": {"start_health": 5}}, "unknown key 'option'. Did you mean \"options\""),
        ({"rules": {"start_health": 5}}, '"start_health" belongs under "options"'),
        ({"max_health": 30}, '"max_health" belongs under "options"'),
        ({"forfeit": "yes"}, "true or false"),
        ({"env": "Chess-v0"}, "Unknown env id"),
        ({"options": {"start_health": [1]}}, "start_health must be"),
    ],
)
def test_a_bad_record_is_refused_with_the_place_and_the_reason(here, changes, message):
    (here / "game.json").write_text(record_of(GAMES[0], **changes))
    assert message in refusal("replay", "game.json")


def test_a_cut_off_record_is_refused(here):
    (here / "game.json").write_text(record_of(GAMES[0])[:-9])
    assert "damaged at line 1, column" in refusal("replay", "game.json")


@pytest.mark.parametrize("game", [GAMES[0], GAMES[-1]], ids=["Scoundrel", "Stormy"])
def test_a_gif_has_a_frame_for_each_position(here, game):
    (here / "game.json").write_text(record_of(game), "utf-16")
    succeeds("replay", "game.json", "--gif", "game.gif", "--png", "game.png", "--move", 4, "--scale", 0.5)
    with Image.open("game.gif") as gif, Image.open("game.png") as png:
        assert (gif.n_frames, png.size) == (5, (400, 256))


@pytest.mark.parametrize("env_id", OUR_IDS)
def test_every_move_changes_the_picture(env_id):
    env = gymnasium.make(env_id, render_mode="rgb_array")
    frames = [env.render() for _, _ in zip(play_out(env, 0), range(6), strict=False)]
    assert {(frame.shape, frame.dtype) for frame in frames} == {((512, 800, 3), np.dtype(np.uint8))}
    assert len({frame.tobytes() for frame in frames}) == len(frames)


def test_human_mode_prints_the_table_without_a_screen(monkeypatch, capsys):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setitem(__import__("sys").modules, "tkinter", None)
    gymnasium.make(SCOUNDREL, render_mode="human").reset(seed=0)
    assert "Health   20" in capsys.readouterr().out


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_a_game_can_be_finished_through_a_pipe(here, env_id):
    shown = succeeds("play", "--env", env_id, "--deal", 3, "--save", "game.json", typed="1\n" * 600)
    assert ", score " in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert "not over" not in succeeds("replay", "game.json")


def test_moves_are_offered_in_words_with_their_effect(here):
    top = ["8D", "KS", "2H", "3H"]
    shown = succeeds(
        "play",
        "--env",
        SCOUNDREL,
        "--deck",
        " ".join(top + [card for card in DECK if card not in top]),
        typed="2\n",
    )
    assert "Fight the king of spades with the 8: lose 5" in shown
    assert json.loads((here / "scoundrel-deck.json").read_text())["deck"][:4] == top


def test_nonsense_asks_again_and_undo_hint_save_and_resume_work(here):
    typed = "\nbanana\n99\n0\n²\nundo\nhelp\n1\n1\nundo\nhint\nsave my game.json\n"
    shown = succeeds("play", "--env", SCOUNDREL, "--deal", 2**64 - 1, typed=typed)
    assert shown.count("Not a choice") == 5
    assert "%* " in shown
    assert "--resume 'my game.json'" in shown
    assert "Move 2." in succeeds("play", "--resume", "my game.json", typed="1\nquit\n")
    assert len(json.loads((here / "my game.json").read_text())["actions"]) == 2
    assert "exists already" in refusal("play", "--env", STORMY, "--save", "my game.json")


def test_after_a_loss_the_solver_names_the_fatal_move(here):
    actions = [step["action"] for step in GAMES[0]["steps"]]
    fatal = next(
        count for count in range(99) if solve(SCOUNDREL, 4219, actions=actions[:count]).verdict == "unwinnable"
    )
    (here / "game.json").write_text(record_of(GAMES[0]))
    assert f"could not be won after move {fatal} " in " ".join(succeeds("play", "--resume", "game.json").split())
    assert "no play wins" in " ".join(succeeds("play", "--env", SCOUNDREL, "--deal", 76, typed="1\n" * 50).split())


@pytest.mark.parametrize("flag", ["--png", "--gif"])
@pytest.mark.posix
def test_a_picture_never_takes_the_place_of_a_record(here, flag):
    for name in ("game.json", "other.json"):
        (here / name).write_text(record_of(GAMES[0]))
    (here / f"link.{flag[2:]}").symlink_to("game.json")
    for name in ("game.json", "other.json", f"link.{flag[2:]}"):
        assert "Choose another name" in refusal("replay", "game.json", flag, name)
    assert {(here / name).read_text() for name in ("game.json", "other.json")} == {record_of(GAMES[0])}


def test_no_name_ends_play_and_a_users_own_keys_are_kept(here):
    (here / "game.json").write_text(record_of(GAMES[-1], actions=[], comment="mine"))
    typed = f"save {'x' * 300}\nsave a\0b\nsave game.json/inside\nsave {'y' * 250}\nsave ~old.json\n1\n"
    assert succeeds("play", "--resume", "game.json", typed=typed).count("Cannot write") == 3
    saved = json.loads((here / "~old.json").read_text())
    assert (len(saved["actions"]), saved["comment"]) == (1, "mine")


def test_solve_says_what_it_solved(here):
    actions = [step["action"] for step in GAMES[0]["steps"]]
    lines = []
    for played in (actions, actions[:-1]):
        (here / "game.json").write_text(record_of(GAMES[0], actions=played))
        lines.append(succeeds("solve", "--record", "game.json"))
    assert lines[0].startswith("4219 winnable ")
    assert lines[1] == f"4219 unwinnable  # after move {len(actions) - 1}\n"


def test_the_version_is_the_packages():
    assert succeeds("--version") == f"solitaire-gym {version('solitaire-gym')}\n"

import asyncio
import itertools
import json
import os
import threading
from contextlib import closing, nullcontext

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from helpers import DATA, DECK, SCOUNDREL, STORMY, succeeds
from solitaire_agents import make_agent
from solitaire_core import InputError
from solitaire_core.text.answers import read_typed
from solitaire_core.text.prompts import legal_moves
from solitaire_core.wrappers import as_text
from solitaire_experiments import evaluate

# After the 8D and two potions, the room is KS 5C 4H 9D: fight either monster in either way, equip, drink or skip.
TOP = ["8D", "2H", "3H", "KS", "5C", "4H", "9D"]
BARE_5, BARE_KING, ARMED_5, ARMED_KING, EQUIP, DRINK, SKIP = range(1, 8)


def armed(rest=1, **arguments):
    env = as_text(gymnasium.make(SCOUNDREL, **arguments))
    env.reset(options={"deck": TOP + [card for card in DECK if card not in TOP][::rest]})
    return env, [env.step(answer) for answer in ("take the 8D", "drink 2", "drink the 3 of hearts")][-1]


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        *(
            (answer, ARMED_KING)
            for answer in ("4", " 4.\n", "**4**", "(4)", "#4", "Move 4", "MOVE: 4", "`4`", "\\boxed{4}", '{"move": 4}')
        ),
        ("```\n4\n```", ARMED_KING),
        ("<answer>4</answer>", ARMED_KING),
        ("I choose option 4.", ARMED_KING),
        ("Move: 4. Fight the king of spades with the 8: lose 5", ARMED_KING),
        ("FIGHT THE KING OF SPADES WITH THE 8", ARMED_KING),
        ("fight KS with weapon", ARMED_KING),
        ("Fight the five of clubs bare-handed", BARE_5),
        ("Move 1 loses 5 health, and move 2 loses 13.\nSkipping is not worth it.\n\n**Move:** 6", DRINK),
        ("1. Fight the 5 of clubs barehanded: bad\n7. Skip the room: fine\n\n7", SKIP),
        ("<think>Move: 1? No.</think>\nSkip the room.", SKIP),
        ("## Move\n5", EQUIP),
        ("Move: 5\n\nThe 9 is a better weapon.\nThen I can fight the king.", EQUIP),
        ("6\n\nIt heals 4 health, and the king can wait.", DRINK),
        ("Move: 1\nWait, that hurts.\nMove: 3", ARMED_5),
        ("take the 9 of diamonds", EQUIP),
        ("**Fight the 5 of clubs barehanded: lose 5**.", BARE_5),
        ("Move: `Fight the 5 of clubs barehanded: lose 5`!", BARE_5),
        ("**Move: 4**.", ARMED_KING),
        ("**Fight the 5 of clubs barehanded**: lose 5", BARE_5),
        ("Move: 4 (fight the king of spades with the weapon)", ARMED_KING),
        ("Move: 4 - it costs only a little", ARMED_KING),
        ("Move: 4\nThis move is the safest.", ARMED_KING),
        ("**Move:**\n\n4", ARMED_KING),
        ('{"move": 4, "rejected": [{"move": 2}]}', ARMED_KING),
        ("<reasoning>\nMove: 1\n</reasoning>\n4", ARMED_KING),
        ("<answer>\nMove: 4\n</answer>", ARMED_KING),
        ("Move: 4\n<think>Move: 1</think>", ARMED_KING),
        ("Fight the king of spades without using the weapon", BARE_KING),
        ("Move: 4 (barehanded)", None),
        ("Move: 4 (fight the 5 of spades)", None),
        ("Move: 4 of hearts", None),
        ("Move: 4 is a mistake", None),
        ("Move: 4 and 5", None),
        ("Move: 4, 5", None),
        ("Move: 4\nWait, no. Final move: 6", None),
        ('[{"move": 1}, {"move": 2}]', None),
        ('{"move": 1, "move": 2}', None),
        ('{"move": 4, "rejected": [{"move": 2}', None),
        ('{"move": true}', None),
        ("Let me see:\n- Skip the room", None),
        ("1. The king is strong\n2.", None),
        ("I will skip, because the king is too strong.", None),
        *(
            (answer, None)
            for answer in ("", "banana", "0", "8", "-1", "1.5", "1 or 2", "1, 2", "1 2", "1\n2", "Move: N", "50%")
        ),
        ("fight the king", None),
        ("fight the queen barehanded", None),
        ("drink the 9 of hearts", None),
        ("1. Skip the room", None),
        ("Don't skip.", None),
        ("Not 7", None),
        ("Skip the room, or drink the 4 of hearts", None),
        ("Skip the room. Drink the 4 of hearts.", None),
        ("6. Drink the 4 of hearts: heal 4\n7. Skip the room", None),
        ("<think>Move: 2", None),
        ("9 " * 100_000, None),
    ],
    ids=lambda each: ascii(each)[:30],
)
def test_an_answer_is_read_as_meant_or_not_at_all(answer, number):
    (env, _), (twin, _) = armed(), armed()
    prompt, _, over, _, info = env.step(answer)
    assert (info["unreadable"], info["illegal_action"]) == (number is None, False)
    assert over if number is None else prompt == twin.step(str(number))[0]


@pytest.mark.parametrize("deal", range(3))
def test_every_legal_move_is_read_by_its_words_and_its_name(env_id, deal):
    env, plain = as_text(gymnasium.make(env_id)), gymnasium.make(env_id)
    (prompt, info), generator, over = env.reset(seed=deal), np.random.default_rng(deal), False
    plain.reset(seed=deal)
    while not over:
        assert prompt in env.observation_space
        place = generator.integers(len(info["legal_moves"]))
        action, words = np.flatnonzero(info["action_mask"])[place], info["legal_moves"][place]
        assert f"\n{place + 1}. {words}\n" in prompt
        forms = [
            words,
            f"Move: {place + 1}. {words}",
            f"Thinking.\nMove: {words.upper()}",
            env.unwrapped.game.names_of_actions[action],
        ]
        prompt, _, over, _, info = env.step(forms[generator.integers(len(forms))])
        plain.step(action)
        assert env.unwrapped.view() == plain.unwrapped.view()
    assert info["legal_moves"] == []


@pytest.mark.filterwarnings("ignore:.*unwrapped")
def test_gymnasiums_checker_passes(env_id):
    check_env(as_text(gymnasium.make(env_id)), skip_render_check=True)


def test_a_prompt_has_its_version_and_leaks_no_unseen_card():
    (_, (prompt, *_, info)), (_, (other, *_)) = armed(), armed(rest=-1)
    assert prompt == other
    assert f"Prompt version {info['prompt_version']}" in prompt


def test_an_unreadable_answer_follows_on_illegal():
    env, (prompt, *_) = armed(on_illegal="ignore")
    assert env.step("pass")[:4] == (prompt, 0, False, False)
    with pytest.raises(InputError, match="from 1 to 7"):
        armed(on_illegal="raise")[0].step("pass")


@pytest.mark.xdist_group("solver")
def test_a_judge_grades_each_move_by_the_chance_that_it_gave_up():
    judge = make_agent("value", STORMY)
    env, chances = as_text(gymnasium.make(STORMY), judge), judge.chances(gymnasium.make(STORMY).reset(seed=2)[0])
    for answer, chance in [*enumerate(chances.values(), 1), ("pass", 0)]:
        env.reset(seed=2)
        assert env.step(str(answer))[1] == pytest.approx(chance - max(chances.values()))


def test_a_text_function_is_an_agent_that_is_called_in_parallel_and_keeps_transcripts(here):
    together, opening = threading.Barrier(4, timeout=60), as_text(gymnasium.make(SCOUNDREL)).reset(seed=0)[0]

    calls = itertools.count()

    def model(prompt):
        if next(calls) < 4:
            together.wait()
        return "I give up." if prompt == opening else "Let me think.\n**Move: 1**"

    text, plain = evaluate(
        {"model": model, "plain": lambda _, masks: masks.argmax(axis=1)}, SCOUNDREL, range(4), records="games"
    ).values()
    assert (text.unreadable.tolist(), text.illegal.sum()) == ([True, False, False, False], 0)
    assert text.scores[1:].tolist() == plain.scores[1:].tolist()
    assert text.transcripts[0] == [{"prompt": opening, "answer": "I give up.", "move": None}]
    assert json.loads((here / "games" / "model" / "2.json").read_text())["transcript"] == text.transcripts[2]


def test_play_takes_moves_in_words(here):
    succeeds(
        "play",
        "--env",
        STORMY,
        "--deal",
        1,
        "--save",
        "game.json",
        typed="Discard it\ngive it to nobody in particular or Bruce\n",
    )
    assert json.loads((here / "game.json").read_text())["actions"] == [4]


def test_no_model_labelled_answer_is_misread():
    faults = []
    for case in json.loads((DATA / "answers.json").read_text("utf-8")):
        env, twin = (as_text(gymnasium.make(case["env"])) for _ in range(2))
        for each in (env, twin):
            each.reset(seed=case["deal"])
            for answer in case["before"]:
                each.step(answer)
        prompt, *_, info = env.step(case["answer"])
        is_right = (
            case["move"] is None or case["may_refuse"]
            if info["unreadable"]
            else case["move"] and prompt == twin.step(str(case["move"]))[0]
        )
        faults += [] if is_right else [case["answer"]]
    assert faults == []


@pytest.mark.parametrize(
    "text", ["{" * 500_000, '{"' * 400_000, "<answer>" * 100_000, "\\boxed{" * 100_000, " \n" * 400_000], ids=len
)
def test_an_endless_answer_is_unreadable(text):
    assert armed()[0].step(text)[4]["unreadable"]


@pytest.mark.parametrize(
    ("typed", "action"),
    [
        ("4", 24),
        ("#4", 24),
        ("move 4", 24),
        ("4. fight the king with the 8", 24),
        ("I'll attack the K♠ using my sword.", 24),
        ("4 of hearts", 37),
        ("4H", 37),
        ("4♥", 37),
        ("potion", 37),
        ("I will skip", 44),
        ("fight the king", None),
        ("don't skip", None),
        ("1 or 2", None),
        ("9", None),
        ("1. skip", None),
        ("", None),
    ],
)
def test_a_person_may_type_short_forms(typed, action):
    env = armed()[0].unwrapped
    assert read_typed(env.game, typed, legal_moves(env.game, env.copy_of_state())) == action


def test_an_unreadable_answer_is_asked_for_again_and_counted():
    env = as_text(gymnasium.make(SCOUNDREL), retries=1)
    opening, _ = env.reset(seed=7)
    again, reward, over, _, info = env.step("Move: 9")
    assert (again.startswith(opening), "there is no move 9" in again, reward, over, info["retries"]) == (
        True,
        True,
        0,
        False,
        1,
    )
    assert [env.step(answer)[2] for answer in ("Move: 3", "Hm", "Hm")] == [False, False, True]

    def slow_on_the_uptake(prompt):
        return "Move: 1" if "could not be read" in prompt else "The first, I think."

    patient, hasty = (evaluate({"model": slow_on_the_uptake}, SCOUNDREL, range(3), retries=count) for count in (2, 0))
    assert patient["model"].retries.tolist() == patient["model"].steps.tolist()
    assert (patient["model"].unreadable.sum(), hasty["model"].unreadable.sum()) == (0, 3)
    assert "Asked again" in str(patient)


class Paid:
    """Its line is down from the call that OUTAGE names."""

    def __init__(self):
        self.prompts = []

    def __call__(self, prompt):
        if len(self.prompts) >= int(os.environ["OUTAGE"]):
            raise ConnectionError("the line is down")
        self.prompts.append(prompt)
        return "Move: 1"


@pytest.mark.parametrize("on_error", ["raise", "lose"])
def test_no_answer_is_paid_for_twice(here, monkeypatch, on_error):
    def run(outage, **more):
        monkeypatch.setenv("OUTAGE", str(outage))
        models.append(Paid())
        return evaluate({"paid": models[-1]}, SCOUNDREL, range(5), calls=1, on_error=on_error, **more)["paid"]

    models = []
    whole, kept = run(999), {"checkpoint": "kept", "records": "games"}
    with pytest.raises(InputError, match="line is down") if on_error == "raise" else nullcontext():
        assert run(whole.steps.sum() - 2, **kept).errors.any()
    resumed = run(999, **kept)
    assert (len(models[-1].prompts), resumed.errors.sum(), resumed.caveat) == (2, 0, None)
    assert (resumed.scores.tolist(), resumed.transcripts) == (whole.scores.tolist(), whole.transcripts)
    assert not any("ended_by" in file.read_text() for file in here.glob("games/paid/*.json"))


@pytest.mark.parametrize("calls", [1, 4])
def test_asynchronous_models_work_inside_a_running_loop(calls):
    async def model(prompt):
        await asyncio.sleep(0)
        return "Move: 1"

    async def notebook():
        agents = {"async": model, "wrapped": lambda prompt: asyncio.run(model(prompt)), "plain": lambda prompt: "1"}
        return evaluate(agents, SCOUNDREL, range(3), calls=calls)

    assert len({tuple(result.scores) for result in asyncio.run(notebook()).values()}) == 1


@pytest.mark.parametrize(("env_id", "answer"), [(SCOUNDREL, "skip"), (STORMY, "discard")])
def test_the_table_observation_leaves_the_remembering_to_the_model(env_id, answer):
    def model(prompt):
        return "Move: 1" if "Turn 1." in prompt else answer

    env = as_text(gymnasium.make(env_id, observation="table"))
    (prompt, _), prompts, over = env.reset(seed=7), [], False
    first = env.unwrapped.view()
    while not over:
        prompts.append(prompt)
        prompt, _, over, _, _ = env.step(model(prompt))
        assert prompt in env.observation_space
    past, _, table = prompts[1].partition("## The table")
    assert (" ".join(first["room"]) if env_id == SCOUNDREL else "Discard the 3 of spades") in past
    assert not any(word in table for word in ("unseen", "in order", "What you know", "Discards:", "8S", "3S"))
    results = evaluate({"model": model}, env_id, [7], observation="table")
    assert [turn["prompt"] for turn in results["model"].transcripts[0]] == prompts
    assert (results.summary()[0]["observation"], results["model"].caveat) == ("table", None)


def test_async_vector_env_gives_the_right_prompts_or_refuses():
    makers = [lambda: as_text(gymnasium.make(SCOUNDREL))]
    with pytest.raises(ValueError, match="shared_memory=False"):
        gymnasium.vector.AsyncVectorEnv(makers)
    with closing(gymnasium.vector.AsyncVectorEnv(makers, shared_memory=False)) as envs:
        assert envs.reset(seed=7)[0] == (makers[0]().reset(seed=7)[0],)

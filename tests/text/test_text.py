import itertools
import json
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from helpers import DECK, SCOUNDREL, STORMY, succeeds
from solitaire_agents import make_agent
from solitaire_core import InputError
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
        ("4. Fight the king of spades with the 8: lose 5", ARMED_KING),
        ("FIGHT THE KING OF SPADES WITH THE 8", ARMED_KING),
        ("fight KS with weapon", ARMED_KING),
        ("I'll attack the K♠ using my sword.", ARMED_KING),
        ("Fight the five of clubs bare-handed", BARE_5),
        ("Move 1 loses 5 health, and move 2 loses 13.\nSkipping is not worth it.\n\n**Final answer:** 6", DRINK),
        ("1. Fight the 5 of clubs barehanded: bad\n7. Skip the room: fine\n\n7", SKIP),
        ("<think>Move: 1? No.</think>\nSkip the room.", SKIP),
        ("## Move\n5", EQUIP),
        ("Move: 5\n\nThe 9 is a better weapon.\nThen I can fight the king.", EQUIP),
        ("6\n\nIt heals 4 health, and the king can wait.", DRINK),
        ("Move: 1\nWait, that hurts.\nMove: 3", ARMED_5),
        ("I will skip, because the king is too strong.", SKIP),
        ("The best move is to drink the potion.", DRINK),
        ("take the 9 of diamonds", EQUIP),
        ("4 of hearts", DRINK),
        ("4H", DRINK),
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
            f"{place + 1}. {words}",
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

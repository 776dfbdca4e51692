"""The disk cache, and what importing costs."""

import gc

import numba
import pytest

from helpers import python
from solitaire_core.jit import kernel, rule

RULES = """
from solitaire_core.jit import rule
from numbers_used import GAIN

@rule
def gain(x):
    return x {} GAIN
"""
LOOP = """
from rules import gain
from solitaire_core.jit import kernel

def around(rule):
    def loop(x):
        return rule(x)
    return kernel(loop)

loop = around(gain)
print(loop(10), "hit" if loop.stats.cache_hits else "miss")
"""


def test_an_edit_in_another_file_misses_the_cache(tmp_path):
    def run(operator, gain):
        (tmp_path / "rules.py").write_text(RULES.format(operator))
        (tmp_path / "numbers_used.py").write_text(f"GAIN = {gain}")
        return python("import loop", tmp_path, PYTHONDONTWRITEBYTECODE="1").strip()

    (tmp_path / "loop.py").write_text(LOOP)
    assert [run("+", 2), run("+", 2), run("*", 2), run("*", 3)] == ["12 miss", "12 hit", "20 miss", "30 miss"]


@pytest.mark.parametrize(
    ("constants", "use"),
    [
        ("import enum\nclass GAIN(enum.IntEnum):\n    ONE = {}", "GAIN.ONE.value"),
        ("import enum\nGAIN = enum.IntEnum('GAIN', dict(ONE={})).ONE", "GAIN.value"),
        ("GAIN = slice(0, {})", "GAIN.stop"),
    ],
    ids=["class", "member", "slice"],
)
def test_any_kind_of_constant_counts(tmp_path, constants, use):
    (tmp_path / "loop.py").write_text(LOOP)
    (tmp_path / "rules.py").write_text(RULES.replace("{} GAIN", f"+ {use}"))
    for gain in (2, 3):
        (tmp_path / "numbers_used.py").write_text(constants.format(gain))
        assert python("import loop", tmp_path, PYTHONDONTWRITEBYTECODE="1").split() == [str(10 + gain), "miss"]


def test_each_signature_has_a_file_of_its_own_and_a_damaged_one_is_compiled_again(tmp_path):
    for name, text in {
        "loop": LOOP + "print(loop(0.5))",
        "rules": RULES.format("+"),
        "numbers_used": "GAIN = 2",
    }.items():
        (tmp_path / f"{name}.py").write_text(text)
    found = [python("import loop", tmp_path, NUMBA_CACHE_DIR=str(tmp_path))]
    emptied, cut = tmp_path.rglob("*.nbc")
    emptied.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    found += [python("import loop", tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [each.split() for each in found] == [["12", outcome, "2.5"] for outcome in ("miss", "miss", "hit")]


def test_a_rule_may_have_an_inner_function():
    @rule
    def twice_more(x, step):
        def more(y):
            return y + step

        return more(more(x))

    assert kernel(lambda x: twice_more(x, 3))(1) == 7


def test_even_a_failed_compile_leaves_numba_and_the_collector_as_they_were():
    before = numba.types.Function.get_call_type
    with pytest.raises(numba.TypingError):
        kernel(lambda x: x.no_such_field)(1)
    assert gc.isenabled()
    assert numba.types.Function.get_call_type is before


def test_a_games_kernels_are_found_by_the_next_process():
    code = """
import gymnasium
from solitaire_core.engine.rows import kernels_of
print(len(kernels_of(gymnasium.make("bust_game:Bust-v0").unwrapped.game).step_one.stats.cache_hits))
"""
    python(code, PYTHONHASHSEED="1")
    assert python(code, PYTHONHASHSEED="2").strip() == "1"


def test_a_game_runs_with_nowhere_to_cache():
    code = """
import tempfile, gymnasium, numba

def refuse(*arguments, **keywords):
    raise PermissionError("read-only file system")

tempfile.TemporaryFile = refuse  # How Numba finds out whether it can write in a folder.
env = gymnasium.make("bust_game:Bust-v0")
env.reset(seed=0)
from solitaire_core.engine.rows import kernels_of
print(env.step(0)[3], kernels_of(env.unwrapped.game).step_one.stats.cache_path)
"""
    assert python(code).split() == ["False", "None"]


def test_a_game_loads_no_torch_no_renderer_and_no_other_game():
    code = "import sys, gymnasium; gymnasium.make('stormy_env:Stormy-v0').reset(); print(*sys.modules)"
    assert not {"torch", "PIL", "stormy_env.render", "scoundrel_env", "solitaire_agents"} & set(python(code).split())


def test_help_loads_no_compiler():
    code = """
import sys
from solitaire_app.cli import app
app(["bench", "--help"], standalone_mode=False)
print("numba" in sys.modules)
"""
    assert python(code).split()[-1] == "False"

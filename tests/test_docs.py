import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium
import pytest

from helpers import COMMAND, DECK, ROOT, SCOUNDREL, STORMY, changed, succeeds
from solitaire_core import load_game

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(("env_id", "page"), [(SCOUNDREL, "scoundrel.md"), (STORMY, "stormy.md")])
def test_the_documented_layout_is_the_codes(env_id, page):
    layout = gymnasium.make(env_id).unwrapped.game.with_hidden_order.layout
    text = (ROOT / "docs" / "games" / page).read_text()
    assert layout.table() in text
    plain, one_hot = (load_game(env_id, observation=each).slices for each in ("with_rules", "one_hot"))
    for name in one_hot.keys() - plain.keys():
        assert f"| {one_hot[name].start}-{one_hot[name].stop - 1} | `{name}` |" in text


def test_the_citation_has_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()


MINE = """
def policy(observations, masks):
    return masks.argmax(axis=1)

def learn(task, learning_rate=0.1):
    return policy
"""
# The options that make a command small.
SMALL = {
    "train": "--steps 20000",
    "bench": "--deals 0:8",
    "benchmark": "--seeds 1 --workers 1",
    "sweep": "--workers 2",
    "speed": "--seconds 0.01",
    "web": "--port 0 --no-browser",
}


def shrink(text):
    text = re.sub(r'deals = ".*"', 'deals = "0:4"', text)
    text = re.sub(r"seed = \[.*?\]", "seed = 0", text)
    return re.sub(r"steps = [0-9_]+", "steps = 20000", text)


@pytest.fixture
def readers_folder(here):
    """The files that the pages take a reader to have."""
    Path("mine.py").write_text(MINE)
    Path("my-deck.txt").write_text(" ".join(DECK))
    succeeds("bench", "--env", SCOUNDREL, "--agent", "mine:policy", "--deals", "7:9", "--records", "records")
    Path("runs/games").mkdir(parents=True)
    shutil.copy(next(Path("records").iterdir()).rename("runs/games/mine") / "7.json", "scoundrel-7.json")
    shutil.copytree(ROOT / "examples", "examples")
    sys.path.insert(0, str(here))
    Path("experiments").mkdir()
    for file in (ROOT / "experiments").glob("*.toml"):
        Path("experiments", file.name).write_text(shrink(file.read_text()))


def run_command(line):
    program, name, *words = shlex.split(line.replace("$SLURM_ARRAY_TASK_ID", "0").partition(" > ")[0], comments=True)
    if program in ("pip", "make", "python"):
        return  # .ci/run makes the installs and the targets, and test_examples.py runs the scripts.
    assert program == "solitaire-gym"
    words = shlex.split(re.sub(r"--size \d+", "--size 64", shlex.join(words)))
    changes = SMALL.get(name, "").split()
    if name in ("review", "solve") and {"--agent", "--deals"} & set(words):
        changes += ["--deals", "0:4"]
    if name == "train" and "eval_deals" not in line:
        changes += ["--set", "eval_deals=4"]
    arguments = changed([name, *words], *changes)
    if name != "web":
        succeeds(*arguments)
        return
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline()
        server.kill()
    assert address.startswith("http://127.0.0.1")


@pytest.mark.libraries
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_and_the_commands_on_a_page_run(page, readers_folder):
    names = {"__name__": "__main__"}
    assert not re.search("^ +solitaire-gym ", page.read_text(), re.MULTILINE), "a command belongs in an sh block"
    for language, block in re.findall(r"```(python|sh|toml)\n(.*?)```", page.read_text(), re.DOTALL):
        if file := re.match(r"# (\w+\.(py|toml))\n", block):
            Path(file[1]).write_text(shrink(block))
        elif language == "python":
            exec(block, names)
        else:
            for line in re.findall("^[^#\n].*", block, re.MULTILINE):
                run_command(line)

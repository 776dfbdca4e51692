"""The package as users get it. Run by `make test-install`."""

import json
import shutil
import subprocess
import sys
import venv

import pytest

from helpers import ROOT

pytestmark = pytest.mark.install


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_base_install_benches_and_train_says_what_to_install(tmp_path, source):
    def run(program, *arguments, check=True):
        return subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True, check=check)

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv", with_pip=True)
    run(tmp_path / "venv/bin/pip", "install", package)
    command = tmp_path / "venv/bin/solitaire-gym"

    bench = run(command, "bench", "--env", "Scoundrel-v0", "--agent", "value", "--deals", "hard", "--json")
    (result,) = json.loads(bench.stdout)
    assert (result["games"], result["ceiling"]) == (1000, 1)
    assert "Compiling" in bench.stderr
    (tmp_path / "bust").mkdir()
    for name, copy in {"toy_game.py": "", "toy_kit.py": "", "toy_project.toml": "pyproject.toml"}.items():
        shutil.copy(ROOT / "tests" / name, tmp_path / "bust" / copy)
    run(tmp_path / "venv/bin/pip", "install", "./bust")
    run(command, "train", "--algo", "td", "--env", "Bust-v0", "--steps", "50000", "--out", "bust-run")
    assert "heuristic" in run(command, "bench", "--env", "Bust-v0").stdout
    train = run(command, "train", "--env", "Stormy-v0", "--out", "run", check=False)
    assert train.returncode == 2
    assert "solitaire-gym[train]" in train.stderr

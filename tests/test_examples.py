"""Every example that needs no Ray, against the real libraries. Run by `make examples`."""

import subprocess
import sys

import pytest

from helpers import ROOT

pytestmark = pytest.mark.libraries

# The first needs Ray. test_plug_ins.py plays the second's game, and test_docs.py trains the third.
ELSEWHERE = ("rllib_masking.py", "changed_rule.py", "q_learning.py")
EXAMPLES = [file for file in sorted((ROOT / "examples").glob("*.py")) if file.name not in ELSEWHERE]
EXAMPLES.append(ROOT / "experiments" / "calibration.py")
SHORTER = {"language_model.py": ["1"], "grpo.py": ["1"], "calibration.py": ["value", "100"]}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda file: file.name)
def test_an_example_runs(example, tmp_path):
    command = [sys.executable, example, *SHORTER.get(example.name, [])]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_notebook_runs(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    assert any(cell.get("outputs") for cell in notebook.cells)

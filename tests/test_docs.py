import re
import runpy
import tomllib

import gymnasium
import pytest

from helpers import ROOT, SCOUNDREL, STORMY

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(("env_id", "page"), [(SCOUNDREL, "scoundrel.md"), (STORMY, "stormy.md")])
def test_the_documented_layout_is_the_codes(env_id, page):
    layout = gymnasium.make(env_id).unwrapped.game.with_hidden_order.layout
    assert layout.table() in (ROOT / "docs" / page).read_text()


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "build_reference.py"))
    assert script["reference"]() == script["PAGE"].read_text("utf-8"), "run: python docs/build_reference.py"


def test_the_citation_has_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.xdist_group("solver")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_run(page, here):
    text = page.read_text()
    links = [link for link in re.findall(r"\]\(([^)#]+)", text) if not link.startswith("http")]
    assert [link for link in links if not (page.parent / link).exists()] == []
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        for library in re.findall(r"\b(?:sb3_contrib|jax|pyspiel|openenv)\b", example):
            pytest.importorskip(library)
        exec(example, {})

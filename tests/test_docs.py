import re
import runpy
import tomllib

import gymnasium
import pytest

from helpers import ROOT, SCOUNDREL, STORMY

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(("env_id", "page"), [(SCOUNDREL, "scoundrel.md"), (STORMY, "stormy.md")])
def test_the_documented_layout_is_the_codes(env_id, page):
    layout = gymnasium.make(env_id).unwrapped.game.with_hidden_order.layout
    assert layout.table() in (ROOT / "docs" / "games" / page).read_text()


def test_the_generated_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "build_reference.py"))
    for page, write in script["PAGES"].items():
        assert write() == page.read_text("utf-8"), "run: python docs/build_reference.py"


def test_the_citation_has_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor


@pytest.mark.libraries
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, here):
    names = {"__name__": "__main__"}
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(example, names)

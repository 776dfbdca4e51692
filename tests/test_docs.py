import re

import gymnasium
import pytest

from helpers import ROOT, SCOUNDREL, STORMY

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(("env_id", "page"), [(SCOUNDREL, "scoundrel.md"), (STORMY, "stormy.md")])
def test_the_documented_layout_is_the_codes(env_id, page):
    layout = gymnasium.make(env_id).unwrapped.game.with_hidden_order.layout
    assert layout.table() in (ROOT / "docs" / page).read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_run(page):
    text = page.read_text()
    links = [link for link in re.findall(r"\]\(([^)#]+)", text) if not link.startswith("http")]
    assert [link for link in links if not (page.parent / link).exists()] == []
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        if "sb3" in example:
            pytest.importorskip("sb3_contrib")
        exec(example, {})

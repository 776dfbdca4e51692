"""The manual as a site. `make docs` builds it."""

from typing import Any

project = "Solitaire Gym"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False
myst_heading_anchors = 3
default_role = "code"
add_module_names = False
python_use_unqualified_type_names = True
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
autodoc_mock_imports = ["jax", "openenv", "pyspiel", "fastapi", "pydantic"]

# Users get these from functions, so their constructors are internal.
NOT_CONSTRUCTED = {
    *("Agent", "AgentResult", "ChoiceList", "Comparison", "Difference", "Entry", "GameReview", "JaxEnv"),
    *("LoadedGame", "Mistake", "ProbeResults", "Probes", "Regret", "RegretDifference"),
    *("Results", "Review", "Run", "Solution", "States", "Task"),
}


def hide_constructor(app: Any, what: str, name: str, *details: Any) -> tuple[str, None] | None:
    return ("", None) if name.rpartition(".")[2] in NOT_CONSTRUCTED else None


def setup(app: Any) -> None:
    app.connect("autodoc-process-signature", hide_constructor)

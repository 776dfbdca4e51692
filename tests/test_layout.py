"""Imports run one way, between the packages and between the folders of each."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

from helpers import ROOT

LAYERS = {
    "solitaire_core": 0,
    "scoundrel_env": 1,
    "stormy_env": 1,
    "agents/solitaire_agents": 2,
    "experiments/solitaire_experiments": 3,
    "solitaire_app": 4,
}
ROOTS = {name.rpartition("/")[2]: ROOT / name for name in LAYERS}


def imports():
    """Each as the parts of the importing file's name and of the module's, within functions too."""
    for root in ROOTS.values():
        for file in (each for each in root.rglob("*.py") if "entries" not in each.parts):
            own = file.relative_to(root.parent).parts
            for node in ast.walk(ast.parse(file.read_text("utf-8"))):
                if isinstance(node, ast.ImportFrom):
                    yield from ((own, (*node.module.split("."), each.name)) for each in node.names)
                elif isinstance(node, ast.Import):
                    yield from ((own, tuple(each.name.split("."))) for each in node.names)


def is_folder(parts):
    return len(parts) > 1 and parts[0] in ROOTS and (ROOTS[parts[0]] / parts[1] / "__init__.py").exists()


def test_no_package_imports_one_above_or_beside_it():
    layer = {name.rpartition("/")[2]: number for name, number in LAYERS.items()}
    crossings = {(own[0], other[0]) for own, other in imports() if other[0] in layer and other[0] != own[0]}
    assert crossings
    assert not {(own, other) for own, other in crossings if layer[other] >= layer[own]}


def test_no_folders_import_each_other_even_through_a_third():
    graph = defaultdict(set)
    for own, other in imports():
        if is_folder(own) and is_folder(other) and own[:2] != other[:2]:
            graph[own[:2]].add(other[:2])
    assert len(list(TopologicalSorter(graph).static_order())) > 20  # It raises CycleError, with the folders.

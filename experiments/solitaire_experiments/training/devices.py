"""A device that is asked for must be there. Some libraries would go on without it, and say nothing."""

import importlib.util
import sys

from solitaire_agents.model_files.pickles import has_device
from solitaire_core.errors import InputError, quote


def find_device(name: object) -> str:
    """Call it once the learner is imported, since its library decides what a name means."""
    if not isinstance(name, str):
        raise InputError(f"A device is a name such as 'cuda', not {quote(name)}.")
    if name == "cpu" or _jax_has(name) or importlib.util.find_spec("torch") is None:
        return name
    if name == "auto":
        return "cuda" if has_device("cuda") else "cpu"
    if not has_device(name):
        raise InputError(f"There is no device {quote(name)} here that PyTorch can use.")
    return name


def _jax_has(name: str) -> bool:
    try:
        return "jax" in sys.modules and bool(sys.modules["jax"].devices(name.partition(":")[0]))
    except RuntimeError:
        return False

"""What a model file holds, in whichever format."""

from typing import Any, NamedTuple

from solitaire_agents.policies.preprocessing import Preprocessing
from solitaire_core.registry import Variant


class StoredPolicy(NamedTuple):
    policy: Any
    trained_for: Variant | None
    """A file from someone else's code need not say."""
    preprocessing: Preprocessing = ()

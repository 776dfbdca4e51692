"""An agent packed with all that a worker needs to build it, so that no disk has to be shared."""

import pickle
import site
import sys
import sysconfig
import tempfile
import uuid
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

import cloudpickle

from solitaire_agents import Agent
from solitaire_agents.factory import build_agent, is_model_file, model_agent
from solitaire_agents.policies import PolicyAgent, import_policy
from solitaire_core.errors import InputError
from solitaire_core.registry import Variant
from solitaire_core.states import deal_states

_KEPT_AGENTS = 8
_built: dict[str, Agent] = {}


@dataclass(frozen=True)
class PackedAgent:
    name: str
    variant: Variant
    seed: int
    budget: int | None
    content: bytes | None = field(repr=False)
    """A model file, or a pickled policy. Without it, the worker builds the agent from its name."""
    label: str = field(default_factory=lambda: uuid.uuid4().hex)

    def open(self) -> Agent:
        """The agent, built once in each process."""
        if self.label not in _built:
            self.keep(self._build())
        return _built[self.label]

    def keep(self, agent: Agent) -> None:
        if len(_built) >= _KEPT_AGENTS:
            del _built[next(iter(_built))]
        _built[self.label] = agent
        # One move loads the kernels, which would otherwise count as time spent playing.
        states = deal_states(self.variant, [0])
        observations, masks = states.observe()
        states.step(masks.argmax(axis=1) if isinstance(agent, PolicyAgent) else agent.act(observations, masks))

    def _build(self) -> Agent:
        if self.content is None:
            return build_agent(self.name, self.variant, self.seed, self.budget)
        if not is_model_file(self.name):
            return PolicyAgent(self.variant, self.seed, pickle.loads(self.content), self.name)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model").with_suffix(Path(self.name).suffix)
            path.write_bytes(self.content)
            return model_agent(path, self.name, self.variant, self.seed, self.budget)


def pack_agent(name: str, variant: Variant, seed: int, budget: int | None = None, travels: bool = False) -> PackedAgent:
    """Build an agent here, which checks it, and pack it. `travels` says that a worker may lack this disk."""
    agent = build_agent(name, variant, seed, budget)
    content = None
    if is_model_file(name):
        content = Path(name).read_bytes()
    elif travels and isinstance(agent, PolicyAgent):
        content = _pickle_policy(name)
    packed = PackedAgent(name, variant, seed, budget, content)
    packed.keep(agent)
    return packed


def _pickle_policy(name: str) -> bytes:
    """The function with the code of every module of the user's own that it refers to."""
    policy = import_policy(name)
    own = [module for module in list(sys.modules.values()) if _is_users_own(module)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(policy))
    except Exception as error:
        raise InputError(
            f"The policy {name} cannot be sent to Ray's workers, since it does not pickle: {error}"
        ) from error
    finally:
        for module in own:
            if module.__name__ in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.unregister_pickle_by_value(module)


@cache
def _installed_packages() -> set[str]:
    """Ours and the games', which every node has, even where they are installed as editable."""
    points = [point for kind in ("games", "kits") for point in entry_points(group=f"solitaire_gym.{kind}")]
    return {"__main__", "solitaire_core", "solitaire_experiments", *(each.module.partition(".")[0] for each in points)}


def _is_users_own(module: ModuleType) -> bool:
    file = getattr(module, "__dict__", {}).get("__file__")
    if (
        not isinstance(file, str)
        or module.__name__.partition(".")[0] in _installed_packages()
        or module.__name__ not in sys.modules
    ):
        return False
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return Path(file).is_absolute() and not file.startswith(installed)

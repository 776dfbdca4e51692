"""A live policy as a model file, which is held to one check: it must play the policy's moves over whole games."""

import copy
import io
import os
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.description import Description, describe
from solitaire_agents.factory import policy_agent, stored_agent
from solitaire_agents.model_files import npz
from solitaire_agents.model_files.files import ModelFile, pack_pickle, read_model_file, unpack_policy
from solitaire_agents.model_files.pickles import PolicyPickler, pickle_by_value
from solitaire_agents.policies.agent import is_sb3_model, make_policy, take_rows
from solitaire_agents.policies.networks import TorchNetwork, is_scoring_module, module_policy, unwrapped
from solitaire_agents.policies.preprocessing import Preprocessing
from solitaire_agents.users_code.generators import generators_kept, seed_generators
from solitaire_agents.users_code.importing import import_target
from solitaire_agents.users_code.watching import Watch
from solitaire_agents.value.agent import ValueAgent
from solitaire_core.deals import derive
from solitaire_core.engine.restrictions import NO_RESTRICTIONS, Restrictions, restricted
from solitaire_core.errors import InputError, quote
from solitaire_core.positions.states import deal_states
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Array, Json, Options, StrPath

_FIRST_DEAL = 3_000_000  # outside the named sets
_PICKLE_GAMES = 32
_ONNX_GAMES = 200
# Another library rounds differently, and may break a tie the other way. A game's symmetry makes many exact ties.
_TIE = 1e-4  # of the usual range of a position's legal scores
_SOFTMAX_TIE = 1e-6  # Logits this close may round to the same probability.
_NO_MOVE = -1
_FORFEIT = -2


class NotTheSamePolicy(InputError):
    """A file does not play as the policy that it was made from."""


@dataclass
class _ScoreKeeper(TorchNetwork):
    legal_scores: list[Array] = field(default_factory=list)
    """By step, a row for each game that is still going. NaN where an action is illegal."""

    def __call__(self, observations: Array, masks: Array, *memory: Any) -> list[Any]:
        outputs = super().__call__(observations, masks, *memory)
        self.legal_scores.append(np.where(masks, outputs[0], np.nan))
        return outputs


class Storer:
    """It makes the files of one policy as that is trained."""

    def __init__(self, name: str, modules: Iterable[str] = (), restrictions: Restrictions = NO_RESTRICTIONS) -> None:
        """A pickle holds the code of `modules` as well as the user's own. The policy plays under `restrictions`."""
        self._name = name
        self._modules = list(modules)
        self._restrictions = restrictions
        self._pickles_sb3_model = False
        self._exporter: Any = None

    def pack(self, policy: Any, variant: Variant, preprocessing: Preprocessing, notes: Json) -> ModelFile:
        """A copy of whatever a learner reports, as it is at this moment."""
        if isinstance(policy, str | os.PathLike):
            policy = str(policy)
            named = describe(policy)
            if preprocessing and not named.target:
                raise InputError(f"{quote(policy)} cannot carry what the wrappers did. Return the policy itself.")
            if named.file:
                return read_model_file(Path(named.file))
            if named.target:
                policy = make_policy(import_target(named.target), named.given, variant, named.arguments, 0)
        if type(policy) is ValueAgent:
            return ModelFile(".npz", npz.pack_model(policy.model._replace(made_by=policy.model.made_by or notes)))
        if is_sb3_model(policy) and not self._pickles_sb3_model:
            from solitaire_agents.model_files.sb3_zip import pack_sb3

            return ModelFile(".zip", pack_sb3(policy, variant, preprocessing, notes))
        return pack_pickle(_bare(policy), variant, preprocessing, self._modules)

    def pack_checked(
        self, policy: Any, variant: Variant, preprocessing: Preprocessing, notes: Json, is_final: bool
    ) -> ModelFile:
        """The same, shown to play the live policy's moves. Unless it `is_final`, the policy is left as it is."""
        model = self.pack(policy, variant, preprocessing, notes)
        moves = self._moves_without_users_files(model, variant)
        if isinstance(policy, str | os.PathLike) or model.suffix == ".npz":
            return model  # The first is no live policy, and the second's file is its arrays.
        if not is_final and self._changes_as_it_plays(model, variant):
            return model
        live = self._moves(lambda: policy_agent(policy, self._name, variant, 0, preprocessing=preprocessing))
        differing = _differing_games(moves, live)
        if not differing or self._is_erratic(model, variant, moves) or self._differs_only_in_ties(model, variant, live):
            return model
        if model.suffix == ".zip":  # The model has a `predict` of its own, which that format does not keep.
            self._pickles_sb3_model = True
            return self.pack_checked(policy, variant, preprocessing, notes, is_final)
        raise NotTheSamePolicy(
            f"A stored copy of the policy plays other moves than the policy itself, in {differing} of {len(live)} "
            "games. Some of its state does not survive pickling."
        )

    def to_onnx(self, model: ModelFile, variant: Variant) -> tuple[ModelFile, bytes] | None:
        """A network's `.onnx` file and its `weights.pt`. None if the policy is no network.

        Raises `NotTheSamePolicy` with the reason why one does not export.
        """
        if model.suffix not in (".policy", ".zip"):
            return None
        module, trained_for, preprocessing = unpack_policy(model, variant, to_cpu=True)
        if not is_scoring_module(module):
            return None
        import torch

        from solitaire_agents.model_files.onnx_export import Exporter

        self._exporter = self._exporter or Exporter()
        variant = trained_for or variant
        weights = io.BytesIO()
        torch.save(module.state_dict(), weights)
        try:
            exported = ModelFile(".onnx", self._exporter.export(module, variant, preprocessing))
            self._check_export(module, preprocessing, exported, variant)
        except Exception as error:
            cause = error if isinstance(error, InputError) else error.__cause__ or error
            raise NotTheSamePolicy(str(cause).strip().partition("\n")[0]) from error
        return exported, weights.getvalue()

    def agent(self, model: ModelFile, variant: Variant) -> Agent:
        description = Description("value" if model.suffix == ".npz" else "policy", self._name)
        with restricted(self._restrictions):
            return stored_agent(description, model, variant, 0)

    def _check_export(self, module: Any, preprocessing: Preprocessing, exported: ModelFile, variant: Variant) -> None:
        live, legal_scores = self._score_keeping_agent(module, preprocessing, variant)
        with generators_kept():
            seed_generators(0)
            untouched = random.random(), np.random.random()
            seed_generators(0)
            wanted = _play(live, _ONNX_GAMES, self._restrictions)
            if (random.random(), np.random.random()) != untouched:
                raise NotTheSamePolicy("it draws random numbers, which the graph would hold as constants")
        agent = self.agent(exported, variant)
        _play(agent, 1, self._restrictions)  # A graph may have taken a batch to be larger.
        found = _play(agent, _ONNX_GAMES, self._restrictions)
        if differing := _differing_beyond_ties(wanted, found, legal_scores):
            raise NotTheSamePolicy(f"the graph plays other moves than the module in {differing} of {_ONNX_GAMES} games")

    def _differs_only_in_ties(self, model: ModelFile, variant: Variant, live: Array) -> bool:
        """The live network may round differently: on a GPU, or where a library's `predict` ranks probabilities."""
        module, _, preprocessing = unpack_policy(model, variant, to_cpu=True)
        if not is_scoring_module(module):
            return False
        stored, legal_scores = self._score_keeping_agent(module, preprocessing, variant)
        least_tie = _SOFTMAX_TIE if model.suffix == ".zip" else 0.0
        return not _differing_beyond_ties(self._moves(lambda: stored), live, legal_scores, least_tie)

    def _score_keeping_agent(
        self, module: Any, preprocessing: Preprocessing, variant: Variant
    ) -> tuple[Agent, list[Array]]:
        """The list fills as the agent plays."""
        network = _ScoreKeeper(unwrapped(module))
        policy = replace(module_policy(module), network=network)
        return policy_agent(policy, self._name, variant, 0, preprocessing=preprocessing), network.legal_scores

    def _moves(self, make_agent: Callable[[], Agent]) -> Array:
        with generators_kept():
            seed_generators(0)
            return _play(make_agent(), _PICKLE_GAMES, self._restrictions)

    def _moves_without_users_files(self, model: ModelFile, variant: Variant) -> Array:
        with Watch() as watch:
            moves = self._moves(lambda: self.agent(model, variant))
        needed = [Path(str(module.__file__)) for module in watch.modules if module.__name__ != _home_of(variant)]
        if needed := [*needed, *watch.data_files]:
            raise NotTheSamePolicy(
                f"The policy imports or reads {needed[0].name} as it loads or plays, so a stored copy would change "
                "with that file. Import modules at the top of your file, and let the policy hold its data."
            )
        return moves

    def _changes_as_it_plays(self, model: ModelFile, variant: Variant) -> bool:
        """Such a policy is checked only at the end, since the check would change what is learned."""
        agent = self.agent(model, variant)
        policy = getattr(agent, "policy", agent)
        before = pickle_by_value(policy, "The policy", PolicyPickler)
        self._moves(lambda: agent)
        return pickle_by_value(policy, "The policy", PolicyPickler) != before

    def _is_erratic(self, model: ModelFile, variant: Variant, moves: Array) -> bool:
        """A policy that draws from the system's entropy does not even repeat itself."""
        return _differing_games(moves, self._moves(lambda: self.agent(model, variant))) > 0


def _home_of(variant: Variant) -> str:
    """The game may be the user's own too, and is needed to play at all."""
    return str(variant.env_class.__module__)


def _bare(policy: Any) -> Any:
    """Without what only training needs."""
    if is_scoring_module(policy):
        return unwrapped(policy)
    if not is_sb3_model(policy):
        return policy
    bare = copy.copy(policy)
    for name in ("env", "_vec_normalize_env", "replay_buffer", "rollout_buffer", "_logger"):
        setattr(bare, name, None)
    return bare


def _play(agent: Agent, count: int, restrictions: Restrictions) -> Array:
    """The moves of some games, by game and then by step."""
    games = deal_states(agent.variant, range(_FIRST_DEAL, _FIRST_DEAL + count))
    going = np.arange(count)
    moves = np.full((count, agent.variant.max_steps), _NO_MOVE, np.int8)
    with restricted(restrictions):
        memory = agent.new_memory(count)
    for step in range(agent.variant.max_steps):
        is_live = ~games.over
        if not is_live.any():
            break
        games = games[is_live]
        going = going[is_live]
        observations, masks = games.observe()
        with restricted(restrictions):
            actions, memory = agent.step(observations, masks, derive(0, going, step), take_rows(memory, is_live))
        # One format plays an illegal move where another plays none. Both forfeit.
        is_legal = (actions >= 0) & masks[np.arange(len(masks)), actions]
        moves[going, step] = np.where(is_legal, actions, _FORFEIT)
        games.step(np.where(is_legal, actions, masks.argmin(axis=1)))
    return moves


def _differing_games(moves: Array, others: Array) -> int:
    return int((moves != others).any(axis=1).sum())


def _differing_beyond_ties(wanted: Array, found: Array, legal_scores: list[Array], least_tie: float = 0.0) -> int:
    """The games whose first other move is one that the module itself scored lower."""
    scores = np.concatenate(legal_scores)
    ranges = np.fmax.reduce(scores, axis=1) - np.fmin.reduce(scores, axis=1)
    ranges = ranges[np.isfinite(ranges) & (ranges > 0)]
    tie = max(least_tie, _TIE * np.median(ranges) if len(ranges) else 0.0)
    differing = 0
    for game in np.flatnonzero((wanted != found).any(axis=1)):
        step = np.argmax(wanted[game] != found[game])
        row = np.count_nonzero(wanted[:game, step] != _NO_MOVE)
        actions = wanted[game, step], found[game, step]
        best, other = legal_scores[step][row, list(actions)]
        differing += _FORFEIT in actions or not best - other <= tie
    return differing


def export_onnx(
    module: Any, env_id: str, path: StrPath, *, options: Options | None = None, observation: str | None = None
) -> None:
    """Write a PyTorch module that scores the actions as an `.onnx` model file, as a run does.

    `options` and `observation` are those that it was trained with. The module is left as it is. If the file would not
    play the module's moves, `InputError` gives the reason, and nothing is written.
    """
    variant = find_variant(env_id, options, observation)
    if not is_scoring_module(module):
        raise InputError(f"export_onnx takes a PyTorch module whose forward scores the actions, not {quote(module)}.")
    if Path(path).suffix.lower() != ".onnx":
        raise InputError(f"The file's name must end in .onnx, and {path} does not.")
    storer = Storer(type(module).__name__)
    try:
        with generators_kept():
            exported = storer.to_onnx(storer.pack(module, variant, (), {}), variant)
    except NotTheSamePolicy as error:
        raise InputError(f"The module does not export to ONNX: {error}") from error
    assert exported is not None
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(exported[0].content)

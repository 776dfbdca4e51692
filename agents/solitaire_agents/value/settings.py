"""The settings of `train --algo td`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from solitaire_agents.kit import kit_of
from solitaire_agents.settings import MAX_ROLLOUT, MAX_STEPS, Settings, setting, share, whole_from
from solitaire_agents.value.network import WIDTHS
from solitaire_core.errors import InputError, check_flag, check_whole
from solitaire_core.registry import Variant


def _width(name: str, value: Any) -> int:
    if (width := check_whole(name, value, WIDTHS[0], WIDTHS[-1])) not in WIDTHS:
        raise InputError(f"width must be a multiple of {WIDTHS.step}, not {value}.")
    return width


def _name(_: str, value: Any) -> str | None:
    return None if value is None else str(value)


@dataclass
class TDSettings(Settings):
    positions_per_round: int = setting(16_384, whole_from(2, MAX_ROLLOUT), "afterstates played between two lessons")
    batch_size: int = setting(2048, whole_from(2, 2**20), "afterstates in a gradient step")
    n_epochs: int = setting(1, whole_from(1, 100), "passes over each round", before=1)
    learning_rate: float = setting(8e-3, share, "it falls linearly to zero")
    weight_decay: float = setting(0.01, share, "as a share of the learning rate")
    td_lambda: float = setting(0.5, share, "how much of the later errors a target takes in")
    exploration: float = setting(0.2, share, "the most noise added to a choice's value. Targets are corrected for it")
    guided_steps: int = setting(
        2_000_000,
        whole_from(1, MAX_STEPS),
        "a new player never wins, so for this long it also follows the shaped reward",
    )
    least_guidance: float = setting(0.0, share, "the share of that which stays, lest every move come to look lost")
    score_scale: int = setting(
        0, whole_from(0, 1000), "early on, a result is blurred by its score over about this many points", before=0
    )
    draws: int = setting(1, whole_from(1, 64), "above 1, each target is a mean over this many next cards", before=1)
    rival_weight: int = setting(
        0, whole_from(0, 1000), "with `draws`, the weight of an error in the gap between two close choices", before=0
    )
    exact_endgame: bool = setting(
        True, check_flag, "solve a game once every card left is known. Solved moves are not counted", before=False
    )
    search_targets: bool = setting(
        False,
        check_flag,
        "in Scoundrel's last rooms, take targets from the search that `value` makes there",
        before=False,
    )
    width: int = setting(128, _width, "the first layer's units, a multiple of 64 up to 1,024", before=256)
    start_from: str | None = setting(None, _name, "a network to go on from, such as `value-v0` or a file", before=None)
    across_rules: bool = setting(
        False, check_flag, "draw each game's rule options from a spread over all of them", before=False
    )

    @classmethod
    def make(cls, variant: Variant, usual: Mapping[str, Any], changes: Mapping[str, Any]) -> Self:
        made = super().make(variant, usual, changes)
        kit = kit_of(variant.game)
        kit.need(kit.features, "features for a value network")
        if made.across_rules:
            kit.need(kit.draw_rules, "spread of rules to train across")
        if variant.observation != "full":
            raise InputError("td plans on afterstates, so it needs the full observation. ppo takes any.")
        if "positions_per_round" not in changes:
            made.positions_per_round = max(made.positions_per_round, made.batch_size)
        if made.batch_size > made.positions_per_round:
            raise InputError(f"batch_size ({made.batch_size}) is more than a round gives ({made.positions_per_round}).")
        if made.draws > 1 and variant.game.chance is None:
            raise InputError(f"draws above 1 needs chance nodes, and {variant.game.name} has none.")
        if made.search_targets and kit is kit.without_last_rooms:
            raise InputError(f"search_targets needs a search of the last rooms, and {variant.game.name} has none.")
        if made.search_targets and made.draws > 1:
            raise InputError("search_targets needs draws=1.")
        if made.draws == 1:
            if changes.get("rival_weight"):
                raise InputError("rival_weight needs draws above 1, since a rival's target is a mean over next cards.")
            made.rival_weight = 0  # A game's default would be stored, and then refused on resuming.
        return made

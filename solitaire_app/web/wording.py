"""Games and rule options as a player is told them."""

import re

from solitaire_core.registry import Variant


def titles_of(variant: Variant) -> tuple[str, str]:
    return variant.markup.TITLES.get(variant.env_id, (variant.env_id, ""))


def label_of(variant: Variant, option: str) -> str:
    return variant.markup.OPTIONS.get(option, [option])[0]


def changes_words(variant: Variant) -> list[str]:
    """A difficulty's name, and each other changed option by its label."""
    levels = list[str]()
    changed = dict(variant.changes)
    for level, changes in variant.markup.difficulties(variant.own_options).items():
        if changes.keys() & changed.keys() and changes.items() <= variant.options.items():
            levels = [level.capitalize()]
            changed = {name: changed[name] for name in changed if name not in changes}
            break
    spelt = {"True": "yes", "False": "no", "None": "no limit"}
    return levels + [
        f"{label_of(variant, name)}: {spelt.get(str(value), str(value).replace('_', ' '))}"
        for name, value in changed.items()
    ]


def rules_words(variant: Variant) -> str:
    return ", ".join([titles_of(variant)[0], *changes_words(variant)])


def in_players_words(variant: Variant, message: str) -> str:
    """An error about rule options, with their labels for their names."""
    labelled = re.sub(
        r"\w+", lambda word: f'"{label_of(variant, word[0])}"' if word[0] in variant.options else word[0], message
    )
    return labelled.replace(", not None.", ", and cannot be left empty.")

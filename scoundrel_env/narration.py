"""Scoundrel's moves in words, read off the views before and after them."""

from scoundrel_env import wording
from scoundrel_env.env import SCOUNDREL as GAME
from scoundrel_env.render import text, value_of
from scoundrel_env.state import DRINK, EQUIP, SKIP, WITH_WEAPON
from scoundrel_env.view import potion_is_spent
from solitaire_core.authoring import Array, View, card_words, views_of_move

RULES = wording.RULES
house_rules = wording.house_rules
SYNONYMS = {
    r"\bbare[ -]?hand(ed|s)?\b|\bunarmed\b|\bfists?\b": "barehanded",
    r"\b(without( using)?( the| a| my)?|with no) weapon\b": "barehanded",
    r"\b(with|using|use) (the |my |a |your )?(weapon|sword|[0-9]+( of diamonds)?)\b|\barmed\b": "with weapon",
    r"\b(attack|kill|slay)\b": "fight",
    r"\b(pick up|wield|grab)\b": "equip",
    r"\b(flee|run away|run)\b": "skip",
    r"\bpotion\b": "drink",
}


def remembered(view: View) -> str:
    return f"The unseen cards, in no known order: {' '.join(view['unseen']) or 'none'}"


def on_table(view: View) -> str:
    return text(view, remembers=False)


def glance(view: View) -> str:
    return f"Room: {' '.join(view['room'])}. "


def describe(state: Array, action: int) -> str:
    before, after, _ = views_of_move(GAME, state, action)
    if action == SKIP:
        return f"Skip the room: its cards {wording.skip_words(before).fate}"
    (card,) = set(before["room"]) - set(after["room"])
    name = card_words(card)
    change = after["health"] - before["health"]
    if action < EQUIP:
        means = "barehanded" if action < WITH_WEAPON else f"with the {before['weapon']}"
        return f"Fight the {name} {means}: lose {-change or 'nothing'}" + (", and die" if after["health"] <= 0 else "")
    if action < DRINK:
        return f"Take the {name} as your weapon" + (f", dropping the {before['weapon']}" if before["weapon"] else "")
    if potion_is_spent(before):
        return f"Drink the {name}: no effect, as this room's second potion"
    return f"Drink the {name}: heal {change or 'nothing'}" + (" (health is capped)" if change < value_of(card) else "")


def narrate(state: Array, action: int, cards: list[int] | None = None) -> list[str]:
    before, after, dealt = views_of_move(GAME, state, action, cards)
    lines = []
    if after["health"] != before["health"]:
        lines.append(f"Health goes from {before['health']} to {after['health']}.")
    if dealt["room"] != after["room"]:
        which = "The last room" if dealt["cards_in_dungeon"] == 0 else "A new room"
        lines.append(f"{which}: {' '.join(dealt['room'])}.")
    if dealt["over"]:
        lines.append("You are out of the dungeon, alive." if dealt["won"] else "You die in the dungeon.")
    return lines

"""Scoundrel's moves in words, read off the views before and after them."""

from scoundrel_env.env import SCOUNDREL as GAME
from scoundrel_env.render import text, value_of
from scoundrel_env.state import DRINK, EQUIP, SKIP, WITH_WEAPON
from scoundrel_env.view import house_rule, potion_is_spent
from solitaire_core.authoring import Array, View, card_words, views_of_move

RULES = """\
Get through a dungeon of 44 cards alive. J is 11, Q 12, K 13 and A 14.
A room shows four cards. Play three, and the fourth stays for the next room.
  Monsters (C, S)  cost their value in health, less your weapon's if you use it.
  Weapons (D)      replace the one you hold. Once used, a weapon takes only
                   monsters weaker than its last (classic rules: or equal).
  Potions (H)      heal by their value, but only the first one in each room.
You may skip a full room, but never two in a row. It goes under the dungeon."""

SYNONYMS = {
    r"\bbare[ -]?hand(ed|s)?\b|\bunarmed\b|\bfists?\b": "barehanded",
    r"\b(without( using)?( the| a| my)?|with no) weapon\b": "barehanded",
    r"\b(with|using|use) (the |my |a |your )?(weapon|sword|[0-9]+( of diamonds)?)\b|\barmed\b": "with weapon",
    r"\b(attack|kill|slay)\b": "fight",
    r"\b(pick up|wield|grab)\b": "equip",
    r"\b(flee|run away|run)\b": "skip",
    r"\bpotion\b": "drink",
}

_HOUSE_RULES = {
    ("may_skip", False): "No room may be skipped.",
    ("one_potion_a_room", False): "Every potion heals, however many a room has.",
    ("skipped", "shuffled"): "A skipped room's four cards are shuffled before they go under the dungeon.",
    ("skipped", "shuffled_in"): "A skipped room is shuffled into the dungeon, so its cards may come straight back.",
}
_WHERE_SKIPPED = {
    "in_order": "go under the dungeon",
    "shuffled": "go under the dungeon, shuffled",
    "shuffled_in": "are shuffled into the dungeon",
}


def house_rules(view: View) -> str:
    changed = [
        each for each in view.get("house_rules", {}).items() if each[0] != "skipped" or house_rule(view, "may_skip")
    ]
    return "\n".join(_HOUSE_RULES[each] for each in changed)


def remembered(view: View) -> str:
    return f"The unseen cards, in no known order: {' '.join(view['unseen']) or 'none'}"


def on_table(view: View) -> str:
    return text(view, remembers=False)


def glance(view: View) -> str:
    return f"Room: {' '.join(view['room'])}. "


def describe(state: Array, action: int) -> str:
    before, after, _ = views_of_move(GAME, state, action)
    if action == SKIP:
        return f"Skip the room: its cards {_WHERE_SKIPPED[house_rule(before, 'skipped')]}"
    (card,) = set(before["room"]) - set(after["room"])
    name, change = card_words(card), after["health"] - before["health"]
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

"""One small test for each of Scoundrel's rules."""

from collections import Counter

import gymnasium
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import CLASSIC, DECK, RANKS, SCOUNDREL, play_out

SKIP = 44


def value(card):
    return RANKS.index(card[:-1]) + 2


def action(move):
    """`KS` plays that card, a monster barehanded; `KS!` uses the weapon."""
    if move == "skip":
        return SKIP
    card = move.rstrip("!")
    return value(card) - 2 + {"C": 0, "S": 0, "D": 26, "H": 35}[card[-1]] + 13 * move.endswith("!")


class Table:
    def __init__(self, top, moves="", env_id=SCOUNDREL, **options):
        top = top.split()
        self.env = gymnasium.make(env_id, on_illegal="raise", **options)
        self.env.reset(options={"deck": top + [card for card in DECK if card not in top]})
        self.play(moves)

    def play(self, moves):
        for move in moves.split():
            *_, self.info = self.env.step(action(move))
        return self

    def allows(self, move):
        return self.env.unwrapped.action_masks()[action(move)]

    def __getitem__(self, key):
        return self.env.unwrapped.view()[key]


def last_room(ending, env_id=SCOUNDREL, **options):
    """A table at which all but `ending` has been played, with the 10 of diamonds against the monsters."""
    monsters = sorted((card for card in DECK[:26] if card not in ending), key=value, reverse=True)
    others = [card for card in DECK[26:] if card not in ending and card != "10D"]
    weapons, potions = others[:8], others[8:]
    order = [*weapons, "10D", *monsters]
    for place, potion in enumerate(potions):
        order.insert(12 + 3 * place, potion)
    table = Table(" ".join(order + ending), env_id=env_id, **options)
    for card in order:
        table.play(card + "!" * (card in monsters and bool(table.allows(card + "!"))))
    return table


def test_the_opening():
    table = Table("2C 3H 4D 5S")
    assert (table["health"], table["weapon"], table["cards_in_dungeon"]) == (20, None, 40)
    assert table["room"] == ["2C", "3H", "4D", "5S"]


def test_the_fourth_card_stays_first_in_line():
    assert Table("2C 3H 4D 5S 6C 7C 8C", "5S 2C 4D")["room"] == ["3H", "6C", "7C", "8C"]


def test_a_skipped_room_goes_under_the_dungeon_in_order():
    table = Table("2C 3H 4D 5S 6C 7C 8C 9C", "skip")
    assert (table["room"], table["skipped"]) == (["6C", "7C", "8C", "9C"], ["2C", "3H", "4D", "5S"])
    assert table["cards_in_dungeon"] == 40


def test_never_two_skips_running():
    table = Table("2C 3C 4C 5C 2H 3H 4H 5H", "skip")
    assert not table.allows("skip")
    assert table.play("2H 3H 4H").allows("skip")


def test_no_skip_once_a_card_is_played():
    assert not Table("2C 3C 4C 5C", "2C").allows("skip")


def test_barehanded_costs_the_monsters_value_and_spares_the_weapon():
    table = Table("9D QS", "9D QS")
    assert (table["health"], table["weapon"], table["last_slain"]) == (8, 9, None)


@pytest.mark.parametrize(("monster", "health"), [("AS", 11), ("5S", 20), ("2S", 20)])
def test_a_weapon_absorbs_its_value(monster, health):
    assert Table(f"5D {monster}", f"5D {monster}!")["health"] == health


def test_no_weapon_no_armed_fight():
    assert not Table("5S").allows("5S!")


@pytest.mark.parametrize(("env_id", "takes_equal"), [(SCOUNDREL, False), (CLASSIC, True)])
def test_a_used_weapon_takes_only_weaker_monsters(env_id, takes_equal):
    table = Table("5D 8S 2H 8C 7C 9C", "5D 8S! 2H", env_id)
    assert [table.allows(move) for move in ("7C!", "8C!", "9C!", "9C")] == [True, takes_equal, False, True]


def test_a_new_weapon_replaces_a_better_one_and_is_fresh():
    table = Table("9D 3S 2D", "9D 3S! 2D")
    assert (table["weapon"], table["last_slain"]) == (2, None)


def test_only_a_rooms_first_potion_heals():
    assert Table("3H 9H", "3H 9H")["health"] == 23


def test_a_kept_potion_counts_in_the_next_room():
    assert Table("3H 9H 2D 3D", "3H 2D 3D 9H")["health"] == 32


def test_classic_health_is_capped():
    assert Table("3S 9H", "3S 9H", CLASSIC)["health"] == 20


def test_of_twin_monsters_the_first_goes():
    assert Table("7S 2H 7C 3H", "7C")["room"] == ["2H", "7C", "3H"]


def test_zero_health_loses_at_once_and_nothing_more_is_dealt():
    table = Table("2D AS 6S 9H", "2D AS 6S")
    assert (table["over"], table["won"], table["room"], table["cards_in_dungeon"]) == (
        True,
        False,
        ["9H"],
        40,
    )
    assert table.info["score"] == 0 - (208 - 14 - 6)


def test_no_potion_after_a_lethal_blow():
    table = Table("AS KS 10H", "AS KS")
    with pytest.raises(gymnasium.error.ResetNeeded):
        table.play("10H")
    assert (table["health"], table.info["score"]) == (-7, -7 - (208 - 27))


def test_a_lethal_monster_is_the_weapons_last():
    assert Table("2D AS", "2D AS!", start_health=5)["last_slain"] == 14


def test_the_last_room_has_two_cards_no_skip_and_both_are_played():
    table = last_room(["2S", "3H"], CLASSIC)
    assert table["room"] == ["2S", "3H"]
    assert not table.allows("skip")
    assert not table.play("3H")["over"]
    assert table.play("2S")["won"]


def test_a_winning_score_has_no_leftover_monster():
    table = last_room(["AS", "KS"], start_health=100, weapon_hits_equal=True, play_last_room=False)
    assert (table["won"], table["room"]) == (True, ["AS", "KS"])
    assert table.info["score"] == table["health"]


def test_a_last_potion_at_the_cap_adds_its_value():
    assert last_room(["2S", "7H"], CLASSIC).play("2S! 7H").info["score"] == 27


def test_a_second_potion_adds_no_bonus():
    assert last_room(["2H", "7H"], CLASSIC).play("2H 7H").info["score"] == 20


def test_no_bonus_without_a_cap():
    table = last_room(["2S", "7H"], weapon_hits_equal=True).play("2S! 7H")
    assert table.info["score"] == table["health"]


@given(deal=st.integers(0, 2**64 - 1), eager=st.booleans())
def test_cards_are_conserved(deal, eager):
    env = gymnasium.make(SCOUNDREL, start_health=100)
    left = Counter(DECK)
    for _ in play_out(env, deal, (lambda _, masks: [masks[0].nonzero()[0][-1]]) if eager else None):
        view = env.unwrapped.view()
        now = Counter(view["room"] + view["skipped"] + view["unseen"])
        assert now <= left
        assert left.total() - now.total() <= 1
        left = now

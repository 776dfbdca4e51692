"""Scoundrel in plain Python, from the rule page and the recipe for shuffles. It shares no code with the env."""

from helpers import DECK, RANKS

SKIP, MASK, G = 44, 2**64 - 1, 0x9E3779B97F4A7C15


def mix(z):
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def picks(deal, round_number, count):
    """For each card drawn, its place among those that are left."""
    s = mix(mix(deal) + round_number & MASK)
    for left in range(count, 0, -1):
        s = s + G & MASK
        yield (mix(s) >> 32) * left >> 32


def shuffled_deck(cards, deal, round_number):
    cards = sorted(cards, key=DECK.index)
    for place, pick in enumerate(picks(deal, round_number, len(cards))):
        cards[place], cards[place + pick] = cards[place + pick], cards[place]
    return cards


def shuffled_room(cards, deal, round_number):
    cards = sorted(cards, key=DECK.index)
    return [cards.pop(pick) for pick in picks(deal, round_number, len(cards))]


def value(card):
    return RANKS.index(card[:-1]) + 2


def is_monster(card):
    return card[-1] in "CS"


class PlainScoundrel:
    def __init__(self, deal, rules, deck=None):
        self.deal, self.rules, self.dungeon = deal, rules, list(deck or shuffled_deck(DECK, deal, 0))
        self.health, self.weapon, self.last_slain = rules["start_health"], None, None
        self.room, self.skips, self.just_skipped, self.score, self.won = [], 0, False, None, False
        self.fill_room()

    def fill_room(self):
        count = 4 - len(self.room)
        self.room, self.dungeon, self.has_drunk = self.room + self.dungeon[:count], self.dungeon[count:], False

    def weapon_takes(self, monster):
        if self.last_slain is None:
            return self.weapon is not None
        return monster < self.last_slain or (monster == self.last_slain and self.rules["weapon_hits_equal"])

    def moves(self):
        """Each legal action, with the card that it plays."""
        moves = {}
        for card in self.room:
            moves.setdefault(value(card) - 2 + {"C": 0, "S": 0, "D": 26, "H": 35}[card[-1]], card)
            if is_monster(card) and self.weapon_takes(value(card)):
                moves.setdefault(value(card) + 11, card)
        if self.rules["may_skip"] and len(self.room) == 4 and not self.just_skipped:
            moves[SKIP] = None
        return moves

    def skip(self):
        self.skips += 1
        if self.rules["skipped"] == "shuffled_in":
            self.dungeon = shuffled_deck(self.dungeon + self.room, self.deal, self.skips)
        elif self.rules["skipped"] == "shuffled":
            self.dungeon += shuffled_room(self.room, self.deal, self.skips)
        else:
            self.dungeon += self.room
        self.room = []
        self.fill_room()

    def step(self, action):
        card, cap, bonus = self.moves()[action], self.rules["max_health"], 0
        self.just_skipped = action == SKIP
        if action == SKIP:
            return self.skip()
        self.room.remove(card)
        if action < 13:
            self.health -= value(card)
        elif action < 26:
            self.health, self.last_slain = self.health - max(0, value(card) - self.weapon), value(card)
        elif action < 35:
            self.weapon, self.last_slain = value(card), None
        elif not (self.has_drunk and self.rules["one_potion_a_room"]):
            self.health, self.has_drunk = min(self.health + value(card), cap or 1000), True
            bonus = value(card) if self.health == cap else 0
        if self.health <= 0:
            self.score = self.health - sum(value(each) for each in self.room + self.dungeon if is_monster(each))
            return None
        is_new_room = len(self.room) == 1 and self.dungeon
        if is_new_room:
            self.fill_room()
        if not self.room or (is_new_room and len(self.room) == 2 and not self.rules["play_last_room"]):
            self.score, self.won = self.health + bonus, True
        return None

"""Legal moves by their words: which one a phrase names, and whether it contradicts one."""

import re
from collections.abc import Mapping

from solitaire_core.cards import SUIT_WORDS
from solitaire_core.game import Game
from solitaire_core.text.narrator import narrator_of

DOUBT = re.compile(r"\b(or|not|never|avoid|no|neither|cannot|instead|rather|if|without|but|then|except)\b|n't\b|\?")
_NUMBERS = "one two three four five six seven eight nine ten jack queen king ace".split()  # noqa: SIM905
_RANKS = {word: str(value) for value, word in enumerate(_NUMBERS, 1)} | {"j": "11", "q": "12", "k": "13", "t": "10"}
_SHORT_CARD = re.compile(r"(?<![\w'])(10|[2-9jqka])([csdh])\b(?<!\bas)")
_CARD = re.compile(rf"([0-9]+) of ({'|'.join(SUIT_WORDS.values())})")
_FILLERS = frozenset({"the", "a", "of", "to", "and", "as", "for", "your", "my", "s", "it", "with", "room", "rest"})


class MoveNames:
    def __init__(self, game: Game, moves: Mapping[int, str]) -> None:
        """`moves` has each legal action in words, as `What it is: its effect`."""
        self._synonyms = narrator_of(game).SYNONYMS
        self._moves = moves
        names = game.names_of_actions
        heads = {action: re.split("[:,]", words)[0] for action, words in moves.items()}
        self._own = {action: self._words(f"{head}; {names[action]}") for action, head in heads.items()}
        self._verbs = {
            action: self._words(f"{head.split()[0]} {names[action].split()[0]}") for action, head in heads.items()
        }
        # The words of moves that are not legal now count too, so that naming one of those matches nothing.
        self._known = self._words(" ".join([*heads.values(), *names, *SUIT_WORDS.values()]))

    def _plain(self, text: str) -> str:
        text = text.lower().translate(str.maketrans("♣♠♦♥", "csdh"))
        text = _SHORT_CARD.sub(lambda card: f"{card[1].replace('a', 'ace')} of {SUIT_WORDS[card[2].upper()]}", text)
        text = re.sub(r"(?<![\w'])[a-z]+\b", lambda word: _RANKS.get(word[0], word[0]), text)
        for pattern, word in self._synonyms.items():
            text = re.sub(pattern, word, text)
        return text

    def _words(self, text: str) -> set[str]:
        return set(re.findall(r"\w+", self._plain(text))) - _FILLERS

    def _telling_words(self, text: str) -> set[str]:
        return {word for word in self._words(text) if word in self._known or word[0].isdigit()}

    def named_by(self, text: str) -> int | None:
        """The one move of which `text` is the name, verb and all, and nothing more."""
        words = self._words(text)
        found = [
            action
            for action, own in self._own.items()
            if text == self._moves[action].lower()
            or (words <= own and words & self._verbs[action] and self.fits(action, text))
        ]
        return found[0] if len(found) == 1 else None

    def hinted_by(self, text: str) -> int | None:
        """The one move that the game's own words in `text` can mean."""
        words = self._telling_words(text)
        found = [action for action, own in self._own.items() if words and words <= own and self.fits(action, text)]
        return found[0] if len(found) == 1 else None

    def fits(self, action: int, text: str) -> bool:
        """Whether `text` says nothing that is untrue of the move, and casts no doubt on it."""
        whole = self._moves[action]
        if text == whole.lower():
            return True
        cards, own_cards = (set(_CARD.findall(self._plain(each))) for each in (text, whole))
        is_true = cards <= own_cards and self._telling_words(text) <= self._own[action] | self._words(whole)
        return is_true and not DOUBT.search(self._plain(text))

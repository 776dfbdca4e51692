"""Reads a move from what a person or a language model wrote. In doubt it reads none."""

import re
from collections.abc import Mapping

from solitaire_core.game import Game
from solitaire_core.text.cards import SUIT_WORDS
from solitaire_core.text.narrator import narrator_of

_READ_CHARACTERS, _LINE_CHARACTERS = 20_000, 500
_DECORATION = re.compile(r"</?\w+>|\\(boxed|text\w*)|[*_`#>$\\{}\[\]\"\u201c\u201d]")
_LABEL = r"\b(answer|move|action|choice|decision|option)( number)?"
_CONCLUSION = re.compile(
    rf"{_LABEL}\s*(:|=|is\b:?|would be\b)|\bi(?:'ll| will| would|'d)? (choose|pick|select|go with)\b:?|^{_LABEL}$"
)
_NUMBERED = re.compile(
    r"(?:^\W*(?<![-.])|\b(?:move|option|number|choice|play) \(?)([0-9]{1,4})\b(?! of\b|[.,][0-9]|[♣♠♦♥])"
)
_SECOND_NUMBER = re.compile(r"\W*(and|then)?\W*(move|option)? ?[0-9]+\W*$")
_DOUBT = re.compile(r"\b(or|not|never|avoid|no|neither|cannot|instead|rather|if)\b|n't\b")
_REASON = re.compile(r"[:;,(]|\. | - |\b(because|since|so that|which|in order)\b")
_RANKS = {"jack": "11", "queen": "12", "king": "13", "ace": "14", "j": "11", "q": "12", "k": "13", "t": "10"}
_RANKS |= {word: str(value) for value, word in enumerate("two three four five six seven eight nine ten".split(), 2)}  # noqa: SIM905
_SHORT_CARD = re.compile(r"(?<![\w'])(10|[2-9jqka])([csdh])\b(?<!\bas)")
_FILLERS = frozenset({"the", "a", "of", "to", "and", "as", "for", "your", "s", "with", "room", "rest"})


def read_answer(game: Game, answer: str, moves: Mapping[int, str]) -> int | None:
    """The action meant, out of the legal `moves` in words, which are numbered from 1. None if it is not clear.

    What counts is the last stated conclusion, such as "Move: 2". Without one it is the last line, or else the first.
    """
    text = _DECORATION.sub(" ", answer[-_READ_CHARACTERS:].rpartition("</think>")[2].lower().replace("\u2019", "'"))
    lines = [" ".join(line.split()) for line in text.splitlines() if any(map(str.isalnum, line))]
    if not lines or "<think>" in answer.rpartition("</think>")[2]:
        return None
    reader = _LineReader(game, moves)
    last = reader.read(lines[-1])
    for place in reversed(range(len(lines))):
        if found := list(_CONCLUSION.finditer(lines[place])):
            stated = reader.read(lines[place][found[-1].end() :].strip() or "".join(lines[place + 1 : place + 2]))
            if place >= len(lines) - 2 or last is None or not reader.is_bare(lines[-1]):
                return stated if stated is not None or place >= len(lines) - 2 else None
            break
    if len(lines) > 1 and last is not None:
        # The end of a list of moves is no choice among them.
        in_list = lines[-2][0].isdigit() and lines[-1][0].isdigit() and reader.read(lines[-2]) not in (None, last)
        return None if (in_list and len(lines[-1].split()) > 1) or (in_list and len(lines[-2].split()) == 1) else last
    return reader.read(lines[0]) if last is None and reader.is_bare(lines[0]) else last


class _LineReader:
    def __init__(self, game: Game, moves: Mapping[int, str]) -> None:
        self._synonyms = narrator_of(game).SYNONYMS
        self._actions = list(moves)
        self._heads = {action: re.split("[:,]", words.lower())[0] for action, words in moves.items()}
        names = game.names_of_actions
        self._words = {
            action: self._words_in(f"{head}; {names[action].lower()}") for action, head in self._heads.items()
        }
        # The words of moves that are not legal now count too, so that naming one of those matches nothing.
        self._known = set().union(*self._words.values(), *(self._words_in(name.lower()) for name in names))

    def _words_in(self, text: str) -> set[str]:
        text = text.translate(str.maketrans("♣♠♦♥", "csdh"))
        text = _SHORT_CARD.sub(lambda card: f"{card[1].replace('a', 'ace')} of {SUIT_WORDS[card[2].upper()]}", text)
        for pattern, word in self._synonyms.items():
            text = re.sub(pattern, word, text)
        return {_RANKS.get(word, word) for word in re.findall(r"[a-z0-9_]+", text)} - _FILLERS

    def is_bare(self, line: str) -> bool:
        """Whether a line is an answer and no more, as opposed to a step in some reasoning."""
        return line.strip(" .!)").isdigit() or re.split("[:,]", line)[0].strip(" .!)0123456789") in self._heads.values()

    def read(self, line: str) -> int | None:
        line = line[:_LINE_CHARACTERS]
        if re.search(r"\bor\b", line):
            return None
        if not (match := _NUMBERED.search(line)) or line in self._heads.values():
            return self._by_words(line)
        number, before, rest = int(match[1]), line[: match.start()], line[match.end() :]
        if (
            not 1 <= number <= len(self._actions)
            or _SECOND_NUMBER.match(rest)
            or _DOUBT.search(before)
            or rest[:1] == "%"
        ):
            return None
        if {int(other[1]) for other in _NUMBERED.finditer(line)} != {number} or re.match(
            r" is (a )?(bad|worse|not|too)", rest
        ):
            return None
        action = self._actions[number - 1]
        return action if self._by_words(rest.lstrip(" .):-")) in (None, action) else None

    def _by_words(self, line: str) -> int | None:
        clauses = [clause for clause in _REASON.split(line) if clause and self._words_in(clause) & self._known]
        if not clauses or _DOUBT.search(line[: line.index(clauses[0])] + clauses[0]):
            return None
        whole, first = (self._matches(text) for text in (line, clauses[0]))
        found = whole if len(whole) == 1 and not _DOUBT.search(line) else first
        # A later clause that spells out another move makes two.
        rivals = [action for action, head in self._heads.items() if head in line and action not in found]
        rivals = [action for action in rivals if not any(self._heads[action] in self._heads[each] for each in found)]
        return found[0] if len(found) == 1 and not rivals else None

    def _matches(self, text: str) -> list[int]:
        words = {word for word in self._words_in(text) if word in self._known or word.isdigit()}
        return [action for action, own in self._words.items() if words <= own]

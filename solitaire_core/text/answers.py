"""Reads a move from a language model's answer, or from what a person typed. In doubt it reads none."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress

from solitaire_core.game import Game
from solitaire_core.text.move_names import MoveNames

MAX_ANSWER = 1_000_000
_MAX_STATEMENT = 500
_THOUGHT = r"(?:\w+:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad|analysis)"
_REASONING = re.compile(
    rf"(?P<opens>[<\[◁]{_THOUGHT}(?: [^<>\[\]\n]*=[^<>\[\]\n]*)?[>\]▷]"
    r"|<\|begin_of_thought\|>|<\|channel\|?>(?:analysis|thought))"
    rf"|[<\[◁]/{_THOUGHT}[>\]▷]|<\|end_of_thought\|>|<\|channel\|>final(?:<\|message\|>)?|<channel\|>"
)
_MOVE_LINE = re.compile(r"^[ \t>#*_`\"+-]{0,20}move[ *_`]{0,9}:[\s*_`]{0,20}(.*)", re.MULTILINE)
_TAG = re.compile(r"<answer>((?:(?!<answer>).){0,2000}?)(?:</answer>|\Z)", re.DOTALL)
_BOX = re.compile(r"\\(?:boxed|fbox)\{((?:[^{}]|\{[^{}]{0,500}\}){0,500})\}")
_JSON = re.compile(r'(?:\[\s{0,99})?\{\s{0,99}"')
_SECOND_THOUGHT = re.compile(
    r"\b(?:final|actually|correction|instead|wait)\b.{0,80}?\b(?:move|answer)\W{0,4}:\W{0,4}(\d+)"
)
_DECORATION = re.compile(r"</?\|?\w+\|?>|\\text\w*|[*_`#$\\{}\[\]\"\u201c\u201d\ufe0e\ufe0f\u20e3]")
_NUMBERED = re.compile(
    r"(?:(?:move|option|number):? ?)?\(?([0-9]{1,4})\)?(?:[.!,;]?$|(?:[.:,)] | ?[(\u2013\u2014] ?| - | (?=[a-z]))(.+))"
)
_BARE_NUMBER = re.compile(r"(?:i choose (?:move |option )?(?:number )?|move )?\(?([0-9]{1,4})\)?[.!]?")
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\**[0-9]+[.)]\**)\s+\S")


class Unreadable(Exception):
    """Its message tells the model what was wrong."""


def read_answer(game: Game, answer: str, moves: Mapping[int, str]) -> int:
    """The action meant, out of the legal `moves` in words, which are numbered from 1."""
    if len(answer) > MAX_ANSWER:
        raise Unreadable(f"it is longer than {MAX_ANSWER:,} characters")
    text = _without_reasoning(_normal(answer))
    names = MoveNames(game, moves)
    actions = list(moves)
    if not (stated := list(_statements(text))):
        return _read_bare_line(text, names, actions)
    end, statement = max(stated)
    action = _read_statement(_undecorated(statement), names, actions)
    if any(int(number[:9]) != 1 + actions.index(action) for number in _SECOND_THOUGHT.findall(text, end)):
        raise Unreadable("it states one move and then another")
    return action


def read_typed(game: Game, typed: str, moves: Mapping[int, str]) -> int | None:
    """A person sees at once what was played, and can undo it. So any words will do that fit only one move."""
    text = _undecorated(typed[:_MAX_STATEMENT].lower())
    names = MoveNames(game, moves)
    text = re.sub(r"^(?:move:|answer:|i(?:'ll| will)? (?:choose|pick)|play) ?", "", text)
    with suppress(Unreadable):
        return _read_statement(text, names, list(moves))
    return (
        None
        if re.match(r"[0-9]+(?:$|\W(?!of|major|minor|club|spade|diamond|heart))(?<![♣♠♦♥])", text)
        else names.hinted_by(text)
    )


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'").replace("\r", "\n")


def _undecorated(text: str) -> str:
    """A mark may lie outside the decoration, as in `**Skip**.`, and stays with the word before it."""
    return re.sub(r" (?=[.,:;!)])", "", " ".join(_DECORATION.sub(" ", text).split()))


def _without_reasoning(text: str) -> str:
    """A block may have been opened by the prompt, and then only its end shows."""
    kept = list[str]()
    depth = 0
    place = 0
    for tag in _REASONING.finditer(text):
        if not depth:
            kept = [*kept, text[place : tag.start()]] if tag["opens"] else []
        depth = depth + 1 if tag["opens"] else max(0, depth - 1)
        place = tag.end()
    if depth:
        raise Unreadable("its reasoning never ends")
    return "\n".join([*kept, text[place:]])


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each answer in a stated form, with the place where it ends."""
    for form in (_MOVE_LINE, _TAG, _BOX):
        yield from ((found.end(), found[1]) for found in form.finditer(text))
    place = 0
    while found := _JSON.search(text, place):
        try:
            value, place = json.JSONDecoder(object_pairs_hook=tuple).raw_decode(text, found.start())
        except (ValueError, RecursionError):
            if '"move"' in text[found.start() :]:
                yield found.start(), ""  # What is nested in a broken object may be a move that was turned down.
            return
        objects = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, tuple)]
        if named := [str(each) for pairs in objects for key, each in pairs if key == "move"]:
            yield place, " or ".join(named)


def _numbered(number: str, actions: list[int]) -> int:
    if not 1 <= int(number) <= len(actions):
        raise Unreadable(f"there is no move {number}")
    return actions[int(number) - 1]


def _read_statement(statement: str, names: MoveNames, actions: list[int]) -> int:
    found = _NUMBERED.fullmatch(statement) if len(statement) <= _MAX_STATEMENT else None
    if found is None or re.match(r"of\b|(club|spade|diamond|heart)", found[2] or ""):
        if (named := names.named_by(statement[:_MAX_STATEMENT].removeprefix("move: ").rstrip(".!"))) is None:
            raise Unreadable("it does not state just one of the legal moves")
        return named
    action = _numbered(found[1], actions)
    words = re.split(r"\b(?:because|since)\b", found[2] or "")[0].strip(" ().!,")
    if not words:
        return action
    # Words that run on from the number must name the move: "3 is a mistake" does not choose it.
    is_set_apart = not statement[: found.start(2)].rstrip()[-1].isdigit()
    agrees = names.fits(action, words) if is_set_apart else names.named_by(words) == action
    if not agrees or not re.match("(?!and |move )[a-z]", words):
        raise Unreadable(f"the words beside its number are not those of move {found[1]}")
    return action


def _read_bare_line(text: str, names: MoveNames, actions: list[int]) -> int:
    lines = [line for line in text.splitlines() if any(map(str.isalnum, _undecorated(line[:_MAX_STATEMENT])))]
    has_list = any(map(_LIST_ITEM.match, lines))

    def read(line: str) -> int | None:
        words = _undecorated(line[: _MAX_STATEMENT + 1])
        if _LIST_ITEM.match(line) or len(line) > _MAX_STATEMENT or (has_list and re.fullmatch(r"[0-9]+[.)]", words)):
            return None
        number = _BARE_NUMBER.fullmatch(words)
        return _numbered(number[1], actions) if number else names.named_by(words.rstrip(".!"))

    ends = {read(line) for line in (*lines[-1:], *lines[:1])} - {None}
    # Bare moves on lines that follow one another are a list, even without bullets.
    if len(found := list(ends | {read(line) for line in (*lines[-2:], *lines[:2])} - {None})) > 1:
        raise Unreadable("it names more than one move")
    if not ends or found[0] is None:
        raise Unreadable('it has no line "Move: N"')
    return found[0]

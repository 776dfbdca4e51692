"""The commands for people: play and replay."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from solitaire_experiments.cli import common


def play(
    env: common.OptionalEnv = None,
    deal: Annotated[int | None, Option(help="The deal's number. By default a random one.")] = None,
    deck: common.Deck = None,
    option: common.RuleOptions = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Where to keep the record. By default a new file here.")
    ] = None,
    resume: Annotated[Path | None, Option(metavar="FILE", help="Go on with a saved game.")] = None,
) -> None:
    """Play a game in the terminal. You need not know the rules."""
    import secrets

    from solitaire_core.deals import check_deal
    from solitaire_core.errors import InputError
    from solitaire_experiments.play import Sitting, unused_path
    from solitaire_experiments.records import GameRecord, read_record

    if resume is not None:
        common.load_games()
        record = read_record(resume)
        if (deal, deck, option) != (None,) * 3 or (env and common.load_rules(env, None).env_id != record.rules.env_id):
            raise InputError(f"{resume} holds its own game ({record}). Give --resume alone.")
    elif env is None:
        raise InputError("Give --env for a new game, or --resume for a saved one.")
    elif deal is not None and deck is not None:
        raise InputError("Give either --deal or --deck.")
    else:
        number = None if deck is not None else secrets.randbelow(10**9) if deal is None else check_deal(deal, "--deal")
        record = GameRecord(common.load_rules(env, option), number, common.read_deck_argument(deck), [])
    if save is not None and save.exists() and not (resume and save.samefile(resume)):
        raise InputError(f"{save} exists already. Go on with it by --resume, or choose another name.")
    Sitting(record, save or resume or unused_path(record)).play()


def replay(
    file: Annotated[Path, Argument(help="A record from play or bench.")],
    gif: Annotated[Path | None, Option(metavar="FILE", help="Write the game as an animation.")] = None,
    png: Annotated[Path | None, Option(metavar="FILE", help="Write one position as a picture.")] = None,
    move: Annotated[int | None, Option(min=0, help="Stop after this many moves.")] = None,
    scale: Annotated[float, Option(min=0.1, max=3, help="The pictures' size, relative to rgb_array's.")] = 1.0,
    boards: Annotated[bool, Option("--boards", help="Print the table before every move.")] = False,
) -> None:
    """Tell a recorded game in words, or draw it."""
    from solitaire_core.errors import check_whole
    from solitaire_experiments import replay as replaying
    from solitaire_experiments.records import read_record

    common.load_games()
    record = read_record(file)
    if move is not None:
        del record.actions[check_whole("--move", move, 0, len(record.actions)) :]
    if gif is not None:
        replaying.write_gif(record, gif, scale)
    if png is not None:
        replaying.write_png(record, png, scale)
    if gif is None and png is None:
        replaying.print_story(record, boards)

from pathlib import Path
from typing import Annotated

from typer import Option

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
    from solitaire_experiments.files import exists
    from solitaire_experiments.play.terminal import TerminalGame, unused_path
    from solitaire_experiments.records import GameRecord, read_record

    if resume is not None:
        record = read_record(resume)
        if (deal, deck, option) != (None,) * 3 or (
            env and common.load_variant(env, None).env_id != record.variant.env_id
        ):
            raise InputError(f"{resume} holds its own game ({record}). Give --resume alone.")
    elif env is None:
        raise InputError("Give --env for a new game, or --resume for a saved one.")
    else:
        variant, number = common.load_variant(env, option), None if deal is None else check_deal(deal, "--deal")
        if deck is not None and not variant.deck_needs_seed:
            if deal is not None:
                raise InputError("Give either --deal or --deck.")
        elif deal is None:
            number = secrets.randbelow(10**9)
        record = GameRecord(variant, number, common.read_deck_argument(deck), [])
    if save is not None and exists(save) and not (resume and save.samefile(resume)):
        raise InputError(f"{save} exists already. Go on with it by --resume, or choose another name.")
    TerminalGame(record, save or resume or unused_path(record)).play()

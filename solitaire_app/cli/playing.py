"""The commands for a player: `play`, `replay` and `web`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from solitaire_app.cli import common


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

    from solitaire_app.terminal.play import TerminalGame, unused_path
    from solitaire_core.deals import check_deal
    from solitaire_core.errors import InputError
    from solitaire_experiments.storage.files import exists
    from solitaire_experiments.storage.records import GameRecord, read_record

    if resume is not None:
        record = read_record(resume)
        if (deal, deck, option) != (None,) * 3 or (
            env and common.load_variant(env, None).env_id != record.variant.env_id
        ):
            raise InputError(f"{resume} holds its own game ({record}). Give --resume alone.")
    elif env is None:
        raise InputError("Give --env for a new game, or --resume for a saved one.")
    else:
        variant = common.load_variant(env, option)
        number = None if deal is None else check_deal(deal, "--deal")
        if deck is not None and not variant.deck_needs_seed:
            if deal is not None:
                raise InputError("Give either --deal or --deck.")
        elif deal is None:
            number = secrets.randbelow(10**9)
        record = GameRecord(variant, number, common.read_deck_argument(deck), [])
    if save is not None and exists(save) and not (resume and save.samefile(resume)):
        raise InputError(f"{save} exists already. Go on with it by --resume, or choose another name.")
    TerminalGame(record, save or resume or unused_path(record)).play()


def replay(
    file: Annotated[Path, Argument(help="A record from play or bench.")],
    gif: Annotated[Path | None, Option(metavar="FILE", help="Write the game as an animation.")] = None,
    png: Annotated[Path | None, Option(metavar="FILE", help="Write one position as a picture.")] = None,
    move: Annotated[int | None, Option(min=0, help="Stop after this many moves.")] = None,
    scale: Annotated[float, Option(min=0.1, max=3, help="The pictures' size, relative to rgb_array's.")] = 1.0,
    boards: Annotated[bool, Option("--boards", help="Print the table before every move.")] = False,
) -> None:
    """Tell a recorded game in words, or draw it."""
    from solitaire_app.terminal import replay as replaying
    from solitaire_core.errors import check_whole
    from solitaire_experiments.storage.files import check_outputs
    from solitaire_experiments.storage.records import read_record

    check_outputs({".gif": gif, ".png": png}, [file])
    record = read_record(file)
    if move is not None and check_whole("--move", move, 0, len(record.moves)) < len(record.moves):
        record.actions = record.actions[:move]
        record.notes = {}
    if gif is not None:
        replaying.write_gif(record, gif, scale)
    if png is not None:
        replaying.write_png(record, png, scale)
    if gif is None and png is None:
        replaying.print_game(record, boards)


def web(
    port: Annotated[
        int | None, Option(min=0, max=65_535, help="By default 8044, or any free one. 0 takes any.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    host: Annotated[
        str, Option(help="This machine's address on a network opens the app to a phone, behind a token.")
    ] = "127.0.0.1",
    games: Annotated[
        Path | None, Option(metavar="DIR", help="Where games are saved. By default your data folder.")
    ] = None,
    agent: Annotated[
        list[str] | None, Option(help="An agent of your own to watch, as bench takes it. Repeatable.")
    ] = None,
    env: Annotated[
        list[str] | None, Option(metavar="ID", help="An id to offer beside the installed ones. Repeatable.")
    ] = None,
    trust_code: common.TrustCode = False,
) -> None:
    """Play, watch, review and get advice in a browser."""
    from solitaire_core.errors import require_extra

    require_extra("web", "The browser app", "starlette", "uvicorn")
    from platformdirs import user_data_path

    from solitaire_agents.loading.description import describe
    from solitaire_agents.loading.factory import build_agent
    from solitaire_agents.loading.trust import trusting
    from solitaire_app.web.server import serve
    from solitaire_core.errors import InputError
    from solitaire_core.registry import find_variant, installed_ids

    ids = list(dict.fromkeys([*(find_variant(each).env_id for each in env or ()), *installed_ids()]))
    for name in agent or ():
        faults = []
        for env_id in ids:
            try:
                with trusting(trust_code):
                    build_agent(describe(name), find_variant(env_id), 0)
                break
            except InputError as error:
                faults.append(error)
        else:
            raise faults[0]
    with trusting(trust_code):
        serve(games or user_data_path("solitaire-gym") / "games", ids, agent or (), host, port, not no_browser)

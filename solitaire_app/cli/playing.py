"""The commands for a player: `play`, `replay` and `web`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from solitaire_app.cli.common import (
    Deck,
    OptionalEnvId,
    RuleOptions,
    TrustCode,
    file_option,
    flag,
    folder_option,
    load_variant,
    optional,
    read_deck_argument,
)


def play(
    env: OptionalEnvId = None,
    deal: int | None = optional(None, "The deal's number. By default a random one."),
    deck: Deck = None,
    option: RuleOptions = None,
    save: Path | None = file_option("Where to keep the record. By default a new file here."),
    resume: Path | None = file_option("Go on with a saved game."),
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
        if (deal, deck, option) != (None,) * 3 or (env and load_variant(env, None).env_id != record.variant.env_id):
            raise InputError(f"{resume} holds its own game ({record}). Give --resume alone.")
    elif env is None:
        raise InputError("Give --env for a new game, or --resume for a saved one.")
    else:
        variant = load_variant(env, option)
        number = None if deal is None else check_deal(deal, "--deal")
        if deck is not None and not variant.deck_needs_seed:
            if deal is not None:
                raise InputError("Give either --deal or --deck.")
        elif deal is None:
            number = secrets.randbelow(10**9)
        record = GameRecord(variant, number, read_deck_argument(deck), [])
    if save is not None and exists(save) and not (resume and save.samefile(resume)):
        raise InputError(f"{save} exists already. Go on with it by --resume, or choose another name.")
    TerminalGame(record, save or resume or unused_path(record)).play()


def replay(
    file: Annotated[Path, Argument(help="A record from play or bench.")],
    gif: Path | None = file_option("Write the game as an animation."),
    png: Path | None = file_option("Write one position as a picture."),
    move: int | None = optional(None, "Stop after this many moves.", min=0),
    scale: float = optional(1.0, "The pictures' size, relative to rgb_array's.", min=0.1, max=3),
    boards: bool = flag("--boards", "Print the table before every move."),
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
    port: int | None = optional(None, "By default 8044, or any free one. 0 takes any.", min=0, max=65_535),
    no_browser: bool = flag("--no-browser", "Only print the address."),
    host: str = optional("127.0.0.1", "This machine's address on a network opens the app to a phone, behind a token."),
    games: Path | None = folder_option("Where games are saved. By default your data folder."),
    agent: list[str] | None = optional(None, "An agent of your own to watch, as bench takes it. Repeatable."),
    env: list[str] | None = optional(None, "An id to offer beside the installed ones. Repeatable.", "ID"),
    trust_code: TrustCode = False,
) -> None:
    """Play, watch, review and get advice in a browser."""
    from solitaire_core.errors import require_extra

    require_extra("web", "The browser app", "starlette", "uvicorn")
    from platformdirs import user_data_path

    from solitaire_agents.description import describe
    from solitaire_agents.factory import build_agent
    from solitaire_agents.kit import kit_of
    from solitaire_agents.model_files.trust import trusting
    from solitaire_app.web.server import serve
    from solitaire_core.errors import InputError
    from solitaire_core.registry import find_variant, installed_ids

    for_people = [each for each in installed_ids() if not kit_of(find_variant(each).game).solved]
    ids = list(dict.fromkeys([*(find_variant(each).env_id for each in env or ()), *for_people]))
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

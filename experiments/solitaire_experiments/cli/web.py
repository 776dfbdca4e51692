from pathlib import Path
from typing import Annotated

from typer import Option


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
) -> None:
    """Play, watch, review and get advice in a browser."""
    from solitaire_core.errors import require_extra

    require_extra("web", "The browser app", "starlette", "uvicorn", "platformdirs")
    from platformdirs import user_data_path

    from solitaire_agents.description import describe
    from solitaire_agents.factory import build_agent
    from solitaire_core.errors import InputError
    from solitaire_core.registry import find_variant, installed_ids
    from solitaire_experiments.web.server import serve

    ids = list(dict.fromkeys([*(find_variant(each).env_id for each in env or ()), *installed_ids()]))
    for name in agent or ():
        faults = []
        for env_id in ids:
            try:
                build_agent(describe(name), find_variant(env_id), 0)
                break
            except InputError as error:
                faults.append(error)
        else:
            raise faults[0]
    serve(games or user_data_path("solitaire-gym") / "games", ids, agent or (), host, port, not no_browser)

import json
from typing import Annotated

from typer import Option

from solitaire_experiments.cli import common


def speed(
    env: Annotated[
        list[str] | None, Option(metavar="ID", help="Repeatable. By default one id of each installed game.")
    ] = None,
    size: Annotated[
        list[int] | None, Option(help="Games in a batch. Repeatable. By default 64, 1024, 4096 and 65536.")
    ] = None,
    seconds: Annotated[float, Option(min=0.01, max=600, help="Time spent on each line.")] = 1.0,
    startup: Annotated[bool, Option("--startup", help="Also time the import and the first compile.")] = False,
    as_json: common.AsJson = False,
) -> None:
    """Measure steps a second, beside other environments in the same run."""
    from solitaire_core.registry import find_variant, installed_ids
    from solitaire_experiments.speed.report import measure_speed, print_speed

    one_of_each = {find_variant(each).game: each for each in reversed(installed_ids())}
    variants = [find_variant(each) for each in env or sorted(one_of_each.values())]
    results = measure_speed(variants, size or [64, 1024, 4096, 65_536], seconds, startup)
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        print_speed(results)

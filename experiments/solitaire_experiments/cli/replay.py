from pathlib import Path
from typing import Annotated

from typer import Argument, Option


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
    from solitaire_experiments.files import check_outputs
    from solitaire_experiments.play import replay as replaying
    from solitaire_experiments.records import read_record

    check_outputs({".gif": gif, ".png": png}, [file])
    record = read_record(file)
    if move is not None and check_whole("--move", move, 0, len(record.moves)) < len(record.moves):
        record.actions, record.notes = record.actions[:move], {}
    if gif is not None:
        replaying.write_gif(record, gif, scale)
    if png is not None:
        replaying.write_png(record, png, scale)
    if gif is None and png is None:
        replaying.print_story(record, boards)

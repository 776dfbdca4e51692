"""`solitaire-gym replay`: a record in words, as an animation or as one picture."""

import io
import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from solitaire_core.errors import InputError
from solitaire_core.positions.states import States
from solitaire_experiments.reports.terminal import plain
from solitaire_experiments.reviewing.narration import scenes
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.storage.records import GameRecord

MAX_FRAMES = 2001
_CAPTION_HEIGHT = 80
_CAPTION_LINES = 3
_CAPTION_COLUMNS = 104
_FRAME_MS = 900
_MS_PER_EVENT = 250
_LAST_FRAME_MS = 4000


def print_game(record: GameRecord, boards: bool) -> None:
    text = record.variant.renderer.text
    if record.player:
        print(plain(f"Played by {record.player}".replace("\n", " ")))
    for number, (position, (move, *events)) in enumerate(scenes(record)):
        print(
            textwrap.fill(move, 80, subsequent_indent="     "),
            *(f"     {event}" for event in events),
            sep="\n",
        )
        if boards or number in (0, len(record.actions), len(record.moves)):
            print(f"\n{text(position.view(0))}\n")
    if not position.over[0]:
        print("The game is not over.")


def _frame(record: GameRecord, position: States, words: list[str] | None, scale: float) -> Image.Image:
    frame = Image.fromarray(record.variant.renderer.picture(position.view(0)))
    if words is not None:
        frame = frame.crop((0, 0, frame.width, frame.height + _CAPTION_HEIGHT))
        lines = textwrap.wrap(" ".join(words), _CAPTION_COLUMNS)
        if len(lines) > _CAPTION_LINES:  # A long chain of battles: keep the move and how it ended.
            lines = [lines[0] + " ...", *lines[1 - _CAPTION_LINES :]]
        place = (24, frame.height - _CAPTION_HEIGHT + 10)
        ImageDraw.Draw(frame).text(place, "\n".join(lines), "white", ImageFont.load_default(15), spacing=6)
    return frame.resize((round(frame.width * scale), round(frame.height * scale)), Image.Resampling.LANCZOS)


def write_gif(record: GameRecord, path: Path, scale: float) -> None:
    if len(record.actions) >= MAX_FRAMES:
        raise InputError(f"A GIF shows at most {MAX_FRAMES - 1:,} moves. Stop it earlier with --move.")
    told = list(scenes(record))
    frames = (
        _frame(record, position, words, scale).quantize(128, Image.Quantize.FASTOCTREE) for position, words in told
    )
    durations = [_FRAME_MS + _MS_PER_EVENT * (len(words) - 1) for _, words in told[:-1]] + [_LAST_FRAME_MS]
    buffer = io.BytesIO()
    next(frames).save(buffer, "GIF", save_all=True, append_images=frames, duration=durations, loop=0)
    write_atomically(path, buffer.getvalue())


def write_png(record: GameRecord, path: Path, scale: float) -> None:
    *_, position = record.positions()
    buffer = io.BytesIO()
    _frame(record, position, None, scale).save(buffer, "PNG", optimize=True)
    write_atomically(path, buffer.getvalue())

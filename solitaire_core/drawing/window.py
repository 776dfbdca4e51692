"""Sends a game's view to where its render mode says: text, an array, or a window."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gymnasium

from solitaire_core.drawing.renderer import renderer_of
from solitaire_core.game import Game, View


@dataclass
class Display:
    _game: Game
    _mode: str | None
    _frames_per_second: float
    _window: Any = None
    _headless = False
    _next_frame = 0.0

    def render(self, view: View) -> Any:
        if self._mode == "ansi":
            return renderer_of(self._game).text(view)
        if self._mode == "rgb_array":
            return renderer_of(self._game).picture(view)
        if self._mode is None:
            gymnasium.logger.warn("render() shows nothing without a render_mode: 'ansi', 'rgb_array' or 'human'.")
        elif self._headless or not self._show_in_window(view):
            self._headless = True
            print(renderer_of(self._game).text(view), end="\n\n")
        return None

    def _show_in_window(self, view: View) -> bool:
        """False if there is no screen or no Tk, or the user has closed the window."""
        try:
            import tkinter

            from PIL import Image, ImageTk
        except ImportError:
            return False
        try:
            if self._window is None:
                self._window = tkinter.Tk()
                self._window.title(self._game.name)
                self._label = tkinter.Label(self._window, borderwidth=0)
                self._label.pack()
            image = Image.fromarray(renderer_of(self._game).picture(view))
            time.sleep(max(0.0, self._next_frame - time.monotonic()))
            self._photo = ImageTk.PhotoImage(image, master=self._window)
            self._label.configure(image=self._photo)
            self._window.update()
        except (tkinter.TclError, RuntimeError):
            self._window = None
            return False
        self._next_frame = time.monotonic() + 1 / self._frames_per_second
        return True

    def close(self) -> None:
        if self._window is not None:
            import tkinter

            with suppress(tkinter.TclError):
                self._window.destroy()
            self._window = None

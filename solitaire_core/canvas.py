"""The path by which games written for the first release import `solitaire_core.drawing.canvas`."""

from solitaire_core.drawing.canvas import *  # noqa: F403

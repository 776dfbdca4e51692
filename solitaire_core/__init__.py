"""What every game shares. The names here are public; so are `solitaire_core.sb3` and `solitaire_core.wrappers`."""

from solitaire_core.errors import InputError
from solitaire_core.positions.loading import LoadedGame, load_game
from solitaire_core.positions.sampling import ActionSampler
from solitaire_core.positions.states import States, sample_states

__all__ = ["ActionSampler", "InputError", "LoadedGame", "States", "load_game", "sample_states"]

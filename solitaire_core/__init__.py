"""What every game shares. The names here are public; so are `solitaire_core.sb3` and `solitaire_core.wrappers`."""

from solitaire_core.errors import InputError
from solitaire_core.loading import LoadedGame, load_game
from solitaire_core.sampling import ActionSampler
from solitaire_core.states import States, sample_states

__all__ = ["ActionSampler", "InputError", "LoadedGame", "States", "load_game", "sample_states"]

"""Stormy as Gymnasium environments."""

from solitaire_core.authoring import Chance, Game, SolitaireEnv, SolitaireVectorEnv
from stormy_env import observation, one_hot, rules, state, view

STORMY = Game(
    name="Stormy",
    state=state.State.dtype(),
    layout=observation.LAYOUT,
    num_actions=state.NUM_ACTIONS,
    default_options=state.DEFAULT_OPTIONS,
    start=rules.start,
    legal_actions=rules.legal_actions,
    move=rules.move,
    cards_due=rules.card_is_due,
    reveal=rules.reveal,
    forfeit_score=rules.forfeit_score,
    progress=rules.progress,
    observe=observation.observe,
    rebuild=observation.rebuild,
    shows_ending=observation.shows_ending,
    hidden_order=observation.HIDDEN_ORDER,
    observe_hidden_order=observation.observe_hidden_order,
    configure=state.configure,
    view=view.view,
    read_view=view.read_view,
    action_names=state.ACTION_NAMES,
    other_observations={**observation.OTHER_OBSERVATIONS, "one_hot": (one_hot.LAYOUT, one_hot.observe)},
    chance=Chance(state.CARD_NAMES, rules.count_next, rules.turn),
    is_coherent=observation.is_coherent,
    usual_scores=(-150, 50),
    markup_module="stormy_env.markup",
    renderer_module="stormy_env.render",
    narrator_module="stormy_env.narration",
)


class StormyEnv(SolitaireEnv):
    game = STORMY


class StormyVectorEnv(SolitaireVectorEnv):
    game = STORMY

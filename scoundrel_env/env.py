"""Scoundrel as Gymnasium environments."""

from scoundrel_env import observation, one_hot, rules, state, view
from solitaire_core.authoring import Chance, Game, SolitaireEnv, SolitaireVectorEnv

SCOUNDREL = Game(
    name="Scoundrel",
    state=state.State.dtype(),
    layout=observation.LAYOUT,
    num_actions=state.NUM_ACTIONS,
    default_options=state.DEFAULT_OPTIONS,
    start=rules.start,
    legal_actions=rules.legal_actions,
    move=rules.move,
    cards_due=rules.cards_due,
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
    renderer_module="scoundrel_env.render",
    narrator_module="scoundrel_env.narration",
    chance=Chance(tuple(state.CARDS_BY_NAME), rules.count_next, rules.turn),
    markup_module="scoundrel_env.markup",
    is_coherent=observation.is_coherent,
    usual_scores=(-state.ALL_MONSTERS, 50),
    stack_deck=state.stack_deck,
    deck_shuffled_by=state.deck_shuffled_by,
    later_options=tuple(state.HOUSE_RULES),
)


class ScoundrelEnv(SolitaireEnv):
    game = SCOUNDREL


class ScoundrelVectorEnv(SolitaireVectorEnv):
    game = SCOUNDREL

"""The baselines' mathematics, against plain loops and cases worked by hand."""

import math

import numpy as np
import pytest

from helpers import SCOUNDREL, SMALL, STORMY, plain_task
from solitaire_agents import make_agent
from solitaire_core import load_game

torch = pytest.importorskip("torch")

from solitaire_agents.baselines import alphazero, gru_ppo, gumbel_search, pqn, torch_ppo  # noqa: E402
from solitaire_agents.baselines.common import TensorEnvs, sample  # noqa: E402

STEPS = 7
LAMBDA = 0.6


@pytest.fixture
def played():
    """Rewards, `not_done` and three columns of values, for three envs."""
    torch.manual_seed(0)
    return torch.randn(STEPS, 3), (torch.rand(STEPS, 3) > 0.3).float(), *torch.rand(2, STEPS + 1, 3)


def summed_errors(errors, not_done, start, env):
    """The TD errors from one move to the end of its game or of the rollout, each a factor of lambda further off."""
    total = 0
    for step in range(start, STEPS):
        total += LAMBDA ** (step - start) * errors[step, env]
        if not not_done[step, env]:
            break
    return total


def by_move(function):
    return torch.tensor([[function(step, env) for env in range(3)] for step in range(STEPS)])


def test_gae_is_the_discounted_sum_of_td_errors_within_a_game(played):
    rewards, not_done, values, _ = played
    errors = rewards + not_done * values[1:] - values[:-1]
    wanted = by_move(lambda step, env: summed_errors(errors, not_done, step, env))
    assert torch.allclose(torch_ppo.generalized_advantages(rewards, not_done, values, LAMBDA), wanted, atol=1e-6)


def test_q_lambda_adds_the_later_td_errors_to_the_value_of_the_action_taken(played):
    rewards, not_done, best, taken = played
    errors = rewards + not_done * best[1:] - taken[:-1]
    wanted = taken[:-1] + by_move(lambda step, env: summed_errors(errors, not_done, step, env))
    steps = pqn.Transition(None, None, best[:-1], taken[:-1], rewards, not_done)
    assert torch.allclose(pqn.lambda_returns(steps, best[-1], LAMBDA), wanted, atol=1e-6)


def test_alphazeros_value_targets_by_hand():
    steps = alphazero.Move(*[None] * 11)._replace(
        best_values=np.array([[0.5], [0.7], [0.4]]),
        taken_values=np.array([[0.3], [0.6], [0.4]]),
        ended=np.array([[False], [True], [False]]),
    )
    positions, afterstates = alphazero.value_targets(steps, np.array([0.8]), 0.5)
    assert afterstates[:, 0].tolist() == pytest.approx([0.7, 0.6, 0.8])
    assert positions[:, 0].tolist() == pytest.approx([0.5 + 0.5 * (0.7 - 0.3), 0.7, 0.4 + 0.5 * (0.8 - 0.4)])


def test_the_ppo_loss_by_hand():
    # The ratios are 1.5 and 0.5, each with a good and a bad advantage. Only the hopeful ones are clipped.
    now = torch.tensor([[0.75, 0.25]] * 2 + [[0.25, 0.75]] * 2).log()
    batch = torch_ppo.Rollout(
        observations=None,
        masks=None,
        actions=torch.zeros(4, dtype=int),
        log_probabilities=torch.full([4], 0.5).log(),
        advantages=torch.tensor([2.0, -1, 1, -3]),
        returns=torch.tensor([1.0, 0, 0, 3]),
    )
    losses = torch_ppo.ppo_losses(now, torch.tensor([0.0, 0, 1, 1]), batch, clip_range=0.2)
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {
            "policy_loss": -(1.2 * 2 - 1.5 + 0.5 - 0.8 * 3) / 4,
            "value_loss": (1 + 0 + 1 + 4) / 4,
            "entropy": -(0.75 * math.log(0.75) + 0.25 * math.log(0.25)),
            "approx_kl": -math.log(1.5 * 0.5) / 2,
        }
    )


def test_actions_are_sampled_by_their_probabilities():
    torch.manual_seed(0)
    counts = sample(torch.tensor([[0, 0.2, 0, 0.8, 0]] * 20_000).log()).bincount(minlength=5)
    assert (counts / 20_000).tolist() == pytest.approx([0, 0.2, 0, 0.8, 0], abs=0.01) and not counts[::2].any()


def recurrent(cell):
    torch.manual_seed(0)
    envs = TensorEnvs(plain_task(SCOUNDREL, budget=9999, observation="table"), 8, 1, 1)
    network = gru_ppo.RecurrentActorCritic(envs.observations, 45, (16, 8), cell, 12)
    torch.nn.init.normal_(network.head.weight)
    return envs, network


@pytest.mark.parametrize("cell", gru_ppo.CELLS)
def test_unroll_repeats_what_collect_played(cell):
    envs, network = recurrent(cell)
    _, _, memory = gru_ppo.collect(envs, network, network.initial_memory(8), 2, LAMBDA)
    rollout, not_done, _ = gru_ppo.collect(envs, network, memory, 20, LAMBDA)
    log_probabilities, _ = network.unroll(rollout, not_done, memory)
    assert not not_done.all()
    assert torch.allclose(
        log_probabilities.gather(2, rollout.actions[..., None])[..., 0], rollout.log_probabilities, atol=1e-5
    )


@pytest.mark.parametrize(("cell", "reads"), [("gru", True), ("gru+count", True), ("frames", True), ("count", False)])
def test_a_cell_reads_the_observation_if_its_name_says_so(cell, reads):
    envs, network = recurrent(cell)
    written = network.write(envs.observations, network.encoder(envs.observations), torch.zeros(8, dtype=int))
    memory = network.cell(written, network.initial_memory(8))
    assert (not torch.equal(memory[0], memory[1])) == reads


def test_halving_keeps_the_better_half_and_at_least_two():
    running = np.array([[1, 1, 1, 1, 1, 0], [1, 1, 0, 0, 0, 0], [1, 1, 1, 1, 0, 0]], bool)
    kept = gumbel_search._halve(running, np.tile([3.0, 1, 4, 2, 5, 9], (3, 1)), np.array([True, True, False]))
    assert kept.astype(int).tolist() == [[1, 0, 1, 0, 1, 0], [1, 1, 0, 0, 0, 0], [1, 1, 1, 1, 0, 0]]


def blank(observations):
    return np.zeros((len(observations), 45), np.float32), np.full(len(observations), 0.5, np.float32)


def test_the_improved_policy_by_hand():
    games = load_game(SMALL).deal([0])
    one, other, untried = np.flatnonzero(games.observe()[1][0])[:3]
    search = gumbel_search.Search(games, blank, 2, q_scale=5.1, chance_weight=1)
    search.visits[0, 0, [one, other]] = 2, 1
    search.totals[0, 0, [one, other]] = 1.4, 0.4
    logits, values = (each[0, [one, other, untried]] for each in search.improved_policy(search.rows, 0))
    assert values.tolist() == pytest.approx([0.7, 0.4, 0.5])
    assert logits.tolist() == pytest.approx([0, -3, -2], abs=1e-5)  # The result's deviation is 0.5 + 0.01.


def test_with_a_blank_network_the_search_alone_finds_the_win_in_the_last_rooms():
    optimal, games, endings = make_agent("optimal", SMALL), load_game(SMALL).deal(range(300)), []
    while len(games := games[~games.over]):
        observations, masks = games.observe()
        values = optimal.action_values(observations)
        is_last_room = np.array([games.view(row)["cards_in_dungeon"] == 0 for row in range(len(games))])
        matters = is_last_room & (np.nanmin(values, axis=1) < np.nanmax(values, axis=1))
        search = gumbel_search.Search(games[matters], blank, 32, q_scale=30, chance_weight=1)
        actions = search.run(0, np.arange(matters.sum(), dtype=np.uint64))
        endings += values[matters, actions].tolist()
        assert (search.visits[:, 0].sum(axis=1) == 32).all()
        games.step(optimal.act(observations, masks))
    assert len(endings) > 50 and np.mean(endings) > 0.97


def test_an_augmented_move_is_the_same_move_in_a_relabelled_game():
    MaskablePPO = pytest.importorskip("sb3_contrib").MaskablePPO
    from solitaire_agents.baselines.ppo import AugmentingBuffer

    task, judge, batches = plain_task(STORMY, budget=999), make_agent("value", STORMY), []
    model = MaskablePPO("MlpPolicy", task.make_sb3_envs(8), n_steps=16, seed=0)
    buffer = model.rollout_buffer = AugmentingBuffer(model, task.symmetry)

    def note_batches():
        for kind in (AugmentingBuffer, AugmentingBuffer.__base__):
            np.random.seed(0)
            batches.append(next(kind.get(buffer)))

    model.train = note_batches
    model.learn(128)
    values = [judge.action_values(batch.observations.numpy()) for batch in batches]
    taken = [each[np.arange(128), batch.actions[:, 0].long()] for each, batch in zip(values, batches, strict=True)]
    assert (batches[0].observations != batches[1].observations).any(axis=1).sum() > 64
    assert np.array_equal(~np.isnan(values[0]), batches[0].action_masks.bool())
    np.testing.assert_allclose(*taken, atol=1e-3)

import io

import numpy as np
import pytest

from helpers import SCOUNDREL, STORMY, plain_task

torch = pytest.importorskip("torch")

from solitaire_agents.baselines import alphazero, common, gru_ppo, pqn, torch_ppo  # noqa: E402


def networks(first_observations, task):
    actions = int(task.game.action_space.n)
    return {
        "torch-ppo": torch_ppo.ActorCritic(first_observations, actions, (16, 8), task.symmetry),
        "pqn": pqn.QNetwork(first_observations, actions, (16, 8), task.symmetry),
        "alphazero": alphazero.Agent(task.game, (16, 8), 2, task.symmetry),
        **{
            cell: gru_ppo.RecurrentActorCritic(first_observations, actions, (16, 8), cell, 64) for cell in gru_ppo.CELLS
        },
    }


def openings(task, deals):
    return map(torch.tensor, task.game.deal(deals).observe())


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_nothing_stays_on_the_cpu(env_id):
    task = plain_task(env_id)
    observations, masks = openings(task, range(4))
    inputs = observations.to("meta"), masks.to("meta")
    for name, network in networks(observations, task).items():
        network.to("meta")
        held = [each for module in network.modules() for each in vars(module).values() if torch.is_tensor(each)]
        assert all(each.is_meta for each in [*held, *network.state_dict().values()]), name
        if name == "pqn":  # Which actions are legal cannot be known on this device.
            output = network.q_values(network.encoder(inputs[0]), torch.zeros(4, dtype=int, device="meta"))
        elif name == "alphazero":
            output = network(inputs[0])
        else:
            output = network(*inputs, *([network.initial_memory(4)] if name in gru_ppo.CELLS else []))[0]
        assert output.is_meta


def test_a_state_dict_is_the_whole_policy():
    task = plain_task(SCOUNDREL)
    observations, masks = openings(task, range(8))
    saved, loaded = (networks(each, task)["torch-ppo"] for each in observations.chunk(2))
    torch.save(saved.state_dict(), file := io.BytesIO())
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert torch.equal(saved(observations, masks), loaded(observations, masks))


@pytest.mark.parametrize("optimizer", ["soap", "adam"])
def test_every_kind_of_layer_is_trained(optimizer):
    nn = torch.nn
    network = nn.Sequential(nn.Embedding(5, 4), nn.Conv1d(3, 3, 1), nn.LayerNorm(4), nn.Linear(4, 1))
    before = [each.clone() for each in network.parameters()]
    trainer = common.Trainer(plain_task(SCOUNDREL), network, optimizer, 0.01, 0)
    for _ in range(3):
        trainer.update(network(torch.tensor([[0, 1, 4]])).square().sum())
    assert not any(map(torch.equal, before, network.parameters()))


@pytest.mark.parametrize("name", ["pqn", "torch-ppo"])
def test_a_rotated_position_gets_the_rotated_scores(name):
    task = plain_task(STORMY)
    observations, masks = openings(task, range(8))
    network = networks(observations, task)[name]
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter)
    columns, actions = (np.argsort(each) for each in (task.symmetry.observation, task.symmetry.actions))
    rotated = network(observations[:, columns], masks[:, actions])
    assert torch.allclose(rotated, network(observations, masks)[:, actions], atol=1e-3)


def test_alphazero_gives_a_rotated_position_the_same_value_and_the_rotated_scores():
    task = plain_task(STORMY)
    observations = task.game.deal(range(8)).observe()[0]
    agent = networks(torch.tensor(observations), task)["alphazero"]
    columns, actions = (np.argsort(each) for each in (task.symmetry.observation, task.symmetry.actions))
    logits, values, rewards = agent.predict(observations)
    for found, wanted in zip(
        agent.predict(observations[:, columns]), (logits[:, actions], values, rewards[:, actions]), strict=True
    ):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert not np.allclose(logits, logits[:, actions], atol=1e-4)

"""PyTorch modules and `.onnx` files as policies."""

import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import ROOT, SCOUNDREL, STORMY, plain_task, refusal
from solitaire_agents import export_onnx
from solitaire_core import InputError, load_game
from solitaire_experiments import benchmark, evaluate, train

pytest.importorskip("torch")

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

pytestmark = pytest.mark.xdist_group("networks")
QUICK = {"evaluations": 2, "eval_deals": 20}


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(75, 16), nn.BatchNorm1d(16), nn.Dropout(), nn.Linear(16, 12))

    def forward(self, observations, masks):
        return self.layers(observations)


class Lstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head, self.start = nn.LSTMCell(75, 8), nn.Linear(8, 12), nn.Parameter(torch.randn(8))

    def initial_memory(self, count):
        return self.start.expand(count, -1), torch.ones(count, 8)

    def forward(self, observations, masks, memory):
        memory = self.cell(observations, memory)
        return self.head(memory[0]), memory


class Branches(Mlp):
    def forward(self, observations, masks):
        return self.layers(observations) * (1 if observations.numpy().max() > -9 else -1)


def played_by_hand(module):
    games, memory = load_game(STORMY).deal(range(30)), module.initial_memory(30) if type(module) is Lstm else None
    while not games.over.all():
        observations, masks = map(torch.tensor, games.observe())
        scores, memory = module(observations, masks, memory) if memory else (module(observations, masks), None)
        games.step(scores.masked_fill(~masks, -1e9).argmax(1).numpy())
    return games.scores.tolist()


@pytest.mark.parametrize(
    ("kind", "suffix"),
    [
        (Lstm, ".onnx"),
        pytest.param(Mlp, ".onnx", marks=pytest.mark.slow),
        pytest.param(Branches, ".policy", marks=pytest.mark.slow),
    ],
)
def test_a_module_and_its_file_play_its_best_legal_action_in_eval_mode(here, capsys, kind, suffix):
    torch.manual_seed(0)
    module = kind()

    def learn(task):
        task.count_moves(5)
        generator = torch.get_rng_state()
        assert task.report(module) is not None
        assert ("does not export" in capsys.readouterr().err) == (suffix == ".policy")
        assert torch.equal(generator, torch.get_rng_state())
        return module

    file = train(learn, STORMY, 9, out="run", settings=QUICK).model
    live, stored = evaluate([module, file], STORMY, range(30)).values()
    assert (file.suffix, all(each.training for each in module.modules())) == (suffix, True)
    assert live.scores.tolist() == stored.scores.tolist() == played_by_hand(module.eval())
    assert "another game" in refusal("bench", "--env", SCOUNDREL, "--agent", file)
    assert suffix == ".policy" or str(ROOT).encode() not in file.read_bytes()


def test_nan_weights_lose_by_illegal_moves():
    module = Mlp()
    module.layers[0].weight.data[0, 0] = np.nan
    assert evaluate({"it": module}, STORMY, range(9))["it"].illegal.all()


def test_actions_on_a_device_are_named():
    envs = plain_task(STORMY).make_envs(2)
    envs.reset()
    with pytest.raises(InputError, match=r"on the device meta. Move them"):
        envs.step(torch.zeros(2, dtype=torch.int64, device="meta"))


def by_hand(name="observations", shape=("batch", 75), actions=12, kind=TensorProto.BOOL, change=lambda model: None):
    """A linear policy, as any framework might write it."""
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape),
        helper.make_tensor_value_info("masks", kind, ["batch", 12]),
    ]
    weights = np.random.default_rng(0).normal(size=(shape[1], actions)).astype(np.float32)
    outputs = [helper.make_tensor_value_info("scores", TensorProto.FLOAT, None)]
    node = helper.make_node("MatMul", [name, "weights"], ["scores"])
    graph = helper.make_graph([node], "policy", inputs, outputs, [numpy_helper.from_array(weights, "weights")])
    change(model := helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)]))
    Path("a.onnx").write_bytes(model.SerializeToString())
    return lambda observations, masks: np.where(masks, observations @ weights, -np.inf).argmax(axis=1)


def with_external_constant(model):
    onnx.external_data_helper.set_external_data(tensor := model.graph.initializer.pop(), "secret.txt")
    model.graph.node.insert(0, helper.make_node("Constant", [], ["weights"], value=tensor))


def test_a_file_from_any_framework_is_an_agent(here):
    plain, stored = evaluate([by_hand(), "a.onnx"], STORMY, range(30)).values()
    assert plain.scores.tolist() == stored.scores.tolist()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"name": "x"}, "inputs must be"),
        ({"shape": (1, 75)}, "first axis alone must be dynamic"),
        ({"shape": ("batch", 112)}, "gives 75 numbers a row"),
        ({"actions": 45}, "output scores has the shape (2, 45)"),
        ({"kind": TensorProto.FLOAT}, "must be a tensor(bool)"),
        ({"change": with_external_constant}, "external data"),
        (
            {"change": lambda model: onnx.external_data_helper.convert_model_to_external_data(model, size_threshold=0)},
            "external data",
        ),
        ({"change": lambda model: model.graph.node.pop()}, "damaged"),
        (
            {"change": lambda model: helper.set_model_props(model, {"format": "solitaire-gym-onnx", "version": "9"})},
            "upgrade",
        ),
    ],
)
def test_a_wrong_file_is_refused_with_its_reason(here, fault, message):
    by_hand(**fault)
    assert message in refusal("bench", "--env", STORMY, "--agent", "a.onnx")


def test_a_huge_file_is_refused_unread(here):
    with Path("a.onnx").open("wb") as file:
        file.truncate(2**28 + 1)
    assert "limit of 256 MiB" in refusal("bench", "--env", STORMY, "--agent", "a.onnx")


@pytest.mark.install
def test_a_recurrent_entry_verifies_on_another_python_with_no_pytorch_flag_or_key(here, monkeypatch):
    benchmark(lambda task: Lstm(), "model-free-1M", out="entry", envs=[STORMY], seeds=1)
    other = subprocess.check_output([ROOT / ".ci" / "python", "3.13"], text=True).strip()
    subprocess.run([other, "-m", "venv", "bare"], check=True)
    subprocess.run(["bare/bin/python", "-m", "pip", "install", "--quiet", f"{ROOT}[onnx]"], check=True)
    monkeypatch.setenv("XDG_DATA_HOME", str(here / "nobody"))
    assert not list(here.glob("bare/lib/*/site-packages/torch"))
    assert "The entry holds" in subprocess.check_output(["bare/bin/solitaire-gym", "verify", "entry"], text=True)


class WholeLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(75, 8), nn.Linear(8, 12)

    def initial_memory(self, count):
        return torch.zeros(count, 8), torch.zeros(count, 8)

    def forward(self, observations, masks, memory):
        outputs, (hidden, cell) = self.lstm(observations[None], (memory[0][None], memory[1][None]))
        return self.head(outputs[0]), (hidden[0], cell[0])


class WithCategorical(Mlp):
    def forward(self, observations, masks):
        return torch.distributions.Categorical(logits=self.layers(observations).masked_fill(~masks, -1e9)).logits


class Saturated(Mlp):
    def forward(self, observations, masks):
        return (self.layers(observations) - 15).sigmoid()


class Explores(Mlp):
    def forward(self, observations, masks):
        return self.layers(observations) * (-1 if random.random() < 0.001 else 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "suffixes"),
    [
        (WholeLstm, ".onnx"),
        (WithCategorical, ".onnx"),
        (lambda: torch.compile(Mlp(), backend="eager"), ".onnx"),
        (lambda: nn.DataParallel(Lstm()), ".onnx"),
        (lambda: nn.Sequential(nn.Linear(75, 12)), ".onnx"),
        (Saturated, ".onnx .policy"),  # by how onnxruntime rounds on this CPU
        (Explores, ".policy"),
    ],
)
def test_the_file_plays_the_moves_of_the_module_as_it_was_at_the_end(here, make, suffixes):
    torch.manual_seed(0)
    module = make()

    def learn(task):
        task.report(module)
        for parameter in module.parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)
        return module

    file = train(learn, STORMY, 9, out="run", settings=QUICK).model
    assert file.suffix in suffixes
    scores = []
    for agent in (module, file):
        random.seed(0)
        scores.append(evaluate({"it": agent}, STORMY, range(200))["it"].scores)
    assert np.mean(scores[0] == scores[1]) >= 0.98
    if file.suffix == ".onnx":
        weights = torch.load("run/weights.pt")
        assert all(map(torch.equal, weights.values(), module.state_dict().values()))
        assert not any(name.startswith(("module.", "_orig_mod.")) for name in weights)


@pytest.mark.slow
def test_a_graph_is_traced_again_if_more_than_the_weights_have_changed(here):
    class Scaled(Mlp):
        sign = 1

        def forward(self, observations, masks):
            return self.layers(observations) * self.sign

    def learn(task):
        task.report(module)
        module.sign = -1
        return module

    module = Scaled()
    file = train(learn, STORMY, 9, out="run", settings=QUICK).model
    live, stored = evaluate([module, file], STORMY, range(30)).values()
    assert (file.suffix, stored.scores.tolist()) == (".onnx", live.scores.tolist())


@pytest.mark.slow
def test_export_onnx_does_what_a_run_does(here):
    module = nn.Linear(load_game(STORMY, observation="table").observation_space.shape[0], 12)
    export_onnx(module, STORMY, "a.onnx", options={"wake_at": 9}, observation="table")
    live, stored = evaluate([module, "a.onnx"], STORMY, range(30), {"wake_at": 9}, observation="table").values()
    assert (stored.scores.tolist(), stored.caveat, module.training) == (live.scores.tolist(), None, True)
    with pytest.raises(InputError, match="draws random numbers"):
        export_onnx(Explores(), STORMY, "b.onnx")
    assert not Path("b.onnx").exists()


def test_a_file_without_masks_is_an_agent(here):
    plain, stored = evaluate(
        [by_hand(change=lambda model: model.graph.input.pop()), "a.onnx"], STORMY, range(9)
    ).values()
    assert plain.scores.tolist() == stored.scores.tolist()


def plus(model, nodes, constants):
    """The scores, plus what these nodes call `extra`."""
    model.graph.node[0].output[0] = "plain"
    model.graph.initializer.extend(numpy_helper.from_array(np.array(value), name) for name, value in constants.items())
    model.graph.node.extend([*nodes, helper.make_node("Add", ["plain", "extra"], ["scores"])])


def endless(model):
    def scalar(name, kind):
        return helper.make_tensor_value_info(name, kind, [])

    kinds = {"go": TensorProto.BOOL, "sum": TensorProto.FLOAT}
    inputs = [scalar("turn", TensorProto.INT64), *(scalar(name, kind) for name, kind in kinds.items())]
    nodes = [helper.make_node("Identity", [name], [f"next_{name}"]) for name in kinds]
    body = helper.make_graph(nodes, "body", inputs, [scalar(f"next_{name}", kind) for name, kind in kinds.items()])
    loop = helper.make_node("Loop", ["", "true", "zero"], ["extra"], body=body)
    plus(model, [loop], {"true": True, "zero": np.float32(0)})


def swelling(model):
    nodes = [helper.make_node("ConstantOfShape", ["shape"], ["big"]), helper.make_node("ReduceSum", ["big"], ["extra"])]
    plus(model, nodes, {"shape": [2**29]})


def sparse(model):
    values, places = (
        numpy_helper.from_array(np.ones(1, np.float32), "big"),
        numpy_helper.from_array(np.zeros(1, np.int64)),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2**29]))


@pytest.mark.parametrize(
    ("change", "message"),
    [(endless, "limit of 0.3 seconds"), (swelling, "limit of 1,024 MiB"), (sparse, "limit of 256")],
)
def test_a_file_that_asks_too_much_is_refused(here, monkeypatch, change, message):
    if change is endless:
        monkeypatch.setattr("solitaire_agents.model_files.onnx_limits.MAX_SECONDS", 0.3)
    by_hand(change=change)
    assert message in refusal("bench", "--env", STORMY, "--agent", "a.onnx")


@pytest.mark.slow
def test_a_module_from_a_users_file_is_stored_by_a_plans_own_process(here):
    shutil.copy(ROOT / "examples" / "q_learning.py", "mine.py")
    entry = benchmark("./mine.py:learn", "open", steps=4096, out="entry", envs=[SCOUNDREL], seeds=1)
    assert (entry.runs[0].policy, list(entry.runs[0].files)) == ("Scoundrel-v0-seed-0.onnx", ["mine.py"])

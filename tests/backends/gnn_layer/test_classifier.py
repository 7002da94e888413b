"""Training against finite differences and PyTorch, and what it may know of held-out nodes."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import log_softmax

import algorace
from algorace.problem import Workspace
from algorace_problems.gnn_layer.dataset import Split
from algorace_problems.gnn_layer.files import GraphFile
from algorace_problems.gnn_layer.params import ClassifierParams
from support import public_data

HOLD_OUT_MODES = ["labels", "delete", "zero", "mask"]
_rng = np.random.default_rng(0)
GRAPH = sparse.csr_array(_rng.random((24, 24)) * (_rng.random((24, 24)) < 0.2))
DENSE = _rng.normal(size=(24, 4))
SPARSE = _rng.normal(size=(24, 12)) * (_rng.random((24, 12)) < 0.06)
LABELS, HELD = np.arange(24) % 3, np.arange(24) % 4 == 1


def fit_model(backend, graph=GRAPH, features=DENSE, labels=LABELS, held_out=HELD, **params):
    params = {"epochs": 4, "hidden": 3, **params}
    model = algorace.create("gnn_layer", "node_classifier", backend, params)
    model.prepare(graph)
    model.fit(features, labels, held_out)
    return model


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.weights.values()])


@pytest.mark.parametrize("layer", ["gcn", "sage"])
@pytest.mark.parametrize("features", [DENSE, SPARSE], ids=["dense", "sparse"])
def test_gradients_against_finite_differences(backend, layer, features):
    shape = {"layer": layer, "layers": 3, "hidden": 4, "dropout": 0.2}
    start = ClassifierParams(**shape).weights_for(features.shape[1], 3)
    step = {**shape, "epochs": 1, "optimiser": "sgd", "learning_rate": 1, "weight_decay": 0}

    def from_weights(weights):
        return fit_model(backend, features=features, weights=weights, **step)

    after = from_weights(start).weights
    for name, weight in start.items():
        mode = np.random.default_rng(1).normal(size=weight.shape)
        up, down = (
            from_weights({**start, name: weight + h * mode}).losses[0] for h in (1e-6, -1e-6)
        )
        slope = ((weight - after[name]) * mode).sum()
        assert slope != 0
        assert slope == pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-9)


def test_the_loss_is_the_cross_entropy_of_the_scores(backend):
    before, after = (fit_model(backend, epochs=epochs, dropout=0) for epochs in (2, 3))
    logs = log_softmax(before.forward(DENSE), axis=1)[~HELD, LABELS[~HELD]]
    assert after.losses[-1] == pytest.approx(-logs.mean(), rel=1e-12)


@pytest.mark.parametrize("mode", HOLD_OUT_MODES)
def test_held_out_labels_cannot_affect_training(backend, mode):
    usual = flat(fit_model(backend, hold_out=mode))
    assert np.array_equal(usual, flat(fit_model(backend, labels=LABELS + 5 * HELD, hold_out=mode)))
    assert not np.allclose(
        usual, flat(fit_model(backend, labels=(LABELS + ~HELD) % 3, hold_out=mode))
    )


@pytest.mark.parametrize("mode", HOLD_OUT_MODES)
def test_each_hold_out_mode_masks_its_inputs(backend, mode):
    usual = flat(fit_model(backend, hold_out=mode))
    other_features = flat(fit_model(backend, features=DENSE + HELD[:, None], hold_out=mode))
    other_edges = flat(fit_model(backend, graph=GRAPH.toarray() + HELD, hold_out=mode))
    assert np.array_equal(usual, other_features) == (mode != "labels")
    assert np.array_equal(usual, other_edges) == (mode == "delete")


def test_hold_out_modes_match_explicitly_edited_graphs(backend):
    kept, zeroed = ~HELD, DENSE * ~HELD[:, None]
    by_hand = {
        "delete": fit_model(backend, GRAPH[kept][:, kept], DENSE[kept], LABELS[kept], None),
        "zero": fit_model(backend, features=zeroed),
        "mask": fit_model(backend, features=np.c_[zeroed, kept]),
    }
    for mode, model in by_hand.items():
        np.testing.assert_allclose(flat(fit_model(backend, hold_out=mode)), flat(model), atol=1e-12)


@pytest.mark.parametrize(("layer", "name"), [("gcn", "GCN"), ("sage", "GraphSAGE")])
def test_training_follows_pytorch_geometric(geometric_nn, backend, layer, name):
    nn, torch = geometric_nn, pytest.importorskip("torch")
    torch.manual_seed(0)
    reference, edges = getattr(nn, name)(4, 3, 2, 3).double(), GRAPH.tocoo()
    actual_model = fit_model(
        backend, GRAPH > 0, layer=layer, epochs=15, dropout=0, weights=reference.state_dict()
    )
    inputs = torch.tensor(DENSE), torch.tensor(np.array([edges.col, edges.row])).long()
    optimiser = torch.optim.Adam(reference.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(15):
        optimiser.zero_grad()
        labels = torch.tensor(np.where(HELD, -100, LABELS))
        torch.nn.functional.cross_entropy(reference(*inputs), labels).backward()
        optimiser.step()
    np.testing.assert_allclose(actual_model.forward(DENSE), reference(*inputs).detach(), atol=1e-10)


def test_fit_without_training_labels_raises(backend):
    with pytest.raises(ValueError, match="no node that is not held out has a label"):
        fit_model(backend, held_out=np.ones(24, bool))


def test_cora(tmp_path):
    files = {"graph": "graphs/cora.cites", "nodes": "graphs/cora.content.gz"}
    source = GraphFile(**{key: public_data(name) for key, name in files.items()}, undirected=True)
    data = source.load(Workspace(tmp_path))
    assert (data.features.shape, data.adjacency.nnz) == ((2708, 1433), 2 * 5278)
    accuracies = []
    for seed in range(5):
        split = Split.draw(data.split.labels, 20, 0.4, np.random.default_rng(seed))
        assert np.bincount(split.training_labels[split.training_labels >= 0]).tolist() == [20] * 7
        inputs = data.adjacency, data.features, split.training_labels, split.held_out
        model = fit_model("cython", *inputs, hidden=16, epochs=100, seed=seed)
        hits = model.forward(data.features).argmax(axis=1) == split.labels
        accuracies.append(hits[split.held_out].mean())
    assert np.mean(accuracies) >= 0.77

import gzip

import numpy as np
import pytest

from algorace.errors import InputError
from algorace.problem import Workspace
from algorace_problems.sgd_model.data import Clicks
from algorace_problems.sgd_model.files import ClickLogs, RowFile, TrajectoryFile
from support import public_data

LOG = "0|2|1|490234|1|3|0,13,2,13\n1|3|3|0|0|0|5\n0|1|1|9007199254740993|2|6|\n0|2|2|7|2|1|2,5\n"


@pytest.fixture
def load(tmp_path):
    def load(source, files, **settings):
        for key, text in files.items():
            settings[key] = tmp_path / f"{key}.txt"
            settings[key].write_bytes(text.encode())
        return source(**settings).load(Workspace(tmp_path))

    return load


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        LOG.replace("|", " | "),
        LOG.replace(",", ", "),
        "\ufeff" + LOG.replace("\n", "\r\n\r\n"),
        "# March\nClicked|Depth|Position|UserID|Gender|Age|Tokens\n" + LOG,
        LOG.replace("|", "\t"),
        LOG.replace("|1|3|0", "|-1|3|0").replace("|2|6", "|1|6").replace("7|2", "7|1"),
    ],
)
def test_click_log_variants_give_same_rows(load, text):
    train = load(ClickLogs, {"log": text}).train
    dense = train.features.toarray()
    assert dense[:, :4].tolist() == [[2, 1, -1, 3], [3, 3, 0, 0], [1, 1, 1, 6], [2, 2, 1, 1]]
    assert [np.flatnonzero(row).tolist() for row in dense[:, 4:]] == [[0, 2, 13], [5], [], [2, 5]]
    assert dense[:, 4:].max() == 1
    assert train.labels.tolist() == [0, 1, 0, 0]
    assert train.users.tolist() == [490234, 0, 2**53 + 1, 7]


def test_summary_counts_training_test_and_both(load):
    test = "1|1|7|2|1|5,99\n1|1|8|1|1|2\n1|1|0|0|0|2\n"
    data = load(ClickLogs, {"log": LOG, "test_file": test, "test_labels": "1\n0.0\n0.5\n"})
    assert data.test.labels.tolist() == [1, 0, 0.5]
    assert data.train.features.shape[1] == data.test.features.shape[1] == 104
    assert data.summary == {
        "click_rate": 0.25,
        "tokens_in_training": 4,
        "tokens_in_test": 3,
        "tokens_in_both": 2,
        "users_in_training": 3,
        "users_in_test": 2,
        "users_in_both": 1,
    }


def test_long_compressed_log_preserves_large_tokens(tmp_path):
    tokens = np.random.default_rng(0).integers(2 * 10**9, size=(9000, 3))
    text = "".join(f"0|1|1|{i}|2|1|{a},{b},{c}\n" for i, (a, b, c) in enumerate(tokens))
    (path := tmp_path / "log.gz").write_bytes(gzip.compress(text.encode(), 1))
    features = ClickLogs(log=path).load(Workspace(tmp_path)).train.features
    np.testing.assert_array_equal(features.indices.reshape(-1, 7)[:, 4:] - 4, np.sort(tokens))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"log": ""}, "contains no data"),
        ({"log": "\n"}, "contains no data"),
        ({"log": LOG + "0|2|1\n"}, "line 5"),
        ({"log": LOG + "2|1|1|1|1|1|1\n"}, "line 5.*clicked"),
        ({"log": LOG + "0|1|1|1|1|1|4,-1\n"}, "line 5.*list of tokens"),
        ({"log": LOG + "0|1|1|1|1|1|0x10\n"}, "line 5.*list of tokens"),
        ({"log": LOG + "0|1|1|1|1|1|4000000000\n"}, "line 5.*list of tokens"),
        ({"log": LOG + "0|1|1|1|-1|1|4\n"}, "gender code -1 and 2"),
        ({"log": "0|1|1|1|1|1|4\n"}, "set `gender`"),
        ({"log": LOG, "test_file": "1|1|7|2|1|5\n"}, "set `test_labels`"),
        ({"log": LOG, "test_file": "1|1|7|2|1|5\n", "test_labels": "0\n1\n"}, "2 labels for 1"),
    ],
)
def test_invalid_log_error_names_cause(load, files, message):
    with pytest.raises(InputError, match=message):
        load(ClickLogs, files)


def test_generated_clicks_have_the_real_shape_and_per_user_effects(load):
    def compute_overdispersion(data):
        """Return the variance of users' click rates, divided by the binomial variance."""
        counts = np.bincount(data.train.users)
        rates = np.bincount(data.train.users, data.train.labels) / np.maximum(counts, 1)
        is_frequent, rate = counts > 20, data.summary["click_rate"]
        return np.mean(counts[is_frequent] * (rates[is_frequent] - rate) ** 2) / (rate * (1 - rate))

    data = load(Clicks, {}, n=100_000)
    assert data.summary["click_rate"] == pytest.approx(0.0337, abs=0.002)
    assert data.summary["users_in_training"] / 1e5 == pytest.approx(982_431 / 2.3e6, abs=0.03)
    assert data.train.features.nnz / 1e5 - 4 == pytest.approx(25, abs=0.1)
    assert compute_overdispersion(data) > 1.8
    assert compute_overdispersion(load(Clicks, {}, n=100_000, user_effect=0)) < 1.4


@pytest.mark.parametrize("negative_label", ["0", "-1"])
def test_libsvm_labels_become_0_and_1(load, negative_label):
    data = load(RowFile, {"file": f"{negative_label} 1:2 3:1\n+1 2:1\n", "test_file": "1 4:1\n"})
    assert data.train.labels.tolist() == [0, 1]
    assert data.test.features.toarray().tolist() == [[0, 0, 0, 1]]


def test_categories_are_one_hot_encoded(load):
    text = "kind,size,target\na,1,no\nb,3,yes\n"
    data = load(RowFile, {"file": text}, standardise=True)
    assert data.train.features.toarray().tolist() == [[-1, 1, 0], [1, 0, 1]]
    with pytest.raises(InputError, match="two classes, not maybe, no, yes"):
        load(RowFile, {"file": text + "a,2,maybe\n"})
    with pytest.raises(InputError, match="data row 3, column 'size': the value is missing"):
        load(RowFile, {"file": text + "a,?,no\n"})


def test_titanic_has_known_category_counts(load):
    settings = {"target": "Survived", "columns": ["Sex", "Fare"]}
    data = load(RowFile, {}, file=public_data("tables/titanic.csv"), **settings)
    assert data.train.features.sum(axis=0)[1:].tolist() == [314, 577]


def test_trajectories_are_grouped_and_segmented(load):
    text = "Trajectory,x,h\nb,1,10\na,2,20\nb,3,30\na,4,40\n"
    columns = {"observations": ["x"], "states": ["h"]}
    train = load(TrajectoryFile, {"file": text}, **columns).train
    assert train.observations[..., 0].tolist() == [[1, 3], [2, 4]]
    assert train.states[..., 0].tolist() == [[10, 30], [20, 40]]
    longer = {"file": text + "a,5,50\na,6,60\na,7,70\n"}
    with pytest.raises(InputError, match="from 2 to 5 steps; set `steps`"):
        load(TrajectoryFile, longer, **columns)
    cut = load(TrajectoryFile, longer, steps=2, **columns).train
    assert cut.observations[..., 0].tolist() == [[1, 3], [2, 4], [5, 6]]

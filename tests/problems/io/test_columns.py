"""Row indices, default headers and shape lines are not data. Missing values can be imputed."""

import numpy as np
import pandas as pd
import pytest

from algorace.errors import InputError
from algorace_problems.ann_index.files import VectorFile
from algorace_problems.clusterer import files as clusterer_files
from algorace_problems.clusterer.files import PointFile
from algorace_problems.clusterer.params import KMeansParams
from algorace_problems.gnn_layer.files import GraphFile
from algorace_problems.sgd_model.files import RowFile, TrajectoryFile
from algorace_problems.sketch.files import IdFile, WeightFile
from algorace_problems.sketch.params import CountMinParams
from algorace_problems.tree_splitter.files import DataFile
from support import public_data

POINTS = [[index % 3 + 0.25, index % 2 + 0.5] for index in range(12)]
FRAME = pd.DataFrame(POINTS, columns=["x", "y"])
BODY = FRAME.to_csv(index=False, header=False, sep=" ")


def test_note_names_used_and_dropped_columns(load, notes):
    load(PointFile, file=("a.csv", FRAME.assign(w=2, z=1).to_csv()), weight_column="w", drop=["z"])
    assert notes == [
        "a.csv: read 12 rows of 5 columns; separated by commas, from line 2, with a header",
        "a.csv: coordinates: x, y; weights: w; labels: none; dropped: (unnamed column 0), z",
    ]


@pytest.mark.parametrize("name", ["id", "Index", "PassengerId", "row_id"])
def test_row_numbering_is_dropped_unless_requested(load, name):
    ids = np.random.default_rng(0).permutation(12) + 101
    file = "a.csv", FRAME.assign(**{name: ids}).to_csv(index=False)
    assert load(PointFile, file=file).points.tolist() == POINTS
    assert load(PointFile, file=file, keep_index=True).points[:, 2].tolist() == ids.tolist()
    assert load(PointFile, file=file, columns=[name]).points[:, 0].tolist() == ids.tolist()


@pytest.mark.parametrize(
    ("name", "values"), [("year", range(12)), ("grid", range(12)), ("id", [1, 2] * 6)]
)
def test_other_integer_column_is_data(load, name, values):
    data = load(PointFile, file=("a.csv", FRAME.assign(**{name: values}).to_csv(index=False)))
    assert data.points[:, 2].tolist() == list(values)


@pytest.mark.parametrize(
    "text",
    [FRAME.to_csv(header=False), FRAME.set_index(FRAME.index**2).to_csv(index_label="id")],
    ids=["no header", "ids with gaps"],
)
def test_possible_index_is_refused_with_keys(load, text):
    with pytest.raises(InputError, match="add 0 to `drop`, or set `keep_index: true`"):
        load(PointFile, file=("a.csv", text))
    assert load(PointFile, file=("a.csv", text), drop=[0]).points.tolist() == POINTS
    assert load(PointFile, file=("a.csv", text), keep_index=True).points.shape == (12, 3)


def test_titanic_passenger_id_is_not_feature(load):
    data = load(DataFile, file=public_data("tables/titanic.csv"), target="Survived", drop=["Name"])
    assert data.names[0] == "Pclass"


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize("rows", [POINTS, [[7, 3], [4, 9], [3, 3]], [[7], [4], [3]]])
def test_default_pandas_header_is_not_data(load, separator, rows):
    frame = pd.DataFrame(rows)
    assert load(PointFile, file=("a.csv", frame.to_csv(sep=separator))).points.tolist() == rows
    file = "a.csv", frame.to_csv(sep=separator, index=False)
    with pytest.raises(InputError, match=r"line 1: .*set `header: true` or `header: false`"):
        load(PointFile, file=file)
    assert load(PointFile, file=file, header=True).points.tolist() == rows


@pytest.mark.parametrize("text", ["0 1\n2 3\n", "0\t1\n0\t2\n", "# edges\n0\t1\n2\t3\n"])
def test_first_edge_from_0_to_1_is_data(load, text):
    assert load(GraphFile, graph=("a.txt", text)).adjacency.nnz == 2


def test_shape_line_of_other_width_is_skipped(load):
    assert load(PointFile, file=("a.txt", "12\n" + BODY)).points.tolist() == POINTS
    wide = FRAME.assign(z=0.5).to_csv(index=False, header=False)
    for line in ("12,3\n", "12 3\n"):
        assert load(PointFile, file=("a.csv", line + wide)).points.shape == (12, 3)
    with pytest.raises(InputError, match=r"line 1: .*row count, 12; set `skip_rows`"):
        load(PointFile, file=("a.csv", "13,3\n" + wide))


@pytest.mark.parametrize(
    ("source", "key", "text", "count_rows"),
    [
        (PointFile, "file", "12 2\n" + BODY, len),
        (PointFile, "file", "12,3,\n" + BODY.replace(" ", ",").replace("\n", ",1\n"), None),
        (IdFile, "file", "4\n" + "7\n" * 4, lambda data: len(data.keys)),
        (GraphFile, "graph", "5 4\n1 2\n2 3\n3 4\n4 5\n", lambda data: data.adjacency.nnz),
        (GraphFile, "graph", "9 9 3\n1 2 5\n2 3 5\n3 4 5\n", lambda data: data.adjacency.nnz),
    ],
)
def test_shape_line_of_same_width_is_refused_with_keys(load, source, key, text, count_rows):
    file, line_count = {key: ("a.txt", text)}, text.count("\n")
    with pytest.raises(InputError, match=r"line 1: .*set `skip_rows: 1` or `header: false`"):
        load(source, **file)
    if count_rows:
        assert count_rows(load(source, **file, skip_rows=1)) == line_count - 1
        assert count_rows(load(source, **file, header=False)) == line_count


@pytest.mark.parametrize(
    ("text", "keys", "weights"),
    [
        (",key\n0,10\n1,11\n2,10\n", [10, 11, 10], None),
        ("id,key\n1,10\n2,11\n3,10\n", [10, 11, 10], None),
        ("id,count\n1,10\n2,11\n3,10\n", [1, 2, 3], [10, 11, 10]),
        (",count\n17,10\n4,11\n", [17, 4], [10, 11]),
    ],
)
def test_stream_keys_are_not_row_index(load, text, keys, weights):
    stream = load(IdFile, file=("a.csv", text))
    assert stream.keys.tolist() == keys
    np.testing.assert_array_equal(stream.weights, weights)


def test_consecutive_vector_ids_are_keys(load):
    vectors = load(WeightFile, file=("a.csv", "id,u,v\n1,0.5,1\n2,1.5,3\n"))
    assert (vectors.keys.tolist(), vectors.weights.tolist()) == ([1, 2], [[0.5, 1.5], [1, 3]])


def test_index_is_dropped_from_labels_and_centres(load, tmp_path):
    labels = pd.Series([*"ab"] * 6, name="kind")
    data = load(PointFile, file=("a.txt", BODY), labels=("labels.csv", labels.to_csv()))
    assert data.true_labels.tolist() == [0, 1] * 6
    edges, labels = ("a.txt", "5 6\n6 7\n"), ("labels.csv", ",label\n0,b\n1,a\n2,a\n")
    assert load(clusterer_files.GraphFile, graph=edges, labels=labels).true_labels.tolist() == [
        1,
        0,
        0,
    ]
    FRAME[:2].to_csv(tmp_path / "centres.csv")
    params = KMeansParams(k=2, init=str(tmp_path / "centres.csv"))
    assert params.init == ((0.25, 0.5), (1.25, 1.5))


def test_index_is_dropped_from_hash_params(tmp_path):
    pd.DataFrame({"b": [5, 6], "a": [3, 8]}).to_csv(tmp_path / "a.csv")
    params = CountMinParams(hash_params=str(tmp_path / "a.csv"), prime=11)
    assert params.hash_params == ((3, 5), (8, 6))


def test_missing_lists_texts_that_mean_missing(load):
    file = "a.csv", "x,target\n1,EU\n-999,NA\n,NA\n"
    with pytest.raises(InputError, match=r"line 3, column 'target'.*set `missing: \[\]`"):
        load(DataFile, file=file)
    data = load(DataFile, file=file, missing=[-999])
    np.testing.assert_array_equal(data.X, [[1], [np.nan], [np.nan]])
    assert (data.classes, data.y.tolist()) == (("EU", "NA"), [0, 1, 1])


@pytest.mark.parametrize(("impute", "expected"), [("mean", 4), ("median", 2), (0, 0), (-1.5, -1.5)])
def test_impute_uses_training_rows(load, impute, expected):
    training, test = ("a.csv", "x,target\n1,0\n?,1\n2,0\n9,1\n"), ("b.csv", "x,target\n,1\n100,0\n")
    column = [1, expected, 2, 9]
    for source, key, settings, get_columns in [
        (RowFile, "test_file", {}, lambda data: (data.train.features, data.test.features)),
        (VectorFile, "query_file", {"columns": ["x"]}, lambda data: (data.points, data.queries)),
        (
            TrajectoryFile,
            "test_file",
            {"observations": ["x"]},
            lambda data: (data.train.observations, data.test.observations),
        ),
    ]:
        settings |= {"file": training, key: test}
        with pytest.raises(InputError, match=r"a\.csv.*column 'x'.*set `data.impute`"):
            load(source, **settings)
        actual = get_columns(load(source, **settings, impute=impute))
        assert [values.ravel().tolist() for values in actual] == [column, [expected, 100]]
    assert load(PointFile, file=training, impute=impute).points[:, 0].tolist() == column
    nodes = "nodes.csv", "id,x\n1,1\n2,\n3,2\n4,9\n"
    data = load(GraphFile, graph=("a.txt", "1 2\n"), nodes=nodes, impute=impute)
    assert data.features[:, 0].tolist() == column


def test_impute_counts_absent_libsvm_values_as_zeros(load):
    data = load(RowFile, file=("a.txt", "0 1:6\n1 1:nan\n0 2:1\n"), impute="mean")
    assert data.train.features.toarray().tolist() == [[6, 0], [3, 0], [0, 1]]


def test_impute_refuses_empty_column_and_infinity(load):
    with pytest.raises(InputError, match="'y': the column has no values, and so no mean"):
        load(PointFile, file=("a.csv", "x,y\n1,\n5,\n"), impute="mean")
    with pytest.raises(InputError, match=r"line 3, column 'x': 'inf' is not a finite number"):
        load(PointFile, file=("a.csv", "x\n1\ninf\n"), impute="mean")
    files = {"file": ("a.txt", "0 1:1\n1 1:2\n"), "test_file": ("b.txt", "0 1:1\n1 1:inf\n")}
    with pytest.raises(InputError, match=r"b\.txt, data row 2, column 1: inf is not a finite"):
        load(RowFile, **files, impute="mean")


ADULT_TRAINING = "adult.data", "39, State-gov, <=50K\n50, ?, >50K\n38, Private, <=50K\n\n"
ADULT_TEST = (
    "adult.test",
    "|1x3 Cross validator\n"
    "25, Private, <=50K.\n28, Local-gov, >50K.\n44, ?, >50K.\n18, ?, >50K.\n\n",
)


def test_label_map_reconciles_test_labels(load):
    settings = {"file": ADULT_TRAINING, "test_file": ADULT_TEST, "target": -1}
    for source in (DataFile, RowFile):
        with pytest.raises(InputError, match=r"none of its classes \('<=50K\.'.*`label_map"):
            load(source, **settings)
    settings["label_map"] = {"<=50K.": "<=50K", ">50K.": ">50K"}
    data = load(DataFile, **settings)
    assert (data.classes, data.y.tolist(), data.test_y.tolist()) == (
        ("<=50K", ">50K"),
        [0, 1, 0],
        [0, 1, 1, 1],
    )
    assert load(RowFile, **settings).test.labels.tolist() == [0, 1, 1, 1]


def test_label_map_merges_numeric_and_libsvm_classes(load):
    data = load(DataFile, file=("a.txt", "2 1:1\n10 1:2\n3 1:3\n"), label_map={3: 10})
    assert (data.classes, data.y.tolist()) == (("2", "10"), [0, 1, 1])
    data = load(
        PointFile, file=("a.csv", "x,c\n5,a\n1,b\n3,c\n"), label_column="c", label_map={"a": "c"}
    )
    assert data.true_labels.tolist() == [1, 0, 1]


def test_test_file_columns_match_without_its_index(load):
    test = pd.DataFrame({"target": ["b"], "y": [8], "x": [7]})
    data = load(
        DataFile, file=("a.csv", "x,y,target\n1,2,a\n3,4,b\n"), test_file=("b.csv", test.to_csv())
    )
    assert data.test_X.tolist() == [[7, 8]]


def test_test_format_inherits_and_overrides(load):
    settings = {"file": ("a.csv", "x;target\n1,5;a\n2,5;b\n"), "decimal": ","}
    assert load(DataFile, **settings, test_file=("b.csv", "x;target\n3,5;a\n")).test_X == [[3.5]]
    test = {"test_file": ("b.csv", "x,target\n3.5,a\n"), "test_format": {"decimal": "."}}
    assert load(DataFile, **settings, **test).test_X == [[3.5]]

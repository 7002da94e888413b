"""The readers of labelled rows."""

import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from algorace.errors import InputError
from algorace.problem import Workspace
from algorace_problems.io.labelled import read_labelled
from algorace_problems.io.options import LabelledOptions
from support import public_data

PEOPLE = "age,city,zip,target\n30,Oslo,10,+1\n?,Bern,20,-1\n41.5,,10,1.0\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.txt", **settings):
        path = tmp_path / name
        if isinstance(content, pd.DataFrame):
            content.to_parquet(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_labelled(
            LabelledOptions(file=path, **settings), Workspace(tmp_path, note=read.notes.append)
        )

    read.notes = []
    return read


def test_text_becomes_categories_and_is_noted(read):
    data = read(PEOPLE)
    np.testing.assert_equal(data.features, [[30, 1, 10], [np.nan, 0, 20], [41.5, np.nan, 10]])
    assert (data.labels.tolist(), data.classes) == ([1, 0, 1], ("-1", "1"))
    assert data.categories == {1: ("Bern", "Oslo")}
    assert read.notes == [
        "data.txt: read 3 rows of 4 columns; separated by commas, from line 2, with a header",
        "data.txt: target: target; numbers: age, zip; categories: city; dropped: none",
        "data.txt: 2 feature values are missing",
        "data.txt: classes: -1, 1",
    ]


def test_columns_are_chosen_dropped_and_named_categorical(read):
    data = read(PEOPLE, columns=["ZIP", "age", 1], drop=["city"], categorical=["zip"])
    assert (data.names, data.categories) == (("zip", "age"), {0: ("10", "20")})


def test_test_file_shares_codes_in_any_column_order(read, tmp_path):
    (tmp_path / "test.csv").write_text("target,zip,city,age\n2,10,Agra,5\n1,20,Oslo,6\n")
    data = read(PEOPLE, test_file=tmp_path / "test.csv")
    assert (data.training_row_count, data.labels.tolist()) == (3, [1, 0, 1, 2, 1])
    np.testing.assert_equal(data.features[:, 1], [2, 1, np.nan, 0, 2])


def test_parquet_matches_csv(read):
    frame = pd.DataFrame(
        {"age": [30, None, 41.5], "city": ["Oslo", "Bern", None], "zip": [10, 20, 10]},
        index=[7, 3, 9],
    ).assign(target=[1, -1, 1])
    expected = read(PEOPLE)
    without_index = io.BytesIO()
    pq.write_table(pa.Table.from_pandas(frame).select(list(frame)), without_index)
    for stored, name in [
        (frame, "data.parquet"),
        (frame.astype({"city": "category", "target": float}), "data.parquet"),
        (frame.assign(city=["Oslo  ", "Bern", ""]), "data.parquet"),
        (without_index.getvalue(), "data.parquet"),
        (gzip.compress(frame.to_parquet()), "data.parquet.gz"),
    ]:
        np.testing.assert_equal(vars(read(stored, name)), vars(expected))


def test_libsvm_variants_are_read(read):
    text = "\ufeff# made by hand\r\n+1 qid:4 3:2.5  1:1 # note\r\n\r\n-1\r\n-1\t2:-1e2 \r\n"
    data = read(gzip.compress(text.encode()), "data.gz")
    assert data.features.format == "csr"
    assert data.features.toarray().tolist() == [[1, 0, 2.5], [0, 0, 0], [0, -100, 0]]
    assert (data.labels.tolist(), list(data.names)) == ([1, 0, 0], [1, 2, 3])
    assert read("0 0:1 2:3\n1 1:2\n", drop=[1]).features.toarray().tolist() == [[1, 3], [0, 0]]


def test_libsvm_agrees_with_scikit_learn(read):
    datasets = pytest.importorskip("sklearn.datasets")
    path = public_data("libsvm/a9a.t")
    features, labels = datasets.load_svmlight_file(path)
    data = read(path.read_bytes())
    assert (data.features != features).nnz == 0
    assert np.array_equal(data.labels, labels > 0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:1\n0 2:\n", "line 2: '2:' is not index:value"),
        ("1 1:1\n0 2:1 2:3\n", "line 2: '2:3' repeats an index"),
        ("1 1:1\n0.5 2:1\n", "line 2: '0.5' is not a class"),
        ("1 1:1\n2:1\n", "line 2: '2:1' is not a label"),
        ("a,target\n1,0\n2,1\n3x,0\n4,1\n", "line 4.*list it under `categorical`"),
        ("a,target\n1-,0\n2.5-,1\n", "line 2.*'1-' is not a number"),
        ("a,target\n1,0\n2,\n", "line 3.*the value is missing.*set `missing: "),
        ("a,target\n1,0\n2,0.5\n", "line 3.*not a class"),
        ("a,target\n1,0\n9007199254740993,1\n", "line 3.*too long for a float"),
        ("a,b\n1,0\n2,1\n", "set `target` to the column"),
        ("target\n1\n0\n", "no feature column remains"),
        ("PAR1 and no more", "not a valid Parquet file"),
        ("", "contains no data"),
    ],
)
def test_invalid_file_error_names_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_categories_are_unicode_normalised(read):
    data = read("city,target\nZ\u00fcrich,0\nZu\u0308rich,1\nA\xa0B,0\nA B,1\n")
    assert data.features.tolist() == [[1], [1], [0], [0]]

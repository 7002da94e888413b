import gzip
from collections import Counter

import numpy as np
import pytest

from algorace import InputError
from algorace.problem import Workspace
from algorace_problems.io import streaming
from algorace_problems.sketch.data import Zipf
from algorace_problems.sketch.files import IdFile, MemberFile, TextLines, WeightFile

IDS = [number**3 for number in range(1000)]
LINES = "".join(f"{key}\n" for key in IDS)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "FIRST_BLOCK_BYTES", 101)
    monkeypatch.setattr(streaming, "BLOCK_BYTES", 333)

    def load(source, content, name="data.txt", key="file", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return source(**{key: path}, **options).load(Workspace(tmp_path))

    return load


@pytest.mark.parametrize(
    "saved",
    [
        LINES,
        LINES.rstrip(),
        "\ufeffid\r\n" + LINES.replace("\n", "\r\n"),
        LINES.replace("\n", "\r"),
        "# ids\n" + LINES.replace("7\n", "7 \n\n# more\n"),
        "# a long preamble\n" * 50 + LINES,
    ],
    ids=["clean", "no last newline", "Windows", "old Mac", "untidy", "preamble"],
)
def test_stream_variants_give_same_keys(load, saved):
    assert load(IdFile, saved).keys.tolist() == IDS
    assert load(IdFile, gzip.compress(saved.encode()), "data.txt.gz").keys.tolist() == IDS


def test_large_ids_and_negative_counts_are_exact(load):
    rows = [(2**64 - 1 - number, number - 20) for number in range(200)]
    stream = load(IdFile, "".join(f"{key}\t{count}\n" for key, count in rows))
    assert list(zip(stream.keys.view(np.uint64).tolist(), stream.weights, strict=True)) == rows


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("cell", ["1.5", "oops", "NA", str(2**64)])
def test_error_in_later_block_names_line(load, cell, ending):
    with pytest.raises(InputError, match="line 1001"):
        load(IdFile, f"{LINES}{cell}\n{LINES}".replace("\n", ending))


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "data.txt", "no data"),
        ("1 " * 1000, "data.txt", "line is longer"),
        (gzip.compress(LINES.encode())[:-200], "data.gz", "cannot be read"),
    ],
    ids=["empty", "one line", "truncated"],
)
def test_unreadable_stream_is_refused(load, content, name, cause):
    with pytest.raises(InputError, match=cause):
        load(IdFile, content, name)


def test_exact_totals_span_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr("algorace_problems.sketch.dataset.CHUNK_SIZE", 64)
    stream = Zipf(n=2000, deletions=0.4).load(Workspace(tmp_path))
    totals = Counter(stream.keys[stream.weights > 0].tolist())
    totals.subtract(stream.keys[stream.weights < 0].tolist())
    assert dict(zip(*stream.key_totals, strict=True)) == dict(totals)
    assert stream.counts.tolist() == [totals[key] for key in stream.queries]


def test_sets_come_from_pairs_or_lines(load):
    pairs = load(MemberFile, f"set,member\n7,1\n7,{2**64 - 1}\n7,1\n9,1\n9,5\n")
    lines = load(TextLines, "One two one\n\nONE, five\n", key="text")
    assert pairs.jaccard.tolist() == lines.jaccard.tolist() == [1 / 3, 1 / 3]


def test_vectors_come_from_ids_and_weights(load):
    vectors = load(WeightFile, "id,u,v\n5,1.5,0\n6,2,1\n5,1,3\n")
    assert vectors.entries[1].tolist() == [[1.5, 2], [3, 1]]
    assert vectors.pairs.tolist() == [[6, 5]]
    with pytest.raises(InputError, match=r"line 3.*0 or more"):
        load(WeightFile, "id,u,v\n5,1.5,0\n6,2,-1\n")


@pytest.mark.parametrize("header", ["count,id", "Frequency,word", "n,word_id"])
def test_header_may_put_count_before_id(load, header):
    stream = load(IdFile, header + "".join(f"\n{key % 7},{key}" for key in IDS))
    assert (stream.keys.tolist(), stream.weights.tolist()) == (IDS, [key % 7 for key in IDS])


def test_header_may_reorder_weights_and_members(load):
    vectors = load(WeightFile, "weight,other,id\n1,2,30\n4,5,60\n")
    assert (vectors.keys.tolist(), vectors.weights.tolist()) == ([30, 60], [[1, 4], [2, 5]])
    sets = load(MemberFile, "member_id,set_id\n10,1\n20,1\n30,1\n10,2\n")
    assert sets.matrix.sum(axis=1).tolist() == [3, 1]


def test_stream_selects_columns_in_every_block(load):
    text = ",note,key,\n" + "".join(f"{row},a{row},{key},\n" for row, key in enumerate(IDS))
    assert load(IdFile, text + "#3,a,5,\n", drop=["note"]).keys.tolist() == IDS
    with pytest.raises(InputError, match=r"line 1002.*'9' is in a column that was empty"):
        load(IdFile, text + "3,a,5,9\n", drop=["note"])


def test_stream_applies_encoding_and_missing_in_every_block(load):
    assert load(IdFile, LINES.encode("utf-16"), encoding="utf-16").keys.tolist() == IDS
    with pytest.raises(InputError, match=r"line 1001.*missing"):
        load(IdFile, LINES + "-1\n", missing=["-1"])

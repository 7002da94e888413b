"""Every source reads every container and encoding, and archives are never extracted."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from pydantic import ValidationError

from algorace.errors import InputError
from algorace.plugins.registry import all_algorithms, load_algorithm
from algorace_problems.ann_index.files import ImageFile, VectorFile
from algorace_problems.clusterer.files import PointFile
from algorace_problems.gnn_layer.files import GraphFile
from algorace_problems.io import files
from algorace_problems.io.options import FileOptions, TableOptions
from algorace_problems.sgd_model.files import ClickLogs, RowFile, TrajectoryFile
from algorace_problems.sketch.files import IdFile, MemberFile, TextFile, WeightFile
from algorace_problems.tree_splitter.files import DataFile

FRAME = pd.DataFrame({"größe": [30, 10, 20, 10], "b": [5, 7, 5, 9]})
LOG = pd.DataFrame(
    {"clicked": [0, 1], "depth": [2, 3], "position": 1, "user": [7, 8], "gender": 2, "age": 4}
).assign(tokens=["0,2", "1"])
ROWS = FRAME.to_numpy().tolist()
# Each source, its file's key, its table, an accessor, and the expected value.
SOURCES = {
    "points": (PointFile, "file", FRAME, lambda data: data.points, ROWS),
    "vectors": (
        VectorFile,
        "file",
        FRAME,
        lambda data: sorted(np.vstack([data.points, data.queries]).tolist()),
        sorted(ROWS),
    ),
    "tree": (DataFile, "file", FRAME.assign(target=[*"abab"]), lambda data: data.X, ROWS),
    "logistic": (
        RowFile,
        "file",
        FRAME.assign(target=[*"abab"]),
        lambda data: data.train.features,
        ROWS,
    ),
    "trajectory": (TrajectoryFile, "file", FRAME, lambda data: data.train.observations, [ROWS]),
    "clicks": (
        ClickLogs,
        "log",
        LOG,
        lambda data: data.train.features.toarray(),
        [[2, 1, 1, 4, 1, 0, 1], [3, 1, 1, 4, 0, 1, 0]],
    ),
    "stream": (IdFile, "file", FRAME, lambda data: np.c_[data.keys, data.weights], ROWS),
    "weights": (WeightFile, "file", FRAME, lambda data: np.c_[data.keys, *data.weights], ROWS),
    "members": (
        MemberFile,
        "file",
        FRAME,
        lambda data: data.matrix.toarray(),
        [[0, 1, 1], [1, 0, 0], [1, 0, 0]],
    ),
    "graph": (
        GraphFile,
        "graph",
        FRAME,
        lambda data: np.c_[*data.adjacency.nonzero(), data.adjacency.data],
        [[0, 4, 1], [0, 5, 1], [1, 3, 1], [2, 3, 1]],
    ),
}


def make_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_tar(members, codec=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{codec}") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def to_csv(frame, **options):
    return frame.to_csv(**{"index": False} | options).encode()


# Each file's name, a function from the table to its content, and the keys that it needs.
VARIANTS = {
    "plain": ("a.csv", to_csv, {}),
    "xz": ("a.csv.xz", lambda frame: lzma.compress(to_csv(frame)), {}),
    "bz2": ("a.csv.BZ2", lambda frame: bz2.compress(to_csv(frame)), {}),
    "zip": ("a.zip", lambda f: make_zip({"a.csv": to_csv(f), "__MACOSX/._a.csv": b"\0"}), {}),
    "tar": ("a.tar", lambda frame: make_tar({"a.csv": to_csv(frame)}), {}),
    "tar.xz": ("a.tar.xz", lambda frame: make_tar({"a.csv": to_csv(frame)}, "xz"), {}),
    "member": (
        "a.tgz",
        lambda f: make_tar({"./README": b"hi", "./d/a.csv.gz": gzip.compress(to_csv(f))}, "gz"),
        {"member": "d/a.csv.gz"},
    ),
    "xlsx": ("a.xlsx", lambda frame: lambda path: frame.to_excel(path, index=False), {}),
    "xlsx with index": ("a.xlsx", lambda frame: frame.to_excel, {}),
    "parquet": ("a.parquet", lambda frame: frame.to_parquet(), {}),
    "utf-16": (
        "a.txt",
        lambda f: to_csv(f, sep="\t").decode().encode("utf-16"),
        {"encoding": "UTF16"},
    ),
    "cp1252": ("a.csv", lambda f: to_csv(f).decode().encode("cp1252"), {"encoding": "cp1252"}),
    "index": ("a.csv", lambda frame: to_csv(frame, index=True), {}),
    "filtered index": ("a.csv", lambda f: to_csv(f.set_index(90 - 7 * f.index), index=True), {}),
    "index saved twice": (
        "a.csv",
        lambda frame: to_csv(pd.read_csv(io.BytesIO(to_csv(frame, index=True))), index=True),
        {},
    ),
    "id": ("a.csv", lambda f: to_csv(f.set_index(f.index + 1), index=True, index_label="Id"), {}),
    "drop": ("a.csv", lambda frame: to_csv(frame.assign(note="x y")), {"drop": ["Note"]}),
    "columns": ("a.csv", lambda frame: to_csv(frame.assign(note=3.5)), {}),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("source_name", SOURCES)
def test_source_reads_variant_as_clean_table(load, source_name, variant):
    source, key, frame, get_values, expected = SOURCES[source_name]
    name, write, keys = VARIANTS[variant]
    if variant == "columns":
        keys = {"columns": [name for name in frame if name != "target"]}
    if variant == "id" and source_name in ("graph", "weights"):
        # The id could be an edge's source or a vector's key, with one more column of weights.
        with pytest.raises(
            InputError, match=r"'Id' identifies the rows or is data.*add 0 to `drop`"
        ):
            load(source, **{key: (name, write(frame))})
        keys = {"drop": [0]}
    data = load(source, **{key: (name, write(frame))}, **keys)
    np.testing.assert_array_equal(get_values(data), expected)


def test_every_reader_has_shared_keys():
    readers = {
        (key, reader)
        for problem, algorithm in all_algorithms()
        if problem != "function"
        for key, reader in load_algorithm(problem, algorithm).readers.items()
    }
    assert len(readers) >= 15
    for key, reader in readers:
        assert issubclass(reader, FileOptions if key in ("text", "image") else TableOptions)


def test_text_and_image_are_read_from_archives(load):
    text = "Größe größe".encode("cp1252")
    stream = load(TextFile, text=("a.zip", make_zip({"a.txt": text})), encoding="cp1252")
    assert (len(stream.keys), len(stream.queries)) == (2, 1)
    Image.new("L", (2, 3), 9).save(buffer := io.BytesIO(), "png")
    image = "a.tar", make_tar({"a.png": buffer.getvalue()})
    assert load(ImageFile, image=image, side=2, n=1, queries=1).points.tolist() == [[9] * 4]


@pytest.mark.parametrize(("name", "make"), [("a.zip", make_zip), ("a.tar", make_tar)])
def test_member_selects_training_and_test_files(load, name, make):
    archive = name, make({"train.csv": b"x,target\n5,a\n9,b\n", "test.csv": b"x,target\n7,b\n"})
    with pytest.raises(InputError, match=r"contains 2 files: train.csv, test.csv; set `member`"):
        load(DataFile, file=archive)
    with pytest.raises(InputError, match=r"unknown member 'train'. Did you mean 'train.csv'"):
        load(DataFile, file=archive, member="train")
    settings = {"file": archive, "member": "train.csv", "test_file": archive}
    with pytest.raises(InputError, match=r"set `member`.*\(under `test_format`\)"):
        load(DataFile, **settings)
    data = load(DataFile, **settings, test_format={"member": "test.csv"})
    assert (data.X.tolist(), data.test_X.tolist(), data.test_y.tolist()) == ([[5], [9]], [[7]], [1])


@pytest.mark.parametrize(("name", "make"), [("a.zip", make_zip), ("a.tar", make_tar)])
def test_member_paths_are_never_written(load, tmp_path, name, make):
    (tmp_path / "inner").mkdir()
    archive = f"inner/{name}", make({"../outside.csv": b"1.5,2\n3,4\n"})
    assert load(PointFile, file=archive).points.tolist() == [[1.5, 2], [3, 4]]
    assert sorted(path.name for path in tmp_path.rglob("*")) == [name, "inner"]


def test_tar_link_is_not_followed(load, tmp_path):
    (tmp_path / "other.csv").write_text("1.5,2\n3,4\n")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("a.csv")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "other.csv")
        archive.addfile(link)
    with pytest.raises(InputError, match="contains 0 files"):
        load(PointFile, file=tmp_path / "a.tar")


@pytest.mark.parametrize("source", [PointFile, IdFile])
@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("a.gz", gzip.compress),
        ("a.xz", lzma.compress),
        ("a.zip", lambda content: make_zip({"a.csv": content})),
        ("a.tgz", lambda content: make_tar({"a.csv": content}, "gz")),
        ("a.zip", lambda content: make_zip({"a.csv.gz": gzip.compress(content)})),
    ],
)
def test_expansion_past_limit_is_refused(load, monkeypatch, source, name, compress):
    monkeypatch.setattr(files, "MIN_EXPANSION_LIMIT", 2**16)
    file = name, compress(b"7,7\n" * 50_000)
    with pytest.raises(InputError, match=r"limit of 65,536 bytes.*set `max_expanded_size`"):
        load(source, file=file)
    data = load(source, file=file, max_expanded_size="1MB")
    assert len(data.keys if source is IdFile else data.points) == 50_000


def test_limit_applies_to_xlsx_and_npz(load):
    def write_npz(path):
        np.savez_compressed(path, edge_index=np.zeros((2, 1000), int))

    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        load(PointFile, file=("a.xlsx", FRAME.to_excel), max_expanded_size=1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        load(GraphFile, graph=("a.npz", write_npz), max_expanded_size=1000)


@pytest.mark.parametrize("variant", ["xz", "bz2", "zip", "tar.xz", "member"])
@pytest.mark.parametrize("source", [PointFile, IdFile])
def test_truncated_archive_is_refused(load, source, variant):
    name, write, keys = VARIANTS[variant]
    with pytest.raises(InputError, match="cannot be read"):
        load(source, file=(name, write(FRAME)[:-10]), **keys)


@pytest.mark.parametrize("source", [PointFile, IdFile, DataFile])
@pytest.mark.parametrize(("actual", "stated"), [("utf-16", "utf-8"), ("utf-8", "ascii")])
def test_decoding_error_names_encoding(load, source, actual, stated):
    content = FRAME.to_csv().encode(actual)
    with pytest.raises(InputError, match=f"`encoding: {stated}`.*set `encoding`"):
        load(source, file=("a.csv", content), encoding=stated)


@pytest.mark.parametrize("encoding", ["utf-9", "zlib"])
def test_unknown_encoding_is_refused(load, encoding):
    with pytest.raises(ValidationError, match="not the name of a text encoding"):
        load(PointFile, file=("a.csv", "1\n"), encoding=encoding)


def test_sheet_selects_worksheet(load):
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("Data")
    for row in (["Results of March"], [], [None, "x", "y"], [None, 0.1, "2"], [None, 3, 4.5]):
        sheet.append(row)
    assert load(PointFile, file=("a.xlsx", workbook.save)).points.tolist() == [[0.1, 2], [3, 4.5]]
    workbook.create_sheet("Notes").append(["text"])
    with pytest.raises(InputError, match="2 worksheets: Data, Notes; set `sheet`"):
        load(PointFile, file=("a.xlsx", workbook.save))
    sheet["B5"] = "#DIV/0!"
    with pytest.raises(InputError, match="line 5, column 'x': '#DIV/0!' is not a number"):
        load(PointFile, file=("a.xlsx", workbook.save), sheet="Data")
    with pytest.raises(InputError, match="not a valid xlsx file"):
        load(PointFile, file=("a.xlsx", make_zip({"a.txt": b"1"})))

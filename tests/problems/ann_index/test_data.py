"""Every format gives the same arrays, and an invalid file's error names the cause."""

import gzip

import numpy as np
import pytest
from PIL import Image

from algorace.errors import InputError
from algorace.problem import Workspace
from algorace_problems.ann_index.files import ImageFile, VectorFile

ROWS = np.random.default_rng(0).integers(256, size=(30, 4))


def encode_vecs(rows, dtype):
    return b"".join(np.int32(len(row)).tobytes() + row.astype(dtype).tobytes() for row in rows)


def encode_text(separator, end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in ROWS).encode()


def load_vectors(directory, name, content=None, **settings):
    path = directory / name
    if isinstance(content, np.ndarray):
        np.save(path, content)
    elif content is not None:
        path.write_bytes(content)
    return VectorFile(file=path, **settings).load(Workspace(directory))


VALID_FILES = {
    "a.fvecs": encode_vecs(ROWS, "<f4"),
    "a.ivecs": encode_vecs(ROWS, "<i4"),
    "a.BVECS": encode_vecs(ROWS, "u1"),
    "a.fvecs.gz": gzip.compress(encode_vecs(ROWS, "<f4"), mtime=0),
    "a.npy": np.asfortranarray(ROWS.astype(">f8")),
    "a.txt": encode_text(" "),
    "a.csv": b"\xef\xbb\xbf# note\r\nw;x;y;z\r\n" + encode_text(";", "\r\n"),
}
INVALID_FILES = {
    "empty.fvecs": (b"", "not complete records"),
    "short.fvecs": (encode_vecs(ROWS, "<f4")[:-1], "not complete records"),
    "ragged.bvecs": (encode_vecs([ROWS[0], ROWS[1, :3]], "u1") + b"0", "record 2 has 3"),
    "pickled.npy": (np.array([{}]), "holds object"),
    "empty.npy": (b"", "not a valid .npy"),
    "flat.npy": (np.zeros((9, 2, 2)), "not a matrix"),
    "nan.npy": (
        np.where(ROWS[2, 1] == ROWS, np.nan, ROWS),
        "row 3, column '1': the value is missing",
    ),
    "dirty.csv": (encode_text(",") + b"1,2,x,4\n", "line 31"),
    "one.txt": (b"1 2 3\n", "too few rows"),
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_format_gives_same_rows(tmp_path, name):
    workload = load_vectors(
        tmp_path, name, VALID_FILES[name], query_file=tmp_path / name, queries=3
    )
    np.testing.assert_array_equal(workload.points, ROWS)
    np.testing.assert_array_equal(workload.queries, ROWS[:3])


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_error_names_cause(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}.*{INVALID_FILES[name][1]}"):
        load_vectors(tmp_path, name, INVALID_FILES[name][0])


def test_held_out_queries_are_not_points(tmp_path):
    workload = load_vectors(tmp_path, "a.npy", ROWS, queries=5, dtype="uint8")
    assert (len(workload.queries), workload.points.dtype) == (5, np.uint8)
    assert sorted(workload.points.tolist() + workload.queries.tolist()) == sorted(ROWS.tolist())


def test_inconsistent_files_are_refused(tmp_path):
    np.save(tmp_path / "narrow.npy", ROWS[:, :3])
    points, narrow = tmp_path / "a.npy", tmp_path / "narrow.npy"
    for settings, cause in [
        ({"query_file": narrow}, "has 3 columns, and a.npy has 4"),
        ({"query_file": points, "truth": narrow}, "row indices from 0 to 29"),
        ({"n": 31}, "not 31"),
        ({"dtype": "uint8"}, "integers from 0 to 255"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_vectors(tmp_path, "a.npy", ROWS + 0.5, **settings)


def test_hdf5_gives_points_neighbours_and_sets(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.update({"train": ROWS, "test": ROWS[:2], "neighbors": [[0], [1]]})
        file.attrs["distance"] = "angular"
    with h5py.File(tmp_path / "sets.h5", "w") as file:
        file.update({"train": [0, 2, 1], "size_train": [2, 1], "test": [3], "size_test": [1]})
    workload = load_vectors(tmp_path, "a.hdf5")
    np.testing.assert_array_equal(workload.points, ROWS)
    assert (workload.published.tolist(), workload.file_metric) == ([[0], [1]], "cosine")
    assert load_vectors(tmp_path, "sets.h5").points.toarray().tolist() == [
        [1, 0, 1, 0],
        [0, 1, 0, 0],
    ]
    with pytest.raises(InputError, match="not a valid HDF5 file"):
        load_vectors(tmp_path, "cut.h5", (tmp_path / "a.hdf5").read_bytes()[:900])


@pytest.mark.parametrize("depth", ["grey", "colour", "16-bit"])
def test_patches_are_windows_of_image(tmp_path, depth):
    grey = np.random.default_rng(0).integers(256, size=(21, 22), dtype=np.uint8)
    grey[0, :2] = 0, 255
    stored = {"grey": grey, "colour": np.dstack([grey] * 3), "16-bit": grey * np.uint16(257)}
    Image.fromarray(stored[depth]).save(tmp_path / "a.png")
    workload = ImageFile(image=tmp_path / "a.png", n=5, queries=1).load(Workspace(tmp_path))
    windows = [grey[y : y + 20, x : x + 20].ravel().tolist() for y in range(2) for x in range(3)]
    assert sorted(workload.points.tolist() + workload.queries.tolist()) == sorted(windows)
    with pytest.raises(InputError, match="hold 6 patches"):
        ImageFile(image=tmp_path / "a.png").load(Workspace(tmp_path))


def test_invalid_image_is_refused(tmp_path):
    (tmp_path / "a.png").write_text("words")
    with pytest.raises(InputError, match="cannot be read as an image"):
        ImageFile(image=tmp_path / "a.png").load(Workspace(tmp_path))

"""Decompression, and the members of zip and tar archives. Nothing is extracted to disk."""

import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

CHUNK_BYTES = 2**24
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz"}
TAR_CODECS = {".tgz": "gzip", ".tbz2": "bz2", ".txz": "xz"}
# zipfile raises RuntimeError for an encrypted member or an unsupported compression method.
READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class SizeLimitError(Exception):
    """The decompressed data is larger than `max_bytes`."""


class _LimitedReader(io.BufferedIOBase):
    def __init__(self, stream: Any, max_bytes: int) -> None:
        self._stream, self._remaining_bytes = stream, max_bytes

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        # Chunks keep a size from a corrupt header from allocating more memory than the limit.
        pending = self._remaining_bytes + 1 if size is None or size < 0 else size
        chunks = []
        while pending and (chunk := self._stream.read(min(pending, CHUNK_BYTES))):
            chunks.append(chunk)
            pending -= len(chunk)
            self._remaining_bytes -= len(chunk)
            if self._remaining_bytes < 0:
                raise SizeLimitError
        return b"".join(chunks)


def parse_suffixes(name: str) -> tuple[str, str | None]:
    """Return a file name's format suffix and its codec: (".csv", "gzip") for "a.csv.gz"."""
    path = PurePosixPath(name.lower())
    if path.suffix in TAR_CODECS:
        return ".tar", TAR_CODECS[path.suffix]
    if path.suffix in CODECS:
        return PurePosixPath(path.stem).suffix, CODECS[path.suffix]
    return path.suffix, None


@contextmanager
def decompress_stream(stream: Any, codec: str | None, max_bytes: int) -> Iterator[Any]:
    if codec is None:
        yield stream
        return
    with lzma.open(stream) if codec == "xz" else pa.input_stream(stream, codec) as decompressed:
        yield _LimitedReader(decompressed, max_bytes)


def check_zip_size(stream: IO[bytes], max_bytes: int) -> None:
    """Apply the size limit to a format that is a zip archive internally, such as xlsx or npz."""
    with zipfile.ZipFile(stream) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
            raise SizeLimitError
    stream.seek(0)


def _is_data_member(name: str) -> bool:
    """macOS adds metadata files to the archives that it makes."""
    return not PurePosixPath(name).name.startswith(("._", ".DS_Store"))


def iterate_members(stream: Any, suffix: str, max_bytes: int) -> Iterator[tuple[str, Any]]:
    """Yield each regular file's path, and a function that opens it before the next iteration."""
    if suffix == ".zip":
        with zipfile.ZipFile(stream) as zip_archive:
            for info in zip_archive.infolist():
                if info.file_size > max_bytes:
                    raise SizeLimitError
                if not info.is_dir() and _is_data_member(info.filename):
                    yield info.filename, lambda info=info: zip_archive.open(info)
        return
    with tarfile.open(fileobj=stream, mode="r|", bufsize=2**16) as tar_archive:
        for entry in tar_archive:
            if entry.offset_data + entry.size > max_bytes:
                raise SizeLimitError
            if entry.isfile() and _is_data_member(entry.name):
                name = entry.name.removeprefix("./")
                yield name, lambda entry=entry: tar_archive.extractfile(entry)

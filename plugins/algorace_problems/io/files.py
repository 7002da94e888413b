"""Opening and decoding a data file, which may be compressed or a member of an archive."""

import codecs
import io
import mmap
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from algorace.errors import InputError, format_unknown_name
from algorace.problem import Workspace
from algorace_problems.io import archives
from algorace_problems.io.options import FileOptions

HEAD_BYTES = 2**16
MAX_EXPANSION_RATIO = 100
MIN_EXPANSION_LIMIT = 2**28
MAX_LISTED_NAMES = 12
_BINARY_SUFFIXES = ".xlsx .parquet .npy .npz .fvecs .ivecs .bvecs .fbin .ibin .u8bin .i8bin .hdf5"


def format_names(names: Any) -> str:
    """Join the first few of a sequence of names, for a message."""
    hidden_count = len(names) - MAX_LISTED_NAMES
    shown = ", ".join(f"{name!s:.80}" for name in names[:MAX_LISTED_NAMES]) or "none"
    return f"{shown} and {hidden_count:,} more" if hidden_count > 0 else shown


@dataclass(frozen=True)
class SourceFile[OptionsT: FileOptions]:
    path: Path
    options: OptionsT
    workspace: Workspace
    options_key: str | None = None
    """The key that holds `options`, such as `test_format`, unless they are directly in `data`."""

    @property
    def name(self) -> str:
        return f"{self.path.name}/{self.options.member}" if self.options.member else self.path.name

    @property
    def suffix(self) -> str:
        """The format's suffix, without that of any compression or archive."""
        return archives.parse_suffixes(self._member or self.path.name)[0]

    @property
    def max_bytes(self) -> int:
        default = max(MIN_EXPANSION_LIMIT, MAX_EXPANSION_RATIO * self.path.stat().st_size)
        return self.options.max_expanded_size or default

    def add_note(self, text: str) -> None:
        self.workspace.note(f"{self.name}: {text}")

    def make_error(self, cause: str, remedy: str = "", location: str = "") -> InputError:
        """`remedy` names keys of `options`, and `location` is a position such as "line 3"."""
        if remedy and self.options_key:
            remedy += f" (under `{self.options_key}`)"
        prefix = f"{self.name}, {location}" if location else self.name
        return InputError(f"{prefix}: {cause}; {remedy}" if remedy else f"{prefix}: {cause}")

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Turn a failure to read, such as a truncated archive, into an `InputError`."""
        try:
            yield
        except archives.SizeLimitError:
            cause = f"expands to more than the limit of {self.max_bytes:,} bytes"
            raise self.make_error(cause, "if that is expected, set `max_expanded_size`") from None
        except UnicodeError as error:
            raise self.make_decode_error(str(error)) from None
        except archives.READ_ERRORS as error:
            raise self.make_error(f"cannot be read: {error}") from None

    @contextmanager
    def _open_outer(self) -> Iterator[Any]:
        codec = archives.parse_suffixes(self.path.name)[1]
        with (
            self.translate_errors(),
            self.path.open("rb") as raw,
            archives.decompress_stream(raw, codec, self.max_bytes) as stream,
        ):
            yield stream

    def _iterate_members(self, stream: Any) -> Any:
        suffix = archives.parse_suffixes(self.path.name)[0]
        return closing(archives.iterate_members(stream, suffix, self.max_bytes))

    @cached_property
    def _member(self) -> str | None:
        if archives.parse_suffixes(self.path.name)[0] not in (".zip", ".tar"):
            if self.options.member:
                raise self.make_error("is not in a zip or tar archive", "remove `member`")
            return None
        if self.options.member:
            return self.options.member.removeprefix("./")
        with self._open_outer() as stream, self._iterate_members(stream) as members:
            names: list[str] = [name for name, _ in members]
        if len(names) != 1:
            cause = f"contains {len(names):,} files: {format_names(names)}"
            raise self.make_error(cause, "set `member` to the one to read" if names else "")
        return names[0]

    @contextmanager
    def open_stream(self) -> Iterator[Any]:
        """Open the decompressed content for sequential reading."""
        with ExitStack() as stack:
            stream = stack.enter_context(self._open_outer())
            if self._member is None:
                yield stream
                return
            names = []
            for name, open_member in stack.enter_context(self._iterate_members(stream)):
                if name == self._member:
                    codec = archives.parse_suffixes(name)[1]
                    member = stack.enter_context(open_member())
                    yield stack.enter_context(
                        archives.decompress_stream(member, codec, self.max_bytes)
                    )
                    # A compressed tar archive has its checksum at the end, after the member.
                    if archives.parse_suffixes(self.path.name)[1] and not member.read(1):
                        while stream.read(archives.CHUNK_BYTES):
                            pass
                    return
                names.append(name)
            raise self.make_error(
                format_unknown_name("member", self._member, names[:50]), "set `member`"
            )

    @contextmanager
    def open_utf8_stream(self) -> Iterator[Any]:
        with self.open_stream() as stream:
            is_utf8 = self.options.encoding == "utf-8"
            yield (
                stream
                if is_utf8
                else pa.transcoding_input_stream(
                    pa.PythonFile(stream, "r"), self.options.encoding, "utf-8"
                )
            )

    @property
    def _is_plain(self) -> bool:
        return self._member is None and archives.parse_suffixes(self.path.name)[1] is None

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        with (
            self.translate_errors(),
            self.path.open("rb") if self._is_plain else io.BytesIO(self.read_bytes()) as stream,
        ):
            yield stream

    def read_bytes(self, size: int = -1) -> bytes:
        """Read the first `size` bytes, or all."""
        return self._head[:size] if 0 <= size <= HEAD_BYTES else self._read_stream(size)

    @cached_property
    def _head(self) -> bytes:
        """Cached, since each opening of a tar member decompresses all that precedes it."""
        return self._read_stream(HEAD_BYTES)

    def _read_stream(self, size: int) -> bytes:
        with self.open_stream() as stream:
            content: bytes = stream.read(size)
        return content

    def map_bytes(self, size: int = -1) -> memoryview:
        """Like `read_bytes`, but an uncompressed file is mapped and so read only where accessed."""
        if not self._is_plain or not self.path.stat().st_size:
            return memoryview(self.read_bytes(size))
        with self.open_stream() as stream:
            content = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
        return content if size < 0 else content[:size]

    def read_text(self) -> str:
        return self.decode(self.read_bytes())

    def decode(
        self, content: bytes, encoding: str | None = None, first_line: int = 1, final: bool = True
    ) -> str:
        """Decode with universal newlines. Unless `final`, `content` may end inside a character."""
        decoder = codecs.getincrementaldecoder(encoding or self.options.encoding)()
        try:
            text = io.IncrementalNewlineDecoder(decoder, translate=True).decode(content, final)
        except UnicodeDecodeError as error:
            line = first_line + content.count(b"\n", 0, error.start)
            raise self.make_decode_error(error.reason, f"line {line}") from None
        if "\0" in text:
            raise self.make_decode_error("it contains a null character")
        return text.removeprefix("\ufeff")

    def make_decode_error(self, reason: str, location: str = "") -> InputError:
        cause = (
            f"cannot be decoded with `encoding: {self.options.encoding}` ({reason}). Binary files "
            f"are recognised by suffix ({_BINARY_SUFFIXES} .zip .tar {' '.join(archives.CODECS)})"
        )
        return self.make_error(cause, "for text, set `encoding`, e.g. cp1252 or utf-16", location)

"""Getting a batch's inputs and users' code to a machine that shares no disk with this one."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from algorace.records import Case
from algorace_worker.loader import CODE_SUFFIXES, list_sibling_modules

CHUNK_BYTES = 32 * 2**20
CODE_DIRECTORY = "code"

Chunk = tuple[str, bytes]
"""A path in the remote scratch directory, and the next bytes of that file."""


def _list_code_files(case: Case) -> Iterator[Path]:
    named = [entry.backend.address for entry in case.entries]
    named += [*case.data.values(), *(v for entry in case.entries for v in entry.params.values())]
    for text in filter(lambda value: isinstance(value, str), named):
        path = Path(text if text.endswith(CODE_SUFFIXES) else text.rpartition(":")[0])
        if path.suffix in CODE_SUFFIXES and path.is_absolute():
            yield path


def pack_files(cases: Sequence[Case], scratch: Path) -> Iterator[Chunk]:
    files = {name: scratch / name for case in cases for name in case.input_files}
    for plugin in {path for case in cases for path in _list_code_files(case)}:
        files |= {f"{CODE_DIRECTORY}{path}": path for path in list_sibling_modules(plugin)}
    for name, path in files.items():
        with path.open("rb") as file:
            yield name, file.read(CHUNK_BYTES)
            while content := file.read(CHUNK_BYTES):
                yield name, content


def unpack_files(chunks: Iterable[Chunk], scratch: Path) -> None:
    for name, content in chunks:
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        with (scratch / name).open("ab") as file:
            file.write(content)

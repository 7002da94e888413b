"""`run.json`: the resolved suite, and the machine."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter

from algorace.errors import InputError
from algorace.records import Case, Entry, Machine, Manifest, SuiteChart
from algorace_worker.redaction import redact_text

FORMAT = 2
MANIFEST = "run.json"


def create_manifest(
    name: str,
    description: str,
    command: str,
    machine: Machine,
    cases: Sequence[Case],
    charts: tuple[SuiteChart, ...],
) -> Manifest:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    release, stored_cases = version("algorace"), tuple(map(_drop_unstored_fields, cases))
    return Manifest(FORMAT, release, name, description, now, command, machine, stored_cases, charts)


def _drop_unstored_fields(case: Case) -> Case:
    def drop_fields(entry: Entry) -> Entry:
        backend, spec = entry.backend, entry.backend.environment
        # A requirement may be a URL with a password.
        spec = spec and replace(
            spec, requirements=tuple(map(redact_text, spec.requirements)), implied_requirements=()
        )
        backend = replace(backend, environment=spec, variables=(), library=None, failure=None)
        return replace(entry, backend=backend)

    return replace(case, entries=tuple(map(drop_fields, case.entries)))


def format_manifest(manifest: Manifest) -> str:
    return _get_adapter().dump_json(manifest, indent=1).decode()


@cache
def _get_adapter() -> TypeAdapter[Manifest]:
    return TypeAdapter(Manifest)


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST
    if not path.is_file():
        raise InputError(f"{directory} is not a run directory: it has no {MANIFEST}")
    try:
        content = json.loads(path.read_bytes())
        number = content.get("format") if isinstance(content, dict) else None
        if isinstance(number, int) and number > FORMAT:
            raise InputError(
                f"{directory} is a run of format {number}, and this algorace reads up to {FORMAT}; "
                "upgrade algorace"
            )
        return _get_adapter().validate_python(content)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split("\n")[:3])[:200]
        raise InputError(f"{path} is damaged, or is not an algorace run's: {cause}") from None

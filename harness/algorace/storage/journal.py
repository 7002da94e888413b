"""`journal.jsonl`: finished rounds, one to a line, only ever appended."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from algorace.errors import InputError
from algorace.records import Round

JOURNAL = "journal.jsonl"


@cache
def _get_adapter() -> TypeAdapter[Round]:
    return TypeAdapter(Round)


def format_round_line(finished: Round) -> bytes:
    return _get_adapter().dump_json(finished, exclude_defaults=True) + b"\n"


def parse_round(line: bytes) -> Round:
    return _get_adapter().validate_json(line)


def format_discard_line(keys: Sequence[str]) -> bytes:
    """Marks cases whose earlier rounds no longer count."""
    return json.dumps({"discard": keys}).encode() + b"\n"


def read_complete_lines(path: Path) -> bytes:
    """The journal without the part of a line that a kill or a full disk may have left."""
    content = path.read_bytes() if path.exists() else b""
    return content[: content.rfind(b"\n") + 1]


def _append_valid_round(earlier: list[Round], finished: Round) -> None:
    samples = [sample for phases in finished.samples.values() for sample in phases.values()]
    times = [finished.control_s, *(min(sample.values) for sample in samples)]
    if finished.index != len(earlier) or not all(0 < seconds < math.inf for seconds in times):
        raise ValueError("a round is missing, or a time is impossible")
    earlier.append(finished)


def read_journal(directory: Path) -> dict[str, list[Round]]:
    """The rounds that count, by case key."""
    rounds: dict[str, list[Round]] = {}
    for number, line in enumerate(read_complete_lines(directory / JOURNAL).splitlines(), 1):
        try:
            if line.startswith(b'{"discard"'):
                for key in json.loads(line)["discard"]:
                    rounds.pop(key, None)
                continue
            finished = parse_round(line)
            _append_valid_round(rounds.setdefault(finished.case, []), finished)
        except ValueError, TypeError:
            raise InputError(f"{directory / JOURNAL} is damaged at line {number}") from None
    return rounds

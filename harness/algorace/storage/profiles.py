"""`profiles.jsonl`: a line for each profiled phase of an entry. It is only appended to."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from algorace.errors import InputError
from algorace.records import Profile
from algorace.storage.journal import read_complete_lines

PROFILES = "profiles.jsonl"


@cache
def _get_adapter() -> TypeAdapter[Profile]:
    return TypeAdapter(Profile)


def format_profile_line(profile: Profile) -> bytes:
    return _get_adapter().dump_json(profile) + b"\n"


def read_profiles(directory: Path, digests: Mapping[tuple[str, str], str | None]) -> list[Profile]:
    """The latest profiles of the code whose `digests` are given, by case key and label."""
    path = directory / PROFILES
    if not path.exists():
        return []
    try:
        profiles = list(map(_get_adapter().validate_json, read_complete_lines(path).splitlines()))
    except ValueError as error:
        raise InputError(f"{path} is damaged: {' '.join(str(error).split())[:200]}") from None
    current = (p for p in profiles if digests.get((p.case, p.label), "") == p.code_digest)
    return list({(each.case, each.label, each.phase): each for each in current}.values())

"""Names for content."""

import hashlib
import json
import re
from pathlib import Path

import xxhash


def digest_json(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def digest_file(path: str | Path) -> str:
    """The digest of a file's bytes, or "" if it cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    except OSError:
        return ""


def file_stem(label: str) -> str:
    """Return a safe file name for `label` that differs from any other label's, ignoring case."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", label.lower())[:60]
    return plain if plain == label else f"{plain}.{digest_json(label)[:8]}"

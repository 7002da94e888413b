"""Removing environment values, URL passwords and home directories from text before it is stored."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

MIN_SECRET_LENGTH = 6
_HARMLESS_VARIABLE = re.compile(
    r"_|HOME|(OLD)?PWD|PATH|SHELL|TERM|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR|USER|LOGNAME|VIRTUAL_ENV"
    r"|CONDA_PREFIX|PYTHON(PATH|HASHSEED)|MALLOC_\w+_THRESHOLD_|NUMBA_CACHE_DIR|ALGORACE_\w+"
)
# A password may contain an unescaped "@" or "/", so the match extends to the last "@".
_URL_PASSWORD = re.compile(r"(?<=://)([^/\s:@]*):(?!\d+/)[^\s'\"]+(?=@)")
_URL_TOKEN = re.compile(r"(?<=://)[^/\s:@'\"]{16,}(?=@)")
_PASSWORD_PARAMETER = re.compile(r"(?i)([?&;](?:password|passwd|pwd|\w*token|\w*key)=)[^&;\s'\"]+")

_entry_variables: set[tuple[str, str]] = set()


def register_variables(variables: Iterable[tuple[str, str]]) -> None:
    """Treat the variables that are set for an entry's processes like this process's own."""
    _entry_variables.update(variables)


def list_registered_variables() -> list[tuple[str, str]]:
    return sorted(_entry_variables)


@lru_cache(maxsize=4)
def _compile_home_pattern(home_directory: str) -> re.Pattern[str]:
    patterns = [r"/home/[^/\s'\"]+", r"/Users/[^/\s'\"]+"]
    if len(home_directory) > 1:
        patterns.insert(0, re.escape(home_directory))
    return re.compile(rf"(?<![\w.~-])({'|'.join(patterns)})(?![\w.-])")


def hide_home_directory(text: str) -> str:
    return _compile_home_pattern(str(Path.home())).sub("~", text) if "/" in text else text


def hide_url_passwords(text: str) -> str:
    if "://" not in text:
        return text
    text = _URL_TOKEN.sub("***", _URL_PASSWORD.sub(r"\1:***", text))
    return _PASSWORD_PARAMETER.sub(r"\1***", text)


def _list_spellings(value: str) -> set[str]:
    """The forms in which a message may quote `value`: as it is, escaped, or line by line."""
    encoded = os.fsencode(value)
    escaped = {repr(value)[1:-1], repr(encoded)[2:-1], quote(encoded, safe="")}
    return {value, value.strip(), *escaped, *map(str.strip, value.splitlines())}


def redact_text(text: str) -> str:
    """Make text that user code produced safe to store. Call this before truncating the text."""
    names = {
        encoded_value: name
        for name, value in (*os.environ.items(), *_entry_variables)
        if len(value) >= MIN_SECRET_LENGTH and not _HARMLESS_VARIABLE.fullmatch(name)
        for encoded_value in _list_spellings(value)
        if len(encoded_value) >= MIN_SECRET_LENGTH and encoded_value in text
    }
    if names:
        # The longest value goes first, because it may contain another. Placeholders are skipped.
        values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        text = re.sub(
            rf"({values})|\$\{{\w+\}}",
            lambda match: f"${{{names[match[1]]}}}" if match[1] else match[0],
            text,
        )
    return hide_home_directory(hide_url_passwords(text.encode(errors="backslashreplace").decode()))


def shorten_text(value: object, max_length: int = 200) -> str:
    """`str(value)`, redacted and then truncated, so that no prefix of a secret is left."""
    return redact_text(str(value))[:max_length]

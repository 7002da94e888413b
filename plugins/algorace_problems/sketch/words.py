"""Words as keys."""

import re
import unicodedata

import numpy as np
import xxhash
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace.problem import Workspace
from algorace_problems.matrices import find_distinct
from algorace_problems.sketch.dataset import Stream

_WORD = re.compile(r"\w+(?:'\w+)*")


def hash_words(text: str) -> NDArray[np.int64]:
    folded = unicodedata.normalize("NFC", text).casefold().replace("\u2019", "'")
    words = (xxhash.xxh3_64_intdigest(match[0].encode()) for match in _WORD.finditer(folded))
    return np.fromiter(words, np.uint64).view(np.int64)


def make_word_stream(name: str, text: str, workspace: Workspace) -> Stream:
    keys = hash_words(text)
    if not len(keys):
        raise InputError(f"{name}: contains no words")
    workspace.note(f"{name}: {len(keys):,} words, {len(find_distinct(keys)):,} distinct")
    return Stream.of(keys)

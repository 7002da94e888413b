import numpy as np
import pytest

from algorace_problems.matrices import find_distinct


@pytest.mark.parametrize(
    "ids", [[], [3, 0, 3, 1], [5, -2, 5, -2], [2**62, 7, 2**62], [2**64 - 1, 0, 2**64 - 1]]
)
def test_find_distinct_matches_set(ids):
    array = np.array(ids, np.uint64 if 2**64 - 1 in ids else np.int64)
    assert find_distinct(array).tolist() == sorted(set(ids))

import threading
import time

import pytest

from algorace_backends.drivers.threads import run_parallel, split_range


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("grain", [0, 1, 9, 100])
def test_parts_cover_every_item_once(threads, grain):
    for count in range(1, 800, 7):
        parts = [range(count)[part] for part in split_range(count, threads, grain)]
        assert [item for part in parts for item in part] == list(range(count))
        assert all(parts)
        assert len(parts) == max(1, min(threads, count // max(1, grain)))


def test_all_threads_finish_before_error_is_raised():
    finished = threading.Event()

    def work(item):
        if item < 2:
            raise KeyError(item)
        time.sleep(0.05)
        finished.set()

    with pytest.raises(KeyError, match="0"):
        run_parallel(work, range(3))
    assert finished.is_set()

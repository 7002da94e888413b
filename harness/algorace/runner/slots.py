"""Choosing the pool's slot for each worker set: a warm one, or a new one if that is worth it."""

from collections import Counter
from collections.abc import Collection

from algorace.machine import get_cpu_count
from algorace.process.pool import SLOT_COUNT, WorkerKey
from algorace.runner.planning import MIN_SLOTS, RoundPlan

CHEAP_START_SECONDS = 0.6
PREFERRED_SLOT_COUNT = 7
"""More slots show their differences better, so this many are started if that is cheap."""
MAX_CONCURRENT_STARTS = 4


class SlotChooser:
    def __init__(self) -> None:
        self._warm_slots: dict[WorkerKey, set[int]] = {}
        self._chosen_slots: dict[int, int] = {}
        """By worker set, for the cases that are being measured."""
        self._start_seconds = 0.0
        """The longest start so far."""

    def begin_cases(self) -> None:
        self._chosen_slots.clear()

    def _list_warm_slots(self, keys: Collection[WorkerKey]) -> list[int]:
        slots = range(SLOT_COUNT)
        return [s for s in slots if all(s in self._warm_slots.get(key, ()) for key in keys)]

    def choose_slot(self, plan: RoundPlan, keys: Collection[WorkerKey]) -> int:
        """The least used slot that is warm for `keys`, unless another is worth starting."""
        if plan.worker_set not in self._chosen_slots:
            use_counts, slots = Counter(self._chosen_slots.values()), self._list_warm_slots(keys)
            is_cheap = self._start_seconds < CHEAP_START_SECONDS
            may_start = plan.needs_new_slot or (is_cheap and len(slots) < PREFERRED_SLOT_COUNT)
            if len(slots) < MIN_SLOTS or (may_start and all(map(use_counts.get, slots))):
                slots = list(range(SLOT_COUNT))
            self._chosen_slots[plan.worker_set] = min(slots, key=lambda slot: use_counts[slot])
        return self._chosen_slots[plan.worker_set]

    def list_slots_to_start(self, slot: int, keys: Collection[WorkerKey]) -> list[int]:
        """Nothing if `slot` is warm. Otherwise it, and one more for each CPU that would be idle."""
        warm_slots = self._list_warm_slots(keys)
        if slot in warm_slots:
            return []
        others = [other for other in range(SLOT_COUNT) if other not in (slot, *warm_slots)]
        return [slot, *others][: min(get_cpu_count(), MAX_CONCURRENT_STARTS)]

    def record_start(
        self, slots: Collection[int], keys: Collection[WorkerKey], seconds: float
    ) -> None:
        self._start_seconds = max(self._start_seconds, seconds)
        for key in keys:
            self._warm_slots.setdefault(key, set()).update(slots)

    def record_first_calls(self, slot: int, key: WorkerKey, *, were_slow: bool) -> None:
        """Slow first calls have loaded code that the workers in the other slots still lack."""
        if were_slow:
            self._warm_slots.pop(key, None)
        self._warm_slots.setdefault(key, set()).add(slot)

"""Intervals and round planning, on simulated machines whose true ratios are known."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import mstats, sem, t, trim_mean

from algorace.analysis import statistics
from algorace.analysis.results import CaseResults
from algorace.analysis.statistics import Estimate, decide_verdict, estimate_mean, has_converged
from algorace.records import Gate, Round, Sample, Standing
from algorace.runner.planning import plan_round
from algorace.runner.slices import choose_slices, order_slices
from algorace.runner.slots import SlotChooser
from algorace_worker.protocol import Completion, SamplingPlan
from synthetic_runs import make_case

PRECISION = 0.03
TRIAL_COUNT = 400
ROUND_SECONDS = 0.06
START_SECONDS = 0.2
# The spread between slots and between rounds, the fraction of disturbed rounds, the drift.
MACHINES = {
    "quiet": (0.002, 0.005, 0.02, 0.0),
    "workers differ": (0.02, 0.003, 0.0, 0.0),
    "workers differ a little": (0.005, 0.007, 0.0, 0.0),
    "outliers": (0.005, 0.01, 0.1, 0.0),
    "drift": (0.01, 0.01, 0.05, 0.1),
}


def simulate_case(rng, machine, seconds, budget=4, **changes):
    """Take rounds as the runner does, until `plan_round` is satisfied."""
    slot_spread, round_spread, disturbed_fraction, drift = MACHINES[machine]
    case = make_case("b", list(seconds), **changes)
    case = replace(case, measure=replace(case.measure, budget=budget))
    rounds, offsets, speed = [], {}, 0.0
    chooser, keys = SlotChooser(), list(seconds)
    while plan := plan_round(case, rounds):
        slot = chooser.choose_slot(plan, keys)
        setup_seconds = START_SECONDS * bool(chooser.list_slots_to_start(slot, keys))
        if setup_seconds:
            chooser.record_start([slot], keys, setup_seconds)
        offsets.setdefault(slot, {label: rng.normal(0, slot_spread) for label in seconds})
        speed += rng.normal(0, drift)
        samples = {}
        for label in plan.labels_by_phase["call"]:
            noise = rng.normal(0, round_spread) + (
                rng.random() < disturbed_fraction
            ) * rng.exponential(0.1)
            value = seconds[label] * math.exp(speed + offsets[slot][label] + noise)
            samples[label] = {"call": Sample((value,), 1)}
        standings = dict.fromkeys(seconds, Standing())
        round_ = Round("", len(rounds), ROUND_SECONDS + setup_seconds, 1, samples, standings, None)
        rounds.append(
            replace(round_, worker_set=plan.worker_set, slot=slot, setup_seconds=setup_seconds)
        )
    return CaseResults(case, rounds)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("speedup", [1, 1 / 1.15, 41])
def test_intervals_cover_the_truth_despite_adaptive_stopping(machine, speedup):
    rng = np.random.default_rng(0)
    cases = (simulate_case(rng, machine, {"old": speedup, "new": 1}) for _ in range(TRIAL_COUNT))
    estimates = [case.get_timings("call").estimate_speedup("new", "old") for case in cases]
    assert np.mean([e.low <= math.log(speedup) <= e.high for e in estimates]) >= 0.98
    verdicts = [decide_verdict(estimate, PRECISION) for estimate in estimates]
    if speedup == 1:
        assert verdicts.count("faster") + verdicts.count("slower") <= 0.01 * TRIAL_COUNT
    else:
        assert verdicts.count("faster" if speedup > 1 else "slower") >= 0.95 * TRIAL_COUNT


def test_a_slow_baseline_sits_out_while_close_rivals_are_refined():
    seconds = {"slow": 400, "a": 1.02, "b": 1}
    timings = simulate_case(np.random.default_rng(0), "drift", seconds, budget=10).get_timings(
        "call"
    )
    assert 3 * len(timings.round_times["slow"]) < len(timings.round_times["a"])
    assert timings.estimate_speedup("b", "a").half_width < 0.015
    assert timings.estimate_speedup("a", "slow").value == pytest.approx(400 / 1.02, rel=0.1)


def test_more_slots_are_started_only_if_they_differ(monkeypatch):
    monkeypatch.setitem(globals(), "START_SECONDS", 1.0)

    def count_slots(machine):
        rng = np.random.default_rng(0)
        cases = [simulate_case(rng, machine, {"a": 1, "b": 1}, budget=10) for _ in range(21)]
        return np.median([len({round_.slot for round_ in case.rounds}) for case in cases])

    assert count_slots("quiet") == 3
    assert count_slots("workers differ") > 5


def test_repeats_within_clusters_do_not_narrow_the_interval_of_their_means():
    means = [0.0, 0.02, 0.05, 0.01]
    repeated = estimate_mean(np.repeat(means, 9).tolist(), 0, np.repeat(range(4), 9).tolist())
    assert repeated.half_width == pytest.approx(
        t.ppf((1 + statistics.NOMINAL_LEVEL) / 2, 3) * sem(means), rel=0.3
    )


def test_a_gate_takes_more_rounds_while_its_interval_holds_the_threshold():
    counts = [
        len(
            simulate_case(
                np.random.default_rng(0), "quiet", {"old": 4, "new": 1}, 5, gates=gates
            ).rounds
        )
        for gates in ((), (Gate(("new",), 3.98, ("old",)),))
    ]
    assert counts[0] == 3 < 6 < counts[1]


@pytest.mark.parametrize("ratios", [[50, 60], [50, 55, 5000], [50, 50, 50, 50, 5e6]])
def test_a_large_lead_in_every_round_is_clear(ratios):
    assert decide_verdict(estimate_mean(np.log(ratios).tolist()), PRECISION) == "faster"


def test_the_estimate_is_scipys_trimmed_mean():
    values = np.random.default_rng(1).normal(size=200)
    estimate, limits = estimate_mean(values.tolist()), (statistics.TRIM_FRACTION,) * 2
    assert estimate.center == pytest.approx(trim_mean(values, limits[0]))
    low, high = mstats.trimmed_mean_ci(values, limits, alpha=1 - statistics.NOMINAL_LEVEL)
    assert estimate.half_width == pytest.approx((high - low) / 2, rel=0.01)


@pytest.mark.parametrize(
    ("speedup", "half_width", "verdict"),
    [
        (1.01, 0.005, "equivalent"),
        (1.02, 0.015, "inconclusive"),
        (1.04, 0.02, "faster"),
        (0.5, 0.2, "slower"),
        (1.2, 0.3, "inconclusive"),
    ],
)
def test_verdicts(speedup, half_width, verdict):
    assert decide_verdict(Estimate(math.log(speedup), half_width), PRECISION) == verdict


def test_significance_alone_does_not_stop_a_race():
    estimate = Estimate(math.log(1.1), 0.05)
    assert decide_verdict(estimate, PRECISION) == "faster"
    assert not has_converged(estimate, PRECISION)


def test_slices_alternate_in_balanced_order():
    order = [label for sweep in order_slices({"a": 12, "b": 12, "slow": 1}) for label in sweep]
    assert (order.count("a"), order.count("slow")) == (12, 1)
    order.remove("slow")
    assert sum(i for i, label in enumerate(order) if label == "a") == sum(range(24)) / 2


def test_close_rivals_get_equal_slices_even_if_one_seems_periodic():
    plans = {
        "steady": SamplingPlan(7, 70e-6, Completion()),
        "periodic": SamplingPlan(84, 72e-6, Completion(), is_periodic=True),
        "slow": SamplingPlan(1, 0.002, Completion()),
    }
    choices = choose_slices(plans, PRECISION)
    assert choices["steady"] == choices["periodic"] == (84, 4)
    assert choices["slow"] == (1, 8)

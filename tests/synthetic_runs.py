"""Run directories with given timings, for testing analysis and reports without measuring."""

from dataclasses import replace

import numpy as np

import algorace
from algorace.machine import describe_machine
from algorace.records import Backend, Case, Entry, Measure, Round, Sample, Standing
from algorace.storage.manifest import create_manifest
from algorace.storage.run_directory import RunDirectory


def make_case(benchmark, labels, n=1000, phases=("call",), threads=1, **changes):
    params = {"threads": threads}
    entries = tuple(Entry(label, Backend(label), label, True, params, params) for label in labels)
    name, data = f"n={n}" + f",threads={threads}" * (threads > 1), {"n": n}
    measure = Measure(0.03, 0, 60, threads, 0)
    case = Case(
        benchmark, name, "made", "up", phases, "", data, data, params, "n", entries, measure
    )
    return replace(
        case,
        key=f"{benchmark} {name}",
        inputs=str(n),
        input_digest=str(n),
        input_bytes=n,
        **changes,
    )


def write_run(
    directory, cases, seconds, *, standing=None, rounds=6, noise=0.004, speed=1.0, seed=0, code="1",
    charts=(), problem_charts=(), startup=lambda label: 0.01, name="made up",
):  # fmt: skip
    """`seconds(case, label)` is the true time, and `speed` scales the whole machine."""
    rng = np.random.default_rng(seed)
    with RunDirectory(directory, name) as out:
        out.begin_run(
            create_manifest(name, "", "algorace run x", describe_machine({}), cases, charts), []
        )
        for index in range(rounds):
            control = 1e-3 * speed * rng.lognormal(0, noise)
            for case in cases:
                labels = [entry.label for entry in case.entries]
                standings = {x: (standing and standing(case, x)) or Standing() for x in labels}
                samples = {
                    label: {
                        phase: Sample(
                            (seconds(case, label) * speed * rng.lognormal(0, noise),),
                            loops=1,
                            startup_s=startup(label),
                            peak_memory_bytes=8 * case.input_bytes,
                        )
                        for phase in case.phases
                    }
                    for label in labels
                    if standings[label].status == "ok"
                }
                first = {"metadata": {x: {} for x in labels}, "code": dict.fromkeys(labels, code)}
                extra = first | {"charts": problem_charts} if index == 0 else {}
                extra |= {"worker_set": index, "final": index == rounds - 1}
                out.append_round(
                    Round(case.key, index, 1, control, samples, standings, labels[0], **extra)
                )
    return algorace.open_run(directory)

"""Conditions that make a run's timings less reliable, each with its remedy."""

import numpy as np

from algorace.reporting.run import Run

MAX_DRIFT = 0.15


def list_warnings(run: Run) -> list[str]:
    """Return a sentence for each condition that may affect the timings, such as a high load."""
    machine = max(run.machines, key=lambda machine: machine.load / machine.cores)
    warnings = []
    if not run.finished:
        warnings.append("The run stopped early. Run its command with --out to finish it.")
    if machine.load > 0.75 * machine.cores:
        warnings.append(
            f"The load average was {machine.load:.1f} on {machine.cores} cores as the run began. "
            "Close other programs."
        )
    controls = list({r.control_s for results in run.case_results for r in results.rounds})
    if len(controls) > 2:
        low, high = np.percentile(controls, [10, 90])
        if high / low > 1 + MAX_DRIFT:
            warnings.append(
                f"The machine's speed varied by {high / low - 1:.0%} between rounds. Ratios are "
                "paired and not affected; for absolute times, use a quieter machine."
            )
    if inconclusive := sum(row.verdict == "inconclusive" and row.rounds > 1 for row in run.rows):
        warnings.append(
            f"{inconclusive} of the comparisons ended inconclusive. Raise measure.budget, "
            "or raise measure.precision."
        )
    if any(results.case.measure.threads > machine.cores for results in run.case_results):
        warnings.append(
            f"Some cases have more threads than the {machine.cores} cores. Lower measure.threads."
        )
    if machine.governor not in ("", "performance"):
        warnings.append(
            f"The CPU's frequency governor is {machine.governor!r}. "
            "`python -m pyperf system tune` sets it to 'performance'."
        )
    if machine.on_battery:
        warnings.append("The machine was on battery power, which may throttle it. Plug it in.")
    return warnings

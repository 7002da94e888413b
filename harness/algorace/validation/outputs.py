"""Deciding which entries are correct. Each distinct output is checked once."""

import json
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from algorace.grouping import group_by
from algorace.plugins.registry import load_algorithm
from algorace.problem import Algorithm, Metrics, Mismatch, Output, Trial
from algorace.problem.agreement import NoiseRequired
from algorace.records import AGREEMENTS_WEAKEST_FIRST, Agreement, Standing
from algorace.validation.protocol import EntryOutputs, ValidationResult
from algorace_worker.object_store import ObjectStore
from algorace_worker.protocol import Task
from algorace_worker.redaction import redact_text, shorten_text


@dataclass(frozen=True)
class CheckResult:
    agreement: Agreement
    message: str = ""
    deviation: float | None = None
    metrics: Metrics | None = None
    needs_noise: bool = False


def _make_failed_result(error: Exception) -> CheckResult:
    if isinstance(error, Mismatch):
        needs_noise = isinstance(error, NoiseRequired)
        return CheckResult("failed", redact_text(str(error)), needs_noise=needs_noise)
    cause = f"{type(error).__name__}: {shorten_text(error)}"
    return CheckResult("failed", f"its output could not be checked ({cause})")


def _average_metrics(results: Sequence[CheckResult]) -> dict[str, float | None]:
    all_metrics = [result.metrics for result in results if result.metrics]
    means: dict[str, float | None] = {}
    for name in all_metrics[0] if all_metrics else ():
        values = [float(metrics.get(name, math.nan)) for metrics in all_metrics]
        means[name] = statistics.fmean(values) if all(map(math.isfinite, values)) else None
    return means


def _get_agreement_key(result: CheckResult) -> tuple[int, float]:
    return AGREEMENTS_WEAKEST_FIRST.index(result.agreement), -(result.deviation or 0.0)


class OutputValidator:
    def __init__(self, store: ObjectStore, on_entry: Callable[[str], None] | None = None) -> None:
        """`on_entry` gets each entry's label before that entry is checked."""
        self._store, self._on_entry = store, on_entry
        # Inputs cache what their checks compute, such as exact counts, so keep a few loaded.
        self.load_inputs = lru_cache(maxsize=4)(store.get)
        self._results: dict[str, CheckResult] = {}
        self._weakest_outputs: dict[str, str] = {}
        self._labels_needing_noise: set[str] = set()

    def load_task(self, task: Task) -> tuple[Algorithm[Any, Any], Trial[Any, Any]]:
        algorithm = load_algorithm(task.problem, task.algorithm)
        params = algorithm.params.model_validate(task.params)
        return algorithm, Trial(self.load_inputs(task.inputs), params)

    def _run_cached(
        self, task: Task, names: Sequence[str | None], check: Callable[..., CheckResult]
    ) -> CheckResult:
        key = json.dumps([task.algorithm, task.inputs, task.params, names])
        if key not in self._results:
            algorithm, trial = self.load_task(task)
            try:
                self._results[key] = check(algorithm, trial)
            except MemoryError:
                raise
            except Exception as error:
                self._results[key] = _make_failed_result(error)
        return self._results[key]

    def _assess_output(self, task: Task, output: str) -> CheckResult:
        def assess(algorithm: Algorithm[Any, Any], trial: Trial[Any, Any]) -> CheckResult:
            # If the problem does not override `assess`, the output need not be loaded.
            has_checks = type(algorithm).assess is not Algorithm.assess
            metrics = algorithm.assess(trial, self._store.get(output)) if has_checks else None
            return CheckResult("unchecked" if metrics is None else "valid", metrics=metrics)

        return self._run_cached(task, [output], assess)

    def _load_output(self, name: str, noise: str | None) -> Output:
        output: Output = self._store.get(name)
        return {**output, "noise": self._store.get(noise)} if noise else output

    def _compare_output(
        self, entry: EntryOutputs, output: str, reference: EntryOutputs
    ) -> CheckResult:
        def compare(algorithm: Algorithm[Any, Any], trial: Trial[Any, Any]) -> CheckResult:
            expected = self._load_output(reference.outputs[0], reference.noise)
            actual = self._load_output(output, entry.noise)
            try:
                deviation = algorithm.compare(trial, expected, actual)
            except Mismatch:
                if reason := algorithm.excuse(trial, expected, actual):
                    return CheckResult("valid", reason)
                raise
            note = redact_text(algorithm.describe_difference(trial, expected, actual) or "")
            known_deviation = None if math.isnan(deviation) else deviation
            return CheckResult("close" if deviation else "exact", note, known_deviation)

        if output == reference.outputs[0]:
            return CheckResult("exact", deviation=0.0)
        names = [reference.outputs[0], reference.noise, output, entry.noise]
        result = self._run_cached(entry.task, names, compare)
        if result.needs_noise:
            self._labels_needing_noise |= {entry.label, reference.label}
        return result

    def _check_output(
        self, entry: EntryOutputs, output: str, reference: EntryOutputs, peer: EntryOutputs
    ) -> CheckResult:
        """`peer` is the first correct entry with the same parameters and method as `entry`."""
        assessment = self._assess_output(entry.task, output)
        result = self._compare_output(entry, output, reference)
        if assessment.agreement == "failed":
            difference = result.message if result.agreement == "failed" else ""
            if difference in assessment.message:
                return assessment
            message = f"{assessment.message}; compared with {reference.label}, {difference}"
            return replace(assessment, message=message)
        has_other_params = entry.task.params != reference.task.params
        if result.agreement == "failed":
            has_checks = assessment.agreement == "valid"
            if entry.own_method and has_checks:
                result = CheckResult("valid", "uses a method or randomness of its own")
            elif has_other_params or (reference.own_method and has_checks):
                reference = peer
                result = self._compare_output(entry, output, peer)
                if peer is entry and result.agreement != "failed":
                    reason = "parameters" if has_other_params else "method"
                    message = f"differs from the reference in its {reason}"
                    result = CheckResult(assessment.agreement, message)
        if result.agreement == "valid" and entry.task.params == reference.task.params:
            result = self._check_floor(entry, assessment, reference) or result
        if result.agreement == "failed":
            name = "its own first answer" if reference is entry else reference.label
            result = replace(result, message=f"differs from {name} at {result.message}")
        return replace(result, metrics=assessment.metrics)

    def _check_floor(
        self, entry: EntryOutputs, assessment: CheckResult, reference: EntryOutputs
    ) -> CheckResult | None:
        algorithm, trial = self.load_task(entry.task)
        expected = self._assess_output(reference.task, reference.outputs[0]).metrics
        try:
            algorithm.check_floor(trial, expected or {}, assessment.metrics or {})
        except Mismatch as error:
            return CheckResult("failed", str(error))
        return None

    def _check_entry(
        self, entry: EntryOutputs, reference: EntryOutputs, peer: EntryOutputs
    ) -> Standing:
        if self._on_entry:
            self._on_entry(entry.label)
        results = [self._check_output(entry, output, reference, peer) for output in entry.outputs]
        weakest = min(results, key=_get_agreement_key)
        if results[0].agreement == "failed":
            weakest = results[0]
        self._weakest_outputs[entry.label] = entry.outputs[results.index(weakest)]
        has_failed = weakest.agreement == "failed"
        suffix = " (its first answer was right)" if has_failed and weakest is not results[0] else ""
        deviations = [result.deviation for result in results]
        return Standing(
            status="disagrees" if has_failed else "ok",
            message=weakest.message + suffix,
            agreement=weakest.agreement,
            deviation=None if None in deviations else max(filter(None, deviations), default=0.0),
            metrics=_average_metrics(results),
        )

    def validate_outputs(self, entries: Sequence[EntryOutputs]) -> ValidationResult:
        """Each algorithm's entries are checked among themselves, by its own rules."""
        self._weakest_outputs, self._labels_needing_noise = {}, set()
        groups = group_by(entries, lambda entry: entry.task.algorithm).values()
        results = list(map(self._validate_group, groups))
        return ValidationResult(
            next((label for label, _ in results if label), None),
            {label: s for _, standings in results for label, s in standings.items()},
            self._weakest_outputs,
            frozenset(self._labels_needing_noise),
        )

    def _validate_group(
        self, entries: Sequence[EntryOutputs]
    ) -> tuple[str | None, dict[str, Standing]]:
        """The reference is the first entry that passes the checks and agrees with itself."""
        standings = {}
        reference_label = None
        for entry in entries:
            standings[entry.label] = self._check_entry(entry, entry, entry)
            if standings[entry.label].status == "ok":
                reference_label, standings = entry.label, self._check_entries(entries, entry)
                break
        return reference_label, standings

    def _check_entries(
        self, entries: Sequence[EntryOutputs], reference: EntryOutputs
    ) -> dict[str, Standing]:
        standings, correct = {}, [reference]
        for entry in entries:
            peers = (e for e in correct if e.task.params == entry.task.params and not e.own_method)
            standings[entry.label] = self._check_entry(entry, reference, next(peers, entry))
            if standings[entry.label].status == "ok" and entry is not reference:
                correct.append(entry)
        assessed_agreement = self._assess_output(reference.task, reference.outputs[0]).agreement
        if assessed_agreement == "unchecked" and self._store.is_empty_dict(reference.outputs[0]):
            for entry in correct:
                standings[entry.label] = Standing(message="returns nothing that could be checked")
        elif not any(standings[e.label].agreement in ("exact", "close") for e in correct[1:]):
            # No other entry confirms the reference, so only the problem's checks support it.
            standings[reference.label] = replace(
                standings[reference.label], agreement=assessed_agreement
            )
        return standings

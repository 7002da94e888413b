"""Variants: one entry for each combination of revision, interpreter, requirements and `env`."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from algorace.errors import InputError
from algorace.records import Backend, Case, Entry, EnvironmentSpec
from algorace_worker.redaction import hide_home_directory, redact_text, register_variables

VARIABLE_NAME = r"[A-Za-z_][A-Za-z0-9_]*"


@dataclass(frozen=True)
class Variant:
    label: str
    revision: str | None = None
    python: str | None = None
    requirements: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()

    def apply(self, backend: Backend) -> Backend:
        """Return `backend` with the variant's settings. Its other settings are unchanged."""
        variables = tuple((dict(backend.variables) | dict(self.variables)).items())
        if backend.suite_kind:
            # asv keeps each entry's `setup_cache` under this name.
            backend = replace(backend, name=self.label)
        if not (self.revision or self.python or self.requirements):
            return replace(backend, variables=variables)
        spec = backend.environment or EnvironmentSpec(python=backend.python)
        spec = replace(
            spec,
            revision=self.revision or spec.revision,
            python=self.python or spec.python,
            requirements=spec.requirements + self.requirements,
        )
        return replace(backend, python=None, environment=spec, variables=variables)


def _parse_variable(text: str) -> tuple[str, str]:
    if not re.match(f"{VARIABLE_NAME}=", text):
        raise InputError("--env takes NAME=VALUE")
    name, _, value = text.partition("=")
    register_variables([(name, value)])
    return name, value


def make_variants(
    revisions: Sequence[str] = (),
    pythons: Sequence[str] = (),
    requirements: Sequence[str] = (),
    variables: Sequence[str] = (),
) -> list[Variant]:
    """Every combination of the values. An option that has one value applies to all of them."""
    settings = list(map(_parse_variable, variables))
    # Each dimension is a list of labels with the fields that they set.
    dimensions: list[list[tuple[str, dict[str, Any]]]] = [
        [(revision, {"revision": revision}) for revision in revisions],
        [
            (hide_home_directory(p), {"python": str(Path(p).absolute()) if "/" in p else p})
            for p in pythons
        ],
        [(redact_text(text), {"requirements": tuple(text.split())}) for text in requirements],
        *(
            [(redact_text("=".join(s)), {"variables": (s,)}) for s in settings if s[0] == name]
            for name in dict(settings)
        ),
    ]
    dimensions = list(filter(None, dimensions))
    is_labeled = [len(values) > 1 or all(len(d) == 1 for d in dimensions) for values in dimensions]
    variants = []
    for combination in itertools.product(*dimensions) if dimensions else ():
        fields: dict[str, Any] = {key: v for _, values in combination for key, v in values.items()}
        fields["variables"] = tuple(s for _, v in combination for s in v.get("variables", ()))
        labels = (label for label, _ in itertools.compress(combination, is_labeled))
        variants.append(Variant(" ".join(labels), **fields))
    counts = Counter(variant.label for variant in variants)
    return [
        replace(variant, label=f"{variant.label} ({position})")
        if counts[variant.label] > 1
        else variant
        for position, variant in enumerate(variants, 1)
    ]


def apply_variants(case: Case, variants: Sequence[Variant]) -> Iterator[Case]:
    """A case for each entry of `case`, in which its variants race. The first is the baseline."""
    is_single_entry = len(case.entries) == 1

    def make_entry(entry: Entry, variant: Variant) -> Entry:
        process = variant.label if is_single_entry else f"{entry.process} {variant.label}"
        backend = variant.apply(entry.backend)
        return replace(entry, label=variant.label, process=process, backend=backend)

    for entry in case.entries:
        name = case.name if is_single_entry else ",".join(filter(None, [case.name, entry.label]))
        yield replace(
            case,
            name=name,
            entries=tuple(make_entry(entry, variant) for variant in variants),
            baseline=variants[0].label,
            reference=variants[0].label,
            gates=(),
            compares_variants=True,
        )

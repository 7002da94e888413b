"""One benchmark of a suite, and the cases that it expands to."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from algorace.errors import InputError, format_unknown_name
from algorace.plugins.registry import load_algorithm, load_problem
from algorace.problem import Algorithm, InputFile, Params, Settings, Source
from algorace.records import Backend, Case, Entry, Gate, Measure, Quality
from algorace.suite.document import Document, Location
from algorace.suite.entries import EntryTemplate, read_entry_template, reject_threads_param
from algorace.suite.schema import BenchmarkSpec, GateSpec, MeasureSpec, SuiteSpec, validate
from algorace.suite.sweeps import Point, Sweep, format_setting


def _as_entry(item: object) -> dict[str, Any]:
    return dict(item) if isinstance(item, Mapping) else {"name": item}


class _ProblemFile(Settings):
    problem: InputFile


class Benchmark:
    """Construction expands no sweep, so `case_count` can be checked against its limit first."""

    def __init__(
        self,
        suite: SuiteSpec,
        index: int,
        known_backends: Mapping[str, Backend],
        document: Document,
    ) -> None:
        self._suite = suite
        self._document = document
        self._location: Location = ("benchmarks", index)
        self._spec = spec = validate(
            BenchmarkSpec, suite.benchmarks[index], document, self._location
        )
        self._problem_name = self._resolve_problem_name()
        self._algorithm = self._find_algorithm()
        self.name = spec.name or self._algorithm.name
        self.has_explicit_backends = bool(spec.backends or suite.backends)
        reject_threads_param(spec.params, document, (*self._location, "params"))
        self._source, source_model = self._find_source()
        data = dict(spec.data)
        if self._source not in self._algorithm.readers:
            del data["generator"]
        self._data = Sweep.from_layers(source_model, document, ((*self._location, "data"), data))
        model = self._algorithm.params
        phase_params = {"phases": spec.phases} if spec.phases is not None else {}
        self._params = Sweep.from_layers(
            model,
            document,
            (self._location, phase_params),
            ((*self._location, "params"), spec.params),
        )
        self._measure = Sweep.from_layers(
            MeasureSpec,
            document,
            (("measure",), suite.measure),
            ((*self._location, "measure"), spec.measure),
        )
        self._templates = self._read_templates(known_backends)
        self._rivals = [
            load_algorithm(self._problem_name, t.algorithm) for t in self._templates if t.algorithm
        ]
        for rival in self._rivals:
            if {**rival.generators, **rival.readers}.get(self._source) is not source_model:
                raise document.make_error(
                    (*self._location, "data"), f"{rival.name} does not accept this data source"
                )

    @property
    def _quality(self) -> Quality | None:
        """An exact algorithm has no quality metric, so that of a rival algorithm applies."""
        return next(filter(None, (a.quality for a in (self._algorithm, *self._rivals))), None)

    @property
    def case_count(self) -> int:
        return self._data.count * self._params.count * self._measure.count

    @property
    def entry_count(self) -> int:
        return sum(template.params.count for template in self._templates)

    def _resolve_problem_name(self) -> str:
        if not self._spec.problem.endswith(".py"):
            return self._spec.problem
        values = {"problem": self._spec.problem}
        return str(validate(_ProblemFile, values, self._document, self._location).problem)

    def _find_algorithm(self) -> Algorithm[Any, Any]:
        key = "problem"
        try:
            problem = load_problem(self._problem_name)
            key = "algorithm"
            if self._spec.algorithm is None and len(problem.algorithms) > 1:
                names = ", ".join(algorithm.name for algorithm in problem.algorithms)
                raise InputError(f"this key is required. Choices: {names}")
            return problem.algorithm(self._spec.algorithm or problem.algorithms[0].name)
        except InputError as error:
            raise self._document.make_error((*self._location, key), str(error)) from None

    def _find_source(self) -> tuple[str, type[Source]]:
        data, location = self._spec.data, (*self._location, "data")
        generators, readers = self._algorithm.generators, self._algorithm.readers
        if "generator" in data and "generator" not in readers:
            name = data["generator"]
            if not isinstance(name, str) or name not in generators:
                raise self._document.make_error(
                    (*location, "generator"), format_unknown_name("generator", name, generators)
                )
            return name, generators[name]
        for key, reader in readers.items():
            if key in data:
                return key, reader
        for key, reader in readers.items() if not data else ():
            if not any(field.is_required() for field in reader.model_fields.values()):
                return key, reader
        source_keys = sorted({"generator", *readers})
        models = (*generators.values(), *readers.values())
        for key in data:
            if not any(key in model.model_fields for model in models):
                raise self._document.make_error(
                    (*location, key), format_unknown_name("key", key, source_keys)
                )
        raise self._document.make_error(
            location, f"needs one of these keys: {', '.join(source_keys)}"
        )

    def _get_inherited(self, key: str) -> tuple[Any, Location]:
        value = getattr(self._spec, key)
        return (
            (getattr(self._suite, key), (key,))
            if value is None
            else (value, (*self._location, key))
        )

    def _read_templates(self, known_backends: Mapping[str, Backend]) -> list[EntryTemplate]:
        items, location = self._get_inherited("backends")
        if items is None:
            is_file = self._problem_name.endswith(".py")
            # Only plugin files can implement a problem that is in a file.
            names = [name for name, b in known_backends.items() if b.path or not is_file]
            items = [{"name": name, "optional": not known_backends[name].path} for name in names]
            if not items:
                raise self._document.make_error(
                    self._location, "a problem file needs `backends` or `plugins`"
                )
        context = known_backends, load_problem(self._problem_name), self._algorithm, self._document
        if isinstance(items, dict):
            return [
                read_entry_template(
                    _as_entry(item) | {"label": label}, *context, (*location, label)
                )
                for label, item in items.items()
            ]
        return [
            read_entry_template(_as_entry(item), *context, (*location, index))
            for index, item in enumerate(items)
        ]

    def _resolve_role(self, key: str, entries: Sequence[Entry]) -> str | None:
        """Return the label for "baseline" or "reference". A sweep resolves to its first entry."""
        name, location = self._get_inherited(key)
        if name is None and key == "reference" and all(entry.backend.target for entry in entries):
            return entries[0].label
        for entry in entries:
            if entry.is_named([name]):
                return entry.label
        if name is None:
            return None
        raise self._document.make_error(
            location, format_unknown_name(key, name, (entry.label for entry in entries))
        )

    def _make_gate(self, index: int, entries: Sequence[Entry], phases: Sequence[str]) -> Gate:
        location = (*self._location, "expect", index)
        spec = validate(GateSpec, self._spec.expect[index], self._document, location)
        for key in ("backend", "over"):
            for name in getattr(spec, key):
                if not any(entry.is_named([name]) for entry in entries):
                    labels = {entry.process for entry in entries}
                    raise self._document.make_error(
                        (*location, key), format_unknown_name("backend", name, labels)
                    )
        if spec.phase not in (None, *phases):
            raise self._document.make_error(
                (*location, "phase"), format_unknown_name("phase", spec.phase, phases)
            )
        if spec.at_quality is not None and self._quality is None:
            message = f"{self._algorithm.name} has no quality metric"
            raise self._document.make_error((*location, "at_quality"), message)
        names = {*spec.backend, *spec.over}
        # A backend that is entered only because it is installed is required once a gate names it.
        required = {n for n in names for e in entries if e.is_named([n]) and e.required}
        optional = tuple(sorted(names - required)) if self.has_explicit_backends else ()
        return Gate(**dict(spec), optional=optional)

    def _make_entries(
        self, defaults: Mapping[str, Any], params: Point[Params]
    ) -> tuple[Entry, ...]:
        entries = [
            entry
            for template in self._templates
            for entry in template.iterate_entries(defaults, params)
        ]
        label, count = Counter(entry.label for entry in entries).most_common(1)[0]
        if count > 1:
            message = f"{label!r} is entered twice; give each entry a different `label`"
            raise self._document.make_error(self._get_inherited("backends")[1], message)
        return tuple(entries)

    def _format_case_name(self, data: Point[Any], params: Point[Any], measure: Point[Any]) -> str:
        swept = [
            (section, key, point.shown.get(key))
            for section, point in (("data", data), ("param", params), ("measure", measure))
            for key in point.swept
        ]
        key_counts = Counter(key for _, key, _ in swept)
        return ",".join(
            f"{key if key_counts[key] == 1 else f'{section}.{key}'}={format_setting(value)}"
            for section, key, value in swept
        )

    def iterate_cases(self) -> Iterator[Case]:
        names: set[str] = set()
        for measure in self._measure.iterate_points({}):
            seed = {"seed": measure.settings.seed}
            for data in self._data.iterate_points(seed):
                defaults = {**data.settings.get_default_params(), **seed}
                defaults["threads"] = measure.settings.threads
                for params in self._params.iterate_points(defaults):
                    entries = self._make_entries(defaults, params)
                    name = self._format_case_name(data, params, measure)
                    if name in names:
                        raise self._document.make_error(
                            self._location, f"a sweep repeats the case {name}"
                        )
                    names.add(name)
                    yield self._make_case(name, data, params, entries, Measure(**measure.resolved))

    def _make_case(
        self,
        name: str,
        data: Point[Source],
        params: Point[Params],
        entries: tuple[Entry, ...],
        measure: Measure,
    ) -> Case:
        generator = {"generator": self._source} if "generator" in self._spec.data else {}
        phases = tuple(phase.name for phase in self._algorithm.list_phases(params.resolved))
        return Case(
            benchmark=self.name,
            name=name,
            problem=self._problem_name,
            algorithm=self._algorithm.name,
            phases=phases,
            source=self._source,
            data=data.resolved,
            shown_data=generator | data.shown,
            shown_params=params.shown,
            size_key=data.settings.size_key,
            entries=entries,
            measure=measure,
            baseline=self._resolve_role("baseline", entries),
            reference=self._resolve_role("reference", entries),
            quality=self._quality,
            gates=tuple(
                self._make_gate(index, entries, phases) for index in range(len(self._spec.expect))
            ),
        )

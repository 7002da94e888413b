"""The keys of a suite. Problems define what goes under `data` and `params`."""

import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from algorace.problem import Count, InputFile, Settings, Target
from algorace.problem.settings import Seed
from algorace.suite.document import Document, Location
from algorace.suite.variants import VARIABLE_NAME

Name = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00-\x1f\x7f]*$")]


def _make_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _split_words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


class MeasureSpec(Settings):
    precision: float = Field(
        0.03, gt=0, le=1, description="The smallest relative difference that matters."
    )
    budget: float = Field(10, ge=0, description="Seconds per case, after the minimum rounds.")
    timeout: float = Field(60, gt=0, description="Seconds per call.")
    threads: Annotated[int, Field(ge=1, le=1024)] = 1
    seed: Seed = Field(0, description="The default of data.seed and params.seed.")
    memory: Annotated[ByteSize, Field(ge=2**20)] | None = Field(
        None, description="The memory limit of one backend, such as 2GB."
    )
    rounds: Count | None = Field(None, description="A fixed number of rounds; 1 makes a study.")
    allow_caching: bool = Field(False, description="Rank code that caches answers between calls.")


class EntrySpec(Settings):
    name: Name = Field(description='A backend, or your own code as "file.py:name".')
    label: Name | None = None
    optional: bool = False
    params: dict[str, Any] = Field(default_factory=dict)
    algorithm: str | None = Field(None, description="Another algorithm of the same problem.")
    setup: Target | None = Field(None, description="Converts a function's arguments, untimed.")
    postprocess: Target | None = Field(None, description="Converts its result for the comparison.")
    compile_args: Annotated[tuple[Name, ...], BeforeValidator(_split_words)] = Field(
        (), description="The C compiler's flags, for a .pyx file."
    )
    python: str | None = Field(None, description="Another interpreter: a version, or a path.")
    revision: Name | None = Field(None, description='A git revision, or "." for the working tree.')
    requirements: Annotated[tuple[Name, ...], BeforeValidator(_make_list)] = Field(
        (), description="Packages to install in its environment."
    )
    env: dict[Annotated[str, Field(pattern=f"^{VARIABLE_NAME}$")], str] = Field(
        default_factory=dict, description="Environment variables for its processes."
    )

    @field_validator("revision", mode="before")
    @classmethod
    def _require_text(cls, value: object) -> object:
        if isinstance(value, int | float):
            raise ValueError("put the revision in quotes, since YAML reads 1.10 as the number 1.1")
        return value


class ChartSpec(Settings):
    x: str
    y: str
    title: str = ""
    kind: Literal["line", "scatter", "bar"] = "line"
    hue: str | None = None
    facet: str | None = None
    log_x: bool = False
    log_y: bool = False
    benchmarks: tuple[str, ...] = ()
    phase: str | None = None


Names = Annotated[tuple[Name, ...], BeforeValidator(_make_list), Field(min_length=1)]


class GateSpec(Settings):
    backend: Names = Field(description="For a speed-up, the fastest of these counts.")
    speedup: Annotated[float, Field(gt=0)] | None = None
    over: Names = Field((), description="The speed-up is over the fastest of these.")
    phase: str | None = Field(None, description="By default, every phase.")
    at_quality: float | None = Field(None, description="Compare only rows of this quality.")
    metric: str | None = None
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _validate_kind(self) -> Self:
        given_keys = {key for key in self.model_fields_set if getattr(self, key) is not None}
        is_speedup_gate = given_keys - {"backend", "phase", "at_quality"} == {"speedup", "over"}
        bounds = given_keys - {"backend", "metric"}
        if not is_speedup_gate and not (
            "metric" in given_keys and bounds and bounds <= {"at_least", "at_most"}
        ):
            raise ValueError("give `speedup` and `over`, or `metric` and `at_least` or `at_most`")
        return self


class Overridable(Settings):
    """The keys that a benchmark inherits from its suite."""

    backends: Annotated[list[Any] | dict[Any, Any], Field(min_length=1)] | None = None
    baseline: Name | None = None
    reference: Name | None = None
    measure: dict[str, Any] = Field(default_factory=dict)


class BenchmarkSpec(Overridable):
    name: Name | None = None
    problem: str = Field(description="An installed problem, or a .py file that defines one.")
    algorithm: str | None = Field(None, description="Needed if the problem has several.")
    data: dict[str, Any] = Field(default_factory=dict)
    params: dict[str, Any] = Field(default_factory=dict)
    phases: dict[Any, Any] | None = Field(None, description="The timed steps of classes.")
    expect: tuple[Any, ...] = ()


class SuiteSpec(Overridable):
    name: Name | None = None
    description: str = ""
    plugins: tuple[InputFile, ...] = ()
    benchmarks: Annotated[list[Any], Field(min_length=1)]
    charts: tuple[Any, ...] = ()


def validate[SettingsT: Settings](
    model: type[SettingsT],
    values: object,
    document: Document,
    location: Location,
    origins: Mapping[str, Location] | None = None,
) -> SettingsT:
    """Validate one mapping. `origins` locates the keys that were written somewhere else."""
    if not isinstance(values, Mapping):
        keys = ", ".join(model.model_fields)
        raise document.make_error(location, f"expected a mapping with keys among: {keys}")
    try:
        return model.model_validate(values, context={"directory": document.directory})
    except ValidationError as failure:
        # A misspelled key also causes a "missing" error. Report the spelling error.
        error = min(failure.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    if error["loc"]:
        key, *inner = error["loc"]
        items = (step for step in inner if isinstance(step, int))
        location = (*(origins or {}).get(str(key), (*location, str(key))), *items)
    raise document.make_error(location, model.explain(error))

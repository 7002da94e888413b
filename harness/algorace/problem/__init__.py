"""The classes for defining a problem: parameters, data sources, phases, checks and charts."""

from algorace.problem.agreement import (
    Mismatch,
    Output,
    Tolerance,
    as_numbers,
    concrete_array,
    expect_all,
)
from algorace.problem.algorithm import Algorithm, Example, Metrics, Phase, Problem, Trial
from algorace.problem.settings import (
    QUERY_TIME,
    Count,
    InputFile,
    Params,
    Settings,
    Source,
    Target,
    resolve_file,
)
from algorace.problem.workspace import Workspace
from algorace.records import Chart, Quality
from algorace_worker.serialization import checksum

__all__ = [
    "QUERY_TIME",
    "Algorithm",
    "Chart",
    "Count",
    "Example",
    "InputFile",
    "Metrics",
    "Mismatch",
    "Output",
    "Params",
    "Phase",
    "Problem",
    "Quality",
    "Settings",
    "Source",
    "Target",
    "Tolerance",
    "Trial",
    "Workspace",
    "as_numbers",
    "checksum",
    "concrete_array",
    "expect_all",
    "resolve_file",
]

"""The view model for reporters. The built-in reporters import nothing else from `algorace`.

`list_benchmarks(run)` groups a `Run`'s rows by benchmark, phase and case. The other functions
compute the tables and sentences of the reports from those groups, and format quantities.
"""

from algorace.analysis.changes import CHANGE_COLUMNS
from algorace.analysis.comparison import COMPARISON_COLUMNS, Change, Comparison
from algorace.analysis.profiles import compute_self_fractions
from algorace.analysis.rows import Row, compute_pairwise_speedup
from algorace.analysis.statistics import Estimate
from algorace.digests import file_stem
from algorace.errors import format_unknown_name
from algorace.formatting import format_bytes, format_duration, format_ratio, format_significant
from algorace.grouping import group_by
from algorace.hookspecs import Reporter
from algorace.machine import get_cpu_count
from algorace.records import Backend, Case, Chart, Frame, Profile, SuiteChart
from algorace.reporting.agreement import AgreementSummary, summarize_agreement
from algorace.reporting.cells import (
    ENVIRONMENT_COLUMNS,
    SUMMARY_COLUMNS,
    Cell,
    format_extra_cells,
    format_metric,
    format_row,
    format_summary_cells,
    list_environments,
)
from algorace.reporting.findings import FailureSummary, Finding, list_findings, summarize_failures
from algorace.reporting.outline import Benchmark, PhaseResults, list_benchmarks
from algorace.reporting.overview import OVERVIEW_COLUMNS, OverviewRow, list_overview_rows
from algorace.reporting.profiles import RowProfile, list_profiles
from algorace.reporting.series import History, Series
from algorace.reporting.trends import TradeOff, find_crossover, fit_exponent, list_trade_offs
from algorace.reporting.warnings import list_warnings

__all__ = [
    "CHANGE_COLUMNS",
    "COMPARISON_COLUMNS",
    "ENVIRONMENT_COLUMNS",
    "OVERVIEW_COLUMNS",
    "SUMMARY_COLUMNS",
    "AgreementSummary",
    "Backend",
    "Benchmark",
    "Case",
    "Cell",
    "Change",
    "Chart",
    "Comparison",
    "Estimate",
    "FailureSummary",
    "Finding",
    "Frame",
    "History",
    "OverviewRow",
    "PhaseResults",
    "Profile",
    "Reporter",
    "Row",
    "RowProfile",
    "Series",
    "SuiteChart",
    "TradeOff",
    "compute_pairwise_speedup",
    "compute_self_fractions",
    "file_stem",
    "find_crossover",
    "fit_exponent",
    "format_bytes",
    "format_duration",
    "format_extra_cells",
    "format_metric",
    "format_ratio",
    "format_row",
    "format_significant",
    "format_summary_cells",
    "format_unknown_name",
    "get_cpu_count",
    "group_by",
    "list_benchmarks",
    "list_environments",
    "list_findings",
    "list_overview_rows",
    "list_profiles",
    "list_trade_offs",
    "list_warnings",
    "summarize_agreement",
    "summarize_failures",
]

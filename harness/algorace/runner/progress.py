"""The callbacks through which a run reports its progress."""

from collections.abc import Sequence
from pathlib import Path

from algorace.analysis.results import CaseResults


class ProgressListener:
    """Ignores every event. Subclasses show them."""

    def on_status(self, text: str) -> None:
        """Something other than timing is under way."""

    def on_warning(self, text: str) -> None:
        """Something that the user must see has happened, and the run goes on."""

    def on_run_start(self, run_directory: Path, case_results: Sequence[CaseResults]) -> None:
        """Timing starts. Cases that have rounds are resumed."""

    def on_round_start(self, results: CaseResults) -> None:
        """A round of this case starts."""

    def on_round_end(self, results: CaseResults) -> None:
        """A round of this case is in the journal."""

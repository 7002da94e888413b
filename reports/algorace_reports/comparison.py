"""`comparison.md` and `comparison.html`."""

from collections.abc import Iterator

from algorace import hookimpl
from algorace.reporting import COMPARISON_COLUMNS, Cell, Change, Comparison, Reporter
from algorace_reports.markdown import escape, format_table_lines, join_within_limit
from algorace_reports.page import render_page


def _format_markdown(comparison: Comparison) -> Iterator[str]:
    yield f"## {escape(comparison.new.manifest.name)}\n"
    yield f"**{comparison.headline}**\n"
    yield from (f"- {escape(note)}" for note in comparison.notes)
    if comparison.notable_changes:
        yield ""
        yield from format_table_lines(
            COMPARISON_COLUMNS, (change.format_cells() for change in comparison.notable_changes)
        )


def _format_cells(change: Change) -> dict[str, Cell]:
    orders = {
        "old": change.old_s,
        "new": change.new_s,
        COMPARISON_COLUMNS[6]: change.ratio.value if change.ratio else None,
    }
    pairs = zip(COMPARISON_COLUMNS, change.format_cells(), strict=True)
    return {header: Cell(text, orders.get(header)) for header, text in pairs}


def render(comparison: Comparison) -> dict[str, str]:
    page = render_page(
        "comparison.html",
        title=comparison.new.manifest.name,
        comparison=comparison,
        rows=[(change.kind, _format_cells(change)) for change in comparison.changes],
    )
    text = join_within_limit(_format_markdown(comparison), "comparison.html")
    return {"comparison.md": text, "comparison.html": page}


@hookimpl
def algorace_reporter() -> Reporter:
    return render

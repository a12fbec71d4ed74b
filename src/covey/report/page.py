"""report.html, and the same page in a notebook."""

from collections import Counter
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from covey import __version__
from covey.analysis.profiles.formats import format_shares
from covey.analysis.registry import METHODS
from covey.analysis.result import Profile, Result
from covey.core.words import count
from covey.prepare.decisions import merged
from covey.report import charts, html, wording
from covey.report.levels import level_rows
from covey.report.style import MOST_CLUSTERS, Spec
from covey.report.table import (
    MOST_CATEGORIES,
    TableRow,
    choose_lines,
    outcome_figures,
    table_rows,
    total_rows,
)
from covey.report.text import first

_MOST_CARDS, _CARD_FACTS, _CARD_OUTCOMES = 1000, 4, 3
_MOST_LINES, _MOST_CELLS, _MOST_TOTALS = 300, 6000, 8
_MOST_DRIVERS = 12
# Pixels in a printed table: the width left for all figures, one character, and a cell's padding.
_FIGURES_WIDTH, _LETTER_WIDTH, _CELL_PADDING = 520, 7, 12
_SECTIONS = {
    "outcome": "Outcomes, which only describe the segments",
    "used": "Columns that formed the segments",
    "other": "Other columns",
}


class Figure(NamedTuple):
    """A chart whose words are set by the page, so that they wrap on a narrow one."""

    title: str
    caption: str
    spec: Spec
    least_width: int


class Card(NamedTuple):
    profile: Profile
    share: str  # "34% of customers, 63% of spend"
    facts: list[tuple[str, str]]  # each a phrase and its detail
    typical: list[str]
    moved: str | None


def report_html(result: Result) -> str:
    key = charts.key_of(result)
    return html.render(
        "report.html",
        result=result,
        data=result.data,
        key=key,
        wording=wording,
        first=first,
        methods=METHODS,
        merged=merged,
        cards=_cards(result),
        table=_table(result),
        drivers=wording.shown_drivers(result, _MOST_DRIVERS),
        levels=level_rows(result, key),
        figures=[
            _figure(spec)
            for spec in (
                *charts.curve_charts(result, key),
                charts.scatter_chart(result, key),
                *charts.method_charts(result, key),
                charts.silhouette_chart(result, key),
            )
            if spec is not None
        ],
        elbows=[_figure(spec) for spec in charts.elbow_charts(result, key)],
        version=__version__,
    )


def notebook_html(result: Result) -> str:
    return html.framed(report_html(result), f"Segments of {result.data.source}")


def _cards(result: Result) -> list[Card]:
    table, profiles = result.table, result.profiles[:_MOST_CARDS]
    shares = wording.shares(result)
    if (main := table.main_amount) is not None:
        pairs = zip(shares, format_shares(table.totals[main]), strict=False)
        shares = [f"{rows} of {result.data.row_noun}s, {part} of {main}" for rows, part in pairs]
    outcome_rows = outcome_figures(table, len(profiles))[:_CARD_OUTCOMES]
    used = [
        index for index in choose_lines(table, _MOST_LINES) if table.lines[index].role == "used"
    ]
    leading = np.array(used, np.int64)[np.argsort(-table.explained[used], kind="stable")[:2]]
    used_rows = table_rows(table, leading.tolist(), len(profiles))
    return [
        Card(
            profile,
            shares[cluster],
            _card_facts(profile, outcome_rows, used_rows),
            list(profile.typical_texts) or result.typical_names[cluster],
            wording.moved(result.movements[cluster], result) if result.movements else None,
        )
        for cluster, profile in enumerate(profiles)
    ]


def _card_facts(
    profile: Profile, outcomes: list[TableRow], leading: list[TableRow]
) -> list[tuple[str, str]]:
    """The outcomes and then the traits. A segment without traits gives the leading columns."""
    cluster = profile.cluster
    facts = [
        (f"{row.label}, {row.cells[cluster].text}", f"against {row.overall} overall")
        for row in outcomes
    ]
    if profile.extent:
        facts.append(("extent", profile.extent))
    if profile.words:
        facts.append(("keywords", ", ".join(profile.words)))
    told = {row.line.column for row in outcomes}
    traits = [trait for trait in profile.traits if trait.column not in told]
    # The strongest of the columns that formed the segment always comes first.
    traits.sort(key=lambda trait: trait is not next((t for t in profile.traits if t.used), None))
    for trait in traits[:_CARD_FACTS]:
        facts.append((trait.phrase, trait.detail + " (describes only)" * (not trait.used)))
    if not any(trait.used for trait in traits) and not profile.extent:
        for row in leading:
            detail = f"{row.cells[cluster].text}, against {row.overall} overall"
            facts.append((f"{row.label}: nothing unusual", detail))
    return facts


def _table(result: Result) -> dict[str, Any] | None:
    """The profile table. On paper, its segments are split into as many blocks as they need."""
    table, k = result.table, min(len(result.profiles), MOST_CLUSTERS)
    if not k or not table.lines:
        return None
    rows = table_rows(table, choose_lines(table, min(_MOST_LINES, _MOST_CELLS // k)), k)
    longest = max(5, *(len(cell.text) for row in rows for cell in row.cells))
    across = max(_FIGURES_WIDTH // (_LETTER_WIDTH * longest + _CELL_PADDING) - 1, 1)
    columns, shown = {line.column for line in table.lines}, {row.line.column for row in rows}
    notes = []
    if len(shown) < len(columns):
        notes.append(f"Of {len(columns):,} columns, these {len(shown)} differ most.")
    if max(Counter(row.line.column for row in rows).values()) == MOST_CATEGORIES:
        notes.append(
            f"A column shows at most {MOST_CATEGORIES} categories: those that differ most."
        )
    if any(line.kind == "share" for line in table.lines):
        notes.append("Each amount that formed the segments is given as a share of its row's total.")
    if k < len(result.profiles):
        notes.append(f"These are the first {k} of {count(len(result.profiles), 'segment')}.")
    return {
        "segments": list(range(k)),
        "blocks": [block.tolist() for block in np.array_split(np.arange(k), -(-k // across))],
        "sections": {
            _SECTIONS[role]: list(group) for role, group in groupby(rows, lambda row: row.line.role)
        },
        "totals": total_rows(table, _MOST_TOTALS),
        "shares": wording.shares(result),
        "notes": notes,
    }


def _figure(spec: Spec) -> Figure:
    title = spec.pop("title")
    fluid = {
        **spec,
        "width": "container",
        # Resizing makes room for other labels when the reader picks another axis.
        "autosize": {"type": "fit-x", "contains": "padding", "resize": True},
        "config": {**spec["config"], "legend": {"disable": True}},
    }
    least_width = spec.get("usermeta", {}).get("leastWidth", 0)
    return Figure(title["text"], " ".join(title["subtitle"]), fluid, least_width)

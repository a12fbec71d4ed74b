"""The profile table as the page shows it, and as a heat map. A cell's shade follows its number."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np

from covey.analysis.profiles.formats import format_shares, format_values
from covey.analysis.result import Kind, Line, ProfileTable
from covey.core.words import short
from covey.report import style
from covey.report.style import Key, Spec
from covey.report.text import wrap

MOST_CATEGORIES = 10  # of one column
_MOST_HEAT_MAP_LINES, _LINE_PIXELS = 60, 28
_YES = ("yes", "true", "1", "y")


class Cell(NamedTuple):
    text: str
    shade: str
    spread: str  # the standard deviation; empty where it would say nothing


class TableRow(NamedTuple):
    line: Line
    label: str
    note: str
    overall: str
    cells: list[Cell]


def choose_lines(table: ProfileTable, most: int) -> list[int]:
    """The lines to show, in the table's order. If some must go, those that differ least do."""
    lines, explained, chosen = table.lines, table.explained.tolist(), []
    for _, group in groupby(range(len(lines)), lambda index: lines[index].column):
        indices = list(group)
        if lines[indices[0]].category is None:  # a scale too is shown only by its average
            chosen.append(indices[0])
            continue
        if len(indices) == 2:  # either of two categories gives the other
            indices = [n for n in indices if str(lines[n].category).lower() in _YES] or indices[1:]
        chosen += sorted(indices, key=lambda index: -explained[index])[:MOST_CATEGORIES]
    chosen.sort(key=lambda index: (lines[index].role != "outcome", -explained[index]))
    return sorted(chosen[:most])


def table_rows(table: ProfileTable, indices: list[int], k: int) -> list[TableRow]:
    """For the first `k` clusters."""
    rows, differences = [], table.differences
    for index in indices:
        line = table.lines[index]
        values = [table.overall[index], *table.values[index, :k]]
        overall, *texts = format_values(values, line.kind, table.overall_spreads[index])
        spreads = [""] * k
        if line.kind in ("number", "year", "share", "scale"):
            kind: Kind = "share" if line.kind == "share" else "number"
            spreads = [format_values([spread], kind)[0] for spread in table.spreads[index, :k]]
        shades = map(style.shade, differences[index, :k].tolist())
        cells = [Cell(*parts) for parts in zip(texts, shades, spreads, strict=True)]
        rows.append(TableRow(line, line_label(line), line_note(line), overall, cells))
    return rows


def outcome_figures(table: ProfileTable, k: int) -> list[TableRow]:
    """The outcomes that one figure sums up, such as a rate of churn."""
    if not table.lines or table.lines[0].role != "outcome":
        return []
    indices = [n for n in choose_lines(table, len(table.lines)) if table.lines[n].role == "outcome"]
    lines = Counter(table.lines[index].column for index in indices)
    return table_rows(table, [n for n in indices if lines[table.lines[n].column] == 1], k)


def total_rows(table: ProfileTable, most: int) -> dict[str, list[str]]:
    """Each cluster's share of the total, for the main amount and the next few."""
    names = sorted(table.totals, key=lambda name: name != table.main_amount)[:most]
    return {name: format_shares(table.totals[name]) for name in names}


def line_label(line: Line) -> str:
    column = short(line.column, 200)
    if line.category is not None:
        return f"{column} = {short(line.category, 100)}"
    return f"{column} = 1" if line.kind == "flag" else column


def line_note(line: Line) -> str:
    if line.kind == "scale":
        return f"1 = {short(line.answers[0])}, {len(line.answers)} = {short(line.answers[-1])}"
    return ""


def heat_map(table: ProfileTable, key: Key) -> Spec:
    k = min(table.values.shape[1], style.MOST_CLUSTERS)
    clusters = np.flatnonzero(table.counts[:, :k].any(axis=0)).tolist()
    rows = table_rows(table, choose_lines(table, _MOST_HEAT_MAP_LINES), k)
    heads = [{"cluster": cluster, "title": key.title(cluster)} for cluster in clusters]
    cells: list[Spec] = [
        {**head, "line": index, "overall": row.overall, **row.cells[cluster]._asdict()}
        for cluster, head in zip(clusters, heads, strict=True)
        for index, row in enumerate(rows)
    ]
    caption = (
        f"Each cell is a {key.group}'s average, or its share in a category. Red is above the "
        "overall figure and blue is below it; the deeper the shade, the greater the difference."
    )
    columns, shown = (
        {line.column for line in each} for each in (table.lines, (r.line for r in rows))
    )
    if len(shown) < len(columns):
        caption += f" Of {len(columns):,} columns, these {len(shown)} differ most."
    cell_width = 6.2 * max(len(cell["text"]) for cell in cells) + 10
    return style.chart(
        f"What sets each {key.group} apart",
        caption,
        _layers(cells, heads, key) + style.legend(key),
        _LINE_PIXELS * len(rows),
        width=round(max(len(heads) * cell_width, min(style.WIDTH, 110 * len(heads)))),
        params=[{"name": "names", "value": [wrap(short(r.label, 100), 60) for r in rows]}],
    )


def _layers(cells: list[Spec], heads: list[Spec], key: Key) -> list[Spec]:
    names = {"title": None, "labelExpr": "names[datum.value]", "labelColor": style.INK}
    names["labelOffset"] = {"expr": "6 - 6 * length(names[datum.value])"}  # type: ignore[assignment]
    x = {"field": "cluster", "type": "ordinal", "axis": None}
    grid = {"x": x, "y": {"field": "line", "type": "ordinal", "axis": names}}
    lines = [
        ("Column", "join(names[datum.line], ' ')"),
        (key.group.capitalize(), "datum.text"),
        ("Overall", "datum.overall"),
        ("Standard deviation", "datum.spread || datum.nothing"),
    ]
    box = {"type": "rect", "stroke": "white", "strokeWidth": 2, "cornerRadius": 3}
    box |= {"fill": {"expr": "datum.shade"}, "tooltip": style.tooltip("datum.title", lines)}
    text = {"type": "text", "text": {"expr": "datum.text"}}
    faded = {"opacity": style.highlight(faded=0.25)}
    return [
        {
            "data": {"values": cells},
            "layer": [{"mark": {**mark, **faded}, "encoding": grid} for mark in (box, text)],
        },
        {"data": {"values": heads}, "layer": style.badges(key, {"x": x}, 11, y=-16)},
    ]

"""segments.xlsx: a summary, the profile table and the labelled rows."""

import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from covey.analysis.profiles.formats import decimals, is_percentage, to_date
from covey.analysis.result import Kind, Result
from covey.core.words import printable
from covey.files.write_xlsx import MAX_CELL_CHARACTERS, new_workbook, write_rows
from covey.report import style, wording
from covey.report.table import line_note
from covey.report.text import first, wrap

_MOST_SEGMENTS = 1000  # in the profile table, where each is a column
_LINE_POINTS, _MOST_ROW_POINTS = 15, 409  # heights; the second is the most that Excel allows
_HEADING = {"bold": True, "font_color": "white", "bg_color": style.INK, "text_wrap": True}
_SECTION = {"bold": True, "font_size": 12}
_ROLES = {"outcome": "outcome", "used": "formed the segments", "other": "describes only"}


def write_workbook(path: Path, result: Result, labelled_rows: Iterable[pl.DataFrame]) -> None:
    with new_workbook(path) as book:
        _write_summary(_Sheet(book, "Summary"), result)
        _write_profiles(_Sheet(book, "Profiles"), result)
        write_rows(book, "Rows", labelled_rows, book.add_format(_HEADING | {"text_wrap": False}))


class _Sheet:
    """Takes one row after another. A cell is a value, or a pair of a value and its format."""

    def __init__(self, book: Any, name: str) -> None:
        self.sheet, self.row = book.add_worksheet(name), 0
        self._widths: tuple[int, ...] = ()
        self._format = cache(lambda items: book.add_format({"valign": "top", **dict(items)}))
        self.sheet.hide_gridlines(2)
        self.sheet.set_landscape()
        self.sheet.fit_to_pages(1, 0)

    def add(self, *cells: Any, **common: Any) -> None:
        lines = 1
        for column, cell in enumerate(cells):
            value, own = cell if isinstance(cell, tuple) else (cell, {})
            cell_format = self._format(tuple((common | own).items()))
            if isinstance(value, str):  # never read as a formula, a link or a number
                text = printable(value)[:MAX_CELL_CHARACTERS]
                self.sheet.write_string(self.row, column, text, cell_format)
                if common.get("text_wrap"):
                    lines = max(lines, len(wrap(text, self._widths[column])))
            elif value is None or (isinstance(value, float) and math.isnan(value)):
                self.sheet.write_blank(self.row, column, None, cell_format)
            else:
                self.sheet.write(self.row, column, value, cell_format)
        if lines > 1:  # LibreOffice does not always make room for wrapped text
            self.sheet.set_row(self.row, min(lines * _LINE_POINTS, _MOST_ROW_POINTS))
        self.row += 1

    def add_section(self, title: str, rows: Iterable[Iterable[Any]]) -> None:
        """Nothing, if there are no rows. The first column is kept for segment numbers."""
        if rows := list(rows):
            self.add()
            self.add(title, **_SECTION)
            for cells in rows:
                self.add(None, *cells)

    def set_widths(self, *widths: int) -> None:
        self._widths = widths
        for column, width in enumerate(widths):
            self.sheet.set_column(column, column, width)


def _write_summary(sheet: _Sheet, result: Result) -> None:
    data = result.data
    sheet.add(wording.headline(result), bold=True, font_size=16)
    for sentence in filter(None, (wording.trust(result), result.verdict.explanation)):
        sheet.add(sentence)
    sheet.add(f"Source: {data.source}", font_color=style.MUTED)
    sheet.add()
    _write_segments(sheet, result)

    sheet.add_section("What could change the answer", ([text] for text in result.warnings))
    sheet.add_section(
        "What drives the split",
        (
            [name, (result.drivers[name], {"num_format": "0.0%"})]
            for name in wording.shown_drivers(result, 20)
        ),
    )
    sheet.add_section(
        "Other levels",
        (
            [
                f"{level.fit.k} segments (-k {level.fit.k})",
                "; ".join(first(level.names, 20)),
            ]
            for level in result.levels
            if level is not result.level
        ),
    )
    facts = wording.facts(result) | {"Settings": wording.settings(result)}
    facts |= {"Columns given no weight": wording.listed(data.downweighted, 50)}
    facts |= {"Weighted by": data.row_weight or "", "To repeat": result.repeat_command}
    sheet.add_section("The analysis", (pair for pair in facts.items() if pair[1]))
    sheet.add_section("Notes", ([note] for note in result.notes))


def _write_segments(sheet: _Sheet, result: Result) -> None:
    profiles, noun = result.profiles, result.data.row_noun
    share, score = {"num_format": "0.0%"}, {"num_format": "0.00"}
    columns: dict[str, tuple[int, list[Any]]] = {
        "Segment": (10, [(profile.cluster, {"align": "left"}) for profile in profiles]),
        "Name": (42, [(profile.name, {"bold": True}) for profile in profiles]),
        f"{noun.capitalize()}s": (12, [(p.rows, {"num_format": "#,##0"}) for p in profiles]),
        f"Share of {noun}s": (12, [(profile.share, share) for profile in profiles]),
    }
    if (main := result.table.main_amount) is not None:
        columns[wording.share_of_total(main)] = (
            14,
            [(p.share_of_total[main], share) for p in profiles],
        )
    if result.level.stability is not None:
        columns["Stability"] = (10, [(profile.stability, score) for profile in profiles])
    if result.movements:
        columns["Moved"] = (40, [wording.moved(each, result) for each in result.movements])
    texts: dict[str, list[Any]] = {
        "What sets it apart": [
            "; ".join([*p.words, *(f"{t.phrase} ({t.detail})" for t in p.traits[:4])]) or p.extent
            for p in profiles
        ],
        "Rule of thumb": [profile.rule and profile.rule.text for profile in profiles],
        "Typical": [
            "; ".join(profile.typical_texts or names)
            for profile, names in zip(profiles, result.typical_names, strict=True)
        ],
    }
    columns |= {heading: (55, cells) for heading, cells in texts.items() if any(cells)}
    sheet.set_widths(*(width for width, _ in columns.values()))
    sheet.add(*columns, **_HEADING)
    for cells in zip(*(cells for _, cells in columns.values()), strict=True):
        sheet.add(*cells, text_wrap=True, bottom=1, bottom_color=style.GREY)


def _write_profiles(sheet: _Sheet, result: Result) -> None:
    table, profiles = result.table, result.profiles[:_MOST_SEGMENTS]
    k, noun = len(profiles), result.data.row_noun
    sheet.set_widths(36, 26, 20, *[16] * (k + 1))
    sheet.sheet.freeze_panes(1, 2)
    titles = [(f"{p.cluster}: {p.name}", {"align": "right"}) for p in profiles]
    sheet.add("Column", "Category", "Role", ("Overall", {"align": "right"}), *titles, **_HEADING)
    counts = [result.data.rows_used, *(profile.rows for profile in profiles)]
    sheet.add(f"{noun.capitalize()}s", None, None, *counts, bold=True, num_format="#,##0")
    shares = [profile.share for profile in profiles]
    sheet.add(f"Share of {noun}s", None, None, 1, *shares, bold=True, num_format="0.0%")

    differences = table.differences[:, :k].tolist()
    for index, line in enumerate(table.lines):
        values: list[Any] = [float(table.overall[index]), *table.values[index, :k].tolist()]
        pattern = _number_format(values, line.kind, table.overall_spreads[index])
        if line.kind == "date":
            values = [None if math.isnan(value) else to_date(value) for value in values]
        category = "1" if line.kind == "flag" else line.category or line_note(line) or None
        shades = [{"bg_color": style.shade(difference)} for difference in differences[index]]
        cells = zip(values[1:], shades, strict=True)
        sheet.add(line.column, category, _ROLES[line.role], values[0], *cells, num_format=pattern)
    if table.totals:
        sheet.add()
        sheet.add("Share of the total", **_SECTION)
    for name, parts in table.totals.items():
        sheet.add(name, None, None, 1, *parts[:k].tolist(), num_format="0.0%")


def _number_format(values: list[float], kind: Kind, spread: float) -> str:
    if kind == "date":
        return "yyyy-mm-dd"
    if is_percentage(kind):
        return "0.0%"
    if (digits := decimals(values, kind, spread)) is None:
        return "0.00E+00"
    return ("0" if kind == "year" else "#,##0") + ("." + "0" * digits if digits else "")

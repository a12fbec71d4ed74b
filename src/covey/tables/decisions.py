"""Puts what the preparation did into words."""

from dataclasses import dataclass

import numpy as np

from covey.tables.fitting import sample_rows
from covey.tables.preparation import NO_COORDINATES, NO_MEASUREMENTS, NO_SHARES, TOTAL_ROW, Replayed
from covey.tables.scaling import CLIP
from covey.tables.selection import Selection
from covey.tables.table import Table, counted, quoted

_SCALINGS = {
    "auto": "standardised",
    "standard": "standardised",
    "minmax": "scaled to run from 0 to 1",
    "robust": "scaled by median and interquartile range",
    "shares": "divided by each row's total",
    "none": "left in their own units",
}
_SET_ASIDE = {
    TOTAL_ROW: (
        "a total cannot be compared with its parts",
        "analyse totals in a file of their own",
    ),
    NO_MEASUREMENTS: ("every measurement is missing", "fill in the cells"),
    NO_COORDINATES: ("a coordinate is missing", "fill in the cells"),
    NO_SHARES: ("values that add up to 0 have no shares", "use another --scale"),
}


@dataclass(frozen=True)
class Decision:
    subject: str
    action: str
    reason: str
    override: str

    def __str__(self) -> str:
        return (
            f"{self.subject}: {self.action}, because {self.reason}. To change it: {self.override}."
        )


def column_decisions(selection: Selection, describing: list[str]) -> list[Decision]:
    decisions = []
    for name, reason in selection.left_out.items():
        action = "left out"
        if name == selection.label:
            action = "used to name the rows"
        elif name in describing:
            action = "used only to describe the clusters"
        override = "name it in --columns"
        if "--" in reason:
            override = f"change {reason.split()[-1]}"
        elif name in selection.idle:
            override = "give it values that differ"
        decisions.append(Decision(name, action, reason, override))
    return decisions


def row_decisions(table: Table, rows: Replayed, label: str | None) -> list[Decision]:
    decisions = []
    for reason, positions in rows.set_aside.items():
        which = ", ".join(f"{position + 1:,}" for position in positions[:5])
        which += ", ..." if len(positions) > 5 else ""
        subject = f"Row {which}" if len(positions) == 1 else f"{len(positions):,} rows ({which})"
        if label is not None and len(names := table.frame[label][positions].drop_nulls()):
            subject += f", named {quoted(names.unique(maintain_order=True).to_list(), 3)}"
        decisions.append(Decision(subject, "set aside", *_SET_ASIDE[reason]))
    return decisions


def value_decisions(rows: Replayed) -> list[Decision]:
    preparation = rows.preparation
    if preparation.geo:
        subject = " and ".join(preparation.columns)
        return [Decision(subject, "read as places on the globe", "of --geo", "drop --geo")]
    return _feature_decisions(rows) + _scaling_decisions(rows)


def _feature_decisions(rows: Replayed) -> list[Decision]:
    decisions = []
    pairs = zip(rows.preparation.features, rows.originals, strict=True)
    for name, (feature, column) in {f.column: (f, column) for f, column in pairs}.items():
        if not feature.is_number:
            action = "encoded by category"
            if feature.category is None:
                action = f"read as {feature.date_format} and counted in days"
            action += ", with the weight of one measurement"
            decisions.append(Decision(name, action, "it is in --columns", "change --columns"))
        if column.has_nulls():
            fill = f"median, {feature.scaling.fill:g}" if feature.is_number else "average"
            code = "" if feature.gap_code is None else f" ({feature.gap_code:g} counts as one)"
            action = f"{counted(column.null_count(), 'gap')}{code} filled with the {fill}"
            override = "fill in the cells, or use --exclude"
            decisions.append(Decision(name, action, "every row needs a value", override))
    return decisions


def _scaling_decisions(rows: Replayed) -> list[Decision]:
    scale, subject = rows.preparation.scale, "All measurements"
    if scale != "auto":
        return [Decision(subject, _SCALINGS[scale], f"of --scale {scale}", "use another --scale")]
    decisions, plainly = [], "use --scale standard"
    if logged := [f.column for f in rows.preparation.features if f.scaling.log_unit is not None]:
        reason = "a few large values would otherwise outweigh the rest"
        decisions.append(Decision(quoted(logged, 20), "put on a log scale", reason, plainly))
    decisions.append(Decision(subject, _SCALINGS[scale], "each should count alike", "use --scale"))
    sample = rows.values[sample_rows(len(rows.values))]
    if clipped := round(np.count_nonzero(np.abs(sample) == CLIP) * len(rows.values) / len(sample)):
        about = "About " if len(sample) < len(rows.values) else ""
        action = f"pulled in to {CLIP:g} standard deviations"
        reason = "a stray row should not become a cluster"
        decisions.append(
            Decision(about + counted(clipped, "extreme value"), action, reason, plainly)
        )
    return decisions

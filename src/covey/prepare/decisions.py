"""Puts what the preparation did into words."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from covey.core.words import amount, count, quoted
from covey.files.table import Table
from covey.prepare.fitting import glance_at
from covey.prepare.preparation import (
    NO_COORDINATES,
    NO_MEASUREMENTS,
    NO_SHARES,
    TOTAL_ROW,
    PreparedRows,
)
from covey.prepare.scaling import CLIP
from covey.prepare.selection import Selection

_MOST_NAMES = 20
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


def merged(decisions: Iterable[Decision]) -> list[Decision]:
    """One decision for all the columns that were treated alike, for the same reason."""
    alike: dict[Decision, list[str]] = {}
    for decision in decisions:
        alike.setdefault(replace(decision, subject=""), []).append(decision.subject)
    return [
        replace(decision, subject=subjects[0])
        if len(subjects) == 1
        else Decision(
            quoted(subjects, _MOST_NAMES),
            decision.action,
            re.sub("^it ", "each ", re.sub("^its ", "their ", decision.reason)),
            decision.override.replace(" it ", " them "),
        )
        for decision, subjects in alike.items()
    ]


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


def row_decisions(table: Table, rows: PreparedRows, label: str | None) -> list[Decision]:
    decisions = []
    for reason, positions in rows.set_aside.items():
        which = ", ".join(f"{position + 1:,}" for position in positions[:5])
        which += ", ..." if len(positions) > 5 else ""
        subject = f"Row {which}" if len(positions) == 1 else f"{len(positions):,} rows ({which})"
        if label is not None and len(names := table.frame[label][positions].drop_nulls()):
            subject += f", named {quoted(names.unique(maintain_order=True).to_list(), 3)}"
        decisions.append(set_aside_decision(subject, reason))
    return decisions


def set_aside_decision(subject: str, reason: str) -> Decision:
    return Decision(subject, "set aside", *_SET_ASIDE[reason])


def value_decisions(
    rows: PreparedRows, height: int = 0, gaps: Sequence[int] = ()
) -> list[Decision]:
    """If `rows` are a sample, `height` and each feature's `gaps` are the whole table's."""
    preparation = rows.preparation
    if preparation.geo:
        subject = " and ".join(preparation.columns)
        return [Decision(subject, "read as places on the globe", "of --geo", "drop --geo")]
    gaps = gaps or [column.null_count() for column in rows.originals]
    return _feature_decisions(rows, gaps) + _scaling_decisions(rows, height or len(rows.originals))


def _feature_decisions(rows: PreparedRows, gaps: Sequence[int]) -> list[Decision]:
    decisions = []
    pairs = zip(rows.preparation.features, gaps, strict=True)
    for name, (feature, missing) in {f.column: (f, missing) for f, missing in pairs}.items():
        if not feature.is_number:
            action = "encoded by category"
            if feature.category is None:
                action = f"read as {feature.date_format} and counted in days"
            action += ", with the weight of one measurement"
            decisions.append(Decision(name, action, "it is in --columns", "change --columns"))
        if missing:
            fill = f"median, {amount(feature.scaling.fill)}" if feature.is_number else "average"
            code = "" if feature.gap_code is None else f" ({feature.gap_code:.10g} counts as one)"
            action = f"{count(missing, 'gap')}{code} filled with the {fill}"
            override = "fill in the cells, or use --exclude"
            decisions.append(Decision(name, action, "every row needs a value", override))
    return decisions


def _scaling_decisions(rows: PreparedRows, height: int) -> list[Decision]:
    scale, subject = rows.preparation.scale, "All measurements"
    if scale != "auto":
        return [Decision(subject, _SCALINGS[scale], f"of --scale {scale}", "use another --scale")]
    decisions, plainly = [], "use --scale standard"
    if logged := [f.column for f in rows.preparation.features if f.scaling.log_unit is not None]:
        reason = "a few large values would otherwise outweigh the rest"
        decisions.append(
            Decision(quoted(logged, _MOST_NAMES), "put on a log scale", reason, plainly)
        )
    decisions.append(Decision(subject, _SCALINGS[scale], "each should count alike", "use --scale"))
    _, sample = glance_at(rows)
    if clipped := round(np.count_nonzero(np.abs(sample) == CLIP) * height / len(sample)):
        about = "About " if len(sample) < height else ""
        action = f"pulled in to {CLIP:g} standard deviations"
        reason = "a stray row should not become a cluster"
        decisions.append(Decision(about + count(clipped, "extreme value"), action, reason, plainly))
    return decisions

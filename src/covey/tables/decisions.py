"""Puts what the preparation did into words."""

from dataclasses import dataclass

import numpy as np

from covey.tables.fitting import sample_rows
from covey.tables.preparation import Replayed
from covey.tables.roles import Kind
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
        elif selection.roles[name].kind is Kind.UNUSABLE and reason in (
            "it is empty",
            "it is constant",
        ):
            override = "give it values that differ"
        decisions.append(Decision(name, action, reason, override))
    return decisions


def row_decisions(table: Table, rows: Replayed, label: str | None) -> list[Decision]:
    decisions = []
    for reason, positions in rows.set_aside.items():
        which = ", ".join(f"{position + 1:,}" for position in positions[:5])
        which = (
            f"{'row' if len(positions) == 1 else 'rows'} {which}{', ...' * (len(positions) > 5)}"
        )
        if label is not None and (names := table.frame[label].gather(positions).drop_nulls()).len():
            which += f"; {quoted(names.unique(maintain_order=True).to_list(), 3)}"
        why, override = {
            "total row": ("a total is not comparable with its parts", "name such rows apart"),
            "no measurements": ("there are no measurements", "fill in the cells"),
            "no coordinates": ("a coordinate is missing", "fill in the cells"),
        }.get(reason, ("values that add up to 0 have no shares", "use another --scale"))
        if reason == "total row":
            override = "put such rows in a file of their own"
        decisions.append(
            Decision(f"{counted(len(positions), 'row')} ({which})", "set aside", why, override)
        )
    return decisions


def value_decisions(rows: Replayed) -> list[Decision]:
    preparation = rows.preparation
    if preparation.geo:
        subject = " and ".join(preparation.columns)
        return [Decision(subject, "read as places on the globe", "of --geo", "drop --geo")]
    decisions = []
    features = dict(zip(preparation.features, rows.originals, strict=True))
    for name, (feature, column) in {f.column: (f, c) for f, c in features.items()}.items():
        if not feature.is_number:
            action = "encoded by category" if feature.category is not None else "counted in days"
            action += ", with the weight of one measurement"
            decisions.append(Decision(name, action, "it is in --columns", "change --columns"))
        if column.has_nulls():
            fill = f"median, {feature.scaling.fill:g}" if feature.is_number else "average"
            code = "" if feature.gap_code is None else f" ({feature.gap_code:g} counts as one)"
            action = f"{counted(column.null_count(), 'gap')}{code} filled with the {fill}"
            override = "fill in the cells, or use --exclude"
            decisions.append(Decision(name, action, "every row needs a value", override))
    if logged := [f.column for f in features if f.scaling.log_unit is not None]:
        reason = "a few large values would otherwise outweigh the rest"
        decisions.append(
            Decision(", ".join(logged), "put on a log scale", reason, "--scale standard")
        )
    is_auto = preparation.scale == "auto"
    reason = "each should count equally" if is_auto else f"of --scale {preparation.scale}"
    decisions.append(Decision("All measurements", _SCALINGS[preparation.scale], reason, "--scale"))
    if is_auto:
        sample = rows.values[sample_rows(len(rows.values))]
        if clipped := round(
            np.count_nonzero(np.abs(sample) == CLIP) * len(rows.values) / len(sample)
        ):
            about = "About " if len(sample) < len(rows.values) else ""
            action = f"pulled in to {CLIP:g} standard deviations"
            reason = "a stray row should not become a cluster"
            subject = about + counted(clipped, "extreme value")
            decisions.append(Decision(subject, action, reason, "--scale standard"))
    return decisions

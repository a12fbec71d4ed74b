"""Puts what the preparation did into words, each decision with its reason and its override."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from covey.core.words import count, quoted
from covey.prepare.features import (
    CategoryFeature,
    DateFeature,
    NumberFeature,
    TextFeature,
    VectorFeature,
)
from covey.prepare.preparation import (
    NO_COORDINATES,
    NO_MEASUREMENTS,
    NO_SHARES,
    NO_VECTOR,
    NO_WEIGHT,
    Preparation,
    PreparedRows,
)
from covey.prepare.privacy import masked
from covey.prepare.roles import SURVEY_WEIGHT, Kind
from covey.prepare.scaling import CLIP
from covey.prepare.selection import ColumnSelection
from covey.prepare.summary_rows import AGGREGATE_ROW, TOTAL_ROW

_MAX_NAMES, _MAX_AGGREGATES = 20, 100
_SCALINGS = {
    "auto": "standardised",
    "standard": "standardised",
    "minmax": "scaled to run from 0 to 1",
    "robust": "scaled by median and interquartile range",
    "shares": "divided by each row's total",
    "none": "left in their own units",
}
_SET_ASIDE = {
    AGGREGATE_ROW: (
        "a group of countries cannot be compared with its members",
        "analyse such groups in a file of their own",
    ),
    TOTAL_ROW: (
        "a total cannot be compared with its parts",
        "analyse totals in a file of their own",
    ),
    NO_WEIGHT: ("the row weight is 0 or missing", "give a weight above 0"),
    NO_MEASUREMENTS: ("every measurement is missing", "fill in the cells"),
    NO_COORDINATES: ("a coordinate is missing", "fill in the cells"),
    NO_SHARES: ("values that add up to 0 have no shares", "use another --scale"),
    NO_VECTOR: ("the text or vector is missing, or has nothing to compare", "fill in the cells"),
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
            quoted(subjects, _MAX_NAMES),
            decision.action,
            re.sub("^it ", "each ", re.sub("^its ", "their ", decision.reason)),
            decision.override.replace(" it ", " them "),
        )
        for decision, subjects in alike.items()
    ]


def column_decisions(selection: ColumnSelection) -> list[Decision]:
    """A decision for each column that was left out."""
    decisions, describing = [], {*selection.describing, *selection.unused_measurements}
    for name, reason in selection.left_out.items():
        role, action, override = selection.roles[name], "left out", "name it in --columns"
        if name == selection.label:
            action = "used to name the rows"
        elif name in describing or name == selection.text:
            action = "used only to describe the segments"
        if reason.endswith("--row-weight"):
            action = "used to weight the rows"
        if role.kind is Kind.PERSONAL:
            override = "replace its values with codes of your own"
        elif reason != role.reason and "--" in reason:
            override = f"change {reason.split()[-1]}"
        elif role.kind is Kind.CONSTANT:
            override = "give it values that differ"
        elif role == SURVEY_WEIGHT:
            override = "name it in --row-weight to weight the rows, or in --columns"
        elif role.is_prose:
            override = "name it in --text"
        decisions.append(Decision(name, action, reason, override))
    return decisions


def row_decisions(
    rows: PreparedRows, labels: pl.Series | None, countries: pl.Series | None
) -> list[Decision]:
    """`labels` name the table's rows, and `countries` its aggregates."""
    decisions = []
    for reason, positions in rows.set_aside.items():
        which = ", ".join(f"{position + 1:,}" for position in positions[:5])
        which += ", ..." if len(positions) > 5 else ""
        subject = f"Row {which}" if len(positions) == 1 else f"{len(positions):,} rows ({which})"
        column, most = (countries, _MAX_AGGREGATES) if reason == AGGREGATE_ROW else (labels, 3)
        if column is not None and len(names := column[positions].drop_nulls().cast(pl.String)):
            subject += (
                f", named {quoted(masked(names).unique(maintain_order=True).to_list(), most)}"
            )
        decisions.append(set_aside_decision(subject, reason))
    return decisions


def set_aside_decision(subject: str, reason: str) -> Decision:
    return Decision(subject, "set aside", *_SET_ASIDE[reason])


def value_decisions(
    rows: PreparedRows, height: int = 0, missing: Sequence[int] = ()
) -> list[Decision]:
    """If `rows` are a sample, `height` and the counts of `missing` values are the whole table's."""
    preparation, first = rows.preparation, rows.preparation.features[0]
    if preparation.geo:
        subject = " and ".join(preparation.columns)
        return [Decision(subject, "read as places on the globe", "of --geo", "drop --geo")]
    if isinstance(first, VectorFeature):
        return [_vector_decision(first, preparation.compared_by)]
    return [
        *_reading_decisions(preparation),
        *_missing_decisions(preparation, missing or rows.originals.null_count().row(0)),
        *_scaling_decisions(rows, height or rows.originals.height),
    ]


def _vector_decision(feature: VectorFeature, metric: str) -> Decision:
    how = "by direction" if metric == "cosine" else f"by {metric} distance"
    if isinstance(feature, TextFeature):
        action = f"turned into vectors of {feature.size:,} numbers, which are compared {how}"
        return Decision(feature.column, action, "it is free text", "use --text-model or --columns")
    action = f"compared {how}, as whole vectors of {feature.size:,} numbers"
    override = "use --metric or --scale" if feature.components else "use --metric or --columns"
    return Decision(feature.column, action, "a vector's components mean little alone", override)


def _reading_decisions(preparation: Preparation) -> list[Decision]:
    decisions = []
    for feature in preparation.features:
        found = []
        if isinstance(feature, CategoryFeature):
            found.append(("used as categories", "it has no order", "name it in --describe"))
        elif isinstance(feature, DateFeature):
            action = f"read as {feature.date_format} and counted in days"
            found.append((action, "it is in --columns", "change --columns"))
        elif isinstance(feature, NumberFeature):
            if (scale := feature.rating_scale) is not None:
                action = f"counted from {scale.first} in the order {quoted(scale.labels, 11)}"
                found.append((action, "its words have an order", "name it in --describe"))
            if feature.missing_code is not None:
                action = f"{feature.missing_code:.10g} read as a missing value"
                found.append((action, "no real value is near that code", "use --scale none"))
        if (weight := preparation.weights.get(feature.column)) is not None:
            found.append((f"given {weight:g} times its weight", "of --weights", "change --weights"))
        decisions += [Decision(feature.column, *each) for each in found]
    return decisions


def _missing_decisions(preparation: Preparation, missing: Sequence[int]) -> list[Decision]:
    names = [f.column for f, count in zip(preparation.features, missing, strict=True) if count]
    if not names:
        return []
    source = "with the column's typical value"
    if preparation.fill_groups is not None:
        source = "from the rows that are most alike in the other columns"
    return [
        Decision(
            names[0] if len(names) == 1 else quoted(names, _MAX_NAMES),
            f"{count(sum(missing), 'missing value')} filled {source}",
            "every row needs a value",
            "fill in the cells, or use --describe",
        )
    ]


def _scaling_decisions(rows: PreparedRows, height: int) -> list[Decision]:
    preparation, subject = rows.preparation, "All measurements"
    scale, metric = preparation.scale, preparation.compared_by
    if not preparation.layout.is_number.any():
        return []
    if scale != "auto":
        option = f"--metric {metric}" if scale == "none" and metric != "euclidean" else ""
        reason = f"of {option or f'--scale {scale}'}"
        return [Decision(subject, _SCALINGS[scale], reason, "use another --scale")]
    decisions, override = [], "use --scale standard"
    owners = preparation.layout.owners[preparation.layout.log_units > 0]
    if logged := [preparation.features[owner].column for owner in owners]:
        reason = "a few large values would otherwise outweigh the rest"
        decisions.append(
            Decision(quoted(logged, _MAX_NAMES), "put on a log scale", reason, override)
        )
    decisions.append(Decision(subject, _SCALINGS[scale], "each should count alike", "use --scale"))
    _, sample = rows.some_scaled()
    if clipped := round(np.count_nonzero(np.abs(sample) == CLIP) * height / sample.shape[1]):
        about = "About " if sample.shape[1] < height else ""
        action = f"clipped to {CLIP:g} standard deviations"
        reason = "a few outliers should not become a segment"
        decisions.append(
            Decision(about + count(clipped, "extreme value"), action, reason, override)
        )
    return decisions

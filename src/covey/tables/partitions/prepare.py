"""Prepares a partitioned table: a sample chooses the columns, and every row sets the scaling."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.errors import CoveyError
from covey.tables.advice import dominance_warnings
from covey.tables.decisions import set_aside_decision, value_decisions
from covey.tables.feature import Feature
from covey.tables.fitting import fit_scalings
from covey.tables.partitions.quantiles import exact_quantiles
from covey.tables.partitions.sample import Sample
from covey.tables.partitions.table import Partition, Partitions
from covey.tables.preparation import Preparation, check_magnitude
from covey.tables.prepare import Prepared
from covey.tables.roles import present_values
from covey.tables.scaling import Scaling, mean_and_deviation
from covey.tables.selection import is_constant
from covey.tables.totals import find_totals
from covey.words import count

_FROM_ALL_ROWS = ("standard", "minmax", "robust")
_QUARTILES = [0.25, 0.5, 0.75]


class _Summary(NamedTuple):
    """Of one feature's values, without its gaps."""

    size: Any
    mean: Any
    deviation: Any
    least: Any
    most: Any


class _Count(NamedTuple):
    """What one partition holds."""

    kept: int
    set_aside: dict[str, int]
    summaries: Floats  # a row for each feature
    sampled_totals: Ints  # the sample's total rows, as positions in the whole table
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class PreparedPartitions:
    sample: Sample
    prepared: Prepared  # the sample's rows, with the whole table's decisions and warnings
    kept: list[int]  # how many rows of each partition are clustered
    set_aside: dict[str, int]
    totals: Ints  # the sample's total rows, as positions in the whole table

    def joined(self, positions: Ints) -> "PreparedPartitions":
        """With the rows at `positions`, which are not set aside, added to the sample."""
        sample = self.sample.joined(positions)
        return replace(self, sample=sample, prepared=_replayed(self.prepared, sample, self.totals))


def prepare_partitions(sample: Sample, judged: Prepared) -> PreparedPartitions:
    """`judged` chose the columns, and says how each is read."""
    partitions = sample.partitions
    counts = partitions.gather(_count, judged.preparation, own=partitions.split(sample.positions))
    kept, totals = [c.kept for c in counts], np.concatenate([c.sampled_totals for c in counts])
    set_aside = dict(sum((Counter(count.set_aside) for count in counts), Counter()))
    summaries = [_pooled(*each) for each in np.stack([c.summaries for c in counts], axis=2)]
    rows = _replayed(judged, sample, totals)
    known = _scalings_from_all_rows(partitions, rows, summaries, sum(kept))
    preparation = fit_scalings(rows.preparation, rows.originals, known)
    rows = replace(rows, preparation=preparation)
    decisions = [
        *(each for each in judged.decisions if each.subject in judged.columns_left_out),
        *(set_aside_decision(count(size, "row"), why) for why, size in set_aside.items()),
        *value_decisions(rows, sum(kept), [sum(kept) - each.size for each in summaries]),
    ]
    remarks = partitions.located([count.warnings for count in counts])
    warnings = [*partitions.warnings, *remarks, *dominance_warnings(rows)]
    prepared = replace(rows, decisions=decisions, warnings=warnings)
    return PreparedPartitions(sample, prepared, kept, set_aside, totals)


def _replayed(prepared: Prepared, sample: Sample, totals: Ints) -> Prepared:
    """The same preparation, with the rows of `sample`."""
    table, preparation = sample.table(), prepared.preparation
    is_total = np.isin(sample.positions, totals)
    rows = preparation.apply(preparation.read(table)[0], is_total, prepared.warnings)
    if not rows.kept.any():
        raise CoveyError(f"Almost no row of {table.name} has numbers to cluster on.")
    return replace(prepared, **vars(rows), table=table)


def _count(partition: Partition, preparation: Preparation, sampled: Ints) -> _Count:
    originals, warnings = preparation.read(partition.table)
    totals = find_totals(partition.table)
    kept, set_aside = preparation.select_rows(originals, totals)
    summaries = [
        _summarised(feature, present_values(column))
        for feature, column in zip(preparation.features, originals.filter(kept), strict=True)
    ]
    return _Count(
        int(kept.sum()),
        {reason: len(rows) for reason, rows in set_aside.items()},
        np.array(summaries, float),
        partition.start + sampled[totals[sampled]],
        warnings,
    )


def _summarised(feature: Feature, values: Floats) -> _Summary:
    if not len(values):
        return _Summary(0, 0.0, 0.0, np.inf, -np.inf)
    least, most = values.min(), values.max()
    check_magnitude(feature.column, max(least, most, key=abs))
    return _Summary(len(values), *mean_and_deviation(values), least, most)


def _pooled(sizes: Floats, means: Floats, deviations: Floats, least: Any, most: Any) -> _Summary:
    """One summary from those of the partitions."""
    size = int(sizes.sum())
    mean = float(means @ (sizes / max(size, 1)))
    spreads = np.r_[deviations * np.sqrt(np.maximum(sizes - 1, 0)), (means - mean) * np.sqrt(sizes)]
    deviation = float(np.hypot.reduce(spreads) / np.sqrt(max(size - 1, 1)))
    return _Summary(size, mean, deviation, float(least.min()), float(most.max()))


def _scalings_from_all_rows(
    partitions: Partitions, rows: Prepared, summaries: list[_Summary], height: int
) -> dict[Feature, Scaling]:
    """Those of a named scaling, and of any column that varies only outside the sample."""
    features, scale = rows.preparation.features, rows.preparation.scale
    samples = {
        place: present_values(column)
        for place, column in enumerate(rows.originals)
        if features[place].is_number
        and summaries[place].least < summaries[place].most
        and (scale in _FROM_ALL_ROWS or is_constant(column))
    }
    # Elsewhere the median only fills gaps in rows yet to come, which is not worth two passes.
    ranked = [place for place in samples if scale == "robust" or summaries[place].size < height]
    quartiles = {p: np.quantile(samples[p], _QUARTILES) for p in samples if p not in ranked}
    if ranked:
        run = partial(partitions.map, _on_sorted_columns, rows.preparation, ranked)
        sizes = [summaries[place].size for place in ranked]
        exact = exact_quantiles(run, [samples[place] for place in ranked], sizes, _QUARTILES)
        quartiles |= dict(zip(ranked, exact, strict=True))
    return {features[p]: _scaling(scale, summaries[p], *quartiles[p].tolist()) for p in samples}


def _on_sorted_columns(
    partition: Partition,
    preparation: Preparation,
    places: list[int],
    task: Callable[..., Any],
    argument: Any,
) -> Any:
    originals, _ = preparation.read(partition.table)
    kept, _ = preparation.select_rows(originals, find_totals(partition.table))
    return task([np.sort(present_values(c)) for c in originals[:, places].filter(kept)], argument)


def _scaling(scale: str, summary: _Summary, lower: float, median: float, upper: float) -> Scaling:
    standard = summary.mean, summary.deviation
    centres_and_spreads = {
        "auto": standard,
        "standard": standard,
        "minmax": (summary.least, summary.most - summary.least),
        "robust": (median, upper - lower or summary.deviation),
    }
    centre, spread = centres_and_spreads.get(scale, (0.0, 1.0))
    return Scaling(median, centre, spread)

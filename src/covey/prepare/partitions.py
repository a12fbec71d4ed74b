"""Prepares a partitioned table: a sample chooses the columns, and every row sets the scaling."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.words import count
from covey.files.partitions.source import DaskSource
from covey.files.source import Partition
from covey.files.table import present_values
from covey.prepare.advice import dominance_warnings
from covey.prepare.decisions import set_aside_decision, value_decisions
from covey.prepare.feature import Feature
from covey.prepare.fitting import FROM_ALL_ROWS, fit_scalings
from covey.prepare.preparation import TOTAL_ROW, Preparation, check_magnitude
from covey.prepare.prepare import Prepared, prepare
from covey.prepare.quantiles import exact_quantiles
from covey.prepare.sample import TableSample, draw_sample
from covey.prepare.scaling import QUARTILES, Scaling, Summary, plain_scaling, summarise
from covey.prepare.selection import is_constant


class _Count(NamedTuple):
    """What one partition holds."""

    kept: int
    set_aside: dict[str, int]
    summaries: Floats  # a row for each feature
    sampled_totals: Ints  # the sample's total rows, as positions in the whole table
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Sampling:
    """How the prepared rows were drawn from a larger table, and that table's own counts."""

    sample: TableSample
    kept: list[int]  # how many rows of each partition are clustered
    set_aside: dict[str, int]  # how many rows are not, by reason
    totals: Ints  # the sample's total rows, as positions in the whole table

    @property
    def source(self) -> DaskSource:
        return self.sample.partitions

    @property
    def positions(self) -> Ints:
        return self.sample.positions


def with_more_rows(prepared: Prepared, positions: Ints) -> Prepared:
    """Add the rows at `positions`, which are not set aside, to the prepared sample."""
    sampling = prepared.sampling
    assert sampling is not None
    sample = sampling.sample.joined(positions)
    rows = _replayed(prepared, sample, sampling.totals)
    return replace(rows, sampling=replace(sampling, sample=sample))


def prepare_from_sample(partitions: DaskSource, most_rows: int, **options: Any) -> Prepared:
    sample, table = draw_sample(partitions, most_rows)
    judged = prepare(table, **options)  # chooses the columns, and says how each is read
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
    remarks = partitions.locate_warnings([count.warnings for count in counts])
    warnings = [*partitions.warnings, *remarks, *dominance_warnings(rows)]
    sampling = Sampling(sample, kept, set_aside, totals)
    return replace(rows, decisions=decisions, warnings=warnings, sampling=sampling)


def _replayed(prepared: Prepared, sample: TableSample, totals: Ints) -> Prepared:
    """The same preparation, with the rows of `sample`."""
    table, preparation = sample.table(), prepared.preparation
    is_total = np.isin(sample.positions, totals)
    rows = preparation.apply(preparation.read(table)[0], is_total, prepared.warnings)
    if not rows.kept.any():
        raise CoveyError(f"Almost no row of {table.name} has numbers to cluster on.")
    return replace(prepared, **vars(rows), table=table)


def _count(partition: Partition, preparation: Preparation, sampled: Ints) -> _Count:
    rows = preparation.replay(partition.table)
    summaries = []
    for feature, column in zip(preparation.features, rows.originals, strict=True):
        values = present_values(column)
        check_magnitude(feature.column, max(values.min(initial=0), values.max(initial=0), key=abs))
        summaries.append(summarise(values))
    return _Count(
        rows.originals.height,
        {reason: len(positions) for reason, positions in rows.set_aside.items()},
        np.array(summaries, float),
        partition.start + np.intersect1d(sampled, rows.set_aside.get(TOTAL_ROW, sampled[:0])),
        rows.warnings,
    )


def _pooled(
    sizes: Floats, means: Floats, deviations: Floats, least: Floats, most: Floats
) -> Summary:
    """One summary from those of the partitions."""
    size = int(sizes.sum())
    mean = float(means @ (sizes / max(size, 1)))
    spreads = np.r_[deviations * np.sqrt(np.maximum(sizes - 1, 0)), (means - mean) * np.sqrt(sizes)]
    deviation = float(np.hypot.reduce(spreads) / np.sqrt(max(size - 1, 1)))
    return Summary(size, mean, deviation, float(least.min()), float(most.max()))


def _scalings_from_all_rows(
    partitions: DaskSource, rows: Prepared, summaries: list[Summary], height: int
) -> dict[Feature, Scaling]:
    """Those of a named scaling, and of any column that varies only outside the sample."""
    features, scale = rows.preparation.features, rows.preparation.scale
    samples = {
        place: present_values(column)
        for place, column in enumerate(rows.originals)
        if features[place].is_number
        and summaries[place].least < summaries[place].most
        and (scale in FROM_ALL_ROWS or is_constant(column))
    }
    # Elsewhere the median only fills gaps in rows yet to come, which is not worth two passes.
    ranked = [place for place in samples if scale == "robust" or summaries[place].size < height]
    quartiles = {p: np.quantile(samples[p], QUARTILES) for p in samples if p not in ranked}
    if ranked:
        run = partial(partitions.map, _on_sorted_columns, rows.preparation, ranked)
        sizes = [summaries[place].size for place in ranked]
        exact = exact_quantiles(run, [samples[place] for place in ranked], sizes, QUARTILES)
        quartiles |= dict(zip(ranked, exact, strict=True))
    return {features[p]: plain_scaling(scale, summaries[p], quartiles[p]) for p in samples}


def _on_sorted_columns(
    partition: Partition,
    preparation: Preparation,
    places: list[int],
    task: Callable[..., Any],
    argument: Any,
) -> Any:
    originals = preparation.replay(partition.table).originals
    return task([np.sort(present_values(column)) for column in originals[:, places]], argument)

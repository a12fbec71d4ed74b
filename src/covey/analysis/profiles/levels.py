"""The levels side by side: their names and sizes, and how one splits into the next."""

from dataclasses import replace

import numpy as np

from covey.analysis.fit import Fit
from covey.analysis.profiles.columns import Groups
from covey.analysis.profiles.description import Description
from covey.analysis.result import MOST_FLOWING_CLUSTERS, LevelSummary
from covey.core.arrays import Floats, Ints

_NAMING_ROWS, _LEAST_CLUSTER_ROWS = 20_000, 50
_NAMING_COLUMNS = 500


def groups_of(fit: Fit, row_weights: Floats | None) -> Groups:
    """The fit's rows. If they are a sample, their weights give each cluster its exact size."""
    groups = Groups(fit.labels, fit.k, row_weights)
    exact = np.array([fit.noise, *fit.sizes])
    if np.array_equal(exact, groups.counts):
        return groups
    weights = (exact / np.maximum(groups.counts, 1))[groups.bins]
    return replace(groups, weights=weights if row_weights is None else weights * row_weights)


def sizes_of(groups: Groups) -> list[int | float]:
    """Each cluster's rows or total weight, as a whole number where it is one."""
    sizes = groups.totals[1:].tolist()
    return [round(size) if abs(size - round(size)) < 1e-9 * size else size for size in sizes]


def summarise_levels(
    chosen: Fit, description: Description, row_weights: Floats | None
) -> tuple[LevelSummary, ...]:
    """`description` is of the `chosen` level."""
    levels = chosen.levels
    previous = dict(zip(levels, [None, *levels], strict=False))

    def summarise(fit: Fit) -> LevelSummary:
        groups = description.groups if fit is chosen else groups_of(fit, row_weights)
        names = description.names if fit is chosen else _names_from_a_sample(description, groups)
        shares = groups.totals[1:] / groups.totals.sum()
        stability = None
        if fit.stability is not None and shares.any():
            stability = float(np.average(fit.stability, weights=shares))
        flows = None if (coarser := previous[fit]) is None else _flows(coarser, groups)
        return LevelSummary(fit, names, sizes_of(groups), shares, stability, flows)

    # The chosen level comes last, so that only one level's lists of rows are held at a time.
    summaries = {fit: summarise(fit) for fit in (*chosen.other_levels, chosen)}
    return tuple(summaries[fit] for fit in levels)


def _names_from_a_sample(chosen: Description, groups: Groups) -> list[str]:
    rows = chosen.rows
    if len(rows.columns) > _NAMING_COLUMNS:
        rows = rows.only(list(chosen.drivers)[:_NAMING_COLUMNS])
    positions, groups = groups.sample(_NAMING_ROWS, _LEAST_CLUSTER_ROWS)
    return Description(rows.take(positions), groups).names


def _flows(coarser: Fit, finer: Groups) -> Floats:
    """The two levels' contingency table, as shares. See `LevelSummary.flows`."""

    def indices(labels: Ints, k: int) -> tuple[Ints, int]:
        rest = min(k, MOST_FLOWING_CLUSTERS)
        own = np.append(np.minimum(np.arange(k), rest), rest)  # noise is last
        return own.astype(np.int16)[labels], rest + 1

    sources, height = indices(coarser.labels, coarser.k)
    targets, width = indices(finer.labels, finer.k)
    flows = np.bincount(sources * width + targets, finer.weights, height * width)
    return (flows / flows.sum()).reshape(height, width)

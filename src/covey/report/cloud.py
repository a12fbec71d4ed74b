"""The rows that a scatter shows: a fair sample, and the axes that it can be seen along."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from covey.core.arrays import Floats, Ints, Mask
from covey.core.words import percent, short

MOST_POINTS = 5000
MOST_AXES = 20
_FEWEST_PER_GROUP = 50


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    values: Floats  # one for each row shown; NaN for a gap
    centres: Floats  # one for each cluster


@dataclass(frozen=True, eq=False)
class Cloud:
    """Each array has one entry for each row shown."""

    labels: Ints
    row_names: list[str]
    total: int  # the number of rows before sampling
    columns: list[Axis]
    blends: list[Axis] = field(default_factory=list)  # a projection, above two columns
    cluster_names: Sequence[str] = ()
    geo: bool = False  # whether the columns are latitude and longitude
    centre_word: str = "centre"  # what the axes' centres are
    inner: Mask | None = None
    outlier: Mask | None = None


def sample_rows(labels: Ints, outlier: Mask | None = None) -> Ints:
    """About MOST_POINTS positions, in drawing order: noise, then clusters from large to small.

    Each cluster, the noise and the outliers keep enough rows to be seen, however rare they are.
    """
    sizes = np.bincount(labels + 1)
    if len(labels) <= MOST_POINTS:
        shown = np.arange(len(labels))
    else:
        groups = labels + 1 if outlier is None else np.where(outlier, len(sizes), labels + 1)
        counts = np.bincount(groups)
        fewest = min(_FEWEST_PER_GROUP, MOST_POINTS / 2 / len(counts))
        spare = MOST_POINTS - np.minimum(counts, fewest).sum()
        chances = fewest / np.maximum(counts, 1) + spare / len(labels)
        shown = np.flatnonzero(np.random.default_rng(0).random(len(labels)) < chances[groups])
    sizes[0] = len(labels)
    return shown[np.argsort(-sizes[labels[shown] + 1], kind="stable")]


def project(rows: Floats, centres: Floats, names: Sequence[str]) -> list[Axis]:
    """The first two principal components, each named for the columns that weigh most in it."""
    middle = rows.mean(axis=0, dtype=np.float64)
    unit = np.abs(rows - middle).max() or 1.0
    centred = (rows - middle) / unit
    # Subspace iteration: a full decomposition would take minutes on thousands of columns.
    basis = np.random.default_rng(0).normal(size=(rows.shape[1], min(rows.shape[1], 12)))
    for _ in range(8):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    reduced = centred @ basis
    variances, turns = np.linalg.eigh(reduced.T @ reduced)
    shares = np.clip(variances / (np.vdot(centred, centred) or 1.0), 0, 1)

    axes = []
    for rank in (1, 2)[: rows.shape[1]]:
        weights = basis @ turns[:, -rank]
        heaviest = np.argsort(-np.abs(weights), kind="stable")[:3]
        weights *= np.sign(weights[heaviest[0]])
        parts = [
            f"{'higher' if weights[column] > 0 else 'lower'} {short(names[column], 28)}"
            for column in heaviest
            if abs(weights[column]) >= weights[heaviest[0]] / 2
        ]
        name = f"Blend {rank} ({percent(round(shares[-rank], 6))}): {', '.join(parts)}"
        axes.append(Axis(name, centred @ weights * unit, (centres - middle) @ weights))
    return axes


def compact(values: Floats) -> Floats:
    """Values without the digits that no chart could show, which would double the page's size."""
    known = values[np.isfinite(values)]
    extent = float(np.ptp(known)) if len(known) else 0.0
    decimals = 6 - int(np.floor(np.log10(extent))) if extent else 15
    return np.round(values.astype(np.float64), max(decimals, 2)) if extent else values

"""Chooses the method and the number of clusters."""

from collections.abc import Sequence

from covey.analysis.auto.selection import select
from covey.analysis.fit import Choice
from covey.core.arrays import Floats
from covey.prepare.feature_info import FeatureInfo


def choose(
    points: Floats,
    features: FeatureInfo | None = None,
    ks: Sequence[int] = (),
    seed: int = 0,
    method: str | None = None,
) -> Choice:
    """A level for each of `ks`, or else the levels that the rows suggest."""
    chosen = [select(points, k, seed) for k in list(ks) or [None]]  # type: ignore[list-item]
    best = 0 if len(chosen) == 1 else None
    return Choice(tuple(fit for fit, _ in chosen), best, runners_up=chosen[0][1])

"""The finest groups that valleys in the density part: by peaks first, then by mixtures."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covey.analysis.structure.sample import draw_sample
from covey.analysis.structure.valleys import measure_valleys
from covey.arrays import Floats, Ints, Mask
from covey.compute.threads import map_threads
from covey.measures.stability import draw_from_each
from covey.methods.kmeans.starts import Sample, spread_centres
from covey.methods.kmeans.swaps import improve
from covey.methods.kmeans import nearest_centres
from covey.methods.mixture import Axes, MixtureFit, fit_mixture, likeliest
from covey.methods.peaks import MUTUAL, Graph, Peaks, find_peaks

SCALES = (2, 4, 8, 16, 32, 64)
P = dict(r=1.1, c=0.8, fl=0.4, al=0.25, mut=1, z=2.0, tol=0.03, agree=0.99, white=1)
_MOST_GROUPS = 100
_MOST_COMPONENTS = 16
_MIXTURE_ROWS = 1500
_SEARCH_BUDGET = 3e6


@dataclass(frozen=True, eq=False)
class Groups:
    labels: Ints
    sure: Mask  # the rows that any method must label so, to count as finding these groups
    peaks: Peaks | None = None  # what they were cut from, if not from a mixture
    shared: bool = False  # whether that mixture's components have one covariance

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    @classmethod
    def cut_from(cls, peaks: Peaks, k: int) -> "Groups":
        return cls(peaks.cut(k), peaks.above_passes(k), peaks)

    def mismatch(self, labels: Ints) -> float:
        """The share of sure rows that `labels` put elsewhere, or 1 if they lose a whole group."""
        kept = (labels == self.labels)[self.sure]
        return 1 - kept.mean() if len(np.unique(labels[self.sure][kept])) == self.k else 1.0

    def is_cut_by(self, labels: Ints) -> bool:
        """Whether some of the clusters in `labels` reach across these groups."""
        table = np.zeros((labels.max() + 1, self.k))
        np.add.at(table, (labels[self.sure], self.labels[self.sure]), 1)
        lost = len(np.unique(table.argmax(axis=1))) < self.k
        return lost or table.max(axis=1).sum() < P["agree"] * table.sum()


class Survey:
    """A table's sample, and what has been measured of it so far."""

    def __init__(self, X: Floats, seed: int) -> None:
        self.seed = seed
        self.sample = draw_sample(X, np.random.default_rng(seed))
        self.points = self.sample.smoothed

    @cached_property
    def graph(self) -> Graph:
        return Graph.of(self.points)

    @cached_property
    def axes(self) -> Axes:
        return Axes.of(self.points)

    @cached_property
    def scales(self) -> list[int]:
        return [scale for scale in SCALES if scale <= max(len(self.points) // 3, 2)]

    @cached_property
    def peaks(self) -> list[Peaks]:
        graph = self.graph
        return map_threads(lambda scale: find_peaks(graph, scale), [*self.scales, MUTUAL])

    @cached_property
    def dense_groups(self) -> Groups:
        """The most peaks that stand out at any scale. The finest such scale draws their borders."""
        counts = [
            np.flatnonzero(standing_out(peaks) > 0).max(initial=-1) + 2 for peaks in self.peaks
        ]
        if not P["mut"]:
            counts[-1] = 1
        return Groups.cut_from(self.peaks[np.argmax(counts)], max(counts))

    @cached_property
    def groups(self) -> Groups:
        dense = self.dense_groups
        if dense.k >= _MOST_COMPONENTS or self.polished(dense) is None:
            return dense
        return self._finer_mixture(dense) or dense

    def polished(self, groups: Groups) -> MixtureFit | None:
        fit = fit_mixture(self.axes.scores, groups.labels, groups.shared)
        return fit if groups.k == 1 or groups.mismatch(fit.labels) <= 1 - P["agree"] else None

    def _finer_mixture(self, dense: Groups) -> Groups | None:
        rng = np.random.default_rng(self.seed)
        scores = self.axes.scores
        rows = scores[draw_from_each(dense.labels, _MIXTURE_ROWS, rng)]
        fits: list[tuple[MixtureFit, bool]] = []
        for k in range(dense.k, min(_MOST_COMPONENTS, len(rows) // 3) + 1):
            fits.append(best_mixture(rows, k, rng))
            if np.argmax([fit.score for fit, _ in fits]) < len(fits) - 3:
                break
        if not fits:
            return None
        bar = max(fits[0][0].score, max(fit.score for fit, _ in fits) - P["tol"] * rows.shape[1])
        for fit, shared in reversed(fits[1:]):
            if fit.score > bar:
                labels = likeliest(scores, fit.mixture)
                evidence = measure_valleys(scores, labels, len(fit.mixture.means)).evidence
                if evidence.min() > P["z"] and (dense.k == 1 or not dense.is_cut_by(labels)):
                    return Groups(labels, np.ones(len(labels), bool), shared=shared)
        return None


def standing_out(peaks: Peaks) -> Floats:
    """For k from 2 up, the margin by which the k highest peaks stand clear of the next."""
    ranked = np.maximum(-np.sort(-np.append(peaks.prominences, 0))[:_MOST_GROUPS], P["fl"])
    return ranked[:-1] - P["r"] * ranked[1:] - P["c"] * np.arange(1, len(ranked)) ** -P["al"]


def quick_kmeans(
    X: Floats, k: int, rng: np.random.Generator, budget: float = _SEARCH_BUDGET
) -> Floats:
    origin = X[0]
    sample = Sample.of(X - origin, None)
    return origin + improve(sample, spread_centres(sample, k, rng), rng, budget)[0]


def best_mixture(X: Floats, k: int, rng: np.random.Generator) -> tuple[MixtureFit, bool]:
    start = nearest_centres(X, quick_kmeans(X, k, rng))
    fits = [(fit_mixture(X, start, shared), shared) for shared in (True, False)]
    if P["white"] and 1 < k < 5:
        W = X / (X.std(axis=0) + 1e-9)
        fits.append((fit_mixture(X, nearest_centres(W, quick_kmeans(W, k, rng)), True), True))
    return max(fits, key=lambda pair: pair[0].score)

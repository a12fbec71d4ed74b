"""The search for a table's natural groups: peaks of density first, then Gaussian mixtures."""

from functools import cached_property

import numpy as np

from covey.analysis.structure.dense import dense_groups, dense_groups_of, view_peaks
from covey.analysis.structure.fits import best_mixture
from covey.analysis.structure.groups import Groups
from covey.analysis.structure.reference import lumpiness
from covey.analysis.structure.sample import draw_sample
from covey.analysis.structure.valleys import measure_valleys
from covey.arrays import Floats
from covey.measures.stability import draw_from_each
from covey.methods.mixture import Axes, MixtureFit, fit_mixture, likeliest
from covey.methods.peaks import Graph, Peaks

_MIXTURE_ROWS = 1000
_MOST_COMPONENTS = 16
_PATIENCE = 2  # counts of components to try beyond the best so far
_NEARLY_BEST = 6  # in log-likelihood, over all the rows
_FIRST_EVIDENCE, _FURTHER_EVIDENCE = 2.5, 1.5  # standard errors that a valley needs
_UNLIKE_SHAPES = 0.4  # in log-likelihood per row, gained over one covariance for all


class Survey:
    """A sample of at least two rows, and its measurements, each made when first needed."""

    def __init__(self, X: Floats, seed: int) -> None:
        self.seed = seed
        self.sample = draw_sample(X, self._rng())
        self.points = self.sample.smoothed
        self._mixtures: dict[int, MixtureFit] = {}

    @cached_property
    def graph(self) -> Graph:
        return Graph.of(self.points)

    @cached_property
    def axes(self) -> Axes:
        return Axes.of(self.points)

    @cached_property
    def lumpiness(self) -> float:
        return lumpiness(self.points, self._rng())

    @cached_property
    def is_flat(self) -> bool:
        """Whether the rows lie on lines or surfaces, where density can be trusted to show shapes."""
        return self.points.shape[1] <= 2 or self._dimension <= 2

    @cached_property
    def groups(self) -> Groups:
        """The finest groups that there is evidence for. One group means that there is none."""
        dense = self._dense
        if dense.k >= _MOST_COMPONENTS:
            return dense
        if not dense.are_found_by(fit_mixture(self.axes.scores, dense.labels).labels):
            return dense  # a mixture would only chop such shapes into pieces
        for k in reversed(self._likely_counts):
            if (
                k > dense.k
                and (finer := self._components(k))
                and dense.are_refined_by(finer.labels)
            ):
                return finer
        return dense

    def groups_of(self, k: int) -> Groups | None:
        """Exactly k groups, if there is evidence for them."""
        if k == self.groups.k:
            return self.groups
        dense = dense_groups_of(k, self._views, self._dimension)
        return dense or (self._components(k) if k <= self._most_components else None)

    def is_described_by(self, groups: Groups) -> bool:
        """Whether a Gaussian to each group leaves little of the table unexplained."""
        return groups.k in self._likely_counts

    @cached_property
    def _dimension(self) -> float:
        return self.graph.dimension()

    @cached_property
    def _views(self) -> list[Peaks]:
        return view_peaks(self.graph)

    @cached_property
    def _dense(self) -> Groups:
        return dense_groups(self._views, self._dimension)

    @cached_property
    def _mixture_rows(self) -> Floats:
        return self.axes.scores[draw_from_each(self._dense.labels, _MIXTURE_ROWS, self._rng())]

    @property
    def _most_components(self) -> int:
        return min(_MOST_COMPONENTS, len(self.points) // 3)

    @cached_property
    def _likely_counts(self) -> list[int]:
        """The counts of components, from that of the dense groups up, that score nearly the best."""
        first, scores = self._dense.k, []
        for k in range(first, self._most_components + 1):
            scores.append(self._mixture(k).score * len(self._mixture_rows))
            if np.argmax(scores) + _PATIENCE < len(scores):
                break
        return [k for k, score in enumerate(scores, first) if score > max(scores) - _NEARLY_BEST]

    def _mixture(self, k: int) -> MixtureFit:
        if k not in self._mixtures:
            self._mixtures[k] = best_mixture(self._mixture_rows, k, self._rng())
        return self._mixtures[k]

    def _components(self, k: int) -> Groups | None:
        """The best k components, if valleys part them, or they cross with plainly unlike shapes."""
        fit, scores = self._mixture(k), self.axes.scores
        labels = likeliest(scores, fit.mixture)
        if len(np.unique(labels)) < k:
            return None
        evidence = measure_valleys(scores, labels, k).evidence.min()
        is_plausible = evidence > _FURTHER_EVIDENCE or (self.is_flat and self._are_unlike(fit))
        if evidence > _FIRST_EVIDENCE or (is_plausible and self._has_structure()):
            return Groups.of_components(labels, fit.shared)
        return None

    def _are_unlike(self, fit: MixtureFit) -> bool:
        alike = fit_mixture(self._mixture_rows, fit.labels, shared=True)
        return self._dense.k == 1 and fit.score > alike.score + _UNLIKE_SHAPES

    def _has_structure(self) -> bool:
        return self._dense.k > 1 or self.lumpiness > 0

    def _rng(self) -> np.random.Generator:
        """Fresh each time, so that no measurement depends on which others came first."""
        return np.random.default_rng(self.seed)

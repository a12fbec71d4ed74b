"""The search for a table's natural groups: dense regions first, then Gaussian mixtures."""

from dataclasses import replace

import numpy as np

from covey.analysis.structure.components import MOST_COMPONENTS, Components, merit
from covey.analysis.structure.dense import CLEAR, DOUBTFUL, FAINT, FIRM, Density
from covey.analysis.structure.fits import quick_kmeans
from covey.analysis.structure.groups import Groups
from covey.analysis.structure.reference import lumpiness
from covey.analysis.structure.sample import draw_sample
from covey.analysis.structure.valleys import are_bells, measure_valleys
from covey.core.arrays import Floats, Ints
from covey.core.locks import cached_property
from covey.methods.kmeans import nearest_centres
from covey.methods.mixture import Axes, fit_mixture
from covey.methods.regions import Graph

_ROUGHLY_GAUSSIAN = 0.8  # the share of rows that a Gaussian to each group keeps in it
_STRONG_EVIDENCE, _WEAK_EVIDENCE = 2.75, 1.2  # standard errors, for a valley between components
_DEEP_FLOOR = 0.25
_MOST_CROSSING = 4


class Survey:
    """A sample of at least two rows, and the groups that it holds."""

    def __init__(self, X: Floats, seed: int) -> None:
        self.seed = seed
        self.sample = draw_sample(X, np.random.default_rng(seed))
        self.points = self.sample.smoothed
        self.graph = Graph.of(self.points)
        self.axes = Axes.of(self.points)
        self._density = Density(self.graph)
        self.dense = self._density.cut(self._count_dense_groups())
        # Those of the dense groups' borders that no mixture may overrule.
        self.firm = self._density.cut(min(self._density.count_above(FIRM), self.dense.k))
        self.components = Components(self.axes.scores, self.dense, seed)

    @cached_property
    def lumpiness(self) -> float:
        return lumpiness(self.points, np.random.default_rng(self.seed))

    @cached_property
    def groups(self) -> Groups:
        """The best groups that there is evidence for. One group means that there is none."""
        dense, firm = self.dense, self.firm
        gaussians = fit_mixture(self.axes.scores, dense.labels)
        are_shapes = np.mean(gaussians.labels == dense.labels) < _ROUGHLY_GAUSSIAN
        if are_shapes and firm.k > 1:
            return dense  # a mixture would only chop them into pieces
        if crowd := self._crowd(merit(gaussians)):
            return crowd
        counts = self.components.good_counts(firm.k) if dense.k < MOST_COMPONENTS else []
        for k in counts:
            if firm.k == k < dense.k and not are_shapes:
                return firm  # a doubtful border inside a group that one Gaussian fits is chance
            if parted := self._parted_components(k):
                return parted
            if k == dense.k:
                break  # the remaining counts fit worse than the dense groups
        return dense

    def groups_of(self, k: int) -> Groups | None:
        """Exactly k groups, if there is evidence for them."""
        if k == self.groups.k:
            return self.groups
        if k < self.groups.k and self._kmeans_keeps_groups_whole(k):
            return None
        if self.firm.k < k <= self.components.most and (parted := self._parted_components(k)):
            return parted
        return self._density.cut(k) if k <= self._density.count_above(DOUBTFUL) else None

    def _count_dense_groups(self) -> int:
        density, columns = self._density, self.points.shape[1]
        k = density.steadiest_count(CLEAR)
        if columns == 1:  # it has the most chance gaps, and no shapes that a mixture would miss
            return min(k, density.count_above(2 * FIRM))
        if density.count_above(CLEAR) > 1:
            return k
        # On a plane, a doubtful border counts beside a second sign of structure.
        is_backed = columns == 2 and density.count_above(DOUBTFUL) > 1 and self.lumpiness > 0
        return k if is_backed else 1

    def _crowd(self, bar: float) -> Groups | None:
        """More faint regions than mixtures are tried for, if a Gaussian to each beats `bar`."""
        k = self._density.steadiest_count(FAINT)
        if k < MOST_COMPONENTS or k <= self.dense.k:
            return None
        faint = self._density.cut(k)
        fit = fit_mixture(self.axes.scores, faint.labels)
        is_sound = merit(fit) > bar and self._are_parted(fit.labels, k)
        return replace(faint, labels=fit.labels) if is_sound else None

    def _kmeans_keeps_groups_whole(self, k: int) -> bool:
        centres, _ = quick_kmeans(self.points, k, np.random.default_rng(self.seed))
        return self.groups.are_kept_whole_by(nearest_centres(self.points, centres))

    def _parted_components(self, k: int) -> Groups | None:
        groups = self.components.groups_of(k) if k > 1 else None
        is_sound = groups and (self._are_parted(groups.labels, k) or self._components_cross(k))
        return groups if is_sound else None

    def _are_parted(self, labels: Ints, k: int) -> bool:
        """Whether valleys show k components to be more than pieces of one shape."""
        if not self.firm.are_refined_by(labels):
            return False
        valleys = measure_valleys(self.axes.scores, labels, k)
        evidence = float(valleys.evidence.min())
        is_strong = evidence > _STRONG_EVIDENCE
        # Where dense regions find as many groups, only bells have better borders than theirs.
        if is_strong and valleys.floors.max() < _DEEP_FLOOR and k != self.dense.k:
            return True
        if evidence <= _WEAK_EVIDENCE or not are_bells(self.axes.scores, labels, self.dense.labels):
            return False
        # A faint valley counts only beside some other sign of structure.
        return is_strong or self.dense.k > 1 or self.lumpiness > 0

    def _components_cross(self, k: int) -> bool:
        """Long clusters that cross have no valley between them, only plainly unlike shapes."""
        if self.firm.k > 1 or k > _MOST_CROSSING or self.points.shape[1] > 2:
            return False
        is_likely = k == self.components.best_count(1) and self.components.have_unlike_shapes(k)
        return is_likely and self.lumpiness > 0

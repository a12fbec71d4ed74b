"""The search for a table's natural groups: peaks of density first, then Gaussian mixtures."""

from functools import cached_property

import numpy as np

from covey.analysis.structure.components import MOST_COMPONENTS, Components
from covey.analysis.structure.dense import Density
from covey.analysis.structure.fits import quick_kmeans
from covey.analysis.structure.groups import Groups
from covey.analysis.structure.reference import lumpiness
from covey.analysis.structure.sample import draw_sample
from covey.analysis.structure.valleys import Valleys, measure_valleys
from covey.arrays import Floats
from covey.methods.kmeans import nearest_centres
from covey.methods.mixture import Axes, fit_mixture
from covey.methods.peaks import Graph

_BEYOND_DOUBT = 1.7  # times the usual evidence, for peaks that no mixture may overrule
_ROUGHLY_GAUSSIAN = 0.9  # the share of rows that a Gaussian to each group keeps in it
_STRONG_EVIDENCE, _WEAK_EVIDENCE = 2.5, 1.2  # standard errors, for a valley between components
_DEEP_FLOOR = 0.35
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
        self._firm = self._density.groups(_BEYOND_DOUBT)
        # One column has the most chance gaps, and no shapes that a mixture would miss.
        self.dense = self._density.groups(within=self._firm) if X.shape[1] > 1 else self._firm
        self.components = Components(self.axes.scores, self._firm, seed)

    @cached_property
    def lumpiness(self) -> float:
        return lumpiness(self.points, np.random.default_rng(self.seed))

    @property
    def is_flat(self) -> bool:
        """Whether the rows lie on lines or surfaces, where density shows shapes reliably."""
        return self.points.shape[1] <= 2 or self._density.dimension <= 2

    @cached_property
    def groups(self) -> Groups:
        """The finest groups that there is evidence for. One group means that there is none."""
        dense, firm = self.dense, self._firm
        if dense.k >= MOST_COMPONENTS:
            return self._confirmed_peaks() or dense
        as_gaussians = fit_mixture(self.axes.scores, firm.labels).labels
        if np.mean(as_gaussians == firm.labels) < _ROUGHLY_GAUSSIAN:
            return dense  # a mixture would only chop such shapes into pieces
        for k in reversed(self.components.worthwhile_counts()):
            if k >= dense.k and (finer := self._parted_components(k)):
                return finer
        if 1 < firm.k == self.components.best_count():
            return firm  # a doubtful peak inside a group that one Gaussian fits best is chance
        return self._confirmed_peaks() or dense

    def groups_of(self, k: int) -> Groups | None:
        """Exactly k groups, if there is evidence for them."""
        if k == self.groups.k:
            return self.groups
        if k < self.groups.k and self._kmeans_keeps_groups_whole(k):
            return None
        may_split = self._firm.k < k <= self.components.most
        finer = self._parted_components(k) if may_split else None
        return finer or self._density.groups_of(k)

    def _confirmed_peaks(self) -> Groups | None:
        """Fainter peaks, if a Gaussian to each finds them too, fits better, and shows valleys."""
        scores, best = self.axes.scores, None
        proposals = self._density.faint_groups(self.dense.k)
        bar = fit_mixture(scores, self.dense.labels).score if proposals else 0
        for faint in filter(lambda faint: self._firm.are_refined_by(faint.labels), proposals):
            fit = fit_mixture(scores, faint.labels)
            if fit.score > bar and faint.are_found_by(fit.labels):
                valleys = measure_valleys(scores, fit.labels, faint.k)
                is_crowd = faint.k >= MOST_COMPONENTS and self.components.are_bells(fit.labels)
                if _are_deep(valleys) or (
                    is_crowd and np.median(valleys.evidence) > _WEAK_EVIDENCE
                ):
                    best, bar = faint, fit.score
        return best

    def _kmeans_keeps_groups_whole(self, k: int) -> bool:
        centres, _ = quick_kmeans(self.points, k, np.random.default_rng(self.seed))
        return self.groups.are_kept_whole_by(nearest_centres(self.points, centres))

    def _parted_components(self, k: int) -> Groups | None:
        """The best k components, if they are more than pieces of one shape."""
        groups = self.components.groups_of(k)
        if groups is None or not self._firm.are_refined_by(groups.labels):
            return None
        valleys = measure_valleys(self.axes.scores, groups.labels, k)
        evidence = valleys.evidence.min()
        if _are_deep(valleys):
            return groups
        if evidence > _WEAK_EVIDENCE and self.components.are_bells(groups.labels):
            return groups if evidence > _STRONG_EVIDENCE or self._backs(k) else None
        return groups if self._components_cross(k) else None

    def _backs(self, k: int) -> bool:
        """A faint valley counts only beside some other sign of structure."""
        return self._firm.k > 1 or self.components.are_plainly_alike(k) or self.lumpiness > 0

    def _components_cross(self, k: int) -> bool:
        """Long clusters that cross have no valley between them, only plainly unlike shapes."""
        if self._firm.k > 1 or k > _MOST_CROSSING or self.points.shape[1] > 2:
            return False
        is_likely = self.components.is_nearly_best(k) and self.components.have_unlike_shapes(k)
        return is_likely and self.lumpiness > 0


def _are_deep(valleys: Valleys) -> bool:
    return bool(valleys.evidence.min() > _STRONG_EVIDENCE and valleys.floors.max() < _DEEP_FLOOR)

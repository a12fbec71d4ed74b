"""Groups as the components of a Gaussian mixture, which need fewer rows than dense regions do."""

import numpy as np

from covey.analysis.structure.fits import best_mixture
from covey.analysis.structure.groups import Groups
from covey.analysis.structure.valleys import LEAST_ROWS
from covey.core.arrays import Floats
from covey.measures.stability import draw_from_each
from covey.methods.mixture import MixtureFit, fit_mixture, likeliest

MOST_COMPONENTS = 16
_MOST_ROWS = 1000
_PATIENCE = 2  # counts of components to try beyond the best so far
_PENALTY_SHARE = 0.7  # of the information criterion's, since valleys must also confirm a count
_MUCH_BETTER = 0.04  # in log-likelihood per row and axis
_UNLIKE_SHAPES = 0.2  # in log-likelihood per row, gained over one covariance for all


class Components:
    """The best mixture of each count, for rows along their principal axes."""

    def __init__(self, scores: Floats, dense: Groups, seed: int) -> None:
        self._scores, self._dense, self._seed = scores, dense, seed
        self._drawn = draw_from_each(dense.labels, _MOST_ROWS, np.random.default_rng(seed))
        self._rows = scores[self._drawn]
        self._fits: dict[int, MixtureFit] = {}
        self.most = int(np.clip(len(self._rows) // LEAST_ROWS, 1, MOST_COMPONENTS))

    def groups_of(self, k: int) -> Groups | None:
        fit = self._fit(k)
        labels = likeliest(self._scores, fit.mixture)
        if len(np.unique(labels)) < k:
            return None
        return Groups(labels, np.ones(len(labels), bool), are_components=True, shared=fit.shared)

    def good_counts(self, least: int) -> list[int]:
        """The counts from `least` that no other fits much better, in order of merit."""
        scores = self._scores_from(least)
        bar = max(scores.values()) - _MUCH_BETTER * self._rows.shape[1]
        return sorted((k for k in scores if scores[k] > bar), key=lambda k: -merit(self._fit(k)))

    def best_count(self, least: int) -> int:
        scores = self._scores_from(least)
        return max(scores, key=scores.__getitem__)

    def have_unlike_shapes(self, k: int) -> bool:
        fit = self._fit(k)
        return fit.score > fit_mixture(self._rows, fit.labels, shared=True).score + _UNLIKE_SHAPES

    def _scores_from(self, least: int) -> dict[int, float]:
        scores = {}
        for k in range(least, max(self.most, least) + 1):
            fit = self._fit(k)
            fits_strays = np.bincount(fit.labels, minlength=k).min() < LEAST_ROWS
            scores[k] = -np.inf if fits_strays else fit.score
            if k >= max(max(scores, key=scores.__getitem__) + _PATIENCE, self._dense.k):
                break
        return scores

    def _fit(self, k: int) -> MixtureFit:
        if k not in self._fits:
            guess = self._dense.labels[self._drawn] if k == self._dense.k > 1 else None
            rng = np.random.default_rng([self._seed, k])
            self._fits[k] = best_mixture(self._rows, k, rng, guess)
        return self._fits[k]


def merit(fit: MixtureFit) -> float:
    return fit.likelihood - _PENALTY_SHARE * fit.penalty

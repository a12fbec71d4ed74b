"""Groups as the components of a Gaussian mixture, which need fewer rows than peaks do."""

import numpy as np

from covey.analysis.structure.fits import best_mixture
from covey.analysis.structure.groups import Groups
from covey.arrays import Floats, Ints
from covey.measures.stability import draw_from_each
from covey.methods.mixture import MixtureFit, fit_mixture, likeliest

MOST_COMPONENTS = 16
_MOST_ROWS = 1000
_PATIENCE = 2  # counts of components to try beyond the best so far
_NEARLY_BEST, _LEAST_GAIN = 6, 2  # in log-likelihood, over all the rows
_MOST_OF_THE_GAIN = 0.7
_UNLIKE_SHAPES = 0.4  # in log-likelihood per row, gained over one covariance for all
_BELL_KURTOSIS = 2.3  # a flat spread has 1.8, and a Gaussian 3


class Components:
    """Mixtures that split `coarse` groups further, for rows along their principal axes."""

    def __init__(self, scores: Floats, coarse: Groups, seed: int) -> None:
        self._scores, self._coarse, self._seed = scores, coarse, seed
        self._rows = scores[draw_from_each(coarse.labels, _MOST_ROWS, np.random.default_rng(seed))]
        self._fits: dict[int, MixtureFit] = {}
        self.most = min(MOST_COMPONENTS, len(self._rows) // 3)

    def groups_of(self, k: int) -> Groups | None:
        fit = self._fit(k)
        labels = likeliest(self._scores, fit.mixture)
        return Groups.of_components(labels, fit.shared) if len(np.unique(labels)) == k else None

    def worthwhile_counts(self) -> list[int]:
        """The counts that beat all lower ones, and gain most of what any count gains."""
        gains = self._gains()
        best = max(gains.values(), default=0)
        bar = max(min(best - _NEARLY_BEST, _MOST_OF_THE_GAIN * best), _LEAST_GAIN)
        records = np.maximum.accumulate([0.0, *gains.values()])[:-1]
        return [k for k, record in zip(gains, records, strict=True) if gains[k] > max(bar, record)]

    def is_nearly_best(self, k: int) -> bool:
        gains = self._gains()
        return k in gains and gains[k] > max(gains.values()) - _NEARLY_BEST

    def best_count(self) -> int:
        gains = self._gains()
        return max(gains, key=gains.__getitem__, default=self._coarse.k)

    def share_a_covariance(self, k: int) -> bool:
        return self._fit(k).shared

    def are_plainly_alike(self, k: int) -> bool:
        """Whether k copies of one Gaussian fit best, and the coarse groups do not come close."""
        is_best = self.is_nearly_best(k) and not self.is_nearly_best(self._coarse.k)
        return is_best and self.share_a_covariance(k)

    def have_unlike_shapes(self, k: int) -> bool:
        fit = self._fit(k)
        return fit.score > fit_mixture(self._rows, fit.labels, shared=True).score + _UNLIKE_SHAPES

    def are_bells(self, labels: Ints) -> bool:
        """Whether the new components taper along their length, as pieces of a shape would not."""
        clusters = [labels == cluster for cluster in range(labels.max() + 1)]
        parents = [np.bincount(self._coarse.labels[inside]).argmax() for inside in clusters]
        lengthwise = []
        for inside, parent in zip(clusters, parents, strict=True):
            if parents.count(parent) > 1:
                offsets = self._scores[inside] - self._scores[inside].mean(axis=0)
                units = np.linalg.svd(offsets, full_matrices=False)[0][:, 0]
                lengthwise.append(units * np.sqrt(len(units)))
        return bool(lengthwise) and np.mean(np.concatenate(lengthwise) ** 4) > _BELL_KURTOSIS

    def _gains(self) -> dict[int, float]:
        """Penalised log-likelihoods by count, less that of the coarse count."""
        first, gains = self._coarse.k, {}
        for k in range(first, self.most + 1):
            gains[k] = (self._fit(k).score - self._fit(first).score) * len(self._rows)
            if k >= max(gains, key=gains.__getitem__) + _PATIENCE:
                break
        return gains

    def _fit(self, k: int) -> MixtureFit:
        if k not in self._fits:
            self._fits[k] = best_mixture(self._rows, k, np.random.default_rng([self._seed, k]))
        return self._fits[k]

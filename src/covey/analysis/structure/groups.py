"""Groups that a table's sample holds, whichever method will label them in the end."""

from dataclasses import dataclass

import numpy as np

from covey.core.arrays import Ints, Mask

LEAST_SHARE, MOST_SHARE = 0.03, 0.6  # of the rows, in a cluster of useful size
_LEAST_SLACK = 0.003
_SLACK_PER_DOUBT = 0.1
_STRAYS = 0.02


@dataclass(frozen=True, eq=False)
class Groups:
    labels: Ints
    sure: Mask  # the rest lie in the valleys, and could go either way
    are_components: bool = False  # of a mixture, rather than dense regions
    shared: bool = False  # whether those components have one covariance

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    def are_found_by(self, labels: Ints) -> bool:
        """Whether `labels`, numbered alike, agree on the sure rows. Clean gaps leave no slack."""
        agreed = self.sure & (labels == self.labels)
        slack = _LEAST_SLACK + _SLACK_PER_DOUBT * (1 - self.sure.mean())
        found_all = len(np.unique(labels[agreed])) == self.k
        return found_all and bool(agreed.sum() >= (1 - slack) * self.sure.sum())

    def are_refined_by(self, labels: Ints) -> bool:
        """Whether every cluster in `labels` lies within one group, and no group goes without."""
        table = self._cross(labels, self.sure)
        found_all = len(np.unique(table.argmax(axis=1))) == self.k
        return found_all and bool(table.max(axis=1).sum() >= (1 - _STRAYS) * table.sum())

    def are_kept_whole_by(self, labels: Ints) -> bool:
        table = self._cross(labels, np.ones_like(self.sure))
        return bool(table.max(axis=0).sum() >= (1 - 2 * _STRAYS) * table.sum())

    def _cross(self, labels: Ints, counted: Mask) -> Ints:
        table = np.zeros((labels.max() + 1, self.k), np.int64)
        np.add.at(table, (labels[counted], self.labels[counted]), 1)
        return table


def is_lump(labels: Ints) -> bool:
    """Whether one cluster holds most of the rows, and any others are specks."""
    shares = np.sort(np.bincount(labels, minlength=2)) / len(labels)
    return bool(shares[-1] > MOST_SHARE and shares[-2] < LEAST_SHARE)

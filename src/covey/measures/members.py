"""Which rows each cluster holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covey.arrays import Floats, Ints


@dataclass(frozen=True)
class Members:
    """Some or all of the rows of every cluster."""

    positions: Ints  # cluster after cluster
    sizes: Ints  # (k,)

    @classmethod
    def of(cls, labels: Ints, k: int) -> "Members":
        """Every row but noise, from checked labels. Each cluster keeps its rows' order."""
        counts = np.bincount(labels + 1, minlength=k + 1)
        narrow = labels.astype(np.int16) if k < 2**15 else labels  # sorts by radix, in linear time
        return cls(narrow.argsort(kind="stable")[counts[0] :], counts[1:])

    @cached_property
    def bounds(self) -> Ints:
        """(k + 1,): where each cluster starts in `positions`, and where the last one ends."""
        return np.concatenate([[0], self.sizes.cumsum()])

    @cached_property
    def labels(self) -> Ints:
        """The cluster of each of `positions`."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def __getitem__(self, cluster: int) -> Ints:
        return self.positions[self.bounds[cluster] : self.bounds[cluster + 1]]

    def means(self, values: Floats) -> Floats:
        """Each cluster's mean of `values`, which has a number or a row for each of `positions`."""
        return (np.add.reduceat(values, self.bounds[:-1]).T / self.sizes).T.copy()

    def shares(self, count: int, least: int) -> Ints:
        """`count` rows split by size, but `least` from each cluster that has so many."""
        proportional = np.round(self.sizes * (count / len(self.positions))).astype(np.int64)
        return np.minimum(np.maximum(proportional, least), self.sizes)

    def draw(self, sizes: Ints, rng: np.random.Generator) -> "Members":
        """`sizes[c]` rows of each cluster c, without replacement and in random order."""
        drawn = [
            self[cluster] if size == self.sizes[cluster] else rng.choice(self[cluster], size, False)
            for cluster, size in enumerate(sizes.tolist())
        ]
        return Members(np.concatenate(drawn), sizes)

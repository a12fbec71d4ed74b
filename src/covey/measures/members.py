"""Which rows each cluster holds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.locks import cached_property


class Strata(ABC):
    """The rows sorted by cluster, for stratified sampling.

    A row's place is its index in that order, and its position is its index in the table.
    """

    sizes: Ints  # (k,)

    @abstractmethod
    def locate(self, places: Ints) -> Ints:
        """The positions in the table of the rows at `places`."""

    @cached_property
    def bounds(self) -> Ints:
        """(k + 1,): the place where each cluster starts, and where the last one ends."""
        bounds = np.zeros(len(self.sizes) + 1, np.int64)
        np.add.accumulate(self.sizes, out=bounds[1:])
        return bounds

    @property
    def count(self) -> int:
        return int(self.bounds[-1])

    def everyone(self) -> "Members":
        return Members(self.locate(np.arange(self.count)), self.sizes)

    def shares(self, count: int, least: int) -> Ints:
        """A proportional sample size for each cluster: `count` in all, but `least` or more."""
        proportional = np.round(self.sizes * (count / self.count)).astype(np.int64)
        return np.minimum(np.maximum(proportional, least), self.sizes)

    def draw(self, sizes: Ints, rng: np.random.Generator) -> "Members":
        """`sizes[c]` rows of each cluster c, without replacement and in random order."""
        ranks = [
            np.arange(whole) if size == whole else rng.choice(whole, size, replace=False)
            for whole, size in zip(self.sizes.tolist(), sizes.tolist(), strict=True)
        ]
        return Members(self.locate(np.concatenate(ranks) + self.bounds[:-1].repeat(sizes)), sizes)


@dataclass(frozen=True)
class Members(Strata):
    """Some or all of the rows of every cluster, listed in memory."""

    positions: Ints  # cluster after cluster
    sizes: Ints

    @classmethod
    def of(cls, labels: Ints, k: int) -> "Members":
        """Every row but noise, from checked labels. Each cluster keeps its rows' order."""
        counts = np.bincount(labels + 1, minlength=k + 1)
        narrow = labels.astype(np.int16) if k < 2**15 else labels  # sorts by radix, in linear time
        return cls(narrow.argsort(kind="stable")[counts[0] :], counts[1:])

    def locate(self, places: Ints) -> Ints:
        return self.positions[places]

    def everyone(self) -> "Members":
        return self

    @cached_property
    def labels(self) -> Ints:
        """The cluster of each of `positions`."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def __getitem__(self, cluster: int) -> Ints:
        return self.positions[self.bounds[cluster] : self.bounds[cluster + 1]]

    def means(self, values: Floats) -> Floats:
        """Each cluster's mean of `values`, which has a number or a row for each of `positions`."""
        return (np.add.reduceat(values, self.bounds[:-1]).T / self.sizes).T.copy()

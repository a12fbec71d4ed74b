"""Which rows each cluster holds. Dask's labels stay on the workers, which send only counts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.checks import check_labels
from covey.core.locks import cached_property
from covey.engines.choose import choose_engine
from covey.engines.rows import Part, Rows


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

    def all_members(self) -> "Members":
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

    def all_members(self) -> "Members":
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


def open_labels(rows: Rows, labels: Any, noise_label: Any = NOISE) -> tuple[Any, Strata]:
    """Labels renumbered from 0 in sorted order, to pass to tasks; and the clusters' rows."""
    rows.require_fixed_order()
    if choose_engine(rows, None) != "dask" or choose_engine(labels, None) != "dask":
        codes, k = check_labels(labels, rows.shape[0], noise_label)
        return codes, Members.of(codes, k)
    if hasattr(labels, "to_dask_array"):
        labels = labels.to_dask_array(lengths=True)
    strata = _LazyStrata(rows, labels, noise_label)
    return strata.codes, strata


def codes_of(part: Part, codes: Ints) -> Ints:
    """A part's own labels. Dask hands it only those, and other engines the whole table's."""
    return codes if len(codes) == len(part.values) else codes[part.start :][: len(part.values)]


def take_rows(rows: Rows, positions: Ints) -> Floats:
    """The rows at `positions`, which come in any order, as float64."""
    order = positions.argsort()
    taken = np.empty((len(positions), rows.shape[1]))
    taken[order] = rows.take(positions[order])[0]
    return taken


class _LazyStrata(Strata):
    def __init__(self, rows: Rows, labels: Any, noise_label: Any) -> None:
        starts, names, sizes = zip(*rows.gather(_count, labels, noise_label), strict=True)
        all_names = np.unique(np.concatenate(names))
        counts = np.zeros((len(starts), len(all_names)), np.int64)
        for part, (own_names, own_sizes) in enumerate(zip(names, sizes, strict=True)):
            counts[part, all_names.searchsorted(own_names)] = own_sizes
        self._rows, self.sizes = rows, counts.sum(axis=0)
        # For each part, the place of its first row of each cluster.
        self._firsts = dict(zip(starts, self.bounds[:-1] + counts.cumsum(0) - counts, strict=True))
        self.codes = labels.map_blocks(
            _renumber, all_names, noise_label, meta=np.empty(0, np.int64)
        )

    def locate(self, places: Ints) -> Ints:
        clusters = self.bounds.searchsorted(places, side="right") - 1
        positions = np.empty_like(places)
        for held, found in self._rows.gather(_locate, self.codes, self._firsts, places, clusters):
            positions[held] = found
        return positions


def _count(part: Part, labels: np.ndarray, noise_label: Any) -> tuple[int, np.ndarray, Ints]:
    members = Members.of(*check_labels(labels, len(labels), noise_label))
    return part.start, labels[members.locate(members.bounds[:-1])], members.sizes


def _renumber(labels: np.ndarray, names: np.ndarray, noise_label: Any) -> Ints:
    return np.where(labels == noise_label, NOISE, names.searchsorted(labels))


def _locate(
    part: Part, codes: Ints, firsts: dict[int, Ints], places: Ints, clusters: Ints
) -> tuple[Ints, Ints]:
    """Which of `places` this part holds, and their positions in the table."""
    members = Members.of(codes, len(firsts[part.start]))
    ranks = places - firsts[part.start][clusters]
    held = np.flatnonzero((ranks >= 0) & (ranks < members.sizes[clusters]))
    return held, part.start + members.locate(members.bounds[clusters[held]] + ranks[held])

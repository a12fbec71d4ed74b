"""The index that measures every pair of rows on a GPU, where a tree would prune nothing."""

import math
from collections.abc import Callable

import numpy as np
import torch

from covey.core.arrays import Floats, Ints, Mask
from covey.core.checks import is_sparse
from covey.engines.gpu.device import upload
from covey.engines.gpu.distances import table_runs
from covey.engines.gpu.rows import on_device
from covey.engines.gpu.shortlists import BLOCK, Shortlist, Shortlister
from covey.engines.rows import Part
from covey.geometry.metrics import Metric, norm_of
from covey.geometry.neighbours import Index, open_index
from covey.geometry.pairwise import search_points
from covey.geometry.union_find import connect, connected_groups

_LEAST_COLUMNS = 12  # with fewer, a k-d tree on the CPU is quicker
_SPARE_BLOCKS = 2
_WORK_PER_VALUE = 2**14  # pairs times columns that take as long as one entry of a table
_GROWTH = 8  # of a shortlist that proved too short

# From queries and their shortlist: whether each answer is certain, then two values for each.
_Evaluate = Callable[[torch.Tensor, Shortlist], tuple[torch.Tensor, ...]]


def index_part(part: Part, metric: Metric) -> Index:
    """The GPU's index for wide, dense rows and a metric that it can measure, or else the CPU's."""
    X = part.values
    if is_sparse(X) or norm_of(metric) not in (1, 2) or X.shape[1] < _LEAST_COLUMNS:
        return open_index(X, metric)
    with on_device(part.device):
        return GpuIndex(search_points(X, metric), norm_of(metric) == 1, part.device)


class GpuIndex(Index):
    """The distinct rows in the order of their coordinates, so ties go to the earlier point."""

    def __init__(self, points: Floats, manhattan: bool, device: torch.device) -> None:
        self._device = device
        distinct, inverse, self._counts = self._upload(points).unique(
            dim=0, return_inverse=True, return_counts=True
        )
        self._shortlister, self._columns = Shortlister(distinct, manhattan), points.shape[1]
        self._all_points: Ints = np.arange(len(distinct))
        self.inverse = inverse.numpy(force=True)
        self.rows = np.full(len(distinct), len(points))
        np.minimum.at(self.rows, self.inverse, np.arange(len(points)))

    def core_distances(self, k: int) -> Floats:
        def evaluate(queries: torch.Tensor, found: Shortlist) -> tuple[torch.Tensor, ...]:
            distances, order = found.distances.topk(min(k, len(self.rows)), largest=False)
            counts = _take(self._counts, found.points.gather(1, order))
            passed = (counts.cumsum(dim=1) + self._counts[queries, None] < k).sum(dim=1)
            core = distances.gather(1, passed[:, None])[:, 0]
            return found.beyond >= core, core, passed

        core = np.zeros(len(self.rows))
        queries = np.flatnonzero(self._counts.numpy(force=True) < k)
        core[queries], _ = self._query(queries, k - 1, evaluate)
        return core

    def spanning_edges(
        self, k: int, to_floors: Callable[[Floats], Floats]
    ) -> tuple[Ints, Floats, Floats]:
        core = self.core_distances(k)
        return *self._grow_forest(to_floors(core), math.inf), core

    def find_core(self, radius: float, weights: Floats, enough: float) -> tuple[Mask, Mask]:
        gpu_weights = self._upload(weights)

        def evaluate(queries: torch.Tensor, found: Shortlist) -> tuple[torch.Tensor, ...]:
            within = found.distances <= radius
            totals = gpu_weights[queries] + (_take(gpu_weights, found.points) * within).sum(dim=1)
            return (totals >= enough) | (found.beyond >= radius), totals, within.any(dim=1)

        needed = math.ceil(min(enough / weights.mean(), len(weights)))
        totals, has_neighbour = self._query(self._all_points, needed, evaluate)
        return totals >= enough, (has_neighbour > 0) | (totals >= enough)

    def link(self, members: Mask, radius: float) -> Ints:
        edges, _ = self._grow_forest(np.where(members, radius, np.inf), radius)
        return connected_groups(edges, len(members))

    def nearest_member(self, members: Mask, queries: Ints, radius: float) -> Ints:
        floors = np.where(members, 0.0, np.inf)
        lengths, nearest = self._shortest_edges(queries, floors, self._all_points, radius)
        return np.where(members[queries], queries, np.where(lengths <= radius, nearest, -1))

    def _upload(self, array: np.ndarray) -> torch.Tensor:
        with on_device(self._device):
            return upload(array, self._device)

    def _grow_forest(self, floors: Floats, longest: float) -> tuple[Ints, Floats]:
        """Borůvka's rounds: each group takes its shortest edge to another, up to `longest`."""
        groups, partners = self._all_points, self._all_points.copy()
        reaches = floors.copy()  # each point's shortest edge to another group, or a lower bound
        edges, lengths = np.empty((0, 2), np.int64), np.empty(0)
        while True:
            # The largest group need not search, since the other groups find its edges.
            searching = groups != np.bincount(groups).argmax()
            stale = groups[partners] == groups
            known = _least_in_group(np.where(stale, np.inf, reaches), groups)
            queries = np.flatnonzero(searching & stale & (reaches < known) & (reaches <= longest))
            found, partners[queries] = self._shortest_edges(queries, floors, groups, longest, True)
            reaches[queries] = np.maximum(found, floors[queries])
            offers = np.where(searching & (groups[partners] != groups), reaches, np.inf)
            best = (offers == _least_in_group(offers, groups)) & (offers <= longest)
            if not len(leaders := np.flatnonzero(best & (offers < np.inf))):
                return edges, lengths
            leaders = leaders[np.unique(groups[leaders], return_index=True)[1]]
            ends = np.column_stack([leaders, partners[leaders]])
            kept = connect(ends, groups.copy())  # a cycle's edges are equal, so any one may go
            edges = np.vstack([edges, ends[kept]])
            lengths = np.append(lengths, reaches[leaders[kept]])
            groups = connected_groups(edges, len(groups))

    def _shortest_edges(
        self, queries: Ints, floors: Floats, groups: Ints, longest: float, mutual: bool = False
    ) -> tuple[Floats, Ints]:
        """Each query's shortest edge to another group, up to `longest`: its length and other end.

        If `mutual`, any edge that is within the query's own floor will do.
        """
        own_floors = self._upload(floors)

        def evaluate(queries: torch.Tensor, found: Shortlist) -> tuple[torch.Tensor, ...]:
            lengths, firsts = found.distances.min(dim=1)
            certain = found.beyond >= lengths.clamp(max=longest)
            if mutual:
                certain |= lengths <= own_floors[queries]
            partners = found.points.gather(1, firsts[:, None])[:, 0]
            return certain, lengths, partners.clamp(max=len(floors) - 1)

        return self._query(queries, 1, evaluate, floors, groups)

    def _query(
        self,
        queries: Ints,
        needed: int,
        evaluate: _Evaluate,
        floors: Floats | None = None,
        groups: Ints | None = None,
    ) -> tuple[Floats, Ints]:
        """Two values for each query, from shortlists that grow until they are certain."""
        count, blocks = len(self.rows), self._shortlister.blocks
        limits = self._upload(np.zeros(count) if floors is None else floors)
        own_groups = self._upload((self._all_points if groups is None else groups).astype(np.int32))
        values, numbers = np.empty(len(queries)), np.empty(len(queries), np.int64)
        waiting, size = np.arange(len(queries)), needed + _SPARE_BLOCKS
        while len(waiting):
            size, certain = min(size, blocks), np.empty(len(waiting), bool)
            # Besides its memory, a run's work is bounded, so that Ctrl-C is seen.
            width = max(size * BLOCK.value, blocks, count * self._columns // _WORK_PER_VALUE)
            for run in table_runs(len(waiting), width):
                query_rows = self._upload(queries[at := waiting[run]])
                with on_device(self._device):
                    found = self._shortlister.shortlist(query_rows, size, limits, own_groups)
                    answers = evaluate(query_rows, found)
                certain[run], values[at], numbers[at] = (part.numpy(force=True) for part in answers)
            waiting, size = waiting[~certain], size * _GROWTH
        return values, numbers


def _take(values: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """A shortlist's last block may run past the points, at an infinite distance."""
    return values[points.clamp(max=len(values) - 1)]


def _least_in_group(values: Floats, groups: Ints) -> Floats:
    """For each of `values`, the least of those in its group."""
    least = np.full(len(groups), np.inf)
    np.minimum.at(least, groups, values)
    return least[groups]

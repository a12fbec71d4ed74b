"""The index that measures every pair of rows on a GPU, for columns too many for a tree to prune."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from covey.arrays import Floats, Ints, Mask
from covey.compute.neighbours import Index, wide_index
from covey.compute.union_find import connected_groups
from covey.engines.gpu.device import LAUNCH_WORK, find_device, tiles, upload
from covey.engines.gpu.distances import by_columns, distance_table, distance_tile, table_runs
from covey.engines.gpu.rows import on_card

_SLICE = tl.constexpr(4096)  # the points that one program looks at, so that few askers fill a card
_BUNDLE = 64
TUNE = dict(rows=256, others=32, warps=4)


@contextmanager
def search_on_gpu(X: Any) -> Iterator[None]:
    """Index wide tables on the card that holds `X`, or else on the current one."""
    device = find_device(X)
    token = wide_index.set(partial(GpuIndex, device=device))
    try:
        with on_card(device):
            yield
    finally:
        wide_index.reset(token)


class GpuIndex(Index):
    """The distinct rows in the order of their coordinates, so ties go to the earlier point."""

    def __init__(self, points: Floats, manhattan: bool, device: torch.device) -> None:
        self._manhattan = manhattan
        self._points, places, self._counts = upload(points, device).unique(
            dim=0, return_inverse=True, return_counts=True
        )
        self._across = by_columns(self._points)
        self.places = places.numpy(force=True)
        self.rows = np.full(len(self._points), len(points))
        np.minimum.at(self.rows, self.places, np.arange(len(points)))

    def core_distances(self, k: int) -> Floats:
        count = len(self._points)
        if k == 1:
            return np.zeros(count)
        padded = torch.nn.functional.pad(self._points, (0, 0, 0, -count % _BUNDLE), value=math.inf)
        counts = torch.nn.functional.pad(self._counts, (0, -count % _BUNDLE)).view(-1, _BUNDLE)
        core = self._points.new_empty(count)
        others = by_columns(padded)
        for run in table_runs(count, count):
            table = distance_table(self._across[:, run], others, self._manhattan)
            # The k nearest lie in the k bundles with the least minima, so only those are ranked.
            bundled = table.view(len(table), -1, _BUNDLE)
            bundles = bundled.amin(dim=2).topk(min(k, len(counts)), largest=False).indices
            candidates = bundled.take_along_dim(bundles[..., None], dim=1).flatten(1)
            distances, order = candidates.topk(min(k, count), largest=False)
            passed = counts[bundles].flatten(1).gather(1, order).cumsum(dim=1) < k
            core[run] = distances.gather(1, passed.sum(dim=1, keepdim=True))[:, 0]
        return core.numpy(force=True)

    def spanning_edges(
        self, k: int, to_floors: Callable[[Floats], Floats]
    ) -> tuple[Ints, Floats, Floats]:
        core = self.core_distances(k)
        return *self._grow_forest(to_floors(core), math.inf), core

    def crowded(self, radius: float, weights: Floats, enough: float) -> tuple[Mask, Mask]:
        everyone, found = np.arange(len(weights)), []
        limit, heft = self._upload(np.array([radius])), self._upload(weights)
        for run, grid, pairs in self._launches(everyone):
            totals = heft.new_empty((2, grid[1], len(run)))
            _weigh_within[grid](*pairs, limit, heft, totals, num_warps=TUNE["warps"])
            found.append(totals.sum(dim=1).numpy(force=True))
        totals, sightings = np.hstack(found)
        return totals >= enough, sightings > 1

    def link(self, members: Mask, radius: float) -> Ints:
        edges, _ = self._grow_forest(np.where(members, 0.0, np.inf), radius)
        return connected_groups(edges, len(members))

    def nearest_member(self, members: Mask, asking: Ints, radius: float) -> Ints:
        floors = np.where(members, 0.0, np.inf)
        lengths, nearest = self._shortest_edges(asking, np.zeros(len(asking)), floors, None)
        return np.where(lengths <= radius, nearest, -1)

    def _grow_forest(self, floors: Floats, longest: float) -> tuple[Ints, Floats]:
        """Borůvka's rounds: each group takes its shortest edge to another, up to `longest`."""
        count = len(floors)
        groups, partners = np.arange(count), np.arange(count)
        reaches = floors.copy()  # each point's shortest edge out, or less if its partner is in
        edges, lengths = np.empty((0, 2), np.int64), np.empty(0)
        while True:
            # The others will find the largest group, so it need not look for them.
            looking = (groups != np.bincount(groups).argmax()) & (reaches <= longest)
            looking &= reaches < np.inf
            stale = groups[partners] == groups
            known = _least_in_group(np.where(stale, np.inf, reaches), groups)
            if len(asking := np.flatnonzero(looking & stale & (reaches <= known))):
                found = self._shortest_edges(asking, floors[asking], floors, groups)
                reaches[asking], partners[asking] = found
            offers = np.where(looking & (groups[partners] != groups), reaches, np.inf)
            best = (offers == _least_in_group(offers, groups)) & (offers <= longest)
            if not len(leaders := np.flatnonzero(best & (offers < np.inf))):
                return edges, lengths
            # Equal edges are ranked by their ends, so that the groups' choices form no cycle.
            ends = np.sort([leaders, partners[leaders]], axis=0)
            names = ends[0] * count + ends[1]
            chosen = names == _least_in_group(names, groups[leaders])
            names, firsts = np.unique(names[chosen], return_index=True)
            edges = np.vstack([edges, np.column_stack(np.divmod(names, count))])
            lengths = np.append(lengths, reaches[leaders[chosen][firsts]])
            groups = connected_groups(edges, count)

    def _shortest_edges(
        self, asking: Ints, own_floors: Floats, floors: Floats, groups: Ints | None
    ) -> tuple[Floats, Ints]:
        """From each asking point to one in another group: the length, and the other end."""
        lengths, partners = np.empty(len(asking)), np.empty(len(asking), np.int64)
        limits = self._upload(floors)
        homes = None if groups is None else self._upload(groups.astype(np.int32))
        for run, grid, pairs in self._launches(asking):
            least = limits.new_empty((grid[1], len(run)))
            nearest = torch.empty_like(least, dtype=torch.int32)
            asker_floors = self._upload(own_floors[run])
            _find_edges[grid](*pairs, asker_floors, limits, homes, least, nearest, num_warps=TUNE["warps"])
            least, slices = least.min(dim=0, keepdim=True)  # the first, of equals
            lengths[run] = least[0].numpy(force=True)
            partners[run] = nearest.gather(0, slices)[0].numpy(force=True)
        return lengths, partners

    def _launches(self, asking: Ints) -> Iterator[tuple[range, tuple[int, int], tuple]]:
        """Runs of `asking`, each with its grid and the arguments that both kernels start with."""
        count, columns = self._points.shape
        size = max(LAUNCH_WORK // (count * (columns + 8)), TUNE["rows"])
        for start in range(0, len(asking), size):
            run = range(start, min(start + size, len(asking)))
            points = self._upload(asking[run])
            askers = by_columns(self._points[points])
            tables = askers, askers.stride(0), len(run), self._across, self._across.stride(0), count
            shape = columns, self._manhattan, TUNE["rows"], TUNE["others"]
            grid = tiles(len(run), TUNE["rows"]), tiles(count, _SLICE.value)
            yield run, grid, (points, *tables, shape)

    def _upload(self, array: np.ndarray) -> torch.Tensor:
        return upload(array, self._points.device)


def _least_in_group(values: np.ndarray, groups: Ints) -> np.ndarray:
    """For each of `values`, the least of those in its group."""
    least = np.full(groups.max() + 1, values.max())
    np.minimum.at(least, groups, values)
    return least[groups]


@triton.jit(do_not_specialize=["n_askers", "count"])
def _weigh_within(
    asking: tl.tensor,
    askers: tl.tensor,
    asker_stride: int,
    n_askers: int,
    points: tl.tensor,
    stride: int,
    count: int,
    SHAPE: tl.constexpr,
    radius: tl.tensor,
    weights: tl.tensor,
    totals: tl.tensor,
) -> None:
    """For one slice of the points: their weight, and their number, within `radius` of askers."""
    ROWS: tl.constexpr = SHAPE[2]
    OTHERS: tl.constexpr = SHAPE[3]
    rows, first = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1) * _SLICE
    total, seen = tl.zeros((ROWS,), tl.float64), tl.zeros((ROWS,), tl.int32)
    for start in range(first, tl.minimum(first + _SLICE, count), OTHERS):
        others = start + tl.arange(0, OTHERS)
        tile = distance_tile(points + others, stride, askers + rows, asker_stride, SHAPE[0], SHAPE[1])
        within = (tile <= tl.load(radius)) & (others < count)[:, None]
        total += tl.sum(tl.where(within, tl.load(weights + others, others < count)[:, None], 0), 0)
        seen += tl.sum(within.to(tl.int32), 0)
    totals += tl.program_id(1).to(tl.int64) * n_askers + rows
    tl.store(totals, total, rows < n_askers)
    tl.store(totals + tl.num_programs(1).to(tl.int64) * n_askers, seen, rows < n_askers)


@triton.jit(do_not_specialize=["n_askers", "count"])
def _find_edges(
    asking: tl.tensor,
    askers: tl.tensor,
    asker_stride: int,
    n_askers: int,
    points: tl.tensor,
    stride: int,
    count: int,
    SHAPE: tl.constexpr,
    own_floors: tl.tensor,
    floors: tl.tensor,
    groups: tl.tensor,
    lengths: tl.tensor,
    partners: tl.tensor,
) -> None:
    """For one slice of the points: each asker's shortest edge. No edge is below either floor."""
    ROWS: tl.constexpr = SHAPE[2]
    OTHERS: tl.constexpr = SHAPE[3]
    rows, first = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.program_id(1) * _SLICE
    real = rows < n_askers
    own_floor = tl.load(own_floors + rows, real, 0.0)[None, :]
    if groups is not None:
        home = tl.load(groups + tl.load(asking + rows, real, 0))[None, :]
    least, partner = tl.full((ROWS,), float("inf"), tl.float64), tl.zeros((ROWS,), tl.int32)
    for start in range(first, tl.minimum(first + _SLICE, count), OTHERS):
        others = start + tl.arange(0, OTHERS)
        tile = distance_tile(points + others, stride, askers + rows, asker_stride, SHAPE[0], SHAPE[1])
        floor = tl.load(floors + others, others < count, float("inf"))[:, None]
        tile = tl.maximum(tl.maximum(tile, floor), own_floor)
        if groups is not None:
            apart = tl.load(groups + others, others < count, 0)[:, None] != home
            tile = tl.where(apart, tile, float("inf"))
        shortest, lane = tl.min(tile, 0, return_indices=True, return_indices_tie_break_left=True)
        partner = tl.where(shortest < least, start + lane, partner)
        least = tl.minimum(least, shortest)
    at = tl.program_id(1).to(tl.int64) * n_askers + rows
    tl.store(lengths + at, least, real)
    tl.store(partners + at, partner, real)

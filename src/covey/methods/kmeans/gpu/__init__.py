"""The GPU's versions of k-means' passes. Each is described beside its CPU version."""

from typing import cast

import numpy as np
import torch

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.engines.gpu.device import seeded, upload
from covey.engines.gpu.distances import by_columns, distance_table, table_runs
from covey.engines.gpu.rows import GpuPart
from covey.methods.kmeans.gpu.tracker import GpuTracker
from covey.methods.kmeans.passes import Space, tracker_at


def relative_rows(part: GpuPart, space: Space) -> torch.Tensor:
    """The part's rows on the card, as offsets in `space`."""
    return part.tensor if space.origin is None else part.tensor - upload(space.origin, part.device)


def new_tracker(part: GpuPart, space: Space) -> GpuTracker:
    if space.manhattan:
        raise CoveyError("Centres that are medians need the local engine.")
    return GpuTracker(relative_rows(part, space), part.weight_tensor)


def farthest_rows(part: GpuPart, space: Space, centres: Floats, count: int) -> Floats:
    tracker = cast(GpuTracker, tracker_at(part, space, centres))
    ranks, weights = tracker.squares(), part.counted_weights
    ranks[weights == 0] = -1
    far = (ranks >= ranks.unique()[-count:][0].clamp(min=0)).nonzero()[:, 0]
    values = space.relative(part.tensor[far].numpy(force=True))
    ranks, labels, weights = (
        row[far].numpy(force=True) for row in (ranks, tracker.labels, weights)
    )
    return np.column_stack([-ranks, values, labels, weights])


def draw(
    part: GpuPart, space: Space, centres: Floats, per_weight: float, per_square: float, seed: int
) -> tuple[Ints, Floats]:
    weights = part.counted_weights
    chances = cast(GpuTracker, tracker_at(part, space, centres)).squares()
    chances.mul_(per_square).add_(per_weight).mul_(weights)
    generator = seeded(np.random.default_rng([seed, part.start]), part.device)
    drawn = (torch.empty_like(chances).uniform_(generator=generator) < chances).nonzero()[:, 0]
    stands_for = weights[drawn] / chances[drawn].clamp(max=1)
    return part.start + drawn.numpy(force=True), stands_for.numpy(force=True)


def column_range(part: GpuPart) -> tuple[Floats, Floats]:
    low, high = part.tensor.aminmax(dim=0)
    return low.double().numpy(force=True), high.double().numpy(force=True)


def distances_to_centres(part: GpuPart, space: Space, centres: Floats) -> torch.Tensor:
    values, targets = relative_rows(part, space), by_columns(upload(centres, part.device))
    distances = part.tensor.new_empty((len(values), len(centres)))
    for run in table_runs(len(values), max(centres.shape)):
        table = distance_table(by_columns(values[run]), targets, space.manhattan)
        distances[run] = table if space.manhattan else table.sqrt_()
    return distances

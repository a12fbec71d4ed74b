"""The GPU's versions of k-means' passes. Each is described beside its CPU version."""

from typing import cast

import numpy as np
import torch

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.engines.gpu.device import seeded_generator, upload
from covey.engines.gpu.distances import by_columns, distance_table, table_runs
from covey.engines.gpu.rows import GpuPart, GpuRows, on_device
from covey.engines.rows import LocalRows
from covey.methods.kmeans import passes, starts
from covey.methods.kmeans.gpu.tracker import GpuTracker
from covey.methods.kmeans.passes import CentreSpace, tracker_at

_LEAST_SAMPLE_VALUES = 2**18  # in a smaller sample, a centre takes less time than its launches

label_once, measure_once = passes.labels, passes.measure


def relative_rows(part: GpuPart, space: CentreSpace) -> torch.Tensor:
    """The part's rows on the GPU, as offsets in `space`."""
    return part.tensor if space.origin is None else part.tensor - upload(space.origin, part.device)


def new_tracker(part: GpuPart, space: CentreSpace) -> GpuTracker:
    if space.manhattan:
        raise CoveyError("Centres that are medians need the local engine.")
    return GpuTracker(relative_rows(part, space), part.weight_tensor)


def farthest_rows(part: GpuPart, space: CentreSpace, centres: Floats, count: int) -> Floats:
    tracker = cast(GpuTracker, tracker_at(part, space, centres))
    squares, weights = tracker.squares(), part.counted_weights
    squares[weights == 0] = -1
    far = (squares >= squares.unique()[-count:][0].clamp(min=0)).nonzero()[:, 0]
    values = space.relative(part.tensor[far].numpy(force=True))
    squares, labels, weights = (
        row[far].numpy(force=True) for row in (squares, tracker.labels, weights)
    )
    return np.column_stack([-squares, values, labels, weights])


def importance_sample(
    part: GpuPart,
    space: CentreSpace,
    centres: Floats,
    per_weight: Floats,
    per_square: float,
    seed: int,
) -> tuple[Ints, Floats]:
    weights = part.counted_weights
    tracker = cast(GpuTracker, tracker_at(part, space, centres))
    chances = tracker.squares().mul_(per_square)
    chances.add_(upload(per_weight, part.device)[tracker.labels]).mul_(weights)
    generator = seeded_generator(np.random.default_rng([seed, part.start]), part.device)
    drawn = (torch.empty_like(chances).uniform_(generator=generator) < chances).nonzero()[:, 0]
    stands_for = weights[drawn] / chances[drawn].clamp(max=1)
    return part.start + drawn.numpy(force=True), stands_for.numpy(force=True)


def seed_centres(rows: GpuRows, sample: LocalRows, k: int, rng: np.random.Generator) -> Floats:
    values, weights = sample.part.values, sample.part.weights
    if values.size < _LEAST_SAMPLE_VALUES:
        return starts.kmeans_plusplus(sample, k, rng)
    generator, chosen = seeded_generator(rng, rows.device), []
    with on_device(rows.device):
        points = upload(values, rows.device).double()
        row_weights = upload(np.ones(len(values)) if weights is None else weights, rows.device)
        across, chances = by_columns(points), row_weights
        squares = torch.full_like(row_weights, torch.inf)
        for centre in range(k):
            # Exponential keys draw by weight without a running sum, whose rounding varies on a GPU.
            keys = points.new_empty((starts.greedy_trials(k) if centre else 1, len(points)))
            picks = (chances / keys.exponential_(generator=generator)).argmax(dim=1)
            after = distance_table(by_columns(points[picks]), across).clamp_(max=squares)
            best = (after * row_weights).sum(dim=1).argmin(keepdim=True)
            chosen.append(picks[best])
            squares = after[best][0]
            chances = squares * row_weights
        return points[torch.cat(chosen)].numpy(force=True)


def distances_to_centres(part: GpuPart, space: CentreSpace, centres: Floats) -> torch.Tensor:
    values, targets = relative_rows(part, space), by_columns(upload(centres, part.device))
    distances = part.tensor.new_empty((len(values), len(centres)))
    for run in table_runs(len(values), max(centres.shape)):
        table = distance_table(by_columns(values[run]), targets, space.manhattan)
        distances[run] = table if space.manhattan else table.sqrt_()
    return distances

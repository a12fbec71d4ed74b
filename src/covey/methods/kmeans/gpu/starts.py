"""Greedy k-means++ on a sample that is large enough to repay a GPU."""

import numpy as np
import torch

from covey.core.arrays import Ints
from covey.engines.gpu.device import seeded, upload
from covey.engines.gpu.distances import by_columns, distance_table
from covey.engines.gpu.rows import on_card
from covey.methods.kmeans.starts import Sample


def spread_rows(
    sample: Sample, draws: tuple[int, int], rng: np.random.Generator, device: torch.device
) -> Ints:
    """The positions of k rows, each the best of several trials. `draws` is (k, trials)."""
    (k, trials), generator = draws, seeded(rng, device)
    with on_card(device):
        points = upload(sample.points, device)
        across, weights = by_columns(points), upload(sample.weights[: len(points)], device)
        squares, chances, chosen = torch.full_like(weights, torch.inf), weights, []
        for centre in range(k):
            # A race draws by weight without a running sum, whose rounding varies on a GPU.
            times = points.new_empty((trials if centre else 1, len(points)))
            picks = (chances / times.exponential_(generator=generator)).argmax(dim=1)
            after = distance_table(by_columns(points[picks]), across).clamp_(max=squares)
            best = (after * weights).sum(dim=1).argmin(keepdim=True)
            chosen.append(picks[best])
            squares = after[best][0]
            chances = squares * weights
        return torch.cat(chosen).numpy(force=True)

"""The Tracker for rows on a GPU."""

import numpy as np
import torch

from covey.core.arrays import Floats, Ints
from covey.engines.gpu.device import start_download, upload
from covey.engines.gpu.distances import squares_to_own_centres
from covey.engines.gpu.sums import ClusterSums
from covey.methods.kmeans.gpu.codes import QuantisedRows
from covey.methods.kmeans.gpu.search import GpuSearch


class GpuTracker:
    """While the caller keeps passing in the clusters' means, the GPU searches one step ahead.

    Otherwise it would idle while the host computes the next centres. A wrong guess costs only
    time: to the search it is one more move of the centres, and the labels follow only real ones.
    """

    def __init__(self, values: torch.Tensor, weights: torch.Tensor | None) -> None:
        self.centres: Floats | None = None
        self._values, self._weights = values, weights
        self._rows = QuantisedRows.of(values)

    def assign(self, centres: Floats) -> int:
        if self.centres is None or len(self.centres) != len(centres):
            k = len(centres)
            self._search = GpuSearch(self._rows, k)
            self._running = ClusterSums(
                self._values, self._weights, self._search.nearest, k, self._rows.range
            )
            self.labels = self._running.labels
            self._means: Floats | None = None
            self._is_ahead = False
        was_predicted = self._means is not None and np.array_equal(centres, self._means)
        if not (was_predicted and self._is_ahead):
            self._search.set_centres(upload(centres, self._values.device))
        running = self._running
        running.update()
        finish_download = start_download(running.moved, running.sums, running.means)
        if was_predicted:
            self._search.set_centres(running.means)
        self.centres, self._is_ahead = centres, was_predicted
        moved, self._sums, self._means = finish_download()
        return int(moved)

    def sums(self, fresh: bool) -> Floats:
        return self._sums  # they are exact, so always as good as fresh

    def measure(self) -> tuple[Ints, Floats]:
        k = len(self._sums)
        squares = ClusterSums(self.squares()[:, None], self._weights, self.labels, k)
        squares.update()
        within, weights = squares.sums.numpy(force=True).T
        if self._weights is None:
            return weights.astype(np.int64), within
        return self.labels.bincount(minlength=k).numpy(force=True), within

    def squared_distances(self) -> tuple[Ints, Floats]:
        return self.labels.numpy(force=True), self.squares().numpy(force=True)

    def squares(self) -> torch.Tensor:
        """Each row's squared distance to its centre, on the GPU."""
        assert self.centres is not None
        centres = upload(self.centres, self._values.device)
        return squares_to_own_centres(self._values, centres, self.labels)

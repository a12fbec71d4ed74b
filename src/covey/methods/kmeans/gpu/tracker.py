"""The Tracker for rows on a GPU."""

import numpy as np
import torch

from covey.arrays import Floats, Ints
from covey.engines.gpu.device import start_download, upload
from covey.engines.gpu.distances import gaps_to_labelled
from covey.engines.gpu.sums import ClusterSums
from covey.methods.kmeans.gpu.codes import CodedRows
from covey.methods.kmeans.gpu.search import Search


class GpuTracker:
    """While the caller keeps asking for the clusters' means, the card works one search ahead.

    Otherwise it would idle while the host works out the next centres. A wrong guess costs only
    time: to the search it is one more move of the centres, and the labels follow only real ones.
    """

    def __init__(self, values: torch.Tensor, weights: torch.Tensor | None) -> None:
        self.centres: Floats | None = None
        self._values, self._weights = values, weights
        self._rows = CodedRows.of(values)

    def assign(self, centres: Floats) -> int:
        if self.centres is None or len(self.centres) != len(centres):
            self._search = Search(self._rows, len(centres))
            self._running = ClusterSums(self._values, self._weights, len(centres), self._rows.range)
            self.labels = self._running.labels
            self._means: tuple[torch.Tensor, Floats] | None = None
        foreseen = self._means is not None and np.array_equal(centres, self._means[1])
        self.centres = centres
        self._targets = self._means[0] if foreseen else upload(centres, self._values.device)
        self._search.aim(self._targets)
        moved, sums = self._running.follow(self._search.nearest)
        means = (sums[:, :-1] / sums[:, -1:]).nan_to_num_()
        finish_download = start_download(moved, sums, means)
        if foreseen:
            self._search.aim(means)
        count, self._sums, host_means = finish_download()
        self._means = means, host_means
        return int(count)

    def sums(self, fresh: bool) -> Floats:
        return self._sums  # they are exact, so always as good as fresh

    def measure(self) -> tuple[Ints, Floats]:
        k = len(self._targets)
        _, sums = ClusterSums(self.squares()[:, None], self._weights, k).follow(self.labels)
        within, weights = sums.numpy(force=True).T
        if self._weights is None:
            return weights.astype(np.int64), within
        return self.labels.bincount(minlength=k).numpy(force=True), within

    def squared_distances(self) -> tuple[Ints, Floats]:
        return self.labels.numpy(force=True), self.squares().numpy(force=True)

    def squares(self) -> torch.Tensor:
        """Each row's squared distance to its centre, on the card."""
        return gaps_to_labelled(self._values, self._targets, self.labels)

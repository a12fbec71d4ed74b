"""The elbow curves of an analysis whose k they did not pick."""

from dataclasses import dataclass

import numpy as np

from covey.analysis.clustering import Clustering
from covey.core.arrays import Floats
from covey.core.threads import limit_threads, thread_count
from covey.measures.choose_k import KChoice, choose_k
from covey.model.space import some_rows

K_MAX, LONGEST_CURVE = 20, 60
_SAMPLE_VALUES = 400_000
_SAMPLE_ROWS = (500, 20_000)


@dataclass(frozen=True, eq=False)
class Elbow:
    """The curves decide nothing, so they are fitted to a sample, and only if they are shown."""

    sample: Floats
    k_max: int
    seed: int
    threads: int  # the most that the analysis was allowed

    @classmethod
    def of(cls, points: Floats, clustering: Clustering, seed: int) -> "Elbow | None":
        has_centres = clustering.method in ("kmeans", "fuzzy")
        if not has_centres or clustering.k_choice or clustering.k > LONGEST_CURVE:
            return None
        size = int(np.clip(_SAMPLE_VALUES // points.shape[1], *_SAMPLE_ROWS))
        k_max = max(K_MAX, clustering.k + 2)
        return cls(some_rows(points, size, seed), k_max, seed, thread_count())

    def fit(self) -> KChoice:
        with limit_threads(min(self.threads, thread_count())):
            return choose_k(self.sample, self.k_max, random_state=self.seed)

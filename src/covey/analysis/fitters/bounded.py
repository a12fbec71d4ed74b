"""k-means under --min-share and --max-share."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from covey.analysis.fit import Fit
from covey.analysis.job import Job
from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.methods.balanced import bounded_kmeans
from covey.model.rules import OffsetCentres


@dataclass(frozen=True)
class SizeBounds:
    """The shares, as counts of rows."""

    rows: int
    least: int
    most: int

    @classmethod
    def of(cls, job: Job) -> "SizeBounds | None":
        """None if no share was given. Refuses shares that no partition can meet."""
        options, rows = job.options, len(job.points)
        if options.min_share is None and options.max_share is None:
            return None
        obstacles = {
            f"--engine {options.engine or 'dask'}": job.is_sample or job.engine == "gpu",
            "--row-weight": job.weights is not None,
            f"--center {options.center}": options.center not in (None, "mean"),
        }
        for option in filter(obstacles.get, obstacles):
            raise CoveyError(f"--min-share and --max-share cannot be kept with {option}.")
        # As a float, 0.07 times 100 rows is a little over 7.
        low, high = (
            Fraction(default if share is None else share).limit_denominator(10**9) * rows
            for share, default in ((options.min_share, 0), (options.max_share, 1))
        )
        bounds = cls(rows, max(math.ceil(low), 1), math.floor(high))
        if not bounds.feasible or any(k not in bounds.feasible for k in job.ks):
            raise CoveyError(bounds._refusal(job.ks))
        return bounds

    @property
    def feasible(self) -> range:
        """The numbers of clusters that can meet the bounds."""
        if self.most < self.least:
            return range(0)
        return range(math.ceil(self.rows / self.most), self.rows // self.least + 1)

    def nearest_feasible(self, k: int) -> int:
        return min(max(k, self.feasible[0]), self.feasible[-1])

    def _refusal(self, ks: list[int]) -> str:
        wrong = next((k for k in ks if k not in self.feasible), "any number of")
        remedy = "Widen the shares."
        if self.feasible:
            counts = " to ".join(map(str, sorted({self.feasible[0], self.feasible[-1]})))
            remedy = f"Widen the shares, or use -k {counts}."
        return (
            f"--min-share and --max-share ask for {self.least:,} to {self.most:,} rows in each "
            f"cluster, and {self.rows:,} rows cannot be split so into {wrong} clusters. {remedy}"
        )


def fit_within_bounds(job: Job, k: int, starts: Floats | None, bounds: SizeBounds) -> Fit:
    options = job.options
    found = bounded_kmeans(job.points, k, bounds.least, bounds.most, init=starts, seed=options.seed)

    def recluster(rows: Floats, share: float) -> Ints:
        if len(rows) <= k:
            return np.arange(len(rows))
        least, most = math.floor(bounds.least * share), math.ceil(bounds.most * share)
        return bounded_kmeans(rows, k, least, most, n_init=1, seed=options.seed).labels

    shares = {name: value for name, value in options.given().items() if name.endswith("_share")}
    rule = OffsetCentres(found.centres, found.offsets, np.arange(k))
    return Fit("kmeans", {"k": k, **shares}, found.labels, rule, recluster=recluster)

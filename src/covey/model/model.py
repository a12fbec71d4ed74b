"""What is kept of an analysis so that new rows can join its clusters."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covey.core.arrays import SET_ASIDE, Floats, Ints, Mask
from covey.core.errors import warn
from covey.core.forks import fork_safe, refuse_after_fork
from covey.core.words import count, percent
from covey.engines.choose import choose_engine
from covey.files.read import load_table
from covey.methods.fuzzy import fuzzy_memberships
from covey.model.drift import DRIFT_ROWS, Extent, Landmarks, Marginals
from covey.model.rules import Rule
from covey.model.space import Geometry, centre_distances, some_rows
from covey.prepare.preparation import Preparation, PreparedRows

_RUN_VALUES = 2**21
_MANY_FAR = 0.1
_FEW_ROWS = 3


@dataclass(frozen=True, eq=False)
class Assignment:
    """Where new rows belong. The arrays cover the rows that `rows` kept."""

    rows: PreparedRows
    clusters: Ints
    distances: Floats  # to the centre of the row's cluster; NaN for noise
    is_far: Mask  # far from every cluster
    memberships: Floats | None
    warnings: tuple[str, ...] = ()

    @property
    def labels(self) -> Ints:
        """A label for every row, with -2 for one that was set aside."""
        return self.rows.spread(self.clusters, SET_ASIDE)

    def counts(self, k: int) -> Ints:
        """How many rows were set aside, are noise, and are in each of the k clusters."""
        return np.bincount(self.labels - SET_ASIDE, minlength=k - SET_ASIDE)

    @property
    def far(self) -> Mask:
        """For every row, whether it is far from every cluster."""
        return self.rows.spread(self.is_far, False)


@dataclass(frozen=True, eq=False)
class Model:
    """The preparation and the clusters of an analysis. `covey.load` reads one from a file."""

    method: str
    parameters: dict[str, Any]
    names: tuple[str, ...]  # of the clusters
    preparation: Preparation = field(repr=False)
    rule: Rule = field(repr=False)
    extent: Extent = field(repr=False)
    landmarks: Landmarks = field(repr=False)
    marginals: Marginals = field(repr=False)

    @property
    def k(self) -> int:
        return len(self.names)

    def assign(self, rows: Any, **reading: str | None) -> Ints:
        """The cluster of each row of a file, frame or array: -1 is noise, and -2 was set aside.

        A file may need `sheet`, `encoding` or `decimal`. Rows that are far from every cluster, and
        a batch that has drifted, raise a CoveyWarning. A Dask collection gets a lazy array instead,
        and no warnings.
        """
        if choose_engine(rows, None) == "dask":
            from covey.analysis.partitioned.labelling import label_partitions

            refuse_after_fork("The Dask engine")
            return label_partitions(rows, self, **reading).labels()
        assignment = self.place(rows, **reading)
        for message in assignment.warnings:
            warn(message)
        return assignment.labels

    @fork_safe
    def place(self, rows: Any, **reading: str | None) -> Assignment:
        """As `assign`, but with `far` and `warnings` beside the `labels`."""
        replayed = self.preparation.replay(load_table(rows, **reading))
        placed = self.locate(replayed)
        sample = self.preparation.transform(some_rows(replayed.originals, DRIFT_ROWS), clip=False)
        far = int(np.count_nonzero(placed.is_far))
        warnings = self.batch_warnings(sample, far, len(placed.is_far))
        return replace(placed, warnings=(*replayed.warnings, *warnings))

    def locate(self, rows: PreparedRows, found: Ints | None = None) -> Assignment:
        """Place prepared rows, a run at a time. Their clusters may have been `found` already."""
        preparation, centres, height = self.preparation, self.extent.centres, rows.originals.height
        clusters = np.empty(height, np.int64) if found is None else found
        distances, far = np.empty(height), np.empty(height, bool)
        memberships = np.empty((height, self.k)) if self.method == "fuzzy" else None
        # A rule indexes its own rows for every run, so no run is shorter than they are.
        length = max(_RUN_VALUES // len(preparation.features), len(self.rule.labels), 1)
        for start in range(0, height, length):
            run = slice(start, start + length)
            geometry = Geometry(preparation.transform(rows.originals[run]), preparation.geo)
            points = geometry.points
            if found is None:
                clusters[run] = self.rule.assign(points)
            if memberships is not None:
                memberships[run] = fuzzy_memberships(points, centres, self.parameters["fuzzifier"])
            if preparation.scale == "auto":  # clipping would hide a wild row among the rest
                points = preparation.transform(rows.originals[run], clip=False)
            lengths = centre_distances(points, clusters[run], centres)
            distances[run] = geometry.to_user(lengths)
            far[run] = self.extent.are_far_from(points, clusters[run], lengths)
            far[run] |= self.landmarks.are_far_from(points)
        return Assignment(rows, clusters, distances, far, memberships)

    def batch_warnings(self, sample: Floats, far: int, total: int) -> list[str]:
        """Of drift in an unclipped `sample` of the batch, and of its `far` rows among `total`."""
        warnings = self.marginals.drift(sample, self.preparation)
        message = f"{count(far, 'row')} of {total:,} {'is' if far == 1 else 'are'} far from"
        if far > max(_FEW_ROWS, (_MANY_FAR + self.extent.noise) * total):
            warnings.append(
                f"{message} every cluster ({percent(far / total)}), so the batch as a whole has "
                "drifted. Check its units, or analyse it afresh."
            )
        elif far:
            warnings.append(f"{message} every cluster.")
        return warnings

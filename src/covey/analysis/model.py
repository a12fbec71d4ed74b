"""What is kept of an analysis so that new rows can join its clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from covey.analysis.clustering import Clustering
from covey.analysis.familiar import Extent, Landmarks, Marginals
from covey.analysis.findings import Profile, RowScores
from covey.analysis.geometry import Geometry
from covey.analysis.rules import Rule
from covey.arrays import SET_ASIDE, Floats, Ints, Mask
from covey.compute.forks import fork_safe, refuse_after_fork
from covey.engines.choose import choose_engine
from covey.errors import warn
from covey.methods.fuzzy import fuzzy_memberships
from covey.tables.preparation import Preparation, Replayed
from covey.tables.prepare import Prepared
from covey.tables.read import load_table
from covey.words import count, percent

_MANY_FAR = 0.1
_FEW_ROWS = 3


@dataclass(frozen=True, eq=False)
class Assignment:
    """Where new rows belong. The arrays cover the rows that `rows` kept."""

    rows: Replayed
    clusters: Ints
    distances: Floats  # to the centre of the row's cluster; NaN for noise
    is_far: Mask  # far from every cluster
    memberships: Floats | None
    warnings: tuple[str, ...]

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
        geometry = Geometry(replayed.values, self.preparation.geo)
        points = geometry.points
        clusters = self.rule.assign(points) if len(points) else np.empty(0, np.int64)
        unclipped = replayed.unclipped()
        # Clipping pulls a wild row back among the rest, so it is judged as it came.
        judged = points if geometry.geo else unclipped
        distances, far = self.extent.locate(judged, clusters)
        far |= self.landmarks.are_far_from(judged)
        memberships = None
        if self.method == "fuzzy" and len(points):
            m = self.parameters["fuzzifier"]
            memberships = fuzzy_memberships(points, self.extent.centres, m)
        warnings = [*replayed.warnings, *self.marginals.drift(unclipped, self.preparation)]
        warnings += far_warnings(int(np.count_nonzero(far)), len(far))
        distances = geometry.to_user(distances)
        return Assignment(replayed, clusters, distances, far, memberships, tuple(warnings))


def build_model(
    prepared: Prepared,
    clustering: Clustering,
    centres: Floats,
    scores: RowScores,
    profiles: Sequence[Profile],
) -> Model:
    geometry = Geometry(prepared.values, prepared.preparation.geo)
    return Model(
        method=clustering.method,
        parameters=clustering.parameters,
        names=tuple(profile.name for profile in profiles),
        preparation=prepared.preparation,
        rule=clustering.rule,
        extent=Extent.of(centres, clustering.labels, scores.distances / geometry.unit),
        landmarks=Landmarks.of(geometry.points, clustering),
        marginals=Marginals.of(prepared.values),
    )


def far_warnings(rows: int, total: int) -> list[str]:
    if not rows:
        return []
    message = f"{count(rows, 'row')} of {total:,} {'is' if rows == 1 else 'are'} far from"
    message += " every cluster"
    if rows > max(_FEW_ROWS, _MANY_FAR * total):
        return [
            f"{message} ({percent(rows / total)}), so the batch as a whole has drifted. Check "
            "its units, or analyse it afresh."
        ]
    return [f"{message}."]

"""How new rows get a cluster. Each rule is a few plain arrays, so that a file can hold it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice, check_count, check_number
from covey.geometry.metrics import check_metric
from covey.geometry.neighbours import label_by_nearest
from covey.geometry.neighbours.distinct import distinct_rows
from covey.methods.balanced import nearest_with_offsets
from covey.methods.fuzzy import fuzzy_memberships
from covey.methods.kmeans import nearest_centres
from covey.methods.mixture import Mixture, likeliest

_MOST_DEVIATIONS = 1e140  # sums of their squares are still finite


class Rule(ABC):
    """Picks one of m entries (centres, rows or components) for a point, and gives its label."""

    kind: ClassVar[str]  # its name in a model file
    # Each array's axes, as docs/model.md names them. The file's reader checks that they agree.
    axes: ClassVar[dict[str, str]]
    has_memberships: ClassVar[bool] = False
    labels: Ints  # (m,) the cluster of each entry; several may share one

    @abstractmethod
    def assign(self, points: Floats) -> Ints: ...

    @abstractmethod
    def check(self) -> None:
        """Refuse values from a file that `assign` could not use."""

    def memberships(self, points: Floats) -> Floats | None:
        """(points, k): each point's share in each cluster, for a rule that gives one."""
        return None

    def cluster_centres(self) -> Floats | None:
        """(k, d), for a rule that has exactly one centre for each cluster."""
        return None

    @property
    def follows_shapes(self) -> bool:
        """Whether it stores many points for a cluster, which may then have any shape."""
        return False

    def renumbered(self, order: Ints) -> Self:
        """With cluster `order[i]` as cluster i, and without the entries of any other cluster."""
        labels = renumber(self.labels, order)
        kept = (labels != NOISE) | (self.labels == NOISE)
        arrays: dict[str, Any] = {name: getattr(self, name) for name in self.axes}
        arrays["labels"] = labels
        if not kept.all():
            arrays = {name: None if each is None else each[kept] for name, each in arrays.items()}
        return replace(self, **arrays)  # type: ignore[type-var]


@dataclass(frozen=True, eq=False)
class NearestCentre(Rule):
    """A row joins its nearest centre."""

    kind = "nearest_centre"
    axes: ClassVar = {"centres": "md", "labels": "m"}

    centres: Floats
    labels: Ints
    metric: str = "euclidean"

    def assign(self, points: Floats) -> Ints:
        return self.labels[nearest_centres(points, self.centres, self.metric)]

    def check(self) -> None:
        check_count(len(self.labels), "the number of centres")
        check_choice(self.metric, "metric", ("euclidean", "manhattan"))

    def cluster_centres(self) -> Floats | None:
        indices = np.argsort(self.labels)[np.count_nonzero(self.labels == NOISE) :]
        return self.centres[indices] if len(indices) == self.labels.max() + 1 else None

    @property
    def follows_shapes(self) -> bool:
        return self.cluster_centres() is None


@dataclass(frozen=True, eq=False)
class FuzzyCentres(NearestCentre):
    """A row joins its nearest centre, and belongs to every other to a degree."""

    kind = "fuzzy_centres"
    has_memberships = True

    fuzzifier: float = 2.0

    def check(self) -> None:
        super().check()
        check_number(self.fuzzifier, "fuzzifier", 1, strict=True)
        if (centres := self.cluster_centres()) is None or not len(centres):
            raise CoveyError("fuzzy c-means needs one centre for each cluster")

    def memberships(self, points: Floats) -> Floats:
        centres = self.cluster_centres()
        assert centres is not None
        return fuzzy_memberships(points, centres, self.fuzzifier)


@dataclass(frozen=True, eq=False)
class OffsetCentres(Rule):
    """A row joins the centre with the least squared distance plus offset.

    The offsets move the borders to where bounds on the clusters' sizes put them.
    """

    kind = "offset_centres"
    axes: ClassVar = {"centres": "md", "offsets": "m", "labels": "m"}

    centres: Floats
    offsets: Floats
    labels: Ints

    def assign(self, points: Floats) -> Ints:
        return self.labels[nearest_with_offsets(points, self.centres, self.offsets)]

    def check(self) -> None:
        check_count(len(self.labels), "the number of centres")

    def cluster_centres(self) -> Floats:
        return self.centres[np.argsort(self.labels)]


@dataclass(frozen=True, eq=False)
class NearestRow(Rule):
    """A row joins its nearest kept row, or is noise if that lies beyond the kept row's reach."""

    kind = "nearest_row"
    axes: ClassVar = {"rows": "md", "labels": "m", "reaches": "m"}

    rows: Floats
    labels: Ints
    reaches: Floats | None = None  # None for no limit
    metric: str = "euclidean"

    @classmethod
    def of_distinct(
        cls, rows: Floats, labels: Ints, reaches: Floats | None, metric: str
    ) -> "NearestRow":
        """Keeps only the first copy of a repeated row."""
        firsts = distinct_rows(rows).rows if len(rows) else labels
        if len(firsts) == len(rows):
            return cls(rows, labels, reaches, metric)
        return cls(
            rows[firsts], labels[firsts], None if reaches is None else reaches[firsts], metric
        )

    def assign(self, points: Floats) -> Ints:
        return label_by_nearest(
            points, self.rows, self.labels, self.reaches, check_metric(self.metric)
        )

    def check(self) -> None:
        """It may have no rows, and then every row is noise."""
        if check_metric(self.metric) in ("precomputed", "haversine"):
            raise CoveyError(f"the rule's metric cannot be {self.metric}")

    @property
    def follows_shapes(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class LikeliestComponent(Rule):
    """A row joins the component of a Gaussian mixture that makes it likeliest."""

    kind = "likeliest_component"
    axes: ClassVar = {"weights": "m", "means": "md", "whiteners": "mda", "labels": "m"}

    weights: Floats  # in proportion to each component's density at its own mean
    means: Floats
    whiteners: Floats  # each turns offsets from a mean into independent standard normals
    labels: Ints

    def assign(self, points: Floats) -> Ints:
        largest = max(points.max(), -points.min(), np.abs(self.means).max())
        if float(largest) * float(np.abs(self.whiteners).max()) > _MOST_DEVIATIONS:
            raise CoveyError(
                f"A value of {largest:g}, once scaled, is too many of the model's standard "
                "deviations away to measure. Check the rows' units, and that the model is sound."
            )
        return self.labels[likeliest(points, Mixture(self.weights, self.means, self.whiteners))]

    def check(self) -> None:
        check_count(len(self.labels), "the number of components")
        check_number(self.weights.min(), "each weight", strict=True)
        check_count(self.whiteners.shape[2], "the number of axes")


@dataclass(frozen=True, eq=False)
class HighestScore(Rule):
    """A row joins the class with the highest linear score, as in a latent class model."""

    kind = "highest_score"
    axes: ClassVar = {"coefficients": "md", "intercepts": "m", "labels": "m"}

    coefficients: Floats
    intercepts: Floats
    labels: Ints

    def assign(self, points: Floats) -> Ints:
        return self.labels[(points @ self.coefficients.T + self.intercepts).argmax(axis=1)]

    def check(self) -> None:
        check_count(len(self.labels), "the number of classes")


RULES = {
    rule.kind: rule
    for rule in (
        NearestCentre,
        FuzzyCentres,
        OffsetCentres,
        NearestRow,
        LikeliestComponent,
        HighestScore,
    )
}


def renumber(labels: Ints, order: Ints) -> Ints:
    """Each label's index in `order`. One that is not there becomes noise."""
    indices = np.full(max(labels.max(initial=0), order.max(initial=0)) + 2, NOISE)
    indices[order] = np.arange(len(order))
    return indices[labels]

"""What any method gives back: labels, a rule for new rows, and the method's own details."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.model.rules import Rule

if TYPE_CHECKING:
    from covey.measures.choose_k import KChoice


@dataclass(frozen=True, eq=False)
class Dendrogram:
    merges: Floats  # SciPy's linkage matrix
    height: float  # a line across the tree that gives the clusters


@dataclass(frozen=True, eq=False)
class Clustering:
    method: str
    parameters: dict[str, Any]  # numbers and text only
    labels: Ints  # (rows,) from 0, or noise
    rule: Rule
    k_choice: "KChoice | None" = None  # the elbow curves, if they picked k
    memberships: Floats | None = None  # fuzzy: (rows, k)
    k_distances: Floats | None = None  # DBSCAN: ascending, in the unit of parameters["eps"]
    strengths: Floats | None = None  # HDBSCAN: (rows,)
    outlier_scores: Floats | None = None  # HDBSCAN: (rows,)
    dendrogram: Dendrogram | None = None  # hierarchical

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    def largest_first(self) -> tuple["Clustering", Ints]:
        """The clusters numbered by falling size, then by first row; and each one's old number."""
        sizes = np.bincount(self.labels + 1)[1:]
        firsts = np.full(len(sizes) + 1, len(self.labels))  # the last place is for noise
        np.minimum.at(firsts, self.labels, np.arange(len(self.labels)))
        order = np.lexsort((firsts[:-1], -sizes))[: np.count_nonzero(sizes)]
        return replace(
            self,
            labels=renumber(self.labels, order),
            rule=replace(self.rule, labels=renumber(self.rule.labels, order)),
            memberships=None if self.memberships is None else self.memberships[:, order],
        ), order


def renumber(labels: Ints, order: Ints) -> Ints:
    """Each label's place in `order`. One that is not there becomes noise."""
    places = np.full(max(labels.max(initial=0), order.max(initial=0)) + 2, NOISE)
    places[order] = np.arange(len(order))
    return places[labels]

"""What a method gives back: labels, a rule for new rows, and the method's own details."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.locks import cached_property
from covey.measures.stability import Recluster
from covey.model.rules import Rule

if TYPE_CHECKING:
    from covey.measures.choose_k import KChoice


@dataclass(frozen=True)
class Verdict:
    kind: Literal["distinct", "overlapping", "none"]
    explanation: str


@dataclass(frozen=True)
class RunnerUp:
    method: str
    k: int
    reason: str  # why it lost


class Dendrogram(NamedTuple):
    merges: Floats  # SciPy's linkage matrix
    height: float  # a line across the tree that gives the clusters


class PartitionLabels(NamedTuple):
    """The labels of each partition's kept rows, which stay on Dask's workers."""

    delayed: dict[int, Any]
    held: Any  # while this lives, the workers keep them and need not find them again


@dataclass(frozen=True, eq=False)
class Fit:
    """One clustering of the prepared rows. Each per-row array covers those rows.

    The pipeline then numbers the clusters, counts them, and fills in whichever of the verdict and
    the stability the method left out.
    """

    method: str
    parameters: dict[str, Any]  # numbers and text only
    labels: Ints  # from 0, or noise
    rule: Rule
    reasons: tuple[str, ...] = ()  # a sentence for each thing that was picked
    verdict: Verdict | None = None
    stability: Floats | None = None  # (k,)
    recluster: Recluster | None = None  # labels a resample, so that stability can be measured
    needs_full_resamples: bool = False  # a smaller sample would have other dense regions

    # Only the fit that a method returns has these.
    other_levels: tuple["Fit", ...] = ()  # coarser or finer clusterings, to compare it with
    runners_up: tuple[RunnerUp, ...] = ()
    # Multipliers for the columns of the matrix, which every level's rule expects. To spare a copy,
    # the method has applied them to the job's points in place.
    feature_weights: Floats | None = None

    # Columns for the labelled rows. A row that was not fitted takes its nearest fitted row's value.
    row_values: dict[str, np.ndarray] = field(default_factory=dict)
    memberships: Floats | None = None  # (rows, k), from the rule
    k_choice: "KChoice | None" = None  # the elbow curves, if they picked k
    k_distances: Floats | None = None  # ascending, in the unit of parameters["eps"]
    dendrogram: Dendrogram | None = None

    # These two matter only where the prepared rows are a sample of the source.
    used_all_rows: bool = False
    partition_labels: PartitionLabels | None = None  # if the rule would not reproduce them

    # Counts of all the source's rows.
    sizes: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    noise: int = 0

    @cached_property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def rows(self) -> int:
        """How many of the source's rows were clustered, the noise included."""
        return int(self.sizes.sum()) + self.noise

    @property
    def levels(self) -> tuple["Fit", ...]:
        """This fit and its other levels, from coarse to fine."""
        return tuple(sorted((self, *self.other_levels), key=lambda level: level.k))

    def map_levels(self, change: Callable[["Fit"], "Fit"]) -> "Fit":
        """With `change` applied to this fit and to each of its other levels."""
        return replace(change(self), other_levels=tuple(map(change, self.other_levels)))


def best_of(levels: Sequence[Fit], best: int) -> Fit:
    """`levels[best]`, with the rest as its other levels."""
    return replace(levels[best], other_levels=(*levels[:best], *levels[best + 1 :]))

"""What a method gives back: labels, a rule for new rows, and the method's own details."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from covey.core.arrays import Floats, Ints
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


@dataclass(frozen=True, eq=False)
class Dendrogram:
    merges: Floats  # SciPy's linkage matrix
    height: float  # a line across the tree that gives the clusters


@dataclass(frozen=True, eq=False)
class Fit:
    """One partition of the prepared rows. Each per-row array covers those rows.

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
    needs_full_resamples: bool = False  # a thinner sample would have other dense regions

    # Columns for the labelled rows. A row that was not fitted takes its nearest fitted row's value.
    row_values: dict[str, np.ndarray] = field(default_factory=dict)
    memberships: Floats | None = None  # (rows, k), from the rule
    k_choice: "KChoice | None" = None  # the elbow curves, if they picked k
    k_distances: Floats | None = None  # ascending, in the unit of parameters["eps"]
    dendrogram: Dendrogram | None = None

    # These two matter only where the prepared rows are a sample of the source.
    used_all_rows: bool = False
    partition_labels: Any = None  # if the rule would not reproduce them: a PartitionLabels

    # Counts of all the source's rows.
    sizes: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    noise: int = 0

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True, eq=False)
class Choice:
    """The partitions that a method offers, from coarse to fine."""

    levels: tuple[Fit, ...]
    best: int | None = None  # a position in `levels`; None leaves it to the silhouette
    # Multipliers for the columns of the matrix. The rules expect rows that were multiplied by them.
    feature_weights: Floats | None = None
    runners_up: tuple[RunnerUp, ...] = ()


@dataclass(frozen=True, eq=False)
class PartitionLabels:
    """The labels of each partition's kept rows, which stay on Dask's workers."""

    delayed: dict[int, Any]
    held: Any  # while this lives, the workers keep them and need not find them again

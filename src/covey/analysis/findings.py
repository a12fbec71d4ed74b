"""All that an analysis found: what the summary, the report and the charts show."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from covey.analysis.clustering import Clustering
from covey.analysis.elbow import Elbow
from covey.core.arrays import NOISE, Floats, Ints, Mask
from covey.core.locks import cached_property
from covey.measures.choose_k import KChoice

if TYPE_CHECKING:
    from covey.analysis.auto import RunnerUp
    from covey.analysis.verdict import Verdict
    from covey.prepare.prepare import Prepared


@dataclass(frozen=True)
class Trait:
    """One way in which a cluster differs from the other rows."""

    column: str
    phrase: str  # "high income", "mostly Female"
    detail: str  # "median 86, against 61.5 overall"
    strength: float  # the difference, in about standard deviations; never negative
    used: bool  # whether the column helped to form the clusters


@dataclass(frozen=True)
class ThresholdRule:
    """A few cut-offs that pick out most of a cluster."""

    text: str  # "income > 68 and spending ≤ 40"
    precision: float  # of the rows that pass, the share in the cluster
    recall: float  # of the cluster's rows, the share that pass


@dataclass(frozen=True)
class Profile:
    """One cluster, described. The dictionaries hold the used columns that are numbers."""

    cluster: int
    name: str  # short, and unlike every other cluster's
    size: int
    share: float
    centre: dict[str, float]  # in original units
    spread: dict[str, float]  # standard deviation, in original units
    contrast: dict[str, float]  # standard deviations from the table's mean, as clustered
    traits: tuple[Trait, ...]  # strongest first
    rule: ThresholdRule | None
    typical_rows: tuple[int, ...]  # positions in the table, most typical first
    stability: float | None  # mean Jaccard index under resampling
    silhouette: float | None


@dataclass(frozen=True, eq=False)
class Silhouette:
    score: float
    error: float  # the standard error of an estimate from a sample; 0 if exact
    values: Floats  # (rows,) 0 for noise; estimates, if there is an error


@dataclass(frozen=True, eq=False)
class RowScores:
    """How each clustered row sits in its cluster."""

    distances: Floats  # to the cluster's centre, as clustered (km on a map); NaN for noise
    inner: Mask
    outlier: Mask
    silhouette: Silhouette | None  # None with fewer than two clusters


@dataclass(frozen=True, eq=False)
class Whole:
    """The counts of a table in partitions, of which the findings hold only a sample."""

    rows: int
    set_aside: dict[str, int]  # by reason
    noise: int
    positions: Ints  # of the sample's rows


@dataclass(frozen=True, eq=False)
class Findings:
    """Every array has an entry for each row that was clustered, and none for one set aside."""

    prepared: "Prepared"  # the table, and what was done to it
    notes: tuple[str, ...]  # sentences on how the table was read
    clustering: Clustering
    centres: Floats  # (k, columns) among the points that were clustered
    profiles: tuple[Profile, ...]
    scores: RowScores
    verdict: "Verdict"
    hopkins: float | None
    elbow: Elbow | None
    reasons: tuple[str, ...]  # sentences on why this method and k, and on what was sampled
    runners_up: "tuple[RunnerUp, ...]"
    warnings: tuple[str, ...]  # what could change the answer

    repeat_command: str  # a shell command, or a Python call if the data was no file
    assign_command: str
    whole: Whole | None = None

    @property
    def source(self) -> str:
        return self.prepared.table.name

    @property
    def geo(self) -> bool:
        return self.prepared.preparation.geo

    @property
    def rows(self) -> int:
        return self.whole.rows if self.whole else len(self.prepared.kept)

    @property
    def set_aside(self) -> dict[str, int]:
        """How many rows, by reason."""
        if self.whole:
            return self.whole.set_aside
        return {reason: len(rows) for reason, rows in self.prepared.set_aside.items()}

    @property
    def rows_used(self) -> int:
        return self.rows - sum(self.set_aside.values())

    @cached_property
    def k_choice(self) -> KChoice | None:
        """The elbow curves of a method with centres, scaled up to all the rows."""
        choice, rows = self.clustering.k_choice, len(self.clustering.labels)
        if self.elbow:
            choice, rows = self.elbow.fit(), len(self.elbow.sample)
        return choice and replace(choice, within=choice.within * (self.rows_used / rows))

    def in_source(self, positions: Ints) -> Ints:
        """Positions in the prepared table as positions in the data that was given."""
        return self.whole.positions[positions] if self.whole else positions

    @property
    def noise_rows(self) -> int:
        if self.whole:
            return self.whole.noise
        return int(np.count_nonzero(self.clustering.labels == NOISE))

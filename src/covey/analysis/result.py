"""All that an analysis found: what the summary, the report and the charts show."""

from dataclasses import dataclass

from covey.analysis.fit import Fit, RunnerUp, Verdict
from covey.analysis.scores import RowScores
from covey.core.arrays import Ints
from covey.measures.choose_k import KChoice
from covey.prepare import Prepared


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
class Result:
    """Every array has an entry for each row that was clustered, and none for one set aside."""

    prepared: Prepared  # the table, and what was done to it
    notes: tuple[str, ...]  # sentences on how the table was read
    clustering: Fit
    levels: tuple[Fit, ...]  # from coarse to fine; `clustering` is one of them
    profiles: tuple[Profile, ...]
    scores: RowScores
    hopkins: float | None
    k_choice: KChoice | None  # the elbow curves
    reasons: tuple[str, ...]  # sentences on why this method and k, and on what was sampled
    runners_up: tuple[RunnerUp, ...]
    warnings: tuple[str, ...]  # what could change the answer
    repeat_command: str  # a shell command, or a Python call if the data was no file
    assign_command: str

    @property
    def verdict(self) -> Verdict:
        assert self.clustering.verdict is not None
        return self.clustering.verdict

    @property
    def source(self) -> str:
        return self.prepared.table.name

    @property
    def geo(self) -> bool:
        return self.prepared.preparation.geo

    @property
    def rows(self) -> int:
        return self.rows_used + sum(self.set_aside.values())

    @property
    def set_aside(self) -> dict[str, int]:
        """How many rows, by reason."""
        if self.prepared.sampling:
            return self.prepared.sampling.set_aside
        return {reason: len(rows) for reason, rows in self.prepared.set_aside.items()}

    @property
    def rows_used(self) -> int:
        return int(self.clustering.sizes.sum()) + self.clustering.noise

    def in_source(self, positions: Ints) -> Ints:
        """Positions in the prepared table as positions in the data that was given."""
        return self.prepared.sampling.positions[positions] if self.prepared.sampling else positions

    @property
    def noise_rows(self) -> int:
        return self.clustering.noise

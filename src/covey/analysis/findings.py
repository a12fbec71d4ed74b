"""All that an analysis found: what the summary, the report and the charts show."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from covey.analysis.clustering import Clustering
from covey.arrays import NOISE, SET_ASIDE, Floats, Ints, Mask

if TYPE_CHECKING:
    import polars as pl

    from covey.analysis.auto import RunnerUp
    from covey.analysis.verdict import Verdict
    from covey.tables.prepare import Decision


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
    """Every array has one entry for each row in `kept`: rows that were set aside are not in it."""

    source: str  # the file's name, or "data"
    table: "pl.DataFrame"  # every row and column, in original units
    kept: Ints  # ascending positions in `table` of the rows that were clustered
    name_column: str | None  # the column of `table` that names its rows
    columns_used: tuple[str, ...]
    columns_left_out: dict[str, str]  # name: reason
    geo: tuple[str, str] | None  # the latitude and longitude columns of `table`
    points: Floats  # the rows as clustered; on a map, unit vectors
    point_columns: tuple[str, ...]
    notes: tuple[str, ...]  # sentences on how the file was read
    decisions: "tuple[Decision, ...]"  # what preparing did

    clustering: Clustering
    profiles: tuple[Profile, ...]
    scores: RowScores
    verdict: "Verdict"
    hopkins: float | None
    reasons: tuple[str, ...]  # sentences on why this method and k, and on what was sampled
    runners_up: "tuple[RunnerUp, ...]"
    warnings: tuple[str, ...]  # what could change the answer

    repeat_command: str  # a shell command, or a Python call if the data was no file
    assign_command: str
    whole: Whole | None = None

    @property
    def rows(self) -> int:
        return self.whole.rows if self.whole else len(self.table)

    @property
    def rows_used(self) -> int:
        return self.rows - sum(self.whole.set_aside.values()) if self.whole else len(self.kept)

    def in_source(self, positions: Ints) -> Ints:
        """Positions in `table` as positions in the data that was given."""
        return self.whole.positions[positions] if self.whole else positions

    @property
    def labels(self) -> Ints:
        """A label for every row of `table`."""
        labels = np.full(len(self.table), SET_ASIDE)
        labels[self.kept] = self.clustering.labels
        return labels

    @property
    def noise_rows(self) -> int:
        if self.whole:
            return self.whole.noise
        return int(np.count_nonzero(self.clustering.labels == NOISE))

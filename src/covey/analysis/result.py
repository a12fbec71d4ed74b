"""The finished record of an analysis. The summary, the report and the charts only present it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from covey.analysis.fit import Fit, Verdict
from covey.core.arrays import Floats, Ints, Mask
from covey.measures.choose_k import KChoice
from covey.prepare.decisions import Decision

# What a column's values mean. A date is held as a year with a fraction, a share is a part of the
# row's total, a flag is 0 or 1, and a scale is a position from 1 among ordered answers.
Kind = Literal["number", "year", "date", "share", "flag", "scale", "category"]
# An outcome was named in --describe, and a used column helped to form the clusters.
Role = Literal["outcome", "used", "other"]

MOST_BANDS = 60  # clusters that get a SilhouetteBand
MOST_FLOWING_CLUSTERS = 20  # clusters that LevelSummary.flows tells apart


class SilhouetteScores(NamedTuple):
    score: float
    error: float  # the standard error of an estimate from a sample; 0 if exact
    values: Floats  # (rows,) 0 for noise; estimates, if there is an error


@dataclass(frozen=True, eq=False)
class RowScores:
    """Each per-row array covers the prepared rows."""

    centres: Floats  # (k, columns) the method's own if it has one for each cluster, or the means
    distances: Floats  # to the cluster's centre, in the user's unit; NaN for noise
    inner_limits: Floats  # (k + 1,) the greatest distance of an inner row; noise reads the last
    inner: Mask
    outlier: Mask
    silhouette: SilhouetteScores | None  # None with fewer than two clusters

    def as_columns(self) -> dict[str, np.ndarray]:
        columns = {"silhouette": self.silhouette.values} if self.silhouette else {}
        return columns | {"distance": self.distances, "inner": self.inner, "outlier": self.outlier}


@dataclass(frozen=True)
class Trait:
    """One way in which a cluster differs from the other rows."""

    column: str
    phrase: str  # "high income", "gender: mostly Female"
    detail: str  # "average 86.0, against 61.5 overall"
    strength: float  # the difference, in about standard deviations; never negative
    used: bool  # whether the column helped to form the clusters


@dataclass(frozen=True)
class ThresholdRule:
    """A few conditions that pick out most of a cluster."""

    text: str  # "income > 68 and spending ≤ 40"
    precision: float  # of the rows that pass, the share in the cluster
    recall: float  # of the cluster's rows, the share that pass


@dataclass(frozen=True)
class Profile:
    """One cluster, described. `centre`, `spread` and `contrast` hold the used number columns."""

    cluster: int
    name: str  # short, and unlike every other cluster's
    size: int | float  # its rows or, under row weights, their total weight
    share: float
    centre: dict[str, float]  # in original units
    spread: dict[str, float]  # standard deviation, in original units
    contrast: dict[str, float]  # standard deviations from the table's mean, as clustered
    traits: tuple[Trait, ...]  # strongest first
    rule: ThresholdRule | None
    typical_rows: tuple[int, ...]  # positions in the table, most typical first
    stability: float | None  # mean Jaccard index under resampling
    silhouette: float | None
    rows: int
    share_of_total: dict[str, float]  # for each column of amounts
    words: tuple[str, ...]  # the keywords of its texts
    typical_texts: tuple[str, ...]
    extent: str | None  # under --geo, how far it reaches


class Movement(NamedTuple):
    """How a cluster differs from the one with its number in an earlier model."""

    distance: float  # between the two centres: in prepared units, or km under --geo
    agreement: float  # the share of its rows that the earlier model also puts in it
    change: str | None = None  # the largest change in words, such as "spend 410 to 520"


class Line(NamedTuple):
    """A row of the profile table: the mean of a column, or the share of one of its categories."""

    column: str
    kind: Kind
    role: Role
    category: str | None = None
    answers: tuple[str, ...] = ()  # of a scale, from low to high


class Curve(NamedTuple):
    """Columns that measure one thing in order, such as the hours of a day."""

    title: str  # what their names have in common; may be empty
    steps: tuple[str, ...]  # the part in which their names differ
    lines: tuple[int, ...]  # their positions in the profile table


@dataclass(frozen=True, eq=False)
class ProfileTable:
    """Every column by cluster: the outcomes, the used columns, and then the others."""

    lines: tuple[Line, ...]
    values: Floats  # (lines, k) NaN where a cluster has only missing values
    spreads: Floats  # (lines, k) standard deviations
    counts: Floats  # (lines, k) the rows that have a value
    overall: Floats  # (lines,) over all rows, noise included
    overall_spreads: Floats
    overall_counts: Floats
    # For each column of amounts, each cluster's share of its total.
    totals: dict[str, Floats] = field(default_factory=dict)
    main_amount: str | None = None  # the one to quote beside a cluster's share of the rows
    curves: tuple[Curve, ...] = ()

    @property
    def differences(self) -> Floats:
        """(lines, k) How many standard deviations each value lies from the overall figure."""
        units = np.where(self.overall_spreads > 0, self.overall_spreads, np.inf)
        return np.nan_to_num((self.values - self.overall[:, None]) / units[:, None])

    @property
    def explained(self) -> Floats:
        """(lines,) The share of each line's variance that lies between the clusters."""
        return (self.counts * self.differences**2).sum(axis=1) / np.maximum(self.overall_counts, 1)


@dataclass(frozen=True, eq=False)
class Axis:
    """A column or a projection, for the rows of a scatter."""

    name: str
    values: Floats  # one for each row; NaN if it is missing
    centres: Floats  # one for each cluster
    kind: Kind = "number"
    categories: tuple[str, ...] = ()  # what the values 1, 2, ... stand for


@dataclass(frozen=True, eq=False)
class Scatter:
    """A sample of the rows, ready to plot. Each array has an entry for each of them."""

    labels: Ints
    row_names: list[str]
    total: int  # the number of rows before sampling
    axes: list[Axis]  # the first two make the default view
    # What the first two axes are. For a map, they are longitude and latitude.
    view: Literal["columns", "components", "layout", "map"] = "columns"
    tooltip_axes: tuple[int, ...] = ()  # the few that say most about a row
    is_jittered: bool = False  # whether equal rows were moved apart so that they can be seen
    is_centred: bool = True  # if not, the axes' centres are the most typical rows
    inner: Mask | None = None
    outlier: Mask | None = None
    memberships: Floats | None = None


class SilhouetteBand(NamedTuple):
    """One cluster's silhouettes."""

    cluster: int
    rows: int
    mean: float
    descending: Floats  # of every row or, in a large cluster, of evenly spaced ranks


@dataclass(frozen=True, eq=False)
class LevelSummary:
    """One of the answers that were compared."""

    fit: Fit
    names: list[str]
    sizes: list[int | float]
    shares: Floats  # (k,)
    stability: float | None  # the mean over its clusters, weighted by size
    # The share of all rows in each pair of clusters, from the previous level's to this one's. Only
    # the first few clusters are told apart. The last entry holds the rest, and the noise.
    flows: Floats | None


@dataclass(frozen=True)
class DataSummary:
    """The table, and what was done to it."""

    source: str
    encoding: str | None
    row_noun: str  # what a row stands for: "row", or "customer" after a roll-up
    rows_used: int
    set_aside: dict[str, int]  # how many rows, by reason
    column_count: int
    columns_used: list[str]
    columns_left_out: dict[str, str]  # with the reason
    downweighted: list[str]  # used columns that showed no structure, and so got no weight
    row_weight: str | None  # the column of weights
    scale: str
    geo: bool
    decisions: list[Decision]

    @property
    def rows(self) -> int:
        return self.rows_used + sum(self.set_aside.values())


@dataclass(frozen=True, eq=False)
class Result:
    """The arrays of `clustering` and `scores` skip the rows that were set aside."""

    data: DataSummary
    clustering: Fit
    scores: RowScores
    levels: tuple[LevelSummary, ...]  # from coarse to fine; one is of `clustering`

    profiles: tuple[Profile, ...]
    table: ProfileTable
    drivers: dict[str, float]  # each used column's part in separating the clusters
    movements: tuple[Movement, ...]  # one for each cluster, under --like
    fitted_centres: list[dict[str, float]] | None  # the method's own, in original units
    typical_names: list[list[str]]  # of each profile's typical rows
    typical_source_rows: list[list[int]]  # their positions in the data, if the table is a sample

    scatter: Scatter
    silhouette_bands: list[SilhouetteBand]
    leaf_names: dict[int, str]  # of the rows that join the dendrogram last
    k_choice: KChoice | None  # the elbow curves
    hopkins: float | None
    inner_factor: float

    reasons: tuple[str, ...]  # sentences on why this method and this k
    warnings: tuple[str, ...]  # what could change the answer
    key_notes: tuple[str, ...]  # what every reader should know, such as that rows were sampled
    reading_notes: tuple[str, ...]
    repeat_command: str  # a shell command, or a Python call if the data was no file
    assign_command: str

    @property
    def verdict(self) -> Verdict:
        assert self.clustering.verdict is not None
        return self.clustering.verdict

    @property
    def level(self) -> LevelSummary:
        """The one that the profiles describe."""
        return next(level for level in self.levels if level.fit is self.clustering)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.key_notes, *self.reading_notes)

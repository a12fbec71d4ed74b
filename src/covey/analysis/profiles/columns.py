"""The rows and columns that clusters are described by."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.analysis.job import Job
from covey.analysis.profiles.formats import DAYS_IN_YEAR
from covey.analysis.result import Kind, Role
from covey.core.arrays import NOISE, Floats, Ints
from covey.core.locks import cached_property
from covey.measures.members import Members
from covey.prepare.feature_info import FeatureInfo
from covey.prepare.preparation import Preparation

_MOST_CATEGORIES = 250
_FIRST_YEAR, _LAST_YEAR = 1800, 2100


class Column(NamedTuple):
    """A column of any kind, as numbers. Categories are numbered from 1, and 0 is any rare one."""

    name: str
    values: pl.Series  # null where the value is missing
    kind: Kind
    role: Role
    categories: tuple[str, ...] = ()

    def read(self, rows: Ints | None = None) -> Floats:
        """With NaN for a missing value."""
        values = self.values if rows is None else self.values.gather(rows)
        return values.to_numpy().astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class DescribedRows:
    """The clustered rows, both as the user knows them and as the method saw them."""

    columns: list[Column]  # the outcomes, the used columns, and then the others
    measurements: list[Column]  # the used number columns, in original units even under shares
    texts: pl.Series | None
    matrix: Floats
    used_names: tuple[str, ...]  # of the columns that the matrix was made from
    sources: Ints  # for each column of the matrix, its index in `used_names`
    feature_names: list[str]  # of the matrix's columns; none for vectors
    geo: bool  # whether `measurements` are latitude and longitude
    table_order: list[str]  # the names of all the table's columns
    has_vectors: bool = False  # whether each row of the matrix is one vector, such as an embedding

    @classmethod
    def of(cls, job: Job) -> "DescribedRows":
        prepared, preparation = job.prepared, job.prepared.preparation
        roles: dict[str, Role] = dict.fromkeys(prepared.columns_used, "used")
        roles |= dict.fromkeys(zero_weight_columns(preparation), "other")
        roles |= dict.fromkeys(prepared.outcomes, "outcome")
        used = measurements = [
            as_column(values, roles[values.name]) for values in prepared.measurements()
        ]
        if preparation.geo:
            used = measurements = [column._replace(kind="number") for column in used]
        elif preparation.scale == "shares":
            totals = pl.DataFrame([column.values for column in used]).sum_horizontal()
            used = [column._replace(values=column.values / totals, kind="share") for column in used]
        rest = [
            as_column(values, roles.get(values.name, "other")) for values in prepared.described()
        ]
        # A worded scale is among the measurements too, as its codes.
        shown = {column.name: column for column in (*used, *rest)}
        names = prepared.table.frame.columns
        indices = {name: index for index, name in enumerate(names)}
        indices |= {name: index for index, name in enumerate(prepared.outcomes)}
        order = ("outcome", "used", "other").index
        columns = sorted(shown.values(), key=lambda c: (order(c.role), indices.get(c.name, 0)))
        matrix = _on_plane(job.space.values) if preparation.geo else job.points
        features = FeatureInfo.of(preparation)
        return cls(
            columns=columns,
            measurements=measurements,
            texts=prepared.texts(),
            matrix=matrix,
            used_names=features.names,
            sources=features.columns,
            feature_names=[] if features.has_vectors else preparation.feature_names,
            has_vectors=features.has_vectors,
            geo=preparation.geo,
            table_order=names,
        )

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def matrix_columns(self) -> dict[str, int]:
        """Where each of the measurements is in the matrix."""
        indices = {self.used_names[n]: index for index, n in enumerate(self.sources.tolist())}
        return {column.name: indices[column.name] for column in self.measurements}

    def only(self, names: list[str]) -> "DescribedRows":
        """With no columns but these. The matrix keeps those that come from them."""
        wanted = set(names)
        is_kept = np.array([name in wanted for name in self.used_names])[self.sources]
        return replace(
            self,
            columns=[column for column in self.columns if column.name in wanted],
            measurements=[column for column in self.measurements if column.name in wanted],
            matrix=self.matrix[:, is_kept],
            sources=self.sources[is_kept],
        )

    def take(self, rows: Ints) -> "DescribedRows":
        """With only these rows, which ascend."""
        if len(rows) == len(self.matrix):
            return self
        # Most measurements are among the columns too, and are gathered only once.
        distinct = {id(column): column for column in (*self.columns, *self.measurements)}
        taken = {key: c._replace(values=c.values.gather(rows)) for key, c in distinct.items()}
        return replace(
            self,
            columns=[taken[id(column)] for column in self.columns],
            measurements=[taken[id(column)] for column in self.measurements],
            texts=None if self.texts is None else self.texts.gather(rows),
            matrix=self.matrix[rows],
        )


@dataclass(frozen=True, eq=False)
class Groups:
    """Which cluster each row is in, and how much it counts."""

    labels: Ints
    k: int
    weights: Floats | None = None

    @cached_property
    def bins(self) -> Ints:
        """The labels counted from 1, so that noise has bin 0."""
        return np.subtract(self.labels, NOISE, dtype=np.int32)

    @cached_property
    def counts(self) -> Ints:
        """(k + 1,) The rows in each bin."""
        return np.bincount(self.bins, minlength=self.k + 1)

    @cached_property
    def totals(self) -> Floats:
        """(k + 1,) The weight in each bin."""
        if self.weights is None:
            return self.counts.astype(np.float64)
        return np.bincount(self.bins, self.weights, self.k + 1).astype(np.float64)

    @cached_property
    def members(self) -> Members:
        return Members.of(self.labels, self.k)

    def sample(self, size: int, least: int) -> tuple[Ints, "Groups"]:
        """The positions of about `size` rows, with `least` from even the smallest cluster.

        Their weights make them stand for all the rows.
        """
        if len(self.labels) <= size:
            return np.arange(len(self.labels)), self
        chances = np.minimum(
            np.maximum(least / np.maximum(self.counts, 1), size / len(self.bins)), 1
        )
        rng, noise = np.random.default_rng(0), np.flatnonzero(self.labels == NOISE)
        strata = [noise, *(self.members[cluster] for cluster in range(self.k))]
        sizes = np.ceil(chances * self.counts).astype(np.int64).clip(max=self.counts)
        drawn = [self._draw(rows, n, rng) for rows, n in zip(strata, sizes, strict=True)]
        rows, weights = map(np.concatenate, zip(*drawn, strict=True))
        order = rows.argsort()
        return rows[order], Groups(self.labels[rows[order]], self.k, weights[order])

    def _draw(self, rows: Ints, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """`size` of the rows, with weights that add up to those of all of them.

        Weighted rows are drawn by priority sampling, since a few may hold most of the weight.
        """
        if self.weights is None:
            return rng.choice(rows, size, replace=False), np.full(size, len(rows) / max(size, 1))
        weights = self.weights[rows]
        if size == len(rows):
            return rows, weights
        priorities = weights / (1 - rng.random(len(rows)))
        order = np.argpartition(-priorities, size)
        estimates = np.maximum(weights[order[:size]], priorities[order[size]])
        return rows[order[:size]], estimates * (weights.sum() / (estimates.sum() or 1))


def zero_weight_columns(preparation: Preparation) -> list[str]:
    """The columns that showed no structure, and so were given a weight of 0."""
    if not preparation.feature_weights:
        return []
    features = FeatureInfo.of(preparation)
    counting = set(features.columns[np.flatnonzero(preparation.feature_weights)].tolist())
    return [name for index, name in enumerate(features.names) if index not in counting]


def as_column(values: pl.Series, role: Role) -> Column:
    """From floats, an Enum of ordered answers, text or dates."""
    name, dtype = values.name, values.dtype
    if dtype.is_float():
        return Column(name, values, _kind_of_numbers(values), role)
    if isinstance(dtype, pl.Enum):
        answers, codes = tuple(dtype.categories), values.to_physical().cast(pl.Int16) + 1
        return Column(name, codes, "scale" if len(answers) > 2 else "category", role, answers)
    if dtype == pl.String:
        counts = values.drop_nulls().rename("value").value_counts()
        common = counts.sort("count", "value", descending=[True, False])["value"][:_MOST_CATEGORIES]
        codes = values.cast(pl.Enum(common), strict=False).to_physical().cast(pl.Int16) + 1
        codes = codes.fill_null(0).set(values.is_null(), None)
        return Column(name, codes, "category", role, tuple(common))
    return Column(name, 1970 + values.to_physical() / DAYS_IN_YEAR, "date", role)


def _kind_of_numbers(values: pl.Series) -> Kind:
    if (values.item(0) or 0) % 1:  # which settles most columns without reading them
        return "number"
    least, most = values.min(), values.max()
    if not isinstance(least, float | int) or not isinstance(most, float | int):
        return "number"
    is_flag = (least, most) == (0, 1)
    if not is_flag and not _FIRST_YEAR <= least <= most <= _LAST_YEAR:
        return "number"
    if (values.to_numpy() % 1 > 0).any():
        return "number"
    return "flag" if is_flag else "year"


def _on_plane(radians: Floats) -> Floats:
    """Latitudes and longitudes in radians, as distances north and east of their middle."""
    latitudes, turns = radians[:, 0], np.exp(1j * radians[:, 1])
    east = np.angle(turns * np.exp(-1j * np.angle(turns.sum())))
    return np.column_stack([latitudes, east * np.cos(latitudes)])

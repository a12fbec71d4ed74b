"""The fitted preparation, which turns any table with the same columns into the same matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from covey.core.arrays import LARGEST_VALUE, Floats, Ints, Mask
from covey.core.errors import CoveyError
from covey.core.locks import cached_property
from covey.core.memory import require_memory
from covey.core.threads import map_blocks
from covey.core.words import count
from covey.files.table import Table, is_default_name, kept_rows, replace_columns
from covey.files.vectors import is_vector
from covey.prepare.columns import as_block
from covey.prepare.features import CategoryFeature, Feature, NumberFeature, VectorFeature
from covey.prepare.imputation import FillColumns, FillGroups
from covey.prepare.missing import rows_beyond
from covey.prepare.privacy import safe_messages
from covey.prepare.scaling import CLIP, Scaling, signed_log, undo_signed_log
from covey.prepare.summary_rows import find_summary_rows
from covey.prepare.vectors import unit_rows

# Reasons to set a row aside, beside those of `summary_rows`.
NO_WEIGHT = "no weight"
NO_MEASUREMENTS = "no measurements"
NO_COORDINATES = "no coordinates"
NO_SHARES = "its values add up to 0"
NO_VECTOR = "no text or vector"

BY_DIRECTION = ("cosine", "correlation")  # the metrics that ignore a row's length
_BLOCK_CELLS = 2**19
_MIN_BLOCK_ROWS = 128
_ADVISED_ROWS = 50_000
_DEGREES = {"latitude": (-90.0, 90.0), "longitude": (-180.0, 360.0)}


@dataclass(frozen=True)
class PreparedRows:
    """A table's rows as they will be clustered, but for those that were set aside."""

    preparation: "Preparation"
    kept: Mask
    set_aside: dict[str, Ints]
    warnings: list[str]
    # The kept rows in original units, with a column for each feature and nulls for missing values.
    originals: pl.DataFrame = field(repr=False)

    @property
    def values(self) -> Floats:
        """The matrix. It is built anew each time, so that only its user holds it."""
        return self.preparation.transform(self.originals)

    def some_scaled(self, most_rows: int = _ADVISED_ROWS) -> tuple[Ints, Floats]:
        """Enough kept rows to give advice on, and their values as `Preparation.scaled` gives."""
        preparation, height = self.preparation, self.originals.height
        size = min(most_rows, _BLOCK_CELLS // len(preparation.layout.owners) + 1)
        positions, some = np.arange(height), self.originals
        if height > size:
            positions = np.sort(np.random.default_rng(0).choice(height, size, replace=False))
            some = some[positions]
        values = preparation.scaled(some)
        return positions, np.where(np.isnan(values), preparation.scaled_fills()[:, None], values)

    def spread(self, per_kept_row: Any, fill: Any) -> np.ndarray:
        """Values for the kept rows laid out over all rows, with `fill` for the others."""
        given = np.asarray(per_kept_row)
        dtype = np.result_type(given, np.min_scalar_type(fill))
        everywhere = np.full((len(self.kept), *given.shape[1:]), fill, dtype)
        everywhere[self.kept] = given
        return everywhere


@dataclass(frozen=True, eq=False)
class MatrixLayout:
    """The features' settings as arrays, with an entry for each column of the matrix."""

    owners: Ints  # the position of the feature that it belongs to
    is_number: Mask
    is_category: Mask
    fills: Floats
    centres: Floats
    spreads: Floats
    log_units: Floats  # 0 where no log is taken
    copies: Floats  # how many copies of it the user's weights ask for

    @classmethod
    def of(cls, features: tuple[Feature, ...], weights: Mapping[str, float]) -> "MatrixLayout":
        scalings = [_scalings(feature) for feature in features]
        owners = np.repeat(np.arange(len(features)), [len(own) for own in scalings])
        figures = [(s.fill, s.centre, s.spread, s.log_unit or 0) for own in scalings for s in own]
        fills, centres, spreads, log_units = np.array(figures, float).T.copy()
        is_number = np.array([feature.is_number for feature in features])[owners]
        is_category = np.array([isinstance(f, CategoryFeature) for f in features])[owners]
        copies = np.array([weights.get(feature.column, 1) for feature in features], float)[owners]
        return cls(owners, is_number, is_category, fills, centres, spreads, log_units, copies)

    @np.errstate(over="ignore")
    def scale(self, block: Floats) -> None:
        """Scale a block with a row for each column of the matrix, in place."""
        if (logged := self.log_units > 0).any():
            block[logged] = signed_log(block[logged], self.log_units[logged, None])
        block -= self.centres[:, None]
        block /= self.spreads[:, None]


@dataclass(frozen=True, eq=False)
class Preparation:
    """`transform` scales and clips, fills missing values, and then applies weights and metric."""

    features: tuple[Feature, ...]
    scale: str
    geo: bool = False
    compared_by: str = "euclidean"  # the metric as the user knows it
    weights: Mapping[str, float] = field(default_factory=dict)  # the user's, by column
    feature_weights: tuple[float, ...] = ()  # a method's, applied last; none means that each is 1
    # Averages of small groups of scaled rows, from which missing values are filled.
    fill_groups: FillGroups | None = field(default=None, repr=False)
    country_column: str | None = None  # in which rows such as "World" are looked for
    # What --exclude and --row-weight named, so that --like can do the same.
    excluded: tuple[str, ...] = ()
    row_weight: str | None = None
    # In a model of format 1, a row needs a number, and an unseen category matches no known one.
    is_format_1: bool = False

    @property
    def metric(self) -> str:
        """Between rows of the matrix. Correlation is the cosine of rows that were centred."""
        if self.geo:
            return "haversine"
        return "cosine" if self.compared_by in BY_DIRECTION else self.compared_by

    @property
    def has_vectors(self) -> bool:
        """Whether the only feature is a vector, or text that becomes one."""
        return isinstance(self.features[0], VectorFeature)

    @property
    def columns(self) -> list[str]:
        return [name for feature in self.features for name in feature.columns]

    @property
    def feature_names(self) -> list[str]:
        """Of the columns of the matrix."""
        return [name for feature in self.features for name in feature.names]

    @cached_property
    def layout(self) -> MatrixLayout:
        return MatrixLayout.of(self.features, self.weights)

    def replay(self, table: Table) -> PreparedRows:
        """Prepare new rows as the fitted ones were."""
        originals, warnings = self.read(table)
        rows = self.select_rows(originals, self.summary_rows(table), warnings)
        rows.warnings.extend(self.typing_error_warnings(rows))
        return rows

    def read(self, table: Table) -> tuple[pl.DataFrame, list[str]]:
        """Every row's features in original units; and warnings."""
        found = self.find_columns(table)
        # What the table had to guess, the fitted file has now settled.
        settled = [text for column in table.ambiguous.values() for text in column.warnings]
        warnings = [warning for warning in table.warnings if warning not in settled]
        columns = []
        for feature in self.features:
            values, more = feature.read(table, found)
            columns.append(
                values if values.name == feature.column else values.alias(feature.column)
            )
            warnings += more
        unused = set(table.frame.columns) - set(found.values())
        return pl.DataFrame(columns), safe_messages(warnings, unused)

    def find_columns(self, table: Table) -> dict[str, str]:
        """The table's own name for each column that is needed."""
        names, wanted = table.frame.columns, self.columns
        if set(wanted) <= set(names):
            return dict(zip(wanted, wanted, strict=True))
        unnamed = all(is_default_name(n) or n == f"x{index}" for index, n in enumerate(names, 1))
        if unnamed and len(names) == len(wanted):
            return dict(zip(wanted, names, strict=True))
        if type(feature := self.features[0]) is VectorFeature:
            # Vectors may come as an array where the fitted ones were a column, or the reverse.
            if unnamed and len(names) == feature.size:
                return dict(zip(names, names, strict=True))
            if feature.components and len(names) == 1 and is_vector(table.frame.dtypes[0]):
                return {names[0]: names[0]}
        return {name: table.find(name) for name in wanted}

    def summary_rows(self, table: Table) -> dict[str, Mask]:
        """The rows that sum up other rows, by reason."""
        if self.has_vectors:
            return {}
        found, known = self.find_columns(table), {}
        for feature in self.features:
            if isinstance(feature, CategoryFeature):
                known[found[feature.column]] = feature.categories
            elif isinstance(feature, NumberFeature) and feature.rating_scale:
                known[found[feature.column]] = feature.rating_scale.labels
        return find_summary_rows(table, self.country_column, known)

    def select_rows(
        self, originals: pl.DataFrame, unwanted: Mapping[str, Mask], warnings: list[str]
    ) -> PreparedRows:
        """Set aside the `unwanted` rows, and those that have nothing to be clustered by."""
        kept = np.ones(originals.height, bool)
        set_aside: dict[str, Ints] = {}
        for reason, rows in {**unwanted, **self._empty_rows(originals)}.items():
            if len(positions := np.flatnonzero(rows & kept)):
                kept[positions], set_aside[reason] = False, positions
        originals = kept_rows(originals, kept) if set_aside else originals
        return PreparedRows(self, kept, set_aside, warnings, originals)

    def typing_errors(self, originals: pl.DataFrame) -> dict[str, Ints]:
        """For each column that has limits, the positions of the values beyond them."""
        numbers = (feature for feature in self.features if isinstance(feature, NumberFeature))
        return {f.column: rows_beyond(originals[f.column], f.limits) for f in numbers if f.limits}

    def without_typing_errors(self, originals: pl.DataFrame) -> pl.DataFrame:
        found = self.typing_errors(originals).items()
        cleaned = [originals[name].clone().scatter(rows, None) for name, rows in found if len(rows)]
        return replace_columns(originals, cleaned)

    def typing_error_warnings(self, rows: PreparedRows) -> list[str]:
        warnings = []
        for name, positions in self.typing_errors(rows.originals).items():
            if len(positions):
                values = rows.originals[name].gather(positions[:3]).to_list()
                numbers = np.flatnonzero(rows.kept)[positions[:3]] + 1
                cells = [f"{v:.12g} in row {n:,}" for v, n in zip(values, numbers, strict=True)]
                more = f" and {len(positions) - 3:,} more" if len(positions) > 3 else ""
                warnings.append(
                    f"{name!r} holds {', '.join(cells)}{more}, far beyond all its other values. "
                    "Such a value is taken for a typing error, and counts as missing."
                )
        return warnings

    def transform(self, originals: pl.DataFrame, *, clip: bool = True) -> Floats:
        """The matrix of rows in original units. No row's result depends on another row.

        Without `clip`, extreme values, typing errors and unseen categories stay as odd as they are.
        """
        height, width = originals.height, len(self.layout.owners)
        dtype = np.dtype(np.float32 if self.has_vectors else np.float64)
        needed = dtype.itemsize * height * width
        require_memory(needed, f"Preparing {count(height, 'row')}", "Use fewer rows or columns.")
        matrix = np.empty((height, width), dtype)
        originals = self.without_typing_errors(originals) if clip else originals

        def fill_block(start: int, stop: int) -> None:
            rows, some = matrix[start:stop], originals.slice(start, stop - start)
            if isinstance(feature := self.features[0], VectorFeature):
                rows[:] = feature.matrix(some.to_series())
            else:
                rows[:] = self.scaled(some, clip=clip).T
                self._fill(rows, clip)
            self.finish(rows)

        map_blocks(fill_block, height, max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // width))
        return matrix

    def scaled(self, originals: pl.DataFrame, *, clip: bool = True) -> Floats:
        """A row for each column of the matrix, scaled and clipped, with NaN for missing values."""
        block = self._numbers(originals, unseen_is_missing=clip and not self.is_format_1)
        self._check_range(block)
        if self.geo:
            return np.radians(block, out=block)
        return self._scale(block, clip)

    def scaled_fills(self, *, clip: bool = True) -> Floats:
        """What a missing value becomes where there are no `fill_groups`."""
        return self._scale(self.layout.fills[:, None].copy(), clip)[:, 0]

    def fill_columns(self) -> FillColumns:
        """What the filling of missing values needs to know of the matrix."""
        layout = self.layout
        is_yes_no = np.array([getattr(each, "kind", "") == "yes/no" for each in self.features])
        is_indicator = layout.is_category | is_yes_no[layout.owners]
        return FillColumns(layout.owners, layout.copies, self.scaled_fills(), is_indicator)

    def transform_centres(self, table: Table) -> Floats:
        """Centres that are given in original units, as rows of the matrix."""
        originals, _ = self.read(table)
        for column in originals:
            if column.has_nulls():
                row = column.is_null().arg_true()[0] + 1
                raise CoveyError(f"Centre {row} in {table.name} has no {column.name!r}.")
        if self.select_rows(originals, {}, []).set_aside:
            raise CoveyError(f"A centre in {table.name} is all zeros, so it cannot be compared.")
        return self.transform(originals)

    def to_original(self, matrix: Floats) -> Floats:
        """Rows of the matrix in original units. Shares and directions have no way back."""
        if self.geo:
            return np.degrees(matrix)
        if self.compared_by in BY_DIRECTION:
            return matrix[..., : len(self.layout.owners)]
        layout, tiny = self.layout, np.finfo(float).tiny
        matrix = matrix / np.maximum(self.feature_weights or 1.0, tiny) / self.multipliers
        values = matrix * layout.spreads + layout.centres
        logged = layout.log_units > 0
        values[..., logged] = undo_signed_log(values[..., logged], layout.log_units[logged])
        return values

    @property
    def multipliers(self) -> Floats:
        """What makes each column of the matrix count as its number of copies."""
        copies = self.layout.copies
        return copies if self.compared_by == "manhattan" else np.sqrt(copies)

    def _numbers(self, originals: pl.DataFrame, unseen_is_missing: bool) -> Floats:
        layout = self.layout
        if not layout.is_category.any():
            return as_block(originals)
        block = np.empty((len(layout.owners), originals.height))
        if (is_plain := ~layout.is_category).any():
            block[is_plain] = as_block(originals[:, layout.owners[is_plain]])
        starts = layout.owners.searchsorted(np.arange(len(self.features)))
        for feature, start in zip(self.features, starts, strict=True):
            if isinstance(feature, CategoryFeature):
                positions = feature.positions(originals[feature.column])
                indicators = block[start : start + len(feature.categories)]
                indicators[:] = np.arange(len(indicators))[:, None] == positions
                indicators[:, positions < 0 if unseen_is_missing else positions == -1] = np.nan
        return block

    def _scale(self, block: Floats, clip: bool) -> Floats:
        self.layout.scale(block)
        limit = CLIP if clip and self.scale == "auto" else LARGEST_VALUE
        return np.clip(block, -limit, limit, out=block)

    def _fill(self, rows: Floats, clip: bool) -> None:
        if not np.isnan(rows.min()):
            return
        if self.fill_groups is None:
            np.copyto(rows, self.scaled_fills(clip=clip), where=np.isnan(rows))
        else:
            lacking = np.flatnonzero(np.isnan(rows).any(axis=1))
            rows[lacking] = self.fill_groups.fill(rows[lacking], self.layout.copies)

    def finish(self, rows: Floats) -> None:
        """The steps that need a complete row, in place."""
        copies, parts = self.layout.copies, np.flatnonzero(self.layout.is_number)
        if self.scale == "shares":
            totals = sum(rows[:, index] for index in parts)
            rows[:, parts] /= np.maximum(totals, np.finfo(float).smallest_subnormal)[:, None]
        if self.compared_by == "correlation":
            rows -= rows[:, :1].copy()  # so that a flat row becomes exactly 0
            rows -= (rows * copies).sum(axis=1, keepdims=True) / copies.sum()
        if self.weights:
            np.clip(rows * self.multipliers, -LARGEST_VALUE, LARGEST_VALUE, out=rows)
        if self.compared_by in BY_DIRECTION:
            unit_rows(rows)
        if self.feature_weights:
            rows *= np.array(self.feature_weights)

    def _empty_rows(self, originals: pl.DataFrame) -> dict[str, Mask]:
        if isinstance(feature := self.features[0], VectorFeature):
            return {NO_VECTOR: self._lack_vectors(feature, originals.to_series())}
        columns = originals.get_columns()
        numbers = [c for c, f in zip(columns, self.features, strict=True) if f.is_number]
        if self.geo:
            return {NO_COORDINATES: np.logical_or(*np.isnan(as_block(originals)))}
        found, needed = {}, (numbers or columns) if self.is_format_1 else columns
        if all(column.has_nulls() for column in needed):
            found[NO_MEASUREMENTS] = _in_every_column(needed, pl.Series.is_null)
        if self.scale == "shares":
            found[NO_SHARES] = _in_every_column(numbers, lambda column: column.fill_null(0) == 0)
        return found

    def _lack_vectors(self, feature: VectorFeature, vectors: pl.Series) -> Mask:
        lacking = np.empty(len(vectors), bool)

        def check_block(start: int, stop: int) -> None:
            rows = feature.matrix(vectors.slice(start, stop - start))
            sizes = np.maximum(rows.max(axis=1), -rows.min(axis=1))
            has_no_direction = (sizes == 0) & (self.compared_by in BY_DIRECTION)
            lacking[start:stop] = ~(sizes <= np.finfo(np.float32).max) | has_no_direction

        map_blocks(check_block, len(vectors), 1 + _BLOCK_CELLS // feature.size)
        return lacking

    def _check_range(self, block: Floats) -> None:
        least, most = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        for index, (axis, (low, high)) in enumerate(_DEGREES.items() if self.geo else ()):
            if least[index] < low or most[index] > high:
                raise CoveyError(
                    f"{self.features[index].column!r} holds "
                    f"{least[index] if least[index] < low else most[index]:g}, but a {axis} lies "
                    f"between {low:g} and {high:g} degrees. --geo takes LAT,LON."
                )
        is_negative_part = (least < 0) & self.layout.is_number & (self.scale == "shares")
        is_too_large = np.fmax(most, -least) > LARGEST_VALUE
        for index in np.flatnonzero(is_negative_part | is_too_large).tolist():
            name = self.features[self.layout.owners[index]].column
            check_magnitude(name, max(least[index], most[index], key=abs))
            raise CoveyError(
                f"{name!r} holds {least[index]:g}, but --scale shares needs amounts of 0 or more. "
                "Leave it out with --describe."
            )


def check_magnitude(column: str, extreme: float) -> None:
    if abs(extreme) > LARGEST_VALUE:
        raise CoveyError(
            f"{column!r} holds {extreme:g}, past the limit of {LARGEST_VALUE:g}. Correct it, or "
            "leave the column out with --exclude."
        )


def _scalings(feature: Any) -> tuple[Scaling, ...]:
    if isinstance(feature, VectorFeature):
        return (Scaling(),) * feature.size
    return feature.scalings if isinstance(feature, CategoryFeature) else (feature.scaling,)


def _in_every_column(columns: list[pl.Series], test: Any) -> Mask:
    """The rows for which `test` holds in every column. It stops as soon as none is left."""
    found = np.ones(len(columns[0]), bool)
    for column in columns:
        found &= test(column).to_numpy()
        if not found.any():
            break
    return found

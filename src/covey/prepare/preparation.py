"""The fitted preparation, which turns any table with the same columns into the same matrix."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from covey.core.arrays import LARGEST_VALUE, Floats, Ints, Mask
from covey.core.errors import CoveyError
from covey.core.memory import require_memory
from covey.core.threads import map_blocks
from covey.core.words import count, quoted
from covey.files.table import Table, is_made_up, kept_rows
from covey.prepare.feature import Feature, as_categories, check_fields, check_saved
from covey.prepare.scaling import CLIP, SCALES, signed_log, undo_signed_log
from covey.prepare.totals import find_totals

TOTAL_ROW = "total row"
NO_MEASUREMENTS = "no measurements"
NO_COORDINATES = "no coordinates"
NO_SHARES = "its values add up to 0"
_BLOCK_CELLS = 2**19
_DEGREES = {"latitude": (-90.0, 90.0), "longitude": (-180.0, 360.0)}


@dataclass(frozen=True)
class PreparedRows:
    """A table's rows as they will be clustered, but for those that were set aside."""

    preparation: "Preparation"
    kept: Mask
    set_aside: dict[str, Ints]
    warnings: list[str]
    # The kept rows in original units, with a column for each feature and nulls for gaps.
    originals: pl.DataFrame = field(repr=False)

    @property
    def values(self) -> Floats:
        """The matrix. It is built anew each time, so that only its user holds it."""
        return self.preparation.transform(self.originals)

    def spread(self, per_kept_row: Any, fill: Any) -> np.ndarray:
        """Values for the kept rows laid out over all rows, with `fill` for the others."""
        given = np.asarray(per_kept_row)
        dtype = np.result_type(given, np.min_scalar_type(fill))
        everywhere = np.full((len(self.kept), *given.shape[1:]), fill, dtype)
        everywhere[self.kept] = given
        return everywhere


@dataclass(frozen=True)
class Preparation:
    features: tuple[Feature, ...]
    scale: str
    geo: bool = False
    feature_weights: tuple[float, ...] = ()  # applied last; none means that each is 1

    @property
    def metric(self) -> str:
        return "haversine" if self.geo else "euclidean"

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def replay(self, table: Table) -> PreparedRows:
        """Prepare new rows as the fitted ones were."""
        originals, warnings = self.read(table)
        return self.apply(originals, find_totals(table), warnings)

    def read(self, table: Table) -> tuple[pl.DataFrame, list[str]]:
        """Every row's features in original units; and warnings."""
        found = self._find_columns(table)
        # What the table had to guess, the fitted file has now settled.
        settled = [text for column in table.unsettled.values() for text in column.warnings]
        warnings = [warning for warning in table.warnings if warning not in settled]
        columns = {}
        for place, feature in enumerate(self.features):
            columns[str(place)], more = feature.read(table, found[feature.column])
            warnings += more
        for name in dict.fromkeys(f.column for f in self.features if f.category is not None):
            known = [feature.category for feature in self.features if feature.column == name]
            cells = as_categories(table.frame[found[name]])
            if new := cells.filter(~cells.is_in(known)).unique(maintain_order=True).to_list():
                warnings.append(f"{name!r} holds {quoted(new)}, which the fitted rows did not.")
        return pl.DataFrame(columns), warnings

    def apply(self, originals: pl.DataFrame, totals: Mask, warnings: list[str]) -> PreparedRows:
        kept, set_aside = self.select_rows(originals, totals)
        return PreparedRows(self, kept, set_aside, warnings, kept_rows(originals, kept))

    def select_rows(self, originals: pl.DataFrame, totals: Mask) -> tuple[Mask, dict[str, Ints]]:
        """Which rows can be clustered, and the others by reason."""
        reasons = {TOTAL_ROW: totals}
        numbers = originals[:, self._number_places() or slice(None)]
        if self.geo:
            reasons[NO_COORDINATES] = _rows_where(numbers, pl.any_horizontal(pl.all().is_null()))
        elif all(column.has_nulls() for column in numbers):
            reasons[NO_MEASUREMENTS] = _rows_where(numbers, pl.all_horizontal(pl.all().is_null()))
        if self.scale == "shares":
            nothing = pl.all_horizontal(pl.all().fill_null(0) == 0)
            reasons[NO_SHARES] = _rows_where(numbers, nothing)
        kept = np.ones(originals.height, bool)
        set_aside: dict[str, Ints] = {}
        for reason, rows in reasons.items():
            if len(positions := np.flatnonzero(rows & kept)):
                kept[positions], set_aside[reason] = False, positions
        return kept, set_aside

    def transform(self, originals: pl.DataFrame, *, clip: bool = True) -> Floats:
        """The matrix of rows in original units. No row's result depends on another row."""
        height, width = originals.shape
        require_memory(8 * height * width, f"Preparing {count(height, 'row')}", "Use fewer.")
        matrix = np.empty((height, width))

        def fill_block(start: int, stop: int) -> None:
            block = np.empty((width, stop - start))
            for values, column in zip(block, columns, strict=True):
                values[:] = column.slice(start, stop - start).to_numpy()
            self._scale(block)
            np.clip(block, -limit, limit, out=block)
            if self.feature_weights:
                block *= np.array(self.feature_weights)[:, None]
            matrix[start:stop] = block.T

        columns = originals.get_columns()
        limit = CLIP if clip and self.scale == "auto" else LARGEST_VALUE
        map_blocks(fill_block, height, max(2048, _BLOCK_CELLS // width))
        return matrix

    def transform_centres(self, table: Table) -> Floats:
        """Centres that are given in original units, as rows of the matrix."""
        originals, _ = self.read(table)
        for feature, column in zip(self.features, originals, strict=True):
            if column.has_nulls():
                row = column.is_null().arg_true()[0] + 1
                raise CoveyError(f"Centre {row} in {table.name} has no {feature.column!r}.")
        if self.select_rows(originals, np.zeros(originals.height, bool))[1]:
            raise CoveyError(f"A centre in {table.name} is all zeros, so it has no shares.")
        return self.transform(originals)

    def to_original(self, matrix: Floats) -> Floats:
        """Rows of the matrix in original units; under `shares`, as shares."""
        if self.geo:
            return np.degrees(matrix)
        scalings = [feature.scaling for feature in self.features]
        matrix = matrix / np.maximum(self.feature_weights or 1.0, np.finfo(float).tiny)
        values = matrix * np.array([s.spread for s in scalings]) + [s.centre for s in scalings]
        for place, scaling in enumerate(scalings):
            if scaling.log_unit is not None:
                values[..., place] = undo_signed_log(values[..., place], scaling.log_unit)
        return values

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "features": [asdict(feature) for feature in self.features]}

    @classmethod
    def from_json(cls, data: Any, version: int = 2) -> "Preparation":
        if version == 1:
            data = {**data, "feature_weights": []}
        check_fields(data, cls)
        listed, scale, geo = data["features"], data["scale"], data["geo"]
        check_saved(isinstance(listed, list) and len(listed) > 0, "features", listed)
        features = tuple(map(Feature.from_json, listed))
        numbers = sum(feature.is_number for feature in features)
        check_saved(scale in SCALES and (scale != "shares" or numbers > 1), "scale", scale)
        check_saved(geo is False or (geo is True and numbers == len(features) == 2), "geo", geo)
        weights = tuple(map(float, data["feature_weights"]))
        check_saved(len(weights) in (0, len(features)), "feature_weights", weights)
        return cls(features, scale, geo, weights)

    def _number_places(self) -> list[int]:
        return [place for place, feature in enumerate(self.features) if feature.is_number]

    def _find_columns(self, table: Table) -> dict[str, str]:
        names, wanted = table.frame.columns, self.columns
        unnamed = all(is_made_up(n) or n == f"x{place}" for place, n in enumerate(names, 1))
        if unnamed and len(names) == len(wanted) and not set(wanted) <= set(names):
            return dict(zip(wanted, names, strict=True))
        return {name: table.find(name) for name in wanted}

    def _scale(self, block: Floats) -> None:
        """Transforms `block`, which has a row for each feature, in place."""
        scalings = [feature.scaling for feature in self.features]
        least = block.min(axis=1)
        for place in np.flatnonzero(np.isnan(least)):
            least[place] = np.nan_to_num(block[place], copy=False, nan=scalings[place].fill).min()
        for extremes in zip(self.features, least, block.max(axis=1), strict=True):
            self._check_range(*extremes)
        if self.geo:
            np.radians(block, out=block)
            return
        if self.scale == "shares":
            parts = self._number_places()
            block[parts] /= sum(block[place] for place in parts)
        with np.errstate(over="ignore"):
            for values, scaling in zip(block, scalings, strict=True):
                if scaling.log_unit is not None:
                    values[:] = signed_log(values, scaling.log_unit)
            block -= [[scaling.centre] for scaling in scalings]
            block /= [[scaling.spread] for scaling in scalings]

    def _check_range(self, feature: Feature, least: float, most: float) -> None:
        if self.geo:
            axis = list(_DEGREES)[feature is self.features[1]]
            low, high = _DEGREES[axis]
            rule = f"a {axis} lies between {low:g} and {high:g} degrees. --geo takes LAT,LON"
        elif self.scale == "shares" and least < 0:
            low, high = 0.0, most
            rule = "--scale shares needs amounts of 0 or more. Leave it out with --exclude"
        else:
            check_magnitude(feature.column, max(least, most, key=abs))
            return
        if least < low or most > high:
            raise CoveyError(
                f"{feature.column!r} holds {least if least < low else most:g}, but {rule}."
            )


def check_magnitude(column: str, extreme: float) -> None:
    if abs(extreme) > LARGEST_VALUE:
        raise CoveyError(
            f"{column!r} holds {extreme:g}, past the limit of {LARGEST_VALUE:g}. Correct it, or "
            "leave the column out with --exclude."
        )


def _rows_where(frame: pl.DataFrame, condition: pl.Expr) -> Mask:
    return frame.select(condition).to_series().to_numpy()

"""Fits a Preparation to the chosen columns."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import cast

import numpy as np
import polars as pl

from covey.core.arrays import Floats, Ints, Mask
from covey.core.errors import CoveyError
from covey.core.threads import limit_threads, map_threads
from covey.files.compounds import find_compound
from covey.files.numbers import is_missing, is_number
from covey.files.table import Table, present_values
from covey.files.words import is_place_name
from covey.prepare.dates import date_format
from covey.prepare.feature import Feature, as_categories
from covey.prepare.gap_codes import gap_code, may_have_gap_code
from covey.prepare.preparation import Preparation, PreparedRows, check_magnitude
from covey.prepare.roles import MOST_CATEGORIES, Kind
from covey.prepare.scaling import CLIP, Scaling, fit_scaling, mean_and_deviation
from covey.prepare.selection import ColumnOptions, Selection, is_constant

# `auto` fits on this many rows, which puts a mean within 0.005 deviations of the whole table's.
_FITTED_ROWS = 50_000
FROM_ALL_ROWS = ("standard", "minmax", "robust")
_GLANCED_VALUES = 500_000


def list_features(
    table: Table, selection: Selection, totals: Mask, options: ColumnOptions
) -> Preparation:
    """How each chosen column is read, not yet how it is scaled."""
    features = []
    for name in selection.used:
        column = table.frame[name]
        form = date_format(column) if selection.roles[name].kind is Kind.DATE else None
        if form is not None and not options.geo:
            features.append(Feature(name, date_format=form))
        elif options.geo or column.dtype.is_numeric() or _is_mostly_numbers(column):
            decimal = "," if name in table.decimal_commas else "."
            code, unit = _gap_code(column, options), table.units.get(name)
            features.append(Feature(name, decimal=decimal, unit=unit, gap_code=code))
        else:
            features += [Feature(name, category=c) for c in _categories(column.filter(~totals))]
    if options.scale == "shares" and sum(feature.is_number for feature in features) < 2:
        raise CoveyError(f"--scale shares needs two columns of numbers, not only {selection.used}.")
    return Preparation(tuple(features), options.scale, options.geo)


def fit_scalings(
    unscaled: Preparation, originals: pl.DataFrame, known: dict[Feature, Scaling] | None = None
) -> Preparation:
    """`originals` holds the rows to fit on, in original units. `known` scalings are kept."""
    if unscaled.geo:
        return unscaled
    columns = dict(zip(unscaled.features, originals, strict=True))

    def fit(feature: Feature) -> Feature:
        if known and feature in known:
            return replace(feature, scaling=known[feature])
        return replace(feature, scaling=_fit_column(feature, columns[feature], unscaled.scale))

    measured = [feature for feature in columns if feature.category is None]
    with limit_threads(1 if originals.height < _FITTED_ROWS else None):
        fitted = dict(zip(measured, map_threads(fit, measured), strict=True))
    if not all(feature.is_number for feature in columns):
        sample = {feature: _sampled(column) for feature, column in columns.items()}
        numbers = {fitted[f]: column for f, column in sample.items() if f.is_number}
        fitted |= _weigh_fairly(sample, _usual_deviation(numbers, unscaled.scale))
    return replace(unscaled, features=tuple(fitted[feature] for feature in columns))


@lru_cache(maxsize=2)
def sample_rows(height: int) -> Ints:
    """All rows, or one at random from each of many equal stretches."""
    if height <= _FITTED_ROWS:
        return np.arange(height)
    places = np.arange(_FITTED_ROWS) + np.random.default_rng(0).random(_FITTED_ROWS)
    return np.minimum(places * (height / _FITTED_ROWS), height - 1).astype(np.int64)


def glance_at(rows: PreparedRows) -> tuple[Ints, Floats]:
    """Some of the kept rows, enough to give advice on, and their part of the matrix."""
    height, width = rows.originals.shape
    positions = sample_rows(height)
    positions = positions[:: math.ceil(len(positions) * width / _GLANCED_VALUES)]
    some = rows.originals if len(positions) == height else rows.originals[positions]
    return positions, rows.preparation.transform(some)


def _sampled(column: pl.Series) -> pl.Series:
    return column if len(column) <= _FITTED_ROWS else column[sample_rows(len(column))]


def _fit_column(feature: Feature, column: pl.Series, scale: str) -> Scaling:
    if scale not in FROM_ALL_ROWS and not is_constant(sample := _sampled(column)):
        column = sample
    values = present_values(column)
    if not len(values):
        raise CoveyError(f"{feature.column!r} has no values that can be read.")
    check_magnitude(feature.column, max(values.min(), values.max(), key=abs))
    if np.ptp(values) < np.finfo(float).tiny * 2**52:
        return Scaling(float(values[0]), 0.0 if scale in ("none", "shares") else float(values[0]))
    return fit_scaling(values, scale, may_log=not is_place_name(feature.column))


def _usual_deviation(numbers: dict[Feature, pl.Series], scale: str) -> float:
    """The root mean square of the measurements' deviations, once they are scaled."""
    if not numbers:
        return 1.0
    frame = pl.DataFrame(list(numbers.values()))
    matrix = Preparation(tuple(numbers), scale).transform(frame)
    deviations = [mean_and_deviation(column)[1] for column in matrix.T]
    return float(np.hypot.reduce(deviations) / np.sqrt(len(deviations))) or 1.0


def _weigh_fairly(sample: dict[Feature, pl.Series], deviation: float) -> dict[Feature, Feature]:
    """Gives a date, or all the categories of a column together, one measurement's variance."""
    shares = {
        f: float(np.mean(present_values(c)))
        for f, c in sample.items()
        if c.count() and not f.is_number
    }
    variances: dict[str, float] = {}
    for feature, share in shares.items():
        variances[feature.column] = variances.get(feature.column, 0) + share * (1 - share)
    fitted = {}
    for feature in (feature for feature in sample if not feature.is_number):
        centre = shares.get(feature, 0.0)
        if feature.category is None:
            spread = mean_and_deviation(present_values(sample[feature]))[1] or 1.0
        else:
            # At full weight, the few rows of a rare category would be as far out as strays.
            spread = float(np.sqrt(max(variances.get(feature.column, 0), 2 / CLIP**2)))
        fitted[feature] = replace(feature, scaling=Scaling(centre, centre, spread / deviation))
    return fitted


def _is_mostly_numbers(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    cells = column.drop_nulls().head(_FITTED_ROWS)
    cells = cells.filter(~is_missing(cells))
    is_numeric = 2 * is_number(cells).sum() > len(cells) or find_compound(cells) is not None
    return is_numeric and cells.n_unique() > 10


def _gap_code(column: pl.Series, options: ColumnOptions) -> float | None:
    if not column.dtype.is_numeric() or options.scale == "none":
        return None
    least, most = (cast(float, end or 0) for end in (column.min(), column.max()))
    return gap_code(present_values(column)) if may_have_gap_code(least, most) else None


def _categories(column: pl.Series) -> list[str]:
    categories = as_categories(column).drop_nulls().unique().sort()
    if len(categories) > MOST_CATEGORIES:
        raise CoveyError(
            f"{column.name!r} is text with {len(categories):,} different values, and at most "
            f"{MOST_CATEGORIES} can be clustered on. Take it out of --columns."
        )
    return categories.to_list()

"""Turns the chosen columns into features, and fits their scalings and the missing values' fills."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from covey.core.arrays import LARGEST_VALUE, Floats, Ints, Mask
from covey.core.errors import CoveyError
from covey.core.words import quoted
from covey.files.compounds import find_compound
from covey.files.numbers import is_missing, is_number
from covey.files.table import Table, is_default_name
from covey.files.words import is_place_name, numbered_series
from covey.prepare.categories import as_categories, in_commonest_spelling
from covey.prepare.columns import extremes, map_sorted
from covey.prepare.dates import date_format
from covey.prepare.features import (
    CategoryFeature,
    DateFeature,
    Feature,
    NumberFeature,
    TextFeature,
    VectorFeature,
)
from covey.prepare.imputation import RowSample, fit_groups
from covey.prepare.missing import Limits, missing_code
from covey.prepare.options import BY_MATCHING, ColumnOptions
from covey.prepare.preparation import BY_DIRECTION, Preparation, check_magnitude
from covey.prepare.privacy import MASK, masked, masked_categories
from covey.prepare.roles import MAX_CATEGORIES, MAX_RATING_RANGE, Kind
from covey.prepare.scaling import Scaling, fit_scalings, mean_and_deviation
from covey.prepare.selection import ColumnSelection

# `auto` fits on this many evenly spaced quantiles of a longer column.
_FITTED_VALUES = 50_000
_WEIGHTED_CELLS = 2_000_000
_MAX_POINT_SIZE = 3  # a list this short is a place or a colour, not a direction
_MANY_COLUMNS = 50
# The mean squared difference between two rows is 2 in a standardised column. Dividing a step of 1
# by this spread gives it the same square.
_STEP_SPREAD = 0.5**0.5


def list_features(
    table: Table, frame: pl.DataFrame, selection: ColumnSelection, options: ColumnOptions
) -> Preparation:
    """How each chosen column is read, not yet how it is scaled. `frame` holds the rows to go by."""
    used, metric = selection.used, options.metric or "euclidean"
    if options.text_model is not None and selection.text not in used:
        raise CoveyError("--text-model needs a column of free text. Name it with --text.")
    if selection.text in used or any(selection.roles[n].kind is Kind.VECTOR for n in used):
        return _vector_preparation(frame, selection, options)
    features = tuple(_feature(table, frame.get_column(n), selection, options) for n in used)
    if options.scale == "shares" and sum(feature.is_number for feature in features) < 2:
        raise CoveyError(f"--scale shares needs two columns of numbers, not only {used}.")
    if metric in BY_DIRECTION and sum(len(feature.names) for feature in features) < 2:
        raise CoveyError(f"--metric {metric} needs two columns or more, not only {used}.")
    is_unscaled = options.scale == "auto" and (
        metric in BY_MATCHING or (metric in BY_DIRECTION and _share_a_unit(frame, features))
    )
    weights = {name: options.weights[name] for name in used if name in options.weights}
    return Preparation(
        features, "none" if is_unscaled else options.scale, options.geo, metric, weights
    )


def number_feature(
    table: Table, column: pl.Series, *, is_as_written: bool = False
) -> NumberFeature:
    """With `is_as_written`, no number is taken for a code that means a missing value."""
    name = column.name
    code = None if is_as_written or not column.dtype.is_numeric() else missing_code(column)
    decimal = "," if name in table.decimal_commas else "."
    return NumberFeature(name, decimal=decimal, unit=table.units.get(name), missing_code=code)


def with_limits(preparation: Preparation, limits: Mapping[str, Limits]) -> Preparation:
    """Values beyond a column's `limits` will count as typing errors."""
    features = (
        replace(f, limits=limits[f.column]) if f.column in limits else f  # type: ignore[call-arg]
        for f in preparation.features
    )
    return replace(preparation, features=tuple(features)) if limits else preparation


def fit_preparation(
    unscaled: Preparation,
    originals: pl.DataFrame,
    row_weights: Floats | None = None,
    known: Mapping[str, Scaling] | None = None,
    sample: RowSample | None = None,
) -> Preparation:
    """Fit to `originals`. If those are only some rows, `known` and `sample` come from them all."""
    if unscaled.geo or unscaled.has_vectors:
        return unscaled
    features = _fit_numbers(unscaled, originals, row_weights, known or {})
    some = (sample or RowSample.of(originals)).with_repeats()
    if others := [feature for feature in features if not feature.is_number]:
        deviation = _usual_deviation(replace(unscaled, features=features), some)
        fitted = {f.column: _fit_other(f, some[f.column], deviation, unscaled) for f in others}
        features = tuple(fitted.get(feature.column, feature) for feature in features)
    preparation = replace(unscaled, features=features, fill_groups=None)
    # A metric that counts matches needs values that real rows have, which no average is.
    if len(features) == 1 or preparation.compared_by in BY_MATCHING:
        return preparation
    groups = fit_groups(preparation.scaled(some).T.copy(), preparation.fill_columns())
    return replace(preparation, fill_groups=groups)


def _feature(
    table: Table, column: pl.Series, selection: ColumnSelection, options: ColumnOptions
) -> Feature:
    name, role = column.name, selection.roles[column.name]
    if options.geo:
        return number_feature(table, column, is_as_written=True)
    if name in selection.rating_scales:
        return NumberFeature(name, rating_scale=selection.rating_scales[name])
    if role.kind is Kind.DATE and (form := date_format(column)):
        return DateFeature(name, form)
    if column.dtype.is_numeric():
        # Only a name such as "region" shows that codes have no order. --columns uses numbers.
        is_code = role.kind is Kind.CATEGORY and not role.is_guess and options.columns is None
        if not is_code or column.n_unique() - column.has_nulls() <= 2:
            return number_feature(table, column, is_as_written=options.scale == "none")
    elif _is_mostly_numbers(column):
        return number_feature(table, column)
    cells = in_commonest_spelling(as_categories(column).drop_nulls())
    categories = masked_categories(cells).unique().sort()
    if len(categories) > MAX_CATEGORIES:
        raise CoveyError(
            f"{name!r} is text with {len(categories):,} different values, and at most "
            f"{MAX_CATEGORIES} can be clustered on. Take it out of --columns, or use --text."
        )
    listed = tuple(categories.filter(categories != MASK)) or (MASK,)
    return CategoryFeature(name, listed, (Scaling(),) * len(listed))


def _is_mostly_numbers(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    cells = column.drop_nulls().head(_FITTED_VALUES)
    if cells.n_unique() <= 10:
        return False
    cells = cells.filter(~is_missing(cells))
    is_numeric = 2 * is_number(cells).sum() > len(cells) or find_compound(cells) is not None
    return is_numeric and cells.n_unique() > 10


def _vector_preparation(
    frame: pl.DataFrame, selection: ColumnSelection, options: ColumnOptions
) -> Preparation:
    used, first = selection.used, frame[selection.used[0]]
    if len(used) > 1 and any(not dtype.is_float() for dtype in frame[used].dtypes):
        raise CoveyError(f"Vectors are clustered on alone, but --columns has {quoted(used)}.")
    if options.scale not in ("auto", "none") or options.weights:
        option = "--weights" if options.weights else f"--scale {options.scale}"
        raise CoveyError(f"Vectors and text are compared as they are, so they take no {option}.")
    feature: VectorFeature
    if first.name == selection.text:
        from covey.prepare.text import fit_text_encoder

        texts = masked(first.drop_nulls().cast(pl.String)).to_list()
        encoder = fit_text_encoder(texts, options.text_model)
        feature = TextFeature(first.name, encoder.size, encoder=encoder)
    elif len(used) > 1:
        feature = VectorFeature(f"{used[0]} to {used[-1]}", len(used), tuple(used))
    else:
        feature = VectorFeature(first.name, first.dtype.size)  # type: ignore[attr-defined]
    is_point = feature.size <= _MAX_POINT_SIZE and not isinstance(feature, TextFeature)
    return Preparation(
        (feature,), "none", compared_by=options.metric or ("euclidean" if is_point else "cosine")
    )


def _share_a_unit(frame: pl.DataFrame, features: tuple[Feature, ...]) -> bool:
    """As the hours of a curve, the genes of a sample, or columns of about one size do."""
    names = [feature.column for feature in features]
    if not all(frame[name].dtype.is_numeric() for name in names):
        return False
    is_unnamed = names[0] == "x1" or is_default_name(names[0])
    is_series = len(numbered_series(names)) == 1 and not is_unnamed
    sizes = [max(map(abs, extremes(frame[name]))) for name in names]
    is_alike = is_series or len(names) >= _MANY_COLUMNS or max(sizes) <= 10 * min(sizes)
    return is_alike and all(feature.is_number for feature in features)


def _fit_numbers(
    unscaled: Preparation,
    originals: pl.DataFrame,
    row_weights: Floats | None,
    known: Mapping[str, Scaling],
) -> tuple[Feature, ...]:
    numbers = [feature for feature in unscaled.features if isinstance(feature, NumberFeature)]
    names = [feature.column for feature in numbers]
    if not names:
        return unscaled.features
    fit = partial(_fit_sorted, names, unscaled.scale)
    if row_weights is None:
        found = map_sorted(fit, originals[names])
    else:
        size = max(len(row_weights), min(_WEIGHTED_CELLS // len(names), 4 * _FITTED_VALUES))
        repeated = (_repeated_by_weight(originals[name], row_weights, size) for name in names)
        found = [fit(np.array([index]), own[None])[0] for index, own in enumerate(repeated)]
    fitted = {
        name: replace(feature, scaling=known.get(name, scaling), kind=kind)
        for name, feature, (scaling, kind) in zip(names, numbers, found, strict=True)
    }
    return tuple(fitted.get(feature.column, feature) for feature in unscaled.features)


def _repeated_by_weight(column: pl.Series, row_weights: Floats, most: int) -> Floats:
    """The sorted values, each as often as its weight says, or in that proportion if not whole."""
    values = column.cast(pl.Float64).to_numpy()
    order = values.argsort()[: column.count()]
    values, weights = values[order], row_weights[order]
    if (weights == np.floor(weights)).all() and weights.sum() <= most:
        return np.repeat(values, weights.astype(np.int64))
    ends = np.cumsum(weights)
    repeated = values[ends.searchsorted((np.arange(most) + 0.5) * (ends[-1] / most))]
    repeated[[0, -1]] = values[[0, -1]]  # so that the range is the column's own
    return repeated


def _fit_sorted(
    names: list[str], scale: str, indices: Ints, ordered: Floats
) -> list[tuple[Scaling, str]]:
    """The scaling and the kind of each column, whose sorted values are a row of `ordered`."""
    if not ordered.shape[1]:
        raise CoveyError(f"{names[indices[0]]!r} has no values that can be read.")
    low, high = ordered[:, 0], ordered[:, -1]
    for row in np.flatnonzero(np.maximum(-low, high) > LARGEST_VALUE).tolist():
        check_magnitude(names[indices[row]], max(low[row], high[row], key=abs))
    varies = high - low >= np.finfo(float).tiny * 2**52
    is_short, is_binary = _short_runs(ordered, varies)
    scalings = [
        Scaling(v, 0.0 if scale in ("none", "shares") else v) for v in low[~varies].tolist()
    ]
    if varies.any():
        # The steps of a rating are taken to be equal, whether it is coded from 0 or from 1.
        rows = np.flatnonzero(varies)

        def may_log(row: int) -> bool:
            return not is_short[rows[row]] and not is_place_name(names[indices[rows[row]]])

        values = ordered if varies.all() else ordered[varies]
        scalings += fit_scalings(_quantiles_to_fit(values, scale), scale, may_log)
    found = dict(zip(np.argsort(varies, kind="stable").tolist(), scalings, strict=True))
    # Standardising a rare answer would make one step of it outweigh a change of category.
    for row in np.flatnonzero(is_short & (scale == "auto")).tolist():
        if is_binary[row]:
            step = float(high[row] - low[row])
            found[row] = Scaling(found[row].fill, float(low[row]), step * _STEP_SPREAD)
        else:
            found[row] = replace(found[row], spread=max(found[row].spread, _STEP_SPREAD))
    kinds = np.where(is_binary, "yes/no", np.where(is_short, "ordinal", "number")).tolist()
    return [(found[row], kind) for row, kind in enumerate(kinds)]


def _short_runs(ordered: Floats, varies: Mask) -> tuple[Mask, Mask]:
    """Which columns hold a short run of whole numbers, as a rating does; and which only two."""
    low, high = ordered[:, 0], ordered[:, -1]
    is_short = varies & (high - low <= MAX_RATING_RANGE) & (low == np.floor(low))
    is_binary, values = is_short.copy(), ordered[is_short]
    is_binary[is_short] = ((values == values[:, :1]) | (values == values[:, -1:])).all(axis=1)
    is_short[is_short] = (values == np.floor(values)).all(axis=1)
    return is_short, is_binary & is_short


def _quantiles_to_fit(ordered: Floats, scale: str) -> Floats:
    if scale != "auto" or (count := ordered.shape[1]) <= _FITTED_VALUES:
        return ordered
    some = ordered[:, ((np.arange(_FITTED_VALUES) + 0.5) * (count / _FITTED_VALUES)).astype(int)]
    return some if (some[:, 0] < some[:, -1]).all() else ordered


def _usual_deviation(preparation: Preparation, rows: pl.DataFrame) -> float:
    """The root mean square of the numbers' deviations, once they are scaled."""
    numbers = tuple(feature for feature in preparation.features if feature.is_number)
    is_known = preparation.scale in ("auto", "standard") or preparation.compared_by in BY_MATCHING
    if is_known or not numbers:
        return 1.0
    matrix = Preparation(numbers, preparation.scale).transform(rows[[f.column for f in numbers]])
    deviations = mean_and_deviation(matrix.T)[1]
    return float(np.hypot.reduce(deviations) / np.sqrt(len(deviations))) or 1.0


def _fit_other(
    feature: Feature, values: pl.Series, deviation: float, preparation: Preparation
) -> Feature:
    """A date, or a change of category, counts as much as one number with this `deviation`."""
    if isinstance(feature, CategoryFeature):
        positions = feature.positions(values)
        counts = np.bincount(positions[positions >= 0], minlength=len(feature.categories))
        shares = counts / max(counts.sum(), 1) * (preparation.compared_by not in BY_MATCHING)
        scalings = (Scaling(share, 0.0, 1 / deviation) for share in shares.tolist())
        return replace(feature, scalings=tuple(scalings))
    assert isinstance(feature, DateFeature)
    days = values.drop_nulls().cast(pl.Float64).to_numpy()
    mean, spread = map(float, mean_and_deviation(days)) if len(days) else (0.0, 0.0)
    return replace(feature, scaling=Scaling(mean, mean, (spread or 1.0) / deviation))

"""The steps of `Preparation.transform`, for one row of the table `t`."""

import math

import numpy as np

from covey.model.sql.syntax import (
    Tables,
    as_days,
    as_number,
    as_text,
    case,
    column,
    is_in,
    joined,
    lowered_forms,
    number,
    step,
    total,
)
from covey.prepare.categories import LONGEST_CODE, by_spelling_key
from covey.prepare.features import CategoryFeature, DateFeature, Feature, NumberFeature
from covey.prepare.preparation import BY_DIRECTION, Preparation
from covey.prepare.ratings import RatingScale
from covey.prepare.scaling import CLIP, Scaling

_FILL_GROUPS = "covey_fill_groups"
_BOOLEANS = {"true": ["True", "TRUE", "1"], "false": ["False", "FALSE", "0"]}


def prepared_row(preparation: Preparation, dialect: str) -> tuple[str, list[str]]:
    """A subquery that has no row if the table's row is set aside; and its point's coordinates."""
    features = preparation.features
    cells = {f"v{n}": _read(feature, dialect) for n, feature in enumerate(features)}
    scaled = [x for n, feature in enumerate(features) for x in _scaled(preparation, feature, n)]
    row = _step_to(scaled, f"FROM {step(cells)} WHERE {_is_kept(preparation)}")
    point = [f"s.x{index}" for index in range(len(scaled))]
    if preparation.geo:
        latitude, longitude = (f"{degrees} * {number(math.pi / 180)}" for degrees in point)
        around = [f"COS({latitude}) * {wave}({longitude})" for wave in ("COS", "SIN")]
        return _step_to([*around, f"SIN({latitude})"], f"FROM {row}"), [*point, "s.x2"]
    if preparation.scale == "auto":
        limits = (">", number(CLIP)), ("<", number(-CLIP))
        clipped = [case([(f"{x} {sign} {c}", c) for sign, c in limits], otherwise=x) for x in point]
        row = _step_to(clipped, f"FROM {row}")
    return _finished(preparation, _filled(preparation, row, point), point), point


def fill_groups_table(preparation: Preparation) -> Tables:
    if (groups := preparation.fill_groups) is None or preparation.geo:
        return {}
    centres = {f"x{index}": values for index, values in enumerate(groups.centres.T)}
    fills = {f"f{index}": values for index, values in enumerate(groups.values.T)}
    return {_FILL_GROUPS: centres | fills}


def _step_to(point: list[str], rest: str, **others: str) -> str:
    return step({f"x{index}": value for index, value in enumerate(point)} | others, rest)


def _read(feature: Feature, dialect: str) -> str:
    cell = column(feature.column)
    if isinstance(feature, DateFeature):
        return as_days(cell, feature.date_format, dialect)
    if isinstance(feature, CategoryFeature):
        return _category_position(cell, feature.categories)
    assert isinstance(feature, NumberFeature)
    if feature.rating_scale is not None:
        value = _answer_code(cell, feature.rating_scale)
    elif feature.kind == "yes/no":  # PostgreSQL casts a Boolean to text, but not to a number
        words = [("'true'", "1"), ("'false'", "0")]
        value = case(words, f"LOWER({as_text(cell)})", as_number(as_text(cell), dialect))
    else:
        value = as_number(cell, dialect)
    code = feature.missing_code
    return value if code is None else f"NULLIF({value}, {number(code)})"


def _category_position(cell: str, categories: tuple[str, ...]) -> str:
    """NULL for a missing value, and -1 for a category that was not seen."""
    value, branches = f"NULLIF({as_text(cell)}, '')", []
    for position, category in enumerate(categories):
        is_number = category.lstrip("-").isdigit()
        forms = [f"{category}.0"] if is_number else _BOOLEANS.get(category, [])
        branches.append((is_in(value, [category, *forms]), str(position)))
    for key, category in by_spelling_key(categories).items():
        is_word = len(key) > LONGEST_CODE
        subject, forms = (f"LOWER({value})", lowered_forms(key)) if is_word else (value, [key])
        forms += [f"{form}." for form in forms]
        branches.append((is_in(subject, forms), str(categories.index(category))))
    return case([*branches, (f"{value} IS NOT NULL", "-1")])


def _answer_code(cell: str, scale: RatingScale) -> str:
    answer = f"LOWER(TRIM(REPLACE(COALESCE(CAST({cell} AS TEXT), ''), '_', ' ')))"
    spellings: dict[int, list[str]] = {}
    for label, code in scale.codes.items():
        if code is not None:
            spellings.setdefault(code, [str(code), f"{code}.0"]).extend(lowered_forms(label))
    return case((is_in(answer, each), number(code)) for code, each in sorted(spellings.items()))


def _is_kept(preparation: Preparation) -> str:
    cells = [f"s.v{n}" for n in range(len(preparation.features))]
    numbers = [cell for cell, f in zip(cells, preparation.features, strict=True) if f.is_number]
    if preparation.scale == "shares":
        return joined([f"{cell} <> 0" for cell in numbers], " OR ")
    needed = (numbers or cells) if preparation.is_format_1 else cells
    operator = " AND " if preparation.geo else " OR "
    return joined([f"{cell} IS NOT NULL" for cell in needed], operator)


def _scaled(preparation: Preparation, feature: Feature, index: int) -> list[str]:
    """The feature's columns of the matrix, with NULL for a missing value."""
    value = f"s.v{index}"
    if isinstance(feature, CategoryFeature):
        is_missing = f"{value} IS NULL" + ("" if preparation.is_format_1 else f" OR {value} < 0")
        return [
            case([(is_missing, "NULL"), (f"{value} = {n}", _at(1, s))], otherwise=_at(0, s))
            for n, s in enumerate(feature.scalings)
        ]
    assert isinstance(feature, NumberFeature | DateFeature)
    if preparation.geo:
        return [value]
    scaling, scaled = feature.scaling, value
    if scaling.log_unit is not None:
        scaled = f"SIGN({value}) * LN(1 + ABS({value}) / {number(scaling.log_unit)})"
    scaled = f"({scaled} - {number(scaling.centre)}) / {number(scaling.spread)}"
    if isinstance(feature, NumberFeature) and feature.limits:
        low, high = map(number, feature.limits)
        scaled = case([(f"{value} BETWEEN {low} AND {high}", scaled)])
    return [scaled]


def _at(indicator: int, scaling: Scaling) -> str:
    return f"CAST({number((indicator - scaling.centre) / scaling.spread)} AS DOUBLE)"


def _filled(preparation: Preparation, row: str, point: list[str]) -> str:
    if preparation.fill_groups is None:
        fills = map(number, preparation.scaled_fills())
        return _step_to(
            [f"COALESCE({x}, {f})" for x, f in zip(point, fills, strict=True)], f"FROM {row}"
        )
    pairs = [(x, f"g.x{index}") for index, x in enumerate(point)]
    squares = [
        f"COALESCE({number(copies)} * (({x} - {g}) * ({x} - {g})), 0)"
        for (x, g), copies in zip(pairs, preparation.layout.copies, strict=True)
    ]
    # A complete row needs no search, so it meets only the first group.
    rest = f"FROM {row} CROSS JOIN {_FILL_GROUPS} AS g WHERE g.n = 0 OR {total(point)} IS NULL"
    rest += f" ORDER BY {total(squares)}, g.n"
    return _step_to([f"COALESCE({x}, g.f{index})" for index, x in enumerate(point)], rest)


def _finished(preparation: Preparation, row: str, point: list[str]) -> str:
    """The steps that need a complete row."""
    layout = preparation.layout

    def with_sum(row: str, terms: list[str], values: list[str]) -> str:
        """The `values`, which may use the sum of the `terms` as s.total."""
        return _step_to(values, f"FROM {_step_to(point, f'FROM {row}', total=total(terms))}")

    def times(factors: np.ndarray) -> list[str]:
        return [f"{x} * {number(factor)}" for x, factor in zip(point, factors, strict=True)]

    if preparation.scale == "shares":
        parts = [x for x, is_part in zip(point, layout.is_number, strict=True) if is_part]
        row = with_sum(
            row, parts, [f"{x} / NULLIF(s.total, 0)" if x in parts else x for x in point]
        )
    if preparation.compared_by == "correlation":
        means = times(layout.copies / layout.copies.sum())
        row = with_sum(row, means, [f"{x} - s.total" for x in point])
    if preparation.weights:
        row = _step_to(times(preparation.multipliers), f"FROM {row}")
    if preparation.compared_by in BY_DIRECTION:
        unit = [f"COALESCE({x} / NULLIF(SQRT(s.total), 0), 0)" for x in point]
        row = with_sum(row, [f"{x} * {x}" for x in point], unit)
    if preparation.feature_weights:
        row = _step_to(times(np.array(preparation.feature_weights)), f"FROM {row}")
    return row

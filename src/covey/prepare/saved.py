"""A Preparation as JSON and arrays, for model.covey. Everything is checked as it is loaded."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from itertools import groupby
from typing import Any

import numpy as np

from covey.core.arrays import LARGEST_VALUE
from covey.core.errors import CoveyError
from covey.files.table import MAX_COLUMNS
from covey.prepare.dates import FORMATS
from covey.prepare.features import (
    NUMBER_KINDS,
    CategoryFeature,
    DateFeature,
    Feature,
    NumberFeature,
    TextFeature,
    VectorFeature,
)
from covey.prepare.imputation import FillGroups
from covey.prepare.options import MAX_WEIGHT, check_table_metric
from covey.prepare.preparation import Preparation
from covey.prepare.ratings import RatingScale
from covey.prepare.scaling import SCALES, Scaling

Arrays = dict[str, np.ndarray]

_TYPES: dict[str, Any] = {
    "number": NumberFeature,
    "date": DateFeature,
    "category": CategoryFeature,
    "vector": VectorFeature,
    "text": TextFeature,
}
_TYPE_NAMES = {kind: name for name, kind in _TYPES.items()}
_ENCODER = "encoder/"
_FORMAT_1_FIELDS = ("column", "scaling", "category", "date_format", "decimal", "unit", "gap_code")


def to_saved(preparation: Preparation) -> tuple[dict[str, Any], Arrays]:
    arrays = {"feature_weights": np.array(preparation.feature_weights, float)}
    if (groups := preparation.fill_groups) is not None:
        arrays |= {"fill_centres": groups.centres, "fill_values": groups.values}
    data = {name: getattr(preparation, name) for name in _SETTINGS}
    data["features"] = [_feature_json(feature, arrays) for feature in preparation.features]
    return data, arrays


def from_saved(data: Any, arrays: Mapping[str, np.ndarray], version: int = 2) -> Preparation:
    if version == 1:
        data = _from_format_1(data)
    _check_keys(data, [*_SETTINGS, "features"], "preparation")
    listed = data["features"]
    check_saved(isinstance(listed, list) and len(listed) > 0, "features", listed)
    weights = arrays.get("feature_weights", np.empty(0))
    check_saved(weights.ndim == 1 and (weights <= MAX_WEIGHT).all(), "feature_weights", weights)
    groups = [arrays[name] for name in ("fill_centres", "fill_values") if name in arrays]
    check_saved(len(groups) != 1, "fill_groups", groups)
    preparation = Preparation(
        tuple(_feature(each, arrays) for each in listed),
        **{name: read(data[name], name) for name, read in _SETTINGS.items()},
        feature_weights=tuple(weights.tolist()),
        fill_groups=FillGroups(*(each.astype(float) for each in groups)) if groups else None,
    )
    _check_agreement(preparation)
    return preparation


def check_fields(data: Any, kind: type) -> None:
    _check_keys(data, [part.name for part in fields(kind)], kind.__name__.lower())


def check_saved(is_valid: Any, name: str, value: Any, record: str = "preparation") -> None:
    if not is_valid:
        raise CoveyError(f"The saved {record} is damaged: its {name} is {repr(value)[:80]}.")


def _check_keys(data: Any, keys: Any, name: str) -> None:
    check_saved(isinstance(data, Mapping) and set(data) == set(keys), name, data)


def _check_agreement(preparation: Preparation) -> None:
    features, scale, groups = preparation.features, preparation.scale, preparation.fill_groups
    names = [feature.column for feature in features]
    check_saved(all(names) and len(set(names)) == len(names), "columns", names)
    has_vectors = any(isinstance(feature, VectorFeature) for feature in features)
    check_saved(not has_vectors or (len(features) == 1 and scale == "none"), "features", names)
    numbers, width = sum(feature.is_number for feature in features), len(preparation.layout.owners)
    check_saved(scale != "shares" or numbers > 1, "scale", scale)
    check_saved(not preparation.geo or numbers == len(features) == 2, "geo", preparation.geo)
    weights = preparation.feature_weights
    check_saved(len(weights) in (0, width) and min(weights, default=0) >= 0, "weights", weights)
    for array in () if groups is None else (groups.centres, groups.values):
        is_valid = array.size and array.shape == (*groups.centres.shape[:1], width)  # type: ignore[union-attr]
        check_saved(is_valid and np.abs(array).max() <= LARGEST_VALUE, "fill_groups", array)


def _feature_json(feature: Feature, arrays: Arrays) -> dict[str, Any]:
    """A field that has its default is left out, which keeps a wide table's model small."""
    kind = type(feature)
    data: dict[str, Any] = {"type": _TYPE_NAMES[kind]}
    for name, value in vars(feature).items():
        if name == "encoder":
            data[name], own = value.to_saved()
            arrays |= {_ENCODER + key: array for key, array in own.items()}
        elif name == "scalings":
            data[name] = [dict(vars(each)) for each in value]
        elif value != getattr(kind, name, ...):
            data[name] = dict(vars(value)) if isinstance(value, Scaling | RatingScale) else value
    return data


def _feature(data: Any, arrays: Mapping[str, np.ndarray]) -> Feature:
    check_saved(isinstance(data, Mapping) and data.get("type") in list(_TYPES), "feature", data)
    kind, given = _TYPES[data["type"]], {name: data[name] for name in data if name != "type"}
    known = kind.__dataclass_fields__.keys() - {"is_number"}
    needed = {name for name in known if not hasattr(kind, name)}
    check_saved(needed <= given.keys() <= known, "feature", data)
    values = {name: _FIELDS[name](given[name], name) for name in given.keys() - {"encoder"}}
    if kind is TextFeature:
        from covey.prepare.text import TextEncoder

        own = {
            key.removeprefix(_ENCODER): arrays[key] for key in arrays if key.startswith(_ENCODER)
        }
        values["encoder"] = TextEncoder.from_saved(given["encoder"], own)
        check_saved(values["encoder"].size == values["size"], "size", values["size"])
    feature = kind(**values)
    if isinstance(feature, CategoryFeature):
        count = len(feature.categories)
        is_valid = 0 < count == len(feature.scalings) == len(set(feature.categories))
        check_saved(is_valid, "categories", feature.categories)
    if isinstance(feature, VectorFeature):
        check_saved(len(set(feature.components)) in (0, feature.size), "size", feature.size)
        check_saved(len(feature.components) in (0, feature.size), "size", feature.size)
    return feature


def _from_format_1(data: Any) -> dict[str, Any]:
    """Format 1 had one kind of feature, and listed a column once for each of its categories."""
    _check_keys(data, ["features", "scale", "geo"], "preparation")
    check_saved(isinstance(data["features"], list), "features", data["features"])
    for old in data["features"]:
        _check_keys(old, _FORMAT_1_FIELDS, "feature")
    features = []
    for column, group in groupby(data["features"], lambda old: old["column"]):
        old, *others = olds = list(group)
        if others or old["category"] is not None:
            new = {"type": "category", "categories": [each["category"] for each in olds]}
            new["scalings"] = [each["scaling"] for each in olds]
        elif old["date_format"] is not None:
            new = {"type": "date"} | {name: old[name] for name in ("date_format", "scaling")}
        else:
            new = {"type": "number", "missing_code": old["gap_code"]}
            new |= {name: old[name] for name in ("scaling", "decimal", "unit")}
        features.append(new | {"column": column})
    added = {"compared_by": "euclidean", "country_column": None, "is_format_1": True}
    return {
        **data,
        **added,
        "weights": {},
        "excluded": [],
        "row_weight": None,
        "features": features,
    }


# Each reader takes a saved value and its name, and returns the value as the records hold it.
Reader = Callable[[Any, str], Any]


def _where(is_valid: Callable[[Any], Any], convert: Callable[[Any], Any] = lambda v: v) -> Reader:
    def read(value: Any, name: str) -> Any:
        check_saved(is_valid(value), name, value)
        return convert(value)

    return read


def _optional(read: Reader) -> Reader:
    return lambda value, name: None if value is None else read(value, name)


def _tuple_of(read: Reader, length: int | None = None) -> Reader:
    def read_all(value: Any, name: str) -> tuple[Any, ...]:
        check_saved(isinstance(value, list | tuple) and length in (None, len(value)), name, value)
        return tuple(read(item, name) for item in value)

    return read_all


def _mapping_of(read: Reader) -> Reader:
    def read_all(value: Any, name: str) -> dict[str, Any]:
        check_saved(isinstance(value, Mapping), name, value)
        return {key: read(item, name) for key, item in value.items()}

    return read_all


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= 4 * LARGEST_VALUE


_text = _where(lambda value: isinstance(value, str))
_flag = _where(lambda value: isinstance(value, bool))
_number = _where(_is_number, float)
_divisor = _where(lambda value: _is_number(value) and value > 0, float)
_code = _optional(_where(lambda value: type(value) is int and 0 <= value <= 100))


def _scaling(data: Any, name: str) -> Scaling:
    check_fields(data, Scaling)
    fill, centre = _number(data["fill"], "fill"), _number(data["centre"], "centre")
    log_unit = _optional(_divisor)(data["log_unit"], "log_unit")
    return Scaling(fill, centre, _divisor(data["spread"], "spread"), log_unit)


def _rating_scale(data: Any, name: str) -> RatingScale:
    check_fields(data, RatingScale)
    codes, labels = _mapping_of(_code)(data["codes"], name), _tuple_of(_text)(data["labels"], name)
    steps = set(codes.values()) - {None}
    check_saved(len(set(labels)) == len(labels) == len(steps) > 0, name, data)
    return RatingScale(codes, labels)


_FIELDS: dict[str, Reader] = {
    "column": _text,
    "scaling": _scaling,
    "kind": _where(lambda value: value in NUMBER_KINDS),
    "decimal": _where(lambda value: value in (".", ",")),
    "unit": _optional(_text),
    "missing_code": _optional(_number),
    "limits": _optional(_tuple_of(_number, 2)),
    "rating_scale": _optional(_rating_scale),
    "date_format": _where(lambda value: value in FORMATS),
    "categories": _tuple_of(_text),
    "scalings": _tuple_of(_scaling),
    "size": _where(lambda value: type(value) is int and 0 < value <= 10 * MAX_COLUMNS),
    "components": _tuple_of(_text),
}
_SETTINGS: dict[str, Reader] = {
    "scale": _where(lambda value: value in SCALES),
    "geo": _flag,
    "compared_by": _where(lambda value: isinstance(value, str), check_table_metric),
    "weights": _mapping_of(_where(lambda value: _is_number(value) and 0 < value <= MAX_WEIGHT)),
    "country_column": _optional(_text),
    "excluded": _tuple_of(_text),
    "row_weight": _optional(_text),
    "is_format_1": _flag,
}

"""The user's options on columns, checked against a table."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import translate
from itertools import combinations

import numpy as np

from covey.core.arrays import LARGEST_VALUE, Floats
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice, check_number
from covey.core.words import quoted
from covey.files.table import Table
from covey.files.words import TOTAL_LABEL
from covey.geometry.metrics import check_metric
from covey.prepare.scaling import SCALES

Names = Iterable[object]

MAX_WEIGHT = 1e6
# The metrics that count the columns in which two rows match.
BY_MATCHING = ("hamming", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")


@dataclass(frozen=True)
class ColumnOptions:
    """Columns are under the table's own names, with ranges and patterns expanded."""

    columns: list[str] | None = None
    describe: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    geo: bool = False
    text: str | None = None
    text_model: str | None = None
    scale: str = "auto"
    metric: str | None = None
    weights: dict[str, float] = field(default_factory=dict)
    row_weight: str | None = None
    # The columns that were named one by one, rather than caught by a range or a pattern.
    spelled_out: frozenset[str] = frozenset()
    default_columns: list[str] | None = None  # those that a roll-up made to be clustered on

    @property
    def withheld(self) -> dict[str, str]:
        """The columns that the options keep from forming the clusters, each with its option."""
        weightless = [name for name, weight in self.weights.items() if weight == 0]
        return {
            **dict.fromkeys(weightless, "--weights"),
            **dict.fromkeys(self.describe, "--describe"),
            **dict.fromkeys([self.row_weight] if self.row_weight else [], "--row-weight"),
            **dict.fromkeys(self.exclude, "--exclude"),
        }


def check_options(
    table: Table,
    columns: Names | None = None,
    describe: Names | None = None,
    exclude: Names | None = None,
    geo: Names | None = None,
    text: str | None = None,
    text_model: str | None = None,
    scale: str = "auto",
    metric: str | None = None,
    weights: Mapping[str, float] | None = None,
    row_weight: str | None = None,
    default_columns: list[str] | None = None,
) -> ColumnOptions:
    check_choice(scale, "scale", SCALES)
    used = None if columns is None else _expand(table, columns)
    if geo is not None:
        used = _geo_columns(table, geo, used, scale, metric, text or weights)
        scale, metric = "none", None
    if text is not None:
        if used is not None and list(used) != [_one_column(table, text, "--text")]:
            raise CoveyError("--text clusters on the text alone, so it cannot take --columns.")
        used = {(text := _one_column(table, text, "--text")): True}
    if used == {}:
        raise CoveyError("--columns is empty. Name at least one column, or leave the option out.")
    metric = None if metric is None else check_table_metric(metric)
    weighted = _check_weights(table, weights or {}, metric)
    weight_column = None if row_weight is None else _one_column(table, row_weight, "--row-weight")
    # From the weakest claim on a column to the strongest.
    claims = {
        "used": used or {},
        "in --describe": _expand(table, describe or ()),
        "the --row-weight": {weight_column: True} if weight_column else {},
        "in --exclude": _expand(table, exclude or ()),
    }
    _resolve_claims(claims)
    options = ColumnOptions(
        None if used is None else list(claims["used"]),
        list(claims["in --describe"]),
        list(claims["in --exclude"]),
        geo is not None,
        text,
        text_model,
        scale,
        metric,
        {name: weight for name, (weight, _) in weighted.items()},
        weight_column,
        frozenset(n for each in [*claims.values(), _named(weighted)] for n in each if each[n]),
        default_columns,
    )
    withheld = options.withheld
    for name, (weight, is_spelled_out) in weighted.items():
        is_unused = name in withheld or (used is not None and name not in claims["used"])
        if weight and is_unused and is_spelled_out:
            raise CoveyError(f"--weights names {name!r}, which the other options leave out.")
    return options


def check_table_metric(metric: str) -> str:
    if not isinstance(metric, str):
        raise CoveyError(f"--metric takes the name of a metric, not {metric!r}.")
    name = own if isinstance(own := check_metric(metric), str) else metric
    if name == "haversine":
        raise CoveyError("For distances on the globe, use --geo LAT,LON in place of --metric.")
    if name == "precomputed":
        raise CoveyError("--metric cannot be precomputed: a table's rows are not distances.")
    return name


def read_row_weights(table: Table, name: str) -> Floats:
    """A weight for every row, with 0 for a missing one."""
    column, rule = table.frame[name], "--row-weight needs numbers of 0 or more"
    words = table.non_numbers[name]["cell"] if name in table.non_numbers else None
    has_words = words is not None and not words.str.contains(TOTAL_LABEL).all()
    if column.count() and (has_words or not column.dtype.is_numeric()):
        raise CoveyError(f"{rule}, but {name!r} holds cells that are not numbers.")
    weights = column.cast(float).fill_null(0).to_numpy()
    if len(wrong := np.flatnonzero((weights < 0) | (weights > LARGEST_VALUE))):
        raise CoveyError(f"{rule}, but {name!r} is {weights[wrong[0]]:g} in row {wrong[0] + 1:,}.")
    if not weights.any():
        raise CoveyError(f"--row-weight needs some weight above 0, but {name!r} has none.")
    return weights


def find_columns(table: Table, items: Names) -> list[str]:
    """The columns that the user means by these names, ranges and patterns."""
    return list(_expand(table, items))


def _expand(table: Table, items: Names) -> dict[str, bool]:
    """The columns that `items` mean, in order, each with whether it was named on its own."""
    found: dict[str, bool] = {}
    for item in items:
        try:
            found[table.find(item)] = True
        except CoveyError:
            if not (matches := _range(table, str(item)) or _pattern(table, str(item))):
                raise
            found |= {name: found.get(name, False) for name in matches}
    return found


def _range(table: Table, item: str) -> list[str]:
    names = table.frame.columns
    for colon in re.finditer(":", item):
        ends = []
        with suppress(CoveyError):
            ends = [table.find(end.strip()) for end in (item[: colon.start()], item[colon.end() :])]
        if ends:
            first, last = map(names.index, ends)
            if first > last:
                raise CoveyError(f"The range {item!r} runs backwards. Write {ends[1]}:{ends[0]}.")
            return names[first : last + 1]
    return []


def _pattern(table: Table, item: str) -> list[str]:
    """Only * and ? are special, since brackets are common in the names of columns."""
    if "*" not in item and "?" not in item:
        return []
    pattern = re.compile(translate(item.replace("[", "[[]")), re.IGNORECASE)
    if matches := [name for name in table.frame.columns if pattern.match(name)]:
        return matches
    if "*" in item:
        names = quoted(table.frame.columns, 12)
        raise CoveyError(f"No column of {table.name} matches {item!r}. Its columns are {names}.")
    return []


def _one_column(table: Table, item: str, option: str) -> str:
    if len(found := list(_expand(table, [item]))) > 1:
        raise CoveyError(f"{option} takes one column, but {item!r} matches {quoted(found)}.")
    return found[0]


def _geo_columns(
    table: Table,
    geo: Names,
    used: dict[str, bool] | None,
    scale: str,
    metric: str | None,
    others: object,
) -> dict[str, bool]:
    place = dict.fromkeys(_expand(table, geo), True)
    if len(place) != 2:
        raise CoveyError(f"--geo takes two columns, latitude then longitude, not {geo!r}.")
    if others or (used is not None and used.keys() != place.keys()):
        raise CoveyError(
            "--geo clusters on place alone, so it takes no --columns, --text or --weights."
        )
    if scale not in ("auto", "none"):
        raise CoveyError(f"--geo measures in kilometres, so it cannot take --scale {scale}.")
    if metric not in (None, "haversine"):
        raise CoveyError(f"--geo measures along the globe, so it cannot take --metric {metric}.")
    return place


def _check_weights(
    table: Table, weights: Mapping[str, float], metric: str | None
) -> dict[str, tuple[float, bool]]:
    """Each column's weight, and whether it was named on its own, which overrides a pattern."""
    if weights and metric in (*BY_MATCHING, "chebyshev"):
        raise CoveyError(f"--weights cannot be used with --metric {metric}.")
    found: dict[str, tuple[float, bool]] = {}
    for item, weight in weights.items():
        if check_number(weight, f"The weight of {item!r} in --weights") > MAX_WEIGHT:
            raise CoveyError(f"The weight of {item!r} is past the limit of {MAX_WEIGHT:,.0f}.")
        for name, is_spelled_out in _expand(table, [item]).items():
            if is_spelled_out or not found.get(name, (1, False))[1]:
                found[name] = float(weight), is_spelled_out
    return found


def _named(weighted: dict[str, tuple[float, bool]]) -> dict[str, bool]:
    return {name: is_spelled_out for name, (_, is_spelled_out) in weighted.items()}


def _resolve_claims(claims: dict[str, dict[str, bool]]) -> None:
    """Where two options take a column, one that names it wins over a pattern; else the stronger."""
    for (first, weaker), (second, stronger) in combinations(claims.items(), 2):
        shared = [name for name in weaker if name in stronger]
        if both := [name for name in shared if weaker[name] and stronger[name]]:
            raise CoveyError(f"{quoted(both)} cannot be both {first} and {second}.")
        for name in shared:
            del (stronger if weaker[name] else weaker)[name]

"""Finds the columns that measure one thing in order, such as the hours of a day."""

import re
from itertools import takewhile

import numpy as np

from covey.analysis.profiles.columns import Column, DescribedRows
from covey.analysis.result import Curve, ProfileTable

_FEWEST_STEPS = 5
_MOST_CURVES = 4
_TESTED_ROWS, _TESTED_COLUMNS = 500, 100
_CALENDAR = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|"
    "oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|mon(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|"
    "thu(?:rs?|rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
)
_STEP = re.compile(rf"\d+(?:\.\d+)?|(?<![a-z])(?:{_CALENDAR})(?![a-z])", re.IGNORECASE)
_TIME = re.compile(
    rf"\d:\d\d|(?<![a-z])(?:h|hr|hour|day|week|wk|month|year|{_CALENDAR})(?![a-z])|\d[시월년时月年]"
    r"|(?<![\da-z])(?:19|20)\d\d(?!\d)",
    re.IGNORECASE,
)
_RANGE_MARK = re.compile(r"\s*(?:~|–|-| to )")


def find_curves(rows: DescribedRows, table: ProfileTable) -> tuple[Curve, ...]:
    """Their names differ only in a number or a month, and either name a time or vary smoothly."""
    families: dict[tuple[str, str], list[int]] = {}
    for index, line in enumerate(table.lines):
        if line.kind in ("number", "share"):
            families.setdefault((_STEP.sub("#", line.column), line.kind), []).append(index)
    positions = {name: index for index, name in enumerate(rows.table_order)}
    curves = []
    for indices in sorted(families.values(), key=len, reverse=True)[:_MOST_CURVES]:
        indices.sort(key=lambda index: positions[table.lines[index].column])
        names = [table.lines[index].column for index in indices]
        if len(names) >= _FEWEST_STEPS and (
            all(map(_TIME.search, names)) or _is_smooth([rows.by_name[name] for name in names])
        ):
            curves.append(Curve(*_split_names(names), tuple(indices)))
    return tuple(sorted(curves, key=lambda curve: curve.lines))


def _is_smooth(columns: list[Column]) -> bool:
    """Whether neighbouring columns are much more alike than distant ones, and share a unit."""
    height = len(columns[0].values)
    sample = np.arange(0, height, 1 + height // _TESTED_ROWS)
    values = np.stack([column.read(sample) for column in columns[:_TESTED_COLUMNS]])
    values = values[:, ~np.isnan(values).any(axis=0)]
    if values.shape[1] < 2:
        return False
    values = values - values.mean(axis=1, keepdims=True)
    near, far = (np.abs(values[lag:] - values[:-lag]).mean() for lag in (1, len(values) // 2))
    return bool(near < 0.6 * far)


def _split_names(names: list[str]) -> tuple[str, tuple[str, ...]]:
    """The words that the names share, and the rest of each. A range is cut to its start."""
    words = [name.replace("_", " ").split() for name in names]
    head = _shared_start(words)
    tail = _shared_start([each[head:][::-1] for each in words])
    steps = [" ".join(each[head : len(each) - tail]) for each in words]
    starts = [_RANGE_MARK.split(step)[0] for step in steps]
    title = " ".join([*words[0][:head], *words[0][len(words[0]) - tail :]])
    for short_steps in (starts, steps):
        if all(short_steps) and len(set(short_steps)) == len(names):
            return title, tuple(short_steps)
    return "", tuple(names)


def _shared_start(lists: list[list[str]]) -> int:
    """How many items all the lists begin with."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))))

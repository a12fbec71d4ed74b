"""Chooses the columns to cluster on, from their roles and the user's options."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.core.arrays import Ints, Mask
from covey.core.errors import CoveyError
from covey.files.table import Table, kept_rows
from covey.prepare.repeats import near_duplicates, total_column
from covey.prepare.roles import (
    MEASUREMENT,
    Kind,
    Role,
    choose_label,
    is_coordinate_name,
    judge_columns,
)

_JUDGED_RUNS, _RUN_ROWS = 40, 500
# Sums such as 0.1 + 0.2 miss 0.3 by this much.
_ROUNDING = 4 * math.ulp(1.0)


@dataclass(frozen=True)
class ColumnOptions:
    """The user's options, with columns under the table's own names."""

    columns: list[str] | None
    exclude: list[str]
    scale: str
    geo: bool


@dataclass(frozen=True)
class Selection:
    used: list[str]
    roles: dict[str, Role]  # of every column
    left_out: dict[str, str]
    idle: set[str]  # empty or constant
    label: str | None

    def unused(self, *kinds: Kind) -> list[str]:
        return [name for name in self.left_out if self.roles[name].kind in kinds]


def find_columns(table: Table, names: Iterable[object]) -> list[str]:
    return list(dict.fromkeys(map(table.find, names)))


def select_columns(table: Table, totals: Mask, options: ColumnOptions) -> Selection:
    frame = kept_rows(table.frame, ~totals)
    sample = _runs_of_rows(frame) if table.runs is None else table.runs
    roles = {c.name: role for c in sample if (role := _idle_role(c, frame[c.name]))}
    idle = set(roles)
    roles |= judge_columns(sample.drop(idle))
    roles = {name: roles[name] for name in frame.columns}
    if options.columns is None:
        open_to_use = [name for name in roles if name not in idle and name not in options.exclude]
        used = _choose(sample, roles, open_to_use, options.scale)
    else:
        used = [name for name in options.columns if options.geo or name not in idle]
    unused = roles.keys() - used
    left_out = {name: role.reason for name, role in roles.items() if name in unused}
    option = "--geo" if options.geo else "--columns"
    left_out |= {name: f"it is not in {option}" for name in left_out if not left_out[name]}
    left_out |= dict.fromkeys(options.exclude, "it is in --exclude")
    if not used:
        names = options.columns or list(left_out)
        reasons = "; ".join(f"{name!r}: {left_out[name]}" for name in names[:8])
        raise CoveyError(
            f"There is no numeric column to cluster on in {table.name} ({reasons}"
            f"{'; ...' if len(names) > 8 else ''}). --columns can name text or code columns."
        )
    spare = {name: roles[name] for name in left_out if name not in options.exclude}
    return Selection(used, roles, left_out, idle, choose_label(sample, spare))


def is_constant(column: pl.Series) -> bool:
    least, most = column.min(), column.max()
    if isinstance(least, float) and isinstance(most, float):
        return most - least <= _ROUNDING * abs(most)
    return least == most


def run_positions(height: int) -> Ints:
    """Rows from all over a table, in runs so that a row number still counts up."""
    if height <= _JUDGED_RUNS * _RUN_ROWS:
        return np.arange(height)
    starts = np.linspace(0, height - _RUN_ROWS, _JUDGED_RUNS).astype(np.int64)
    return np.add.outer(starts, np.arange(_RUN_ROWS)).ravel()


def _runs_of_rows(frame: pl.DataFrame) -> pl.DataFrame:
    positions = run_positions(frame.height)
    return frame if len(positions) == frame.height else frame[positions]


def _idle_role(sample: pl.Series, column: pl.Series) -> Role | None:
    if not is_constant(sample) or not is_constant(column):
        return None
    if column.dtype == pl.String and 0 < column.null_count() < len(column):
        return Role(Kind.UNUSABLE, "it holds only one value")
    return Role(Kind.UNUSABLE, "it is constant" if column.count() else "it is empty")


def _choose(
    sample: pl.DataFrame, roles: dict[str, Role], names: list[str], scale: str
) -> list[str]:
    """The measurements among `names`. `roles` is brought in line with the choice."""

    def measurements() -> list[str]:
        return [name for name in names if roles[name].kind is Kind.MEASUREMENT]

    guessed = [name for name in names if roles[name].is_guess]
    coordinates = [name for name in guessed if is_coordinate_name(name)]
    if scale == "none" or len(measurements()) < 2:
        roles.update(dict.fromkeys(coordinates, MEASUREMENT))
    if not measurements():
        answers = [name for name in guessed if roles[name].kind is not Kind.IDENTIFIER]
        roles.update(dict.fromkeys(answers or guessed, MEASUREMENT))
    if scale == "shares":
        roles.update(total_column(sample.select(measurements())))
    elif scale != "none" or not all(map(is_coordinate_name, measurements())):
        roles.update(near_duplicates(sample.select(measurements())))
    return measurements()

"""Compares a batch with the labelled rows of an earlier run, matched by their ID."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from covey.core.errors import CoveyError
from covey.files.table import Table
from covey.files.words import is_id_name

_CLUSTER_COLUMN = re.compile(r"cluster(_\d+)?")
_LEAST_DISTINCT = 0.9  # of a column's values, for its repeats to be faults in an ID


class Move(NamedTuple):
    before: int
    after: int
    rows: int


@dataclass(frozen=True)
class Changes:
    id_column: str
    stayed: int
    moves: list[Move]  # most rows first
    new: list[str]  # the IDs of rows that are not in the earlier file
    left: list[str]  # and of those that are only there

    def summary(self) -> dict[str, object]:
        return {
            "id_column": self.id_column,
            "stayed": self.stayed,
            "moved": sum(move.rows for move in self.moves),
            "new": len(self.new),
            "left": len(self.left),
            "moves": [{"from": m.before, "to": m.after, "rows": m.rows} for m in self.moves],
            "new_ids": self.new,
            "left_ids": self.left,
        }


@dataclass(frozen=True, eq=False)
class Previous:
    """The earlier cluster of each row of a batch."""

    id_column: str
    clusters: pl.Series  # null for a row that is new, or that was set aside
    new: list[str]
    left: list[str]

    @classmethod
    def match(cls, table: Table, earlier: Table, measured: list[str], k: int) -> "Previous":
        """`measured` names the columns that were clustered on, none of which is an ID."""
        cluster_column = _find_cluster_column(earlier, k)
        own_columns = earlier.frame.columns[: earlier.frame.get_column_index(cluster_column)]
        column = _find_id_column(table, earlier, [n for n in own_columns if n not in measured])
        now, then = _comparable_ids(table, earlier, column)
        labelled = earlier.frame.select(id=then, previous_cluster=pl.col(cluster_column).cast(int))
        joined = now.to_frame("id").join(labelled, "id", how="left", maintain_order="left")
        return cls(column, joined["previous_cluster"], _only_in(now, then), _only_in(then, now))

    def changes(self, clusters: pl.Series) -> Changes:
        pairs = pl.DataFrame({"before": self.clusters, "after": clusters}).drop_nulls()
        moved = pairs.filter(pl.col("before") != pl.col("after"))
        counts = moved.group_by("before", "after").len()
        ordered = counts.sort("len", "before", "after", descending=[True, False, False])
        moves = [Move(*row) for row in ordered.iter_rows()]
        return Changes(self.id_column, pairs.height - moved.height, moves, self.new, self.left)


def _find_cluster_column(earlier: Table, k: int) -> str:
    """The last, since Covey's own takes a suffix if the input had a column of that name."""
    names = [name for name in earlier.frame.columns if _CLUSTER_COLUMN.fullmatch(name)]
    if not names or not earlier.frame[names[-1]].dtype.is_numeric():
        raise CoveyError(
            f"--previous takes labelled rows that Covey wrote, but {earlier.name} has no 'cluster' "
            "column of numbers."
        )
    if (strange := earlier.frame.filter(~pl.col(names[-1]).is_between(-1, k - 1))).height:
        raise CoveyError(
            f"{earlier.name} has a cluster {strange[names[-1]][0]}, but this model's are 0 to "
            f"{k - 1}. Give --previous a file from this model, or from one that --like refitted."
        )
    return names[-1]


def _find_id_column(table: Table, earlier: Table, names: list[str]) -> str:
    """Of the shared columns that tell rows apart, one named as an ID, or else one of text."""
    ranked = []
    for name in names:
        try:
            now, then = _comparable_ids(table, earlier, name)
        except CoveyError:
            continue
        now, then = now.drop_nulls(), then.drop_nulls()
        is_distinct = all(0 < _LEAST_DISTINCT * len(ids) <= ids.n_unique() for ids in (now, then))
        is_row_number = bool(re.search(r"\b(row|index|unnamed|column_\d)", name.lower()))
        is_text = earlier.frame[name].dtype == pl.String
        if is_distinct and not is_row_number and (is_id_name(name) or is_text):
            shared = len(now) - len(_only_in(now, then))
            ranked.append(((shared > 0, is_id_name(name), shared), name, now, then))
    if not ranked:
        raise CoveyError(
            f"--previous matches rows by their ID, but {table.name} and {earlier.name} share no ID "
            "column whose values tell the rows apart."
        )
    _, name, now, then = max(ranked, key=lambda candidate: candidate[0])
    for ids, source in ((now, table), (then, earlier)):
        if len(repeated := ids.filter(ids.is_duplicated())):
            raise CoveyError(
                f"--previous matches rows by {name!r}, but {repeated[0]!r} stands more than once "
                f"in {source.name}. Keep one row for each ID."
            )
    return name


def _comparable_ids(table: Table, earlier: Table, name: str) -> tuple[pl.Series, pl.Series]:
    """Both tables' IDs as text, spelled alike."""
    columns = table.frame[table.find(name)], earlier.frame[name]
    if any(column.dtype.is_nested() for column in columns):
        raise CoveyError(f"{name!r} holds lists.")
    # An apostrophe guards what a spreadsheet would run, and a spreadsheet drops leading zeros.
    padding = r"^0+\B|\.0$" if any(column.dtype.is_numeric() for column in columns) else "^'"
    now, then = (c.cast(pl.String).str.strip_chars().str.replace_all(padding, "") for c in columns)
    return now, then


def _only_in(ids: pl.Series, others: pl.Series) -> list[str]:
    rest = ids.drop_nulls().to_frame("id").join(others.to_frame("id"), "id", how="anti")
    return rest["id"].sort().to_list()

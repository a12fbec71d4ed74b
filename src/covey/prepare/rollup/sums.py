"""Carries out a roll-up, in two steps.

`sum_partition` reduces one partition to a row for each of its customers, and `merge_partitions`
joins those rows. Each lists its orders' codes, so an order in two partitions counts once.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import polars as pl

from covey.core.arrays import Ints
from covey.core.errors import CoveyError
from covey.core.words import quoted
from covey.files.numbers import read_numbers
from covey.files.table import Table
from covey.prepare.categories import in_known_spelling
from covey.prepare.rollup import vocabulary as names
from covey.prepare.rollup.lines import (
    as_codes,
    as_days,
    as_keys,
    has_value,
    is_cancelled,
    is_no_customer,
    read_keys,
)
from covey.prepare.rollup.messages import (
    as_date,
    check_log,
    count_notes,
    decision_notes,
    log_warnings,
)
from covey.prepare.rollup.rollup import RollUp

# Sums differ in their last digits with the order of the lines, which partitions and threads change.
_DIGITS = 12
_ATTRIBUTES = "^attribute .*$"
# Dates are taken for typing errors if they lie so many days after the rest, and are the last of at
# most this share of the customers.
ISOLATED_DAYS, ISOLATED_SHARE, MIN_ISOLATING_CUSTOMERS = 365, 0.01, 20


def sum_partition(rollup: RollUp, table: Table) -> pl.DataFrame:
    """A row of sums for each customer in one partition of the log."""
    lines = _lines(rollup, table)
    amount, cancelled = pl.col("amount"), pl.col("cancelled")
    counts = pl.col("counts")  # whether the line is neither cancelled nor a return
    day = pl.when(counts).then("day")
    order = pl.struct("order", "amount") if rollup.amount_is_per_order else pl.col("order")
    sums = {
        "lines": pl.lit(1, pl.Int64),
        "counted": counts,
        "cancelled": cancelled,
        "undated": pl.col("day").is_null(),
        "unread": pl.col("unread"),
        "priced": counts & amount.is_not_null(),
        "negatives": amount < 0,
        "gross": pl.when(~cancelled).then(amount.clip(lower_bound=0)),
        "negative": -amount.clip(upper_bound=0),
    }
    weight = pl.when(counts).then(amount if rollup.shares_are_of_amount else 1.0)
    for number, (_, *values) in enumerate(rollup.mixes):
        if (mix := f"mix {number}") in lines:
            sums |= {f"{mix} {v}": pl.when(pl.col(mix) == v).then(weight) for v in values}
    for name in (name for name in lines.columns if name.startswith(("total ", "mean "))):
        sums[name] = pl.when(~cancelled).then(name)
        sums[f"count of {name}"] = ~cancelled & pl.col(name).is_not_null()
    attributes = pl.col(_ATTRIBUTES).drop_nulls().first()
    grouped = (
        lines.lazy()
        .with_columns(**sums, first=day, last=day)
        .group_by("key")
        .agg(
            pl.col(list(sums)).sum().cast(pl.Float64),
            pl.min("first"),
            pl.max("last"),
            attributes,
        )
    )
    orders = (
        lines.lazy()
        .filter(counts & rollup.groups_lines_into_orders)
        .group_by("key")
        .agg(orders=order.unique())
    )
    return grouped.join(orders, "key", "left", nulls_equal=True).collect()


def _lines(rollup: RollUp, table: Table) -> pl.DataFrame:
    def column(name: str) -> pl.Series:
        return table.frame[table.find(name)]

    if absent := [name for name in rollup.log_columns if not table.has(name)]:
        raise CoveyError(
            f"Each {rollup.entity}'s row is made from a log with the columns "
            f"{quoted(rollup.log_columns, 12)}, and {table.name} lacks {quoted(absent)}."
        )
    dates = column(rollup.date)
    days = as_days(dates, rollup.date_format)
    orders = as_codes(read_keys(table, rollup.order) if rollup.order else dates)
    if orders.has_nulls():
        orders = orders.fill_null(as_codes(dates)).fill_null(0)
    amounts = _amounts(rollup, table)
    cancelled = pl.Series(np.zeros(len(days), bool))
    for name in rollup.cancelled_by:
        # A cancellation with a negative amount reverses an earlier line, as a return does.
        cancelled |= is_cancelled(column(name)) & ~(amounts < 0).fill_null(False)
    is_return = (amounts < 0).fill_null(False) & (not rollup.is_account)
    lines = {
        "key": read_keys(table, rollup.key),
        "day": days,
        "unread": days.is_null() & dates.is_not_null(),
        "order": orders,
        "amount": amounts,
        "cancelled": cancelled,
        "counts": ~(cancelled | is_return),
    }
    for number, (name, *categories) in enumerate(rollup.mixes):
        if table.has(name):
            cells = as_keys(column(name)).cast(pl.String)
            lines[f"mix {number}"], _ = in_known_spelling(cells, categories)
    lines |= {f"total {n}": _numbers(rollup, table, n) for n in filter(table.has, rollup.totals)}
    lines |= {f"mean {n}": _numbers(rollup, table, n) for n in filter(table.has, rollup.means)}
    lines |= {f"attribute {n}": column(n) for n in filter(table.has, rollup.attributes)}
    return pl.DataFrame(lines)


def _amounts(rollup: RollUp, table: Table) -> pl.Series:
    """Negative for a return, or for money going out."""
    if rollup.amount is None:
        return pl.Series(dtype=pl.Float64).clear(table.frame.height)
    amounts = _numbers(rollup, table, rollup.amount)
    if rollup.quantity:
        quantities = _numbers(rollup, table, rollup.quantity)
        # Some logs put the minus sign of a return on both the price and the quantity.
        amounts = quantities * amounts.abs().zip_with(quantities < 0, amounts)
    if rollup.discount:
        amounts = amounts * (1 - _numbers(rollup, table, rollup.discount).fill_null(0))
    if rollup.outflow:
        amounts = amounts.fill_null(0) - _numbers(rollup, table, rollup.outflow).abs().fill_null(0)
    if rollup.line_type:
        types = table.frame[table.find(rollup.line_type)]
        is_out = has_value(types, names.MONEY_OUT if rollup.is_account else names.REFUND)
        amounts = (-amounts.abs()).zip_with(is_out, amounts)
    return amounts


def _numbers(rollup: RollUp, table: Table, name: str) -> pl.Series:
    """If a later log's decimal mark is ambiguous, as in 1.234, the first log's is used."""
    name = table.find(name)
    cells = table.ambiguous[name].cells if name in table.ambiguous else table.frame[name]
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64)
    reading = read_numbers(cells)
    return reading.values(reading.mark or rollup.decimal)


def merge_partitions(rollup: RollUp, partials: Iterable[pl.DataFrame]) -> Table:
    """A row for each customer who has an order, sorted by the key, which comes first."""
    merged = _merge(rollup, list(partials))
    is_missing = is_no_customer(merged["key"], rollup.zero_is_missing)
    known = merged.filter(~is_missing)
    sums = known.filter(pl.col("frequency") > 0).sort("key")
    check_log(rollup, known, sums)
    end, warnings = _end_of_log(rollup, sums["last"])
    named = rollup.result_names()
    values = _values(rollup, sums, end)
    frame = sums.select(value.alias(named[short]) for short, value in values.items())
    notes = count_notes(rollup, merged.filter(is_missing), known, sums, end)
    return Table(
        frame,
        partial(iter, [frame]),
        name=f"the table of {rollup.entity}s",
        notes=(notes[0], *decision_notes(rollup), *notes[1:]),
        warnings=(*warnings, *log_warnings(rollup, known)),
    )


def _merge(rollup: RollUp, partials: list[pl.DataFrame]) -> pl.DataFrame:
    merged = pl.concat(partials, how="diagonal_relaxed")
    if len(partials) > 1:
        others = pl.exclude("key", "first", "last", "orders", _ATTRIBUTES)
        attributes = pl.col(_ATTRIBUTES).drop_nulls().first()
        listed = merged.select("key", "orders").explode("orders").drop_nulls("orders")
        merged = merged.group_by("key").agg(
            others.sum(), pl.min("first"), pl.max("last"), attributes
        )
        listed = listed.group_by("key").agg(pl.col("orders").unique())
        merged = merged.join(listed, "key", "left", nulls_equal=True)
    orders = pl.col("orders")
    if rollup.amount_is_per_order:
        field = pl.element().struct.field
        return merged.with_columns(
            frequency=orders.list.eval(field("order")).list.n_unique(),
            gross=orders.list.eval(field("amount")).list.sum(),
        )
    return merged.with_columns(
        frequency=orders.list.len() if rollup.groups_lines_into_orders else "counted"
    )


def _values(rollup: RollUp, sums: pl.DataFrame, end: int) -> dict[str, pl.Expr]:
    """The columns of the result, but for those whose source a later log lacks."""

    def rounded(value: pl.Expr) -> pl.Expr:
        return value.fill_nan(None).round_sig_figs(_DIGITS)

    gross = rounded(pl.when(pl.col("priced") > 0).then("gross"))
    negative = rounded(pl.col("negative"))
    moved = gross + negative if rollup.is_account else gross - negative
    values = {
        "key": pl.col("key"),
        "recency": (end - pl.col("last")).clip(lower_bound=0).cast(pl.Int64),
        "frequency": pl.col("frequency").cast(pl.Int64),
        "gross": gross,
        "negative": negative,
        "net": rounded(moved),
        "mean": rounded(moved / pl.col("frequency")),
        "tenure": (end - pl.col("first")).clip(lower_bound=0).cast(pl.Int64),
        "returned": rounded((negative / gross).clip(upper_bound=1)),
        "cancelled share": pl.col("cancelled") / pl.col("lines"),
    }
    whole = pl.col("gross" if rollup.shares_are_of_amount else "counted")
    for name in sums.columns:
        if name.startswith("mix "):
            values[name] = rounded(pl.col(name) / whole)
        elif name.startswith("total "):
            values[name] = rounded(pl.when(pl.col(f"count of {name}") > 0).then(name))
        elif name.startswith("mean "):
            values[name] = rounded(pl.col(name) / pl.col(f"count of {name}"))
        elif name.startswith("attribute "):
            values[name] = pl.col(name)
    return {short: values[short] for short in rollup.result_names() if short in values}


def _end_of_log(rollup: RollUp, last_days: pl.Series) -> tuple[int, list[str]]:
    """The day from which days are counted back. A mistyped year must not move it."""
    days = np.sort(last_days.drop_nulls().to_numpy())
    latest = (
        days[-2 - int(ISOLATED_SHARE * len(days)) :]
        if len(days) >= MIN_ISOLATING_CUSTOMERS
        else days[-1:]
    )
    jumps = np.flatnonzero(np.diff(latest) > ISOLATED_DAYS)
    if not len(jumps):
        return int(days[-1]), []
    end = int(latest[jumps[0]])
    return end, [
        f"In {rollup.date!r}, dates as late as {as_date(days[-1])} lie over a year after the "
        f"others. They were taken as {as_date(end)}."
    ]


def entity_rows(rollup: RollUp, table: Table, entities: Table) -> Ints:
    """For each line of a partition, its row in the finished table, or -1 if it has none."""
    keys, known = read_keys(table, rollup.key), entities.frame.to_series()
    if keys.dtype != known.dtype:
        keys, known = keys.cast(pl.String), known.cast(pl.String)
    rows = pl.int_range(len(known), eager=True)
    return keys.replace_strict(known, rows, default=-1, return_dtype=pl.Int64).to_numpy()

"""The record of how a log is rolled up, and the two steps that carry it out.

`partial` reduces one partition to a row for each of its customers, and `finish` merges those rows.
Each row lists its orders' codes, so an order whose lines lie in two partitions counts once.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covey.core.arrays import Ints
from covey.core.errors import CoveyError
from covey.core.words import count, quoted
from covey.files.numbers import read_numbers
from covey.files.table import Table, unique_names
from covey.prepare.dates import FORMATS
from covey.prepare.rollup import vocabulary as names
from covey.prepare.rollup.lines import (
    UNIX_FORMATS,
    as_codes,
    as_days,
    as_keys,
    has_value,
    is_cancelled,
    is_no_customer,
    read_keys,
)

# Sums differ in their last digits with the order of the lines, which partitions and threads change.
_DIGITS = 12
_ATTRIBUTES = "^attribute .*$"
_MAX_UNREAD_DATES = 0.2
ISOLATED_DAYS, ISOLATED_SHARE, MIN_ISOLATING_CUSTOMERS = 365, 0.01, 20


@dataclass(frozen=True)
class RollUp:
    """Which columns of a log say what. Fields that name a column are None if there is none."""

    key: str
    date: str
    date_format: str
    order: str | None = None
    amount: str | None = None
    # A line's amount is `amount` times `quantity` times one minus `discount`, less `outflow`.
    quantity: str | None = None
    discount: str | None = None
    outflow: str | None = None
    line_type: str | None = None  # marks refunds or withdrawals whose amounts have no minus sign
    cancelled_by: tuple[str, ...] = ()
    currency: str | None = None  # only if it has several values
    amount_is_per_order: bool = False  # each of an order's lines repeats the order's total
    is_account: bool = False  # negative amounts are money going out, not returns
    zero_is_missing: bool = False  # the key 0 stands for no customer
    decimal: str = "."
    entity: str = "customer"
    event: str = "order"
    # The remaining columns only describe the segments.
    mixes: tuple[tuple[str, ...], ...] = ()  # each a column's name, followed by its categories
    totals: tuple[str, ...] = ()
    means: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()  # the same on all of a customer's lines

    @property
    def log_columns(self) -> list[str]:
        """The columns that a later log must have."""
        needed = (self.key, self.date, self.order, self.amount, self.quantity, self.discount)
        return [
            name for name in (*needed, self.outflow, self.line_type, *self.cancelled_by) if name
        ]

    @property
    def cluster_columns(self) -> list[str]:
        """Recency, frequency, value and tenure, which should form the clusters."""
        return list(self._names().values())[1 : 1 + len(self._measures())]

    def made_from(self, column: str) -> list[str]:
        """The columns of the result that stand for a column of the log."""
        parts = {f"{kind} {column}" for kind in ("total", "mean", "attribute")}
        for number, (name, *values) in enumerate(self.mixes):
            parts |= {f"mix {number} {value}" for value in values if name == column}
        measures = {self.key: {"key"}, self.date: {"recency", "tenure"}, self.order: {"frequency"}}
        measures[self.amount] = {"net", "mean", "gross", "negative"}
        parts |= measures.get(column, set())
        return [name for part, name in self._names().items() if part in parts]

    def without(self, columns: Collection[str]) -> "RollUp":
        """With nothing that describes the segments by these columns of the log."""
        mixes = tuple(mix for mix in self.mixes if mix[0] not in columns)
        totals, means, attributes = (
            tuple(name for name in names if name not in columns)
            for names in (self.totals, self.means, self.attributes)
        )
        return replace(self, mixes=mixes, totals=totals, means=means, attributes=attributes)

    @property
    def notes(self) -> list[str]:
        """The decisions, in words."""
        if self.order:
            events = f"Lines with the same {self.order!r} are one {self.event}"
        elif self.is_account:
            events = f"Each line is one {self.event}"
        else:
            events = f"One {self.entity}'s lines with the same {self.date!r} are one {self.event}"
        notes = [f"{events}, dated by {self.date!r}. {self._describe_amount()}"]
        if self.mixes:
            basis = "amount" if self._shares_are_of_amount else "lines"
            notes.append(
                f"The mix of {quoted([mix[0] for mix in self.mixes])}, as shares of each "
                f"{self.entity}'s {basis}, describes the segments and does not form them."
            )
        return notes

    def _describe_amount(self) -> str:
        if self.amount is None:
            return "No column of amounts was found."
        amount = repr(self.amount)
        amount += f" times {self.quantity!r}" if self.quantity else ""
        amount += f", less the share in {self.discount!r}" if self.discount else ""
        amount += f" minus {self.outflow!r}" if self.outflow else ""
        amount += f", counted once for each {self.event}" if self.amount_is_per_order else ""
        flows = " Money in and money out are totalled apart." if self.is_account else ""
        return f"The amount is {amount}.{flows}"

    @property
    def _shares_are_of_amount(self) -> bool:
        return self.amount is not None and not (self.is_account or self.amount_is_per_order)

    def _measures(self) -> dict[str, str]:
        event = self.event
        measures = {"recency": f"days since last {event}", "frequency": f"number of {event}s"}
        if self.is_account:
            measures |= {"gross": "total money in", "negative": "total money out"}
        elif self.amount:
            measures["net"] = "total amount"
        if self.amount:
            measures["mean"] = f"mean amount per {event}"
        return measures | {"tenure": f"days since first {event}"}

    def _names(self) -> dict[str, str]:
        """The name of each column of the result, by the short name that it has on the way."""
        named = {"key": self.key} | self._measures()
        if self.amount and not self.is_account:
            named["returned"] = "share of amount returned"
        if self.cancelled_by:
            named["cancelled share"] = "share of lines cancelled"
        for number, (column, *values) in enumerate(self.mixes):
            named |= {f"mix {number} {v}": f"share of {column}: {v}" for v in values}
        named |= {f"total {column}": f"total {column}" for column in self.totals}
        named |= {f"mean {column}": f"mean {column}" for column in self.means}
        named |= {f"attribute {column}": column for column in self.attributes}
        return dict(zip(named, unique_names(named.values()), strict=True))

    def partial(self, table: Table) -> pl.DataFrame:
        """A row of sums for each customer in one partition of the log."""
        lines = self._lines(table)
        amount, cancelled = pl.col("amount"), pl.col("cancelled")
        counts = pl.col("counts")  # whether the line is part of an order that stands
        day = pl.when(counts).then("day")
        order = pl.struct("order", "amount") if self.amount_is_per_order else pl.col("order")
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
        weight = pl.when(counts).then(amount if self._shares_are_of_amount else 1.0)
        for number, (_, *values) in enumerate(self.mixes):
            if (mix := f"mix {number}") in lines:
                sums |= {f"{mix} {v}": pl.when(pl.col(mix) == v).then(weight) for v in values}
        for name in (name for name in lines.columns if name.startswith(("total ", "mean "))):
            sums[name] = pl.when(~cancelled).then(name)
            sums[f"count of {name}"] = ~cancelled & pl.col(name).is_not_null()
        attributes = pl.col(_ATTRIBUTES).drop_nulls().first()
        is_listed = self.order is not None or not self.is_account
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
        orders = lines.lazy().filter(counts & is_listed).group_by("key").agg(orders=order.unique())
        return grouped.join(orders, "key", "left", nulls_equal=True).collect()

    def _lines(self, table: Table) -> pl.DataFrame:
        def column(name: str) -> pl.Series:
            return table.frame[table.find(name)]

        if absent := [name for name in self.log_columns if not table.has(name)]:
            raise CoveyError(
                f"Each {self.entity}'s row is made from a log with the columns "
                f"{quoted(self.log_columns, 12)}, and {table.name} lacks {quoted(absent)}."
            )
        dates = column(self.date)
        days = as_days(dates, self.date_format)
        orders = as_codes(read_keys(table, self.order) if self.order else dates)
        if orders.has_nulls():
            orders = orders.fill_null(as_codes(dates)).fill_null(0)
        amounts = self._amounts(table)
        cancelled = pl.Series(np.zeros(len(days), bool))
        for name in self.cancelled_by:
            # A cancellation with a negative amount reverses an earlier line, as a return does.
            cancelled |= is_cancelled(column(name)) & ~(amounts < 0).fill_null(False)
        is_return = (amounts < 0).fill_null(False) & (not self.is_account)
        lines = {
            "key": read_keys(table, self.key),
            "day": days,
            "unread": days.is_null() & dates.is_not_null(),
            "order": orders,
            "amount": amounts,
            "cancelled": cancelled,
            "counts": ~(cancelled | is_return),
        }
        for number, (name, *_) in enumerate(self.mixes):
            if table.has(name):
                lines[f"mix {number}"] = as_keys(column(name)).cast(pl.String)
        lines |= {f"total {n}": self._numbers(table, n) for n in filter(table.has, self.totals)}
        lines |= {f"mean {n}": self._numbers(table, n) for n in filter(table.has, self.means)}
        lines |= {f"attribute {n}": column(n) for n in filter(table.has, self.attributes)}
        return pl.DataFrame(lines)

    def _amounts(self, table: Table) -> pl.Series:
        """Negative for a return, or for money going out."""
        if self.amount is None:
            return pl.Series(dtype=pl.Float64).clear(table.frame.height)
        amounts = self._numbers(table, self.amount)
        if self.quantity:
            quantities = self._numbers(table, self.quantity)
            # Some logs put the minus sign of a return on both the price and the quantity.
            amounts = quantities * amounts.abs().zip_with(quantities < 0, amounts)
        if self.discount:
            amounts = amounts * (1 - self._numbers(table, self.discount).fill_null(0))
        if self.outflow:
            amounts = amounts.fill_null(0) - self._numbers(table, self.outflow).abs().fill_null(0)
        if self.line_type:
            types = table.frame[table.find(self.line_type)]
            is_out = has_value(types, names.MONEY_OUT if self.is_account else names.REFUND)
            amounts = (-amounts.abs()).zip_with(is_out, amounts)
        return amounts

    def _numbers(self, table: Table, name: str) -> pl.Series:
        """A later log that leaves 1.234 open to two readings follows the first log."""
        name = table.find(name)
        cells = table.ambiguous[name].cells if name in table.ambiguous else table.frame[name]
        if cells.dtype != pl.String:
            return cells.cast(pl.Float64)
        reading = read_numbers(cells)
        return reading.values(reading.mark or self.decimal)

    def finish(self, partials: Iterable[pl.DataFrame]) -> Table:
        """A row for each customer who has an order, sorted by the key, which comes first."""
        merged = self._merge(list(partials))
        is_missing = is_no_customer(merged["key"], self.zero_is_missing)
        known = merged.filter(~is_missing)
        sums = known.filter(pl.col("frequency") > 0).sort("key")
        self._check(known, sums)
        end, warnings = self._end_of_log(sums["last"])
        named = self._names()
        values = self._values(sums, end)
        frame = sums.select(value.alias(named[short]) for short, value in values.items())
        notes = self._counts(merged.filter(is_missing), known, sums, end)
        return Table(
            frame,
            partial(iter, [frame]),
            name=f"the table of {self.entity}s",
            notes=(notes[0], *self.notes, *notes[1:]),
            warnings=(*warnings, *self._doubts(known)),
        )

    def _merge(self, partials: list[pl.DataFrame]) -> pl.DataFrame:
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
        if self.amount_is_per_order:
            field = pl.element().struct.field
            return merged.with_columns(
                frequency=orders.list.eval(field("order")).list.n_unique(),
                gross=orders.list.eval(field("amount")).list.sum(),
            )
        is_listed = self.order is not None or not self.is_account
        return merged.with_columns(frequency=orders.list.len() if is_listed else "counted")

    def _values(self, sums: pl.DataFrame, end: int) -> dict[str, pl.Expr]:
        """The columns of the result, but for those whose source a later log lacks."""

        def rounded(value: pl.Expr) -> pl.Expr:
            return value.fill_nan(None).round_sig_figs(_DIGITS)

        gross = rounded(pl.when(pl.col("priced") > 0).then("gross"))
        negative = rounded(pl.col("negative"))
        moved = gross + negative if self.is_account else gross - negative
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
        whole = pl.col("gross" if self._shares_are_of_amount else "counted")
        for name in sums.columns:
            if name.startswith("mix "):
                values[name] = rounded(pl.col(name) / whole)
            elif name.startswith("total "):
                values[name] = rounded(pl.when(pl.col(f"count of {name}") > 0).then(name))
            elif name.startswith("mean "):
                values[name] = rounded(pl.col(name) / pl.col(f"count of {name}"))
            elif name.startswith("attribute "):
                values[name] = pl.col(name)
        return {short: values[short] for short in self._names() if short in values}

    def _check(self, known: pl.DataFrame, sums: pl.DataFrame) -> None:
        if known.is_empty():
            raise CoveyError(f"No line of the log has a {self.key!r}.")
        lines, unread = _total(known, "lines"), _total(known, "unread")
        if sums.is_empty():
            raise CoveyError("Every line of the log is a return or is cancelled.")
        if unread > _MAX_UNREAD_DATES * lines or not sums["last"].count():
            raise CoveyError(
                f"In {self.date!r}, {_total(known, 'undated'):,} of {count(lines, 'line')} have no "
                f"date in the format {self.date_format}. Write the dates like 2024-12-31."
            )
        if self.amount and not _total(sums, "priced"):
            raise CoveyError(f"{self.amount!r} should hold amounts, but has no numbers.")

    def _end_of_log(self, last_days: pl.Series) -> tuple[int, list[str]]:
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
            f"In {self.date!r}, dates as late as {_as_date(days[-1])} lie over a year after the "
            f"others. They were taken as {_as_date(end)}."
        ]

    def _counts(
        self, missing: pl.DataFrame, known: pl.DataFrame, sums: pl.DataFrame, end: int
    ) -> list[str]:
        """Notes on what was rolled up and what was left out."""
        entity, event = self.entity, self.event
        notes = [
            f"Rolled up {count(_total(sums, 'lines'), 'line')} by {self.key!r} into "
            f"{count(sums.height, entity)}, from {_as_date(sums['first'].min())} to "
            f"{_as_date(end)}. Days are counted back from that last date."
        ]
        if lines := _total(missing, "lines"):
            notes.append(f"Set aside {count(lines, 'line')} with no {entity}.")
        if lines := _total(known, "cancelled"):
            marked = f"marked as cancelled or returned in {quoted(self.cancelled_by)}"
            notes.append(f"Left {count(lines, 'line')} out of the {event}s and amounts: {marked}.")
        if not self.is_account and (lines := _total(sums, "negatives")):
            notes.append(
                f"Subtracted {count(lines, 'return')} from the amounts. A return is no {event}."
            )
        if others := known.height - sums.height:
            notes.append(f"Set aside {count(others, entity)} with only returns or cancelled lines.")
        return notes

    def _doubts(self, known: pl.DataFrame) -> list[str]:
        doubts = []
        if lines := _total(known, "undated"):
            doubts.append(
                f"{self.date!r} has no date on {count(lines, 'line')}. Such lines count towards "
                f"the {self.event}s and amounts, but not the days."
            )
        if self.amount and (lines := _total(known, "counted") - _total(known, "priced")):
            doubts.append(f"The amount is missing on {count(lines, 'line')}, and adds nothing.")
        if self.amount and self.currency:
            doubts.append(
                f"{self.currency!r} names several currencies, and their amounts were added as they "
                "are. Convert them to one currency first."
            )
        return doubts

    def entity_rows(self, table: Table, entities: Table) -> Ints:
        """For each line of a partition, its row in the finished table, or -1 if it has none."""
        keys, known = read_keys(table, self.key), entities.frame.to_series()
        if keys.dtype != known.dtype:
            keys, known = keys.cast(pl.String), known.cast(pl.String)
        rows = pl.int_range(len(known), eager=True)
        return keys.replace_strict(known, rows, default=-1, return_dtype=pl.Int64).to_numpy()

    def to_json(self) -> dict[str, Any]:
        return {name: _as_lists(value) for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, data: Any) -> "RollUp":
        declared = {field.name: field.type for field in fields(cls)}
        _check_saved(isinstance(data, Mapping) and set(data) == set(declared), "fields", data)
        for name, kind in declared.items():
            _check_saved(_is_of_type(data[name], kind), name, data[name])
        record = cls(**{name: _as_tuples(value) for name, value in data.items()})
        form = record.date_format
        _check_saved(form in FORMATS or form in UNIX_FORMATS, "date_format", form)
        _check_saved(record.decimal in (".", ","), "decimal", record.decimal)
        _check_saved(all(len(mix) > 1 for mix in record.mixes), "mixes", record.mixes)
        needs_amount = record.is_account or record.amount_is_per_order
        _check_saved(record.amount is not None or not needs_amount, "amount", record.amount)
        return record


def _total(sums: pl.DataFrame, name: str) -> int:
    return int(sums[name].sum())


def _as_date(day: Any) -> date:
    return date(1970, 1, 1) + timedelta(int(day))


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, tuple) else value


def _as_tuples(value: Any) -> Any:
    return tuple(_as_tuples(item) for item in value) if isinstance(value, list) else value


def _is_of_type(value: Any, kind: Any) -> bool:
    if getattr(kind, "__origin__", None) is tuple:
        return isinstance(value, list) and all(_is_of_type(v, kind.__args__[0]) for v in value)
    return isinstance(value, kind)


def _check_saved(is_sound: bool, name: str, value: Any) -> None:
    if not is_sound:
        raise CoveyError(f"The saved roll-up is damaged, at {name}: {repr(value)[:80]}.")

"""Decides whether a table is a log, and what each of its columns holds."""

import shlex
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from covey.core.errors import CoveyError
from covey.core.words import printable
from covey.files.table import Table, is_default_name
from covey.files.words import is_id_name
from covey.prepare.categories import in_commonest_spelling
from covey.prepare.privacy import is_personal, masked_categories
from covey.prepare.rollup import vocabulary as names
from covey.prepare.rollup.lines import (
    as_days,
    as_keys,
    day_format,
    has_value,
    is_cancelled,
    is_no_customer,
)
from covey.prepare.rollup.rollup import RollUp
from covey.prepare.rollup.vocabulary import matches

_SAMPLED_LINES = 50_000
_MAX_COLUMNS = 200  # a wider table is no log, unless the user says so
_MIN_CUSTOMERS = 10
# The share of lines whose customer also has a line on another day. Order IDs are evidence enough
# that a shop whose customers seldom come back still counts.
_MIN_REPEATING, _MIN_REPEATING_WITH_ORDERS = 0.3, 0.02
_PANEL_FULLNESS = 0.8
_ACCOUNT_NEGATIVES = 0.35  # more negative amounts than this are not returns
_MIN_EVIDENCE = 5  # customers or orders of several lines, from which to judge a column
_MAX_CATEGORIES, _SHOWN_CATEGORIES = 100, 8
_MAX_SPELLINGS = 10 * _MAX_CATEGORIES  # a column with more values holds IDs or free text
_MAX_NUMBERS, _MAX_ATTRIBUTES = 6, 10


def plan_rollup(
    table: Table,
    by: str | None,
    exclude: Collection[str] = (),
    total_rows: int | None = None,
    wanted: Collection[str] = (),
) -> RollUp | None:
    """How to give each value of `by` one row. Without `by`, only for an obvious log of customers.

    Of the columns in `exclude`, only the key may play a part. Those that are `wanted` get a place
    in the rows. If `table` is a random sample of a log's lines, `total_rows` is the number it has.
    """
    sampled_share = table.frame.height / (total_rows or table.frame.height)
    if by is not None:
        return _plan_for_key(table, table.find(by), exclude, wanted, sampled_share)
    if table.frame.width > _MAX_COLUMNS:
        return None
    for key in sorted(_ranked(table.frame.columns, names.CUSTOMER_KEYS), key=exclude.__contains__):
        if _can_be_key(table.frame[key]):
            log = _Log(table, key, exclude, wanted)
            if log.dates and (plan := log.plan()).amount and log.is_surely_log(plan, sampled_share):
                return plan
    return None


def suggest_key(table: Table, exclude: Collection[str] = ()) -> str | None:
    """A sentence that suggests --by, if the table has dates and an ID that repeats across them."""
    if table.frame.width > _MAX_COLUMNS:
        return None
    columns = [name for name in table.frame.columns if name not in exclude]
    keys = _ranked(columns, names.CUSTOMER_KEYS) + [name for name in columns if is_id_name(name)]
    for key in [name for name in dict.fromkeys(keys) if _can_be_key(table.frame[name])][:4]:
        log = _Log(table, key, exclude)
        if log.dates and log.customers >= _MIN_CUSTOMERS and log.repeating() >= _MIN_REPEATING:
            return (
                f"The same {key!r} comes on several dates, so its rows may fall in different "
                f"segments. For one row and one segment for each, pass --by {_shell_word(key)}."
            )
    return None


def _plan_for_key(
    table: Table, key: str, exclude: Collection[str], wanted: Collection[str], sampled_share: float
) -> RollUp:
    column = table.frame[key]
    if column.dtype.is_nested() or is_no_customer(column.unique(), False).all():
        raise CoveyError(f"--by needs a column of IDs or names, and {key!r} has none.")
    log = _Log(table, key, exclude, wanted)
    if not log.dates:
        raise CoveyError(
            f"--by {key!r} needs a log with a date on each line, and {table.name} has no column "
            "of dates. Write them like 2024-12-31, or leave out --by to cluster the rows."
        )
    if sampled_share == 1 and log.customers == log.lines.height:
        raise CoveyError(
            f"Every {key!r} has only one row, so there is nothing to roll up. Leave out --by."
        )
    return log.plan(may_guess_amount=True)


def _ranked(columns: list[str], patterns: tuple[str, ...]) -> list[str]:
    """The columns that match any of the patterns, in the order of the patterns."""
    return list(dict.fromkeys(n for pattern in patterns for n in columns if matches(pattern, n)))


def _can_be_key(column: pl.Series) -> bool:
    return (
        not column.dtype.is_nested()
        and column.dtype != pl.Boolean
        and (not column.dtype.is_float() or (column % 1 == 0).all())
    )


def _entity_noun(key: str) -> str:
    """What the summary calls each row of the roll-up."""
    if _ranked([key], names.CUSTOMER_KEYS):
        return "customer"
    return "identifier" if is_default_name(key) else f"{key} value"


def _shell_word(name: str) -> str:
    return shlex.quote(printable(name))


class _Log:
    """All the lines of a sample of the customers, from which each column's role is judged."""

    def __init__(
        self, table: Table, key: str, exclude: Collection[str], wanted: Collection[str] = ()
    ) -> None:
        self.table, self.key, self.wanted = table, key, wanted
        lines = table.frame
        if (step := lines.height // _SAMPLED_LINES) > 1:
            sample = lines.filter(lines[key].hash(seed=0) % step == 0)
            is_enough = _SAMPLED_LINES // 4 <= sample.height <= 4 * _SAMPLED_LINES
            lines = sample if is_enough else lines.gather_every(step)  # few keys have many lines
        keys = as_keys(lines[key])
        counts = keys.drop_nulls().rename("key").value_counts(sort=True)["count"]
        zeros = (keys.cast(pl.String) == "0").sum()
        self.zero_is_missing = len(counts) >= _MIN_CUSTOMERS and bool(zeros > 3 * counts[1])
        self.lines = lines.filter(~is_no_customer(keys, self.zero_is_missing))
        self.customers = self.lines[key].n_unique()
        self.columns = [
            column.name
            for column in self.lines[:, :_MAX_COLUMNS]
            if column.name not in (key, *exclude)
            and column.count()
            and not column.dtype.is_nested()
        ]
        formats = {name: day_format(self.lines[name]) for name in self.columns}
        self.formats = {name: form for name, form in formats.items() if form}
        self.dates = sorted(self.formats, key=self._date_rank, reverse=True)
        self.columns = [name for name in self.columns if name not in self.formats]
        self.numbers = [name for name in self.columns if self.lines[name].dtype.is_numeric()]
        texts = [self.lines[name] for name in self.columns if self.lines[name].dtype == pl.String]
        self.lines = self.lines.with_columns(
            in_commonest_spelling(column) for column in texts if column.n_unique() <= _MAX_SPELLINGS
        )

    def _date_rank(self, name: str) -> tuple[bool, ...]:
        return (
            not self._is_constant(name, [self.key]),
            not matches(names.OTHER_DATE, name),
            self.lines[name].count() >= 0.9 * self.lines.height,
            matches(names.SALE, name),
        )

    def _days(self) -> pl.Series:
        return as_days(self.lines[self.dates[0]], self.formats[self.dates[0]])

    def _is_constant(self, name: str, groups: list[str], lines: pl.DataFrame | None = None) -> bool:
        """Whether nearly every group with several values of the column has only one value."""
        lines = (self.lines if lines is None else lines).drop_nulls([name, *groups])
        found = lines.group_by(groups).agg(
            pl.struct(n=pl.len(), distinct=pl.n_unique(name)).alias(name)
        )
        several = found[name].struct.unnest().filter(pl.col("n") > 1)
        is_evidence = several.height >= _MIN_EVIDENCE
        return is_evidence and (several["distinct"] == 1).sum() >= 0.95 * several.height

    def repeating(self) -> float:
        """The share of lines whose customer has lines on several days."""
        lines = pl.DataFrame({"key": self.lines[self.key], "day": self._days()}).drop_nulls()
        return lines.select((pl.n_unique("day").over("key") > 1).mean()).item() or 0.0

    def is_surely_log(self, plan: RollUp, sampled_share: float) -> bool:
        """Whether nobody could doubt that the customers are to be clustered, not the lines."""
        if self.customers < _MIN_CUSTOMERS or matches(names.OTHER_DATE, plan.date):
            return False
        # In a panel, everybody has a row for every month or year, whatever they did.
        visits = pl.DataFrame({"key": self.lines[self.key], "day": self._days()})
        if visits.n_unique() >= _PANEL_FULLNESS * self.customers * visits["day"].n_unique():
            return False
        needed = _MIN_REPEATING_WITH_ORDERS if plan.order else _MIN_REPEATING
        return self.repeating() >= needed * sampled_share  # a sample splits up customers' lines

    def plan(self, may_guess_amount: bool = False) -> RollUp:
        date, order = self.dates[0], self._order_column()
        plan = RollUp(
            self.key,
            date,
            self.formats[date],
            order,
            cancelled_by=self._cancelling_columns(),
            zero_is_missing=self.zero_is_missing,
            entity=_entity_noun(self.key),
            **self._amount_columns(order, may_guess_amount),
        )
        if plan.amount:
            plan = self._with_signs(plan)
        if plan.is_account or any(matches(names.TRANSACTION, n) for n in (order or "", date)):
            plan = replace(plan, event="transaction")
        elif not (plan.amount or order or matches(names.SALE, date)):
            plan = replace(plan, event="event")
        return self._with_descriptions(plan)

    def _named(self, pattern: str, among: list[str] | None = None) -> list[str]:
        return [
            name for name in (self.columns if among is None else among) if matches(pattern, name)
        ]

    def _order_column(self) -> str | None:
        """An ID whose lines share a day. That rules out a line number, or an amount named Sales."""
        days = self._days()
        for name in _ranked(self.columns, names.ORDER_KEYS):
            column = self.lines[name]
            is_amount = column.dtype.is_numeric() and not matches(names.NUMBERED, name)
            if is_amount or not _can_be_key(column) or 2 * column.count() < len(column):
                continue
            orders = pl.DataFrame({"key": self.lines[self.key], "order": column, "day": days})
            count = orders.n_unique(["key", "order"])
            if count >= 0.8 * orders.n_unique() and column.n_unique() > min(20, count / 2):
                return name
        return None

    def _cancelling_columns(self) -> tuple[str, ...]:
        found = self._named(names.STATUS)
        for name in self._named(f"{names.UNDONE_FLAG}|{names.LINE_TYPE}"):
            column = self.lines[name].drop_nulls()
            if matches(names.LINE_TYPE, name):
                is_mark = (is_cancelled(column) & ~has_value(column, names.REFUND)).any()
            else:
                is_mark = column.dtype == pl.String or has_value(column, names.YES_OR_NO).all()
            found += [name] * bool(is_mark)
        return tuple(name for name in dict.fromkeys(found) if not self._is_about_customer(name))

    def _is_about_customer(self, name: str) -> bool:
        """Whether "cancelled" is on all of a customer's lines, as a subscription's status is."""
        marks = pl.DataFrame({"key": self.lines[self.key], "day": self._days()})
        marks = marks.with_columns(mark=is_cancelled(self.lines[name]))
        marked = marks.filter((pl.col("mark").any() & (pl.n_unique("day") > 1)).over("key"))
        return self._is_constant("mark", ["key"], marked)

    def _amount_columns(self, order: str | None, may_guess: bool) -> dict[str, Any]:
        """The fields of a RollUp that give each line's amount. A line's own beats its order's."""
        if (inflows := self._named(names.MONEY_IN, self.numbers)) and (
            outflows := self._named(names.MONEY_OUT, self.numbers)
        ):
            return {"amount": inflows[0], "outflow": outflows[0], "is_account": True}
        usable = [n for n in self.numbers if n != order and not matches(names.NOT_AMOUNT, n)]
        amounts = self._named(names.AMOUNT, usable)
        amounts = [name for name in amounts if not self._is_customer_total(name)]
        amounts.sort(key=lambda name: not matches(names.NET_AMOUNT, name))
        if of_lines := [name for name in amounts if not self._is_order_total(name, order)]:
            return {"amount": of_lines[0]}
        if prices := [name for name in self._named(names.PRICE, usable) if name not in amounts]:
            return self._priced(prices[0])
        amounts += self._named(names.LOOSE_AMOUNT, usable)
        if may_guess and not amounts:  # in a file with no header, the one column with fractions
            amounts = [n for n in usable if is_default_name(n) and self.lines[n].dtype.is_float()]
            amounts = amounts if len(amounts) == 1 else []
        if not amounts:
            return {}
        return {
            "amount": amounts[0],
            "amount_is_per_order": self._is_order_total(amounts[0], order),
        }

    def _is_customer_total(self, name: str) -> bool:
        """Whether it is a total such as lifetime spend, which all of a customer's lines repeat."""
        return self.lines[name].n_unique() > 20 and self._is_constant(name, [self.key])

    def _is_order_total(self, name: str, order: str | None) -> bool:
        """Whether it varies between orders, but is the same on every line of one."""
        if order is None or self.lines[name].n_unique() <= 20:
            return False
        # A random sample holds few orders whole, but comes with runs of adjacent lines.
        return self._is_constant(name, [self.key, order], self.table.runs)

    def _priced(self, price: str) -> dict[str, Any]:
        quantities = self._named(names.QUANTITY, self.numbers)
        if not quantities:
            return {"amount": price}
        prices = self.lines[price]
        # A price that already covers the whole line has fewer distinct values once it is divided.
        per_unit = (prices / self.lines[quantities[0]]).round(4)
        if not matches(names.UNIT_PRICE, price) and per_unit.n_unique() < 0.7 * prices.n_unique():
            return {"amount": price}
        discounts = self._named(names.DISCOUNT, self.numbers)
        shares = [n for n in discounts if self.lines[n].is_between(0, 1, closed="left").all()]
        return {"amount": price, "quantity": quantities[0], "discount": next(iter(shares), None)}

    def _with_signs(self, plan: RollUp) -> RollUp:
        """The plan, with what negative amounts mean and how its numbers are written."""
        amounts = self.lines[plan.amount or ""]
        has_quantity = bool(self._named(names.QUANTITY, self.numbers))
        is_account = not has_quantity and (amounts < 0).sum() > _ACCOUNT_NEGATIVES * amounts.count()
        line_type = None
        for name in self._named(names.LINE_TYPE):
            types = self.lines[name]
            flows = (has_value(types, flow).any() for flow in (names.MONEY_IN, names.MONEY_OUT))
            if not has_quantity and all(flows):
                line_type, is_account = name, True
            elif has_value(types, names.REFUND).any() and not is_account:
                line_type = name
        mixed = [
            n for n in self._named(names.CURRENCY) if self.lines[n].drop_nulls().n_unique() > 1
        ]
        return replace(
            plan,
            line_type=line_type,
            is_account=bool(is_account or plan.is_account),
            currency=next(iter(mixed), None),
            decimal="," if plan.amount in self.table.decimal_commas else ".",
        )

    def _with_descriptions(self, plan: RollUp) -> RollUp:
        """The plan, with the other columns that are worth a place in each customer's row."""
        attributes = [name for name in self.dates[1:] if name in self.wanted]
        numbers: list[str] = []
        categories: list[str] = []
        for name in self.columns:
            column = self.lines[name]
            distinct = len(values := as_keys(column).drop_nulls().unique(maintain_order=True))
            is_used = name in plan.log_columns and name not in (plan.quantity, plan.discount)
            is_id = is_id_name(name) or matches(names.NUMBERED, name)
            is_category = distinct <= min(_MAX_CATEGORIES, self.customers / 2) or distinct <= 12
            is_informative = distinct > 1 and not is_id and (name in self.numbers or is_category)
            if not (name in self.wanted or (is_informative and not is_used)):
                continue
            if name in (plan.amount, plan.order):
                continue
            is_whole = not (column.dtype.is_float() and (column % 1 > 0).any())
            if is_whole and is_personal(name, values):
                # Shares or means would give it away. As it is, the preparation knows to hide it.
                attributes += [name] * (name in self.wanted)
            elif self._is_constant(name, [self.key]):
                attributes.append(name)
            else:
                (numbers if name in self.numbers else categories).append(name)
        numbers = self._first(numbers, _MAX_NUMBERS)
        totals = self._named(names.ADDITIVE, numbers)
        return replace(
            plan,
            mixes=tuple(map(self._mix, self._mixed_columns(categories))),
            totals=tuple(totals),
            means=tuple(name for name in numbers if name not in totals),
            attributes=tuple(self._first(attributes, _MAX_ATTRIBUTES)),
        )

    def _first(self, columns: list[str], most: int) -> list[str]:
        """The first few, and any others that the user asked for."""
        return [name for index, name in enumerate(columns) if index < most or name in self.wanted]

    def _mixed_columns(self, categories: list[str]) -> list[str]:
        """The broadest grouping of products, and one other, such as the sales channel."""
        groups = self._named(names.PRODUCT_GROUP, categories)
        broadest = sorted(groups, key=lambda name: self.lines[name].n_unique())[:1]
        others = [name for name in categories if name not in groups]
        others.sort(key=lambda name: self.lines[name].n_unique() > _SHOWN_CATEGORIES)
        usual = [*broadest, *others][:2]
        return self._first(list(dict.fromkeys([*usual, *categories])), len(usual))

    def _mix(self, name: str) -> tuple[str, ...]:
        """The column's name and its commonest values."""
        values = masked_categories(as_keys(self.lines[name]).cast(pl.String).drop_nulls())
        counts = values.rename("value").value_counts()
        commonest = counts.sort(["count", "value"], descending=[True, False])
        return (name, *commonest["value"].head(_SHOWN_CATEGORIES))

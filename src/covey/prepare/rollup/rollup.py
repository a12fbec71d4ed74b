"""The record of how a log is rolled up, as a model saves it. `sums` carries it out."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any

from covey.files.table import unique_names
from covey.prepare.dates import FORMATS
from covey.prepare.rollup.lines import UNIX_FORMATS
from covey.prepare.saved import check_saved

_check_saved = partial(check_saved, record="roll-up")


@dataclass(frozen=True)
class RollUp:
    """The role of each column of a log. Fields that name a column are None if there is none."""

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
        return list(self.result_names().values())[1 : 1 + len(self._measures())]

    def made_from(self, column: str) -> list[str]:
        """The columns of the result that stand for a column of the log."""
        parts = {f"{kind} {column}" for kind in ("total", "mean", "attribute")}
        for number, (name, *values) in enumerate(self.mixes):
            parts |= {f"mix {number} {value}" for value in values if name == column}
        measures = {self.key: {"key"}, self.date: {"recency", "tenure"}, self.order: {"frequency"}}
        measures[self.amount] = {"net", "mean", "gross", "negative"}
        parts |= measures.get(column, set())
        return [name for part, name in self.result_names().items() if part in parts]

    def without(self, columns: Collection[str]) -> "RollUp":
        """With nothing that describes the segments by these columns of the log."""
        mixes = tuple(mix for mix in self.mixes if mix[0] not in columns)
        totals, means, attributes = (
            tuple(name for name in names if name not in columns)
            for names in (self.totals, self.means, self.attributes)
        )
        return replace(self, mixes=mixes, totals=totals, means=means, attributes=attributes)

    @property
    def shares_are_of_amount(self) -> bool:
        return self.amount is not None and not (self.is_account or self.amount_is_per_order)

    @property
    def groups_lines_into_orders(self) -> bool:
        """False for an account with no order IDs, where every line is a transaction."""
        return self.order is not None or not self.is_account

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

    def result_names(self) -> dict[str, str]:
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


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, tuple) else value


def _as_tuples(value: Any) -> Any:
    return tuple(_as_tuples(item) for item in value) if isinstance(value, list) else value


def _is_of_type(value: Any, kind: Any) -> bool:
    if getattr(kind, "__origin__", None) is tuple:
        return isinstance(value, list) and all(_is_of_type(v, kind.__args__[0]) for v in value)
    return isinstance(value, kind)

"""What a roll-up tells its user: notes, warnings, and why a log is refused."""

from datetime import date, timedelta
from typing import Any

import polars as pl

from covey.core.errors import CoveyError
from covey.core.words import count, quoted
from covey.prepare.rollup.rollup import RollUp

_MAX_UNREAD_DATES = 0.2


def decision_notes(rollup: RollUp) -> list[str]:
    """The decisions, in words."""
    if rollup.order:
        events = f"Lines with the same {rollup.order!r} are one {rollup.event}"
    elif rollup.is_account:
        events = f"Each line is one {rollup.event}"
    else:
        events = f"One {rollup.entity}'s lines with the same {rollup.date!r} are one {rollup.event}"
    notes = [f"{events}, dated by {rollup.date!r}. {_describe_amount(rollup)}"]
    if rollup.mixes:
        basis = "amount" if rollup.shares_are_of_amount else "lines"
        notes.append(
            f"The mix of {quoted([mix[0] for mix in rollup.mixes])}, as shares of each "
            f"{rollup.entity}'s {basis}, describes the segments and does not form them."
        )
    return notes


def _describe_amount(rollup: RollUp) -> str:
    if rollup.amount is None:
        return "No column of amounts was found."
    amount = repr(rollup.amount)
    amount += f" times {rollup.quantity!r}" if rollup.quantity else ""
    amount += f", less the share in {rollup.discount!r}" if rollup.discount else ""
    amount += f" minus {rollup.outflow!r}" if rollup.outflow else ""
    amount += f", counted once for each {rollup.event}" if rollup.amount_is_per_order else ""
    flows = " Money in and money out are totalled apart." if rollup.is_account else ""
    return f"The amount is {amount}.{flows}"


def check_log(rollup: RollUp, known: pl.DataFrame, sums: pl.DataFrame) -> None:
    if known.is_empty():
        raise CoveyError(f"No line of the log has a {rollup.key!r}.")
    lines, unread = _total(known, "lines"), _total(known, "unread")
    if sums.is_empty():
        raise CoveyError("Every line of the log is a return or is cancelled.")
    if unread > _MAX_UNREAD_DATES * lines or not sums["last"].count():
        raise CoveyError(
            f"In {rollup.date!r}, {_total(known, 'undated'):,} of {count(lines, 'line')} have no "
            f"date in the format {rollup.date_format}. Write the dates like 2024-12-31."
        )
    if rollup.amount and not _total(sums, "priced"):
        raise CoveyError(f"{rollup.amount!r} should hold amounts, but has no numbers.")


def count_notes(
    rollup: RollUp, missing: pl.DataFrame, known: pl.DataFrame, sums: pl.DataFrame, end: int
) -> list[str]:
    """Notes on what was rolled up and what was left out."""
    entity, event = rollup.entity, rollup.event
    notes = [
        f"Rolled up {count(_total(sums, 'lines'), 'line')} by {rollup.key!r} into "
        f"{count(sums.height, entity)}, from {as_date(sums['first'].min())} to "
        f"{as_date(end)}. Days are counted back from that last date."
    ]
    if lines := _total(missing, "lines"):
        notes.append(f"Set aside {count(lines, 'line')} with no {entity}.")
    if lines := _total(known, "cancelled"):
        marked = f"marked as cancelled or returned in {quoted(rollup.cancelled_by)}"
        notes.append(f"Left {count(lines, 'line')} out of the {event}s and amounts: {marked}.")
    if not rollup.is_account and (lines := _total(sums, "negatives")):
        notes.append(
            f"Subtracted {count(lines, 'return')} from the amounts. Returns are not {event}s."
        )
    if others := known.height - sums.height:
        notes.append(f"Set aside {count(others, entity)} with only returns or cancelled lines.")
    return notes


def log_warnings(rollup: RollUp, known: pl.DataFrame) -> list[str]:
    warnings = []
    if lines := _total(known, "undated"):
        warnings.append(
            f"{rollup.date!r} has no date on {count(lines, 'line')}. Such lines count towards "
            f"the {rollup.event}s and amounts, but not the days."
        )
    if rollup.amount and (lines := _total(known, "counted") - _total(known, "priced")):
        warnings.append(f"The amount is missing on {count(lines, 'line')}, and adds nothing.")
    if rollup.amount and rollup.currency:
        warnings.append(
            f"{rollup.currency!r} names several currencies, and their amounts were added as they "
            "are. Convert them to one currency first."
        )
    return warnings


def _total(sums: pl.DataFrame, name: str) -> int:
    return int(sums[name].sum())


def as_date(day: Any) -> date:
    return date(1970, 1, 1) + timedelta(int(day))

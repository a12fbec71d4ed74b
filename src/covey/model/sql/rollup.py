"""The roll-up of a log to a row for each customer, as common table expressions."""

from covey.core.errors import CoveyError
from covey.core.words import quoted
from covey.model.sql.syntax import (
    as_days,
    as_number,
    as_text,
    case,
    column,
    identifier,
    is_in,
    joined,
    lowered_forms,
    text,
)
from covey.prepare.rollup import RollUp
from covey.prepare.rollup import vocabulary as words
from covey.prepare.rollup.lines import UNIX_FORMATS
from covey.prepare.rollup.sums import ISOLATED_DAYS, ISOLATED_SHARE, MIN_ISOLATING_CUSTOMERS


def entity_tables(rollup: RollUp, needed: list[str], log: str, dialect: str) -> dict[str, str]:
    """Each table's query, by name. The last has the key and the `rollup.cluster_columns`."""
    _check_supported(rollup, needed)
    key = identifier(rollup.key)
    no_customer = [*words.NO_CUSTOMER, "", *["0"] * rollup.zero_is_missing]
    date = as_text(column(rollup.date))
    order = (
        f"COALESCE(NULLIF({as_text(column(rollup.order))}, ''), {date}, '')"
        if rollup.order
        else date
    )
    amount = _amount(rollup, log, dialect)
    # A cancellation with a negative amount reverses an earlier line, as a return does.
    cancelled = [_is_cancelled(name, log) for name in rollup.cancelled_by]
    is_kept = case([(each, f"{amount} < 0") for each in cancelled], otherwise="1 = 1")
    lines = f"""
        SELECT {column(rollup.key)} AS customer, {_day(rollup, dialect)} AS order_day,
            {order} AS order_key, {amount} AS amount
        FROM {log} AS t WHERE NOT {is_in(f"LOWER({as_text(column(rollup.key))})", no_customer)}"""
    lines += f" AND {is_kept}" if cancelled else ""
    is_sale = "COALESCE(amount, 0) >= 0"  # a return lowers the total, but is no order
    sums = f"""
        SELECT customer, COUNT(DISTINCT {case([(is_sale, "order_key")])}) AS orders,
            MIN({case([(is_sale, "order_day")])}) AS first_day,
            MAX({case([(is_sale, "order_day")])}) AS last_day,
            {case([("MAX(amount) >= 0", "SUM(amount)")])} AS amount
        FROM covey_lines GROUP BY customer HAVING MAX({case([(is_sale, "1")])}) = 1"""
    # A mistyped year must not move the day from which days are counted back.
    is_before_jump = (
        f"customers >= {MIN_ISOLATING_CUSTOMERS} AND next_day - last_day > {ISOLATED_DAYS} "
        f"AND from_end <= 2 + {ISOLATED_SHARE} * customers"
    )
    end = f"""
        SELECT COALESCE(MIN({case([(is_before_jump, "last_day")])}), MAX(last_day)) AS end_day
        FROM (
            SELECT last_day, COUNT(*) OVER () AS customers,
                ROW_NUMBER() OVER (ORDER BY last_day DESC) AS from_end,
                LAG(last_day) OVER (ORDER BY last_day DESC) AS next_day
            FROM covey_sums WHERE last_day IS NOT NULL
        ) AS ranked"""
    amounts = ["amount", "amount / orders"] if rollup.amount else []
    measures = [_days_since("last_day"), "orders", *amounts, _days_since("first_day")]
    named = zip(measures, rollup.cluster_columns, strict=True)
    listed = ", ".join(f"{value} AS {identifier(name)}" for value, name in named)
    entities = f"SELECT customer AS {key}, {listed} FROM covey_sums CROSS JOIN covey_end"
    return {"covey_lines": lines, "covey_sums": sums, "covey_end": end, "covey_rows": entities}


def _check_supported(rollup: RollUp, needed: list[str]) -> None:
    others = [name for name in needed if name not in rollup.cluster_columns]
    obstacles = {
        "totals money in and money out": rollup.is_account,
        "counts each order's total once": rollup.amount_is_per_order,
        f"makes {quoted(others)}": others,
    }
    for obstacle in filter(obstacles.get, obstacles):
        raise CoveyError(
            f"This model's roll-up {obstacle}, which cannot be written as SQL. With --rolled-up, "
            f"the query takes a table that has a row for each {rollup.entity} already."
        )


def _day(rollup: RollUp, dialect: str) -> str:
    cell = column(rollup.date)
    if rollup.date_format in UNIX_FORMATS:
        return f"FLOOR({as_number(cell, dialect)} / {UNIX_FORMATS[rollup.date_format]})"
    return as_days(cell, rollup.date_format, dialect)


def _amount(rollup: RollUp, log: str, dialect: str) -> str:
    if rollup.amount is None:
        return "CAST(NULL AS DOUBLE)"
    amount = as_number(column(rollup.amount), dialect)
    if rollup.quantity:
        quantity = as_number(column(rollup.quantity), dialect)
        amount = f"{quantity} * {case([(f'{quantity} < 0', f'ABS({amount})')], otherwise=amount)}"
    if rollup.discount:
        amount += f" * (1 - COALESCE({as_number(column(rollup.discount), dialect)}, 0))"
    if rollup.line_type:
        whole = [f"{word}{rest}" for word in words.REFUND_WORDS for rest in ("", "(%)")]
        is_refund = _has_word(rollup.line_type, log, _is_like(whole))
        amount = case([(is_refund, f"-ABS({amount})")], otherwise=amount)
    return f"({amount})"


def _is_cancelled(name: str, log: str) -> str:
    patterns = [f"{start}%" for start in words.UNDONE_STARTS]
    if words.matches(words.UNDONE_FLAG, name):
        patterns += [*words.YES_WORDS, "1.0"]
    has_part, is_qualified = (
        _is_like([f"%{word}%" for word in each]) for each in (words.UNDONE_PARTS, words.QUALIFIERS)
    )
    return _has_word(name, log, f"{_is_like(patterns)} OR ({has_part} AND NOT {is_qualified})")


def _has_word(name: str, log: str, condition: str) -> str:
    """Whether a line's cell meets a condition on its `word`. Each distinct cell is tested once."""
    cell, word = as_text(column(name)), "LOWER(d.cell)"
    for mark in " _-:/":
        word = f"REPLACE({word}, {text(mark)}, '')"
    # Without LIMIT, SQLite would move the condition inside, and test every line.
    distinct = f"SELECT DISTINCT {cell} AS cell FROM {log} AS t LIMIT {2**31 - 1}"
    cells = f"SELECT d.cell, {word} AS word FROM ({distinct}) AS d"
    return f"{cell} IN (SELECT w.cell FROM ({cells}) AS w WHERE {condition})"


def _is_like(patterns: list[str]) -> str:
    forms = [form for pattern in patterns for form in lowered_forms(pattern)]
    return joined([f"w.word LIKE {text(form)}" for form in forms], " OR ")


def _days_since(day: str) -> str:
    return case([(f"{day} > end_day", "0")], otherwise=f"end_day - {day}")

"""Pieces of SQL. Users' names and values enter a query only through `column` and `text`."""

import csv
from collections.abc import Iterable, Mapping, Sequence

from sqlglot import exp

from covey.core.arrays import LARGEST_VALUE, Floats
from covey.core.errors import CoveyError

Tables = dict[str, dict[str, Floats]]  # of constants, by the table's name and the column's

_FLAT_TERMS = 50  # databases limit how deep an expression is, and how many arguments a function has


def identifier(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()


def table_name(name: str) -> str:
    """Dots separate a schema from its table, unless they are in double quotes."""
    parts = next(csv.reader([" ".join(str(name).split())], delimiter="."), [])
    if not parts or not all(parts):
        raise CoveyError(f"The table needs a name such as customers or crm.people, not {name!r}.")
    return ".".join(map(identifier, parts))


def column(name: str) -> str:
    """With the table's alias. Without it, SQLite would read an unknown column's name as text."""
    return f"t.{identifier(name)}"


def text(value: str) -> str:
    return exp.Literal.string(value).sql()


def number(value: float) -> str:
    """With an exponent, which makes it a double where plain digits would make a decimal."""
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits}e0"


def as_text(cell: str) -> str:
    return f"TRIM(CAST({cell} AS TEXT))"


def as_number(cell: str, dialect: str) -> str:
    """NULL for a missing value, which a database may also hold as NaN or, in SQLite, as text."""
    is_number = f"ABS(CAST({cell} AS DOUBLE)) <= {number(LARGEST_VALUE)}"
    if dialect == "sqlite":  # which casts any text to 0
        is_number += f" AND {cell} GLOB '*[0-9]*'"
    return f"CASE WHEN {is_number} THEN CAST({cell} AS DOUBLE) END"


def as_days(cell: str, form: str, dialect: str) -> str:
    """Days since 1970, from a date, a time stamp or ISO text. SQLite has only text."""
    if dialect != "sqlite":
        return f"DATEDIFF(CAST({cell} AS DATE), CAST('1970-01-01' AS DATE), DAY)"
    iso = f"SUBSTRING({cell}, 1, 10)"
    if len(form) == 8 and sorted(form[1::3]) == ["Y", "d", "m"] and form != "%Y-%m-%d":
        # CAST reads the digits at the start of a text.
        second = f"SUBSTRING({cell}, INSTR({cell}, {text(form[2])}) + 1)"
        third = f"SUBSTRING({second}, INSTR({second}, {text(form[5])}) + 1)"
        parts = dict(zip(form[1::3], (cell, second, third), strict=True))
        digits = ", ".join(f"CAST({parts[letter]} AS INTEGER)" for letter in "Ymd")
        iso = f"COALESCE(DATE({iso}), PRINTF('%04d-%02d-%02d', {digits}))"
    elif form != "%Y-%m-%d":
        raise CoveyError(f"SQLite cannot read dates written as {form}. Write them like 2024-12-31.")
    return f"(JULIANDAY({iso}) - JULIANDAY('1970-01-01'))"


def case(branches: Iterable[tuple[str, str]], subject: str = "", otherwise: str = "NULL") -> str:
    whens = " ".join(f"WHEN {when} THEN {then}" for when, then in branches)
    return f"CASE {subject} {whens} ELSE {otherwise} END"


def is_in(value: str, choices: Iterable[str]) -> str:
    return f"{value} IN ({', '.join(map(text, dict.fromkeys(choices)))})"


def lowered_forms(word: str) -> list[str]:
    """What LOWER makes of a word in any usual case. SQLite lowers only the letters of ASCII."""
    forms = (form.encode().lower().decode() for form in (word, word.capitalize(), word.upper()))
    return list(dict.fromkeys(forms))


def joined(terms: Sequence[str], separator: str, function: str = "") -> str:
    """Terms joined by an operator, or as a function's arguments, in groups of a safe size."""
    if len(terms) > _FLAT_TERMS:
        starts = range(0, len(terms), _FLAT_TERMS)
        terms = [joined(terms[at : at + _FLAT_TERMS], separator, function) for at in starts]
    return terms[0] if len(terms) == 1 else f"{function}({separator.join(terms)})"


def total(terms: Sequence[str]) -> str:
    return joined(terms or ["0"], " + ")


def step(values: Mapping[str, str], rest: str = "") -> str:
    """One row of named values, as `s`. LIMIT keeps the planner from copying them into each use."""
    listed = ", ".join(f"{value} AS {name}" for name, value in values.items())
    return f"(SELECT {listed} {rest} LIMIT 1) AS s"


def constant_table(alias: str, columns: Mapping[str, Floats], dialect: str) -> str:
    """A common table expression of these columns, with its rows numbered in the column `n`."""
    rows = enumerate(zip(*columns.values(), strict=True))
    values = ", ".join(f"({n}, {', '.join(map(number, row))})" for n, row in rows)
    # SQLite gives the columns of VALUES these names, and takes no others.
    given = [f"column{place + 1}" for place in range(len(columns) + 1)]
    names = "" if dialect == "sqlite" else f"({', '.join(given)})"
    casts = [f"CAST({x} AS DOUBLE) AS {name}" for x, name in zip(given[1:], columns, strict=True)]
    once = "MATERIALIZED" if dialect == "postgres" else ""  # or it converts them for each row
    query = f"SELECT column1 AS n, {', '.join(casts)} FROM (VALUES {values}) AS v{names}"
    return f"{alias} AS {once} ({query})"

"""Numbers and names as a reader wants to see them."""

import re
from collections.abc import Sequence

# These control a terminal, reorder the text around them, or cannot stand in an SVG file.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+"
)


def printable(text: object) -> str:
    return _UNPRINTABLE.sub(" ", str(text))


def short(text: object, most: int = 60) -> str:
    """Printable text of at most `most` characters. Long names often differ only at the end."""
    line = printable(text)
    tail = most // 3
    return line if len(line) <= most else f"{line[: most - tail - 1]}…{line[len(line) - tail :]}"


def quoted(items: Sequence[object], most: int = 5) -> str:
    """The first few `items` for a message, with control characters made harmless."""
    shown = ", ".join(repr(str(item)[:60]) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def amount(value: float) -> str:
    """About three significant digits, and every digit before the point."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def percent(share: float) -> str:
    """A whole percentage that never rounds to all or to nothing."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"

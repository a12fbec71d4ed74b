"""Plain text: wrapped lines, shortened lists and JSON."""

import json
import textwrap
from typing import Any
from unicodedata import east_asian_width

from covey.core.words import printable

TERMINAL_WIDTH = 80


def wrap(text: str, width: int, label: str = "") -> list[str]:
    """Lines of at most `width` letters, where a Chinese, Japanese or Korean one counts twice."""

    def padded(words: str) -> str:
        return "".join(c + "\0" * (east_asian_width(c) in "WF") for c in printable(words))

    indent = padded(label)
    wrapper = textwrap.TextWrapper(width, indent, " " * len(indent), break_on_hyphens=False)
    return [line.replace("\0", "") for line in wrapper.wrap(padded(text))]


def first(items: list[str], most: int) -> list[str]:
    """The first few items, and a count of the rest."""
    if len(items) <= most + 1:
        return items
    return [*items[:most], f"and {len(items) - most:,} more"]


def as_json(contents: Any) -> str:
    text = json.dumps(contents, ensure_ascii=False, allow_nan=False, indent=2) + "\n"
    return text.encode(errors="replace").decode()  # a file's name need not be valid Unicode

"""Paths as users type them."""

import os
from pathlib import Path


def user_path(given: str | os.PathLike[str]) -> Path:
    """With a leading ~ expanded. Path's own method fails on a file such as ~$book.xlsx."""
    return Path(os.path.expanduser(given))  # noqa: PTH111

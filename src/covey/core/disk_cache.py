"""Where Covey keeps what it can make again."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("COVEY_CACHE_DIR") or platformdirs.user_cache_path("covey"))


def write_cached(path: Path, content: bytes) -> None:
    """Write a file whole or not at all. With nowhere to write, the next process makes it again."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(content)
            draft.replace(path)

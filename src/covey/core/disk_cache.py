"""Files that Covey can make again, such as compiled kernels. A damaged file counts as absent."""

import hashlib
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("COVEY_CACHE_DIR") or platformdirs.user_cache_path("covey"))


def cached_bytes(name: str, make: Callable[[], bytes]) -> bytes:
    """The content stored under `name`. If there is none, `make()` is stored and returned."""
    content = read_entry(name)
    if content is None:
        write_entry(name, content := make())
    return content


def read_entry(name: str) -> bytes | None:
    """The content stored under `name`, or None if it is absent or fails its checksum."""
    try:
        stored = _path(name).read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if checksum == hashlib.sha256(content).digest() else None


def write_entry(name: str, content: bytes) -> None:
    """Write a file whole or not at all. With nowhere to write, the next process makes it again."""
    path = _path(name)
    # Not `tempfile`, which on Windows retries almost for ever in a folder that denies access.
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _path(name: str) -> Path:
    return cache_folder() / f"{name}.cache"

"""The one error and the one warning that Covey raises."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class CoveyError(ValueError):
    """Input that Covey cannot use. The message quotes the bad value and says what to do."""


class CoveyWarning(UserWarning):
    """A result that stands, but may not be the one that was meant."""


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Gather this caller's warnings in a list. `warnings.catch_warnings` would take others' too."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: str) -> None:
    """Issue a CoveyWarning that points at the user's line rather than ours."""
    if (messages := _collected.get()) is not None:
        messages.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("covey."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CoveyWarning, stacklevel=level)

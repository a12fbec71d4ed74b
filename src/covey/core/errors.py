"""The one error and the one warning that Covey raises."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class CoveyError(ValueError):
    """Input that Covey cannot use. The message quotes the bad value and says what to do."""


class CoveyWarning(UserWarning):
    """The result is valid, but may not be the one that was intended."""


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Gather Covey's warnings in a list. Unlike `catch_warnings`, it spares other threads'."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: str, also: Any = None) -> None:
    """Issue a CoveyWarning that points at the user's line rather than ours.

    `also` is another library's class, such as ConvergenceWarning, whose filters should match too.
    """
    if (messages := _collected.get()) is not None:
        messages.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("covey."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CoveyWarning if also is None else _both(also), stacklevel=level)


@cache
def _both(other: Any) -> type[Warning]:
    """A subclass of CoveyWarning and `other`. It cannot be imported, so it pickles as `other`."""
    members = {"__reduce__": lambda self: (other, self.args), "__module__": __name__}
    return type(other.__name__, (CoveyWarning, other), members)

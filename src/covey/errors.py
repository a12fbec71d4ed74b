"""The one error and the one warning that Covey raises."""

import sys
import warnings
from types import FrameType


class CoveyError(ValueError):
    """Input that Covey cannot use. The message quotes the bad value and says what to do."""


class CoveyWarning(UserWarning):
    """A result that stands, but may not be the one that was meant."""


def warn(message: str) -> None:
    """Issue a CoveyWarning that points at the user's line rather than ours."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("covey."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CoveyWarning, stacklevel=level)

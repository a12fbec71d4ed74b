"""Checks of a caller's parameters. Unlike those of arrays, they load no compiler."""

import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covey.core.errors import CoveyError

if TYPE_CHECKING:
    import numpy as np


def check_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < least:
        raise CoveyError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(value: Any, name: str, least: float = 0.0, *, strict: bool = False) -> float:
    """A finite number that is at least `least`, or above it if `strict`."""
    number = float(value) if isinstance(value, float | Real) else math.nan
    if not math.isfinite(number) or number < least or (strict and number == least):
        relation = "above" if strict else "of at least"
        raise CoveyError(f"{name} must be a number {relation} {least:g}, not {value!r}.")
    return number


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise CoveyError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_flag(value: Any, name: str) -> bool:
    import numpy as np

    if not isinstance(value, bool | np.bool_):
        raise CoveyError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_cluster_count(k: Any, n_rows: int, name: str = "n_clusters") -> int:
    if check_count(k, name) > n_rows:
        raise CoveyError(f"{name}={k} is more than the number of rows (n_samples={n_rows}).")
    return int(k)


def check_seed(seed: Any) -> "np.random.Generator":
    """A generator from None, a whole number, a Generator or scikit-learn's RandomState."""
    import numpy as np  # only now, so that `covey --help` can use the other checks without it

    if isinstance(seed, np.random.Generator):
        return seed
    if seed is None or isinstance(seed, np.random.RandomState):
        # None follows np.random.seed, as it does in scikit-learn.
        source: Any = np.random if seed is None else seed
        return np.random.default_rng(source.randint(2**31 - 1))
    return np.random.default_rng(check_count(seed, "The seed (random_state)", least=0))


def user_path(given: str | os.PathLike[str]) -> Path:
    """With a leading ~ expanded. Path's own method fails on a file such as ~$book.xlsx."""
    return Path(os.path.expanduser(given))  # noqa: PTH111

"""Tables that strain a neighbour search, and a fixture that tries both of its structures."""

import numpy as np
import pytest

from covey.geometry import neighbours


@pytest.fixture(params=["matrix", "tree"])
def structure(request, monkeypatch):
    monkeypatch.setattr(neighbours, "MATRIX_PAIRS", 10**9 if request.param == "matrix" else 0)


def clumps(n, d, seed=0):
    rng = np.random.default_rng(seed)
    spreads = rng.choice([0.3, 1, 4], (n, 1), p=[0.45, 0.45, 0.1])
    return rng.normal(size=(n, d)) * spreads + rng.normal(size=(5, d))[rng.integers(5, size=n)] * 4


def with_missing_code(X, code):
    """As a file has it that writes `code` for a third of one column's values."""
    X[::3, -1] = code
    return X


KINDS = {
    "plane": lambda n, rng: clumps(n, 2, rng),
    "one column": lambda n, rng: clumps(n, 1, rng),
    "seven columns": lambda n, rng: clumps(n, 7, rng),
    "wide": lambda n, rng: clumps(n, 41, rng),
    "wide integers": lambda n, rng: rng.integers(3, size=(n, 24)) * 1.0,
    "decimal grid": lambda n, rng: rng.integers(25, size=(n, 2)) * 0.1,
    "repeats": lambda n, rng: np.round(clumps(n, 2, rng) / 2),
    "all equal": lambda n, rng: np.full((n, 3), 0.1),
    "far from zero": lambda n, rng: np.round(clumps(n, 2, rng) * 8) + 1.7e12,
    "two far groups": lambda n, rng: clumps(n, 3, rng) + 1e9 * (np.arange(n) % 2)[:, None],
    "barely sharp": lambda n, rng: clumps(n, 2, rng) + 3e5 * (np.arange(n) % 2)[:, None],
    "flag": lambda n, rng: with_missing_code(clumps(n, 3, rng) * [1, 1, 0], 1e4),
    "missing code": lambda n, rng: with_missing_code(clumps(n, 3, rng), 9.97e36),
    "tiny": lambda n, rng: clumps(n, 2, rng) * 1e-150,
    "huge": lambda n, rng: clumps(n, 2, rng) * 1e149,
    "every magnitude": lambda n, rng: 10 ** rng.uniform(-140, 140, (n, 2)),
    "float32": lambda n, rng: clumps(n, 3, rng).astype(np.float32),
}


def table(kind, n=300, seed=0):
    return KINDS[kind](n, np.random.default_rng(seed))


def rows_for(metric, n=250):
    """Rows that suit the metric; for haversine they straddle the date line."""
    if metric == "haversine":
        latitude, longitude = clumps(n, 2).T / 20
        return np.column_stack([latitude, longitude % (2 * np.pi) - np.pi])
    return clumps(n, 3)

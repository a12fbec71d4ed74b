"""The VectorQuantizer estimator."""

from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from covey.core.arrays import Floats, Ints
from covey.core.checks import check_finite, check_rows, check_weights
from covey.core.errors import CoveyError
from covey.core.parameters import check_cluster_count, check_count, check_seed
from covey.core.threads import limit_threads
from covey.engines.rows import LocalRows
from covey.estimators.base import check_new_rows, record_columns
from covey.methods.kmeans import kmeans, nearest_centres


class VectorQuantizer(BaseEstimator):
    """Compresses each row to the number of its nearest k-means centre.

    Parameters:
        n_codes: how many centres the codebook holds.
        n_subspaces: above 1, the columns are split into this many groups, and each gets a code of
            its own (product quantisation).
        n_jobs: how many threads to use. By default, every core.

    Attributes:
        codebook_: (n_codes, columns). Each sub-space's centres fill its own columns.
        subspaces_: the slice of columns that each code covers.
        distortion_: the fitted rows' mean squared distance from their decoded codes.
    """

    def __init__(
        self,
        n_codes: int = 256,
        *,
        n_subspaces: int = 1,
        max_iter: int = 300,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_codes = n_codes
        self.n_subspaces = n_subspaces
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        with limit_threads(self.n_jobs):
            values = check_rows(X)
            weights = check_weights(sample_weight, len(values))
            k = check_cluster_count(self.n_codes, len(values), "n_codes")
            subspaces = _split_columns(values.shape[1], self.n_subspaces)
            rng = check_seed(self.random_state)
            fit_codes = partial(kmeans, k=k, max_iter=self.max_iter, seed=rng)
            fits = [
                fit_codes(_subspace(values, columns, weights), dtype=values.dtype)
                for columns in subspaces
            ]
        record_columns(self, X, values.shape[1])
        self.subspaces_ = subspaces
        self.codebook_ = np.hstack([fit.centres for fit in fits]).astype(values.dtype)
        weight = len(values) if weights is None else float(weights.sum())
        self.distortion_ = sum(fit.inertia for fit in fits) / weight
        self.n_iter_ = max(fit.n_iter for fit in fits)
        return self

    def encode(self, X: Any) -> Ints:
        """Each row's code, in the smallest unsigned type: (rows,), or (rows, n_subspaces)."""
        with limit_threads(self.n_jobs):
            values = check_new_rows(self, X)
            codebook = np.asarray(self.codebook_, np.float64)
            if codebook.shape[1:] != values.shape[1:]:
                raise CoveyError(f"codebook_ has shape {codebook.shape}, but X has {values.shape}.")
            check_finite(codebook, "codebook_")
            dtype = np.min_scalar_type(len(codebook) - 1)
            codes = np.empty((len(values), len(self.subspaces_)), dtype)
            for place, columns in enumerate(self.subspaces_):
                codes[:, place] = nearest_centres(_subspace(values, columns), codebook[:, columns])
        return codes if len(self.subspaces_) > 1 else codes[:, 0]

    def decode(self, codes: Any) -> Floats:
        """The rows that `codes` stand for."""
        check_is_fitted(self)
        checked = self._check_codes(codes)
        rows = np.empty((len(checked), self.codebook_.shape[1]), self.codebook_.dtype)
        for place, columns in enumerate(self.subspaces_):
            rows[:, columns] = self.codebook_[:, columns].take(checked[:, place], axis=0)
        return rows

    def distortion(self, X: Any) -> float:
        """The mean squared distance between a row and its decoded code."""
        errors = self.decode(self.encode(X)) - check_rows(X)
        return float(np.einsum("ij,ij->", errors, errors, dtype=np.float64)) / len(errors)

    def _check_codes(self, codes: Any) -> Ints:
        given, width, count = np.asarray(codes), len(self.subspaces_), len(self.codebook_)
        table = given[:, None] if given.ndim == 1 else given
        if table.shape[1:] != (width,):
            raise CoveyError(f"codes has shape {given.shape}, but each row needs {width} code(s).")
        if table.dtype.kind not in "iu":
            raise CoveyError(f"codes must be whole numbers, not {table.dtype}.")
        for extreme in (table.min(initial=0), table.max(initial=0)):
            if not 0 <= int(extreme) < count:
                raise CoveyError(f"codes run from 0 to {count - 1}, but one is {extreme}.")
        return table


def _split_columns(columns: int, n_subspaces: Any) -> list[slice]:
    count = check_count(n_subspaces, "n_subspaces")
    if count > columns:
        raise CoveyError(f"n_subspaces={count} is more than the number of columns ({columns}).")
    return [slice(*ends) for ends in pairwise(columns * i // count for i in range(count + 1))]


def _subspace(values: Floats, columns: slice, weights: Floats | None = None) -> LocalRows:
    """The rows are checked already, and a second check would read them all again."""
    return LocalRows(np.ascontiguousarray(values[:, columns]), weights)

"""The two steps of EM for Gaussian mixtures, with each of the four kinds of covariance."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.threads import map_blocks
from covey.methods.mixture import kernels
from covey.methods.mixture.kernels import GROUP, PANEL

Result = TypeVar("Result")

_BLOCK_OPERATIONS = 2**23
_FAR_DEVIATIONS = 1000
_LEAST_SIZE = 10 * np.finfo(np.float64).eps  # so that an empty component divides by no zero


class Components(NamedTuple):
    """Covariances and whiteners have scikit-learn's shapes.

    Those are (k, d, d) for "full", (d, d) for "tied", (k, d) for "diag" and (k,) for "spherical".
    """

    covariance_type: str
    weights: Floats  # (k,) each component's share of the rows
    means: Floats  # (k, d)
    covariances: Floats
    # `(row - mean) @ whitener` is standard normal. Upper triangular, or only its diagonal.
    whiteners: Floats

    @property
    def n_parameters(self) -> int:
        k, d = self.means.shape
        triangle = d * (d + 1) // 2
        counts = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}
        return counts[self.covariance_type] + k * d + k - 1

    def whitening_matrices(self) -> Floats:
        """(k, d, d), whatever the kind of covariance."""
        k, d = self.means.shape
        if self.covariance_type in ("full", "tied"):
            return np.broadcast_to(self.whiteners, (k, d, d))
        return self.whiteners.reshape(k, 1, -1) * np.eye(d)

    def log_peaks(self) -> Floats:
        """The logarithm of each component's weight times its density at its own mean."""
        k, d = self.means.shape
        if self.covariance_type in ("full", "tied"):
            diagonals = self.whiteners.diagonal(axis1=-2, axis2=-1)
        else:
            diagonals = self.whiteners.reshape(k, -1) * np.ones(d)
        with np.errstate(divide="ignore"):  # a given weight may be 0
            logs = np.log(self.weights) + np.log(diagonals).sum(axis=-1)
        return logs - d * math.log(math.tau) / 2


@dataclass(frozen=True)
class CovarianceModel:
    """How the M step estimates covariances."""

    kind: str = "full"
    ridge: float = 1e-6  # added to every variance
    prior_rows: float = 0  # each is shrunk towards the pooled covariance, by this many rows' worth


class _Sums(NamedTuple):
    """Over the rows, weighted by responsibility, and measured from each component's last mean."""

    sizes: Floats  # (k,)
    offsets: Floats  # (k, d)
    products: Floats  # (k, d, d) for full covariances, or else only the diagonals (k, d)


class Panels:
    """A table's rows, measured from `origin` and laid out for the kernels."""

    def __init__(self, X: Floats, origin: Floats, weights: Floats | None = None) -> None:
        self.n_rows, self.origin = len(X), origin
        self.values = _to_panels(X, origin)
        self.weights = _to_panels((np.ones(len(X)) if weights is None else weights)[:, None])[:, 0]
        self.total_weight = float(self.weights.sum())
        self._scatter: Floats | None = None

    def start(self, assignment: Ints | Floats, k: int, model: CovarianceModel) -> Components:
        """The M step, from a label for each row (negative for none) or responsibilities (n, k)."""
        is_labels = assignment.ndim == 1
        given = _to_panels(assignment[:, None] if is_labels else assignment)

        def sums_about(means: Floats, kind: str) -> _Sums:
            def add(block: slice) -> _Sums:
                shares = given[block] == np.arange(k)[:, None] if is_labels else given[block]
                return _add_up(self.values[block], shares * self.weights[block, None], means, kind)

            return _merge(self._map(add, k, kind))

        # The means come first, since squares about a distant point would lose digits.
        sums = sums_about(np.zeros((k, len(self.origin))), "diag")
        means = sums.offsets / (sums.sizes[:, None] + _LEAST_SIZE)
        sums = sums_about(means, "full" if model.kind == "tied" else model.kind)
        return self._maximise(sums, means, model)

    def iterate(self, components: Components, model: CovarianceModel) -> tuple[float, Components]:
        """One E step and one M step: the mean log-likelihood before them, and the result."""
        log_densities, means = self._log_densities(components), components.means - self.origin
        kind = model.kind
        if kind == "tied" and np.abs(means @ components.whiteners).max() > _FAR_DEVIATIONS:
            kind = "full"  # the shortcut for tied covariances would lose too many digits

        def add(block: slice) -> tuple[float, _Sums]:
            shares, weights = log_densities(block), self.weights[block]
            likelihood = (_normalise(shares, weights) * weights).sum()
            return likelihood, _add_up(self.values[block], shares, means, kind)

        likelihoods, sums = zip(*self._map(add, len(means), kind), strict=True)
        return sum(likelihoods) / self.total_weight, self._maximise(_merge(sums), means, model)

    def label(self, components: Components) -> tuple[Ints, Floats]:
        """Each row's most probable component, and its log-likelihood under the whole mixture."""
        log_densities = self._log_densities(components)

        def of_block(block: slice) -> tuple[Ints, Floats]:
            logs = log_densities(block)
            return logs.argmax(axis=1), _normalise(logs, self.weights[block])

        blocks = self._map(of_block, len(components.means), components.covariance_type)
        labels, likelihoods = (np.concatenate(each).ravel() for each in zip(*blocks, strict=True))
        return labels[: self.n_rows], likelihoods[: self.n_rows]

    def responsibilities(self, components: Components) -> Floats:
        """(n, k): each row's probability of coming from each component, times its weight."""
        log_densities, k = self._log_densities(components), len(components.means)
        result = np.empty((len(self.values), PANEL, k))

        def fill(block: slice) -> None:
            _normalise(shares := log_densities(block), self.weights[block])
            result[block] = shares.mT

        self._map(fill, k, components.covariance_type)
        return result.reshape(-1, k)[: self.n_rows]

    def _map(self, task: Callable[[slice], Result], k: int, kind: str) -> list[Result]:
        d = len(self.origin)
        rows = _BLOCK_OPERATIONS // (k * (40 + d * (d if kind == "full" else 4)))
        rows = max(rows, k * (d if kind == "full" else 8) // 2)  # or the sums outgrow the rows
        return map_blocks(lambda *ends: task(slice(*ends)), len(self.values), rows // PANEL + 1)

    def _log_densities(self, components: Components) -> Callable[[slice], Floats]:
        """A function from a block of panels to the log of each weight times density."""
        kind, peaks = components.covariance_type, components.log_peaks()
        means = np.ascontiguousarray(components.means - self.origin)
        k, d = means.shape
        if kind == "full":
            whiteners = np.zeros((k, d, d + -d % GROUP))
            whiteners[:, :, :d] = components.whiteners
        elif kind == "tied":  # the rows are whitened once, and then every component is a unit ball
            means, whiteners = means @ components.whiteners, np.ones((k, d))
        else:
            whiteners = np.ascontiguousarray(components.whiteners.reshape(k, -1) * np.ones(d))
        fill = kernels.full_log_densities if kind == "full" else kernels.diagonal_log_densities

        def of_block(block: slice) -> Floats:
            values = self.values[block]
            if kind == "tied":
                values = components.whiteners.T @ values
            fill(values, means, whiteners, peaks, logs := np.empty((len(values), k, PANEL)))
            return logs

        return of_block

    def _maximise(self, sums: _Sums, last_means: Floats, model: CovarianceModel) -> Components:
        sizes = sums.sizes + _LEAST_SIZE
        shifts = sums.offsets / sizes[:, None]
        means = last_means + shifts
        if sums.products.ndim == 3:
            scatters = sums.products - _outer(shifts) * sums.sizes[:, None, None]
        else:
            scatters = np.maximum(sums.products - shifts * sums.offsets, 0)
        pooled = scatters.sum(axis=0)
        if model.kind == "tied" and pooled.ndim == 1:
            # Total scatter less that between components, which spares a matrix for each of them.
            between = means * np.sqrt(sums.sizes)[:, None]
            pooled = self._total_scatter() - between.T @ between
        covariances = pooled / sizes.sum()
        if model.kind != "tied":
            counts = (sizes + model.prior_rows).reshape(-1, *[1] * pooled.ndim)
            covariances = (scatters + model.prior_rows * covariances) / counts
        covariances += model.ridge * (np.eye(len(pooled)) if pooled.ndim == 2 else 1)
        if model.kind == "spherical":
            covariances = covariances.mean(axis=1)
        whiteners = _whiteners(covariances, model.kind)
        weights = sizes / sizes.sum()
        return Components(model.kind, weights, self.origin + means, covariances, whiteners)

    def _total_scatter(self) -> Floats:
        if self._scatter is None:
            zero = np.zeros((1, len(self.origin)))
            self._scatter = _add_up(self.values, self.weights[:, None], zero, "full").products[0]
        return self._scatter


def _to_panels(table: np.ndarray, origin: Floats | float = 0.0) -> Floats:
    panels = np.zeros((-(-len(table) // PANEL), table.shape[1], PANEL))
    whole = len(table) // PANEL
    rows = table[: whole * PANEL].reshape(whole, PANEL, table.shape[1])
    np.subtract(rows, origin, out=panels[:whole].mT)
    panels[whole:, :, : len(table) % PANEL] = (table[whole * PANEL :] - origin).T
    return panels


def _normalise(logs: Floats, weights: Floats) -> Floats:
    """Turn `logs` into weighted responsibilities in place. Returns each row's log-likelihood."""
    highest, totals = np.empty((2, *weights.shape))
    kernels.to_responsibilities(logs, weights, highest, totals)
    return highest + np.log(totals)


def _add_up(values: Floats, shares: Floats, means: Floats, kind: str) -> _Sums:
    k, d = means.shape
    if kind != "full":
        kernels.add_diagonal_sums(values, shares, means, sums := np.zeros((2, k, d)))
        return _Sums(np.einsum("pkr->k", shares), *sums)
    side = (d // GROUP + 1) * GROUP
    sums = np.zeros((k, side, side))
    kernels.add_full_sums(values, shares, means, np.zeros((side, PANEL)), sums)
    upper = sums[:, 1 : d + 1, 1 : d + 1]
    products = np.where(np.arange(d)[:, None] <= np.arange(d), upper, upper.mT)
    return _Sums(sums[:, 0, 0], sums[:, 0, 1 : d + 1], products)


def _merge(blocks: Sequence[_Sums]) -> _Sums:
    return _Sums(*(sum(rest, first) for first, *rest in zip(*blocks, strict=True)))


def _outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]


def _whiteners(covariances: Floats, kind: str) -> Floats:
    try:
        if kind in ("full", "tied"):
            return np.linalg.inv(np.linalg.cholesky(covariances).mT)
        if (covariances > 0).all():
            return 1 / np.sqrt(covariances)
    except np.linalg.LinAlgError:
        pass
    raise CoveyError(
        "A component of the mixture has an ill-defined empirical covariance: its rows are too few, "
        "or do not vary in some direction. Raise reg_covar, use fewer components, or scale the "
        "columns."
    )

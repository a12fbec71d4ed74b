"""The two steps of EM for Gaussian mixtures, with each of the four kinds of covariance."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.locks import cached_property
from covey.core.threads import map_blocks
from covey.methods.mixture import kernels
from covey.methods.mixture.kernels import GROUP, PANEL

Result = TypeVar("Result")

_BLOCK_OPERATIONS = 2**23
_FAR_DEVIATIONS = 1000  # of a mean from the origin, in standard deviations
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
    products: Floats  # (k, d, d) if "full"; empty if "tied"; or else only the diagonals (k, d)


class Panels:
    """A table's rows, measured from `origin` and laid out for the kernels."""

    def __init__(self, X: Floats, origin: Floats) -> None:
        self.n_rows, self.origin = len(X), origin
        self._values = _to_panels(X, origin)
        self._weights = _to_panels(np.ones((len(X), 1)))[:, 0]  # 0 in the last panel's padding

    def start(self, assignment: Ints | Floats, k: int, model: CovarianceModel) -> Components:
        """The M step, from a label for each row (negative for none) or responsibilities (n, k)."""
        is_labels = assignment.ndim == 1
        given = _to_panels(assignment[:, None] if is_labels else assignment)

        def sums_about(means: Floats, kind: str) -> _Sums:
            def add(block: slice) -> _Sums:
                shares = given[block] == np.arange(k)[:, None] if is_labels else given[block]
                shares = shares * self._weights[block, None]
                return _add_up(self._values[block], shares, means, kind)

            return _merge(self._map(add, k, kind))

        # The means come first, since squares about a distant point would lose digits.
        sums = sums_about(np.zeros((k, len(self.origin))), "tied")
        means = sums.offsets / (sums.sizes[:, None] + _LEAST_SIZE)
        sums = sums_about(means, "full" if model.kind == "tied" else model.kind)
        return self._maximise(sums, means, model)

    def iterate(self, components: Components, model: CovarianceModel) -> tuple[float, Components]:
        """One E step and one M step: the mean log-likelihood before them, and the result."""
        kind, log_densities = self._log_densities(components)
        means = components.means - self.origin

        def add(block: slice) -> tuple[float, _Sums]:
            likelihood = _normalise(shares := log_densities(block), self._weights[block]).sum()
            return likelihood, _add_up(self._values[block], shares, means, kind)

        likelihoods, sums = zip(*self._map(add, len(means), kind), strict=True)
        likelihood = sum(likelihoods)
        if kind == "tied":  # the term that `_log_densities` leaves out, summed over the rows
            likelihood -= (self._scatter @ components.whiteners * components.whiteners).sum() / 2
        return likelihood / self.n_rows, self._maximise(_merge(sums), means, model)

    def label(self, components: Components) -> tuple[Ints, Floats]:
        """Each row's most probable component, and its log-likelihood under the whole mixture."""
        kind, log_densities = self._log_densities(components)

        def of_block(block: slice) -> tuple[Ints, Floats]:
            logs = log_densities(block)
            labels, likelihoods = logs.argmax(axis=1), _normalise(logs, self._weights[block])
            if kind == "tied":  # the term that `_log_densities` leaves out
                whitened = components.whiteners.T @ self._values[block]
                likelihoods -= np.einsum("pcr,pcr->pr", whitened, whitened) / 2
            return labels, likelihoods

        blocks = self._map(of_block, len(components.means), kind)
        labels, likelihoods = (np.concatenate(each).ravel() for each in zip(*blocks, strict=True))
        return labels[: self.n_rows], likelihoods[: self.n_rows]

    def responsibilities(self, components: Components) -> Floats:
        """(n, k): each row's probability of coming from each component."""
        (kind, log_densities), k = self._log_densities(components), len(components.means)
        result = np.empty((len(self._values), PANEL, k))

        def fill(block: slice) -> None:
            _normalise(shares := log_densities(block), self._weights[block])
            result[block] = shares.mT

        self._map(fill, k, kind)
        return result.reshape(-1, k)[: self.n_rows]

    def _map(self, task: Callable[[slice], Result], k: int, kind: str) -> list[Result]:
        d = len(self.origin)
        rows = _BLOCK_OPERATIONS // (k * (40 + d * (d if kind == "full" else 4)))
        rows = max(rows, k * (d if kind == "full" else 8) // 2)  # or the sums outgrow the rows
        return map_blocks(lambda *ends: task(slice(*ends)), len(self._values), rows // PANEL + 1)

    def _log_densities(self, components: Components) -> tuple[str, Callable[[slice], Floats]]:
        """The kind of arithmetic, and a function from a block to its logs of weight times density.

        With "tied", the logs are linear in the row. They leave out minus half its whitened squared
        length, which is the same for every component. Far from the origin those two terms would
        cancel, so tied covariances are then treated as "full".
        """
        kind, peaks = components.covariance_type, components.log_peaks()
        means = np.ascontiguousarray(components.means - self.origin)
        k, d = means.shape
        if (
            kind == "tied"
            and np.abs(whitened := means @ components.whiteners).max() < _FAR_DEVIATIONS
        ):
            slopes = whitened @ components.whiteners.T
            intercepts = peaks[:, None] - (whitened**2).sum(axis=1, keepdims=True) / 2

            def linear(block: slice) -> Floats:
                logs = slopes @ self._values[block]
                return np.add(logs, intercepts, out=logs)

            return kind, linear
        if kind in ("full", "tied"):
            kind, fill = "full", kernels.full_log_densities
            whiteners = np.zeros((k, d, d + -d % GROUP))
            whiteners[:, :, :d] = components.whiteners
        else:
            fill = kernels.diagonal_log_densities
            whiteners = np.ascontiguousarray(components.whiteners.reshape(k, -1) * np.ones(d))

        def quadratic(block: slice) -> Floats:
            values = self._values[block]
            fill(values, means, whiteners, peaks, logs := np.empty((len(values), k, PANEL)))
            return logs

        return kind, quadratic

    def _maximise(self, sums: _Sums, last_means: Floats, model: CovarianceModel) -> Components:
        sizes = sums.sizes + _LEAST_SIZE
        shifts = sums.offsets / sizes[:, None]
        means = last_means + shifts
        if not sums.products.size:
            # Total scatter less that between components, which spares a matrix for each of them.
            between = means * np.sqrt(sums.sizes)[:, None]
            scatters = (self._scatter - between.T @ between)[None]
        elif sums.products.ndim == 3:
            scatters = sums.products - _outer(shifts) * sums.sizes[:, None, None]
        else:
            scatters = np.maximum(sums.products - shifts * sums.offsets, 0)
        pooled = scatters.sum(axis=0)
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

    @cached_property
    def _scatter(self) -> Floats:
        """(d, d): the sum of every row's products about the origin."""
        zero = np.zeros((1, len(self.origin)))
        return _add_up(self._values, self._weights[:, None], zero, "full").products[0]


def _to_panels(table: np.ndarray, origin: Floats | float = 0.0) -> Floats:
    panels = np.zeros((-(-len(table) // PANEL), table.shape[1], PANEL))
    whole = len(table) // PANEL
    rows = table[: whole * PANEL].reshape(whole, PANEL, table.shape[1])
    np.subtract(rows, origin, out=panels[:whole].mT)
    panels[whole:, :, : len(table) % PANEL] = (table[whole * PANEL :] - origin).T
    return panels


def _normalise(logs: Floats, weights: Floats) -> Floats:
    """Turn `logs` into weighted responsibilities in place. Returns each row's log-likelihood."""
    kernels.to_responsibilities(logs, weights, likelihoods := np.empty(weights.shape))
    return likelihoods


def _add_up(values: Floats, shares: Floats, means: Floats, kind: str) -> _Sums:
    k, d = means.shape
    if kind == "tied":
        sizes = np.einsum("pkr->k", shares)
        offsets = (shares @ values.mT).sum(axis=0) - sizes[:, None] * means
        return _Sums(sizes, offsets, np.empty(0))
    if kind != "full":
        kernels.add_diagonal_sums(
            values, shares, means, sizes := np.zeros(k), sums := np.zeros((2, k, d))
        )
        return _Sums(sizes, *sums)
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

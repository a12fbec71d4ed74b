"""The elbow curve, each usual rule's pick of k, and one recommendation."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.parameters import check_count, check_number, check_seed
from covey.core.threads import map_threads
from covey.engines.choose import open_rows
from covey.engines.rows import Rows
from covey.geometry.principal_axes import principal_axes
from covey.measures.silhouette import silhouette_score
from covey.methods.kmeans import passes
from covey.methods.kmeans.lloyd import LloydRun, LloydSettings, lloyd
from covey.methods.kmeans.passes import CentreSpace, find_origin
from covey.methods.kmeans.starts import TiledSample, draw_sample, greedy_centres, tile_sample
from covey.methods.kmeans.swaps import swap_centres

# The sample is sized for at least this many clusters, so a lesser k_max changes no k's fit.
_LEAST_K_FOR_SAMPLE = 40
_SEARCH_BUDGET = 3e7  # multiplications, for each k's local search
_SILHOUETTE_ROWS = 1000
_REFERENCE_ROWS, _REFERENCE_VALUES = 1500, 6000  # limits on the gap statistic's uniform tables
# The data gets a longer search than the references, which alone raises the gap statistic this much.
_SEARCH_BIAS = 0.05
_CLEAR_SILHOUETTE = 0.6
_NEARLY_BEST = 0.85  # as a share of the best silhouette


@dataclass(frozen=True, eq=False)
class KChoice:
    """Each curve has a value for every k in `ks`."""

    k: int  # the recommendation
    picks: dict[str, int]  # by rule: elbow, explained, silhouette and gap
    threshold: float  # the share that the "explained" rule asks for
    ks: np.ndarray = field(repr=False)
    within: Floats = field(repr=False)
    explained: Floats = field(repr=False)
    silhouettes: Floats = field(repr=False)  # 0 at k=1
    gaps: Floats = field(repr=False)  # the gap statistic
    centres: list[Floats] = field(repr=False)


def choose_k(X: Any, k_max: int = 20, explained: float = 0.9, random_state: Any = 0) -> KChoice:
    """Fit k-means for k from 1 to `k_max` (or the number of distinct rows), and recommend one.

    If no k explains the share asked for, that rule picks the largest k.
    """
    rows = open_rows(X)
    k_max = check_count(k_max, "k_max")
    if check_number(explained, "explained", strict=True) > 1:
        raise CoveyError(f"explained is a share, at most 1, not {explained!r}.")
    seed = int(check_seed(random_state).integers(2**31))
    space = CentreSpace(origin=find_origin(rows))
    rng = np.random.default_rng(seed)
    sample = tile_sample(draw_sample(rows, space, max(k_max, _LEAST_K_FOR_SAMPLE), rng))
    runs, silhouettes = _fit_each_k(rows, space, sample, k_max, seed)

    ks = np.arange(1, len(runs) + 1)
    within = np.array([run.within.sum() for run in runs])
    shares = 1 - within / within[0] if within[0] > 0 else np.zeros(len(runs))
    gaps, errors = _gap_statistic(sample, rows.shape[0], 1 - shares, seed)
    reached = shares >= explained
    picks = {
        "elbow": int(np.argmax(shares - shares[-1] * (ks - 1) / max(len(ks) - 1, 1))) + 1,
        "explained": int(reached.argmax()) + 1 if reached.any() else len(ks),
        "silhouette": int(silhouettes.argmax()) + 1,
        "gap": int(np.argmax(gaps >= (gaps - errors)[gaps.argmax()])) + 1,
    }
    centres = [space.absolute(run.centres) for run in runs]
    k = _recommend(silhouettes, gaps, errors)
    return KChoice(k, picks, explained, ks, within, shares, silhouettes, gaps, centres)


def _fit_each_k(
    rows: Rows, space: CentreSpace, sample: TiledSample, k_max: int, seed: int
) -> tuple[list[LloydRun], Floats]:
    """A fit and its silhouette for each k, until the distinct rows run out."""

    def start(k: int) -> Floats:
        rng = np.random.default_rng([seed, k])
        return swap_centres(sample, greedy_centres(sample, k, rng), rng, _SEARCH_BUDGET)[0]

    # Centres found on a sample are close already, and the curve needs no more than that.
    settings = LloydSettings() if len(sample.points) == rows.shape[0] else LloydSettings(max_iter=1)
    runs: list[LloydRun] = []
    silhouettes = [0.0]
    for centres in map_threads(start, range(1, min(k_max, rows.shape[0]) + 1)):
        run = lloyd(rows, space, centres, settings)
        if runs and (run.within.sum() >= runs[-1].within.sum() or not run.sizes.all()):
            # Start again from the last fit, with a centre repeated. That one is empty, so it takes
            # the farthest row, and the sum of squares must fall.
            run = lloyd(rows, space, np.r_[runs[-1].centres, runs[-1].centres[:1]], LloydSettings())
            if not run.sizes.all():
                break
        if runs:
            labels = rows.per_row(passes.labels, space, run.centres, dtype=np.int32)
            score = silhouette_score(rows, labels, sample_size=_SILHOUETTE_ROWS, random_state=seed)
            silhouettes.append(score)
        runs.append(run)
    return runs, np.array(silhouettes)


def _gap_statistic(
    sample: TiledSample, n_rows: int, unexplained: Floats, seed: int
) -> tuple[Floats, Floats]:
    """The gap statistic for each k, and its standard error.

    `unexplained` is a share for each k. References fill the data's box along its principal axes
    (Tibshirani, Walther and Hastie, 2001), and the curve is shifted to 0 at k=1.
    """
    if len(unexplained) == 1:
        return np.zeros(1), np.zeros(1)
    extents = np.ptp(principal_axes(sample.points).project(sample.points), axis=0)
    extents /= extents.max() or 1
    size = min(
        n_rows, max(min(_REFERENCE_ROWS, _REFERENCE_VALUES // len(extents)), 10 * len(unexplained))
    )
    count = 12 if size < 150 else 5  # small references differ more

    def reference_curve(number: int) -> Floats:
        rng = np.random.default_rng([seed, 0, number + 1])
        uniform = TiledSample.of(rng.random((size, len(extents))) * extents, None)
        starts = (greedy_centres(uniform, k, rng) for k in range(1, len(unexplained) + 1))
        return np.array([swap_centres(uniform, centres, rng, 0)[1] for centres in starts])

    curves = np.array(map_threads(reference_curve, range(count)))
    logs = np.log(np.maximum(curves / np.maximum(curves[:, :1], 1e-300), 1e-12))
    gaps = logs.mean(axis=0) - np.log(np.maximum(unexplained, 1e-12))
    return gaps, logs.std(axis=0, ddof=1) * np.sqrt(1 + 1 / count)


def _recommend(silhouettes: Floats, gaps: Floats, errors: Floats) -> int:
    """The best silhouette, or 1 if no k does clearly better than on uniform data.

    The silhouette favours coarse splits, so among clear peaks of about the same height the
    greatest gap statistic wins.
    """
    if not (gaps > 3 * errors + _SEARCH_BIAS).any():
        return 1
    peaks = (silhouettes >= np.r_[0, silhouettes[:-1]]) & (silhouettes >= np.r_[silhouettes[1:], 0])
    peaks &= silhouettes >= max(_CLEAR_SILHOUETTE, _NEARLY_BEST * silhouettes.max())
    return int(np.argmax(np.where(peaks, gaps, -np.inf) if peaks.any() else silhouettes)) + 1

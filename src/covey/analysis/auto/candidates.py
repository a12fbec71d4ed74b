"""The partitions that several methods propose for each number of clusters."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from covey.analysis.structure.quick import quick_kmeans
from covey.analysis.structure.sample import FEW_COLUMNS, SEARCH_ROWS, Sample, leading
from covey.core.arrays import Floats, Ints, Mask
from covey.core.threads import map_threads
from covey.methods.hierarchy import cut, linkage
from covey.methods.latent_classes import fit_latent_classes
from covey.methods.mixture import GaussianMixtureFit, fit_gaussian_mixture
from covey.methods.regions import Graph, find_regions
from covey.methods.spectral import Spectrum, spectrum

FEW_CLUSTERS = 10
_USUAL_COUNTS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 17, 20, 24, 28, 34, 40, 50)
_ROWS_PER_CLUSTER = 5
_DIFFUSION_STEPS = 30
_EM_BUDGET, _LEAST_ITERATIONS = 60, 3  # iterations times components
_SAME_START = 0.9  # an adjusted Rand index
# Added to a mixture's variances, as a share of the mean variance. Among many columns it keeps the
# mixture from following the faint curved axes that columns derived from one another leave.
_RIDGE, _RIDGE_IN_FEW_COLUMNS = 0.03, 1e-6


@dataclass(frozen=True, eq=False)
class Candidate:
    method: str
    labels: Ints  # of the sample's first rows
    variant: str = ""
    bic: float = np.inf  # a mixture's Bayesian information criterion, halved, for each row
    is_sure: Mask | None = None  # the other rows lie in valleys, and could go either way

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True, eq=False)
class Proposals:
    """Every method's partition into one number of clusters, none of which is empty."""

    candidates: list[Candidate]
    agreements: Floats  # each one's mean adjusted Rand index with the others
    cuts: Floats  # the links between neighbours that each one cuts, as a share of those at random
    eigengap: float


class Search:
    """Proposals for any k. Those for one k do not depend on which others are asked for."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self.sample, self.seed = sample, seed
        self.scores = scores = sample.scores[:SEARCH_ROWS]
        self.most = max(len(scores) // _ROWS_PER_CLUSTER, 2)
        self.graph = Graph.of(scores)
        self._regions = find_regions(self.graph)
        vectors = min(self.most, _USUAL_COUNTS[-1]) + 1
        self._spectrum = spectrum(self.graph.nearest, vectors, np.random.default_rng(seed))
        self._diffusion = diffusion_tree(self._spectrum)
        self.proposals: dict[int, Proposals] = {}

    def usual_counts(self) -> list[int]:
        """A ladder of counts, and two large ones that Ward's tree and the graph suggest."""
        heights = linkage(self.scores, "ward")[::-1, 2][: self.most]
        jumps = heights[:-1] / heights[1:]
        eigengaps = [self._spectrum.eigengap(k) for k in range(2, len(self._spectrum.values))]
        counts = set(_USUAL_COUNTS)
        for sizes in (jumps, eigengaps):
            if len(beyond := sizes[FEW_CLUSTERS - 1 :]):
                counts.add(int(np.argmax(beyond)) + FEW_CLUSTERS + 1)
        return sorted(k for k in counts if k <= self.most)

    def propose(self, counts: list[int]) -> None:
        new = sorted({k for k in counts if 1 < k <= self.most} - set(self.proposals), reverse=True)
        self.proposals.update(zip(new, map_threads(self._propose, new), strict=True))

    def _propose(self, k: int) -> Proposals:
        found = [
            each for each in self._fit_all(k) if np.count_nonzero(np.bincount(each.labels)) == k
        ]
        indices = np.zeros((len(found), len(found)))
        for i, j in combinations(range(len(found)), 2):
            indices[i, j] = indices[j, i] = rand_index(found[i].labels, found[j].labels)
        agreements = indices.sum(axis=1) / max(len(found) - 1, 1)
        cuts = np.array([cut_share(self.graph, each.labels) for each in found])
        return Proposals(found, agreements, cuts, self._spectrum.eigengap(k))

    def _fit_all(self, k: int) -> list[Candidate]:
        rng, scores, sample = np.random.default_rng([self.seed, k]), self.scores, self.sample
        starts = [quick_kmeans(each, k, rng) for each in (scores, sphered(scores))]
        found = [
            Candidate("kmeans", starts[0]),
            Candidate("kmeans", starts[1], "sphered"),
            Candidate("density", self._regions.cut(k)),
        ]
        if k < len(self._spectrum.values):
            starts.append(quick_kmeans(self._spectrum.embedding(k), k, rng))
            found.append(Candidate("spectral", starts[-1]))
            found.append(Candidate("spectral", cut(self._diffusion, k), "diffusion"))
        if k <= _USUAL_COUNTS[-1] and sample.is_indicator[sample.columns].any():
            rows = sample.rows[:SEARCH_ROWS]
            classes = fit_latent_classes(rows, starts[0], sample.variables, sample.is_indicator)
            found.append(Candidate("latent", classes.labels))
        if k > FEW_CLUSTERS:  # there is time for only one start
            starts = starts[:1] if sample.has_few_columns else starts[-1:]
        found.append(tied := best_mixture(scores, starts, "tied"))
        if k <= FEW_CLUSTERS or sample.has_few_columns:
            found.append(best_mixture(scores, [tied.labels, starts[-1]], "full"))
        return found


def cut_share(graph: Graph, labels: Ints) -> float:
    """The links among the first rows that their labels cut, as a share of those at random."""
    labels = labels[:SEARCH_ROWS]
    shares, nearest = np.bincount(labels) / len(labels), graph.nearest[: len(labels), 1:11]
    is_link = nearest < len(labels)
    is_cut = is_link & (labels.take(nearest, mode="clip") != labels[:, None])
    return float(np.count_nonzero(is_cut) / np.count_nonzero(is_link) / (1 - shares @ shares))


def sphered(scores: Floats) -> Floats:
    """With the long axes shrunk, so that k-means separates long clusters that lie side by side."""
    return scores / scores.std(axis=0) ** (0.5 if scores.shape[1] > FEW_COLUMNS else 1)


def diffusion_tree(eigenvectors: Spectrum) -> Floats:
    return linkage(eigenvectors.diffusion(_DIFFUSION_STEPS), "average")


def fit_mixture(
    scores: Floats, start: Ints, covariance: str, iterations: int
) -> GaussianMixtureFit:
    """`start` may cover only the first rows. Full covariances use only the leading axes."""
    start = np.pad(start, (0, len(scores) - len(start)), constant_values=-1)
    axes = scores.shape[1]
    ridge = (_RIDGE if axes > FEW_COLUMNS else _RIDGE_IN_FEW_COLUMNS) / axes
    X = leading(scores) if covariance == "full" else scores
    prior_rows = 2 * X.shape[1] if covariance == "full" else 0
    return fit_gaussian_mixture(
        X, start, covariance, prior_rows=prior_rows, ridge=ridge, max_iter=iterations
    )


def best_mixture(scores: Floats, starts: list[Ints], covariance: str) -> Candidate:
    iterations = max(_EM_BUDGET // (int(starts[0].max()) + 1), _LEAST_ITERATIONS)
    others = [start for start in starts[1:] if rand_index(start, starts[0]) < _SAME_START]
    fits = [fit_mixture(scores, start, covariance, iterations) for start in [starts[0], *others]]
    best = min(fits, key=lambda fit: fit.bic)
    return Candidate("mixture", best.labels, covariance, best.bic / len(scores) / 2)


def rand_index(one: Ints, other: Ints) -> float:
    """The adjusted Rand index, over the first rows that both partitions cover."""
    n_rows = min(len(one), len(other))
    one, other = one[:n_rows].astype(np.int64), other[:n_rows]
    both, first, second = (
        float(sizes @ (sizes - 1))
        for sizes in map(np.bincount, (one * (other.max() + 1) + other, one, other))
    )
    expected, most = first * second / (n_rows * (n_rows - 1)), (first + second) / 2
    return (both - expected) / (most - expected) if most > expected else 1.0

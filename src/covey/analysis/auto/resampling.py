"""How stable a level is: its method runs again on resamples, with the same number of clusters."""

import numpy as np

from covey.analysis.auto.candidates import diffusion_tree, fit_mixture
from covey.analysis.auto.rules import Assigner
from covey.analysis.structure.quick import quick_kmeans
from covey.analysis.structure.sample import SEARCH_ROWS, Sample
from covey.core.arrays import Floats, Ints
from covey.geometry.neighbours import nearest_neighbours
from covey.measures.stability import stability
from covey.methods.hierarchy import cut
from covey.methods.latent_classes import fit_latent_classes
from covey.methods.regions import Graph, find_regions
from covey.methods.spectral import NEIGHBOURS, spectrum

_RESAMPLES = 8
_SPECTRAL_ROWS = 1000
_ITERATIONS = 6
_DIFFUSION_VECTORS = 10  # beyond k


def measure_stability(sample: Sample, assigner: Assigner, labels: Ints, seed: int) -> Floats:
    """A value for each of the rule's clusters. `labels` are those of the whole table."""
    labels = labels[sample.positions]

    def recluster(positions: Floats, _: float) -> Ints:
        drawn = positions.astype(np.int64)
        return _fit_again(sample, assigner, drawn, labels[drawn], seed)

    rows = _SPECTRAL_ROWS if assigner.method == "spectral" else SEARCH_ROWS
    positions = np.arange(len(labels), dtype=float)
    measured = stability(positions, labels, recluster, seed, rows, _RESAMPLES)
    return np.pad(measured, (0, assigner.rule.labels.max() + 1 - len(measured)))


def _fit_again(sample: Sample, assigner: Assigner, drawn: Ints, labels: Ints, seed: int) -> Ints:
    scores, labels = sample.scores[drawn], np.unique(labels, return_inverse=True)[1]
    k, rng = int(labels.max()) + 1, np.random.default_rng([seed, len(drawn)])
    if k == 1:
        return labels
    if assigner.method == "density":
        return find_regions(Graph.of(scores)).cut(k)
    if assigner.method == "spectral":
        nearest = nearest_neighbours(scores, min(NEIGHBOURS + 1, len(scores))).rows
        if assigner.variant == "diffusion":
            return cut(diffusion_tree(spectrum(nearest, k + _DIFFUSION_VECTORS, rng)), k)
        return quick_kmeans(spectrum(nearest, k, rng).embedding(k), k, rng)
    fresh = quick_kmeans(scores, k, rng)
    if assigner.method == "latent":
        rows = sample.rows[drawn]
        return fit_latent_classes(rows, fresh, sample.variables, sample.is_indicator).labels
    if assigner.method == "mixture":
        # The search had several starts. Here the clusters only have to beat one fresh start.
        fits = [
            fit_mixture(scores, each, assigner.variant, _ITERATIONS) for each in (labels, fresh)
        ]
        return min(fits, key=lambda fit: fit.bic).labels
    return fresh

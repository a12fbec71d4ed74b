"""Natural groups: dense regions, and the components of mixtures that valleys separate."""

import math

import numpy as np

from covey.analysis.auto.candidates import FEW_CLUSTERS, Candidate, Search, fit_mixture
from covey.analysis.structure.evidence import FAINT, FIRM, Evidence, is_one_cluster_and_outliers
from covey.analysis.structure.sample import Sample, leading
from covey.analysis.structure.valleys import valleys
from covey.core.arrays import Floats, Ints

_SOME_VALLEY, _DEEP_VALLEY, _DEEP_FLOOR = 1.4, 2.75, 0.5  # standard errors, and a density ratio
_NEARLY_BEST = 0.03  # in log-likelihood, for each row and axis
_LEAST_AGREEMENT = 0.6
_SAME_ROWS, _ROUGHLY_SAME_ROWS, _UNLIKE_ROWS = 0.98, 0.9, 0.8  # shares of the rows
_BODY = 0.95  # the share of a cluster's rows that counts, so that outliers do not fake a tail
_BELL_KURTOSIS = 2.15  # of that body: a uniform distribution has 1.8, and a Gaussian 2.3
_ITERATIONS = 10
_BIC_STEPS = 3


def groups_in_few_columns(search: Search, evidence: Evidence) -> Candidate | None:
    """The dense regions, unless a Gaussian mixture shows more or better ones."""
    sample, count = search.sample, evidence.dense_count
    firm = evidence.regions.cut(min(evidence.count_above(FIRM), count))
    dense = Candidate("density", evidence.regions.cut(count))
    is_firm = dense.k == firm.max() + 1
    mixtures = _mixtures_by_bic(search, [count, evidence.steadiest_count(FAINT)])
    searched = np.unique(dense.labels[: len(search.scores)], return_inverse=True)[1]
    gaussians = fit_mixture(search.scores, searched, "full", _ITERATIONS)

    # More components count if they fit about as well as any number does, and better than these.
    bound = gaussians.bic / len(searched) / 2
    if mixtures:
        bound = min(bound, mixtures[0].bic + _NEARLY_BEST * sample.scores.shape[1])
    for mixture in mixtures:
        if mixture.k > count and mixture.bic < bound and _lies_within(mixture.labels, firm):
            finer = _on_whole_sample(sample, mixture)
            if finer and _has_valleys(sample, finer.labels) and _are_bell_shaped(sample, finer):
                return finer
    if is_one_cluster_and_outliers(dense.labels):
        return None

    # Borders that are not firm are better drawn by Gaussians, if those suit the rows.
    kept = np.mean(gaussians.labels == searched)
    redrawn = None
    if not is_firm and kept > _ROUGHLY_SAME_ROWS:
        redrawn = _on_whole_sample(sample, Candidate("mixture", gaussians.labels, "full"))
        redrawn = redrawn if redrawn and _are_bell_shaped(sample, redrawn) else None
    elif not firm.any() and kept < _UNLIKE_ROWS and mixtures and mixtures[0].k <= FEW_CLUSTERS / 2:
        redrawn = _on_whole_sample(sample, mixtures[0])
    return redrawn or dense


def one_more_group(search: Search, k: int) -> Candidate | None:
    """A mixture of k + 1 components, if it fits better than one of k and valleys separate them."""
    search.propose([k + 1])
    finer = search.proposals.get(k + 1)
    if finer is None or not finer.candidates or finer.agreements.mean() < _LEAST_AGREEMENT:
        return None
    sample, bics = (
        search.sample,
        {each.variant: each.bic for each in search.proposals[k].candidates},
    )
    for mixture in finer.candidates:
        is_better = mixture.bic < bics.get(mixture.variant, np.inf)
        if is_better and _has_valleys(sample, mixture.labels):
            is_deep = _has_valleys(sample, mixture.labels, _DEEP_VALLEY, _DEEP_FLOOR)
            if is_deep or _are_bell_shaped(sample, mixture):
                return mixture
    return None


def _mixtures_by_bic(search: Search, counts: list[int]) -> list[Candidate]:
    """Best first, after trying the given counts and those next to the best."""
    for _ in range(_BIC_STEPS + 1):
        search.propose(counts)
        found = [each for proposals in search.proposals.values() for each in proposals.candidates]
        mixtures = sorted((m for m in found if m.method == "mixture"), key=lambda m: m.bic)
        counts = [mixtures[0].k - 1, mixtures[0].k + 1] if mixtures else []
    return mixtures


def _on_whole_sample(sample: Sample, mixture: Candidate) -> Candidate | None:
    """None if a component is left without rows."""
    labels = fit_mixture(sample.scores, mixture.labels, mixture.variant, _ITERATIONS).labels
    is_whole = np.count_nonzero(np.bincount(labels)) == mixture.k
    return Candidate("mixture", labels, mixture.variant) if is_whole else None


def _lies_within(labels: Ints, coarse: Ints) -> bool:
    table = np.zeros((labels.max() + 1, coarse.max() + 1))
    np.add.at(table, (labels, coarse[: len(labels)]), 1)
    return bool(table.max(axis=1).sum() > _SAME_ROWS * len(labels))


def _has_valleys(
    sample: Sample, labels: Ints, evidence: float = _SOME_VALLEY, floor: float = np.inf
) -> bool:
    found = valleys(sample.smoothed, labels)
    return all(valley.evidence > evidence and valley.floor < floor for valley in found)


def _are_bell_shaped(sample: Sample, groups: Candidate) -> bool:
    """Whether they thin out towards their ends, as the pieces of a bar or an arc do not."""
    X = leading(sample.scores)[: len(groups.labels)]
    bodies = [_along_longest_axis(X[groups.labels == group]) for group in range(groups.k)]
    return bool(np.mean(np.concatenate(bodies) ** 4) > _BELL_KURTOSIS)


def _along_longest_axis(rows: Floats) -> Floats:
    """How far all but the farthest rows lie from their mean, in their own standard deviations."""
    along = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[0][:, 0]
    body = np.sort(np.abs(along))[: math.ceil(_BODY * len(along))]
    return body / (np.sqrt(np.mean(body**2)) or 1)

"""Natural groups: dense regions, and the components of mixtures that valleys separate."""

import math

import numpy as np

from covey.analysis.auto.candidates import Candidate, Proposals, Search, fit_mixture, rand_index
from covey.analysis.structure.evidence import (
    DOUBTFUL,
    FAINT,
    FIRM,
    Evidence,
    is_one_cluster_and_outliers,
)
from covey.analysis.structure.sample import Sample, leading
from covey.analysis.structure.valleys import valleys
from covey.core.arrays import Floats, Ints
from covey.geometry.principal_axes import principal_axes

_FAINT_VALLEY, _SOME_VALLEY = 0.5, 1.4  # standard errors
FAIR_AGREEMENT, _GOOD_AGREEMENT, _HIGH_AGREEMENT, _UNANIMITY = 0.6, 0.7, 0.9, 0.95
_NEARLY_BEST = 0.03  # in log-likelihood, for each row and axis
# With a shared covariance, one more component also gains a little on any cluster of another shape.
_LEAST_GAINS = {"full": 0, "tied": 0.1}
_SAME_ROWS, _ROUGHLY_SAME_ROWS = 0.98, 0.85  # shares of the rows
_MOST_CROSSING = 4
_BODY = 0.95  # the share of a cluster's rows that counts, so that outliers do not fake a tail
_BELL_KURTOSIS = 2.15  # of that body: a uniform distribution has 1.8, and a Gaussian 2.3
_ITERATIONS = 10
_BIC_STEPS = 3


def groups_in_few_columns(search: Search, evidence: Evidence) -> Candidate | None:
    """The dense regions, unless Gaussians show more groups, fewer, or better borders."""
    sample, count = search.sample, evidence.dense_count
    firm_count = min(evidence.count_above(FIRM), count)
    if firm_count == 1 and sample.scores.shape[1] > 2:
        return None  # a shallow valley in three columns is often only part of a continuum
    dense, firm = dense_regions(evidence, count), dense_regions(evidence, firm_count)
    gaussians = _gaussian_for_each(search, dense.labels)
    mixtures = _mixtures_by_bic(search, [count, evidence.steadiest_count(FAINT)])

    if finer := _finer_mixture(search, evidence, [gaussians, *mixtures], firm):
        return finer
    if is_one_cluster_and_outliers(dense.labels):
        return None
    if firm_count == count:
        return dense

    # Gaussians decide the borders that are not firm, if they suit the rows.
    if np.mean(gaussians.labels == dense.labels[: len(gaussians.labels)]) > _ROUGHLY_SAME_ROWS:
        if firm_count > 1 and _gaussian_for_each(search, firm.labels).bic < gaussians.bic:
            return firm
        redrawn = _on_whole_sample(sample, gaussians)
        if redrawn and _lies_within(redrawn, firm) and _are_bell_shaped(sample, redrawn):
            return redrawn
    elif firm_count == 1 and mixtures and mixtures[0].k <= _MOST_CROSSING:
        return _on_whole_sample(sample, mixtures[0])  # long clusters that cross have no valley
    return dense


def dense_regions(evidence: Evidence, k: int) -> Candidate:
    labels = evidence.regions.cut(k)
    return Candidate("density", labels, is_sure=evidence.are_above_borders(labels))


def one_more_group(search: Search, k: int) -> Candidate | None:
    """A mixture of k + 1 components, if one fits better than k do and valleys separate them."""
    search.propose([k + 1])
    finer, coarser = search.proposals.get(k + 1), search.proposals[k]
    if not finer or not finer.candidates or finer.agreements.mean() < FAIR_AGREEMENT:
        return None
    agreement, bics = finer.agreements.mean(), _bics(coarser)
    mixtures = [each for each in finer.candidates if each.method == "mixture"]
    if not any(m.bic < bics.get(m.variant, np.inf) - _LEAST_GAINS[m.variant] for m in mixtures):
        return None
    valley = _FAINT_VALLEY if agreement > _GOOD_AGREEMENT else _SOME_VALLEY
    for mixture in mixtures:
        if _has_valleys(search.sample, mixture, valley) and (
            agreement > _HIGH_AGREEMENT or _are_bell_shaped(search.sample, mixture)
        ):
            return mixture
    return None


def has_group_too_many(search: Search, k: int) -> bool:
    """Whether every kind of mixture fits better with k - 1 components, and the methods agree."""
    coarser = search.proposals.get(k - 1)
    if not coarser or not coarser.candidates or coarser.agreements.mean() < _GOOD_AGREEMENT:
        return False
    fewer, bics = _bics(coarser), _bics(search.proposals[k])
    return bool(bics) and all(fewer.get(kind, np.inf) < bic for kind, bic in bics.items())


def _bics(proposals: Proposals) -> dict[str, float]:
    return {each.variant: each.bic for each in proposals.candidates if each.method == "mixture"}


def _finer_mixture(
    search: Search, evidence: Evidence, mixtures: list[Candidate], firm: Candidate
) -> Candidate | None:
    """The best that has more components than there are dense regions, and valleys between them.

    A mixture also cuts a bar or an arc into pieces. So unless all the methods find the same pieces,
    they must be bell-shaped, and fit about as well as any number of components does.
    """
    sample, count = search.sample, evidence.dense_count
    coarse_bic = min(each.bic for each in mixtures if each.k <= count)
    nearly_best = min(each.bic for each in mixtures) + _NEARLY_BEST * sample.scores.shape[1]
    for mixture in (each for each in mixtures if each.bic < coarse_bic):
        is_unanimous = search.proposals[mixture.k].agreements.mean() > _UNANIMITY
        if (
            (is_unanimous or mixture.bic < nearly_best)
            and _lies_within(mixture, firm)
            and (finer := _on_whole_sample(sample, mixture))
            and _has_valleys(sample, finer, _FAINT_VALLEY if is_unanimous else _SOME_VALLEY)
            and (is_unanimous or _are_bell_shaped(sample, finer) or _are_regions(evidence, finer))
            and evidence.has_clusters([finer.labels])
        ):
            return finer
    return None


def _gaussian_for_each(search: Search, labels: Ints) -> Candidate:
    fit = fit_mixture(search.scores, labels[: len(search.scores)], "full", _ITERATIONS)
    return Candidate("mixture", fit.labels, variant="full", bic=fit.bic / len(fit.labels) / 2)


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
    return Candidate("mixture", labels, variant=mixture.variant) if is_whole else None


def _lies_within(groups: Candidate, regions: Candidate) -> bool:
    """Whether each group lies in one of the regions, but for rows in the valleys between them."""
    assert regions.is_sure is not None
    table, first = np.zeros((groups.k, regions.k)), slice(len(groups.labels))
    np.add.at(table, (groups.labels, regions.labels[first]), regions.is_sure[first])
    return bool(table.max(axis=1).sum() >= _SAME_ROWS * table.sum())


def _are_regions(evidence: Evidence, groups: Candidate) -> bool:
    """Whether the dense regions are the same groups, once their doubtful borders count."""
    regions = evidence.regions.cut(evidence.count_above(DOUBTFUL))
    return regions.max() + 1 == groups.k and rand_index(regions, groups.labels) > _HIGH_AGREEMENT


def _has_valleys(sample: Sample, groups: Candidate, evidence: float) -> bool:
    return all(valley.evidence > evidence for valley in valleys(sample.smoothed, groups.labels))


def _are_bell_shaped(sample: Sample, groups: Candidate) -> bool:
    """Whether they thin out towards their ends, as the pieces of a bar or an arc do not."""
    X = leading(sample.scores)[: len(groups.labels)]
    bodies = [_along_longest_axis(X[groups.labels == group]) for group in range(groups.k)]
    return bool(np.mean(np.concatenate(bodies) ** 4) > _BELL_KURTOSIS)


def _along_longest_axis(rows: Floats) -> Floats:
    """How far all but the farthest rows lie from their mean, in their own standard deviations."""
    along = principal_axes(rows, 1).project(rows)[:, 0]
    body = np.sort(np.abs(along))[: math.ceil(_BODY * len(along))]
    return body / (np.sqrt(np.mean(body**2)) or 1)

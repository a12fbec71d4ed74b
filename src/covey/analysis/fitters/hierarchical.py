"""Hierarchical clustering."""

from dataclasses import replace

import numpy as np

from covey.analysis.assessment import best_by_silhouette
from covey.analysis.fit import Dendrogram, Fit
from covey.analysis.job import Job
from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice
from covey.methods.hierarchy import LINKAGES, cut, linkage
from covey.model.rules import NearestRow

_LINKAGES_OF_MEANS = ("ward", "centroid", "median")
_MOST_CLUSTERS = 100
_ROWS_PER_CLUSTER = 5
_FEW_DISTINCT_ROWS = 10


def fit_hierarchical(job: Job) -> Fit:
    options, space = job.options, job.space
    is_euclidean = space.point_metric == "euclidean"
    default = "ward" if is_euclidean else "average"
    method = check_choice(options.linkage or default, "--linkage", LINKAGES)
    if method not in _LINKAGES_OF_MEANS:
        merges = linkage(space.values, method, space.metric)
    elif is_euclidean:
        merges = linkage(space.points, method)
    else:
        raise CoveyError(
            f"--linkage {method} needs means, so it cannot take --metric {space.metric}. Use "
            "average, complete, weighted or single."
        )
    merges[:, 2] *= space.unit
    if options.height is not None:
        return _cut_tree(job, method, merges, None)
    if job.ks:
        return best_by_silhouette(job, [_cut_tree(job, method, merges, k) for k in job.ks])
    k = _k_at_largest_jump(merges[:, 2])
    reason = (
        f"k = {k} was picked because the tree's heights jump most there. -k or --height cuts it "
        "elsewhere."
    )
    return replace(_cut_tree(job, method, merges, k), reasons=(reason,))


def _cut_tree(job: Job, method: str, merges: Floats, wanted: int | None) -> Fit:
    """Into the `wanted` number of clusters, or else at --height."""
    labels = cut(merges, wanted, job.options.height)
    k = int(labels.max()) + 1
    height = height_for(merges, k) if job.options.height is None else job.options.height

    def recluster(rows: Floats, share: float) -> Ints:
        if len(rows) <= k:
            return np.arange(len(rows))
        return cut(linkage(rows, method, job.space.point_metric), k)

    return Fit(
        "hierarchical",
        {"k": k, "linkage": method, "height": height},
        labels,
        NearestRow.of_distinct(job.points, labels, None, job.space.point_metric),
        recluster=recluster,
        dendrogram=Dendrogram(merges, height),
    )


def _k_at_largest_jump(heights: Floats) -> int:
    """The k whose next merge is the most times higher than its last."""
    falling = np.sort(heights)[::-1]
    distinct = 1 + int(np.count_nonzero(falling))
    if distinct <= min(_FEW_DISTINCT_ROWS, len(heights) // 2) or distinct <= 2:
        return distinct  # copies of a few rows, which are the clusters
    most = min(max(2, len(heights) // _ROWS_PER_CLUSTER), _MOST_CLUSTERS, distinct - 1)
    return int(np.argmax(falling[: most - 1] / falling[1:most])) + 2


def height_for(merges: Floats, k: int) -> float:
    """Midway between the last merge that k clusters keep and the first that they undo."""
    heights = np.maximum.accumulate(np.r_[0, merges[:, 2], merges[:, 2].max() * 1.04])
    return float(heights[-k - 1] + heights[-k]) / 2

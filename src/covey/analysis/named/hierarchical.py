"""Hierarchical clustering."""

import numpy as np

from covey.analysis.clustering import Clustering, Dendrogram
from covey.analysis.named.job import Fitted, Job
from covey.core.arrays import Floats, Ints
from covey.core.parameters import check_choice
from covey.methods.hierarchy import LINKAGES, cut, linkage
from covey.model.rules import NearestRow

_MOST_CLUSTERS = 100
_ROWS_PER_CLUSTER = 5
_FEW_DISTINCT_ROWS = 10


def run_hierarchical(job: Job) -> Fitted:
    options, geometry = job.options, job.geometry
    method = check_choice(options.linkage or "ward", "--linkage", LINKAGES)
    if method in ("ward", "centroid"):  # these need means, which the globe's surface does not have
        merges = linkage(geometry.points, method)
    else:
        merges = linkage(geometry.values, method, geometry.metric)
    merges[:, 2] *= geometry.unit
    k, reasons = options.k, []
    if k is None and options.height is None:
        k = _widest_gap(merges[:, 2])
        reasons.append(
            f"k = {k} was picked because the tree's heights jump most there. -k or --height cuts "
            "it elsewhere."
        )
    labels = cut(merges, k, options.height)
    k = int(labels.max()) + 1
    height = height_for(merges, k) if options.height is None else options.height
    clustering = Clustering(
        "hierarchical",
        {"k": k, "linkage": method, "height": height},
        labels,
        NearestRow(geometry.points, labels),
        dendrogram=Dendrogram(merges, height),
    )

    def recluster(rows: Floats, share: float) -> Ints:
        return np.arange(len(rows)) if len(rows) <= k else cut(linkage(rows, method), k)

    return Fitted(clustering, reasons, recluster)


def _widest_gap(heights: Floats) -> int:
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

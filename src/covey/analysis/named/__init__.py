"""Runs the method that the user named, and picks the parameters that they left out."""

from covey.analysis.named.centres import run_fuzzy, run_kmeans
from covey.analysis.named.density import run_dbscan, run_hdbscan
from covey.analysis.named.hierarchical import run_hierarchical
from covey.analysis.named.job import Fitted, Job

_RUNNERS = {
    "kmeans": run_kmeans,
    "fuzzy": run_fuzzy,
    "dbscan": run_dbscan,
    "hdbscan": run_hdbscan,
    "hierarchical": run_hierarchical,
}


def run_named(job: Job) -> Fitted:
    return _RUNNERS[job.options.method](job)

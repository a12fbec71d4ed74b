"""Each linkage's column is the ratio to fastcluster's quicker function, which uses one core. Real
tables are sampled to 10,000 rows. On generated rows, every height must match. Real rows have tied
distances, so there the heights' sums must agree to 2%.
"""

from functools import partial

import fastcluster
import numpy as np
from scipy.spatial.distance import pdist

import covey
from benchmarks.harness import best_time, blobs, header, real_rows, row, run_alone, seconds

LINKAGES = ("single", "complete", "average", "centroid", "ward")
REAL = ("uk_road_accidents", "skin", "shuttle", "letter")
LARGE_JOBS = (
    ("ward", 1_000_000),
    ("centroid", 1_000_000),
    ("average", 200_000),
    ("complete", 200_000),
)


def peer_times(X, budget):
    """For each linkage in turn, fastcluster's best time and its matrix."""
    measuring, distances = best_time(partial(pdist, X), budget)
    small = len(X) <= 1000
    for method in LINKAGES:
        routes = []
        if method not in ("complete", "average") and (X.shape[1] <= 32 or small):
            routes.append(best_time(partial(fastcluster.linkage_vector, X, method), budget))
        if small:
            routes.append(best_time(partial(fastcluster.linkage, X, method), budget))
        elif not routes or X.shape[1] > 9:
            in_place = partial(fastcluster.linkage, distances.copy(), method, preserve_input=False)
            merging, tree = best_time(in_place, budget=0)
            routes.append((measuring + merging, tree))
        yield min(routes, key=lambda route: route[0])


def print_ratios(name, times):
    """`times` has Covey's seconds and fastcluster's for each linkage."""
    ratios = (f"{theirs / ours:.1f}x" for ours, theirs in times.values())
    row(name, *ratios, seconds(times["ward"][0]))


def compare(name, X, tied=False, budget=0.1):
    times = {}
    for method, (theirs, expected) in zip(LINKAGES, peer_times(X, budget), strict=True):
        ours, tree = best_time(partial(covey.linkage, X, method), 3 * budget)
        if tied:
            np.testing.assert_allclose(tree[:, 2].sum(), expected[:, 2].sum(), rtol=0.02)
        else:
            np.testing.assert_allclose(tree[:, 2], expected[:, 2], rtol=1e-9)
        times[method] = ours, theirs
    print_ratios(name, times)


def compare_given_distances(n):
    distances, times = pdist(blobs(n, 2, 10)[0]), {}
    for method in LINKAGES:
        theirs, expected = best_time(partial(fastcluster.linkage, distances, method), 0.2)
        ours, tree = best_time(partial(covey.linkage, distances, method), 0.2)
        np.testing.assert_allclose(tree[:, 2], expected[:, 2], rtol=1e-9)
        times[method] = ours, theirs
    print_ratios(f"distances of {n:,} rows", times)


def main(rows=10_000):
    for method in LINKAGES:
        for n, d in ((200, 2), (3000, 2), (3000, 32)):
            covey.linkage(blobs(n, d, 10)[0], method)
        covey.linkage([1, 2, 3], method)
    header("data", *LINKAGES, "Ward's time")
    for n, d in [(200, 2), (200, 8), (2 * rows, 2), *((rows, d) for d in (3, 8, 32, 128))]:
        compare(f"{n:,} x {d}", blobs(n, d, 10)[0])
    for name in REAL:
        compare(name, np.random.default_rng(0).permutation(real_rows(name))[:rows], tied=True)
    compare_given_distances(4000)
    header("linkage", "size", "time", "memory")
    for method, n in LARGE_JOBS:
        taken, megabytes = run_alone(
            "import covey\nfrom benchmarks.harness import blobs\n"
            f"assert covey.linkage(blobs({n}, 2, 10)[0], {method!r})[-1, 3] == {n}"
        )
        row(method, f"{n:,} x 2", seconds(taken), f"{megabytes:.0f} MB")


if __name__ == "__main__":
    main()

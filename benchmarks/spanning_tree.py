"""The Euclidean spanning tree, which is nearly all the work of single linkage.

The peer is quitefastmst's `mst_euclid`, on 20 Gaussian clusters or on real tables. "Same" means
that the sorted edge lengths agree.
"""

import numpy as np
import quitefastmst

from benchmarks.density import SMALL, tables
from benchmarks.harness import best_time, blobs, header, row, seconds
from covey.geometry.spanning_tree import spanning_tree

SHAPES = [(500_000, 2), (200_000, 3), (100_000, 8), (10_000, 32), (5_000, 128), (20_000, 2)]


def same_lengths(lengths, others):
    return "yes" if np.allclose(lengths, others, rtol=1e-9, atol=0) else "NO"


def time_tree(name, X):
    spanning_tree(X)
    ours, tree = best_time(lambda: spanning_tree(X))
    theirs, (lengths, _) = best_time(lambda: quitefastmst.mst_euclid(X))
    ratio = f"{theirs / ours:.1f}x"
    row(name, seconds(ours), seconds(theirs), ratio, same_lengths(tree.lengths, lengths))


def main():
    header("spanning tree", "Covey", "quitefastmst", "ratio", "same")
    for name, X in tables([*SHAPES, (2000, 2), *SMALL]):
        time_tree(name, X)
    X = blobs(50_000, 3, 20)[0]
    X[::3, 2] = 999_999_999
    time_tree("50,000 x 3, with a code for missing values", X)


if __name__ == "__main__":
    main()

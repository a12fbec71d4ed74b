"""The Euclidean minimum spanning tree is nearly all the work of single linkage. Its edge lengths
must equal those of the peer, quitefastmst.
"""

import numpy as np
import quitefastmst

from benchmarks.density import tables
from benchmarks.harness import best_time, blobs, header, race_cells, row
from covey.geometry.spanning_tree import spanning_tree

SHAPES = [(500_000, 2), (200_000, 3), (100_000, 8), (10_000, 32), (5_000, 128), (20_000, 2)]


def check_lengths(lengths, others):
    np.testing.assert_allclose(lengths, others, rtol=1e-9, atol=0)


def time_tree(name, X):
    spanning_tree(X)
    ours, tree = best_time(lambda: spanning_tree(X))
    theirs, (lengths, _) = best_time(lambda: quitefastmst.mst_euclid(X))
    check_lengths(tree.lengths, lengths)
    row(name, *race_cells(ours, theirs))


def main():
    header("data", "time", "ratio")
    for name, X in tables([*SHAPES, (2000, 2), (200, 2)]):
        time_tree(name, X)
    X = blobs(50_000, 3, 20)[0]
    X[::3, 2] = 999_999_999
    time_tree("50,000 x 3, with a code for missing values", X)


if __name__ == "__main__":
    main()

"""Gaussian mixtures of 200,000 x 10 rows: k=8, 30 iterations, `fit` with its k-means start. Both
libraries get the same seed, and the last column is the largest difference between their means.
"""

import warnings

import numpy as np
from sklearn import mixture

from benchmarks.harness import best_time, blobs, header, row, seconds
from covey import GaussianMixture


def main():
    warnings.simplefilter("ignore")  # neither converges, since tol is 0
    rows, _ = blobs(200_000, 10, 8, separation=5)
    header("covariance", "scikit-learn", "Covey", "ratio", "difference")
    for kind in ("full", "tied", "diag", "spherical"):
        results = []
        for library in (mixture.GaussianMixture, GaussianMixture):
            model = library(8, covariance_type=kind, max_iter=30, tol=0, random_state=0)
            model.fit(rows[:20_000])
            results.append(best_time(lambda model=model: model.fit(rows)))
        (peer, theirs), (own, ours) = results
        difference = np.abs(theirs.means_ - ours.means_).max()
        row(kind, seconds(peer), seconds(own), f"{peer / own:.1f}x", f"{difference:.0e}")


if __name__ == "__main__":
    main()

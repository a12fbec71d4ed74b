"""200,000 x 10 with k=8, for 30 iterations from the same seed as scikit-learn."""

import warnings

import numpy as np
from sklearn import mixture

from benchmarks.harness import best_time, blobs, header, race_cells, row
from covey import GaussianMixture


def main():
    warnings.simplefilter("ignore")  # neither converges, since tol is 0
    rows, _ = blobs(200_000, 10, 8, separation=5)
    header("covariance", "time", "ratio", "largest difference between the means")
    for kind in ("full", "tied", "diag", "spherical"):
        results = []
        for library in (mixture.GaussianMixture, GaussianMixture):
            model = library(8, covariance_type=kind, max_iter=30, tol=0, random_state=0)
            model.fit(rows[:20_000])
            results.append(best_time(lambda model=model: model.fit(rows)))
        (peer, theirs), (own, ours) = results
        difference = np.abs(theirs.means_ - ours.means_).max()
        row(kind, *race_cells(own, peer), f"{difference:.0e}")


if __name__ == "__main__":
    main()

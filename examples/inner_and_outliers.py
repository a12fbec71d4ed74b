"""Find the typical rows of each cluster, and cull the stray ones."""

import numpy as np
from sklearn.datasets import make_blobs

import covey

rows, _ = make_blobs(900, centers=[[0, 0], [30, 0], [0, 30]], random_state=0)
rows[:30] += np.random.default_rng(0).choice([-8, 8], (30, 2))  # thirty faulty readings
labels = covey.KMeans(3, random_state=0).fit_predict(rows)

inner = covey.inner_points(rows, labels)
stray = covey.outliers(rows, labels)
print(f"{inner.sum()} of {len(rows)} rows are inner points.")
print(f"{stray.sum()} are outliers, among them {stray[:30].sum()} of the 30 faulty readings.")
before = covey.silhouette_score(rows, labels)
after = covey.silhouette_score(rows[~stray], labels[~stray])
print(f"Culling them raises the silhouette from {before:.3f} to {after:.3f}.")

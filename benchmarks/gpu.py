"""k-means runs 30 iterations on float32 rows that are already on the card, from the same centres as
flash-kmeans. The sums of squares must agree to 1%. "Peer's errors" counts the rows that
flash-kmeans does not give to their nearest centre; Covey must have none. The silhouette's peer is
`torch.cdist`, and both are checked against float64. In the last table, the peer is Covey's local
engine, whose labels must match.
"""

from functools import partial

import numpy as np
import torch
from flash_kmeans import batch_kmeans_Euclid

import covey
from benchmarks.harness import best_time, header, race_cells, row
from covey.core.threads import thread_count

SHAPES = [(10_000_000, 16, 32), (4_000_000, 128, 256), (2_000_000, 128, 1024)]
SEPARATION = {"separated": 10, "noise": 0}
ITERATIONS = 30


def blobs(n, d, k, separation=10):
    options = {"device": "cuda", "generator": torch.Generator("cuda").manual_seed(1)}
    centres = torch.randn(k, d, **options) * separation / (2 * d) ** 0.5
    labels = torch.randint(k, (n,), **options)
    return torch.randn(n, d, **options) + centres[labels], labels


def card_time(call):
    """The least time of `call()` once its kernels are compiled, and its result."""

    def finished():
        result = call()
        torch.cuda.synchronize()
        return result

    finished()
    return best_time(finished)


def wrong_and_squares(X, centres, labels):
    """How many rows have a nearer centre than their own, and the sum of squares."""
    centres, wrong, squares = torch.as_tensor(centres, device="cuda").double(), 0, 0.0
    for rows, own in zip(X.split(2**17), labels.split(2**17), strict=True):
        table = torch.cdist(rows.double(), centres)
        distances = table.gather(1, own[:, None].long())[:, 0]
        wrong += int((distances > table.amin(dim=1) * (1 + 1e-12)).sum())
        squares += float(distances.square().sum())
    return wrong, squares


def flash_kmeans(X, start, iterations):
    labels, centres, _ = batch_kmeans_Euclid(
        X[None], len(start), max_iters=iterations, init_centroids=start[None].clone()
    )
    return centres[0], labels[0]


def compare_kmeans(n, d, k, kind):
    X, _ = blobs(n, d, k, SEPARATION[kind])
    model = covey.KMeans(k, init=X[:k].cpu().numpy(), max_iter=ITERATIONS, tol=0)
    ours, _ = card_time(lambda: model.fit(X))
    assert model.n_iter_ == ITERATIONS
    # The public centres are rounded to float32, and the labels belong to the unrounded ones.
    wrong, squares = wrong_and_squares(X, model.cluster_centers_.astype(float), model.labels_)
    assert wrong == 0
    theirs, (centres, _) = card_time(lambda: flash_kmeans(X, X[:k], ITERATIONS))
    their_wrong, their_squares = wrong_and_squares(X, centres, flash_kmeans(X, centres, 1)[1])
    assert abs(squares / their_squares - 1) < 0.01
    row(f"{n:,} x {d}, k={k}", kind, *race_cells(ours, theirs), f"{their_wrong:,}")


def chunked_silhouette(X, labels, measured):
    members = torch.nn.functional.one_hot(labels).to(X.dtype)
    sizes, own = members.sum(dim=0), labels[:measured, None]
    sums = torch.cat([torch.cdist(rows, X) @ members for rows in X[:measured].split(2048)])
    a = sums.gather(1, own) / (sizes[own] - 1)
    b = (sums / sizes).scatter(1, own, torch.inf).amin(dim=1, keepdim=True)
    return ((b - a) / torch.maximum(a, b))[:, 0].cpu().numpy()


def compare_silhouette(dtype):
    X, labels = blobs(500_000, 16, 32)
    truth = chunked_silhouette(X.double(), labels, 4096)
    X = X.to(getattr(torch, dtype))
    ours, found = card_time(lambda: covey.silhouette_samples(X, labels))
    chunked_silhouette(X, labels, 4096)
    theirs, given = best_time(lambda: chunked_silhouette(X, labels, len(X)))
    errors = [np.abs(values[: len(truth)] - truth).max() for values in (found, given)]
    assert max(errors) < 1e-5
    row(f"500,000 x 16, {dtype}", *race_cells(ours, theirs))


def compare_engines(name, build, n, d):
    X = blobs(n, d, 32)[0].cpu().numpy()
    build(X, engine="local").fit(X[:2000])
    local, expected = best_time(lambda: build(X, engine="local").fit_predict(X))
    gpu, found = card_time(lambda: build(X, engine="gpu").fit_predict(X))
    assert np.array_equal(found, expected)
    row(f"{name}, {n:,} x {d}", *race_cells(gpu, local))


def from_first_rows(estimator, X, **options):
    return estimator(32, init=X[:32], max_iter=ITERATIONS, tol=0, **options)


def main():
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {thread_count()} cores.")
    header("k-means", "data", "time", "ratio", "peer's errors")
    for kind in SEPARATION:
        for shape in SHAPES:
            compare_kmeans(*shape, kind)
    header("exact silhouette", "time", "ratio")
    for dtype in ("float32", "float64"):
        compare_silhouette(dtype)
    header("from a NumPy array", "time", "ratio")
    compare_engines("KMeans, k=32", partial(from_first_rows, covey.KMeans), 4_000_000, 64)
    fuzzy = partial(from_first_rows, covey.FuzzyCMeans, m=1.2)
    compare_engines("FuzzyCMeans, k=32", fuzzy, 2_000_000, 16)
    compare_engines("DBSCAN", lambda _, engine: covey.DBSCAN(8.5, engine=engine), 100_000, 64)
    compare_engines("HDBSCAN", lambda _, engine: covey.HDBSCAN(10, engine=engine), 100_000, 64)


if __name__ == "__main__":
    main()

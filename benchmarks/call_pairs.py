"""The inputs, calls, peers and checks that `calls` times."""

import dbscan as dbscan_package
import fastcluster
import numpy as np
import pandas as pd
import skfuzzy
from scipy.cluster.hierarchy import fcluster
from scipy.cluster.vq import vq
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from sklearn import cluster, metrics, preprocessing, svm

import covey
from benchmarks.harness import blobs

K = 6
MOST_DBSCAN_PACKAGE_COLUMNS = 20
KINDS = {
    "skewed": lambda n, rng: np.exp(blobs(n, 4, K, 8, rng)[0] / 3),
    "duplicated": lambda n, rng: blobs(n // 20, 3, K, 8, rng)[0][rng.integers(n // 20, size=n)],
    "integer": lambda n, rng: (blobs(n, 5, K, 8, rng)[0] * 9).astype(np.int64),
    "wide": lambda n, rng: blobs(n, 100, K, 12, rng)[0],
    "uniform": lambda n, rng: rng.random((n, 2)),
    "Fortran": lambda n, rng: np.asfortranarray(blobs(n, 12, K, 8, rng)[0]),
    "frame": lambda n, rng: pd.DataFrame(blobs(n, 6, K, 8, rng)[0], columns=list("abcdef")),
}


class Case:
    def __init__(self, kind, n):
        rng = np.random.default_rng(n)
        self.X = KINDS[kind](n, rng)
        self.values = np.ascontiguousarray(self.X, float)
        self.workers = 1 if n <= 200 else -1
        self.start = self.values[:K] + rng.normal(size=(K, self.values.shape[1])) * 1e-3
        self.labels = covey.KMeans(K, init=self.start, max_iter=3).fit(self.values).labels_


def close(ours, theirs):
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-6, atol=1e-6)


def no_worse(ours, theirs):
    return ours <= theirs * 1.01 + 1e-9


# Each of the functions below gives Covey's call, one or more peers', and the check on the first.


def estimators(name, case, result, check=close, **options):
    pair = (getattr(library, name)(**options) for library in (covey, cluster))
    return *(lambda model=model: result(model.fit(case.X)) for model in pair), check


def default_kmeans(case):
    return estimators("KMeans", case, lambda m: m.inertia_, no_worse, n_clusters=K, random_state=0)


def given_kmeans(case):
    options = {"n_clusters": K, "init": case.start, "n_init": 1, "tol": 0, "max_iter": 30}
    return estimators("KMeans", case, lambda model: model.inertia_, **options)


def fitted_kmeans(method):
    def calls(case):
        options = {"init": case.start, "n_init": 1, "max_iter": 1}
        pair = (library.KMeans(K, **options).fit(case.X) for library in (covey, cluster))
        return *(lambda model=model: getattr(model, method)(case.X) for model in pair), close

    return calls


def triangle_features(case):
    model = covey.ClusterFeatures(K, random_state=0).fit(case.X[:5000])

    def peer():
        distances = metrics.euclidean_distances(case.X, model.cluster_centers_)
        return np.maximum(distances.mean(axis=1, keepdims=True) - distances, 0)

    def near(ours, theirs):  # the peer's dot products lose half the digits of a short distance
        return np.allclose(ours, theirs, atol=1e-4)

    return lambda: model.transform(case.X), peer, near


def fuzzy(case):
    model = covey.FuzzyCMeans(K, init=case.start, max_iter=10, tol=0)
    start = skfuzzy.cmeans_predict(case.values.T, case.start, 2, 0, 1)[0]

    def peer():
        return skfuzzy.cmeans(np.asarray(case.X, float).T, K, 2, 0, 10, init=start)[0]

    return lambda: model.fit(case.X).cluster_centers_, peer, close


def memberships(case):
    model = covey.FuzzyCMeans(K, init=case.start, max_iter=1).fit(case.X)

    def peer():
        rows = np.asarray(case.X, float).T
        return skfuzzy.cmeans_predict(rows, model.cluster_centers_, 2, 0, 1)[0].T

    return lambda: model.predict_proba(case.X), peer, close


def typical_eps(case):
    return (
        float(np.median(KDTree(case.values).query(case.values[:200], 8)[0][:, -1])) * 1.001 + 1e-4
    )


def dbscan(case):
    eps = typical_eps(case)
    options = {"eps": eps, "n_jobs": case.workers}
    ours, *peers, check = estimators("DBSCAN", case, lambda m: m.core_sample_indices_, **options)
    if case.values.shape[1] <= MOST_DBSCAN_PACKAGE_COLUMNS:
        peers.append(lambda: dbscan_package.DBSCAN(np.ascontiguousarray(case.X, float), eps, 5))
    return ours, *peers, check


def dbscan_predict(case):
    model = covey.DBSCAN(typical_eps(case)).fit(case.X)
    labels = np.append(model.labels_[model.core_sample_indices_], -1)

    def peer():
        tree = KDTree(model.components_, balanced_tree=False)
        return labels[tree.query(case.X, distance_upper_bound=model.eps, workers=case.workers)[1]]

    return lambda: model.predict(case.X), peer, lambda a, b: np.mean(a == b) > 0.99  # ties differ


def hdbscan(case):
    # The two cut equal edges differently, so their labels are compared in the tests instead.
    return estimators("HDBSCAN", case, lambda m: m.labels_, None, min_cluster_size=10, copy=True)


def agglomerative(case):
    return estimators("AgglomerativeClustering", case, lambda m: m.labels_, None, n_clusters=K)


def linkage(method, condensed=False):
    def calls(case):
        given = pdist(case.values) if condensed else case.X
        needs_matrix = condensed or method in ("complete", "average")
        pair = covey.linkage, fastcluster.linkage if needs_matrix else fastcluster.linkage_vector
        # Tied distances can change the tree, but not single linkage's heights.
        has_ties = method != "single" and (case.values % 1 == 0).all()
        heights = (lambda link=link: link(given, method)[:, 2] for link in pair)
        return *heights, None if has_ties else close

    return calls


def cut(case):
    merges = covey.linkage(case.values, "single")
    height = merges[-K, 2]

    def same(ours, theirs):
        return metrics.adjusted_rand_score(ours, theirs) == 1

    return (
        lambda: covey.cut(merges, height=height),
        lambda: fcluster(merges, height, "distance"),
        same,
    )


def silhouette(case):
    size = 10_000 if len(case.X) > 20_000 else None
    options = {"sample_size": size, "random_state": 0}
    pair = covey.silhouette_score, metrics.silhouette_score
    calls = (lambda score=score: score(case.X, case.labels, **options) for score in pair)
    return *calls, lambda ours, theirs: abs(ours - theirs) < (0.01 if size else 1e-6)


def silhouette_samples(case):
    pair = covey.silhouette_samples, metrics.silhouette_samples
    return *(lambda each=each: each(case.X, case.labels) for each in pair), close


def choose_k(case):
    def peer():
        fits = [cluster.KMeans(k, random_state=0).fit(case.X) for k in range(1, 9)]
        for fit in fits[1:]:
            metrics.silhouette_score(case.X, fit.labels_, sample_size=2000)
        return sum(fit.inertia_ for fit in fits)

    return lambda: covey.choose_k(case.X, 8).within.sum(), peer, no_worse


def hopkins(case):
    count = covey.hopkins(case.X).n_samples

    def peer():
        X = np.asarray(case.X)
        tree = KDTree(X, balanced_tree=False)
        rng = np.random.default_rng(0)
        uniform = rng.uniform(X.min(0), X.max(0), (count, X.shape[1]))
        drawn = X[rng.choice(len(X), count, replace=False)]
        distances = tree.query(np.vstack([uniform, drawn]), 2, workers=case.workers)[0]
        far, near = distances[:count, 0], distances[count:, 1]
        return far.sum() / (far.sum() + near.sum())

    return lambda: covey.hopkins(case.X).statistic, peer, lambda a, b: abs(a - b) < 0.2


def inner_points(case):
    def peer():
        X, inner = np.asarray(case.X), np.zeros(len(case.X), bool)
        for label in range(K):
            members = X[chosen := case.labels == label]
            distances = np.linalg.norm(members - members.mean(axis=0), axis=1)
            inner[chosen] = distances <= 1.2 * distances.mean() + 1e-12
        return inner

    return lambda: covey.inner_points(case.X, case.labels), peer, close


def outliers(case):
    def peer():
        X, marks = np.asarray(case.X), np.zeros(len(case.X), bool)
        for label in np.unique(case.labels):
            members = X[chosen := case.labels == label]
            distances = np.linalg.norm(members - np.median(members, axis=0), axis=1)
            typical = np.median(distances)
            spread = 1.4826 * np.median(np.abs(distances - typical))
            marks[chosen] = distances > typical + 5 * max(spread, typical / 10)
        return marks

    # Covey has rules of its own for small clusters and copies.
    return lambda: covey.outliers(case.X, case.labels), peer, lambda a, b: np.mean(a == b) > 0.75


def encode(case):
    model = covey.VectorQuantizer(8, random_state=0).fit(case.X[:5000])
    return (
        lambda: model.encode(case.X),
        lambda: metrics.pairwise_distances_argmin(case.X, model.codebook_),
        lambda: vq(np.asarray(case.X, float), model.codebook_)[0],
        lambda ours, theirs: np.mean(ours == theirs) > 0.999,
    )


def quantizer(case):
    pair = covey.VectorQuantizer(8, random_state=0), cluster.KMeans(8, random_state=0)
    return (
        lambda: pair[0].fit(case.X).distortion_,
        lambda: pair[1].fit(case.X).inertia_ / len(case.X),
        no_worse,
    )


def reduced_svc(case):
    def agree(ours, theirs):
        return np.mean(ours.predict(case.X[:2000]) == theirs.predict(case.X[:2000])) > 0.99

    pair = covey.ReducedSVC(), svm.SVC()
    return *(lambda model=model: model.fit(case.X, case.labels % 2) for model in pair), agree


def analyze(case):
    def peer():
        X = preprocessing.scale(case.X)
        fits = [cluster.KMeans(k, n_init=10, random_state=0).fit_predict(X) for k in range(2, 11)]
        return max(fits, key=lambda fit: metrics.silhouette_score(X, fit, sample_size=10_000))

    # Each chooses its own clusters. The benchmark of the whole command scores them.
    return lambda: covey.analyze(case.X).labels, peer, None

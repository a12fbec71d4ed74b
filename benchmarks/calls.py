"""Each public call beside the fastest of its peers with the same arguments: scikit-learn, SciPy,
scikit-fuzzy, fastcluster and the dbscan package, or a short script where no library has the call.
Peers use every core, except at 200 rows, where starting their workers would cost more. The seven
kinds of input are ones that nothing was tuned to. A cell gives the median ratio over its kinds,
then the least and its kind. At 2,000,000 rows each call meets one kind, and at 20,000 the slowest
peers meet one or two. A blank means that the peer would take minutes or too much memory. Answers
are checked wherever the two define the same one.
"""

import warnings

import dbscan as dbscan_package
import fastcluster
import numpy as np
import pandas as pd
import skfuzzy
from scipy.cluster.hierarchy import fcluster
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from sklearn import cluster, metrics, svm

import covey
from benchmarks.harness import best_time, blobs, header, row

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


def fuzzy(case):
    model = covey.FuzzyCMeans(K, init=case.start, max_iter=10, tol=0)
    start = skfuzzy.cmeans_predict(case.values.T, case.start, 2, 0, 1)[0]

    def peer():
        return skfuzzy.cmeans(np.asarray(case.X, float).T, K, 2, 0, 10, init=start)[0]

    return lambda: model.fit(case.X).cluster_centers_, peer, close


def dbscan(case):
    eps = float(np.median(KDTree(case.values).query(case.values[:200], 8)[0][:, -1])) * 1.001 + 1e-4
    options = {"eps": eps, "n_jobs": case.workers}
    ours, *peers, check = estimators("DBSCAN", case, lambda m: m.core_sample_indices_, **options)
    if case.values.shape[1] <= MOST_DBSCAN_PACKAGE_COLUMNS:
        peers.append(lambda: dbscan_package.DBSCAN(np.ascontiguousarray(case.X, float), eps, 5))
    return ours, *peers, check


def hdbscan(case):
    # The two cut equal edges differently, so their labels are compared in the tests instead.
    return estimators("HDBSCAN", case, lambda m: m.labels_, None, min_cluster_size=10, copy=True)


def agglomerative(case):
    return estimators("AgglomerativeClustering", case, lambda m: m.labels_, None, n_clusters=K)


def linkage(method, condensed=False):
    def calls(case):
        given = pdist(case.values) if condensed else case.X
        pair = covey.linkage, fastcluster.linkage if condensed else fastcluster.linkage_vector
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


EVERY, TWO = list(KINDS), ["skewed", "integer"]
CALLS = {  # with the kinds of input at 20,000 and at 2,000,000 rows
    "KMeans.fit, defaults": (default_kmeans, EVERY, ["skewed"]),
    "KMeans.fit, given centres": (given_kmeans, EVERY, ["Fortran"]),
    "KMeans.predict": (fitted_kmeans("predict"), EVERY, ["integer"]),
    "KMeans.transform": (fitted_kmeans("transform"), EVERY, ["frame"]),
    "FuzzyCMeans.fit": (fuzzy, EVERY, ["duplicated"]),
    "DBSCAN.fit": (dbscan, EVERY, ["uniform"]),
    "HDBSCAN.fit": (hdbscan, TWO, []),
    "AgglomerativeClustering.fit": (agglomerative, TWO[:1], []),
    "linkage, single": (linkage("single"), TWO, []),
    "linkage, Ward": (linkage("ward"), TWO[:1], []),
    "linkage, centroid": (linkage("centroid"), TWO[:1], []),
    "linkage, single, condensed": (linkage("single", condensed=True), [], []),
    "linkage, average, condensed": (linkage("average", condensed=True), [], []),
    "cut": (cut, TWO, ["uniform"]),
    "silhouette_score": (silhouette, TWO, ["frame"]),
    "choose_k": (choose_k, TWO, ["duplicated"]),
    "hopkins": (hopkins, EVERY, ["skewed"]),
    "inner_points": (inner_points, EVERY, ["Fortran"]),
    "VectorQuantizer.fit": (quantizer, EVERY, ["integer"]),
    "ReducedSVC.fit": (reduced_svc, TWO, []),
}


def ratio(calls, kind, n):
    ours, *peers, check = calls(Case(kind, n))
    ours()
    (our_time, answer), *theirs = (best_time(call, 0.05) for call in (ours, *peers))
    assert check is None or check(answer, theirs[0][1]), (calls, kind, n)
    return min(time for time, _ in theirs) / our_time


def cell(calls, kinds, n):
    ratios = {kind: ratio(calls, kind, n) for kind in kinds}
    if not ratios:
        return ""
    worst = min(ratios, key=ratios.get)
    median = f"{np.median(list(ratios.values())):.1f}x; " if len(ratios) > 2 else ""
    return f"{median}{ratios[worst]:.1f}x {worst}"


def main():
    warnings.simplefilter("ignore")
    header("call", "200 rows", "20,000 rows", "2,000,000 rows")
    for name, (calls, medium, large) in CALLS.items():
        sizes = [(EVERY, 200), (medium, 20_000), (large, 2_000_000)]
        row(name, *(cell(calls, kinds, n) for kinds, n in sizes))


if __name__ == "__main__":
    main()

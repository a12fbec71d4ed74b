"""Each public call beside the fastest of its peers with the same arguments: scikit-learn, SciPy,
scikit-fuzzy, fastcluster and the dbscan package, or a short script where no library has the call.
Peers use every core, except at 200 rows, where starting their workers would cost more. The kinds of
input are skewed, duplicated, integer, wide (100 columns), uniform, Fortran-ordered and a pandas
frame. A cell gives the median ratio over its kinds, then the least and its kind. At 2,000,000 rows
each call meets one kind, and at 20,000 the slowest peers meet one or two. Where the peer would take
many minutes or too much memory, the cell has Covey's time alone, and it is blank where the method
itself would. Answers are checked wherever the two define the same one.
"""

import warnings

import numpy as np

from benchmarks import call_pairs as pairs
from benchmarks.harness import best_time, header, row, seconds

EVERY, TWO, ONE = list(pairs.KINDS), ["skewed", "integer"], ["skewed"]
ALONE = None
CALLS = {  # with the kinds of input at 20,000 and at 2,000,000 rows
    "analyze": (pairs.analyze, ["frame"], ALONE),
    "KMeans.fit, defaults": (pairs.default_kmeans, EVERY, ["skewed"]),
    "KMeans.fit, given centres": (pairs.given_kmeans, EVERY, ["Fortran"]),
    "KMeans.predict": (pairs.fitted_kmeans("predict"), EVERY, ["integer"]),
    "KMeans.transform": (pairs.fitted_kmeans("transform"), EVERY, ["frame"]),
    "KMeans.score": (pairs.fitted_kmeans("score"), EVERY, ["skewed"]),
    "FuzzyCMeans.fit": (pairs.fuzzy, EVERY, ["duplicated"]),
    "FuzzyCMeans.predict_proba": (pairs.memberships, EVERY, ["uniform"]),
    "DBSCAN.fit": (pairs.dbscan, EVERY, ["uniform"]),
    "DBSCAN.predict": (pairs.dbscan_predict, TWO, ["uniform"]),
    "HDBSCAN.fit": (pairs.hdbscan, TWO, ALONE),
    "AgglomerativeClustering.fit": (pairs.agglomerative, ONE, ALONE),
    "linkage, single": (pairs.linkage("single"), TWO, ALONE),
    "linkage, Ward": (pairs.linkage("ward"), ONE, ALONE),
    "linkage, centroid": (pairs.linkage("centroid"), ONE, ALONE),
    "linkage, complete": (pairs.linkage("complete"), ONE, []),
    "linkage, average": (pairs.linkage("average"), ONE, []),
    "linkage, single, condensed": (pairs.linkage("single", condensed=True), ONE, []),
    "linkage, average, condensed": (pairs.linkage("average", condensed=True), ONE, []),
    "cut": (pairs.cut, TWO, ["uniform"]),
    "silhouette_score": (pairs.silhouette, TWO, ["frame"]),
    "silhouette_samples": (pairs.silhouette_samples, ["frame"], []),
    "choose_k": (pairs.choose_k, TWO, ["duplicated"]),
    "hopkins": (pairs.hopkins, EVERY, ["skewed"]),
    "inner_points": (pairs.inner_points, EVERY, ["Fortran"]),
    "outliers": (pairs.outliers, EVERY, ["frame"]),
    "VectorQuantizer.fit": (pairs.quantizer, EVERY, ["integer"]),
    "VectorQuantizer.encode": (pairs.encode, EVERY, ["uniform"]),
    "ClusterFeatures.transform": (pairs.triangle_features, EVERY, ["skewed"]),
    "ReducedSVC.fit": (pairs.reduced_svc, TWO, []),
}


def ratio(calls, kind, n):
    ours, *peers, check = calls(pairs.Case(kind, n))
    ours()
    (our_time, answer), *theirs = (best_time(call, 0.05) for call in (ours, *peers))
    assert check is None or check(answer, theirs[0][1]), (calls, kind, n)
    return min(time for time, _ in theirs) / our_time


def cell(calls, kinds, n):
    if kinds is ALONE:
        ours, *_ = calls(pairs.Case("uniform", n))
        return f"{seconds(best_time(ours)[0])} alone, uniform"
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

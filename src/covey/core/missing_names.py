"""What to use for the clustering names of scikit-learn and SciPy that Covey does not have."""

import dis
import sys

_COVEY_EQUIVALENTS = {
    "MiniBatchKMeans": "covey.KMeans, which is exact, and fast on large tables",
    "k_means": "covey.KMeans",
    "kmeans": "covey.KMeans",
    "kmeans2": "covey.KMeans",
    "dbscan": "covey.DBSCAN",
    "hdbscan": "covey.HDBSCAN",
    "vq": "covey.VectorQuantizer",
    "fcluster": "covey.cut(Z, k=...) or covey.cut(Z, height=...), whose labels count from 0",
    "cut_tree": "covey.cut(Z, k=...)",
    "fclusterdata": "covey.cut(covey.linkage(X), ...)",
    "dendrogram": "covey.plot.dendrogram",
    **{
        method: f"covey.linkage(X, {method!r})"
        for method in ("single", "complete", "average", "weighted", "centroid", "median", "ward")
    },
}
_MODULES = {
    "sklearn.cluster": """
        MiniBatchKMeans BisectingKMeans AffinityPropagation Birch FeatureAgglomeration MeanShift
        OPTICS SpectralClustering SpectralBiclustering SpectralCoclustering affinity_propagation
        cluster_optics_dbscan cluster_optics_xi compute_optics_graph dbscan estimate_bandwidth
        get_bin_seeds k_means kmeans_plusplus linkage_tree mean_shift spectral_clustering ward_tree
    """,
    "sklearn.mixture": "BayesianGaussianMixture",
    "sklearn.metrics": """
        adjusted_mutual_info_score adjusted_rand_score calinski_harabasz_score completeness_score
        davies_bouldin_score fowlkes_mallows_score homogeneity_completeness_v_measure
        homogeneity_score mutual_info_score normalized_mutual_info_score pair_confusion_matrix
        pairwise_distances rand_score v_measure_score
    """,
    "scipy.cluster.hierarchy": """
        average centroid complete cophenet cut_tree dendrogram fcluster fclusterdata inconsistent
        leaders leaves_list median optimal_leaf_ordering single to_tree ward weighted
    """,
    "scipy.cluster.vq": "kmeans kmeans2 vq whiten",
    "scipy.spatial.distance": "cdist pdist squareform",
}


def missing_name_error(name: str) -> Exception:
    """The error for the package's `__getattr__` to raise."""
    advice = [f"Use {_COVEY_EQUIVALENTS[name]}."] if name in _COVEY_EQUIVALENTS else []
    for module, names in _MODULES.items():
        if name in names.split():
            advice.append(f"{'Or import' if advice else 'Import'} it from {module}.")
    if not advice:
        return AttributeError(f"module 'covey' has no attribute {name!r}")
    # `hasattr` needs an AttributeError, but `from covey import ...` would discard its message.
    caller = sys._getframe(2)
    is_import = caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]
    kind = ImportError if is_import else AttributeError
    return kind(f"Covey has no {name}. {' '.join(advice)}")

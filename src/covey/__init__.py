"""Cluster analysis: from a spreadsheet to segments that you can trust and explain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import covey.core.forks  # noqa: F401  (it must see every fork from now on)
from covey.core.locks import loading
from covey.core.missing_names import missing_name_error
from covey.core.threads import limit_threads

__version__ = "0.1.0"

if TYPE_CHECKING:
    from covey import plot as plot
    from covey.api import Analysis as Analysis
    from covey.api import analyze as analyze
    from covey.core.errors import CoveyError as CoveyError
    from covey.core.errors import CoveyWarning as CoveyWarning
    from covey.estimators.agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from covey.estimators.auto import AutoClustering as AutoClustering
    from covey.estimators.dbscan import DBSCAN as DBSCAN
    from covey.estimators.features import ClusterFeatures as ClusterFeatures
    from covey.estimators.fuzzy import FuzzyCMeans as FuzzyCMeans
    from covey.estimators.hdbscan import HDBSCAN as HDBSCAN
    from covey.estimators.kmeans import KMeans as KMeans
    from covey.estimators.mixture import GaussianMixture as GaussianMixture
    from covey.estimators.quantizer import VectorQuantizer as VectorQuantizer
    from covey.estimators.reduced_svc import ReducedSVC as ReducedSVC
    from covey.files.read import read_table as read_table
    from covey.measures.choose_k import choose_k as choose_k
    from covey.measures.hopkins import hopkins as hopkins
    from covey.measures.inner import inner_points as inner_points
    from covey.measures.outliers import outliers as outliers
    from covey.measures.silhouette import silhouette_samples as silhouette_samples
    from covey.measures.silhouette import silhouette_score as silhouette_score
    from covey.methods.hierarchy import cut as cut
    from covey.methods.hierarchy import linkage as linkage
    from covey.model.file import load as load

# Each name loads on first use: importing scikit-learn costs more than clustering a spreadsheet.
_HOMES = {
    "Analysis": "api",
    "analyze": "api",
    "load": "model.file",
    "CoveyError": "core.errors",
    "CoveyWarning": "core.errors",
    "AgglomerativeClustering": "estimators.agglomerative",
    "AutoClustering": "estimators.auto",
    "DBSCAN": "estimators.dbscan",
    "ClusterFeatures": "estimators.features",
    "FuzzyCMeans": "estimators.fuzzy",
    "HDBSCAN": "estimators.hdbscan",
    "GaussianMixture": "estimators.mixture",
    "KMeans": "estimators.kmeans",
    "VectorQuantizer": "estimators.quantizer",
    "ReducedSVC": "estimators.reduced_svc",
    "choose_k": "measures.choose_k",
    "hopkins": "measures.hopkins",
    "inner_points": "measures.inner",
    "outliers": "measures.outliers",
    "silhouette_samples": "measures.silhouette",
    "silhouette_score": "measures.silhouette",
    "cut": "methods.hierarchy",
    "linkage": "methods.hierarchy",
    "read_table": "files.read",
}
__all__ = ["limit_threads", "plot"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise missing_name_error(name)
    with loading:
        home = import_module(f"covey.{_HOMES.get(name, name)}")
    globals()[name] = getattr(home, name) if name in _HOMES else home
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)

"""k-means: starts, the local search, and Lloyd's loop with mean, median or medoid centres."""

from covey.methods.kmeans.fit import CENTRE_KINDS, KMeansFit, kmeans, nearest_centres
from covey.methods.kmeans.starts import kmeans_plus_plus

__all__ = ["CENTRE_KINDS", "KMeansFit", "kmeans", "kmeans_plus_plus", "nearest_centres"]

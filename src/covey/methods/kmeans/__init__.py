"""k-means: starts, the local search, and Lloyd's loop with mean, median or medoid centres."""

from covey.methods.kmeans.fit import CENTRE_KINDS, KMeansFit, kmeans, nearest_centres

__all__ = ["CENTRE_KINDS", "KMeansFit", "kmeans", "nearest_centres"]

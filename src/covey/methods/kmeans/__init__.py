"""k-means: starts, the local search, and Lloyd's loop with mean, median or medoid centres.

fit.py runs the steps in order: starts.py, then the local search (swaps.py with hartigan.py, or
split_merge.py for many centres), then lloyd.py. That loop sends passes.py to each part of the rows.
There tracker.py keeps the labels up to date, by whichever search is quickest: exhaustive.py,
elkan.py, or hamerly.py with exact.py or screened.py. sparse.py and gpu/ have their own trackers.
"""

from covey.methods.kmeans.fit import KMeansFit, kmeans, nearest_centres

__all__ = ["KMeansFit", "kmeans", "nearest_centres"]

"""k-means with a least and a greatest size for every cluster."""

from covey.methods.balanced.assignment import nearest_with_offsets
from covey.methods.balanced.fit import BoundedFit, bounded_kmeans

__all__ = ["BoundedFit", "bounded_kmeans", "nearest_with_offsets"]

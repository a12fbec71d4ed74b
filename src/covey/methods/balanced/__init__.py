"""k-means with a least and a greatest size for every cluster."""

from covey.methods.balanced.assignment import nearest_with_offsets
from covey.methods.balanced.fit import BoundedFit, bounded_kmeans, check_size_bounds

__all__ = ["BoundedFit", "bounded_kmeans", "check_size_bounds", "nearest_with_offsets"]

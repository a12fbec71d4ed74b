"""HDBSCAN: clusters of any shape and density, from the hierarchy of DBSCAN at every eps."""

from covey.methods.hdbscan.fit import HDBSCANFit, cut_tree, hdbscan, hdbscan_from_tree
from covey.methods.hdbscan.selection import ClusterSelection

__all__ = ["ClusterSelection", "HDBSCANFit", "cut_tree", "hdbscan", "hdbscan_from_tree"]

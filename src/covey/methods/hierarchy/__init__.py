"""Hierarchical clustering: building the tree, and cutting it.

build.py chooses the algorithm: the spanning tree for single linkage, matrix.py for few rows or any
metric, centroid.py for centroid and median linkage, and rounds.py for the other linkages.
"""

from covey.methods.hierarchy.build import linkage
from covey.methods.hierarchy.cuts import cut
from covey.methods.hierarchy.rules import LINKAGES

__all__ = ["LINKAGES", "cut", "linkage"]

"""Hierarchical clustering: building the tree, and cutting it."""

from covey.methods.hierarchy.build import linkage
from covey.methods.hierarchy.cuts import cut, leaf_order
from covey.methods.hierarchy.rules import LINKAGES

__all__ = ["LINKAGES", "cut", "leaf_order", "linkage"]

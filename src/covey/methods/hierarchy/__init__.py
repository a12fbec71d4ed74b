"""Hierarchical clustering: building the tree, cutting it, and assigning new rows."""

from covey.methods.hierarchy.build import linkage
from covey.methods.hierarchy.cuts import assign_rows, cut, leaf_order
from covey.methods.hierarchy.rules import LINKAGES

__all__ = ["LINKAGES", "assign_rows", "cut", "leaf_order", "linkage"]

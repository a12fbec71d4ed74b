"""Fuzzy c-means: every row belongs to every cluster, to a degree."""

from covey.methods.fuzzy.fit import FuzzyFit, fuzzy_cmeans, fuzzy_memberships

__all__ = ["FuzzyFit", "fuzzy_cmeans", "fuzzy_memberships"]

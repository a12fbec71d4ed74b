"""Fuzzy c-means: every row belongs to every cluster, to a degree."""

from covey.methods.fuzzy.fit import fuzzy_cmeans, fuzzy_memberships

__all__ = ["fuzzy_cmeans", "fuzzy_memberships"]

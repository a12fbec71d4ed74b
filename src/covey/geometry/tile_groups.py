"""Moved to `tiles`."""

from covey.geometry.tiles import GROUP, HALF_TILE, group_distances, store_group_distances

__all__ = ["GROUP", "HALF_TILE", "group_distances", "store_group_distances"]

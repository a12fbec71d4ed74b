"""Moved to `tiles`."""

from covey.geometry.tiles import locate, locate_least, mirror_tile, padded_width

__all__ = ["locate", "locate_least", "mirror_tile", "padded_width"]

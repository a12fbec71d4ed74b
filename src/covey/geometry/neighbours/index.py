"""What the density methods ask about a table's rows, whichever structure answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from covey.core.arrays import Floats, Ints, Mask


class Index(ABC):
    """A table's rows as numbered points, which duplicate rows may share. Distances are reduced."""

    rows: Ints  # (points,) a row at each point
    inverse: Ints  # (rows,) the point of each row

    @abstractmethod
    def core_distances(self, k: int) -> Floats:
        """From each point to its k-th nearest row, itself included."""

    @abstractmethod
    def spanning_edges(
        self, k: int, to_floors: Callable[[Floats], Floats]
    ) -> tuple[Ints, Floats, Floats]:
        """The minimum spanning tree's edges (points - 1, 2), their lengths, and core distances.

        `to_floors(core distances)` gives each point a floor: the least length of its edges.
        """

    @abstractmethod
    def find_core(self, radius: float, weights: Floats, enough: float) -> tuple[Mask, Mask]:
        """Which points have `enough` weight within `radius`, and which may have any neighbour."""

    @abstractmethod
    def link(self, members: Mask, radius: float) -> Ints:
        """A number for each point, shared by members that steps within `radius` connect."""

    @abstractmethod
    def nearest_member(self, members: Mask, queries: Ints, radius: float) -> Ints:
        """For each of the ascending points `queries`, the nearest member within `radius`, or -1."""

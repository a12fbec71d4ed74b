"""What a named method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from covey.analysis.clustering import Clustering
from covey.analysis.options import Options
from covey.core.arrays import Floats
from covey.engines.choose import open_rows
from covey.engines.rows import Rows
from covey.measures.stability import Recluster
from covey.methods.dbscan import EpsChoice, choose_eps
from covey.model.space import Geometry


@dataclass(frozen=True, eq=False)
class Job:
    options: Options
    geometry: Geometry
    starts: Floats | None  # the centres of --init, as points
    choose_eps: Callable[[Floats, int], EpsChoice] = choose_eps  # given points and min_samples

    @property
    def engine(self) -> str:
        """Under Dask, a job is the part that is done here, on a sample."""
        return "gpu" if self.options.engine == "gpu" else "local"

    @property
    def init(self) -> Floats | str:
        return "k-means++" if self.starts is None else self.starts

    def open_rows(self) -> Rows:
        """The points on the engine. What a method stores with them lasts as long as they do."""
        return open_rows(self.geometry.points, engine=self.engine)


@dataclass(frozen=True, eq=False)
class Fitted:
    clustering: Clustering
    reasons: list[str]  # a sentence for each parameter that was picked
    recluster: Recluster | None  # None if a resample would tell nothing
    by_density: bool = False  # so that a resample of only some rows would have other clusters

"""What a named method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from covey.analysis.clustering import Clustering
from covey.analysis.geometry import Geometry
from covey.analysis.options import Options
from covey.arrays import Floats, Ints
from covey.engines.rows import Rows


@dataclass(frozen=True, eq=False)
class Job:
    options: Options
    geometry: Geometry
    rows: Rows  # `geometry.points`, on the chosen engine
    starts: Floats | None  # the centres of --init, as points


@dataclass(frozen=True, eq=False)
class Fitted:
    clustering: Clustering
    reasons: list[str]  # a sentence for each parameter that was picked
    # Labels a resample, given its share of the rows. None if a resample would tell nothing.
    recluster: Callable[[Floats, float], Ints] | None

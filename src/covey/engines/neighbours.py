"""The index through which the density methods search their rows, on the CPU or a GPU."""

from covey.engines.rows import Part, gpu_version
from covey.geometry.metrics import Metric
from covey.geometry.neighbours import Index, open_index


@gpu_version("covey.engines.gpu.neighbours")
def index_part(part: Part, metric: Metric) -> Index:
    """An index of a part's values, which may be anything that `open_index` takes."""
    return open_index(part.values, metric)

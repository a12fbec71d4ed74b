"""What a method is given."""

from dataclasses import dataclass

from covey.analysis.options import Options
from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.locks import cached_property
from covey.core.words import count
from covey.engines.choose import open_rows
from covey.engines.rows import Rows
from covey.files.read import load_table
from covey.files.source import Partition
from covey.geometry.metrics import Metric, check_metric
from covey.model.rules import Rule
from covey.model.space import Space, in_fewer_columns
from covey.prepare import Prepared
from covey.prepare.preparation import Preparation


@dataclass(frozen=True, eq=False)
class Job:
    """`points` are in memory, and may be a sample. `open_all_rows` reaches every row."""

    prepared: Prepared
    options: Options
    space: Space  # the prepared rows as a matrix

    @classmethod
    def open(cls, prepared: Prepared, options: Options) -> "Job":
        """Refuses at once the rows, the k or the engine that no method could use."""
        if (rows := prepared.originals.height) < 2:
            name = prepared.table.name
            raise CoveyError(f"{name} has {count(rows, 'row')} to cluster. It takes 2.")
        job = cls(prepared, options, Space(prepared.values, prepared.preparation.metric))
        if job.ks and job.ks[-1] > rows:
            raise CoveyError(f"k={job.ks[-1]} is more than the {rows:,} rows to cluster.")
        job.open_points()
        return job

    def reweighted(self, feature_weights: Floats) -> "Job":
        """The job once a method has multiplied its points by these weights."""
        return Job(self.prepared.reweighted(feature_weights), self.options, self.space)

    @property
    def points(self) -> Floats:
        return self.space.points

    @property
    def metric(self) -> Metric:
        """Between `points`."""
        return check_metric(self.space.point_metric)

    @cached_property
    def drawn_points(self) -> Floats:
        """`points` with missing values drawn at random, so that they cannot look like clusters."""
        return self.prepared.with_random_fills(self.points, self.options.seed)

    @cached_property
    def compact_points(self) -> Floats:
        """`points` at the same Euclidean distances, in fewer columns if the table is very wide."""
        return in_fewer_columns(self.points)

    @property
    def weights(self) -> Floats | None:
        return self.prepared.row_weights

    @property
    def is_sample(self) -> bool:
        return self.prepared.sampling is not None

    @property
    def engine(self) -> str:
        """Where `points` are worked on."""
        return "gpu" if self.options.engine == "gpu" else "local"

    @cached_property
    def starts(self) -> Floats | None:
        """The centres of --init, as points."""
        if self.options.init is None:
            return None
        preparation = self.prepared.preparation
        centres = preparation.transform_centres(load_table(self.options.init))
        return Space(centres, preparation.metric).points

    @property
    def ks(self) -> list[int]:
        """The numbers of clusters that were asked for, if any."""
        if self.starts is None:
            return self.options.k or []
        if self.options.k not in (None, [len(self.starts)]):
            given = ",".join(map(str, self.options.k or ()))
            raise CoveyError(f"-k is {given}, but --init holds {len(self.starts)} centres.")
        return [len(self.starts)]

    def open_points(self) -> Rows:
        """What a method stores with them lasts only as long as the result of this call."""
        return open_rows(self.points, self.weights, self.engine)

    def open_all_rows(self) -> Rows:
        if (sampling := self.prepared.sampling) is None:
            return self.open_points()
        preparation, width = self.prepared.preparation, self.points.shape[1]
        lazy = sampling.source.matrix(_points, preparation, lengths=sampling.kept, width=width)
        return open_rows(lazy)

    def labels_of_points(self, labels_of_all_rows: Ints, rule: Rule) -> Ints:
        return rule.assign(self.points) if self.is_sample else labels_of_all_rows


def _points(partition: Partition, preparation: Preparation) -> Floats:
    return Space(preparation.replay(partition.table).values, preparation.metric).points

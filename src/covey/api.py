"""`analyze`, the Analysis that it returns, and `load`."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from covey.analysis import outputs
from covey.analysis.findings import Findings, Profile
from covey.analysis.options import Options, check_options
from covey.analysis.steps import analyze_table
from covey.core import progress
from covey.core.arrays import SET_ASIDE, Ints
from covey.core.errors import collect_warnings, warn
from covey.core.forks import fork_safe, refuse_after_fork
from covey.core.threads import limit_threads
from covey.engines.choose import choose_engine
from covey.files.write import write_all, write_labelled
from covey.model.file import load_model, save_model
from covey.model.model import Model
from covey.report.page import notebook_html, report_html
from covey.report.terminal import summary_text

if TYPE_CHECKING:
    from covey.analysis.partitioned.labelling import Labelling

_FILES = ("clusters.csv", "summary.json", "model.covey", "report.html")

Names = Sequence[str] | str | None
FilePath = str | os.PathLike[str]


class Analysis:
    """The clusters of one table. Print it for a summary; a notebook shows the whole report."""

    def __init__(self, findings: Findings, model: Model, inputs: list[Path | None]) -> None:
        self.findings = findings
        self.model = model
        self._inputs = inputs  # which `save` must not overwrite

    @property
    def labels(self) -> Ints:
        """Each row's cluster, largest first from 0. Noise is -1, and a row set aside is -2."""
        return self.findings.prepared.spread(self.findings.clustering.labels, SET_ASIDE)

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def method(self) -> str:
        return self.model.method

    @property
    def verdict(self) -> str:
        """One of "distinct" (real gaps), "overlapping" (structure without gaps) or "none"."""
        return self.findings.verdict.kind

    @property
    def columns_used(self) -> list[str]:
        return self.findings.prepared.columns_used

    @property
    def profiles(self) -> list[Profile]:
        return list(self.findings.profiles)

    @property
    def warnings(self) -> list[str]:
        return list(self.findings.warnings)

    @property
    def table(self) -> pl.DataFrame:
        """The table as it was read, a row for each label."""
        return self.findings.prepared.table.frame.clone()

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        return json.loads(self.summary_json())

    def summary_json(self) -> str:
        contents = outputs.summary(self.findings)
        text = json.dumps(contents, ensure_ascii=False, allow_nan=False, indent=2) + "\n"
        return text.encode(errors="replace").decode()  # a file's name need not be valid Unicode

    def assign(self, rows: Any, **reading: str | None) -> Ints:
        """The cluster of each new row. See `Model.assign`."""
        return self.model.assign(rows, **reading)

    @fork_safe
    def save(self, folder: FilePath) -> None:
        """Write report.html, clusters.csv, summary.json and model.covey: all of them, or none."""
        prepared, columns = self.findings.prepared, outputs.analysis_columns(self.findings)
        rows = {
            output_files(folder)[0]: lambda p: write_labelled(
                p, prepared.table, outputs.added_columns(prepared, columns)
            )
        }
        with progress.stage("Writing the results"):
            write_all(rows | self._writers(folder), self._inputs)

    def _writers(self, folder: FilePath) -> dict[Path, Callable[[Path], object]]:
        """Of every file but the labelled rows."""
        writers = (
            lambda path: path.write_text(self.summary_json(), "utf-8"),
            lambda path: save_model(self.model, path),
            lambda path: path.write_text(report_html(self.findings), "utf-8", "replace"),
        )
        return dict(zip(output_files(folder)[1:], writers, strict=True))

    def __repr__(self) -> str:
        return summary_text(self.findings)

    def _repr_html_(self) -> str:
        return notebook_html(self.findings)


class PartitionedAnalysis(Analysis):
    """An analysis on Dask. Its `labels` are lazy, and its `table` holds only the sample."""

    def __init__(
        self, findings: Findings, model: Model, labelling: "Labelling", options: Options
    ) -> None:
        super().__init__(findings, model, [options.init_file, *labelling.partitions.files])
        self._labelling, self._scheduler = labelling, options.scheduler

    @property
    def labels(self) -> Any:
        return self._labelling.labels()

    def save(self, folder: FilePath) -> None:
        """As for any analysis, but the labelled rows go in the folder clusters.parquet."""
        others = partial(write_all, self._writers(folder), self._inputs)
        with dask_cluster("dask", self._scheduler), progress.stage("Writing the results"):
            self._labelling.write(parts_folder(folder), self._inputs, then=others)


def analyze(
    data: Any,
    columns: Names = None,
    method: str = "auto",
    k: int | None = None,
    scale: str = "auto",
    seed: int = 0,
    *,
    exclude: Names = None,
    geo: Names = None,
    init: Any = None,
    center: str | None = None,
    inner_factor: float = 1.2,
    eps: float | None = None,
    min_samples: int | None = None,
    min_cluster_size: int | None = None,
    linkage: str | None = None,
    height: float | None = None,
    fuzzifier: float | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    engine: str | None = None,
    scheduler: str | None = None,
    n_jobs: int | None = None,
) -> Analysis:
    """Prepare a file, frame or array, find its clusters, judge them and describe them.

    The options are those of `covey analyze`. One that belongs to a method selects that method
    under "auto", and is refused beside another. Whatever could change the answer is in the
    result's `warnings`, and is raised as a CoveyWarning too.
    """
    given = {name: value for name, value in locals().items() if name not in ("data", "n_jobs")}
    options = check_options(Options(**given))
    run = _analyze_on_dask if choose_engine(data, options.engine) == "dask" else _analyze_here
    with limit_threads(n_jobs):
        result = run(data, options)
    for message in result.warnings:
        warn(message)
    return result


@fork_safe
def _analyze_here(data: Any, options: Options) -> Analysis:
    with collect_warnings() as cautions:
        findings, model = analyze_table(data, options, cautions)
    return Analysis(findings, model, [findings.prepared.table.path, options.init_file])


def _analyze_on_dask(data: Any, options: Options) -> Analysis:
    from covey.analysis.partitioned.steps import analyze_partitions

    with collect_warnings() as cautions, dask_cluster("dask", options.scheduler):
        return PartitionedAnalysis(*analyze_partitions(data, options, cautions), options)


def load(path: FilePath) -> Model:
    """The model that `Analysis.save` wrote, given its file or its folder. No code is run."""
    path = Path(path).expanduser()
    return load_model(path / "model.covey" if path.is_dir() else path)


def dask_cluster(
    engine: str | None, scheduler: str | None, *, processes: bool = False
) -> AbstractContextManager[None]:
    """One Dask cluster for all the work inside the block, if that is the engine."""
    if check_options(Options(engine=engine, scheduler=scheduler)).engine != "dask":
        return nullcontext()
    from covey.engines.dask.cluster import connect

    refuse_after_fork("The Dask engine")
    return connect(scheduler, processes=processes)


def output_files(folder: FilePath) -> list[Path]:
    return [Path(folder).expanduser() / name for name in _FILES]


def parts_folder(folder: FilePath) -> Path:
    return Path(folder).expanduser() / "clusters.parquet"

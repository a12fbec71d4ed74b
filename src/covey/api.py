"""`analyze`, and the Analysis that it returns."""

import json
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import polars as pl

from covey.analysis import pipeline
from covey.analysis.labelled_rows import LabelledRows
from covey.analysis.options import DECLARATIONS, Options, check_options, dask_cluster
from covey.analysis.result import Profile, Result
from covey.analysis.summary import profile_frame, summary
from covey.core import progress
from covey.core.arrays import Ints
from covey.core.errors import CoveyError, warn
from covey.core.forks import dumps_without_threads, fork_safe, polars_is_inherited
from covey.core.memory import release_freed_memory
from covey.core.parameters import user_path
from covey.core.threads import limit_threads
from covey.engines.choose import choose_engine
from covey.files.frames import FrameKind
from covey.files.write import labelled_blocks
from covey.files.write_xlsx import check_sheet_size
from covey.model.file import save_model
from covey.report.page import notebook_html, report_html
from covey.report.terminal import summary_text
from covey.report.text import as_json
from covey.report.workbook import write_workbook

FilePath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Level:
    """One of the answers, from coarse to fine, that an analysis compared."""

    k: int
    method: str
    verdict: str
    sizes: list[int | float]  # rows or, under row weights, their total weight
    labels: Ints = field(repr=False)  # one for each input row


class Analysis:
    """The clusters of one table. Print it for a summary; a notebook shows the whole report."""

    def __init__(self, result: Result, rows: LabelledRows, options: Options) -> None:
        self.findings = result
        self.model = rows.model
        self._rows, self._inputs = rows, options.input_files
        self._engine, self._scheduler = rows.source.engine, options.scheduler
        self._frame_kind, self._xlsx = FrameKind(), options.xlsx

    def __getstate__(self) -> Any:
        # A forked worker may send a result back, and Polars' own pickling would hang there.
        return dumps_without_threads(vars(self)) if polars_is_inherited() else vars(self)

    def __setstate__(self, state: Any) -> None:
        vars(self).update(pickle.loads(state) if isinstance(state, bytes) else state)

    @property
    def labels(self) -> Ints:
        """Each row's cluster, largest first from 0. Noise is -1, and a row set aside is -2."""
        return self._rows.labels(self._rows.fit)

    @property
    def levels(self) -> list[Level]:
        """The answers that were compared, from coarse to fine. This analysis is one of them."""
        return [
            Level(fit.k, fit.method, fit.verdict.kind, level.sizes, self._rows.labels(fit))
            for level in self.findings.levels
            if (fit := level.fit).verdict is not None
        ]

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def method(self) -> str:
        return self.model.method

    @property
    def verdict(self) -> str:
        """One of "distinct" (well separated), "overlapping" (soft borders) or "none"."""
        return self.findings.verdict.kind

    @property
    def columns_used(self) -> list[str]:
        return self._rows.prepared.columns_used

    @property
    def profiles(self) -> list[Profile]:
        return list(self.findings.profiles)

    @property
    def drivers(self) -> dict[str, float]:
        """Each used column's part in separating the clusters, largest first. They sum to 1."""
        return dict(self.findings.drivers)

    @property
    def warnings(self) -> list[str]:
        return list(self.findings.warnings)

    @property
    def table(self) -> pl.DataFrame:
        """The table as it was read. On Dask, it is the sample."""
        return self._rows.input_table().frame.clone()

    @fork_safe
    def to_frame(self) -> Any:
        """The labelled rows, as the kind of frame that came in. A file or an array gives Polars."""
        if self._engine == "dask":
            raise CoveyError(
                "The Dask engine has no to_frame. Use save, and read the Parquet files."
            )
        read, added = self._rows.prepared.table.frame, self._rows.added_columns()
        added = added.cast({"cluster_name": pl.String, "set_aside": pl.String})
        if self._rows.entities is not None:  # a row for each customer, not for each input row
            return self._frame_kind.convert(FrameKind().with_columns(read, added))
        return self._frame_kind.with_columns(read, added)

    @fork_safe
    def profile_table(self) -> Any:
        """A row for each column or category, with the overall figure and each cluster's."""
        return self._frame_kind.convert(profile_frame(self.findings))

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        return json.loads(self.summary_json())

    def summary_json(self) -> str:
        return as_json(summary(self.findings))

    def assign(self, rows: Any, **reading: str | None) -> Ints:
        """The cluster of each new row. See `Model.assign`."""
        return self.model.assign(rows, **reading)

    @fork_safe
    def save(self, folder: FilePath, *, xlsx: bool | None = None) -> None:
        """Write report.html, the labelled rows, summary.json and model.covey: all, or none.

        With `xlsx`, here or in `analyze`, also write the workbook segments.xlsx.
        """
        folder = user_path(folder)
        writers: dict[str, Callable[[Path], object]] = {
            "summary.json": lambda path: path.write_text(self.summary_json(), "utf-8"),
            "model.covey": lambda path: save_model(self.model, path),
            "report.html": lambda path: path.write_text(
                report_html(self.findings), "utf-8", "replace"
            ),
        }
        if self._xlsx if xlsx is None else xlsx:
            writers["segments.xlsx"] = self._workbook_writer()
        others = {folder / name: write for name, write in writers.items()}
        with dask_cluster(self._engine, self._scheduler), progress.stage("Writing the results"):
            self._rows.write(folder / self._rows.source.rows_file, others, self._inputs)

    def _workbook_writer(self) -> Callable[[Path], None]:
        """Refuses, before anything is written, rows that a sheet cannot hold."""
        self._rows.source.check_fits_sheet()
        table, added = self._rows.prepared.table, self._rows.added_columns()
        check_sheet_size(table.frame.height, table.frame.width + added.width)
        rows = labelled_blocks(table, added, typed=True)
        return lambda path: write_workbook(path, self.findings, rows)

    def __repr__(self) -> str:
        return summary_text(self.findings)

    def _repr_html_(self) -> str:
        return notebook_html(self.findings)


def analyze(
    data: Any,
    columns: Any = None,
    method: str = "auto",
    k: Any = None,
    scale: str = "auto",
    seed: int = 0,
    *,
    n_jobs: int | None = None,
    **options: Any,
) -> Analysis:
    """Prepare a file, frame or array, find its clusters, judge them and describe them.

    Every option of `covey analyze` is a keyword, with _ for -. One that belongs to a method selects
    that method under "auto", and is refused beside another. Whatever could change the answer is in
    the result's `warnings`, and is raised as a CoveyWarning too.
    """
    for name in options.keys() - DECLARATIONS.keys():
        close = "".join(f" Did you mean {c!r}?" for c in get_close_matches(name, DECLARATIONS, 1))
        raise TypeError(f"analyze() has no option {name!r}.{close}")
    given = Options(columns=columns, method=method, k=k, scale=scale, seed=seed, **options)
    checked = check_options(given)
    engine = choose_engine(data, checked.engine)
    with limit_threads(n_jobs), dask_cluster(engine, checked.scheduler):
        analysis = _analyze(data, checked)
    analysis._frame_kind = FrameKind.of(data)
    for message in analysis.warnings:
        warn(message)
    return analysis


@fork_safe
def _analyze(data: Any, options: Options) -> Analysis:
    result, rows = pipeline.run(data, options)
    release_freed_memory()
    return Analysis(result, rows, options)

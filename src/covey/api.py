"""`analyze`, the Analysis that it returns, and `load`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from covey import progress
from covey.analysis import outputs, steps
from covey.analysis.findings import Findings, Profile
from covey.analysis.model import Model
from covey.analysis.model_file import load_model, save_model
from covey.analysis.options import Options, check_options
from covey.arrays import Ints
from covey.compute.threads import limit_threads
from covey.errors import CoveyError, collect_warnings, warn
from covey.report.page import notebook_html, report_html
from covey.report.terminal import assignment_text, summary_text
from covey.tables.prepare import Prepared
from covey.tables.read import load_table
from covey.tables.write import check_targets, write_all, write_labelled

_FILES = ("clusters.csv", "summary.json", "model.covey", "report.html")

Names = Sequence[str] | str | None
FilePath = str | os.PathLike[str]


class Analysis:
    """The clusters of one table. Print it for a summary; a notebook shows the whole report."""

    def __init__(
        self, findings: Findings, model: Model, prepared: Prepared, inputs: list[Path | None]
    ) -> None:
        self.findings = findings
        self.model = model
        self._prepared = prepared
        self._inputs = inputs

    @property
    def labels(self) -> Ints:
        """Each row's cluster, largest first from 0. Noise is -1, and a row set aside is -2."""
        return self.findings.labels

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
        return list(self.findings.columns_used)

    @property
    def profiles(self) -> list[Profile]:
        return list(self.findings.profiles)

    @property
    def warnings(self) -> list[str]:
        return list(self.findings.warnings)

    @property
    def table(self) -> pl.DataFrame:
        """The table as it was read, a row for each label."""
        return self.findings.table

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        return json.loads(self.summary_json())

    def summary_json(self) -> str:
        contents = outputs.summary(self.findings, self._prepared)
        text = json.dumps(contents, ensure_ascii=False, allow_nan=False, indent=2) + "\n"
        return text.encode(errors="replace").decode()  # a file's name need not be valid Unicode

    def assign(self, rows: Any, **reading: str | None) -> Ints:
        """The cluster of each new row. See `Model.assign`."""
        return self.model.assign(rows, **reading)

    def save(self, folder: FilePath) -> None:
        """Write report.html, clusters.csv, summary.json and model.covey: all of them, or none."""
        prepared, columns = self._prepared, outputs.analysis_columns(self.findings)
        writers = (
            lambda path: write_labelled(path, prepared.table, prepared, columns),
            lambda path: path.write_text(self.summary_json(), "utf-8"),
            lambda path: save_model(self.model, path),
            lambda path: path.write_text(report_html(self.findings), "utf-8", "replace"),
        )
        with progress.stage("Writing the results"):
            write_all(dict(zip(_targets(folder), writers, strict=True)), self._inputs)

    def __repr__(self) -> str:
        return summary_text(self.findings)

    def _repr_html_(self) -> str:
        return notebook_html(self.findings)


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
    with limit_threads(n_jobs), collect_warnings() as cautions:
        prepared = steps.read_and_prepare(data, options)
        job = steps.open_job(prepared, options)
        findings, model = steps.explain(prepared, job, steps.find_clusters(job), cautions)
    for message in findings.warnings:
        warn(message)
    starts = Path(init) if isinstance(init, str | os.PathLike) else None
    return Analysis(findings, model, prepared, [prepared.table.path, starts])


def load(path: FilePath) -> Model:
    """The model that `Analysis.save` wrote, given its file or its folder. No code is run."""
    path = Path(path).expanduser()
    return load_model(path / "model.covey" if path.is_dir() else path)


def check_folder(folder: FilePath, inputs: list[Path | None]) -> None:
    """Refuse, before any long work, a folder that `Analysis.save` would refuse."""
    check_targets(_targets(folder), inputs)


def assign_file(model_path: Path, path: Path, out: Path, **reading: str | None) -> str:
    """Write the rows of `path` with their clusters, and say in a few lines what went where."""
    if out.suffix.lower() in (".parquet", ".xlsx", ".xls", ".ods", ".gz", ".covey"):
        raise CoveyError(f"--out {str(out)!r} would hold CSV text. End its name with .csv.")
    check_targets([out], [model_path, path])
    model = load(model_path)
    with progress.stage("Reading the table"):
        table = load_table(path, **reading)
    with progress.stage("Assigning the rows"):
        assignment = model.place(table)
    columns = outputs.assignment_columns(assignment)
    with progress.stage("Writing the results"):
        write_all({out: lambda target: write_labelled(target, table, assignment.rows, columns)})
    return assignment_text(model, assignment)


def _targets(folder: FilePath) -> list[Path]:
    return [Path(folder).expanduser() / name for name in _FILES]

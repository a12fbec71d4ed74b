"""The work of the commands, from files to files."""

from pathlib import Path
from typing import Any

from covey import api
from covey.analysis.options import Options, check_options
from covey.core import progress
from covey.core.errors import CoveyError
from covey.files.source import open_source
from covey.files.write import check_targets
from covey.model.batch import write_batch
from covey.report.assignment import assignment_text

_RESULT_FILES = ("clusters.csv", "summary.json", "model.covey", "report.html")
_UNWRITTEN_SUFFIXES = {
    "local": (".parquet", ".xlsx", ".xls", ".ods", ".gz", ".covey"),
    "dask": (".csv", ".tsv", ".txt", ".xlsx", ".gz", ".covey"),
}


def analyze(file: Path, folder: Path, **options: Any) -> api.Analysis:
    checked = check_options(Options(**options))
    _check_folder(folder.expanduser(), file, checked)
    with api.dask_cluster(checked.engine, checked.scheduler, processes=True):
        result = api.analyze(file, **options)
        result.save(folder)
    return result


def assign(
    model: Path,
    file: Path,
    out: Path,
    json: bool = False,
    engine: str = "local",
    scheduler: str | None = None,
    **reading: str,
) -> str:
    """Write the rows of `file` with their clusters, and say what went where."""
    if engine not in _UNWRITTEN_SUFFIXES:
        raise CoveyError(f"covey assign takes --engine local or dask, not {engine!r}.")
    if out.suffix.lower() in _UNWRITTEN_SUFFIXES[engine]:
        remedy = "CSV text. End its name with .csv"
        if engine == "dask":
            remedy = "a folder of Parquet files. Change its name"
        raise CoveyError(f"--out {str(out)!r} would be {remedy}.")
    if engine == "local":
        check_targets([out], [model, file])
    loaded = api.load(model)
    with api.dask_cluster(engine, scheduler, processes=True):
        with progress.stage("Reading the table"):
            source = open_source(file, engine, **reading)
        with progress.stage("Assigning the rows"):
            batch = write_batch(loaded, source, out.expanduser(), [model])
    return api.as_json(batch.summary()) if json else assignment_text(batch)


def _check_folder(folder: Path, file: Path, options: Options) -> None:
    """Refuse, before any long work, a folder that `Analysis.save` would refuse."""
    inputs = [file, *options.input_files]
    if options.engine == "dask":
        from covey.files.partitions.files import find_files
        from covey.files.partitions.write import check_parts_folder

        inputs = [*find_files(file), *options.input_files]
        check_parts_folder(folder / "clusters.parquet", inputs)
    check_targets([folder / name for name in _RESULT_FILES], inputs)

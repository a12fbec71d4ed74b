"""`covey assign`."""

from pathlib import Path

from covey.analysis.options import dask_cluster
from covey.core import progress
from covey.core.errors import CoveyError
from covey.core.parameters import user_path
from covey.files.read import load_table
from covey.files.source import open_source
from covey.files.write import check_targets
from covey.model.batch import write_batch
from covey.model.file import load, model_path
from covey.report.assignment import assignment_text
from covey.report.text import as_json

_OTHER_FORMATS = (".xls", ".ods", ".gz", ".json", ".jsonl", ".npy", ".covey")
_ONE_FILE_FORMATS = (".csv", ".tsv", ".txt", ".xlsx")


def assign(
    model: Path,
    file: Path,
    out: Path,
    json: bool = False,
    previous: Path | None = None,
    engine: str = "local",
    scheduler: str | None = None,
    **reading: str,
) -> str:
    """Write the rows of `file` with their clusters, and say what went where."""
    out, inputs = user_path(out), [model_path(model), *([previous] if previous else [])]
    _check_assignment(out, [file, *inputs], engine, previous)
    loaded = load(model)
    with dask_cluster(engine, scheduler, processes=True):
        with progress.stage("Reading the table"):
            source = open_source(file, engine, **reading)
            earlier = None if previous is None else load_table(previous)
        with progress.stage("Assigning the rows"):
            batch = write_batch(loaded, source, out, inputs, earlier)
    return as_json(batch.summary()) if json else assignment_text(batch)


def _check_assignment(out: Path, inputs: list[Path], engine: str, previous: Path | None) -> None:
    if engine not in ("local", "dask"):
        raise CoveyError(f"covey assign takes --engine local or dask, not {engine!r}.")
    if out.suffix.lower() in _OTHER_FORMATS:
        raise CoveyError(f"Cannot write {str(out)!r}. End --out with .csv, .xlsx or .parquet.")
    if engine == "local":
        check_targets([out], inputs)
    elif previous is not None:
        raise CoveyError("The Dask engine cannot take --previous. Leave one of the two out.")
    elif out.suffix.lower() in _ONE_FILE_FORMATS:
        raise CoveyError(f"--out {str(out)!r} would be a folder of Parquet files. Change its name.")

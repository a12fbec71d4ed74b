"""The work of the commands, from files to files."""

from pathlib import Path
from typing import Any

from covey import api
from covey.analysis.options import Options, check_options
from covey.core import progress
from covey.core.errors import CoveyError
from covey.core.parameters import user_path
from covey.core.precompile import compiling_in_parallel
from covey.files.read import load_table
from covey.files.source import open_source
from covey.files.write import check_targets
from covey.model.batch import write_batch
from covey.model.file import model_path
from covey.report.assignment import assignment_text
from covey.report.html import chart_script

_RESULT_FILES = ("clusters.csv", "summary.json", "model.covey", "report.html")
_OTHER_FORMATS = (".xls", ".ods", ".gz", ".json", ".jsonl", ".npy", ".covey")
_ONE_FILE_FORMATS = (".csv", ".tsv", ".txt", ".xlsx")


def analyze(file: Path, folder: Path, **options: Any) -> api.Analysis:
    checked = check_options(Options(**options))
    _check_folder(user_path(folder), file, checked)
    with (
        compiling_in_parallel(also=chart_script),
        api.dask_cluster(checked.engine, checked.scheduler, processes=True),
    ):
        result = api.analyze(file, **options)
        result.save(folder)
    return result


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
    loaded = api.load(model)
    with api.dask_cluster(engine, scheduler, processes=True):
        with progress.stage("Reading the table"):
            source = open_source(file, engine, **reading)
            earlier = None if previous is None else load_table(previous)
        with progress.stage("Assigning the rows"):
            batch = write_batch(loaded, source, out, inputs, earlier)
    return api.as_json(batch.summary()) if json else assignment_text(batch)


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


def _check_folder(folder: Path, file: Path, options: Options) -> None:
    """Refuse, before any long work, a folder that `Analysis.save` would refuse."""
    inputs = [file, *options.input_files]
    if options.engine == "dask":
        from covey.files.partitions.files import find_files
        from covey.files.partitions.write import check_parts_folder

        inputs = [*find_files(file), *options.input_files]
        check_parts_folder(folder / "clusters.parquet", inputs)
    names = [*_RESULT_FILES, "segments.xlsx"] if options.xlsx else _RESULT_FILES
    check_targets([folder / name for name in names], inputs)

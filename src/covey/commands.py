"""The work of the two commands, from files to files."""

from pathlib import Path
from typing import Any

from covey import api
from covey.analysis import outputs
from covey.core import progress
from covey.core.errors import CoveyError
from covey.files.read import load_table
from covey.files.write import check_targets, write_all, write_labelled
from covey.report.terminal import assignment_text


def analyze(file: Path, folder: Path, **options: Any) -> api.Analysis:
    engine = options.get("engine")
    _check_folder(folder, file, options.get("init"), engine)
    with api.dask_cluster(engine, options.get("scheduler"), processes=True):
        result = api.analyze(file, **options)
        result.save(folder)
    return result


def assign(
    model: Path,
    file: Path,
    out: Path,
    engine: str = "local",
    scheduler: str | None = None,
    **reading: str,
) -> str:
    """Write the rows of `file` with their clusters, and say in a few lines what went where."""
    if engine not in ("local", "dask"):
        raise CoveyError(f"covey assign takes --engine local or dask, not {engine!r}.")
    write = _assign_partitions if engine == "dask" else _assign_file
    with api.dask_cluster(engine, scheduler, processes=True):
        return write(model, file, out, **reading)


def _check_folder(folder: Path, file: Path, starts: Path | None, engine: str | None) -> None:
    """Refuse, before any long work, a folder that `Analysis.save` would refuse."""
    inputs = [file, starts]
    if engine == "dask":
        from covey.analysis.partitioned.write import check_parts_folder
        from covey.files.partitions.files import find_files

        inputs = [*find_files(file), starts]
        check_parts_folder(api.parts_folder(folder), inputs)
    check_targets(api.output_files(folder), inputs)


def _assign_file(model_path: Path, path: Path, out: Path, **reading: str | None) -> str:
    if out.suffix.lower() in (".parquet", ".xlsx", ".xls", ".ods", ".gz", ".covey"):
        raise CoveyError(f"--out {str(out)!r} would hold CSV text. End its name with .csv.")
    check_targets([out], [model_path, path])
    model = api.load(model_path)
    with progress.stage("Reading the table"):
        table = load_table(path, **reading)
    with progress.stage("Assigning the rows"):
        assignment = model.place(table)
    columns = outputs.assignment_columns(assignment)
    with progress.stage("Writing the results"):
        write_all(
            {
                out: lambda target: write_labelled(
                    target, table, outputs.added_columns(assignment.rows, columns)
                )
            }
        )
    return assignment_text(model, assignment.counts(model.k), assignment.warnings)


def _assign_partitions(model_path: Path, path: Path, out: Path, **reading: str | None) -> str:
    """Here `path` may mean many files and `out` is a folder."""
    from covey.analysis.partitioned.labelling import label_partitions

    if out.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx", ".gz", ".covey"):
        raise CoveyError(f"--out {str(out)!r} would be a folder of Parquet files. Change its name.")
    model = api.load(model_path)
    with progress.stage("Assigning the rows"):
        written = label_partitions(path, model, **reading).write(out.expanduser(), [model_path])
    return assignment_text(model, *written)

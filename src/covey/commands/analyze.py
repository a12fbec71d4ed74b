"""`covey analyze`."""

from pathlib import Path
from typing import Any

from covey import api
from covey.analysis.options import Options, check_options, dask_cluster
from covey.core.parameters import user_path
from covey.files.write import check_targets

_RESULT_FILES = ("clusters.csv", "summary.json", "model.covey", "report.html")


def analyze(file: Path, folder: Path, **options: Any) -> api.Analysis:
    checked = check_options(Options(**options))
    _check_folder(user_path(folder), file, checked)
    with dask_cluster(checked.engine, checked.scheduler, processes=True):
        result = api.analyze(file, **options)
        result.save(folder)
    return result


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

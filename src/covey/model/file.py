"""model.covey: a ZIP archive of one JSON manifest and raw arrays. docs/model.md describes it."""

import json
import math
import os
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from covey import __version__
from covey.core.arrays import LARGEST_VALUE, NOISE
from covey.core.errors import CoveyError
from covey.core.memory import require_memory
from covey.core.parameters import check_choice, check_count, check_number, user_path
from covey.model.drift import Extent, Landmarks, Marginals
from covey.model.model import Model
from covey.model.rules import RULES
from covey.prepare.rollup import RollUp
from covey.prepare.saved import from_saved, to_saved

VERSION = 2
_FORMAT = "covey-model"
_MANIFEST = "model.json"
_LARGEST_MANIFEST = 64 * 2**20

_PARTS = {"extent": Extent, "landmarks": Landmarks, "marginals": Marginals}
# Each array's axes: k clusters, f features, d coordinates, l landmarks and q quantiles; m and a
# are the rule's own. Kernels do not check bounds, so no array reaches one unless these agree.
_AXES: dict[type, dict[str, str]] = {
    **{rule: rule.axes for rule in RULES.values()},
    Extent: {"centres": "kd", "radii": "k"},
    Landmarks: {"rows": "ld"},
    Marginals: {"quantiles": "qf", "shares": "qf"},
}
# What the ZIP and JSON readers, and the checks here, raise on a file that is not as written.
_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class _Refusal(CoveyError):
    """A reason not to load a file that need not be damaged."""


def save_model(model: Model, path: Path) -> None:
    preparation, arrays = to_saved(model.preparation)
    manifest = {
        "format": _FORMAT,
        "version": VERSION,
        "written_by": f"covey {__version__}",
        "method": model.method,
        "parameters": model.parameters,
        "names": model.names,
        "preparation": preparation,
        "rollup": model.rollup and model.rollup.to_json(),
        "rule_kind": model.rule.kind,
    }
    with zipfile.ZipFile(path, "w") as archive:
        manifest["preparation_arrays"] = _write_typed_arrays(archive, "preparation", arrays)
        for part in ("rule", *_PARTS):
            manifest[part] = _write_part(archive, part, getattr(model, part))
        # With an indent, `json` would take a second over a wide table's columns.
        text = json.dumps(manifest, ensure_ascii=False, allow_nan=False)
        # A bare ZipInfo has a fixed date, so that the same analysis gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)


def model_path(given: str | os.PathLike[str]) -> Path:
    """From the file, or from the folder of results that holds it."""
    path = user_path(given)
    return path / "model.covey" if path.is_dir() else path


def load(path: str | os.PathLike[str]) -> Model:
    """The model that `Analysis.save` wrote, given its file or its folder. No code is run."""
    path = model_path(path)
    try:
        file = path.open("rb")
    except OSError as error:
        raise CoveyError(f"Cannot read the model {str(path)!r}: {error.strerror}.") from None
    with file:
        size = path.stat().st_size
        require_memory(2 * size, f"Loading {str(path)!r}", "Is it really a model.covey?")
        try:
            with zipfile.ZipFile(file) as archive:
                _check_entries(archive, size)
                return _read_model(archive)
        except _Refusal as refusal:
            raise CoveyError(f"{str(path)!r} {refusal}") from None
        except _DAMAGE as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise CoveyError(
                f"{str(path)!r} is not a Covey model, or is damaged ({cause!r:.200}). Give the "
                "model.covey that `covey analyze` wrote."
            ) from None


def _write_part(archive: zipfile.ZipFile, part: str, record: Any) -> dict[str, Any]:
    """Store the record's arrays. Its other fields, and their shapes, go in the manifest."""
    entry = {field.name: getattr(record, field.name) for field in fields(record)}
    for name in _AXES[type(record)]:
        if entry[name] is not None:
            array = np.ascontiguousarray(entry[name], _dtype(name))
            archive.writestr(zipfile.ZipInfo(f"{part}/{name}"), array.reshape(-1).view("B").data)
            entry[name] = {"shape": array.shape}
    return entry


def _write_typed_arrays(
    archive: zipfile.ZipFile, part: str, arrays: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Store arrays in their own types, which go in the manifest with their shapes."""
    entries = {}
    for name, array in arrays.items():
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        archive.writestr(zipfile.ZipInfo(f"{part}/{name}"), array.tobytes())
        entries[name] = {"shape": array.shape, "dtype": array.dtype.str}
    return entries


def _read_typed_arrays(archive: zipfile.ZipFile, part: str, entries: Any) -> dict[str, np.ndarray]:
    arrays = {}
    for name, entry in entries.items():
        dtype = check_choice(entry["dtype"], "dtype", ("<f8", "<f4", "<f2", "<u4"))
        shape = [check_count(length, "an axis", least=0) for length in entry["shape"]]
        arrays[name] = np.frombuffer(archive.read(f"{part}/{name}"), dtype).reshape(shape)
    return arrays


def _check_entries(archive: zipfile.ZipFile, size: int) -> None:
    """With nothing compressed, no entry can take more memory than the file's own size."""
    for entry in archive.infolist():
        if entry.compress_type != zipfile.ZIP_STORED:
            raise ValueError("it is compressed")
        if max(entry.file_size, entry.compress_size) > size:
            raise ValueError("an entry is larger than the file")
    if (length := archive.getinfo(_MANIFEST).file_size) > _LARGEST_MANIFEST:
        raise _Refusal(f"has a manifest of {length:,} bytes. The limit is {_LARGEST_MANIFEST:,}.")


def _read_model(archive: zipfile.ZipFile) -> Model:
    manifest = json.loads(archive.read(_MANIFEST))
    check_choice(manifest["format"], "format", [_FORMAT])
    if (version := check_count(manifest["version"], "version")) > VERSION:
        raise _Refusal(
            f"is a version {version} model, written by a newer Covey. This one ({__version__}) "
            f"reads versions up to {VERSION}: upgrade it."
        )
    if version == 1:
        manifest = _from_version_1(manifest)
    arrays = _read_typed_arrays(archive, "preparation", manifest.get("preparation_arrays", {}))
    preparation = from_saved(manifest["preparation"], arrays, version)
    method, parameters, names = manifest["method"], manifest["parameters"], manifest["names"]
    if not isinstance(names, list) or not all(isinstance(text, str) for text in [method, *names]):
        raise ValueError("the method and the names must be text")
    features = len(preparation.feature_names)
    lengths = {"k": len(names), "f": features, "d": 3 if preparation.geo else features}
    kinds = {"rule": RULES[manifest["rule_kind"]], **_PARTS}
    parts = {
        part: _read_part(archive, part, kind, manifest[part], lengths)
        for part, kind in kinds.items()
    }
    rollup = None if manifest["rollup"] is None else RollUp.from_json(manifest["rollup"])
    model = Model(method, dict(parameters), tuple(names), preparation, rollup=rollup, **parts)
    _check_values(model)
    return model


def _from_version_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """It had no roll-up, and no rule for fuzzy c-means. The preparation upgrades its own part."""
    manifest = manifest | {"rollup": None}
    if manifest["method"] != "fuzzy":
        return manifest
    rule = manifest["rule"] | {"fuzzifier": manifest["parameters"]["fuzzifier"]}
    return manifest | {"rule_kind": "fuzzy_centres", "rule": rule}


def _read_part(
    archive: zipfile.ZipFile, part: str, kind: type, entry: Any, lengths: dict[str, int]
) -> Any:
    """`lengths` holds the length of each axis that is known, and gains the rest."""
    arrays = {}
    for name, axes in _AXES[kind].items():
        if name == "reaches" and entry[name] is None:
            continue
        shape = [check_count(length, "an axis", least=0) for length in entry[name]["shape"]]
        if shape != [lengths.setdefault(*pair) for pair in zip(axes, shape, strict=True)]:
            raise ValueError(f"{part}/{name} has the wrong shape, {shape}")
        array = np.frombuffer(archive.read(f"{part}/{name}"), _dtype(name))
        if len(array) != math.prod(shape):
            raise ValueError(f"{part}/{name} has the wrong size")
        largest = LARGEST_VALUE if axes[-1] in "df" else np.finfo(float).max  # as for any rows
        if len(array) and not -largest <= array.min() <= array.max() <= largest:
            raise ValueError(f"{part}/{name} holds NaN or a value out of range")
        arrays[name] = array.reshape(shape)
    return kind(**entry | arrays)


def _check_values(model: Model) -> None:
    rule = model.rule
    if ((rule.labels < NOISE) | (rule.labels >= model.k)).any():
        raise ValueError("the rule names a cluster that does not exist")
    rule.check()
    check_number(model.extent.noise, "noise")
    check_number(model.landmarks.reach, "reach")
    check_count(len(model.marginals.quantiles), "the number of quantiles")
    check_count(model.marginals.rows, "rows")


def _dtype(name: str) -> str:
    return "<i8" if name == "labels" else "<f8"

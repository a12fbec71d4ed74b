import json
import pickle
import zipfile
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import covey
from covey.model import file as model_file
from tests.segments import SEGMENTS, customers, places

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")

# Written by version 0.1.0 from tests/segments.py. They must load for ever: never regenerate them.
FIXTURES = Path(__file__).parents[1] / "data" / "models"
KINDS = ["kmeans", "dbscan", "mixture"]
ODD_VALUES = [None, True, -1, 0, 10**30, 1e308, 1e150, 1e-320, float("nan"), "", "x", [], [[]], {}]


def entries(name):
    with zipfile.ZipFile(FIXTURES / f"{name}.covey") as archive:
        return {entry: archive.read(entry) for entry in archive.namelist()}


def write(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def with_manifest(contents, **changes):
    return contents | {"model.json": json.dumps(json.loads(contents["model.json"]) | changes)}


def variants(value):
    """Copies of a JSON value with one piece missing or replaced."""
    yield from ODD_VALUES
    if isinstance(value, dict):
        for key in value:
            yield {name: piece for name, piece in value.items() if name != key}
            yield from (value | {key: piece} for piece in variants(value[key]))
    elif isinstance(value, list) and value:
        yield value[1:]
        yield from ([piece, *value[1:]] for piece in variants(value[0]))


@pytest.mark.parametrize("path", sorted(FIXTURES.iterdir()), ids=lambda path: path.stem)
def test_version_1_files_still_assign(path):
    model = covey.load(path)
    assert model.method == path.stem.removesuffix("_geo")
    rows = places() if path.stem.endswith("_geo") else customers()
    assert np.array_equal(model.assign(rows), SEGMENTS)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    path = write(tmp_path / "m", with_manifest(entries("kmeans"), version=3, rule_kind="unknown"))
    with pytest.raises(covey.CoveyError, match=r"version 3 model.*upgrade"):
        covey.load(path)


def test_a_pickle_is_refused_unrun(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "m").write_bytes(pickle.dumps(Touches()))
    with pytest.raises(covey.CoveyError, match="not a Covey model"):
        covey.load(tmp_path / "m")
    assert not (tmp_path / "ran").exists()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(covey.CoveyError, match=r"nowhere\.covey"):
        covey.load(tmp_path / "nowhere.covey")


def test_oversized_files_are_refused_unread(tmp_path, monkeypatch):
    contents = entries("kmeans")
    swollen = write(tmp_path / "m", contents | {"rule/centres": bytes(10**7)}, zipfile.ZIP_DEFLATED)
    with pytest.raises(covey.CoveyError, match="compressed"):
        covey.load(swollen)
    monkeypatch.setattr(model_file, "_LARGEST_MANIFEST", 100)
    with pytest.raises(covey.CoveyError, match="The limit is 100"):
        covey.load(FIXTURES / "kmeans.covey")


@pytest.mark.parametrize(
    ("entry", "values", "message"),
    [
        ("rule/labels", [0, 1, 3], "does not exist"),
        ("rule/labels", [0, 1, -2], "does not exist"),
        ("rule/labels", [0, 1], "wrong size"),
        ("rule/centres", [0, 0, 0, 0, 0, np.nan], "NaN"),
        ("marginals/quantiles", [1e308] * 38, "out of range"),
    ],
)
def test_arrays_that_would_mislead_a_kernel_are_refused(tmp_path, entry, values, message):
    path = write(tmp_path / "m", entries("kmeans") | {entry: np.array(values).tobytes()})
    with pytest.raises(covey.CoveyError, match=message):
        covey.load(path)


@pytest.mark.parametrize("path", sorted(FIXTURES.iterdir()), ids=lambda path: path.stem)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_extreme_numbers_in_any_array_give_labels_or_a_clear_error(tmp_path, path):
    contents, rows = entries(path.stem), (places() if "geo" in path.stem else customers())[::20]
    for entry in contents.keys() - {"model.json"}:
        for value, step in product([1e308, -1e308, 1e150, -1e150, 1e-320, 0], [1, 2, 1000]):
            values = np.frombuffer(contents[entry]).copy()
            values[::step] = value
            with suppress(covey.CoveyError):
                model = covey.load(write(tmp_path / "m", contents | {entry: values.tobytes()}))
                assert set(model.assign(rows)) <= set(range(-2, model.k))


def test_a_row_that_would_overflow_a_mixture_is_refused():
    with pytest.raises(covey.CoveyError, match="too many of the model's standard deviations"):
        covey.load(FIXTURES / "mixture.covey").rule.assign(np.array([[1e150, 0]]))


def test_a_cut_or_changed_byte_is_refused_or_harmless(tmp_path):
    data, rows = (FIXTURES / "kmeans.covey").read_bytes(), customers()
    refused = 0
    for position in range(0, len(data), 7):
        changed = bytes([data[position] ^ 0x5A])
        for damaged in (data[:position], data[:position] + changed + data[position + 1 :]):
            (tmp_path / "m").write_bytes(damaged)
            try:
                model = covey.load(tmp_path / "m")
            except covey.CoveyError:
                refused += 1
            else:
                assert np.array_equal(model.assign(rows), SEGMENTS)
    assert refused > 1.7 * len(data) / 7


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_edit_to_the_manifest_gives_labels_or_a_clear_error(tmp_path, name):
    contents, rows = entries(name), customers()[::60]
    for manifest in variants(json.loads(contents["model.json"])):
        path = write(tmp_path / "m", contents | {"model.json": json.dumps(manifest)})
        with suppress(covey.CoveyError):
            model = covey.load(path)
            assert set(model.assign(rows)) <= set(range(-2, model.k))

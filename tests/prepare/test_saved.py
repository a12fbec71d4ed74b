import json
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

from covey import CoveyError
from covey.files.read import load_table
from covey.prepare import prepare_table
from covey.prepare.saved import from_saved, to_saved
from tests.model.test_model_file import variants


def old_feature(column, fill, centre, spread, log_unit=None, **others):
    scaling = {"fill": fill, "centre": centre, "spread": spread, "log_unit": log_unit}
    plain = {"category": None, "date_format": None, "decimal": ".", "unit": None, "gap_code": None}
    return {"column": column, "scaling": scaling, **plain, **others}


def test_format_1_replays_as_it_did():
    features = [
        old_feature("spend", 30.0, 1.0, 0.5, log_unit=10.0, gap_code=-999.0),
        old_feature("age", 40.0, 50.0, 10.0),
        old_feature("tier", 0.25, 0.25, 0.5, category="gold"),
        old_feature("tier", 0.75, 0.75, 0.5, category="tin"),
        old_feature("joined", 5.0, 5.0, 2.0, date_format="%d.%m.%Y"),
    ]
    preparation = from_saved({"features": features, "scale": "auto", "geo": False}, {}, version=1)
    batch = {
        "country": ["Peru", "Euro area", "Chad", "Mali"],
        "spend": [0, -999, 10, None],
        "age": [1e9, 60, None, None],
        "tier": ["gold", "lead", None, "tin"],
        "joined": ["02.01.1970", None, "10.01.1970", "02.01.1970"],
    }
    expected = [
        [-2, 4, 1.5, -1.5, -2],
        [2 * np.log(4) - 2, 1, -0.5, -1.5, 0],
        [2 * np.log(2) - 2, -1, 0, 0, 2],
    ]
    for each in (preparation, from_saved(*to_saved(preparation))):
        rows = each.replay(load_table(pl.DataFrame(batch, strict=False)))
        np.testing.assert_allclose(rows.values, expected)
        assert rows.set_aside["no measurements"].tolist() == [3]


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    table = load_table(
        {
            "tempo": np.r_[1e9, np.nan, rng.normal(120, 9, 58)],
            "mood": rng.choice(["Low", "Medium", "High"], 60),
            "wood": rng.choice(["oak", "elm"], 60),
            "added": [f"2024-{1 + number % 12:02}-15" for number in range(60)],
        }
    )
    return table, prepare_table(table, columns=["*"], weights={"wood": 2})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("first", range(4))
def test_any_edit_gives_a_finite_matrix_or_a_clear_error(fitted, first):
    table, prepared = fitted
    data, arrays = to_saved(prepared.preparation)
    data = json.loads(json.dumps(data))
    assert np.array_equal(from_saved(data, arrays).replay(table).values, prepared.values)
    features = data["features"]
    edits = [
        data | {"features": [*features[:first], own, *features[first + 1 :]]}
        for own in variants(features[first])
    ]
    for edited in [*edits, *(variants(data | {"features": features[:2]}) if first == 1 else ())]:
        with suppress(CoveyError):
            assert np.isfinite(from_saved(edited, arrays).replay(table).values).all()


@pytest.mark.parametrize("name", ["fill_centres", "fill_values", "feature_weights"])
@pytest.mark.parametrize(
    "array", [np.ones(3), np.ones((2, 3)), np.full((2, 5), np.nan), np.full(5, np.nan)]
)
def test_damaged_arrays_are_refused(fitted, name, array):
    data, arrays = to_saved(fitted[1].preparation)
    with pytest.raises(CoveyError, match="damaged"):
        from_saved(data, arrays | {name: array})

import numpy as np
import polars as pl
import pytest

import covey
from tests.segments import METHODS, SEGMENTS, customers, order_log

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")

NAMES = ("Thrifty", "Careful", "Keen")
# The smallest segment has become the largest.
LATER = np.r_[0:25, 90:150, np.tile(np.arange(150, 180), 3)]
OPTIONS = METHODS | {"mixture": {"method": "mixture"}, "density": {"method": "density"}}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_numbers_and_names_survive_a_change_in_the_sizes(options, tmp_path):
    covey.analyze(customers(), names=NAMES, **options).save(tmp_path)
    later = pl.concat([customers(1)[LATER[:115]], customers(2)[150:], customers(3)[150:]])
    result = covey.analyze(later, like=tmp_path / "model.covey")
    assert np.array_equal(result.labels, SEGMENTS[LATER])
    assert result.model.names == NAMES
    assert np.array_equal(result.assign(later), result.labels)


def test_it_says_which_segment_moved():
    first = covey.analyze(customers(), method="kmeans", k=3)
    result = covey.analyze(
        customers().with_columns(pl.col("spending") + 100 * (SEGMENTS == 2)), like=first.model
    )
    still, _, moved = result.findings.movements
    assert still.distance == pytest.approx(0, abs=1e-9)
    assert moved.distance == pytest.approx(100 / customers()["spending"].std(), rel=1e-6)
    assert moved.change in result._repr_html_()
    assert moved.change.startswith("spending")


def test_segments_of_a_continuum_keep_their_rows():
    rng = np.random.default_rng(0)
    first, later = covey.analyze(rng.normal(size=(3000, 3)), k=5), rng.normal(size=(3000, 3))
    assert np.mean(covey.analyze(later, like=first.model).labels == first.assign(later)) > 0.75


def test_shares_and_the_roll_up_are_kept():
    first = covey.analyze(order_log(), k=3, max_share=0.34)
    result = covey.analyze(order_log(seed=1), like=first.model)
    assert [profile.size for profile in result.profiles] == [40, 40, 40]


def test_a_refit_on_rolled_up_rows_still_assigns_a_log(tmp_path):
    first = covey.analyze(order_log(), k=2)
    rolled_up = first.to_frame().select("customer_id", *first.columns_used)
    covey.analyze(rolled_up, like=first.model).save(tmp_path)
    assert np.array_equal(covey.load(tmp_path).assign(order_log()), first.labels)


@pytest.mark.parametrize(
    "options", [{"k": 4}, {"method": "fuzzy"}, {"columns": ["spending"]}, {"scale": "minmax"}]
)
def test_an_option_that_contradicts_the_model_is_refused(options):
    model = covey.analyze(customers(), method="kmeans", k=3).model
    with pytest.raises(covey.CoveyError, match=f"cannot take this -+{next(iter(options))}"):
        covey.analyze(customers(1), like=model, **options)
    assert covey.analyze(customers(1), like=model, k=3, method="kmeans").k == 3


def test_excluded_columns_and_row_weights_carry_over(tmp_path):
    table = customers().with_columns(
        diagnosis=np.where(SEGMENTS, "gout", "flu"), factor=SEGMENTS + 1
    )
    first = covey.analyze(table, k=3, exclude=["diagnosis"], row_weight="factor")
    first.save(tmp_path)
    later = covey.analyze(table, like=tmp_path)
    assert "gout" not in later.summary_json()
    assert later.summary()["sizes"] == first.summary()["sizes"]
    assert "gout" in covey.analyze(table, like=tmp_path, describe=["diagnosis"]).summary_json()
    assert covey.analyze(customers(), like=tmp_path).summary()["row_weight"] is None

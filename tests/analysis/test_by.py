import numpy as np
import polars as pl
import pytest

import covey
from covey.commands import assign
from tests.segments import order_log

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")


def test_a_log_is_clustered_by_customer_with_no_options(tmp_path):
    log = order_log()
    result = covey.analyze(log, k=2)
    lines = result.table.with_columns(cluster=result.labels)
    by_kind = lines.group_by(pl.col("customer_id").str.head(1)).agg(pl.col("cluster").unique())
    assert dict(by_kind.rows()) == {"L": [0], "R": [1], None: [-2]}
    assert [profile.size for profile in result.profiles] == [80, 40]
    assert [result.labels[profile.typical_rows[0]] for profile in result.profiles] == [0, 1]
    assert "days since last order" in result.columns_used
    result.save(tmp_path)
    assert pl.read_csv(tmp_path / "clusters.csv")["customer_id"].n_unique() == 120
    assert len(result.to_frame()) == 120
    assert np.array_equal(covey.load(tmp_path).assign(log), result.labels)


def test_assign_rolls_up_a_later_log_or_takes_one_that_is_rolled_up(tmp_path):
    covey.analyze(order_log(), k=2).save(tmp_path)
    order_log(seed=1).write_csv(tmp_path / "later.csv")
    earlier = tmp_path / "clusters.csv"
    said = assign(tmp_path, tmp_path / "later.csv", tmp_path / "out.csv", previous=earlier)
    assert "Assigned 120 customers" in said
    assert "120 stayed" in said
    assert np.array_equal(covey.load(tmp_path).assign(earlier), pl.read_csv(earlier)["cluster"])


@pytest.mark.parametrize("options", [{"by": "none"}, {"columns": ["amount"]}])
def test_the_lines_themselves_can_be_clustered(options):
    result = covey.analyze(order_log(), k=2, **options)
    assert sum(profile.size for profile in result.profiles) == len(order_log())


def test_another_repeating_key_gets_a_suggestion():
    result = covey.analyze(order_log().rename({"customer_id": "machine_id"}), k=2)
    assert any("--by machine_id" in warning for warning in result.warnings)


def test_a_log_with_no_dates_is_refused():
    with pytest.raises(covey.CoveyError, match="no column of dates"):
        covey.analyze(order_log().drop("order_date"), by="customer_id")

import numpy as np
import polars as pl
import pytest

import covey
from covey.commands.assign import assign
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
    assert "Cluster  Customers  Share" in said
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


def sent_on(result, folder):
    result.save(folder)
    files = ("report.html", "summary.json", "model.covey")
    return b"".join((folder / name).read_bytes() for name in files).decode(errors="replace")


def test_contact_details_and_excluded_values_in_a_log_are_not_sent_on(tmp_path):
    line = pl.int_range(pl.len())
    log = order_log().with_columns(
        pl.col("customer_id") + "@buyer.org",
        seller=(line % 5).cast(pl.String) + "@seller.org",
        courier_mobile=3105550000 + line % 9,
        dose=pl.when(line == 5).then(pl.lit("overdose")).otherwise(line.cast(pl.String)),
    )
    log.write_csv(tmp_path / "log.csv")
    text = sent_on(covey.analyze(tmp_path / "log.csv", k=2, exclude=["dose"]), tmp_path)
    assert "120 customers" in text
    assert [w for w in ("buyer.org", "seller.org", "courier_mobile", "overdose") if w in text] == []


def test_like_can_exclude_a_column_that_the_first_roll_up_had(tmp_path):
    first = covey.analyze(order_log(), k=2)
    assert "Games" in sent_on(first, tmp_path)
    later = covey.analyze(order_log(1), like=first.model, exclude=["category"])
    assert "Games" not in sent_on(later, tmp_path)


def test_an_excluded_key_still_rolls_the_log_up():
    assert covey.analyze(order_log(), k=2, exclude=["customer_id"]).summary()["rows"] == 120


def test_any_column_of_the_log_can_describe():
    line = pl.int_range(pl.len())
    log = order_log().with_columns(
        **{name: (line % n).cast(pl.String) + "x" for n, name in enumerate(["channel", "pay"], 2)}
    )
    result = covey.analyze(log, k=2, describe=["pay", "amount"])
    assert result.profile_table()["column"][0].startswith("share of pay: ")
    assert result.columns_used == [
        "days since last order",
        "number of orders",
        "days since first order",
    ]
    assert not any("--columns" in why for why in result.summary()["columns_left_out"].values())


def test_a_second_date_can_describe_and_a_phone_number_cannot():
    log = order_log().with_columns(
        signup_date=pl.min("order_date").over("customer_id"),
        phone=2125550000 + pl.int_range(pl.len()),
    )
    assert covey.analyze(log, k=2, describe=["signup_date"]).profile_table()[0, 0] == "signup_date"
    with pytest.raises(covey.CoveyError, match=r"'phone' cannot be .* contact details"):
        covey.analyze(log, k=2, describe=["phone"])

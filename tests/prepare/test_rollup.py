import json
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

from covey import CoveyError
from covey.files.read import load_table
from covey.prepare.dates import date_format, to_dates
from covey.prepare.rollup import (
    RollUp,
    entity_rows,
    merge_partitions,
    plan_rollup,
    suggest_key,
    sum_partition,
)
from tests.naive.rollup import roll_up

MEASURES = [
    "days since last order",
    "number of orders",
    "total amount",
    "mean amount per order",
    "days since first order",
]


@cache
def shop(customers=40, orders=200):
    """Orders of one to three lines. Some are returns, are cancelled or have no customer."""
    rng = np.random.default_rng(0)
    lines = []
    for order in range(orders):
        customer = None if order % 17 == 0 else int(rng.integers(customers)) + 100
        day = date(2024, 1, 1) + timedelta(int(rng.integers(365)))
        sign, status = -1 if order % 11 == 0 else 1, "Cancelled" if order % 13 == 0 else "Shipped"
        for _ in range(rng.integers(1, 4)):
            quantity, price = sign * int(rng.integers(1, 6)), int(rng.integers(100, 5000)) / 100
            category, region = rng.choice(["Toys", "Food", "Books"]), "NS"[(customer or 0) % 2]
            lines.append((customer, f"A{order}", day, quantity, price, status, category, region))
    names = [
        "CustomerID",
        "InvoiceNo",
        "Date",
        "Quantity",
        "UnitPrice",
        "Status",
        "Category",
        "Region",
    ]
    return pl.DataFrame(lines, names, orient="row")


def with_amount(log, name="Amount"):
    amounts = (pl.col("Quantity") * pl.col("UnitPrice")).round(2).alias(name)
    return log.with_columns(amounts).drop("Quantity", "UnitPrice")


def rolled(frame, by=None, **options):
    table = load_table(frame)
    plan = plan_rollup(table, by, **options)
    return plan, merge_partitions(plan, [sum_partition(plan, table)])


def assert_is_naive(customers, log=None, order="InvoiceNo"):
    log = with_amount(shop() if log is None else log)
    is_cancelled = pl.col("Status") == "Cancelled"
    expected = roll_up(
        log.select("CustomerID", pl.col(order).alias("o"), "Date", "Amount", is_cancelled).rows()
    )
    assert [int(key) for key in customers.frame[:, 0]] == sorted(expected)
    np.testing.assert_allclose(
        customers.frame[:, 1:6], [expected[key] for key in sorted(expected)], atol=1e-9
    )


def test_a_shops_log_becomes_its_customers():
    plan, customers = rolled(shop())
    assert_is_naive(customers)
    assert plan.cluster_columns == MEASURES
    assert customers.frame.columns[:6] == ["CustomerID", *MEASURES]
    assert {"share of Category: Toys", "total Quantity", "Region"} < set(customers.frame.columns)
    notes = " ".join(customers.notes)
    assert "'UnitPrice' times 'Quantity'" in notes and not customers.warnings
    assert f"Set aside {shop()['CustomerID'].null_count()} lines with no customer" in notes


def test_one_customer_by_hand(load):
    table = load(
        "customer,order id,date,category,amount,status\n"
        "a,1,2024-01-01,Toys,30,paid\na,1,2024-01-01,Food,10,paid\na,2,2024-01-11,Food,60,paid\n"
        "a,3,2024-01-15,Food,-20,paid\na,4,2024-01-18,Toys,500,cancelled\n"
        "b,5,2024-01-21,Toys,5,paid\nc,6,2024-01-22,Toys,-5,paid\nGuest,7,2024-01-23,Toys,5,paid\n"
    )
    plan = plan_rollup(table, "Customer")
    customers = merge_partitions(plan, [sum_partition(plan, table)])
    assert customers.frame.row(0, named=True) == {
        "customer": "a",
        **dict(zip(MEASURES, [10, 2, 80, 40, 20], strict=True)),
        "share of amount returned": 0.2,
        "share of lines cancelled": 0.2,
        "share of category: Toys": 0.3,
        "share of category: Food": 0.7,
    }
    assert entity_rows(plan, table, customers).tolist() == [0, 0, 0, 0, 0, 1, -1, -1]
    assert "Set aside 1 customer with only returns or cancelled lines." in customers.notes


def order_totals():
    totals = pl.col("Amount").sum().over("InvoiceNo").round(2).alias("Order Total")
    return with_amount(shop().filter(pl.col("Quantity") > 0)).with_columns(totals).drop("Amount")


@pytest.mark.parametrize("log", [shop, order_totals])
def test_partitions_may_cut_through_orders(log):
    plan, whole = rolled(log())
    parts = [load_table(part) for part in log().iter_slices(37)]
    merged = merge_partitions(plan, [sum_partition(plan, part) for part in parts])
    assert merged.frame.equals(whole.frame) and merged.notes == whole.notes
    rows = np.concatenate([entity_rows(plan, part, merged) for part in parts])
    keys = [merged.frame["CustomerID"][int(row)] if row >= 0 else None for row in rows]
    assert keys == [
        key if key in whole.frame["CustomerID"] else None for key in log()["CustomerID"]
    ]


def test_partitions_may_read_ids_as_numbers_or_as_text():
    first = {"customer": [1, 2], "order id": [7, 8], "date": ["2024-01-01"] * 2, "amount": [1, 2]}
    second = first | {"customer": ["1", "k9"], "order id": ["7", "C9"]}
    plan = RollUp("customer", "date", "%Y-%m-%d", "order id", "amount")
    customers = merge_partitions(
        plan, [sum_partition(plan, load_table(part)) for part in (first, second)]
    )
    assert customers.frame["customer", *MEASURES[1:3]].rows() == [
        ("1", 1, 2),
        ("2", 1, 2),
        ("k9", 1, 2),
    ]
    assert entity_rows(plan, load_table(first), customers).tolist() == [0, 1]


def test_a_key_with_a_letter_among_numbers_is_a_key():
    keys = KEY.cast(str).replace("100", "A100").alias("who")
    customers = rolled(shop().with_columns(keys).drop("CustomerID"), "who")[1].frame
    assert customers.row(-1)[:6] == ("A100", *rolled(shop())[1].frame.row(0)[1:6])


def test_an_orders_total_on_each_of_its_lines_counts_once():
    assert_is_naive(rolled(order_totals())[1], shop().filter(pl.col("Quantity") > 0))


@pytest.mark.parametrize(
    "header",
    [
        "고객번호 주문번호 주문일자 수량 단가 주문상태 상품분류 지역",
        "用户ID 订单编号 下单时间 数量 单价 订单状态 商品类别 地区",
        "CUSTOMERNUMBER ORDERNUMBER ORDERDATE QUANTITYORDERED PRICEEACH STATUS PRODUCTLINE AREA",
        "Kundennummer Rechnungsnummer Datum Menge Preis Status Kategorie Gebiet",
    ],
)
def test_other_headers(header):
    log = shop().clone()
    log.columns = header.split()
    assert_is_naive(rolled(log)[1])


DAY, KEY, AMOUNT = pl.col("Date"), pl.col("CustomerID"), pl.col("Amount")
IS_CANCELLED = pl.col("Status") == "Cancelled"
SAME_LOG = {
    "day first": lambda log: log.with_columns(DAY.dt.to_string("%d/%m/%Y 09:30")),
    "unpadded": lambda log: log.with_columns(DAY.dt.to_string("%-m/%-d/%Y 9:30")),
    "compact": lambda log: log.with_columns(DAY.dt.to_string("%Y%m%d").cast(int)),
    "unix": lambda log: log.with_columns(DAY.dt.epoch("s") + 7200),
    "float keys": lambda log: log.with_columns(KEY.cast(float)),
    "guests": lambda log: log.with_columns(KEY.cast(str).fill_null("GUEST")),
    "korean status": lambda log: log.with_columns(
        pl.col("Status").replace("Cancelled", "주문취소")
    ),
    "flag": lambda log: log.with_columns(is_cancelled=IS_CANCELLED).drop("Status"),
    "unsigned refunds": lambda log: log.with_columns(
        AMOUNT.abs(), Type=pl.when(AMOUNT < 0).then(pl.lit("Refund")).otherwise(pl.lit("Sale"))
    ),
    "other dates and amounts": lambda log: log.select(
        (DAY + timedelta(3)).alias("Ship Date"),
        (pl.date(1980, 1, 1) + pl.duration(days=KEY)).alias("Born"),
        (AMOUNT / 5).alias("Tax Amount"),
        AMOUNT.sum().over(KEY).alias("Total Spent"),
        pl.all(),
    ),
    "a key for each order too": lambda log: log.select(
        pl.col("InvoiceNo").alias("customer_id"), pl.all()
    ).rename({"CustomerID": "customer_unique_id"}),
}


@pytest.mark.parametrize("change", SAME_LOG.values(), ids=SAME_LOG)
def test_other_forms_of_one_log(change):
    assert_is_naive(rolled(change(with_amount(shop())))[1])


def test_a_zero_that_stands_for_no_customer():
    log = pl.concat([shop(), *[shop().filter(KEY.is_null())] * 4])
    assert_is_naive(rolled(log.with_columns(KEY.fill_null(0)))[1])
    assert rolled(shop().with_columns(KEY - 100))[1].frame["CustomerID"][0] == 0


def test_without_order_ids_a_days_lines_are_one_order():
    assert_is_naive(rolled(shop().drop("InvoiceNo"))[1], order="Date")


def test_a_price_that_covers_the_line_is_not_multiplied():
    log = shop().with_columns(UnitPrice=pl.col("UnitPrice").round(0) % 5 + 1.25)
    assert_is_naive(rolled(with_amount(log, "Price").with_columns(log["Quantity"]))[1], log)


def test_a_discount_comes_off_the_price():
    log = shop().with_columns(Discount=pl.int_range(pl.len()) % 3 / 10)
    net = log.with_columns(pl.col("UnitPrice") * (1 - pl.col("Discount")))
    expected = rolled(net.drop("Discount"))[1].frame["total amount"]
    np.testing.assert_allclose(rolled(log)[1].frame["total amount"], expected)


def test_a_cancelled_subscription_cancels_no_orders():
    status = pl.when(KEY % 3 == 0).then(pl.lit("cancelled")).otherwise(pl.lit("active"))
    plan, customers = rolled(shop().with_columns(Status=status))
    assert_is_naive(customers, shop().with_columns(Status=pl.lit("")))
    assert "Status" in plan.attributes


SIGNED = pl.when(pl.int_range(pl.len()) % 3 == 0).then(AMOUNT.abs()).otherwise(-AMOUNT.abs())
DIRECTION = pl.when(AMOUNT < 0).then(pl.lit("DEBIT")).otherwise(pl.lit("CREDIT"))


@pytest.mark.parametrize(
    "columns",
    [
        [AMOUNT],
        [AMOUNT.abs(), DIRECTION.alias("Type")],
        [
            pl.when(AMOUNT > 0).then(AMOUNT).alias("Deposit"),
            pl.when(AMOUNT < 0).then(-AMOUNT).alias("Withdrawal"),
        ],
    ],
    ids=["signed", "typed", "two columns"],
)
def test_a_bank_account_has_money_in_and_money_out(columns):
    log = with_amount(shop()).with_columns(Amount=SIGNED)
    plan, accounts = rolled(log.select(KEY.alias("Account No"), DAY, *columns))
    own = log.filter(KEY == 100)["Amount"]
    names = ["number of transactions", "total money in", "total money out"]
    assert plan.cluster_columns[1:4] == names
    expected = len(own), own.clip(lower_bound=0).sum(), -own.clip(upper_bound=0).sum()
    assert accounts.frame[names].row(0) == pytest.approx(expected)


def test_a_file_with_no_header(load):
    log = with_amount(shop()).drop_nulls().filter(~IS_CANCELLED)
    log = log.select(KEY, DAY.dt.to_string("%Y%m%d"), AMOUNT)
    table = load(log.write_csv(separator=" ", include_header=False))
    assert plan_rollup(table, None) is None
    plan = plan_rollup(table, "column_1")
    assert (plan.amount, plan.entity) == ("column_3", "identifier")


def test_a_shop_whose_customers_seldom_come_back():
    log = shop(customers=2000)
    assert plan_rollup(load_table(log), None).key == "CustomerID"


def test_a_random_sample_of_a_large_log():
    sample = load_table(shop(customers=2000).drop("InvoiceNo"))
    assert plan_rollup(sample, None) is None
    assert plan_rollup(sample, None, total_rows=100 * sample.frame.height).key == "CustomerID"


def panel(key):
    months = pl.date_range(date(2024, 1, 1), date(2024, 12, 1), "1mo", eager=True)
    grid = pl.DataFrame({key: range(30)}).join(months.to_frame("date"), how="cross")
    return grid.with_columns(revenue=pl.int_range(pl.len()) % 47 * 1.5)


def customer_table():
    customers = with_amount(shop(customers=10**6), "Total").unique("InvoiceNo", maintain_order=True)
    customers = customers.drop("InvoiceNo")
    return pl.concat([customers, customers.head(9).with_columns(DAY + timedelta(40))])


@pytest.mark.parametrize(
    ("build", "suggested"),
    [
        (lambda: panel("country"), None),
        (lambda: panel("customer id"), "'customer id'"),
        (customer_table, None),
        (lambda: shop().drop("Date"), None),
        (lambda: shop().drop("UnitPrice"), "CustomerID"),
        (lambda: shop().rename({"CustomerID": "sensor_id"}), "sensor_id"),
    ],
    ids=["countries", "panel", "duplicates", "no dates", "no amounts", "sensors"],
)
def test_what_is_not_plainly_a_log_of_customers(build, suggested):
    table = load_table(build())
    assert plan_rollup(table, None) is None
    suggestion = suggest_key(table)
    assert suggestion is None if suggested is None else f"--by {suggested}." in suggestion


def test_a_log_without_amounts_gives_recency_and_frequency():
    plan, customers = rolled(shop()["CustomerID", "Date"], "CustomerID")
    names = ["days since last event", "number of events", "days since first event"]
    assert customers.frame.columns[1:] == plan.cluster_columns == names


@pytest.mark.parametrize(
    ("change", "by", "message"),
    [
        (lambda log: log, "Customer", "no column 'Customer'.*Did you mean 'CustomerID'"),
        (lambda log: log.drop("Date"), "CustomerID", "has no column of dates"),
        (lambda log: log.with_row_index("line"), "line", "only one row"),
        (lambda log: log.with_columns(CustomerID=None), "CustomerID", "has none"),
        (lambda log: log.with_columns(Quantity=-1), "CustomerID", "Every line .* is a return"),
    ],
)
def test_what_cannot_be_rolled_up(change, by, message):
    with pytest.raises(CoveyError, match=message):
        rolled(change(shop()), by)


def test_an_excluded_column_plays_no_part():
    plan, _ = rolled(shop(), exclude=["Category", "Region"])
    assert not {"Category", "Region", "Toys"} & set(json.dumps(plan.to_json()).split('"'))


def test_a_mistyped_year_moves_nobody_else():
    late = shop().filter(KEY == 100, ~IS_CANCELLED, pl.col("Quantity") > 0).head(1)
    _, customers = rolled(pl.concat([shop(), late.with_columns(Date=date(2042, 5, 1))]))
    assert customers.frame[1:, :6].equals(rolled(shop())[1].frame[1:, :6])
    assert "2042-05-01" in customers.warnings[0]


def test_missing_dates_and_amounts_and_mixed_currencies_are_named():
    row = pl.int_range(pl.len())
    log = shop().drop_nulls().filter(~IS_CANCELLED, pl.col("Quantity") > 0)
    log = log.with_columns(pl.when(row > 1).then(DAY), pl.when(row != 5).then("UnitPrice"))
    warnings = " ".join(rolled(log.with_columns(Currency=row % 2))[1].warnings)
    assert "no date on 2 lines" in warnings and "missing on 1 line" in warnings
    assert "several currencies" in warnings


def test_categories_in_another_letter_case_give_the_same_rows():
    words = pl.col("Category", "Region")
    named = shop().with_columns(pl.col("Region").replace({"N": "North", "S": "South"}))
    plan, clean = rolled(named)
    some = pl.int_range(pl.len()) % 4 == 0
    varied = named.with_columns(pl.when(some).then(words.str.to_uppercase()).otherwise(words))
    varied_plan, customers = rolled(varied)
    assert varied_plan == plan
    assert customers.frame.drop("Region").equals(clean.frame.drop("Region"))
    later = load_table(named.with_columns(words.str.to_lowercase()))
    customers = merge_partitions(plan, [sum_partition(plan, later)])
    assert customers.frame.drop("Region").equals(clean.frame.drop("Region"))


def test_a_saved_plan_replays_on_a_later_log():
    plan, _ = rolled(shop().with_columns(DAY.dt.to_string("%d/%m/%Y")))
    saved = RollUp.from_json(json.loads(json.dumps(plan.to_json())))
    assert saved == plan
    later = shop().filter(DAY.dt.day() <= 12)  # so that the dates could be read either way
    written = later.with_columns(DAY.dt.to_string("%d/%m/%Y")).drop("Category")
    assert_is_naive(merge_partitions(saved, [sum_partition(saved, load_table(written))]), later)
    with pytest.raises(CoveyError, match="lacks 'UnitPrice'"):
        sum_partition(saved, load_table(later.drop("UnitPrice")))
    american = load_table(shop().with_columns(DAY.dt.to_string("%m/%d/%Y")))
    with pytest.raises(CoveyError, match="no date in the format %d/%m/%Y"):
        merge_partitions(saved, [sum_partition(saved, american)])


@pytest.mark.parametrize(
    "damage",
    [
        {"key": None},
        {"date_format": "%Q"},
        {"mixes": [["a", 1]]},
        {"mixes": [[]]},
        {"is_account": 1},
        {"x": 1},
    ],
)
def test_a_damaged_plan_is_refused(damage):
    with pytest.raises(CoveyError, match="saved roll-up is damaged"):
        RollUp.from_json(RollUp("a", "b", "%Y-%m-%d").to_json() | damage)


def test_the_superstore(shared):
    table = load_table(shared / "jobs/orders.csv.gz")
    plan, customers = rolled(table)
    assert (plan.key, plan.order, plan.date) == ("Customer ID", "Order ID", "Order Date")
    assert customers.frame.height == table.frame["Customer ID"].n_unique()
    assert customers.frame["number of orders"].sum() == table.frame["Order ID"].n_unique()
    assert customers.frame["total amount"].sum() == pytest.approx(table.frame["Sales"].sum())
    assert plan.mixes[0][0] == "Category" and plan.attributes == ("Segment",)


def test_no_other_real_table_is_taken_for_a_log(shared):
    for path in [*(shared / "tables").glob("*.csv"), *(shared / "jobs").glob("[!o]*.gz")]:
        table = load_table(path)
        assert plan_rollup(table, None) is None and suggest_key(table) is None, path.name


@pytest.mark.parametrize(
    "cell",
    ["2024. 1. 15.", "2024. 1. 15 오후 3:04:05", "2024/1/15 下午3:04", "1/15/2024, 3:04:05 PM"],
)
def test_dates_as_local_spreadsheets_and_browsers_write_them(cell):
    column = pl.Series([cell])
    assert to_dates(column, date_format(column)).cast(pl.String).to_list() == ["2024-01-15"]

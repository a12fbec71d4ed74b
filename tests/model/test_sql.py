"""The query must give `assign`'s labels, on real databases."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.cli import main
from covey.model.rules import HighestScore, NearestCentre
from tests.model.databases import connect, run_query
from tests.segments import customers, order_log, places

pytestmark = pytest.mark.filterwarnings("ignore::covey.core.errors.CoveyWarning")

MODELS = Path(__file__).parents[1] / "data" / "models"
ODD_NAME, ODD_VALUE = 'spend "net"; --', "it's \\'); DROP TABLE t; -- 50%"
ANSWERS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def query(request):
    """Runs a model's query on a frame."""
    with connect(request.param) as connection:

        def run(model, frame, name='my "rows"', **options):
            sql = model.to_sql(name, dialect=request.param, **options)
            return run_query(connection, name, frame, sql)

        yield run


def mixed_table(seed, plans=("basic", "plus", ODD_VALUE)):
    """A continuum, so that many rows lie near a border. A tenth of the cells are missing."""
    rng, rows = np.random.default_rng(seed), 300
    table = pl.DataFrame(
        {
            ODD_NAME: rng.lognormal(3, 1.2, rows),
            "age": rng.integers(18, 80, rows),
            "balance": rng.normal(1000, 200, rows),
            "plan": rng.choice(plans, rows),
            "region": rng.choice([101, 102, 201], rows),
            "opinion": rng.choice(ANSWERS, rows),
            "active": rng.random(rows) < 0.6,
        }
    )
    blanks = rng.random(table.shape) < 0.1
    blanks[5] = True
    columns = [c.set(pl.Series(blank), None) for c, blank in zip(table, blanks.T, strict=True)]
    return pl.DataFrame(columns)


def check_labels(query, model, rows):
    found = query(model, rows.with_columns(line=pl.int_range(len(rows)))).sort("line")
    assert found.columns == [*rows.columns, "line", "cluster", "cluster_name"]
    expected = model.assign(rows).tolist()
    assert found["cluster"].fill_null(-2).to_list() == expected
    assert found["cluster_name"].to_list() == [None if n < 0 else model.names[n] for n in expected]
    assert len(set(expected)) > 2


NUMBERS = [ODD_NAME, "age", "balance"]
OPTIONS = {
    "kmeans": {"method": "kmeans", "names": [ODD_VALUE, "두 번째", "b", "c"]},
    "median": {"center": "median", "weights": {"age": 3}},
    "fuzzy": {"method": "fuzzy", "scale": "robust", "columns": NUMBERS},
    "mixture": {"method": "mixture", "columns": NUMBERS},
    "bounded": {"max_share": 0.26},
    "shares": {"method": "kmeans", "scale": "shares", "columns": NUMBERS},
    "correlation": {"method": "kmeans", "metric": "correlation", "columns": NUMBERS},
    "auto": {},
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_new_rows_with_missing_values_unseen_categories_and_typing_errors(query, options):
    table = mixed_table(0)
    table[7, "balance"] = 999999999
    model = covey.analyze(table, k=4, **options).model
    rows = mixed_table(1, plans=("basic", "plus", ODD_VALUE, "unseen"))
    rows[7, "balance"], rows[8, "balance"], rows[9, "opinion"] = 999999999, np.nan, "AGREE"
    check_labels(query, model, rows)


def test_other_spellings_of_a_category(query):
    table = mixed_table(0, plans=("Básico", "BÁSICO", "plus", "AA", "Aa"))
    model = covey.analyze(table, method="kmeans", k=4, weights={"plan": 9}).model
    plans = ("básico", "BÁSICO", "Plus.", "AA", "Aa.", "aa")
    check_labels(query, model, mixed_table(1, plans))


def test_latent_classes(query):
    model = covey.analyze(mixed_table(0), method="kmeans", k=4).model
    rng, shape = np.random.default_rng(0), model.rule.centres.shape
    rule = HighestScore(rng.normal(size=shape), rng.normal(size=4), np.array([2, 0, 3, 1]))
    check_labels(query, replace(model, rule=rule), mixed_table(1))


def test_hundreds_of_centres_that_trace_shapes(query):
    model = covey.analyze(mixed_table(0), method="kmeans", k=4).model
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(300, model.rule.centres.shape[1]))
    # Every centre comes twice, and the first of the two must win.
    rule = NearestCentre(np.vstack([centres, centres]), rng.integers(4, size=600))
    check_labels(query, replace(model, rule=rule), mixed_table(1))


def test_places(query):
    model = covey.analyze(places(), geo="lat,lon", method="kmeans", k=7).model
    check_labels(query, model, places(1).vstack(pl.DataFrame({"lat": [1.0], "lon": [None]})))


@pytest.mark.parametrize("name", ["kmeans", "fuzzy", "mixture"])
def test_models_of_format_1(query, name):
    rows = customers(1).with_columns(pl.col("spending").shuffle(0).shift(9))
    check_labels(query, covey.load(MODELS / f"{name}.covey"), rows)


def test_a_log_is_rolled_up_in_the_query(query):
    result, log = covey.analyze(order_log(), method="kmeans", k=6), order_log(seed=1)
    log = log.with_columns(pl.col("amount") * np.where(np.arange(len(log)) % 17, 1, -1))
    log[3, "order_date"] = log[3, "order_date"].replace(year=2090)
    expected = log.select("customer_id", cluster=pl.Series(result.assign(log))).filter(
        pl.col("cluster") >= 0
    )
    assert dict(query(result.model, log)["customer_id", "cluster"].rows()) == dict(expected.rows())
    rows = result.to_frame()
    found = query(result.model, rows[:, :6], rolled_up=True).sort("customer_id")
    assert found["cluster"].to_list() == rows["cluster"].to_list()


def test_cancelled_lines_and_refunds_are_told_by_their_words(query):
    def marked(seed, statuses):
        log, rng = order_log(seed), np.random.default_rng(seed)
        return log.with_columns(
            pl.col("amount") * np.where(np.arange(len(log)) % 17, 1, -1),
            status=pl.Series(rng.choice(statuses, len(log))).shift(3),
            type=rng.choice(["Sale"] * 12 + ["Refund (full)", "Credit note"], len(log)),
            is_returned=rng.random(len(log)) < 0.1,
        )

    model = covey.analyze(marked(0, ["paid", "paid", "cancelled"]), method="kmeans", k=6).model
    assert (model.rollup.cancelled_by, model.rollup.line_type) == (
        ("status", "is_returned"),
        "type",
    )
    log = marked(1, ["paid", "Order_Canceled", "Отменён", "주문취소", "부분취소", "not returned"])
    table = model.place(log).rows.originals
    found = query(model, log).sort("customer_id")
    assert np.allclose(found[table.columns].cast(pl.Float64), table)


def test_sqlite_reads_dates_and_missing_values_as_a_csv_import_leaves_them():
    log = order_log().with_columns(pl.col("order_date").dt.strftime("%-m/%-d/%Y"))
    result = covey.analyze(log, method="kmeans", k=6)
    with connect("sqlite") as connection:
        imported = log.cast(pl.String).fill_null("")
        found = run_query(connection, "log", imported, result.model.to_sql("log"))
    assert found.sort("customer_id")["cluster"].equals(result.to_frame()["cluster"])


@pytest.mark.parametrize("name", ["dbscan", "hdbscan", "hierarchical", "density"])
def test_a_model_of_stored_points_is_refused_with_the_reason(name):
    with pytest.raises(covey.CoveyError, match=f"{name}.*nearest of .* stored points"):
        covey.load(MODELS / f"{name}.covey").to_sql("customers")


def test_the_command_prints_the_query_or_names_the_fault(capsys):
    line = ["sql", str(MODELS / "kmeans.covey"), "--table", "crm.customers"]
    main([*line, "--dialect", "PostgreSQL"])
    assert 'FROM "crm"."customers" AS t' in capsys.readouterr().out
    with pytest.raises(SystemExit, match="not 'cobol'"):
        main([*line, "--dialect", "cobol"])

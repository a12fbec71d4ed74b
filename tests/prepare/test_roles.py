import json

import numpy as np
import pytest

from covey import CoveyError
from covey.files.read import load_table
from covey.prepare import prepare_table

N = 300
rng = np.random.default_rng(0)
BASE = {"alpha": rng.normal(size=N), "beta": rng.normal(size=N), "gamma": rng.normal(size=N)}


def between(low, high):
    return rng.integers(low, high + 1, N)


def distinct(low, high):
    return low + rng.choice(high - low, N, replace=False)


LEFT_OUT = [
    *((name, between(1000, 1100)) for name in ["CustomerID", "id_cliente", "Kundennummer", "PLZ"]),
    *(
        (name, between(1, 9))
        for name in ["지역코드", "门店编号", "Código postal", "store_id", "Nr."]
    ),
    *((name, distinct(1, 10**6)) for name in ["userid", "Invoice No", "account number"]),
    *((name, between(1, 7)) for name in ["Region", "payment_type", "label2", "성별", "Month"]),
    *((name, between(2015, 2020)) for name in ["year", "Jahr", "연도", "wave"]),
    ("Jersey Number", between(1, 99)),
    ("childid", np.sort(between(1, 90))),
    *(
        (name, between(10_100, 10_150))
        for name in ["ORDERNUMBER", "postalcode", "orderno", "custid"]
    ),
    *((name, rng.gamma(4, 50, N)) for name in ["survey_weight", "fnlwgt", "Duration (in seconds)"]),
    ("weight", rng.gamma(200, 1 / 200, N)),
    ("LocationLatitude", rng.normal(40, 3, N)),
    ("Progress", np.minimum(between(60, 200), 100)),
    ("age group", between(1, 6)),
    ("Pclass", between(1, 3)),
    ("ts", 1.6e9 + rng.random(N) * 1e6),
    ("epoch_ms", 1_600_000_000_000 + between(0, 10**9)),
    ("Elapsed (s)", np.arange(N) / 2),
    ("Unnamed: 0", np.arange(N)),
    ("sorszám", np.arange(N) + 1),
    ("shuffled", rng.permutation(N)),
    ("with gaps", distinct(0, 4 * N)),
    ("asiakas", distinct(10**9, 2 * 10**9)),
    ("joined", 20200100 + between(1, 28)),
    ("kanava", between(1, 3)),
    ("churned", between(0, 1)),
    ("answer", between(0, 1).astype(bool)),
    ("sparse", np.where(rng.random(N) < 0.1, rng.random(N), np.nan)),
    ("fahrenheit", (BASE["alpha"] * 18 + 32).round()),
    ("alpha (% of target)", BASE["alpha"] + rng.normal(0, 0.15, N)),
    ("opposite", 100 - BASE["beta"]),
    ("div", between(1, 9)),
    ("created", between(43_000, 45_500)),
    ("cust_seg", between(1, 6)),
    ("outlet", rng.choice([101, 102, 103, 201, 202], N)),
    ("Member since", between(40_000, 45_500)),
    ("dob", between(18_000, 36_000)),
]
USED = [
    *((name, between(0, 5)) for name in ["Number of children", "No. of rooms", "num_visits"]),
    *((name, between(1, 3)) for name in ["bedrooms", "family size", "가구원수", "rating"]),
    *((name, between(20, 500)) for name in ["paid", "uric acid", "price index", "NO", "Area"]),
    *((name, between(1940, 2000)) for name in ["Year_Birth", "YearBuilt", "Baujahr"]),
    *((name, rng.gamma(9, 8, N)) for name in ["weight", "wt", "Sample weight (g)", "duration"]),
    ("progress", between(0, 100)),
    ("slope", between(0, 2)),
    ("Paid", distinct(10, 90_000)),
    ("finish time", np.sort(rng.normal(240, 30, N))),
    ("Kidhome", rng.poisson(0.5, N)),
    ("likert", between(1, 5)),
    ("income", np.sort(distinct(20_000, 90_000))),
    ("palkka", distinct(200_000, 900_000)),
    ("gdp", distinct(10**9, 9 * 10**9)),
    ("lines of code", between(10, 5000)),
    ("years at company", between(0, 30)),
    ("sales per day", between(1, 31)),
    ("class size", between(15, 30)),
    ("state tax", between(2, 9)),
    ("correlated", BASE["alpha"] + rng.normal(0, 0.25, N)),
    ("ca", rng.choice(4, N, p=[0.58, 0.22, 0.13, 0.07])),
    ("complaints", between(0, 3)),
    ("nps", between(0, 10)),
    ("csat", between(1, 7)),
    ("ram", rng.choice([128, 256, 512], N)),
    ("cyl", rng.choice([4, 6, 8], N)),
    ("exp", between(0, 15)),
    ("mood", between(1, 6)),
    ("chloride", between(101, 110)),
    ("hPa", between(1001, 1019)),
    *((name, between(35_000, 45_000)) for name in ["Units shipped", "Odometer start", "Past due"]),
    ("enrolled", between(12_000, 30_000)),
]


@pytest.mark.parametrize(("name", "values"), LEFT_OUT, ids=[name for name, _ in LEFT_OUT])
def test_left_out_unless_named(name, values):
    table = load_table({**BASE, name: values})
    prepared = prepare_table(table)
    assert prepared.columns_used == list(BASE)
    assert prepared.decisions[0].subject == name
    assert prepared.decisions[0].reason == prepared.columns_left_out[name]
    assert prepare_table(table, columns=["alpha", name]).columns_used == ["alpha", name]


@pytest.mark.parametrize(("name", "values"), USED, ids=[name for name, _ in USED])
def test_measurements_that_look_like_something_else(name, values):
    assert prepare_table(load_table({name: values, **BASE})).columns_used == [name, *BASE]


def test_flags_do_not_make_a_table_a_questionnaire():
    numbers = {f"x{number}": rng.normal(size=N) for number in range(9)}
    flags = {name: between(0, 1) for name in ("fbs", "exang", "smoker")}
    table = load_table({**numbers, **flags, "thal": between(1, 3)})
    assert prepare_table(table).columns_used == [*numbers]


def test_a_questionnaire_keeps_its_short_scales():
    answers = {f"q{number}": between(1, 4) for number in range(8)}
    assert prepare_table(load_table({"respondent": np.arange(N), **answers})).columns_used == [
        *answers
    ]


def test_ratings_are_no_codes_whatever_their_questions_end_in():
    questions = ["I like the brand", "It suits my type", "I would visit this region"]
    answers = {question: np.where(between(0, 20), between(1, 5), 99) for question in questions}
    prepared = prepare_table(load_table({"What is your gender": between(1, 2), **answers}))
    assert prepared.columns_used == questions
    assert prepared.measurements().max().row(0) == (5, 5, 5)


@pytest.mark.parametrize("code", [-200, -666666666, 9999.9])
def test_a_files_own_code_for_a_gap(code):
    humidity = np.where(between(0, 20), rng.uniform(30, 80, N), code)
    measured = prepare_table(load_table({**BASE, "humidity": humidity})).measurements()
    assert measured["humidity"].null_count() == np.count_nonzero(humidity == code)


def test_99_is_a_value_among_prices_or_ages():
    data = {"price": rng.choice([9, 19, 99], N), "age": np.minimum(between(20, 110), 99)}
    assert prepare_table(load_table(data)).measurements().max().row(0) == (99, 99)


def test_yes_no_columns_are_used_when_there_is_nothing_else():
    flags = {name: between(0, 1) for name in ("milk", "eggs", "tea")}
    assert prepare_table(load_table({"id": np.arange(N), **flags})).columns_used == [*flags]


def test_several_rankings_are_no_ids():
    ranks = {name: rng.permutation(N) + 1 for name in ("wealth", "crime", "lottery")}
    assert prepare_table(load_table({**BASE, **ranks})).columns_used == [*BASE, *ranks]


def test_one_far_row_makes_no_duplicates():
    data = {name: np.append(values, 1e4) for name, values in BASE.items()}
    assert prepare_table(load_table(data)).columns_used == list(BASE)


GRID = np.array([(x, y, z) for x in range(3) for y in range(1, 4) for z in range(20)])


@pytest.mark.parametrize(
    "points",
    [GRID, GRID[:, :2], np.arange(80), np.arange(300).reshape(3, 100).T, distinct(0, 900)],
    ids=["grid", "flat grid", "count", "line", "no ties"],
)
def test_unscaled_coordinates_stay_whole(points):
    values = prepare_table(load_table(points), scale="none").values
    assert np.array_equal(values, points.reshape(len(points), -1))


def test_names_label_the_rows_before_ids_and_the_rest_describe():
    data = {
        "ref": [f"C{1000 + row}" for row in range(N)],
        "shop": ["".join(rng.choice([*"abcdefgh"], 8)) for _ in range(N)],
        "tier": rng.choice(["gold", "tin"], N),
        "opened": [f"{day}/01/2024" for day in between(1, 28)],
        **BASE,
    }
    prepared = prepare_table(load_table(data), describe=["gamma"])
    assert (prepared.label_column, prepared.describing) == ("shop", ["tier", "opened"])
    described = prepared.described()
    assert described.columns == ["tier", "opened", "gamma"]
    assert described["opened"].dt.month().unique().to_list() == [1]


def test_nothing_to_cluster_on():
    with pytest.raises(CoveyError, match=r"no numeric column.*'b': it is constant"):
        prepare_table(load_table({"a": [*"xyzxyz"], "b": [1] * 6}))


def test_the_names_of_genes_are_not_taken_for_ids_or_codes():
    names = [f"G{number}X" for number in range(400)]
    names[100:104] = ["CD4", "ID1", "REG1", "SRC"]
    counts = dict(zip(names, rng.poisson(3, (400, 60)), strict=True))
    assert prepare_table(load_table({"id": np.arange(60), **counts})).columns_used == names


def test_neighbouring_years_are_no_duplicates():
    years = {
        str(year): 50 + 9 * BASE["alpha"] + rng.normal(0, 0.1, N) for year in range(2010, 2020)
    }
    assert prepare_table(load_table(years)).columns_used == [*years]


def test_the_labelled_sets_stay_whole_unscaled(shared):
    for path in shared.glob("labelled/uci_*"):
        table = load_table(path)
        points = table.frame.drop("label").to_numpy()
        assert np.array_equal(prepare_table(table, scale="none").values, points), path.name


def test_the_real_files(shared):
    for name, expected in json.loads((shared / "tables/expected.json").read_bytes()).items():
        prepared = prepare_table(table := load_table(shared / "tables" / name))
        unwanted = {*expected["not_features"], *expected.get("describe_only", [])}
        wanted = {table.frame.columns[place] for place in expected["numeric_positions"].values()}
        assert wanted <= set(prepared.columns_used) <= set(table.frame.columns) - unwanted, name
        totals = len(prepared.set_aside.get("total row", []))
        assert expected["rows"] - totals == expected.get("without_totals", expected)["rows"], name


@pytest.mark.parametrize(
    "names",
    [
        ["Status", "Progress", "Duration (in seconds)", "Finished", "LocationLongitude"],
        ["Collector ID", "Custom Data 1", "Q3_Page Submit", "Q3_Click Count"],
    ],
)
def test_a_survey_tools_own_columns_neither_form_nor_describe_clusters(names):
    prepared = prepare_table(load_table({name: between(0, 500) for name in names} | BASE))
    assert (prepared.columns_used, prepared.described().columns) == ([*BASE], [])


@pytest.mark.parametrize("name", ["id", "Subject", "participant"])
def test_whoever_is_measured_again_and_again_only_describes(name):
    answers = {
        question: rng.choice(["bus", "car", "train"], N) for question in ("to", "from", "at")
    }
    prepared = prepare_table(load_table({name: np.arange(N) % 15, **answers}))
    assert list(prepared.preparation.columns) == list(answers)

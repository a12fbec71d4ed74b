import warnings

import numpy as np
import polars as pl
import pytest

import covey
from covey.files.read import load_table
from covey.prepare import prepare_table
from covey.prepare.feature_info import FeatureInfo
from covey.prepare.ratings import find_scales

N = 240


def prepared(data, **options):
    return prepare_table(load_table(data), **options)


def mixed(numbers, categories, seed=0):
    rng = np.random.default_rng(seed)
    data = {f"size {letter}": rng.normal(size=N) for letter in "abcdefghijklmnopqrst"[:numbers]}
    return data | {f"c{n}": rng.choice(["oak", "elm", "ash"], N) for n in range(categories)}


@pytest.mark.parametrize(
    ("numbers", "categories", "take_part"),
    [
        *[(0, 2, True), (1, 2, True), (3, 3, True), (8, 4, True), (20, 6, True)],
        *[(1, 1, False), (2, 2, False), (4, 3, False), (9, 4, False), (20, 5, False)],
    ],
)
def test_categories_take_part_when_they_are_a_large_part(numbers, categories, take_part):
    data = mixed(numbers, categories)
    result = prepared(data)
    assert result.columns_used == [*data][: numbers + categories * take_part]
    assert result.described().columns == [*data][numbers:]


def test_rare_flags_years_and_known_classes_do_not_tip_the_balance():
    rng = np.random.default_rng(0)
    data = mixed(12, 3) | {f"offer {letter}": rng.random(N) < 0.04 for letter in "abcde"}
    data |= {"year": rng.integers(2015, 2020, N), "class": rng.choice(["p", "q"], N)}
    assert prepared(data).columns_used == [*data][:12]
    assert prepared(dict(list(data.items())[12:])).columns_used == [*data][12:-2]


def test_a_mismatch_costs_as_much_as_two_rows_differ_in_a_number():
    rng = np.random.default_rng(0)
    data = mixed(1, 1) | {"region": rng.integers(1, 6, N), "smoker": rng.choice(["Y", "N"], N)}
    result = prepared(data)
    info, values = FeatureInfo.of(result.preparation), result.values
    assert info.is_indicator.tolist() == [False] + [True] * 9
    for place, name in list(enumerate(info.names))[1:]:
        own = values[:, info.columns == place]
        np.testing.assert_allclose(
            ((own - own[0]) ** 2).sum(axis=1), 2 * (data[name] != data[name][0])
        )


SCALES = [
    "Strongly disagree|Disagree|Neither agree nor disagree|Agree|Strongly agree",
    "STRONGLY DISAGREE|DISAGREE|SOMEWHAT DISAGREE|NEUTRAL|SOMEWHAT AGREE|AGREE|STRONGLY AGREE",
    "strongly_disagree|disagree|agree|strongly_agree",
    "Never|Rarely|Sometimes|Often|Always",
    "Never|Occasionally|Often|Very often",
    "Never|Monthly|Weekly|Daily",
    "Very dissatisfied|Dissatisfied|Neutral|Satisfied|Very satisfied",
    "Not at all satisfied|Not very satisfied|Fairly satisfied|Very satisfied",
    "Very unlikely|Unlikely|Neutral|Likely|Very likely",
    "Not at all useful|Slightly useful|Moderately useful|Very useful|Extremely useful",
    "Not important|Somewhat important|Important|Very important",
    "Very unhappy|Unhappy|Happy|Very happy",
    "Very poor|Poor|Fair|Good|Excellent",
    "Poor|Fair|Good|Very Good|Excellent",
    "Very bad|Bad|Average|Good|Very good",
    "Bad|Good|Better|Best",
    "Very low|Low|Medium|High|Very high",
    "Low risk|Moderate risk|High risk",
    "Small|Medium|Large",
    "Very small|Small|Large|Very large",
    "XS|S|M|L|XL",
    "Very difficult|Difficult|Easy|Very easy",
    "전혀 그렇지 않다|그렇지 않다|보통이다|그렇다|매우 그렇다",
    "전혀 그렇지 않다|별로 그렇지 않다|그런 편이다|매우 그렇다",
    "전혀 아니다|아니다|보통|그렇다|매우 그렇다",
    "매우 불만족|불만족|보통|만족|매우 만족",
    "매우 불만|불만|보통|만족|매우 만족",
    "전혀 동의하지 않음|동의하지 않음|보통|동의함|매우 동의함",
    "전혀 동의하지 않는다|동의하지 않는 편이다|동의하는 편이다|매우 동의한다",
    "전혀 중요하지 않다|중요하지 않다|보통이다|중요하다|매우 중요하다",
    "매우 낮음|낮음|보통|높음|매우 높음",
    "매우 나쁘다|나쁘다|보통이다|좋다|매우 좋다",
    "전혀 없다|거의 없다|가끔|자주|항상",
    "하|중|상",
    "非常不同意|不同意|一般|同意|非常同意",
    "完全不同意|比较不同意|中立|比较同意|完全同意",
    "非常不满意|不太满意|一般|比较满意|非常满意",
    "很不重要|不重要|一般|重要|很重要",
    "完全不符合|不太符合|不确定|比较符合|完全符合",
    "从不|很少|有时|经常|总是",
    "很低|低|中|高|很高",
    "很差|差|一般|好|很好",
    "小|中|大",
]


@pytest.mark.parametrize("scale", SCALES)
def test_worded_scales_are_put_in_order(scale):
    labels = scale.split("|")
    assert find_scales({"q": labels[::-1]})["q"].labels == tuple(labels)


@pytest.mark.parametrize(
    "cells", ["M|F", "S|M", "Red|Green|Blue", "High St|Low Rd|Medium", "Good|Soup", "Yes|No|Fibre"]
)
def test_other_words_have_no_order(cells):
    assert find_scales({"q": cells.split("|")}) == {}


@pytest.mark.parametrize("scale", [SCALES[0], SCALES[2], SCALES[22], SCALES[34], "No|Yes", "否|是"])
@pytest.mark.parametrize("questions", [1, 2, 6])
def test_words_give_exactly_the_matrix_of_their_codes(scale, questions):
    rng, labels = np.random.default_rng(0), scale.split("|")
    places = rng.integers(len(labels) + 1, size=(questions, N))  # the last is "don't know"
    places[1:2][places[1:2] == 1] = 0 if len(labels) > 2 else 1  # a step that nobody chose
    codes = np.where(places < len(labels), places + (len(labels) > 2), np.nan)
    words = np.array([*labels, "Don't know"])[places]
    words[:, ::3] = np.char.upper(words[:, ::3])
    numbers = mixed(2, 0)
    as_words, as_codes = (
        prepared(numbers | {f"q{n}": own for n, own in enumerate(each)}) for each in (words, codes)
    )
    assert as_words.columns_used == as_codes.columns_used
    assert np.array_equal(as_words.values, as_codes.values)
    assert as_words.warnings == []
    shown = as_words.described()["q0"]
    assert [label.lower() for label in shown.dtype.categories] == scale.lower().split("|")
    assert shown.null_count() == np.count_nonzero(places[0] == len(labels))


def test_the_worded_ratings_of_a_real_table(shared):
    table = load_table(shared / "jobs/attrition.csv.gz")
    order = {"Low": 1, "Medium": 2, "High": 3, "Very_High": 4, "No": 0, "Yes": 1}
    names = ["JobSatisfaction", "JobInvolvement", "EnvironmentSatisfaction", "OverTime"]
    coded = table.frame.with_columns(pl.col(names).replace_strict(order))
    assert np.array_equal(prepare_table(table).values, prepared(coded).values)


def test_many_ratings_are_measurements_whatever_they_rate():
    rng = np.random.default_rng(0)
    ratings = {name: rng.integers(1, 5, N) for name in ("brand", "store", "taste", "service")}
    result = prepared(mixed(6, 0) | ratings)
    assert FeatureInfo.of(result.preparation).is_ordinal.tolist() == [False] * 6 + [True] * 4


def test_the_options_of_a_multiple_choice_question():
    ticked = np.random.default_rng(0).random((3, N)) < 0.4
    boxes = {
        f"q{n}": np.where(ticked[n], label, None) for n, label in enumerate(["TV", "Web", "Ad"])
    }
    result = prepared(boxes)
    np.testing.assert_allclose(result.values, ticked.T * np.sqrt(2))
    nobody = load_table({"q0": ["TV"], "q1": [None], "q2": [None]})
    np.testing.assert_allclose(result.preparation.replay(nobody).values, [[np.sqrt(2), 0, 0]])


def test_new_rows_with_unseen_words_are_warned_of_and_filled():
    kind = np.arange(N) % 2
    data = {name: np.array(["oak", "elm"])[kind] for name in ("wood", "leaf")}
    preparation = prepared(data | {"tall": np.array(["Yes", "No"])[kind]}).preparation
    batch = {"wood": ["fir", "elm"], "leaf": ["oak", "elm"], "tall": ["TRUE", "perhaps"]}
    rows = preparation.replay(load_table(batch))
    assert ["'fir'" in rows.warnings[0], "'perhaps'" in rows.warnings[1]] == [True, True]
    np.testing.assert_allclose(rows.values, [[0, 1, 0, 1, np.sqrt(2)], [1, 0, 1, 0, 0]])
    assert not preparation.transform(rows.originals, clip=False)[0, :2].any()


def test_a_rare_step_of_a_rating_weighs_no_more_than_a_mismatch():
    values = prepared(mixed(2, 0) | {"pain": np.r_[2, 2, 2, 3, np.ones(N - 4, int)]}).values[:, 2]
    assert (values[0] - values[-1]) ** 2 == pytest.approx(2)


def test_skewed_ratings_give_one_matrix_in_words_and_coded_from_0():
    codes = np.random.default_rng(0).choice(5, (200, 3), p=[0.6, 0.2, 0.1, 0.05, 0.05])
    answers = np.array(["Never", "Rarely", "Sometimes", "Often", "Always"])[codes]
    coded, worded = (
        prepare_table(load_table(pl.DataFrame(each, ["pain", "cough", "fever"], orient="row")))
        for each in (codes, answers)
    )
    assert np.allclose(coded.values, worded.values)


def test_a_near_duplicate_and_a_mostly_missing_column_still_describe():
    minutes, calls, rare = np.random.default_rng(0).normal(100, 20, (3, 200))
    rare[40:] = np.nan
    table = {"charge": 0.17 * minutes, "minutes": minutes, "calls": calls, "rare": rare}
    prepared = prepare_table(load_table(table))
    assert prepared.columns_used == ["charge", "calls"]
    assert prepared.described().columns == ["minutes", "rare"]


@pytest.mark.parametrize(
    "answers",
    [
        ["1 - Strongly disagree", "2 - Disagree", "3 - Neutral", "4 - Agree", "5 - Strongly agree"],
        ["Never (1)", "Rarely (2)", "Sometimes (3)", "Often (4)", "Always (5)"],
        ["① 전혀 그렇지 않다", "② 그렇지 않다", "③ 보통이다", "④ 그렇다", "⑤ 매우 그렇다"],
        ["A.非常不满意", "B.不满意", "C.一般", "D.满意", "E.非常满意"],
        ["1 Not at all likely", "2", "3", "4", "5 Extremely likely"],
        ["★☆☆☆☆", "★★☆☆☆", "★★★☆☆", "★★★★☆", "★★★★★"],
    ],
)
def test_numbered_answers_are_read_as_their_codes(answers):
    codes = np.random.default_rng(0).integers(5, size=(3, N))
    found = prepared(dict(zip("uvw", np.array(answers)[codes], strict=True)))
    assert np.array_equal(found.measurements().to_numpy().T, codes + 1)


def test_numbers_that_are_no_numbering_make_no_scale():
    orders = ["1 small", "2 small", "1 medium", "1 large"]
    assert find_scales({"order": orders, "region": ["1 - North", "2 - South", "3 - West"]}) == {}


def branches(kinds):
    rng = np.random.default_rng(0)
    return pl.DataFrame({"kind": kinds, "sales": rng.normal(size=len(kinds))})


@pytest.mark.parametrize("spelling", ["RETAIL", "retail", "Retail.", "Ｒｅｔａｉｌ"])
@pytest.mark.parametrize("role", ["columns", "describe"])
def test_another_spelling_of_a_category_changes_nothing(spelling, role):
    kinds = ["Retail", "Online", "Trade"] * 20
    options = {"k": 3, role: ["kind", "sales"] if role == "columns" else ["kind"]}
    clean = covey.analyze(branches(kinds), **options)
    respelled = branches([spelling, *kinds[1:]])
    found = covey.analyze(respelled, **options)
    assert found.summary() == clean.summary()
    with warnings.catch_warnings(action="error"):
        assert clean.assign(respelled).tolist() == clean.labels.tolist()


@pytest.mark.parametrize("kinds", [["AA", "Aa", "aa"], ["AABB", "AaBb", "aabb"]])
def test_letter_case_separates_codes_with_a_warning(kinds):
    with pytest.warns(covey.CoveyWarning, match="count as different categories"):
        assert covey.analyze(branches(kinds * 20), columns=["kind"]).k == 3

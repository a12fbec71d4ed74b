import numpy as np
import polars as pl
import pytest

from covey.analysis.profiles.keywords import find_keywords, names_from_keywords
from tests.topics import LANGUAGES, topic_texts


def words_of(*clusters):
    labels = np.repeat(np.arange(len(clusters)), [len(texts) for texts in clusters])
    texts = pl.Series([text for texts in clusters for text in texts], dtype=pl.String)
    return find_keywords(texts, labels, len(clusters))


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_words_are_whole_words_of_the_topic(language):
    texts, labels = topic_texts(language)
    found = find_keywords(pl.Series(texts), labels, 3, count=5)
    for words, topic in zip(found, LANGUAGES[language][0], strict=True):
        assert len(words) == 5
        assert set(words) <= set(topic)


def test_phrases_replace_their_words_and_other_forms_are_dropped():
    cards = ["my credit card is blocked", "a credit card block", "credit card blocked or block"]
    money = ["top up failed", "how to top up", "did the top up work"]
    first, second = words_of(cards, money)
    assert first[0] == "credit card"
    assert len(first) == 2
    assert second == ["top up"]


def test_contact_details_and_words_of_one_text_never_show():
    details = "ann.lee@example.com, @annlee, 010-1234-5678, AB12345 or https://example.com/annlee"
    texts = [f"Refund {details}", f"A refund to {details}!", *["Refund for Zbigniew"] * 3]
    assert words_of(texts, ["late parcel", "the parcel"]) == [["refund"], ["parcel"]]


def test_noise_missing_texts_and_empty_clusters_have_no_words():
    texts = pl.Series(["red fox", "red hen", None, "", "blue jay", "blue tit"])
    assert find_keywords(texts, np.array([0, 0, 1, 1, -1, -1]), 3) == [["red"], [], []]
    assert words_of([None], [""]) == [[], []]


def test_names_differ():
    assert names_from_keywords([list("abcd"), list("bace"), ["x"], ["x"], []]) == [
        "a, b, c, d",
        "b, a, c, e",
        "x",
        "x (2)",
        "no common words",
    ]

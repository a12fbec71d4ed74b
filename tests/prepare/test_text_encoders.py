import json
import sys
import zlib

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from covey import CoveyError
from covey.analysis.auto.vectors import choose_for_vectors
from covey.prepare import text
from covey.prepare.text import TextEncoder, fit_text_encoder
from covey.prepare.text_terms import looks_like_sentences
from tests.topics import LANGUAGES, topic_texts

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def english():
    texts, _ = topic_texts("English")
    return texts, fit_text_encoder(texts)


def reopened(encoder):
    entry, arrays = encoder.to_saved()
    return TextEncoder.from_saved(json.loads(json.dumps(entry)), arrays)


@pytest.mark.parametrize("language", LANGUAGES)
def test_topics_are_found_from_words_and_new_texts_join_them(language):
    texts, topics = topic_texts(language)
    encoder = fit_text_encoder(texts)
    vectors = encoder.encode(texts)
    assert vectors.dtype == np.float32
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    fit = choose_for_vectors(vectors)
    assert adjusted_rand_score(topics, fit.labels) == 1
    new_texts, _ = topic_texts(language, seed=1)
    assert_array_equal(fit.rule.assign(reopened(encoder).encode(new_texts)), fit.labels)


def test_a_vector_depends_on_neither_the_order_nor_the_other_texts(english, monkeypatch):
    texts, encoder = english
    expected = encoder.encode(texts)
    assert_array_equal(fit_text_encoder(texts[::-1]).encode(texts), expected)
    monkeypatch.setattr(text, "_BATCH_CHARACTERS", 1000)
    assert_array_equal(encoder.encode(texts), expected)


def test_other_forms_of_a_word_are_known_and_unknown_texts_are_zero(english):
    _, encoder = english
    vectors = encoder.encode(["refund", "ＲＥＦＵＮＤＥＤ", "zebra", "the", "", None])
    assert vectors[0] @ vectors[1] > 0.95
    assert not vectors[2:].any()
    assert encoder.encode([]).shape == (0, encoder.size)


def test_personal_details_leave_no_trace_in_the_encoder(english):
    texts, plain = english
    details = " ann.lee@example.com +44 20 7946 0958 900101-1234567 GB29NWBK601613 @annlee"
    encoder = fit_text_encoder([texts[0] + " Zbigniew", *(line + details for line in texts[1:])])
    assert_array_equal(encoder.terms, plain.terms)
    assert zlib.crc32(b"=refund") in encoder.terms


@pytest.mark.parametrize("texts", [[], ["", "!!"], ["apple", "melon", "fig"], ["one text"] * 9])
def test_texts_that_share_no_word_are_refused(texts):
    with pytest.raises(CoveyError, match="hardly a word in common"):
        fit_text_encoder(texts)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("terms", lambda terms: terms[1:]),
        ("terms", lambda terms: terms[::-1]),
        ("terms", lambda terms: terms.astype(np.int64) - 2**32),
        ("vectors", lambda vectors: vectors * np.nan),
        ("vectors", np.ravel),
        ("kind", str.upper),
        ("version", lambda version: version + 1),
    ],
)
def test_a_damaged_encoder_is_refused(english, name, damage):
    entry, arrays = english[1].to_saved()
    part = arrays if name in arrays else entry
    part[name] = damage(part[name])
    with pytest.raises(ValueError, match="text encoder"):
        TextEncoder.from_saved(entry, arrays)


@pytest.mark.parametrize("language", LANGUAGES)
def test_sentences_are_recognised(language):
    assert looks_like_sentences(pl.Series([None, *topic_texts(language)[0]]))


@pytest.mark.parametrize(
    "values",
    [
        ["Neither agree nor disagree", "I do not know at all"] * 50,
        [f"Mary Ann Smith{'e' * number}" for number in range(20)],
        [f"{number} North Main Street, Springfield, Illinois" for number in range(100)],
        [f"CA-2019-{number:06}" for number in range(100)],
        list(range(100)),
        [None, ""],
    ],
)
def test_categories_names_addresses_and_codes_are_not_sentences(values):
    assert not looks_like_sentences(pl.Series(values))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(CoveyError, match="`text` extra"):
        fit_text_encoder(["a"], "any/model")


def test_a_real_model_by_name_and_by_folder(tmp_path):
    library = pytest.importorskip("sentence_transformers", reason="the text extra is not installed")
    texts = ["My parcel has not arrived.", "The package never came.", "I forgot my password.", " "]
    encoder = fit_text_encoder(texts, MODEL)
    vectors = reopened(encoder).encode(texts)
    assert vectors.shape == (4, 384)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2
    assert not vectors[3].any()

    library.SentenceTransformer(MODEL).save(str(tmp_path / "model"))
    local = fit_text_encoder(texts, str(tmp_path / "model"))
    assert_allclose(local.encode(texts), vectors, atol=1e-5)
    with pytest.raises(CoveyError, match="not the one"):
        text.ModelEncoder(local.model, -local.probe).encode(texts)
    (tmp_path / "empty").mkdir()
    with pytest.raises(CoveyError, match="Cannot load the text model"):
        fit_text_encoder(texts, str(tmp_path / "empty"))

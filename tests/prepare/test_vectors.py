import json

import numpy as np
import polars as pl
import pytest

from covey import CoveyError
from covey.files.read import load_table
from covey.prepare import prepare_table
from covey.prepare.feature_info import FeatureInfo
from covey.prepare.saved import from_saved, to_saved
from covey.prepare.vectors import are_embeddings

N = 90
rng = np.random.default_rng(0)
VECTORS = rng.normal(size=(N, 384)).astype(np.float32)
UNIT = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
WORDS = [
    "parcel",
    "refund",
    "late",
    "broken",
    "card",
    "blocked",
    "login",
    "password",
    "invoice",
    "wrong",
]
TEXTS = [f"My {' and the '.join(rng.choice(WORDS, 3))} is a problem" for _ in range(N)]


def prepared(data, **options):
    return prepare_table(load_table(data), **options)


def reloaded(preparation):
    data, arrays = to_saved(preparation)
    return from_saved(json.loads(json.dumps(data)), arrays)


def test_what_looks_like_embeddings():
    assert are_embeddings(VECTORS) and are_embeddings(
        UNIT[:, :40] / np.linalg.norm(UNIT[:, :40], axis=1)[:, None]
    )
    for rows in (
        VECTORS[:, :100],
        np.abs(VECTORS),
        VECTORS.round(),
        VECTORS * np.geomspace(1, 9, 384),
    ):
        assert not are_embeddings(rows)


AGES = {"age": rng.normal(40, 9, N), "review": TEXTS}
FORMS = {
    "array": VECTORS,
    "column": pl.DataFrame({"embedding": VECTORS, **AGES}),
    "block": pl.DataFrame({**AGES, **{f"e{n}": own for n, own in enumerate(VECTORS.T)}}),
}


@pytest.mark.parametrize("form", FORMS)
def test_vectors_are_one_feature_compared_by_direction(form):
    result = prepared(FORMS[form])
    preparation = reloaded(result.preparation)
    assert (len(preparation.features), preparation.metric) == (1, "cosine")
    assert FeatureInfo.of(preparation).is_vector.tolist() == [True] * 384
    assert result.values.dtype == np.float32
    np.testing.assert_allclose(result.values, UNIT, atol=1e-6)
    assert result.described().columns == ([] if form == "array" else ["age"])
    assert result.text_column == (None if form == "array" else "review")
    for batch in (FORMS[form][:3], VECTORS[:3]):
        assert np.array_equal(preparation.replay(load_table(batch)).values, result.values[:3])


def test_missing_and_zero_vectors_are_set_aside():
    lists = pl.DataFrame({"v": [None, [0.0] * 384, *VECTORS[2:].tolist()]})
    damaged = VECTORS.copy()
    damaged[0, 7], damaged[1] = np.nan, 0
    for data in (lists, damaged):
        assert prepared(data).set_aside["no text or vector"].tolist() == [0, 1]


def test_options_on_vectors():
    assert np.array_equal(prepared(FORMS["column"], metric="euclidean").values, VECTORS)
    assert not prepared(VECTORS, scale="standard").preparation.has_vectors
    assert prepared(FORMS["column"], columns=["age"]).columns_used == ["age"]
    with pytest.raises(CoveyError, match="clustered on alone"):
        prepared(FORMS["column"], columns=["embedding", "age"])
    with pytest.raises(CoveyError, match="vectors of 384 numbers"):
        prepared(FORMS["column"]).preparation.replay(
            load_table(pl.DataFrame({"embedding": UNIT[:, :9]}))
        )


def test_sentences_alone_need_no_option_and_new_ones_are_encoded_alike():
    texts = [f"{TEXTS[0]}, write to ann@example.org", None, *TEXTS[2:]]
    result = prepared({"id": np.arange(N), "review": texts})
    assert (result.columns_used, result.text_column) == (["review"], "review")
    assert result.set_aside["no text or vector"].tolist() == [1]
    assert result.texts()[0].endswith("write to [hidden]")
    replayed = reloaded(result.preparation).replay(load_table({"review": texts[2:5]}))
    np.testing.assert_allclose(replayed.values, result.values[1:4], atol=1e-6)


def test_beside_a_number_text_is_suggested_and_then_leaves_it_to_describe():
    assert "--text review" in prepared(AGES).suggestions[0]
    result = prepared(AGES, text="review")
    assert result.preparation.has_vectors and result.described().columns == ["age"]

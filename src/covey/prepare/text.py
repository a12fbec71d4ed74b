"""Turns free text into unit vectors: from its own words, or with a sentence-transformers model."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from scipy.linalg import lu
from scipy.sparse import csr_array, diags_array

from covey.core import progress
from covey.core.arrays import Floats
from covey.core.errors import CoveyError
from covey.core.parameters import user_path
from covey.prepare.text_terms import (
    LONGEST_TEXT,
    character_ngrams,
    is_korean,
    is_unspaced,
    split_words,
)
from covey.prepare.vectors import unit_rows

Saved = tuple[dict[str, Any], dict[str, np.ndarray]]

_WORDS_VERSION = 1  # of the rules that turn a text into terms
_DIMENSIONS = 128
_MOST_TERMS = 16_000
_LEAST_TEXTS = 2  # a term that is in only one text could identify it, and links it to nothing
_MOST_FITTED_TEXTS, _MOST_FITTED_CHARACTERS = 50_000, 5_000_000
_BATCH_CHARACTERS = 2_000_000
_WORD_WEIGHT, _NGRAM_WEIGHT = 0.3, 0.7
_POWER_ITERATIONS = 3
_PROBE = "The parcel arrived two days late."


class TextEncoder(ABC):
    @property
    @abstractmethod
    def size(self) -> int:
        """The length of each vector."""

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> Floats:
        """A float32 row of length 1 for each text, or zeros if nothing in the text is known."""

    @abstractmethod
    def to_saved(self) -> Saved:
        """A JSON object and plain arrays."""

    @staticmethod
    def from_saved(entry: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "TextEncoder":
        """Raises ValueError or KeyError if they are not as `to_saved` wrote them."""
        vectors = np.asarray(arrays["vectors"])
        if vectors.ndim != 2 or not vectors.size or not (np.abs(vectors) <= 1.001).all():
            raise ValueError("the text encoder's vectors are missing or out of range")
        if entry["kind"] == "model" and isinstance(entry["model"], str) and len(vectors) == 1:
            return ModelEncoder(entry["model"], vectors[0].astype(np.float32))
        if entry["kind"] != "words" or entry["version"] != _WORDS_VERSION:
            raise ValueError("the text encoder is of an unknown kind")
        terms = np.asarray(arrays["terms"])
        if terms.shape != vectors.shape[:1] or not (terms[1:] > terms[:-1]).all():
            raise ValueError("the text encoder's terms do not match its vectors")
        if not 0 <= terms[0] <= terms[-1] < 2**32:
            raise ValueError("the text encoder's terms are out of range")
        return WordEncoder(terms.astype(np.uint32), vectors.astype(np.float16))


def fit_text_encoder(texts: Sequence[str], model: str | None = None) -> TextEncoder:
    """`model` is a sentence-transformers model's name or folder. None fetches nothing."""
    return WordEncoder.fit(texts) if model is None else ModelEncoder.open(model)


@dataclass(frozen=True, eq=False)
class WordEncoder(TextEncoder):
    """Latent semantic analysis: TF-IDF of words and character n-grams, then a truncated SVD.

    It holds each term only as a checksum.
    """

    terms: np.ndarray  # (terms,) uint32, ascending
    vectors: Floats  # (terms, size) float16

    @classmethod
    def fit(cls, texts: Sequence[str]) -> "WordEncoder":
        # Ordered by checksum, the sample is random and does not depend on the order of the rows.
        distinct = pl.Series(texts, dtype=pl.String).drop_nulls().unique().sort()
        distinct = distinct.gather(_checksums(distinct).argsort(kind="stable")[:_MOST_FITTED_TEXTS])
        sample = _batches(distinct, _MOST_FITTED_CHARACTERS)[0]
        has_word, has_term, terms = _count_terms(sample)
        counts = has_word @ has_term
        frequencies = np.bincount(counts.indices, minlength=len(terms))
        kept = np.sort(np.argsort(-frequencies, kind="stable")[:_MOST_TERMS])
        kept = kept[frequencies[kept] >= _LEAST_TEXTS]
        if len(kept) < 2:
            raise CoveyError(
                f"The {len(distinct):,} different texts have hardly a word in common, so their "
                "words cannot group them. Try --text-model, which compares meanings."
            )
        idf = np.log1p(len(sample) / frequencies[kept]).astype(np.float32)
        weighted = counts[:, kept] @ diags_array(idf)
        lengths = np.sqrt(weighted.power(2).sum(axis=1))
        unit_rows = diags_array(1 / np.where(lengths > 0, lengths, 1)) @ weighted
        vectors = idf[:, None] * _scaled_components(unit_rows.tocsr())
        return cls(terms[kept], (vectors / np.abs(vectors).max()).astype(np.float16))

    @property
    def size(self) -> int:
        return self.vectors.shape[1]

    def encode(self, texts: Sequence[str]) -> Floats:
        encoded, done = np.zeros((len(texts), self.size), np.float32), 0
        vectors = self.vectors.astype(np.float32)
        for batch in _batches(pl.Series(texts, dtype=pl.String), _BATCH_CHARACTERS):
            has_word, has_term, terms = _count_terms(batch)
            _, found, known = np.intersect1d(terms, self.terms, True, return_indices=True)
            encoded[done : done + len(batch)] = has_word @ (has_term[:, found] @ vectors[known])
            done += len(batch)
        unit_rows(encoded)
        return encoded

    def to_saved(self) -> Saved:
        entry = {"kind": "words", "version": _WORDS_VERSION}
        return entry, {"terms": self.terms, "vectors": self.vectors}


def _batches(texts: pl.Series, characters: int) -> list[pl.Series]:
    """Runs of texts that hold about that many characters each. There is always at least one."""
    lengths = texts.str.len_chars().fill_null(0).clip(1, LONGEST_TEXT).to_numpy()
    ends = np.flatnonzero(np.diff(np.cumsum(lengths, dtype=np.int64) // characters)) + 1
    return [texts[start:stop] for start, stop in zip([0, *ends], [*ends, len(texts)], strict=True)]


def _count_terms(texts: pl.Series) -> tuple[csr_array, csr_array, np.ndarray]:
    """Which words each text has, each word's weights on terms, and the terms' sorted checksums."""
    used = split_words(texts).filter(~pl.col("is_stop")).unique(["row", "word"])
    words = used.select(pl.col("word").unique().sort()).with_row_index("number")
    used = used.join(words, on="word")
    cells = used["row"].to_numpy(), used["number"].to_numpy()
    has_word = csr_array((np.ones(len(used), np.float32), cells), (len(texts), len(words)))
    parts = _terms_of(words)
    distinct = parts["term"].unique().sort()
    terms, numbers = np.unique(_checksums(distinct), return_inverse=True)
    columns = numbers[parts["term"].rank("dense").to_numpy() - 1]
    cells = parts["number"].to_numpy(), columns
    has_term = csr_array((parts["weight"].to_numpy(), cells), (len(words), len(terms)))
    return has_word, has_term, terms


def _terms_of(words: pl.DataFrame) -> pl.DataFrame:
    """Each word's terms and their weights. N-grams match its other forms and misspellings."""
    word = pl.col("word")
    runs, spaced = words.filter(is_unspaced(word)), words.filter(~is_unspaced(word))
    korean = spaced.filter(is_korean(word)).with_columns(word="<" + word)  # endings are particles
    others = spaced.filter(~is_korean(word)).with_columns(word="<" + word + ">")
    shared = _NGRAM_WEIGHT / pl.len().over("number").sqrt()
    weighted = [
        (spaced.with_columns(term="=" + word), pl.lit(_WORD_WEIGHT)),
        (character_ngrams(others, 4), shared),
        (character_ngrams(korean, 2), shared),
        (character_ngrams(runs, 1), pl.lit(_WORD_WEIGHT)),
        (character_ngrams(runs, 2), pl.lit(_WORD_WEIGHT)),
    ]
    return pl.concat(
        terms.with_columns(weight=weight.cast(pl.Float32)).select("number", "term", "weight")
        for terms, weight in weighted
    )


def _checksums(texts: pl.Series) -> np.ndarray:
    return np.fromiter(map(zlib.crc32, texts.cast(pl.Binary).to_list()), np.uint32, len(texts))


def _scaled_components(matrix: csr_array) -> Floats:
    """The leading right singular vectors (terms, size), by randomised subspace iteration.

    Each is multiplied by its singular value, so that what many texts share outweighs what few do.
    """
    width = min(_DIMENSIONS + 10, *matrix.shape)
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], width), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = matrix.T @ lu(matrix @ basis, permute_l=True)[0]
    projected = matrix.T @ np.linalg.qr(matrix @ basis).Q
    _, rotation = np.linalg.eigh(projected.T.astype(np.float64) @ projected)
    return projected @ rotation[:, ::-1][:, :_DIMENSIONS]


@dataclass(frozen=True, eq=False)
class ModelEncoder(TextEncoder):
    """A sentence-transformers model, which is loaded when it is first needed."""

    model: str  # a name on the model hub, or an absolute path
    probe: Floats  # (size,) its vector for a fixed sentence, to notice if the model has changed

    @classmethod
    def open(cls, model: str) -> "ModelEncoder":
        folder = user_path(model)
        model = str(folder.resolve()) if folder.is_dir() else model
        return cls(model, _embed(model, [_PROBE])[0])

    @property
    def size(self) -> int:
        return len(self.probe)

    def encode(self, texts: Sequence[str]) -> Floats:
        probe = _embed(self.model, [_PROBE])[0]
        if probe.shape != self.probe.shape or not probe @ self.probe > 0.99:
            raise CoveyError(
                f"The text model {self.model!r} is not the one that these clusters were made "
                "with. Restore that model, or run the analysis again."
            )
        distinct = dict.fromkeys(text for text in texts if text and text.strip())
        numbers = {text: number for number, text in enumerate(distinct, start=1)}
        encoded = np.zeros((len(numbers) + 1, self.size), np.float32)
        if numbers:
            with progress.stage(f"Encoding {len(numbers):,} texts"):
                encoded[1:] = _embed(self.model, list(numbers))
        return encoded[[numbers.get(text, 0) for text in texts]]

    def to_saved(self) -> Saved:
        return {"kind": "model", "model": self.model}, {"vectors": self.probe[None]}


def _embed(model: str, texts: list[str]) -> Floats:
    vectors = _load(model).encode(texts, show_progress_bar=False).astype(np.float32)
    unit_rows(vectors)
    return vectors


@lru_cache(maxsize=1)
def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise CoveyError(
            f"The text model {model!r} needs sentence-transformers. Install Covey with its `text` "
            'extra: pip install ".[text]"'
        ) from None
    try:
        return SentenceTransformer(model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise CoveyError(
            f"Cannot load the text model {model!r} ({cause:.200}). Give a folder, or a name such "
            "as sentence-transformers/all-MiniLM-L6-v2."
        ) from None

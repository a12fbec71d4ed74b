"""The keywords that distinguish each cluster of texts, and names made of them."""

from collections import Counter

import numpy as np
import polars as pl

from covey.core.arrays import Ints
from covey.prepare.text_terms import (
    STOP_WORDS,
    character_ngrams,
    is_korean,
    is_unspaced,
    split_words,
)

_LEAST_TEXTS = 2  # a word that is in only one text describes no cluster, and may identify a person
_MOST_CHARACTERS, _LEAST_CHARACTERS_PER_TEXT = 1_000_000, 50
_LONGEST_NGRAM = 6
_FRAGMENT_SHARE = 0.7  # an n-gram that is this often inside one longer n-gram is not a whole word
_PHRASE_BONUS = 1.3  # a phrase beats its own words if it accounts for most of their uses
_CANDIDATES_PER_WORD = 8
_NAME_WORDS = 3
_VERB_PARTICLES = ("up", "out", "off", "down")  # shown only after a verb, as in "top up"
_KOREAN_ENDINGS = (
    "(에서는|에서|에게|으로|까지|부터|보다|처럼|이나|이랑|하고|하는|하려고|하면|해서|해요|했어요|"
    "했는데|합니다|했습니다|해주세요|입니다|이에요|[이가은는을를에의도로와과만한할])$"
)


def find_keywords(texts: pl.Series, labels: Ints, k: int, count: int = 8) -> list[list[str]]:
    """Up to `count` words or phrases for each cluster, best first. Negative labels are left out.

    A word scores p log(p / q), where p is the share of the cluster's texts that have it and q the
    share of all texts. That is a class-based TF-IDF.
    """
    rows = pl.DataFrame({"text": texts.cast(pl.String), "cluster": np.asarray(labels, np.int64)})
    rows = rows.filter(pl.col("cluster") >= 0).drop_nulls()
    # Copies of one text are no evidence that its words are shared.
    rows = rows.unique(maintain_order=True).with_row_index("row")
    uses = _terms(rows["text"]).join(rows.select("row", "cluster"), on="row")
    inside = pl.col("uses") / pl.col("size")
    overall = pl.col("uses").sum().over("term") / (len(rows) + 1)
    best = (
        uses.group_by("cluster", "term")
        .agg(pl.col("bonus").first(), uses=pl.len())
        .join(rows.group_by("cluster").len("size"), on="cluster")
        .with_columns(score=pl.col("bonus") * inside * (inside / overall).log())
        .filter(pl.col("uses") >= _LEAST_TEXTS, pl.col("score") > 0)
        .sort(["score", "term"], descending=[True, False])
        .group_by("cluster")
        .agg(pl.col("term").head(_CANDIDATES_PER_WORD * count))
    )
    ranked = dict(best.iter_rows())
    return [_without_repeats(ranked.get(cluster, []), count) for cluster in range(k)]


def names_from_keywords(words: list[list[str]]) -> list[str]:
    """A different name for each cluster, from its keywords. Equal names get more words."""

    def name(cluster: int, length: int) -> str:
        return ", ".join(words[cluster][:length]) or "no common words"

    names = [name(cluster, _NAME_WORDS) for cluster in range(len(words))]
    for length in (_NAME_WORDS + 1, _NAME_WORDS + 2):
        uses = Counter(frozenset(text.split(", ")) for text in names)
        for cluster, text in enumerate(names):
            if uses[frozenset(text.split(", "))] > 1:
                names[cluster] = name(cluster, length)
    seen: Counter[str] = Counter()
    for cluster, text in enumerate(names):
        seen[text] += 1
        names[cluster] = text if seen[text] == 1 else f"{text} ({seen[text]})"
    return names


def _terms(texts: pl.Series) -> pl.DataFrame:
    """The different words and phrases of each text: the columns `row`, `term` and `bonus`."""
    word, following = pl.col("word"), pl.col("word").shift(-1)
    budget = max(_MOST_CHARACTERS // max(len(texts), 1), _LEAST_CHARACTERS_PER_TEXT)
    words = split_words(texts)
    words = words.filter(word.str.len_chars().cum_sum().shift(fill_value=0).over("row") < budget)
    is_short = (word.str.len_chars() == 1) & ~word.is_in(["c", "r"])  # two programming languages
    is_empty = pl.col("is_stop") | word.is_in(_VERB_PARTICLES) | (is_short & ~is_korean(word))
    words = _without_korean_endings(words).with_columns(is_plain=~is_empty & ~is_unspaced(word))
    is_plain = pl.col("is_plain")
    continues = is_plain.shift(-1) | following.is_in(_VERB_PARTICLES)
    starts_phrase = is_plain & continues & (pl.col("row") == pl.col("row").shift(-1))
    phrases = words.with_columns(term=word + " " + following).filter(starts_phrase)
    parts = [
        words.filter(is_plain).select("row", term=word, bonus=1.0),
        phrases.select("row", "term", bonus=_PHRASE_BONUS),
        _unspaced_words(words.filter(is_unspaced(word))).select("row", "term", bonus=1.0),
    ]
    return pl.concat(parts).unique(["row", "term"])


def _without_korean_endings(words: pl.DataFrame) -> pl.DataFrame:
    """Cut a particle or verb ending from a word, if its stem also occurs in another form."""
    word, stem = pl.col("word"), pl.col("stem")
    forms = words.select(word.unique()).filter(is_korean(word))
    forms = forms.with_columns(stem=word.str.replace(_KOREAN_ENDINGS, ""))
    forms = forms.filter(stem.str.len_chars() > 1, pl.len().over("stem") > 1)
    return words.with_columns(word.replace(forms["word"], forms["stem"])).with_columns(
        is_stop=pl.col("is_stop") | word.is_in(sorted(STOP_WORDS))
    )


def _unspaced_words(runs: pl.DataFrame) -> pl.DataFrame:
    """The character n-grams that behave as words: no one character usually continues them."""
    term, uses = pl.col("term"), pl.col("uses")
    sizes = range(2, _LONGEST_NGRAM + 1)
    ngrams = pl.concat(character_ngrams(runs, size).select("row", "term") for size in sizes)
    counts = ngrams.group_by("term").len("uses").filter(uses >= _LEAST_TEXTS)
    shortened = [
        counts.select(part, longer=uses) for part in (term.str.head(-1), term.str.tail(-1))
    ]
    fragments = counts.join(pl.concat(shortened), on="term")
    fragments = fragments.filter(pl.col("longer") >= _FRAGMENT_SHARE * uses)
    return ngrams.join(counts.join(fragments, on="term", how="anti"), on="term", how="semi")


def _without_repeats(terms: list[str], count: int) -> list[str]:
    kept: list[str] = []
    for term in terms:
        if len(kept) == count:
            break
        earlier = " ".join(kept).split()
        words = [word for word in term.split() if word not in _VERB_PARTICLES]
        if not any(_are_alike(word, other) for word in words for other in earlier):
            kept.append(term)
    return kept


def _are_alike(word: str, other: str) -> bool:
    """Whether two words are probably forms of one word, or parts of one phrase."""
    if word[0] >= "\u0e00":  # Thai and the scripts of East Asia, where two characters say much
        return word in other or any(other[at : at + 2] in word for at in range(len(other) - 1 or 1))
    shorter = min(len(word), len(other))
    shared = next((at for at in range(shorter) if word[at] != other[at]), shorter)
    is_plural = other in (word, word + "s") or word == other + "s"
    return is_plural or (shared >= max(4, shorter - 2) and len(word + other) - 2 * shared <= 7)

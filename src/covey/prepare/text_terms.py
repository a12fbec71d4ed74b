"""Splits free text into words, leaving out contact details, numbers and stop words.

Saved text models depend on these rules, so a change to them needs a new version in `text.py`.
"""

import polars as pl

LONGEST_TEXT = 20_000  # characters; the start of a long document shows its topic
_LONGEST_WORD = 30
_TEXTS_CHECKED = 1000
_MOST_CATEGORIES = 30
_SENTENCE_WORDS = 3.5  # on average; a person's name has fewer

# Scripts that are written without spaces.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\p{{L}}\p{{M}}\p{{N}}--[{_UNSPACED}]]"
_WORD = rf"[{_UNSPACED}]+|{_LETTER}+(?:'[a-z]+|\+\+|#)?"
_CONTACT_DETAILS = "|".join(
    [
        rf"(?:{_LETTER}|[._%+'-])*@(?:{_LETTER}|[._-])+",  # e-mail addresses and @handles
        r"(?:https?://|www\.)[!-~]+",
        r"[a-z0-9_-]*[0-9](?:[a-z_-]*[0-9]){3}[a-z0-9_-]*",  # any code with four digits or more
    ]
)

_ENGLISH = """
    a about above after again all also am an and any anyone are as at be because been before being
    below between both but by can cannot could did do does doing done down during each either else
    even ever few for from further get gets getting got had has have having he her here hers him
    his how however i if im in into is it its itself ive just let me might more most much must my
    myself no nor not now of off on once one only onto or other our ours out over own per please
    same shall she should since so some something still such than that the their theirs them then
    there these they this those though through thus to too under until upon us use used using very
    via want was way we were what when where whether which while who whom whose why will with within
    without would yet you your yours cant dont doesnt didnt isnt wasnt wont
"""
_KOREAN = """
    그 이 저 것 수 등 및 더 또 좀 잘 안 못 왜 제 내 때 한 할 를 을 은 는 가 에 의 도 너무 정말 진짜
    아주 매우 많이 그냥 다시 계속 아직 그리고 그런데 근데 그래서 하지만 또는 혹시 어떻게 언제 제가
    저는 나는 내가 우리 이거 그거 이런 그런 있는 없는 하는 하고 해서 있어요 없어요 있나요 있습니다
    없습니다 합니다 입니다 해요 했어요 했는데 하나요 되나요 돼요 같아요 같습니다 싶어요 싶습니다
    주세요 해주세요 있다 없다 한다 했다 위해 대한
"""
# Chinese has no spaces, so these are cut out wherever they stand. None is common inside a word.
_CHINESE = """
    为什么 怎么样 怎么 什么 我们 你们 他们 这个 那个 这些 一个 一下 可以 没有 但是 而且 因为 所以
    如果 已经 还是 就是 非常 比较 请问 觉得 的 了 吗 呢 吧 啊 呀 我 你 他 她 它 很 是 也 这 那
"""
STOP_WORDS = frozenset((_ENGLISH + _KOREAN).split())


def split_words(texts: pl.Series) -> pl.DataFrame:
    """The texts' words in order and in lower case, as the columns `row`, `word` and `is_stop`.

    A run of characters in a script without spaces counts as one word. Whatever is cut out leaves
    a stop word behind, so that the words on either side of it are not adjacent.
    """
    text = pl.col("text").str.slice(0, LONGEST_TEXT).str.normalize("NFKC").str.to_lowercase()
    text = text.str.replace_all("’", "'", literal=True).str.replace_all(_CONTACT_DETAILS, " 0 ")
    text = text.str.replace_all("|".join(_CHINESE.split()), " 0 ")
    word = pl.col("word")
    is_number = word.str.contains(r"^\d(\d|$)")  # but not "3d" or "5g"
    is_too_long = (word.str.len_chars() > _LONGEST_WORD) & ~is_unspaced(word)
    return (
        pl.LazyFrame({"text": texts.cast(pl.String)})
        .select(word=text.str.extract_all(_WORD))
        .with_row_index("row")
        .filter(word.list.len() > 0)
        .explode("word")
        .with_columns(word.str.replace(r"^.*n't$", "not").str.replace(r"'(s|m|d|re|ve|ll)$", ""))
        .with_columns(is_stop=word.is_in(sorted(STOP_WORDS)) | is_number | is_too_long)
        .collect()
    )


def is_unspaced(word: pl.Expr) -> pl.Expr:
    return word.str.contains(f"^[{_UNSPACED}]")


def is_korean(word: pl.Expr) -> pl.Expr:
    return word.str.contains(r"^\p{Hangul}")


def character_ngrams(words: pl.DataFrame, size: int) -> pl.DataFrame:
    """A row for each run of `size` characters in the column `word`, in the new column `term`."""
    length = pl.col("word").str.len_chars().cast(pl.Int64)
    return (
        words.filter(length >= size)
        .with_columns(start=pl.int_ranges(length - size + 1))
        .explode("start")
        .with_columns(term=pl.col("word").str.slice("start", size))
        .drop("start")
    )


def looks_like_sentences(column: pl.Series) -> bool:
    """Whether a column holds free text, rather than categories, names, codes or addresses."""
    if column.dtype != pl.String:
        return False
    present = column.drop_nulls()
    texts = present.gather_every(len(present) // _TEXTS_CHECKED + 1)
    distinct = texts.unique()
    if len(distinct) < max(min(_MOST_CATEGORIES, len(texts) / 2), 2):
        return False
    word = pl.col("word")
    words = split_words(distinct)
    # A Chinese word has about two characters, and a Korean word includes its particles.
    worth = (
        pl.when(is_unspaced(word))
        .then(word.str.len_chars() / 1.5)
        .when(is_korean(word))
        .then(1.3)
        .otherwise(word.str.contains(r"^\D").cast(pl.Float64))
    )
    lengths = words.group_by("row").agg(length=worth.sum())["length"]
    if lengths.sum() < _SENTENCE_WORDS * len(distinct):
        return False
    # An address is long too, but has a house number or a postal code, and no stop words.
    with_stop_words = words.filter(word.is_in(sorted(STOP_WORDS)))["row"].n_unique()
    with_digits = distinct.str.contains(r"\d").sum()
    return bool(with_digits < 0.9 * len(distinct) or with_stop_words > 0.3 * len(distinct))

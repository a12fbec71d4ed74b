"""Reads worded answers, such as "Strongly agree" or "Yes", as the numbers that they stand for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

MAX_LABELS = 24  # with every spelling, and the ways to say "don't know"


@dataclass(frozen=True)
class RatingScale:
    """Codes run from 1 up, but are 0 and 1 for no and yes."""

    codes: Mapping[str, int | None]  # by `normalised` label; None for "don't know" and the like
    labels: tuple[str, ...]  # one for each code, from low to high, as the table spells it

    @property
    def first(self) -> int:
        return min(code for code in self.codes.values() if code is not None)


def normalised(label: str) -> str:
    """Kept this simple so that SQL can do the same."""
    return label.replace("_", " ").strip().lower()


def _scores(*levels: str) -> dict[str, float]:
    return {word: score for score, level in enumerate(levels) for word in level.split("|")}


_YES_NO = _scores(
    "no|n|false|f|nein|non|não|нет|아니오|아니요|없음|없다|否|不是|无|無|没有|いいえ",
    "yes|y|true|t|ja|oui|sí|si|sim|да|예|네|있음|있다|是|有|はい",
)
# These patterns are slow to compile and most tables need none, so that is left to their first use.
_NO_ANSWER = (
    r"(i )?(do ?n.?t|do not) know.*|dk|n ?/? ?a|not applicable|does not apply|not sure|unsure"
    r"|unknown|no (answer|opinion|response)|refused|prefer not to.*|can.?t say|missing|skipped|\?"
    r"|(잘)?(모름|모르겠.*)|해당(사항)?없음|무응답|不知道|不清楚|不适用|不適用|不了解|说不清|拒绝回答"
)
# Survey tools export "1 - Agree", "① Agree", "A. Agree" or "Agree (1)".
_NUMBERING = (
    r"^\s*(?:\(?(?:\d\d?|[A-Ga-g]) ?[-–=:.)、．）]|\d\d? |[①-⑩])\s*(?=\D)|\s*[(\[]\d\d?[)\]]\s*$"
)
_QUALITY = _scores(
    "worst|terrible|awful|최악|极差",
    "very poor|very bad|worse|매우나쁨|매우미흡|很差|非常差",
    "poor|bad|나쁨|미흡|差",
    "below average|较差",
    "fair|ok|okay|acceptable|satisfactory|及格|合格",
    "average|neutral|보통|一般|中|中等",
    "above average|较好",
    "good|좋음|양호|好|良|良好",
    "better",
    "very good|great|매우좋음|우수|很好|非常好",
    "excellent|매우우수|최우수|优|优秀|极好",
    "outstanding|exceptional|best|최고",
)
# Scales whose steps are words of their own.
_LISTED = (
    _scores(
        "never|non|none|none of the time|전혀|전혀없다|전혀없음|전혀안함|안함|없음"
        "|从不|从未|从来不|從不",
        "almost never|hardly ever|very rarely|거의없다|거의없음|거의안함|几乎不|几乎没有|极少",
        "rarely|seldom|rare|infrequently|드물게|별로|很少|较少",
        "occasionally|occasional|once in a while|가끔|偶尔|偶爾",
        "sometimes|some of the time|때때로|보통|有时|有时候|有時|一般",
        "about half the time|fairly often|종종",
        "often|frequently|frequent|regularly|자주|经常|常常|时常|經常",
        "usually|most of the time|very often|very frequently|매우자주|대부분|通常|频繁|非常频繁",
        "almost always|nearly always|거의항상|几乎总是",
        "always|all the time|all of the time|항상|언제나|늘|总是|一直|總是|始终",
    ),
    _scores(
        "never|전혀없음|从不",
        "yearly|annually|once a year|매년|每年",
        "rarely|less often|less than monthly|less than once a month|a few times a year|quarterly",
        "monthly|once a month|매월|매달|每月",
        "a few times a month|several times a month|fortnightly",
        "weekly|once a week|매주|每周",
        "a few times a week|several times a week",
        "daily|every day|once a day|매일|每天",
        "several times a day",
    ),
    _QUALITY,
    _scores(*(f"{'★' * n}|{'★' * n + '☆' * (5 - n)}|{'⭐' * n}" for n in range(1, 6))),
    _scores(
        "xxs", "xs|tiny|extra small", "s|small", "m|medium", "l|large", "xl|extra large", "xxl"
    ),
    _scores("하|소|下", "중하|中下", "중|中", "중상|中上", "상|대|上"),
    _scores(
        "none|absent|없음|无",
        "minimal",
        "mild|경증|轻度",
        "moderate|중등도|中度",
        "severe|중증|重度",
    ),
    _scores(
        "not at all|none|none at all",
        "very little|not much",
        "a little|a little bit|slightly",
        "some|somewhat",
        "moderately|a moderate amount",
        "quite a bit|quite a lot",
        "a lot|much|very",
        "very much|a great deal",
        "extremely",
    ),
    _scores(
        "definitely not|definitely no",
        "probably not|probably no",
        "maybe|possibly|might or might not|undecided",
        "probably|probably yes",
        "definitely|definitely yes",
    ),
    _scores(
        "primary|elementary|초졸|小学",
        "middle school|중졸|初中",
        "secondary|high school|below college|고졸|高中",
        "some college|college|전문대졸|大专",
        "bachelor|bachelors|bachelor's|tertiary|대졸|학사|本科",
        "master|masters|master's|석사|硕士",
        "doctor|doctorate|phd|박사|博士",
    ),
)

# The other scales are made of an intensity, perhaps a negation, and a word with two poles.
# Each pattern is tried in turn, and the first that matches is cut out of the label.
_NEUTRAL = (
    r"neutral|neither\b.*|undecided|uncertain|indifferent|medium|moderate|average|mid|middle|normal"
    r"|(about the )?same|no change|so so|보통.*|중간|중립.*|그저그렇다|반반|.*도.*도(않|아니).*"
    r"|一般|中立|中等?|中性|普通|不确定|无所谓|既不.*"
)
_INTENSITIES = (
    (r"^not (very|too|so|really) |^별로|^그다지|^不太|^不是很|^不怎么|^不大(?=.)", -1.5),
    (r"\b(at all|extremely|completely|totally|entirely|absolutely|very strongly|fully)\b", 5),
    (r"^(전혀|극히|완전히?|전적으로|完全|极其|极|根本|一点也|一点都)", 5),
    (r"\b(very much|very|strongly|highly|much|extra|definitely)\b", 4),
    (r"^(매우|아주|정말|적극|非常|十分|特别|强烈)", 4),
    (r"^很", 3.5),
    (r"\b(quite|mostly)\b|^(대체로|꽤)", 2.8),
    (r"\b(moderately|fairly|rather)\b|^(比较|比較|较|偏)|편이?[다임]?$", 2.5),
    (r"\b(somewhat|tend to|partly|partially)\b|^(다소|어느정도|基本|部分)", 2),
    (r"\b(slightly|a little|a bit|mildly)\b|^(약간|조금|有点|有些|稍微)", 1),
)
_PLAIN_INTENSITY = 3
_NEGATION = r"^(not|do not|don't) |^[불비안不没]|않.*|아니[다오]?$|아님|못.*"
_NEGATING_PREFIXES = ("un", "dis", "in", "im", "ir")
_POLES = (
    (
        "disagree|oppose|반대.*|反对|反對",
        "agree|support|favou?r|동의.*|찬성.*|同意|赞同|赞成|认同|支持",
    ),
    ("(dis|un)satisfied", "satisfied|만|만족.*|满意|滿意"),
    ("unlikely", "likely|可能|有可能|愿意"),
    ("unimportant", "important|중요.*|重要"),
    ("low|lower|낮.*|低", "high|higher|높.*|高"),
    ("small|작.*|小", "large|big|크.*|큰|큼|大"),
    ("poor|bad|worse|나[쁘쁜쁨].*|差", "good|better|좋.*|好"),
    ("difficult|hard|어[렵려].*|难|困难", "easy|쉽.*|쉬.*|容易"),
    ("negative|부정.*", "positive|긍정.*"),
    ("untrue|false|아닌", "true|그[렇런].*|符合"),
    ("적[다은음]|少", "많.*|多"),
)
_CJK = r"[가-힣一-鿿]"


def find_scales(columns: Mapping[str, Iterable[str]]) -> dict[str, RatingScale]:
    """The scale of each column, given its different cells, that holds only worded answers.

    Columns on one scale share their codes, so a step that nobody chose in one still has its place.
    """
    found = {name: scored for name, cells in columns.items() if (scored := _scored(sorted(cells)))}
    pools: list[tuple[object, dict[float, str]]] = []
    pool_of = {}
    for name in sorted(found, key=lambda name: (-len(found[name][1]), name)):
        family, scores = found[name]
        steps = {score: cell for cell, score in reversed(scores.items()) if score is not None}
        alike = (pool for kind, pool in pools if kind == family and len(pool.keys() & steps) > 1)
        if (pool := next(alike, None)) is None:
            pools.append((family, pool := {}))
        pool |= steps | pool
        pool_of[name] = pool
    return {name: _as_scale(*found[name], pool_of[name]) for name in found}


def checkbox_scale(label: str) -> RatingScale:
    """For an option of a multiple-choice question, which holds its label or is left blank."""
    return RatingScale({"": 0, normalised(label): 1}, ("(blank)", label))


def _as_scale(
    family: object, scores: dict[str, float | None], pool: dict[float, str]
) -> RatingScale:
    steps = sorted(pool)
    first = 0 if family == "yes/no" else 1
    code_of = {score: code for code, score in enumerate(steps, first)}
    codes: dict[str, int | None] = {normalised(pool[score]): code_of[score] for score in steps}
    if family == "yes/no":  # new rows may spell them another way
        codes = {"no": 0, "false": 0, "0": 0, "yes": 1, "true": 1, "1": 1} | codes
    codes |= {normalised(c): None if s is None else code_of[s] for c, s in scores.items()}
    return RatingScale(codes, tuple(pool[score] for score in steps))


def _scored(cells: list[str]) -> tuple[object, dict[str, float | None]] | None:
    """What kind of scale the cells belong to, and a score for each that gives their order."""
    plain = {cell: _plain(re.sub(_NUMBERING, "", cell)) for cell in cells}
    if len(set(plain.values())) < len(set(map(_plain, cells))):  # as in "1 large" and "2 large"
        plain = {cell: _plain(cell) for cell in cells}
    answers = {cell: label for cell, label in plain.items() if not re.fullmatch(_NO_ANSWER, label)}
    labels = list(answers.values())
    # "High risk" and "Low risk" are ordered by what is left without the word that they share.
    shared = set.intersection(*(set(label.split()) for label in labels)) if labels else set()
    shortened = [" ".join(word for word in label.split() if word not in shared) for label in labels]
    if found := _family_and_scores(labels) or _family_and_scores(shortened):
        return found[0], dict.fromkeys(cells) | dict(zip(answers, found[1], strict=True))
    return None


def _family_and_scores(labels: list[str]) -> tuple[object, list[float]] | None:
    for family, listed in [("yes/no", _YES_NO), *enumerate(_LISTED)]:
        steps = {listed[label] for label in labels} if set(labels) <= listed.keys() else set()
        # Two such words, as S and M or None and Daily, are as likely to be mere categories.
        if len(steps) > (1 if listed is _YES_NO or listed is _QUALITY else 2):
            return family, [listed[label] for label in labels]
    parsed = [_parse(label) for label in labels]
    stems = {stem for stem, _ in parsed if stem is not None}
    for negated in [stem for stem in stems if isinstance(stem, str)]:
        for stem in stems & {negated.removeprefix(p) for p in _NEGATING_PREFIXES} - {negated}:
            parsed = [(stem, -score) if own == negated else (own, score) for own, score in parsed]
    stems, scores = {stem for stem, _ in parsed if stem is not None}, [score for _, score in parsed]
    if len(stems) != 1 or "" in stems:
        return None
    is_known = not isinstance(stem := stems.pop(), str)
    return (("poles", stem), scores) if len(set(scores)) > (1 if is_known else 2) else None


@lru_cache(maxsize=2**12)
def _plain(cell: str) -> str:
    words = re.sub(r"[-_]", " ", cell.lower().replace("’", "'")).rstrip(".。").split()
    return ("" if re.search(_CJK, cell) else " ").join(words)


@lru_cache(maxsize=2**12)
def _parse(label: str) -> tuple[int | str | None, float]:
    """What the label rates, as a position in _POLES or else as a word; and its score."""
    if re.fullmatch(_NEUTRAL, label):
        return None, 0
    score: float = _PLAIN_INTENSITY
    for pattern, intensity in _INTENSITIES:
        if re.search(pattern, label):
            label, score = " ".join(re.sub(pattern, "", label, count=1).split()), intensity
            break
    label = re.sub("편이?[다임]?$", "", label)
    if re.search(_NEGATION, label):
        label, score = re.sub(_NEGATION, "", label, count=1) or "그렇다", -abs(score)
    for index, (low, high) in enumerate(_POLES):
        if re.fullmatch(low, label) or re.fullmatch(high, label):
            return index, -score if re.fullmatch(low, label) else score
    return label, score

"""Recognises the columns that a survey tool adds to the answers."""

import re

import numpy as np
import polars as pl

from covey.core.arrays import Floats

# Names are compared in lower case, with nothing but their letters and digits.
_SURELY_BOOKKEEPING = re.compile(
    r"durationinseconds|location(latitude|longitude|accuracy)|recordeddate|distributionchannel"
    r"|userlanguage|recipient(first|last)name|externalreference|externaldatareference"
    r"|q(recaptcha|relevantid|totalduration|ballotbox|duplicaterespondent|unanswered|straightlin).*"
    r"|.+(firstclick|lastclick|pagesubmit)|collectorid|customdata\d*|lastmodifiedtime"
    r"|submitdate|lastpage|startlanguage|interviewtime|submissiontime|validationstatus"
)
# These are ordinary names too, unless one of the above stands beside them.
_OFTEN_BOOKKEEPING = re.compile(
    r"progress|status|finished|responsetype|(start|end|completion)(date|time)|duration|seed"
    r"|datestamp|.+clickcount|(first|last)name"
)
_SURVEY_WEIGHT = re.compile(
    r"(survey|sample|sampling|design|respondent|case|rak(e|ed|ing)|poststrat\w*|population"
    r"|frequency|household|person|analysis|pop|hh|svy)(weights?|wgt|wt)\d*"
    r"|[pdf]weight|fnlwgt|perwt|pspwght|anweight|wtss(all|nr)?|.*가중치|(抽样|样本)?权[重数]"
)
_WEIGHT = re.compile(r"(final)?(weights?|wgt|wt)(final)?\d*")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]")


def bookkeeping_columns(sample: pl.DataFrame) -> list[str]:
    """Those in which Qualtrics, SurveyMonkey, Forms and the like record how an answer came in."""
    names = {name: _squeezed(name) for name in sample.columns}
    found = [name for name, own in names.items() if _SURELY_BOOKKEEPING.fullmatch(own)]
    if found or {"starttime", "completiontime"} <= set(names.values()):
        return found + [name for name, own in names.items() if _OFTEN_BOOKKEEPING.fullmatch(own)]
    progress = (sample[name] for name, own in names.items() if own == "progress")
    return [c.name for c in progress if c.dtype.is_numeric() and c.median() == c.max() == 100]


def is_weight_name(name: str, values: Floats) -> bool:
    """A bare "weight" is a survey's only if it averages 1, as such weights are made to."""
    own = _squeezed(name)
    if _SURVEY_WEIGHT.fullmatch(own):
        return True
    return bool(_WEIGHT.fullmatch(own) and values.min() >= 0 and abs(np.mean(values) - 1) < 0.02)


def _squeezed(name: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", name.lower())

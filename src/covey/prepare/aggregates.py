"""Finds rows such as "World" and "High income", which statistics list among the countries."""

import numpy as np
import polars as pl

from covey.core.arrays import Mask
from covey.files.table import text_columns

_MIN_COUNTRIES = 3
_PROBED_ROWS = 2000

# Enough to recognise a column of countries. The rest need not be known.
_COUNTRIES = """
    afghanistan, albania, algeria, angola, argentina, australia, austria, bangladesh, belgium,
    bolivia, brazil, bulgaria, cambodia, cameroon, canada, chad, chile, china, colombia, croatia,
    cuba, czechia, denmark, ecuador, egypt, estonia, ethiopia, finland, france, germany, ghana,
    greece, haiti, hungary, iceland, india, indonesia, iran, iraq, ireland, israel, italy, japan,
    kazakhstan, kenya, latvia, lithuania, malaysia, mali, mexico, morocco, mozambique, nepal,
    netherlands, new zealand, niger, nigeria, norway, pakistan, peru, philippines, poland, portugal,
    romania, russia, rwanda, saudi arabia, senegal, singapore, slovenia, south africa, south korea,
    spain, sri lanka, sudan, sweden, switzerland, tanzania, thailand, tunisia, turkey, uganda,
    ukraine, united kingdom, united states, uruguay, vietnam, zambia, zimbabwe,
    afg, arg, aus, bra, chn, deu, egy, esp, fra, gbr, idn, ind, ita, jpn, ken, kor, mex, nga, usa,
    deutschland, frankreich, italien, spanien, allemagne, espagne, alemania, francia, italia,
    한국, 대한민국, 미국, 일본, 중국, 독일, 프랑스, 영국, 인도, 캐나다, 브라질, 베트남, 이탈리아,
    中国, 美国, 日本, 韩国, 德国, 法国, 英国, 印度, 加拿大, 巴西, 越南, 意大利, 俄罗斯
"""
_AGGREGATE = (
    r"(?i)(?-u:\b)(?:world|global|income|countries|economies|regions|members|small states|dividend"
    r"|developed|developing|fragile|excluding|excl|aggregates?|euro ?(?:area|zone)|european union"
    r"|african union|oecd|opec|asean|brics|g ?(?:7|8|20)|e[ua][ -]?[0-9]{2}|efta|ida|ibrd|hipc"
    r"|africa|americas?|asia|europe|eurasia|oceania|caribbean|pacific|mediterranean|middle east"
    r"|melanesia|polynesia|australia ?(?:and|&|/) ?new zealand|not classified"
    r"|international (?:transport|aviation|shipping))(?-u:\b)"
    r"|^(?:eu|cis|wld|hic|lic|mic|lmc|umc|lmy|euu|emu|oed|arb|eas|eap|ecs|eca|lcn|lac|mea|mna|nac"
    r"|sas|ssf|ssa|ldc|hpc|afe|afw|owid_wrl|welt|monde|mundo|europa)$|^eu27"
    r"|세계|소득|유럽|유로|^(?:동|서|남|동남|중앙)?아시아$|^아프리카$|[북남]아메리카|오세아니아"
    r"|世界|全球|收入|欧盟|欧元区|[亚欧非美洋]洲|经合组织"
)
# Countries and territories that hold one of those words.
_NO_AGGREGATE = (
    r"(?i)^(?:(?:rep\S* of )?south africa|united states of america|caribbean netherlands"
    r"|french polynesia|.*\((?:part of|excl\S*) .*(?:kosovo|tai|hong|sar).*\))$"
)


def find_country_column(frame: pl.DataFrame) -> str | None:
    """The column of a table of statistics by country, with a row for each, or for each year.

    In a log of sales, a country of "Europe" is only a vague entry. There, some countries have far
    more rows than others.
    """
    countries = [" ".join(name.split()) for name in _COUNTRIES.split(",")]
    found = {}
    for column in text_columns(frame):
        probe = column.gather_every(len(column) // _PROBED_ROWS + 1).drop_nulls().unique()
        known = int(probe.str.to_lowercase().is_in(countries).sum())
        if known >= max(_MIN_COUNTRIES, len(probe) / 25):
            counts = column.drop_nulls().unique_counts().to_numpy()
            if 2 * np.median(counts) >= np.quantile(counts, 0.9):
                found[column.name] = known
    return max(found, key=found.__getitem__, default=None)


def aggregate_rows(countries: pl.Series) -> Mask:
    cells = countries.cast(pl.String)
    names = cells.drop_nulls().unique()
    names = names.filter(names.str.contains(_AGGREGATE) & ~names.str.contains(_NO_AGGREGATE))
    return cells.is_in(names.to_list()).fill_null(False).to_numpy()

"""The words by which people name IDs, codes, totals and notes, in the commoner languages."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+|#")
# Names in one case hide their words, as ORDERNUMBER, postalcode and custid do.
_RUN_TOGETHER = re.compile(
    r"([a-z]{3,})(number|code)|(order|invoice|cust|customer|client|user|member|patient|subject"
    r"|student|emp|employee|product|item|store|shop|account|ticket|case|record|session|household"
    r"|transaction|respondent|person|serial|phone|card)(id|no|nr|num|key)"
)
_DIGITS = re.compile(r"\d+")
_BRACKETED = re.compile(r"[(\[][^()\[\]]*[)\]]")


@lru_cache(maxsize=2**12)
def tokens(name: str) -> tuple[str, ...]:
    """The words of a name, in lower case and without accents: "CódigoZIP" is codigo, zip."""
    found = (token.lower() for token in _TOKEN.findall(_unaccented(name)))
    return tuple(word for token in found for word in _split_run_together(token))


def _split_run_together(token: str) -> tuple[str, ...]:
    match = _RUN_TOGETHER.fullmatch(token)
    return tuple(filter(None, match.groups())) if match else (token,)


def _unaccented(text: str) -> str:
    if text.isascii():
        return text
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return unicodedata.normalize("NFC", "".join(letters))


class Words:
    """A set of words. One that starts with a hyphen also matches at the end of a compound."""

    def __init__(self, words: str) -> None:
        listed = _unaccented(words).split()
        self._whole = {word for word in listed if word[0] != "-"}
        self._endings = tuple(word[1:] for word in listed if word[0] == "-")

    def __contains__(self, token: str) -> bool:
        return token in self._whole or token.endswith(self._endings)

    def occur_in(self, name: str) -> bool:
        return any(token in self for token in tokens(name))

    def equal(self, name: str) -> bool:
        """Whether the whole name is one of these words."""
        return len(tokens(name)) == 1 and self.start(name)

    def start(self, name: str) -> bool:
        return any(token in self for token in tokens(name)[:1])

    def end(self, name: str) -> bool:
        """Whether the last word is one of these, brackets and numbering apart."""
        words = [token for token in tokens(_BRACKETED.sub("", name)) if not token.isdigit()]
        return any(token in self for token in words[-1:])


# These mark an identifier whatever its values are.
ID = Words("""
    id uid uuid guid code cod codigo codice kod kode cd zip zipcode -postcode postal plz cep pincode
    tract bib codgeo cpro cmun fips geoid ags insee ibge isbn ean upc sku ssn cpf cnpj siret phone
    telephone tel telefon telefono telefone fax nr rownames rowid -kennziffer -schlussel -nummer
    identifier identifiant matricule matricula код инн -번호 -코드 -아이디 학번 사번 -연번 순번
    -编号 -代码 -编码 -序号 -学号 -工号 -号码 -账号 -卡号 邮编 -电话 -編號 -代碼 -番号 -コード
""")
ID_PREFIX = Words("id cod codigo codice code kod kode cd zip postal cep cpf cnpj код")
# As a whole name, in the singular.
ENTITY = Words("""
    customer client user member patient subject participant respondent student employee firm company
    product school station store shop jersey shirt flight acct room seat kunde cliente usuario
    paciente клиент
""")
NUMBER = Words("no num number #")
_NUMBERED = Words("order invoice cust emp item account ticket case record transaction serial")
# These mark an identifier only where the values are nearly all different.
SERIAL = Words("""
    no num number numero nro # key ref serial seq row rank ranking rang -id -nr -code unnamed idx
    obs account acct invoice номер -순위 -排名 -名次 -号 -順位
""")
MEASURE = Words("""
    family household dependents age count counts total sum amount amt qty quantity size price cost
    income salary sales revenue spend spending profit balance score rating rate level weight height
    length width depth distance duration days hours minutes months years population pop gdp value
    volume visits orders children kids rooms -rooms persons people members cylinders doors floors
    stars satisfaction frequency tax fee recency tenure per of avg mean percent pct temperature temp
    pain severity aid bid paid unpaid prepaid acid lipid fluid liquid solid covid
    x y z alter -anzahl -preis -umsatz -einkommen -einwohner -wert kinder nombre nb prix revenu
    montant edad precio ingreso ingresos cantidad poblacion hijos idade preco renda valor quantidade
    eta возраст цена доход количество сумма -수 -량 -액 -가격 -나이 -연령 -소득 -매출 -인구 -도 -数
    -量 -额 -額 -价格 -年龄 -收入 -人口 -分 -度 -年齢 -価格
""")
YEAR = Words(
    "year yr fy -jahr annee ano anno jaar rok ar yil tahun год -연도 -년도 년 -年份 -年度 年"
)
EVENT = Words("""
    joined created updated modified signup signed registered enrolled hired opened closed ordered
    shipped delivered start started end ended due since dob born birthday dt
""")
CLOCK = Words("t ts time timestamp datetime epoch unix elapsed zeit temps tiempo -시간 -时间 時刻")
DURATION = Words("""
    duration elapsed length lap pace split runtime spent taken total avg average mean wait waiting
    handle hold talk sleep chip gun official net race run swim bike played minutes mins hours mp toi
    -dauer -laufzeit duree duracion duracao durata длительность -소요시간 -기록 -时长 -用时 -時長
    -所要時間
""")
LATITUDE = Words("lat latitude latitud latitudine breitengrad широта -위도 -纬度 -緯度")
LONGITUDE = Words(
    "lon lng long longitude longitud longitudine langengrad долгота -경도 -经度 -経度"
)


def is_id_name(name: str) -> bool:
    """Whether it is like `customer_id`, `Store` or `Jersey Number`, and not `lines of code`."""
    if "of" in tokens(name):
        return False
    is_numbered = ENTITY.start(name) or _NUMBERED.start(name)
    numbers_entity = len(tokens(name)) == 2 and is_numbered and NUMBER.end(name)
    is_prefixed = ID_PREFIX.start(name) and not MEASURE.occur_in(name)
    return ID.end(name) or ENTITY.equal(name) or numbers_entity or is_prefixed


def is_place_name(name: str) -> bool:
    return LATITUDE.occur_in(name) or LONGITUDE.occur_in(name)


def numbered_series(names: Iterable[str]) -> list[list[str]]:
    """The names grouped where they differ only in their digits, as h00 and h01 do."""
    series: dict[str, list[str]] = {}
    for name in names:
        series.setdefault(_DIGITS.sub("0", name), []).append(name)
    return list(series.values())


# The patterns below are for Polars, and are matched against whole cells.
_TOTAL = (
    r"(?:grand |sub[- ]?|sous-|zwischen|end)?(?:totals?|totale|totaal|totalt|total g[eé]n[eé]ral"
    r"|total geral|sum|summe|suma|soma|summa|gesamt(?:summe|ergebnis)?|insgesamt|zusammen|ensemble"
    r"|razem|ogółem|celkem|összesen|yhteensä|toplam|jumlah|итого?|всего|разом)"
)
_TOTAL_CJK = r"[합총소누]\s*계|총\s*합계?|전\s*[체국]|[合总小總総共]\s*[计計]|全\s*[国國体]|汇总"
TOTAL_LABEL = rf"(?i)^[\s*(\[<]*(?:{_TOTAL}|{_TOTAL_CJK}|계|計)[\s*:)\]>]*$"
TOTAL_MENTION = rf"(?i)(?:^|[\s(_-]){_TOTAL}(?:$|[\s:,)_])|{_TOTAL_CJK}|(?:^|\s)[계計]\s*$"
NOTE_START = (
    r"(?i)^(?:#(?:\s|#|$|[a-z]+\s)|[*※©†]|//|sep=|\(?[0-9a-z]\)\s|[0-9]/\s|[¹²³]"
    r"|(?:data )?(?:sources?|notes?|footnotes?|quellen?|stand|hinweis|fuentes?|notas?|fonte"
    r"|источник|출처|자료|주|단위|비고|注|(?:数据|资料)?来源|单位|备注|出典|資料)\s*[:：)])"
)

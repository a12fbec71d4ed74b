"""Keeps contact details, personal ID numbers and excluded columns out of what is sent on."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from covey.files.words import Words, tokens

MASK = "[hidden]"
_PROBED_VALUES = 200
_LONGEST_ADDRESS = 100  # bytes
_COMMON = 5  # rows

_STREETS = "St|Rd|Ave|Lane|Ln|Drive|Dr|Blvd|Way|Court|Ct|Place|Pl|Terrace|Highway|Hwy|Square|Close"
# In these patterns for Polars, <> is the edge of a run of ASCII letters and digits.
_UNMISTAKABLE = (
    r"[A-Za-z0-9._%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}",
    r"\+[0-9]{1,3}[ .-]?\(?[0-9](?:[ ()-]{0,2}[0-9]){6,13}",  # an international phone number
    r"\([0-9]{2,4}\) ?[0-9]{3,5}[ -]?[0-9]{4}<>",
    r"<>[0-9]{3}-[0-9]{2}-[0-9]{4}<>",  # a social security number of the United States
    r"<>[0-9]{6}-[1-8][0-9*]{6}",  # a resident registration number of Korea
    r"<>[0-9]{6}(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]{4}[0-9Xx]<>",  # an identity number of China
    r"<>[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}<>",  # a CPF of Brazil
)
# Product codes and titles look like these now and then, so one cell says nothing of its column.
_LIKELY = (
    r"<>(?:[0-9][ -])?[0-9]{3}[ .-][0-9]{3,4}[ .-][0-9]{4}(?: ?x[0-9]+)?<>",  # phone numbers
    r"<>0[1-9](?:[ -]?[0-9]){7,10}<>|<>0[1-9](?:\.[0-9]{2}){4}<>|<>1[3-9][0-9]{9}<>",
    r"<>[0-9]{4}(?:[ -][0-9*Xx]{4,6}){1,3}[ -][0-9]{4,5}<>",  # a payment card, or Aadhaar
    r"<>[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4})(?: ?[0-9]{4}){1,6}(?: ?[A-Z0-9]{1,4}){1,3}<>",  # an IBAN
    r"<>[A-Z]{2}(?: ?[0-9]{2}){3} ?[A-D]<>|<>[0-9]{8}[A-Z]<>",  # ID numbers of Britain and Spain
    r"<>(?:[0-9]{1,3}\.){3}[0-9]{1,3}<>",  # IP and MAC addresses
    r"<>(?i-u:(?:[0-9a-f]{1,4}:){4,7}[0-9a-f]{1,4}|(?:[0-9a-f]{1,4}:){2,6}(?::[0-9a-f]{1,4})+)<>",
    rf"<>[0-9]{{1,5}}[A-Za-z]?,? (?:[A-Z0-9][A-Za-z0-9.']* ){{1,4}}(?:{_STREETS})<>",
    r"(?i)<>[0-9]{1,5}[a-z]?,? (?:(?:[a-z0-9.']+ ){1,3}(?:street|road|avenue|boulevard)<>|rue .*)",
    r"(?i)[^ ]*(?:stra(?:ß|ss)e|str\.|gasse|platz|weg|straat) [0-9]+|<>p\.? ?o\.? box [0-9]+",
    r"<>(?:Calle|Avenida|Rua|Via) [^0-9]{3,30}[0-9]+",
    r"[가-힣0-9]+[로길] [0-9]+(?:-[0-9]+)?<>|[一-鿿]*[路街道巷][0-9]+[号號]",
)
_LONG_NUMBER = r"(^|[^0-9.,])[0-9]{9,19}<>"  # the only group, which keeps the character before it


def _any_of(*patterns: str) -> str:
    return "|".join(f"(?:{pattern})" for pattern in patterns).replace("<>", r"(?-u:\b)")


_NUMBER_NAMES = Words("""
    -phone tel mobile cell fax whatsapp contact telefon telefono telefone handy celular телефон
    ssn sin nino passport iban cpf dni nif nie aadhaar nric pesel bsn rrn ip ipv mac card
    creditcard ccnum ipaddress -전화 -연락처 -휴대폰 -핸드폰
    -电话 -電話 -手机 -手机号 -身份证 -身份证号
""")
_NUMBER_PHRASES = re.compile(
    r"social security|(national|personal|tax|taxpayer|citizen|resident) (id|insurance|number|no)"
    r"|id card|bank account|licen[cs]e (number|no)|driver.* licen[cs]e"
    r"|(전화|휴대폰|핸드폰|주민|주민등록|여권|카드|계좌) ?번호"
    r"|(电话|手机|身份证|护照|证件)号码|卡号|電話番号"
)
_ADDRESS_NAMES = Words("""
    -address addr street addressline -adresse strasse direccion endereco indirizzo адрес -주소 -地址
    -住址 -住所
""")
_FILLER = Words("number no num nr line #")


def is_personal(name: str, values: pl.Series, *, is_prose: bool = False) -> bool:
    """Whether a column holds contact details or personal ID numbers, given its different `values`.

    Prose may mention some, which are then masked, without being a column of them.
    """
    is_text = values.dtype == pl.String
    if len(values) <= _PROBED_VALUES and not _has_digits(values):
        return len(values) > 20 and _last_word(name) in _ADDRESS_NAMES
    probe = values.gather_every(len(values) // _PROBED_VALUES + 1).cast(pl.String)
    probe = probe.str.strip_suffix(".0")
    if _are_card_numbers(probe) or _name_says_so(name, probe, is_text):
        return True
    if not is_text:  # amounts take every form, so nearly all must have this one
        return _share(probe, _any_of(*_UNMISTAKABLE, r"^1[3-9][0-9]{9}$")) > 0.95
    if not is_prose and values.str.contains(_any_of(*_UNMISTAKABLE)).any():
        return True
    if len(values) < 3 or "version" in name.lower():
        return False
    if is_prose and (masked(probe).str.len_bytes() > _LONGEST_ADDRESS).sum() > len(probe) / 2:
        return False  # messages that each end with a signature
    needed = 0.8 if is_prose or len(values) < 20 else 0.2
    return _share(probe, _any_of(*_UNMISTAKABLE, *_LIKELY)) >= needed


def masked(cells: pl.Series) -> pl.Series:
    """Text without anything that looks like a contact detail or a personal ID number."""
    return cells.str.replace_all(_any_of(*_UNMISTAKABLE, *_LIKELY, _LONG_NUMBER), "${1}" + MASK)


def masked_categories(cells: pl.Series) -> pl.Series:
    """As `masked`, but a common category that resembles one, such as 4 Wheel Drive, stays."""
    values = cells.unique()
    if len(values) <= _PROBED_VALUES and not _has_digits(values):
        return cells
    if (suspects := values.filter(masked(values) != values)).is_empty():
        return cells
    found = cells.filter(cells.is_in(suspects.to_list())).rename("value").value_counts()
    is_private = (found["count"] < _COMMON) | found["value"].str.contains(_any_of(*_UNMISTAKABLE))
    return cells.replace(dict.fromkeys(found["value"].filter(is_private), MASK))


def safe_messages(messages: Iterable[str], hidden: Collection[str]) -> list[str]:
    """Messages on reading, which quote cells: masked, and without those about `hidden` columns."""
    kept = [text for text in messages if not any(repr(name) in text for name in hidden)]
    return masked(pl.Series(kept)).to_list() if kept else []


def _name_says_so(name: str, probe: pl.Series, is_text: bool) -> bool:
    """The values must agree: `Street` may be Paved or Gravel, and `phone` Yes or No."""
    if _last_word(name) in _NUMBER_NAMES or _NUMBER_PHRASES.search(" ".join(tokens(name))):
        return _share(probe, r"(?:[0-9][ .:/()-]{0,2}){6}" if is_text else "^[0-9]{7}") > 0.5
    if _last_word(name) in _ADDRESS_NAMES and is_text:
        return len(probe) > 20 or _share(probe, "[0-9]") > 0.5
    return False


def _last_word(name: str) -> str:
    return ["", *(word for word in tokens(name) if not word.isdigit() and word not in _FILLER)][-1]


def _has_digits(values: pl.Series) -> bool:
    """Every pattern needs a digit or an @, which spares most columns of categories the search."""
    return re.search("[0-9@]", " ".join(map(str, values.to_list()))) is not None


def _share(cells: pl.Series, pattern: str) -> float:
    return int(cells.str.contains(pattern).sum()) / max(len(cells), 1)


def _are_card_numbers(probe: pl.Series) -> bool:
    """One number in ten passes Luhn's check by chance."""

    def passes(cell: str) -> bool:
        if not (13 <= len(cell) <= 19 and cell.isascii() and cell.isdigit()):
            return False
        digits = [int(digit) << index % 2 for index, digit in enumerate(reversed(cell))]
        return sum(sum(divmod(digit, 10)) for digit in digits) % 10 == 0

    return len(probe) > 2 and sum(map(passes, probe.to_list())) >= 0.9 * len(probe)

"""The words by which logs name their columns, and mark lines that are no ordinary purchase."""

import re
import unicodedata


def matches(pattern: str, name: str) -> bool:
    """Searches a name in lower case, without its spaces, punctuation and any unit in brackets."""
    plain = re.sub(r"[(\[].*?[)\]]|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())
    return re.search(pattern, plain) is not None


def _identifier(things: str) -> str:
    """Matches "thing", "thing ID", "ID of thing" and the like."""
    return rf"^(?:(?:{_ID})(?:de|do|du|del)?)?(?:{things})(?:{_ID})?$"


_ID = (
    "id|uuid|uid|no|nr|num|number|nummer|n[uú]mero|code|cod|c[oó]digo|key|ref|reference|hash"
    "|код|номер|번호|코드|아이디|编号|編號|代码|号|番号|コード"
)
_CUSTOMER = (
    "customer|cust|client|buyer|shopper|member|donor|subscriber|guest|patron|household|kunden?"
    "|cliente|klant|клиента?|покупател[ья]|고객|회원|구매자|거래처|客户|客戶|顾客|顧客|会员|會員|会員|买家"
)
_ACCOUNT = (
    "user|account|acct|card|loyaltycard|cardholder|usuario|사용자|계좌|카드|用户|账户|账|卡|会员卡"
)
_SALE = (
    "order|invoice|purchase|transaction|trans|txn|trx|receipt|sales?|salesorder|booking|basket|bill"
    "|payment|donation|bestell|bestellung|auftrags?|rechnungs?|commande|facture|pedido|factura"
    "|venda|заказа?|주문|거래|구매|결제|판매|영수증|승인|订单|訂單|交易|购买|消费|下单|付款|销售|流水|注文|伝票"
)

# Each tuple lists its patterns from the most to the least trusted.
CUSTOMER_KEYS = (
    rf"^(?:{_CUSTOMER})unique(?:{_ID})$",
    rf"^(?:{_CUSTOMER})(?:{_ID})$",
    _identifier(_CUSTOMER),
    _identifier(_ACCOUNT),
    rf"^(?:{_CUSTOMER})(?:name|명|이름|名称|姓名|名)$|^(?:{_CUSTOMER})?email(?:address)?$",
)
ORDER_KEYS = (
    _identifier("order|salesorder|invoice|주문|订单|訂單|注文"),
    _identifier(_SALE),
)

NUMBERED = rf"(?<!pa)(?:{_ID})$|^(?:id|num)(?!ber)|^(?:order|invoice|transaction|receipt)$"
SALE = _SALE
TRANSACTION = "trans|txn|trx|거래|交易"
TIME = "date|time|datum|fecha|일자|일시|날짜|日期|时间|^ts$|edat$"
# Dates that are about the customer, or about what followed the order.
OTHER_DATE = (
    "birth|dob|sign|join|regist|since|first|last|latest|enrol|open|ship|deliver|due|expir|estimat"
    "|approv|updat|modif|review|return|cancel|생년|가입|배송|최근|出生|注册|发货|收货|最近"
)

AMOUNT = (
    "amount|amt|sales|revenue|total|spend|spent|turnover|gmv|dollar|umsatz|betrag|montant|importe"
    "|monto|сумма|выручка|금액|매출|결제액|구매액|판매액|金额|金額|销售额|消费额|实付|总价|売上"
)
NET_AMOUNT = "^net|net$|final|afterdiscount|실결제|实付"
PRICE = "price|preis|prix|precio|pre[cç]o|цена|단가|가격|판매가|单价|單價|単価|价格|価格"
UNIT_PRICE = "unit|each|einzel|단가|单价|單價|単価"
LOOSE_AMOUNT = "payment|paid|value|valor|charge|cost|fare|purchase|donation|monetary"
NOT_AMOUNT = (
    "^(?!.*(?:after|incl|excl)).*(?:tax|vat|discount)|ship|freight|fee|tip|profit|margin|balance"
    "|limit|refund|(?<!ac)(?<!dis)count|quantity|qty|units$|items|orders|purchases|points|percent"
    "|rate$|(?<!pa)id$|person|rep$|lifetime|average|avg|cumul|weight|time|date|type|method|number"
    "|installment|sequential|할인|배송|잔액|수수료|折扣|优惠|运费|余额|税"
)
QUANTITY = (
    "quantity|qty|^units(?:sold)?$|menge|anzahl|quantit[eé]|cantidad|quantidade|количество|수량"
    "|数量|數量|件数"
)
DISCOUNT = "discount|rabatt|할인율"
# Totals of these mean something. Other numbers, such as a rating, are averaged.
ADDITIVE = f"{QUANTITY}|profit|cost|freight|fee$|tax$|^numberof|이익|利润"
MONEY_IN = r"^(?:credit|deposit)s?(?:amount|amt)?$|^입금(?:금?액)?$|^收入(?:金额)?$"
MONEY_OUT = r"^(?:debit|withdrawal)s?(?:amount|amt)?$|^출금(?:금?액)?$|^支出(?:金额)?$"
CURRENCY = "^currency(?:code)?$|^통화$|^币种$"
PRODUCT_GROUP = (
    "categor|kategorie|cat[eé]gorie|department|product(?:line|type|group)|genre|категория"
    "|카테고리|분류|상품군|类别|类目|品类|分类|カテゴリ"
)

# Columns that say what became of a line, that say what kind of line it is, or that flag it.
STATUS = rf"^(?:{_SALE}|financial|line|item)?(?:status|상태|状态|狀態)$|^(?:{_SALE})state$"
LINE_TYPE = (
    r"^(?:transaction|trans|txn|order|invoice|document|line|거래|입출금|交易|收支)?"
    "(?:type|구분|유형|类型)$"
)
UNDONE_FLAG = (
    r"^(?:is|was)?(?:return(?:ed)?|refunded|cancel(?:l?ed)?|void(?:ed)?)(?:flag|status|yn)?$"
    "|^(?:취소|반품|환불)여부$|^是否(?:取消|退货|退款)$"
)

# The words below are for the cells of those columns. They are lists, so that SQL can use them too.
UNDONE_STARTS = [
    f"{prefix}{stem}"
    for stem in (
        *("cancel", "void", "refund", "return", "fail", "declined", "rejected", "unavailable"),
        *("storn", "annul", "отмен", "возврат"),
    )
    for prefix in ("", "order", "payment")
]
# These may stand anywhere in a cell, unless it also says "partly" or "not".
UNDONE_PARTS = ["취소", "환불", "반품", "取消", "关闭", "退款", "退货", "キャンセル", "返品"]
QUALIFIERS = ["부분", "部分", "未", "无"]
REFUND_WORDS = [
    *("return", "returns", "refund", "refunds", "creditnote", "chargeback"),
    *("반품", "환불", "退货", "退款", "返品"),
]
YES_WORDS = ["y", "yes", "true", "1", "예", "是"]
_STARTS, _PARTS, _QUALIFIERS = map("|".join, (UNDONE_STARTS, UNDONE_PARTS, QUALIFIERS))
UNDONE = f"^(?:{_STARTS})|^(?!.*(?:{_QUALIFIERS})).*(?:{_PARTS})"
REFUND = f"^(?:{'|'.join(REFUND_WORDS)})$"
YES = f"^(?:{'|'.join(YES_WORDS)})$"
YES_OR_NO = f"{YES}|^(?:n|no|false|0|아니[오요]|否)$"
NO_CUSTOMER = [
    *("guest", "anonymous", "anon", "unknown", "none", "null", "missing", "walk-in", "walk in"),
    *("-", "-1", "비회원", "非会员", "散客", "游客"),
]

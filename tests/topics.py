"""Generated vectors and texts with known topics."""

import numpy as np

ENGLISH = [
    ["parcel", "delivery", "courier", "tracking", "arrived", "late"],
    ["refund", "invoice", "charged", "payment", "receipt", "twice"],
    ["password", "login", "account", "locked", "reset", "username"],
]
KOREAN = [
    ["배송", "택배", "도착", "기사님", "포장", "상자"],
    ["환불", "결제", "영수증", "요금", "청구", "할인"],
    ["비밀번호", "로그인", "계정", "인증", "아이디", "접속"],
]
CHINESE = [
    ["物流", "快递", "包裹", "送货", "包装", "运费"],
    ["退款", "发票", "付款", "价格", "收据", "优惠"],
    ["密码", "登录", "账号", "验证码", "注册", "头像"],
]
LANGUAGES = {
    "English": (ENGLISH, [" ", " and the ", " is ", " of my "]),
    "Korean": (KOREAN, [" ", "이 ", "을 ", "은 너무 ", "도 "]),
    "Chinese": (CHINESE, ["", "的", "很", "，", "和"]),
}


def topic_texts(language, count=240, seed=0):
    topics, joints = LANGUAGES[language]
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % len(topics)
    texts = [
        "".join(word + rng.choice(joints) for word in rng.permutation(topics[label])[:4]).strip()
        for label in labels
    ]
    return texts, labels


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def topic_vectors(sizes, noise=0.7, columns=64, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = rng.normal(size=(len(sizes), columns))
    return unit(centres[labels] + noise * rng.normal(size=(len(labels), columns))), labels

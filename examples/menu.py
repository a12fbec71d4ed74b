"""Write a generated menu with Korean headers: python examples/menu.py menu.csv

Prices are near 6,000 won and monthly sales near 60,000, so that without scaling only the sales
would count. The dishes fall into four groups, which `covey analyze menu.csv` finds.
"""

import csv
import sys
from pathlib import Path

import numpy as np

FLAVOURS = ["김치", "치즈", "참치", "불고기", "야채", "새우", "버섯", "매운", "소고기", "해물"]
# The kind of dish, its dishes, and their usual price and monthly sales.
KINDS = [
    ("분식", ["김밥", "떡볶이", "라면", "만두"], 4_800, 76_000),
    ("식사", ["덮밥", "볶음밥", "찌개"], 7_000, 73_000),
    ("간식", ["주먹밥", "튀김", "토스트"], 5_000, 44_000),
    ("별미", ["전골", "돈가스"], 7_500, 41_000),
]


def main(path):
    rng = np.random.default_rng(0)
    rows = [
        (
            f"{flavour} {dish}",
            kind,
            int(round(rng.normal(price, 330), -2)),
            int(rng.normal(sales, 4_500)),
        )
        for kind, dishes, price, sales in KINDS
        for dish in dishes
        for flavour in FLAVOURS
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("메뉴", "분류", "가격", "판매량"), *sorted(rows)])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))

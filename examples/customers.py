"""Explore customers: segment them, read the profiles, then analyse one segment on its own."""

import numpy as np
import polars as pl

import covey

rng = np.random.default_rng(0)


def customers(count, visits, basket, online_share, region):
    """Generated customers, scattered round their usual habits."""
    return pl.DataFrame(
        {
            "visits_per_year": rng.normal(visits, 4, count).round().clip(1),
            "basket_size": rng.normal(basket, 7, count).round(2),
            "online_percent": rng.normal(online_share, 3, count).round().clip(0, 100),
            "region": rng.choice([region, "North", "South", "West"], count, p=[0.7, 0.1, 0.1, 0.1]),
        }
    )


table = pl.concat(
    [
        customers(350, visits=60, basket=35, online_share=10, region="North"),
        customers(250, visits=60, basket=35, online_share=30, region="South"),
        customers(300, visits=14, basket=160, online_share=20, region="West"),
        customers(200, visits=20, basket=50, online_share=90, region="South"),
    ]
)

print("1. Segment\n")
result = covey.analyze(table, k=3)
print(result)

print("\n2. Read the profiles")
for profile in result.profiles:
    print(f"\n{profile.name} ({profile.size} customers)")
    for trait in profile.traits:
        print(f"  {trait.phrase}: {trait.detail}")
    if rule := profile.rule:
        print(f"  {rule.text} finds {rule.recall:.0%} of them, and is {rule.precision:.0%} right")

# Scaled among themselves, the largest segment's customers show a split that the rest had dwarfed.
print("\n3. Analyse the largest segment on its own\n")
print(covey.analyze(table.filter(result.labels == 0)))

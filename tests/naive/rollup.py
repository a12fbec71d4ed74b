"""Rolls a log up one line at a time."""

from collections import defaultdict


def roll_up(lines):
    """Recency, frequency, total, mean and tenure by customer.

    Each line is a customer or None, an order, a date, an amount, and whether it was cancelled.
    """
    orders, days, totals = defaultdict(set), defaultdict(list), defaultdict(float)
    for customer, order, day, amount, is_cancelled in lines:
        if customer is None or (is_cancelled and amount >= 0):
            continue
        totals[customer] += amount
        if amount >= 0:
            orders[customer].add(order)
            days[customer].append(day)
    end = max(max(dates) for dates in days.values())
    return {
        customer: (
            (end - max(dates)).days,
            len(orders[customer]),
            totals[customer],
            totals[customer] / len(orders[customer]),
            (end - min(dates)).days,
        )
        for customer, dates in days.items()
    }

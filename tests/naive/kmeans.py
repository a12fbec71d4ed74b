import numpy as np


def distances(rows, centres, manhattan=False):
    gaps = np.asarray(rows, float)[:, None] - centres
    return np.abs(gaps).sum(axis=2) if manhattan else (gaps**2).sum(axis=2)


def medoid(rows):
    costs = np.sqrt(distances(rows, rows)).sum(axis=1)
    return min(map(tuple, rows[costs <= costs.min() * (1 + 1e-12)]))


def lloyd(rows, centres, center="mean", max_iter=300):
    """Labels and centres. An empty cluster takes the farthest row that its cluster can spare."""
    rows, centres = np.asarray(rows, float), np.array(centres, float)
    centre_of = {
        "mean": lambda members: members.sum(axis=0) / len(members),
        "median": lambda members: np.median(members, axis=0),
        "medoid": medoid,
    }[center]
    for _ in range(max_iter):
        table = distances(rows, centres, center == "median")
        labels, before = table.argmin(axis=1), centres.copy()
        for empty in sorted(set(range(len(centres))) - set(labels)):
            for row in sorted(range(len(rows)), key=lambda i: (-table[i].min(), *rows[i])):
                if (rows[labels == labels[row]] != rows[row]).any():
                    labels[(rows == rows[row]).all(axis=1)] = empty
                    break
        for cluster in set(labels):
            centres[cluster] = centre_of(rows[labels == cluster])
        if (centres == before).all():
            break
    return distances(rows, centres, center == "median").argmin(axis=1), centres


def sum_of_squares(rows, weights, labels):
    cost = 0.0
    for members in (labels == label for label in set(labels[weights > 0])):
        offsets = rows[members] - rows[members][weights[members].argmax()]
        mean = np.average(offsets, axis=0, weights=weights[members])
        cost += weights[members] @ ((offsets - mean) ** 2).sum(axis=1)
    return cost

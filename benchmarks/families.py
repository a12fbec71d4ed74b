"""Generated tables with known clusters, and tables with none, for judging the automatic choice.

Each family takes a random generator and draws its own sizes and proportions from it.
"""

import numpy as np


def _stack(*parts, noise=()):
    """Rows and labels from one array per cluster. Noise is labelled -1."""
    labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return np.vstack([*parts, *noise]), np.r_[labels, np.full(sum(map(len, noise)), -1)]


def _arc(rng, n, radius, blur, turn=(0, 2 * np.pi)):
    angle = rng.uniform(*turn, n)
    return radius * np.c_[np.cos(angle), np.sin(angle)] + rng.normal(size=(n, 2)) * blur


def _disc(rng, n, radius):
    return _arc(rng, n, 1, 0) * np.sqrt(rng.random((n, 1))) * radius


def _size(rng, least, most):
    return int(np.exp(rng.uniform(np.log(least), np.log(most))))


def _centres(rng, k, d, apart):
    """Centres packed at random, none closer than `apart`."""
    centres, side = [np.zeros(d)], apart
    while len(centres) < k:
        side *= 1.002
        trial = rng.uniform(-side, side, d) / 2
        if np.linalg.norm(np.array(centres) - trial, axis=1).min() >= apart:
            centres.append(trial)
    return centres


def gaussians(rng, k, d, apart, sizes):
    return _stack(
        *(c + rng.normal(size=(_size(rng, *sizes), d)) for c in _centres(rng, k, d, apart))
    )


def rings(rng):
    n = _size(rng, 250, 1500)
    return _stack(*(_arc(rng, n, radius, 0.08) for radius in range(1, rng.integers(3, 5))))


def chain_links(rng):
    n = _size(rng, 200, 800)
    flat = [np.c_[_arc(rng, n, 1, 0), np.zeros(n)] + rng.normal(size=(n, 3)) * 0.06 for _ in "ab"]
    return _stack(flat[0], flat[1][:, [0, 2, 1]] + [1, 0, 0])


def moons(rng):
    upper, lower = (_arc(rng, _size(rng, 100, 600), 1, 0.07, (0, np.pi)) for _ in "ab")
    return _stack(upper, [1, 0.5] - lower)


def spirals(rng, even=False):
    arms, n = rng.integers(2, 4), _size(rng, 80, 150) if even else _size(rng, 400, 900)
    parts = []
    for arm in range(arms):
        along = np.sqrt(np.linspace(0.04, 1, n) if even else rng.uniform(0.04, 1, n)) * 3 * np.pi
        angle = along + 2 * np.pi * arm / arms
        blur = rng.normal(size=(n, 2)) * (0.02 if even else 0.15)
        parts.append(along[:, None] * np.c_[np.cos(angle), np.sin(angle)] + blur)
    return _stack(*parts)


def bars(rng):
    lengths = rng.uniform(4, 12, rng.integers(2, 7))
    density = _size(rng, 30, 120)
    return _stack(
        *(rng.random((int(density * x), 2)) * [x, 1] + [0, 1.6 * i] for i, x in enumerate(lengths))
    )


def shapes_in_noise(rng):
    n = _size(rng, 500, 1400)
    along = rng.uniform(0, 10, n)
    wave = np.c_[along, 0.7 * np.sin(1.5 * along) + rng.uniform(-0.3, 0.3, n)]
    ring = _arc(rng, n, 1, 0) * rng.uniform(1.3, 1.9, (n, 1))
    block = rng.random((n, 2)) * [1, 4] + [5, 1.6]
    hook = _arc(rng, n, 1, 0, (-2, 2)) * rng.uniform(1.2, 1.9, (n, 1)) + [8, 3.6]
    noise = rng.random((n // 2, 2)) * [12, 8] - [1, 1.5]
    parts = wave, ring + np.array([2, 3.6]), _disc(rng, n // 4, 0.7) + np.array([2, 3.6])
    return _stack(*parts, block, hook, noise=[noise])


def bridged_discs(rng):
    n, k = _size(rng, 120, 600), rng.integers(2, 5)
    bridge = rng.random((n * k // 25, 2)) * [2.6 * (k - 1), 0.1]
    return _stack(*(_disc(rng, n, 1) + np.array([2.6 * i, 0]) for i in range(k)), noise=[bridge])


def touching_squares(rng):
    n = _size(rng, 150, 600)
    return _stack(*(rng.random((n, 2)) + i for i in range(rng.integers(2, 4))))


def nested_densities(rng):
    n = _size(rng, 100, 500)
    core = rng.normal(size=(n, 2)) * 0.25
    return _stack(core, _arc(rng, n, 3, 0.3), rng.normal(size=(n, 2)) * 1.2 + [11, 0])


def tight_beside_loose(rng):
    n = _size(rng, 80, 400)
    return _stack(rng.normal(size=(n, 2)) * 0.2 + [3, 0], rng.normal(size=(n, 2)))


def ring_and_outliers(rng):
    n = _size(rng, 250, 700)
    strays = [corner + rng.normal(size=(3, 2)) * 0.1 for corner in _arc(rng, 4, 5, 0)]
    return _stack(_disc(rng, n, 0.7), _arc(rng, n, 2, 0.12), noise=strays)


def ellipses(rng, d):
    parts = []
    for centre in _centres(rng, rng.integers(3, 7), d, 6):
        axes = np.linalg.qr(rng.normal(size=(d, d)))[0] * rng.uniform(0.3, 1.7, (d, 1))
        parts.append(centre + rng.normal(size=(_size(rng, 60, 400), d)) @ axes)
    return _stack(*parts)


def parallel_ellipses(rng):
    n = _size(rng, 100, 400)
    return _stack(*(rng.normal(size=(n, 2)) * [1, 6] + [4.5 * i, 0] for i in range(2)))


def _evenly(rng, rows, labels, apart):
    """Thin the rows until none is within `apart` of another, as if a hand had placed them."""
    kept, free = [], np.ones(len(rows), bool)
    for row in rng.permutation(len(rows)):
        if free[row]:
            kept.append(row)
            free &= np.linalg.norm(rows - rows[row], axis=1) > apart
    return rows[kept], labels[kept]


def ball_in_cup(rng):
    cup = _arc(rng, 900, 1, 0, (3.5, 5.9)) * rng.uniform(rng.uniform(1.1, 1.3), 2.3, (900, 1))
    return _evenly(rng, *_stack(_disc(rng, 600, 1), cup), 0.13)


def even_discs(rng):
    centres = _centres(rng, rng.integers(3, 7), 2, 2.2)
    discs = [c + _disc(rng, 500, rng.uniform(0.6, 1.05)) for c in centres]
    return _evenly(rng, *_stack(*discs), 0.12)


def sparse_and_dense_moons(rng):
    n = _size(rng, 80, 200)
    upper, lower = _arc(rng, n, 1, 0.09, (0, np.pi)), _arc(rng, 3 * n, 1, 0.06, (0, np.pi))
    return _stack(upper, [1, 0.5] - lower)


def corridors(rng):
    """Nested L shapes, with gaps narrower than they are."""
    density, width, parts = _size(rng, 30, 90), rng.uniform(0.5, 0.7), []
    for corner in range(rng.integers(3, 6)):
        square = rng.uniform(corner, 9, (density * (9 - corner) ** 2, 2))
        parts.append(square[square.min(axis=1) < corner + width])
    return _stack(*parts)


def bars_in_noise(rng):
    density, k = _size(rng, 90, 170), rng.integers(3, 7)
    step = 1 + rng.uniform(2.5, 4.5) / np.sqrt(density)
    parts = [rng.random((8 * density, 2)) * [8, 1] + [0, step * i] for i in range(k)]
    noise = rng.random((density * k * 2 // 3, 2)) * [9, step * k + 1] - 0.5
    return _stack(*parts, noise=[noise])


def blobs_inside_an_arc(rng):
    n = _size(rng, 90, 250)
    blobs = [rng.normal(size=(n, 2)) * 0.17 + [side, 0] for side in (-0.35, 0.35)]
    return _stack(*blobs, _arc(rng, n, 1.1, 0.04, (-0.8, 3.9)))


def crossing_ellipses(rng):
    n, arms = _size(rng, 150, 500), _arc(rng, 1, 1, 0, (1, 2))[0]
    turned = np.array([arms, [-arms[1], arms[0]]])
    flat, steep = (rng.normal(size=(n, 2)) * [3, 0.5] for _ in "ab")
    return _stack(flat, steep @ turned + [5, 2])


def skewed_blobs(rng):
    d = rng.integers(3, 12)
    centres = _centres(rng, rng.integers(2, 6), d, 6)
    return _stack(*(c + rng.gamma(4, 0.5, (_size(rng, 50, 300), d)) for c in centres))


CLUSTERED = {
    "ball in a cup": ball_in_cup,
    "evenly drawn discs": even_discs,
    "sparse and dense moons": sparse_and_dense_moons,
    "blobs inside an arc": blobs_inside_an_arc,
    "crossing ellipses": crossing_ellipses,
    "skewed blobs": skewed_blobs,
    "Gaussians, 4 apart": lambda rng: gaussians(rng, rng.integers(2, 6), 4, 4, (50, 150)),
    "rings": rings,
    "chain links": chain_links,
    "moons": moons,
    "spirals": spirals,
    "evenly drawn spirals": lambda rng: spirals(rng, even=True),
    "bars": bars,
    "corridors": corridors,
    "bars in noise": bars_in_noise,
    "shapes in noise": shapes_in_noise,
    "bridged discs": bridged_discs,
    "touching squares": touching_squares,
    "nested densities": nested_densities,
    "tight beside loose": tight_beside_loose,
    "ring and outliers": ring_and_outliers,
    "parallel ellipses": parallel_ellipses,
    "ellipses, 2 columns": lambda rng: ellipses(rng, 2),
    "ellipses, 8 columns": lambda rng: ellipses(rng, 8),
    "20 to 50 Gaussians": lambda rng: gaussians(rng, rng.integers(20, 51), 2, 4.5, (100, 150)),
    "overlapping Gaussians": lambda rng: gaussians(rng, rng.integers(3, 16), 2, 3.4, (250, 350)),
    "small Gaussians": lambda rng: gaussians(rng, rng.integers(3, 8), 3, 6, (15, 40)),
    "unbalanced Gaussians": lambda rng: gaussians(rng, rng.integers(3, 8), 2, 7, (20, 2000)),
    "Gaussians, 10 to 60 columns": lambda rng: gaussians(
        rng, rng.integers(2, 9), _size(rng, 10, 60), 6, (50, 200)
    ),
    "20 to 45 touching Gaussians": lambda rng: gaussians(
        rng, rng.integers(20, 46), 2, 4, (60, 120)
    ),
}


def _correlated(rng, n, d):
    return rng.normal(size=(n, d)) @ rng.normal(size=(d, d))


def separated(rng, n, d):
    k = rng.integers(2, min(7, n // 15 + 1))
    return gaussians(rng, k, d, 10, (n // k, n // k + 1))[0]


UNCLUSTERED = {
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "Gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "correlated": _correlated,
    "skewed": lambda rng, n, d: rng.lognormal(sigma=rng.uniform(0.5, 1.2), size=(n, d)),
    "heavy-tailed": lambda rng, n, d: rng.standard_t(rng.integers(2, 5), size=(n, d)),
    "rounded": lambda rng, n, d: np.round(rng.normal(size=(n, d)) * rng.uniform(0.7, 4)),
    "ratings, 1 to 5": lambda rng, n, d: rng.integers(1, 6, (n, d)).astype(float),
}


def _categories(rng, n, d):
    columns = []
    for _ in range(d):
        chances = rng.dirichlet(np.full(rng.integers(2, 7), 2))
        columns.append(rng.choice(list("uvwxyz")[: len(chances)], n, p=chances))
    return columns


def _prices(rng, n, d):
    """Each column draws from its own price list, in which some items sell far more often."""
    columns = []
    for _ in range(d):
        prices = rng.lognormal(3, 0.8, _size(rng, 30, 500)).round(2)
        popularity = rng.lognormal(size=len(prices))
        columns.append(rng.choice(prices, n, p=popularity / popularity.sum()))
    return columns


def _related_ratings(rng, n, d):
    opinions = rng.normal(size=n) + rng.normal(size=(d, n))
    return list(np.clip(np.round(4 + opinions), 1, 7))


def _with_missing(rng, n, d):
    columns = _correlated(rng, n, d).T
    return list(np.where(rng.random(columns.shape) < rng.uniform(0.03, 0.15), np.nan, columns))


# Tables as a user would bring them, each as a list of columns.
UNCLUSTERED_COLUMNS = {
    **{name: lambda *shape, draw=draw: list(draw(*shape).T) for name, draw in UNCLUSTERED.items()},
    "ratings, 1 to 7": lambda rng, n, d: list(rng.integers(1, 8, (d, n))),
    "correlated ratings": _related_ratings,
    "repeated amounts": _prices,
    "categories": lambda rng, n, d: _categories(rng, n, d + 1),
    "categories and numbers": lambda rng, n, d: [
        *_categories(rng, n, d // 2 + 1),
        *_correlated(rng, n, (d + 1) // 2).T,
    ],
    "missing cells": _with_missing,
}

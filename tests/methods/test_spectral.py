import numpy as np
import pytest

from covey.geometry.neighbours import nearest_neighbours
from covey.methods.spectral import NEIGHBOURS, REGULARISATION, spectrum


def exact_spectrum(nearest):
    links = np.zeros((len(nearest), len(nearest)))
    np.put_along_axis(links, nearest[:, 1:], 1, axis=1)
    links = links + links.T
    links += REGULARISATION * links.mean()
    scales = links.sum(axis=1) ** -0.5
    values, vectors = np.linalg.eigh(links * scales * scales[:, None])
    return values[::-1], vectors[:, ::-1]


@pytest.mark.parametrize("rows", [120, 900])
def test_the_eigenvectors_are_those_of_the_dense_matrix(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(0, 20, (6, 5))[np.arange(rows) % 6] + rng.normal(size=(rows, 5))
    nearest = nearest_neighbours(X, NEIGHBOURS + 1).rows
    found, (values, vectors) = spectrum(nearest, 12, rng), exact_spectrum(nearest)
    assert found.values == pytest.approx(values[:12], abs=1e-3)
    # Six separate clusters share an eigenvalue, so only the span of their vectors is defined.
    assert np.linalg.svd(vectors[:, :6].T @ found.vectors[:, :6])[1] == pytest.approx(1, abs=1e-6)
    assert max(range(2, 12), key=found.eigengap) == 6

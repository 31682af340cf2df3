import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from drivegen.metrics import frechet_distance, kernel_distance
from drivegen.metrics.distances import kernel_distances

sets = st.tuples(st.integers(0, 99), st.integers(2, 40), st.integers(2, 40), st.integers(1, 12))


def draw(seed, n, m, dimensions):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, dimensions)), rng.normal(1, 2, size=(m, dimensions))


def test_published_values(reference):
    first, second = reference["features_seed1"], reference["features_seed2"]
    assert frechet_distance(first, second) == pytest.approx(10.1380925, abs=1e-6)
    assert frechet_distance(first[:10], second[:10]) == pytest.approx(56.1, abs=0.05)
    assert kernel_distance(first, second) == pytest.approx(-0.04741, abs=1e-5)


def test_frechet_agrees_with_the_matrix_square_root_where_that_is_safe():
    x, y = draw(0, 300, 200, 8)
    a, b = np.cov(x.T), np.cov(y.T)
    expected = np.square(x.mean(0) - y.mean(0)).sum()
    expected += np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b).real)
    assert frechet_distance(x, y) == pytest.approx(expected)


@given(sets)
def test_frechet_of_a_shifted_and_scaled_copy(case):
    x, _ = draw(*case)
    y = 3 * (x - x.mean(0)) + x.mean(0) + 2
    assert frechet_distance(x, y) == pytest.approx(4 * x.shape[1] + 4 * x.var(0, ddof=1).sum())
    assert 0 <= frechet_distance(x, x) < 1e-9


@given(sets)
def test_counts_are_repeats(case):
    x, y = draw(*case)
    u, v = (np.arange(1, len(z) + 1) % 3 for z in (x, y))
    repeated = frechet_distance(x.repeat(u, 0), y.repeat(v, 0))
    assert frechet_distance(x, y, (u, v)) == pytest.approx(repeated)


def test_kernel_distance_by_its_definition():
    x, y = draw(0, 300, 7, 5)  # more than one block of rows

    def within(z):
        return ((z @ z.T / 5 + 1) ** 3)[~np.eye(len(z), dtype=bool)].mean()

    expected = within(x) + within(y) - 2 * ((x @ y.T / 5 + 1) ** 3).mean()
    assert kernel_distance(x, y) == pytest.approx(expected)
    twice = np.full((1, 300), 2.0), np.full((1, 7), 2.0)
    assert kernel_distances(x, y, twice)[0] == pytest.approx(expected)


@pytest.mark.parametrize("distance", [frechet_distance, kernel_distance])
def test_one_clip_is_refused(distance):
    with pytest.raises(ValueError, match="two or more"):
        distance(*draw(0, 1, 5, 3))

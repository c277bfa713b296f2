import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enose_daemon.drift.published import NoMinimumError, solve_odcm

LAMBDAS = (0.3, 2.0, 0.002, 1.5, 0.7)


def problem(seed=0, runs=30, features=4, pairs=5, classes=3):
    rng = np.random.default_rng(seed)
    t_s = rng.normal(size=(pairs, features))
    y = np.eye(classes)[np.arange(runs) % classes]
    return rng.normal(size=(runs, features)), y, t_s, 1.2 * t_s + rng.normal(0.5, 0.3, t_s.shape)


def loss(p_s, p_t, x, y, t_s, t_t, lambdas):
    """Eq. 10, term by term as printed."""
    h = np.eye(len(t_s)) - 1 / len(t_s)
    terms = [
        np.sum((t_s @ p_s) ** 2) + np.sum((t_t @ p_t) ** 2),
        np.sum((t_s @ p_s - t_t @ p_t) ** 2),
        -sum(np.trace(p.T @ t.T @ h @ t @ t.T @ h @ t @ p) for p, t in ((p_s, t_s), (p_t, t_t))),
        np.sum((p_s - p_t) ** 2),
        np.sum(p_s**2) + np.sum(p_t**2),
    ]
    return np.sum((x @ p_s - y) ** 2) + np.dot(lambdas, terms)


def slope_and_curvature(x, y, t_s, t_t, lambdas):
    """From values of the loss alone. Differences are exact for a quadratic, whatever the step."""

    def value(p):
        return loss(*p.reshape(2, x.shape[1], y.shape[1]), x, y, t_s, t_t, lambdas)

    steps = np.eye(2 * x.shape[1] * y.shape[1])
    ahead, here = np.array([value(step) for step in steps]), value(0 * steps[0])
    slope = (ahead - [value(-step) for step in steps]) / 2
    return slope, np.array([[value(a + b) for a in steps] for b in steps]) - ahead - ahead[:, None] + here


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(1, 7), st.tuples(*[st.sampled_from([1e-3, 0.1, 1.0, 30.0])] * 5))
def test_it_finds_the_minimum_that_newtons_method_finds_or_refuses_when_there_is_none(seed, pairs, lambdas):
    data = problem(seed, pairs=pairs, features=3, classes=2)
    slope, curvature = slope_and_curvature(*data, lambdas)
    if np.linalg.eigvalsh(curvature)[0] < 0:
        with pytest.raises(NoMinimumError):
            solve_odcm(*data, lambdas=lambdas)
    else:
        found = np.ravel(solve_odcm(*data, lambdas=lambdas))
        np.testing.assert_allclose(found, np.linalg.solve(curvature, -slope), atol=1e-8, rtol=0)


def test_gradient_descent_on_the_printed_loss_ends_at_the_same_point():
    data = problem()
    p, steps = np.zeros(24), np.eye(24)

    def value(p):
        return loss(*p.reshape(2, 4, 3), *data, LAMBDAS)

    for _ in range(700):
        p -= 0.008 * np.array([value(p + step) - value(p - step) for step in steps]) / 2
    np.testing.assert_allclose(np.ravel(solve_odcm(*data, lambdas=LAMBDAS)), p, atol=1e-8, rtol=0)


@pytest.mark.parametrize("lambdas", [(1, 1, 1e4, 1, 1), (0, 0, 0, 0, 0)], ids=["saddle", "flat"])
def test_a_loss_without_a_single_minimum_is_a_value_error_that_says_what_to_change(lambdas):
    with pytest.raises(ValueError, match="Lower λ2, or raise λ4"):
        solve_odcm(*problem(), lambdas=lambdas)


def test_labels_stand_for_their_one_hot_columns_in_sorted_order():
    x, y, t_s, t_t = problem()
    labels = np.array(["beer", "tea", "wine"])[y.argmax(axis=1)].tolist()
    np.testing.assert_array_equal(solve_odcm(x, labels, t_s, t_t, LAMBDAS), solve_odcm(x, y, t_s, t_t, LAMBDAS))


def test_without_transfer_runs_or_a_tie_the_source_classifier_is_ridge_regression():
    x, y, t_s, _ = problem()
    p_s, p_t = solve_odcm(x, y, t_s[:0], t_s[:0], (1, 1, 1, 0, 2))
    np.testing.assert_allclose(p_s, np.linalg.solve(x.T @ x + 2 * np.eye(4), x.T @ y))
    assert not p_t.any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x_s": np.zeros(30)}, "x_s must be a matrix"),
        ({"x_s": [[1, 2], [3]]}, "x_s must hold only numbers"),
        ({"x_s": np.full((30, 4), np.nan)}, "x_s holds a number that is not finite"),
        ({"x_s": np.full((30, 4), 1e200)}, "overflows"),
        ({"y_s": [0, 1]}, "30 runs and y_s has 2"),
        ({"y_s": [np.nan] * 30}, "y_s holds a number that is not finite"),
        ({"y_s": [None, "tea"] * 15}, "cannot be sorted"),
        ({"t_t": np.zeros((4, 4))}, "paired row by row"),
        ({"t_s": np.zeros((5, 3)), "t_t": np.zeros((5, 3))}, "the 4 features"),
        ({"t_t": np.full((5, 4), np.inf)}, "t_t holds a number that is not finite"),
        ({"lambdas": (1, 1, 1)}, "λ, λ1, λ2, λ3, λ4"),
        ({"lambdas": (1, 1, -1, 1, 1)}, "each from 0"),
        ({"lambdas": (1, 1, np.nan, 1, 1)}, "each from 0"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = dict(zip(["x_s", "y_s", "t_s", "t_t"], problem(), strict=True), lambdas=LAMBDAS)
    with pytest.raises(ValueError, match=message):
        solve_odcm(**arguments | change)

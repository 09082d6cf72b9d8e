"""A slice of the sweep in sweep.py, and tests of its reference against scipy.stats."""

from functools import cache

import numpy as np
import pytest
import sweep
import sweep_oracle as o
from scipy import stats
from sweep_oracle import INF

PARTS = 5
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@cache
def part(k):
    return list(sweep.sweep(300, seed=0, part=(k, PARTS)))


@pytest.mark.parametrize("k", range(1, PARTS + 1))
def test_no_value_is_wrong(k):
    assert not "\n".join(f"{value.outcome} {value.line}" for value in part(k) if value.outcome in sweep.FAULTS)


def test_the_answers_that_exist_are_given():
    found = [value for k in range(1, PARTS + 1) for value in part(k)]
    assert sweep.share_given(found) >= 0.97, "\n".join(value.line for value in found if value.outcome == "missed")
    assert sum(value.outcome == "right" for value in found) > 0.7 * len(found)


def binomial(a, b, x, y):
    return lambda t, c: o.beta(t, c, a, b) + o.binomial(x, y, t, c)


def thinned(rate, x):
    return lambda t, c: o.poisson(t, rate) + o.binomial(x, t - x, 0.5, 0.5)


CONJUGATE = [
    (binomial(0.1, 0.1, 0, 0), stats.beta(0.1, 0.1), 1),
    (binomial(1, 1, 10**5, 2 * 10**5), stats.beta(10**5 + 1, 2 * 10**5 + 1), 1 / (3 * 10**5 + 1)),
    (binomial(2, 0.5, 10, 0), stats.beta(12, 0.5), stats.betabinom(10, 2, 0.5).pmf(10)),
    (lambda t, c: o.gamma(t, 1, 1e-9) + o.poisson(1e9, t), stats.gamma(1e9 + 1, scale=1 / (1 + 1e-9)), 1e-9 / np.e),
    (lambda t, c: o.normal(1e4, t, 0.01), stats.norm(1e4, 0.01), 1),
    (lambda t, c: o.student(t, 2.5, -40, 3), stats.t(2.5, -40, 3), 1),
    (lambda t, c: o.pareto(t, 2, 5) - np.log(t), stats.pareto(3, scale=5), 2 / 15),
    (thinned(5, 2), stats.poisson(2.5, loc=2), stats.poisson(2.5).pmf(2)),
    (lambda t, c: o.negative_binomial(t, 3, 1e-4, 1 - 1e-4), stats.nbinom(3, 1e-4), 1),
]


@pytest.mark.parametrize("grade", [0, 1])
@pytest.mark.parametrize("log_joint, law, marginal", CONJUGATE)
def test_the_reference_agrees_with_scipy(log_joint, law, marginal, grade):
    found = o.Posterior(log_joint, [tuple(map(float, law.support()))], integer=hasattr(law, "pmf"), grade=grade)
    far = law.isf(1e-3 if law.support()[1] == 1 else 1e-12) if law.args != (0.1, 0.1) else 0.999
    got = np.exp(found.log_total), found.mean(lambda t, c: t)[0], found.variance(lambda t, c: t)
    assert got == pytest.approx((marginal, law.mean(), law.var()), rel=1e-7, abs=0)
    assert found.interval(0.9) == pytest.approx(law.interval(0.9), rel=1e-7, abs=0)
    assert found.probability((far, INF)) == pytest.approx(law.sf(far), rel=1e-7, abs=0)


def test_the_reference_keeps_the_variance_of_a_truncated_tail():
    tail = o.Posterior(lambda t, c: o.normal(t, -1, 0.001), [(-7, -5)])
    assert tail.variance(lambda t, c: t) == pytest.approx(6.2499976562e-14, rel=1e-7, abs=0)


def test_the_reference_finds_maxima():
    normal = o.Posterior(lambda t, c: o.normal(t, 700, 0.1), [(-INF, INF)])
    assert normal.summit[1] == pytest.approx(700)
    assert normal.hdi(0.9) == pytest.approx(stats.norm(700, 0.1).interval(0.9), rel=1e-9)
    assert o.Posterior(lambda t, c: -t, [(2, INF)]).hdi(0.9) == pytest.approx((2, 2 + np.log(10)))
    assert o.Posterior(lambda t, c: -abs(t + 1) - abs(t - 3), [(-INF, INF)], [-1, 3]).summit[2] == (-1, 3)
    assert list(o.Posterior(lambda t, c: o.poisson(t, 4), [(0, INF)], integer=True).summit[1]) == [3, 4]


@pytest.mark.parametrize(
    "ask",
    [
        lambda: o.Posterior(lambda t, c: 0, []).log_total,
        lambda: o.Posterior(lambda t, c: -np.log(c), [(0, 1)]).log_total,
        lambda: o.Posterior(lambda t, c: -np.log(t), [(1, INF)], integer=True).log_total,
        lambda: o.Posterior(lambda t, c: o.student(t, 1, 0, 1), [(-INF, INF)]).mean(lambda t, c: t),
        lambda: o.Posterior(lambda t, c: o.student(t, 2, 0, 1), [(-INF, INF)]).variance(lambda t, c: t),
        lambda: o.Posterior(lambda t, c: o.beta(t, c, 2, 0.9), [(0, 1)]).summit,
        lambda: o.Posterior(lambda t, c: -1 / t, [(0, INF)]).summit,
    ],
)
def test_the_reference_knows_what_does_not_exist(ask):
    with pytest.raises(o.NoAnswer):
        ask()

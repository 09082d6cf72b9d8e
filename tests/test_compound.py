"""Truncated, censored and mixed distributions, against SciPy."""

import math
import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats
from test_awkward import answer
from test_distributions import number

import symbayes as sb

parse = sb.Model.parse
LIFE = "x[i] ~ Censored(Exponential(rate=r), upper=c) for i in 1..n"
SPIKE = "m ~ Mixture([w, 1 - w], [Point(0), Normal(0, var=3)]); x ~ Normal(m, var=1)"
SPIKE_SHARE = 0.4 * stats.norm.pdf(1.5) / (0.4 * stats.norm.pdf(1.5) + 0.6 * stats.norm.pdf(1.5, scale=2))


def test_a_truncated_normal_has_scipys_moments():
    model, law = parse("x ~ Truncated(Normal(m, sd=2), lower=0, upper=3)"), stats.truncnorm(-0.5, 1, 1, 2)
    assert [number(d, m=1) for d in (model.mean(), model.variance())] == pytest.approx([law.mean(), law.var()])


def test_truncated_data_are_divided_by_their_total():
    found = answer("x[i] ~ Truncated(Poisson(r), lower=1) for i in 1..n", "mle", "r", x=[1, 2, 4])
    assert found / (1 - math.exp(-found)) == pytest.approx(7 / 3)


def test_censored_lifetimes_count_only_the_deaths():
    found = parse("r ~ Gamma(2, rate=1);" + LIFE).posterior()
    assert number(found, x=[1, 3, 3, 0.5], c=3, r=0.4) == pytest.approx(stats.gamma.pdf(0.4, 4, scale=1 / 8.5))
    assert number(parse(LIFE).fisher("r"), r=0.5, c=3, n=4) == pytest.approx(4 * stats.expon.cdf(1.5) / 0.25)


def test_a_bound_has_the_mass_of_its_tail():
    model, law = parse("x ~ Censored(Normal(m, sd=1), lower=0, upper=2)"), stats.norm(0.5)
    assert number(model.mean(), m=0.5) == pytest.approx(law.expect(lambda x: np.clip(x, 0, 2)))
    chances = [number(model.probability(event), m=0.5) for event in ("x == 0", "x > 0", "x < 2", "x >= 2", "x < 0")]
    assert chances == pytest.approx([law.cdf(0), law.sf(0), law.cdf(2), law.sf(2), 0])
    assert answer("x ~ Censored(Normal(0, sd=1), lower=1)", "median") == pytest.approx(1)


@pytest.mark.parametrize("c, expected", [(2, math.exp(-1)), (1, 0), (0.5, 0)])
def test_nothing_survives_its_bound(c, expected):
    assert answer("x ~ Censored(Exponential(rate=1), upper=c)", "probability", "x > 1", c=c) == pytest.approx(expected)


def test_censored_counts():
    expected = stats.poisson(2).expect(lambda k: np.minimum(k, 3))
    assert answer("x ~ Censored(Poisson(r), upper=3)", "mean", r=2) == pytest.approx(expected)


def test_a_spike_keeps_a_mass_after_the_data():
    assert answer(SPIKE, "probability", "m == 0", w=0.4, x=1.5) == pytest.approx(SPIKE_SHARE)
    assert answer(SPIKE, "posterior", w=0.4, x=1.5, m=0) == pytest.approx(SPIKE_SHARE)
    assert answer(SPIKE, "mean", w=0.4, x=1.5) == pytest.approx((1 - SPIKE_SHARE) * 1.5 * 0.75)


def test_a_numerical_answer_counts_the_spike_too():
    model = "m ~ Mixture([0.4, 0.6], [Point(0), Cauchy(0, 1)]); x ~ Logistic(m, 1)"
    slab = integrate.quad(lambda m: stats.cauchy.pdf(m) * stats.logistic.pdf(1.5 - m), -np.inf, np.inf)[0]
    assert answer(model, "marginal", x=1.5) == pytest.approx(0.4 * stats.logistic.pdf(1.5) + 0.6 * slab)


def test_each_part_of_a_mixture_keeps_its_own_support():
    model = parse("x ~ Mixture([w, 1 - w], [Uniform(0, 1), Exponential(rate=2)])")
    assert number(model.mean("x^2"), w=0.3) == pytest.approx(0.3 / 3 + 0.7 / 2)


def test_a_joint_kernel_is_used_as_a_whole():
    model = parse("a, b ~ Proportional((a + b)^(-5/2), 0, oo); x ~ Exponential(rate=a); y ~ Exponential(rate=b)")
    log_posterior = model.log_posterior(x=1, y=2)
    assert log_posterior([1, 2]) - log_posterior([3, 1]) == pytest.approx(math.log(3**-2.5 * 2 / (4**-2.5 * 3)))
    a, b = sp.symbols("a b")
    proper = sb.Model({(a, b): sb.Proportional(a + b, 0, 1)})
    assert number(proper.covariance(a, b)) == pytest.approx(-1 / 144)
    assert answer("a, b ~ Proportional(a + b, 0, 1); x ~ Bernoulli(a)", "marginal", x=1) == pytest.approx(7 / 12)


def test_the_page_shows_a_normaliser_that_holds_an_unknown():
    model = parse("a ~ Gamma(2, rate=1); b ~ Proportional(exp(-a*b), 0, oo); x ~ Poisson(b)")
    assert "The constant of" in model.posterior("a").text()


def test_python_builds_them_too():
    x, w = sp.symbols("x w")
    model = sb.Model({x: sb.Mixture([w, 1 - w], [sb.Point(0), sb.Poisson(3)])})
    assert number(pickle.loads(pickle.dumps(model)).mean(), w=0.5) == pytest.approx(1.5)


@pytest.mark.parametrize(
    "ask, complaint",
    [
        (lambda: parse("x ~ Mixture([w, w], [Poisson(1), Poisson(2)])"), "add up"),
        (lambda: parse("x ~ Mixture([w, 1 - w], [Poisson(1), Normal(0, sd=1)])"), "only `Point`"),
        (lambda: parse("x ~ Truncated(Beta(1, 2), lower=2)"), "out of order"),
        (lambda: parse("x ~ Truncated(3, lower=2)"), "other distributions"),
        (lambda: parse("x ~ Normal(Normal(0, sd=1), sd=1)"), "its own `~`"),
        (lambda: parse("c ~ Exponential(rate=1); x ~ Censored(Exponential(rate=1), upper=c)"), "must be known"),
        (lambda: parse("x ~ Censored(Poisson(2), upper=5/2)"), "whole number"),
        (lambda: parse(SPIKE).map(), "has a mass"),
        (lambda: parse(SPIKE).hdi(), "has a mass"),
        (lambda: parse(LIFE).mle("c"), "must be known"),
    ],
)
def test_what_does_not_fit_is_explained(ask, complaint):
    with pytest.raises(sb.ModelError, match=complaint):
        ask()

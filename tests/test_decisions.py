"""Estimators and decisions, against enumeration and numerical minimisation."""

import math

import numpy as np
import pytest
from scipy import optimize, stats
from test_distributions import number

import symbayes as sb

parse = sb.Model.parse
COIN = parse("p ~ Beta(a, b); x ~ Binomial(n, p)")
RATE = parse("r ~ Gamma(a, rate=b); x[i] ~ Poisson(r) for i in 1..n")
X = np.arange(8)


def test_bias_and_error_of_a_posterior_mean():
    weights, estimates, values = stats.binom.pmf(X, 7, 0.3), (X + 2) / 12, {"a": 2, "b": 3, "n": 7, "p": 0.3}
    assert number(COIN.bias(COIN.mean(), "p"), **values) == pytest.approx(weights @ estimates - 0.3)
    assert number(COIN.mse(COIN.mean(), "p"), **values) == pytest.approx(weights @ (estimates - 0.3) ** 2)


def test_the_bayes_risk_of_the_posterior_mean_is_the_average_posterior_variance():
    expected = stats.betabinom.pmf(X, 7, 2, 3) @ stats.beta.var(2 + X, 10 - X)
    assert number(COIN.bayes_risk(COIN.mean(), "(d - p)^2"), a=2, b=3, n=7) == pytest.approx(expected)


def test_a_risk_under_a_loss_that_is_not_quadratic():
    found = parse("x[i] ~ Exponential(scale=s) for i in 1..n").risk("x_bar", "e/s - log(e/s) - 1", action="e")
    assert number(found, n=4, s=2) == pytest.approx(stats.gamma(4, scale=1 / 4).expect(lambda e: e - math.log(e) - 1))


@pytest.mark.parametrize(
    "text, loss",
    [
        ("(d - r)^2/r", lambda d, r: (d - r) ** 2 / r),
        ("(d - log(r))^2", lambda d, r: (d - math.log(r)) ** 2),
        ("3*(r - d) if d < r else d - r", lambda d, r: max(3 * (r - d), d - r)),
        ("exp(d - r) - (d - r)", lambda d, r: math.exp(d - r) - (d - r)),
    ],
)
def test_a_bayes_estimator_has_the_least_expected_loss(text, loss):
    posterior = stats.gamma(2 + 6, scale=1 / 4)
    best = optimize.minimize_scalar(lambda d: posterior.expect(lambda r: loss(d, r)), bounds=(0, 5)).x
    assert number(RATE.bayes_estimator(text), a=2, b=1, x=[1, 2, 3]) == pytest.approx(best, rel=1e-3)


def test_a_loss_with_no_formula_is_minimised_numerically():
    with pytest.raises(sb.NoClosedForm) as raised:
        RATE.bayes_estimator("sqrt(1 + (d - r)^2)")
    posterior = stats.gamma(8, scale=1 / 4)
    best = optimize.minimize_scalar(lambda d: posterior.expect(lambda r: math.hypot(1, d - r)), bounds=(0, 5)).x
    assert raised.value.evaluate(a=2, b=1, x=[1, 2, 3]) == pytest.approx(best, rel=1e-3)


def test_the_bound_for_a_function_of_two_parameters():
    found = parse("x[i] ~ Normal(m, sd=s) for i in 1..n").cramer_rao("m/s")
    assert number(found, m=3, s=2, n=10) == pytest.approx((1 + 1.5**2 / 2) / 10)


def test_the_estimate_of_a_function_and_its_spread():
    model = parse("x[i] ~ Poisson(r) for i in 1..n")
    assert number(model.mle("exp(-r)"), x=[1, 2, 6]) == pytest.approx(math.exp(-3))
    expected = stats.norm.pdf(0.1, math.exp(-2), math.exp(-2) * (2 / 50) ** 0.5)
    assert number(model.delta_method("exp(-r)"), r=2, n=50, u=0.1) == pytest.approx(expected)


def test_aic_and_bic():
    x = np.array([1.0, 2.5, 4, 3])
    top = stats.norm.logpdf(x, x.mean(), x.std()).sum()
    found = number(parse("x[i] ~ Normal(m, sd=s) for i in 1..n").information_criteria("m", "s"), x=x)
    assert found == pytest.approx({"log_likelihood": top, "AIC": 4 - 2 * top, "BIC": 2 * math.log(4) - 2 * top})


def test_laplaces_evidence():
    mode = 7 / 4
    height = stats.gamma.pdf(mode, 2) * stats.poisson.pmf([1, 2, 3], mode).prod()
    assert number(RATE.laplace_evidence(), a=2, b=1, x=[1, 2, 3]) == pytest.approx(
        height * mode * (2 * math.pi / 7) ** 0.5
    )
    with pytest.raises(sb.NoClosedForm) as raised:
        parse("m ~ Logistic(0, 1); x ~ Normal(m, sd=1)").laplace_evidence()
    assert raised.value.evaluate(x=0) == pytest.approx(0.25 / 1.5**0.5, rel=1e-5)


def test_a_likelihood_ratio_is_a_function_of_students_statistic():
    x = [1.0, 2.5, 4, 3]
    found = parse("x[i] ~ Normal(m, sd=s) for i in 1..n").likelihood_ratio("m == c", "m", "s")
    assert number(found, x=x, c=1) == pytest.approx((1 + stats.ttest_1samp(x, 1).statistic ** 2 / 3) ** -2)


def test_a_ratio_is_0_where_the_hypothesis_rules_out_the_data():
    found = parse("x[i] ~ Uniform(0, t) for i in 1..n").likelihood_ratio("t == c", "t")
    assert [number(found, x=[1, 2], c=c) for c in (1.5, 4)] == pytest.approx([0, 0.25])
    with pytest.raises(sb.NoClosedForm):
        parse("x[i] ~ Uniform(0, t) for i in 1..n").likelihood_ratio("t <= 1", "t")


@pytest.mark.parametrize(
    "ask, complaint",
    [
        (lambda: COIN.bias("p", "p"), "not observed"),
        (lambda: COIN.bias("x", "x"), "holds data"),
        (lambda: COIN.bias(COIN.posterior(), "p"), "one value"),
        (lambda: COIN.risk("x", "(e - p)^2"), "not in the loss"),
        (lambda: COIN.risk("x", "(a - p)^2", action="a"), "symbol of the model"),
    ],
)
def test_arguments_that_do_not_fit_are_explained(ask, complaint):
    with pytest.raises(sb.ModelError, match=complaint):
        ask()


def test_the_command_line_takes_a_question_as_an_estimator(run):
    status, said = run("derive", "x[i] ~ Uniform(0, t) for i in 1..n", "bias(mle(t), t)")
    assert status == 0 and "−t/(n + 1)" in said

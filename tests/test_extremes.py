"""Numbers at the edge of what floats and quadrature can do: each is right, or is refused."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats
from test_awkward import BETA, NORMAL, answer, ends

import symbayes as sb

parse = sb.Model.parse
a, b, x = sp.symbols("a b x")
DIRICHLET = "vector a[d]; p ~ Dirichlet(a); "
FLAT = "t ~ Uniform(0, 1); x ~ Binomial(1, t)"
CROSSINGS = [root + 2 * math.pi * k for root in (math.pi / 6, 5 * math.pi / 6) for k in range(16)]
RIGHT = {
    "a huge Dirichlet": (
        0.5, DIRICHLET + "z[i] ~ Categorical(p) for i in 1..n", "predictive", [], {"a": [1e17] * 2, "z": [1, 2], "z_new": 1},
    ),
    "a Dirichlet that is nearly a point": (
        60 / 729, DIRICHLET + "x ~ Multinomial(n, p)", "marginal", [], {"a": [1e14] * 3, "x": [1, 2, 3], "n": 6},
    ),
    "an expansion about 0": (
        2 * stats.logistic.logpdf(1) - stats.logistic.pdf(1) / 2, "y[i] ~ Logistic(m, 1) for i in 1..n", "expansion",
        ["m"], {"y": [-1, 1], "m": 0.5},
    ),
    "a pole in the quantity": (
        np.array([-1, 1]) / stats.norm.ppf(0.525, scale=0.5**0.5), NORMAL, "interval", ["1/m"], {"x": 0},
    ),
    "thirty-two modes": (
        np.mean(CROSSINGS), "t ~ Uniform(0, 100); x ~ Normal(sin(t), sd=1/1000)", "mean", [], {"x": 0.5},
    ),
    "a range far in a gamma's tail": (
        ends(lambda t: math.exp(1000 * math.log(t / 101) + 101 - t), 100, 101), "t ~ Uniform(100, 101); x ~ Poisson(t)",
        "interval", [], {"x": 1000},
    ),
    "a whole number as the end of a support": (
        0.5, "t ~ Bernoulli(1/2); x ~ Density(exp(t - x), t, oo)", "predictive", [], {"x": 0.5, "x_new": math.log(2)},
    ),
    "a name that ends in an underscore": (
        0.2, "m ~ Normal(a, sd=a_); x ~ Normal(m, sd=1)", "mean", [], {"a": 1, "a_": 2, "x": 0},
    ),
    "a mean of Phi": (float(mpmath.quad(lambda t: 2 * t * mpmath.ncdf(t), [0, 1])), FLAT, "mean", ["Phi(t)"], {"x": 1}),
    "a negative binomial coefficient": (1 / 12, FLAT, "mean", ["t*abs(binomial(c, 2))"], {"x": 1, "c": 0.5}),
    "a negative zeta": (-2 / 3 * float(mpmath.zeta(0.5)), FLAT, "mean", ["t*abs(zeta(1/2))"], {"x": 1}),
    "data that only the rival allows": (0, "y ~ Uniform(0, 1)", "bayes_factor", ["y ~ Normal(0, sd=1)"], {"y": 2}),
}  # fmt: skip
MIXTURE = (
    "x[i] ~ Density((exp(-x[i]^2/2) + exp(-(x[i] - m)^2/(2*s^2))/s)/sqrt(8*pi), -oo, oo) for i in 1..n; assume s > 0"
)
REFUSED = {
    "p > 0": ("x ~ Binomial(n, p)", "fisher", ["p"], {"n": 3, "p": 0}),
    "no maximum": (MIXTURE, "mle", ["m", "s"], {"x": [0.1, -0.5, 3, 3.4, 4.2]}),
    "too flat": ("x[i] ~ Gamma(a, rate=b) for i in 1..n", "mle", ["a", "b"], {"x": [1000, 1000.1, 1000.3]}),
    "cancellation": (
        "matrix X[n, k]; vector b[k]; y ~ MultivariateNormal(X*b, cov=v*eye(n))", "mle", ["b", "v"],
        {"X": [[1, 0], [1, 1], [1, 2], [1, 3]], "y": 1e13 + np.array([1, 3, 4, 8])},
    ),
    "≥ 1": ("p ~ Beta(1, 1); x[i] ~ Geometric(p, start=1) for i in 1..n", "mean", [], {"n": 2, "x_bar": 0.5}),
    "not both": ("t ~ Gamma(1, rate=1); x[i] ~ Poisson(t) for i in 1..n", "mean", [], {"x": [1, 2], "x_bar": 7}),
}  # fmt: skip


@pytest.mark.parametrize("name", RIGHT)
def test_the_value_is_right(name):
    want, model, question, arguments, values = RIGHT[name]
    assert answer(model, question, *arguments, **values) == pytest.approx(want, rel=1e-6)


@pytest.mark.parametrize("reason", REFUSED)
def test_the_value_is_refused_with_its_reason(reason):
    model, question, arguments, values = REFUSED[reason]
    with pytest.raises(sb.SymbayesError, match=reason):
        answer(model, question, *arguments, **values)


@pytest.mark.parametrize(
    "model, x, t, want",
    [
        ("t ~ Flat(); x ~ Bernoulli(Phi(t))", 0, 50, stats.norm.logsf(50)),
        ("t ~ Flat(0, oo); x ~ Poisson(t)", 10**15, 1e15, -math.log(2e15 * math.pi) / 2),
        ("t ~ Flat(0, oo); x ~ StudentT(t)", 1, 1e15, stats.norm.logpdf(1)),
    ],
)
def test_a_log_posterior_does_not_cancel(model, x, t, want):
    assert parse(model).log_posterior(x=x)([t]) == pytest.approx(want)


def test_a_divergence_is_never_negative_or_undefined():
    with pytest.raises(sb.ModelError, match="b ≥ a"):
        sb.kl_divergence(sb.Uniform(0, a), sb.Uniform(0, b)).evaluate(a=2, b=1)
    with pytest.raises(sb.DoesNotExist, match="infinite"):
        sb.kl_divergence(sb.Bernoulli(0.5), sb.Bernoulli(0))


def test_a_probability_below_all_floats_keeps_its_size():
    found = parse(BETA).probability("p > 1/2").evaluate(a=1, b=1, n=5000, x=10)
    assert found.log10 == pytest.approx(math.log10(sum(math.comb(5001, k) for k in range(11))) - 5001 * math.log10(2))


def test_sympy_evaluates_a_quantile_in_a_far_tail():
    result = parse("t ~ Uniform(100, 101); x ~ Poisson(t)").interval().result
    assert [float(end.subs(x, 3)) for end in result] == pytest.approx(
        ends(lambda t: t**3 * math.exp(100 - t), 100, 101)
    )


def test_tricomis_function_takes_whole_parameters():
    result = parse("t ~ Gamma(1, rate=1); x ~ Poisson(t)").mean("(1 + t)^c").result
    assert float(result.subs({"x": 0, "c": 2})) == pytest.approx(2.5)


def test_a_limit_has_no_infinite_case():
    assert not parse(BETA).map().limit("a", 0).result.has(sp.oo)


def test_a_tail_like_a_power_of_a_logarithm_is_not_cut_short():
    assert parse("t ~ Flat(0, oo); x ~ Beta(t, 1)").predictive().report
    assert sb.verify(r"\int_2^\infty \frac{dx}{x (\log x)^3}", r"\frac{1}{2 (\log 2)^2}").status != "wrong"


def test_the_product_of_two_chances_has_a_positive_kernel():
    model = parse("p ~ Beta(a, b); q ~ Beta(c, d); x ~ Binomial(n, p); y ~ Binomial(k, q)")
    found = model.posterior("p*q").evaluate(u=0.3, a=1, b=1, c=1, d=1, n=0, k=0, x=0, y=0)
    assert found == pytest.approx(-math.log(0.3))


def test_thirds_may_be_floats():
    assert sb.bayes_rule({"a": 1 / 3, "b": 2 / 3}, {"a": 0.5, "b": 0.1}).result["a"] == sp.Rational(5, 7)


def test_a_discrete_range_is_rounded_inwards():
    assert sb.max_entropy(x, 0.5, 3.5, discrete=True).result == sp.Rational(1, 3)


def test_the_logarithm_of_an_end_that_is_0_has_a_sign():
    result = parse("t ~ LogNormal(2, sd=1); x ~ Uniform(-t, t)").marginal().result
    assert float(result.subs(x, 0)) == pytest.approx(math.exp(-1.5) / 2)


def test_a_series_with_huge_parameters_gives_way_to_quadrature():
    found = answer("t ~ Beta(2000, 1000); x ~ Bernoulli(t^2/(1 + t))", "mean", x=1)
    prior = stats.beta(2000, 1000)
    assert found == pytest.approx(prior.expect(lambda t: t**3 / (1 + t)) / prior.expect(lambda t: t**2 / (1 + t)))


def test_a_quantile_below_the_floats_fails_no_check():
    found = answer("t ~ Gamma(a, rate=b); x ~ Beta(t + 1, 1)", "interval", "t", 0.999, a=500, b=2, x=0.2)
    assert found == pytest.approx((119.29837174173963, 160.1178068283172))


def test_impossible_data_have_no_shortest_interval():
    with pytest.raises(sb.SymbayesError):
        answer("t ~ Uniform(50, 60); x[i] ~ Density(exp(t^2 - x[i]), t^2, oo) for i in 1..n", "hdi", x=[0.5, 0.5])


def test_a_tiny_variance_far_from_0():
    found = answer("t ~ Logistic(0, 0.3); x ~ Poisson(2*exp(t))", "variance", x=10**9)
    assert found == pytest.approx(1e-9, rel=1e-4)


def test_a_maximum_next_to_0_at_a_huge_count():
    model = "t ~ Proportional(1 + t^2, 0, 1); x[i] ~ NegativeBinomial(2.5, t) for i in 1..n"
    assert answer(model, "map", x=[10**9]) == pytest.approx(2.5e-9, rel=1e-5)


@pytest.mark.parametrize(
    "model, question, arguments, values",
    [
        ("t ~ Beta(1, 0.3); x ~ NegativeBinomial(2.5, 1/10 + 4*t/5)", "map", [], {"x": 10**9}),
        ("x ~ Cauchy(0, t)", "mle", ["t"], {"x": 0}),
        ("t ~ Cauchy(0, 1); x ~ Normal(0.5, var=exp(t))", "interval", ["t", 0.5], {"x": 0.5}),
        ("t ~ Density(2 - 4*abs(t - 1/2), 0, 1); x ~ Binomial(k, 1/10 + 4*t/5)", "mean", ["1/t^2"], {"k": 10**6, "x": 10**6}),
    ],
)  # fmt: skip
def test_what_is_infinite_gets_no_number(model, question, arguments, values):
    with pytest.raises(sb.SymbayesError):
        answer(model, question, *arguments, **values)


def test_a_monotone_posterior_may_be_flat_for_one_observation():
    model = "t ~ Proportional(1/t, 0, oo); x[i] ~ Pareto(shape=1, minimum=t) for i in 1..n"
    assert answer(model, "map", x=[2]) == pytest.approx((0, 2))
    assert answer(model, "map", x=[2, 3]) == 2


def test_a_maximum_on_a_curved_end_passes_its_check():
    model = "t ~ Beta(a, b); x ~ Pareto(shape=k, minimum=t/(1 - t))"
    assert answer(model, "map", a=1, b=4, k=3, x=1.3) == pytest.approx(1.3 / 2.3)

"""Properties of any expression, given anything, against SciPy, enumeration and quadrature."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats
from test_awkward import answer

import symbayes as sb

parse = sb.Model.parse
TOTAL, LARGEST, LEAST = (f"{kind}(x[i] for i in 1..n)" for kind in ("sum", "max", "min"))
SCATTER = "sum((x[i] - x_bar)^2 for i in 1..n)"
FAMILIES = {
    "Gamma(a, rate=b)": stats.gamma(2.5, scale=1 / 1.5),
    "Beta(a, b)": stats.beta(2.5, 1.5),
    "Normal(a, sd=b)": stats.norm(2.5, 1.5),
    "LogNormal(a, sd=b)": stats.lognorm(1.5, scale=math.exp(2.5)),
    "Rayleigh(b)": stats.rayleigh(scale=1.5),
    "Lomax(shape=a + 3, scale=b)": stats.lomax(5.5, scale=1.5),
    "Poisson(a)": stats.poisson(2.5),
    "NegativeBinomial(a, 1/b)": stats.nbinom(2.5, 1 / 1.5),
}


def number(derivation, **values):
    assert derivation.report and derivation.latex()
    return derivation.evaluate(derivation.usable(values))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_properties_of_a_family(family):
    model, law = parse(f"x ~ {family}"), FAMILIES[family]
    moments = [number(question(), a=2.5, b=1.5) for question in (model.mean, model.variance, model.skewness)]
    assert moments == pytest.approx(list(map(float, law.stats("mvs"))))
    u = law.ppf(0.7)
    assert answer(f"x ~ {family}", "cdf", **model.mean().usable({"a": 2.5, "b": 1.5}), u=u) == pytest.approx(law.cdf(u))


def test_quantiles_modes_and_entropy():
    model, law = parse("x ~ Gamma(a, rate=b)"), FAMILIES["Gamma(a, rate=b)"]
    found = [number(d, a=2.5, b=1.5) for d in (model.quantile("x", 0.9), model.median(), model.mode(), model.entropy())]
    assert found == pytest.approx([law.ppf(0.9), law.median(), 1, law.entropy()])


def test_a_generating_function_says_where_it_is_finite():
    found = parse("x ~ Exponential(rate=r)").mgf("2*x")
    r, t = sp.symbols("r t")
    assert sp.simplify(found.result - r / (r - 2 * t)) == 0
    assert [c.subs({r: 1, t: 0.6}) for c in found.conditions].count(False) == 1


@pytest.mark.parametrize(
    "model, g, given, family, law",
    [
        ("x ~ Normal(0, sd=2)", "x^2/4", None, "ChiSquared", stats.chi2(1)),
        ("x ~ Beta(2, 3)", "x/(1 - x)", None, "BetaPrime", stats.betaprime(2, 3)),
        ("x ~ Normal(1, sd=2); y ~ Normal(x, sd=1)", "x - 2*y", [], "Normal", stats.norm(-1, 8**0.5)),
        ("x ~ ChiSquared(3); y ~ ChiSquared(5)", "5*x/(3*y)", None, "F", stats.f(3, 5)),
        ("x ~ Uniform(0, 2); y ~ Uniform(0, 1)", "x + y", None, None, stats.trapezoid(1 / 3, 2 / 3, scale=3)),
        ("x[i] ~ ChiSquared(2) for i in 1..n", TOTAL, None, "ChiSquared", stats.chi2(8)),
        ("x[i] ~ Uniform(0, 1) for i in 1..n", LEAST + "*3", None, None, stats.beta(1, 4, scale=3)),
        ("x[i] ~ Normal(0, sd=1) for i in 1..n", SCATTER, None, "ChiSquared", stats.chi2(3)),
        ("x[i] ~ Pareto(shape=2, minimum=1) for i in 1..n", "sum(log(x[i]) for i in 1..n)", None, "Gamma", stats.gamma(4, scale=0.5)),
        ("x ~ Normal(0, sd=1); y ~ Normal(0, sd=1)", "x/abs(y)", None, "Cauchy", stats.cauchy()),
        ("x ~ Normal(0, sd=1); y ~ Normal(0, sd=1)", "sqrt(x^2 + y^2)", None, "Rayleigh", stats.rayleigh()),
        ("x ~ Normal(0, sd=1); y ~ Normal(0, sd=1)", "x", ["x + y == 2"], "Normal", stats.norm(1, 0.5**0.5)),
        ("x ~ Normal(0, sd=1)", "x", ["x > -1"], None, stats.truncnorm(-1, np.inf)),
        ("x ~ Exponential(rate=1); y ~ Exponential(rate=1)", "x", ["x + y == 3"], "Uniform", stats.uniform(0, 3)),
    ],
)  # fmt: skip
def test_the_density_of_a_function(model, g, given, family, law):
    found = parse(model).distribution(g, given=given)
    assert (found.distribution and found.distribution.name) == family
    for u in (-0.5, 0.4, 1.5, 2.6):
        assert number(found, u=u, n=4) == pytest.approx(law.pdf(u))


@pytest.mark.parametrize(
    "model, g, mass",
    [
        ("x[i] ~ Geometric(0.3, start=1) for i in 1..n", TOTAL, lambda u: stats.nbinom.pmf(u - 3, 3, 0.3)),
        ("x[i] ~ DiscreteUniform(1, 6) for i in 1..n", LARGEST, lambda u: (u**3 - (u - 1) ** 3) / 216),
        ("x[i] ~ Poisson(i) for i in 1..n", TOTAL, lambda u: stats.poisson.pmf(u, 6)),
        ("x ~ DiscreteUniform(1, 6); y ~ DiscreteUniform(1, 6)", "x + y", lambda u: (u - 1) / 36),
        (
            "x ~ DiscreteUniform(1, 6); y ~ DiscreteUniform(1, 6)",
            "abs(x - y) + 2",
            lambda u: (8 - u) / (36 if u == 2 else 18),
        ),
        ("x ~ Exponential(rate=0.5)", "floor(x)", lambda u: stats.geom.pmf(u + 1, 1 - math.exp(-0.5))),
    ],
)
def test_the_mass_function_of_a_function(model, g, mass):
    found = parse(model).distribution(g)
    assert [number(found, u=u, n=3) for u in (2, 3, 5)] == pytest.approx([mass(u) for u in (2, 3, 5)])


def test_moments_of_sums_need_no_distribution():
    model, values = parse("x[i] ~ Bernoulli(p) for i in 1..n"), np.indices((2,) * 5).reshape(5, -1)
    weights, scatter = stats.bernoulli.pmf(values, 0.3).prod(axis=0), 5 * values.var(axis=0)
    expected = weights @ scatter**2 - (weights @ scatter) ** 2
    assert number(model.variance(SCATTER), p=0.3, n=5) == pytest.approx(expected)


def test_a_slope_has_the_variance_of_least_squares():
    model = parse("y[i] ~ Normal(b*z[i], sd=s) for i in 1..n")
    slope = "sum(z[i]*y[i] for i in 1..n)/sum(z[i]^2 for i in 1..n)"
    assert number(model.variance(slope), z=[1, 2, 4], s=3, b=1) == pytest.approx(9 / 21)


def test_the_mean_of_the_largest_is_a_harmonic_number():
    found = parse("x[i] ~ Exponential(rate=r) for i in 1..n").mean(LARGEST)
    assert number(found, r=2, n=50) == pytest.approx((special.digamma(51) + np.euler_gamma) / 2)


def test_given_replaces_the_data():
    model = parse("m ~ Normal(0, sd=2); x[i] ~ Normal(m, sd=1) for i in 1..n")
    assert number(model.variance("x_bar", given=[]), n=4) == pytest.approx(4.25)
    assert number(model.variance("x_bar", given=["m"]), n=4, m=7) == pytest.approx(0.25)
    assert number(model.covariance("x[1]", "x[2]", given=[]), n=4) == pytest.approx(4)
    assert [model.mean("m", given=["m"]).result, model.variance("m", given=["m"]).result] == [sp.Symbol("m"), 0]
    assert number(model.variance("x_new"), x=[1, 2]) == pytest.approx(1 + 1 / 2.25)


def test_a_tie_counts_only_in_a_weak_inequality():
    model, law = parse("x ~ Poisson(2)"), stats.poisson(2)
    for condition, first in (("x > 1", 2), ("x >= 1", 1)):
        assert number(model.mean("x", given=[condition])) == pytest.approx(law.expect(lb=first, conditional=True))


def test_the_least_value_of_a_largest_count():
    found = parse("x[i] ~ Bernoulli(p) for i in 1..n").probability(LARGEST + " == 0")
    assert number(found, p=0.3, n=4) == pytest.approx(0.7**4)


def test_a_distribution_function_across_a_pole():
    model, law = parse("x ~ Normal(1, sd=1)"), stats.norm(1)
    assert number(model.cdf("1/x"), u=2) == pytest.approx(law.cdf(0) + law.sf(0.5))
    assert number(model.cdf("1/x"), u=-2) == pytest.approx(law.cdf(0) - law.cdf(-0.5))


def test_a_quantile_has_the_cases_of_its_distribution_function():
    found = parse("x ~ Laplace(m, b)").quantile("x", "q")
    assert found.result.has(sp.Piecewise)
    assert [number(found, m=1, b=2, q=q) for q in (0.1, 0.8)] == pytest.approx(stats.laplace.ppf([0.1, 0.8], 1, 2))


def test_an_expression_need_be_real_only_where_it_is_used():
    assert answer("x ~ Binomial(3, 1/2)", "mean", "1/x if x > 0 else 0") == pytest.approx(29 / 48)
    found = parse("x ~ Normal(0, sd=1)").mean("sqrt(x)", given=["x > 0"])
    assert number(found) == pytest.approx(stats.halfnorm.expect(math.sqrt))


def test_a_total_bounds_each_of_three_terms():
    model = parse("x ~ Exponential(rate=1); y ~ Exponential(rate=1); z ~ Exponential(rate=1)")
    assert number(model.variance("x", given=["x + y + z == 3"])) == pytest.approx(stats.beta(1, 2, scale=3).var())


def test_an_inequality_between_vectors_is_refused():
    with pytest.raises(sb.ModelError, match="vector"):
        REGRESSION.probability("y < 1")


def test_two_members_are_not_taken_for_one():
    with pytest.raises(sb.NoClosedForm):
        answer("x[i] ~ Uniform(0, 1) for i in 1..n", "mean", "sum(sum(x[i]*x[j] for j in 1..n) for i in 1..n)", n=3)


def test_a_sample_too_small_for_the_route_gets_no_number():
    with pytest.raises(sb.ModelError, match="n ≥ 2"):
        parse("x[i] ~ Uniform(0, 1) for i in 1..n").mean(f"{LARGEST} + {LEAST}").evaluate(n=1)


REGRESSION = parse("matrix X[n, k]; vector b[k]; matrix A[n, n]; y ~ MultivariateNormal(X*b, cov=v*eye(n))")
DESIGN = np.array([[1.0, 0], [1, 1], [1, 3]])


def test_least_squares_is_normal():
    law = stats.multivariate_normal([1, 2], 3 * np.linalg.inv(DESIGN.T @ DESIGN))
    found = REGRESSION.distribution("inv(X'*X)*X'*y")
    assert found.distribution.name == "MultivariateNormal"
    assert number(found, X=DESIGN, b=[1, 2], v=3, u=[0.5, 2.2]) == pytest.approx(law.pdf([0.5, 2.2]))


def test_the_mean_of_a_quadratic_form():
    form, mean = np.arange(9.0).reshape(3, 3), DESIGN @ [1, 2]
    found = number(REGRESSION.mean("y'*A*y"), X=DESIGN, b=[1, 2], v=3, A=form)
    assert found == pytest.approx(mean @ form @ mean + 3 * np.trace(form))
    assert number(REGRESSION.mean("(y - X*b)'*(y - X*b)"), n=3, v=3) == pytest.approx(9)


def test_with_no_formula_there_is_a_number():
    expected = integrate.quad(lambda x: math.sin(x**3) * stats.beta.pdf(x, 2, 3), 0, 1)[0]
    assert answer("x ~ Beta(2, 3)", "mean", "sin(x^3)") == pytest.approx(expected)


def test_a_value_with_a_mass_gets_no_density():
    with pytest.raises(sb.NoClosedForm):
        answer("x ~ Normal(0, sd=1)", "distribution", "max(x, 0)", u=1)


@pytest.mark.parametrize(
    "model, question, arguments, options, error",
    [
        ("x ~ Cauchy(0, 1)", "mean", ["x"], {}, sb.DoesNotExist),
        ("x ~ Poisson(2)", "mean", ["1/x"], {}, sb.DoesNotExist),
        ("x ~ Pareto(shape=3, minimum=1)", "mgf", [], {}, sb.DoesNotExist),
        ("x ~ Uniform(0, 1)", "mean", ["x"], {"given": ["x > 2"]}, sb.DoesNotExist),
        ("m ~ Flat(); x ~ Normal(m, sd=1)", "mean", ["x"], {"given": []}, sb.DoesNotExist),
        ("m ~ Flat(); x ~ Normal(m, sd=1)", "mean", ["x"], {}, sb.ModelError),
        ("x ~ Normal(u, sd=1)", "cdf", ["x"], {}, sb.ModelError),
        ("x ~ Normal(0, sd=1)", "mean", ["x"], {"given": ["x + 1"]}, sb.ModelError),
        ("x[i] ~ Normal(0, sd=1) for i in 1..3", "mean", ["x[4]"], {}, sb.ModelError),
        ("x[i] ~ Normal(0, sd=1) for i in 1..n", "mean", ["sum(x[i])"], {}, sb.ModelError),
    ],
)
def test_what_has_no_answer_is_refused(model, question, arguments, options, error):
    with pytest.raises(error):
        getattr(parse(model), question)(*arguments, **options)


def test_a_wrong_theorem_about_samples_is_caught(monkeypatch):
    from symbayes.probability import statistics

    monkeypatch.setattr(statistics, "ChiSquared", lambda df: sb.ChiSquared(df + 1))
    with pytest.raises(sb.CheckFailed):
        parse("x[i] ~ Normal(0, sd=1) for i in 1..n").mean(f"exp(-{SCATTER})")


@pytest.mark.parametrize("question, expected", [("entropy(2*x)", "log 6"), ("entropy(Uniform(0, 5))", "log 5")])
def test_entropy_is_of_the_model_or_of_a_distribution(run, question, expected):
    status, said = run("derive", "x ~ Uniform(0, 3)", question)
    assert status == 0 and expected in said


def test_the_command_line_takes_given(run):
    status, said = run("derive", "p ~ Beta(a, b); x ~ Binomial(n, p)", "probability(x > 0, given=[p])")
    assert status == 0 and "1 − (1 − p)ⁿ" in said

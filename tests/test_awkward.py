"""Questions at awkward values, each with its right answer from SciPy, mpmath or a formula worked by hand."""

import copy
import math
import pickle
import re

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import integrate, optimize, special, stats

import symbayes as sb

parse = sb.Model.parse
TAILS = np.array([0.025, 0.975])
COIN = "p ~ Uniform(0, 1); x ~ Binomial(n, p)"
BETA = "p ~ Beta(a, b); x ~ Binomial(n, p)"
COUNT = "t ~ Gamma(2, rate=1); x ~ Poisson(t)"
NORMAL = "m ~ Normal(0, sd=1); x ~ Normal(m, sd=1)"
CAUCHY = "t ~ Flat(); x[i] ~ Cauchy(t, 1) for i in 1..n"
WINDOW = "t ~ Flat(); x[i] ~ Uniform(t, t + 1) for i in 1..n"
SPREAD = "mu ~ Normal(m, sd=s); v ~ InverseGamma(a, b); y[i] ~ Normal(mu, var=v) for i in 1..n"


def answer(model, question, *arguments, **values):
    """From the formula, or numerically where there is none."""
    try:
        found = getattr(parse(model), question)(*arguments)
    except sb.NoClosedForm as error:
        found = error
    return found.evaluate(**values)


def area(f, *points):
    return sum(integrate.quad(f, lo, hi, epsabs=0, epsrel=1e-10)[0] for lo, hi in zip(points, points[1:]))


def mean(kernel, *points):
    return area(lambda t: t * kernel(t), *points) / area(kernel, *points)


def ends(kernel, lo, hi):
    total = area(kernel, lo, hi)
    return [optimize.brentq(lambda u, q=q: area(kernel, lo, u) / total - q, lo + 1e-6, hi) for q in TAILS]


def peak(f, lo, hi):
    grid = np.linspace(lo, hi, 20_000)
    k = np.argmax(f(grid))
    return optimize.minimize_scalar(lambda t: -f(t), bracket=tuple(grid[k - 1 : k + 2])).x


def normal(x, centre, sd):
    return np.exp(-(((x - centre) / sd) ** 2) / 2) / (sd * math.sqrt(2 * math.pi))


def difference_of_chances():
    """The interval of p - q, for p ~ Beta(51, 951) and q ~ Beta(71, 931)."""
    q = np.linspace(0, 0.2, 2001)
    weights = stats.beta.pdf(q, 71, 931) * q[1]
    return [optimize.brentq(lambda d, s=s: weights @ stats.beta.cdf(q + d, 51, 951) - s, -1, 1) for s in TAILS]


def schools(y, s):
    """The mean of the spread between groups, with their effects and their centre integrated out by hand."""

    def kernel(tau):
        w = 1 / (np.square(s) + tau**2)
        return np.sqrt(w.prod() / w.sum()) * np.exp(-w @ (y - w @ y / w.sum()) ** 2 / 2)

    return mean(kernel, 0, 50, np.inf)


def case(name, want, model, question, *arguments, **values):
    return pytest.param(want, model, question, arguments, values, id=name)


SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "s": [15, 10, 16, 11, 9, 11, 10, 18]}
ANSWERS = [
    *[
        case(f"a corner at {x} and a prior on 0..1", lambda x=x: mean(lambda t: math.exp(-abs(x - t)), 0, 0.25, 1),
             "t ~ Uniform(0, 1); x ~ Laplace(t, 1)", "mean", x=x)
        for x in (-1, 0, 0.25, 1, 3)
    ],
    *[
        case(f"corners at 0 and {x}", lambda x=x: mean(lambda t: math.exp(-abs(t) / 2 - abs(x - t)), -90, -2, 0, 1, 90),
             "t ~ Laplace(0, 2); x ~ Laplace(t, 1)", "mean", x=x)
        for x in (-2, 1)
    ],
    case("an event in a reciprocal", lambda: stats.norm.cdf(2, -0.5, 0.5**0.5) - stats.norm.cdf(0, -0.5, 0.5**0.5),
         NORMAL, "probability", "1/m > 1/2", x=-1),
    case("a reciprocal whose prior is far from 0", lambda: 0.5,
         "m ~ Normal(100, sd=1); x ~ Normal(m, sd=1)", "probability", "1/m > 1/100", x=-100),
    *[
        case(f"the higher of two peaks at {x}", lambda x=x: peak(lambda m: stats.norm.logpdf(x, m, abs(m)), -9, 9),
             "m ~ Flat(); x ~ Normal(m, var=m^2)", "mle", x=x)
        for x in (-1, 2)
    ],
    case("a narrow peak far from the prior", lambda: peak(lambda t: -(t**2) / 200 - np.log(0.01 + (t - 40) ** 2), -9, 50),
         "t ~ Normal(0, sd=10); x ~ Cauchy(t, 1/10)", "map", x=40),
    case("two modes far apart", lambda: 500, CAUCHY, "mean", x=[0] * 5 + [1000] * 5),
    case("a maximum on a whole interval", lambda: (-0.3, 0.2), WINDOW, "mle", x=[0.2, 0.7]),
    case("a likelihood whose constant holds the parameter",
         lambda: peak(lambda m: -3 * special.log_ndtr(m) - sum((y - m) ** 2 for y in (0.2, 0.5, 1.4)) / 2, -5, 5),
         "y[i] ~ Proportional(exp(-(y[i] - m)^2/2), 0, oo) for i in 1..n", "mle", "m", y=[0.2, 0.5, 1.4]),
    case("an A/B test", difference_of_chances,
         "p ~ Beta(1, 1); q ~ Beta(1, 1); x ~ Binomial(n, p); y ~ Binomial(m, q)", "interval", "p - q",
         x=50, n=1000, y=70, m=1000),
    case("a prior that cuts off the likelihood", lambda: stats.beta.isf(stats.beta.sf(0.5, 11, 91) * TAILS[::-1], 11, 91),
         "t ~ Uniform(1/2, 1); x ~ Binomial(n, t)", "interval", x=10, n=100),
    case("a prior whose share is below the floats", lambda: ends(lambda p: (10 * p) ** 1500 * ((1 - p) / 0.9) ** 500, 0.09, 0.1),
         "p ~ Uniform(0, 1/10); x ~ Binomial(n, p)", "interval", n=2000, x=1500),
    case("a gamma kernel of shape 0", lambda: ends(lambda t: math.exp(-t) / t, 1, 50),
         "t ~ Pareto(shape=a, minimum=b); x ~ Poisson(t)", "interval", a=1, b=1, x=1),
    case("a scale with a uniform prior", lambda: ends(lambda t: normal(1, 0, t), 0.05, 3),
         "t ~ Uniform(0, 3); y ~ Normal(0, sd=t)", "interval", y=1),
    case("a group's scale with a uniform prior",
         lambda: normal(1, 0.5, 1) * area(lambda t: normal(0.5, 0, t), 0, 3) / area(lambda t: normal(1, 0, math.hypot(1, t)), 0, 3),
         "t ~ Uniform(0, 3); m ~ Normal(0, sd=t); y ~ Normal(m, sd=1)", "posterior", "m", m=0.5, y=1),
    case("no values for what was integrated out", lambda: schools(**SCHOOLS),
         "mu ~ Flat(); tau ~ Flat(0, oo); theta[j] ~ Normal(mu, sd=tau) for j in 1..J;"
         "y[j] ~ Normal(theta[j], sd=s[j]) for j in 1..J", "mean", "tau", **SCHOOLS),
    case("a sample of two, where the formula changes", lambda: math.log(5) / 0.4,
         "c ~ Uniform(0, 10); y[i] ~ Uniform(0, c) for i in 1..n", "mean", y=[1, 2]),
    case("a rare event", lambda: stats.gamma.ppf(TAILS, 1000) / 1e9, COIN, "interval", n=10**9, x=999),
    case("a level close to 1", lambda: (2.5e-13, 1 - math.sqrt(5e-13)),
         COIN, "interval", None, 1 - sp.Rational(1, 10**12), n=1, x=0),
    case("two far tails", lambda: float(mpmath.erfc(20)), NORMAL, "probability", "m^2 > c", x=0, c=400),
    case("a normal approximation with no formula", lambda: stats.norm.pdf(3, 2, math.sqrt(2 / 3)),
         CAUCHY, "normal_approximation", x=[1, 2, 3], t=3),
    case("an expansion with no formula", lambda: stats.cauchy.logpdf([1, 2, 3], 2).sum() - 1,
         CAUCHY, "expansion", x=[1, 2, 3], t=3),
    case("the square of a sign at 0", lambda: 4 / (2 + math.exp(0.5)),
         "k ~ DiscreteUniform(-1, 1); y ~ Normal(k, sd=1)", "mean", "k^2 + sign(k)^2", y=0),
    *[
        case(f"a constant named {c}", lambda: stats.gamma.ppf(TAILS, 3, scale=0.5) + 2,
             COUNT, "interval", f"t + {c}", x=1, **{c: 2})
        for c in "cuq"
    ],
    case("a masked observation", lambda: 1.5, "m ~ Flat(); x[i] ~ Normal(m, sd=1) for i in 1..n", "mean",
         x=np.ma.masked_equal([1, 2, -999.0], -999)),
    case("counts that miss their total", lambda: 0, "vector a[k]; p ~ Dirichlet(a); x ~ Multinomial(n, p)", "marginal",
         a=[1, 1, 1], x=[0, 3, 4], n=2),
    case("a contrast of chances", lambda: 2 / 7, "p ~ Dirichlet([1, 1, 1]); y ~ Multinomial(n, p)", "mean",
         "[1, -1, 0]'*p", y=[3, 1, 0], n=4),
    case("the prediction of a switch", lambda: np.average(normal(1.5, np.array([0, 2]), 1), weights=[3, math.exp(2)]),
         "z ~ Bernoulli(w); y[j] ~ Normal(A*z, sd=u) for j in 1..m", "predictive", y_new=1.5, A=2, u=1, w=0.25, y=[1, 2]),
    case("a logistic prior", lambda: mean(lambda t: normal(2, t, 1) / math.cosh(t / 2) ** 2, -20, 20),
         "t ~ Logistic(a, b); x ~ Normal(t, sd=1)", "mean", a=0, b=1, x=2),
]  # fmt: skip


@pytest.mark.parametrize("want, model, question, arguments, values", ANSWERS)
def test_an_awkward_question_gets_its_right_answer(want, model, question, arguments, values):
    got = answer(model, question, *arguments, **values)
    assert np.ravel(got) == pytest.approx(np.ravel(want()), rel=2e-6, abs=0)


@pytest.mark.parametrize(
    "model, question, values",
    [
        (WINDOW, "interval", {"x": [0, 5]}),
        (WINDOW, "mle", {"x": [0, 5]}),
        ("c ~ Proportional(c, 0, 10); y[i] ~ Uniform(0, c) for i in 1..n", "mean", {"y": [1, 3, 2, 12]}),
    ],
)
def test_impossible_data_are_refused(model, question, values):
    with pytest.raises(sb.ModelError, match="impossible"):
        answer(model, question, **values)


def test_data_that_are_separated_but_for_a_tie_have_no_mle():
    model = "a ~ Flat(); b ~ Flat(); x[i] ~ Bernoulli(expit(a + b*t[i])) for i in 1..n"
    with pytest.raises((sb.DoesNotExist, sb.NoClosedForm), match="maximum"):
        answer(model, "mle", x=[0, 0, 1, 1], t=[1, 2, 2, 4])


def test_a_transform_must_be_defined_on_the_whole_support():
    model = parse(NORMAL)
    for route in (lambda: model.posterior("log(m)"), lambda: model.posterior().transform("log(m)")):
        with pytest.raises(sb.SymbayesError, match="real only where m > 0"):
            route()
    with pytest.raises(sb.ModelError, match="real only where"):
        parse("y ~ Binomial(n, p)").normal_approximation("p").transform("logit(p)")


def test_a_limit_keeps_the_conditions_of_its_result():
    limit = parse(BETA).map().limit("a", 0)
    assert limit.evaluate(b=2, n=5, x=3) == pytest.approx(2 / 5)
    with pytest.raises(sb.ModelError, match="x ≥ 1"):  # the density grows without bound at 0
        limit.evaluate(b=1, n=3, x=0)


def test_a_limit_is_taken_afresh_at_a_count_of_zero():
    limit = parse(BETA).marginal().limit("a", 0)
    assert [limit.evaluate(b=1, n=3, x=x) for x in range(4)] == [1, 0, 0, 0]


def test_a_degenerate_limit_is_explained():
    with pytest.raises(sb.DoesNotExist, match="degenerates"):
        parse("mu ~ Normal(m, sd=s); x ~ Normal(mu, sd=1)").posterior().limit("s", 0)


def test_the_ends_of_a_discrete_interval_are_integers():
    got = answer("N ~ Poisson(l); x ~ Binomial(N, p)", "interval", l=5, p=0.5, x=2)
    assert [(type(end), end) for end in got] == [(int, 2 + end) for end in stats.poisson.ppf(TAILS, 2.5)]


def test_the_marginal_under_a_flat_prior_is_improper():
    assert parse("m ~ Flat(); x ~ Normal(m, sd=1)").marginal().proper is False


@pytest.mark.parametrize("b", [1.0, -1.0])
def test_a_probit_log_posterior_is_accurate_far_in_the_tails(b):
    log_posterior = parse("b ~ Flat(); x[i] ~ Bernoulli(Phi(b*t[i])) for i in 1..n").log_posterior(x=[1, 0], t=[40, -1])
    assert log_posterior([b]) == pytest.approx(special.log_ndtr([40 * b, b]).sum())


@pytest.mark.parametrize("p", [0, 1])
def test_a_divergence_takes_zero_log_zero_as_zero(p):
    divergence = sb.kl_divergence("Bernoulli(p)", "Bernoulli(q)")
    assert divergence.evaluate(p=p, q=0.25) == pytest.approx(stats.entropy([p, 1 - p], [0.25, 0.75]))


def test_a_redundant_moment_leaves_the_maximum_entropy_as_it_is():
    assert sb.max_entropy("x", 0, sp.oo, {"x": 2, "3*x": 6}).evaluate(x=1) == pytest.approx(stats.expon.pdf(1, scale=2))


def test_moments_without_a_formula_are_matched_numerically():
    shape, scale = sb.assess(sb.Weibull, mean=2, variance=1).evaluate().values()
    assert stats.weibull_min.stats(float(shape), scale=float(scale)) == pytest.approx((2, 1))


def test_moments_that_need_a_fractional_count_are_refused():
    with pytest.raises(sb.DoesNotExist, match="whole number"):
        sb.assess(sb.Binomial, mean=2.5, variance=1)


def test_a_full_conditional_names_all_that_it_is_given():
    text = parse(SPREAD).conditional("mu").text()
    assert "μ | v, y ∼" in text and not re.search(r"μ \| y\s*[∼)]", text)


def test_the_rate_before_a_change_point_is_a_gamma():
    rate = parse(
        "k ~ DiscreteUniform(1, n); r ~ Gamma(a, rate=b); s ~ Gamma(a, rate=b);"
        "y[i] ~ Poisson(s + (r - s)*Heaviside(k - i + 1/2)) for i in 1..n"
    ).conditional("r")
    assert rate.distribution.name == "Gamma"
    values = rate.usable({"r": 1.5, "s": 4, "k": 2, "a": 2, "b": 1, "y": [1, 3, 7, 9]})
    assert rate.evaluate(values) == pytest.approx(stats.gamma.pdf(1.5, 6, scale=1 / 3))


@pytest.mark.parametrize("name", ["y_old", "y_new", "y_bar", "y_hat"])
def test_the_ending_of_a_name_means_nothing(name):
    model = "vector m[d]; matrix V[d, d]; matrix S[d, d]; mu ~ MultivariateNormal(m, cov=V);"
    values = {"m": [0, 0], "V": np.eye(2), "S": np.diag([1, 3]), name: [2, 8]}
    assert answer(f"{model} {name} ~ MultivariateNormal(mu, cov=S)", "mean", "mu", **values) == pytest.approx([1, 2])


def test_a_positive_index_is_no_condition():
    i, n = sp.symbols("i n", positive=True)
    y, rate = sp.IndexedBase("y"), sp.Symbol("r")
    mle = sb.Model({y[i]: sb.Poisson(rate).over((i, 1, n))}).mle(rate)
    assert not [condition for condition in mle.conditions if i in condition.free_symbols]
    assert mle.evaluate(y=[1, 4]) == 2.5


def test_an_exercise_states_its_data_and_not_its_answer(run):
    arguments = "derive", BETA, "interval(p)", "--set", "a=1", "b=1", "n=17", "x=3"
    lower = f"{stats.beta.ppf(0.025, 4, 15):.4g}"
    assert lower in run(*arguments)[1]
    status, exercise = run(*arguments, "--no-solutions")
    assert status == 0 and "n = 17" in exercise and lower not in exercise


def test_a_claim_is_judged_at_the_worked_numbers():
    example = parse(BETA).mean().worked(a=1, b=1, n=10, x=3)
    assert [example.verify(claim).status for claim in ("1/3", "3/10")] == ["holds", "wrong"]


def test_a_claim_may_name_a_distribution():
    posterior = parse("t ~ Gamma(a, rate=b); y[i] ~ Poisson(t) for i in 1..n").posterior()
    claims = [rf"\mathrm{{Gamma}}(a + n\bar y, b + {size})" for size in "n1"]
    assert [posterior.verify(claim).status for claim in claims] == ["holds", "wrong"]


@pytest.mark.parametrize("twin", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_models_derivations_results_and_verdicts_survive_a_copy(twin):
    assert twin(parse(COIN)).marginal().evaluate(n=3, x=1) == pytest.approx(1 / 4)
    marginal = parse("mu ~ Normal(m, sd=s); y[i] ~ Normal(mu, sd=sigma) for i in 1..n").marginal()
    assert twin(marginal).text() == marginal.text()
    assert twin(marginal).evaluate(m=0, s=3, sigma=4, y=[1]) == pytest.approx(normal(1, 0, 5))
    assert twin(marginal.result) == marginal.result
    verdict = parse(COIN).mean().verify("x/(n + 1)")
    assert verdict.status == "wrong" and repr(twin(verdict)) == repr(verdict)


def test_sympy_can_simplify_a_sum_inside_a_sum():
    variance = sp.simplify(parse("y[i] ~ Normal(m, var=v) for i in 1..n").mle("m", "v").result[1])
    data = {sp.IndexedBase("y")[k]: y for k, y in enumerate([1, 2, 6], 1)}
    assert variance.subs("n", 3).doit().subs(data) == sp.Rational(14, 3)


def test_sympy_can_lambdify_an_incomplete_beta_function():
    result = parse("assume 0 < c < 1; p ~ Uniform(0, c); x ~ Binomial(n, p)").marginal().result
    assert sp.lambdify(sp.symbols("c n x"), result)(0.25, 1, 1) == pytest.approx(1 / 8)

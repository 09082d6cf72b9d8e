"""Models in Python and in text, and what a mistake in one is told."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp
import sympy.stats
from cases import BETA, BILLIARD, NORMAL, POISSON
from scipy import integrate, stats

import symbayes as sb

p, x, n, a, b, i, mu, m, s, sigma = sp.symbols("p x n a b i mu m s sigma")


@pytest.mark.parametrize("assumptions", [{}, {"positive": True}, {"real": True}])
def test_results_are_in_the_users_own_symbols(assumptions):
    p, (x, n) = sp.Symbol("p", **assumptions), sp.symbols("x n", integer=True, nonnegative=True)
    model = sb.Model({p: sb.Uniform(0, 1), x: sb.Mass(sp.binomial(n, x) * p**x * (1 - p) ** (n - x), 0, n)})
    assert model.marginal().result == 1 / (n + 1)
    assert model.mean(p).result == (x + 1) / (n + 2)
    assert model.mle(p).result == x / n
    assert model.posterior().distribution == sb.Beta(x + 1, n - x + 1)
    assert model.posterior().support.contains(sp.Rational(1, 2))


def test_a_flat_limit():
    y = sp.IndexedBase("y")
    model = sb.Model({mu: sb.Normal(m, sd=s), y[i]: sb.Normal(mu, sd=sigma).over((i, 1, n))})
    flat = model.posterior().limit(s, sp.oo)
    assert flat.distribution.name == "Normal"
    assert flat.evaluate(mu=1, sigma=2, y=[1, 2, 6]) == pytest.approx(stats.norm.pdf(1, 3, 2 / 3**0.5))


def test_sympy_stats_gamma_has_a_scale_and_its_exponential_a_rate():
    rate = sp.Symbol("rate", positive=True)
    model = sb.Model({rate: sympy.stats.Gamma("G", 3, 2), x: sympy.stats.Exponential("X", rate)})
    assert model.mean(rate).evaluate(x=1.5) == pytest.approx(4 / (1 / 2 + 1.5))


def test_one_at_a_time_is_all_at_once():
    y, k = sp.symbols("y k")
    first = sb.Model({p: sb.Beta(a, b), x: sb.Binomial(n, p)}).posterior()
    second = sb.Model({p: first, y: sb.Binomial(k, p)}).mean(p)
    assert second.evaluate(a=1, b=2, n=5, x=3, k=4, y=1) == pytest.approx(5 / 12)


FAMILIES = {
    "Normal(1, precision=4)": stats.norm(1, 0.5), "LogNormal(1, var=4)": stats.lognorm(2, scale=np.e),
    "HalfNormal(sd=2)": stats.halfnorm(scale=2), "Uniform(1/2, 3)": stats.uniform(0.5, 2.5),
    "Beta(2, 3)": stats.beta(2, 3), "BetaPrime(2, 3)": stats.betaprime(2, 3),
    "Gamma(2, scale=3)": stats.gamma(2, scale=3), "Exponential(rate=2)": stats.expon(scale=0.5),
    "InverseGamma(2, 3)": stats.invgamma(2, scale=3), "ChiSquared(3)": stats.chi2(3),
    "StudentT(3, 1, scale=2)": stats.t(3, 1, 2), "Cauchy(1, 2)": stats.cauchy(1, 2),
    "Laplace(1, 2)": stats.laplace(1, 2), "Logistic(1, 2)": stats.logistic(1, 2),
    "Pareto(shape=3, minimum=1/2)": stats.pareto(3, scale=0.5),
    "Weibull(shape=2, scale=3)": stats.weibull_min(2, scale=3), "Rayleigh(2)": stats.rayleigh(scale=2),
    "GeneralisedInverseGaussian(2, 1, 4)": stats.geninvgauss(2, 2, scale=2),
    "InverseGaussian(2, 3)": stats.invgauss(2 / 3, scale=3), "VonMises(0, 2)": stats.vonmises(2),
    "Bernoulli(0.3)": stats.bernoulli(0.3), "Binomial(4, 0.3)": stats.binom(4, 0.3), "Poisson(2)": stats.poisson(2),
    "Geometric(0.3, start=1)": stats.geom(0.3), "NegativeBinomial(3, 0.3)": stats.nbinom(3, 0.3),
    "BetaBinomial(4, 2, 3)": stats.betabinom(4, 2, 3), "DiscreteUniform(1, 4)": stats.randint(1, 5),
}  # fmt: skip


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_has_scipys_density(family):
    theirs, discrete = FAMILIES[family], hasattr(FAMILIES[family], "pmf")
    points = np.arange(-1, 6) if discrete else np.array([-0.7, 0.2, 0.8, 2.5])
    ours = sb.Model.parse(f"t ~ {family}; y ~ Normal(t, sd=1)").prior("t").lambdify()
    assert ours(points) == pytest.approx(theirs.pmf(points) if discrete else theirs.pdf(points))


@pytest.mark.parametrize(
    "text, told",
    [
        ("x ~ Normal(0, 4)", "sd="),
        ("x ~ Gamma(2, 3)", "rate="),
        ("p ~ Beta(a, b)\nx ~ Binomal(n, p)", "line 2, column 5.*\n*.*Binomial"),
        ("x ~ Density(x, 0, 1)", "1/2"),
        ("x ~ Poisson(9^9^9)", "too large"),
        ("x ~ Poisson(factorial(10^9))", "too large"),
        ("x ~ Poisson(1e999999999)", "too large"),
        ("x ~ Poisson(" + "(" * 500 + "a" + ")" * 501, "nest|deep"),
        ("x ~ Poisson(2a)", r"\*"),
        ("x ~ Poisson(__import__('os'))", "column"),
        ("p ~ Normal(0, sd=1); x ~ Bernoulli(p)", "p"),
        ("x ~ Normal(y, sd=1); y ~ Normal(x, sd=1)", "circle|each other|cycle"),
        ("x[i] ~ Poisson(a)", "for i in"),
        ("", "no |empty"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_explained(text, told):
    with pytest.raises(sb.ModelError, match=told):
        sb.Model.parse(text)


def test_text_is_never_executed(tmp_path):
    code = f"open({str(tmp_path / 'made')!r}, 'w').close()"
    model = sb.Model.parse(BETA)
    for use in (sb.Model.parse, model.mean, model.probability, sb.Poisson, lambda c: model.mean().evaluate(a=c)):
        with pytest.raises(sb.ModelError):
            sb.Model({x: use(code)})
    assert not list(tmp_path.iterdir())


def test_a_name_is_a_symbol_unless_it_is_called():
    model = sb.Model.parse("\ufeffθ ~ Gamma(gamma, rate=E + e − 1)\r\n\r\nN ~ Poisson(θ*I)  # counts\r\n")
    assert model.mean().evaluate(gamma=2, E=3, e=2, I=1, N=3) == pytest.approx(1)


def test_a_bool_is_no_condition():
    with pytest.raises(sb.ModelError):
        sb.Model.parse(BETA).probability(p == 1)


@pytest.mark.parametrize(
    "kernel, lo, hi",
    [
        ("t^a*sqrt(1 - t)", 0, 1),
        ("t^(a - 1)*(1 - t)", 0, 1),
        ("-t^a*(1 - t)^2*log(t)", 0, 1),
        ("exp(a*cos(t))", -sp.pi, sp.pi),
        ("t^(a - 1)*exp(-t - 1/t)", 0, sp.oo),
    ],
)
def test_integrals_that_sympy_gets_wrong_or_never_finishes(kernel, lo, hi):
    density = sb.Model.parse(f"t ~ Proportional({kernel}, {lo}, {hi}); y ~ Normal(t, sd=1); assume a > 0").prior("t")
    for value in (1, 2):
        assert integrate.quad(density.lambdify("t", "a"), float(lo), float(hi), (value,))[0] == pytest.approx(1)


@pytest.mark.parametrize("sample", ["x ~ Exponential(rate=-log(t))", "x[i] ~ Exponential(rate=-log(t)) for i in 1..n"])
def test_a_negative_logarithm_keeps_its_sign(sample):
    model, data = sb.Model.parse(f"t ~ Beta(2, 3); {sample}"), [0.5] if "[" in sample else 0.5
    total = integrate.quad(lambda t: stats.beta.pdf(t, 2, 3) * -np.log(t) * t**0.5, 0, 1)[0]
    assert model.marginal().evaluate(x=data) == pytest.approx(total)
    assert model.posterior().evaluate(x=data, t=0.25) == pytest.approx(stats.beta.pdf(0.25, 2, 3) * np.log(2) / total)


def test_conditions_are_kept_and_enforced():
    mean = sb.Model.parse("v ~ InverseGamma(a, b); x ~ Normal(0, var=v)").mean()
    assert not all(condition.subs({a: sp.Rational(1, 4), b: 1}) for condition in mean.conditions)
    with pytest.raises(sb.ModelError, match="condition"):
        mean.evaluate(a=0.25, b=1, x=1)


def test_evaluation_at_a_million_observations():
    big = 10**6
    posterior = sb.Model.parse(BETA).posterior()
    expected = stats.beta.pdf(0.3001, 300_002, 700_003)
    assert posterior.evaluate(p=0.3001, a=2, b=3, n=big, x=300_000) == pytest.approx(expected, rel=1e-9)
    assert posterior.lambdify()(np.array([0.3001, 2]), a=2, b=3, n=big, x=300_000) == pytest.approx([expected, 0])
    data = 1e8 + np.random.default_rng(0).normal(size=big)
    assert sb.Model.parse(NORMAL).mle("mu", "sigma").evaluate(x=data) == pytest.approx((data.mean(), data.std()))
    counts = np.random.default_rng(0).poisson(3, big)
    ours = sb.Model.parse(POISSON).posterior().evaluate(lambda_=3, a=1, b=1, x=counts)
    assert ours == pytest.approx(stats.gamma.pdf(3, 1 + counts.sum(), scale=1 / (big + 1)))


def test_the_edges():
    model = sb.Model.parse(BILLIARD)
    assert model.mle("p").evaluate(x=0, n=5) == 0
    assert model.posterior().evaluate(p=0, x=0, n=5) == 6
    assert model.posterior().lambdify()(np.array([0, 1]), x=np.int64(0), n=np.int64(20)) == pytest.approx([21, 0])
    with pytest.raises(sb.ModelError):
        model.mean().evaluate(x=7, n=5)


def test_it_works_from_threads():
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda text: sb.Model.parse(text).posterior().check(5), [BETA, NORMAL, POISSON]))


def test_a_script_leaves_nothing_behind(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"import symbayes as sb\nprint(bool(sb.Model.parse({BETA!r}).mean().check()))")
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True) == "True\n"
    assert list(tmp_path.iterdir()) == [script]

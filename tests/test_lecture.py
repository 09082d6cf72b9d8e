"""Hypotheses, filters and the choice of a prior, against published values and SciPy."""

import runpy
from pathlib import Path

import pytest
import sympy as sp
from cases import BETA, BILLIARD, POISSON
from scipy import stats

import symbayes as sb

N, k, x, m, v, n, a, b = sp.symbols("N k x m v n a b")


def test_the_false_coin():
    found = sb.bayes_rule(prior={"honest": (N - 1) / N, "false": 1 / N}, likelihood={"honest": 2**-k, "false": 1})
    assert sp.simplify(found.result["false"] - 2**k / (2**k + N - 1)) == 0
    with pytest.raises(sb.ModelError, match="1"):
        sb.bayes_rule({"a": 0.5, "b": 0.6}, {"a": 1, "b": 1})


def test_the_sunrise():
    days = 6000 * 365
    assert round(sb.Model.parse(BILLIARD).mean().evaluate(n=days, x=days), 8) == 0.99999954


def test_the_robot_at_the_door():
    sense = {"sense": {"open": 0.6, "shut": 0.2}}
    push = {"push": {"open": {"open": 1}, "shut": {"open": 0.8, "shut": 0.2}}}
    assert sb.bayes_filter({"open": 0.5, "shut": 0.5}, [sense, push, sense]).result["open"] == sp.Rational(57, 58)


def test_the_kalman_filter():
    step = sb.Model.parse("x0 ~ Normal(m, var=P); x ~ Normal(a*x0 + u, var=q); y ~ Normal(c*x, var=r)").filter()
    mean, variance = 2 * 1 + 0.5, 4 * 3 + 1
    gain = variance * 3 / (9 * variance + 2)
    expected = stats.norm.pdf(2.2, mean + gain * (7 - 3 * mean), ((1 - gain * 3) * variance) ** 0.5)
    assert step.evaluate(x=2.2, m=1, P=3, a=2, u=0.5, q=1, c=3, r=2, y=7) == pytest.approx(expected)


def test_bayes_factors():
    factor = sb.Model.parse(BILLIARD).bayes_factor("x ~ Binomial(n, 1/2)")
    assert factor.evaluate(n=10, x=3) == pytest.approx(1 / 11 / stats.binom.pmf(3, 10, 0.5))
    with pytest.raises(sb.DoesNotExist, match="improper"):
        sb.Model.parse("mu ~ Flat(); x ~ Normal(mu, sd=1)").bayes_factor("x ~ Normal(0, sd=1)")


def test_conjugacy():
    found = sb.Model.parse(BETA).conjugacy().result
    assert found["conjugate"] and found["sample_size"] == a + b
    assert not sb.Model.parse("mu ~ Laplace(0, 1); x ~ Normal(mu, sd=1)").conjugacy().result["conjugate"]


def test_the_exponential_family_form_is_the_likelihood():
    form = sb.Model.parse("x ~ Poisson(m)").exponential_family(m).result
    density = form["h"] * sp.exp(form["eta"] * form["T"] - form["A"])
    assert float(density.subs({m: 2, x: 3})) == pytest.approx(stats.poisson.pmf(3, 2))


def test_default_priors():
    half = sp.Rational(1, 2)
    posterior = sb.Model.parse("p ~ Jeffreys(); x ~ Binomial(n, p)").posterior()
    assert posterior.distribution == sb.Beta(x + half, n - x + half)
    assert sb.Model.parse("p ~ LaplacePrior(); x ~ Binomial(n, p)").marginal().result == 1 / (n + 1)
    assert sb.Model.parse(BETA).jeffreys("p").proper is True
    assert sb.Model.parse(POISSON).jeffreys("lambda").proper is False


def test_a_density_is_carried_by_its_jacobian():
    odds = sb.Model.parse(BETA).posterior().transform("p/(1 - p)")
    assert odds.evaluate(u=0.7, a=1, b=2, n=5, x=2) == pytest.approx(stats.betaprime.pdf(0.7, 3, 5))
    invariant = sb.Model.parse("x ~ Poisson(m)").invariance(m, sp.sqrt(m))
    assert invariant.report and not invariant.result.free_symbols


@pytest.mark.parametrize(
    "problem, family, theirs",
    [
        ((0, 5, {}), "Uniform", stats.uniform(0, 5).pdf),
        ((0, sp.oo, {x: 2}), "Exponential", stats.expon(scale=2).pdf),
        ((-sp.oo, sp.oo, {x: 2, x**2: 13}), "Normal", stats.norm(2, 3).pdf),
        ((0, sp.oo, {x: 2}), "Geometric", stats.geom(1 / 3, loc=-1).pmf),
    ],
)
def test_maximum_entropy(problem, family, theirs):
    found = sb.max_entropy(x, *problem[:2], moments=problem[2], discrete=family == "Geometric")
    assert found.distribution.name == family
    assert found.evaluate(x=3) == pytest.approx(theirs(3))


def test_entropy_and_divergence():
    assert sb.entropy(sb.Gamma(a, rate=b)).evaluate(a=3, b=2) == pytest.approx(stats.gamma(3, scale=0.5).entropy())
    expected = stats.entropy(*[stats.poisson.pmf(range(60), rate) for rate in (3, 2)])
    assert sb.kl_divergence(sb.Poisson(a), sb.Poisson(b)).evaluate(a=3, b=2) == pytest.approx(expected)


def test_assessment():
    stated = sb.assess(sb.Beta, mean=m, variance=v).evaluate(m=0.3, v=0.01)
    assert stats.beta(*stated.values()).stats() == pytest.approx((0.3, 0.01))
    fitted = sb.assess(sb.Beta, quantiles={0.05: 0.1, 0.95: 0.4}).evaluate()
    assert stats.beta(*fitted.values()).ppf([0.05, 0.95]) == pytest.approx([0.1, 0.4], rel=1e-3)


def test_a_flat_marginal_fixes_the_moments():
    found = sb.Model.parse(BILLIARD).prior_moments()
    assert found.result == 1 / (n + 1)


def test_intervals():
    model, exact = sb.Model.parse(BETA), stats.beta(3, 10)
    assert model.interval().evaluate(a=1, b=2, n=10, x=2) == pytest.approx(exact.interval(0.95))
    lo, hi = model.hdi().evaluate(a=1, b=2, n=10, x=2)
    assert (exact.cdf(hi) - exact.cdf(lo), exact.pdf(lo)) == pytest.approx((0.95, exact.pdf(hi)), rel=1e-5)


def test_the_committed_notes_are_current():
    build = runpy.run_path(str(Path(__file__).parent.parent / "derivations" / "build.py"))
    assert build["stale"](build["topics"]()) == [], "run python derivations/build.py"

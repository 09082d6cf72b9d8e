"""What the user gets where there is no formula."""

import emcee
import numpy as np
import pytest
from cases import POISSON
from scipy import integrate, optimize, stats

import symbayes as sb

DATA = [0.3, -1.2, 2.5, 0.8]


def refusal(text, question, *arguments):
    with pytest.raises(sb.NoClosedForm) as caught:
        getattr(sb.Model.parse(text), question)(*arguments)
    assert caught.value.derivation.latex()
    return caught.value


def test_quadrature_in_one_unknown():
    found = refusal("t ~ Normal(0, sd=1); x[i] ~ Cauchy(t, 1) for i in 1..n", "mean").evaluate(x=DATA)
    moments = [
        integrate.quad(lambda t, k=k: t**k * stats.norm.pdf(t) * stats.cauchy.pdf(DATA, t).prod(), -9, 9)[0]
        for k in (0, 1)
    ]
    assert found == pytest.approx(moments[1] / moments[0])
    assert "numerical" in repr(found)


def test_quadrature_in_three_unknowns():
    priors = "a ~ Normal(0, sd=1); b ~ Normal(0, sd=1); c ~ Normal(0, sd=1); "
    model = priors + "y[i] ~ Bernoulli(1/(1 + exp(-a - b*t[i] - c*u[i]))) for i in 1..n"
    y, t, u = np.array([[1, 0, 1, 1], DATA, [1, 1, -1, 0]])
    nodes, weights = np.polynomial.hermite_e.hermegauss(50)
    a, b, c = (g[..., None] for g in np.meshgrid(nodes, nodes, nodes, indexing="ij"))
    likelihood = (1 / (1 + np.exp(-(2 * y - 1) * (a + b * t + c * u)))).prod(-1)
    expected = likelihood @ weights @ weights @ weights / weights.sum() ** 3
    assert refusal(model, "marginal").evaluate(y=y, t=t, u=u) == pytest.approx(expected, rel=1e-4)


def test_an_mle_without_a_formula():
    data = [0.5, 1.7, 2.2, 0.9, 3.1]
    shape, _, scale = stats.gamma.fit(data, floc=0)
    found = refusal("x[i] ~ Gamma(a, scale=s) for i in 1..n", "mle", "a", "s").evaluate(x=data)
    assert found == pytest.approx((shape, scale), rel=1e-5)


def test_emcee_and_scipy_find_the_exact_posterior():
    log_posterior = sb.Model.parse(POISSON).log_posterior(a=2, b=1, x=[3, 1, 4, 2])
    exact = stats.gamma(12, scale=1 / 5)
    assert optimize.minimize(log_posterior.negative, [1.0], jac=True).x == pytest.approx([11 / 5], rel=1e-4)
    sampler = emcee.EnsembleSampler(10, 1, log_posterior)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(np.linspace(1, 3, 10)[:, None], 1000)
    draws = sampler.get_chain(discard=100)
    assert (draws.mean(), draws.std()) == pytest.approx((exact.mean(), exact.std()), rel=0.1)


def test_full_conditionals_are_named():
    model = sb.Model.parse("mu ~ Normal(m, sd=s); v ~ InverseGamma(a, b); x[i] ~ Normal(mu, var=v) for i in 1..n")
    assert [d.distribution.name for d in model.gibbs().values()] == ["Normal", "InverseGamma"]
    expected = stats.invgamma.pdf(1.5, 2 + 2, scale=1 + np.sum((np.array(DATA) - 0.4) ** 2) / 2)
    assert model.conditional("v").evaluate(v=1.5, mu=0.4, a=2, b=1, x=DATA) == pytest.approx(expected)

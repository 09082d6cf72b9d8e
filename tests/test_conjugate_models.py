"""Derived posteriors against the table of the `conjugate-models` package."""

import numpy as np
import pytest
from conjugate import distributions as their
from conjugate import models as table
from scipy import special, stats

import symbayes as sb

x, counts, angles = np.array([[0.7, 2.1, 1.4, 3.0], [2, 1, 4, 1], [0.3, -0.4, 1.1, 0.6]])
rows, design = np.array([[0.3, 1.0], [1.2, -0.5], [0.8, 0.4], [-1.0, 0.9]]), np.c_[np.ones(4), angles]
m, V, C = np.array([0.5, -0.2]), np.array([[2, 0.3], [0.3, 1]]), np.array([[1, -0.4], [-0.4, 1.5]])
beta, gamma, inverse = their.Beta(2, 3), their.Gamma(2, 3), their.InverseGamma(2, 3)
BETA, GAMMA, INVERSE = "t ~ Beta(2, 3); ", "t ~ Gamma(2, rate=3); ", "t ~ InverseGamma(2, 3); "
nig = their.NormalInverseGamma(mu=1, nu=2, alpha=3, beta=4)
NIG = "v ~ InverseGamma(3, 4); t ~ Normal(1, var=v/2); "
squares = {"x_total": x.sum(), "x2_total": x @ x, "n": 4}


def each(family):
    return f"x[i] ~ {family} for i in 1..n"


# Our model, the data, and their posterior.
SCALAR = [
    (BETA + "x ~ Binomial(7, t)", 3, table.binomial_beta(n=7, x=3, prior=beta)),
    (BETA + "x ~ Bernoulli(t)", 1, table.bernoulli_beta(x=1, prior=beta)),
    (BETA + each("NegativeBinomial(3, t)"), counts, table.negative_binomial_beta(r=3, n=4, x=8, prior=beta)),
    (BETA + each("Geometric(t, start=1)"), counts, table.geometric_beta(x_total=8, n=4, prior=beta)),
    (GAMMA + each("Poisson(t)"), counts, table.poisson_gamma(x_total=8, n=4, prior=gamma)),
    # Their exponential_gamma makes the Poisson's update; an exponential is a gamma of shape 1.
    (GAMMA + each("Exponential(rate=t)"), x, table.gamma_known_shape(x_total=x.sum(), n=4, alpha=1, prior=gamma)),
    (GAMMA + each("Gamma(5, rate=t)"), x, table.gamma_known_shape(x_total=x.sum(), n=4, alpha=5, prior=gamma)),
    (GAMMA + each("InverseGamma(5, t)"), x,
     table.inverse_gamma_known_rate(reciprocal_x_total=sum(1 / x), n=4, alpha=5, prior=gamma)),
    (GAMMA + each("Pareto(shape=t, minimum=0.5)"), x,
     table.pareto_gamma(n=4, ln_x_total=sum(np.log(x)), x_m=0.5, prior=gamma)),
    ("t ~ Normal(1, sd=2); " + each("Normal(t, var=3)"), x,
     table.normal_known_variance(x_total=x.sum(), n=4, var=3, prior=their.Normal(1, 2))),
    ("t ~ Normal(1, sd=2); " + each("Normal(t, precision=3)"), x,
     table.normal_known_precision(x_total=x.sum(), n=4, precision=3, prior=their.Normal(1, 2))),
    (INVERSE + each("Normal(1, var=t)"), x, table.normal_known_mean(**squares, mu=1, prior=inverse)),
    (INVERSE + each("Weibull(shape=2, scale=sqrt(t))"), x,
     table.weibull_inverse_gamma_known_shape(n=4, x_beta_total=x @ x, prior=inverse)),
    ("t ~ Pareto(shape=2, minimum=0.1); " + each("Uniform(0, t)"), x / 10,
     table.uniform_pareto(x_max=0.3, n=4, prior=their.Pareto(x_m=0.1, alpha=2))),
]  # fmt: skip


def posterior(model):
    return sb.Model.parse(model).posterior()


@pytest.mark.parametrize("model, data, theirs", SCALAR, ids=[row[0] for row in SCALAR])
def test_one_parameter(model, data, theirs):
    points = np.array([0.35, 0.6, 0.9])
    assert posterior(model).lambdify()(points, x=data) == pytest.approx(theirs.dist.pdf(points))


def test_hypergeometric():
    """Their update takes the size of the population for that of the sample, so this one is against SciPy."""
    model = "t ~ BetaBinomial(20, 2, 3); x ~ Mass(binomial(t, x)*binomial(20 - t, 5 - x)/binomial(20, 5), 0, 5)"
    joint = stats.betabinom.pmf(range(21), 20, 2, 3) * stats.hypergeom.pmf(2, 20, range(21), 5)
    assert posterior(model).evaluate(t=9, x=2) == pytest.approx(joint[9] / joint.sum())


@pytest.mark.parametrize("family, y", [("Normal", x), ("LogNormal", np.log(x))])
def test_normal_inverse_gamma(family, y):
    if family == "Normal":
        p = table.normal(**squares, prior=nig)
    else:
        p = table.log_normal(ln_x_total=y.sum(), ln_x2_total=y @ y, n=4, prior=nig)
    expected = stats.invgamma.pdf(2, p.alpha, scale=p.beta) * stats.norm.pdf(1.2, p.mu, (2 / p.nu) ** 0.5)
    assert posterior(NIG + each(f"{family}(t, var=v)")).evaluate(t=1.2, v=2, x=x) == pytest.approx(expected)


@pytest.mark.parametrize("sample, data", [("x ~ Multinomial(4, t)", [1, 2, 1]), (each("Categorical(t)"), [2, 1, 3, 2])])
def test_dirichlet(sample, data):
    update = table.multinomial_dirichlet if "Multi" in sample else table.categorical_dirichlet
    expected = stats.dirichlet.pdf([0.2, 0.3, 0.5], update(x=np.array([1, 2, 1]), prior=their.Dirichlet(x[:3])).alpha)
    ours = posterior("vector a[K]; t ~ Dirichlet(a); " + sample)
    assert ours.evaluate(t=[0.2, 0.3, 0.5], a=x[:3], x=data) == pytest.approx(expected)


@pytest.mark.parametrize("spread", ["cov", "precision"])
def test_a_mean_vector(spread):
    update = (
        table.multivariate_normal_known_covariance if spread == "cov" else table.multivariate_normal_known_precision
    )
    p = update(n=4, x_bar=rows.mean(0), prior=their.MultivariateNormal(m, V), **{spread: C})
    ours = posterior("vector t[d]; t ~ MultivariateNormal(m, cov=V); " + each(f"MultivariateNormal(t, {spread}=C)"))
    assert ours.evaluate(t=[0.1, 0.2], m=m, V=V, C=C, x=rows) == pytest.approx(p.dist.pdf([0.1, 0.2]))


def test_a_covariance_matrix():
    prior = "matrix T[d,d]; vector m[d]; T ~ InverseWishart(5, scale=V); "
    p = table.multivariate_normal_known_mean(X=rows, mu=m, prior=their.InverseWishart(5, V))
    ours = posterior(prior + each("MultivariateNormal(m, cov=T)"))
    assert ours.evaluate(T=C, m=m, V=V, x=rows) == pytest.approx(stats.invwishart.pdf(C, p.nu, p.psi))
    p = table.multivariate_normal(X=rows, prior=their.NormalInverseWishart(mu=m, kappa=2, nu=5, psi=V))
    ours = posterior(prior + "t ~ MultivariateNormal(m, cov=T/2); " + each("MultivariateNormal(t, cov=T)"))
    expected = stats.invwishart.pdf(C, p.nu, p.psi) * stats.multivariate_normal.pdf([0.1, 0.2], p.mu, C / p.kappa)
    assert ours.evaluate(t=[0.1, 0.2], T=C, m=m, V=V, x=rows) == pytest.approx(expected)


def test_regression():
    p = table.linear_regression(X=design, y=x, prior=their.NormalInverseGamma(mu=m, delta_inverse=V, alpha=3, beta=4))
    ours = posterior(
        "matrix X[n,k], V[k,k]; vector t[k]; v ~ InverseGamma(3, 4); t ~ MultivariateNormal(m, cov=v*V);"
        "y ~ MultivariateNormal(X*t, cov=v*eye(n))"
    )
    expected = stats.invgamma.pdf(2, p.alpha, scale=p.beta)
    expected *= stats.multivariate_normal.pdf([1, 0.2], p.mu, 2 * p.delta_inverse)
    assert ours.evaluate(t=[1, 0.2], v=2, m=m, V=V, X=design, y=x) == pytest.approx(expected)


def test_a_mean_direction():
    prior = their.VonMisesKnownConcentration(a=2, b=0.5)
    p = table.von_mises_known_concentration(
        cos_total=np.cos(angles).sum(), sin_total=np.sin(angles).sum(), n=4, kappa=1, prior=prior
    )
    resultant = 2 * np.exp(0.5j) + np.exp(1j * angles).sum()
    ours = posterior("t ~ VonMises(0.5, 2); " + each("VonMises(t, 1)")).evaluate(t=0.2, x=angles)
    assert p.b == pytest.approx(np.angle(resultant))
    assert ours == pytest.approx(stats.vonmises.pdf(0.2, abs(resultant), p.b))


KERNELS = {  # their posteriors with no normaliser, against our log posterior
    "gamma": (
        "a ~ Proportional(2^a*gamma(4*a + 1)/(3^(4*a)*gamma(a)^5), 0, oo); b ~ Gamma(4*a + 1, rate=3); "
        + each("Gamma(a, rate=b)"), x,
        table.gamma(x_total=x.sum(), x_prod=x.prod(), n=4, prior=their.GammaProportional(p=2, q=3, r=5, s=4)),
        lambda p, a, b: (a - 1) * np.log(p.p) - b * p.q - p.r * special.gammaln(a) + a * p.s * np.log(b),
    ),
    "gamma_known_rate": (
        "a ~ Proportional(2^(a - 1)*5^(4*a)/gamma(a)^3, 0, oo); " + each("Gamma(a, rate=5)"), x,
        table.gamma_known_rate(x_prod=x.prod(), n=4, beta=5, prior=their.GammaKnownRateProportional(a=2, b=3, c=4)),
        lambda p, a: (a - 1) * np.log(p.a) + a * p.c * np.log(5) - p.b * special.gammaln(a),
    ),
    "von_mises_known_direction": (
        "a ~ Proportional(exp(a)/besseli(0, a)^2, 0, oo); " + each("VonMises(0, a)"), angles,
        table.von_mises_known_direction(centered_cos_total=np.cos(angles).sum(), n=4,
                                        prior=their.VonMisesKnownDirectionProportional(c=2, r=1)),
        lambda p, a: a * p.r - p.c * np.log(special.i0(a)),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", KERNELS)
def test_a_posterior_with_no_normaliser(name):
    model, data, p, log_kernel = KERNELS[name]
    ours = sb.Model.parse(model).log_posterior(x=data)
    here, there = [1.5, 1][: len(ours.names)], [2.5, 2][: len(ours.names)]
    assert ours(here) - ours(there) == pytest.approx(log_kernel(p, *here) - log_kernel(p, *there))

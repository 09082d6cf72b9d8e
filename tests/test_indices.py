"""Variables with several indices, and indexed vectors and matrices, against SciPy and NumPy."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symbayes as sb

parse = sb.Model.parse
Y = np.array([[1.0, 2, 4], [0, 3, 5]])
GROUPS = parse(
    "mu ~ Normal(0, sd=s); t[i] ~ Normal(mu, sd=tau) for i in 1..n;"
    "y[i, j] ~ Normal(t[i], sd=sigma) for i in 1..n, j in 1..J"
)
SPREADS = {"s": 2, "tau": 0.5, "sigma": 1.5}
WITHIN = np.kron(np.eye(2), np.ones((3, 3)))
COVARIANCE = 4 + 0.25 * WITHIN + 2.25 * np.eye(6)  # of all the observations
RATES = parse("l[i] ~ Gamma(a, rate=b) for i in 1..n; y[i, j] ~ Poisson(l[i]*e[j]) for i in 1..n, j in 1..J")


def entries(result, table, **values):
    """A matrix result, by SymPy alone."""
    written = result.subs(values).as_explicit().doit()
    members = {s: table[tuple(k - 1 for k in s.indices)] for s in written.atoms(sp.Indexed)}
    return np.array(written.xreplace(members), float)


def test_the_marginal_of_grouped_data_is_one_multivariate_normal():
    marginal = GROUPS.marginal()
    assert marginal.report
    assert marginal.evaluate(y=Y, **SPREADS) == pytest.approx(stats.multivariate_normal(cov=COVARIANCE).pdf(Y.ravel()))


@pytest.mark.parametrize("i", [1, 2])
def test_a_groups_mean_is_the_regression_on_all_the_data(i):
    expected = (4 + 0.25 * WITHIN[3 * i - 1]) @ np.linalg.solve(COVARIANCE, Y.ravel())
    assert GROUPS.mean("t").evaluate(y=Y, i=i, **SPREADS) == pytest.approx(expected)


def test_a_covariate_may_have_fewer_indices_than_the_data():
    found = RATES.posterior().evaluate(l=[1.0, 1.5], y=Y, e=[1, 2, 3], a=2, b=1, i=2)
    assert found == pytest.approx(stats.gamma.pdf(1.5, 2 + 8, scale=1 / 7))


def test_the_gradient_in_a_group_adds_up_its_members():
    log_posterior = RATES.log_posterior(y=Y, e=[1, 2, 3], a=2, b=1)
    assert log_posterior.names == ("l[1]", "l[2]")
    assert log_posterior.gradient([1, 2]) == pytest.approx((1 + Y.sum(axis=1)) / [1, 2] - 7)


def test_crossed_effects_have_full_conditionals_and_no_marginal():
    model = parse(
        "a[i] ~ Normal(0, sd=1) for i in 1..n; b[j] ~ Normal(0, sd=1) for j in 1..n;"
        "y[i, j] ~ Normal(a[i] + b[j], sd=1) for i in 1..n, j in 1..n"
    )
    found = model.conditional("b").evaluate(y=Y[:, :2], a=[0.5, -1], b=[0, 0.3], j=2)
    assert found == pytest.approx(stats.norm.pdf(0.3, (2 + 3 + 0.5) / 3, 3**-0.5))
    with pytest.raises(sb.NoClosedForm, match="cross"):
        model.marginal()


def test_python_takes_a_range_for_each_index():
    mu, i, j, n, m = sp.symbols("mu i j n m")
    model = sb.Model({sp.IndexedBase("y")[i, j]: sb.Normal(mu, sd=1).over((i, 1, n), (j, 1, m))})
    assert model.mle(mu).evaluate(y=Y) == pytest.approx(Y.mean())


def test_a_table_of_vectors():
    model = parse(
        "mu ~ MultivariateNormal(0, cov=eye(d));x[i, j] ~ MultivariateNormal(mu, cov=2*eye(d)) for i in 1..n, j in 1..J"
    )
    x = np.arange(12.0).reshape(2, 3, 2)
    assert model.mean().evaluate(x=x) == pytest.approx(x.sum(axis=(0, 1)) / 8)
    assert entries(model.mean().result, x, n=2, J=3, d=2).ravel() == pytest.approx(x.sum(axis=(0, 1)) / 8)


def test_a_sample_of_matrices():
    model = parse("matrix V[d, d]; V ~ InverseWishart(5, scale=eye(d)); S[k] ~ Wishart(4, scale=V) for k in 1..K")
    sample = stats.wishart(4, np.eye(2)).rvs(3, random_state=0)
    expected = stats.invwishart(17, np.eye(2) + sample.sum(axis=0))
    assert model.posterior().evaluate(S=sample, V=np.eye(2)) == pytest.approx(expected.pdf(np.eye(2)))
    assert entries(model.mean().result, sample, K=3, d=2) == pytest.approx(expected.mean())


def test_each_group_may_have_a_vector_of_its_own():
    model = parse("vector a[K]; p[i] ~ Dirichlet(a) for i in 1..n; x[i] ~ Multinomial(m, p[i]) for i in 1..n")
    x = [[1, 2, 2], [0, 0, 5]]
    expected = stats.dirichlet_multinomial.pmf(x, [1, 2, 3], 5).prod()
    assert model.marginal().evaluate(x=x, a=[1, 2, 3], m=5) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("y[i, j] ~ Poisson(1) for i in 1..n", "has a range of its own"),
        ("y[i] ~ Poisson(1) for i in 1..n, j in 1..m", r"write `y\[i, j\]`"),
        ("y[i, i] ~ Poisson(1) for i in 1..n", "has a range of its own"),
        ("y[i, j] ~ Poisson(x[i] + x[i, j]) for i in 1..n, j in 1..m", "the same number of indices"),
    ],
)
def test_indices_that_do_not_fit_are_explained(text, complaint):
    with pytest.raises(sb.ModelError, match=complaint):
        parse(text)


@pytest.mark.parametrize("g", ["t[1] - mu", "t[j] + t[k]"])
def test_no_member_is_taken_for_another(g):
    with pytest.raises(sb.ModelError, match="general member"):
        GROUPS.variance(g)


def test_the_axes_of_the_data_are_counted():
    with pytest.raises(sb.ModelError, match="an axis for each of i, j"):
        GROUPS.marginal().evaluate(y=[1, 2], **SPREADS)

"""Regression and the other vector models, against NumPy, SciPy and NIST."""

import tracemalloc

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from statsmodels.datasets import longley

import symbayes as sb

n, k, v = sp.symbols("n k v")
X, b, y = sp.MatrixSymbol("X", n, k), sp.MatrixSymbol("b", k, 1), sp.MatrixSymbol("y", n, 1)
REFERENCE = sb.Model(
    {v: sb.Proportional(1 / v, 0, sp.oo), b: sb.Flat(), y: sb.MultivariateNormal(X * b, cov=v * sp.Identity(n))}
)
RIDGE = "matrix X[n,k]; vector b[k]; b ~ MultivariateNormal(0, cov=t*eye(k)); y ~ MultivariateNormal(X*b, cov=v*eye(n))"
DESIGN, RESPONSE = np.random.default_rng(0).normal(size=(9, 3)), np.random.default_rng(1).normal(size=9)
# The certified values of NIST's Statistical Reference Datasets.
LONGLEY = [-3482258.63459582, 15.0618722713733, -0.358191792925910e-01, -2.02022980381683, -1.03322686717359,
           -0.511041056535807e-01, 1829.15146461355]  # fmt: skip


def test_longley_to_nine_digits():
    data = longley.load_pandas()
    data.exog.insert(0, "one", 1.0)
    assert REFERENCE.mean(b).evaluate(X=data.exog, y=data.endog) == pytest.approx(LONGLEY, rel=1e-9)


def test_the_result_is_plain_sympy():
    explicit = REFERENCE.mean(b).result.xreplace({X: sp.ImmutableMatrix(DESIGN), y: sp.ImmutableMatrix(RESPONSE)})
    expected = np.linalg.lstsq(DESIGN, RESPONSE, rcond=None)[0]
    assert np.array(explicit.doit(), float).ravel() == pytest.approx(expected)


def test_the_reference_posterior_is_a_t():
    fit, squares = np.linalg.lstsq(DESIGN, RESPONSE, rcond=None)[:2]
    expected = stats.multivariate_t(fit, squares[0] / 6 * np.linalg.inv(DESIGN.T @ DESIGN), 6).pdf([0.1, 0.2, 0.3])
    assert REFERENCE.posterior(b).evaluate(X=DESIGN, y=RESPONSE, b=[0.1, 0.2, 0.3]) == pytest.approx(expected)


def test_ridge_and_its_marginal():
    model, values = sb.Model.parse(RIDGE), {"X": DESIGN, "y": RESPONSE, "t": 2, "v": 3}
    ridge = np.linalg.solve(DESIGN.T @ DESIGN + 1.5 * np.eye(3), DESIGN.T @ RESPONSE)
    assert model.map("b").evaluate(values) == pytest.approx(ridge)
    expected = stats.multivariate_normal(cov=2 * DESIGN @ DESIGN.T + 3 * np.eye(9)).pdf(RESPONSE)
    assert model.marginal().evaluate(values) == pytest.approx(expected)


def test_no_large_identity_is_formed():
    design = np.random.default_rng(0).normal(size=(50_000, 3))
    posterior = sb.Model.parse(RIDGE).posterior()
    tracemalloc.start()
    assert posterior.evaluate(X=design, y=design @ [1, 2, 3], t=1, v=1, b=[1, 2, 3]) > 1e4
    assert tracemalloc.get_traced_memory()[1] < 50e6
    tracemalloc.stop()


def test_dirichlet_multinomial():
    marginal = sb.Model.parse("vector alpha[K]; p ~ Dirichlet(alpha); x ~ Multinomial(n, p)").marginal()
    expected = stats.dirichlet_multinomial.pmf([1, 0, 4], [1, 2, 3], 5)
    assert marginal.evaluate(alpha=[1, 2, 3], x=[1, 0, 4], n=5) == pytest.approx(expected)


def test_shapes_and_rank_are_explained():
    with pytest.raises(sb.ModelError, match="rank"):
        REFERENCE.mean(b).evaluate(X=np.c_[DESIGN, DESIGN[:, 0] + DESIGN[:, 1]], y=RESPONSE)
    with pytest.raises(sb.ModelError, match="shapes"):
        REFERENCE.mean(b).evaluate(X=DESIGN, y=RESPONSE[1:])
    with pytest.raises(sb.ModelError, match="shape|×"):
        sb.Model.parse("matrix X[n,k]; vector b[k]; y ~ MultivariateNormal(b*X, cov=eye(n))")

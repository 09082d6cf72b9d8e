"""Each family's properties at awkward parameters, against SciPy. A number may be refused, but is never wrong."""

import math
import warnings

import numpy as np
import pytest
from scipy import stats

import symbayes as sb

ORDINARY, SMALL, LARGE, LOPSIDED = (2.5, 1.5), (0.3, 0.02), (400, 50), (1, 1000)
LAWS = {
    "Normal(a, sd=b)": stats.norm,
    "Laplace(a, b)": stats.laplace,
    "Logistic(a, b)": stats.logistic,
    "Cauchy(a, b)": stats.cauchy,
    "Gumbel(a, b)": stats.gumbel_r,
    "Uniform(a, a + b)": stats.uniform,
    "Beta(a, b)": stats.beta,
    "F(a, b)": stats.f,
    "Gamma(a, scale=b)": lambda a, b: stats.gamma(a, scale=b),
    "InverseGamma(a, b)": lambda a, b: stats.invgamma(a, scale=b),
    "Weibull(shape=a, scale=b)": lambda a, b: stats.weibull_min(a, scale=b),
    "Pareto(shape=a, minimum=b)": lambda a, b: stats.pareto(a, scale=b),
    "Lomax(shape=a, scale=b)": lambda a, b: stats.lomax(a, scale=b),
    "StudentT(a, 0, scale=b)": lambda a, b: stats.t(a, scale=b),
    "HalfCauchy(b)": lambda a, b: stats.halfcauchy(scale=b),
    "Triangular(0, a, a + b)": lambda a, b: stats.triang(a / (a + b), scale=a + b),
    "Poisson(a)": lambda a, b: stats.poisson(a),
    "Binomial(30, a/(a + b))": lambda a, b: stats.binom(30, a / (a + b)),
    "Geometric(a/(a + b), start=1)": lambda a, b: stats.geom(a / (a + b)),
}
QUESTIONS = {  # how to ask it, and SciPy's value; u is a point in the support
    "mean": (lambda m: m.mean(), lambda law, u: law.mean()),
    "variance": (lambda m: m.variance(), lambda law, u: law.var()),
    "cdf": (lambda m: m.cdf(), lambda law, u: law.cdf(u)),
    "tail": (lambda m: m.probability("x > u"), lambda law, u: law.sf(u)),
    "quantile": (lambda m: m.quantile("x", 0.9), lambda law, u: law.ppf(0.9)),
    "entropy": (lambda m: m.entropy(), lambda law, u: law.entropy()),
    "given": (lambda m: m.probability("x <= u", given=["x <= u + 1"]), lambda law, u: law.cdf(u) / law.cdf(u + 1)),
}


def values_of(family, question):
    """Pairs of our number, or None if it is refused, and SciPy's."""
    ask, reference = QUESTIONS[question]
    try:
        derivation = ask(sb.Model.parse(f"x ~ {family}; assume a > 0, b > 0"))
    except sb.NoClosedForm as error:
        derivation = error.derivation
    except sb.DoesNotExist:
        derivation = None
    for a, b in (ORDINARY, SMALL, LARGE, LOPSIDED):
        law = LAWS[family](a, b)
        u = float(law.ppf(0.6))
        with warnings.catch_warnings(action="ignore"):
            expected = float(reference(law, u))
        try:
            yield derivation and derivation.evaluate(derivation.usable({"a": a, "b": b, "u": u})), expected
        except sb.SymbayesError:
            yield None, expected


@pytest.mark.parametrize("family", LAWS)
def test_no_property_is_wrong(family):
    found = [(question, *pair) for question in QUESTIONS for pair in values_of(family, question)]
    wrong = [case for case in found if case[1] is not None and not math.isclose(*case[1:], rel_tol=1e-4, abs_tol=1e-12)]
    assert not wrong
    given = [ours is not None for _, ours, expected in found if math.isfinite(expected)]
    assert np.mean(given) >= 0.8, [case for case in found if case[1] is None]

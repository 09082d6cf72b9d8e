"""Composed models either agree with SciPy's quadrature on SciPy's densities, or are refused."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import symbayes as sb

# For each range of the parameter w: priors with their densities, and likelihoods with their densities and data.
PRIORS = {
    "unit": {
        "Beta(2, 3)": stats.beta(2, 3).pdf,
        "Uniform(0, 1)": lambda t: 1.0,
        "Uniform(0.2, 0.7)": lambda t: 2.0,
        "Density(2 - 4*abs(t - 1/2), 0, 1)": lambda t: 2 - 4 * abs(t - 0.5),
        "Proportional(1 + t^2, 0, 1)": lambda t: 0.75 * (1 + t * t),
    },
    "positive": {
        "Gamma(3, rate=2)": stats.gamma(3, scale=0.5).pdf,
        "InverseGamma(5, 2)": stats.invgamma(5, scale=2).pdf,
        "HalfNormal(sd=2)": stats.halfnorm(scale=2).pdf,
        "Pareto(shape=4, minimum=0.5)": stats.pareto(4, scale=0.5).pdf,
        "LogNormal(0, sd=0.5)": stats.lognorm(0.5).pdf,
        "Weibull(shape=2, scale=1.5)": stats.weibull_min(2, scale=1.5).pdf,
        "Uniform(1, 4)": lambda t: 1 / 3,
    },
    "real": {
        "Normal(0.5, sd=1)": stats.norm(0.5).pdf,
        "Laplace(0, 0.3)": stats.laplace(0, 0.3).pdf,
        "Logistic(0, 0.3)": stats.logistic(0, 0.3).pdf,
        "Uniform(-1, 2)": lambda t: 1 / 3,
    },
}
ENDS = {"unit": (0, 1), "positive": (0, 60), "real": (-25, 25)}
LIMITS = {"Uniform(0.2, 0.7)": (0.2, 0.7), "Uniform(1, 4)": (1, 4), "Uniform(-1, 2)": (-1, 2)}
LIMITS["Pareto(shape=4, minimum=0.5)"] = (0.5, 60)
MAPS = {  # from the range of t to the range of w
    ("unit", "unit"): {"t": lambda t: t, "t^2": lambda t: t * t, "1 - t": lambda t: 1 - t, "t/2": lambda t: t / 2},
    ("positive", "unit"): {"exp(-t)": lambda t: np.exp(-t), "t/(1 + t)": lambda t: t / (1 + t)},
    ("real", "unit"): {"1/(1 + exp(-t))": special.expit},
    ("positive", "positive"): {"t": lambda t: t, "1/t": lambda t: 1 / t, "sqrt(t)": np.sqrt, "t + 1": lambda t: t + 1},
    ("unit", "positive"): {"3*t": lambda t: 3 * t, "-log(t)": lambda t: -np.log(t)},
    ("real", "positive"): {"exp(t)": np.exp},
    ("real", "real"): {"t": lambda t: t, "2*t - 1": lambda t: 2 * t - 1},
    ("positive", "real"): {"t": lambda t: t, "log(t)": np.log},
}
LIKELIHOODS = {
    "unit": {
        "Bernoulli(w)": (lambda x, w: stats.bernoulli.pmf(x, w), [1, 0, 1]),
        "Binomial(4, w)": (lambda x, w: stats.binom.pmf(x, 4, w), [1, 3]),
        "Geometric(w, start=1)": (lambda x, w: stats.geom.pmf(x, w), [2, 1, 4]),
    },
    "positive": {
        "Poisson(w)": (lambda x, w: stats.poisson.pmf(x, w), [2, 0, 1]),
        "Exponential(rate=w)": (lambda x, w: w * np.exp(-w * np.array(x)), [0.4, 1.3, 0.9]),
        "Normal(0, var=w)": (lambda x, w: stats.norm.pdf(x, 0, np.sqrt(w)), [0.7, -1.2, 0.3, 0.9]),
        "Gamma(2, scale=w)": (lambda x, w: stats.gamma.pdf(x, 2, scale=w), [1.5, 0.8, 2.0]),
    },
    "real": {
        "Normal(w, sd=1.5)": (lambda x, w: stats.norm.pdf(x, w, 1.5), [0.7, -0.2, 1.1]),
        "LogNormal(w, sd=1)": (lambda x, w: stats.lognorm.pdf(x, 1, scale=np.exp(w)), [0.7, 2.1]),
    },
}


@st.composite
def problems(draw):
    source, target = draw(st.sampled_from(list(MAPS)))
    tables = PRIORS[source], MAPS[source, target], LIKELIHOODS[target]
    questions = ["marginal", "posterior", "mean", "variance", "probability", "map", "predictive"]
    return source, *[draw(st.sampled_from(list(table.items()))) for table in tables], draw(st.sampled_from(questions))


def compare(problem):
    source, (prior, density), (link, to), (family, (likelihood, data)), question = problem
    model = sb.Model.parse(f"t ~ {prior}; w = {link}; x[i] ~ {family} for i in 1..n")
    lo, hi = LIMITS.get(prior, ENDS[source])
    point = 0.6 if source == "unit" else 1.2

    def joint(t):
        with np.errstate(all="ignore"):
            return np.nan_to_num(density(t) * np.prod(likelihood(data, to(t))))

    def total(g, start=lo):
        corners = [c for c in (0, 0.5, 2, 5) if start < c < hi]
        return integrate.quad(lambda t: g(t) * joint(t), start, hi, points=corners or None, epsabs=0, epsrel=1e-7)[0]

    arguments = {"probability": [f"t > {point}"]}.get(question, [])
    values = {"posterior": {"t": point}, "predictive": {"x_new": data[0]}}.get(question, {})
    try:
        got = getattr(model, question)(*arguments).evaluate(x=data, **values)
    except sb.SymbayesError as error:
        return type(error).__name__
    if question == "map":
        assert joint(np.clip(got, lo + 1e-9, hi - 1e-9)) >= max(map(joint, np.linspace(lo, min(hi, 9), 302)[1:-1])) * (
            1 - 1e-6
        )
        return "answered"
    z = total(lambda t: 1)
    expected = {
        "marginal": lambda: z,
        "posterior": lambda: joint(point) / z,
        "mean": lambda: total(lambda t: t) / z,
        "variance": lambda: total(lambda t: t * t) / z - (total(lambda t: t) / z) ** 2,
        "probability": lambda: total(lambda t: 1, point) / z,
        "predictive": lambda: total(lambda t: np.nan_to_num(likelihood(data[0], to(t)))) / z,
    }[question]()
    heavy = prior.startswith(("Pareto", "InverseGamma"))  # the reference stops at 60
    assert got == pytest.approx(expected, rel=(0.05 if question == "variance" else 2e-3) if heavy else 1e-5)
    return "answered"


@settings(max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(problems())
def test_a_composed_model_is_right_or_refused(problem):
    assert compare(problem) in ("answered", "NoClosedForm", "ModelError")

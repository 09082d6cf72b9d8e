"""Priors x links x likelihoods x questions at awkward values, against the reference in sweep_oracle.py.

python tests/sweep.py --values 5000 --seed 0 [--part k/n] [--only SUBSTRING]
"""

import argparse
import itertools
import math
import random
import re
import signal
import time
import warnings
from collections import Counter, namedtuple
from contextlib import contextmanager, suppress
from functools import cache

import numpy as np
import sweep_oracle as o
import sympy as sp
from numpy import exp, log, pi
from scipy import special
from sweep_oracle import INF, NoAnswer, Unsure

import symbayes as sb

M, G = 10**6, 10**9
PER_MODEL = 12  # values
SECONDS = 30  # of processor time for one call, after which it has hung
FAULTS = ("wrong", "crash", "answered-impossible")
OUTCOMES = ("right", "refused-rightly", "missed", "unsure", *FAULTS)
RANGES = {"unit": (0, 1), "positive": (0, INF), "real": (-INF, INF), "count": (0, INF), "natural": (1, INF)}
INTEGERS = ("count", "natural")

# A prior of t has a log density of (t, 1 - t, a, b), settings of (a, b), and ends if it does not fill its kind's range.
Prior = namedtuple("Prior", "kind text log settings ends", defaults=[[(0, 0)], None])


def uniform(kind, *settings):
    return Prior(kind, "Uniform(a, b)", lambda t, c, a, b: -log(b - a), settings, lambda a, b: (a, b))


# fmt: off
PRIORS = [
    *2 * [Prior("unit", "Beta(a, b)", o.beta, [(1, 1), (2, 3), (0.5, 0.5), (0.1, 0.1), (1, 0.3), (1, 4), (2000, 1000)])],
    uniform("unit", (0, 1), (0.5, 1), (0, 0.01), (0.2, 0.7), (0.9, 0.95)),
    Prior("unit", "Density(2 - 4*abs(t - 1/2), 0, 1)", lambda t, c, a, b: log(4 * np.minimum(t, c))),
    Prior("unit", "Proportional(1 + a*t^2, 0, 1)", lambda t, c, a, b: log(1 + a * t * t), [(1, 0), (1000, 0)]),
    Prior("unit", "Proportional(1/(t*(1 - t)), 0, 1)", lambda t, c, a, b: -log(t * c)),
    *2 * [Prior("positive", "Gamma(a, rate=b)", lambda t, c, a, b: o.gamma(t, a, b),
                [(1, 1), (3, 2), (0.5, 0.001), (0.1, 1), (2, 1000), (500, 2)])],
    Prior("positive", "Exponential(scale=a)", lambda t, c, a, b: -t / a - log(a), [(1, 0), (0.001, 0), (1000, 0)]),
    Prior("positive", "InverseGamma(a, b)", lambda t, c, a, b: o.gamma(1 / t, a, b) - 2 * log(t),
          [(1, 1), (0.5, 2), (2, 0.001), (5, 1000)]),
    Prior("positive", "ChiSquared(a)", lambda t, c, a, b: o.gamma(t, a / 2, 0.5), [(1, 0), (2, 0), (7, 0)]),
    Prior("positive", "HalfNormal(sd=a)", lambda t, c, a, b: o.normal(t, 0, a) + log(2), [(2, 0), (0.01, 0), (1000, 0)]),
    Prior("positive", "LogNormal(a, sd=b)", lambda t, c, a, b: o.normal(log(t), a, b) - log(t), [(0, 0.5), (-3, 2), (2, 0.01)]),
    Prior("positive", "Weibull(shape=a, scale=b)", lambda t, c, a, b: o.weibull(t, a, b), [(2, 1.5), (0.5, 1), (1, 100)]),
    Prior("positive", "Rayleigh(a)", lambda t, c, a, b: o.weibull(t, 2, a * 2**0.5), [(1, 0), (50, 0)]),
    Prior("positive", "BetaPrime(a, b)", lambda t, c, a, b: (a - 1) * log(t) - (a + b) * np.log1p(t) - special.betaln(a, b),
          [(1, 1), (2, 3), (0.5, 2)]),
    Prior("positive", "InverseGaussian(a, b)", lambda t, c, a, b: o.inverse_gaussian(t, a, b), [(1, 1), (5, 0.1)]),
    Prior("positive", "Pareto(shape=a, minimum=b)", lambda t, c, a, b: o.pareto(t, a, b),
          [(1, 1), (4, 0.5), (0.5, 0.001), (2, 100)], lambda a, b: (b, INF)),
    uniform("positive", (0, 1), (1, 4), (0, 1000), (100, 101), (0.001, 0.002)),
    Prior("positive", "Flat(0, oo)", lambda t, c, a, b: 0),
    Prior("positive", "Proportional(1/t, 0, oo)", lambda t, c, a, b: -log(t)),
    Prior("positive", "Proportional(1/sqrt(t), 0, oo)", lambda t, c, a, b: -log(t) / 2),
    Prior("positive", "Proportional(1/(a^2 + t^2), 0, oo)", lambda t, c, a, b: -log(a * a + t * t), [(1, 0), (25, 0)]),
    *2 * [Prior("real", "Normal(a, sd=b)", lambda t, c, a, b: o.normal(t, a, b), [(0, 1), (-2, 3), (0, 1000), (100, 0.1), (1, 0.001)])],
    Prior("real", "Laplace(a, b)", lambda t, c, a, b: o.laplace(t, a, b), [(0, 2), (1, 0.3), (-50, 1)]),
    Prior("real", "Logistic(a, b)", lambda t, c, a, b: o.logistic(t, a, b), [(0, 0.3), (2, 7)]),
    Prior("real", "Cauchy(a, b)", lambda t, c, a, b: o.student(t, 1, a, b), [(0, 1), (3, 0.01), (-100, 10)]),
    Prior("real", "StudentT(a, loc=0, scale=b)", lambda t, c, a, b: o.student(t, a, 0, b), [(2, 1), (3, 2.5), (30, 0.1)]),
    Prior("real", "VonMises(a, b)", lambda t, c, a, b: o.von_mises(t, a, b), [(0, 1), (3, 20)], lambda a, b: (-pi, pi)),
    uniform("real", (0, 1), (-1, 2), (-1000, 1000), (-7, -5), (50, 60)),
    *2 * [Prior("real", "Flat()", lambda t, c, a, b: 0)],
    Prior("count", "Poisson(a)", lambda t, c, a, b: o.poisson(t, a), [(5, 0), (0.01, 0), (500, 0), (M, 0)]),
    Prior("count", "NegativeBinomial(a, b)", lambda t, c, a, b: o.negative_binomial(t, a, b, 1 - b), [(3, 0.5), (0.5, 0.01)]),
    Prior("count", "Binomial(a, b)", lambda t, c, a, b: o.binomial(t, a - t, b, 1 - b), [(1, 0.5), (20, 0.3), (1000, 0.99)],
          lambda a, b: (0, a)),
    Prior("natural", "Geometric(a, start=1)", lambda t, c, a, b: log(a) + (t - 1) * log(1 - a), [(0.5, 0), (0.001, 0)]),
    Prior("natural", "DiscreteUniform(a, b)", lambda t, c, a, b: -log(b - a + 1), [(1, 6), (3, 4), (1, 1000), (50, 70)],
          lambda a, b: (a, b)),
    Prior("natural", "ProportionalMass(1/t, 1, oo)", lambda t, c, a, b: -log(t)),
    Prior("natural", "ProportionalMass(1/t^2, 1, oo)", lambda t, c, a, b: -2 * log(t)),
]

# A link takes (t, 1 - t) to (w, 1 - w), and w back to each t that gives it.
Link = namedtuple("Link", "source target text to back")
SAME = ("t", lambda t, c: (t, c), lambda w: [w])
IDENTITIES = [Link(kind, kind, *SAME) for kind in RANGES] + [Link("natural", "count", *SAME)]
LINKS = [
    Link("unit", "unit", "1 - t", lambda t, c: (c, t), lambda w: [1 - w]),
    Link("unit", "unit", "t^2", lambda t, c: (t * t, c * (1 + t)), lambda w: [np.sqrt(w)]),
    Link("unit", "unit", "1/10 + 4*t/5", lambda t, c: (0.1 + 0.8 * t, 0.1 + 0.8 * c), lambda w: [(w - 0.1) / 0.8]),
    Link("unit", "positive", "3*t", lambda t, c: (3 * t, None), lambda w: [w / 3]),
    Link("unit", "positive", "t/(1 - t)", lambda t, c: (t / c, None), lambda w: [w / (1 + w)]),
    Link("unit", "real", *SAME),
    Link("positive", "unit", "t/(1 + t)", lambda t, c: (t / (1 + t), 1 / (1 + t)), lambda w: [w / (1 - w)]),
    Link("positive", "unit", "exp(-t)", lambda t, c: (exp(-t), -np.expm1(-t)), lambda w: [-log(w)]),
    Link("positive", "positive", "1/t", lambda t, c: (1 / t, None), lambda w: [1 / w]),
    Link("positive", "positive", "sqrt(t)", lambda t, c: (np.sqrt(t), None), lambda w: [w * w]),
    Link("positive", "positive", "t + 1", lambda t, c: (t + 1, None), lambda w: [w - 1]),
    Link("positive", "positive", "2*t", lambda t, c: (2 * t, None), lambda w: [w / 2]),
    Link("positive", "real", *SAME),
    Link("positive", "real", "log(t)", lambda t, c: (log(t), None), lambda w: [exp(w)]),
    Link("real", "unit", "expit(t)", lambda t, c: (special.expit(t), special.expit(-t)), lambda w: [special.logit(w)]),
    Link("real", "positive", "exp(t)", lambda t, c: (exp(t), None), lambda w: [log(w)]),
    Link("real", "real", "1 - 2*t", lambda t, c: (1 - 2 * t, None), lambda w: [(1 - w) / 2]),
    Link("real", "real", "t^2", lambda t, c: (t * t, None), lambda w: [-np.sqrt(w), np.sqrt(w)]),
    Link("count", "real", *SAME),
    Link("natural", "positive", *SAME),
]

# A likelihood has a log density of (x, w, 1 - w, k), data sets (k, sample), a test of whether x is possible for any w,
# and the range of w that a sample allows.
Likelihood = namedtuple("Likelihood", "kind text log data possible allows", defaults=[lambda x, k: True, None])


def cross(constants, samples):
    return list(itertools.product(constants, samples))


def whole(x, k):
    return x >= 0 and x % 1 == 0


def positive(x, k):
    return x > 0


COUNTS = [[0], [0, 0, 0], [1], [3, 3], [2, 0, 1, 7], [40, 55], [1000], [M, M + 900], [G], [2, -1]]
SIZES = [[1], [0.4, 1.3, 0.9], [2.5, 2.5], [0.001, 0.003], [1000, 2500, 700], [0.002, 800], [3, 5, 4, 9, 1.5], [-1, 2]]
PLACES = [[0], [-1], [0.5, 0.5], [0.7, -0.2, 1.1], [-1, 3], [1, 2, 4, 8], [40], [-1000, -1001], [0.001, 0.002], [0, 0]]
CLUSTERS = [[0, 0, 0, 1000, 1000, 1000], [-30, -29, 50], [-5, 5], [0, 0.5, 200, 201, 202]]
TRIALS = [(1, [0]), (1, [1]), (2, [1, 2]), (10, [0]), (10, [10]), (10, [3, 3, 9]), (10, [0, 10]), (100, [10]), (10, [11]),
          (2000, [1000, 1100]), (M, [0]), (M, [M]), (M, [3]), (M, [300000]), (G, [G // 4])]
LIKELIHOODS = [
    Likelihood("unit", "Bernoulli(w)", lambda x, w, v, k: log(w if x else v),
               cross([0], [[0], [1], [1, 1], [0, 1], [0] * 9, [1, 0, 1, 1], [1, 2]]), lambda x, k: x in (0, 1)),
    *2 * [Likelihood("unit", "Binomial(k, w)", lambda x, w, v, k: o.binomial(x, k - x, w, v), TRIALS, lambda x, k: 0 <= x <= k)],
    Likelihood("unit", "Geometric(w, start=1)", lambda x, w, v, k: o.negative_binomial(x - 1, 1, w, v),
               cross([0], [[1], [1, 1], [2, 1, 4], [1000], [M, 5], [0, 3]]), positive),
    Likelihood("unit", "NegativeBinomial(k, w)", lambda x, w, v, k: o.negative_binomial(x, k, w, v), cross([1, 2.5, 40], COUNTS), whole),
    *2 * [Likelihood("positive", "Poisson(w)", lambda x, w, v, k: o.poisson(x, w), cross([0], [*COUNTS, [1.5]]), whole)],
    Likelihood("positive", "Poisson(k*w)", lambda x, w, v, k: o.poisson(x, k * w), cross([0.001, 2, 1000], COUNTS), whole),
    Likelihood("positive", "Exponential(rate=w)", lambda x, w, v, k: log(w) - w * x, cross([0], [*SIZES, [0, 2]]), lambda x, k: x >= 0),
    Likelihood("positive", "Exponential(scale=w)", lambda x, w, v, k: -log(w) - x / w, cross([0], SIZES), positive),
    Likelihood("positive", "Gamma(k, rate=w)", lambda x, w, v, k: o.gamma(x, k, w), cross([0.5, 2, 300], SIZES), positive),
    Likelihood("positive", "Gamma(w, rate=k)", lambda x, w, v, k: o.gamma(x, w, k), cross([1], SIZES), positive),
    Likelihood("positive", "InverseGamma(k, w)", lambda x, w, v, k: o.gamma(1 / x, k, w) - 2 * log(x), cross([1, 3], SIZES), positive),
    Likelihood("positive", "Normal(k, var=w)", lambda x, w, v, k: o.normal(x, k, np.sqrt(w)), cross([0, 0.5], PLACES)),
    Likelihood("positive", "Normal(0, sd=w)", lambda x, w, v, k: o.normal(x, 0, w), cross([0], PLACES)),
    Likelihood("positive", "Normal(k, precision=w)", lambda x, w, v, k: o.normal(x, k, w**-0.5), cross([0, -1], PLACES)),
    Likelihood("positive", "HalfNormal(sd=w)", lambda x, w, v, k: o.normal(x, 0, w) + log(2), cross([0], SIZES), positive),
    Likelihood("positive", "Laplace(k, w)", lambda x, w, v, k: o.laplace(x, k, w), cross([0, 1], PLACES)),
    Likelihood("positive", "Cauchy(0, w)", lambda x, w, v, k: o.student(x, 1, 0, w), cross([0], PLACES)),
    Likelihood("positive", "Rayleigh(w)", lambda x, w, v, k: o.weibull(x, 2, w * 2**0.5), cross([0], SIZES), positive),
    Likelihood("positive", "Weibull(shape=k, scale=w)", lambda x, w, v, k: o.weibull(x, k, w), cross([0.5, 2], SIZES), positive),
    Likelihood("positive", "InverseGaussian(k, w)", lambda x, w, v, k: o.inverse_gaussian(x, k, w), cross([1, 3], SIZES), positive),
    Likelihood("positive", "VonMises(0, w)", lambda x, w, v, k: o.von_mises(x, 0, w),
               cross([0], [[0.1, -0.2], [3], [1, -1, 0.5], [0.01], [4]]), lambda x, k: abs(x) < pi),
    Likelihood("positive", "Beta(w, 1)", lambda x, w, v, k: log(w) + (w - 1) * log(x),
               cross([0], [[0.5], [0.001, 0.2], [0.999, 0.999], [0.3, 1.5]]), lambda x, k: 0 < x < 1),
    Likelihood("positive", "Pareto(shape=w, minimum=k)", lambda x, w, v, k: o.pareto(x, w, k), cross([0.0005, 0.75], SIZES), lambda x, k: x > k),
    Likelihood("positive", "Pareto(shape=k, minimum=w)", lambda x, w, v, k: o.pareto(x, k, w), cross([1, 3], SIZES), positive,
               lambda x: (0, min(x))),
    *2 * [Likelihood("positive", "Uniform(0, w)", lambda x, w, v, k: -log(w), cross([0], SIZES), positive, lambda x: (max(x), INF))],
    Likelihood("positive", "Uniform(-w, w)", lambda x, w, v, k: -log(2 * w), cross([0], PLACES), allows=lambda x: (max(map(abs, x)), INF)),
    *2 * [Likelihood("real", "Normal(w, sd=k)", lambda x, w, v, k: o.normal(x, w, k), cross([1, 1.5, 0.001, 1000], PLACES))],
    Likelihood("real", "LogNormal(w, sd=k)", lambda x, w, v, k: o.normal(log(x), w, k) - log(x), cross([1, 0.05], SIZES), positive),
    *2 * [Likelihood("real", "Laplace(w, k)", lambda x, w, v, k: o.laplace(x, w, k), cross([1, 2, 0.01], PLACES))],
    Likelihood("real", "Logistic(w, k)", lambda x, w, v, k: o.logistic(x, w, k), cross([1, 0.1], PLACES)),
    Likelihood("real", "Cauchy(w, k)", lambda x, w, v, k: o.student(x, 1, w, k), cross([1, 0.1], PLACES + 3 * CLUSTERS)),
    Likelihood("real", "StudentT(k, loc=w, scale=1)", lambda x, w, v, k: o.student(x, k, w, 1), cross([2, 5], PLACES + CLUSTERS)),
    Likelihood("real", "Uniform(w, w + 1)", lambda x, w, v, k: 0 * w,
               cross([0], [[0.5], [0.25, 0.75], [1.5, 1.5], [0, 5], [-5.5, -5.25], [55, 55.875], [1000.5]]), allows=lambda x: (max(x) - 1, min(x))),
    Likelihood("real", "Density(exp(w - x), w, oo)", lambda x, w, v, k: w - x, cross([0], PLACES), allows=lambda x: (-INF, min(x))),
    *2 * [Likelihood("count", "Binomial(w, k)", lambda x, w, v, k: o.binomial(x, w - x, k, 1 - k),
                     cross([0.5, 0.02, 0.9], COUNTS[:7] + COUNTS[-1:]), whole, lambda x: (max(x), INF))],
    *2 * [Likelihood("natural", "DiscreteUniform(1, w)", lambda x, w, v, k: -log(w),
                     cross([0], [[1], [4, 4], [2, 5, 3], [60], [14, 60, 3, 42], [M, 7], [0, 2]]), positive, lambda x: (max(x), INF))],
]
# fmt: on

# Functions of (t, 1 - t), and the kinds of unknown for which they are asked about.
FUNCTIONS = {
    "t": (lambda t, c: t, RANGES),
    "t^2": (lambda t, c: t * t, RANGES),
    "3 - 2*t": (lambda t, c: 3 - 2 * t, ["unit"]),
    "abs(t)": (lambda t, c: abs(t), ["real"]),
    "1/t": (lambda t, c: 1 / t, ["unit", "positive", "natural"]),
    "sqrt(t)": (lambda t, c: np.sqrt(t), ["unit", "positive"]),
    "log(t)": (lambda t, c: log(t), ["unit", "positive"]),
    "t/(1 - t)": (lambda t, c: t / c, ["unit"]),
}
# Events, as open ranges.
EVENTS = {
    "t > c": lambda c, d: [(c, INF)],
    "t < c": lambda c, d: [(-INF, c)],
    "c < t < d": lambda c, d: [(c, d)],
    "abs(t - c) > d": lambda c, d: [(-INF, c - d), (c + d, INF)],
    "t^2 > c": lambda c, d: [(-INF, -math.sqrt(c)), (math.sqrt(c), INF)],
}
QUESTIONS = {"marginal": 2, "posterior": 2, "mean": 3, "variance": 2, "probability": 3, "interval": 2, "hdi": 1}
QUESTIONS |= {"map": 2, "mle": 2, "predictive": 2}
DENSITIES = ("marginal", "posterior", "predictive")
Value = namedtuple("Value", "outcome seconds line")


# The reference


@cache
def log_normaliser(index, a, b):
    prior = PRIORS[index]
    if prior.text.startswith("Proportional"):
        with suppress(NoAnswer):
            law = o.Posterior(lambda t, c: prior.log(t, c, a, b), [RANGES[prior.kind]], [], prior.kind in INTEGERS, 1)
            return law.log_total
    return 0


def posteriors(prior, link, likelihood, setting, k, sample):
    """The reference at its two grades. With no prior it is the likelihood."""
    lo, hi = prior.ends(*setting) if prior and prior.ends else RANGES[link.source]
    constant = log_normaliser(PRIORS.index(prior), *setting) if prior else 0
    integer, counts = link.source in INTEGERS, Counter(map(float, sample))

    def log_likelihood(t, c):
        w, v = link.to(t, c)
        return sum(times * likelihood.log(x, w, v, k) for x, times in counts.items())

    def log_joint(t, c):
        if "exp" in link.text and np.any(abs(t) > 300):  # out there w overflows, and the log likelihood is linear in t
            near = np.clip(t, -300, 300)
            value, before = log_likelihood(near, c), log_likelihood(near - np.sign(t), c)
            value = np.where(t == near, value, value + np.round(value - before, 9) * abs(t - near))
        else:
            value = log_likelihood(t, c)
        return value + (prior.log(t, c, *setting) - constant if prior else 0)

    least, most = likelihood.allows(sample) if likelihood.allows else (-INF, INF)
    knots = [t for w in (least, most, *sample * (likelihood.kind == "real")) for t in link.back(np.float64(w))]
    knots += [0.5] * (link.source == "unit") + [setting[0]] * bool(prior and prior.kind == "real")
    possible = all(likelihood.possible(x, k) for x in sample)
    if not possible:
        stretches = []
    elif integer:
        lo, hi = max(lo, np.ceil(least)), min(hi, np.floor(most))
        stretches = [(lo, hi)] * bool(lo <= hi)
    else:
        stretches = []
        for a, b in o.cut([(lo, hi)], [0, *knots]):
            t = np.float64(b - 1 if a == -INF else a + 1 if b == INF else (a + b) / 2)
            if not likelihood.allows or least <= link.to(t, 1 - t)[0] <= most:
                stretches.append((a, b))
    pair = [o.Posterior(log_joint, stretches, knots, integer, grade) for grade in (0, 1)]
    edges = [t for w in (least, most) if abs(w) < INF for t in link.back(np.float64(w))]
    pair[0].touching = possible and not integer and not stretches and (lo in edges or hi in edges)
    return pair


def reference(law, longer, question, argument, point):
    """The answer, and the scale below which an error is measured absolutely."""
    if question == "marginal":
        return exp(law.log_marginal), 0
    if question == "predictive":
        return exp(-law.log_total + longer.log_marginal), 0
    if question == "posterior":
        return law.density(point["t"]), 0
    if question == "probability":
        return law.probability(*EVENTS[argument](point["c"], point.get("d"))), 0
    if question == "mean":
        return law.mean(FUNCTIONS[argument][0])
    if question == "variance":
        g = FUNCTIONS[argument][0]
        return law.variance(g), 1e-6 if law.lo == law.hi else 1e-20 * law.mean(g)[1] ** 2
    if question in ("interval", "hdi"):
        return getattr(law, question)(argument), law.spread / 10
    top, points, _ = law.summit
    try:
        return top, min(law.spread, max(1, *abs(points)))
    except NoAnswer:
        if question == "map":
            raise Unsure("the mode of an improper posterior") from None
        return top, 1


def agreed(pair, longer, question, *asked):
    """What both grades answer: (None, reason) where there is no answer."""
    found = []
    for law, more in zip(pair, longer):
        try:
            found.append(reference(law, more, question, *asked))
        except NoAnswer as reason:
            found.append((None, str(reason)))
    (first, _), (want, scale) = found
    if question in ("map", "mle") and pair[0].touching:
        raise Unsure("the data allow only an end of the range")
    if first is None and want is None:
        return None, scale
    if first is None or want is None or not np.all(np.isfinite(want)):
        raise Unsure
    if not close(first, want, 2e-7, 1 if question in ("map", "mle") else scale):
        raise Unsure
    if question in DENSITIES + ("probability",) and 1e-300 < want < INF and abs(pair[1].log_marginal) > 3e8:
        raise Unsure("too few digits are left")
    return want, scale


def close(got, want, tolerance, scale):
    if np.shape(got) != np.shape(want):
        return False
    return bool(np.all(abs(np.subtract(got, want)) <= tolerance * np.maximum(np.abs(want), scale) + 1e-300))


def is_maximiser(got, law, tolerance, scale):
    _, points, flat = law.summit
    if law.integer:  # a run of tied integers may come as its ends or as any of them
        ends = np.shape(got) == (2,) and close(got, (points.min(), points.max()), 0, 0)
        return ends or (np.shape(got) == () and (got in points or law.is_summit(got)))
    if flat:
        return close(got, flat, tolerance, scale)
    return np.shape(got) == () and (any(close(got, t, tolerance, scale) for t in points) or law.is_summit(got))


def places(law, rng):
    """Short decimals in the bulk, in a far tail and outside the support."""
    try:
        middle, spread = law.quantile(0.5), law.spread
        found = [law.quantile(p) for p in (0.3, 0.9, 1e-6)] + [middle + z * spread for z in (-20, -7, 8, 25)]
    except (NoAnswer, Unsure):
        return [1, 2] if law.integer else [0.3, 0.6]
    found.append(rng.choice([law.lo - 0.7, law.hi + 1.3]))
    points = set()
    for t in filter(math.isfinite, found):
        room = min(spread, *(abs(t - end) for stretch in law.stretches for end in stretch))
        if law.integer:
            points.add(round(t))
        elif room > max(1e-7 * abs(t), 1e-30):
            points.add(round(float(t), 2 - math.floor(math.log10(room))))
    return rng.sample(sorted(points), 2) if len(points) > 1 else [0.3, 0.6]


def point_for(question, argument, law, likelihood, k, sample, rng):
    if question == "predictive":
        others = [x for constant, data in likelihood.data if constant == k for x in data]
        return {"x_new": rng.choice(rng.choice([sample, others]))}
    if question not in ("posterior", "probability"):
        return {}
    c, d = places(law, rng)
    if question == "posterior":
        return {"t": c}
    if argument == "c < t < d":
        return {"c": min(c, d), "d": max(c, d)}
    if argument == "abs(t - c) > d":
        gap = abs(d - c) if law.integer else float(f"{abs(d - c) * 0.9371:.4g}")
        return {"c": c, "d": gap}
    if argument == "t^2 > c":
        return {"c": c * c if law.integer else float(f"{c * c:.12g}")}
    return {"c": c}


# The engine


class Hung(BaseException):
    pass


@contextmanager
def limit(seconds):
    def stop(*_):
        raise Hung(f"no answer in {seconds} s")

    if not hasattr(signal, "setitimer"):
        yield
        return
    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def attempt(work, *arguments):
    """The result, or the exception."""
    try:
        with limit(SECONDS):
            return work(*arguments)
    except (Exception, Hung) as error:
        return error


def derive(text, question, arguments):
    return getattr(sb.Model.parse(text), question)(*arguments)


def by_evaluate(derived, values):
    try:
        return derived.evaluate(values)
    except sb.NoClosedForm as error:
        if error is derived:
            raise
        return error.evaluate(values)


def by_lambdify(derived, values):
    """Each scalar goes in as an array, of NumPy integers if it is whole."""
    function = derived.lambdify()
    assert set(function.arguments) <= {*values, "n"}, f"it lists the arguments {function.arguments}"
    given = {name: values[name] for name in function.arguments if name in values}
    got = function(**{name: np.array(v if isinstance(v, list) else [v, v]) for name, v in given.items()})
    if all(isinstance(v, list) for v in given.values()):
        return got
    return tuple(np.broadcast_to(end, 2)[1] for end in got) if isinstance(got, tuple) else np.broadcast_to(got, 2)[1]


def substitute(expression, values):
    """Exact numbers in place of the symbols, the statistics written out."""
    if isinstance(expression, sp.Indexed):
        return sp.Rational(str(values["x"][int(substitute(expression.indices[0], values)) - 1]))
    if isinstance(expression, sp.Symbol):
        return sp.Rational(str(values[expression.name])) if expression.name in values else expression
    for kind, join in ((sb.SampleMax, sp.Max), (sb.SampleMin, sp.Min), (sp.Sum, sp.Add), (sp.Product, sp.Mul)):
        if isinstance(expression, kind) and len(expression.args) == 2 and str(expression.args[1][2]) == "n":
            term, (index, first, _) = expression.args
            indices = range(int(substitute(first, values)), values["n"] + 1)
            return join(*(substitute(term, values | {index.name: j}) for j in indices))
    if isinstance(expression, sp.Piecewise):  # a case that does not apply may be undefined
        cases = (value for value, condition in expression.args if substitute(condition, values))
        return substitute(next(cases, sp.nan), values)
    return expression.func(*(substitute(part, values) for part in expression.args)) if expression.args else expression


def by_sympy(derived, values):
    """None where a condition fails, or SymPy cannot reach a number soon."""
    values = values | ({"n": len(values["x"])} if isinstance(values["x"], list) else {})
    with suppress(Hung, TypeError, ValueError, ArithmeticError), limit(1):
        if all(substitute(condition, values) for condition in derived.conditions):
            result = derived.result
            result = substitute(sp.Tuple(*result) if isinstance(result, tuple) else result, values)
            result = next(iter(result)) if isinstance(result, sp.FiniteSet) else result
            parts = result.args[:2] if isinstance(result, sp.Tuple | sp.Interval) else [result]
            digits = 1500 if result.has(sp.erfinv) else 30  # SymPy does not see that its argument is next to 1
            parts = [complex(part.doit().evalf(digits, maxn=2000, strict=True)) for part in parts]
            parts = [z.real if abs(z.imag) <= 1e-12 * abs(z.real) else math.nan for z in parts]
            return tuple(parts) if len(parts) > 1 else parts[0]
    return None


def ask(derived, route, values):
    """The answer or the exception, and the route that was taken."""
    if isinstance(derived, sb.NoClosedForm):
        return attempt(by_evaluate, derived, values), "numerical"
    if isinstance(derived, BaseException):
        return derived, "derive"
    if route == "sympy" and (got := by_sympy(derived, values)) is not None:
        return got, route
    if route == "lambdify" and "x" in derived.lambdify().arguments:  # otherwise it never sees the data
        return attempt(by_lambdify, derived, values), route
    return attempt(by_evaluate, derived, values), "evaluate"


def judge(got, want, scale, question, law):
    impossible = question == "marginal" and want == 0 and law.log_marginal == -INF
    if isinstance(got, sb.SymbayesError):
        if want is None or impossible:
            return "refused-rightly"
        return "wrong" if isinstance(got, sb.DoesNotExist) else "missed"
    if isinstance(got, BaseException):
        return "crash"
    if want is None:  # in an array, an infinite density is `inf` with a warning
        return "refused-rightly" if question in DENSITIES and np.all(np.isposinf(got)) else "answered-impossible"
    tolerance = 1e-4 if "numerical" in repr(got) else 1e-6
    try:
        got = np.array(got, float)[()]
    except (TypeError, ValueError):
        return "wrong"
    if question in ("map", "mle"):
        return "right" if is_maximiser(got, law, tolerance, scale) else "wrong"
    if law.integer and question == "interval" and np.any(got % 1):
        return "wrong"
    return "right" if close(got, want, tolerance, scale) else "answered-impossible" if impossible else "wrong"


# The driver


def used(text, values):
    return {name: value for name, value in values.items() if re.search(rf"\b{name}\b", text)}


def written(text, values):
    for name, value in values.items():
        text = re.sub(rf"\b{name}\b", np.format_float_positional(value, trim="-"), text)
    return text


def one_model(seed, index, only=""):
    """The values of one model: four questions, each at three data sets."""
    rng = random.Random(f"{seed} {index}")
    prior = rng.choice(PRIORS)
    link = rng.choice([link for link in (IDENTITIES if rng.random() < 0.65 else LINKS) if link.source == prior.kind])
    likelihood = rng.choice([row for row in LIKELIHOODS if row.kind == link.target])
    # Through exp and log, large numbers would put the posterior beyond the range of floats.
    settings = [s for s in prior.settings if "exp" not in link.text or max(map(abs, s)) <= 20]
    if "log" in link.text:
        likelihood = likelihood._replace(data=[(k, x) for k, x in likelihood.data if max(k, *map(abs, x)) <= 10])
    data, single = likelihood.data, rng.random() < 0.45
    literal = {}
    if rng.random() < 0.55:
        settings = [rng.choice(settings)]
        literal |= dict(zip("ab", settings[0]))
    if rng.random() < 0.4:
        literal["k"] = rng.choice(data)[0]
        data = [row for row in data if row[0] == literal["k"]]
    family = re.sub(r"\bw\b", "t" if link.text == "t" else f"({link.text})", likelihood.text)
    family = f"x ~ {family}" if single else "x[i] ~ " + re.sub(r"\bx\b", "x[i]", family) + " for i in 1..n"
    text = written(f"t ~ {prior.text}; {family}", literal)

    weights = dict(QUESTIONS)
    weights["mle"] *= link.text == "t" and link.source == link.target
    weights["hdi"] *= prior.kind not in INTEGERS
    questions = []
    while len(questions) < 4:
        question, argument = rng.choices(list(weights), list(weights.values()))[0], None
        weights[question] = 0
        if question in ("mean", "variance"):
            argument = rng.choice(["t"] * 3 + [g for g, (_, kinds) in FUNCTIONS.items() if prior.kind in kinds])
        elif question == "probability":
            argument = rng.choice(list(EVENTS))
        elif question in ("interval", "hdi"):
            argument = rng.choice([0.95, 0.95, 0.5, 0.999])
        questions.append((question, argument))

    derivations = {}
    for k, sample in rng.sample(data * (1 if len(data) > 2 else 3), 3):
        setting, sample = rng.choice(settings), [rng.choice(sample)] if single else sample
        posterior = None
        for question, argument in questions:
            chance = random.Random(rng.random())
            if only not in f"{seed}:{index} {text} | {question}":
                continue
            posterior = posterior or posteriors(prior, link, likelihood, setting, k, sample)
            pair = posteriors(None, link, likelihood, setting, k, sample) if question == "mle" else posterior
            point = point_for(question, argument, pair[0], likelihood, k, sample, chance)
            longer = pair
            if question == "predictive":
                longer = posteriors(prior, link, likelihood, setting, k, [*sample, point["x_new"]])
            try:
                want, scale = agreed(pair, longer, question, argument, point)
            except Unsure as reason:
                yield Value("unsure", 0, f"{seed}:{index} {text} | {question} | {setting} {sample} {reason}")
                continue

            arguments = {"interval": ("t", argument), "hdi": ("t", argument), "map": ("t",), "mle": ("t",)}
            arguments = arguments.get(question, (argument,) if argument else ())
            if question == "probability" and chance.random() < 0.25:
                arguments, point = (written(argument, point),), {}
            constants = {"k": k} if question == "mle" else {"a": setting[0], "b": setting[1], "k": k}
            values = used(text, constants) | {"x": sample[0] if single else sample} | point
            route = chance.choices(["evaluate", "lambdify", "sympy"], [3, 1, 1])[0]
            flat = want is not None and question in ("map", "mle") and pair[1].summit[2]
            # A formula is for data of the family's kind, and for a density's support; SymPy is slow at large counts.
            foreign = not all(likelihood.possible(x, k) for x in sample) or (question in DENSITIES and not want)
            large = max(map(abs, [k, *setting, *sample, *point.values()])) > 2500
            on_edge = want is None and 0 in sample  # outside an open support, where `.conditions` say nothing
            if (route == "sympy" and (foreign or large or on_edge)) or (route == "lambdify" and flat):
                route = "evaluate"

            start = time.process_time()
            if (question, arguments) not in derivations:
                derivations[question, arguments] = attempt(derive, text, question, arguments)
            got, route = ask(derivations[question, arguments], route, values)
            seconds = time.process_time() - start
            outcome = judge(got, want, scale, question, pair[1])
            if want is not None and question in ("map", "mle"):
                want = flat or sorted({float(f"{t:.9g}") for t in pair[1].summit[1]})[:4]
            want = f"none ({scale})" if want is None else want
            call = f"{question}({', '.join(map(repr, arguments))})"
            line = f"{seed}:{index} {text} | {call} | {route} {values} | got {got!r:.200} | want {want}"
            yield Value(outcome, seconds, line)


def sweep(values, seed=0, part=(1, 1), only=""):
    for index in range(part[0] - 1, math.ceil(values / PER_MODEL), part[1]):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = list(one_model(seed, index, only))
        yield from found


def summarised(found):
    """Prints the totals, and returns the count of each outcome."""
    print("\nSlowest:")
    for value in sorted(found, key=lambda v: -v.seconds)[:5]:
        print(f"{value.seconds:.1f} s {value.line}")
    counts = Counter(value.outcome for value in found)
    print(f"\n{len(found)} values: " + ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES))
    print(f"{share_given(found):.1%} of the answers that exist were given")
    return counts


def share_given(found):
    """Of the answers that exist."""
    counts = Counter(value.outcome for value in found)
    return 1 - counts["missed"] / max(1, counts["right"] + counts["wrong"] + counts["missed"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--values", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", default="1/1", help="k/n: every n-th model, from the k-th")
    parser.add_argument("--only", default="", help="a substring of 'seed:index model | question'")
    options = parser.parse_args()
    found = []
    for value in sweep(options.values, options.seed, tuple(map(int, options.part.split("/"))), options.only):
        found.append(value)
        if value.outcome in (*FAULTS, "missed"):
            print(value.outcome, value.line, flush=True)
    counts = summarised(found)
    return int(any(counts[outcome] for outcome in FAULTS) or share_given(found) < 0.97)


if __name__ == "__main__":
    raise SystemExit(main())

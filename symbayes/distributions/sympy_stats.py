"""`sympy.stats` variables as distributions. Only their parameters and densities are read, never their moments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy as sp

from symbayes.algebra.nodes import Expr
from symbayes.distributions import scalar as ours
from symbayes.distributions.family import Distribution
from symbayes.errors import ModelError

_SAME: dict[str, Callable[..., Distribution | None]] = {
    "Normal": lambda mean, sd: ours.Normal(mean, sd=sd),
    "LogNormal": lambda mu, sd: ours.LogNormal(mu, sd=sd),
    "Gamma": lambda shape, scale: ours.Gamma(shape, scale=scale),
    "Exponential": lambda rate: ours.Exponential(rate=rate),
    "GammaInverse": ours.InverseGamma,
    "Pareto": lambda minimum, shape: ours.Pareto(shape=shape, minimum=minimum),
    "Weibull": lambda scale, shape: ours.Weibull(shape=shape, scale=scale),
    "StudentT": ours.StudentT,
    "GaussianInverse": ours.InverseGaussian,
    "Geometric": lambda p: ours.Geometric(p, start=1),
    "Bernoulli": lambda p, *values: ours.Bernoulli(p) if values == (1, 0) else None,
    "Binomial": lambda n, p, *values: ours.Binomial(n, p) if values == (1, 0) else None,
    "Die": lambda sides: ours.DiscreteUniform(1, sides),
    **{
        name: ours.FAMILIES[name]
        for name in [
            "Uniform",
            "Beta",
            "BetaPrime",
            "ChiSquared",
            "Cauchy",
            "Laplace",
            "Logistic",
            "Rayleigh",
            "Poisson",
            "BetaBinomial",
        ]
    },
}


def from_sympy(variable: Any, key: Expr) -> Distribution:
    theirs: Any = getattr(variable.pspace, "distribution", None)
    name = type(theirs).__name__.removesuffix("Distribution")
    if name == "Compound":  # its parameters are other random variables
        theirs = theirs.args[0]
        name = type(theirs).__name__.removesuffix("Distribution")
    if name in _SAME and (found := _SAME[name](*theirs.args)):
        return found
    support = getattr(theirs, "set", None) if name not in _SAME else None
    if isinstance(support, sp.Interval):
        return ours.Density(theirs.pdf(key), support.start, support.end)
    if support in (sp.S.Naturals, sp.S.Naturals0):
        return ours.Mass(theirs.pdf(key), support.inf, sp.oo)
    raise ModelError(f"{key}: sympy.stats' {name} cannot be read; write its formula with sb.Density or sb.Mass")

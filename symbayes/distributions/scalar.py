"""The families of one real or integer variable. A new family is one more entry."""

from __future__ import annotations

from typing import Any

from symbayes.distributions.family import Family

REALS, POSITIVE, UNIT = ("-oo", "oo"), ("0", "oo"), ("0", "1")
SPREAD: dict[str, Any] = {
    "requires": "sd > 0, var > 0, precision > 0",
    "convert": {"sd": ("var", "sd^2"), "precision": ("var", "1/precision")},
}
RATE: dict[str, Any] = {"requires": "shape > 0, rate > 0, scale > 0", "convert": {"scale": ("rate", "1/scale")}}

Normal = Family("Normal", "mean, *, sd|var|precision", "exp(-(x - mean)^2/(2*var))/sqrt(2*pi*var)", REALS, **SPREAD)
LogNormal = Family(
    "LogNormal", "mu, *, sd|var|precision", "exp(-(log(x) - mu)^2/(2*var))/(x*sqrt(2*pi*var))", POSITIVE, **SPREAD
)
HalfNormal = Family("HalfNormal", "*, sd|var|precision", "2*exp(-x^2/(2*var))/sqrt(2*pi*var)", POSITIVE, **SPREAD)
Uniform = Family("Uniform", "a, b", "1/(b - a)", ("a", "b"), "a < b")
Beta = Family("Beta", "a, b", "x^(a - 1)*(1 - x)^(b - 1)/beta(a, b)", UNIT, "a > 0, b > 0")
BetaPrime = Family("BetaPrime", "a, b", "x^(a - 1)*(1 + x)^(-a - b)/beta(a, b)", POSITIVE, "a > 0, b > 0")
Gamma = Family("Gamma", "shape, *, rate|scale", "rate^shape/gamma(shape)*x^(shape - 1)*exp(-rate*x)", POSITIVE, **RATE)
Exponential = Family("Exponential", "*, rate|scale", "rate*exp(-rate*x)", POSITIVE, **RATE)
InverseGamma = Family(
    "InverseGamma", "shape, scale", "scale^shape/gamma(shape)*x^(-shape - 1)*exp(-scale/x)", POSITIVE,
    "shape > 0, scale > 0",
)  # fmt: skip
ChiSquared = Family("ChiSquared", "df", "x^(df/2 - 1)*exp(-x/2)/(2^(df/2)*gamma(df/2))", POSITIVE, "df > 0")
StudentT = Family(
    "StudentT", "df, loc=0, *, scale=1",
    "gamma((df + 1)/2)/(gamma(df/2)*sqrt(df*pi)*scale)*(1 + (x - loc)^2/(df*scale^2))^(-(df + 1)/2)", REALS,
    "df > 0, scale > 0",
)  # fmt: skip
Cauchy = Family("Cauchy", "loc, scale", "scale/(pi*(scale^2 + (x - loc)^2))", REALS, "scale > 0")
Laplace = Family("Laplace", "loc, scale", "exp(-abs(x - loc)/scale)/(2*scale)", REALS, "scale > 0")
Logistic = Family(
    "Logistic", "loc, scale", "exp(-(x - loc)/scale)/(scale*(1 + exp(-(x - loc)/scale))^2)", REALS, "scale > 0"
)
Pareto = Family(
    "Pareto", "*, shape, minimum", "shape*minimum^shape*x^(-shape - 1)", ("minimum", "oo"), "shape > 0, minimum > 0"
)
Weibull = Family(
    "Weibull", "*, shape, scale", "shape/scale*(x/scale)^(shape - 1)*exp(-(x/scale)^shape)", POSITIVE,
    "shape > 0, scale > 0",
)  # fmt: skip
Rayleigh = Family("Rayleigh", "sigma", "x/sigma^2*exp(-x^2/(2*sigma^2))", POSITIVE, "sigma > 0")
InverseGaussian = Family(
    "InverseGaussian", "mean, shape", "sqrt(shape/(2*pi*x^3))*exp(-shape*(x - mean)^2/(2*mean^2*x))", POSITIVE,
    "mean > 0, shape > 0",
)  # fmt: skip
VonMises = Family(
    "VonMises", "mu, kappa", "exp(kappa*cos(x - mu))/(2*pi*besseli(0, kappa))", ("-pi", "pi"), "kappa > 0"
)

Bernoulli = Family("Bernoulli", "p", "p^x*(1 - p)^(1 - x)", UNIT, "0 <= p <= 1", discrete=True)
Binomial = Family(
    "Binomial", "n, p", "binomial(n, x)*p^x*(1 - p)^(n - x)", ("0", "n"), "n >= 0, 0 <= p <= 1", "n", discrete=True
)
Poisson = Family("Poisson", "rate", "rate^x*exp(-rate)/factorial(x)", POSITIVE, "rate >= 0", discrete=True)
Geometric = Family("Geometric", "p, *, start", "p*(1 - p)^(x - start)", ("start", "oo"), "0 < p <= 1", discrete=True)
NegativeBinomial = Family(
    "NegativeBinomial", "r, p", "binomial(x + r - 1, x)*p^r*(1 - p)^x", POSITIVE, "r > 0, 0 < p <= 1", discrete=True
)
BetaBinomial = Family(
    "BetaBinomial", "n, a, b", "binomial(n, x)*beta(a + x, b + n - x)/beta(a, b)", ("0", "n"),
    "n >= 0, a > 0, b > 0", "n", discrete=True,
)  # fmt: skip
DiscreteUniform = Family("DiscreteUniform", "a, b", "1/(b - a + 1)", ("a", "b"), "a <= b", "a b", discrete=True)

# The user's own formulas, written in the variable that they are given to.
Density = Family("Density", "expression, lo, hi", "expression", ("lo", "hi"), "lo < hi")
Mass = Family("Mass", "expression, lo, hi", "expression", ("lo", "hi"), "lo <= hi", "lo hi", discrete=True)
Proportional = Family("Proportional", "expression, lo, hi", "expression", ("lo", "hi"), "lo < hi")
ProportionalMass = Family(
    "ProportionalMass", "expression, lo, hi", "expression", ("lo", "hi"), "lo <= hi", "lo hi", discrete=True
)
Flat = Family("Flat", "lo=-oo, hi=oo", "1", ("lo", "hi"), "lo < hi")
# Priors that follow from the likelihood; `Model` turns each into a `Proportional`.
Jeffreys = Family("Jeffreys", "", "1", REALS)
LaplacePrior = Family("LaplacePrior", "", "1", REALS)

WRITTEN = (Density, Mass)
UNNORMALISED = (Proportional, ProportionalMass, Flat)
FAMILIES = {name: family for name, family in list(globals().items()) if isinstance(family, Family)}

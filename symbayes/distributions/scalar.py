"""The families of one real or integer variable. A new family is one more entry."""

from __future__ import annotations

from typing import Any

from symbayes.algebra.constants import ONE, ZERO
from symbayes.distributions.family import Family, Origin, Summary
from symbayes.syntax.expressions import formula

REALS, HALF_LINE, UNIT = ("-oo", "oo"), ("0", "oo"), ("0", "1")
_SPREAD: dict[str, Any] = {
    "requires": "sd > 0, var > 0, precision > 0",
    "convert": {"sd": ("var", "sd^2"), "precision": ("var", "1/precision")},
}
_RATE: dict[str, Any] = {"requires": "shape > 0, rate > 0, scale > 0", "convert": {"scale": ("rate", "1/scale")}}

# fmt: off
Normal = Family(
    "Normal", "mean, *, sd|var|precision", "exp(-(x - mean)^2/(2*var))/sqrt(2*pi*var)", REALS, **_SPREAD,
    summaries={Summary.MEAN: lambda mean, **_: (mean, []), Summary.VARIANCE: lambda var, **_: (var, [])},
    symmetric=True, aliases="N Gaussian", notation="N mean var", in_sympy="Normal mean sd",
)
LogNormal = Family(
    "LogNormal", "mu, *, sd|var|precision", "exp(-(log(x) - mu)^2/(2*var))/(x*sqrt(2*pi*var))", HALF_LINE, **_SPREAD,
    in_sympy="LogNormal mu sd",
)
HalfNormal = Family("HalfNormal", "*, sd|var|precision", "2*exp(-x^2/(2*var))/sqrt(2*pi*var)", HALF_LINE, **_SPREAD)
Beta = Family("Beta", "a, b", "x^(a - 1)*(1 - x)^(b - 1)/beta(a, b)", UNIT, "a > 0, b > 0", in_sympy="Beta a b")
Uniform = Family(
    "Uniform", "a, b", "1/(b - a)", ("a", "b"), "a < b",
    within=lambda a, b: Beta(b, b) if (a, b) == (0, 1) else None,
    among=lambda d: {"a": ZERO, "b": ONE} if d.family is Beta and d.values == [1, 1] else None,
    aliases="U", in_sympy="Uniform a b",
)
BetaPrime = Family(
    "BetaPrime", "a, b", "x^(a - 1)*(1 + x)^(-a - b)/beta(a, b)", HALF_LINE, "a > 0, b > 0", in_sympy="BetaPrime a b"
)
Gamma = Family(
    "Gamma", "shape, *, rate|scale", "rate^shape/gamma(shape)*x^(shape - 1)*exp(-rate*x)", HALF_LINE, **_RATE,
    in_sympy="Gamma shape scale",
)
Exponential = Family(
    "Exponential", "*, rate|scale", "rate*exp(-rate*x)", HALF_LINE, **_RATE,
    within=lambda rate, **_: Gamma(ONE, rate=rate), aliases="Exp", in_sympy="Exponential rate",
)
InverseGamma = Family(
    "InverseGamma", "shape, scale", "scale^shape/gamma(shape)*x^(-shape - 1)*exp(-scale/x)", HALF_LINE,
    "shape > 0, scale > 0", aliases="IG", in_sympy="GammaInverse shape scale",
)
ChiSquared = Family(
    "ChiSquared", "df", "x^(df/2 - 1)*exp(-x/2)/(2^(df/2)*gamma(df/2))", HALF_LINE, "df > 0",
    among=lambda d: {"df": 2 * d["shape"]} if d.family is Gamma and 2 * d["rate"] == 1 else None,
    called="chi-squared", aliases="Chi2", notation="chi^2_df", in_sympy="ChiSquared df",
)
StudentT = Family(
    "StudentT", "df, loc=0, *, scale=1",
    "gamma((df + 1)/2)/(gamma(df/2)*sqrt(df*pi)*scale)*(1 + (x - loc)^2/(df*scale^2))^(-(df + 1)/2)", REALS,
    "df > 0, scale > 0", symmetric=True, called="Student t", aliases="T t", in_sympy="StudentT df",
)
Cauchy = Family(
    "Cauchy", "loc, scale", "scale/(pi*(scale^2 + (x - loc)^2))", REALS, "scale > 0",
    symmetric=True, called="Cauchy", in_sympy="Cauchy loc scale",
)
Laplace = Family(
    "Laplace", "loc, scale", "exp(-abs(x - loc)/scale)/(2*scale)", REALS, "scale > 0",
    symmetric=True, called="Laplace", in_sympy="Laplace loc scale",
)
Logistic = Family(
    "Logistic", "loc, scale", "exp(-(x - loc)/scale)/(scale*(1 + exp(-(x - loc)/scale))^2)", REALS, "scale > 0",
    symmetric=True, in_sympy="Logistic loc scale",
)
Pareto = Family(
    "Pareto", "*, shape, minimum", "shape*minimum^shape*x^(-shape - 1)", ("minimum", "oo"), "shape > 0, minimum > 0",
    called="Pareto", in_sympy="Pareto minimum shape",
)
Weibull = Family(
    "Weibull", "*, shape, scale", "shape/scale*(x/scale)^(shape - 1)*exp(-(x/scale)^shape)", HALF_LINE,
    "shape > 0, scale > 0", called="Weibull", in_sympy="Weibull scale shape",
)
Rayleigh = Family(
    "Rayleigh", "sigma", "x/sigma^2*exp(-x^2/(2*sigma^2))", HALF_LINE, "sigma > 0",
    called="Rayleigh", in_sympy="Rayleigh sigma",
)
InverseGaussian = Family(
    "InverseGaussian", "mean, shape", "sqrt(shape/(2*pi*x^3))*exp(-shape*(x - mean)^2/(2*mean^2*x))", HALF_LINE,
    "mean > 0, shape > 0", called="inverse Gaussian", in_sympy="GaussianInverse mean shape",
)
GeneralisedInverseGaussian = Family(
    "GeneralisedInverseGaussian", "p, a, b", "(a/b)^(p/2)/(2*besselk(p, sqrt(a*b)))*x^(p - 1)*exp(-(a*x + b/x)/2)",
    HALF_LINE, "a > 0, b > 0", called="generalised inverse Gaussian", aliases="GIG", notation="GIG p a b",
)
F = Family(
    "F", "df1, df2", "(df1/df2)^(df1/2)*x^(df1/2 - 1)*(1 + df1*x/df2)^(-(df1 + df2)/2)/beta(df1/2, df2/2)", HALF_LINE,
    "df1 > 0, df2 > 0", called="Snedecor F", in_sympy="FDistribution df1 df2",
)
Gumbel = Family(
    "Gumbel", "loc, scale", "exp(-(x - loc)/scale - exp(-(x - loc)/scale))/scale", REALS, "scale > 0", called="Gumbel"
)
Triangular = Family(
    "Triangular", "lo, mode, hi", "2*min((x - lo)/(mode - lo), (hi - x)/(hi - mode))/(hi - lo)", ("lo", "hi"),
    "lo < mode < hi", in_sympy="Triangular lo hi mode",
)
HalfCauchy = Family("HalfCauchy", "scale", "2*scale/(pi*(scale^2 + x^2))", HALF_LINE, "scale > 0", called="half-Cauchy")
Lomax = Family(
    "Lomax", "*, shape, scale", "shape/scale*(1 + x/scale)^(-shape - 1)", HALF_LINE, "shape > 0, scale > 0",
    called="Lomax", in_sympy="Lomax shape scale",
)
ScaledInverseChiSquared = Family(
    "ScaledInverseChiSquared", "df, *, var", "(df*var/2)^(df/2)/gamma(df/2)*x^(-df/2 - 1)*exp(-df*var/(2*x))", HALF_LINE,
    "df > 0, var > 0", within=lambda df, var: InverseGamma(formula("df/2", df=df), formula("df*v/2", df=df, v=var)),
    like=lambda shape, scale: {"df": formula("2*a", a=shape), "var": formula("b/a", a=shape, b=scale)},
    called="scaled inverse chi-squared",
)
VonMises = Family(
    "VonMises", "mu, kappa", "exp(kappa*cos(x - mu))/(2*pi*besseli(0, kappa))", ("-pi", "pi"), "kappa > 0",
    called="von Mises",
)

Binomial = Family(
    "Binomial", "n, p", "binomial(n, x)*p^x*(1 - p)^(n - x)", ("0", "n"), "n >= 0, 0 <= p <= 1", "n",
    discrete=True, aliases="Bin", in_sympy="Binomial n p 1 0",
)
Bernoulli = Family(
    "Bernoulli", "p", "p^x*(1 - p)^(1 - x)", UNIT, "0 <= p <= 1",
    discrete=True, within=lambda p: Binomial(ONE, p), called="Bernoulli", aliases="Be Ber", in_sympy="Bernoulli p 1 0",
)
Poisson = Family(
    "Poisson", "rate", "rate^x*exp(-rate)/factorial(x)", HALF_LINE, "rate >= 0",
    discrete=True, called="Poisson", aliases="Po", in_sympy="Poisson rate",
)
NegativeBinomial = Family(
    "NegativeBinomial", "r, p", "binomial(x + r - 1, x)*p^r*(1 - p)^x", HALF_LINE, "r > 0, 0 < p <= 1", discrete=True
)
Geometric = Family(
    "Geometric", "p, *, start", "p*(1 - p)^(x - start)", ("start", "oo"), "0 < p <= 1",
    discrete=True, within=lambda p, start: None if start else NegativeBinomial(ONE, p), in_sympy="Geometric p start=1",
)
BetaBinomial = Family(
    "BetaBinomial", "n, a, b", "binomial(n, x)*beta(a + x, b + n - x)/beta(a, b)", ("0", "n"),
    "n >= 0, a > 0, b > 0", "n", discrete=True, in_sympy="BetaBinomial n a b",
)
Hypergeometric = Family(
    "Hypergeometric", "*, population, successes, draws",
    "binomial(successes, x)*binomial(population - successes, draws - x)/binomial(population, draws)",
    ("max(0, draws + successes - population)", "min(draws, successes)"),
    "0 <= successes <= population, 0 <= draws <= population", "population successes draws", discrete=True,
    in_sympy="Hypergeometric population successes draws",
)
Point = Family("Point", "c", "1", ("c", "c"), "", "c", discrete=True, called="point")
DiscreteUniform = Family(
    "DiscreteUniform", "a, b", "1/(b - a + 1)", ("a", "b"), "a <= b", "a b", discrete=True, in_sympy="Die b a=1"
)

_FORMULA = "expression, lo, hi", "expression", ("lo", "hi")
Density = Family("Density", *_FORMULA, "lo < hi", origin=Origin.WRITTEN)
Mass = Family("Mass", *_FORMULA, "lo <= hi", "lo hi", discrete=True, origin=Origin.WRITTEN)
Proportional = Family("Proportional", *_FORMULA, "lo < hi", origin=Origin.KERNEL)
ProportionalMass = Family("ProportionalMass", *_FORMULA, "lo <= hi", "lo hi", discrete=True, origin=Origin.KERNEL)
Flat = Family("Flat", "lo=-oo, hi=oo", "1", ("lo", "hi"), "lo < hi", origin=Origin.KERNEL)
Jeffreys = Family("Jeffreys", "", "1", REALS, origin=Origin.LIKELIHOOD)
LaplacePrior = Family("LaplacePrior", "", "1", REALS, origin=Origin.LIKELIHOOD)
# fmt: on

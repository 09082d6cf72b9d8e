"""The families of a vector or a matrix."""

from __future__ import annotations

from symbayes.algebra.build import div, mul, power, sub
from symbayes.algebra.constants import HALF, ONE
from symbayes.algebra.matrices import (
    Arrangements,
    Domain,
    Least,
    Monomial,
    MultiBeta,
    MultiGamma,
    OneHot,
    Ones,
    det,
    entry_sum,
    inverse,
    quad,
    trace,
)
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import NONNEGATIVE, Relation
from symbayes.algebra.trees import base_exponent, factors, node
from symbayes.distributions.family import Family, Summarise, Summary
from symbayes.distributions.scalar import REALS
from symbayes.syntax.expressions import conditions, formula


def _root(matrix: Expr) -> Expr:
    """One over the root of the determinant, whose factors are all positive."""
    return mul(*[power(base, mul(-HALF, k)) for base, k in map(base_exponent, factors(det(matrix)))])


def _normal(x: Expr, d: Expr, mean: Expr, cov: Expr, **_: Expr) -> Expr:
    return formula("(2*pi)^(-d/2)*c*exp(-q/2)", d=d, c=_root(cov), q=quad(sub(x, mean), inverse(cov)))


def _student(x: Expr, d: Expr, df: Expr, loc: Expr, scale: Expr) -> Expr:
    text = "gamma((n + d)/2)/gamma(n/2)*n^(-d/2)*pi^(-d/2)*c*(1 + q/n)^(-(n + d)/2)"
    return formula(text, n=df, d=d, c=_root(scale), q=quad(sub(x, loc), inverse(scale)))


def _wishart(x: Expr, d: Expr, df: Expr, scale: Expr) -> Expr:
    values = {"w": det(x), "c": det(scale), "t": trace(inverse(scale), x), "g": node(MultiGamma, mul(HALF, df), d)}
    return formula("w^((n - d - 1)/2)*exp(-t/2)/(2^(n*d/2)*c^(n/2)*g)", n=df, d=d, **values)


def _inverse_wishart(x: Expr, d: Expr, df: Expr, scale: Expr) -> Expr:
    values = {"w": det(x), "c": det(scale), "t": trace(scale, inverse(x)), "g": node(MultiGamma, mul(HALF, df), d)}
    return formula("c^(n/2)*w^(-(n + d + 1)/2)*exp(-t/2)/(2^(n*d/2)*g)", n=df, d=d, **values)


def _scaled(text: str, needs: str) -> Summarise:
    """The scale matrix times a formula in the degrees of freedom n and the size d."""

    def moment(df: Expr, scale: Expr, d: Expr, **_: Expr) -> tuple[Expr, list[Relation]]:
        return mul(formula(text, n=df, d=d), scale), conditions(needs, n=df, d=d)

    return moment


def _dirichlet_mode(alpha: Expr, d: Expr) -> tuple[Expr, list[Relation]]:
    excess = sub(alpha, node(Ones, d))
    return div(excess, entry_sum(excess)), [Relation(node(Least, excess), NONNEGATIVE), Relation(entry_sum(excess))]


MEAN, VARIANCE, MODE = Summary

# fmt: off
MultivariateNormal = Family(
    "MultivariateNormal", "mean, *, cov|precision", _normal, REALS, convert={"precision": ("cov", "inv(precision)")},
    arrays={"cov": Domain.DEFINITE, "precision": Domain.DEFINITE, "mean": Domain.REAL}, values=Domain.REAL,
    summaries={
        MEAN: lambda mean, **_: (mean, []), MODE: lambda mean, **_: (mean, []), VARIANCE: lambda cov, **_: (cov, []),
    },
    notation="N mean cov",
)
MultivariateT = Family(
    "MultivariateT", "df, loc, *, scale", _student, REALS, "df > 0",
    arrays={"scale": Domain.DEFINITE, "loc": Domain.REAL}, values=Domain.REAL,
    summaries={
        MEAN: lambda df, loc, **_: (loc, [Relation(sub(df, ONE))]), MODE: lambda loc, **_: (loc, []),
        VARIANCE: _scaled("n/(n - 2)", "n > 2"),
    },
    notation="t_df loc scale",
)
Wishart = Family(
    "Wishart", "df, *, scale", _wishart, REALS, "df > d - 1", arrays={"scale": Domain.DEFINITE}, values=Domain.DEFINITE,
    summaries={MEAN: _scaled("n", ""), MODE: _scaled("n - d - 1", "n > d + 1")}, called="Wishart",
)
InverseWishart = Family(
    "InverseWishart", "df, *, scale", _inverse_wishart, REALS, "df > d - 1",
    arrays={"scale": Domain.DEFINITE}, values=Domain.DEFINITE, called="inverse Wishart",
    summaries={MEAN: _scaled("1/(n - d - 1)", "n > d + 1"), MODE: _scaled("1/(n + d + 1)", "n + d + 1 > 0")},
)
Dirichlet = Family(
    "Dirichlet", "alpha", lambda x, d, alpha: div(node(Monomial, x, sub(alpha, node(Ones, d))), node(MultiBeta, alpha)),
    REALS, "d >= 2", arrays={"alpha": Domain.POSITIVE}, values=Domain.SIMPLEX, called="Dirichlet",
    summaries={MEAN: lambda alpha, d: (div(alpha, entry_sum(alpha)), []), MODE: _dirichlet_mode},
)
Categorical = Family(
    "Categorical", "p", lambda x, d, p: node(Monomial, p, node(OneHot, x, d)), ("1", "d"), "d >= 2",
    discrete=True, arrays={"p": Domain.SIMPLEX},
)
Multinomial = Family(
    "Multinomial", "n, p", lambda x, d, n, p: mul(node(Arrangements, x), node(Monomial, p, x)), REALS,
    "n >= 0, d >= 2", "n", discrete=True, arrays={"p": Domain.SIMPLEX}, values=Domain.COUNTS,
)
# fmt: on

"""The families of a vector or a matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from symbayes.algebra.build import HALF, ONE, ZERO, base_exponent, div, factors, mul, node, power, sub
from symbayes.algebra.facts import NONNEGATIVE, Relation
from symbayes.algebra.matrices import (
    Arrangements,
    Least,
    Monomial,
    MultiBeta,
    MultiGamma,
    OneHot,
    Ones,
    det,
    inverse,
    quad,
    rows,
    total,
    trace,
)
from symbayes.algebra.nodes import Expr
from symbayes.distributions.family import Family
from symbayes.distributions.scalar import FAMILIES, REALS
from symbayes.syntax.expressions import conditions, formula

Moment = Callable[..., tuple[Expr, list[Relation]]]  # a formula in the parameters, and what it needs


@dataclass(frozen=True, eq=False, repr=False)
class VectorFamily(Family):
    """`density` is for the reader here, and `formula` does the work.

    `kinds` says what each vector or matrix parameter is; the first of them gives the size. `values` is the
    variable's own kind, or "" for a scalar.
    """

    formula: Callable[..., Expr] = field(default=mul)
    kinds: dict[str, str] = field(default_factory=dict)
    values: str = "real"
    summaries: dict[str, Moment] = field(default_factory=dict)

    def size(self, given: dict[str, Expr]) -> Expr:
        return next(rows(given[name]) for name in self.kinds if name in given and given[name] is not ZERO)

    def letters(self, given: dict[str, Expr]) -> dict[str, Expr]:
        return given | ({"cov": inverse(given["precision"])} if "precision" in given else {})

    def density_at(self, x: Expr, letters: dict[str, Expr]) -> Expr:
        return self.formula(x, self.size(letters), **{k: v for k, v in letters.items() if k != "precision"})

    def implicit(self, given: dict[str, Expr]) -> dict[str, Expr]:
        return {"d": self.size(given)}


def _root(matrix: Expr) -> Expr:
    """One over the root of the determinant, whose factors are all positive."""
    return mul(*[power(base, mul(-HALF, k)) for base, k in map(base_exponent, factors(det(matrix)))])


def _normal(x: Expr, d: Expr, mean: Expr, cov: Expr) -> Expr:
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


def _scaled(text: str, needs: str) -> Moment:
    """The scale matrix times a formula in the degrees of freedom n and the size d."""

    def moment(df: Expr, scale: Expr, **_: Any) -> tuple[Expr, list[Relation]]:
        return mul(formula(text, n=df, d=rows(scale)), scale), conditions(needs, n=df, d=rows(scale))

    return moment


def _dirichlet_mode(alpha: Expr) -> tuple[Expr, list[Relation]]:
    excess = sub(alpha, node(Ones, rows(alpha)))
    return div(excess, total(excess)), [Relation(node(Least, excess), NONNEGATIVE), Relation(total(excess))]


MultivariateNormal = VectorFamily(
    "MultivariateNormal", "mean, *, cov|precision", "exp(-(x - mean)' inv(cov) (x - mean)/2)/sqrt(det(2*pi*cov))", REALS,
    formula=_normal, kinds={"cov": "definite", "precision": "definite", "mean": "real"},
    summaries={
        "mean": lambda mean, **_: (mean, []), "mode": lambda mean, **_: (mean, []), "variance": lambda cov, **_: (cov, []),
    },
)  # fmt: skip
MultivariateT = VectorFamily(
    "MultivariateT", "df, loc, *, scale", "proportional to (1 + (x - loc)' inv(scale) (x - loc)/df)^(-(df + d)/2)", REALS,
    "df > 0", formula=_student, kinds={"scale": "definite", "loc": "real"},
    summaries={
        "mean": lambda df, loc, **_: (loc, [Relation(sub(df, ONE))]), "mode": lambda loc, **_: (loc, []),
        "variance": _scaled("n/(n - 2)", "n > 2"),
    },
)  # fmt: skip
Wishart = VectorFamily(
    "Wishart", "df, *, scale", "proportional to det(x)^((df - d - 1)/2)*exp(-trace(inv(scale)*x)/2)", REALS, "df > d - 1",
    formula=_wishart, kinds={"scale": "definite"}, values="definite",
    summaries={"mean": _scaled("n", ""), "mode": _scaled("n - d - 1", "n > d + 1")},
)  # fmt: skip
InverseWishart = VectorFamily(
    "InverseWishart", "df, *, scale", "proportional to det(x)^(-(df + d + 1)/2)*exp(-trace(scale*inv(x))/2)", REALS,
    "df > d - 1", formula=_inverse_wishart, kinds={"scale": "definite"}, values="definite",
    summaries={"mean": _scaled("1/(n - d - 1)", "n > d + 1"), "mode": _scaled("1/(n + d + 1)", "n + d + 1 > 0")},
)  # fmt: skip
Dirichlet = VectorFamily(
    "Dirichlet", "alpha", "proportional to the product of x[j]^(alpha[j] - 1)", REALS, "d >= 2",
    formula=lambda x, d, alpha: div(node(Monomial, x, sub(alpha, node(Ones, d))), node(MultiBeta, alpha)),
    kinds={"alpha": "positive"}, values="simplex",
    summaries={"mean": lambda alpha: (div(alpha, total(alpha)), []), "mode": _dirichlet_mode},
)  # fmt: skip
Categorical = VectorFamily(
    "Categorical", "p", "p[x]", ("1", "d"), "d >= 2", discrete=True,
    formula=lambda x, d, p: node(Monomial, p, node(OneHot, x, d)), kinds={"p": "simplex"}, values="",
)  # fmt: skip
Multinomial = VectorFamily(
    "Multinomial", "n, p", "n! times the product of p[j]^x[j]/x[j]!", REALS, "n >= 0, d >= 2", "n", discrete=True,
    formula=lambda x, d, n, p: mul(node(Arrangements, x), node(Monomial, p, x)), kinds={"p": "simplex"}, values="counts",
)  # fmt: skip

FAMILIES.update({name: family for name, family in list(globals().items()) if isinstance(family, VectorFamily)})

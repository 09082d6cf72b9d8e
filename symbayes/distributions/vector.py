"""The families of a vector or a matrix."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import sympy as sp

from symbayes.algebra.build import add, div, log, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.differentiate import digamma
from symbayes.algebra.matrices import (
    Arrangements,
    Array,
    Domain,
    Entries,
    Flip,
    Least,
    Monomial,
    MultiBeta,
    MultiGamma,
    OneHot,
    Ones,
    Pick,
    chain_of,
    columns,
    component,
    det,
    dot,
    entry_sum,
    inverse,
    outer,
    quad,
    rows,
    shape,
    trace,
    transpose,
)
from symbayes.algebra.multilinear import as_matrix, by_matrix, diagonal, entry, multiplied_out, number, traced
from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.relations import NONNEGATIVE, Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import base_exponent, bind, factors, free, free_in, node, unused
from symbayes.distributions.family import Distribution, Family, Summarise, Summary
from symbayes.distributions.scalar import REALS, Beta, Binomial, Gamma, InverseGamma, StudentT
from symbayes.syntax.expressions import conditions, formula


def _root(matrix: Expr) -> Expr:
    """One over the root of the determinant, whose factors are all positive."""
    if matrix.has(Entries):
        return power(det(matrix), -HALF)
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


def _matrix_normal(x: Expr, mean: Expr, rowcov: Expr, colcov: Expr, **_: Expr) -> Expr:
    gap, (n, p) = sub(x, mean), (rows(x), columns(x))
    form = trace(inverse(colcov), dot(transpose(gap), inverse(rowcov), gap))
    return formula("(2*pi)^(-n*p/2)*u^p*v^n*exp(-q/2)", n=n, p=p, u=_root(rowcov), v=_root(colcov), q=form)


def _concentration(alpha: Expr) -> Expr:
    return Name(f"{alpha}_0", entry_sum(alpha)) if type(alpha) is Array else entry_sum(alpha)


def _among_shares(p: Expr) -> Expr:
    return sub(diagonal(p), outer(p))


def _dirichlet_variance(alpha: Expr, d: Expr) -> tuple[Expr, list[Relation]]:
    whole = _concentration(alpha)
    return div(sub(dot(whole, diagonal(alpha)), outer(alpha)), mul(power(whole, TWO), add(whole, ONE))), []


# A family's `scatter` is the mean of D·A·D for the deviation D of a matrix from its mean. `flips` says which of the two
# are transposed. For a vector, it follows from the covariance matrix.


def kronecker_scatter(a: Expr, flips: tuple[bool, bool], rowcov: Expr, colcov: Expr, **_: Expr) -> Expr:
    left, right = (colcov if flip else rowcov for flip in flips)
    if flips[0] != flips[1]:
        return dot(traced(dot(a, right)), left)
    return dot(left, transpose(a), rowcov if flips[0] else colcov)


def _wishart_scatter(a: Expr, flips: tuple[bool, bool], df: Expr, scale: Expr, **_: Expr) -> Expr:
    return add(dot(df, scale, transpose(a), scale), dot(df, traced(dot(a, scale)), scale))


def _log_of_shares(statistic: Expr, x: Expr, alpha: Expr, d: Expr) -> Expr | None:
    """Of a component, or of a product of powers."""
    j = unused("j l c", (s.name for s in free_in((statistic, alpha)) if not s.is_Indexed))
    each = sub(digamma(entry(alpha, j)), digamma(_concentration(alpha)))
    if type(statistic) is Monomial and statistic.args[0] == x and x not in free(statistic.args[1]):
        return bind(sp.Sum, mul(entry(statistic.args[1], j), each), j, ONE, d)
    found = component(statistic)
    return subs(each, {j: found[1]}) if found and found[0] == x else None


def _log_of_determinant(side: Expr) -> Callable[..., Expr | None]:
    def mean(statistic: Expr, x: Expr, df: Expr, scale: Expr, d: Expr) -> Expr | None:
        j = unused("j l c", (s.name for s in free_in((df, scale, d)) if not s.is_Indexed))
        own = add(bind(sp.Sum, digamma(mul(HALF, add(df, ONE, neg(j)))), j, ONE, d), mul(d, log(TWO)))
        return add(mul(side, own), log(det(scale))) if statistic == det(x) else None

    return mean


def _student_image(left: Expr, right: Expr, shift: Expr, df: Expr, loc: Expr, scale: Expr, d: Expr) -> Distribution:
    centre, width = (
        multiplied_out(e) for e in (add(dot(left, loc), as_matrix(shift)), dot(left, scale, transpose(left)))
    )
    if rows(left) is ONE:
        return StudentT(df, number(centre), scale=sqrt(number(width)))
    return MultivariateT(df, centre, scale=width)


def _wishart_image(left: Expr, right: Expr, shift: Expr, df: Expr, scale: Expr, d: Expr) -> Distribution | None:
    if shift is not ZERO or right != transpose(left):
        return None
    inner = number(multiplied_out(dot(left, scale, right)))
    return Wishart(df, scale=inner) if shape(inner) else Gamma(mul(HALF, df), scale=mul(TWO, inner))


def _inverse_wishart_image(left: Expr, right: Expr, shift: Expr, df: Expr, scale: Expr, d: Expr) -> Distribution | None:
    if shift is not ZERO or right != transpose(left):
        return None
    inner, df = number(multiplied_out(dot(left, scale, right))), add(df, rows(left), neg(d))
    return InverseWishart(df, scale=inner) if shape(inner) else InverseGamma(mul(HALF, df), mul(HALF, inner))


def _inverted(df: Expr, scale: Expr, d: Expr, back: bool = False) -> Distribution:
    return (Wishart if back else InverseWishart)(df, scale=inverse(scale))


def _pooled(left: Expr, shift: Expr, v: Expr) -> Expr | None:
    """The total of some of the entries of `v`, if the map takes each of them once."""
    found = by_matrix(multiplied_out(transpose(left)))
    places = [e.args[0] for e in found if type(e) is OneHot]
    apart = len(places) == len(found) and (len(places) == 1 or all(j.is_Integer for j in places))
    block = [[type(transpose(m)) for m in chain_of(e)] for e in found] == [[Pick, Flip]] and next(iter(found)).has(Ones)
    return number(dot(left, v)) if shift is ZERO and set(found.values()) == {ONE} and (apart or block) else None


def _dirichlet_image(left: Expr, right: Expr, shift: Expr, alpha: Expr, d: Expr) -> Distribution | None:
    return (own := _pooled(left, shift, alpha)) and Beta(own, sub(_concentration(alpha), own))


def _multinomial_image(left: Expr, right: Expr, shift: Expr, n: Expr, p: Expr, d: Expr) -> Distribution | None:
    return (own := _pooled(left, shift, p)) and Binomial(n, own)


MEAN, VARIANCE, MODE = Summary
_CENTRED: dict[Summary, Summarise] = dict.fromkeys((MEAN, MODE), lambda mean, **_: (mean, []))

# fmt: off
MultivariateNormal = Family(
    "MultivariateNormal", "mean, *, cov|precision", _normal, REALS, convert={"precision": ("cov", "inv(precision)")},
    arrays={"cov": Domain.DEFINITE, "precision": Domain.DEFINITE, "mean": Domain.REAL}, values=Domain.REAL,
    summaries=_CENTRED | {VARIANCE: lambda cov, **_: (cov, [])}, notation="N mean cov",
)
MatrixNormal = Family(
    "MatrixNormal", "mean, *, rowcov, colcov", _matrix_normal, REALS, values=Domain.REAL, across="colcov",
    arrays={"rowcov": Domain.DEFINITE, "colcov": Domain.DEFINITE, "mean": Domain.REAL},
    summaries=_CENTRED, scatter=kronecker_scatter, notation="MN mean rowcov colcov",
)
MultivariateT = Family(
    "MultivariateT", "df, loc, *, scale", _student, REALS, "df > 0",
    arrays={"scale": Domain.DEFINITE, "loc": Domain.REAL}, values=Domain.REAL,
    summaries={
        MEAN: lambda df, loc, **_: (loc, [Relation(sub(df, ONE))]), MODE: lambda loc, **_: (loc, []),
        VARIANCE: _scaled("n/(n - 2)", "n > 2"),
    },
    image=_student_image, notation="t_df loc scale",
)
Wishart = Family(
    "Wishart", "df, *, scale", _wishart, REALS, "df > d - 1", arrays={"scale": Domain.DEFINITE}, values=Domain.DEFINITE,
    summaries={MEAN: _scaled("n", ""), MODE: _scaled("n - d - 1", "n > d + 1")}, called="Wishart",
    scatter=_wishart_scatter, log_mean=_log_of_determinant(ONE), image=_wishart_image,
    inverted=_inverted,
)
InverseWishart = Family(
    "InverseWishart", "df, *, scale", _inverse_wishart, REALS, "df > d - 1",
    arrays={"scale": Domain.DEFINITE}, values=Domain.DEFINITE, called="inverse Wishart",
    summaries={MEAN: _scaled("1/(n - d - 1)", "n > d + 1"), MODE: _scaled("1/(n + d + 1)", "n + d + 1 > 0")},
    log_mean=_log_of_determinant(MINUS_ONE), image=_inverse_wishart_image,
    inverted=partial(_inverted, back=True),
)
Dirichlet = Family(
    "Dirichlet", "alpha", lambda x, d, alpha: div(node(Monomial, x, sub(alpha, node(Ones, d))), node(MultiBeta, alpha)),
    REALS, "d >= 2", arrays={"alpha": Domain.POSITIVE}, values=Domain.SIMPLEX, called="Dirichlet",
    summaries={
        MEAN: lambda alpha, d: (div(alpha, _concentration(alpha)), []), VARIANCE: _dirichlet_variance, MODE: _dirichlet_mode,
    },
    log_mean=_log_of_shares, image=_dirichlet_image,
)
Categorical = Family(
    "Categorical", "p", lambda x, d, p: node(Monomial, p, node(OneHot, x, d)), ("1", "d"),
    discrete=True, arrays={"p": Domain.SIMPLEX},
)
Multinomial = Family(
    "Multinomial", "n, p", lambda x, d, n, p: mul(node(Arrangements, x), node(Monomial, p, x)), ("0", "n"),
    "n >= 0, d >= 2", "n", discrete=True, arrays={"p": Domain.SIMPLEX}, values=Domain.COUNTS,
    summaries={MEAN: lambda n, p, d: (dot(n, p), []), VARIANCE: lambda n, p, d: (dot(n, _among_shares(p)), [])},
    image=_multinomial_image,
)
# fmt: on

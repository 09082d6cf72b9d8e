"""Averages over one vector or matrix, from what its family states: its mean, and its scatter about that."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, exp, mul, separate
from symbayes.algebra.constants import HALF, ONE, ZERO
from symbayes.algebra.gradients import gradient, jacobian
from symbayes.algebra.matrices import Diag, Eye, Vec, columns, domain, dot, inverse, rows, shape, symbol_like, transpose
from symbayes.algebra.multilinear import affine, diagonal, kron, number, stacked, tidied, traced
from symbayes.algebra.nodes import Expr
from symbayes.algebra.products import NotPolynomial, Product, degree_in, products, second_order
from symbayes.algebra.substitute import subs, swap
from symbayes.algebra.trees import free, node, terms
from symbayes.distributions.family import Distribution, Summary
from symbayes.distributions.scalar import Normal
from symbayes.distributions.vector import MatrixNormal, MultivariateNormal, kronecker_scatter
from symbayes.probability.draft import Draft, refuse
from symbayes.steps.outcome import Diverges, undecided

NORMALS = (Normal, MultivariateNormal, MatrixNormal)


class Averages:
    """Over the variable of a density. Each raises `NotPolynomial` where it knows no way."""

    def __init__(self, draft: Draft, t: Expr, law: Distribution, infinite: str) -> None:
        self.draft, self.t, self.law, self.infinite = draft, t, law, infinite

    def stated(self, summary: Summary) -> Expr:
        if summary not in self.law.family.summaries:
            raise NotPolynomial
        value, needs = self.law.family.summaries[summary](**self.law.letters())
        if isinstance(conditions := undecided(needs, self.draft.facts), Diverges):
            refuse(self.infinite + ": {}", conditions.reason)
        self.draft.assume(conditions)
        return value

    def mean(self, g: Expr) -> Expr:
        """Of a polynomial of second degree, and of the logarithms in the family's own density."""
        t, family = self.t, self.law.family
        if t not in free(g):
            return g
        if degree_in(g, [t]) <= 2:
            return add(subs(g, {t: self.stated(Summary.MEAN)}), self._second_order(products(g, [t])))
        if type(g) is Diag and degree_in(g.args[0], [t]) == 1:
            return diagonal(self.mean(g.args[0]))
        c, inner = separate(g, [t])
        c, inner = (ONE, g) if shape(c) else (c, inner)
        if inner.is_Add or c is not ONE:
            return mul(c, add(*map(self.mean, terms(inner))))
        if type(g) is sp.log and family.log_mean and (value := family.log_mean(g.args[0], t, **self.law.letters())):
            return value
        if type(g) is sp.exp and family in NORMALS and degree_in(line := g.args[0], [t]) == 1:
            return exp(add(self.mean(line), mul(HALF, self.covariance(line, line))))
        if family.inverted and t not in free(
            other := swap(g, {inverse(t): (w := symbol_like(t, "", shape(t), domain(t)))})
        ):
            return Averages(self.draft, w, family.inverted(**self.law.letters()), self.infinite).mean(other)
        raise NotPolynomial

    def covariance(self, g: Expr, h: Expr) -> Expr:
        """Of linear maps; for a normal vector, of quadratic forms too."""
        t, law = self.t, self.law
        if max(degree_in(e, [t]) for e in (g, h)) == 1:
            return self._second_order([p.times(r.flipped()) for p in products(g, [t]) for r in products(h, [t])])
        if law.family is MatrixNormal and g == h and type(g) is Vec and (own := normal_image(law, g.args[0], t)):
            return kron(own["colcov"], own["rowcov"])
        if law.family is not MultivariateNormal or shape(g) or shape(h) or max(degree_in(e, [t]) for e in (g, h)) > 2:
            raise NotPolynomial
        slopes, cov = [gradient(e, t) for e in (g, h)], law["cov"]
        left, right = (tidied(subs(slope, {t: law["mean"]})) for slope in slopes)
        bends = dot(jacobian(slopes[0], t), cov, jacobian(slopes[1], t), cov)
        return add(number(dot(transpose(left), cov, right)), mul(HALF, traced(bends)))

    def defining(self, *expressions: Expr) -> Expr | None:
        """The moments that settle the average of the product of these, if two do."""
        t, degree = self.t, sum(degree_in(e, [self.t]) for e in expressions)
        if columns(t) is not ONE or not 1 < degree <= (4 if self.law.family is MultivariateNormal else 2):
            return (
                node(sp.Tuple, t, self.stated(Summary.MEAN), node(Eye, rows(t)))
                if columns(t) is ONE and degree == 1
                else None
            )
        return node(sp.Tuple, t, self.stated(Summary.MEAN), self.stated(Summary.VARIANCE))

    def _second_order(self, found: list[Product]) -> Expr:
        twice = [p for p in found if p.degree([self.t]) == 2]
        if not twice:
            return ZERO
        if self.law.family.scatter:
            scatter = partial(self.law.family.scatter, **self.law.letters())
        else:
            scatter = partial(kronecker_scatter, rowcov=self.stated(Summary.VARIANCE), colcov=node(Eye, ONE))
        return add(*[second_order(p, self.t, scatter) for p in twice])


class Sandwich(NamedTuple):
    """left · t · right + shift, or the same with the transpose of t."""

    left: Expr
    right: Expr
    shift: Expr
    flipped: bool = False


def sandwich(g: Expr, t: Expr) -> Sandwich | None:
    if columns(t) is ONE:
        line = affine(g, t)
        return line and Sandwich(line[0], ONE, line[1])
    found = [p for p in products(g, [t]) if p.degree([t])] if degree_in(g, [t]) == 1 else []
    if len(found) != 1 or len(chains := [c for c in (*found[0].traces, found[0].chain) if c]) != 1:
        return None
    (chain,), shift = chains, subs(g, {t: ZERO})
    k = next(k for k, part in enumerate(chain) if t in free(part))
    left = dot(found[0].scalar, *chain[:k], node(Eye, rows(chain[k])))
    right = dot(node(Eye, columns(chain[k])), *chain[k + 1 :])
    return Sandwich(left, right, shift, chain[k] != t) if shape(g) or rows(left) is ONE else None


def normal_image(law: Distribution, g: Expr, t: Expr) -> Distribution | None:
    """Of a normal matrix, under a map from the left and the right."""
    if (found := sandwich(g, t)) is None:
        return None
    across, down = (law[name] for name in ("colcov", "rowcov")[:: -1 if found.flipped else 1])
    rowcov, colcov = dot(found.left, down, transpose(found.left)), dot(transpose(found.right), across, found.right)
    return MatrixNormal(tidied(subs(g, {t: law["mean"]})), rowcov=tidied(rowcov), colcov=tidied(colcov))


def image(law: Distribution, g: Expr, t: Expr) -> Distribution | None:
    """The distribution of a function of one array, where its family is closed under that."""
    family = law.family
    if g == t or family.inverted and g == inverse(t):
        return family.inverted(**law.letters()) if family.inverted and g != t else law
    if family is MatrixNormal:
        own = normal_image(law, g.args[0] if type(g) is Vec else g, t)
        if own and type(g) is Vec:
            return MultivariateNormal(stacked(own["mean"]), cov=kron(own["colcov"], own["rowcov"]))
        return own
    found = sandwich(g, t)
    return family.image(*found[:3], **law.letters()) if found and family.image else None

"""Derivatives with respect to a vector."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symbayes.algebra.build import add, mul
from symbayes.algebra.constants import ZERO
from symbayes.algebra.differentiate import NotDifferentiable, diff
from symbayes.algebra.matrices import Linear, Quad, dot, transpose
from symbayes.algebra.multilinear import affine, by_matrix, multiplied_out, traced
from symbayes.algebra.nodes import Expr
from symbayes.algebra.products import NotPolynomial, Product, products
from symbayes.algebra.substitute import subs, swap
from symbayes.algebra.trees import free, node, outermost, terms


def gradient(e: Expr, t: Expr) -> Expr:
    """Of a number, by the chain rule through the forms in it."""
    e = subs(e, {t: t})  # this opens the names that hold t
    forms = {
        part: sp.Dummy() for part in outermost(e, lambda part: isinstance(part, (Linear, sp.Sum))) if t in free(part)
    }
    plain, back = swap(e, forms), {s: form for form, s in forms.items()}
    return add(
        *[mul(subs(diff(plain, s), back), term) for form, s in forms.items() for term in terms(_of_form(form, t))]
    )


def _of_form(form: Expr, t: Expr) -> Expr:
    if type(form) is sp.Sum:
        return node(sp.Sum, gradient(form.args[0], t), form.args[1])
    if type(form) is Quad and t not in free(weight := form.args[1]) and (line := affine(form.args[0], t)):
        return dot(transpose(line[0]), multiplied_out(add(weight, transpose(weight))), form.args[0])
    try:
        return multiplied_out(add(*[term for p in products(form, [t]) for term in _of_product(p, t)]))
    except NotPolynomial:
        raise NotDifferentiable from None


def _of_product(p: Product, t: Expr) -> Iterator[Expr]:
    """A trace can be turned round until any one of its factors stands last."""
    for j, chain in enumerate(p.traces):
        others = [traced(dot(*other)) for other in p.traces[:j] + p.traces[j + 1 :]]
        for k in (k for k, part in enumerate(chain) if t in free(part)):
            rest = dot(p.scalar, *others, *chain[k + 1 :], *chain[:k])
            yield transpose(rest) if chain[k] == t else rest


def jacobian(v: Expr, t: Expr) -> Expr:
    """Of a vector; each row is the gradient of one entry."""
    found = []
    for vector, c in by_matrix(v).items():
        if type(vector) is sp.Sum:
            own = node(sp.Sum, inner, vector.args[1]) if (inner := jacobian(vector.args[0], t)) is not ZERO else ZERO
        elif line := affine(vector, t):
            own = line[0]
        else:
            raise NotDifferentiable
        found += [dot(c, own), dot(vector, transpose(gradient(c, t)))]
    return multiplied_out(add(*found))

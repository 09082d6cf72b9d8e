"""A polynomial in some vectors and matrices, as a sum of products in which their places can be seen."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from symbayes.algebra.build import mul
from symbayes.algebra.constants import ONE, TWO
from symbayes.algebra.matrices import Dot, Eye, Flip, Quad, Sole, Total, Trace, columns, dot, rows, shape, transpose
from symbayes.algebra.multilinear import opened_form, traced
from symbayes.algebra.nodes import Expr, Labelled
from symbayes.algebra.trees import depends, free, free_in, node

Chain = tuple[Expr, ...]
MOST_PRODUCTS = 2_000


class NotPolynomial(Exception):
    pass


class Product(NamedTuple):
    """A scalar that is free of the variables, times the traces of some chains of matrices, times one chain itself."""

    scalar: Expr = ONE
    traces: tuple[Chain, ...] = ()
    chain: Chain = ()

    def times(self, other: Product) -> Product:
        return Product(mul(self.scalar, other.scalar), self.traces + other.traces, self.chain + other.chain)

    def flipped(self) -> Product:
        return self._replace(chain=tuple(map(transpose, self.chain[::-1])))

    def degree(self, variables: Collection[Expr]) -> int:
        return sum(depends(part, variables) for chain in (*self.traces, self.chain) for part in chain)


def products(e: Expr, variables: Collection[Expr]) -> list[Product]:
    kind, args = type(e), e.args
    if e in variables or not depends(e, variables):
        return [Product(chain=(e,)) if shape(e) else Product(e)]
    if isinstance(e, Labelled):
        return products(e.value, variables)
    if e.is_Add:
        return [p for term in args for p in products(term, variables)]
    if kind is Flip:
        return [p.flipped() for p in products(args[0], variables)]
    if kind in (Sole, Quad, Total, Trace):
        inner = _multiplied(args if kind is Trace else opened_form(e), variables)
        return [Product(p.scalar, (*p.traces, p.chain)) for p in inner]
    if e.is_Mul or kind is Dot or e.is_Pow and args[1] == TWO:
        return _multiplied([args[0]] * 2 if e.is_Pow else args, variables)
    raise NotPolynomial


def _multiplied(parts: Iterable[Expr], variables: Collection[Expr]) -> list[Product]:
    each = [products(part, variables) for part in parts]
    if math.prod(map(len, each)) > MOST_PRODUCTS:
        raise NotPolynomial
    return [functools.reduce(Product.times, chosen) for chosen in itertools.product(*each)]


def degree_in(e: Expr, variables: Collection[Expr]) -> float:
    """It is infinite if `e` is no polynomial in them."""
    try:
        return max(p.degree(variables) for p in products(e, variables))
    except NotPolynomial:
        return math.inf


def second_order(p: Product, t: Expr, scatter: Callable[[Expr, tuple[bool, bool]], Expr]) -> Expr:
    """A product that holds `t` twice, with `scatter` of what lies between them in place of that stretch."""
    own = [chain for chain in p.traces if t in free_in(chain)]
    others = [traced(dot(*chain)) for chain in p.traces if t not in free_in(chain)]
    is_open = t in free_in(p.chain)
    *moved, chain = [*own, p.chain] if is_open else own
    if moved:
        turn, place = _narrowest(moved[0]), _narrowest(chain)
        chain = chain[:place] + moved[0][turn:] + moved[0][:turn] + chain[place:]
    first, second = (k for k, part in enumerate(chain) if t in free(part))
    between = dot(node(Eye, columns(chain[first])), *chain[first + 1 : second])
    found = dot(*chain[:first], scatter(between, (chain[first] != t, chain[second] != t)), *chain[second + 1 :])
    return dot(p.scalar, *others, *([found] if is_open else [traced(found), *p.chain]))


def _narrowest(chain: Chain) -> int:
    """A place at which a number can be put in, or the chain be cut to make one."""
    widths = [rows(chain[0]), *map(columns, chain)]
    if ONE not in widths:
        raise NotPolynomial
    return widths.index(ONE)

"""Vectors and matrices of symbolic size.

A product of matrices is one ordered node, so ordinary sums and scalar multiples work on them unchanged, and
quadratic forms, traces and determinants are scalars like any other. A zero matrix is the number 0.
"""

from __future__ import annotations

import enum
from typing import Self

import sympy as sp
from sympy.core.expr import AtomicExpr

from symbayes.algebra.build import CONSTRUCTORS, add, div, mul, neg, power
from symbayes.algebra.constants import ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr, Labelled, Opaque
from symbayes.algebra.polynomial import together
from symbayes.algebra.relations import ANY, NONNEGATIVE, POSITIVE
from symbayes.algebra.trees import factors, free, looks_negative, memo, node, terms
from symbayes.errors import ModelError

Shape = tuple[Expr, Expr]


class Domain(enum.StrEnum):
    """The values that a vector or a matrix may take."""

    REAL = enum.auto()
    POSITIVE = enum.auto()  # in each entry
    DEFINITE = enum.auto()  # symmetric and positive definite
    SIMPLEX = enum.auto()
    COUNTS = enum.auto()


class Array(Opaque, AtomicExpr):
    """A symbol for a vector or a matrix."""

    is_Symbol = True
    name: str
    dimensions: Shape
    domain: Domain

    def __new__(cls, name: str, dimensions: Shape, domain: Domain = Domain.REAL) -> Self:
        self = sp.Basic.__new__(cls)
        self.name, self.dimensions, self.domain = name, dimensions, domain
        return self

    def __getnewargs__(self) -> tuple[str, Shape, Domain]:
        return self.name, self.dimensions, self.domain

    def _hashable_content(self) -> tuple[object, ...]:
        return self.name, *self.dimensions, self.domain

    def _sympystr(self, printer: object) -> str:
        return self.name


class Linear(Opaque):
    """A node that is about matrices, whether its own value is one or not."""


class Dot(Linear):
    """A product, in order."""


class Flip(Linear):
    """The transpose."""


class Inverse(Linear):
    pass


class Eye(Linear):
    pass


class Ones(Linear):
    pass


class OneHot(Linear):
    """`OneHot(x, K)` has a 1 in place x, counting from 1."""


class Entries(Linear):
    """A matrix that is written out; each argument is a row."""


class Hessian(Linear):
    """`Hessian(f, t)`, for a vector t."""


class Entry(Linear):
    """`Entry(A, j, k)`, counting from 0."""


class Quad(Linear):
    """uᵀAu."""

    def sign_under(self, facts: Facts) -> int:
        return NONNEGATIVE if definiteness(self.args[1], facts) != ANY else ANY


class Trace(Linear):
    """tr(AB)."""

    def sign_under(self, facts: Facts) -> int:
        return ANY if ANY in (definiteness(a, facts) for a in self.args) else NONNEGATIVE


class Det(Linear):
    def sign_under(self, facts: Facts) -> int:
        return definiteness(self.args[0], facts)


class Total(Linear):
    """The sum of a vector's entries."""

    def sign_under(self, facts: Facts) -> int:
        return entry_sign(self.args[0], facts)


class Least(Total):
    """A vector's least entry."""


class Positive(Linear):
    def sign_under(self, facts: Facts) -> int:
        return POSITIVE


class Monomial(Positive):
    """`Monomial(p, a)` is Π pⱼ^aⱼ."""


class MultiBeta(Positive):
    """Π Γ(aⱼ) / Γ(Σ aⱼ)."""


class Arrangements(Positive):
    """The multinomial coefficient (Σ xⱼ)! / Π xⱼ!."""


class MultiGamma(Positive):
    """`MultiGamma(a, d)` is the multivariate gamma function."""


@memo
def shape(e: Expr) -> Shape | None:
    """None for a scalar."""
    kind, args = type(e), e.args
    if kind is Array:
        return e.dimensions
    if isinstance(e, Labelled):
        return shape(e.value)
    if e.is_Indexed:
        return shape(args[0].label)
    if kind is Dot:
        return _dimensions(args[0])[0], _dimensions(args[-1])[1]
    if kind is Flip:
        return _dimensions(args[0])[::-1]
    if kind in (Eye, Ones, OneHot):
        return args[-1], args[0] if kind is Eye else ONE
    if kind is Entries:
        return sp.Integer(len(args)), sp.Integer(len(args[0]))
    if kind is Hessian:
        return _dimensions(args[1])[0], _dimensions(args[1])[0]
    if (
        isinstance(e, Linear)
        and kind is not Inverse
        or e.is_Function
        or e.is_Pow
        or not args
        or isinstance(e, sp.IndexedBase)
    ):
        return None
    return next((found for a in args if not isinstance(a, sp.Tuple) and (found := shape(a))), None)


def _dimensions(e: Expr) -> Shape:
    return shape(e) or (ONE, ONE)


def rows(e: Expr) -> Expr:
    return _dimensions(e)[0]


def domain(e: Expr) -> Domain:
    return domain(e.base.label) if e.is_Indexed else e.domain if type(e) is Array else Domain.REAL


def symbol_like(s: Expr, name: str, dimensions: Shape | None, values: Domain = Domain.REAL) -> Expr:
    """A symbol of this name and shape, with the indices of `s`."""
    member = Array(name, dimensions, values) if dimensions else sp.Symbol(name)
    return node(sp.Indexed, sp.IndexedBase(member), *s.indices) if s.is_Indexed else member


def shape_in_words(e: Expr) -> str:
    found = shape(e)
    if found is None:
        return "a number"
    return f"a vector of length {found[0]}" if found[1] is ONE else f"a {found[0]} × {found[1]} matrix"


def scalar_part(e: Expr) -> tuple[Expr, Expr]:
    """A matrix as a scalar times a matrix, with what a sum's terms share taken out."""
    parts = factors(together(e))
    matrix = next((f for f in parts if shape(f)), ZERO)
    return mul(*[f for f in parts if f is not matrix]), matrix


def _term(e: Expr) -> tuple[Expr, Expr]:
    matrix = next(f for f in factors(e) if shape(f))
    return mul(*[f for f in factors(e) if f is not matrix]), matrix


def dot(*parts: Expr) -> Expr:
    """The product of scalars and matrices, in order."""
    scalars, chain, size = [], list[Expr](), None
    for part in parts:
        if not shape(part):
            scalars.append(part)
            continue
        if size is not None and size != rows(part):
            raise ModelError(
                f"shapes do not fit: something with {size} columns is multiplied by {shape_in_words(part)}"
            )
        size = _dimensions(part)[1]
        c, matrix = _term(part)
        scalars.append(c)
        chain += matrix.args if type(matrix) is Dot else [matrix] * (type(matrix) is not Eye)
    for k, matrix in enumerate(chain):
        undone = (
            list(matrix.args[0].args if type(matrix.args[0]) is Dot else matrix.args) if type(matrix) is Inverse else []
        )
        for start, stop in ((k + 1, k + 1 + len(undone)), (k - len(undone), k)) if undone else ():
            if start >= 0 and chain[start:stop] == undone:
                return dot(*scalars, *chain[: min(start, k)], node(Eye, rows(matrix)), *chain[max(stop, k + 1) :])
    if size is None:
        return mul(*scalars)
    return mul(*scalars, node(Dot, *chain) if len(chain) > 1 else chain[0] if chain else node(Eye, size))


def summed(*parts: Expr) -> Expr:
    """A sum whose shapes are checked."""
    kept = [part for part in parts if part is not ZERO]
    if odd := [part for part in kept if shape(part) != shape(kept[0])]:
        raise ModelError(f"shapes do not fit: {shape_in_words(kept[0])} is added to {shape_in_words(odd[0])}")
    return add(*kept)


def transpose(e: Expr) -> Expr:
    if not shape(e):
        return e
    c, matrix = _term(e)
    if type(matrix) is Dot:
        return dot(c, *map(transpose, matrix.args[::-1]))
    if type(matrix) is Inverse:
        return mul(c, inverse(transpose(matrix.args[0])))
    same = type(matrix) is Eye or domain(matrix) is Domain.DEFINITE
    return mul(c, matrix.args[0] if type(matrix) is Flip else matrix if same else node(Flip, matrix))


def _square(e: Expr, what: str) -> tuple[Expr, Expr]:
    if _dimensions(e)[0] != _dimensions(e)[1]:
        raise ModelError(f"only a square matrix has {what}, and this is {shape_in_words(e)}")
    return scalar_part(e) if shape(e) else (e, node(Eye, ONE))


def inverse(e: Expr) -> Expr:
    if not shape(e):
        return div(ONE, e)
    c, matrix = _square(e, "an inverse")
    return div(
        matrix if type(matrix) is Eye else matrix.args[0] if type(matrix) is Inverse else node(Inverse, matrix), c
    )


def det(e: Expr) -> Expr:
    c, matrix = _square(e, "a determinant")
    own = (
        ONE if type(matrix) is Eye else div(ONE, det(matrix.args[0])) if type(matrix) is Inverse else node(Det, matrix)
    )
    return mul(power(c, rows(e)), own)


def quad(u: Expr, weight: Expr) -> Expr:
    if u is ZERO:
        return ZERO
    (a, u), (c, weight) = _term(u), _term(weight)
    return mul(power(a, TWO), c, node(Quad, neg(u) if looks_negative(u) else u, weight))


def as_quadratic_form(e: Expr) -> Expr:
    """uᵀAu as a number; anything else as it is."""
    if type(e) is not Dot or shape(e) != (1, 1):
        return e
    for k in range(1, len(e.args) // 2 + 1):
        if transpose(dot(*e.args[:k])) == (u := dot(*e.args[-k:])):
            return quad(u, dot(node(Eye, rows(u)), *e.args[k:-k]))
    return e


def trace(a: Expr, b: Expr) -> Expr:
    (c, a), (d, b) = _term(a), _term(b)
    product = dot(a, b)
    return mul(c, d, rows(a) if type(product) is Eye else node(Trace, a, b))


def outer(u: Expr) -> Expr:
    return dot(u, transpose(u))


def entry_sum(e: Expr) -> Expr:
    parts = [_term(term) for term in terms(e)]
    known = {v: ONE for _, v in parts if type(v) is OneHot or domain(v) is Domain.SIMPLEX}
    return add(*[mul(c, v.args[0] if type(v) is Ones else known.get(v, node(Total, v))) for c, v in parts])


def _is_gram(e: Expr) -> bool:
    """Whether a product reads the same transposed, from the outside in."""
    return all(transpose(a) == b for a, b in zip(e.args[: len(e.args) // 2], e.args[::-1]))


def definiteness(e: Expr, facts: Facts) -> int:
    """POSITIVE for a positive definite matrix, NONNEGATIVE for a semidefinite one, else ANY."""
    kind = type(e)
    if isinstance(e, Labelled):
        found = definiteness(e.value, facts)
    elif kind is Eye or domain(e) is Domain.DEFINITE:
        return POSITIVE
    elif kind is Entries and not free(e):
        matrix = sp.Matrix(e.args)
        return POSITIVE if matrix.is_symmetric() and matrix.is_positive_definite else ANY
    elif e.is_Add:
        signs = {definiteness(term, facts) for term in e.args}
        found = ANY if ANY in signs else POSITIVE if POSITIVE in signs else NONNEGATIVE
    elif e.is_Mul:
        c, matrix = _term(e)
        found = definiteness(matrix, facts) | facts.sign(c)
    elif kind is Dot and _is_gram(e):
        found = NONNEGATIVE if len(e.args) % 2 == 0 or definiteness(e.args[len(e.args) // 2], facts) != ANY else ANY
    else:
        found = definiteness(e.args[0], facts) if kind in (Inverse, sp.Sum) else ANY
    if found == NONNEGATIVE and (kind is Inverse or any(r == (node(Det, e), POSITIVE) for r in facts.relations)):
        return POSITIVE
    return found if found in (POSITIVE, NONNEGATIVE) else ANY


def entry_sign(e: Expr, facts: Facts) -> int:
    """POSITIVE or NONNEGATIVE where all of a vector's entries are, else ANY."""
    if isinstance(e, (Labelled, sp.Sum)):
        return entry_sign(e.value if isinstance(e, Labelled) else e.args[0], facts)
    if e.is_Add:
        signs = {entry_sign(term, facts) for term in e.args}
        return ANY if ANY in signs else POSITIVE if POSITIVE in signs else NONNEGATIVE
    if e.is_Mul:
        found = facts.sign(_term(e)[0]) | entry_sign(_term(e)[1], facts)
    elif type(e) is Entries:
        found = max(facts.sign(entry) | POSITIVE for row in e.args for entry in row)
    elif type(e) is Ones or domain(e) in (Domain.POSITIVE, Domain.SIMPLEX):
        found = POSITIVE
    else:
        found = NONNEGATIVE if type(e) is OneHot or facts.is_integer(e) else ANY
    return found if found in (POSITIVE, NONNEGATIVE) else ANY


def affine(e: Expr, t: Expr) -> tuple[Expr, Expr] | None:
    """(M, c) with e = M·t + c."""
    if t not in free(e):
        return ZERO, e
    if e == t:
        return node(Eye, rows(t)), ZERO
    if isinstance(e, Labelled):
        return affine(e.value, t)
    if e.is_Add:
        parts = [affine(term, t) for term in e.args]
        return None if None in parts else (add(*[p[0] for p in parts if p]), add(*[p[1] for p in parts if p]))
    left, right = _term(e) if e.is_Mul and shape(e) else (dot(*e.args[:-1]), e.args[-1]) if type(e) is Dot else (t, t)
    inner = None if t in free(left) else affine(right, t)
    return inner and (dot(left, inner[0]), dot(left, inner[1]))


CONSTRUCTORS.update({Dot: dot, Flip: transpose, Inverse: inverse, Det: det, Quad: quad, Trace: trace, Total: entry_sum})

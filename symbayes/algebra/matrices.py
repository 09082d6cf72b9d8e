"""Vectors and matrices of symbolic size.

A product of matrices is one ordered node, so ordinary sums and scalar multiples work on them unchanged, and
quadratic forms, traces and determinants are scalars like any other. A zero matrix is the number 0.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import Self

import sympy as sp
from sympy.core.expr import AtomicExpr

from symbayes.algebra.build import CONSTRUCTORS, add, div, mul, neg, power
from symbayes.algebra.constants import ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Binder, Expr, Labelled, Opaque
from symbayes.algebra.polynomial import together
from symbayes.algebra.relations import ANY, NONNEGATIVE, NULL, POSITIVE, Relation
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


class Zeros(Linear):
    """`Zeros(rows, columns)`, for a result. On the way there, a zero matrix is the number 0."""


class OneHot(Linear):
    """`OneHot(x, K)` has a 1 in place x, counting from 1."""


class Pick(Linear):
    """`Pick(lo, hi, d)` is those rows of the identity, so that it picks a block out of a vector of length d."""


class Diag(Linear):
    """The diagonal matrix of a vector."""


class Vec(Linear):
    """A matrix's columns, one below the other."""


class Kron(Linear):
    """The Kronecker product."""


class Blocks(Linear):
    """A matrix that is made of others; each argument is a row of them."""


class Entries(Linear):
    """A matrix that is written out; each argument is a row."""


class Gradient(Linear):
    """`Gradient(f, t)`, for a vector or a positive definite matrix t."""


class Hessian(Linear):
    """`Hessian(f, t)`, for a vector t."""


class Expected(Binder, Linear):
    """`Expected(g, (t, mean, cov))` is the average of a polynomial in a normal vector t, which the checker can take at any
    length. Up to the second degree, that is the average over any vector with this mean and covariance."""


class Listed(Binder, Linear):
    """`Listed(f, (k, 1, K))` is the vector of the values of f."""


class Entry(Linear):
    """`Entry(A, j, k)`, counting from 0."""


class Sole(Linear):
    """The entry of a 1 × 1 matrix, such as aᵀx. A component is eⱼᵀx."""

    def sign_under(self, facts: Facts) -> int:
        found = component(self)
        return entry_sign(found[0], facts) if found else ANY

    def is_whole(self, facts: Facts) -> bool:
        found = component(self)
        return found is not None and facts.is_integer(found[0])


class Quad(Linear):
    """uᵀAu."""

    def sign_under(self, facts: Facts) -> int:
        sign = definiteness(self.args[1], facts)
        return sign if sign == ANY or type(self.args[0]) in (OneHot, Ones) else NONNEGATIVE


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

    def is_whole(self, facts: Facts) -> bool:
        *pickers, vector = chain_of(self.args[0])
        return all(type(m) is Pick for m in pickers) and facts.is_integer(vector)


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
    if kind is Listed:
        return args[1][2], ONE
    if kind is Expected:
        return shape(args[0])
    if kind is Zeros:
        return args
    if kind is Pick:
        return add(args[1], neg(args[0]), ONE), args[2]
    if kind in (Diag, Vec, Gradient):
        height, width = _dimensions(args[-1])
        return (height, height) if kind is Diag else (mul(height, width), ONE)
    if kind is Kron:
        return mul(*map(rows, args)), mul(*map(columns, args))
    if kind is Blocks:  # those on the diagonal are never 0, and so have a shape
        return (add(*[rows(row[k]) for k, row in enumerate(args)]),) * 2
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


def columns(e: Expr) -> Expr:
    return _dimensions(e)[1]


def chain_of(e: Expr) -> tuple[Expr, ...]:
    """The factors of a product of matrices."""
    return e.args if type(e) is Dot else (e,)


def component(e: Expr) -> tuple[Expr, Expr] | None:
    """The vector and the index, if `e` is one of its components."""
    first, *rest = chain_of(e.args[0]) if type(e) is Sole else (e,)
    return (
        (dot(*rest), first.args[0].args[0]) if rest and type(first) is Flip and type(first.args[0]) is OneHot else None
    )


def domain(e: Expr) -> Domain:
    return domain(e.base.label) if e.is_Indexed else e.domain if type(e) is Array else Domain.REAL


def with_shape(e: Expr, height: Expr, width: Expr) -> Expr:
    """A result that may be the number 0."""
    return node(Zeros, height, width) if e is ZERO and (height, width) != (ONE, ONE) else e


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


def split_term(e: Expr) -> tuple[Expr, Expr]:
    """One term's scalar and its matrix."""
    matrix = next(f for f in factors(e) if shape(f))
    return mul(*[f for f in factors(e) if f is not matrix]), matrix


def dot(*parts: Expr) -> Expr:
    """The product of scalars and matrices, in order."""
    if ZERO in parts:
        return ZERO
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
        c, matrix = split_term(part)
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


def is_symmetric(e: Expr) -> bool:
    if type(e) is Entries:
        return [tuple(row) for row in e.args] == list(zip(*e.args))
    return type(e) in (Eye, Diag) or domain(e) is Domain.DEFINITE


def transpose(e: Expr) -> Expr:
    if not shape(e):
        return e
    c, matrix = split_term(e)
    if type(matrix) is Dot:
        return dot(c, *map(transpose, matrix.args[::-1]))
    if type(matrix) is Inverse:
        return mul(c, inverse(transpose(matrix.args[0])))
    same = is_symmetric(matrix)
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


def determinant(cells: list[list[Expr]]) -> Expr:
    """Of a matrix that is written out."""
    if not cells:
        return ONE
    minors = [(k, [row[:k] + row[k + 1 :] for row in cells[1:]]) for k, e in enumerate(cells[0]) if e is not ZERO]
    return add(*[mul(sp.Integer((-1) ** k), cells[0][k], determinant(minor)) for k, minor in minors])


def leading_minors(e: Expr) -> list[Expr]:
    """A symmetric matrix that is written out is positive definite if these are positive."""
    return [together(determinant([list(row[:k]) for row in e.args[:k]])) for k in range(1, len(e.args) + 1)]


def written_matrix(cells: Iterable[Iterable[Expr]]) -> Expr:
    return node(Entries, *[node(sp.Tuple, *row) for row in cells])


def det(e: Expr) -> Expr:
    c, matrix = _square(e, "a determinant")
    if type(matrix) is Entries and free(matrix):
        return mul(power(c, rows(e)), together(determinant([list(row) for row in matrix.args])))
    own = (
        ONE if type(matrix) is Eye else div(ONE, det(matrix.args[0])) if type(matrix) is Inverse else node(Det, matrix)
    )
    return mul(power(c, rows(e)), own)


def quad(u: Expr, weight: Expr) -> Expr:
    if ZERO in (u, weight):
        return ZERO
    if not shape(u):
        return mul(weight, power(u, TWO))
    (a, u), (c, weight) = split_term(u), split_term(weight)
    return mul(power(a, TWO), c, node(Quad, neg(u) if looks_negative(u) else u, weight))


def trace(a: Expr, b: Expr) -> Expr:
    if not (shape(a) and shape(b)):
        return mul(a, b)
    (c, a), (d, b) = split_term(a), split_term(b)
    product = dot(a, b)
    return mul(c, d, rows(a) if type(product) is Eye else node(Trace, a, b))


def outer(u: Expr) -> Expr:
    return dot(u, transpose(u))


def entry_sum(e: Expr) -> Expr:
    parts = [split_term(term) for term in terms(e) if term is not ZERO]
    known = {v: ONE for _, v in parts if type(v) is OneHot or domain(v) is Domain.SIMPLEX}
    known |= {v: node(sp.Sum, *v.args) for _, v in parts if type(v) is Listed}
    known |= {v: add(*[row[0] for row in v.args]) for _, v in parts if type(v) is Entries}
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
    elif kind is Entries:
        return POSITIVE if is_symmetric(e) and all(map(facts.positive, leading_minors(e))) else ANY
    elif kind is Diag:
        found = entry_sign(e.args[0], facts)
    elif kind is Kron:
        found = definiteness(e.args[0], facts) | definiteness(e.args[1], facts)
    elif e.is_Add:
        signs = {definiteness(term, facts) for term in e.args}
        found = ANY if ANY in signs else POSITIVE if POSITIVE in signs else NONNEGATIVE
    elif e.is_Mul:
        c, matrix = split_term(e)
        found = definiteness(matrix, facts) | facts.sign(c)
    elif kind is Dot and _is_gram(e):
        found = definiteness(e.args[len(e.args) // 2], facts) if len(e.args) % 2 else POSITIVE
        found |= NULL * any(type(a) is not Pick for a in e.args[: len(e.args) // 2])
    else:
        found = definiteness(e.args[0], facts) if kind in (Inverse, sp.Sum) else ANY
    if found == NONNEGATIVE and (kind is Inverse or any(r == (node(Det, e), POSITIVE) for r in facts.relations)):
        return POSITIVE
    return found if found in (POSITIVE, NONNEGATIVE) else ANY


def entry_sign(e: Expr, facts: Facts) -> int:
    """POSITIVE or NONNEGATIVE where all of a vector's entries are, else ANY."""
    if type(e) is Listed:
        return sign if (sign := facts.sign(e.args[0])) in (POSITIVE, NONNEGATIVE) else ANY
    if isinstance(e, (Labelled, sp.Sum)):
        return entry_sign(e.value if isinstance(e, Labelled) else e.args[0], facts)
    if type(e) is Dot and type(e.args[0]) is Pick:
        return entry_sign(dot(*e.args[1:]), facts)
    if e.is_Add:
        signs = {entry_sign(term, facts) for term in e.args}
        return ANY if ANY in signs else POSITIVE if POSITIVE in signs else NONNEGATIVE
    if e.is_Mul:
        found = facts.sign(split_term(e)[0]) | entry_sign(split_term(e)[1], facts)
    elif type(e) is Entries:
        found = max(facts.sign(entry) | POSITIVE for row in e.args for entry in row)
    elif type(e) is Ones or domain(e) in (Domain.POSITIVE, Domain.SIMPLEX):
        found = POSITIVE
    else:
        found = NONNEGATIVE if type(e) is OneHot or facts.is_integer(e) else ANY
        found = POSITIVE if Relation(node(Least, e)) in facts.relations else found
    return found if found in (POSITIVE, NONNEGATIVE) else ANY


CONSTRUCTORS.update({Dot: dot, Flip: transpose, Inverse: inverse, Det: det, Quad: quad, Trace: trace, Total: entry_sum})


def is_entry(e: Expr) -> bool:
    """Of a vector that has a name."""
    return bool((own := component(e)) and (own[0].is_Atom or own[0].is_Indexed))

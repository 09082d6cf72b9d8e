"""Giving each vector and matrix its shape and domain, from the way that the model uses it."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, mul, sub
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import (
    Array,
    Det,
    Diag,
    Domain,
    Entries,
    Inverse,
    Least,
    Ones,
    Shape,
    definiteness,
    domain,
    entry_sum,
    inverse,
    leading_minors,
    scalar_part,
    shape,
    shape_in_words,
    symbol_like,
)
from symbayes.algebra.multilinear import as_matrix
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import ANY, NULL, Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import free, node, terms, unindexed
from symbayes.distributions.family import Origin
from symbayes.joint.source import Declared


def shaped(declared: list[Declared]) -> tuple[list[Declared], dict[Expr, Expr]]:
    """The statements with their parameters shaped, and the shaped twin of each name that this changes."""
    twins: dict[Expr, Expr] = {}
    result = []
    for d in declared:
        family, given = d.distribution.family, {k: subs(v, twins) for k, v in d.distribution.parameters}
        for name, value in given.items():
            if name not in family.arrays and shape(value):
                raise d.error(f"{family.name}: its {name} must be a number, not {shape_in_words(value)}")
        if family.arrays:
            given = _with_arrays(d, given, twins)
        elif shape(d.symbol) and (
            family.origin is not Origin.KERNEL or family.discrete or (given["lo"], given["hi"]) != (-sp.oo, sp.oo)
        ):
            raise d.error(
                f"`{d.symbol}` is {shape_in_words(d.symbol)}; give it Flat() or a family such as MultivariateNormal"
            )
        result.append(replace(d, distribution=replace(d.distribution, parameters=tuple(given.items()))))
    return result, twins


def _with_arrays(d: Declared, given: dict[str, Expr], twins: dict[Expr, Expr]) -> dict[str, Expr]:
    """The first array among the parameters gives its size to the others, and to the variable."""
    family, own = d.distribution.family, shape(d.symbol) or (None, None)
    height, width = (found or n for found, n in zip(family.sizes(given), own))
    if height is None or width is None:
        raise d.error(f"{family.name} needs a size: declare a parameter with `vector m[k]` or `matrix S[k, k]`")
    for name, kind in ((name, kind) for name, kind in family.arrays.items() if name in given):
        size = _dimensions(kind, width if name == family.across else height, width)
        given[name] = _parameter(d, name, given[name], kind, size, twins)
    wanted = family.values and _dimensions(family.values, height, width)
    if shape(d.symbol) not in (None, wanted):
        raise d.error(
            f"shapes do not fit: `{d.symbol}` is {shape_in_words(d.symbol)}, and its distribution is of size {height}"
        )
    if family.values:
        _reshape(d.symbol, family.values, _dimensions(family.values, height, width), twins)
    return given


def _dimensions(kind: Domain, height: Expr, width: Expr) -> Shape:
    return height, height if kind is Domain.DEFINITE else width


def _reshape(s: Expr, kind: Domain, size: Shape, twins: dict[Expr, Expr]) -> Expr:
    twin = symbol_like(s, unindexed(s).name, size, kind)
    twins.update({old: unindexed(twin) for old, new in twins.items() if new == unindexed(s)})
    twins[unindexed(s)] = unindexed(twin)
    return twin


def _parameter(d: Declared, name: str, value: Expr, kind: Domain, wanted: Shape, twins: dict[Expr, Expr]) -> Expr:
    """A bare name gets its shape here, and a number stands for a vector that is constant."""
    if wanted == (ONE, ONE) and not (value.is_Symbol or value.is_Indexed):
        value = as_matrix(value)
    if (
        value is ZERO
        and kind is Domain.REAL
        or not shape(value)
        and kind is not Domain.DEFINITE
        and not value.is_Symbol
        and wanted[1] is ONE
    ):
        return mul(value, node(Ones, wanted[0]))
    scale, symbol = scalar_part(value) if shape(value) else (ONE, value)
    if type(symbol) is Inverse and kind is Domain.DEFINITE:
        return mul(scale, inverse(_parameter(d, name, symbol.args[0], kind, wanted, twins)))
    is_bare = symbol.is_Symbol or (symbol.is_Indexed and (shape(symbol) or kind is Domain.DEFINITE))
    if is_bare and shape(symbol) in (None, wanted) and domain(symbol) is Domain.REAL:
        return mul(scale, _reshape(symbol, kind, wanted, twins))
    if shape(value) != wanted:
        hint = "; declare each vector first, as in `vector b[k]` or, with an index, `vector b[i][k]`"
        hint = f"; for a multiple of the identity write v*eye({wanted[0]})" if kind is Domain.DEFINITE else hint
        raise d.error(
            f"shapes do not fit: the {name} is {shape_in_words(value)}, where {shape_in_words(Array('', wanted))} is needed{hint}"
        )
    return value


def _for_definite(matrix: Expr) -> list[Relation]:
    """What would make a term plainly positive definite."""
    scale, matrix = scalar_part(matrix)
    if type(matrix) is Entries and free(matrix):
        return [Relation(e) for e in (scale, *leading_minors(matrix))]
    if type(matrix) is Diag:
        v = matrix.args[0]
        return [Relation(e) for e in (scale, *([row[0] for row in v.args] if type(v) is Entries else [node(Least, v)]))]
    return [Relation(scale)]


def requirements(d: Declared, facts: Facts) -> list[tuple[str, Relation]]:
    """What a vector or matrix parameter needs beyond its own domain."""
    found = []
    for name, value in d.distribution.parameters:
        kind = d.distribution.family.arrays.get(name, Domain.REAL)
        if kind is Domain.DEFINITE:
            scale, matrix = scalar_part(value)
            while type(matrix) is Inverse:
                matrix = matrix.args[0]
            signs = [r for term in terms(matrix) for r in _for_definite(term)]
            if definiteness(matrix, facts.given(signs)) == ANY:
                raise d.error(
                    f"{d.distribution.family.name}: its {name} is not plainly symmetric and positive definite"
                )
            found += [
                (name, r)
                for r in (
                    Relation(scale),
                    *signs,
                    *[Relation(node(Det, matrix))] * (type(matrix) not in (Entries, Diag)),
                )
            ]
        elif kind is not Domain.REAL and not (value.is_Symbol or value.is_Indexed):
            scale, vector = scalar_part(value)
            entries = [e for row in vector.args for e in row] if type(vector) is Entries else [node(Least, vector)]
            found += [(name, Relation(e)) for e in (scale, *entries)]
            whole = mul(scale, add(*entries)) if type(vector) is Entries else entry_sum(value)
            found += [(name, Relation(sub(whole, ONE), NULL))] if kind is Domain.SIMPLEX else []
    return found


def sizes(declared: list[Declared]) -> list[Expr]:
    """The symbols that are dimensions."""
    values = [e for d in declared for e in (d.symbol, *d.distribution.values)]
    arrays = [s for e in values for s in (*free(e), e) if shape(s)]
    return sorted({s for a in arrays for n in shape(a) or () for s in free(n)}, key=lambda s: s.name)

"""Giving each vector and matrix its shape and domain, from the way that the model uses it."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import ONE, ZERO, add, free, mul, node, sub, subs
from symbayes.algebra.facts import NULL, Facts, Relation
from symbayes.algebra.matrices import (
    ANY,
    Array,
    Det,
    Entries,
    Inverse,
    Least,
    Ones,
    definiteness,
    described,
    rows,
    scalar_part,
    shape,
    total,
)
from symbayes.algebra.nodes import Expr
from symbayes.distributions.scalar import UNNORMALISED
from symbayes.distributions.vector import VectorFamily
from symbayes.joint.source import Declared


def shaped(declared: list[Declared]) -> tuple[list[Declared], dict[Expr, Expr]]:
    """The statements with their symbols shaped, and the substitution that did it."""
    values: dict[Expr, Expr] = {}
    result = []
    for d in declared:
        family, given = d.distribution.family, {k: subs(v, values) for k, v in d.distribution.parameters}
        kinds = getattr(family, "kinds", {})
        for name, value in given.items():
            if name not in kinds and shape(value):
                raise d.error(f"{family.name}: its {name} must be a number, not {described(value)}")
        if not isinstance(family, VectorFamily):
            if shape(d.symbol) and (
                family not in UNNORMALISED or family.discrete or (given["lo"], given["hi"]) != (-sp.oo, sp.oo)
            ):
                raise d.error(
                    f"`{d.symbol}` is {described(d.symbol)}; give it Flat() or a family such as MultivariateNormal"
                )
            result.append(d)
            continue
        size = next((rows(e) for e in (*[given.get(name, ZERO) for name in kinds], d.symbol) if shape(e)), None)
        if size is None:
            raise d.error(f"{family.name} needs a size: declare a parameter with `vector m[k]` or `matrix S[k, k]`")
        for name, kind in kinds.items():
            if name in given:
                given[name] = _parameter(d, name, given[name], kind, size, values)
        wanted = (size, size if family.values == "definite" else ONE) if family.values else None
        if shape(d.symbol) not in (None, wanted):
            raise d.error(
                f"shapes do not fit: `{d.symbol}` is {described(d.symbol)}, and its distribution is of size {size}"
            )
        if wanted and d.symbol.is_Indexed:
            if wanted[1] is not ONE:
                raise d.error("a sample of matrices is not supported")
            values[d.symbol] = sp.IndexedBase(d.symbol.args[0].name, shape=(size,))[d.symbol.args[1]]
        elif wanted:
            values[d.symbol] = Array(d.symbol.name, wanted, family.values)
        result.append(replace(d, distribution=replace(d.distribution, parameters=tuple(given.items()))))
    return result, values


def _parameter(d: Declared, name: str, value: Expr, kind: str, size: Expr, values: dict[Expr, Expr]) -> Expr:
    """A bare name gets its shape here, and a number stands for a vector that is constant."""
    wanted = size, size if kind == "definite" else ONE
    if not shape(value) and kind != "definite" and not value.is_Symbol:
        return mul(value, node(Ones, size))
    scale, symbol = scalar_part(value) if shape(value) else (ONE, value)
    if symbol.is_Symbol and shape(symbol) in (None, wanted) and getattr(symbol, "domain", "real") == "real":
        values.update({old: Array(symbol.name, wanted, kind) for old, new in values.items() if new == symbol})
        values[symbol] = Array(symbol.name, wanted, kind)
        return mul(scale, values[symbol])
    if shape(value) != wanted:
        hint = (
            f"; for a multiple of the identity write v*eye({size})"
            if kind == "definite"
            else "; declare each vector first, as in `vector b[k]`"
        )
        raise d.error(
            f"shapes do not fit: the {name} is {described(value)}, where {described(Array('', wanted))} is needed{hint}"
        )
    return value


def requirements(d: Declared, facts: Facts) -> list[tuple[str, Relation]]:
    """What a vector or matrix parameter needs beyond its own domain."""
    found = []
    for name, value in d.distribution.parameters:
        kind = getattr(d.distribution.family, "kinds", {}).get(name, "real")
        if kind == "definite":
            scale, matrix = scalar_part(value)
            while type(matrix) is Inverse:
                matrix = matrix.args[0]
            signs = [Relation(scalar_part(term)[0]) for term in (matrix.args if matrix.is_Add else ())]
            if definiteness(matrix, facts.given(signs)) == ANY:
                raise d.error(
                    f"{d.distribution.family.name}: its {name} is not plainly symmetric and positive definite"
                )
            found += [(name, r) for r in (Relation(scale), *signs, Relation(node(Det, matrix)))]
        elif kind != "real" and not value.is_Symbol:
            scale, vector = scalar_part(value)
            entries = [e for row in vector.args for e in row] if type(vector) is Entries else [node(Least, vector)]
            found += [(name, Relation(e)) for e in (scale, *entries)]
            whole = mul(scale, add(*entries)) if type(vector) is Entries else total(value)
            found += [(name, Relation(sub(whole, ONE), NULL))] if kind == "simplex" else []
    return found


def sizes(declared: list[Declared]) -> list[Expr]:
    """The symbols that are dimensions."""
    arrays = [
        s for d in declared for e in (d.symbol, *dict(d.distribution.parameters).values()) for s in free(e) if shape(s)
    ]
    return sorted({s for a in arrays for n in shape(a) or () for s in free(n)}, key=lambda s: s.name)

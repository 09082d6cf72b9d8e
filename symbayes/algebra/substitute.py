"""Putting one thing in place of another."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import sympy as sp

from symbayes.algebra.build import call
from symbayes.algebra.nodes import BINDERS, Expr, Kind, Labelled
from symbayes.algebra.trees import free, memo, node


def rebuild(e: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """`e` with `change` applied to each argument."""
    if e.is_Indexed or not e.args:
        return e
    args = tuple(map(change, e.args))
    return e if args == e.args else call(type(e), *args)


def subs(e: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Put values in for symbols. A name that depends on one is unfolded; a bound variable is left alone."""
    if free(e).isdisjoint(values):
        return e
    if e in values:
        return values[e]
    if isinstance(e, Labelled):
        return subs(e.value, values)
    if e.is_Indexed:
        base = values[e.base] if isinstance(values.get(e.base), sp.IndexedBase) else e.base
        return node(sp.Indexed, base, *[subs(index, values) for index in e.indices])
    if isinstance(e, BINDERS):
        values = {s: v for s, v in values.items() if e.args[1][0] not in free(s)}
    return rebuild(e, lambda argument: subs(argument, values))


def swap(e: Expr, parts: Mapping[Expr, Expr]) -> Expr:
    """Replace whole subexpressions."""
    return parts[e] if e in parts else rebuild(e, lambda argument: swap(argument, parts))


@memo
def unfold(e: Expr, *kinds: Kind) -> Expr:
    """Write out the names of these kinds, or all names."""
    if isinstance(e, Labelled):
        return unfold(e.value, *kinds) if not kinds or e.kind in kinds else e
    return rebuild(e, lambda argument: unfold(argument, *kinds))

"""Putting one thing in place of another."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Container, Mapping, Sequence

import sympy as sp

from symbayes.algebra.build import call
from symbayes.algebra.nodes import BINDERS, Expr, Kind, Labelled, Table
from symbayes.algebra.trees import free, free_in, memo, node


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
    if isinstance(e, Table) and all(s in free_in(e.indices) for s in values if s in free(e)):
        return table_at(e, [subs(index, values) for index in e.indices])
    if isinstance(e, Labelled):
        return subs(e.value, values)
    if e.is_Indexed:
        base = values[e.base] if isinstance(values.get(e.base), sp.IndexedBase) else e.base
        return node(sp.Indexed, base, *[subs(index, values) for index in e.indices])
    if isinstance(e, BINDERS):
        values = {s: v for s, v in values.items() if e.args[1][0] not in free(s)}
    return rebuild(e, lambda argument: subs(argument, values))


def apart(e: Expr, taken: Collection[Expr]) -> Expr:
    """With a prime on any index that is bound in it and is among those `taken`."""
    if isinstance(e, Labelled):
        return e
    if isinstance(e, BINDERS) and (i := e.args[1][0]) in taken:
        new = primed(i, {*taken, *free(e.args[0])})
        e = node(type(e), put(e.args[0], {i: new}), node(sp.Tuple, new, *e.args[1][1:]), *e.args[2:])
    return rebuild(e, lambda part: apart(part, taken))


def primed(i: Expr, taken: Container[Expr]) -> Expr:
    return next(s for k in itertools.count() if (s := sp.Symbol(i.name + "'" * k)) not in taken)


def put(e: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """`subs`, for values that may hold an index which is bound in `e`."""
    values = {s: value for s, value in values.items() if s != value and s in free(e)}
    return subs(apart(e, free_in(values.values())), values) if values else e


def table_at(table: Table, indices: Sequence[Expr]) -> Table:
    own = table.general
    if tuple(indices) == own.indices:
        return own
    value = put(own.value, dict(zip(own.indices, indices)))
    return Table.made(own.label, value, own.kind, own.plates, own.omitted, tuple(indices), own)


def swap(e: Expr, parts: Mapping[Expr, Expr]) -> Expr:
    """Replace whole subexpressions."""
    return parts[e] if e in parts else rebuild(e, lambda argument: swap(argument, parts))


@memo
def unfold(e: Expr, *kinds: Kind) -> Expr:
    """Write out the names of these kinds, or all names."""
    if isinstance(e, Labelled):
        return unfold(e.value, *kinds) if not kinds or e.kind in kinds else e
    return rebuild(e, lambda argument: unfold(argument, *kinds))

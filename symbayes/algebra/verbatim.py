"""A result as the user gets it, read back with no rewriting at all, so that the checker can put numbers into it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp

from symbayes.algebra.constants import HALF, MINUS_ONE, ONE
from symbayes.algebra.nodes import BetaI, Cases, Expr, Holds, Hyper, Stretch
from symbayes.algebra.relations import NONNEGATIVE, NONZERO, NULL, POSITIVE, Relation, holds, relations_of
from symbayes.algebra.trees import bind, node

_SIGNS = {">": POSITIVE, ">=": NONNEGATIVE, "==": NULL, "!=": NONZERO}


def verbatim(result: Any, theirs: Mapping[Expr, Expr]) -> Expr:
    """`theirs` maps our symbols to the user's, as in `plain`."""
    ours = {user: own for own, user in theirs.items() if not user.is_Pow}
    ours |= {user.base: node(sp.Pow, own, HALF) for own, user in theirs.items() if user.is_Pow}

    def read(e: Any) -> Expr:
        if e in ours or not e.args or isinstance(e, sp.IndexedBase):
            return node(sp.exp, ONE) if e is sp.E else ours.get(e, e)
        if isinstance(e, sp.Piecewise):
            return node(Cases, *[read(part) for pair in e.args for part in pair][:-1])
        if isinstance(e, sp.Rel):
            e = e.reversed if e.rel_op[0] == "<" else e
            return node(Holds, _minus(read(e.lhs), read(e.rhs)), sp.Integer(_SIGNS[e.rel_op]))
        if isinstance(e, sp.KroneckerDelta):
            return node(Holds, _minus(*map(read, e.args[:2])), sp.Integer(NULL))
        if isinstance(e, sp.Heaviside):
            return node(Holds, read(e.args[0]), sp.Integer(NONNEGATIVE if e.args[1] else POSITIVE))
        if isinstance(e, (sp.And, sp.Or)):
            parts = list(map(read, e.args))
            if isinstance(e, sp.And) and all(type(part) is Holds for part in parts):
                return holds(r for part in parts for r in relations_of(part))
            return holds([Relation(node(sp.Min if isinstance(e, sp.And) else sp.Max, *parts))])
        if isinstance(e, sp.ITE):
            return node(Cases, *map(read, (e.args[1], e.args[0], e.args[2])))
        if isinstance(e, sp.Interval):
            return node(Stretch, read(e.start), read(e.end))
        if isinstance(e, sp.betainc_regularized):
            a, b, lo, hi = map(read, e.args)
            return _minus(node(BetaI, hi, a, b), node(BetaI, lo, a, b))
        if isinstance(e, sp.hyper):
            return node(Hyper, sp.Integer(len(e.ap)), *map(read, (*e.ap, *e.bq, e.argument)))
        if isinstance(e, (sp.Sum, sp.Product)):
            body = read(e.function)
            for limits in e.limits:
                body = bind(type(e), body, *map(read, limits))
            return body
        return node(type(e), *map(read, e.args))

    ours |= {sp.true: ONE, sp.false: sp.S.Zero}
    return read(result)


def _minus(a: Expr, b: Expr) -> Expr:
    return node(sp.Add, a, node(sp.Mul, MINUS_ONE, b))

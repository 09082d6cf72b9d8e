"""What quadrature needs to know of an integrand's shape: its constant factors, and where it has corners."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import sympy as sp

from symbayes.algebra.build import INFINITE, MINUS_ONE, ONE, free, memo, node, sub, subs
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import BINDERS, Expr, Indicator, Labelled
from symbayes.numeric.scope import PRODUCTS
from symbayes.steps.shown import Over, times


def _factors(e: Expr, t: Expr) -> Iterator[Expr]:
    if t not in free(e):
        yield e
    elif isinstance(e, PRODUCTS):
        for argument in e.args:
            yield from _factors(argument, t)
    elif type(e) is Over:
        yield from _factors(e.args[0], t)
        yield node(sp.Pow, e.args[1], MINUS_ONE)
    elif isinstance(e, Labelled):
        yield from _factors(e.value, t)
    elif isinstance(e, (sp.Integral, sp.Sum)) and (parts := hoisted(e))[0] is not ONE:
        yield from _factors(times(*parts), t)
    else:
        yield e


@memo
def hoisted(e: Expr) -> tuple[Expr, Expr]:
    """An integral or sum as a constant factor and what is left, so that independent unknowns do not nest."""
    body, limits = e.args
    parts = list(_factors(body, limits[0]))
    inside = [f for f in parts if limits[0] in free(f)]
    if len(inside) == len(parts):
        return ONE, e
    return times(*[f for f in parts if f not in inside]), node(type(e), times(*inside), limits)


@memo
def switches(e: Expr, t: Expr) -> tuple[tuple[Expr, Expr | None], ...]:
    """The expressions at whose zeros `e` has a corner or a jump in `t`, each with the index range that it is under."""
    if t not in free(e) or e.is_Indexed:
        return ()
    if isinstance(e, Labelled):
        return switches(e.value, t)
    found = [switch for argument in e.args for switch in switches(argument, t)]
    if isinstance(e, (sp.Abs, sp.sign, Indicator)):
        found.append((e.args[0], None))
    elif isinstance(e, (sp.Max, sp.Min)):
        found += [(sub(a, b), None) for a, b in combinations(e.args, 2) if t in free(sub(a, b))]
    elif isinstance(e, BINDERS):
        limits = e.args[1]
        inner = [g for g, under in found if limits[0] in free(g) and under is None]
        found = [(g, under) for g, under in found if limits[0] not in free(g)]
        if isinstance(e, (sp.Sum, sp.Product)) and t not in free(limits) and limits[2] != sp.oo:
            found += [(g, limits) for g in inner]
        for g, under in switches(e.args[0], limits[0]) if type(e) is sp.Integral else ():
            ends = [subs(g, {limits[0]: end}) for end in limits[1:] if end not in INFINITE]
            found += [(crossing, under) for crossing in ends if t in free(crossing)]  # an inner corner meets a limit
    return tuple(dict.fromkeys(found))


@memo
def nesting(e: Expr, t: Expr | None = None) -> int:
    """How many integrals have to be done inside one another; with `t`, only of those that depend on it."""
    if t is not None and t not in free(e):
        return 0
    if isinstance(e, Labelled):
        return nesting(e.value, t)
    if type(e) is sp.Integral or (type(e) is sp.Sum and e.args[1][2] == sp.oo):
        constant, rest = hoisted(e)
        own = (
            1 + bool(shape(rest.args[1][0]) and t is None) + nesting(rest.args[0], rest.args[1][0])
            if t is None or t in free(rest)
            else 0
        )
        return max(nesting(constant, t), own, nesting(rest.args[0], t))
    return max((nesting(argument, t) for argument in e.args), default=0)

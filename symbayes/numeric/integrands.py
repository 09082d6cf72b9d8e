"""What quadrature needs to know of an integrand's shape: its constant factors, and where it has corners."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import combinations

import sympy as sp

from symbayes.algebra.build import neg, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, ZERO
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import BINDERS, Expr, Holds, Hyper, HyperU, Indicator, Labelled, Phi, StudentCdf
from symbayes.algebra.trees import bind, free, memo, node
from symbayes.numeric.scope import PRODUCTS
from symbayes.steps.display import At, Over, Slope, at, over, plus, times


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


Mark = tuple[Expr, Expr | None]  # an expression whose zeros matter, and the index range that it is under


def corners(e: Expr) -> list[Expr]:
    """The expressions at whose zeros this node has a corner or a jump."""
    if isinstance(e, (sp.Abs, sp.sign, Indicator)):
        return [e.args[0]]
    if isinstance(e, (sp.Max, sp.Min)):
        return [sub(a, b) for a, b in combinations(e.args, 2)]
    return list(e.args[::2]) if type(e) is Holds else []


def breaks(e: Expr) -> list[Expr]:
    """Its corners, and the expressions at whose zeros it may have a pole."""
    if e.is_Pow and not (e.args[1].is_Rational and e.args[1].p > 0):
        return [e.args[0]]
    if type(e) is sp.tan:
        return [node(sp.cos, e.args[0])]
    return [e.args[-1]] if type(e) in (sp.log, Over) else corners(e)


def centres(e: Expr) -> list[Expr]:
    """A density gathers where a difference such as x - t is 0."""
    return [e] if e.is_Add else []


@memo
def marks(e: Expr, t: Expr, kind: Callable[[Expr], list[Expr]]) -> tuple[Mark, ...]:
    """The `corners`, `breaks` or `centres` in `t` of all the nodes of `e`."""
    if t not in free(e) or e.is_Indexed or shape(e):
        return ()
    if isinstance(e, Labelled):
        return marks(e.value, t, kind)
    found = [mark for argument in e.args for mark in marks(argument, t, kind)]
    if type(e) is At:
        return tuple((at(g, dict([e.args[1]])), under) for g, under in _inside_at(e, t, kind)) + marks(
            e.args[1][1], t, kind
        )
    if isinstance(e, BINDERS):
        limits = e.args[1]
        inner = [g for g, under in found if limits[0] in free(g) and under is None]
        found = [(g, under) for g, under in found if limits[0] not in free(g)]
        if isinstance(e, (sp.Sum, sp.Product)) and t not in free(limits) and limits[2] != sp.oo:
            found += [(g, limits) for g in inner]
        found += [(g, under) for g, under in crossings(e) if t in free(g)] if type(e) is sp.Integral else []
    found += [(g, None) for g in kind(e) if t in free(g) and not nesting(g)]
    return tuple(dict.fromkeys(found))


def crossings(e: Expr) -> list[Mark]:
    """What is 0 where a corner of an integrand meets a limit of its integral."""
    body, (t, *ends) = e.args
    return [(at(g, {t: end}), under) for g, under in marks(body, t, corners) for end in ends if end not in INFINITE]


def _inside_at(e: Expr, t: Expr, kind: Callable[[Expr], list[Expr]]) -> tuple[Mark, ...]:
    """The marks of f in f(s = value): those in t itself, and those in s if the value moves with t."""
    body, (s, value) = e.args
    return (marks(body, t, kind) if s != t else ()) + (marks(body, s, kind) if t in free(value) else ())


@memo
def nesting(e: Expr, t: Expr | None = None) -> int:
    """How many integrals have to be done inside one another; with `t`, only of those that depend on it."""
    if t is not None and t not in free(e):
        return 0
    if isinstance(e, Labelled):
        return nesting(e.value, t)
    if type(e) is sp.Integral or (type(e) is sp.Sum and e.args[1][2] == sp.oo):
        constant, rest = hoisted(e)
        body, (variable, *_) = rest.args
        own = 1 + bool(shape(variable) and t is None) + nesting(body, variable) if t is None or t in free(rest) else 0
        return max(nesting(constant, t), own, nesting(rest.args[0], t))
    return max((nesting(argument, t) for argument in e.args), default=0)


@memo
def has_slope(e: Expr) -> bool:
    return has_slope(e.value) if isinstance(e, Labelled) else type(e) is Slope or any(map(has_slope, e.args))


@memo
def as_series(e: Expr) -> Expr | None:
    """A hypergeometric function that converges only for |z| ≤ 1, and that mpmath is slow at, as its own series."""
    if type(e) is not Hyper or e.args[0] < 3 or len(e.args) != 2 * e.args[0] + 1:
        return None
    k, count = sp.Dummy("k"), int(e.args[0])
    rising = [over(node(sp.gamma, plus(a, k)), node(sp.gamma, a)) for a in (*e.args[1:-1], ONE)]
    return bind(
        sp.Sum, over(times(*rising[:count], node(sp.Pow, e.args[-1], k)), times(*rising[count:])), k, ZERO, sp.oo
    )


@memo
def other_tail(e: Expr) -> Expr:
    """1 - Φ(z) as Φ(-z), which does not cancel; any other sum as it is."""
    f = neg(e.args[1]) if e.is_Add and len(e.args) == 2 and e.args[0] is ONE else ONE
    if type(f) in (Phi, StudentCdf):
        return node(type(f), neg(f.args[0]), *f.args[1:])
    return node(sp.erfc, f.args[0]) if type(f) is sp.erf else e


@memo
def is_slow(e: Expr) -> bool:
    """Whether `e` holds a function that only mpmath gets right at awkward values, and then in its own time."""
    if isinstance(e, Labelled):
        return is_slow(e.value)
    return isinstance(e, (HyperU, sp.appellf1)) or (type(e) is Hyper and e.args[0] > 1) or any(map(is_slow, e.args))

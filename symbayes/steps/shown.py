"""Formulas as they are shown. These nodes keep their order and never cancel; their leaves are expressions."""

from __future__ import annotations

from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.build import ONE, ZERO, bind, node
from symbayes.algebra.nodes import Binder, Expr, Labelled


class Label(NamedTuple):
    """`head(args | given)`. The head is a role, such as "posterior", or else the letter itself."""

    head: str
    args: tuple[Any, ...] = ()
    given: tuple[Any, ...] = ()
    primes: int = 0
    below: Any = None


class Term(Labelled):
    """A named term such as π(p | x), with its meaning."""


class Shown(sp.Expr):
    is_commutative = True
    is_number = False


class Times(Shown):
    """A product of separate formulas, in this order."""


class Plus(Shown):
    """A sum of separate formulas, in this order."""


class Over(Shown):
    """A fraction."""


class Scientific(Shown):
    """`Scientific(m, k)` is m × 10ᵏ."""


class Slope(Shown):
    """`Slope(f, t, k)` is the kth derivative."""


class Grid(Shown):
    """A matrix; each argument is a row, as a `Tuple`."""


class At(Binder):
    """`At(f, (t, value))` is f at this value of t."""


class Limit(Binder):
    """`Limit(f, (t, value, side))`; the side is 1 from above, -1 from below."""


def term(head: str, args: Any, given: Any, meaning: Expr, primes: int = 0, below: Any = None) -> Term:
    return Term(Label(head, tuple(args), tuple(given), primes, below), meaning, "term")


def times(*parts: Expr) -> Expr:
    kept = [f for part in parts for f in (part.args if type(part) is Times else (part,)) if f is not ONE]
    return node(Times, *kept) if len(kept) > 1 else kept[0] if kept else ONE


def plus(*parts: Expr) -> Expr:
    kept = [part for part in parts if part is not ZERO]
    return node(Plus, *kept) if len(kept) > 1 else kept[0] if kept else ZERO


def over(top: Expr, bottom: Expr) -> Expr:
    return top if bottom is ONE else node(Over, top, bottom)


def slope(f: Expr, *variables: Expr) -> Expr:
    if len(variables) == 2 and variables[0] == variables[1]:
        return node(Slope, f, variables[0], sp.Integer(2))
    for t in variables:
        f = node(Slope, f, t, ONE)
    return f


def at(f: Expr, values: dict[Expr, Expr]) -> Expr:
    for t, value in values.items():
        f = node(At, f, node(sp.Tuple, t, value))
    return f


def grid(rows: list[list[Expr]]) -> Expr:
    return node(Grid, *[node(sp.Tuple, *row) for row in rows])


def total(f: Expr, t: Expr, lo: Expr, hi: Expr, discrete: bool) -> Expr:
    """The sum or the integral of `f`."""
    return bind(sp.Sum if discrete else sp.Integral, f, t, lo, hi)

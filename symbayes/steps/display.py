"""Formulas as they are shown. These nodes keep their order and never cancel; their leaves are expressions."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.build import mul
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.nodes import BINDERS, Binder, Expr, Kind, Labelled, Opaque
from symbayes.algebra.trees import bind, node


class Role(enum.StrEnum):
    """What a density is to the question. The style chooses a letter for each."""

    PRIOR = enum.auto()
    POSTERIOR = enum.auto()
    LIKELIHOOD = enum.auto()
    MARGINAL = enum.auto()
    PREDICTIVE = enum.auto()


class Label(NamedTuple):
    """`head(args | given)`. The head is a role, or else the letter or word itself."""

    head: Role | str
    args: tuple[Expr, ...] = ()  # or events, or the names of hypotheses
    given: tuple[Expr, ...] = ()
    primes: int = 0
    below: Expr | str | int | None = None


class Term(Labelled):
    """A named term such as π(p | x), with its meaning."""

    label: Label

    def denoting(self, value: Expr, **label: Any) -> Term:
        """The same name, perhaps with changes, for another formula."""
        return Term(self.label._replace(**label), value, Kind.TERM)

    def changed(self, change: Callable[[Expr], Expr]) -> Term:
        """With the same substitution in what it shows and in what it means."""
        args, given = (tuple(change(e) if isinstance(e, sp.Expr) else e for e in part) for part in self.label[1:3])
        return self.denoting(change(self.value), args=args, given=given)


class Filled(Labelled):
    """A formula that is shown with figures in place of its symbols."""

    label: tuple[tuple[Expr, Expr], ...]


class Seen(Labelled):
    """A formula that is shown as its label, and means its value: a side of an equation, at the equation's root."""

    label: Expr


class Letter(sp.Symbol):
    """A letter of a general formula, such as a quoted integral. A page shows it as one that the model does not use."""


def general(e: Expr) -> Expr:
    """The same formula in `Letter`s."""
    return Letter(e.name) if e.is_Symbol else node(type(e), *map(general, e.args)) if e.args else e


class Shown(Opaque):
    """A formula that keeps the order of its parts."""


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


def term(
    head: Role | str, args: Iterable[Expr], given: Iterable[Expr], meaning: Expr, below: Expr | str | int | None = None
) -> Term:
    return Term(Label(head, tuple(args), tuple(given), 0, below), meaning, Kind.TERM)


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


def total(f: Expr, t: Expr, lo: Expr, hi: Expr, discrete: bool, atoms: Iterable[Expr] = ()) -> Expr:
    """The sum or the integral of `f`, and its values at any atoms."""
    return plus(bind(sp.Sum if discrete else sp.Integral, f, t, lo, hi), *[at(f, {t: atom}) for atom in atoms])


def in_front(c: Expr, formula: Expr) -> Expr:
    """`c` times a shown formula, merged with the constant that it has."""
    if type(formula) is Times and not isinstance(formula.args[0], (Shown, *BINDERS)):
        return times(mul(c, formula.args[0]), *formula.args[1:])
    return times(c, formula)

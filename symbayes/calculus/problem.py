"""An integral or sum to be done, and what can come of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from symbayes.algebra.build import ONE, mul, size, unfold
from symbayes.algebra.facts import Facts, Relation, between
from symbayes.algebra.nodes import BINDERS, Expr
from symbayes.algebra.tidy import reduce_relation
from symbayes.calculus.form import Form, split
from symbayes.distributions.family import Distribution
from symbayes.steps.shown import Shown, Times, times, total
from symbayes.steps.step import Link, Text, say

Namer = Callable[[Expr, dict[str, Expr]], dict[str, Expr]]  # gives long parameters of a variable's kernel short names
MOST_MOVES = 12  # one after another
MOST_ATTEMPTS = 700  # rules tried on one integral, its pieces and its substitutions together


def unnamed(t: Expr, letters: dict[str, Expr]) -> dict[str, Expr]:
    return letters


@dataclass
class Problem:
    """The integral of `f` over lo < t < hi, or its sum over the integers lo..hi."""

    f: Expr
    t: Expr
    lo: Expr
    hi: Expr
    facts: Facts
    discrete: bool = False
    name: Namer = unnamed
    changes: int = 0  # how many changes of variable may still be made
    special: bool = False  # whether hypergeometric kernels may be used
    depth: int = 0  # how many moves led to it
    under: Expr = ONE  # the density of `t` that is a factor of `f`, if this is an average
    attempts: list[int] = field(default_factory=lambda: [MOST_ATTEMPTS])

    @cached_property
    def inside(self) -> Facts:
        return self.facts.given(between(self.lo, self.t, self.hi, not self.discrete), [self.t] if self.discrete else [])

    @cached_property
    def form(self) -> Form:
        return split(self.f, self.t, self.inside)

    def but(self, **changes: object) -> Problem:
        other = replace(self, depth=self.depth + 1, **changes)  # type: ignore[arg-type]
        if changes.keys().isdisjoint({"t", "lo", "hi", "facts"}):
            other.inside = self.inside
            if "f" not in changes and "form" in self.__dict__:
                other.form = self.form
        return other

    def shown(self, f: Expr | None = None) -> Expr:
        return total(self.f if f is None else f, self.t, self.lo, self.hi, self.discrete)


@dataclass(frozen=True)
class Diverges:
    reason: Text


@dataclass(frozen=True)
class Solved:
    """The value, the lines that lead to it, and what the integrand is the kernel of, if that has a name."""

    value: Expr
    links: tuple[Link, ...]
    conditions: tuple[Relation, ...] = ()
    notes: tuple[Text, ...] = ()  # the identities that were used
    kernel: Link | None = None  # the integrand up to a constant, with short names for its parameters
    mass: Expr = ONE  # the integral of that kernel
    law: Distribution | None = None
    of: Expr | None = None  # the function of the variable that has the law, if not the variable itself
    parts: tuple[Solved, ...] = ()  # the terms of a sum of integrals

    def scaled(self, c: Expr) -> Solved:
        if c is ONE:
            return self
        links = tuple(Link(in_front(c, link.formula), link.reason) for link in self.links)
        return replace(self, value=mul(c, self.value), links=links, parts=tuple(p.scaled(c) for p in self.parts))


Outcome = Solved | Diverges | None


def in_front(c: Expr, formula: Expr) -> Expr:
    """`c` times a shown formula, merged with the constant that it has."""
    if type(formula) is Times and not isinstance(formula.args[0], (Shown, *BINDERS)):
        return times(mul(c, formula.args[0]), *formula.args[1:])
    return times(c, formula)


def undecided(relations: Iterable[Relation], facts: Facts) -> tuple[Relation, ...] | Diverges:
    """The conditions that the facts leave open, unless they cannot all be met."""
    left: list[Relation] = []
    for relation in relations:
        verdict = facts.decide(relation)
        if verdict is None:
            opened = unfold(relation.expr, ("parameter",))
            relation = facts.tighten(
                reduce_relation(Relation(opened, relation.sign) if size(opened) < 8 else relation, facts)
            )
            verdict = facts.decide(relation)
        if verdict is False:
            together = [*left, relation] if left else [relation]
            return Diverges(say("it would need {}, which cannot hold", together))
        if verdict is None:
            left.append(relation)
            facts = facts.given([relation])
    return tuple(left)

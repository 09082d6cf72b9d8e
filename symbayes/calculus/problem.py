"""An integral or sum to be done."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from symbayes.algebra.constants import ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation, between, holds
from symbayes.algebra.trees import free, unused
from symbayes.calculus.log_linear import LogLinear, log_linear
from symbayes.steps.display import at, plus, times, total
from symbayes.steps.step import Span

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
    atoms: Mapping[Expr, tuple[Relation, ...]] = field(default_factory=dict)  # points whose values are added, and when
    attempts: list[int] = field(default_factory=lambda: [MOST_ATTEMPTS])

    @cached_property
    def inside(self) -> Facts:
        return self.facts.given(between(self.lo, self.t, self.hi, not self.discrete), [self.t] if self.discrete else [])

    @cached_property
    def form(self) -> LogLinear:
        return log_linear(self.f, self.t, self.inside)

    def but(self, **changes: object) -> Problem:
        other = replace(self, depth=self.depth + 1, **changes)  # type: ignore[arg-type]
        if changes.keys().isdisjoint({"t", "lo", "hi", "facts"}):
            other.inside = self.inside
            if "f" not in changes and "form" in self.__dict__:
                other.form = self.form
        return other

    def fresh(self, letters: str) -> Expr:
        """A symbol that the problem does not use."""
        used = (self.f, self.lo, self.hi, self.t, *[r.expr for r in self.facts.relations])
        return unused(letters, (s.name for e in used for s in free(e) if not s.is_Indexed))

    @property
    def noun(self) -> str:
        return "sum" if self.discrete else "integral"

    @property
    def span(self) -> Span:
        return Span(self.t, self.lo, self.hi, self.discrete, tuple(self.atoms))

    def shown(self, f: Expr | None = None) -> Expr:
        f = self.f if f is None else f
        points = [times(*[holds(when)] * bool(when), at(f, {self.t: atom})) for atom, when in self.atoms.items()]
        return plus(total(f, self.t, self.lo, self.hi, self.discrete), *points)

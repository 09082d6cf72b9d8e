"""The one kind of object that a prior, a posterior, a sampling distribution and a full conditional all are."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from symbayes.algebra.build import mul
from symbayes.algebra.constants import INFINITE, ONE
from symbayes.algebra.matrices import Expected
from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.relations import Relation, holds
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import depends, free, free_in, node, unindexed
from symbayes.distributions.family import Distribution
from symbayes.steps.display import Role, Term, over, term, times, total
from symbayes.steps.step import Span

T = TypeVar("T")


@dataclass(frozen=True)
class Factor:
    """`name` stands for it on the page, and means what the model says; `formula` is what that was reduced to.

    It is 0 unless the constraints hold. If it has `spans`, it is the density of those variables.
    """

    name: Expr
    formula: Expr
    constraints: tuple[Relation, ...] = ()
    spans: tuple[Span, ...] = ()
    law: Distribution | None = None
    proportional: bool = False  # its constant was dropped
    proper: bool = True  # it is known to have a total of 1
    below: tuple[Expr, Expr] | None = None  # a density, and the distribution function that it was derived from

    @property
    def span(self) -> Span:
        return self.spans[0]

    @property
    def variables(self) -> list[Expr]:
        return [span.variable for span in self.spans]

    def renamed(self, values: dict[Expr, Expr]) -> Factor:
        change = partial(subs, values=values)
        name = self.name.changed(change) if isinstance(self.name, Term) else change(self.name)
        spans = tuple(
            Span(change(t), change(lo), change(hi), discrete, tuple(map(change, atoms)))
            for t, lo, hi, discrete, atoms in self.spans
        )
        constraints = tuple(r.map(values) for r in self.constraints)
        return replace(
            self,
            name=name,
            formula=change(self.formula),
            constraints=constraints,
            spans=spans,
            law=self.law and self.law.map(change),
        )

    @property
    def symbols(self) -> frozenset[Expr]:
        return free_in((self.formula, *[r.expr for r in self.constraints]))


@dataclass(frozen=True)
class Measure:
    """The product of the factors, over the spans, for fixed values of what is given.

    Children come first among the factors, and parents among the spans. `source` is the model as it was written, with
    no algebra done: the names of densities and averages take their meaning from it, so they are checked against it.
    """

    factors: tuple[Factor, ...]
    spans: tuple[Span, ...]
    given: tuple[Expr, ...] = ()
    source: Measure | None = None
    role: Role | str = Role.POSTERIOR
    limits: tuple[Relation, ...] | None = None  # after a substitution, the constraints that its spans do not show
    of_sums: Callable[[Expr], Expr | None] | None = None  # defines the average of what holds sums over a sample
    moments: Expr | None = None  # a vector, its mean and its covariance, if they define the average
    called: Name | None = None  # what an estimator is shown as, within E[...] and the like

    @classmethod
    def of(
        cls,
        factors: Iterable[Factor],
        given: Iterable[Expr] = (),
        source: Measure | None = None,
        role: Role | str = Role.POSTERIOR,
    ) -> Measure:
        """From the density of each variable given the later ones."""
        factors = tuple(factors)
        return cls(factors, tuple(s for f in factors for s in f.spans)[::-1], tuple(given), source, role)

    @classmethod
    def product(cls, parts: Sequence[Measure]) -> Measure:
        """Of independent measures."""
        given = dict.fromkeys(x for part in parts for x in part.given)
        source = cls.product([part.written for part in parts]) if any(part.source for part in parts) else None
        factors, spans = (sum((getattr(part, field) for part in parts), ()) for field in ("factors", "spans"))
        return cls(factors, spans, tuple(given), source)

    def times(self, likelihood: Factor, data: Iterable[Expr]) -> Measure:
        """With one more observation, and not yet normalised."""
        factors = likelihood, *[replace(f, spans=()) for f in self.factors]
        return Measure(factors, self.spans, (*self.given, *data), self.source and self.source.times(likelihood, data))

    @property
    def written(self) -> Measure:
        return self.source or self

    @property
    def variables(self) -> list[Expr]:
        return [span.variable for span in self.spans]

    @property
    def name(self) -> Expr:
        return times(*[f.name for f in self.factors])

    @property
    def formula(self) -> Expr:
        return mul(*[f.formula for f in self.factors])

    @property
    def constraints(self) -> tuple[Relation, ...]:
        return tuple(r for f in self.factors for r in f.constraints)

    @property
    def atoms(self) -> dict[Expr, tuple[Expr, ...]]:
        """Of each variable that has any."""
        return {span.variable: span.atoms for span in self.spans if span.atoms}

    def order(self, variables: Container[Expr] | None = None) -> list[Expr]:
        """For integration: locations go first and short sums last; otherwise children go before their parents."""
        spans = [s for s in reversed(self.spans) if variables is None or s.variable in variables]
        spans.sort(key=lambda s: (s.discrete and s.hi.is_Integer, not INFINITE.issuperset((s.lo, s.hi))))
        return [s.variable for s in spans]

    def groups(self) -> list[list[Expr]]:
        """The variables, in groups that are independent of one another."""
        every = set(self.variables)
        ties = [free(f.name) & every for f in self.factors] + [free_in(s[:3]) & every for s in self.spans]
        groups = [frozenset().union(*group) for group in connected(ties, set)]
        return [[t for t in self.variables if t in group] for group in groups if group]

    def about(self, e: Expr) -> Measure:
        """Only the independent groups that `e` depends on."""
        kept = [t for group in self.groups() if depends(e, map(unindexed, group)) for t in group]
        if len(kept) == len(self.spans):
            return self
        factors = tuple(f for f in self.factors if depends(f.name, kept))
        spans = tuple(s for s in self.spans if s.variable in kept)
        used = free_in([*[f.name for f in factors], *[end for s in spans for end in (s.lo, s.hi)]])
        return Measure(
            factors,
            spans,
            tuple(x for x in self.given if x in used or isinstance(x, Relation) and depends(x.expr, kept)),
        )

    def behind(self, e: Expr) -> Measure:
        """Of a product of densities, those of the variables in `e` and of what they depend on."""
        kept, needed = [], free(e)
        for factor in self.factors:
            if not needed.isdisjoint(factor.variables):
                kept.append(factor)
                needed |= factor.symbols
        return Measure.of(kept, self.given, role=self.role)

    def below(self, children: Sequence[Factor]) -> Measure:
        """With the densities of further variables, given these."""
        spans = (*self.spans, *Measure.of(children).spans)
        return replace(
            self, factors=(*children, *self.factors), spans=spans, source=self.source and self.source.below(children)
        )

    def integral(self, variables: Container[Expr] | None = None, weight: Expr = ONE) -> Expr:
        spans = [s for s in self.written.spans if variables is None or s.variable in variables]
        return nested(times(weight, holds(self.limits) if self.limits else ONE, self.written.name), spans)

    def average(self, g: Expr) -> Expr:
        """The definition of the average of `g`."""
        if self.moments:
            return node(Expected, g, self.moments)
        if self.of_sums and (meaning := self.of_sums(g)) is not None:
            return meaning
        if self.source is None and all(f.spans for f in self.factors):
            return self.behind(g).integral(weight=g)
        own = self.written.about(g)
        return over(own.integral(weight=g), own.integral())

    def averaged(self, operator: str, shown: Iterable[Expr], g: Expr) -> Term:
        """E, Var or P of what is shown, which is the average of `g`."""
        shown = [self.called if self.called and e == self.called.value else e for e in shown]
        return term(operator, shown, self.written.about(g).given, self.average(g))

    def density(self, variables: Sequence[Expr], given: Sequence[Expr] = (), normalise: bool = True) -> Term:
        """The name of the density of some of the variables, given some others."""
        hidden = [t for t in self.written.variables if t not in (*variables, *given)]
        meaning = over(self.integral(hidden), self.integral([*hidden, *variables]) if normalise else ONE)
        return term(self.role, variables, (*given, *self.given), meaning)


def nested(f: Expr, spans: Sequence[Span]) -> Expr:
    """The integral over these ranges, the first outermost."""
    for span in reversed(spans):
        f = total(f, *span)
    return f


def connected(items: Sequence[T], ties: Callable[[T], Iterable[Expr]]) -> list[list[T]]:
    """The items in groups, such that no two groups share a tie."""
    groups: list[tuple[set[Expr], list[int]]] = []
    for k, item in enumerate(items):
        own, members = set(ties(item)), [k]
        for group in [group for group in groups if not group[0].isdisjoint(own)]:
            groups.remove(group)
            own, members = own | group[0], members + group[1]
        groups.append((own, members))
    return [[items[k] for k in sorted(members)] for _, members in groups]

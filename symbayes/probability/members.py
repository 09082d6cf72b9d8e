"""Expressions in the members of a sample that has not been seen: its sums, products and extremes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import sympy as sp
from sympy.utilities.iterables import multiset_partitions

from symbayes.algebra.build import add, call, exp, log, mul, separate, sub
from symbayes.algebra.constants import ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr, Name, Order, SampleMax, SampleMin
from symbayes.algebra.plates import Plate
from symbayes.algebra.polynomial import collect, expand
from symbayes.algebra.relations import NULL, Relation
from symbayes.algebra.substitute import rebuild, subs, swap, unfold
from symbayes.algebra.trees import base_exponent, bind, depends, factors, free, free_in, order, walk
from symbayes.distributions.family import Distribution
from symbayes.distributions.scalar import Normal
from symbayes.probability.draft import Draft, Stuck
from symbayes.probability.measure import Factor
from symbayes.steps.display import Role, term
from symbayes.steps.step import Span, say

REDUCTIONS = {sp.Sum: sp.Add, sp.Product: sp.Mul, SampleMax: sp.Max, SampleMin: sp.Min}
MOST_FACTORS = 6  # of a product of sums whose average is expanded


class Draws(NamedTuple):
    """A sample, and the density of its general member given its parents."""

    plate: Plate
    density: Factor

    @property
    def member(self) -> Expr:
        return self.density.span.variable

    @property
    def alike(self) -> bool:
        """Whether all its members have one distribution."""
        lone = subs(sp.Tuple(self.density.formula, *self.density.span[1:3]), {self.member: sp.Dummy()})
        return self.plate.i not in free(lone)

    @property
    def given(self) -> tuple[Expr, ...]:
        return self.density.name.label.given

    @property
    def is_normal(self) -> bool:
        return self.density.law is not None and self.density.law.family is Normal

    def is_reduced_in(self, e: Expr) -> bool:
        """Whether `e` holds the sample, and not as its general member."""
        return self.member.base in free(e) and self.member not in free(e)

    def statistic(self, draft: Draft, t: Expr, law: Distribution) -> Factor:
        """A new variable with this distribution, given the sample's parents."""
        span, name = Span(t, *law.support(), law.discrete), term(Role.LIKELIHOOD, [t], self.given, law.density(t))
        draft.require([r for _, r in law.requirements() if not depends(r.expr, draft.unknowns)], "Take {}.")
        return draft.introduce(Factor(name, law.density(t), span.constraints, (span,), law))

    def numbered(self, *expressions: Expr) -> list[Expr]:
        """The members such as x[1] that stand in the expressions."""
        found = (s for s in free_in(expressions) if s.is_Indexed and s.base == self.member.base and s != self.member)
        return sorted(found, key=order)

    def one(self, index: Expr, symbol: Expr) -> Factor:
        """The density of one member, as that of a symbol."""
        return self.density.renamed({self.member: symbol}).renamed({self.plate.i: index})


def reduced(e: Expr, samples: Sequence[Draws], value: Callable[[type, Draws, Expr], Expr]) -> Expr:
    """`e` with a value for each reduction over one of the samples, innermost first. It gets the general member's body."""
    if isinstance(e, Name) and depends(e, [d.member.base for d in samples]):
        return reduced(e.value, samples, value)
    e = rebuild(e, lambda part: reduced(part, samples, value))
    if ranked := [d for d in samples if type(e) is Order and e.args[0] == d.member.base]:
        return value(Order, ranked[0], e.args[1])
    own = [d for d in samples if type(e) in REDUCTIONS and depends(e.args[0], [d.member.base])]
    if not own:
        return e
    (index, *ends), bases = e.args[1], [d.member.base for d in samples]
    others = [s for s in free(e.args[0]) if s.is_Indexed and s.indices != (index,) and s.base in bases]
    if others or any(tuple(ends) != d.plate[1:] for d in own) or own[0].plate.i in free(e):
        raise Stuck(say("the distribution of {}, which does not take each member once", e))
    body = subs(e.args[0], {index: own[0].plate.i})
    return value(type(e), own[0], body)


class Small(NamedTuple):
    """Samples that are small enough for the checker to integrate over member by member."""

    densities: list[Factor]
    rewrite: Callable[[Expr], Expr]  # an expression, in those members
    sizes: list[Relation]


def written_out(samples: Sequence[Draws], expressions: Sequence[Expr], facts: Facts) -> Small | None:
    """At the least sizes that say anything: two members, or as many as are named."""
    counts, ranks = {}, [e.args[1] for g in expressions for e in walk(unfold(g)) if type(e) is Order]
    if free_in(ranks):
        return None
    for d in samples:
        least = max(
            [d.plate.lo + 1, *ranks, *[s.indices[0] for s in d.numbered(*expressions) if not free_in(s.indices)]]
        )
        allowed = (
            k
            for k in range(least, least + 2)
            if facts.decide(Relation(sub(d.plate.hi, sp.Integer(k)), NULL)) is not False
        )
        counts[d.plate] = d.plate.hi if d.plate.hi.is_Integer else next(map(sp.Integer, allowed), sp.oo)
    if any(hi - plate.lo > 3 or not (plate.hi.is_Integer or plate.hi.is_Symbol) for plate, hi in counts.items()):
        return None
    places = {plate: list(map(sp.Integer, range(plate.lo, hi + 1))) for plate, hi in counts.items()}
    members = {subs(d.member, {d.plate.i: k}): (d, k) for d in samples for k in places[d.plate]}
    symbols = {member: sp.Symbol(str(member)) for member in members}

    def each(kind: type, d: Draws, body: Expr) -> Expr:
        if kind is Order:
            own = [symbols[member] for member, (other, _) in members.items() if other == d]
            return call(sp.Min, *[call(sp.Max, *some) for some in itertools.combinations(own, int(body))])
        return subs(call(REDUCTIONS[kind], *[subs(body, {d.plate.i: k}) for k in places[d.plate]]), symbols)

    densities = [d.one(k, symbols[member]) for member, (d, k) in members.items()]
    sizes = [Relation(sub(plate.hi, hi), NULL) for plate, hi in counts.items() if not plate.hi.is_Integer]
    last = {s: subs(s, {d.plate.hi: counts[d.plate]}) for d in samples for s in d.numbered(*expressions)}
    if not symbols.keys() >= set(last.values()):
        return None
    return Small(densities, lambda e: swap(swap(reduced(e, samples, each), last), symbols), sizes)


def as_sums(g: Expr, samples: Sequence[Draws]) -> tuple[Expr, dict[Expr, tuple[type, Draws, Expr]]]:
    """`g` in new symbols, and what each stands for. Constants, and other sums, are taken out of each sum."""
    found: dict[tuple[type, Draws, Expr], Expr] = {}

    def symbol(kind: type, d: Draws, body: Expr) -> Expr:
        i = d.plate.i
        if kind is sp.Product:
            return exp(symbol(sp.Sum, d, log(body)))
        if kind is not sp.Sum:
            return found.setdefault((kind, d, body), sp.Dummy())
        if body.is_Add:
            return add(*[symbol(kind, d, part) for part in body.args])
        c, inner = separate(body, [i])
        if not depends(inner, [s.member.base for s in samples]):
            return mul(c, d.plate.count if inner is ONE else bind(kind, inner, *d.plate))
        if inner.is_Add or depends(inner, found.values()):
            if list(parts := collect(inner, i)) == [inner]:
                raise Stuck(say("the distribution of a sum over the sample that has another within each term"))
            return mul(c, expand(add(*[symbol(kind, d, mul(k, part)) for part, k in parts.items()])))
        return mul(c, found.setdefault((kind, d, inner), sp.Dummy()))

    g = reduced(g, samples, symbol)
    return g, {s: meaning for meaning, s in found.items() if s in free(g)}


def polynomial_in_sums(g: Expr, samples: Sequence[Draws]) -> list[tuple[Expr, list[tuple[Draws, Expr]]]] | None:
    """Each coefficient, and the general terms of the sums that it multiplies."""
    e, meanings = as_sums(g, samples)
    if depends(e, [d.member.base for d in samples]) or any(kind is not sp.Sum for kind, _, _ in meanings.values()):
        return None
    found = []
    for monomial, c in collect(expand(e), *meanings).items():
        powers = [base_exponent(f) for f in factors(monomial) if f is not ONE]
        if (
            not all(s in meanings and k.is_Integer and k > 0 for s, k in powers)
            or sum(k for _, k in powers) > MOST_FACTORS
        ):
            return None
        found.append((c, [meanings[s][1:] for s, k in powers for _ in range(k)]))
    return found


def by_equal_indices(
    sums: list[tuple[Draws, Expr]], mean: Callable[[Expr], Expr], total: Callable[[Plate, Expr], Expr]
) -> Expr:
    """The average of a product of sums, from the `mean` of one member's terms: those with different indices are
    independent, so it is the sum, over the ways to group the factors, of the product of each group's total cumulant."""

    def groupings(items: Sequence[int]) -> Iterator[list[list[int]]]:
        return multiset_partitions(list(items)) if items else iter([[]])

    def moment(part: list[int]) -> Expr:
        return mean(mul(*[sums[k][1] for k in part]))

    def cumulant(group: list[int]) -> Expr:
        return add(*[mul(*map(sp.Integer, range(-1, -len(p), -1)), *map(moment, p)) for p in groupings(group)])

    alike = (p for p in groupings(range(len(sums))) if all(len({sums[k][0].plate for k in group}) == 1 for group in p))
    return add(*[mul(*[total(sums[group[0]][0].plate, cumulant(group)) for group in p]) for p in alike])

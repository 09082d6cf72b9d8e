"""The limit of a result, as a constant tends to a point."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symbayes.algebra.build import div, neg, sub
from symbayes.algebra.constants import INFINITE, ZERO
from symbayes.algebra.facts import Facts, cases
from symbayes.algebra.gammas import gammas_in
from symbayes.algebra.limits import limit
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.polynomial import linear
from symbayes.algebra.relations import NONZERO, NULL, Relation
from symbayes.algebra.substitute import subs, unfold
from symbayes.algebra.tidy import tidy
from symbayes.algebra.trees import free, free_in, node, order, walk
from symbayes.calculus.last_resort import ask_sympy
from symbayes.derivation.answer import Answer
from symbayes.errors import DoesNotExist, ModelError, NoClosedForm
from symbayes.probability.draft import Draft, operation, refuse
from symbayes.render.terminal import words
from symbayes.steps.chains import results
from symbayes.steps.display import Limit, Term, grid
from symbayes.steps.outcome import Diverges, undecided
from symbayes.steps.step import Bracket, Distributed, Item, Pair, Step, last_result, say


@dataclass
class Approach:
    """`s` tends to `point`."""

    draft: Draft
    s: Expr
    point: Expr

    @property
    def facts(self) -> Facts:
        return self.draft.facts

    @cached_property
    def side(self) -> int:
        return (
            -1 if self.point == sp.oo or (self.point not in INFINITE and self.facts.at_most(self.s, self.point)) else 1
        )

    @property
    def arrow(self) -> Pair:
        return Pair(self.s, "→", self.point)

    def shown(self, e: Expr) -> Expr:
        return node(Limit, e, node(sp.Tuple, self.s, self.point, sp.Integer(self.side)))

    def of(self, e: Expr) -> Expr | None:
        """The limit for general values of the other symbols."""
        if self.s not in free(e):
            return e
        if (value := limit(e, self.s, self.point, self.side, self.facts)) is not None:
            return value
        parts = sp.Tuple(unfold(e, Kind.PARAMETER, Kind.ESTIMATE), self.point)
        return ask_sympy(parts, self.s, self.facts, lambda p, to: sp.limit(p[0], to(self.s), p[1], "+-"[self.side < 0]))

    def assume(self, relations: Iterable[Relation], facts: Facts | None = None) -> None:
        if isinstance(found := undecided(relations, facts or self.facts), Diverges):
            refuse("the result does not hold as {}: {}", self.arrow, found.reason)
        self.draft.change(needed=self.draft.setting.needed + found, facts=self.facts.given(found))

    def near(self, relation: Relation) -> list[Relation]:
        """What the other symbols must meet for a relation to hold near the point."""
        value = self.of(relation.expr)
        if value is None:
            raise NoClosedForm(words(say("it is not known whether {} as {}", relation, self.arrow)))
        if value in INFINITE:
            return [Relation(sp.sign(value), relation.sign)]
        gap = sub(self.s, self.point) if self.side > 0 else sub(self.point, self.s)
        close = self.facts.given([Relation(gap)] if self.point not in INFINITE else [])
        from_inside = close.positive(sub(relation.expr, value))
        sign = relation.sign | NULL if from_inside and relation.sign != NONZERO else relation.sign
        return [] if value is ZERO else [Relation(value, sign)]

    def value(self, e: Expr, shown: Expr, final: bool) -> Expr:
        if self.s not in free(e):
            return e
        if (value := self.of(e)) is None:
            raise NoClosedForm(words(say("no closed form was found for {}", self.shown(e))))
        if value in INFINITE:
            refuse("as {}, {} grows without bound", self.arrow, shown)
        value = tidy(unfold(value, Kind.PARAMETER), self.facts)
        value = cases(list(self._exceptions(e, value)), value, self.facts)
        self.draft.items.append(
            Step(self.shown(shown.denoting(e) if isinstance(shown, Term) else e), value, final=final)
        )
        return value

    def _exceptions(self, e: Expr, general: Expr) -> Iterator[tuple[Expr, list[Relation]]]:
        """Where a denominator or the argument of a gamma function tends to 0, the limit has to be taken afresh."""
        for g in dict.fromkeys(g for part in walk(unfold(e)) for g in _singular(part) if self.s in free(g)):
            there = self.of(g)
            if there is None or there in INFINITE or not free(there) or not self.facts.sign(there) & NULL:
                continue
            special = self._where_zero(e, there)
            if special is None or special.has(*INFINITE):
                self.assume(
                    [Relation(there, self.facts.sign(there) & NONZERO if self.facts.nonnegative(there) else NONZERO)]
                )
            else:
                yield tidy(special, self.facts), [Relation(there, NULL)]

    def _where_zero(self, e: Expr, g: Expr) -> Expr | None:
        for x in sorted(free(g), key=order):
            if x.is_Symbol and (line := linear(g, x)) and line[0].is_Number and len(free(g)) <= 2:
                try:
                    return self.of(tidy(subs(unfold(e), {x: neg(div(line[1], line[0]))}), self.facts))
                except ZeroDivisionError:
                    return None
        return None


def _singular(e: Expr) -> list[Expr]:
    """The expressions at whose zeros this node may be infinite or undefined."""
    if e.is_Pow and not (e.args[1].is_Rational and e.args[1].p > 0) or type(e) is sp.log:
        return [e.args[0]]
    return [argument for argument, _ in gammas_in(e)]


@operation
def in_the_limit(draft: Draft, items: Sequence[Item], answer: Answer, s: Expr, point: Expr) -> Answer:
    """The limit of each parameter of a named density, and otherwise of the result itself."""
    if s in free_in(answer.variables):
        raise ModelError(f"{s} is the variable of this density; a limit is taken in a constant")
    approach, before, last = Approach(draft, s, point), draft.setting, last_result(items)
    rest = before.facts.without(lambda r: s in free(r.expr))
    draft.change(stated=tuple(r for r in before.conditions if s not in free(r.expr)), possible=(), needed=())
    approach.assume([r for c in before.conditions if s in free(c.expr) for r in approach.near(c)], rest)
    support = tuple(Relation(e, r.sign) for r in answer.support if (e := approach.of(r.expr) or r.expr) != sp.oo)
    draft.heading("Limit")
    draft.aside("Let {}.", approach.arrow)
    answer = replace(answer, support=support, definition=None)
    answer = _of_law(approach, answer, last) or _of_formula(approach, answer, items, last)
    if needs := draft.setting.needed:
        draft.aside("This needs {}.", list(needs))
    draft.change(facts=rest.given(needs), tried_where=(*before.facts.relations, *before.tried_where))
    return answer


def _of_law(approach: Approach, answer: Answer, last: Item | None) -> Answer | None:
    if not (answer.law and isinstance(last, Distributed) and last.law):
        return None
    try:
        law = answer.law.map(lambda e: approach.value(e, e, False))
    except DoesNotExist:
        del approach.draft.items[2:]  # all but the opening
        return None
    if any(approach.facts.decide(r) is False for _, r in law.requirements()):
        refuse("as {} the distribution degenerates to {}", approach.arrow, law)
    approach.assume(r for _, r in law.requirements())
    density = law.density(answer.variables[0])
    named = replace(last, left=approach.shown(answer.formula), right=density, law=last.law._replace(distribution=law))
    approach.draft.items += [say("In the limit,"), named]
    return replace(answer, formula=density, law=law)


def _of_formula(approach: Approach, answer: Answer, items: Sequence[Item], last: Item | None) -> Answer:
    heads, formulas = [head for head, _ in results(items)], answer.expressions()
    values = [
        approach.value(e, head, True) for e, head in zip(formulas, heads if len(heads) == len(formulas) else formulas)
    ]
    if values == [ZERO] and answer.law and answer.variables:
        reason = "as {} the density tends to 0 everywhere, so there is no limiting distribution"
        refuse(reason, approach.arrow)
    if isinstance(last, Bracket):
        approach.draft.items.append(last._replace(lo=values[0], hi=values[1]))
    return replace(answer, formula=answer.shaped(values, grid), law=None, leaks=bool(answer.variables))

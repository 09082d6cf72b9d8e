"""The posterior itself, and its mean, variance and probabilities."""

from __future__ import annotations

import re
from typing import Any

import sympy as sp

from symbayes.algebra.build import (
    ONE, TWO, ZERO, add, call, coefficient, depends, div, free, mul, neg, node, power, sub, terms, unfold,
)  # fmt: skip
from symbayes.algebra.facts import NONNEGATIVE, NONZERO, NULL, Relation, between
from symbayes.algebra.invert import bound_on
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.algebra.plain import indicator, sides
from symbayes.algebra.polynomial import collect, expand
from symbayes.algebra.tidy import tidy
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.questions.expectation import average, in_some_order, meaning_of, unknowns_in
from symbayes.questions.posterior import Conditional, conditionals
from symbayes.questions.statement import state_model
from symbayes.questions.transform import transformed
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import plus, term, times
from symbayes.syntax.expressions import suggestion


def quantity(work: Work, given: Any, variable: bool = False) -> Expr:
    """An expression in the unknowns; with no argument, the only unknown."""
    work.need_unknowns()
    unknowns = [v.symbol for v in work.joint.unknowns]
    if given is None and len(unknowns) == 1:
        return unknowns[0]
    choices = ", ".join(map(str, unknowns))
    if given is None:
        raise ModelError(f"say which quantity is meant; the unknowns are {choices}")
    g = work.take(given)
    if not depends(g, unknowns):
        state = "is observed" if work.joint.variable(g) else "is a constant, with no prior" if g in work.joint.constants else "holds no unknown of the model"
        raise ModelError(f"`{given}` {state}; the unknowns are {choices}")
    return g


def posterior(work: Work, *given: Any, name: str = "u") -> Answer:
    work.need_unknowns()
    asked = [quantity(work, g) for g in given] or [v.symbol for v in work.joint.unknowns]
    if len(set(asked)) < len(asked):
        raise ModelError("a variable is named twice in the question")
    state_model(work)
    wanted = unknowns_in(work, *asked)
    meaning = meaning_of(work, wanted)
    if all(g in wanted for g in asked):
        ranges = tuple(r for v in work.joint.unknowns if v.symbol in wanted for r in v.constraints if not depends(r.expr, work.unknowns - {*wanted}))
        work.numerically = Answer(meaning.posterior(asked), tuple(asked), ranges, numerical=True)
        found = conditionals(work, wanted)
    elif len(asked) == 1:
        u = work.fresh([name])
        if asked[0].is_Pow and asked[0].args[0].is_Symbol and asked[0].args[0].name.endswith("^2") and asked[0].args[1] == sp.S.Half:
            u = sp.Symbol(asked[0].args[0].name.removesuffix("^2"))
        found, asked = [transformed(work, conditionals(work, wanted), asked[0], u)], [u]
    else:
        raise ModelError("a joint posterior is of variables; ask for the posterior of one expression at a time")
    if len(found) > 1:
        work.heading("Joint posterior")
        head = meaning.posterior(asked) if len(meaning.spans) < 4 else term("posterior", asked, meaning.data, times(*[c.head for c in found]))
        chain = work.chain(head).equals(times(*[c.head for c in found]), "product rule" if any(c.given for c in found) else "independence")
        chain.equals(times(*[c.density for c in found]), "insert")
        work.mark_result()
    support = tuple(r for c in found for r in c.constraints)
    return Answer(mul(*[c.density for c in found]), tuple(asked), support, found[0].law if len(found) == 1 else None)


def mean(work: Work, given: Any = None) -> Answer:
    g = quantity(work, given)
    state_model(work)
    wanted = unknowns_in(work, g)
    meaning = meaning_of(work, wanted)
    head = term("E", [g], meaning.data, meaning.average(g))
    work.numerically = Answer(head, numerical=True)

    def use(work: Work, found: list[Conditional]) -> Expr:
        work.heading("Posterior mean")
        return average(work, found, g, head, "the mean does not exist")[0]

    value = in_some_order(work, wanted, use)
    return Answer(work.last_chain.conclude(value))


def variance(work: Work, given: Any = None) -> Answer:
    g = quantity(work, given)
    state_model(work)
    wanted = unknowns_in(work, g)
    meaning = meaning_of(work, wanted)
    first, second = (term("E", [e], meaning.data, meaning.average(e)) for e in (g, power(g, TWO)))
    head = term("Var", [g], meaning.data, meaning.average(node(sp.Pow, plus(g, times(-ONE, first)), TWO)))
    work.numerically = Answer(head, numerical=True)

    def use(work: Work, found: list[Conditional]) -> list[Expr]:
        work.heading("Posterior variance")
        return [average(work, found, e.label.args[0], e, "the variance does not exist")[0] for e in (first, second)]

    m1, m2 = in_some_order(work, wanted, use)
    chain = work.chain(head).equals(plus(second, times(-ONE, node(sp.Pow, first, TWO))), "the shortcut formula")
    chain.equals(plus(m2, neg(power(m1, TWO))), "insert")
    return Answer(chain.conclude(chain.tidy(sub(m2, power(m1, TWO)))))


def probability(work: Work, condition: Any) -> Answer:
    work.need_unknowns()
    stated = [Relation(work.joint.lower(r.expr), r.sign) for r in work.joint.source.condition(condition, work.symbols)]
    wanted = unknowns_in(work, *[r.expr for r in stated])
    if not wanted:
        raise ModelError(f"`{condition}` is about no unknown; the unknowns are {', '.join(str(v.symbol) for v in work.joint.unknowns)}")
    state_model(work)
    fresh = {s for r in stated for s in free(r.expr) if s.is_Symbol} - {*work.space().symbols, *work.space().plates}
    if all(work.facts.is_integer(t) for t in wanted):
        work.facts = work.facts.given([], fresh)
    meaning = meaning_of(work, wanted)
    head = term("P", [tuple(stated)], meaning.data, meaning.average(times(*map(indicator, stated))))
    work.numerically = Answer(head, numerical=True)
    negated = len(stated) == 1 and stated[0].sign == NONZERO
    event = [part for r in stated for part in _inequalities(r, negated)]

    def use(work: Work, found: list[Conditional]) -> Expr:
        constraints = event
        if len(found) > 1 and (change := _one_variable(work, event, wanted)):
            attempt = work.copy()
            try:
                one = transformed(attempt, found, change[0], change[1])
                if one.law:
                    found, constraints = [one], change[2]
                    vars(work).update(vars(attempt))
            except Stuck:
                pass
        work.heading("Probability")
        _assume_inside(work, found, constraints, fresh)
        inner = term("P", [tuple(Relation(r.expr, NULL) for r in stated)], meaning.data, plus(ONE, times(-ONE, head))) if negated else head
        value, left = average(work, found, ONE, inner, "the probability does not exist", constraints, reason="total over the event")
        open_ends = [r for r in left if depends(r.expr, fresh) and not depends(unfold(r.expr), work.data)]
        work.assume(open_ends)
        if left := [r for r in left if r not in open_ends]:
            work.aside("This holds where {}; elsewhere the probability is 0.", left)
            return mul(value, *[call(Indicator, r.expr) for r in left])
        if negated:
            work.last_chain = work.chain(head).equals(sub(ONE, value), "the complement")
        return work.last_chain.conclude(sub(ONE, value) if negated else value)

    return Answer(in_some_order(work, wanted, use))


def _inequalities(relation: Relation, negated: bool) -> list[Relation]:
    if relation.sign == NONZERO and not negated:
        raise ModelError("`!=` can only stand alone in a probability")
    both = [Relation(relation.expr, NONNEGATIVE), Relation(neg(relation.expr), NONNEGATIVE)]
    return both if relation.sign in (NULL, NONZERO) else [relation]


def _assume_inside(work: Work, found: list[Conditional], constraints: list[Relation], fresh: set[Expr]) -> None:
    """A threshold that the question brings is taken to lie in the range of the unknown, where that is fixed."""
    for c in found:
        t, lo, hi, _ = c.span
        limits = [b[0] for r in constraints if t in free(r.expr) and (b := bound_on(r, t, work.facts))]
        inside = [r for e in limits if depends(e, fresh) and not depends(e, work.unknowns) for r in between(lo, e, hi, False)]
        work.assume([r for r in inside if not depends(r.expr, [*work.data, *work.unknowns])], "Take {}.")


def _one_variable(work: Work, event: list[Relation], wanted: list[Expr]) -> tuple[Expr, Expr, list[Relation]] | None:
    """A comparison of several unknowns as a statement about their ratio or their difference."""
    forms = []
    for relation in event:
        found = dict(collect(relation.expr, *wanted))
        constant = found.pop(ONE, ZERO)
        forms.append((add(*[mul(c, s) for s, c in found.items()]), constant, relation.sign))
    g = forms[0][0]
    if any(form[0] not in (g, neg(g)) for form in forms):
        return None
    left, right = sides(Relation(g))
    if len(forms) == 1 and forms[0][1] is ZERO and work.facts.positive(left) and work.facts.positive(right):
        u = work.fresh(["r", "u"])
        return div(left, right), u, [Relation(sub(u, ONE), forms[0][2])]
    u = work.fresh(["delta", "d", "u"])
    return g, u, [Relation(add(u if e == g else neg(u), c), sign) for e, c, sign in forms]

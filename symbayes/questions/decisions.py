"""Bayes estimators: the action of least posterior expected loss."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, div, mul, neg, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Facts
from symbayes.algebra.invert import invert
from symbayes.algebra.nodes import Expr, Kind, Name
from symbayes.algebra.polynomial import collect, expand, is_zero, linear
from symbayes.algebra.relations import NONZERO, Relation, less
from symbayes.algebra.substitute import unfold
from symbayes.algebra.tidy import shortest, spread, tidy
from symbayes.algebra.trees import base_exponent, depends, factors, free, size
from symbayes.calculus.cases import switches
from symbayes.calculus.maximise import Place, maximise
from symbayes.derivation.answer import Answer
from symbayes.distributions.family import Summary
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.numeric.optimise import ArgMax
from symbayes.probability.draft import SHORT_RESULT, Draft, Stuck, refuse
from symbayes.probability.measure import Measure
from symbayes.probability.moments import moment, quoted_means
from symbayes.probability.push import distribution_of
from symbayes.probability.roots import solving
from symbayes.questions.asking import Question
from symbayes.questions.distribution import solved_quantile
from symbayes.questions.estimators import read_loss
from symbayes.questions.subject import Subject
from symbayes.steps.display import Term, plus, slope, term, times
from symbayes.steps.rules import DEFINITION, DIFFERENTIATE, LINEARITY
from symbayes.steps.step import Maximum, Pair, Span, say


class Corner(NamedTuple):
    """A loss that rises by `under` for each unit by which the action is below `g`, and by `over` for each above it."""

    g: Expr
    under: Expr
    over: Expr


def bayes_estimator(q: Question, given: Formula, action: Formula) -> Answer:
    unknowns, (loss, d) = q.need_unknowns(), read_loss(q, given, action)
    if not depends(loss, unknowns):
        raise ModelError(f"the loss holds no unknown of the model; those are {', '.join(map(str, unknowns))}")
    q.know(new=[d])
    q.pose("Find the Bayes estimator, where the loss of an action {} is {}.", d, loss)
    subject = Subject.of(q, [loss])

    def define(joint: Measure, loss: Expr) -> Answer:
        return Answer(ArgMax(times(MINUS_ONE, joint.average(loss)), (d,), _actions(q, d), q.facts))

    def use(draft: Draft, found: Measure, loss: Expr) -> Expr:
        head = term("rho", [d], (), found.average(loss))
        corner = _corner(loss, d, draft)
        value = _at_a_quantile(draft, found, corner, d, loss) if corner else _at_a_root(draft, found, loss, d, head)
        actions = _actions(draft, d)
        draft.change(needed=tuple(r for r in draft.setting.needed if r not in actions))
        best, gain = Name(f"{d}_hat", value, Kind.ESTIMATE), times(MINUS_ONE, head)
        draft.items += [say("Hence")] * (not corner)
        draft.items.append(Maximum(gain, gain, final=True, estimates=((d, best),), constraints=actions))
        return best

    return Answer(subject.derive(define, use))


def _actions(draft: Draft, d: Expr) -> tuple[Relation, ...]:
    """Those for which the loss is real and its average is finite."""
    return tuple(r for r in draft.setting.needed if d in free(r.expr))


def _at_a_root(draft: Draft, found: Measure, loss: Expr, d: Expr, head: Term) -> Expr:
    draft.heading("Expected loss")
    draft.aside("The loss of an action {} is {}.", d, loss)
    parts = [(c, statistic) for statistic, c in collect(spread(loss, draft.facts), *found.variables).items()]
    means = draft.run(
        quoted_means, found, [statistic for _, statistic in parts], "no action has a finite expected loss"
    )
    chain = draft.chain(head).equals(found.averaged("E", [loss], loss), DEFINITION)
    value = add(*[mul(c, means[statistic]) for c, statistic in parts])
    chain.equals(plus(*[times(c, means[statistic]) for c, statistic in parts]), LINEARITY)
    best, needs = _lowest(value, d, _actions(draft, d), draft.facts)
    draft.heading("Bayes estimator")
    draft.assume(needs, "Suppose that {}.")
    draft.chain(head.denoting(slope(head, d), primes=1)).equals(diff(value, d), DIFFERENTIATE)
    draft.aside("This changes sign once, from negative to positive, so its root is the best action.")
    if averaged := [g for g, mean in means.items() if mean == best]:
        draft.aside("That root is the posterior mean of {}.", averaged[0])
    elif lines := solving(diff(value, d), Span(d, -sp.oo, sp.oo, False), best, draft.facts):
        draft.say("Setting it to 0 gives")
        draft.items += lines
    opened = tidy(unfold(best, Kind.PARAMETER), draft.facts)
    return opened if size(opened) <= SHORT_RESULT else tidy(best, draft.facts)


def _lowest(value: Expr, d: Expr, actions: Sequence[Relation], facts: Facts) -> tuple[Expr, Sequence[Relation]]:
    """The minimiser, and what it needs. A convex function needs no more than a root of its derivative."""
    (peak,) = maximise(neg(value), [d], actions, facts, lambda _, e: e, False)
    if peak.estimate is not None and peak.place is Place.ROOT:
        return peak.estimate, peak.conditions
    rate = diff(value, d)
    if facts.nonnegative(bend := diff(rate, d)) and not actions and (root := invert(rate, d, ZERO, facts)):
        constants = [base for base, _ in map(base_exponent, factors(bend)) if d not in free(base)]
        return expand(root.value), [*root.needs, *[Relation(c, NONZERO) for c in constants]]
    raise Stuck(say("the minimum of {}", value))


def _corner(loss: Expr, d: Expr, draft: Draft) -> Corner | None:
    turn = next(switches(loss, [d]), None)
    line = turn and linear(turn, d)
    if not line or not line[0].is_Number:
        return None
    g = neg(div(line[1], line[0]))
    sides = [linear(expand(spread(loss, draft.facts.given([less(*pair)]))), d) for pair in ((d, g), (g, d))]
    if not (sides[0] and sides[1]) or not depends(g, draft.unknowns):
        return None
    (below, start), (above, end) = sides[0], sides[1]
    joined = is_zero(sub(add(mul(below, g), start), add(mul(above, g), end)))
    return Corner(g, neg(below), above) if joined and not depends(sp.Tuple(below, above), draft.unknowns) else None


def _at_a_quantile(draft: Draft, found: Measure, corner: Corner, d: Expr, loss: Expr) -> Expr:
    g, under, over = corner
    if any(draft.facts.decide(Relation(rate)) is False for rate in (under, over)):
        refuse("no single action is best: the loss does not rise on both sides of {}", g)
    draft.require([Relation(under), Relation(over)], "Take {}.")
    with contextlib.suppress(Stuck):
        draft.assume(moment(draft.setting, found, Summary.MEAN, g).setting.needed, "The expected loss is finite if {}.")
    alone, level = draft.run(distribution_of, found, g), shortest(div(under, add(under, over)), draft.facts)
    draft.heading("Bayes estimator")
    draft.aside("The loss of an action {} is {}.", d, loss)
    chances = [found.averaged("P", [Pair(g, sign, d)], ONE) for sign in "≤>"]
    rate = plus(times(over, chances[0]), times(neg(under), chances[1]))
    draft.aside(
        "The expected loss has the slope {}, which rises with {}. It passes 0 where {} reaches {}.",
        rate,
        d,
        chances[0],
        level,
    )
    return solved_quantile(draft, alone, draft.setting.fresh("c", "z"), level)

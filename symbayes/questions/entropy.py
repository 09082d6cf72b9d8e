"""Entropy and Kullback-Leibler divergence."""

from __future__ import annotations

from typing import Any

from symbayes.algebra.build import add, log, mul, neg, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, ZERO
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.relations import less
from symbayes.algebra.tidy import gather_logs, log_of
from symbayes.algebra.trees import depends
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import ModelError
from symbayes.joint.source import Source, one_variable
from symbayes.numeric.integrands import nesting
from symbayes.probability.draft import Draft, Stuck, refuse
from symbayes.probability.expect import by_linearity, linear_terms
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.moments import quoted_means
from symbayes.probability.parts import indicators, own_density
from symbayes.questions.asking import Question, answered, densities_only, setting_of
from symbayes.questions.statement import state_model
from symbayes.steps.display import Label, Term, over, term, times
from symbayes.steps.rules import DEFINITION
from symbayes.steps.step import Definition, Pair, say

_OUT_OF_REACH = "the divergence is infinite: the first distribution reaches where the second has no mass"


def _density(draft: Draft) -> Measure:
    """Of all the variables."""
    variables = draft.joint.variables
    densities_only(draft.joint, *[v.symbol for v in variables])
    for v in variables:
        if v.improper:
            refuse("{} has no proper distribution", v.symbol)
        if v.plates:
            raise ModelError(f"`{v.symbol}` is a sample; ask about one member, and multiply by their number")
    return Measure.of(draft.run(own_density, v, exact=True) for v in reversed(variables))


def _source(given: Any, variable: Expr | None = None) -> Source:
    return given.source if hasattr(given, "source") else one_variable(given, variable)


def _average(q: Question, measure: Measure, g: Factor, label: Label) -> Answer:
    q.define(Answer(measure.integral(weight=g.name)))
    return Answer(average_by_terms(q, measure, g, label))


def average_by_terms(q: Draft, measure: Measure, g: Factor, label: Label) -> Expr:
    head = Term(label, measure.integral(weight=g.name), Kind.TERM)
    parts = linear_terms(g.formula, measure.variables)
    means = q.run(quoted_means, measure, [statistic for _, statistic in parts], "this average is infinite")
    mean = term(
        "E", [g.name], label.given, head.value if nesting(head) < 3 else add(*[mul(c, means[s]) for c, s in parts])
    )
    value = by_linearity(q.chain(head.denoting(mean.value)).equals(mean, DEFINITION), parts, means)
    if value.has(log(ZERO)):
        refuse(_OUT_OF_REACH)
    return q.conclude(gather_logs(value))


def entropy(distribution: Any, *, check: bool = True) -> Derivation:
    """The entropy, in nats, of a distribution, its text, a derived density, or all the variables of a model."""

    def body(q: Question) -> Answer:
        state_model(q)
        f = _density(q)
        q.heading("Entropy")
        return _average(q, f, Factor(times(MINUS_ONE, log(f.name)), neg(log_of(f.formula, q.facts))), Label("H"))

    return answered("Entropy", setting_of(_source(distribution), check), body)


def kl_divergence(first: Any, second: Any, *, check: bool = True) -> Derivation:
    """KL(first ‖ second): the average under the first of the logarithm of the ratio of the densities."""
    source = _source(first)
    other = Draft(setting_of(_source(second, source.declared[0].symbol)))
    return answered("Kullback-Leibler divergence", setting_of(source, check), _divergence, other)


def _divergence(q: Question, other: Draft) -> Answer:
    state_model(q)
    f, g = _density(q), _density(other)
    spans = {span.variable: span for span in g.spans}
    if spans.keys() != set(f.variables):
        raise ModelError("the two distributions must be of the same variables, with the same shapes")
    if any(span.discrete != spans[span.variable].discrete for span in f.spans):
        raise ModelError("one distribution is discrete and the other is not")
    other.change(facts=other.facts.without(lambda r: depends(r.expr, f.variables)))
    q.setting = q.setting.beside(other.setting)
    q.heading("Divergence")
    name = term("g", f.variables, (), times(g.formula, *indicators(r for r in g.constraints if not q.facts.decide(r))))
    where = say(" for {}", *g.spans) if len(spans) == 1 and not shape(f.variables[0]) else ""
    q.pose("Find the Kullback-Leibler divergence of this density from {}{}.", Pair(name, "=", g.formula), where)
    q.say("The second density is")
    q.items.append(
        Definition(
            name, g.formula, DEFINITION, over=g.spans[0] if len(spans) == 1 and not shape(f.variables[0]) else None
        )
    )
    for inner, outer in (
        pair for s in f.spans for pair in ((spans[s.variable].lo, s.lo), (s.hi, spans[s.variable].hi))
    ):
        if not q.facts.at_most(inner, outer):
            if {inner, outer} & INFINITE or q.facts.decide(less(inner, outer, False)) is False:
                refuse(_OUT_OF_REACH)
            if depends(sub(outer, inner), f.variables):
                raise Stuck(say("whether {} always holds", less(inner, outer, False)))
            q.require([less(inner, outer, False)], "The divergence is infinite unless {}.")
    ratio = Factor(log(over(f.name, name)), sub(log_of(f.formula, q.facts), log_of(g.formula, q.facts)))
    return _average(
        q, f, ratio, Label("KL", (Pair(f.factors[0].name.denoting(ONE, args=()), "‖", name.denoting(ONE, args=())),))
    )

"""Entropy and Kullback-Leibler divergence."""

from __future__ import annotations

from symbayes.algebra.build import log, neg, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, ZERO
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.relations import less
from symbayes.algebra.tidy import gather_logs, log_of
from symbayes.algebra.trees import depends
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.distributions.family import Distribution
from symbayes.errors import ModelError
from symbayes.joint.source import one_variable
from symbayes.probability.densities import own_density
from symbayes.probability.draft import Draft, refuse
from symbayes.probability.expect import by_linearity, linear_terms, quoted_means
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.parts import indicators
from symbayes.questions.asking import Question, answered, densities_only, setting_of
from symbayes.questions.statement import state_model
from symbayes.steps.display import Label, Term, over, term, times
from symbayes.steps.rules import DEFINITION
from symbayes.steps.step import Definition, Pair

_OUT_OF_REACH = "the divergence is infinite: the first distribution reaches where the second has no mass"


def _density(draft: Draft) -> Factor:
    (v,) = draft.joint.data
    densities_only(draft.joint, v.symbol)
    if v.improper:
        refuse("{} has no proper distribution", v.symbol)
    return draft.run(own_density, v, exact=True)


def _average(q: Question, density: Factor, g: Factor, label: Label) -> Answer:
    q.define(Answer(Measure.of([density]).integral(weight=g.name)))
    return Answer(average_by_terms(q, density, g, label))


def average_by_terms(q: Draft, density: Factor, g: Factor, label: Label) -> Expr:
    measure = Measure.of([density], label.given)
    head = Term(label, measure.integral(weight=g.name), Kind.TERM)
    parts = linear_terms(g.formula, measure.variables)
    means = q.run(quoted_means, measure, [statistic for _, statistic in parts], "this average is infinite")
    value = by_linearity(q.chain(head).equals(term("E", [g.name], label.given, head.value), DEFINITION), parts, means)
    if value.has(log(ZERO)):
        refuse(_OUT_OF_REACH)
    return q.conclude(gather_logs(value))


def entropy(distribution: Distribution | Derivation | str, *, check: bool = True) -> Derivation:
    """The entropy, in nats, of a distribution, its text, or a derived density."""

    def body(q: Question) -> Answer:
        state_model(q)
        f = _density(q)
        q.heading("Entropy")
        return _average(q, f, Factor(times(MINUS_ONE, log(f.name)), neg(log_of(f.formula, q.facts))), Label("H"))

    return answered("Entropy", setting_of(one_variable(distribution), check), body)


def kl_divergence(
    first: Distribution | Derivation | str, second: Distribution | Derivation | str, *, check: bool = True
) -> Derivation:
    """KL(first ‖ second): the average under the first of the logarithm of the ratio of the densities."""
    source = one_variable(first)
    other = Draft(setting_of(one_variable(second, source.declared[0].symbol)))
    return answered("Kullback-Leibler divergence", setting_of(source, check), _divergence, other)


def _divergence(q: Question, other: Draft) -> Answer:
    state_model(q)
    f, g = _density(q), _density(other)
    if f.span.discrete != g.span.discrete:
        raise ModelError("one distribution is discrete and the other is not")
    other.change(facts=other.facts.without(lambda r: depends(r.expr, f.variables)))
    q.setting = q.setting.beside(other.setting)
    q.heading("Divergence")
    name = term("g", f.variables, (), times(g.formula, *indicators(r for r in g.constraints if not q.facts.decide(r))))
    q.items.append(Definition(name, g.formula, DEFINITION, over=g.span))
    for inner, outer in ((g.span.lo, f.span.lo), (f.span.hi, g.span.hi)):
        if not q.facts.at_most(inner, outer):
            if {inner, outer} & INFINITE or q.facts.decide(less(inner, outer, False)) is False:
                refuse(_OUT_OF_REACH)
            q.require([less(inner, outer, False)], "The divergence is infinite unless {}.")
    ratio = Factor(log(over(f.name, name)), sub(log_of(f.formula, q.facts), log_of(g.formula, q.facts)))
    return _average(q, f, ratio, Label("KL", (Pair(f.name.denoting(ONE, args=()), "‖", name.denoting(ONE, args=())),)))

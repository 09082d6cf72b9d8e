"""Jeffreys' prior and its invariance; and `Jeffreys()` and `LaplacePrior()` in a model."""

from __future__ import annotations

from dataclasses import replace

from symbayes.algebra.build import mul, power, separate, sqrt
from symbayes.algebra.constants import ONE, TWO
from symbayes.algebra.matrices import determinant
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import factor, is_zero
from symbayes.algebra.substitute import subs, unfold
from symbayes.algebra.tidy import orient, tidy
from symbayes.algebra.trees import depends, size
from symbayes.calculus.eliminate import region, span_of
from symbayes.calculus.integrate import area_under
from symbayes.derivation.answer import Answer
from symbayes.derivation.transform import transformed
from symbayes.distributions.family import Origin
from symbayes.distributions.scalar import Jeffreys, Proportional
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula, Source, stem
from symbayes.probability.condition import kernel_of
from symbayes.probability.draft import refuse
from symbayes.probability.levels import branches_of
from symbayes.probability.measure import Factor
from symbayes.probability.recognise import law_of
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question, answered
from symbayes.questions.information import Matrix, information
from symbayes.questions.statement import state_model
from symbayes.steps.display import Role, Term, at, term, times
from symbayes.steps.rules import DROP_CONSTANTS, INSERT
from symbayes.steps.step import Law, Pair, Proportion, Rule, say


def jeffreys(q: Question, variables: list[Expr]) -> Answer:
    state_model(q)
    return _root(q, variables, *q.run(information, variables))


def _root(q: Question, variables: list[Expr], head: Term, rows: Matrix) -> Answer:
    volume = tidy(determinant(rows), q.facts)
    if is_zero(volume):
        refuse(
            "Jeffreys' prior does not exist: the information is singular, for the data cannot tell {} apart", variables
        )
    q.heading("Jeffreys' prior")
    root = sqrt(
        head if len(variables) == 1 else term("det", [head], (), determinant([list(row) for row in head.value.args]))
    )
    kernel = kernel_of(sqrt(orient(factor(volume), q.facts) if size(volume) < 40 else volume), variables, q.facts)
    chain = q.chain(term(Role.PRIOR, variables, (), sqrt(determinant(rows))))
    chain.proportional(variables, root, Rule("Jeffreys' rule")).equals(sqrt(volume), INSERT)
    chain.proportional(variables, kernel, DROP_CONSTANTS)
    q.mark_result()
    answer = Answer(kernel, tuple(variables), q.setting.support(variables), proportional=True)
    if (proper := answer.is_proper(q.facts)) is not None:
        q.aside("This prior is proper." if proper else "This prior is improper: its integral diverges.")
    if proper and len(variables) == 1:
        density = Factor(ONE, kernel, answer.support, (span_of(t := variables[0], answer.support, q.facts),))
        if law := law_of(density, q.facts):
            q.aside("It is {}.", Law(t, (), law))
            q.change(claims=(*q.setting.claims, Proportion(kernel, law.density(t), variables=(t,))))
    return answer


def invariance(q: Question, variables: list[Expr], given: Formula, name: str) -> Answer:
    """Jeffreys' prior carried to u = g(θ) is Jeffreys' prior of u; the flat prior is not flat in u."""
    (t,), g = variables, q.read(given)
    u = q.setting.fresh(name)
    state_model(q)
    q.pose("Find Jeffreys' prior for {}, and show that it is that of {} too.", t, Pair(u, "=", g))
    known, rows = q.run(information, variables)
    answer = _root(q, variables, known, rows)
    before, facts = answer.measure(q.facts), q.facts
    answer = q.run(transformed, answer, g, u)
    change, *others = branches_of(before, g, u, facts)
    if others:
        raise ModelError(f"`{given}` is not a monotone function of {t}, so it is no new parameter")
    q.heading("Invariance")
    chain_rule = say("By the chain rule, the score in {} is the score in {} times the Jacobian", u, t)
    q.say("{}, and the information is its variance.", chain_rule)
    head = term("I", [u], (), times(at(known, {t: change.inverse}), power(change.jacobian, TWO)))
    value = tidy(mul(subs(rows[0][0], {t: change.inverse}), power(change.jacobian, TWO)), q.facts)
    q.chain(head).equals(value, Rule("chain rule"))
    q.chain(sqrt(head)).proportional([u], answer.formula, Rule("the prior that was carried over"))
    q.mark_result()
    flat = kernel_of(change.jacobian, [u], q.facts)
    linear = say("The change is linear, so a flat prior stays flat too.")
    other = say("A prior that is flat in {} becomes {} in {}, which is not flat.", t, flat, u)
    q.aside("So Jeffreys' rule gives the same prior in both parameters. {}", linear if flat is ONE else other)
    return answer


def resolved(source: Source) -> Source:
    """The same model with a `Proportional` for each. Several `Jeffreys()` share the joint prior."""
    pending = [d for d in source.declared if d.distribution.family.origin is Origin.LIKELIHOOD]
    if not pending:
        return source
    names = [stem(d.symbol) for d in pending]
    children = [d for d in source.declared if any(depends(e, names) for e in d.distribution.values)]
    for d in pending:
        if d.symbol.is_Indexed or not any(
            depends(e, [stem(d.symbol)]) for c in children for e in c.distribution.values
        ):
            raise d.error(f"{d.distribution} is for a parameter, with no index, on which the data depend")
    rest = replace(source, declared=children, observed=[])
    joint = Joint(rest, area_under, squares=[stem(d.symbol) for d in pending if d.symbol.is_Pow])
    variables = {d: joint.lower(d.symbol) for d in pending}
    back = {t: d.symbol for d, t in variables.items()}
    informed = [t for d, t in variables.items() if d.distribution.family is Jeffreys]
    setting = replace(Setting.of(joint, check=True), unknowns=frozenset(variables.values()))
    kernel = answered("Jeffreys' prior", setting, jeffreys, informed).answer.formula if informed else ONE
    priors = {}
    for d, t in variables.items():
        lo, hi, _, unsolved = region(t, setting.support([t]), joint.facts, False)
        own = separate(kernel, [t])[1]
        if unsolved or any(depends(e, setting.unknowns - {t}) for e in (own, lo, hi)):
            raise d.error(f"the prior of {d.symbol} does not stand alone; write it out with Proportional(..., lo, hi)")
        prior = Proportional(*[subs(unfold(e), back) for e in (own, lo, hi)])
        priors[d] = replace(d, distribution=prior, by_jeffreys=t in informed)
    return replace(source, declared=[priors.get(d, d) for d in source.declared])

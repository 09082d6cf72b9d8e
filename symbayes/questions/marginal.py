"""Marginal densities: of the data, and of an unknown before the data."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import shape
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import shortest, tidy
from symbayes.algebra.trees import base_exponent, depends, factors, node, size
from symbayes.calculus.eliminate import span_of
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula
from symbayes.joint.variable import Variable
from symbayes.probability.densities import joint_density
from symbayes.probability.draft import Draft, operation
from symbayes.probability.marginalise import marginalise
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.parts import density_term, own_density, parts
from symbayes.probability.recognise import law_of, recognise
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question
from symbayes.questions.statement import state_model
from symbayes.steps.display import Label, Role, at, term, times
from symbayes.steps.rules import INDEPENDENCE, INSERT
from symbayes.steps.step import Definition, Distributed, Law, Pair


@operation
def evidence(draft: Draft, number: int | None = None) -> Factor:
    """The marginal density of the data; for a model with no unknown, their density."""
    found = []
    for part in parts(draft.joint):
        joint = draft.run(joint_density, part, exact=True)
        draft.heading("Marginal")
        found.append(
            draft.run(marginalise, joint, Label(Role.MARGINAL, joint.given, below=number), "the marginal is infinite")
        )
    whole = Measure(tuple(found), ())
    head = term(Role.MARGINAL, draft.setting.data, (), whole.name, number) if len(found) > 1 else whole.name
    if len(found) > 1:
        draft.heading("Marginal")
        draft.chain(head).equals(whole.name, INDEPENDENCE).equals(times(*[f.formula for f in found]), INSERT)
    own = [r for v in draft.joint.data for r in (*v.constraints, *v.totals)]
    support = tuple(r for r in (*own, *whole.constraints) if not depends(r.expr, draft.unknowns))
    value, proper = draft.conclude(whole.formula), not any(v.improper for v in draft.joint.variables)
    if not proper:
        draft.aside("The prior is improper, so the constant factor of this marginal is arbitrary.")
    spans = tuple(
        span_of(v.symbol, support, draft.facts)._replace(atoms=v.span.atoms) for v in draft.joint.data if not v.plates
    )
    return Factor(head, value, support, spans, proper=proper)


def _marginal(q: Question) -> tuple[Factor, Answer]:
    q.need_unknowns()
    state_model(q)
    improper, support = any(v.improper for v in q.joint.variables), q.support_of([v.symbol for v in q.joint.data])
    q.define_by((), lambda joint: Answer(joint.integral(), q.setting.data, support, improper=improper), exact=True)
    found = q.run(evidence)
    atoms = tuple(atom for v in q.joint.data for atom in v.span.atoms)
    return found, Answer(found.formula, q.setting.data, found.constraints, improper=improper, atoms=atoms)


def marginal_density(q: Question) -> Answer:
    found, answer = _marginal(q)
    is_plain = found.proper and len(answer.variables) == len(found.spans) == 1 and not shape(answer.variables[0])
    if is_plain and (law := law_of(found, q.facts)):
        own = law.density(answer.variables[0])
        if law.discrete and size(own) > 12 and own != found.formula:
            q.say("In the usual form,")
            short = {base: shortest(base, q.facts) for base, _ in map(base_exponent, factors(own))}
            q.chain(found.name.denoting(found.formula)).equals(
                times(*[node(sp.Pow, short[b], k) if k is not ONE else b for b, k in map(base_exponent, factors(own))])
            )
        q.say(f"This is {law.family.spoken} distribution:")
        q.items.append(Distributed(found.name.denoting(found.formula), own, law=Law(answer.variables[0], (), law)))
        return replace(answer, law=law)
    return answer


def before_the_data(joint: Joint, chosen: Variable) -> Joint:
    """The model of one unknown and its ancestors, with that unknown as the data."""
    needed = {chosen.symbol}
    for v in reversed(joint.variables):
        needed |= v.parents if v.symbol in needed else set()
    return joint.observing([chosen], [v for v in joint.variables if v.symbol in needed])


def prior_density(q: Question, given: Formula | None) -> Answer:
    v = q.joint.variable(q.quantity(given))
    if v is None:
        raise ModelError(f"`{given}` is not a variable; ask for a variable's prior, then use .transform({given})")
    q.setting = Setting.of(before_the_data(q.joint, v), q.setting.check)
    if q.joint.unknowns:
        found, answer = _marginal(q)
        found = q.run(recognise, found) if found.spans else found
        return replace(answer, formula=found.formula, law=found.law, proportional=answer.improper)
    state_model(q)
    found = q.run(own_density, v, exact=v.area is not None)
    if found.formula != v.density:
        found = replace(found, formula=tidy(found.formula, q.facts))
        q.items.append(Definition(density_term(q.setting, v, None), found.formula))
    q.mark_result()
    return Answer.of(Measure.of([found]))


def moments_of_prior(q: Question) -> Answer:
    """Where the largest outcome has probability θⁿ, its marginal probability is the prior's nth moment."""
    q.need_unknowns()
    (v, *others), (u, *more) = q.joint.data, q.joint.unknowns
    largest = {v.symbol: v.span.hi}
    top = ONE if others or more or v.plates or not v.span.discrete else tidy(subs(v.density, largest), q.facts)
    base, n = base_exponent(top)
    if base != u.symbol or not n.is_Symbol:
        raise ModelError(
            "`prior_moments` needs one count whose largest value has probability p^n, as Binomial(n, p) has"
        )
    state_model(q)
    found = q.run(evidence)
    q.heading("Moments")
    q.aside(
        "At {} the likelihood is {}, so the marginal is a moment of the prior:", Pair(v.symbol, "=", v.span.hi), top
    )
    chain = q.chain(Measure.of([q.run(own_density, u, exact=True)]).averaged("E", [top], top))
    chain.equals(term(Role.MARGINAL, [v.span.hi], (), at(found.name, largest)))
    value = q.conclude(chain.tidy(subs(found.formula, largest)))
    q.aside(
        "A distribution on a bounded interval is fixed by its moments (Hausdorff's theorem), so no other prior has this "
        "marginal for every {}. For one fixed {} only the moments up to that order are fixed, and other priors share them.", n, n,
    )  # fmt: skip
    return Answer(value)

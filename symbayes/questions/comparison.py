"""Bayes factors and posterior odds."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import div, mul
from symbayes.algebra.constants import ONE
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import every_plate
from symbayes.algebra.relations import Relation, holds
from symbayes.algebra.tidy import with_factored_exponent
from symbayes.algebra.trees import depends
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula
from symbayes.probability.draft import Draft, Stuck, refuse
from symbayes.probability.measure import Factor
from symbayes.probability.parts import parts
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question
from symbayes.questions.marginal import evidence
from symbayes.questions.statement import state_model
from symbayes.steps.display import Role, over, term, times
from symbayes.steps.rules import INSERT
from symbayes.steps.step import Heading, Rule


def bayes_factor(q: Question, other: Joint, prior_odds: Formula | None) -> Answer:
    """The evidence for this model over that for the other, times the prior odds if they are given."""
    settings = q.setting, Setting.of(other, q.setting.check)
    _require_rivals(*settings)
    odds = ONE if prior_odds is None else q.read(prior_odds)
    if q.facts.decide(Relation(odds)) is False:
        raise ModelError(f"the prior odds must be positive, not {prior_odds}")
    supports = [[r for v in s.joint.data for r in v.constraints if not depends(r.expr, s.unknowns)] for s in settings]
    unshared = [[r for r in support if not rival.facts.decide(r)] for support, rival in zip(supports, settings[::-1])]
    q.define(Answer(times(odds, over(*map(_by_definition, settings, unshared)))))
    q.setting = q.setting.beside(settings[1])
    marginals = [_evidence(q, k, setting) for k, setting in enumerate(settings, 1)]
    q.heading("Bayes factor")
    if both := (*unshared[0], *unshared[1]):
        q.change(needed=q.setting.needed + both)
        q.aside("Both models allow the data if {}.", list(both))
    q.observe(r for m in marginals for r in m.constraints)
    heads = [term(Role.MARGINAL, q.setting.data, (), m.formula, below=k) for k, m in enumerate(marginals, 1)]
    factor, values = term("B", (), (), over(*heads), below=12), [m.formula for m in marginals]
    chain = q.chain(factor).equals(over(*heads), Rule("ratio of the marginals")).equals(over(*values), INSERT)
    value = q.conclude(chain.tidy(with_factored_exponent(div(*values), q.facts)))
    if prior_odds is None:
        return Answer(value)
    q.heading("Posterior odds")
    q.pose("The prior odds on the first model are {}. Find its posterior odds.", odds)
    q.require([Relation(odds)], "Take {}.")
    chances = [term("P", [f"model {k}"], q.setting.data, times(c, h)) for k, c, h in zip((1, 2), (odds, ONE), heads)]
    chain = q.chain(over(*chances)).equals(times(odds, factor), Rule("prior odds times Bayes factor"))
    return Answer(q.conclude(chain.tidy(mul(odds, value))))


def _require_rivals(first: Setting, second: Setting) -> None:
    data = [
        {(v.name.name, v.span.discrete, v.span.atoms, *[p[1:] for p in v.plates]) for v in s.joint.data}
        for s in (first, second)
    ]
    if data[0] != data[1]:
        raise ModelError("the two models must be of the same data, under the same names and ranges")
    if first.unknowns & set(second.joint.constants) or second.unknowns & set(first.joint.constants):
        raise ModelError("a symbol is an unknown of one model and a constant of the other; give them two names")
    if improper := [v.symbol for s in (first, second) for v in s.joint.variables if v.improper]:
        reason = "the prior of {} is improper, so its arbitrary constant would multiply the answer"
        refuse("the Bayes factor does not exist: " + reason, improper[0])


def _by_definition(setting: Setting, support: list[Relation]) -> Expr:
    inside = [every_plate(setting.ranges).used_by(r.expr).bind(sp.Product, holds([r])) for r in support]
    return times(*inside, *[part.written(setting, exact=True).integral() for part in parts(setting.joint)])


def _evidence(q: Question, k: int, setting: Setting) -> Factor:
    """One model's marginal, under numbered headings."""
    own, stuck = Draft(setting), None
    state_model(own)
    try:
        found = own.run(evidence, k)
    except Stuck as error:
        stuck = Stuck(own.salvage(error))
    q.items += [Heading(f"{item.title} {k}") if isinstance(item, Heading) else item for item in own.items]
    q.setting = q.setting.beside(own.setting)
    if stuck:
        raise stuck
    return found

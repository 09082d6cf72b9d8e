"""Bayes factors and posterior odds."""

from __future__ import annotations

from typing import Any

from symbayes.algebra.build import ONE, div, mul
from symbayes.algebra.facts import Relation
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.questions.bayes import parts, together
from symbayes.questions.marginal import evidence
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import over, term, times
from symbayes.steps.step import Heading


def bayes_factor(work: Work, other: Joint, prior_odds: Any) -> Answer:
    """The evidence for this model over that for the other, times the prior odds if they are given."""
    works = [work, Work(other, "", False)]
    shapes = [sorted((v.name.name, v.span.discrete, str(v.plate and v.plate[1:])) for v in w.joint.data) for w in works]
    if shapes[0] != shapes[1]:
        raise ModelError("the two models must be of the same data, under the same names and ranges")
    if work.unknowns & set(other.constants) or works[1].unknowns & set(work.joint.constants):
        raise ModelError("a symbol is an unknown of one model and a constant of the other; give them two names")
    values, heads, items = [], [], []
    for k, w in enumerate(works, 1):
        if improper := [v.symbol for v in w.joint.variables if v.improper]:
            work.refuse(
                "the Bayes factor does not exist: the prior of {} is improper, so its arbitrary constant would multiply the answer",
                improper[0],
            )
        try:
            values.append(evidence(w))
        except Stuck:
            ratio = over(*[together([part.meaning(True) for part in parts(each)]).integral() for each in works])
            odds = ONE if prior_odds is None else work.take(prior_odds)
            work.numerically, work.simpler = Answer(times(odds, ratio), numerical=True), lambda: None
            work.facts, work.stated = (
                work.facts.given(other.facts.relations, other.facts.integers),
                [*work.stated, *other.stated],
            )
            work.ranges |= other.ranges
            raise
        heads.append(term("marginal", w.data, (), values[-1].formula, below=k))
        items += [Heading(f"{item.title} {k}") if isinstance(item, Heading) else item for item in w.items]
    second = works[1]
    work.items, work.facts = items, work.facts.given(second.facts.relations, second.facts.integers)
    work.stated, work.conditions = [*work.stated, *second.stated], [*work.conditions, *second.conditions]
    work.tried_where, work.unknowns = [*work.tried_where, *second.tried_where], work.unknowns | second.unknowns
    work.extra += [s for s in second.space().symbols if s not in work.space().symbols]
    work.ranges |= other.ranges
    work.symbols.theirs = other.symbols.theirs | work.symbols.theirs
    work.numerically, work.simpler = None, lambda: None
    work.heading("Bayes factor")
    work.observe(r for v in values for r in v.support)
    factor = term("B", (), (), over(*heads), below=12)
    chain = (
        work.chain(factor)
        .equals(over(*heads), "ratio of the marginals")
        .equals(over(*[v.formula for v in values]), "insert")
    )
    value = chain.conclude(chain.tidy(div(values[0].formula, values[1].formula)))
    if prior_odds is None:
        return Answer(value)
    odds = work.take(prior_odds)
    if work.facts.decide(Relation(odds)) is False:
        raise ModelError(f"the prior odds must be positive, not {prior_odds}")
    work.heading("Posterior odds")
    work.assume([Relation(odds)], "Take {}.")
    chances = [term("P", [f"model {k}"], work.data, times(c, head)) for k, c, head in zip((1, 2), (odds, ONE), heads)]
    chain = work.chain(over(*chances)).equals(times(odds, factor), "prior odds times Bayes factor")
    return Answer(chain.conclude(chain.tidy(mul(odds, value))))

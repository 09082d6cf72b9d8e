"""Posterior means and variances."""

from __future__ import annotations

from symbayes.algebra.matrices import affine, shape
from symbayes.algebra.nodes import Expr
from symbayes.derivation.answer import Answer
from symbayes.distributions.family import Summary
from symbayes.errors import ModelError
from symbayes.probability.condition import under_posterior
from symbayes.probability.draft import Draft
from symbayes.probability.measure import Measure
from symbayes.probability.moments import moment, moment_term
from symbayes.questions.asking import Question
from symbayes.questions.statement import state_model


def posterior_moment(q: Question, summary: Summary, g: Expr) -> Answer:
    wanted = q.setting.unknowns_in(g)
    if shape(g) and not (len(wanted) == 1 and shape(wanted[0]) and affine(g, wanted[0])):
        raise ModelError(f"the {summary} of a vector is that of one unknown, or of a constant matrix times it")
    state_model(q)
    if not shape(g):
        q.define_by(wanted, lambda joint: Answer(moment_term(joint, summary, g)))

    def use(draft: Draft, found: Measure) -> Expr:
        draft.heading(f"Posterior {summary}")
        return draft.conclude(draft.run(moment, found, summary, g))

    return Answer(q.run(under_posterior, wanted, use))

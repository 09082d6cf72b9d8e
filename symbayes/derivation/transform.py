"""A finished density, carried to another variable."""

from __future__ import annotations

from dataclasses import replace

from symbayes.algebra.constants import ONE
from symbayes.algebra.nodes import Expr
from symbayes.algebra.trees import free
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.requirements import where_real
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.push import push_forward
from symbayes.render.terminal import words
from symbayes.steps.display import Label, Role
from symbayes.steps.step import say


@operation
def transformed(draft: Draft, answer: Answer, g: Expr, u: Expr, label: Label = Label(Role.PRIOR)) -> Answer:
    t = answer.variables[0] if len(answer.variables) == 1 and not answer.numerical else ONE
    if not t.is_Symbol or draft.facts.is_integer(t) or answer.atoms:
        raise ModelError("only a density of one continuous variable can be carried to another")
    measure = answer.measure(draft.facts, label)
    inside = draft.facts.without(lambda r: t in free(r.expr)).given((*answer.support, *measure.spans[0].constraints))
    if unmet := [r for r in where_real(g) if t in free(r.expr) and not inside.decide(r)]:
        raise ModelError(words(say("{} is real only where {}, and the density has {}", g, unmet[0], *measure.spans)))
    try:
        found = Answer.of(draft.run(push_forward, measure, g, u))
    except Stuck:
        raise ModelError(
            words(say("{} is not known to be a monotone function of {} for {}", g, t, *measure.spans))
        ) from None
    return replace(found, improper=answer.improper, leaks=answer.leaks)

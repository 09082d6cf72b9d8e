"""The marginal density of the data."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from symbayes.algebra.build import depends, mul
from symbayes.algebra.facts import Relation
from symbayes.algebra.nodes import Expr
from symbayes.calculus.eliminate import eliminate
from symbayes.derivation.answer import Answer
from symbayes.questions.bayes import Part, parts, reduced
from symbayes.questions.likelihood import integrate_out, run, state_constant
from symbayes.questions.statement import state_model
from symbayes.questions.work import Work
from symbayes.steps.shown import term, times, total


def marginal(work: Work) -> Answer:
    work.need_unknowns()
    return evidence(work)


def evidence(work: Work) -> Answer:
    """The marginal; for a model with no unknown, the density of the data."""
    state_model(work)
    found, work.given_data = parts(work), False
    improper = any(v.improper for v in work.joint.variables)
    heads = [term("marginal", (m := part.meaning(True)).data, (), m.integral()) for part in found]
    support = tuple(r for v in work.joint.data for r in v.constraints if not depends(r.expr, work.unknowns))
    support += tuple(r for v in work.joint.data for r in v.totals if not depends(r.expr, work.unknowns))
    work.numerically = Answer(times(*heads), work.data, support, numerical=True, improper=improper)
    work.simpler = partial(_with_less_to_do, work.copy(), work, work.numerically)
    values, limits = zip(*[_of_part(work, part, head) for part, head in zip(found, heads)])
    if len(found) > 1:
        work.heading("Marginal")
        chain = work.chain(term("marginal", work.data, (), times(*heads))).equals(times(*heads), "independence")
        chain.equals(times(*values), "insert")
    else:
        chain = work.last_chain
    value = chain.conclude(mul(*values))
    if improper:
        work.aside("The prior is improper, so the constant factor of this marginal is arbitrary.")
    return Answer(value, work.data, (*support, *[r for group in limits for r in group]), improper=improper)


def _with_less_to_do(before: Work, work: Work, answer: Answer) -> Answer | None:
    meaning = reduced(before, parts(before), (), work, exact=True)
    return replace(answer, formula=meaning.integral()) if meaning else None


def _of_part(work: Work, part: Part, head: Expr) -> tuple[Expr, list[Relation]]:
    for v in part.priors:
        state_constant(work, v, always=True)
    factors, constraints = part.factors(True)
    product, meaning = mul(*factors), part.meaning(True)
    stages = eliminate(product, constraints, [part.order(part.priors)], work.facts, work.name)
    run(work, stages, "the marginal is infinite")
    work.heading("Marginal")
    if not stages:
        work.last_chain = work.chain(head).equals(product, "no unknown is left")
    left, previous = [v.symbol for v in part.priors], meaning.density
    for stage in stages:
        t, problem = stage.problem.t, stage.problem
        left.remove(t)
        work.say("Sum over {}." if problem.discrete else "Integrate {} out.", t)
        gone = [v.symbol for v in part.priors if v.symbol not in left]
        first = total(previous, t, problem.lo, problem.hi, problem.discrete)
        line = (
            head
            if not left
            else term("marginal", (*meaning.data, *left), (), meaning.integral(gone) if len(gone) < 3 else first)
        )
        product, constraints = integrate_out(work, line, first, stage, "total probability"), list(stage.constraints)
        previous = term("marginal", (*meaning.data, *left), (), product)
    return product, [r for r in constraints if not depends(r.expr, work.unknowns)]

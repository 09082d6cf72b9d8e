"""Integrating variables out."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial

from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Indicator, Kind
from symbayes.algebra.tidy import tidy, with_short_exponent
from symbayes.algebra.trees import depends, names
from symbayes.calculus.eliminate import Stage, eliminate, span_of, stage_for
from symbayes.calculus.problem import Problem, unnamed
from symbayes.numeric.existence import is_finite
from symbayes.numeric.integrands import is_slow
from symbayes.probability.draft import Draft, Stuck, operation, refuse
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.naming import Naming, updated_names
from symbayes.probability.parts import indicators
from symbayes.probability.setting import Setting
from symbayes.steps.display import Label, Term, in_front, times
from symbayes.steps.outcome import Diverges, Solved
from symbayes.steps.rules import INSERT_DENSITIES, TOTAL_PROBABILITY
from symbayes.steps.step import Rule, say


@operation
def marginalise(draft: Draft, measure: Measure, label: Label, infinite: str, naming: Naming = updated_names) -> Factor:
    """The measure's total, under this label. `infinite` says what it means if that diverges."""
    head, left = Term(label, measure.integral(), Kind.TERM), measure.variables
    others = list(draft.unknowns.difference(left))
    stages = eliminate(
        measure.formula,
        measure.constraints,
        [measure.order()],
        draft.facts,
        partial(naming, draft.setting),
        others,
        atoms=measure.atoms,
    )
    require_finite(draft.setting, stages, infinite)
    found = Factor(measure.name, measure.formula, measure.constraints)
    if not stages:
        found = replace(
            found, formula=tidy(found.formula, draft.facts) if measure.limits is not None else found.formula
        )
        chain = (
            draft.chain(head).starts(found.name, Rule("substitute"))
            if measure.limits is not None
            else draft.chain(head)
        )
        chain.equals(found.formula, INSERT_DENSITIES if measure.limits is not None else Rule("no unknown is left"))
    for stage in stages:
        t, problem = stage.problem.t, stage.problem
        left.remove(t)
        gone = [s for s in measure.variables if s not in left]
        spelled_out = measure.limits is not None and problem.f.has(Indicator)
        first = problem.shown(times(stage.outside, problem.f) if spelled_out else found.name)
        line = head.denoting(measure.integral(gone) if len(gone) < 3 else first, args=(*label.args, *left))
        announce(draft, problem)
        value = integrate_out(draft, line if left else head, first, stage, TOTAL_PROBABILITY)
        found = Factor(line.denoting(value), value, stage.constraints)
    return Factor(head, found.formula, found.constraints)


def announce(draft: Draft, problem: Problem) -> None:
    draft.say("Sum over {}." if problem.discrete else "Integrate {} out.", problem.t)


def require_finite(setting: Setting, stages: Sequence[Stage], infinite: str) -> None:
    if stages and isinstance(outcome := stages[-1].outcome, Diverges):
        problem = stages[-1].problem
        if setting.check and is_finite(problem.but(atoms={}).shown(), setting.space):
            raise stuck_at(stages[-1])  # the numbers contradict the reason, so nothing is claimed
        refuse(f"{infinite}: the {problem.noun} over {{}} diverges, for {{}}", problem.t, outcome.reason)


def stuck_at(stage: Stage) -> Stuck:
    return Stuck(say("{}", stage.problem.shown()))


def integrate_out(draft: Draft, head: Expr, first: Expr, stage: Stage, rule: Rule) -> Expr:
    """The lines from `head`, which is `first`, to the value of a stage."""
    solved = stage.outcome if isinstance(stage.outcome, Solved) else Solved(ONE, ())
    draft.recall(*solved.statements())
    chain, inserted = (
        draft.chain(head).starts(first, rule),
        times(stage.outside, stage.problem.shown(with_short_exponent(stage.problem.f))),
    )
    if solved.links and solved.links[0].rule.routine and set(names(solved.links[0].formula)) <= set(names(inserted)):
        inserted = in_front(stage.outside, solved.links[0].formula)  # that is not worth a line of its own
    if not (stage.problem.f.has(Indicator) and (stage.problem.discrete or solved.links)):
        chain.equals(inserted, INSERT_DENSITIES)
    draft.change(tried_where=draft.setting.tried_where + stage.constraints)
    if solved is not stage.outcome:
        raise stuck_at(stage)
    value = chain.follow(solved, stage.outside).tidy(stage.product, draft.facts.given(solved.conditions))
    draft.assume(solved.conditions)
    return value


@operation
def partly_integrated(draft: Draft, measure: Measure, wanted: Container[Expr]) -> Measure:
    """For quadrature, with no steps: as many unwanted variables as it takes are integrated out by formula."""
    product, constraints, left = measure.formula, measure.constraints, measure.variables
    for t in 2 * [t for t in measure.order() if t not in wanted]:
        if t in left and t not in measure.atoms and (len(left) > 2 or shape(t)):
            others = [s for s in left if s != t]
            step = stage_for(product, constraints, t, draft.facts, unnamed, others, False)
            if isinstance(step.outcome, Solved) and not is_slow(step.product):
                draft.assume(step.outcome.conditions)
                product, constraints, left = step.product, step.constraints, others
    gone = [t for t in measure.variables if t not in left]
    own = [r for s in measure.spans if s.variable in left for r in s.constraints if not depends(r.expr, gone)]
    spans = [
        span_of(t, [r for r in own if not depends(r.expr, left[k + 1 :])], draft.facts)._replace(
            atoms=measure.atoms.get(t, ())
        )
        for k, t in enumerate(left)
    ]
    density = times(product, *indicators(r for r in constraints if r not in own))
    return Measure((Factor(density, density),), tuple(spans), measure.given)

"""The distribution of a function of the variables, by a change of variable."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import mul
from symbayes.algebra.constants import MINUS_ONE, ONE
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Facts
from symbayes.algebra.invert import invert
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import linear
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import reduce_relation, tidy
from symbayes.algebra.trees import free, node
from symbayes.calculus.eliminate import span_of
from symbayes.calculus.moves import change_variable
from symbayes.calculus.problem import Problem
from symbayes.probability.condition import kernel_of, normalise
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.naming import updated_names
from symbayes.probability.parts import indicators
from symbayes.probability.recognise import recognise
from symbayes.steps.display import at, slope, term, times
from symbayes.steps.step import Pair, Rule, say


class Change(NamedTuple):
    """The variable of `density` is replaced by the new one, in terms of which it is `inverse`."""

    density: Factor
    inverse: Expr
    jacobian: Expr
    image: Problem | None  # where there is one continuous variable: its density and its range in the new one


def change_of_variable(measure: Measure, g: Expr, u: Expr, facts: Facts) -> Change:
    """For the first variable in which `g` is monotone."""
    for density in measure.factors:
        t, lo, hi, discrete = density.span
        alone = len(measure.spans) == 1 and not discrete
        if alone:
            facts = facts.without(lambda r, t=t: t in free(r.expr) and r not in measure.constraints)  # type: ignore[misc]
        problem = Problem(density.formula, t, lo, hi, facts)
        inverse = invert(g, t, u, problem.inside if alone else facts) if t in free(g) else None
        if inverse is None or inverse.rising is None or (discrete and not _is_shift(g, t, facts)):
            continue
        image = change_variable(problem, g, u) if alone else None
        if alone and image is None:
            raise Stuck(say("the range of {}", g))
        slope = ONE if discrete else mul(ONE if inverse.rising else MINUS_ONE, diff(inverse.value, u))
        return Change(density, inverse.value, tidy(slope, image.inside) if image else slope, image)
    raise Stuck(say("the distribution of {}, which is not monotone in any unknown", g))


def _is_shift(g: Expr, t: Expr, facts: Facts) -> bool:
    return (line := linear(g, t)) is not None and abs(line[0]) == 1 and facts.is_integer(g)


@operation
def push_forward(draft: Draft, measure: Measure, g: Expr, u: Expr) -> Measure:
    """The distribution of u = g. The measure is a product of densities."""
    change = change_of_variable(measure, g, u, draft.facts)
    t, discrete = change.density.span.variable, change.density.span.discrete
    signs = [Relation(mul(side, u)) for side in (ONE, MINUS_ONE) if draft.facts.positive(mul(side, g))]
    draft.know(signs, [u] if discrete else [], new=[u])
    moved = (
        reduce_relation(r.map({t: change.inverse}), draft.facts) if t in free(r.expr) else r
        for r in measure.constraints
    )
    constraints = change.image.span.constraints if change.image else (*[r for r in moved if free(r.expr)], *signs)
    draft.know(constraints)
    draft.change(unknowns=draft.unknowns | {u})
    draft.heading("Change of variable")
    draft.aside("Put {}, so that {}.", Pair(u, "=", g), Pair(t, "=", change.inverse))
    stretch = ONE if discrete else node(sp.Abs, slope(term(t.name, (), (), change.inverse), u))
    if (jacobian := tidy(change.jacobian, draft.facts)) is not ONE:
        draft.say("The Jacobian is")
        draft.chain(stretch).equals(jacobian)
    rule = Rule("substitute" if jacobian is ONE else "substitute, times the Jacobian")
    if image := change.image:  # with one variable the Jacobian keeps the total, and nothing has to be integrated
        head = term(measure.role, [u], measure.given, times(at(measure.formula, {t: change.inverse}), stretch))
        formula = tidy(
            mul(ONE if change.density.proportional else image.form.constant, image.form.kernel), image.inside
        )
        found = replace(
            change.density, name=head, formula=formula, constraints=constraints, spans=(image.span,), law=None
        )
        return Measure((draft.run(recognise, found, rule),), found.spans, measure.given, role=measure.role)
    inside = indicators(r for r in measure.constraints if t in free(r.expr))
    name = times(at(times(*[f.formula for f in measure.factors], *inside), {t: change.inverse}), jacobian)
    spans = span_of(u, signs, draft.facts), *[span for span in measure.spans if span.variable != t]
    joint = Measure((Factor(name, name, constraints),), spans, measure.given)
    others = [f.span.variable for f in measure.factors if f is not change.density]
    kernel = kernel_of(mul(subs(measure.formula, {t: change.inverse}), jacobian), [u, *others], draft.facts)
    chain = draft.chain(joint.density([u, *others], normalise=False)).proportional([u, *others], kernel, rule)
    return normalise(chain, joint, kernel, [others, [u]], [u], updated_names)

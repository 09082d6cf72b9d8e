"""The probability of an event, and a distribution given an event or an equation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, call, div, mul, neg, power, separate, sub
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.facts import Facts, cases, essential
from symbayes.algebra.nodes import Expr, Holds, Indicator
from symbayes.algebra.polynomial import expand_if_shorter, linear
from symbayes.algebra.relations import NONNEGATIVE, NONZERO, NULL, POSITIVE, Relation, between, holds, less
from symbayes.algebra.substitute import subs, unfold
from symbayes.algebra.tidy import tidy
from symbayes.algebra.trees import base_exponent, depends, factors, free, free_in, terms, walk
from symbayes.calculus.cases import Piece, as_cases, in_pieces, with_indicators
from symbayes.calculus.eliminate import span_of
from symbayes.errors import ModelError
from symbayes.probability.draft import Derived, Draft, Stuck, operation, refuse
from symbayes.probability.expect import expect
from symbayes.probability.levels import Branch, branches_of
from symbayes.probability.marginalise import marginalise
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.naming import as_they_are
from symbayes.probability.setting import Setting
from symbayes.steps.display import Label, Term, Times, over, term, times
from symbayes.steps.rules import OVER_THE_EVENT
from symbayes.steps.step import Pair, Rule, Span, Step, say


def _over_event(setting: Setting, measure: Measure, event: Iterable[Relation], head: Term) -> Derived[Factor]:
    return expect(
        setting, measure, Factor(ONE, ONE, tuple(event)), head, "the probability does not exist", OVER_THE_EVENT
    )


@operation
def chance(draft: Draft, measure: Measure, event: Sequence[Relation], head: Term) -> Expr:
    """A condition on the constants that the question brought is assumed; any other makes a case of its own."""
    derived = _over_event(draft.setting, measure, event, head)
    value, left = derived.value.formula, derived.value.constraints
    asked = draft.setting.asked.difference(draft.joint.constants)
    open_ends = [r for r in left if depends(r.expr, asked) and not depends(unfold(r.expr), draft.setting.data)]
    where = tuple(r for r in left if r not in open_ends)
    draft.keep_where(derived, where)
    draft.assume(open_ends)
    if where:
        draft.aside("This holds where {}; elsewhere the event cannot happen.", list(where))
        draft.chain(head).equals(value := cases([(value, where)], ZERO, draft.facts))
    return value


def as_inequalities(relations: Iterable[Relation], variables: list[Expr], facts: Facts) -> list[Relation]:
    return [part for r in relations for part in two_sided(facts, r, variables) or _inequalities(r)]


def two_sided(facts: Facts, relation: Relation, wanted: list[Expr]) -> list[Relation]:
    """|g| < c, or g² < c, as -c < g < c."""
    varying = [t for t in terms(relation.expr) if depends(t, wanted)]
    slope, statistic = separate(varying[0], wanted)
    even = statistic.is_Pow and statistic.args[1].is_even and statistic.args[1] > 0
    if len(varying) > 1 or relation.sign not in (POSITIVE, NONNEGATIVE) or not facts.positive(neg(slope)):
        return []
    if not (even or type(statistic) is sp.Abs) or facts.nonnegative(statistic.args[0]):
        return []
    reach = div(sub(relation.expr, varying[0]), neg(slope))
    reach = power(reach, div(ONE, statistic.args[1])) if even else reach
    return between(neg(reach), statistic.args[0], reach, relation.sign == POSITIVE)


def _inequalities(relation: Relation) -> list[Relation]:
    if relation.sign == NONZERO:
        raise ModelError("`!=` can only stand alone in a probability")
    both = [Relation(relation.expr, NONNEGATIVE), Relation(neg(relation.expr), NONNEGATIVE)]
    return both if relation.sign == NULL else [relation]


def on_level(
    measure: Measure, equation: Relation, expressions: Sequence[Expr], facts: Facts
) -> tuple[Measure, list[Expr]]:
    """The measure where the equation holds, not yet normalised, and the expressions there."""
    g = add(*[e for e in terms(equation.expr) if depends(e, measure.variables)])
    value = sub(g, equation.expr)
    y = value if value.is_Symbol or facts.is_integer(g) else sp.Dummy("y")
    branch, *others = branches_of(measure, g, y, facts, kept=free_in(expressions))
    if others or len(measure.spans) == 1:
        raise Stuck(say("the distribution given {}", equation))
    inverse, jacobian = (subs(e, {y: value}) for e in (branch.inverse, branch.jacobian))
    branch = Branch(branch.t, inverse, jacobian, tuple(r.map({y: value}) for r in branch.constraints))
    return branch.measure(measure, facts), [expand_if_shorter(subs(e, {branch.t: branch.inverse})) for e in expressions]


def restricted(
    measure: Measure, conditions: Sequence[Relation], expressions: Sequence[Expr], facts: Facts
) -> tuple[Measure, list[Expr]]:
    """As it is written, and not normalised."""
    events, given = [r for r in conditions if r.sign != NULL], measure.given
    if events:
        measure = Measure(
            (Factor(holds(events), ONE, tuple(as_inequalities(events, measure.variables, facts))), *measure.factors),
            measure.spans,
        )
    equations, expressions = [r.expr for r in conditions if r.sign == NULL], list(expressions)
    while equations:
        measure, both = on_level(measure, Relation(equations[0], NULL), [*expressions, *equations[1:]], facts)
        expressions, equations = both[: len(expressions)], both[len(expressions) :]
        measure = Measure((Factor(measure.integral(()), measure.formula, measure.constraints),), measure.spans)
    return replace(measure, given=(*given, *conditions)), expressions


@operation
def given_that(
    draft: Draft, measure: Measure, conditions: Sequence[Relation], expressions: Sequence[Expr]
) -> tuple[Measure, list[Expr]]:
    """The distribution given events and equations, and the expressions in the variables that are left."""
    if measure.atoms:
        raise Stuck(say("a distribution with a point mass, given {}", list(conditions)))
    draft.heading("The condition")
    joint, expressions = restricted(measure, conditions, expressions, draft.facts)
    if all(r.sign != NULL for r in conditions):
        head = term("P", [tuple(conditions)], measure.given, measure.average(holds(conditions)))
        found = draft.run(_over_event, measure, joint.factors[0].constraints, head)
    else:
        shown = times(
            *[f for f in (joint.name.args if type(joint.name) is Times else [joint.name]) if type(f) is not Holds]
        )
        joint = replace(joint, factors=(Factor(shown, joint.formula, joint.constraints),), limits=joint.constraints)
        draft.say("Solve {} for one variable, and total over the others.", list(conditions))
        found = draft.run(
            marginalise,
            joint,
            Label("P" if all(s.discrete for s in measure.spans) else measure.role, (tuple(conditions),), measure.given),
            "the condition has an infinite density",
            as_they_are,
        )
    if found.formula is ZERO or any(draft.facts.decide(r) is False for r in found.constraints):
        refuse("the condition {} is impossible", list(conditions))
    draft.require(found.constraints, "Take {}, so that the condition can be met.")
    draft.require(
        Relation(base)
        for base, k in map(base_exponent, factors(found.formula))
        if not draft.facts.positive(power(base, k)) and draft.facts.nonnegative(base)
    )
    variables = joint.order()
    constraints = tuple(r for r in joint.constraints if depends(r.expr, variables))
    spans = tuple(
        span_of(t, [r for r in constraints if not depends(r.expr, variables[:k])], draft.facts)
        for k, t in enumerate(variables)
    )
    name = term(measure.role, variables[::-1], joint.given, over(joint.integral(()), found.name))
    draft.know(constraints)
    formula = tidy(div(joint.formula, found.formula), draft.facts)
    own = [
        r for r in essential(constraints, draft.facts.integers) if r not in measure.constraints or len(variables) > 1
    ]
    draft.say("{}the conditional distribution is", say("For {}, ", own) if own else "Hence ")
    draft.chain(name).equals(formula)
    density = Factor(name, formula, constraints, spans)
    return Measure.of([density], joint.given, role=measure.role), expressions


@operation
def chance_below(draft: Draft, found: Measure, c: Expr, shown: Expr | None = None) -> Factor:
    """The distribution function at `c`, a new symbol in the support. The variable may be `shown` as what it stands for."""
    (span,) = found.spans
    draft.know(span._replace(variable=c).constraints, [c] * span.discrete, new=[c])
    event = less(span.variable, c, False)
    head = found.averaged("P", [Pair(span.variable if shown is None else shown, "≤", c)], holds([event]))
    if (known := found.factors[0].below) and known[0] == found.formula:
        draft.chain(head).equals(value := subs(known[1], {span.variable: c}), Rule("as above"))
        return Factor(head, value)
    if len(stretches := _stretches(found.factors[0], draft.facts)) == 1:
        return draft.run(_over_event, found, [event], head)
    parts = []
    for lo, hi, _ in stretches:
        where = tuple(between(lo, c, hi))
        draft.say("For {},", Span(c, lo, hi, False))
        below = _over_event(draft.setting.where(where), found, [event], head)
        parts.append(Piece(lo, hi, draft.keep_where(below, where).formula))
    away = tuple(Relation(sub(c, piece.lo), NONZERO) for piece in parts[1:])
    draft.items.append(Step(head, value := as_cases(parts, c), Rule("case by case"), where=away))
    return Factor(head, value)


def _stretches(density: Factor, facts: Facts) -> list[Piece]:
    """Between the points at which a density changes its form or has a pole."""
    span, f = density.span, with_indicators(density.formula)
    poles = [
        e.args[0]
        for e in walk(f)
        if e.is_Pow
        and linear(e.args[0], span.variable)
        and span.variable in free(e.args[0])
        and not facts.positive(e.args[1])
    ]
    marked = add(f, *[mul(sp.Dummy(), call(Indicator, e)) for e in poles])
    return not (span.discrete or span.atoms) and in_pieces(marked, span, facts) or [Piece(span.lo, span.hi, f)]

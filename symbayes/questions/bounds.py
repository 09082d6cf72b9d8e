"""What the likelihood says of estimators and tests: the Cramér-Rao bound, the delta method and likelihood ratios."""

from __future__ import annotations

import sympy as sp

from symbayes.algebra.build import div, exp, neg, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import cases
from symbayes.algebra.invert import invert
from symbayes.algebra.matrices import determinant, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import expand
from symbayes.algebra.relations import NONNEGATIVE, NONZERO, NULL, Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import shortest, tidy, with_factored_exponent
from symbayes.algebra.trees import base_exponent, depends, factors, free, node
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import Normal
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.draft import Stuck, refuse
from symbayes.questions.asking import Question
from symbayes.questions.estimate import at_the_top, maximum
from symbayes.questions.estimators import read_target
from symbayes.questions.information import Matrix, information, information_as_written
from symbayes.questions.objective import Objective, log_likelihood
from symbayes.questions.statement import state_model
from symbayes.steps.display import Role, at, over, plus, term, times
from symbayes.steps.rules import DEFINITION, DIFFERENTIATE, INSERT
from symbayes.steps.step import Definition, Law, Pair, Stated, Step, say


def cramer_rao(q: Question, variables: list[Expr], of: Formula) -> Answer:
    g = read_target(q, of)
    q.pose("Find the Cramér-Rao bound on the variance of an unbiased estimator of {}.", g)
    return Answer(
        q.conclude(
            _bound(q, variables, g, "Cramér-Rao bound", "The variance of an unbiased estimator of {} is at least")
        )
    )


def delta_method(q: Question, variables: list[Expr], of: Formula, name: Formula) -> Answer:
    g = read_target(q, of)
    u = q.variable_named(name, g)
    q.pose("By the delta method, find the large-sample distribution of the maximum likelihood estimate of {}.", g)
    try:
        variance = _bound(
            q,
            variables,
            g,
            "Delta method",
            "In a large sample, the maximum likelihood estimate of {} is nearly normal and unbiased. Its variance is about",
        )
    finally:
        q.define(None)
    q.assume(Relation(base, NONZERO) for base, k in map(base_exponent, factors(variance)) if k.is_Number and k > 0)
    law = Normal(g, var=variance)
    q.show(u, sp.Symbol(f"{g}_hat" if type(g) is sp.Symbol else "g_hat"))
    q.aside("So the estimate {} has, approximately, the distribution", u)
    density = term(Role.LIKELIHOOD, [u], variables, law.density(u))
    q.items.append(Stated(density, density.value, final=True, law=Law(u, tuple(variables), law)))
    return Answer(law.density(u), (u,), (), law)


def _bound(q: Question, variables: list[Expr], g: Expr, title: str, opening: str) -> Expr:
    """The gradient of `g`, on both sides of the inverse information."""
    state_model(q)
    q.require_real(g)
    slopes = [shortest(diff(g, t), q.facts) for t in variables]
    q.define(Answer(_quadratic_form(slopes, information_as_written(q.setting, variables))))
    known, rows = q.run(information, variables)
    if (below := tidy(determinant(rows), q.facts)) is ZERO:
        refuse("there is no bound, for the data cannot tell {} apart", variables)
    q.heading(title)
    head = term("B", variables, (), _quadratic_form(slopes, information_as_written(q.setting, variables)))
    own = term("g", variables, (), g)
    if g in variables and len(variables) == 1:
        q.aside(f"{opening} {{}}, one over the information.", g, head)
    else:
        how = (
            "is the square of the derivative over the information"
            if len(variables) == 1
            else "is the quadratic form of the gradient in the inverse information"
        )
        q.aside(f"{opening} {{}}, which {how}.", Pair(own, "=", g), head)
        for t, value in zip(variables, slopes):
            q.chain(Objective(own, g, variables).derivative(t)).equals(value, DIFFERENTIATE)
    q.assume(Relation(base, NONZERO) for base, k in map(base_exponent, factors(below)) if k.is_Number and k > 0)
    value = _quadratic_form(slopes, rows)
    chain = q.chain(head)
    if len(variables) == 1:
        derivative = Objective(own, g, variables).derivative(*variables)
        chain.starts(over(ONE if g in variables else node(sp.Pow, derivative, TWO), known), DEFINITION)
    return chain.tidy(value)


def _quadratic_form(v: list[Expr], rows: Matrix) -> Expr:
    """vᵀA⁻¹v, from the determinant of A with v as its border."""
    bordered = [*[[*row, e] for row, e in zip(rows, v)], [*v, ZERO]]
    return neg(div(determinant(bordered), determinant(rows)))


def likelihood_ratio(q: Question, variables: list[Expr], hypothesis: Formula) -> Answer:
    stated = q.read_condition(hypothesis)
    if any(map(shape, variables)) or not all(depends(r.expr, variables) and r.sign != NONZERO for r in stated):
        raise ModelError(
            f"a hypothesis is an equation or an inequality in {', '.join(map(str, variables))}, which are numbers"
        )
    state_model(q)
    q.pose("Find the likelihood ratio statistic for the hypothesis {}.", stated)
    q.change(stated=tuple(r for r in q.setting.stated if not depends(r.expr, variables)))
    whole = q.run(log_likelihood, variables)
    best = q.run(maximum, whole, False, "")
    values, limits = _fixed_by(q, stated, variables)
    q.heading("Null hypothesis")
    if limits and any(depends(r.expr, q.setting.data) for r in whole.constraints):
        raise Stuck(say("the maximum where {}, since the data bound the parameters too", limits))
    constraints = [r.map(values) for r in (*whole.constraints, *limits)]
    rest = [t for t in variables if t not in values]
    q.require([r for r in constraints if not depends(r.expr, [*rest, *q.setting.data])], "Take {}.")
    possible = [
        Relation(r.expr, r.sign | NULL)
        for r in constraints
        if depends(r.expr, q.setting.data) and not depends(r.expr, rest)
    ]
    head = whole.head.denoting(at(whole.head, values), args=tuple(rest), below="0")
    q.aside("Under the hypothesis {}, the log-likelihood is", stated)
    formula = subs(whole.formula, values)
    q.items.append(Step(head, formula, where=tuple(possible)))
    null = (
        q.run(maximum, Objective(head, formula, rest, [r for r in constraints if depends(r.expr, rest)]), False, "_0")
        if rest
        else {}
    )
    q.heading("Likelihood ratio")
    top, bottom = (at_the_top(e, estimates, q.facts) for e, estimates in ((formula, null), (whole.formula, best)))
    peaks = (
        head.denoting(at(head, dict(null)), args=tuple(null.values())),
        whole.head.denoting(at(whole.head, dict(best)), args=tuple(best.values())),
    )
    gap = node(sp.exp, plus(peaks[0], times(MINUS_ONE, peaks[1])))
    ratio, value = (
        term("Lambda", (), (), gap),
        with_factored_exponent(tidy(exp(expand(sub(top, bottom))), q.facts), q.facts),
    )
    q.say("At the estimates," if null else "At the estimate,")
    q.items += [Step(peak, e, where=tuple(possible)) for peak, e in zip(peaks, (top, bottom)) if peak.label.args]
    q.aside("The ratio of the largest likelihood under the hypothesis to the largest of all is")
    q.items += [Definition(ratio, gap), Step(gap, value, INSERT, continues=True, where=tuple(possible))]
    if unsure := [r for r in possible if not q.facts.decide(r)]:
        q.aside("This holds where {}; elsewhere the data are impossible under the hypothesis.", unsure)
        q.items.append(Definition(ratio, value := cases([(value, unsure)], ZERO, q.facts)))
    q.mark_result()
    return Answer(value)


def _fixed_by(q: Question, stated: list[Relation], variables: list[Expr]) -> tuple[dict[Expr, Expr], list[Relation]]:
    """Each equation fixes one parameter. The inequalities are left, with their ends."""
    values: dict[Expr, Expr] = {}
    for e in (subs(r.expr, values) for r in stated if r.sign == NULL):
        solved = ((t, invert(e, t, ZERO, q.facts)) for t in reversed(variables) if t in free(e))
        t, found = next(((t, found) for t, found in solved if found), (None, None))
        if t is None or found is None:
            raise Stuck(say("the parameters for which {}", Relation(e, NULL)))
        q.require(found.needs, "Take {}.")
        values = {s: subs(value, {t: found.value}) for s, value in values.items()} | {t: found.value}
    return values, [Relation(r.expr, NONNEGATIVE) for r in stated if r.sign != NULL]

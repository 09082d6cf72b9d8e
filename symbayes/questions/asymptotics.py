"""The log-likelihood to second order, and the normal approximation to the posterior."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement

import sympy as sp

from symbayes.algebra.build import (
    HALF,
    MINUS_ONE,
    ONE,
    TWO,
    ZERO,
    add,
    depends,
    div,
    exp,
    mul,
    neg,
    power,
    size,
    sqrt,
    sub,
    subs,
    terms,
    unfold,
)
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Relation
from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.tidy import tidy
from symbayes.calculus.problem import Diverges, undecided
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import Normal
from symbayes.questions.estimate import Objective, estimates, log_likelihood, log_posterior
from symbayes.questions.information import Matrix, defined_information, determinant, information, shown, symmetric
from symbayes.questions.statement import state_model
from symbayes.questions.work import Work, scalars_only
from symbayes.steps.shown import Term, at, plus, slope, term, times
from symbayes.steps.step import Approximation, Distributed, Law


def _inserted(work: Work, e: Expr, best: dict[Expr, Name]) -> Expr:
    """`e` at the estimates, written out where that is short."""
    named = subs(e, dict(best))
    opened = unfold(named, ("estimate",))
    if size(opened) > 90:
        return named
    return min(
        (tidy(add(*[tidy(t, work.facts) for t in terms(opened)]), work.facts), named),
        key=lambda e: size(e) + 6 * (e is named),
    )


def _at_best(objective: Objective, best: dict[Expr, Name], *by: Expr) -> Expr:
    label = objective.head.label._replace(args=tuple(best.values()))
    if by and len(best) > 1:
        return at(slope(objective.head, *by), dict(best))
    return Term(label._replace(primes=len(by)), at(slope(objective.head, *by), dict(best)), "term")


def _curvature(work: Work, objective: Objective, best: dict[Expr, Name]) -> dict[tuple[Expr, Expr], Expr]:
    found = {}
    for s, t in combinations_with_replacement(best, 2):
        second = diff(diff(objective.formula, s), t)
        found[s, t] = _inserted(work, second, best)
        chain = work.chain(_at_best(objective, best, s, t)).equals(subs(second, dict(best)), "the second derivative")
        chain.equals(found[s, t], "insert {}", list(best.values()))
    return found


def _quadratic(entries: dict[tuple[Expr, Expr], Expr], best: Mapping[Expr, Expr]) -> list[tuple[Expr, Expr]]:
    """The terms of ½ (θ - θ̂)ᵀ H (θ - θ̂), each as an entry of H and what multiplies it."""
    return [
        (h, mul(HALF if s == t else ONE, sub(s, best[s]), sub(t, best[t])))
        for (s, t), h in entries.items()
        if h is not ZERO
    ]


def _estimated(
    work: Work, variables: list[Expr], centre: str, answer: Callable[[Expr, dict[Expr, Expr]], Answer]
) -> tuple[Objective, dict[Expr, Name]]:
    """The interior maximum. Whether or not it has a formula, the question is then defined as `answer` at it."""
    try:
        objective = log_posterior(work, variables) if centre == "map" else log_likelihood(work, variables)
        return objective, estimates(work, objective, interior=True, below="_MAP" * (centre == "map"))
    finally:
        search = work.numerically and work.numerically.formula
        best = {t: sp.Dummy(f"{t}_hat") for t in variables}
        work.numerically, work.simpler = None, lambda: None
        if search and not any(map(work.facts.is_integer, variables)):
            work.numerically = replace(
                answer(search.objective, best), numerical=True, at=(search, tuple(best.values()))
            )


def _taylor(objective: Expr, best: dict[Expr, Expr]) -> Answer:
    curvature = {pair: at(slope(objective, *pair), best) for pair in combinations_with_replacement(best, 2)}
    return Answer(plus(at(objective, best), *[times(h, e) for h, e in _quadratic(curvature, best)]))


def _laplace(work: Work, information_kind: str, objective: Expr, best: dict[Expr, Expr]) -> Answer:
    variables = list(best)
    if information_kind == "expected":
        rows = defined_information(work, variables)[1]
    else:
        rows = [[times(MINUS_ONE, slope(objective, s, t)) for t in variables] for s in variables]
    rows = [[at(e, best) for e in row] for row in rows]
    return Answer(_normal(rows, determinant(rows), best), tuple(variables))


def expansion(work: Work, variables: list[Expr]) -> Answer:
    scalars_only(*variables)
    state_model(work)
    objective, best = _estimated(work, variables, "mle", _taylor)
    work.heading("Expansion")
    work.say("At the maximum the first derivative vanishes, and")
    top = add(*[_inserted(work, t, best) for t in terms(objective.formula)])
    work.chain(_at_best(objective, best)).equals(top, "insert {}", list(best.values()))
    curvature = _curvature(work, objective, best)
    work.say("Taylor's theorem, to second order, gives")
    named = _quadratic({pair: _at_best(objective, best, *pair) for pair in curvature}, best)
    first = plus(
        _at_best(objective, best),
        *[
            times(
                e.args[0] if e.is_Mul and e.args[0] is HALF else ONE,
                h,
                mul(TWO, e) if e.is_Mul and e.args[0] is HALF else e,
            )
            for h, e in named
        ],
    )
    work.items.append(Approximation(objective.head, first, centre=tuple(best.items())))
    quadratic = [mul(h, e) for h, e in _quadratic(curvature, best)]
    chain = work.chain(first)
    chain.started = True
    chain.equals(plus(_at_best(objective, best), *quadratic), "insert")
    work.mark_result()
    return Answer(add(top, *quadratic))


def normal_approximation(work: Work, variables: list[Expr], information_kind: str, centre: str) -> Answer:
    scalars_only(*variables)
    state_model(work)
    objective, best = _estimated(work, variables, centre, partial(_laplace, work, information_kind))
    if information_kind == "expected":
        head, rows = information(work, variables)
        work.heading("Normal approximation")
        rows = [[_inserted(work, e, best) for e in row] for row in rows]
        meaning = [[at(e, dict(best)) for e in row] for row in (head.value.args if len(best) > 1 else [[head]])]
        work.chain(Term(head.label._replace(args=tuple(best.values())), shown(meaning), "term")).equals(
            shown(rows), "insert {}", list(best.values())
        )
    else:
        work.heading("Normal approximation")
        work.say("The observed information is minus the curvature at the maximum.")
        rows = symmetric(variables, {pair: neg(h) for pair, h in _curvature(work, objective, best).items()})
        meaning = [[times(MINUS_ONE, _at_best(objective, best, s, t)) for t in variables] for s in variables]
    work.conditions = [r for r in work.conditions if not depends(r.expr, variables)]  # the normal has no range
    volume = tidy(determinant(rows), work.facts)
    needs = undecided([Relation(volume)], work.facts)
    if isinstance(needs, Diverges):
        work.refuse("there is no normal approximation: the information at the maximum is singular")
    work.assume(needs)
    if centre == "mle":
        work.say(
            "For a large sample, and a prior that is continuous and positive near the estimate, the posterior is close to the exponential of the log-likelihood's second-order expansion."
        )
    work.aside(
        "So the posterior is approximately normal, centred at the estimate, with the inverse of this information as its "
        + ("variance:" if len(best) == 1 else "covariance matrix:")
    )
    head = term("posterior", variables, work.data, _normal(meaning, determinant(meaning), best))
    if len(best) == 1:
        ((t, estimate),) = best.items()
        law = Normal(
            estimate.value if size(estimate.value) < 6 else estimate, var=tidy(div(ONE, rows[0][0]), work.facts)
        )
        work.items.append(Distributed(head, law.density(t), final=True, law=Law(t, work.data, law), approximate=True))
        return Answer(law.density(t), (t,), (), law)
    density = _normal(rows, volume, best)
    work.items.append(Distributed(head, density, final=True, approximate=True))
    return Answer(density, tuple(variables))


def _normal(precision: Matrix, volume: Expr, best: Mapping[Expr, Expr]) -> Expr:
    pairs = combinations_with_replacement(enumerate(best), 2)
    quadratic = _quadratic({(s, t): precision[j][k] for (j, s), (k, t) in pairs}, best)
    scale = power(mul(TWO, sp.pi), sp.Rational(-len(best), 2))
    return mul(scale, sqrt(volume), exp(neg(add(*[mul(h, e) for h, e in quadratic]))))

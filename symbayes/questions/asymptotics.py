"""The log-likelihood to second order, and the normal approximation to the posterior."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement

import sympy as sp

from symbayes.algebra.build import add, div, exp, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import HALF, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.differentiate import diff
from symbayes.algebra.invert import invert
from symbayes.algebra.matrices import determinant
from symbayes.algebra.nodes import Expr, Kind, Name
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs, swap, unfold
from symbayes.algebra.tidy import spread, tidy
from symbayes.algebra.trees import coefficient, depends, size, terms, walk
from symbayes.derivation.answer import Answer
from symbayes.distributions.scalar import Normal
from symbayes.numeric.optimise import ArgMax
from symbayes.probability.densities import joint_density
from symbayes.probability.draft import refuse
from symbayes.probability.measure import Measure
from symbayes.probability.parts import parts
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question, scalars_only
from symbayes.questions.estimate import map_variables, maximised
from symbayes.questions.information import Matrix, Pairs, as_grid, information, information_as_written, symmetric
from symbayes.questions.objective import Objective
from symbayes.steps.display import Role, at, over, plus, slope, term, times
from symbayes.steps.outcome import Diverges, undecided
from symbayes.steps.rules import INSERT, inserting
from symbayes.steps.step import Approximation, Distributed, Law, Rule


def _inserted(q: Question, e: Expr, best: dict[Expr, Name]) -> Expr:
    """`e` at the estimates, written out where that is short."""
    named = subs(e, dict(best))
    opened = unfold(named, Kind.ESTIMATE, Kind.SUM)
    if size(opened) > 90:
        return named
    forms = [tidy(add(*[tidy(t, q.facts) for t in terms(opened)]), q.facts)]
    if len(best) == 1 and (simpler := _without_statistic(q, e, *best.items())):
        forms.append(simpler)
    return min((*forms, named), key=lambda e: size(e) + 6 * (e is named))


def _without_statistic(q: Question, e: Expr, best: tuple[Expr, Name]) -> Expr | None:
    """With the estimate in place of the one sum that it is a function of."""
    (t, estimate), total = best, sp.Dummy()
    sums = {part: total for part in walk(estimate.value) if type(part) is sp.Sum}
    facts = q.facts.given([Relation(total)] if all(map(q.facts.nonnegative, sums)) else [])
    found = invert(swap(estimate.value, sums), total, t, facts) if len(sums) == 1 else None
    if found is None:
        return None
    return subs(
        tidy(swap(unfold(e, Kind.SUM), dict.fromkeys(sums, spread(found.value, q.facts))), q.facts), {t: estimate}
    )


def _at_best(objective: Objective, best: dict[Expr, Name], *by: Expr) -> Expr:
    there = at(slope(objective.head, *by), dict(best))
    return there if by and len(best) > 1 else objective.head.denoting(there, args=tuple(best.values()), primes=len(by))


def _curvature(q: Question, objective: Objective, best: dict[Expr, Name]) -> Pairs:
    found = {}
    for s, t in combinations_with_replacement(best, 2):
        second = diff(diff(objective.formula, s), t)
        found[s, t] = _inserted(q, second, best)
        chain = q.chain(_at_best(objective, best, s, t)).equals(subs(second, dict(best)), Rule("the second derivative"))
        chain.equals(found[s, t], inserting(best.values()))
    return found


def _quadratic(entries: Pairs, best: Mapping[Expr, Expr]) -> list[tuple[Expr, Expr]]:
    """The terms of ½ (θ - θ̂)ᵀ H (θ - θ̂), each as an entry of H and what multiplies it."""
    nonzero = [(s, t, h) for (s, t), h in entries.items() if h is not ZERO]
    return [(h, mul(HALF if s == t else ONE, sub(s, best[s]), sub(t, best[t]))) for s, t, h in nonzero]


def _estimated(
    q: Question, variables: list[Expr], prior: bool, answer: Callable[[Expr, dict[Expr, Expr]], Answer]
) -> tuple[Objective, dict[Expr, Name]]:
    """The interior maximum. Whether or not it has a formula, the question is defined as `answer` at it."""
    scalars_only(*variables)
    best = {t: sp.Dummy(f"{t}_hat") for t in variables}

    def defined(search: ArgMax) -> Answer | None:
        if any(map(q.facts.is_integer, variables)):
            return None
        return replace(answer(search.objective, best), at=(search, tuple(best.values())))

    return maximised(q, variables, prior, defined, interior=True)


def _taylor(objective: Expr, best: dict[Expr, Expr]) -> Answer:
    curvature = {pair: at(slope(objective, *pair), best) for pair in combinations_with_replacement(best, 2)}
    return Answer(plus(at(objective, best), *[times(h, e) for h, e in _quadratic(curvature, best)]))


def _laplace(setting: Setting, expected: bool, objective: Expr, best: dict[Expr, Expr]) -> Answer:
    observed = [[times(MINUS_ONE, slope(objective, s, t)) for t in best] for s in best]
    rows = [
        [at(e, best) for e in row] for row in (information_as_written(setting, list(best)) if expected else observed)
    ]
    return Answer(_normal(rows, determinant(rows), best), tuple(best))


def expansion(q: Question, variables: list[Expr]) -> Answer:
    objective, best = _estimated(q, variables, False, _taylor)
    q.heading("Expansion")
    q.say("At the maximum the first derivative vanishes, and")
    height, top = _at_best(objective, best), add(*[_inserted(q, t, best) for t in terms(objective.formula)])
    q.chain(height).equals(top, inserting(best.values()))
    curvature = _curvature(q, objective, best)
    q.say("Taylor's theorem, to second order, gives")
    named = _quadratic({pair: _at_best(objective, best, *pair) for pair in curvature}, best)
    first = plus(height, *[times(c, h, e) for h, product in named for c, e in [coefficient(product)]])
    q.items.append(Approximation(objective.head, first, centre=tuple(best.items())))
    quadratic = [mul(h, e) for h, e in _quadratic(curvature, best)]
    q.chain(first, continues=True).equals(plus(height, *quadratic), INSERT)
    q.mark_result()
    return Answer(add(top, *quadratic))


def normal_approximation(q: Question, variables: list[Expr], expected: bool, prior: bool = False) -> Answer:
    objective, best = _estimated(q, variables, prior, partial(_laplace, q.setting, expected))
    rows, meaning = _expected_at(q, best) if expected else _observed_at(q, objective, best)
    stated, needed = (
        tuple(r for r in group if not depends(r.expr, variables)) for group in (q.setting.stated, q.setting.needed)
    )
    q.change(stated=stated, needed=needed)  # the normal has no range
    volume = tidy(determinant(rows), q.facts)
    if isinstance(needs := undecided([Relation(volume)], q.facts), Diverges):
        refuse("there is no normal approximation: the information at the maximum is singular")
    q.assume(needs)
    if not prior:
        q.say(
            "For a large sample, and a prior that is continuous and positive near the estimate, the posterior is close "
            "to the exponential of the log-likelihood's second-order expansion."
        )
    what = "variance" if len(best) == 1 else "covariance matrix"
    q.aside(
        f"So the posterior is approximately normal, centred at the estimate, with the inverse of this information as its {what}:"
    )
    head = term(Role.POSTERIOR, variables, q.setting.data, _normal(meaning, determinant(meaning), best))
    (t, centre), *others = best.items()
    centre = centre.value if size(centre.value) < 6 else centre
    law = None if others else Normal(centre, var=tidy(div(ONE, rows[0][0]), q.facts))
    density = law.density(t) if law else _normal(rows, volume, best)
    q.items.append(
        Distributed(head, density, final=True, law=Law(t, q.setting.data, law) if law else None, approximate=True)
    )
    return Answer(density, tuple(variables), (), law)


def _expected_at(q: Question, best: dict[Expr, Name]) -> tuple[Matrix, Matrix]:
    """The information at the maximum, and what it means."""
    head, rows = q.run(information, list(best))
    q.heading("Normal approximation")
    rows = [[_inserted(q, e, best) for e in row] for row in rows]
    meaning = [[at(e, dict(best)) for e in row] for row in (head.value.args if len(best) > 1 else [[head]])]
    q.chain(head.denoting(as_grid(meaning), args=tuple(best.values()))).equals(as_grid(rows), inserting(best.values()))
    return rows, meaning


def _observed_at(q: Question, objective: Objective, best: dict[Expr, Name]) -> tuple[Matrix, Matrix]:
    q.heading("Normal approximation")
    q.aside("The observed information is minus the curvature at the maximum.")
    rows = symmetric(list(best), {pair: neg(h) for pair, h in _curvature(q, objective, best).items()})
    return rows, [[times(MINUS_ONE, _at_best(objective, best, s, t)) for t in best] for s in best]


def _normal(precision: Matrix, volume: Expr, best: Mapping[Expr, Expr]) -> Expr:
    pairs = combinations_with_replacement(enumerate(best), 2)
    quadratic = _quadratic({(s, t): precision[j][k] for (j, s), (k, t) in pairs}, best)
    scale = power(mul(TWO, sp.pi), sp.Rational(-len(best), 2))
    return mul(scale, sqrt(volume), exp(neg(add(*[mul(h, e) for h, e in quadratic]))))


def laplace_evidence(q: Question) -> Answer:
    """The height of prior times likelihood at its top, times the volume of the normal that fits it there."""
    variables = map_variables(q, ())
    if improper := [v.symbol for v in q.joint.variables if v.improper]:
        refuse("the evidence does not exist: the prior of {} is improper, so its constant is arbitrary", improper[0])
    written = Measure.product([part.written(q.setting, exact=True) for part in parts(q.joint)]).name
    scale = power(mul(TWO, sp.pi), sp.Rational(len(variables), 2))

    def defined(objective: Expr, best: dict[Expr, Expr]) -> Answer:
        curvature = [[at(times(MINUS_ONE, slope(objective, s, t)), best) for t in best] for s in best]
        return Answer(over(times(scale, at(written, best)), sqrt(determinant(curvature))))

    objective, best = _estimated(q, variables, True, defined)
    rows, _ = _observed_at(q, objective, best)
    if isinstance(needs := undecided([Relation(volume := tidy(determinant(rows), q.facts))], q.facts), Diverges):
        refuse("there is no such approximation: the curvature at the maximum is singular")
    q.assume(needs)
    q.heading("Evidence")
    joint = mul(*[joint_density(q.setting, part, exact=True).value.formula for part in parts(q.joint)])
    q.aside("Replace prior times likelihood by a normal curve of the same height and curvature, and integrate that.")
    head = term(Role.MARGINAL, q.setting.data, (), defined(objective.head, dict(best)).formula, below="L")
    value = div(mul(scale, subs(joint, dict(best))), sqrt(volume))
    return Answer(q.conclude(q.chain(head).equals(value, Rule("height times volume")).tidy(value)))

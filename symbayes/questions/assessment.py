"""A prior's hyperparameters from what an expert states."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.build import power, sub
from symbayes.algebra.constants import ONE, TWO
from symbayes.algebra.conversion import Symbols, to_sympy
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation, less
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import tidy
from symbayes.algebra.timing import within
from symbayes.algebra.trees import depends, free, free_in, unused
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.derivation.example import shown_to
from symbayes.distributions.family import FAMILIES, Distribution, Family, Summary
from symbayes.errors import ModelError
from symbayes.joint.source import Formula, one_variable
from symbayes.numeric.floats import Floats
from symbayes.numeric.logs import Numbers
from symbayes.probability.densities import sampling
from symbayes.probability.draft import Stuck, refuse
from symbayes.probability.moments import quoted_means
from symbayes.questions.asking import Question, answered, setting_of
from symbayes.questions.statement import state_model
from symbayes.steps.display import Term, at, term, total
from symbayes.steps.outcome import Diverges, undecided
from symbayes.steps.step import ALGEBRA, Definition, Law, Pair, Rule, say

_LETTERS = {
    "mean": "mu",
    "loc": "mu",
    "sd": "sigma",
    "shape": "a",
    "rate": "b",
    "scale": "s",
    "df": "nu",
    "minimum": "c",
}


def assess(
    family: Family | Distribution | str, *, mean: Formula | None = None, variance: Formula | None = None,
    quantiles: Mapping[Formula, Formula] | None = None, check: bool = True,
) -> Derivation:  # fmt: skip
    """The member of a family with this mean and variance (symbolic), or these quantiles, `{0.05: x, 0.95: y}`.

    The family may be a distribution with symbols for the hyperparameters to find: `Gamma(a, scale=s)`.
    """
    family = FAMILIES.get(family, family) if isinstance(family, str) else family
    if isinstance(family, Family):
        taken, names = re.findall(r"\w+", f"{mean} {variance}"), [slot.names[0] for slot in family.slots]
        family = family(**{name: unused(_LETTERS.get(name, name) + "_0", taken) for name in names})

    def body(q: Question) -> Answer:
        stated = {summary: q.read(x) for summary, x in zip(Summary, (mean, variance)) if x is not None}
        unknowns = [s for s in q.joint.constants if s not in free_in(stated.values())]
        if bool(stated) == bool(quantiles) or len(stated or quantiles or ()) != len(unknowns):
            raise ModelError(
                f"give a mean and variance, or else quantiles: one statement for each of {', '.join(map(str, unknowns))}"
            )
        state_model(q)
        t = q.joint.variables[0].symbol
        goals = [Pair(term("E" if s is Summary.MEAN else "Var", [t], (), x), "=", x) for s, x in stated.items()]
        goals += [
            Pair(term("P", [Pair(t, "≤", q.read(x))], (), ONE), "=", q.read(p)) for p, x in (quantiles or {}).items()
        ]
        q.pose("Choose {} so that {}.", unknowns, goals)
        return _by_quantiles(q, unknowns, quantiles) if quantiles else _by_moments(q, unknowns, stated)

    return answered("Hyperparameters", setting_of(one_variable(family, sp.Symbol("theta")), check), body)


class Goal(NamedTuple):
    """A property of the family, which has to take a value."""

    head: Term
    formula: Expr
    value: Expr


def _by_moments(q: Question, unknowns: list[Expr], stated: dict[Summary, Expr]) -> Answer:
    q.heading("Moments")
    measure = q.run(sampling)
    (t, _, hi, *_), square = measure.spans[0], power(measure.variables[0], TWO)
    means = q.run(
        quoted_means, measure, [t, square][: 1 + (Summary.VARIANCE in stated)], "this family has no such moment"
    )
    goals, implied = [], []
    for summary, value in stated.items():
        if summary is Summary.MEAN:
            goals.append(Goal(measure.averaged("E", [t], t), means[t], value))
            implied += [Relation(value)] * q.facts.positive(means[t]) + [less(value, hi)] * hi.is_Rational
        else:
            head = measure.averaged("Var", [t], power(sub(t, means[t]), TWO))
            goals.append(Goal(head, q.chain(head).tidy(sub(means[square], power(means[t], TWO))), value))
            implied.append(Relation(value))
    solutions, symbolic = None, any(map(free, stated.values()))
    with contextlib.suppress(NotImplementedError):
        equations = [to_sympy(sub(goal.formula, goal.value)).doit() for goal in goals]
        solutions = within(3.0, lambda: sp.solve(equations, unknowns, dict=True, simplify=False))
    if solutions is None and not symbolic:
        return _numerically(q, unknowns, goals, list(stated.values()))
    for solution in solutions or ():
        if len(solution) == len(unknowns) and not any(value.has(sp.I) for value in solution.values()):
            values = {s: tidy(Symbols().take(solution[s]), q.facts.given(implied)) for s in unknowns}
            if answer := _if_allowed(q, goals, values, implied):
                return answer
    if not symbolic or any(q.facts.given(implied).decide(r) is False for r in implied):
        refuse("no member of this family has {}", [Pair(goal.head, "=", goal.value) for goal in goals])
    raise Stuck(say("the hyperparameters"))


def _if_allowed(q: Question, goals: list[Goal], values: dict[Expr, Expr], implied: list[Relation]) -> Answer | None:
    for s, value in values.items():
        if q.facts.is_integer(s) and not q.facts.is_integer(value):
            if not value.is_Number:
                raise ModelError(f"{s} is a whole number; state it, and assess the other parameters")
            refuse("no member of this family has these moments: it would need {}, a whole number", Pair(s, "=", value))
    conditions = undecided([*implied, *[r.map(values) for r in q.setting.conditions]], q.facts)
    if isinstance(conditions, Diverges):
        return None
    q.heading("Hyperparameters")
    q.aside("Set these equal to {}, and solve.", [goal.value for goal in goals])
    q.change(stated=tuple(r for r in q.setting.stated if not depends(r.expr, values)), needed=())
    q.assume(conditions)
    return _conclude(q, goals, {s: tidy(value, q.facts) for s, value in values.items()}, lambda e: e, Rule("as stated"))


def _conclude(
    q: Question, goals: list[Goal], values: dict[Expr, Expr], show: Callable[[Expr], Expr], rule: Rule
) -> Answer:
    (v,) = q.joint.data
    for goal in goals:
        q.chain(goal.head.denoting(at(goal.head, values))).equals(goal.value, rule)
    law = v.distribution.map(lambda e: subs(e, values))
    q.items += [Definition(s, show(value), final=True) for s, value in values.items()]
    q.aside("So the prior is {}.", Law(v.symbol, (), law.map(show)))
    return Answer({s.name: value for s, value in values.items()}, law=law)


def _by_quantiles(q: Question, unknowns: list[Expr], quantiles: Mapping[Formula, Formula]) -> Answer:
    (v,), pairs = q.joint.data, [(q.read(share), q.read(x)) for share, x in quantiles.items()]
    numbers = all(share.is_Number and x.is_Number and 0 < share < 1 for share, x in pairs)
    if v.span.discrete or not numbers or any(a[1] >= b[1] for a, b in itertools.pairwise(sorted(pairs))):
        raise ModelError(
            "quantiles map probabilities between 0 and 1 to numbers that rise with them, for a continuous family"
        )
    heads = [term("P", [(less(v.symbol, x),)], (), total(v.density, *v.span._replace(hi=x))) for _, x in sorted(pairs)]
    return _numerically(
        q, unknowns, [Goal(h, h, share) for h, (share, _) in zip(heads, sorted(pairs))], [x for _, x in pairs]
    )


def _numerically(q: Question, unknowns: list[Expr], goals: list[Goal], scales: list[Expr]) -> Answer:
    """`scales` hint at where to start."""
    from scipy import optimize

    positive = np.array([q.facts.positive(s) for s in unknowns])

    def point(z: Numbers) -> dict[Expr, float]:
        return dict(zip(unknowns, map(float, np.where(positive, np.exp(z), z))))

    def gaps(z: Numbers) -> Numbers:
        scope = Floats(point(z))
        found = np.array([(scope.value(e) - float(goal)) / (abs(float(goal)) or 1) for _, e, goal in goals])
        allowed = all(q.setting.space.holds(point(z), r) for r in q.setting.conditions)
        return np.where(np.isfinite(found) & allowed, found, 1e3)

    xs = list(map(float, scales))
    sizes = [0.0, 1.5, 3.0, *[side * np.log(abs(x) or 1) for x in (np.mean(xs), np.ptp(xs)) for side in (1, -1)]]
    starts = [np.where(positive, [a, b, a][: len(unknowns)], np.mean(xs)) for a in sizes for b in sizes]
    with np.errstate(all="ignore"):
        starts.sort(key=lambda z: float(np.abs(gaps(z)).sum()))
        runs = (
            optimize.least_squares(gaps, z, xtol=1e-14, ftol=1e-14, gtol=1e-14, diff_step=1e-6, max_nfev=200)
            for z in starts[:6]
        )
        found = next((run.x for run in runs if np.abs(run.fun).max() < 1e-8), None)
    if found is None:
        raise Stuck(say("a member of this family with these properties; the numerical search found none"))
    values = {s: sp.Rational(f"{x:.11g}") for s, x in point(found).items()}
    q.heading("Hyperparameters")
    q.aside("The hyperparameters are found numerically, so that")
    q.change(stated=(), needed=())
    return _conclude(q, goals, values, lambda e: shown_to(4, float(e)) if e.is_Number else e, ALGEBRA)

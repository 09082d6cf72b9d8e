"""A prior's hyperparameters from what an expert states."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import TWO, free, power, sub, subs, unused
from symbayes.algebra.facts import Relation
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plain import Symbols, plain
from symbayes.algebra.tidy import tidy
from symbayes.algebra.timing import within
from symbayes.calculus.problem import Diverges, undecided
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.derivation.example import shown_to
from symbayes.distributions.family import Family
from symbayes.distributions.scalar import FAMILIES
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import one_variable
from symbayes.numeric.floats import Floats
from symbayes.questions.information import Expectations
from symbayes.questions.likelihood import Unit
from symbayes.questions.statement import state_model
from symbayes.questions.work import Stuck, Work, answered
from symbayes.steps.shown import Term, at, term, total
from symbayes.steps.step import Definition, Law, Pair, say


def assess(
    family: Any,
    *,
    mean: Any = None,
    variance: Any = None,
    quantiles: Mapping[Any, Any] | None = None,
    check: bool = True,
) -> Derivation:
    """The member of a family with this mean and variance (symbolic), or these quantiles, `{0.05: x, 0.95: y}`.

    The family may be a distribution with symbols for the hyperparameters to find: `Gamma(a, scale=s)`.
    """
    family = FAMILIES.get(family, family) if isinstance(family, str) else family
    if isinstance(family, Family):
        chosen = [names[0] for names, _, _ in family.slots]
        letters = {
            "mean": "mu",
            "loc": "mu",
            "sd": "sigma",
            "shape": "a",
            "rate": "b",
            "scale": "s",
            "df": "nu",
            "minimum": "c",
        }
        taken = re.findall(r"\w+", f"{mean} {variance}")
        family = family(**{name: unused(letters.get(name, name) + "_0", taken) for name in chosen})
    work = Work(Joint(one_variable(family, sp.Symbol("theta"))), "Hyperparameters", check)
    stated = {name: work.take(x) for name, x in (("mean", mean), ("variance", variance)) if x is not None}
    unknowns = [s for s in work.joint.constants if not any(s in free(e) for e in stated.values())]
    if bool(stated) == bool(quantiles) or len(stated or quantiles or ()) != len(unknowns):
        raise ModelError(
            f"give a mean and variance, or else quantiles: one statement for each of {', '.join(map(str, unknowns))}"
        )
    return answered(work, _by_moments if stated else _by_quantiles, unknowns, stated or quantiles)


def _by_moments(work: Work, unknowns: list[Expr], stated: dict[str, Expr]) -> Answer:
    state_model(work)
    (v,) = work.joint.data
    work.heading("Moments")
    averages = Expectations(work, [(Unit([v], []), v.density)], "this family has no such moment")
    mean = averages.value(v.symbol)
    moments, heads = {"mean": mean}, {"mean": averages.term(v.symbol)}
    if "variance" in stated:
        second = averages.value(power(v.symbol, TWO))
        heads["variance"] = term("Var", [v.symbol], (), averages.meaning(power(sub(v.symbol, mean), TWO)))
        moments["variance"] = work.chain(heads["variance"]).tidy(sub(second, power(mean, TWO)))
    implied = [Relation(e) for name, e in stated.items() if work.facts.positive(moments[name]) or name == "variance"]
    implied += [Relation(sub(v.span.hi, stated["mean"]))] if "mean" in stated and v.span.hi.is_Rational else []
    needed = [*work.stated, *work.conditions]
    equations = [plain(sub(moments[name], e)).doit() for name, e in stated.items()]
    try:
        solutions = within(3.0, lambda: sp.solve(equations, unknowns, dict=True, simplify=False))
    except NotImplementedError:
        solutions = None
    if solutions is None:
        if any(map(free, stated.values())):
            raise Stuck(say("the hyperparameters"))
        return _numerically(
            work, unknowns, [(heads[name], moments[name], e) for name, e in stated.items()], list(stated.values())
        )
    for solution in solutions:
        if len(solution) < len(unknowns) or any(value.has(sp.I) for value in solution.values()):
            continue
        facts = work.facts.given(implied)
        values = {s: tidy(Symbols().take(solution[s]), facts) for s in unknowns}
        if fractions := [s for s in unknowns if work.facts.is_integer(s) and not work.facts.is_integer(values[s])]:
            if not values[fractions[0]].is_Number:
                raise ModelError(f"{fractions[0]} is a whole number; state it, and assess the other parameters")
            work.refuse(
                "no member of this family has these moments: it would need {}, a whole number",
                Pair(fractions[0], "=", values[fractions[0]]),
            )
        conditions = undecided([*implied, *[r.map(values) for r in needed]], work.facts)
        if not isinstance(conditions, Diverges):
            work.heading("Hyperparameters")
            work.aside("Set these equal to {}, and solve.", list(stated.values()))
            work.stated, work.conditions = [r for r in work.stated if not free(r.expr) & values.keys()], []
            work.assume(conditions)
            values = {s: tidy(value, work.facts) for s, value in values.items()}
            for name, e in stated.items():
                work.chain(term(heads[name].label.head, [v.symbol], (), at(heads[name], values))).equals(e, "as stated")
            return _conclude(work, values, lambda e: e)
    if any(work.facts.given(implied).decide(r) is False for r in implied) or not any(free(e) for e in stated.values()):
        work.refuse("no member of this family has {}", [Pair(heads[name], "=", e) for name, e in stated.items()])
    raise Stuck(say("the hyperparameters"))


def _conclude(work: Work, values: dict[Expr, Expr], show: Any) -> Answer:
    (v,) = work.joint.data
    law = v.distribution.map(lambda e: subs(e, values))
    work.items += [Definition(s, show(value), final=True) for s, value in values.items()]
    work.aside("So the prior is {}.", Law(v.symbol, (), law.map(show)))
    return Answer({s.name: value for s, value in values.items()}, law=law)


def _by_quantiles(work: Work, unknowns: list[Expr], quantiles: Mapping[Any, Any]) -> Answer:
    state_model(work)
    (v,) = work.joint.data
    pairs = (
        sorted((work.take(q), work.take(x)) for q, x in quantiles.items())
        if all(work.take(e).is_Number for pair in quantiles.items() for e in pair)
        else []
    )
    if (
        not pairs
        or v.span.discrete
        or not all(0 < q < 1 for q, _ in pairs)
        or any(a[1] >= b[1] for a, b in zip(pairs, pairs[1:]))
    ):
        raise ModelError(
            "quantiles map probabilities between 0 and 1 to numbers that rise with them, for a continuous family"
        )
    goals = [
        (
            term("P", [(Relation(sub(x, v.symbol)),)], (), below := total(v.density, v.symbol, v.span.lo, x, False)),
            below,
            q,
        )
        for q, x in pairs
    ]
    return _numerically(work, unknowns, goals, [x for _, x in pairs])


def _numerically(work: Work, unknowns: list[Expr], goals: list[tuple[Term, Expr, Expr]], scales: list[Expr]) -> Answer:
    """Each goal is a name, its formula and the number that it has to equal; `scales` hint at where to start."""
    from scipy import optimize

    positive = np.array([work.facts.positive(s) for s in unknowns])

    def point(z: Any) -> dict[Expr, float]:
        return dict(zip(unknowns, map(float, np.where(positive, np.exp(z), z))))

    def gaps(z: Any) -> Any:
        scope = Floats(point(z))
        found = np.array([(scope.value(e) - float(goal)) / (abs(float(goal)) or 1) for _, e, goal in goals])
        allowed = all(work.space().holds(point(z), r) for r in (*work.stated, *work.conditions))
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
    work.heading("Hyperparameters")
    work.aside("The hyperparameters are found numerically, so that")
    for head, _, goal in goals:
        work.chain(Term(head.label, at(head, values), "term")).equals(goal)
    work.stated, work.conditions = [], []
    return _conclude(work, values, lambda e: shown_to(4, float(e)) if e.is_Number else e)

"""Averages, one variable at a time, by the tower property."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from symbayes.algebra.build import add, div, mul, neg, power, separate, sqrt
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.conversion import condition_of
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr, Indicator, Kind
from symbayes.algebra.polynomial import degrees, linear
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import swap
from symbayes.algebra.trees import base_exponent, depends, factors, free, free_in
from symbayes.calculus.cases import with_indicators
from symbayes.calculus.eliminate import region, stage_for
from symbayes.calculus.log_linear import pieces
from symbayes.distributions.scalar import Normal
from symbayes.probability.draft import Chain, Draft, Stuck, operation, refuse
from symbayes.probability.marginalise import integrate_out, require_finite
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.naming import centre_names
from symbayes.steps.display import Seen, Term, plus, term, times
from symbayes.steps.rules import DEFINITION, KNOWN, LINEARITY
from symbayes.steps.step import Pair, Rule, say


@operation
def expect(draft: Draft, measure: Measure, g: Factor, head: Term, infinite: str, rule: Rule = DEFINITION) -> Factor:
    """The average of `g`, which is 0 outside its constraints. Those that hold no variable are left over.

    The measure is a product of densities. `infinite` says what it means if the average diverges.
    """
    if not g.constraints and not depends(g.formula, measure.variables):
        draft.chain(head).equals(g.formula, KNOWN)
    for k, density in enumerate(measure.factors):
        if g.symbols.isdisjoint(density.variables):
            continue
        later = Measure.of(measure.factors[k + 1 :])
        while density.spans:
            g, density = _average(draft, g, density, later, head, infinite, rule)
            rule = Rule("average again")
    return replace(g, name=head)


def _average(
    draft: Draft, g: Factor, density: Factor, later: Measure, head: Term, infinite: str, rule: Rule
) -> tuple[Factor, Factor]:
    """Over the first of the density's variables. Also what is left of the density."""
    t, *others = *density.variables, *later.variables
    facts, name = draft.facts.given(g.constraints), partial(centre_names, draft.setting)
    own = [r for r in density.constraints if t in free(r.expr)]
    if density.span.discrete:
        _require_defined(g, t, own, draft.facts, infinite)
    implied = region(t, own, facts, density.span.discrete).rest
    rest = Factor(ONE, ONE, (*[r for r in density.constraints if r not in own], *implied), density.spans[1:])
    attempt = partial(
        stage_for,
        mul(g.formula, with_indicators(density.formula)),
        [*own, *g.constraints],
        t,
        facts,
        name,
        others,
        atoms=density.span.atoms,
    )
    step = attempt(False, density.formula)
    if step.outcome is None and step.problem.f.has(Indicator):
        raise Stuck(say("{}", head))
    step = attempt(True) if step.outcome is None and not others else step
    require_finite(draft.setting, [step], infinite)
    event = tuple(
        r for r in step.constraints if r not in implied and (depends(r.expr, others) or not draft.facts.decide(r))
    )
    if any(draft.facts.decide(r) is False for r in event):
        draft.chain(head).equals(ZERO, Rule("the event is impossible"))
        return Factor(ZERO, ZERO), Factor(ONE, ONE)
    _check_absolutely(draft, g.formula, density, later, head, infinite)
    problem = step.problem
    spelled_out = problem.discrete and problem.f.has(Indicator)
    first = problem.shown(times(step.outside, problem.f) if spelled_out else times(g.name, density.name))
    used = free_in((g.formula, density.formula, problem.f, problem.lo, problem.hi, *[r.expr for r in event]))
    left = [s for s in others if s in used or s in rest.variables]
    line = head.denoting(first, given=(*left, *head.label.given)) if left else head
    if rest.spans:  # part of the integral of a joint density is no conditional mean
        line = term("h", left, (), first)
    value = integrate_out(draft, line, first, step, rule)
    return Factor(line.denoting(value), value, event), rest


def _require_defined(g: Factor, t: Expr, support: list[Relation], facts: Facts, infinite: str) -> None:
    """A count may take the very value at which a denominator, or the argument of a logarithm, is 0."""
    for base, k in map(base_exponent, factors(g.formula)):
        inner = base.args[0] if type(base) is sp.log else base if k.is_Number and k < 0 else ONE
        for line in filter(None, (linear(f, t) for f in factors(inner) if t in free(f))):
            root = neg(div(line[1], line[0]))
            switched_off = any(
                (r := condition_of(f)) and not facts.decide(r.map({t: root})) for f in factors(g.formula)
            )
            if (
                facts.is_integer(root)
                and not switched_off
                and all(facts.decide(r.map({t: root})) for r in (*support, *g.constraints))
            ):
                refuse(infinite + ": {} is possible, and there {} has no value", Pair(t, "=", root), g.formula)


def _check_absolutely(draft: Draft, g: Expr, density: Factor, later: Measure, head: Term, infinite: str) -> None:
    """An odd power of a normal variable averages to something finite even where its size does not."""
    if density.law and density.law.family is Normal and depends(density.law["var"], later.variables):
        powers = degrees(g, density.span.variable) or {0: ONE}
        if max(powers) % 2:
            size = mul(powers[max(powers)], power(sqrt(density.law["var"]), sp.Integer(max(powers))))
            draft.assume(expect(draft.setting, later, Factor(size, size), head, infinite).setting.needed)


def linear_terms(e: Expr, variables: Sequence[Expr]) -> list[tuple[Expr, Expr]]:
    """`e` as a sum of constants times statistics."""
    return [separate(piece, variables) for piece in pieces(e, *variables)]


def by_linearity(chain: Chain, parts: Sequence[tuple[Expr, Expr]], means: Mapping[Expr, Expr], e: Expr = ZERO) -> Expr:
    """The average of `e`, which has these parts. The mean of a lone statistic is shown where that stood."""
    values, shown = [mul(c, means[statistic]) for c, statistic in parts], None
    if len(statistics := {s for _, s in parts} - {ONE}) == 1:
        s, place = statistics.pop(), sp.Dummy()
        if linear(marked := swap(e, {s: place}), place) and marked != e:
            shown = swap(marked, {place: Seen(means[s], means[s], Kind.TERM)})
    return chain.equals(plus(*values) if shown is None else shown, LINEARITY).tidy(add(*values))

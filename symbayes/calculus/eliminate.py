"""Several unknowns, one at a time, in an order that works."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, call, mul, separate, sub
from symbayes.algebra.constants import INFINITE, ONE, ZERO
from symbayes.algebra.conversion import indicator
from symbayes.algebra.facts import Facts
from symbayes.algebra.invert import bound_on, whole_limit
from symbayes.algebra.nodes import Expr, Indicator, Kind
from symbayes.algebra.relations import NONZERO, NULL, POSITIVE, Relation, between, less
from symbayes.algebra.substitute import unfold
from symbayes.algebra.tidy import shortest, spread, tidy
from symbayes.algebra.trees import base_exponent, free, walk
from symbayes.calculus.cases import at_point, off_points
from symbayes.calculus.integrate import integrate
from symbayes.calculus.log_linear import complete_square
from symbayes.calculus.problem import Namer, Problem, unnamed
from symbayes.calculus.series import is_short
from symbayes.steps.display import plus
from symbayes.steps.outcome import Diverges, Outcome, Solved, undecided
from symbayes.steps.rules import INSERT
from symbayes.steps.step import Link, Span

MOST_TRIES = 40  # integrals that fail before the search for an order gives up


class Region(NamedTuple):
    """The limits of one variable, and the constraints that remain on the others."""

    lo: Expr
    hi: Expr
    rest: tuple[Relation, ...]
    unsolved: tuple[Relation, ...]


def region(t: Expr, constraints: Iterable[Relation], facts: Facts, discrete: bool) -> Region:
    """Solve each constraint for `t`. What remains includes that each lower limit is below each upper one."""
    sides: dict[bool, list[Expr]] = {True: [], False: []}
    rest, unsolved = [], []
    for relation in dict.fromkeys(constraints):
        if t not in free(relation.expr):
            rest.append(relation)
        elif relation.sign == NONZERO and not discrete:
            continue  # single points are no part of a range
        elif (found := bound_on(relation, t, facts)) is None:
            unsolved.append(relation)
        else:
            sides[found[1]].append(whole_limit(*found, relation.sign == POSITIVE, facts) if discrete else found[0])
    pairs = itertools.product(sides[True], sides[False])
    rest += [less(a, b, not discrete) for a, b in pairs if free(sub(b, a)) or not facts.at_most(a, b)]
    if discrete:
        lo, hi = (facts.extreme(k, [e for e in sides[low] if e.is_Number] or [end]) for k, low, end in _ENDS)
        if is_short(lo, hi):  # each value is tried, so the other limits become indicators
            others = [
                less(e, t, False) if low else less(t, e, False) for low in sides for e in sides[low] if not e.is_Number
            ]
            return Region(lo, hi, tuple(rest), (*unsolved, *others))
    lo, hi = (facts.extreme(kind, sides[low] or [end]) for kind, low, end in _ENDS)
    return Region(lo, hi, tuple(dict.fromkeys(rest)), tuple(unsolved))


def span_of(t: Expr, constraints: Iterable[Relation], facts: Facts) -> Span:
    """The range of `t`, as far as the constraints can be solved for it."""
    return Span(t, *region(t, constraints, facts, facts.is_integer(t))[:2], facts.is_integer(t))


_ENDS = ((sp.Max, True, -sp.oo), (sp.Min, False, sp.oo))


@dataclass(frozen=True)
class Stage:
    """One variable's integral: `outside` times the problem's integral is `product`, on the constraints."""

    problem: Problem
    outside: Expr
    outcome: Outcome
    constraints: tuple[Relation, ...]

    @property
    def solved(self) -> Solved:
        assert isinstance(self.outcome, Solved)
        return self.outcome

    @property
    def product(self) -> Expr:
        return mul(self.outside, unfold(self.solved.value, Kind.LOCAL))


def stage_for(
    product: Expr,
    constraints: Iterable[Relation],
    t: Expr,
    facts: Facts,
    name: Namer,
    others: Iterable[Expr],
    search: bool,
    under: Expr = ONE,
    atoms: Sequence[Expr] = (),
) -> Stage:
    """Integrate `t` out. A condition may be about the constants, but not about the `others` that are still to come."""
    if atoms:
        outside, inside = separate(product, [t])
        smooth = stage_for(off_points(inside, t), constraints := list(constraints), t, facts, unnamed, others, search)
        return replace(_with_atoms(smooth, inside, constraints, atoms), outside=outside)
    discrete = facts.is_integer(t)
    lo, hi, rest, unsolved = region(t, constraints, facts, discrete)
    lo, hi = (name(t, {"limit": end})["limit"] for end in (lo, hi))
    outside, inside = separate(
        mul(product, *[indicator(r) if discrete else call(Indicator, r.expr) for r in unsolved]), [t]
    )
    if unsolved:  # the indicators have to stay, though the facts may say that they are 1
        facts = facts.without(lambda r: t in free(r.expr))
    elif inside.has(Indicator) and not discrete:
        inside = spread(inside, facts.given(between(lo, t, hi)))
    problem = Problem(inside, t, lo, hi, facts, discrete, name, under=under)
    if unsolved and not (discrete and is_short(lo, hi)):
        return Stage(problem, outside, None, rest)
    outcome = integrate(problem, search)
    if isinstance(outcome, Solved):
        needs = [*outcome.conditions, *_denominators(outcome.value, inside, facts)]
        found = [_almost_everywhere(c, list(others), facts) for c in needs]
        left = None if None in found else undecided([c for group in found for c in group or ()], facts)
        outcome = replace(outcome, conditions=left) if isinstance(left, tuple) else None
    return Stage(problem, outside, outcome, rest)


def _with_atoms(smooth: Stage, f: Expr, constraints: list[Relation], atoms: Sequence[Expr]) -> Stage:
    """The integral of `f` between the atoms, and its values at those that meet the constraints."""
    t, lo, hi = smooth.problem.span[:3]
    facts = smooth.problem.facts.without(lambda r: t in free(r.expr))  # those would take the range to be occupied
    own, rest = ([r for r in constraints if (t in free(r.expr)) == about] for about in (True, False))
    met = {atom: {(there := r.map({t: atom})): facts.decide(there) for r in own} for atom in atoms}
    kept = {atom: tuple(r for r in found if not found[r]) for atom, found in met.items() if False not in found.values()}
    empty = lo == hi or INFINITE.isdisjoint((lo, hi)) and facts.at_most(hi, lo)
    problem = smooth.problem.but(f=f, hi=lo if empty else hi, atoms=kept)
    ordered = empty or not INFINITE.isdisjoint((lo, hi)) or facts.at_most(lo, hi)
    between_them = Solved(ZERO, ()) if empty else smooth.outcome if ordered else None
    if not isinstance(between_them, Solved):
        return Stage(problem, ONE, between_them, tuple(rest))
    between_them = between_them.scaled(ONE if empty else smooth.outside)
    masses = [mul(tidy(at_point(f, t, atom), facts), *map(indicator, when)) for atom, when in kept.items()]
    links = tuple(Link(plus(link.formula, *masses), link.rule) for link in between_them.links)
    value = add(between_them.value, *masses)
    return Stage(problem, ONE, Solved(value, links or (Link(value, INSERT),), between_them.conditions), tuple(rest))


def _denominators(value: Expr, integrand: Expr, facts: Facts) -> list[Relation]:
    """A symbol that the value divides by, and the integrand does not, must not be 0."""

    def divisors(e: Expr) -> list[Expr]:
        return [base for base, k in map(base_exponent, walk(e)) if base.is_Symbol and k.is_Number and k < 0]

    new = [s for s in divisors(value) if facts.sign(s) & NULL and s not in divisors(integrand)]
    return [Relation(s, POSITIVE if facts.nonnegative(s) else NONZERO) for s in new]


def _almost_everywhere(condition: Relation, others: list[Expr], facts: Facts) -> list[Relation] | None:
    """Conditions on the constants under which this one holds for almost every value of the other unknowns."""
    involved = [t for t in others if t in free(condition.expr)]
    if not involved:
        return [condition]
    if not any(map(facts.is_integer, involved)):  # a single value of an integer has positive probability
        if condition.sign == NONZERO or facts.nonnegative(condition.expr):
            return []
        if square := complete_square(condition.expr, involved[0], facts):
            parts = [
                _almost_everywhere(Relation(shortest(e, facts)), others, facts) for e in (square.scale, square.rest)
            ]
            return None if None in parts else [c for part in parts for c in part or ()]
    return None


def eliminate(
    product: Expr, constraints: Sequence[Relation], groups: Sequence[Sequence[Expr]], facts: Facts, name: Namer,
    kept: Sequence[Expr] = (), search: bool = True, atoms: Mapping[Expr, Sequence[Expr]] | None = None,
) -> list[Stage]:  # fmt: skip
    """Integrate out one group after another. Unless all went well, the last stage says what stopped it."""
    failures, longest = [MOST_TRIES], list[Stage]()

    def attempt(done: list[Stage], groups: list[list[Expr]], facts: Facts, search: bool) -> list[Stage] | None:
        nonlocal longest
        if not groups:
            return done
        current = (done[-1].product, done[-1].constraints) if done else (product, constraints)
        for t in groups[0]:
            left = [g for g in ([v for v in groups[0] if v != t], *groups[1:]) if g]
            found = stage_for(
                *current, t, facts, name, [*kept, *[v for g in left for v in g]], search, atoms=(atoms or {}).get(t, ())
            )
            if isinstance(found.outcome, Diverges):
                return [*done, found]
            if found.outcome is None:
                failures[0] -= 1
                longest = max(longest, [*done, found], key=len)
            elif finished := attempt([*done, found], left, facts.given(found.solved.conditions), search):
                return finished
            if failures[0] < 0 or search:
                break
        return None

    groups = [list(group) for group in groups if group]
    found = attempt([], groups, facts, False) if groups else []
    return found if found is not None else (search and attempt([], groups, facts, True)) or longest

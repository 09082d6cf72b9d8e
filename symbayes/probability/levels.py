"""The set on which a function of the variables has a given value, branch by branch.

The total of a measure over that set is the function's density there, and the measure on it is the distribution given
that value.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import call, div, mul, neg, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Facts
from symbayes.algebra.invert import invert
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import linear
from symbayes.algebra.relations import NONNEGATIVE, NONZERO, POSITIVE, Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import reduce_relation, shortest, spread, tidy
from symbayes.algebra.trees import depends, free, walk
from symbayes.calculus.cases import switches
from symbayes.calculus.eliminate import region
from symbayes.calculus.moves import change_variable
from symbayes.calculus.problem import Problem
from symbayes.probability.draft import Stuck
from symbayes.probability.measure import Factor, Measure
from symbayes.steps.display import Term, times
from symbayes.steps.step import Pair, Span, say

MOST_SPLITS = 4


class Branch(NamedTuple):
    """Where `constraints` hold, the function has the value just when `t` is `inverse`."""

    t: Expr
    inverse: Expr
    jacobian: Expr
    constraints: tuple[Relation, ...]
    image: Problem | None = None  # where `t` is the only variable: its density and its range in the new one

    def measure(self, whole: Measure, facts: Facts) -> Measure:
        """Over the other variables."""
        t, values = self.t, {self.t: self.inverse}
        (span,) = [s for s in whole.spans if s.variable == t]
        own = [r for r in (*whole.constraints, *span.constraints) if t in free(r.expr)]
        moved = [reduce_relation(r.map(values), facts) for r in (*own, *self.constraints)]
        moved = [r for r in dict.fromkeys(moved) if free(r.expr) or not facts.decide(r)]
        shown = [relabelled(f.name, values) for f in whole.factors]
        name = times(*shown, self.jacobian)
        factor = Factor(
            name,
            mul(subs(whole.formula, values), self.jacobian),
            (*moved, *[r for r in whole.constraints if r not in own]),
        )
        return Measure((factor,), tuple(s for s in whole.spans if s is not span), whole.given, limits=tuple(moved))


def relabelled(name: Expr, values: dict[Expr, Expr]) -> Expr:
    """f(x) at x = u - y is written f with the subscript x, of u - y."""
    if not isinstance(name, Term):
        return subs(name, values)
    moved, (_, args, _, _, below) = name.changed(partial(subs, values=values)), name.label
    return moved.denoting(moved.value, below=args[0] if len(args) == 1 else below)


def branches_of(
    measure: Measure, g: Expr, u: Expr, facts: Facts, sides: tuple[Relation, ...] = (), kept: Collection[Expr] = ()
) -> list[Branch]:
    """Of g = u. A variable that is `kept` is solved for only if no other will do."""
    inside = facts.given(sides)
    g = spread(g, inside)
    spans = [s for s in reversed(measure.spans) if s.variable in free(g)]
    if not spans and facts.is_integer(u):
        raise Stuck(say("the distribution of an expression that is constant where {}", list(sides)))
    if not spans:
        raise Stuck(say("a density, since the value {} has a mass of its own", g))
    turns = list(switches(g, measure.variables))
    for span in () if turns else sorted(spans, key=lambda s: (s.variable in kept, not linear(g, s.variable))):
        if branch := _solved(measure, span, g, u, facts, sides):
            return [branch]
    turns += [e.args[0] for e in walk(g) if e.is_Pow and depends(e.args[0], measure.variables)]
    turn = next((e for e in turns if inside.sign(e) & NONZERO == NONZERO), None)
    if turn is None or len(sides) == MOST_SPLITS:
        raise Stuck(say("the values at which {}", Pair(g, "=", u)))
    halves = Relation(turn, NONNEGATIVE if facts.is_integer(turn) else POSITIVE), Relation(neg(turn))
    return [branch for half in halves for branch in branches_of(measure, g, u, facts, (*sides, half), kept)]


def _solved(measure: Measure, span: Span, g: Expr, u: Expr, facts: Facts, sides: tuple[Relation, ...]) -> Branch | None:
    t = span.variable
    if shape(t) or measure.atoms or any(depends(sp.Tuple(s.lo, s.hi), [t]) for s in measure.spans):
        return None
    if span.discrete:
        line = linear(g, t)
        shift = line is not None and abs(line[0]) == 1 and facts.is_integer(g) and facts.is_integer(u)
        return Branch(t, mul(line[0], sub(u, line[1])), ONE, sides) if line and shift else None
    if len(measure.spans) == 1 and u.is_Symbol:
        return _alone(measure, g, u, facts, sides)
    inverse = invert(g, t, u, facts.given(sides))
    if inverse is None or any(t in free(e) and e.is_Function and type(e) not in (sp.exp, sp.log) for e in walk(g)):
        return None
    y = sp.Dummy("y")
    rate = subs(diff((invert(g, t, y, facts.given(sides)) or inverse).value, y), {y: u})
    stretch = call(sp.Abs, rate) if inverse.rising is None else rate if inverse.rising else neg(rate)
    return Branch(t, shortest(inverse.value, facts), tidy(stretch, facts), (*sides, *inverse.needs))


def _alone(measure: Measure, g: Expr, u: Expr, facts: Facts, sides: tuple[Relation, ...]) -> Branch | None:
    """With one variable, the new range comes from the limits at the ends of the old one."""
    (span,), t = measure.spans, measure.variables[0]
    facts = facts.without(lambda r: t in free(r.expr) and r not in measure.constraints)
    lo, hi, _, unsolved = region(t, (*span.constraints, *sides), facts, False)
    problem = Problem(measure.formula, t, lo, hi, facts.given(sides))
    inverse = None if unsolved else invert(g, t, u, problem.inside)
    if inverse and inverse.rising is None and (line := linear(g, t)) and INFINITE.issuperset((lo, hi)):
        stretch = div(ONE, call(sp.Abs, line[0]))  # whichever its sign, a multiple of the whole line is the whole line
        return Branch(
            t, inverse.value, stretch, (), problem.but(f=mul(subs(problem.f, {t: inverse.value}), stretch), t=u)
        )
    image = change_variable(problem, g, u) if inverse else None
    if inverse is None or image is None:
        return None
    stretch = mul(ONE if inverse.rising else MINUS_ONE, diff(inverse.value, u))
    return Branch(t, inverse.value, tidy(stretch, image.inside), image.span.constraints, image)

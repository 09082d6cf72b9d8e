"""Setting a derivative to 0 and solving, line by line."""

from __future__ import annotations

from collections.abc import Sequence

from symbayes.algebra.build import add, div, log, mul, neg, sub
from symbayes.algebra.constants import ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.gradients import gradient, jacobian
from symbayes.algebra.matrices import (
    Domain,
    Eye,
    Gradient,
    Hessian,
    det,
    dot,
    entry_sum,
    inverse,
    scalar_part,
    shape,
    symbol_like,
    trace,
)
from symbayes.algebra.multilinear import entry, multiplied_out
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.polynomial import collect, together
from symbayes.algebra.relations import Relation, between
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import orient_base, shortest, tidy
from symbayes.algebra.trees import base_exponent, depends, factors, free, looks_negative, node, size, terms
from symbayes.calculus.vectors import as_trace
from symbayes.probability.draft import Draft
from symbayes.steps.display import Seen, Term, at, slope
from symbayes.steps.rules import DIFFERENTIATE, DIFFERENTIATE_AGAIN
from symbayes.steps.step import ALGEBRA, Definition, Pair, Recalled, Rule, Span, Step, say


def _equation(sides: Sequence[Expr], t: Expr, root: Expr, rule: Rule, where: Sequence[Relation] = ()) -> Step:
    """It is shown in the variable, and checked at the root."""
    left, right = (Seen(side, at(side, {t: root}), Kind.TERM) for side in sides)
    return Step(left, right, rule, where=tuple(where))


def _balanced(parts: Sequence[Expr]) -> tuple[Expr, Expr]:
    """The sides of "their sum is 0", with no minus sign in front of a term."""
    return add(*[e for e in parts if not looks_negative(e)]), neg(add(*filter(looks_negative, parts)))


def _negated(e: Expr) -> Expr:
    """The sign goes into a sum, if there is one."""
    inner = next((f for f in factors(e) if f.is_Add and not looks_negative(e)), None)
    return mul(div(e, inner), neg(inner)) if inner else neg(e)


def _forwards(sides: Sequence[Expr], t: Expr, facts: Facts) -> Sequence[Expr]:
    """Both sides with the other sign, if they read better so."""
    known = [e for e in sides if not depends(e, [t])]
    is_backwards = any(looks_negative(e) or e.is_Add and orient_base(e, facts) != e for e in known)
    return list(map(_negated, sides)) if is_backwards else sides


def solving(score: Expr, span: Span, root: Expr, facts: Facts) -> list[Step]:
    """The equations between `score = 0` and its solution."""
    t, sides = span.variable, _balanced(terms(score))
    if ZERO in sides:
        sides = _balanced(terms(mul(*[f for f in factors(score) if f.is_Add and t in free(f)])))
    below = [f for f in factors(together(score)) if looks_negative(base_exponent(f)[1])]
    cleared = [tidy(add(*[div(e, mul(*below)) for e in terms(side)]), facts) for side in sides]
    common = mul(*[f for f in factors(cleared[0]) if f in factors(cleared[1])])
    cleared = [div(side, common) for side in cleared]
    found = collect(sub(*cleared), t)
    collected = _balanced([mul(shortest(c, facts), statistic) for statistic, c in found.items()])
    if len(found) == 2 and ONE in found:
        own, rest = mul(*next((shortest(c, facts), s) for s, c in found.items() if s is not ONE)), neg(found[ONE])
        collected = (neg(own), neg(rest)) if looks_negative(own) else (own, rest)
    lines, seen = list[Step](), list[set[Expr]]()
    for pair, name in (
        (sides, "set it to 0"),
        (_forwards(cleared, t, facts), "clear the fractions" if below else "divide"),
        (_forwards(collected, t, facts), "collect the terms"),
    ):
        if {*pair} not in seen and ZERO not in pair and t not in pair and sum(map(size, pair)) < 60:
            rule = Rule(name, routine=bool(lines))
            lines.append(_equation(pair, t, root, rule if lines else ALGEBRA, between(span.lo, root, span.hi)))
        seen.append({*pair})
    return lines


def in_a_vector(draft: Draft, head: Term, objective: Expr, t: Expr, root: Expr) -> None:
    """The objective is quadratic."""
    score = gradient(objective, t)
    draft.chain(node(Gradient, head, t)).equals(score, DIFFERENTIATE)
    draft.chain(node(Hessian, head, t)).equals(bend := jacobian(score, t), DIFFERENTIATE_AGAIN)
    draft.aside("This matrix is negative definite, so the global maximum is where the gradient is 0.")
    scale, matrix = scalar_part(neg(bend))
    sides = dot(matrix, t), multiplied_out(dot(div(ONE, scale), multiplied_out(subs(score, {t: ZERO}))))
    if size(root) > 1 and type(matrix) is not Eye and ZERO not in sides:
        draft.say("There")
        draft.items.append(_equation(sides, t, root, ALGEBRA))


def in_a_matrix(draft: Draft, head: Term, objective: Expr, t: Expr, root: Expr) -> None:
    """The objective is a multiple of log |t|, and of traces with either `t` or its inverse."""
    found = collect(objective, t)
    traces = [(pair, c) for statistic, c in found.items() if (pair := as_trace(statistic, t))]
    own, other = traces[0][0][0], add(*[dot(c, matrix) for (_, matrix), c in traces])
    k, back, letter = found.get(log(det(t)), ZERO), inverse(t), draft.setting.fresh("A", "B", "M")
    a = symbol_like(letter, letter.name, shape(t), Domain.DEFINITE)

    def of_trace(matrix: Expr) -> Expr:
        return matrix if own == t else neg(dot(back, *scalar_part(matrix), back))

    rules = [Pair(node(Gradient, e, t), "=", value) for e, value in ((log(det(t)), back), (trace(own, a), of_trace(a)))]
    draft.recall(Recalled(say("For symmetric matrices, {}.", rules)))
    draft.chain(node(Gradient, head, t)).equals(add(dot(k, back), of_trace(other)), DIFFERENTIATE)
    draft.aside("The function is concave in {}, so the global maximum is where this is 0.", own)
    draft.say("Multiply by {} on both sides:" if own != t else "There", *[t] * (own != t))
    sides = (dot(-TWO, k, t), dot(-TWO, other)) if own != t else (dot(TWO, k, back), dot(-TWO, other))
    draft.items.append(_equation(sides, t, root, ALGEBRA))


def on_a_simplex(draft: Draft, head: Term, t: Expr, counts: Expr) -> None:
    """The objective is the sum of each count times the logarithm of its entry."""
    j, multiplier = draft.setting.fresh("j", "l", "c"), draft.setting.fresh("lambda", "kappa", "eta")
    own, count = entry(t, j), entry(counts, j)
    draft.aside("The entries add up to 1. With a Lagrange multiplier {}, at the maximum", multiplier)
    draft.items.append(Definition(slope(head, own), div(count, own), DIFFERENTIATE))
    draft.items.append(Definition(div(count, own), multiplier, Rule("Lagrange's condition"), continues=True))
    draft.aside(
        "So {}, and their sum gives {}.",
        Pair(own, "=", div(count, multiplier)),
        Pair(multiplier, "=", entry_sum(counts)),
    )

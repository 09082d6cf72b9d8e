"""General moves that reduce an integral to others. Each is a visible step."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import permutations

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, log, mul, neg, power, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.conversion import condition_of
from symbayes.algebra.differentiate import NotDifferentiable, diff
from symbayes.algebra.functions import adopt
from symbayes.algebra.invert import bound_on, invert, whole_limit
from symbayes.algebra.limits import limit
from symbayes.algebra.nodes import BetaI, Expr, Kind, Name, Phi
from symbayes.algebra.polynomial import collect, degrees, expand, factor, linear
from symbayes.algebra.relations import NONZERO, POSITIVE, Relation, between
from symbayes.algebra.substitute import rebuild, subs, swap, unfold
from symbayes.algebra.tidy import orient, shortest, spread, tidy
from symbayes.algebra.timing import within
from symbayes.algebra.trees import factors, free, names, size, walk
from symbayes.calculus.cases import switches
from symbayes.calculus.problem import MOST_MOVES, Problem, unnamed
from symbayes.distributions import scalar as families
from symbayes.steps.display import at, plus, slope, times
from symbayes.steps.outcome import Diverges, Outcome, Solved
from symbayes.steps.rules import DIFFERENTIATE, LINEARITY
from symbayes.steps.step import Link, Pair, Rule, linked, say
from symbayes.syntax.expressions import formula

Solve = Callable[[Problem], Outcome]
MOST_PARTS = 70
_REWRITES = {  # a function in terms of those that kernels know
    sp.cosh: "(exp(a) + exp(-a))/2",
    sp.sinh: "(exp(a) - exp(-a))/2",
    sp.tanh: "(exp(2*a) - 1)/(exp(2*a) + 1)",
    sp.erf: "2*Phi(sqrt(2)*a) - 1",
    sp.erfc: "2*Phi(-sqrt(2)*a)",
    sp.lowergamma: "b^a*exp(-b)*hyp1f1(1, a + 1, b)/a",
    sp.uppergamma: "gamma(a) - lowergamma(a, b)",
    BetaI: "a^b*hyp2f1(b, 1 - c, b + 1, a)/(b*beta(b, c))",
}


def _sum_of(parts: list[tuple[Expr, Problem]], rule: Rule, solve: Solve, definite: bool) -> Outcome:
    """A sum of multiples of integrals. One that diverges settles the matter only if none can cancel it."""
    found = []
    for c, part in parts:
        outcome = solve(part)
        if not isinstance(outcome, Solved):
            return outcome if definite else None
        found.append(outcome.scaled(c))
    used = {s.links[-1].rule.name for s in found if s.links}
    inner = [step for (c, part), s in zip(parts, found) for step in linked(times(c, part.shown()), s.links)]
    links = (
        Link(
            plus(
                *[
                    times(mul(c, part.form.constant), part.shown(part.form.kernel))
                    if not part.discrete
                    else times(c, part.shown())
                    for c, part in parts
                ]
            ),
            rule,
        ),
        Link(plus(*[s.value for s in found]), Rule(used.pop() if len(used) == 1 else "do each in turn").through(inner)),
    )
    conditions = tuple(dict.fromkeys(c for s in found for c in s.conditions))
    return Solved(add(*[s.value for s in found]), links, conditions, parts=tuple(found))


def linearity(p: Problem, solve: Solve) -> Outcome:
    """∫ (f + g)·h = ∫ f·h + ∫ g·h. Sums that a kernel could not absorb are multiplied out first."""
    form = p.form
    sums = {b: k for b, k in form.powers.items() if b.is_Add and k.is_Integer and 0 < k <= 16}
    curved = {b: k for b, k in sums.items() if not linear(b, p.t)}
    chosen = curved or {b: k for b, k in sums.items() if b != sub(ONE, p.t)} or sums
    product = mul(*map(power, chosen, chosen.values()))
    found = collect(product, p.t)
    if not chosen or len(found) > MOST_PARTS:
        return None
    rest, name = div(form.kernel, product), p.name if len(found) < 3 else unnamed
    parts = [(c, p.but(f=mul(statistic, rest), name=name)) for statistic, c in found.items()]
    outcome = _sum_of(parts, LINEARITY, solve, all(p.inside.nonnegative(mul(c, s)) for s, c in found.items()))
    return outcome.scaled(form.constant) if isinstance(outcome, Solved) else outcome


def split_at_corner(p: Problem, solve: Solve) -> Outcome:
    """Split where an absolute value or a piece changes, or else where an even power turns."""
    f = p.form.kernel
    turns = [e.args[0] for e in walk(f) if e.is_Pow and e.args[1].is_even and e.args[0] == p.t] if p.special else []
    for g in (*switches(f, [p.t]), *turns):
        bound = bound_on(Relation(g), p.t, p.inside) if p.inside.sign(g) & NONZERO == NONZERO else None
        if bound is None or p.discrete:
            continue
        middle, sides = p.facts.clip(bound[0], p.lo, p.hi), (neg(g), g) if bound[1] else (g, neg(g))
        if type(middle) in (sp.Max, sp.Min):  # a piece may be empty, so what holds inside it must not rewrite its ends
            if len({cut for cut in names(middle) if cut.kind is Kind.CUT}) > 1:
                return None  # three points whose order is not known make no formula worth reading
            middle = Name("c", middle, Kind.CUT)
        parts = []
        for lo, hi, side in ((p.lo, middle, sides[0]), (middle, p.hi, sides[1])):
            facts = p.facts.given([Relation(side)])
            piece = spread(f, facts.given(between(lo, p.t, hi)))
            if lo != hi and piece is not ZERO:
                parts.append((ONE, p.but(f=piece, lo=lo, hi=hi, facts=facts)))
        rule = Rule("split the range", say("split at {}", Pair(p.t, "=", unfold(middle, Kind.CUT))))
        outcome = _sum_of(parts, rule, solve, middle == bound[0])
        return _uncut(outcome).scaled(p.form.constant) if isinstance(outcome, Solved) else outcome
    return None


def narrow(p: Problem, solve: Solve) -> Outcome:
    """An indicator in a sum leaves only some of its terms."""
    for switch in factors(p.f):
        condition = condition_of(switch)
        bound = condition and bound_on(condition, p.t, p.facts)
        if not (condition and bound):
            continue
        end = whole_limit(*bound, condition.sign == POSITIVE, p.facts)
        lo, hi = (
            (p.facts.extreme(sp.Max, [p.lo, end]), p.hi) if bound[1] else (p.lo, p.facts.extreme(sp.Min, [p.hi, end]))
        )
        if not (INFINITE & {lo, hi} or p.facts.at_most(lo, hi)):
            return Solved(ZERO, (Link(ZERO, Rule("no term is left")),)) if p.facts.positive(sub(lo, hi)) else None
        kept = p.but(f=mul(*[f for f in factors(p.f) if f is not switch]), lo=lo, hi=hi)
        outcome = solve(kept)
        if isinstance(outcome, Solved):
            return Solved(
                outcome.value, (Link(kept.shown(), Rule("only these terms count")), *outcome.links), outcome.conditions
            )
        return outcome
    return None


def _uncut(solved: Solved) -> Solved:
    """With the point of the cut written out again."""

    def opened(e: Expr) -> Expr:
        return unfold(e, Kind.CUT)

    links = tuple(Link(opened(link.formula), link.rule) for link in solved.links)
    conditions = tuple(Relation(opened(r.expr), r.sign) for r in solved.conditions)
    return replace(solved, value=opened(solved.value), links=links, conditions=conditions, parts=())


def differentiate_normaliser(p: Problem, solve: Solve) -> Outcome:
    """∫ Tᵏ f = dᵏ/dεᵏ ∫ exp(εT) f at ε = 0, for a statistic T such as log t."""
    for base, k in p.form.powers.items():
        if type(base) in (sp.log, sp.cos, sp.sin) and k.is_Integer and 0 < k <= 4:
            e = p.fresh("epsilon")
            rest = mul(p.form.constant, div(p.form.kernel, power(base, k)))
            tilted = p.but(f=mul(rest, exp(mul(e, base))), name=unnamed)
            outcome = solve(tilted)
            if not isinstance(outcome, Solved):
                continue
            needs = tuple(r for c in outcome.conditions if not p.facts.decide(r := c.map({e: ZERO})))
            try:
                value = outcome.value
                for _ in range(k):
                    value = diff(value, e)
                value = tidy(subs(value, {e: ZERO}), p.facts)
            except (NotDifferentiable, ZeroDivisionError):
                continue
            if any(p.facts.decide(r) is False or r.sign == NONZERO for r in needs):
                continue
            lines = [at(slope(outcome.value, *[e] * k), {e: ZERO})] if k <= 2 else []
            rule = Rule("differentiate the normaliser", say("multiply by {} to bring down {}", exp(mul(e, base)), base))
            last = Link(value, DIFFERENTIATE.through(linked(tilted.shown(), outcome.links)))
            return Solved(value, (*[Link(line, rule) for line in lines], last), needs)
    return None


def _candidates(p: Problem) -> Iterator[Expr]:
    """Functions of `t` found among the statistics, then the affine maps that send roots and limits to 0 and 1."""
    t, form = p.t, p.form
    inner = [part for e in (*form.terms, *form.powers) for part in walk(e) if t in free(part) and part.args]
    yield from (g for g in inner if not g.is_Indexed and not g.is_Add and not linear(g, t) and not g.is_Mul)
    yield from (g for g in inner if (g.is_Add or g.is_Mul) and not linear(g, t))
    yield from (power(g, TWO) for g in inner if type(g) is sp.sin)
    lines = [line for g in (*form.powers, *inner) if (line := linear(g, t))]
    roots = list(dict.fromkeys(neg(div(b, a)) for a, b in lines))
    ends = [end for end in (p.lo, p.hi) if end not in INFINITE]
    for zero, one in permutations(dict.fromkeys([*roots, *ends]), 2):
        may_meet = unfold(sub(one, zero), Kind.CUT) != sub(one, zero)  # a piece may be empty
        if not may_meet and (zero in roots and one in roots or (zero in ends and one in ends and p.special)):
            yield shortest(div(sub(t, zero), sub(one, zero)), p.facts)
    for zero in dict.fromkeys([*roots, *(ends if p.special else [])]):
        yield sub(t, zero) if p.inside.nonnegative(sub(t, zero)) else sub(zero, t)
    if t in form.powers:
        yield div(ONE, t)


def _with_exponents_expanded(e: Expr, u: Expr) -> Expr:
    e = rebuild(e, lambda part: _with_exponents_expanded(part, u) if u in free(part) else part)
    if type(e) is sp.exp and any(type(part) is sp.log for part in walk(e)):
        return exp(expand(e.args[0])) if size(expand(e.args[0])) <= size(e.args[0]) + 8 else e
    return e


def change_variable(p: Problem, g: Expr, u: Expr) -> Problem | None:
    """The same integral in u = g(t), if `g` is monotone."""
    inverse = invert(g, p.t, u, p.inside)
    if inverse is None or inverse.rising is None:
        return None
    has_pole = any(type(e) is sp.log or e.is_Pow and not p.facts.positive(e.args[1]) for e in walk(g) if p.t in free(e))
    if has_pole and any(unfold(end, Kind.CUT) != end for end in (p.lo, p.hi)):
        return None  # the cut may be at the pole or away from it, and the limit there is not one formula
    ends = [limit(g, p.t, end, side, p.inside) for end, side in ((p.lo, 1), (p.hi, -1))]
    if None in ends:
        return None
    lo, hi = (shortest(spread(end, p.facts), p.facts) for end in (ends if inverse.rising else ends[::-1]))
    known = [r.map({p.t: inverse.value}) for r in p.inside.relations if p.t in free(r.expr)] if linear(g, p.t) else []
    signs = [Relation(mul(side, u)) for side in (ONE, MINUS_ONE) if p.inside.positive(mul(side, g))]
    facts = p.facts.given([*signs, *[Relation(expand(r.expr), r.sign) for r in known if r.sign == POSITIVE]])
    inside = facts.given(between(lo, u, hi))
    try:
        if type(g) is Phi or type(g) is sp.erf:
            f = subs(swap(div(p.f, diff(g, p.t)), {g: u}), {p.t: inverse.value})
        else:
            f = mul(subs(swap(p.f, {g: u}), {p.t: inverse.value}), diff(inverse.value, u))
    except NotDifferentiable:
        return None
    f = _with_exponents_expanded(spread(f if inverse.rising else neg(f), inside), u)
    return p.but(f=f, t=u, lo=lo, hi=hi, facts=facts, changes=p.changes - 1)


def substitute(p: Problem, solve: Solve) -> Outcome:
    """∫ f(t) dt = ∫ f(t(u)) |dt/du| du."""
    if not p.changes:
        return None
    u = p.fresh("u v w")
    for g in dict.fromkeys(_candidates(p)):
        other = change_variable(p, g, u) if g != p.t else None
        outcome = solve(other) if other else None
        if other and isinstance(outcome, Diverges):
            return Diverges(say("in {} {}", Pair(u, "=", g), outcome.reason))
        if other and isinstance(outcome, Solved):
            first = Link(
                times(other.form.constant, other.shown(other.form.kernel)),
                Rule("substitute", say("substitute {}", Pair(u, "=", g))),
            )
            law, of = outcome.law, g if outcome.of is None else subs(outcome.of, {u: g})
            if law and law.family is families.Normal and of == log(p.t):
                law, of = families.LogNormal(law["mean"], var=law["var"]), None
            kernel = None
            if outcome.kernel and outcome.law:
                back = mul(subs(outcome.kernel.formula, {u: g}), spread(call(sp.Abs, diff(g, p.t)), p.inside))
                kernel = Link(back, Rule("change of variable"))
            return replace(outcome, links=(first, *outcome.links), law=law, of=of, kernel=kernel, parts=())
    return None


def rewritten(p: Problem, solve: Solve) -> Outcome:
    """Factor the polynomials, or write functions in terms of those that have kernels, or take partial fractions."""
    if not p.special or p.depth > MOST_MOVES // 2:  # partial fractions and linearity can undo each other
        return None
    for f, reason in _rewritings(p):
        outcome = solve(p.but(f=f)) if f != p.form.kernel else None
        if isinstance(outcome, Solved):
            outcome = replace(outcome, links=(Link(p.shown(f), Rule(reason)), *outcome.links))
            return outcome.scaled(p.form.constant)
    return None


def _rewritings(p: Problem) -> Iterator[tuple[Expr, str]]:
    t, f = p.t, p.form.kernel
    calls = [part for part in walk(f) if type(part) in _REWRITES and t in free(part)]
    known = {part: formula(_REWRITES[type(part)], **dict(zip("abc", part.args))) for part in calls}
    if known:
        yield swap(f, known), "write out " + next(iter(known)).func.__name__.replace("BetaI", "the series")
    sums = {b: orient(factor(b), p.inside) for b in p.form.powers if b.is_Add and size(b) < 30 and not linear(b, t)}
    if factored := {b: product for b, product in sums.items() if not product.is_Add}:
        yield swap(f, factored), "factor"
    rational = {b: k for b, k in p.form.powers.items() if k.is_Integer and -4 <= k < 0 and degrees(b, t)}
    if len(rational) > 1 and size(f) < 40:
        fraction = mul(*map(power, rational, rational.values()))
        yield mul(div(f, fraction), _partial_fractions(fraction, t)), "partial fractions"


def _partial_fractions(fraction: Expr, t: Expr) -> Expr:
    letters = {e: sp.Dummy() for e in walk(fraction) if not (e.is_Number or e.is_Add or e.is_Mul or e.is_Pow)}
    try:
        found = within(0.5, lambda: sp.apart(fraction.xreplace(letters), letters[t]))
    except (sp.PolynomialError, NotImplementedError):
        return fraction
    return fraction if found is None else subs(adopt(found), {dummy: part for part, dummy in letters.items()})

"""The posterior of a function of the unknowns, by a change of variable."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symbayes.algebra.build import ONE, call, free, mul, node, subs
from symbayes.algebra.differentiate import diff
from symbayes.algebra.facts import Relation, between
from symbayes.algebra.invert import invert
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.algebra.polynomial import linear
from symbayes.algebra.tidy import reduce_relation, tidy
from symbayes.calculus.eliminate import region
from symbayes.calculus.moves import change_variable
from symbayes.calculus.problem import Problem
from symbayes.questions.bayes import Meaning
from symbayes.questions.posterior import Conditional, from_kernel, kernel_of
from symbayes.questions.work import Stuck, Work
from symbayes.steps.shown import at, slope, term, times
from symbayes.steps.step import Pair, Span, say


def transformed(work: Work, found: Sequence[Conditional], g: Expr, u: Expr) -> Conditional:
    """The posterior of u = g, given the posterior of the variables in `g`."""
    for chosen in found:
        t, facts = chosen.span.variable, work.facts
        inverse = invert(g, t, u, facts) if t in free(g) else None
        shift = linear(g, t) if chosen.span.discrete else None
        if (
            inverse
            and inverse.rising is not None
            and (not chosen.span.discrete or shift and abs(shift[0]) == 1 and facts.is_integer(g))
        ):
            break
    else:
        raise Stuck(say("the distribution of {}, which is not monotone in any unknown", g))
    others = [c.span.variable for c in found if c is not chosen]
    signs = [Relation(mul(side, u)) for side in (ONE, -ONE) if facts.positive(mul(side, g))]
    constraints = [r.map({t: inverse.value}) for c in found for r in c.constraints]
    if not others and not chosen.span.discrete:
        mapped = change_variable(Problem(ONE, t, chosen.span.lo, chosen.span.hi, facts), g, u)
        if mapped is None:
            raise Stuck(say("the range of {}", g))
        constraints = signs = between(mapped.lo, u, mapped.hi)
    work.extra.append(u)
    work.facts = facts = facts.given(signs, [u] if chosen.span.discrete else [])
    constraints = [r for r in (reduce_relation(r, facts) for r in constraints) if free(r.expr)]
    constraints += [r for c in found if c is not chosen for r in c.constraints if t not in free(r.expr)] + signs
    work.facts = facts = facts.given(constraints)
    jacobian = (
        ONE if chosen.span.discrete else tidy(mul(ONE if inverse.rising else -ONE, diff(inverse.value, u)), facts)
    )
    density = mul(subs(mul(*[c.density for c in found]), {t: inverse.value}), jacobian)
    variables, data = (
        [u, *others],
        tuple(s for s in dict.fromkeys(x for c in found for x in c.head.label.given) if s in work.data),
    )
    inside = [call(Indicator, r.expr) for c in found for r in c.constraints if t in free(r.expr)]
    lo, hi, *_ = region(u, signs, facts, False)
    spans = [Span(u, lo, hi, chosen.span.discrete), *[c.span for c in reversed(found) if c is not chosen]]
    meaning = Meaning(times(at(times(*[c.density for c in found], *inside), {t: inverse.value}), jacobian), spans, data)
    work.heading("Change of variable")
    work.aside("Put {}, so that {}.", Pair(u, "=", g), Pair(t, "=", inverse.value))
    if jacobian is not ONE:
        work.say("The Jacobian is")
        work.chain(node(sp.Abs, slope(term(t.name, (), (), inverse.value), u))).equals(jacobian)
    chain = work.chain(meaning.posterior(variables, normalise=False))
    kernel = kernel_of(density, variables, work)
    chain.proportional(variables, kernel, "substitute" if jacobian is ONE else "substitute, times the Jacobian")
    work.unknowns |= {u}
    return from_kernel(work, chain, kernel, constraints, [others, [u]], meaning, [u])[0]

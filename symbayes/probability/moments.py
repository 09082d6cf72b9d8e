"""Means and variances. Sums and products over independent variables are taken apart first."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import sympy as sp

from symbayes.algebra.build import add, exp, mul, neg, power, separate, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.matrices import affine, dot, outer, shape, transpose
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import expand, is_expandable
from symbayes.algebra.trees import depends, factors, node, terms
from symbayes.distributions.family import Summary
from symbayes.probability.draft import Chain, Draft, Stuck, operation, refuse
from symbayes.probability.expect import expect
from symbayes.probability.measure import Factor, Measure
from symbayes.steps.display import Term, plus, times
from symbayes.steps.outcome import Diverges, undecided
from symbayes.steps.rules import INDEPENDENCE, INSERT, LINEARITY
from symbayes.steps.step import Rule, say


@operation
def moment(draft: Draft, measure: Measure, summary: Summary, g: Expr) -> Expr:
    """The mean or the variance of `g`; of a vector, the variance is the covariance matrix."""
    moments = _Moments(draft, measure, f"the {summary} does not exist")
    return moments.mean(g) if summary is Summary.MEAN else moments.variance(g)


def moment_term(measure: Measure, summary: Summary, g: Expr) -> Term:
    mean = measure.averaged("E", [g], g)
    if summary is Summary.MEAN:
        return mean
    squared = outer(sub(g, mean)) if shape(g) else node(sp.Pow, plus(g, times(MINUS_ONE, mean)), TWO)
    return measure.averaged("Var", [g], squared)


class _Moments:
    def __init__(self, draft: Draft, measure: Measure, infinite: str) -> None:
        self.draft, self.measure, self.infinite = draft, measure, infinite
        self.groups, self.means = measure.written.groups(), dict[Expr, Expr]()

    def mean(self, g: Expr) -> Expr:
        if self._touched(g) and g not in self.means:
            self.means[g] = self._mean(g)
        return self.means.get(g, g)

    def _mean(self, g: Expr) -> Expr:
        if (value := self._from_family(Summary.MEAN, g)) is not None:
            return value
        head = moment_term(self.measure, Summary.MEAN, g)
        if len(self._touched(g)) > 1:
            if g.is_Add or is_expandable(g) or any(f.is_Add and len(self._touched(f)) > 1 for f in factors(g)):
                pairs = [separate(t, self.draft.unknowns) for t in terms(g if g.is_Add else expand(g))]
                values, shown = [mul(c, self.mean(e)) for c, e in pairs], [times(c, self._named(e)) for c, e in pairs]
                return self._combined(head, plus(*shown), LINEARITY, plus(*values)).tidy(add(*values))
            if pieces := self._apart(map(exp, terms(g.args[0])) if type(g) is sp.exp else factors(g), mul):
                values = list(map(self.mean, pieces))
                chain = self._combined(head, times(*map(self._named, pieces)), INDEPENDENCE, times(*values))
                return chain.tidy(mul(*values))
        return self.draft.run(expect, self.measure, Factor(g, g), head, self.infinite).formula

    def variance(self, g: Expr) -> Expr:
        if (value := self._from_family(Summary.VARIANCE, g)) is not None:
            return value
        head = moment_term(self.measure, Summary.VARIANCE, g)
        if len(self._touched(g)) > 1 and (pieces := self._apart(terms(g), add)):
            shown, values = [], []
            for c, e in (separate(piece, self.draft.unknowns) for piece in pieces if self._touched(piece)):
                value = self.draft.shortened(self.variance(e))
                shown.append(times(power(c, TWO), moment_term(self.measure, Summary.VARIANCE, e).denoting(value)))
                values.append(mul(power(c, TWO), value))
            self._combined(head, plus(*shown), INDEPENDENCE, plus(*values))
            return add(*values)
        first, second = power(self.mean(g), TWO), self.mean(power(g, TWO))
        shortcut = plus(self._named(power(g, TWO)), times(MINUS_ONE, node(sp.Pow, self._named(g), TWO)))
        return self._combined(head, shortcut, Rule("the shortcut formula"), plus(second, neg(first))).tidy(
            sub(second, first)
        )

    def _touched(self, e: Expr) -> list[list[Expr]]:
        return [group for group in self.groups if depends(e, group)]

    def _apart(self, parts: Iterable[Expr], join: Callable[..., Expr]) -> list[Expr] | None:
        """The parts gathered by the independent group that each depends on, if none depends on two."""
        parts = list(parts)
        if len(parts) < 2 or any(len(self._touched(part)) > 1 for part in parts):
            return None
        joined = [join(*[p for p in parts if self._touched(p) == key]) for key in ([], *[[g] for g in self.groups])]
        return [e for e in joined if e != join()]

    def _named(self, g: Expr) -> Expr:
        """The name of a mean whose value an earlier chain has shown."""
        return moment_term(self.measure, Summary.MEAN, g).denoting(self.mean(g)) if self._touched(g) else g

    def _combined(self, head: Term, shown: Expr, rule: Rule, values: Expr) -> Chain:
        return self.draft.chain(head).starts(shown, rule).equals(values, INSERT)

    def _from_family(self, summary: Summary, g: Expr) -> Expr | None:
        """Of a variable, or of a linear map of a vector, whose family states this moment."""
        density, *others = self.measure.behind(g).factors
        t, law = density.span.variable, density.law
        line = affine(g, t) if shape(g) and shape(t) else (ONE, ZERO) if g == t else None
        if others or line is None or law is None or summary not in law.family.summaries:
            if shape(g):
                raise Stuck(say(f"the {summary} of {{}}", g))
            return None
        value, needs = law.family.summaries[summary](**law.letters())
        if isinstance(conditions := undecided(needs, self.draft.facts), Diverges):
            refuse(self.infinite + ": {}", conditions.reason)
        self.draft.assume(conditions)
        value = (
            add(dot(line[0], value), line[1]) if summary is Summary.MEAN else dot(line[0], value, transpose(line[0]))
        )
        own = Measure.of([Factor(density.formula, density.formula, (), density.spans)], density.name.label.given)
        head = moment_term(own if shape(g) else self.measure, summary, g)  # two integrals over a vector are too many
        self.draft.chain(head).equals(value, Rule(f"the {summary} of this {law.family.noun}"))
        return value

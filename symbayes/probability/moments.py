"""Means and variances. Sums and products over independent variables are taken apart first."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import sympy as sp

from symbayes.algebra.build import add, exp, mul, neg, power, separate, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.matrices import Quad, affine, dot, outer, quad, shape, trace, transpose
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.polynomial import collect, expand, is_expandable
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import shortest, tidy
from symbayes.algebra.trees import bind, depends, factors, free, node, terms, unindexed
from symbayes.distributions.family import Summary
from symbayes.probability.densities import sample_of
from symbayes.probability.draft import Chain, Draft, Stuck, operation, refuse
from symbayes.probability.expect import expect
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.members import Draws, by_equal_indices, polynomial_in_sums
from symbayes.steps.display import Term, plus, times
from symbayes.steps.outcome import Diverges, undecided
from symbayes.steps.rules import INDEPENDENCE, INSERT, KNOWN, LINEARITY, SHORTCUT
from symbayes.steps.step import Rule, say


@operation
def moment(draft: Draft, measure: Measure, summary: Summary, g: Expr) -> Expr:
    """The mean or the variance of `g`; of a vector, the variance is the covariance matrix."""
    moments = Moments(draft, measure, f"the {summary} does not exist")
    if summary is Summary.MEAN and not depends(g, map(unindexed, measure.variables)):
        draft.chain(moment_term(measure, summary, g)).equals(g, KNOWN)
    return moments.mean(g) if summary is Summary.MEAN else moments.variance(g)


def moment_term(measure: Measure, summary: Summary, g: Expr) -> Term:
    mean = measure.averaged("E", [g], g)
    if summary is Summary.MEAN:
        return mean
    squared = outer(sub(g, mean)) if shape(g) else node(sp.Pow, plus(g, times(MINUS_ONE, mean)), TWO)
    return measure.averaged("Var", [g], squared)


class Moments:
    """Writes into the draft, and derives each mean once. `infinite` says what it means if one diverges."""

    def __init__(self, draft: Draft, measure: Measure, infinite: str) -> None:
        self.draft, self.measure, self.infinite = draft, measure, infinite
        self.groups, self.means = measure.written.groups(), dict[Expr, Expr]()
        self._one: Moments | None = None
        self.samples = [
            Draws(plate, f)
            for f in measure.factors
            if measure.of_sums and (v := draft.joint.variable(f.span.variable))
            for plate in v.plates
        ]

    def mean(self, g: Expr) -> Expr:
        if self._touched(g) and g not in self.means:
            self.means[g] = self._mean(g)
        return self.means.get(g, g)

    def _mean(self, g: Expr) -> Expr:
        if self._has_sums(g):
            return self._of_sums(g)
        if (value := self._from_family(Summary.MEAN, g)) is not None:
            return value
        if type(g) is Quad and not self._touched(g.args[1]):
            return self._of_quadratic_form(g)
        head, (c, inner) = moment_term(self.measure, Summary.MEAN, g), separate(g, self.measure.variables)
        if free(c) and not shape(g):
            return self.combined(head, times(c, self.named(inner)), LINEARITY, times(c, self.mean(inner))).tidy(
                mul(c, self.mean(inner))
            )
        if len(self._touched(g)) > 1:
            if g.is_Add or is_expandable(g) or any(f.is_Add and len(self._touched(f)) > 1 for f in factors(g)):
                pairs = [separate(t, self.draft.unknowns) for t in terms(g if g.is_Add else expand(g))]
                values, shown = [mul(c, self.mean(e)) for c, e in pairs], [times(c, self.named(e)) for c, e in pairs]
                return self.combined(head, plus(*shown), LINEARITY, plus(*values)).tidy(add(*values))
            if pieces := self._apart(map(exp, terms(g.args[0])) if type(g) is sp.exp else factors(g), mul):
                values = list(map(self.mean, pieces))
                chain = self.combined(head, times(*map(self.named, pieces)), INDEPENDENCE, times(*values))
                return chain.tidy(mul(*values))
        return self.draft.run(expect, self.measure, Factor(g, g), head, self.infinite).formula

    def variance(self, g: Expr) -> Expr:
        if not self._touched(g):
            self.draft.chain(moment_term(self.measure, Summary.VARIANCE, g)).equals(ZERO, KNOWN)
            return ZERO
        if (value := self._from_family(Summary.VARIANCE, g)) is not None:
            return value
        head = moment_term(self.measure, Summary.VARIANCE, g)
        if self._has_sums(g) and (value := self._variance_of_sum(g, head)) is not None:
            return value
        if len(self._touched(g)) > 1 and not self._has_sums(g) and (pieces := self._apart(terms(g), add)):
            shown, values = [], []
            for c, e in (separate(piece, self.draft.unknowns) for piece in pieces if self._touched(piece)):
                value = self.draft.shortened(self.variance(e))
                shown.append(times(power(c, TWO), moment_term(self.measure, Summary.VARIANCE, e).denoting(value)))
                values.append(mul(power(c, TWO), value))
            self.combined(head, plus(*shown), INDEPENDENCE, plus(*values))
            return add(*values)
        c, inner = separate(
            add(*[e for e in terms(g) if self._touched(e)]), list(map(unindexed, self.measure.variables))
        )
        if inner != g:
            value = self.variance(inner)
            shown = times(power(c, TWO), moment_term(self.measure, Summary.VARIANCE, inner).denoting(value))
            return self.draft.chain(head).starts(shown, Rule("shift and scale")).tidy(mul(power(c, TWO), value))
        first, second = power(self.mean(g), TWO), self.mean(power(g, TWO))
        shortcut = plus(self.named(power(g, TWO)), times(MINUS_ONE, node(sp.Pow, self.named(g), TWO)))
        return self.combined(head, shortcut, SHORTCUT, plus(second, neg(first))).tidy(sub(second, first))

    def _of_quadratic_form(self, g: Expr) -> Expr:
        u, weight = g.args
        mean, cov = self.mean(u), self.variance(u)
        value = add(quad(expand(mean), weight), trace(weight, cov))
        self.draft.chain(moment_term(self.measure, Summary.MEAN, g)).equals(value, Rule("the mean of a quadratic form"))
        return value

    def _has_sums(self, g: Expr) -> bool:
        return any(d.is_reduced_in(g) for d in self.samples)

    def _total(self, plate: Plate, e: Expr) -> Expr:
        return sample_of(self.draft.setting, Plates([plate])).total(e)

    def _members(self) -> Moments:
        """The moments of one member, given its parents."""
        if self._one is None:
            given = dict.fromkeys(s for d in self.samples for s in d.given)
            self._one = Moments(self.draft, Measure.of([d.density for d in self.samples], given), self.infinite)
        return self._one

    def _of_sums(self, g: Expr) -> Expr:
        """A polynomial in sums over samples."""
        if (parts := polynomial_in_sums(g, self.samples)) is None:
            raise Stuck(say("the average of {}", g))
        one, alike, letters = self._members(), all(d.alike for d in self.samples), dict[Expr, Expr]()

        def mean(h: Expr) -> Expr:
            plain = alike and not any(s.is_Indexed and s not in one.measure.variables for s in free(h))
            return letters.setdefault(h, sp.Dummy()) if plain else one.mean(h)

        found = collect(
            expand(add(*[mul(c, by_equal_indices(sums, mean, self._total)) for c, sums in parts])), *letters.values()
        )
        pairs = [(c, e) for e, k in found.items() if (c := shortest(k, self.draft.facts)) is not ZERO]
        used = {s: h for h, s in letters.items() if any(s in free(e) for _, e in pairs)}
        named, values = {s: one.named(h) for s, h in used.items()}, {s: one.mean(h) for s, h in used.items()}
        value = add(*[mul(c, subs(e, values)) for c, e in pairs])
        head, shown = moment_term(self.measure, Summary.MEAN, g), plus(*[times(c, subs(e, named)) for c, e in pairs])
        rule = (
            Rule("terms with different indices are independent")
            if any(len(sums) > 1 for _, sums in parts)
            else LINEARITY
        )
        if not self._touched(value):
            return self.combined(head, shown, rule, plus(*[times(c, subs(e, values)) for c, e in pairs])).tidy(value)
        value = tidy(expand(value), self.draft.facts)
        outer = self.mean(value)
        self.combined(head, self.named(value), Rule("average over the sample first"), outer)
        return outer

    def _variance_of_sum(self, g: Expr, head: Term) -> Expr | None:
        """Of a multiple of one sum, whose terms are independent."""
        parts = [(c, sums) for c, sums in polynomial_in_sums(g, self.samples) or () if sums or self._touched(c)]
        if len(parts) != 1 or len(parts[0][1]) != 1 or len(self.measure.factors) > len(self.samples):
            return None
        c, ((d, h),) = parts[0]
        each = self._members().variance(h)
        shown = moment_term(self._members().measure, Summary.VARIANCE, h).denoting(each)
        value = mul(power(c, TWO), self._total(d.plate, each))
        return (
            self.draft.chain(head).starts(times(power(c, TWO), bind(sp.Sum, shown, *d.plate)), INDEPENDENCE).tidy(value)
        )

    def _touched(self, e: Expr) -> list[list[Expr]]:
        return [group for group in self.groups if depends(e, map(unindexed, group))]

    def _apart(self, parts: Iterable[Expr], join: Callable[..., Expr]) -> list[Expr] | None:
        """The parts gathered by the independent group that each depends on, if none depends on two."""
        parts = list(parts)
        if len(parts) < 2 or any(len(self._touched(part)) > 1 for part in parts):
            return None
        joined = [join(*[p for p in parts if self._touched(p) == key]) for key in ([], *[[g] for g in self.groups])]
        return [e for e in joined if e != join()]

    def named(self, g: Expr) -> Expr:
        """The name of a mean whose value an earlier chain has shown."""
        return moment_term(self.measure, Summary.MEAN, g).denoting(self.mean(g)) if self._touched(g) else g

    def combined(self, head: Term, shown: Expr, rule: Rule, values: Expr) -> Chain:
        return self.draft.chain(head).starts(shown, rule).equals(values, INSERT)

    def _from_family(self, summary: Summary, g: Expr) -> Expr | None:
        """Of a variable, or of a linear map of a vector, whose family states this moment."""
        if self._has_sums(g):
            return None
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

"""Means and variances. Sums and products over independent variables are taken apart first."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import sympy as sp

from symbayes.algebra.build import add, exp, mul, neg, power, separate, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.matrices import dot, shape, transpose
from symbayes.algebra.multilinear import by_matrix, by_scalars, multiplied_out, tidied
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.polynomial import assemble, collect, expand, is_expandable
from symbayes.algebra.products import NotPolynomial
from symbayes.algebra.substitute import subs, swap
from symbayes.algebra.tidy import shortest, tidy
from symbayes.algebra.trees import bind, depends, factors, free, free_in, names, node, outermost, size, terms, unindexed
from symbayes.distributions.family import Distribution, Summary
from symbayes.distributions.scalar import Normal
from symbayes.numeric.integrands import nesting
from symbayes.probability.arrays import Averages
from symbayes.probability.densities import sample_of
from symbayes.probability.draft import Chain, Draft, Stuck, operation
from symbayes.probability.expect import expect
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.members import Draws, by_equal_indices, polynomial_in_sums
from symbayes.steps.display import Role, Term, plus, term, times
from symbayes.steps.rules import INDEPENDENCE, INSERT, KNOWN, LINEARITY, SHORTCUT
from symbayes.steps.step import Definition, Pair, Rule, Step, say


@operation
def moment(draft: Draft, measure: Measure, summary: Summary, g: Expr) -> Expr:
    """The mean or the variance of `g`; of a vector, the variance is the covariance matrix."""
    is_the_question = measure.role is not Role.POSTERIOR and measure.behind(g).variables == [g]
    moments = Moments(draft, measure, f"the {summary} does not exist", quoting=not is_the_question)
    if summary is Summary.MEAN and not depends(g, map(unindexed, measure.variables)):
        draft.chain(moment_term(measure, summary, g)).equals(g, KNOWN)
    return moments.mean(g) if summary is Summary.MEAN else moments.variance(g)


def moment_term(measure: Measure, summary: Summary, g: Expr) -> Term:
    return measure.averaged("E", [g], g) if summary is Summary.MEAN else covariance_term(measure, g, g)


def deviation(measure: Measure, g: Expr) -> Expr:
    mean = moment_term(measure, Summary.MEAN, g)
    return sub(g, mean) if shape(g) else plus(g, times(MINUS_ONE, mean))


def covariance_term(measure: Measure, g: Expr, h: Expr) -> Term:
    left, right = (deviation(measure, e) for e in (g, h))
    product = (
        dot(left, transpose(right))
        if shape(g) or shape(h)
        else node(sp.Pow, left, TWO)
        if g == h
        else times(left, right)
    )
    return measure.averaged("Var" if g == h else "Cov", dict.fromkeys((g, h)), product)


class Moments:
    """Writes into the draft, and derives each mean once. `infinite` says what it means if one diverges.

    If it is `quoting`, the mean or the variance of a named distribution takes one line.
    """

    def __init__(self, draft: Draft, measure: Measure, infinite: str, quoting: bool = True) -> None:
        self.draft, self.measure, self.infinite, self.quoting = draft, measure, infinite, quoting
        self.groups, self.means = measure.written.groups(), dict[Expr, Expr]()
        self._one: Moments | None = None
        self._inner: dict[Factor, Moments] = {}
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
        if self._has_arrays(g):
            return self._by_tower(g)
        if (value := self._from_family(Summary.MEAN, g)) is not None:
            return value
        if (value := self._by_its_parents(Summary.MEAN, g)) is not None:
            return value
        if self.quoting and (t := self.deviating(g)) is not None:
            value = self._from_family(Summary.VARIANCE, t, moment_term(self.measure, Summary.MEAN, g))
            assert value is not None
            return value
        head, (c, inner) = moment_term(self.measure, Summary.MEAN, g), separate(g, self.measure.variables)
        if (
            self.quoting
            and g.is_Pow
            and g.args[1] == TWO
            and (law := self._law(t := g.args[0]))
            and law.family is Normal
        ):
            value = add(law["var"], power(law["mean"], TWO))
            self.draft.chain(head).equals(value, Rule("variance plus squared mean"))
            return value
        if (split := self._reduced(g)) != g and split == self._reduced(split):
            value = self.mean(split)
            return self.combined(head, self.named(split), Rule("split the sum"), value).tidy(value)
        if free(c):
            return self.combined(head, times(c, self.named(inner)), LINEARITY, times(c, self.mean(inner))).tidy(
                mul(c, self.mean(inner))
            )
        is_linear = (
            self.quoting
            and g.is_Add
            and all(separate(t, self.measure.variables)[1] in (ONE, *self.measure.variables) for t in g.args)
        )
        if len(self._touched(g)) > 1 or is_linear:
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
        if self._has_arrays(g) and not self._has_sums(g):
            return self._by_total_covariance(g, g)
        if (value := self._from_family(Summary.VARIANCE, g)) is not None:
            return value
        if (value := self._by_its_parents(Summary.VARIANCE, g)) is not None:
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
        c, inner = self._without_shift_and_scale(g)
        if inner != g:
            value = self.variance(inner)
            shown = times(power(c, TWO), moment_term(self.measure, Summary.VARIANCE, inner).denoting(value))
            return self.draft.chain(head).starts(shown, Rule("shift and scale")).tidy(mul(power(c, TWO), value))
        if (law := self._law(g)) and law.family is Normal:
            square = power(sub(g, Moments(self.draft, self.measure, self.infinite).mean(g)), TWO)
            return self.draft.run(expect, self.measure, Factor(square, square), head, self.infinite).formula
        first, second = power(self.mean(g), TWO), self.mean(power(g, TWO))
        shortcut = plus(self.named(power(g, TWO)), times(MINUS_ONE, node(sp.Pow, self.named(g), TWO)))
        return self.combined(head, shortcut, SHORTCUT, plus(second, neg(first))).tidy(sub(second, first))

    def _without_shift_and_scale(self, g: Expr) -> tuple[Expr, Expr]:
        c, inner = separate(add(*filter(self._touched, terms(g))), list(map(unindexed, self.measure.variables)))
        scale, inner = (ONE, g) if inner == g else self._without_shift_and_scale(inner)
        return mul(c, scale), inner

    def covariance(self, g: Expr, h: Expr) -> Expr:
        """Of vectors, it is the matrix of the covariances of their entries."""
        if not (self._touched(g) and self._touched(h)):
            self.draft.chain(covariance_term(self.measure, g, h)).equals(ZERO, KNOWN)
            return ZERO
        if self._has_arrays(sp.Tuple(g, h)):
            return self._by_total_covariance(g, h)
        if g == h:
            return self.variance(g)
        means, both = [self.mean(g), self.mean(h)], self.mean(mul(g, h))
        shortcut = plus(self.named(mul(g, h)), times(MINUS_ONE, self.named(g), self.named(h)))
        chain = self.combined(covariance_term(self.measure, g, h), shortcut, SHORTCUT, plus(both, neg(mul(*means))))
        return chain.tidy(sub(both, mul(*means)))

    def _has_arrays(self, g: Expr) -> bool:
        return bool(shape(g)) or any(map(shape, self.measure.behind(g).variables))

    def _innermost(self, g: Expr) -> Moments:
        """Over the first variable to be averaged out, given the others."""
        first = self.measure.behind(g).factors[0]
        if first not in self._inner:
            own = Measure.of([replace(first, name=first.name.denoting(first.formula))], first.name.label.given)
            self._inner[first] = Moments(self.draft, own, self.infinite)
        return self._inner[first]

    def _by_tower(self, g: Expr) -> Expr:
        one = self._innermost(g)
        if g not in one.means:
            one.means[g] = one._over_one(moment_term(one.measure, Summary.MEAN, g), Summary.MEAN, g)
        if len(self.measure.behind(g).factors) == 1:
            return one.means[g]
        value = self.mean(one.means[g])
        self._by_theorem(
            moment_term(self.measure, Summary.MEAN, g), self.named(one.means[g]), "the tower property", value
        )
        return value

    def _by_total_covariance(self, g: Expr, h: Expr) -> Expr:
        one = self._innermost(both := sp.Tuple(g, h))
        shared = one._touched(g) and one._touched(h)
        within = one._over_one(covariance_term(one.measure, g, h), Summary.VARIANCE, g, h) if shared else ZERO
        if len(self.measure.behind(both).factors) == 1:
            return within
        means = [one.mean(e) for e in (g, h)]
        among = self.covariance(*means) if all(map(self._touched, means)) else ZERO
        shown = plus(self.named(within), among and covariance_term(self.measure, *means).denoting(among))
        value = self.tidied(add(self.mean(within), among))
        law = f"the law of total {'variance' if g == h else 'covariance'}"
        self._by_theorem(covariance_term(self.measure, g, h), shown, law, value)
        return value

    def _by_theorem(self, head: Term, shown: Expr, name: str, value: Expr) -> None:
        """The averages over each array were checked; those over several at once are too deep for quadrature."""
        kind = Definition if any(map(shape, self.measure.variables)) or nesting(head) > 2 else Step
        self.draft.items.append(kind(head, shown, Rule(name)))
        self.draft.chain(shown, True).equals(value, INSERT)

    def _over_one(self, head: Term, summary: Summary, *expressions: Expr) -> Expr:
        """A mean or a covariance, where this measure has one variable."""
        ((density,), (t,)), is_mean = (self.measure.factors, self.measure.variables), summary is Summary.MEAN
        if not shape(t):
            parts = [by_scalars(e, t) for e in expressions]
            if any(t in free_in(part) for part in parts):
                raise Stuck(say("{}", head))
            if not any(map(shape, expressions)):
                return self._of_scalars(*expressions) if not is_mean else self._mean(*expressions)
            pairs = itertools.product(*[part.items() for part in parts])
            value = add(*[
                dot(self.mean(p[0][1]), p[0][0]) if is_mean else dot(self._of_scalars(p[0][1], p[1][1]), p[0][0], transpose(p[1][0]))
                for p in pairs
            ])  # fmt: skip
            rule = LINEARITY
        else:
            try:
                if density.law is None:
                    raise NotPolynomial
                averages = Averages(self.draft, t, density.law, self.infinite)
                value = averages.mean(*expressions) if is_mean else averages.covariance(*expressions)
            except NotPolynomial:
                raise Stuck(say("{}", head)) from None
            if expressions[0] != t and (moments := averages.defining(*expressions)):  # quadrature stops at two entries
                own = replace(self.measure, moments=moments)
                head = moment_term(own, summary, *expressions) if is_mean else covariance_term(own, *expressions)
            rule = Rule(f"the {summary if expressions[0] == t else 'moments'} of this {density.law.family.noun}")
        self.draft.chain(head).equals(value := self.tidied(value), rule)
        return value

    def _of_scalars(self, g: Expr, h: Expr) -> Expr:
        if not (self._touched(g) and self._touched(h)):
            return ZERO
        return self.variance(g) if g == h else self.covariance(g, h)

    def tidied(self, e: Expr) -> Expr:
        if not shape(e := tidied(e)):
            return tidy(e, self.draft.facts)
        forms = (by_matrix(form) for form in (e, multiplied_out(e)))
        return min((add(*[mul(tidy(c, self.draft.facts), m) for m, c in form.items()]) for form in forms), key=size)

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
            return self.combined(head, shown, rule, plus(*[times(c, subs(e, values)) for c, e in pairs])).tidy(
                self._short(value)
            )
        value = tidy(expand(value), self.draft.facts)
        outer = self.mean(value)
        self.combined(head, self.named(value), Rule("average over the sample first"), outer)
        return outer

    def _variance_of_sum(self, g: Expr, head: Term) -> Expr | None:
        """Of what is linear in the sums over one sample, whose terms are independent."""
        parts = [(c, sums) for c, sums in polynomial_in_sums(g, self.samples) or () if sums or self._touched(c)]
        if {len(sums) for _, sums in parts} != {1} or len(self.measure.factors) > len(self.samples):
            return None
        (c, ((d, h),)), *others = parts
        if any(sums[0][0] != d for _, sums in others):
            return None
        if others:
            c, h = ONE, assemble(collect(add(*[mul(k, sums[0][1]) for k, sums in parts]), d.member))
        each = self._members().variance(h)
        shown = moment_term(self._members().measure, Summary.VARIANCE, h).denoting(each)
        value = self._short(mul(power(c, TWO), self._total(d.plate, each)))
        return (
            self.draft.chain(head).starts(times(power(c, TWO), bind(sp.Sum, shown, *d.plate)), INDEPENDENCE).tidy(value)
        )

    def _short(self, e: Expr) -> Expr:
        """In the statistics of the covariates that make it shortest."""
        for plate in dict.fromkeys(d.plate for d in self.samples):
            e = sample_of(self.draft.setting, Plates([plate])).shortened(e)
        return e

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

    def _law(self, g: Expr) -> Distribution | None:
        """Of a variable that depends on no other."""
        density, *others = self.measure.behind(g).factors if g in self.measure.variables else [None, None]
        return None if others or not density else density.law

    def deviating(self, g: Expr) -> Expr | None:
        """The normal variable whose squared deviation from its mean this is."""
        laws = {t: self._law(t) for t in self.measure.variables if t in free(g)} if g.is_Pow else {}
        return next(
            (
                t
                for t, law in laws.items()
                if law and law.family is Normal and expand(g) == expand(power(sub(t, law["mean"]), TWO))
            ),
            None,
        )

    def _from_family(self, summary: Summary, g: Expr, head: Term | None = None) -> Expr | None:
        """One line, which holds those that derive it."""
        if not (self.quoting and (law := self._law(g))):
            return None

        @operation
        def derived(draft: Draft) -> Expr:
            own = Moments(draft, self.measure, self.infinite, quoting=False)
            return own.mean(g) if summary is Summary.MEAN else own.variance(g)

        rule = Rule(f"the {summary} of {law.family.spoken} distribution")
        return self.draft.quote(derived(self.draft.setting), head or moment_term(self.measure, summary, g), rule)

    def _by_its_parents(self, summary: Summary, g: Expr) -> Expr | None:
        """The tower property or the law of total variance, for a named distribution whose parameters are random."""
        if g not in self.measure.variables or self.samples:
            return None
        first, *parents = self.measure.behind(g).factors
        if not (first.law and parents):
            return None
        others = Measure.of(parents).variables
        keeps_sign = (
            self.draft.facts.nonnegative(g) or first.law.family is Normal and not depends(first.law["var"], others)
        )
        if summary is Summary.MEAN and not keeps_sign:  # an average of means may be finite though there is no mean
            return None

        @operation
        def derived(draft: Draft) -> Expr:
            own = Moments(draft, self.measure, self.infinite)
            mean, variance = (moment_term(own._innermost(g).measure, s, g) for s in (Summary.MEAN, Summary.VARIANCE))
            outer = partial(term, given=self.measure.given, meaning=ONE)
            theorem = (
                outer("E", [mean]) if summary is Summary.MEAN else plus(outer("E", [variance]), outer("Var", [mean]))
            )
            name = "the tower property" if summary is Summary.MEAN else "the law of total variance"
            draft.aside(f"By {name}, {{}}. The parts are", Pair(moment_term(self.measure, summary, g), "=", theorem))
            return own._by_tower(g) if summary is Summary.MEAN else own._by_total_covariance(g, g)

        with contextlib.suppress(Stuck):
            found = derived(self.draft.setting)
            if not any(depends(r.expr, others) for r in found.setting.needed):
                return self.draft.keep(found)
        return None

    def _reduced(self, g: Expr) -> Expr:
        """With the variables taken out of the sums over the data."""
        sums = [e for e in outermost(g, lambda e: type(e) is sp.Sum) if self._touched(e)]
        return swap(g, {e: self._total(Plate(*e.args[1]), e.args[0]) for e in sums})


@operation
def quoted_means(draft: Draft, measure: Measure, statistics: Iterable[Expr], infinite: str) -> dict[Expr, Expr]:
    """Each average in one step, which holds the finer ones."""
    values = {ONE: ONE}
    for statistic in (s for s in statistics if s not in values):
        head = measure.averaged("E", [statistic], statistic)
        own = measure.behind(statistic)
        moments = Moments(draft, own, infinite)
        if (
            any(map(shape, own.variables))
            or len(own.variables) == 1
            and statistic in (own.variables[0], power(own.variables[0], TWO))
            and own.factors[0].law
            or moments.deviating(statistic)
        ):
            values[statistic] = moments.mean(statistic)
            continue
        found = expect(draft.setting, own, Factor(statistic, statistic), head, infinite)
        draft.assume(found.setting.needed)
        new = {name: name.value for name in names(found.value.formula) if name not in names(own.formula)}
        values[statistic] = tidy(
            swap(found.value.formula, {n: e for n, e in new.items() if n.kind is Kind.PARAMETER}), draft.facts
        )
        key = next(step.rule.name for step in reversed(found.steps) if not step.rule.routine)
        draft.chain(head).equals(values[statistic], Rule(key).through(found.steps))
    return values

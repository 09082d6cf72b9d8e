"""Sums and products over a sample, reduced to named statistics."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import (
    ONE,
    TWO,
    ZERO,
    add,
    base_exponent,
    bind,
    coefficient,
    depends,
    div,
    exp,
    factors,
    free,
    log,
    mul,
    neg,
    node,
    order,
    power,
    replace,
    separate,
    sub,
    subs,
    terms,
    unfold,
    walk,
)
from symbayes.algebra.facts import NEGATIVE, POSITIVE, Facts, Relation
from symbayes.algebra.invert import bound_on
from symbayes.algebra.matrices import Monomial, Quad, outer, quad, shape, trace
from symbayes.algebra.nodes import Expr, Indicator, Name, SampleExtreme, SampleMax, SampleMin
from symbayes.algebra.polynomial import collect
from symbayes.algebra.tidy import log_of, signed_factors, spread

MOST_WRITTEN_OUT = 6  # a sample this small is written out where it has no statistics


class Plate(NamedTuple):
    """An index and its range."""

    i: Expr
    lo: Expr
    hi: Expr

    @property
    def count(self) -> Expr:
        return add(self.hi, neg(self.lo), ONE)


def ranges_in(e: Expr) -> Iterator[tuple[Expr, Plate]]:
    """The range of each indexed name that stands under a sum, product or extreme."""
    for part in walk(unfold(e)):
        if isinstance(part, (sp.Sum, sp.Product, SampleExtreme)):
            plate = Plate(*part.args[1])
            yield from ((s.args[0], plate) for s in walk(part.args[0]) if s.is_Indexed and s.args[1] == plate.i)


def _letters(e: Expr) -> list[str]:
    return [part.args[0].name for part in walk(e) if part.is_Indexed]


@dataclass
class Sample:
    """Reduces sums over one plate so that the unknowns stand outside them."""

    plate: Plate
    unknowns: frozenset[Expr]
    facts: Facts
    named: bool = True  # else sums are left as they are
    identities: list[tuple[Expr, Expr]] = field(default_factory=list)  # the sums of squares that were split

    def varies(self, e: Expr) -> bool:
        return self.plate.i in free(e)

    def product(self, e: Expr) -> Expr:
        parts, constant, mixed = [], [], []
        for factor in signed_factors(spread(e, self.facts), self.facts):
            base, k = base_exponent(factor)
            if type(factor) is sp.exp:
                parts.append(exp(self.total(factor.args[0])))
            elif type(base) is Monomial and not self.varies(base.args[0]) and not self.varies(k):
                parts.append(power(node(Monomial, base.args[0], self.total(base.args[1])), k))
            elif not self.varies(base):
                parts.append(power(base, self.total(k)))
            elif depends(base, self.unknowns) and (switch := self._switch(base)):
                on, off = (replace(base, {switch: value}) for value in (ONE, ZERO))
                parts += [self.product(power(on, mul(k, switch))), self.product(power(off, mul(k, sub(ONE, switch))))]
            elif depends(base, self.unknowns):
                mixed.append(factor)
            else:
                unknown = add(*[term for term in terms(k) if depends(term, self.unknowns)])
                if unknown is not ZERO:
                    parts.append(exp(self.total(mul(unknown, log_of(base, self.facts)))))
                constant.append(power(base, sub(k, unknown)))
        for group in (constant, mixed):
            parts.append(self._over(sp.Product, mul(*group)))
        return mul(*parts)

    def _switch(self, e: Expr) -> Expr | None:
        """An indicator that picks out some observations, so that f(1{..}) is f(1) for those and f(0) for the others."""
        found = (part for part in walk(e) if type(part) is Indicator and not depends(part, self.unknowns))
        return next(filter(self.varies, found), None)

    def _over(self, kind: type, e: Expr) -> Expr:
        if e is ONE:
            return ONE
        i, lo, hi = self.plate
        count = self.plate.count
        if depends(e, self.unknowns) and lo.is_Integer and count.is_Integer and count <= MOST_WRITTEN_OUT:
            return (add if kind is sp.Sum else mul)(*[subs(e, {i: sp.Integer(k)}) for k in range(lo, hi + 1)])
        if kind is sp.Product and all(coefficient(base_exponent(f)[1])[0].p < 0 for f in factors(e)):
            return div(ONE, bind(kind, div(ONE, e), *self.plate))
        return bind(kind, e, *self.plate)

    def total(self, e: Expr) -> Expr:
        if not self.varies(e):
            return mul(self.plate.count, e)
        if e.is_Add:
            return add(*map(self.total, e.args))
        outside, inside = separate(e, [self.plate.i])
        if not self.named:
            return mul(outside, bind(sp.Sum, inside, *self.plate))
        if type(inside) is Quad and not self.varies(inside.args[1]) and (split := self._scatter(inside)):
            return mul(outside, split)
        if type(inside) is sp.log and type(inside.args[0]) is Monomial and not self.varies(inside.args[0].args[0]):
            return mul(outside, log(self.product(inside.args[0])))
        mixed = [f for f in factors(inside) if depends(f, self.unknowns)]
        if not mixed and not any(f.is_Add for f in factors(inside)):
            return mul(outside, self.statistic(inside))
        if len(mixed) == 1 and mixed[0].is_Pow and mixed[0].args[1] == TWO:
            split = self._about_the_mean(mixed[0].args[0], div(inside, mixed[0]))
            if split is not None:
                self.identities.append((bind(sp.Sum, inside, *self.plate), split))
                return mul(outside, split)
        found = collect(inside, self.plate.i)
        if list(found) == [inside]:
            return mul(outside, self._over(sp.Sum, inside))
        return mul(outside, add(*[mul(c, self.total(statistic)) for statistic, c in found.items()]))

    def _about_the_mean(self, residual: Expr, weight: Expr) -> Expr | None:
        """Σ w r² = Σ w (r - r̄)² + r̄² Σ w, for a residual with an intercept."""
        found = dict(collect(residual, self.plate.i))
        intercept = found.pop(ONE, ZERO)
        if intercept is ZERO or any(depends(s, self.unknowns) for s in found):
            return None
        if set(_letters(weight)) & set(_letters(residual)) or not self.facts.positive(weight):
            return None
        means = {s: self.mean(s, weight) for s in sorted(found, key=order)}
        squares = []
        for j, s in enumerate(means):
            for r in list(means)[j:]:
                label = "S" if len(means) == 1 else "S_" + "".join(_letters(s)[:1] + _letters(r)[:1])
                body = mul(weight, sub(s, means[s]), sub(r, means[r]))
                name = Name(label, bind(sp.Sum, body, *self.plate), "statistic")
                squares.append(mul(ONE if r is s else TWO, found[s], found[r], name))
        centre = add(intercept, *[mul(found[s], mean) for s, mean in means.items()])
        return add(*squares, mul(self.total(weight), power(centre, TWO)))

    def _scatter(self, form: Expr) -> Expr | None:
        """Σ (xᵢ - μ)ᵀA(xᵢ - μ) = tr(AS) + n·(x̄ - μ)ᵀA(x̄ - μ), with S the scatter matrix."""
        residual, weight = form.args
        member = add(*[term for term in terms(residual) if self.varies(term)])
        if not member.is_Indexed:
            return None
        centre = self.mean(member) if depends(residual, self.unknowns) else sub(member, residual)
        scatter = Name("S", bind(sp.Sum, outer(sub(member, centre)), *self.plate), "statistic")
        split = add(trace(weight, scatter), mul(self.plate.count, quad(subs(residual, {member: centre}), weight)))
        self.identities += [(bind(sp.Sum, form, *self.plate), split)] if depends(residual, self.unknowns) else []
        return split

    def mean(self, e: Expr, weight: Expr = ONE) -> Expr:
        label = _letters(e)[0] if e.is_Indexed else "l" if type(e) is sp.log else "u"
        value = div(bind(sp.Sum, mul(weight, e), *self.plate), self.total(weight))
        return Name(label + ("_bar" if weight is ONE else "_bar_w"), value, "statistic")

    def statistic(self, e: Expr) -> Expr:
        """The sum of `e` over the sample: n·x̄ for the data themselves, unless they count successes."""
        total = bind(sp.Sum, e, *self.plate)
        if shape(e) and (not e.is_Indexed or self.facts.is_integer(e)):
            return Name("c", total, "statistic")
        if e.is_Indexed:
            counted = self.facts.is_integer(e) and any(not bound.lower for bound in self.facts.bounds(e))
            return Name("s", total, "statistic") if counted else mul(self.plate.count, self.mean(e))
        base, k = base_exponent(e)
        if base.is_Add and k == TWO:
            return Name("S", total, "statistic")
        monomial = [base_exponent(f) for f in factors(e)]
        if all(b.is_Indexed and k in (ONE, TWO) for b, k in monomial):
            return Name("T_" + "".join(b.args[0].name * int(k) for b, k in monomial), total, "sum")
        return Name("L" if type(e) is sp.log else "T", total, "sum")

    def extreme(self, e: Expr, largest: bool) -> Expr:
        """The maximum or minimum of `e` over the sample."""
        if not self.varies(e):
            return e
        varying = add(*[term for term in terms(e) if self.varies(term)])
        c, inside = separate(varying, [self.plate.i])
        if self.facts.sign(c) not in (POSITIVE, NEGATIVE):
            c, inside = ONE, varying
        largest = largest == self.facts.positive(c)
        if inside.is_Indexed:
            label = f"{inside.args[0].name}_({self.plate.hi if largest and self.plate.hi.is_Atom else 'n' if largest else 1})"
        else:
            label = "M" if largest else "m"
        name = Name(label, bind(SampleMax if largest else SampleMin, inside, *self.plate), "statistic")
        return add(sub(e, varying), mul(c, name))

    def for_all(self, relation: Relation) -> Relation:
        """One inequality that says the same as `relation` at every index."""
        varying = add(*[term for term in terms(relation.expr) if self.varies(term)])
        for t in sorted(free(varying) & self.unknowns, key=order):
            if found := bound_on(relation, t, self.facts):
                limit = self.extreme(found[0], found[1])
                return Relation(sub(t, limit) if found[1] else sub(limit, t), relation.sign)
        return Relation(self.extreme(relation.expr, False), relation.sign)

"""Sums and products over a sample, reduced to named statistics."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, call, div, exp, log, mul, neg, power, separate, sub
from symbayes.algebra.constants import ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.invert import bound_on
from symbayes.algebra.matrices import Monomial, Quad, Trace, outer, quad, shape, trace
from symbayes.algebra.nodes import STATISTICS, Expr, Indicator, Kind, Name, SampleMax, SampleMin
from symbayes.algebra.plates import Plates
from symbayes.algebra.polynomial import collect, factor
from symbayes.algebra.relations import NEGATIVE, POSITIVE, Relation
from symbayes.algebra.substitute import rebuild, subs, swap, unfold
from symbayes.algebra.tidy import log_of, shortest, signed_factors, spread
from symbayes.algebra.trees import (
    base_exponent,
    bind,
    coefficient,
    depends,
    factors,
    free,
    node,
    order,
    size,
    terms,
    walk,
)

MOST_WRITTEN_OUT = 6  # a sample this small is written out where it has no statistics


def _letters(e: Expr) -> list[str]:
    return [part.args[0].name for part in walk(e) if part.is_Indexed]


def _named(label: str, value: Expr, kind: Kind = Kind.STATISTIC) -> Name:
    """A group's statistic carries the group's indices."""
    indices = dict.fromkeys(i for s in walk(unfold(value)) if s.is_Indexed for i in s.indices if i in free(value))
    return Name("_".join([label, *map(str, indices)]), value, kind)


class Split(NamedTuple):
    """A sum of squares, and its two parts. If they are numbers, each residual is its deviation plus the centre."""

    whole: Expr
    parts: Expr
    plates: Plates = Plates()
    weight: Expr = ONE
    deviation: Expr | None = None
    centre: Expr = ZERO


@dataclass
class Sample:
    """Reduces sums over the plates so that the unknowns stand outside them."""

    plates: Plates
    unknowns: frozenset[Expr]
    facts: Facts
    named: bool = True  # else sums are left as they are
    identities: list[Split] = field(default_factory=list)
    moving: bool = False  # whether a mean may have weights that hold an unknown

    def varies(self, e: Expr) -> bool:
        return depends(e, self.plates.indices)

    def product(self, e: Expr) -> Expr:
        parts, constant, mixed = [], [], []
        for part in signed_factors(spread(e, self.facts), self.facts):
            base, k = base_exponent(part)
            if type(part) is sp.exp:
                parts.append(exp(self.total(part.args[0])))
            elif type(base) is Monomial and not self.varies(base.args[0]) and not self.varies(k):
                parts.append(power(node(Monomial, base.args[0], self.total(base.args[1])), k))
            elif not self.varies(base):
                parts.append(power(base, self.total(k)))
            elif depends(base, self.unknowns) and (switch := self._switch(base)):
                on, off = (swap(base, {switch: value}) for value in (ONE, ZERO))
                parts += [self.product(power(on, mul(k, switch))), self.product(power(off, mul(k, sub(ONE, switch))))]
            elif depends(base, self.unknowns):
                mixed.append(part)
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
        if depends(e, self.unknowns) and self.plates.size.is_Integer and self.plates.size <= MOST_WRITTEN_OUT:
            places = itertools.product(*[map(sp.Integer, range(lo, hi + 1)) for _, lo, hi in self.plates])
            return call(
                sp.Add if kind is sp.Sum else sp.Mul, *[subs(e, dict(zip(self.plates.indices, k))) for k in places]
            )
        if kind is sp.Product and all(coefficient(base_exponent(f)[1])[0].p < 0 for f in factors(e)):
            return div(ONE, self.plates.bind(kind, div(ONE, e)))
        return self.plates.bind(kind, e)

    def total(self, e: Expr) -> Expr:
        if (used := self.plates.used_by(e)) != self.plates:
            return mul(self.plates.without(used).size, replace(self, plates=used).total(e) if used else e)
        if e.is_Add:
            return add(*map(self.total, e.args))
        outside, inside = separate(e, self.plates.indices)
        if not self.named:
            return mul(outside, self.plates.bind(sp.Sum, inside))
        if type(inside) is Quad and not self.varies(inside.args[1]) and (split := self._scatter(inside)):
            return mul(outside, split)
        if type(inside) is Trace and not all(map(self.varies, inside.args)):
            return mul(outside, trace(*[self.total(a) if self.varies(a) else a for a in inside.args]))
        if type(inside) is sp.log and type(inside.args[0]) is Monomial and not self.varies(inside.args[0].args[0]):
            return mul(outside, log(self.product(inside.args[0])))
        mixed = [f for f in factors(inside) if depends(f, self.unknowns)]
        if not mixed and not any(f.is_Add for f in factors(inside)):
            return mul(outside, self.statistic(inside))
        square = next((f for f in mixed if f.is_Pow and f.args[1] == TWO and f.args[0].is_Add), None)
        if (
            square
            and (len(mixed) == 1 or self.moving)
            and (about := self._about_the_mean(square.args[0], div(inside, square)))
        ):
            self.identities.append(about)
            return mul(outside, about.parts)
        found = collect(inside, *self.plates.indices)
        if list(found) == [inside]:
            return mul(outside, self._over(sp.Sum, inside))
        return mul(outside, add(*[mul(c, self.total(statistic)) for statistic, c in found.items()]))

    def _about_the_mean(self, residual: Expr, weight: Expr) -> Split | None:
        """Σ w r² = Σ w (r - r̄)² + r̄² Σ w, for a residual with an intercept."""
        found = dict(collect(residual, *self.plates.indices))
        intercept = found.pop(ONE, ZERO)
        if intercept is ZERO or any(depends(s, self.unknowns) for s in found):
            return None
        if set(_letters(weight)) & set(_letters(residual)) or not self.facts.positive(weight):
            return None
        if depends(weight, self.unknowns):
            return self._with_moving_weights(residual, weight, intercept)
        means = {s: self.mean(s, weight) for s in sorted(found, key=order)}
        squares = []
        for j, s in enumerate(means):
            for r in list(means)[j:]:
                label = "S" if len(means) == 1 else "S_" + "".join(_letters(s)[:1] + _letters(r)[:1])
                body = mul(weight, sub(s, means[s]), sub(r, means[r]))
                name = _named(label, self.plates.bind(sp.Sum, body))
                squares.append(mul(ONE if r is s else TWO, found[s], found[r], name))
        centre = add(intercept, *[mul(found[s], mean) for s, mean in means.items()])
        whole, parts = (
            self.plates.bind(sp.Sum, mul(weight, power(residual, TWO))),
            add(*squares, mul(self.total(weight), power(centre, TWO))),
        )
        return Split(
            whole, parts, self.plates, weight, add(*[mul(found[s], sub(s, mean)) for s, mean in means.items()]), centre
        )

    def _with_moving_weights(self, residual: Expr, weight: Expr, intercept: Expr) -> Split | None:
        """The weighted mean estimates the intercept, with the variance V. Both are functions of the weights' unknowns."""
        x, t = sub(residual, intercept), neg(intercept)
        if not (t.is_Symbol and t in self.unknowns) or t in free(weight) or depends(x, self.unknowns):
            return None
        variance = _named("V", div(ONE, self.plates.bind(sp.Sum, weight)))
        mean = _named(f"{t}_hat", mul(variance, self.plates.bind(sp.Sum, mul(weight, x))))
        whole, scatter = (self.plates.bind(sp.Sum, mul(weight, power(sub(x, c), TWO))) for c in (t, mean))
        parts = add(_named("S", scatter), div(power(sub(t, mean), TWO), variance))
        return Split(whole, parts, self.plates, weight, sub(x, mean), sub(mean, t))

    def _scatter(self, form: Expr) -> Expr | None:
        """Σ (xᵢ - μ)ᵀA(xᵢ - μ) = tr(AS) + n·(x̄ - μ)ᵀA(x̄ - μ), with S the scatter matrix."""
        residual, weight = form.args
        member = add(*[term for term in terms(residual) if self.varies(term)])
        if not member.is_Indexed:
            return None
        centre = self.mean(member) if depends(residual, self.unknowns) else sub(member, residual)
        scatter = _named("S", self.plates.bind(sp.Sum, outer(sub(member, centre))))
        split = add(trace(weight, scatter), mul(self.plates.size, quad(subs(residual, {member: centre}), weight)))
        self.identities += [Split(self.plates.bind(sp.Sum, form), split)] if depends(residual, self.unknowns) else []
        return split

    def mean(self, e: Expr, weight: Expr = ONE) -> Expr:
        label = _letters(e)[0] if e.is_Indexed else "l" if type(e) is sp.log else "u"
        own = replace(self, plates=self.plates.used_by(mul(weight, e)))
        value = div(own.plates.bind(sp.Sum, mul(weight, e)), own.total(weight))
        return _named(label + ("_bar" if weight is ONE else "_bar_w"), value)

    def statistic(self, e: Expr) -> Expr:
        """The sum of `e` over the sample: n·x̄ for the data themselves, unless they count successes."""
        total = self.plates.bind(sp.Sum, e)
        if shape(e) and (not e.is_Indexed or self.facts.is_integer(e)):
            return _named("c", total)
        if e.is_Indexed:
            counted = self.facts.is_integer(e) and any(not bound.lower for bound in self.facts.bounds(e))
            return _named("s", total) if counted else mul(self.plates.size, self.mean(e))
        base, k = base_exponent(e)
        if base.is_Add and k == TWO:
            return _named("S", total)
        monomial = [base_exponent(f) for f in factors(e)]
        if all(b.is_Indexed and k in (ONE, TWO) for b, k in monomial):
            return _named("T_" + "".join(b.args[0].name * int(k) for b, k in monomial), total, Kind.SUM)
        return _named("T", total, Kind.SUM)

    def shortened(self, e: Expr) -> Expr:
        """A rational function of sums may be shorter once they are all put in terms of means and centred sums."""
        if not any(type(part) is sp.Sum for part in walk(unfold(e))):
            return e
        return min((e, shortest(factor(self._centred(unfold(e, *STATISTICS))), self.facts)), key=size)

    def _centred(self, e: Expr) -> Expr:
        e, (plate,) = rebuild(e, self._centred), self.plates
        if type(e) is not sp.Sum or tuple(e.args[1][1:]) != plate[1:]:
            return e
        found = []
        for monomial, c in collect(subs(e.args[0], {e.args[1][0]: plate.i}), plate.i).items():
            members = [b for b, k in map(base_exponent, factors(monomial)) for _ in range(k if k in (ONE, TWO) else 3)]
            if monomial is ONE or len(members) > 2 or not all(s.is_Indexed for s in members):
                found.append(mul(c, plate.count if monomial is ONE else bind(sp.Sum, monomial, *plate)))
                continue
            found.append(mul(c, plate.count, *map(self.mean, members)))
            if len(members) == 2:
                body = mul(*[sub(s, self.mean(s)) for s in members])
                found.append(mul(c, _named("S_" + "".join(_letters(sp.Tuple(*members))), bind(sp.Sum, body, *plate))))
        return add(*found)

    def extreme(self, e: Expr, largest: bool) -> Expr:
        """The maximum or minimum of `e` over the sample."""
        if not self.varies(e):
            return e
        varying = add(*[term for term in terms(e) if self.varies(term)])
        c, inside = separate(varying, self.plates.indices)
        if self.facts.sign(c) not in (POSITIVE, NEGATIVE):
            c, inside = ONE, varying
        largest = largest == self.facts.positive(c)
        if inside.is_Indexed:
            last = self.plates.size if self.plates.size.is_Atom else "n"
            label = f"{inside.args[0].name}_({last if largest else 1})"
        else:
            label = "M" if largest else "m"
        name = _named(label, self.plates.bind(SampleMax if largest else SampleMin, inside))
        return add(sub(e, varying), mul(c, name))

    def for_all(self, relation: Relation) -> Relation:
        """One inequality that says the same as `relation` at every index."""
        varying = add(*[term for term in terms(relation.expr) if self.varies(term)])
        for t in sorted(free(varying) & self.unknowns, key=order):
            if found := bound_on(relation, t, self.facts):
                limit = self.extreme(found[0], found[1])
                return Relation(sub(t, limit) if found[1] else sub(limit, t), relation.sign)
        return Relation(self.extreme(relation.expr, False), relation.sign)

"""What is known about the symbols, and the signs that follow from it.

SymPy's flags on a symbol cannot hold `0 < p < 1` or `x ≤ n`, so facts are passed explicitly.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, call, div, mul, neg, power, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, ZERO
from symbayes.algebra.nodes import (
    BetaI,
    Cases,
    Expr,
    HyperU,
    Indicator,
    Labelled,
    Phi,
    Quantile,
    SampleExtreme,
    SampleMax,
    StudentCdf,
)
from symbayes.algebra.polynomial import expand, together
from symbayes.algebra.relations import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    NULL,
    POSITIVE,
    Relation,
    between,
    branches,
    holds,
    opposite,
)
from symbayes.algebra.substitute import put, unfold
from symbayes.algebra.trees import base_exponent, coefficient, factors, free, free_in, memo, node, size, terms

DEPTH = 3  # how many bounds one proof may chain
EFFORT = 60  # how many it may try
LARGEST = 80  # sum for which a proof is attempted
# Each of these functions is positive where the listed formulas in its arguments are.
_POSITIVE: dict[type, Callable[..., tuple[Expr, ...]]] = {
    **dict.fromkeys((sp.exp, sp.cosh, sp.erfc, Phi, StudentCdf), lambda *_: ()),
    **dict.fromkeys((sp.gamma, sp.beta, sp.lowergamma, BetaI), lambda *args: args),
    **dict.fromkeys((sp.uppergamma, sp.besselk), lambda a, z: (z,)),
    sp.factorial: lambda n: (add(n, ONE),),
    sp.binomial: lambda n, k: (add(n, ONE), add(k, ONE), add(n, neg(k), ONE)),
    sp.besseli: lambda a, z: () if a is ZERO else (add(a, ONE), z),
    sp.zeta: lambda s, a=ONE: (sub(s, ONE), a),
    HyperU: lambda a, b, z: (a, z),
}
_ODD = (sp.sign, sp.atan, sp.asin, sp.sinh, sp.tanh, sp.asinh, sp.atanh, sp.erf, sp.erfinv)
_RANGES = {sp.sin: (-1, 1), sp.cos: (-1, 1), sp.tanh: (-1, 1), sp.erf: (-1, 1), Phi: (0, 1), BetaI: (0, 1),
           StudentCdf: (0, 1), Indicator: (0, 1)}  # fmt: skip


class Bound(NamedTuple):
    value: Expr
    lower: bool
    strict: bool


def cases(found: Iterable[tuple[Expr, Iterable[Relation]]], otherwise: Expr, facts: Facts) -> Expr:
    """The first value whose relations hold, without the cases that the facts settle."""
    args: list[Expr] = []
    for value, relations in found:
        verdicts = {relation: facts.decide(relation) for relation in relations}
        if all(verdicts.values()):
            otherwise = value
            break
        if False not in verdicts.values():
            args += [value, holds(r for r, verdict in verdicts.items() if not verdict)]
    while args and args[-2] == otherwise:
        del args[-2:]
    return node(Cases, *args, otherwise) if args else otherwise


def essential(relations: Iterable[Relation], integers: Iterable[Expr]) -> list[Relation]:
    """Without those that a later one about the same symbols implies."""
    listed = list(dict.fromkeys(relations))
    return [
        r for k, r in enumerate(listed)
        if not any(free(s.expr) == free(r.expr) and Facts().given([s], integers).decide(r) for s in listed[k + 1 :])
    ]  # fmt: skip


def _times(a: int, b: int) -> int:
    return (b if a & POSITIVE else 0) | (opposite(b) if a & NEGATIVE else 0) | (a & NULL)


def _plus(a: int, b: int) -> int:
    signs = (a | b) & NONZERO
    return signs | (NULL if signs == NONZERO else a & b & NULL)


@memo
def _bounds_from(relation: Relation) -> list[tuple[Expr, Bound]]:
    found = []
    for term in terms(relation.expr) if relation.sign in (POSITIVE, NONNEGATIVE, NULL) else ():
        c, atom = coefficient(term)
        if atom is not ONE:
            value = mul(MINUS_ONE / c, sub(relation.expr, term))
            sides = (True, False) if relation.sign == NULL else (c.p > 0,)
            found += [(atom, Bound(value, lower, relation.sign == POSITIVE)) for lower in sides]
    return found


class Facts:
    """An immutable set of relations and of symbols that are integers."""

    def __init__(self) -> None:
        self.relations: tuple[Relation, ...] = ()
        self.integers: frozenset[Expr] = frozenset()
        self._known: dict[Expr, int] = {}
        self._bounds: dict[Expr, tuple[Bound, ...]] = {}
        self._general: dict[Expr, Expr] = {}  # the member of each indexed name that its bounds are stated for
        self._signs: dict[Expr, int] = {}
        self._proofs: dict[tuple[Expr, int], int] = {}
        self._effort = 0

    def given(self, relations: Iterable[Relation] = (), integers: Iterable[Expr] = ()) -> Facts:
        """These facts and some more."""
        more = Facts()
        more.integers = self.integers.union(integers)
        more._known, more._bounds, more._general = dict(self._known), dict(self._bounds), dict(self._general)
        new = [r for r in dict.fromkeys(map(more.tighten, relations)) if r not in self.relations]
        if not new and more.integers == self.integers:
            return self
        more.relations = (*self.relations, *new)
        for relation in new:
            more._known[relation.expr] = more._known.get(relation.expr, ANY) & relation.sign
            for atom, bound in _bounds_from(relation):
                more._bounds[atom] = (*more._bounds.get(atom, ()), bound)
                if atom.is_Indexed and all(i.is_Symbol for i in atom.indices):
                    more._general.setdefault(atom.base, atom)
        more._signs = {e: sign for e, sign in self._signs.items() if sign in (POSITIVE, NEGATIVE)}
        return more

    def without(self, unwanted: Callable[[Relation], bool]) -> Facts:
        kept = [r for r in self.relations if not unwanted(r)]
        return self if len(kept) == len(self.relations) else Facts().given(kept, self.integers)

    def tighten(self, relation: Relation) -> Relation:
        """Among integers, n > 1 is n ≥ 2."""
        if relation.sign == POSITIVE and self.is_integer(relation.expr):
            return Relation(sub(relation.expr, ONE), NONNEGATIVE)
        return relation

    def is_integer(self, e: Expr) -> bool:
        if e.is_Number or e.is_Symbol or e.is_Indexed:
            return bool(e.is_Integer or e in self.integers or (e.is_Indexed and e.args[0] in self.integers))
        if isinstance(e, Labelled):
            return self.is_integer(e.value)
        if e.is_Add or isinstance(e, (sp.Max, sp.Min, sp.Abs)):
            return all(map(self.is_integer, e.args))
        if e.is_Mul:
            return all(map(self.is_integer, factors(unfold(e))))
        if isinstance(e, Cases):
            return all(self.is_integer(value) for value, _ in branches(e))
        if isinstance(e, Quantile):
            return bool(e.args[3])
        if e.is_Pow:
            return bool(e.args[1].is_Integer and e.args[1].p > 0 and self.is_integer(e.args[0]))
        if isinstance(e, (sp.Sum, SampleExtreme)):
            return self.is_integer(e.args[0])
        return e.is_whole(self) if hasattr(e, "is_whole") else isinstance(e, (sp.floor, sp.ceiling, Indicator))

    def positive(self, e: Expr) -> bool:
        return self.sign(e) == POSITIVE

    def nonnegative(self, e: Expr) -> bool:
        return not self.sign(e) & NEGATIVE

    def at_most(self, a: Expr, b: Expr) -> bool:
        if a in INFINITE or b in INFINITE:
            return a == -sp.oo or b == sp.oo
        return self.nonnegative(sub(b, a))

    def decide(self, relation: Relation) -> bool | None:
        """True or false where the facts settle it, else None."""
        sign = self.sign(relation.expr)
        return True if not sign & ~relation.sign else False if not sign & relation.sign else None

    def sign(self, e: Expr) -> int:
        if e not in self._signs:
            self._signs[e] = ANY  # a proof may not rest on itself
            self._signs[e] = self._sign(e) & self._known.get(e, ANY) or ANY
        return self._signs[e]

    def _sign(self, e: Expr) -> int:
        if e.is_Number:
            return NULL if e is ZERO else POSITIVE if e.is_extended_positive else NEGATIVE
        if e.is_Mul:
            sign = POSITIVE
            for factor in e.args:
                sign = _times(sign, self.sign(factor))
            return sign
        if e.is_Add:
            return self._sign_of_sum(e)
        sign = self._sign_of_function(e)
        if sign not in (POSITIVE, NEGATIVE):
            for value, lower, strict in self._stated(e):
                side = self.sign(value) if lower else opposite(self.sign(value))
                if not side & NEGATIVE:
                    found = POSITIVE if strict or side == POSITIVE else NONNEGATIVE
                    sign &= found if lower else opposite(found)
        return sign

    def _sign_of_function(self, e: Expr) -> int:
        if e.is_Pow:
            base, k = self.sign(e.args[0]), e.args[1]
            if k.is_Rational and k.p < 0:
                base &= NONZERO
            if (k.is_Integer and k.p % 2) or (base == NULL and k.is_Rational):
                return base
            if k.is_Rational or not base & NEGATIVE:
                return NONNEGATIVE if base & NULL else POSITIVE
            return ANY
        if isinstance(e, Labelled):
            sign = self.sign(e.value)  # a condition that excludes 0 may have been stated before the names were given
            return sign & self.sign(unfold(e.value)) if sign == NONNEGATIVE else sign
        if e.is_NumberSymbol:
            return POSITIVE
        if type(e) in _POSITIVE:
            sign = functools.reduce(operator.or_, map(self.sign, _POSITIVE[type(e)](*e.args)), POSITIVE)
            return ANY if sign & NEGATIVE else sign
        if isinstance(e, (sp.Abs, Indicator)):
            return POSITIVE if type(e) is sp.Abs and not self.sign(e.args[0]) & NULL else NONNEGATIVE
        if isinstance(e, sp.Product):
            return inner if not (inner := self.sign(e.args[0])) & NEGATIVE else ANY
        if isinstance(e, (*_ODD, sp.Sum, SampleExtreme)):
            return inner if (inner := self.sign(e.args[0])) != NONZERO else ANY
        if isinstance(e, sp.log):
            return self.sign(sub(e.args[0], ONE))
        if isinstance(e, sp.polygamma) and e.args[0] is ONE:
            return POSITIVE
        if isinstance(e, (sp.sin, sp.cos)):
            angle = e.args[0] if type(e) is sp.sin else add(e.args[0], div(sp.pi, sp.Integer(2)))
            return POSITIVE if all(self.decide(r) for r in between(ZERO, angle, sp.pi)) else ANY
        if isinstance(e, (sp.Max, sp.Min)):
            signs = [self.sign(a) if type(e) is sp.Max else opposite(self.sign(a)) for a in e.args]
            low, high = max(s & -s for s in signs), max(1 << s.bit_length() - 1 for s in signs)
            sign = 2 * high - low
            return sign if type(e) is sp.Max else opposite(sign)
        return e.sign_under(self) if hasattr(e, "sign_under") else ANY

    def _termwise(self, e: Expr) -> int:
        sign = NULL
        for term in terms(e):
            sign = _plus(sign, self.sign(term))
        return sign

    def _sign_of_sum(self, e: Expr) -> int:
        sign = self._termwise(e)
        if sign in (POSITIVE, NEGATIVE):
            return sign
        if not free(e) and not e.has(sp.Max, sp.Min, sp.Sum):
            value = e.evalf()
            if value.is_Float and abs(value) > 1e-9:
                return self.sign(value)
        outer, self._effort = self._effort, EFFORT if size(e) < LARGEST else 0
        if sign & POSITIVE:
            sign &= self._prove(e, DEPTH)
        self._effort = EFFORT if size(e) < LARGEST else 0
        if sign != POSITIVE:
            sign &= opposite(self._prove(neg(e), DEPTH))
        self._effort = outer
        if sign in (ANY, NONZERO) and size(e) < LARGEST and not (product := together(e)).is_Add:
            c, rest = coefficient(product)
            if not rest.is_Add:
                sign &= _times(self.sign(c), self.sign(rest))
        return sign

    def _prove(self, e: Expr, depth: int) -> int:
        """POSITIVE or NONNEGATIVE if putting bounds in for parts of `e` shows it, else ANY."""
        sign = self._termwise(e) & self._known.get(e, ANY)
        best = ANY if sign & NEGATIVE else POSITIVE if sign == POSITIVE else NONNEGATIVE
        if best == POSITIVE or not depth or not e.is_Add or self._effort <= 0:
            return best
        if (e, depth) not in self._proofs:
            for smaller, strict, cost in self._weakenings(e):
                self._effort -= 1 + len(smaller.args) // 4
                found = self._prove(smaller, depth - cost)
                best &= POSITIVE if strict and found != ANY else found
                if best == POSITIVE or self._effort <= 0:
                    break
            self._proofs[e, depth] = best
        return self._proofs[e, depth]

    def _weakenings(self, e: Expr) -> Iterator[tuple[Expr, bool, int]]:
        """Expressions whose being nonnegative shows that `e` is; whether strictly; and the cost in depth."""
        if (
            any(
                base_exponent(f)[0].is_Add and base_exponent(f)[1].is_negative for term in e.args for f in factors(term)
            )
            and size(e) > 25
        ):
            return  # fractions are put over one denominator instead
        plain = expand(add(*[mul(*map(_opened, factors(term))) for term in e.args]))
        if plain != e:
            yield plain, False, 0
        if (
            len(e.args) == 2
            and add(*[coefficient(t)[0] for t in e.args]) is ZERO
            and all(type(coefficient(t)[1]) is sp.log for t in e.args)
        ):
            yield expand(add(*[mul(c, f.args[0]) for c, f in map(coefficient, e.args)])), False, 1
        sums = [f for term in e.args for f in factors(term) if type(f) is sp.Sum]
        if sums and sums[0].args[1][0] not in free(e) and sub(*sums[0].args[1][1:]) not in (ONE, -sp.oo):
            yield _per_observation(e, sums[0].args[1]), False, 1
            return
        for term in e.args:
            rest = coefficient(term)[1]
            for atom in (rest, *rest.args) if rest.is_Mul else (rest,):
                bounds = self.bounds(atom)
                slope = self.sign(div(term, atom)) if bounds else ANY
                for value, lower, strict in bounds:
                    useful = value is not ZERO or self.sign(term) & NEGATIVE
                    if useful and not slope & (NEGATIVE if lower else POSITIVE):
                        change = mul(div(term, atom), value)
                        yield expand(add(e, neg(term), change)), strict and not slope & NULL, 1

    def _stated(self, atom: Expr) -> tuple[Bound, ...]:
        """What holds of a general member holds of any other."""
        own, general = self._bounds.get(atom, ()), self._general.get(atom.base, atom) if atom.is_Indexed else atom
        if general == atom:
            return own
        places = dict(zip(general.indices, atom.indices))
        shared = [b for b in self._bounds[general] if all(s in places or s not in free(general) for s in free(b.value))]
        return *own, *[b._replace(value=put(b.value, places)) for b in shared if places.keys() >= _indices(b.value)]

    def bounds(self, atom: Expr) -> tuple[Bound, ...]:
        """What is known to lie below and above one factor of a term."""
        known = self._stated(atom)
        if not atom.args or atom.is_Indexed or atom.is_Mul or atom.is_Add:
            return (
                (Bound(sp.Integer(3), True, True), Bound(sp.Rational(22, 7), False, True)) if atom is sp.pi else known
            )
        kind, inner = type(atom), atom.args[0]
        if kind in _RANGES:
            lo, hi = map(sp.Integer, _RANGES[kind])
            strict = kind not in (sp.sin, sp.cos, Indicator)
            return (*known, Bound(lo, True, strict), Bound(hi, False, strict))
        if kind in (sp.Max, sp.Min):
            return (*known, *[Bound(a, kind is sp.Max, False) for a in atom.args])
        if isinstance(atom, SampleExtreme):
            shared = [b for b in self.bounds(inner) if atom.args[1][0] not in free(b.value)]
            return (*known, Bound(inner, kind is SampleMax, False), *shared)
        if kind is sp.log:
            return (
                *known,
                *[b._replace(value=call(kind, b.value)) for b in self.bounds(inner) if self.positive(b.value)],
            )
        if kind is sp.exp or (kind is sp.Pow and self.nonnegative(inner)):
            sign = self.sign(inner) if kind is sp.exp else _times(self.sign(sub(inner, ONE)), self.sign(atom.args[1]))
            if sign not in (ANY, NONZERO):
                known = (*known, Bound(ONE, not sign & NEGATIVE, not sign & NULL))
            if kind is sp.Pow and atom.args[1].is_Rational:
                k = atom.args[1]
                known += tuple(
                    Bound(power(b.value, k), b.lower == (k.p > 0), b.strict)
                    for b in self.bounds(inner)
                    if b.value is not ONE and self.positive(b.value)
                )
        return known

    def extreme(self, kind: type, candidates: Iterable[Expr]) -> Expr:
        """`Max` or `Min` of the candidates, without those that the facts rule out."""

        def beats(a: Expr, b: Expr) -> bool:
            return self.at_most(b, a) if kind is sp.Max else self.at_most(a, b)

        kept: list[Expr] = []
        for candidate in candidates:
            if not any(beats(other, candidate) for other in kept):
                kept = [*[other for other in kept if not beats(candidate, other)], candidate]
        return call(kind, *kept)

    def clip(self, x: Expr, lo: Expr, hi: Expr) -> Expr:
        return lo if self.at_most(x, lo) else self.extreme(sp.Min, [hi, self.extreme(sp.Max, [x, lo])])


def _indices(e: Expr) -> frozenset[Expr]:
    return free_in(i for s in free(e) if s.is_Indexed for i in s.indices)


def _opened(factor: Expr) -> Expr:
    base, k = base_exponent(factor)
    return base.value if isinstance(base, Labelled) and k is ONE else factor


def _per_observation(e: Expr, limits: Expr) -> Expr:
    """The expression whose sum over the index is `e`, times the number of observations."""
    count = add(limits[2], neg(limits[1]), ONE)
    parts = []
    for term in e.args:
        total = next((f for f in factors(term) if type(f) is sp.Sum and f.args[1] == limits), None)
        parts.append(term if total is None else mul(div(term, total), count, total.args[0]))
    return expand(div(add(*parts), count))

"""Constructors of SymPy expressions that collect like terms and ask no questions.

SymPy's own constructors spend nine tenths of their time on assumption queries, which say nothing about
plain symbols. These build the same nodes directly. Rewrites that need a sign are in `tidy`.
"""

from __future__ import annotations

import functools
import io
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar, cast

import sympy as sp
from sympy.core.basic import ordering_of_classes
from sympy.core.cache import CACHE

from symbayes.algebra.nodes import BINDERS, Expr, Kind, Labelled, Name
from symbayes.errors import ModelError

ZERO, ONE, MINUS_ONE, HALF, TWO = sp.S.Zero, sp.S.One, sp.S.NegativeOne, sp.S.Half, sp.Integer(2)
INFINITE = frozenset({sp.oo, -sp.oo})
MOST_BITS = 12_000
F = TypeVar("F", bound=Callable[..., Any])
_RANK = {name: rank for rank, name in enumerate(ordering_of_classes)}


class TooLarge(ModelError):
    """An exact number or an expansion is past its limit."""


def memo(function: F) -> F:
    """Cache a pure function; SymPy's `clear_cache` empties this cache too."""
    cached = functools.lru_cache(maxsize=1 << 14)(function)
    CACHE.append(cached)
    return cast(F, cached)


@memo
def node(kind: type[Expr], *args: Expr) -> Expr:
    """The node itself, with nothing evaluated."""
    if kind is sp.Indexed:
        return kind(*args)
    made = sp.Basic.__new__(kind, *args)
    if kind in (sp.Add, sp.Mul, sp.Pow, sp.Sum, sp.Product, sp.Integral):
        made.is_commutative = True
    return made


class _Verbatim(pickle.Pickler):
    def reducer_override(self, e: Any) -> Any:
        ours = isinstance(e, sp.Basic) and e.args and not isinstance(e, (sp.IndexedBase, sp.MatrixExpr, sp.Idx))
        return (node, (type(e), *e.args)) if ours else NotImplemented


def frozen(state: Any) -> bytes:
    """A pickle in which each expression stays as it is; SymPy's constructors would rewrite it on the way back."""
    _Verbatim(buffer := io.BytesIO()).dump(state)
    return buffer.getvalue()


def bind(kind: type[Expr], body: Expr, variable: Expr, lo: Expr, hi: Expr) -> Expr:
    return node(kind, body, node(sp.Tuple, variable, lo, hi))


@memo
def order(e: Expr) -> tuple[Any, ...]:
    """A sort key that agrees with SymPy's canonical order of arguments."""
    name = "Symbol" if isinstance(e, sp.Symbol) and not e.is_Dummy else type(e).__name__
    content = e._hashable_content()
    if isinstance(e, Labelled):  # a label may hold what cannot be compared
        content = str(e.label[:1] if isinstance(e.label, tuple) else e.label), e.value
    parts = [order(part) if isinstance(part, sp.Basic) else part for part in content]
    return (_RANK.get(name, len(_RANK)), name, len(parts), *parts)


@memo
def free(e: Expr) -> frozenset[Expr]:
    """What `e` depends on, through names too. `x[i]` depends on itself, on `i` and on the base `x`."""
    if e.is_Indexed:
        return frozenset({e, e.args[0]}).union(*map(free, e.args[1:]))
    if e.is_Symbol or isinstance(e, sp.IndexedBase):
        return frozenset({e})
    if isinstance(e, Labelled):
        return free(e.value)
    if isinstance(e, BINDERS):
        body, limits, *rest = e.args
        variable = limits[0]
        inside = frozenset(s for s in free(body) if variable not in free(s) and s != unindexed(variable))
        return inside.union(*map(free, (*limits[1:], *rest)))
    return frozenset().union(*map(free, e.args))


def unindexed(s: Expr) -> Expr:
    """`x` for `x[i]`; any other symbol as it is."""
    return s.args[0] if s.is_Indexed else s


def unused(wishes: str, taken: Iterable[str]) -> Expr:
    """A symbol with the first of these names that is not taken, or else with one of them and a number."""
    taken = set(taken)
    choices = (wish + f"_{k}" * (k > 1) for k in itertools.count(1) for wish in wishes.split())
    return sp.Symbol(next(name for name in choices if name not in taken))


def free_in(expressions: Iterable[Expr]) -> frozenset[Expr]:
    return frozenset().union(*map(free, expressions))


def depends(e: Expr, variables: Iterable[Expr]) -> bool:
    return not free(e).isdisjoint(variables)


def walk(e: Expr) -> Iterator[Expr]:
    """Every subexpression, outermost first. Names and indexed symbols are leaves."""
    yield e
    if not e.is_Indexed:
        for argument in e.args:
            yield from walk(argument)


@memo
def size(e: Expr) -> int:
    """The number of leaves and function calls, signs apart."""
    if e.is_Indexed or not e.args:
        return int(e is not MINUS_ONE)
    return sum(map(size, e.args)) + e.is_Function


def terms(e: Expr) -> tuple[Expr, ...]:
    return e.args if e.is_Add else (e,)


def factors(e: Expr) -> tuple[Expr, ...]:
    return e.args if e.is_Mul else (e,)


def base_exponent(e: Expr) -> tuple[Expr, Expr]:
    return e.args if e.is_Pow else (e, ONE)


def coefficient(e: Expr) -> tuple[Expr, Expr]:
    """The numerical coefficient and the rest."""
    if e.is_Mul and e.args[0].is_Number:
        args = e.args
        return args[0], args[1] if len(args) == 2 else node(sp.Mul, *args[1:])
    return (e, ONE) if e.is_Number else (ONE, e)


def looks_negative(e: Expr) -> bool:
    return all(coefficient(term)[0].is_extended_negative for term in terms(e))


def separate(e: Expr, variables: Iterable[Expr]) -> tuple[Expr, Expr]:
    """A product's factors that are free of the variables, and those that are not."""
    inside = [f for f in factors(e) if depends(f, variables)]
    return mul(*[f for f in factors(e) if f not in inside]), mul(*inside)


@memo
def add(*args: Expr) -> Expr:
    number, found = ZERO, dict[Expr, Expr]()
    for argument in args:
        for term in terms(argument):
            if term.is_Number:
                number = term if number is ZERO else number + term
            else:
                c, rest = coefficient(term)
                found[rest] = found[rest] + c if rest in found else c
    if not number.is_Rational:
        return number
    parts = [t if c is ONE else node(sp.Mul, c, *factors(t)) for t, c in found.items() if c is not ZERO]
    return _join(sp.Add, number, parts)


def _join(kind: type[Expr], number: Expr, parts: list[Expr]) -> Expr:
    if len(parts) > 1:
        parts.sort(key=order)
    if number is not kind.identity or not parts:
        parts.insert(0, number)
    return parts[0] if len(parts) == 1 else node(kind, *parts)


@memo
def mul(*args: Expr) -> Expr:
    number, found, exponents = ONE, dict[Expr, list[Expr]](), []
    for argument in args:
        for factor in factors(argument):
            if factor.is_Number:
                number = factor if number is ONE else number * factor
            elif type(factor) is sp.exp:
                exponents.append(factor)
            else:
                found.setdefault(factor.args[0] if factor.is_Pow else factor, []).append(factor)
    if number is ZERO:
        return ZERO
    parts, merged = [], []
    for base, same in found.items():
        if len(same) == 1:
            parts.append(same[0])
        else:
            merged.append(power(base, add(*[base_exponent(f)[1] for f in same])))
    if len(exponents) > 1:
        merged.append(exp(add(*[f.args[0] for f in exponents])))
    else:
        parts += exponents
    if not merged and len(parts) > 1:  # (2x - 2μ)·v is 2·(x - μ)·v
        for part in [part for part in parts if part.is_Add and _content(part) is not ONE]:
            parts.remove(part)
            merged += [_content(part), mul(ONE / _content(part), part)]
    if merged:
        return mul(number, *parts, *merged)
    if len(parts) == 1 and parts[0].is_Add and number is not ONE:
        return add(*[mul(number, term) for term in parts[0].args])
    return _join(sp.Mul, number, parts)


@memo
def _content(e: Expr) -> Expr:
    """The size that all of a sum's coefficients have, or else 1."""
    sizes = {(abs(c.p), c.q) for c, _ in map(coefficient, e.args)}
    return sp.Rational(*sizes.pop()) if len(sizes) == 1 else ONE


@memo
def power(base: Expr, exponent: Expr) -> Expr:
    if exponent is ZERO or base is ONE:
        return ONE
    if exponent is ONE:
        return base
    if base.is_Rational:
        return _number_power(base, exponent)
    if type(base) is sp.exp:
        return exp(mul(base.args[0], exponent))
    if base.is_Pow:
        inner = base.args[1]
        if exponent.is_Integer or (inner.is_Rational and not inner.is_Integer) or inner is MINUS_ONE:
            return power(base.args[0], mul(inner, exponent))
    if base.is_Mul and exponent.is_Integer:
        return mul(*[power(factor, exponent) for factor in base.args])
    if type(base) is sp.Abs and exponent.is_Integer and exponent.p % 2 == 0:
        return power(base.args[0], exponent)
    return node(sp.Pow, base, exponent)


def _number_power(base: Expr, exponent: Expr) -> Expr:
    """Powers of a number are kept as powers of its primes, so that 2ⁿ and 4⁻ⁿ meet."""
    if exponent.is_Rational:
        if base is ZERO and exponent.p < 0:
            raise ZeroDivisionError("division by zero")
        if (max(abs(base.p), base.q).bit_length() - 1) * abs(exponent.p) > MOST_BITS * exponent.q:
            raise TooLarge(f"a power of {base} is too large to work with (the limit is about 10^3600)")
        if exponent.is_Integer or base is ZERO:
            return base**exponent
    if base.p <= 0:
        return node(sp.Pow, base, exponent)
    primes = _primes(base)
    if primes != {base: 1}:
        return mul(*[power(sp.Integer(p), mul(sp.Integer(k), exponent)) for p, k in primes.items()])
    first = terms(exponent)[0]
    whole = sp.Integer(first.p // first.q) if first.is_Rational and abs(first.p) < 64 * first.q else ZERO
    rest = node(sp.Pow, base, sub(exponent, whole))
    return rest if whole is ZERO else node(sp.Mul, base**whole, rest)


@memo
def _primes(number: Expr) -> dict[int, int]:
    return dict(sp.factorrat(number, limit=100)) if max(number.p, number.q) < 10**12 else {number: 1}


@memo
def exp(argument: Expr) -> Expr:
    powers, rest = [], []
    for term in terms(argument):
        logs = [f for f in factors(term) if type(f) is sp.log]
        if len(logs) == 1:
            powers.append(power(logs[0].args[0], mul(*[f for f in factors(term) if f is not logs[0]])))
        else:
            rest.append(term)
    if powers:
        return mul(*powers, exp(add(*rest)))
    return ONE if argument is ZERO else node(sp.exp, argument)


def neg(e: Expr) -> Expr:
    return mul(MINUS_ONE, e)


def sub(a: Expr, b: Expr) -> Expr:
    return add(a, neg(b))


def div(a: Expr, b: Expr) -> Expr:
    return mul(a, power(b, MINUS_ONE))


def sqrt(e: Expr) -> Expr:
    return power(e, HALF)


def log(e: Expr) -> Expr:
    return ZERO if e is ONE else e.args[0] if type(e) is sp.exp else node(sp.log, e)


# Each kind of node's constructor; `functions` adds those that have special values.
CONSTRUCTORS: dict[type, Callable[..., Expr]] = {sp.Add: add, sp.Mul: mul, sp.Pow: power, sp.exp: exp, sp.log: log}


def call(kind: type[Expr], *args: Expr) -> Expr:
    make = CONSTRUCTORS.get(kind)
    return make(*args) if make else node(kind, *args)


def rebuild(e: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """`e` with `change` applied to each argument."""
    if e.is_Indexed or not e.args:
        return e
    args = tuple(map(change, e.args))
    return e if args == e.args else call(type(e), *args)


def subs(e: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Put values in for symbols. A name that depends on one is unfolded; a bound variable is left alone."""
    if free(e).isdisjoint(values):
        return e
    if e in values:
        return values[e]
    if isinstance(e, Labelled):
        return subs(e.value, values)
    if e.is_Indexed:
        base = values[e.base] if isinstance(values.get(e.base), sp.IndexedBase) else e.base
        return node(sp.Indexed, base, *[subs(index, values) for index in e.indices])
    if isinstance(e, BINDERS):
        values = {s: v for s, v in values.items() if e.args[1][0] not in free(s)}
    return rebuild(e, lambda argument: subs(argument, values))


def swap(e: Expr, parts: Mapping[Expr, Expr]) -> Expr:
    """Replace whole subexpressions."""
    return parts[e] if e in parts else rebuild(e, lambda argument: swap(argument, parts))


@memo
def unfold(e: Expr, *kinds: Kind) -> Expr:
    """Write out the names of these kinds, or all names."""
    if isinstance(e, Labelled):
        return unfold(e.value, *kinds) if not kinds or e.kind in kinds else e
    return rebuild(e, lambda argument: unfold(argument, *kinds))


def names(e: Expr) -> Iterator[Name]:
    """The names in `e`, each after those that its definition uses."""
    for part in walk(e):
        if isinstance(part, Name):
            yield from names(part.value) if part.kind is not Kind.DESCRIBED else ()
            yield part

"""Looking at expressions as trees: their parts, their symbols, their size and their order."""

from __future__ import annotations

import functools
import io
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

import sympy as sp
from sympy.core.basic import ordering_of_classes
from sympy.core.cache import CACHE

from symbayes.algebra.constants import MINUS_ONE, ONE
from symbayes.algebra.nodes import BINDERS, Expr, Kind, Labelled, Name, Table

F = TypeVar("F", bound=Callable[..., Any])
_RANK = {name: rank for rank, name in enumerate(ordering_of_classes)}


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


def indices_of(s: Expr) -> tuple[Expr, ...]:
    return s.indices if s.is_Indexed else ()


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


def outermost(e: Expr, wanted: Callable[[Expr], bool]) -> Iterator[Expr]:
    """The wanted subexpressions that lie within no other."""
    if wanted(e):
        yield e
    elif not e.is_Indexed:
        yield from (part for argument in e.args for part in outermost(argument, wanted))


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


def names(e: Expr) -> Iterator[Name]:
    """The names in `e`, each after those that its definition uses."""
    for part in walk(e):
        if isinstance(part, Name):
            part = part.general if isinstance(part, Table) else part
            yield from names(part.value) if part.kind is not Kind.DESCRIBED else ()
            yield part

"""The door between the user's SymPy expressions and ours."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any

import sympy as sp

from symbayes.algebra import nodes
from symbayes.algebra.build import add, call, div, exp, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import HALF, ONE, TWO, ZERO
from symbayes.algebra.matrices import Linear, shape
from symbayes.algebra.matrix_conversion import is_matrix, matrix_from_sympy, matrix_to_sympy
from symbayes.algebra.nodes import BINDERS, Cases, Expr, Holds, Indicator, Stretch
from symbayes.algebra.relations import (
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    NULL,
    POSITIVE,
    Relation,
    branches,
    holds,
    less,
    relations_of,
)
from symbayes.algebra.substitute import rebuild, subs, unfold
from symbayes.algebra.trees import bind, factors, free, looks_negative, node, unused, walk
from symbayes.errors import ModelError

LARGEST_EVALUATED = 1000  # SymPy would write out the factorial of a larger number
RELATIONS = {POSITIVE: sp.Gt, NONNEGATIVE: sp.Ge, NULL: sp.Eq, NONZERO: sp.Ne, NEGATIVE: sp.Lt, NONPOSITIVE: sp.Le}


class Symbols:
    """Gives each of the user's symbols a plain twin, and remembers what its assumptions said."""

    def __init__(self) -> None:
        self.theirs: dict[Expr, Expr] = {}
        self.relations: list[Relation] = []
        self.integers: list[Expr] = []
        self.rewrites: list[tuple[Expr, Expr]] = []  # what the user wrote, and what our constructors made of it

    def copy(self) -> Symbols:
        twin = Symbols()
        twin.theirs, twin.relations, twin.integers = dict(self.theirs), list(self.relations), list(self.integers)
        twin.rewrites = list(self.rewrites)
        return twin

    def take(self, e: Any) -> Expr:
        """A SymPy expression or a number, in our form. A float is a simple fraction, or its shortest decimal."""
        if isinstance(e, (list, tuple)) or getattr(e, "ndim", 0) > 0:
            e = sp.ImmutableMatrix(
                [[self.take(x) for x in row] if isinstance(row, Iterable) else [self.take(row)] for row in e]
            )
        if isinstance(e, (bool, str)) or not isinstance(e := _sympified(e), sp.Expr):
            raise ModelError(f"expected a SymPy expression or a number, not {e!r}")
        if is_matrix(e):
            return matrix_from_sympy(e, self.take)
        if hasattr(e, "pspace"):  # a sympy.stats variable stands for its symbol
            return self.take(e.symbol)
        if e.is_Float:
            simple = Fraction(float(e)).limit_denominator(1000)
            return sp.Rational(str(simple) if float(simple) == float(e) else repr(float(e)))
        if e in (sp.nan, sp.zoo, sp.I):
            raise ModelError(f"{e} is not a real number")
        if e.is_Indexed:
            twin = node(sp.Indexed, sp.IndexedBase(e.base.name), *map(self.take, e.indices))
            self._note(e.base, twin.args[0], twin)
            return twin
        if isinstance(e, sp.IndexedBase):
            return sp.IndexedBase(e.name)
        if e.is_Symbol and "^2" in e.name:  # it would be printed as the square
            raise ModelError(
                f"a symbol cannot be called `{e.name}`; for a square, write the power itself, as in sigma**2"
            )
        if isinstance(e, sp.Idx):
            return self.take(e.label)
        if e.is_Symbol:
            twin = sp.Symbol(e.name)
            self._note(e, twin, twin)
            return twin
        if isinstance(e, BINDERS):
            body = self.take(e.args[0])
            for limits in e.args[1:]:
                if len(limits) != 3:
                    raise ModelError(f"{e} needs both of its limits")
                body = bind(type(e), body, *map(self.take, limits))
            return body
        return self._take_function(e)

    def _take_function(self, e: Expr) -> Expr:
        if isinstance(e, sp.Piecewise):
            return piecewise([(self.take(value), self._holds(condition)) for value, condition in e.args])
        if isinstance(e, sp.Heaviside):
            return call(Indicator, self.take(e.args[0]))
        if isinstance(e, sp.hyper):
            return call(nodes.Hyper, sp.Integer(len(e.ap)), *map(self.take, (*e.ap, *e.bq, e.argument)))
        if isinstance(e, sp.betainc):
            a, b, lo, hi = map(self.take, e.args)
            return mul(call(sp.beta, a, b), sub(call(nodes.BetaI, hi, a, b), call(nodes.BetaI, lo, a, b)))
        if isinstance(e, sp.betainc_regularized):
            return div(self.take(sp.betainc(*e.args)), call(sp.beta, *map(self.take, e.args[:2])))
        if isinstance(e, sp.core.function.AppliedUndef):
            raise ModelError(f"{e} is an undefined function; write its formula instead")
        if e is sp.E:
            return exp(ONE)
        return noting(self.rewrites, type(e), *map(self.take, e.args)) if e.args else e

    def _holds(self, condition: Any) -> Expr:
        if isinstance(condition, sp.Or):
            return sub(ONE, mul(*[sub(ONE, self._holds(part)) for part in condition.args]))
        return ONE if condition is sp.true else mul(*map(indicator, self.take_condition(condition)))

    def take_condition(self, condition: Any) -> list[Relation]:
        if isinstance(condition, sp.And):
            return [relation for part in condition.args for relation in self.take_condition(part)]
        if not isinstance(condition, sp.Rel):
            raise ModelError(
                f"a condition is text, a SymPy inequality, sp.And(...) or sp.Eq(...), not {condition!r}; "
                "Python's == and `and` give a bool"
            )
        return [relation_of(self.take(condition.lhs), condition.rel_op, self.take(condition.rhs))]

    def _note(self, theirs: Expr, twin: Expr, member: Expr) -> None:
        if twin in self.theirs:
            if self.theirs[twin] != theirs and theirs != twin and self.theirs[twin] != twin:
                raise ModelError(f"two different symbols are named {twin}; use the same symbol throughout")
            return
        self.theirs[twin] = theirs
        flags = theirs.assumptions0
        if flags.get("integer"):
            self.integers.append(twin)
        for flag, relation in (
            ("positive", Relation(member)), ("negative", Relation(neg(member))),
            ("nonnegative", Relation(member, NONNEGATIVE)), ("nonpositive", Relation(neg(member), NONNEGATIVE)),
        ):  # fmt: skip
            if flags.get(flag):
                self.relations.append(relation)
                break

    def give(self, e: Expr) -> Expr:
        """Plain SymPy in the user's symbols."""
        return to_sympy(e, self.theirs)

    def give_relation(self, relation: Relation) -> Expr:
        left, right = sides(relation)
        return RELATIONS[relation.sign](self.give(left), self.give(right), evaluate=False)


def noting(rewrites: list[tuple[Expr, Expr]], kind: type[Expr], *args: Expr) -> Expr:
    """`call`, with a note for the checker where a function or a power of the user's came out as something else."""
    written, made = node(kind, *args), call(kind, *args)
    if kind not in (sp.Add, sp.Mul) and made != written and free(written) and not any(map(shape, free(written))):
        rewrites.append((written, made))
    return made


def _sympified(e: Any) -> Any:
    try:
        return sp.sympify(e, strict=True)
    except sp.SympifyError:
        return e


def relation_of(left: Expr, operator: str, right: Expr) -> Relation:
    if operator in ("==", "=", "!="):
        return Relation(sub(left, right), NONZERO if operator == "!=" else NULL)
    return less(left, right, operator == "<") if operator[0] == "<" else less(right, left, operator == ">")


def sides(relation: Relation) -> tuple[Expr, Expr]:
    """The two sides of a relation, with no negative term on either."""
    right = neg(add(*[t for t in sp.Add.make_args(relation.expr) if t.could_extract_minus_sign()]))
    return add(relation.expr, right), right


def indicator(relation: Relation) -> Expr:
    at_least, at_most = call(Indicator, relation.expr), call(Indicator, neg(relation.expr))
    if relation.sign in (NULL, NONZERO):
        return mul(at_least, at_most) if relation.sign == NULL else sub(ONE, mul(at_least, at_most))
    return at_least if relation.sign == NONNEGATIVE else sub(ONE, at_most)


def condition_of(e: Expr) -> Relation | None:
    """The inequality of which `e` is the indicator."""
    if type(e) is Indicator:
        return Relation(e.args[0], NONNEGATIVE)
    unless = [f.args[0] if type(f) is Indicator else None for f in factors(sub(ONE, e))] if e.is_Add else [None]
    if None in unless or unless[1:] not in ([], [neg(unless[0])]):
        return None
    return Relation(min(unless, key=looks_negative), NONZERO) if unless[1:] else Relation(neg(unless[0]))


def piecewise(pieces: list[tuple[Expr, Expr]]) -> Expr:
    """The first value whose indicator is 1."""
    total, left = ZERO, ONE
    for value, when in pieces:
        total, left = add(total, mul(value, when, left)), mul(left, sub(ONE, when))
    return total


def _standard(e: Expr) -> Expr:
    """Our own functions in terms of SymPy's."""
    e = rebuild(e, _standard)
    kind, args = type(e), e.args
    if kind is nodes.Average:
        return div(args[0], add(args[1], holds([Relation(args[1], NULL)])))
    if kind is nodes.Phi:
        return mul(HALF, node(sp.erfc, neg(div(args[0], sqrt(TWO)))))
    if kind is nodes.PhiInverse:
        return mul(sqrt(TWO), call(sp.erfinv, sub(mul(TWO, args[0]), ONE)))
    if kind is nodes.BetaI:
        return node(betainc_regularized, args[1], args[2], ZERO, args[0])
    if kind is nodes.StudentCdf:
        t, df = args
        share = div(power(t, TWO), add(df, power(t, TWO)))
        return add(HALF, mul(HALF, call(sp.sign, t), node(betainc_regularized, HALF, mul(HALF, df), ZERO, share)))
    if kind is nodes.HyperU:
        a, b, z = args
        return div(
            node(nodes.Hyper, TWO, a, add(a, neg(b), ONE), neg(div(ONE, z))), power(z, a)
        )  # mpmath sums ₂F₀ as U
    return e


class betainc_regularized(sp.betainc_regularized):
    """SymPy prints its own as a difference with no brackets, so that `lambdify` gets any multiple of it wrong."""

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(sp.betainc_regularized(*self.args))})"

    _numpycode = _pythoncode


def to_sympy(e: Expr, theirs: Mapping[Expr, Expr] | None = None) -> Expr:
    """An expression that needs nothing but SymPy, and the named quantiles and sample extremes."""
    if not isinstance(e, sp.Expr):
        return e
    theirs = theirs or {}
    squares = {s: v for s, v in theirs.items() if v.is_Pow}
    indices = [part.args[1][0] for part in walk(unfold(e)) if isinstance(part, BINDERS)]

    sums = [part.args[0] for part in walk(unfold(e)) if isinstance(part, (sp.Sum, sp.Product))]
    has_masks = any(f.has(Holds) or f.has(Indicator) and f.has(sp.Sum, sp.Product) for f in sums) or unfold(e).has(
        nodes.Average
    )

    @functools.cache
    def convert(part: Expr) -> Expr:
        if part.is_Pow and part.args[0] in squares:
            root, k = squares[part.args[0]].args
            return sp.Pow(root, convert(mul(k, part.args[1])))
        if isinstance(part, Linear) or shape(part):
            return matrix_to_sympy(part, convert)
        if not part.args or isinstance(part, sp.IndexedBase):
            return theirs.get(part, part)
        if type(part) is Cases:
            return sp.Piecewise(*[(convert(value), _condition(when, convert)) for value, when in branches(part)])
        if (
            type(part) is sp.log and type(part.args[0]) is sp.Max and ZERO in part.args[0].args
        ):  # SymPy's log 0 has no sign
            return sp.Piecewise((sp.log(inner := convert(part.args[0])), inner > 0), (-sp.oo, True))
        if type(part) in (Indicator, Holds):
            when = relations_of(part) if type(part) is Holds else [Relation(part.args[0], NONNEGATIVE)]
            if has_masks:
                return sp.Mul(*[_as_step(r, convert) for r in when])
            return sp.Piecewise((1, _condition(when, convert)), (0, True))
        return _evaluated(type(part), [convert(a) for a in part.args])

    return convert(_own_indices(_standard(unfold(e)), frozenset(), frozenset({*theirs, *free(e), *indices})))


def _condition(relations: list[Relation], convert: Callable[[Expr], Expr]) -> Any:
    return sp.And(*[RELATIONS[r.sign](*map(convert, sides(r))) for r in relations])


def _as_step(r: Relation, convert: Callable[[Expr], Expr]) -> Expr:
    """SymPy would move a `Piecewise` out of a sum within another, and its index with it."""
    if r.sign not in (NULL, NONZERO):
        return sp.Heaviside(convert(r.expr), int(r.sign == NONNEGATIVE))
    same = sp.KroneckerDelta(*map(convert, sides(r)))
    return same if r.sign == NULL else 1 - same


def _evaluated(kind: type[Expr], args: list[Expr]) -> Expr:
    """By SymPy's own constructor, as a copy of the result would be built."""
    if kind is nodes.Hyper:
        return sp.hyper(args[1 : args[0] + 1], args[args[0] + 1 : -1], args[-1])
    if kind is Stretch:
        return sp.Interval(*args)
    if issubclass(kind, sp.Function) and any(a.is_Rational and abs(a) > LARGEST_EVALUATED for a in args):
        return kind(*args, evaluate=False)
    return kind(*args)


def _own_indices(e: Expr, outer: frozenset[Expr], taken: frozenset[Expr]) -> Expr:
    """A sum inside a sum gets an index of its own; SymPy cannot work with one that hides another."""
    if shape(e) or not isinstance(e, (sp.Sum, sp.Product, nodes.SampleExtreme)):
        return e if shape(e) else rebuild(e, lambda part: _own_indices(part, outer, taken))
    body, (i, lo, hi) = e.args
    if i in outer:
        inner = unused("j k l", (s.name for s in (*outer, *taken) if not s.is_Indexed))
        body, i = subs(body, {i: inner}), inner
    return bind(type(e), _own_indices(body, outer | {i}, taken), i, lo, hi)

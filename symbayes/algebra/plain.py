"""The door between the user's SymPy expressions and ours."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from symbayes.algebra import nodes
from symbayes.algebra.build import (
    HALF,
    ONE,
    TWO,
    ZERO,
    add,
    bind,
    call,
    div,
    exp,
    mul,
    neg,
    node,
    power,
    rebuild,
    size,
    sqrt,
    sub,
    unfold,
)
from symbayes.algebra.facts import NEGATIVE, NONNEGATIVE, NONPOSITIVE, NONZERO, NULL, POSITIVE, Relation, less
from symbayes.algebra.matrices import Linear, shape
from symbayes.algebra.nodes import BINDERS, Expr, Indicator
from symbayes.algebra.plain_matrices import from_sympy, is_matrix, to_sympy
from symbayes.errors import ModelError

SIMPLE = 12  # a result of at most this size is evaluated by SymPy, so that it equals what a user would type
RELATIONS = {POSITIVE: sp.Gt, NONNEGATIVE: sp.Ge, NULL: sp.Eq, NONZERO: sp.Ne, NEGATIVE: sp.Lt, NONPOSITIVE: sp.Le}


class Symbols:
    """Gives each of the user's symbols a plain twin, and remembers what its assumptions said."""

    def __init__(self) -> None:
        self.theirs: dict[Expr, Expr] = {}
        self.relations: list[Relation] = []
        self.integers: list[Expr] = []

    def copy(self) -> Symbols:
        twin = Symbols()
        twin.theirs, twin.relations, twin.integers = dict(self.theirs), list(self.relations), list(self.integers)
        return twin

    def take(self, e: Any) -> Expr:
        """A SymPy expression or a number, in our form. A float is its shortest decimal."""
        if isinstance(e, (list, tuple)) or getattr(e, "ndim", 0) > 0:
            e = sp.ImmutableMatrix(
                [[self.take(x) for x in row] if isinstance(row, Iterable) else [self.take(row)] for row in e]
            )
        if isinstance(e, (bool, str)) or not isinstance(e := _sympified(e), sp.Expr):
            raise ModelError(f"expected a SymPy expression or a number, not {e!r}")
        if is_matrix(e):
            return from_sympy(e, self.take)
        if hasattr(e, "pspace"):  # a sympy.stats variable stands for its symbol
            return self.take(e.symbol)
        if e.is_Float:
            return sp.Rational(repr(float(e)))
        if e in (sp.nan, sp.zoo, sp.I):
            raise ModelError(f"{e} is not a real number")
        if e.is_Indexed:
            twin = node(sp.Indexed, sp.IndexedBase(e.base.name), *map(self.take, e.indices))
            self._note(e.base, twin.args[0], twin)
            return twin
        if isinstance(e, sp.IndexedBase):
            return sp.IndexedBase(e.name)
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
        return call(type(e), *map(self.take, e.args)) if e.args else e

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
        return [compare(self.take(condition.lhs), condition.rel_op, self.take(condition.rhs))]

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
        return plain(e, self.theirs)

    def give_relation(self, relation: Relation) -> Expr:
        left, right = sides(relation)
        return RELATIONS[relation.sign](self.give(left), self.give(right), evaluate=False)


def _sympified(e: Any) -> Any:
    try:
        return sp.sympify(e, strict=True)
    except sp.SympifyError:
        return e


def compare(left: Expr, operator: str, right: Expr) -> Relation:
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


def piecewise(pieces: list[tuple[Expr, Expr]]) -> Expr:
    """The first value whose indicator is 1."""
    total, left = ZERO, ONE
    for value, holds in pieces:
        total, left = add(total, mul(value, holds, left)), mul(left, sub(ONE, holds))
    return total


def _standard(e: Expr) -> Expr:
    """Our own functions in terms of SymPy's."""
    e = rebuild(e, _standard)
    kind, args = type(e), e.args
    if kind is nodes.Phi:
        return mul(HALF, node(sp.erfc, neg(div(args[0], sqrt(TWO)))))
    if kind is nodes.PhiInverse:
        return mul(sqrt(TWO), call(sp.erfinv, sub(mul(TWO, args[0]), ONE)))
    if kind is nodes.BetaI:
        return node(sp.betainc_regularized, args[1], args[2], ZERO, args[0])
    if kind is nodes.StudentCdf:
        t, df = args
        share = div(power(t, TWO), add(df, power(t, TWO)))
        return add(HALF, mul(HALF, call(sp.sign, t), node(sp.betainc_regularized, HALF, mul(HALF, df), ZERO, share)))
    if kind is nodes.HyperU:
        a, b, z = args
        scale = mul(call(sp.gamma, a), call(sp.gamma, add(a, neg(b), ONE)))
        return div(node(sp.meijerg, sub(ONE, a), ZERO, sub(ONE, b), z), scale)
    return e


def plain(e: Expr, theirs: Mapping[Expr, Expr] | None = None) -> Expr:
    """An expression that needs nothing but SymPy, and the named quantiles and sample extremes."""
    if not isinstance(e, sp.Expr):
        return e
    theirs = theirs or {}
    squares = {s: v for s, v in theirs.items() if v.is_Pow}
    e = _standard(unfold(e))
    evaluate, made = size(e) <= SIMPLE, dict[Expr, Expr]()

    def convert(part: Expr) -> Expr:
        if part not in made:
            made[part] = _convert(part)
        return made[part]

    def _convert(part: Expr) -> Expr:
        if part.is_Pow and part.args[0] in squares:
            root, k = squares[part.args[0]].args
            return sp.Pow(root, convert(mul(k, part.args[1])))
        if isinstance(part, Linear) or shape(part):
            return to_sympy(part, convert)
        if not part.args or isinstance(part, sp.IndexedBase):
            return theirs.get(part, part)
        kind, args = type(part), [convert(a) for a in part.args]
        if kind is Indicator:
            return sp.Piecewise((1, sp.Ge(args[0], 0, evaluate=False)), (0, True), evaluate=False)
        if kind is nodes.Hyper:
            return sp.hyper(args[1 : args[0] + 1], args[args[0] + 1 : -1], args[-1], evaluate=False)
        if kind is sp.meijerg:
            return sp.meijerg(args[:1], [], args[1:3], [], args[3])
        if kind in (sp.Add, sp.Mul, sp.Pow):
            return kind(*args) if evaluate else node(kind, *args)
        if kind is sp.betainc_regularized:
            return kind(*args)
        if part.is_Function or kind in (sp.Max, sp.Min):
            return kind(*args, evaluate=False)
        return node(kind, *args)

    return convert(e)

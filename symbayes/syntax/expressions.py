"""Expressions and conditions of the model language."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any, TypeVar

import sympy as sp

from symbayes.algebra import matrices, nodes
from symbayes.algebra.build import MOST_BITS, add, call, div, log, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import ONE
from symbayes.algebra.conversion import indicator, noting, piecewise, relation_of
from symbayes.algebra.multilinear import diagonal, kron, number, part_of, stacked
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import free, node, size, terms
from symbayes.errors import ModelError
from symbayes.syntax.letters import spelled
from symbayes.syntax.tokens import Token, Tokens

T = TypeVar("T")
MOST_NESTING = 40
MOST_SIZE = 5_000  # leaves of one expression, with its abbreviations written out
MOST_FACTORIAL = 10**7
KEYWORDS = ("for", "and", "or", "in", "if", "else")
OVER_A_RANGE = {"sum": sp.Sum, "prod": sp.Product, "max": nodes.SampleMax, "min": nodes.SampleMin}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_UNARY = (
    "exp sin cos tan asin acos atan sinh cosh tanh asinh atanh erf erfc erfinv gamma factorial Abs sign floor ceiling"
)
_BINARY = "beta binomial besseli besselk lowergamma uppergamma polygamma"

# name -> the numbers of arguments that it takes, and its constructor
FUNCTIONS: dict[str, tuple[range | tuple[int, ...], Callable[..., Expr]]] = {
    **{name: ((1,), functools.partial(call, getattr(sp, name))) for name in _UNARY.split()},
    **{name: ((2,), functools.partial(call, getattr(sp, name))) for name in _BINARY.split()},
    **{name: (range(2, 100), functools.partial(call, getattr(sp, name))) for name in ("Max", "Min")},
    "log": ((1, 2), lambda x, base=None: log(x) if base is None else div(log(x), log(base))),
    "sqrt": ((1,), sqrt),
    "zeta": ((1, 2), lambda s, a=ONE: call(sp.zeta, s, a)),
    "loggamma": ((1,), lambda x: log(call(sp.gamma, x))),
    "digamma": ((1,), lambda x: call(sp.polygamma, sp.S.Zero, x)),
    "trigamma": ((1,), lambda x: call(sp.polygamma, ONE, x)),
    "logit": ((1,), lambda p: log(div(p, sub(ONE, p)))),
    "expit": ((1,), lambda x: div(ONE, add(ONE, call(sp.exp, neg(x))))),
    "sech": ((1,), lambda x: div(ONE, call(sp.cosh, x))),
    "Phi": ((1,), functools.partial(call, nodes.Phi)),
    "Heaviside": ((1,), functools.partial(call, nodes.Indicator)),
    "Rational": ((2,), div),
    "betainc": ((3,), lambda a, b, x: call(nodes.BetaI, x, a, b)),
    "hyp1f1": ((3,), functools.partial(call, nodes.Hyper, ONE)),
    "hyp2f1": ((4,), functools.partial(call, nodes.Hyper, sp.Integer(2))),
    "hyperu": ((3,), functools.partial(call, nodes.HyperU)),
    "appellf1": ((6,), functools.partial(call, sp.appellf1)),
}
MATRIX_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "eye": functools.partial(node, matrices.Eye),
    "ones": functools.partial(node, matrices.Ones),
    "inv": matrices.inverse,
    "det": matrices.det,
    "trace": lambda a: matrices.trace(a, node(matrices.Eye, matrices.rows(a))) if matrices.shape(a) else a,
    "diag": diagonal,
    "vec": stacked,
    "kron": kron,
}
FUNCTIONS |= {name: ((2 if make is kron else 1,), make) for name, make in MATRIX_FUNCTIONS.items()}
FUNCTIONS |= {
    alias: FUNCTIONS[name]
    for alias, name in {
        "abs": "Abs",
        "ln": "log",
        "max": "Max",
        "min": "Min",
        "arctan": "atan",
        "arcsin": "asin",
    }.items()
}


def suggestion(word: str, choices: Iterable[str]) -> str:
    by_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_case, n=1)
    return f"; did you mean `{by_case[close[0]]}`?" if close else ""


class Parser:
    """Reads from `tokens`; `known` maps spelled names to the symbols and abbreviations met so far."""

    def __init__(self, tokens: Tokens, known: Mapping[str, Expr] | None = None) -> None:
        self.tokens, self.depth = tokens, 0
        self.known = {"pi": sp.pi, "oo": sp.oo, **(known or {})}
        self.indexed: dict[str, tuple[list[Expr], Expr]] = {}  # abbreviations with indices
        self.rewrites: list[tuple[Expr, Expr]] = []  # as in `Symbols`

    def built(self, token: Token, make: Callable[..., Expr], *args: Any) -> Expr:
        """`make(*args)`, with any refusal placed at the token."""
        try:
            made = make(*args)
        except (ZeroDivisionError, ModelError) as error:
            raise self.tokens.error(str(error), token.start) from None
        number = terms(made)[0].args[0] if terms(made)[0].is_Mul else terms(made)[0]
        if number in (sp.nan, sp.zoo) or (made.is_Mul and number.is_Number and not number.is_Rational):
            raise self.tokens.error("this has no finite value", token.start)
        if number.is_Rational and max(abs(number.p), number.q).bit_length() > MOST_BITS:
            raise self.tokens.error("this number is too large to work with (the limit is about 10^3600)", token.start)
        if size(made) > MOST_SIZE:
            raise self.tokens.error(f"this expression has more than {MOST_SIZE} parts", token.start)
        return made

    def expression(self) -> Expr:
        """With any cases, as in `a if x > c else b`."""
        start, found = self.tokens.peek(), [(self.sum(), ONE)]
        while self.tokens.accept("if"):
            found[-1] = found[-1][0], mul(*map(indicator, self.condition()))
            self.tokens.expect("else", "write `a if x > c else b`")
            found.append((self.sum(), ONE))
        return found[0][0] if len(found) == 1 else self.built(start, lambda: piecewise(found))

    def sum(self) -> Expr:
        start, parts = self.tokens.peek(), [self.product()]
        while sign := self.tokens.accept("+", "-"):
            parts.append(self.product() if sign == "+" else neg(self.product()))
        return parts[0] if len(parts) == 1 else self.built(start, _sum, *parts)

    def product(self) -> Expr:
        start, parts = self.tokens.peek(), [self.unary()]
        while sign := self.tokens.accept("*", "/", "@"):
            token = self.tokens.peek()
            parts.append(self.built(token, self.power, self.unary(), -ONE) if sign == "/" else self.unary())
        after = self.tokens.peek()
        if after.text == "(" or (after.kind in ("name", "number") and after.text not in KEYWORDS):
            raise self.tokens.error(
                f"an operator is missing before `{after.text}`; write `*` for a product", after.start
            )
        return parts[0] if len(parts) == 1 else self.built(start, _product, *parts)

    def unary(self) -> Expr:
        self.depth += 1
        if self.depth > MOST_NESTING:
            raise self.tokens.error(f"this is nested more than {MOST_NESTING} deep", self.tokens.peek().start)
        if sign := self.tokens.accept("-", "+"):
            value = neg(self.unary()) if sign == "-" else self.unary()
        else:
            token, value = self.tokens.peek(), self.primary()
            while mark := self.tokens.accept("!", "'", *["["] * bool(matrices.shape(value))):
                if mark == "[":
                    value = self.built(token, part_of, value, self.listed(self.place, "]"))
                else:
                    value = matrices.transpose(value) if mark == "'" else self.built(token, _sized, sp.factorial, value)
            if self.tokens.accept("^"):
                value = self.built(token, self.power, value, self.unary())
        self.depth -= 1
        return value

    def power(self, base: Expr, k: Expr) -> Expr:
        if not (matrices.shape(base) or matrices.shape(k)):
            return power(base, k) if base.is_Mul and k.is_Integer else noting(self.rewrites, sp.Pow, base, k)
        if matrices.shape(base) == (ONE, ONE) and k != -1:
            return self.power(number(base), k)
        if k != -1:
            raise ModelError("the only power of a matrix is ^-1; its transpose is written X'")
        return matrices.inverse(base)

    def primary(self) -> Expr:
        tokens = self.tokens
        if tokens.accept("("):
            inner = self.expression()
            tokens.expect(")")
            return inner
        if tokens.peek().text == "[":
            return self.literal()
        if tokens.peek().kind not in ("name", "number"):
            raise tokens.unexpected("a number, a name or `(`")
        token = tokens.next()
        if token.kind == "number":
            return self.number(token)
        if tokens.accept("("):
            return self.function(token)
        known = self.known.get(spelled(token.text))
        if (known is None or not matrices.shape(known)) and tokens.accept("["):
            return self.member(token, self.listed(self.expression, "]"))
        return self.symbol(token)

    def place(self) -> Expr | tuple[Expr, Expr]:
        """An index, or the ends of a block."""
        first = self.expression()
        return (first, self.expression()) if self.tokens.accept("..") else first

    def literal(self) -> Expr:
        """`[1, 2]` is a column; `[[1, 0], [0, 1]]` is a matrix, row by row."""
        start = self.tokens.next().start
        rows = [
            [r[0] for r in e.args] if type(e) is matrices.Entries else [e] for e in self.listed(self.expression, "]")
        ]
        if len({len(row) for row in rows}) != 1 or any(matrices.shape(e) for row in rows for e in row):
            raise self.tokens.error("the rows of a matrix hold numbers, the same count in each", start)
        return matrices.written_matrix(rows)

    def number(self, token: Token) -> Expr:
        digits, _, exponent = token.text.lower().partition("e")
        if len(digits) > 1000 or len(exponent) > 5 or abs(int(exponent or 0)) > 2000:
            raise self.tokens.error("this number is too large to work with", token.start)
        return (
            sp.Integer(int(token.text))
            if token.text.isdigit()
            else sp.Rational(*Fraction(token.text).as_integer_ratio())
        )

    def symbol(self, token: Token) -> Expr:
        key = spelled(token.text)
        if key not in self.known:
            self.known[key] = sp.Symbol(token.text)
        if isinstance(self.known[key], sp.IndexedBase):
            raise self.tokens.error(f"`{token.text}` has an index elsewhere; write `{token.text}[i]`", token.start)
        return self.known[key]

    def member(self, token: Token, indices: list[Expr]) -> Expr:
        key = spelled(token.text)
        if not indices or key in self.indexed and len(self.indexed[key][0]) != len(indices):
            raise self.tokens.error(f"`{token.text}` needs its indices, the same number each time", token.start)
        if key in self.indexed:
            return subs(self.indexed[key][1], dict(zip(self.indexed[key][0], indices)))
        if key not in self.known:
            self.known[key] = sp.IndexedBase(token.text)
        if not isinstance(self.known[key], sp.IndexedBase):
            hint = f"use two different names or, for its components, declare `vector {token.text}[k]` first"
            raise self.tokens.error(f"`{token.text}` has no index elsewhere; {hint}", token.start)
        return node(sp.Indexed, self.known[key], *indices)

    def function(self, token: Token) -> Expr:
        name = spelled(token.text)
        if name == "Piecewise":
            return self.built(token, lambda: piecewise(self.listed(self.piece)))
        if name in OVER_A_RANGE and (self._bracket_holds("for", opened=1) or name not in FUNCTIONS):
            return self.over_a_range(token)
        if name == "order":
            return self.order_statistic()
        if name not in FUNCTIONS:
            hint = suggestion(name, FUNCTIONS) if len(name) > 2 else ""
            hint = hint or f"; for a product write `{token.text}*(...)`"
            raise self.tokens.error(f"there is no function `{token.text}`{hint}", token.start)
        counts, make = FUNCTIONS[name]
        args = self.listed(self.expression)
        if len(args) not in counts:
            raise self.tokens.error(f"`{name}` takes {counts[0]} argument{'s' * (counts[0] > 1)}", token.start)
        if name not in MATRIX_FUNCTIONS and any(map(matrices.shape, args)):
            raise self.tokens.error(f"`{name}` takes numbers, not vectors or matrices", token.start)
        if name in ("gamma", "factorial", "binomial", "beta"):
            return self.built(token, _sized, getattr(sp, name), *args)
        if isinstance(make, functools.partial) and make.func is call:
            return self.built(token, functools.partial(noting, self.rewrites, *make.args), *args)
        return self.built(token, make, *args)

    def over_a_range(self, token: Token) -> Expr:
        body, plates = self.expression(), self.plates()
        if not plates:
            raise self.tokens.unexpected("a range", f"write `{token.text}(x[i] for i in 1..n)`")
        self.tokens.expect(")")
        return plates.bind(OVER_A_RANGE[token.text], body)

    def order_statistic(self) -> Expr:
        """Its range is that of the sample, which the model knows."""
        sample, hint = self.name(), "write `order(x, k)` for the kth least of the sample x"
        if not isinstance(base := self.known.get(spelled(sample.text)), sp.IndexedBase):
            raise self.tokens.error(f"`{sample.text}` is no sample; {hint}", sample.start)
        self.tokens.expect(",", hint)
        rank = self.expression()
        self.tokens.expect(")", hint)
        return node(nodes.Order, base, rank)

    def name(self) -> Token:
        if self.tokens.peek().kind != "name":
            raise self.tokens.unexpected("a name")
        return self.tokens.next()

    def plates(self) -> Plates:
        found = list[Plate]()
        while self.tokens.accept("for", *[","] * bool(found)):
            found.append(self.plate())
        return Plates(found)

    def plate(self) -> Plate:
        tokens, hint = self.tokens, "write `for i in 1..n`"
        index = self.symbol(self.name())
        tokens.expect("in", hint)
        if tokens.peek().text == "range":
            raise tokens.error(hint, tokens.peek().start)
        lo = self.sum()
        tokens.expect("..", hint)
        return Plate(index, lo, self.sum())

    def listed(self, item: Callable[[], T], closing: str = ")") -> list[T]:
        """Items with commas between them, up to a closing bracket."""
        found = []
        while not self.tokens.accept(closing):
            found.append(item())
            if self.tokens.peek().text != closing:
                self.tokens.expect(",", f"is a `{closing}` missing?")
        return found

    def piece(self) -> tuple[Expr, Expr]:
        self.tokens.expect("(", "each piece is (value, condition)")
        value = self.expression()
        self.tokens.expect(",", "each piece is (value, condition)")
        holds = ONE if self.tokens.accept("True") else mul(*map(indicator, self.condition()))
        self.tokens.expect(")")
        return value, holds

    def condition(self) -> list[Relation]:
        """Chains such as `0 < p < 1`, joined by `and`."""
        found = self.chain()
        while self.tokens.accept("and", "&"):
            found += self.chain()
        return found

    def chain(self) -> list[Relation]:
        tokens = self.tokens
        if tokens.peek().text == "(" and self._bracket_holds(*COMPARISONS) and not self._bracket_holds("if"):
            tokens.next()
            inner = self.condition()
            tokens.expect(")")
            return inner
        left, found = self.sum(), []
        while operator := tokens.accept(*COMPARISONS, "="):
            right = self.sum()
            if not {left, right} & {sp.oo, -sp.oo}:
                found.append(relation_of(left, operator, right))
            left = right
            if tokens.peek().text not in (*COMPARISONS, "="):
                return found
        raise tokens.unexpected("a comparison such as `>`")

    def _bracket_holds(self, *texts: str, opened: int = 0) -> bool:
        depth = opened
        for token in self.tokens.items[self.tokens.position :]:
            depth += (token.text == "(") - (token.text == ")")
            if depth == 0 or (depth == 1 and token.text in texts):
                return depth > 0
        return False


def _product(*parts: Expr) -> Expr:
    """A row times a column is a number."""
    product = matrices.dot(*parts)
    return number(product) if sum(matrices.shape(part) is not None for part in parts) > 1 else product


def _sum(*parts: Expr) -> Expr:
    return matrices.summed(*(map(number, parts) if not all(map(matrices.shape, parts)) else parts))


def _sized(kind: type[Expr], *args: Expr) -> Expr:
    if any(a.is_Rational and abs(a) > MOST_FACTORIAL for a in args):
        raise ModelError(f"`{kind.__name__}` of a number above {MOST_FACTORIAL} is too large to work with")
    return call(kind, *args)


def read(
    text: str,
    known: Mapping[str, Expr] | None = None,
    what: str = "expression",
    rewrites: list[tuple[Expr, Expr]] | None = None,
) -> Any:
    """A whole text as one expression or one condition."""
    parser = Parser(Tokens(text.strip()), known)
    parser.rewrites = [] if rewrites is None else rewrites
    value = getattr(parser, what)()
    if parser.tokens.peek().kind != "end":
        raise parser.tokens.unexpected("the end")
    return value


@functools.cache
def _template(text: str) -> tuple[Expr, dict[str, Expr]]:
    e = read(text)
    return e, {s.name: s for s in free(e)}


@functools.cache
def _conditions(text: str) -> list[Relation]:
    return [r for part in text.split(",") if part for r in read(part, what="condition")]


def conditions(text: str, /, **values: Expr) -> list[Relation]:
    """The project's own conditions, separated by commas, with values for any of their letters."""
    return [r.map({s: values.get(s.name, s) for s in free(r.expr)}) for r in _conditions(text)]


def formula(text: str, /, **values: Expr) -> Expr:
    """One of the project's own formulas, with values for any of its letters."""
    e, letters = _template(text)
    return subs(e, {symbol: values.get(name, symbol) for name, symbol in letters.items()})

"""From what was written to an expression, under one reading of its ambiguities."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import sympy as sp

from symbayes.algebra import matrices as m
from symbayes.algebra import nodes
from symbayes.algebra.build import call, div, exp, mul, neg, power, sqrt, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.conversion import indicator, relation_of
from symbayes.algebra.nodes import Expr
from symbayes.algebra.trees import bind, free, node, size
from symbayes.distributions import scalar as families
from symbayes.distributions.vector import MultivariateNormal
from symbayes.notes.letters import letters_in
from symbayes.steps.display import Limit, Slope, at, slope
from symbayes.syntax.expressions import FUNCTIONS, MOST_FACTORIAL, MOST_SIZE
from symbayes.syntax.tree import BINDING, Node, Unreadable, subtrees

SIZE = sp.Integer(3)  # of every vector and matrix
_DENSITIES: dict[str, list[Callable[..., Any]]] = {
    "n normal norm": [lambda m, v: families.Normal(m, var=v), lambda m, s: families.Normal(m, sd=s), lambda m, t: families.Normal(m, precision=t)],
    "gam gamma ga g_cal": [lambda a, b: families.Gamma(a, rate=b), lambda a, b: families.Gamma(a, scale=b)],
    "bet beta be": [families.Beta], "bin binomial binom": [families.Binomial], "bern bernoulli ber": [families.Bernoulli],
    "poiss poisson pois poi po": [families.Poisson], "u_cal unif uniform": [families.Uniform],
    "exp exponential expon": [lambda r: families.Exponential(rate=r), lambda s: families.Exponential(scale=s)],
    "ig invgamma inversegamma": [families.InverseGamma],
}  # fmt: skip
DENSITIES = {name: readings for names, readings in _DENSITIES.items() for name in names.split()}
# A letter, whether it has a subscript, and its number of arguments.
_SPECIAL: dict[tuple[str, bool, int], Any] = {
    ("Gamma", False, 1): sp.gamma, ("Gamma", False, 2): sp.uppergamma, ("gamma", False, 2): sp.lowergamma,
    ("B", False, 2): sp.beta, ("Phi", False, 1): nodes.Phi, ("Phi^-1", False, 1): nodes.PhiInverse, ("zeta", False, 2): sp.zeta,
    ("zeta", False, 1): sp.zeta, ("I", True, 2): nodes.BetaI, ("U", False, 3): nodes.HyperU,
}  # fmt: skip
_OPERATORS = dict(zip(BINDING, (sp.Sum, sp.Product, nodes.SampleMax, nodes.SampleMin)))
_RANGES = ((ZERO, sp.oo), (-sp.oo, sp.oo), (ZERO, ONE))


@dataclass
class Reading:
    """The answers to a formula's ambiguities; any other question gets its first answer."""

    answers: dict[Any, int] = field(default_factory=dict)
    asked: dict[Any, int] = field(default_factory=dict)

    def choose(self, question: Any, count: int) -> int:
        self.asked[question] = max(count, self.asked.get(question, 0))
        return min(self.answers.get(question, 0), count - 1)


def readings(most: int) -> Iterator[Reading]:
    """Each is used before the next is made, for what it was asked decides which others there are."""
    queue, seen = [dict[Any, int]()], [dict[Any, int]()]
    while queue and most:
        yield (reading := Reading(queue.pop(0)))
        most -= 1
        for question, count in reading.asked.items():
            for k in range(1, count) if question not in reading.answers else ():
                if (other := {**reading.answers, question: k}) not in seen:
                    seen.append(other)
                    queue.append(other)


class Meaning:
    """`define` gives the tree that a symbol or a call stands for, or None to leave it."""

    def __init__(
        self,
        reading: Reading,
        define: Callable[[Node, Meaning], Node | None] = lambda *_: None,
        sizes: tuple[str, ...] = ("n",),
    ) -> None:
        self.reading, self.choose, self.define, self.sizes = reading, reading.choose, define, sizes
        self.bound: dict[str, Expr] = {}
        self.kept: set[str] = set()  # never replaced by a definition
        self.series: set[str] = set()  # names that have an index
        self.arrays: dict[str, Expr] | None = None  # in a formula about matrices
        self.scaled: dict[str, Node] = {}  # series whose total is given
        self.unfolding: list[str] = []
        self.trees: list[Node] = []  # the formula's own, and those of the definitions that it uses
        self.opaque: set[Expr] = set()
        self.uses_laws = False  # whether it may use a distribution that the text states
        self.lawful = False  # whether it did
        self.guessed = False  # the range of an integral
        self.under = 0  # integrals, derivatives and limits, under which an unknown function has no meaning

    def __call__(self, tree: Node) -> Expr:
        try:
            found = getattr(self, "_" + tree.kind, self._unknown)(tree)
        except ZeroDivisionError:
            raise Unreadable("it divides by 0") from None
        if (
            size(found) > MOST_SIZE
            or found in (sp.nan, sp.zoo)
            or (found.is_Mul and found.args[0].is_Number and not found.args[0].is_Rational)
        ):
            raise Unreadable("it is too large, or undefined")
        return found

    def _unknown(self, tree: Node) -> Expr:
        raise Unreadable("part of it is not understood")

    def _number(self, tree: Node) -> Expr:
        return sp.Rational(*Fraction(tree.text).as_integer_ratio())

    def _infinity(self, tree: Node) -> Expr:
        return sp.oo

    def _constant(self, tree: Node) -> Expr:
        return sp.Symbol("const")

    def _group(self, tree: Node) -> Expr:
        return self(tree.args[0])

    def _minus(self, tree: Node) -> Expr:
        return neg(self(tree.args[0]))

    def _percent(self, tree: Node) -> Expr:
        return div(self(tree.args[0]), sp.Integer(100))

    def _add(self, tree: Node) -> Expr:
        return m.summed(*map(self, tree.args))

    def _multiply(self, tree: Node) -> Expr:
        parts = list(map(self, tree.args))
        if self.arrays is None:
            return mul(*parts)
        scalars, chain = list[Expr](), ONE
        for part in parts:  # a row times a column is a number
            chain = m.dot(chain, part)
            if m.shape(chain) == (ONE, ONE):
                scalars, chain = [*scalars, node(m.Entry, chain, ZERO, ZERO)], ONE
        return mul(*scalars, chain)

    def _divide(self, tree: Node) -> Expr:
        top, bottom = map(self, tree.args)
        if m.shape(bottom):
            raise Unreadable("it divides by a matrix")
        return div(top, bottom)

    def _power(self, tree: Node) -> Expr:
        base, k = map(self, tree.args)
        if m.shape(k) or (m.shape(base) and not (k.is_Integer and 0 < abs(k) < 5)):
            raise Unreadable("this power of a matrix is not understood")
        if tree.text == "odd root":  # which is real for negative numbers too
            return mul(call(sp.sign, base), power(call(sp.Abs, base), k))
        return m.dot(*[m.inverse(base) if k < 0 else base] * abs(k)) if m.shape(base) else power(base, k)

    def _transpose(self, tree: Node) -> Expr:
        if not m.shape(inner := self(tree.args[0])):
            raise Unreadable("a number is transposed")
        return m.transpose(inner)

    def _pair(self, tree: Node) -> Expr:
        raise Unreadable("a pair of values is not understood")

    def _matrix(self, tree: Node) -> Expr:
        if len({len(row.args) for row in tree.args}) != 1:
            raise Unreadable("a matrix is ragged")
        rows = [list(map(self, row.args)) for row in tree.args]
        if any(m.shape(entry) for row in rows for entry in row):
            raise Unreadable("a matrix of blocks is not understood")
        return node(m.Entries, *[node(sp.Tuple, *row) for row in rows])

    def _indicator(self, tree: Node) -> Expr:
        sides = [self(side.args[0]) for side in tree.args]
        if any(map(m.shape, sides)):
            raise Unreadable("vectors are compared")
        signs = [
            {r"\le": "<=", r"\ge": ">=", r"\ne": "!=", "=": "=="}.get(side.text, side.text) for side in tree.args[1:]
        ]
        return mul(*[indicator(relation_of(a, sign, b)) for a, sign, b in zip(sides, signs, sides[1:])])

    def _defined(self, tree: Node) -> Expr | None:
        if tree.text in self.unfolding or tree.text in self.kept or len(self.unfolding) > 12:
            return None
        if (found := self.define(tree, self)) is None:
            return None
        self.unfolding.append(tree.text)
        try:
            return self(found)
        finally:
            self.unfolding.pop()

    def _symbol(self, tree: Node) -> Expr:
        name = tree.text
        if name in self.bound:
            return self.bound[name]
        if (found := self._defined(tree)) is not None:
            return found
        if name in ("e", "pi") and name not in self.kept:
            return exp(ONE) if name == "e" else sp.pi
        return self.arrays[name] if self.arrays and name in self.arrays else sp.Symbol(name)

    def _member(self, tree: Node) -> Expr:
        """x_i is data under a sum over i, or where x has an index elsewhere; a_0 is a name."""
        base, index = tree.args
        letters = {part.text for part in subtrees(index) if part.kind == "symbol"}
        if tree.text in self.bound:
            return self.bound[tree.text]
        if (found := self._defined(tree)) is not None:
            return found
        counted = any(
            self.bound.get(letter, ZERO).is_Integer or letter in self.series_indices
            for letter in letters & self.bound.keys()
        )
        if not counted and (base.text not in self.series or index.kind in ("label", "multiply")):
            if index.kind == "label" and any(letter in self.series_indices for letter in index.text):
                raise Unreadable(f"the index of `{tree.text}` is not understood")
            return self.arrays[tree.text] if self.arrays and tree.text in self.arrays else sp.Symbol(tree.text)
        if index.kind == "multiply" and index.args[0].kind != "number":
            raise Unreadable(f"`{tree.text}` has two indices")
        if (place := self(index)).has(sp.Indexed) or any(map(m.shape, free(place))):
            raise Unreadable(f"the index of `{tree.text}` is not understood")
        if (
            self.arrays
            and base.text in self.arrays
            and place.is_Integer
            and m.shape(vector := self._symbol(base)) == (SIZE, ONE)
            and 0 < place <= SIZE
        ):
            return node(m.Entry, vector, place - 1, ZERO)
        member = node(sp.Indexed, sp.IndexedBase(base.text), place)
        if base.text in self.scaled and base.text not in self.unfolding:
            self.unfolding.append(base.text)
            left, right = map(self, self.scaled[base.text].args)
            self.unfolding.pop()
            return mul(member, div(right, left))
        return member

    series_indices: frozenset[str] = frozenset()

    def _within(self, names: dict[str, Expr], tree: Node, calculus: bool = True) -> Expr:
        outer, self.bound, self.under = self.bound, self.bound | names, self.under + calculus
        try:
            return self(tree)
        finally:
            self.bound, self.under = outer, self.under - calculus

    def _sum(self, tree: Node) -> Expr:
        body, lo, hi = tree.args
        if hi.kind == "none":
            if not any(part.kind == "member" or part.kind == "call" for part in subtrees(body)):
                raise Unreadable(f"a {tree.kind} has no limits")
            hi = Node("symbol", (), self.sizes[self.choose("size of the sample", len(self.sizes))])
        lo, hi, index = ONE if lo.kind == "none" else self(lo), self(hi), sp.Symbol(tree.text)
        if any(map(m.shape, free(lo) | free(hi))):
            raise Unreadable("the limit of a sum is a matrix")
        if tree.kind in BINDING[:2] and sub(lo, hi) is ONE:
            return ZERO if tree.kind == "sum" else ONE
        outer, self.series_indices = self.series_indices, self.series_indices | {tree.text}
        try:
            if self.arrays is not None and tree.kind in BINDING[:2] and lo.is_Integer and hi.is_Integer and hi - lo < 9:
                parts = [self._within({tree.text: sp.Integer(k)}, body, False) for k in range(lo, hi + 1)]
                return m.summed(*parts) if tree.kind == "sum" else m.dot(*parts)
            inside = self._within({tree.text: index}, body, False)
        finally:
            self.series_indices = outer
        return bind(_OPERATORS[tree.kind], inside, index, lo, hi)

    _product = _largest = _smallest = _sum

    def _variable(self, tree: Node) -> tuple[Expr, dict[str, Expr], Expr]:
        """The symbol, what the written name means in terms of it, and its value outside. σ² may be a variable."""
        while tree.kind == "group":
            tree = tree.args[0]
        squared = tree.kind == "power" and tree.args[1].text == "2"
        name = tree.args[0] if squared else tree
        if (
            name.kind not in ("symbol", "member")
            or name.text in (self.arrays or ())
            or name.args
            and name.args[0].text in self.series
        ):
            raise Unreadable("a variable of integration or differentiation is not understood")
        t = sp.Symbol(name.text + "^2" * squared)
        return t, {name.text: sqrt(t) if squared else t}, self(tree)

    def _integral(self, tree: Node) -> Expr:
        body, variable, lo, hi = tree.args
        t, names, outside = self._variable(variable)
        inside = self._within(names, body)
        if lo.kind not in ("none", "label"):
            if m.shape(lo := self(lo)) or m.shape(hi := self(hi)):
                raise Unreadable("the limit of an integral is a matrix")
            return bind(sp.Integral, inside, t, lo, hi)
        self.guessed = True
        return bind(sp.Integral, inside, t, *_RANGES[self.choose(("range", t), len(_RANGES))])

    def _derivative(self, tree: Node) -> Expr:
        if m.shape(array := (self.arrays or {}).get(tree.args[1].text, ONE)):
            if m.shape(inside := self._within({tree.args[1].text: array}, tree.args[0])) or array not in free(inside):
                raise Unreadable("only the gradient of a number is understood")
            found = node(m.Gradient, inside, array)
            return m.transpose(found) if self.choose("a gradient is a row", 2) else found
        t, names, outside = self._variable(tree.args[1])
        inside = self._within(names, tree.args[0])
        if t not in free(inside) and not (inside.is_Number and tree.args[0].kind == "derivative"):
            raise Unreadable(f"it is not said how the function depends on `{t}`")
        merged = type(inside) is Slope and inside.args[1:] == (t, ONE)
        found = slope(inside.args[0], t, t) if merged else slope(inside, t)
        return found if outside == t else at(found, {t: outside})

    def _limit(self, tree: Node) -> Expr:
        t, names, _ = self._variable(tree.args[1])
        point = self(tree.args[2])
        side = {"-": MINUS_ONE, "+": ONE, "": ZERO}[tree.text]
        return limit_node(self._within(names, tree.args[0]), t, point, side)

    def _at(self, tree: Node) -> Expr:
        t, names, _ = self._variable(tree.args[1])
        return at(self._within(names, tree.args[0], False), {t: self(tree.args[2])})

    def _between(self, tree: Node) -> Expr:
        body, lo, hi = tree.args
        names = dict.fromkeys(p.text for p in letters_in(body) if p.text not in ("e", "pi"))
        letters = (
            [tree.text]
            if tree.text
            else sorted(names, key=lambda name: name[0] not in "xtuyz" or name[1:2] not in "_")[:4]
        )
        if not letters:
            raise Unreadable("the variable of the evaluation is not known")
        t = sp.Symbol(letters[self.choose("variable between limits", len(letters))])
        inside, ends = self._within({t.name: t}, body), (self(hi), self(lo))
        return sub(*[limit_node(inside, t, end, side) for end, side in zip(ends, (MINUS_ONE, ONE))])

    def _function(self, tree: Node) -> Expr:
        name, args = tree.text, list(map(self, tree.args))
        if any(map(m.shape, args)) or name in ("det", "tr", "norm"):
            if len(args) > 1 or not m.shape(args[0]) or name not in ("det", "abs", "tr", "norm"):
                raise Unreadable(f"`{name}` of a matrix, or of a number in its place, is not understood")
            if name == "norm":
                return sqrt(m.trace(m.transpose(args[0]), args[0]))
            return m.trace(args[0], node(m.Eye, m.rows(args[0]))) if name == "tr" else m.det(args[0])
        if name == "hyper":
            return call(nodes.Hyper, *args)
        counts, make = FUNCTIONS[name]
        if len(args) not in counts or any(
            a.is_Number and abs(a) > MOST_FACTORIAL for a in args if name in ("factorial", "binomial")
        ):
            raise Unreadable(f"this use of `{name}` is not understood")
        if name == "log" and len(args) == 1 and self.bases and (k := self.choose("base of the logarithm", 3)):
            return make(args[0], sp.Integer((2, 10)[k - 1]))
        return make(*args)

    bases = False  # whether the document speaks of bits or of base 10

    def _call(self, tree: Node) -> Expr:
        head, marks, *args = tree.args
        name, below, primes = head.args[0].text, head.args[1], int(head.args[2].text)
        if (found := self._defined(tree)) is not None:
            return found
        if name[0] == "d" and name[1:] in DENSITIES and len(args) > 1:  # as R writes it
            return self._density(name[1:], list(map(self, args)))
        if (
            args
            and marks.text[:1] in (";", "|")
            and not marks.text[1:].strip(",")
            and name.lower() in DENSITIES
            and name != "n"
            and below.kind == "none"
        ):
            return self._density(name.lower(), list(map(self, args)))
        key = name + "^-1" * head.text.endswith("^-1"), below.kind != "none", len(args)
        if not marks.text.strip(",") and args:
            if key in _SPECIAL and not primes:
                values = list(map(self, [*[below] * key[1], *args]))
                if any(map(m.shape, values)):
                    raise Unreadable(f"`{name}` of a vector is not understood")
                return call(_SPECIAL[key], *values)
            if key == ("psi", False, 1) or (key == ("psi", True, 1) and below.kind == "number"):
                return call(sp.polygamma, sp.Integer(primes + int(below.text or 0)), self(args[0]))
            if key in self.special:
                return call(
                    self.special[key], *(map(self, (below, args[0]) if key[0] in "IK" else (args[0], below, *args[1:])))
                )
        return self._unknown_function(tree)

    special: dict[tuple[str, bool, int], Any] = {}  # letters that the document's words make special functions

    def _unknown_function(self, tree: Node) -> Expr:
        if self.under:
            raise Unreadable(f"`{tree.text}` is not defined by a formula")
        index = [
            i
            for i in self.series_indices
            if any(part.kind == "symbol" and part.text == i for a in tree.args for part in subtrees(a))
            or f"_{i}" in tree.text
            or f"={i}" in tree.text
        ]
        if len(index) > 1:
            raise Unreadable(f"`{tree.text}` has two indices")
        found = node(sp.Indexed, sp.IndexedBase(tree.text), self.bound[index[0]]) if index else sp.Symbol(tree.text)
        self.opaque.add(found.args[0] if index else found)
        return found

    def _density(self, name: str, args: list[Expr]) -> Expr:
        if m.shape(args[0]) and name[0] == "n" and len(args) == 3 and m.shape(args[2]) == (SIZE, SIZE):
            return MultivariateNormal(args[1], cov=args[2]).density(args[0])
        make = DENSITIES[name][self.choose(("parameters of", name), len(DENSITIES[name]))]
        try:
            inspect.signature(make).bind(*args[1:])
        except TypeError:
            raise Unreadable(f"the number of parameters of `{name}` is not understood") from None
        if any(map(m.shape, args)):
            raise Unreadable(f"the parameters of `{name}` are not understood")
        return make(*args[1:]).density(args[0])


def limit_node(body: Expr, t: Expr, point: Expr, side: Expr) -> Expr:
    """The side 0 means both, of which an infinite point has only one."""
    return node(Limit, body, node(sp.Tuple, t, point, {sp.oo: MINUS_ONE, -sp.oo: ONE}.get(point, side)))


def indexed_names(trees: list[Node]) -> set[str]:
    """The names that stand with the index of a sum or product as their subscript."""
    return {
        part.args[0].text
        for tree in trees
        for big in subtrees(tree)
        if big.kind in BINDING
        for part in subtrees(big.args[0])
        if part.kind == "member" and any(s.kind == "symbol" and s.text == big.text for s in subtrees(part.args[1]))
    }

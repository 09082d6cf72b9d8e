"""A small world, in which all that a formula leaves abstract has a value.

An unknown function is some smooth function, a sum with no limits has three terms, and an integral is a weighted sum.
A matrix is 1 × 1. What is true of all functions, ranges and sizes is true here; most of what is false is not.
"""

from __future__ import annotations

import functools
import math
import re
import zlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from symbayes.notes.letters import LETTERS, Letters, head_of, letters_in, stem, variable_of
from symbayes.syntax.tree import Node, Unreadable, bare, spelled, subtrees

MOST_TERMS = 60  # of one sum
MOST_NESTED = 8  # definitions and sums, one within another
MOST_WORK = 20_000  # nodes that are evaluated for one side
_STEP = 2e-3  # of a difference quotient
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in "exp sin cos tan sinh cosh tanh abs sign floor".split()},
    **{name: getattr(special, name) for name in ("erf", "erfc", "logit")},
    "log": lambda x, base=math.e: np.log(x) / np.log(base), "factorial": lambda x: special.gamma(x + 1),
    "binomial": special.binom, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "ceiling": np.ceil,
    "max": lambda *x: functools.reduce(np.maximum, x), "min": lambda *x: functools.reduce(np.minimum, x),
    "tr": np.positive, "det": np.positive, "norm": np.abs,
}  # fmt: skip
_SPECIAL = {("Gamma", 1): special.gamma, ("B", 2): special.beta, ("Phi", 1): special.ndtr, ("Phi^-1", 1): special.ndtri}
_ORDERS: dict[str, Callable[..., Any]] = {
    "=": np.isclose,
    "<": np.less,
    ">": np.greater,
    r"\le": np.less_equal,
    r"\ge": np.greater_equal,
}
_JOINED = {"sum": np.add, "product": np.multiply, "largest": np.maximum, "smallest": np.minimum}
_SIZES = ("n", "N", "d", "p", "k", "K", "D", "m")


class Premise(NamedTuple):
    """What is taken for granted in a world. It confirms a claim only if the text has one of its `words`."""

    name: str
    words: str | None = None
    few: bool = False  # small letters are constants
    independent: bool = False
    alike: bool = False  # all the variables have one distribution
    values: str = "any"  # or positive, continuous, whole, binary or standard
    partition: bool = False  # events with indices divide the whole
    small: bool = False  # every size is 1, and every range is the whole line


@functools.lru_cache(maxsize=4096)
def _uniform(*key: object) -> float:
    return np.random.default_rng(zlib.crc32(repr(key).encode())).random()


class World:
    """The values depend on the seed and the names alone. The `moved` letters get other values."""

    def __init__(
        self,
        letters: Letters,
        premise: Premise,
        seed: int,
        define: Callable[[Node], Node | None],
        moved: Iterable[str] = (),
    ) -> None:
        self.letters, self.premise, self.seed, self.define, self.moved = letters, premise, seed, define, set(moved)
        self.values = np.array([1.0, 2.0, 3.0])  # of a variable that is summed over
        self.bound: dict[str, Any] = {}
        self.used: dict[str, float] = {}  # the constants, for a counterexample
        self._state: tuple[Any, ...] = ()
        self._known: dict[tuple[int, Any], tuple[Node, Any]] = {}
        self._work = 0

    def value(self, tree: Node) -> Any:
        self._work = 0
        return self(tree)

    def __call__(self, tree: Node) -> Any:
        if (key := (id(tree), self._state)) not in self._known:
            self._work += 1
            if self._work > MOST_WORK or not hasattr(self, "_" + tree.kind):
                raise Unreadable("part of it is not understood")
            self._known[key] = tree, getattr(self, "_" + tree.kind)(tree)
        return self._known[key][1]

    def within(self, name: str, value: Any, tree: Node) -> Any:
        outer = self.bound, self._state
        self.bound, self._state = self.bound | {name: value}, (self._state, name, value)
        try:
            return self(tree)
        finally:
            self.bound, self._state = outer

    def _number(self, tree: Node) -> Any:
        return np.float64(tree.text)

    def _constant(self, tree: Node) -> Any:
        return np.float64(0)

    _order = _constant

    def _group(self, tree: Node) -> Any:
        return self(tree.args[0])

    _transpose = _group

    def _minus(self, tree: Node) -> Any:
        return -self(tree.args[0])

    def _percent(self, tree: Node) -> Any:
        return self(tree.args[0]) / 100

    def _add(self, tree: Node) -> Any:
        return sum(map(self, tree.args))

    def _multiply(self, tree: Node) -> Any:
        return math.prod(map(self, tree.args))

    def _divide(self, tree: Node) -> Any:
        return self(tree.args[0]) / self(tree.args[1])

    def _power(self, tree: Node) -> Any:
        return np.power(*map(self, tree.args))

    def _function(self, tree: Node) -> Any:
        if tree.text not in _FUNCTIONS or len(tree.args) > 1 + (tree.text in ("log", "binomial")) + 9 * (
            tree.text[0] == "m"
        ):
            raise Unreadable(f"this use of `{tree.text}` is not understood")
        return _FUNCTIONS[tree.text](*map(self, tree.args))

    def _indicator(self, tree: Node) -> Any:
        sides = [self(side.args[0]) for side in tree.args]
        tests = [(_ORDERS.get(side.text), a, b) for side, a, b in zip(tree.args[1:], sides, sides[1:])]
        return math.prod(1.0 * (test(a, b) if test else ~np.isclose(a, b)) for test, a, b in tests)

    def key(self, letter: Node) -> str:
        """Its name, with the present values of its indices."""
        name = re.sub(r"\^\((\w)\)", lambda match: f"^({self.bound.get(match[1], match[1])})", stem(letter))
        return f"{name}_{self._index(letter.args[1])}" if letter.kind == "member" else name

    def _index(self, tree: Node) -> str:
        tree = bare(tree)
        known = [x.text in self.bound or x.text in self.letters.counts for x in letters_in(tree)]
        if tree.kind in ("symbol", "add", "number") and all(known):
            return f"{self(tree):g}"
        if tree.kind == "member":
            return self.key(tree)
        return ",".join(map(self._index, tree.args)) if tree.args else tree.text

    def _symbol(self, tree: Node) -> Any:
        if tree.text in self.bound:
            return self.bound[tree.text]
        if tree.text in self.letters.counts or self.premise.small and tree.text in (*_SIZES, "I"):
            return self.noted(tree.text, self.count(tree.text))
        if (defined := self.unfolded(tree)) is not None:
            return defined
        if tree.text in ("e", "pi"):
            return np.float64(getattr(math, tree.text))
        return self.free(tree)

    _member = _symbol

    def unfolded(self, tree: Node) -> Any:
        mark = f"={tree.text}"
        if (
            mark in self.bound
            or len(self.bound) > MOST_NESTED
            or tree.text in self.letters.varied
            or tree.text in self.moved
        ):
            return None
        return None if (found := self.define(tree)) is None else self.within(mark, 0, found)

    def count(self, name: str = "") -> float:
        place = self.letters.counts.index(name) if name in self.letters.counts else 0
        return (
            1.0 if self.premise.small else 3.0 if self.premise.partition else (3.0, 2.0, 4.0)[(place - self.seed) % 3]
        )

    def free(self, letter: Node) -> Any:
        """Below 1 for an even seed, so that 1 - p is positive; else up to 3, with either sign from the seed 4 on."""
        key = self.key(letter)
        if allowed := self.letters.ranges.get(letter.text):
            place = int(len(allowed) * (self.seed / 4 + _uniform(key, self.is_moved(letter))))
            return self.noted(key, allowed[place % len(allowed)])
        share = _uniform(self.seed, key, self.is_moved(letter))
        sign = -1 if self.seed > 3 and _uniform(key, self.seed) < 0.5 else 1
        if self.premise.values == "whole":
            return self.noted(key, 2.0 + int(2 * share) * (len(self.values) > 3))
        return self.noted(key, sign * round(0.15 + share * (2.85 if self.seed % 2 else 0.7), 3))

    def is_moved(self, letter: Node) -> bool:
        return letter.text in self.moved or stem(letter) in self.moved

    def noted(self, key: str, value: float) -> Any:
        self.used[key] = value
        return np.float64(value)

    def _sum(self, tree: Node) -> Any:
        body, lo, hi = tree.args
        is_index = any(tree.text in [x.text for x in subtrees(p.args[1])] for p in subtrees(body) if p.kind == "member")
        if (
            hi.kind in ("none", "label")
            and lo.kind == "none"
            and not is_index
            and f"^({tree.text})" not in spelled(body)
        ):
            is_whole = hi.text[:1].lower() == tree.text[0].lower() or hi.text.startswith(("Omega", "Val"))
            return self._over_values(tree.text, body, _JOINED[tree.kind], "" if is_whole else hi.text)
        first = 1.0 if lo.kind == "none" else self(lo)
        if hi.kind == "infinity" and not is_index:
            return self._over_values(tree.text, body, _JOINED[tree.kind], spelled(lo))
        size = next((name for name in self.letters.counts if name in ("n", "N")), "n")
        last = self.count(size) if hi.kind in ("none", "label", "infinity") else self(hi)
        if np.ndim(last - first) or not 0 <= last - first < MOST_TERMS or first % 1 or last % 1:
            raise Unreadable("the limits of a sum are not understood")
        if hi.kind == "none" and size not in self.letters.counts:
            self.letters.counts.append(size)
        terms = [self.within(tree.text, k, body) for k in np.arange(first, last + 1)]
        return functools.reduce(_JOINED[tree.kind], terms)

    _product = _largest = _smallest = _sum

    def _over_values(self, name: str, body: Node, join: Any, limits: str) -> Any:
        """Each range but the whole one has weights of its own."""
        if not any(x.text.rstrip("'") == name.rstrip("'") for x in subtrees(body) if x.kind in LETTERS):
            raise Unreadable(f"it is not said how the terms depend on `{name}`")
        is_whole = self.premise.small or not limits or join is not np.add
        terms = [self.within(name, x, body) * (1 if is_whole else 0.5 + _uniform(limits, x)) for x in self.values]
        return functools.reduce(join, terms)

    def _integral(self, tree: Node) -> Any:
        body, variable, lo, hi = tree.args
        limits = "" if lo.kind in ("none", "label") else f"{spelled(lo)}..{spelled(hi)}".replace("-oo..oo", "")
        if not (t := variable_of(variable)) or any(x.text in self.bound for x in (*letters_in(lo), *letters_in(hi))):
            raise Unreadable("the range of an integral is not understood")
        return self._over_values(t.text, body, np.add, limits)

    def _derivative(self, tree: Node) -> Any:
        body, variable = tree.args
        t = variable_of(variable)
        if t is None or not any(x.text == t.text for x in subtrees(body)) or np.ndim(here := self(t)):
            raise Unreadable("it is not said how the function depends on its variable")
        slope = _slope(lambda x: self.within(t.text, x, body), here)
        return slope if t == bare(variable) else slope / (2 * here)

    def _at(self, tree: Node) -> Any:
        if np.ndim(place := self(tree.args[2])) or tree.args[1].kind not in LETTERS:
            raise Unreadable("the place of evaluation is not understood")
        return self.within(tree.args[1].text, place, tree.args[0])

    def _best(self, tree: Node) -> Any:
        """The highest of a grid, refined; it has to lie inside."""
        body, t = tree.args[0], variable_of(tree.args[1])
        if t is None or any(part.kind == "call" for part in subtrees(body)):
            raise Unreadable("what is maximised has no formula")
        sign, sizes = 1 if "max" in tree.text else -1, np.geomspace(1e-3, 1e3, 60)
        near_one = 1 - np.geomspace(1e-3, 0.5, 15)
        grid = np.sort([*-sizes, *sizes, *near_one] if t == bare(tree.args[1]) else [*sizes, *near_one])
        depth = functools.cache(lambda x: np.nan_to_num(-sign * self.within(t.text, x, body), nan=np.inf))
        k = int(np.argmin(list(map(depth, grid))))
        if not 0 < k < len(grid) - 1 or not all(depth(grid[k]) < depth(grid[j]) < 1e300 for j in (k - 1, k + 1)):
            return np.float64("nan")
        found = optimize.minimize_scalar(depth, bracket=tuple(grid[k - 1 : k + 2]), tol=1e-10)
        return self.within(t.text, found.x, tree.args[1] if "arg" in tree.text else body)

    def _call(self, tree: Node) -> Any:
        if (defined := self.unfolded(tree)) is not None:
            return defined
        head, marks, *args = tree.args
        if not args:
            raise Unreadable(f"`{tree.text}` is not understood")
        labels = [a.text for a in args if a.kind in ("label", "dots")]
        values = [self(a) for a in args if a.kind not in ("label", "dots")]
        index = "" if head.args[1].kind == "none" else self._index(head.args[1])
        name = head_of(tree) + "^-1" * head.text.endswith("^-1")
        function = _SPECIAL.get((name + index, len(args))) if not labels else None
        function = function or functools.partial(_arbitrary, (self.seed, name, index, len(args), *labels))
        for _ in range(int(head.args[2].text)):
            function = functools.partial(_derived, function)
        return function(*values or [0.0])


def _arbitrary(key: tuple[object, ...], *args: Any) -> Any:
    """A smooth positive function."""
    phase = sum((0.5 + _uniform(key, k)) * np.arcsinh(x + _uniform(k, key)) for k, x in enumerate(args))
    return np.exp(0.7 * np.sin(phase + 6 * _uniform(key)) + 0.3 * np.cos(np.arcsinh(args[0])) - 1.1)


def _derived(function: Callable[..., Any], x: Any, *others: Any) -> Any:
    return _slope(lambda t: function(t, *others), x)


def _slope(f: Callable[[Any], Any], x: Any) -> Any:
    h = _STEP * np.minimum(np.abs(x) + 1e-3, 1)
    return (8 * (f(x + h) - f(x - h)) - (f(x + 2 * h) - f(x - 2 * h))) / (12 * h)

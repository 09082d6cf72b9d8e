"""A world with probability. Each random variable is an axis of one table of chances, drawn at random."""

from __future__ import annotations

import functools
import math
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from symbayes.notes.letters import (
    LETTERS,
    MOMENTS,
    halves,
    head_of,
    is_capital,
    is_divergence,
    law_under,
    letters_in,
    stem,
    variable_of,
)
from symbayes.notes.worlds import World
from symbayes.syntax.tree import Node, Unreadable, number, spelled, subtrees, symbol

MOST_VARIABLES = 8
_VALUES = {1: 40, 2: 20, 3: 9, 4: 6}  # of each variable, by the number of variables


class _Grown(Exception):
    """A further variable was met, so the table is made anew."""


class Table(World):
    """A random variable is an array that varies along its own axis, and so is a mean that is given one."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.random, self.axes = self.letters.random(self.premise.few), list[str]()
        self._tables: dict[object, Any] = {}
        self.values = self._values()

    def value(self, tree: Node) -> Any:
        while True:
            try:
                return super().value(tree)
            except _Grown:
                self._known, self._tables, self.values = {}, {}, self._values()

    def _values(self) -> Any:
        """From the seed 10 on, they lie anywhere and at any scale."""
        if self.seed < 10 or self.premise.values != "any":
            return self._plain_values()
        scale, shift, side = np.random.default_rng(self.seed).uniform(-1, 1, 3)
        return np.sort(np.copysign(100**scale, side) * (self._plain_values() + 20 * shift**3))

    def _plain_values(self) -> Any:
        """Just three where they are summed over."""
        letters, kind = self.letters, self.premise.values
        is_listed = letters.values or self.premise.partition or any(p.kind == "integral" for p in letters.parts)
        count = 3 if is_listed else _VALUES.get(len(self.axes), 3)
        has_zero = any(part.kind == "side" and part.args[0] == number("0") for part in letters.parts)
        if kind == "binary":
            return np.array([0.0, 1.0])
        if kind == "standard":
            return np.linspace(-1, 1, count) / np.sqrt(_bell(count) @ np.linspace(-1, 1, count) ** 2)
        if count == 3 or kind == "whole":
            return np.arange(count) + 1.0 - has_zero
        between = np.sinh(np.linspace(-2.5, 3, count // 2) + 0.1 * self.seed)
        found = np.union1d(np.arange(count - count // 2) - count // 8, between)
        if kind == "continuous":
            return found + 0.0137
        return np.abs(found) + np.arange(len(found)) / 97 + 0.1 if kind == "positive" else found

    def axis(self, key: str) -> int:
        if key not in self.axes:
            if len(self.axes) == MOST_VARIABLES:
                raise Unreadable(f"it has more than {MOST_VARIABLES} random variables")
            self.axes.append(key)
            raise _Grown
        return self.axes.index(key)

    def _along(self, axis: int, values: Any) -> Any:
        return np.reshape(values, [-1 if k == axis else 1 for k in range(len(self.axes))])

    def free(self, letter: Node) -> Any:
        if stem(letter) in self.random:
            return self._along(self.axis(self.key(letter)), self.values)
        if stem(letter) in self.letters.values:
            place = zlib.crc32(self.key(letter).encode()) + self.seed + self.is_moved(letter)
            return self.noted(self.key(letter), self.values[place % len(self.values)])
        return super().free(letter)

    def _label(self, tree: Node) -> Any:
        """A word, as in F = farm, is some value."""
        return self.values[zlib.crc32(tree.text.encode()) % len(self.values)]

    def weights(self, name: str = "p") -> Any:
        """The joint distribution, which moves smoothly with what is differentiated."""
        if not self.axes:
            self.axis("")
        found = self._drawn(name)
        for t in sorted(self.letters.varied):
            found = found * np.exp(np.sin(self(symbol(t))) * np.log(self._drawn((name, t))))
        return found / found.sum()

    def _drawn(self, key: object) -> Any:
        def draw(shape: Any, *own: object) -> Any:
            rng = np.random.default_rng(zlib.crc32(repr((self.seed, key, own)).encode()))
            return rng.random(shape) ** (2 + self.seed // 6) + 1e-3 ** (1 + self.seed // 6)

        if key not in self._tables:
            count, premise = len(self.values), self.premise
            if premise.values == "standard":
                self._tables[key] = math.prod(self._along(k, _bell(count)) for k in range(len(self.axes)))
            elif premise.independent:
                names = ["" if premise.alike else name for name in self.axes]
                self._tables[key] = math.prod(self._along(k, draw(count, name)) for k, name in enumerate(names))
            else:  # the products keep the margins from being nearly uniform
                margins = math.prod(self._along(k, draw(count, name)) for k, name in enumerate(self.axes))
                self._tables[key] = draw([count] * len(self.axes)) * margins
        return self._tables[key]

    def _call(self, tree: Node) -> Any:
        if not (self.letters.is_operator(tree) or self.letters.is_density(tree)):
            is_process = is_capital(head_of(tree)) and not any(is_capital(x.text) for x in letters_in(tree))
            if is_process and head_of(tree) in self.letters.averaged and head_of(tree) not in ("Gamma", "B"):
                raise Unreadable(f"`{tree.text}` may be random")
            if head_of(tree) == "I" and not any(x.text == "theta" for x in letters_in(tree)):
                raise Unreadable(f"`{tree.text}` may be an indicator")
            if head_of(tree) in map(head_of, self.letters.densities):
                raise Unreadable(f"the arguments of `{tree.text}` are not understood")
            return super()._call(tree)
        if (defined := self.unfolded(tree)) is not None:
            return defined
        if not tree.args[2:]:
            raise Unreadable(f"`{tree.text}` is not understood")
        if self.letters.is_density(tree):
            return self._density(tree)
        if is_divergence(tree):
            return self._divergence(*tree.args[2:])
        name, (own, given, later) = head_of(tree), halves(tree)
        mean = self._averager(tree, given)
        if self.letters.is_chance(tree):
            return mean(math.prod(map(self._event, own)))
        if name in MOMENTS:
            return _moment(MOMENTS[name], mean, list(map(self, own)))
        first, second, both = (self._entropy(part, given) for part in (own, later, [*own, *later]))
        return first if name == "H" else first + second - both

    def _measure(self, call: Node) -> str:
        """Which distribution a density or an operator speaks of."""
        head, below = call.args[0], call.args[0].args[1]
        named = [x.text for x in subtrees(below) if x.text in ("p", "q")] + [head_of(call)]
        marks = [self.key(x) for x in letters_in(below) if not is_capital(x.text) and x.text not in named]
        marks = [self._index(below)] if below.kind in ("add", "number") else marks
        marks = [] if below.kind == "label" and head_of(call) in MOMENTS else marks
        marks += [spelled(a) for a in halves(call)[2] if head.text != "I"]
        return " ".join(
            ["q" if "q" in named else "p", *[m for m in marks if m not in {*self.letters.varied, *self.random}]]
        )

    def _averager(self, call: Node, given: list[Node]) -> Any:
        """The function that takes a mean, over what the operator's subscript names or else over all that is not given."""
        below = call.args[0].args[1]
        if law := law_under(call):
            if not self.letters.is_density(law):
                raise Unreadable(f"`{law.text}` is no density")
            axes = self._axes(halves(law)[0])
            return lambda x: self._summed(x * self._density(law), axes)
        if below.kind == "label" and not below.args:
            raise Unreadable(f"the subscript `{below.text}` is not understood")
        events = [a for a in given if self.letters.is_chance(call) or a.kind in ("indicator", "and", "or", "not")]
        kept = self._axes([x for a in given if a not in events for x in letters_in(a) if stem(x) in self.random])
        over = self._axes([x for x in letters_in(below) if stem(x) in self.random])
        weights = self.weights(self._measure(call)) * math.prod(map(self._event, events))
        others = over or [k for k in range(len(self.axes)) if k not in kept]
        return lambda x: self._summed(x * weights, others) / self._summed(weights, others)

    def _summed(self, x: Any, axes: Iterable[int]) -> Any:
        return np.broadcast_to(x, [len(self.values)] * len(self.axes)).sum(tuple(set(axes)), keepdims=True)

    def _listed(self, arguments: list[Node]) -> list[Node]:
        """The variables, with those that dots stand for."""
        found = list[Node]()
        for before, argument, after in zip([None, *arguments], arguments, [*arguments[1:], None]):
            if argument.kind != "dots":
                found += [x for x in [variable_of(argument)] if x and x.text not in self.letters.varied]
            elif before and after and before.kind == after.kind == "member" and before.args[0] == after.args[0]:
                ends = [self(x.args[1]) for x in (before, after)]
                if np.ndim(ends[1]) or ends[1] % 1 or not ends[0] <= ends[1] < 9:
                    raise Unreadable("a list of variables is not understood")
                found += [
                    Node("member", (before.args[0], number(f"{k:g}")), f"{stem(before)}_{k:g}")
                    for k in np.arange(*ends)
                ]
            else:
                raise Unreadable("a list of variables is not understood")
        return found

    def _axes(self, arguments: list[Node]) -> list[int]:
        """A value x, or x′, belongs to the variable X."""
        keys = [self.key(x).replace("'", "") for x in self._listed(arguments)]
        return [
            self.axis(key.capitalize() if key.capitalize().partition("_")[0] in self.random else key) for key in keys
        ]

    def _density(self, call: Node) -> Any:
        own, given, _ = halves(call)
        named = [c for c in call.args[0].text.partition("_")[2] if c.isupper()]
        if named and [c.lower() for c in named] != [stem(x)[0] for x in self._listed([*own, *given])]:
            return super()._call(call)
        if not self._listed(own):
            return super()._call(call)
        return self._chance_of([*own, *given], self._measure(call)) / self._chance_of(given, self._measure(call))

    def _chance_of(self, arguments: list[Node], measure: str) -> Any:
        """That these variables have their present values."""
        axes, values = self._axes(arguments), list(map(self, self._listed(arguments)))
        if not axes:
            return 1.0
        places = [np.searchsorted(self.values, x) for x in values]
        if not all(np.isin(x, self.values).all() for x in values) or any(
            a == b and np.any(p != q) for a, p in zip(axes, places) for b, q in zip(axes, places)
        ):
            raise Unreadable("the argument of a density is not understood")
        table = self.weights(measure)
        margin = table.sum(tuple(k for k in range(table.ndim) if k not in axes), keepdims=True)
        return margin[tuple(dict(zip(axes, places)).get(k, 0) for k in range(table.ndim))]

    def _event(self, tree: Node) -> Any:
        """Its indicator. One that is certain or impossible here would make any claim about it true."""
        if tree.kind in ("and", "multiply", "group"):
            return math.prod(map(self._event, tree.args))
        if tree.kind in ("or", "not"):
            return 1 - math.prod((1 - x if tree.kind == "or" else x) for x in map(self._event, tree.args))
        if tree.kind in LETTERS and stem(tree) in self.letters.values and tree.text not in self.letters.varied:
            return 1.0 * np.isclose(self._along(self._axes([tree])[0], self.values), self(tree))
        if tree.kind in LETTERS:
            return self._named_event(tree)
        if tree.kind != "indicator" or np.ptp(found := self(tree)) == 0 and not self.bound:
            raise Unreadable("an event is not understood")
        return found

    def _named_event(self, letter: Node) -> Any:
        key = self.key(letter)
        if (plain := key.replace("_bar", "").replace("'", "")) != key:
            return 1 - self._along(self.axis(plain), np.arange(len(self.values)) % 2 == 0)
        name, _, index = key.partition("_")
        if self.premise.partition and index.isdigit():
            return 1.0 * self._along(self.axis(name), np.arange(len(self.values)) == int(index) - 1)
        return 1.0 * self._along(self.axis(key), np.arange(len(self.values)) % 2 == 0)

    def _entropy(self, own: list[Node], given: list[Node]) -> Any:
        table = self.weights()
        logs = [np.log(self._chance_of(part, "p")) for part in ([*own, *given], given)]
        return -self._summed(table * (logs[0] - logs[1]), range(table.ndim))

    def _divergence(self, *laws: Node) -> Any:
        """Of two densities, or of two letters that stand for them."""
        if all(law.kind == "call" and self.letters.is_density(law) for law in laws):
            (first, second), axes = map(self._density, laws), self._axes(halves(laws[0])[0])
        elif all(law.text in ("p", "q") for law in laws):
            (first, second), axes = [self.weights(law.text) for law in laws], list(range(len(self.axes)))
        else:
            raise Unreadable("the arguments of a divergence are not understood")
        return self._summed(first * np.log(first / second), axes)


def _bell(count: int) -> Any:
    weights = np.exp(-(np.linspace(-1, 1, count) ** 2))
    return weights / weights.sum()


def _moment(kind: str, mean: Any, args: list[Any]) -> Any:
    if len(args) != 1 + kind.startswith("co") and not (kind == "covariance" and len(args) == 1):
        raise Unreadable(f"a {kind} has {len(args)} arguments")
    if kind == "mean":
        return mean(args[0])
    x, y = (a - mean(a) for a in (args[0], args[-1]))
    spread = functools.reduce(np.multiply, (mean(a * a) for a in (x, y))) ** 0.5
    return mean(x * y) / spread if kind == "correlation" else spread**0.5 if kind == "deviation" else mean(x * y)

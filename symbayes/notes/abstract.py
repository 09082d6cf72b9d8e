"""A relation with abstract parts, such as E[X], p(x | y) or an unknown function, tried in small worlds."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from symbayes.notes.letters import LETTERS, MOMENTS, Letters, head_of, is_capital, letters_in, names_in, stem
from symbayes.notes.slips import Kind, Repair, repairs
from symbayes.notes.tables import Table
from symbayes.notes.worlds import Premise
from symbayes.numeric.verdict import HOLDS, Verdict, unchecked
from symbayes.syntax.tree import BINDING, Node, Unreadable, bare, number, spelled, subtrees

Sides = tuple[Node, Node]
MOST_REPAIRS = 1500
SEEDS, SIGNED_SEEDS = range(4), range(4, 10)
_INDEPENDENT = r"independen|i\.?i\.?d|random sample"
PREMISES = (
    Premise("any variables", ""),
    Premise("small letters are constants", "", few=True),
    Premise("the variables are positive", "", few=True, values="positive"),
    Premise("the events divide the whole", r"partition|disjoint|mutually exclusive|total probability", partition=True),
    Premise("the variables are independent", _INDEPENDENT, few=True, independent=True),
    Premise("the variables are independent", _INDEPENDENT, few=True, independent=True, values="positive"),
    Premise("the variables are independent and alike", r"identically|i\.?i\.?d|random sample", True, True, True),
    Premise("the variables are continuous", None, True, True, True, "continuous"),
    Premise("the variables are whole numbers", None, True, True, True, "whole"),
    Premise("the variables are 0 or 1", None, True, True, True, "binary"),
    Premise("the variables are symmetric about 0, with variance 1", None, True, True, True, "standard"),
)
_SMALL = Premise("every size is 1, and every range the whole line", None, few=True, small=True)
_PIECEWISE = ("abs", "max", "min", "sign", "floor", "ceiling", "asin", "acos", "atan")


@dataclass
class Abstract:
    """`sign` is `=`, `∝`, `+` for equal up to a constant, or `≤`. The constant is free of the `variables`, or, if
    none are given, of some letter. `define` gives what a name stands for, and `known` are the trees that it can give."""

    sides: Sides
    sign: str = "="
    variables: Sequence[str] = ()
    define: Callable[[Node], Node | None] = lambda _: None
    known: Sequence[Node] = ()
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    independent: Container[str] | None = None  # the letters, in lower case, that the text calls so; None for all
    _worlds: dict[object, Table] = field(default_factory=dict)

    @cached_property
    def letters(self) -> Letters:
        return Letters([*self.sides, *self.known], self.ranges)

    @cached_property
    def premises(self) -> Sequence[Premise]:
        """Those that can make a difference."""
        if self.letters.operators:
            has_values = self.tried(PREMISES[1]) is not None  # else it may take the logarithm of a variable
            return [p for p in PREMISES if p.values != "positive" or not has_values]
        return [
            p
            for p in PREMISES
            if p.words is not None and p.values == "any" and (self.letters.densities or not p.words and not p.few)
        ]

    def _world(self, premise: Premise, seed: int, moved: tuple[str, ...] = ()) -> Table:
        if (key := (premise, seed, moved)) not in self._worlds:
            self._worlds[key] = Table(self.letters, premise, seed, self.define, moved)
        return self._worlds[key]

    def _pair(self, sides: Sides, premise: Premise, seed: int, moved: tuple[str, ...] = ()) -> tuple[Any, Any]:
        world = self._world(premise, seed, moved)
        while True:  # the second side may bring a further variable
            size = len(world.axes), len(self.letters.counts)
            found = world.value(sides[0]), world.value(sides[1])
            if size == (len(world.axes), len(self.letters.counts)):
                return found
            self._worlds = {key: w for key, w in self._worlds.items() if size[1] == len(self.letters.counts)}
            world = self._world(premise, seed, moved)

    @cached_property
    def _movable(self) -> list[tuple[str, ...]]:
        if self.sign in ("=", "≤"):
            return [()]
        left, right = ({stem(x) for x in letters_in(side)} - {"e", "pi", *self.letters.counts} for side in self.sides)
        return (
            [tuple(self.variables)]
            if self.variables
            else [(name,) for name in sorted(left & right - self.letters.bound)]
        )

    def _compared(self, sides: Sides, premise: Premise, seed: int, moved: tuple[str, ...]) -> tuple[Any, Any]:
        """The two numbers that have to be equal."""
        left, right = self._pair(sides, premise, seed)
        if not moved:
            return left, right
        first, second = self._pair(sides, premise, seed, moved)
        if np.shape(first * second) != np.shape(left * right) or np.size(left * right) > 1:
            raise Unreadable("it is not said in which variable the sides are proportional")
        return (first / left, second / right) if self.sign == "∝" else (np.exp(first - left), np.exp(second - right))

    def agrees(self, premise: Premise, sides: Sides | None = None, seeds: Sequence[int] = SEEDS) -> bool | None:
        """None if it has no values. For a proportion with no stated variable, any letter will do."""
        found = [self._agrees(sides or self.sides, premise, seeds, moved) for moved in self._movable]
        return True if True in found else False if False in found else None

    def _agrees(self, sides: Sides, premise: Premise, seeds: Sequence[int], moved: tuple[str, ...]) -> bool | None:
        count, tolerance = 0, 1e-5 if self.letters.varied or "'" in str([c.text for c in self.letters.calls]) else 1e-9
        for seed in seeds:
            left, right = np.broadcast_arrays(*self._compared(sides, premise, seed, moved))
            if np.isfinite(left).all() and np.isfinite(right).all():
                gap = left - right if self.sign == "≤" else np.abs(left - right)
                if np.any(gap > tolerance * (np.abs(left) + np.abs(right)) + 1e-3 * tolerance * self._scale):
                    return False
                count += 1
        return count >= min(2, len(seeds)) or None

    @cached_property
    def _scale(self) -> float:
        """Means, slopes and what is said to be 0 are sums of terms that may cancel. Other values are exact in proportion."""
        return float(bool(self.letters.operators or self.letters.varied) or number("0") in map(bare, self.sides))

    def tried(self, premise: Premise, sides: Sides | None = None, seeds: Sequence[int] = SEEDS) -> bool | None:
        try:
            return self.agrees(premise, sides, seeds)
        except Unreadable:
            return None

    def premise(self, excusing: bool = True) -> Premise | None:
        """The first under which it holds. This raises `Unreadable` if it has no values under any."""
        outcomes = list[bool | None]()
        for premise in (p for p in self.premises if excusing or p.words is not None):
            outcomes.append(self.tried(premise) if outcomes else self.agrees(premise))
            if outcomes[-1] and self._has_power(premise):
                return premise
        if False not in outcomes:
            raise Unreadable("it could not be evaluated numerically")
        return None

    def confirmed(self, premise: Premise, text: str) -> Verdict:
        """Agreement counts if the text states its premise, the world was not too small to tell, and a slip would show."""
        parts = self.letters.parts
        if (
            premise.words is None
            or not re.search(premise.words, text)
            or premise.independent
            and not self._all_independent
        ):
            return unchecked(f"it holds if {premise.name}, which the text does not say")
        has_ties = any(p.kind == "indicator" for p in parts) and self.tried(premise._replace(values="whole")) is False
        if has_ties and "continuous" not in text:
            return unchecked("it holds if the variables are continuous, which the text does not say")
        if any(p.kind == "order" for p in parts):
            return unchecked("it is an approximation")
        if any(p.kind == "transpose" or p.text in ("tr", "det", "norm") for p in parts):
            return unchecked("it holds for 1 × 1 matrices, which is all that was tried")
        if (
            any(p.kind == "function" and p.text in _PIECEWISE for p in parts)
            or self.sign in "∝+"
            and not self.variables
        ):
            return unchecked("it holds at ordinary values, which is all that was tried")
        return unchecked("it repeats its own left side") if bare(self.sides[0]) == bare(self.sides[1]) else HOLDS

    @property
    def _all_independent(self) -> bool:
        names = {
            name[0].lower() if is_capital(name) else name for name in (*self.letters.random(True), *self.letters.values)
        }
        return self.independent is None or all(name in self.independent for name in names)

    def _has_power(self, premise: Premise) -> bool:
        """Agreement says nothing if it survives a slip, as 0 = 0 does. What is said to be 0 has to be 0."""
        left, right = self.sides
        slipped = Node("power", (Node("add", (right, right)), number("3")))
        return number("0") in map(bare, self.sides) or premise.words is None or not self.tried(premise, (left, slipped))

    @cached_property
    def same_letters(self) -> bool:
        left, right = (
            names_in(side) - self.letters.bound | {x.text for x in subtrees(side) if x.kind == "head"}
            for side in self.sides
        )
        return left == right

    def repair(self, excuse: Premise | None, text: str) -> Repair | None:
        """A true step may drop a term, so that never counts; nor does a change of letter, if a letter comes or goes.

        Where the step holds under some premise, only a sign or a factor counts.
        """
        kinds = {Kind.SIGN, Kind.FACTOR}
        if not (excuse or any(part.kind == "order" for part in self.letters.parts)):
            kinds |= {Kind.NUMBER, Kind.POWER, Kind.ORDER, *[Kind.LETTER] * self.same_letters}
        if self.tried(_SMALL) and not self.same_letters:
            return None
        premises = [p for p in self.premises if p.words == "" and self.tried(p) is False][-1:]
        stated = [p for p in self.premises if p.words and p.values == "any" and re.search(p.words, text)]
        premises += [p for p in stated if self.tried(p) is False]
        candidates = (
            r
            for r in repairs(*self.sides, self._enters)
            if (r.kind in kinds or _renames_a_density(r) and not excuse) and self._keeps_its_kind(r)
        )
        for repair in itertools.islice(candidates, MOST_REPAIRS):
            for premise in premises:
                if self.tried(premise, repair.sides, (0,)) and self.tried(premise, repair.sides):
                    if self._is_substantial(repair, premise):
                        return repair
        return None

    def _keeps_its_kind(self, repair: Repair) -> bool:
        """A constant may stand for the mean of a random variable."""
        random = self.letters.random(True)
        return (
            repair.old.kind not in LETTERS
            or repair.kind is not Kind.LETTER
            or (stem(repair.old) in random) == (stem(repair.new) in random)
        )

    def _enters(self, tree: Node, k: int) -> bool:
        """Limits, and the arguments of an unknown function, may change by a symmetry that the world lacks."""
        if tree.kind == "call":
            return self.letters.is_operator(tree) or self.letters.is_density(tree)
        return k == 0 or tree.kind not in (*BINDING, "integral", "derivative", "at", "best", "label")

    def _is_substantial(self, repair: Repair, premise: Premise) -> bool:
        """f(x) = f(x) is no identity that anyone meant, and neither is 0 = 0."""
        left, right = (re.sub(r"[()]", "", spelled(side)) for side in repair.sides)
        values = self._compared(repair.sides, premise, 0, self._movable[0])
        is_flat = self.sign in "∝+" and np.allclose(values[0], 1)
        return (
            (left != right or len(list(_leaves(repair.sides[0]))) > 4)
            and np.abs(values[0]).max() > 1e-12
            and not is_flat
        )

    def counterexample(self, reason: str, premise: Premise | None = None, seeds: Sequence[int] = SEEDS) -> Verdict:
        premise = premise or next(p for p in (*self.premises[1::-1], *self.premises[2:]) if self.tried(p) is False)
        seed = next(seed for seed in seeds if self.tried(premise, seeds=(seed,)) is False)
        left, right = np.broadcast_arrays(*self._compared(self.sides, premise, seed, self._movable[0]))
        k = np.nanargmax(left - right if self.sign == "≤" else np.abs(left - right))
        where = (
            "for a distribution drawn at random"
            if self.letters.operators or self.letters.densities
            else "for functions drawn at random" * bool(self.letters.calls)
        )
        how = {"∝": "these are the factors by which they change", "+": "these are the exponentials of their changes"}
        how_moved = f"{how[self.sign]} with {', '.join(self._movable[0])}" if self.sign in how else ""
        values = dict(itertools.islice(self._world(premise, seed).used.items(), 12))
        return Verdict(
            "wrong",
            "; ".join(filter(None, (how_moved, where, reason))),
            values,
            (float(left.flat[k]), float(right.flat[k])),
        )

    def asserted(self, text: str, has_facts: bool) -> Verdict:
        """For a relation that is known to claim an identity, in real numbers. Facts about constants are not used."""
        stated = [p for p in self.premises if p.words is not None and re.search(p.words, text)]
        if premise := next((p for p in stated if self.tried(p)), None):
            if self.tried(premise, seeds=SIGNED_SEEDS) is not False:
                return self.confirmed(premise, text)
            return (
                unchecked("it holds for positive constants")
                if has_facts
                else self.counterexample("", premise, SIGNED_SEEDS)
            )
        if not (failing := [p for p in stated if self.agrees(p) is False]):
            return unchecked("it could not be evaluated numerically")
        repair, parts = self.repair(None, text), self.letters.parts
        is_exact = not any(
            p.kind in ("integral", "infinity", "transpose", "order") or p.text in ("tr", "det") for p in parts
        )
        is_known = all(c in self.letters.operators or c in self.letters.densities for c in self.letters.calls)
        if has_facts or not (repair or is_exact and is_known):
            return unchecked("it does not hold for every distribution and function, but may for those that are meant")
        excuse = self.premise()
        return self.counterexample(str(repair or "") or (f"it holds if {excuse.name}" if excuse else ""), failing[-1])

    def inequality(self, text: str) -> Verdict:
        """It has to hold in many worlds, some of them lopsided. It is wrong if the opposite does."""
        many, premise = range(10, 130), self.premises[min(1, len(self.premises) - 1)]
        if "differential" in text:
            return unchecked("it may be about differential entropies")
        if self.agrees(premise, seeds=many):
            return self.confirmed(premise, text)
        if (
            set(_leaves(self.sides[0])) - {*MOMENTS} != set(_leaves(self.sides[1])) - {*MOMENTS}
            or any(self.tried(p, seeds=many) for p in self.premises)
            or not self.tried(premise, self.sides[::-1], many)
        ):
            return unchecked("it holds for some distributions only")
        return self.counterexample("the opposite inequality holds", premise, many)


def _renames_a_density(repair: Repair) -> bool:
    return (
        repair.kind is Kind.LETTER
        and repair.old.kind == "call"
        and {head_of(repair.old), head_of(repair.new)} == {"p", "q"}
    )


def _leaves(tree: Node) -> Iterator[str]:
    if tree.kind in (*LETTERS, "head"):
        yield tree.text + "'" * int(tree.args[2].text if tree.kind == "head" else 0)
    else:
        for part in tree.args:
            yield from _leaves(part)

"""What the letters of a formula are: counts, random variables, the values of those, or constants."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from symbayes.syntax.tree import BINDING, Node, bare, subtrees

MOMENTS = {"E": "mean", "Var": "variance", "var": "variance", "V": "variance", "SD": "deviation", "sd": "deviation"}
MOMENTS |= dict.fromkeys(("Cov", "cov"), "covariance") | dict.fromkeys(("Corr", "corr", "Cor", "cor"), "correlation")
CHANCES = ("P", "Pr")
_DENSITIES = ("p", "q", "f", "pi", "m", *CHANCES)
_NOISES = ("epsilon", "varepsilon", "xi")
LETTERS = ("symbol", "member")


def head_of(call: Node) -> str:
    return call.args[0].args[0].text


def stem(letter: Node) -> str:
    return letter.args[0].text if letter.kind == "member" else letter.text


def halves(call: Node) -> tuple[list[Node], list[Node], list[Node]]:
    """A call's own arguments, those after its bar, and those after its semicolon."""
    found, place = (list[Node](), list[Node](), list[Node]()), 0
    for mark, argument in zip("," + call.args[1].text, call.args[2:]):
        place = {"|": 1, ";": 2}.get(mark, place)
        found[place].append(bare(argument))
    return found


def letters_in(tree: Node) -> Iterator[Node]:
    """Without those in subscripts, and the names of functions."""
    if tree.kind in LETTERS:
        yield tree
    elif tree.kind != "head":
        for part in tree.args:
            yield from letters_in(part)


def names_in(*trees: Node) -> set[str]:
    """The letters as they are written, without the constants e and π."""
    return {x.text for tree in trees for x in letters_in(tree)} - {"e", "pi"}


def variable_of(argument: Node) -> Node | None:
    """The letter of x, or of σ²."""
    argument = bare(argument)
    argument = bare(argument.args[0]) if argument.kind == "power" and argument.args[1].text == "2" else argument
    return argument if argument.kind in LETTERS else None


def is_capital(name: str) -> bool:
    return bool(re.match(r"[A-Z](?![a-z])", name)) or name in _NOISES


class Letters:
    """Letters are known by their stems, so that xᵢ is random if x₁ is."""

    def __init__(self, trees: Sequence[Node], ranges: Mapping[str, Sequence[float]] | None = None) -> None:
        """The first two trees are the sides, and any others are definitions. `ranges` has values that a constant may take."""
        self.ranges = ranges or {}
        self.trees, self.parts = trees, [part for tree in trees for part in subtrees(tree)]
        self.calls = [part for part in self.parts if part.kind == "call"]
        limits = [end for part in self.parts if part.kind in BINDING for end in part.args[1:]]
        listed = [
            part for call in self.calls if any(a.kind == "dots" for a in call.args) for part in call.args[-1:0:-1]
        ]
        limits += [part.args[1] for part in listed if part.kind == "member"]
        self.counts = list(dict.fromkeys(x.text for end in limits for x in letters_in(end)))
        variables = [variable_of(part.args[1]) for part in self.parts if part.kind in ("derivative", "best")]
        self.varied = {x.text for x in variables if x}

    @cached_property
    def averaged(self) -> set[str]:
        """The names of the functions inside an average."""
        bodies = [a for call in self.calls if head_of(call) in MOMENTS for a in call.args[2:]]
        return {head_of(part) for a in bodies for part in subtrees(a) if part.kind == "call"}

    @cached_property
    def _conditioned(self) -> set[str]:
        return {head_of(call) for call in self.calls if call.args[1].text.strip(",") or _names_variables(call)}

    def is_density(self, call: Node) -> bool:
        """p(x | y); and f(x) or π(x) in a formula that is about probability."""
        name, (own, given, _) = head_of(call), halves(call)
        if name not in _DENSITIES or not own or call.args[0].args[2].text != "0" or "^-1" in call.args[0].text:
            return False
        if not all(a.kind == "dots" or variable_of(a) for a in (*own, *given)):
            return False
        if name in CHANCES:
            return not any(is_capital(x.text) and x.text not in self.bound for a in own for x in letters_in(a))
        about_chance = self._conditioned or any(head_of(other) in (*MOMENTS, *CHANCES) for other in self.calls)
        return name in ("p", "q") or name in self._conditioned or bool(about_chance) and name not in self.averaged

    def is_operator(self, call: Node) -> bool:
        name, plain = head_of(call), all(variable_of(a) and is_capital(bare(a).text) for a in call.args[2:])
        if name in ("H", "I"):
            return plain and bool(call.args[2:]) and (name == "H" or ";" in call.args[1].text)
        return name in MOMENTS or self.is_chance(call) or is_divergence(call)

    def is_chance(self, call: Node) -> bool:
        """Of an event."""
        has_event = head_of(call) == "p" and any(a.kind == "indicator" for a in call.args[2:])
        return has_event or head_of(call) in CHANCES and not self.is_density(call)

    @cached_property
    def bound(self) -> set[str]:
        """The variables of sums and integrals."""
        variables = [variable_of(part.args[1]) for part in self.parts if part.kind == "integral"]
        return {part.text for part in self.parts if part.kind in BINDING} | {x.text for x in variables if x}

    @cached_property
    def operators(self) -> list[Node]:
        return list(filter(self.is_operator, self.calls))

    @cached_property
    def densities(self) -> list[Node]:
        named = [part for call in self.operators for part in subtrees(call.args[0]) if part.kind == "call"]
        return list(filter(self.is_density, dict.fromkeys([*self.calls, *named])))

    @cached_property
    def values(self) -> set[str]:
        """Those that stand for a value of a random variable: the x of p(x), or of P(X = x)."""
        found = {stem(x) for call in self.densities for a in sum(halves(call)[:2], []) for x in letters_in(a)}
        return (found | self._equated) - self.varied - set(self.counts)

    @cached_property
    def _equated(self) -> set[str]:
        events = [part for call in self.calls for part in subtrees(call) if part.kind == "indicator"]
        sides = [side.args[0] for event in events for side in event.args if side.text == "="]
        sides += [bare(a) for call in self.calls if self.is_chance(call) for a in call.args[2:]]
        return {stem(x) for x in sides if x.kind in LETTERS and not is_capital(stem(x))}

    def _outside(self, tree: Node) -> Iterator[str]:
        if tree.kind in LETTERS:
            yield stem(tree)
        elif tree.kind != "head" and not (tree.kind == "call" and self.is_operator(tree)):
            for part in tree.args:
                yield from self._outside(part)

    def random(self, few: bool) -> set[str]:
        """As many as may be; or, if `few`, just the capitals that stand only inside operators."""
        inside = {stem(x) for call in self.operators for a in call.args[2:] for x in letters_in(a)}
        inside |= {stem(x) for tree in self.trees[2:] for x in letters_in(tree) if inside and is_capital(stem(x))}
        inside -= {*self.counts, *self._equated, *self.varied, "e", "pi"}
        outside = {name for tree in self.trees[:2] for name in self._outside(tree)}
        conditions = [a for call in self.operators for a in halves(call)[1] if a.kind != "indicator"]
        over = [a for call in self.operators for a in call.args[0].args[1].args[:1] if a.kind in LETTERS]
        over += [a for call in self.operators if (law := law_under(call)) for a in halves(law)[0]]
        named = {stem(x) for a in (*conditions, *over) for x in letters_in(a)} & inside
        capitals = set(filter(is_capital, inside))
        if few:
            return named | (capitals - outside or inside - outside)
        return named | capitals | (inside - outside) | {x for x in inside & self.values if x in self.bound}


def is_divergence(call: Node) -> bool:
    return "KL" in call.args[0].text and len(call.args) == 4


def law_under(call: Node) -> Node | None:
    """The density that an operator's subscript names, as in E_{q(z)} or E_{z ∼ q(z)}."""
    return next((part for part in subtrees(call.args[0].args[1]) if part.kind == "call"), None)


def _names_variables(call: Node) -> bool:
    """As f_X(x) does."""
    return is_capital(call.args[0].text.partition("_")[2])

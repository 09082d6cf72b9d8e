"""What a document says about its symbols: definitions, ranges and constraints."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy as sp

from symbayes.algebra import nodes
from symbayes.algebra.nodes import Expr
from symbayes.errors import ModelError
from symbayes.notes.arrays import vectors_in
from symbayes.notes.laws import by_its_law, law_key
from symbayes.notes.meaning import DENSITIES, Meaning, Reading
from symbayes.notes.ranges import ORDERS, Stated, assumed_in, facts_in, phrases, worded
from symbayes.notes.sources import Formula, Notes
from symbayes.syntax.chains import RelationChain, Side, relation_chains, split
from symbayes.syntax.decoration import cleaned
from symbayes.syntax.mathematics import parse
from symbayes.syntax.tex import TexToken, text_of
from symbayes.syntax.tree import Node, Unreadable, bare, number, renamed, subtrees, symbol

NEAR = 60  # statements on either side in which definitions and ranges are looked for
IN_SCOPE = "only the definitions that reach here"  # a key of a reading
_INDEPENDENT = re.compile(r"independen(?:t|ce)|\biid\b|random sample")
_PROVISO = re.compile(r"\b(not|conditional\w*|given|pairwise|whether|dependent)\b")
_BACKWARDS = re.compile(r"(?i)[\W]*(?:where|with|here|in which|for)\b")
_SPECIAL_IF_SAID = {
    "bessel": {("I", True, 1): sp.besseli, ("K", True, 1): sp.besselk},
    "student": {("T", True, 1): nodes.StudentCdf},
}
_GENERIC = ("p", "P", "Pr", "pi", "E", "Var", "Cov", "V", "m")  # p(x) and p(y) are different functions


@dataclass
class Statement:
    chain: RelationChain
    formula: Formula
    place: int


@dataclass
class Abbreviation:
    """`name` stands for a side of a statement; `wrap` undoes what was done to the name, as in 1/τ² = ..."""

    statement: Statement
    name: Node
    sides: list[Side]
    wrap: Any = None
    entangled: bool = False  # other names stand on its side too


def is_number(tree: Node) -> bool:
    return not any(
        part.kind in ("symbol", "member", "call") and part.text not in ("e", "pi") for part in subtrees(tree)
    )


def _pattern(name: Node) -> str:
    """What f(x) shares with f(y), and rᵢ with rⱼ."""
    return name.args[0].text + ("(" if name.kind == "call" else "[") if name.args else ""


def _solved(tree: Node) -> Iterator[tuple[Node, Any]]:
    """Each name in a small expression, with the function that gives it from the expression's value."""
    tree = bare(tree)
    if tree.kind in ("symbol", "member", "call"):
        yield tree, lambda y: y
    for k, part in enumerate(
        tree.args if tree.kind in ("add", "multiply", "divide", "power") or tree.text == "log" else ()
    ):
        others = (*tree.args[:k], *tree.args[k + 1 :])
        undoing: dict[str, Any] = {
            "add": lambda y, o=others: Node("add", (y, *[Node("minus", (x,)) for x in o])),
            "multiply": lambda y, o=others: Node("divide", (y, Node("multiply", o))),
            "divide": lambda y, o=others, k=k: Node("divide", (o[0], y)) if k else Node("multiply", (y, o[0])),
            "power": lambda y, o=others: Node("power", (y, Node("divide", (number("1"), o[0])))),
            "function": lambda y: Node("function", (y,), "exp"),
        }
        undo = undoing[tree.kind]
        for name, inner in _solved(part) if not (tree.kind in ("power", "function") and k) else ():
            yield name, lambda y, inner=inner, undo=undo: inner(undo(y))


def conventional(tree: Node, meaning: Meaning) -> Node | None:
    """x̄ is the mean of the xᵢ."""
    name = tree.args[0].text if tree.kind == "member" else tree.text
    if tree.kind == "call" or not name.endswith("_bar") or name[:-4] not in meaning.series:
        return None
    count = (
        tree.args[1]
        if tree.kind == "member" and tree.args[1].kind != "label"
        else symbol(meaning.sizes[meaning.choose("size of the sample", len(meaning.sizes))])
    )
    member = Node("member", (symbol(name[:-4]), symbol("i'")), name[:-4] + "_i'")
    return Node("divide", (Node("sum", (member, number("1"), count), "i'"), count))


class Context:
    def __init__(self, notes: Notes) -> None:
        self.notes, self.statements = notes, list[Statement]()
        self._trees: dict[Side, list[tuple[dict[Any, tuple[int, int]], Any]]] = {}
        for formula in notes.formulas:
            for k, chain in enumerate(relation_chains(formula.tokens)):
                last = self.statements[-1] if self.statements else None
                if not k and not chain.sides[0] and last and last.formula.display and not formula.before.strip():
                    last.chain.sides += chain.sides[1:]
                    last.chain.signs += chain.signs
                else:
                    self.statements.append(Statement(chain, formula, len(self.statements)))
        words = " ".join(f.before for f in notes.formulas).lower() + notes.prose.lower()
        self.says = lambda pattern: re.search(pattern, words) is not None
        self.special = {
            key: kind for word, table in _SPECIAL_IF_SAID.items() if word in words for key, kind in table.items()
        }
        self.about_matrices, self.about_bases = (
            self.says("matri|vector"),
            self.says(r"\bbits?\b|base[ -](2|10|two|ten)"),
        )
        self.functions: dict[str, bool] = {}  # for each name that is defined, whether as a function
        self.bugs: dict[int, Exception] = {}  # by the place of the statement that met one
        heads = list(filter(None, self._of_each(self._head, None)))
        self.functions = {t.text: False for t in heads if t.kind in ("symbol", "member") and t.text not in _GENERIC}
        self.functions |= {t.args[0].text: True for t in heads if t.kind == "call" and t.args[0].text not in _GENERIC}
        self._trees = {}
        self._candidates: dict[tuple[Node, int, bool], tuple[list[Any], bool]] = {}
        self.definitions: dict[str, list[Abbreviation]] = {}
        self.totals: dict[str, list[tuple[Statement, Node]]] = {}
        self.laws: dict[str, list[Statement]] = {}
        self._of_each(self._learn, None)
        sides = self._of_each(lambda s: list(map(self.first_reading, s.chain.sides)), [])
        self.vectors = vectors_in([tree for trees in sides for tree in trees if tree])
        self.position = {id(formula): k for k, formula in enumerate(notes.formulas)}
        self._facts = self._of_each(lambda s: facts_in([s.chain]), Stated())
        self._phrases = list(phrases(notes.formulas))
        self.places: dict[str, set[int]] = {}  # the formulas in which each token stands
        for formula in notes.formulas:
            for token in formula.tokens:
                self.places.setdefault(token.text.lstrip("\\"), set()).add(id(formula))
        self.assumed = [(file, line, self._assumption(file, line, text)) for file, line, text in notes.assumed]

    def _of_each(self, work: Callable[[Statement], Any], otherwise: Any) -> list[Any]:
        """A statement that meets a bug says nothing to the others, and is reported when its own turn comes."""
        found = []
        for statement in self.statements:
            try:
                found.append(work(statement))
            except Exception as error:
                self.bugs[statement.place] = error
                found.append(otherwise)
        return found

    def _head(self, statement: Statement) -> Node | None:
        chain = statement.chain
        return self.first_reading(chain.sides[0]) if chain.signs[0].text in ("=", ":=") else None

    def _assumption(self, file: str, line: int, text: str) -> Stated:
        try:
            return assumed_in(text, line)
        except ModelError as error:
            raise ModelError(f"{file}: {error}") from None

    def tree(self, side: Side, reading: Reading) -> Node:
        """Each side is parsed once for each set of answers that matter to it."""
        known = self._trees.setdefault(side, [])
        for asked, found in known:  # noqa: B007
            if all(
                min(reading.answers.get(question, 0), count - 1) == answer
                for question, (count, answer) in asked.items()
            ):
                break
        else:
            own = Reading(reading.answers)
            try:
                found = parse(side, own.choose, self.functions)
            except Unreadable as error:
                found = error
            known.append((asked := {q: (count, own.choose(q, count)) for q, count in own.asked.items()}, found))
        for question, (count, _) in asked.items():
            reading.choose(question, count)
        if isinstance(found, Unreadable):
            raise Unreadable(*found.args)
        return found

    def first_reading(self, side: Side) -> Node | None:
        try:
            return bare(self.tree(side, Reading()))
        except Unreadable:
            return None

    def _learn(self, statement: Statement) -> None:
        chain = statement.chain
        if chain.signs[0].text == r"\sim":
            self.laws.setdefault(law_key(chain.sides[0]), []).append(statement)
        count = next((k for k, sign in enumerate(chain.signs) if sign.text not in ("=", ":=")), len(chain.signs)) + 1
        sides = chain.sides[:count]
        for own in {0, len(sides) - 1} if len(sides) > 1 else ():
            tree, others = self.first_reading(sides[own]), [side for k, side in enumerate(sides) if k != own]
            if tree is None or (own and tree.kind not in ("symbol", "member")):
                continue
            explicit = [
                s
                for s in others
                if (t := self.first_reading(s))
                and not any(p.kind == "call" and p.args[0].text in _GENERIC for p in subtrees(t))
            ]
            chosen = list(dict.fromkeys([*explicit[:1], *explicit[1:][-1:]])) or others[-1:]
            if tree.kind == "sum" and bare(tree.args[0]).kind == "member" and (value := self.first_reading(others[-1])):
                self.totals.setdefault(bare(tree.args[0]).args[0].text, []).append(
                    (statement, Node("pair", (tree, value)))
                )
            solved = list(_solved(tree)) if sum(1 for _ in subtrees(tree)) <= 11 or tree.kind == "call" else []
            for name, wrap in solved:
                if name.kind != "call" or name is tree or tree.text == "log":
                    general = name.kind == "call" or (name.kind == "member" and name.args[1].text in tuple("ijkt"))
                    for key in (name.text, _pattern(name)) if general else (name.text,):
                        self.definitions.setdefault(key, []).append(
                            Abbreviation(statement, name, chosen, None if name is tree else wrap, len(solved) > 1)
                        )

    def is_explained(self, name: Node, statement: Statement) -> bool:
        """Whether a name, or its square, has a meaning apart from this statement."""
        name = bare(bare(name).args[0]) if bare(name).kind == "power" else bare(name)
        known = name.kind == "call" and (
            name.args[0].args[0].text in ("Gamma", "gamma", "B", "psi", "Phi", "zeta", "I")
            or name.args[0].args[0].text.lower() in DENSITIES
        )
        inside = any(
            part.text == name.text
            for side in statement.chain.sides[1:2]
            for part in subtrees(self.first_reading(side) or Node("none"))
        )
        known = known or by_its_law(name, partial(self.law, statement=statement)) is not None
        return known or inside or "_bar" in name.text or any(self._look_up(name, statement)[0])

    def nearest(self, key: str, statement: Statement) -> list[Abbreviation]:
        """The definitions of a name: the last before the statement and one just after it come first."""
        found = self.definitions.get(key, [])
        middle = bisect.bisect_left(found, statement.place, key=lambda d: d.statement.place)

        def distance(d: Abbreviation) -> tuple[bool, bool, float]:
            gap = d.statement.place - statement.place
            return (
                d.statement.formula.section != statement.formula.section,
                d.wrap is not None,
                -gap if gap < 0 else 3.0 * gap,
            )

        return sorted(
            (d for d in found[max(0, middle - 12) : middle + 6] if d.statement is not statement), key=distance
        )

    def reaches(self, definition: Statement, statement: Statement) -> bool:
        """A definition lives in its section, example or exercise, and reaches backwards only after "where"."""
        if definition.formula.section != statement.formula.section:
            return False
        first, last = (self.position[id(s.formula)] for s in (statement, definition))
        between = [f.before for f in self.notes.formulas[first + 1 : last + 1]]
        return not between or len(between) < 6 and bool(_BACKWARDS.match(between[0]))

    def law(self, name: str, statement: Statement) -> Node | None:
        """The family, with its parameters, that the text last gave to a variable such as `X` or `X|t`."""
        stated = self.laws.get(name, [])
        before = stated[: bisect.bisect(stated, statement.place, key=lambda s: s.place)][-1:]
        is_near = before and statement.place - before[0].place < NEAR // 2 and self.reaches(before[0], statement)
        return self.first_reading(before[0].chain.sides[1]) if is_near else None

    def _leading_to(self, statement: Statement) -> list[Formula]:
        """The last formulas of its section, ending with its own."""
        k, section = self.position[id(statement.formula)], statement.formula.section
        return [f for f in self.notes.formulas[max(0, k - NEAR) : k + 1] if f.section == section]

    def independent(self, statement: Statement) -> set[str]:
        """The letters, in lower case, of the last sentence nearby that calls some variables independent, with no proviso."""
        near, own = self._leading_to(statement), statement.formula
        text = "".join(f"{f.before}⟦{text_of(f.tokens)}⟧" for f in near) + own.after[:200]
        sentences = [s for s in re.split(r"[.;?!]\s", text.replace("i.i.d.", "iid")) if _INDEPENDENT.search(s)]
        if not sentences or _PROVISO.search(sentences[-1]):
            return set()
        before, after = _INDEPENDENT.split(sentences[-1], maxsplit=1)
        named = re.findall("⟦(.*?)⟧", before + "⟧", re.DOTALL) or re.findall("⟦(.*?)⟧", after, re.DOTALL)
        return {name.lower() for formula in named for name in re.findall(r"(?<=\\)[A-Za-z]+|[A-Za-z]", formula)}

    def text_near(self, statement: Statement) -> str:
        """The words of its section, up to the sentence after it."""
        near, own = self._leading_to(statement), statement.formula
        inside = [t.text for f in near for t in f.tokens]
        return (" ".join(f.before for f in near) + own.after[:200] + "".join(inside)).lower()

    def define(self, tree: Node, meaning: Meaning, statement: Statement, doubts: list[str]) -> Node | None:
        """What the name stands for in this reading. `doubts` gets the names whose definitions cannot be read."""
        key = tree, statement.place, IN_SCOPE in meaning.reading.answers
        if meaning.uses_laws and (written := by_its_law(tree, partial(self.law, statement=statement))):
            meaning.lawful = True
            return written
        if key not in self._candidates:
            self._candidates[key] = self._look_up(tree, statement, key[2])
        found, doubtful = self._candidates[key]
        doubts += [tree.text] * doubtful
        usual = None if found else conventional(tree, meaning)
        choices = [usual, None] if usual else found
        choice = choices[meaning.choose(("meaning of", tree.text), len(choices))] if choices else None
        return choice(meaning.reading) if callable(choice) else choice

    def _look_up(
        self, tree: Node, statement: Statement, scoped: bool = False
    ) -> tuple[list[Callable[[Reading], Node | None] | None], bool]:
        """Up to three meanings, then None for "just a name"; and whether a definition cannot be read."""
        choices: dict[Node | None, Any] = {}
        own, doubtful = {tuple(t.text for t in side) for side in statement.chain.sides}, False

        chain = statement.chain
        equated = [
            side for k, sign in enumerate(chain.signs) if sign.text not in ORDERS for side in chain.sides[k : k + 2]
        ]
        sides = list(filter(None, map(self.first_reading, equated)))
        numerical = any(map(is_number, sides))
        throughout = all(any(part.text == tree.text for part in subtrees(side)) for side in sides[-2:])

        def value(definition: Abbreviation, side: Side, reading: Reading) -> Node | None:
            written = self.tree(side, reading)
            return _applied(definition, tree, definition.wrap(written) if definition.wrap else written)

        for definition in (*self.nearest(tree.text, statement), *self.nearest(_pattern(tree), statement)):
            if scoped and not self.reaches(definition.statement, statement):
                continue
            whole = [tuple(t.text for t in side) for side in definition.statement.chain.sides]
            for side in definition.sides if len(choices) < 3 and sum(side in own for side in whole) < 2 else ():
                try:
                    first = value(definition, side, Reading())
                except Unreadable:
                    doubtful |= definition.name.text == tree.text and not any(t.text == "," for t in side)
                    continue
                numbered = any(map(is_number, filter(None, map(self.first_reading, definition.sides))))
                gap = abs(definition.statement.place - statement.place)
                elsewhere = gap > 1 or definition.statement.formula.section != statement.formula.section
                if throughout and ((numbered and elsewhere) or (definition.entangled and gap > 3)):
                    continue  # "n = 1" was just one case, and an equation far away was for solving
                if first and not any(part.text == tree.text and part.kind == tree.kind for part in subtrees(first)):
                    choices.setdefault(first, partial(value, definition, side))
        order = [*choices, None] if choices else []
        if not numerical:
            order.sort(key=lambda first: first is not None and is_number(first))
        return [choices.get(first) for first in order], doubtful

    def facts(self, statement: Statement) -> list[Stated]:
        """What is said about ranges nearby, the nearest first. A later sentence counts as further away."""
        sign, place, k = statement.chain.signs[0], statement.place, self.position[id(statement.formula)]
        later = enumerate(self.notes.formulas[k + 1 : k + NEAR], k + 1)
        end = next((j for j, f in later if re.search(r"(^|[.?!]\s)\s*[A-Z#]", f.before)), k + NEAR)
        near = [
            (s.place - float(place), self.position[id(s.formula)], self._facts[s.place])
            for s in self.statements[max(0, place - NEAR) : place + NEAR // 4]
        ]
        for j, items, phrase in self._phrases:  # each stands just before the next statement
            gap = bisect.bisect(self.statements, j, key=lambda s: self.position[id(s.formula)]) - place - 0.25
            near += [(gap, j, worded(self._alone(items), phrase))] if -NEAR <= gap < NEAR // 4 else []
        near.sort(key=lambda said: abs(said[0] - 0.5) + 3 * (said[1] >= end))
        assumed = [facts for file, line, facts in self.assumed[::-1] if file != sign.file or line <= sign.line]
        return list(filter(any, assumed + [facts for *_, facts in near]))

    def named_after(self, words: str, statement: Statement) -> list[Expr]:
        """The symbols that stand alone just after these words, in the formulas next to a statement."""
        k = self.position[id(statement.formula)]
        near = self.notes.formulas[max(0, k - 2) : k + 2]
        found = [cleaned(f.tokens) for f in near if re.search(words + r"\s*$", f.before[-60:].lower())]
        return [s for items in found for s in self._alone(items)]

    def _alone(self, items: list[TexToken]) -> list[Expr]:
        """The symbols that are merely listed."""
        trees = [self.first_reading(tuple(side)) for side in split(items, ",", ".")]
        return [sp.Symbol(tree.text) for tree in trees if tree and tree.kind in ("symbol", "member")]


def _applied(definition: Abbreviation, use: Node, value: Node) -> Node | None:
    """The definition's value for this use: f(x) at another argument, its derivative, or rᵢ at another index."""
    name = definition.name
    if name.text == use.text:
        return value
    if use.kind == "member":
        return (
            renamed(value, {name.args[1].text: use.args[1]})
            if use.args[1].kind in ("symbol", "number", "add") and use.args[1].text not in ("n", "0")
            else None
        )
    (head, marks, *parameters), (_, used, *args) = name.args, use.args
    order = int(use.args[0].args[2].text) - int(head.args[2].text)
    if (
        not args
        or len(args) != len(parameters)
        or marks != used
        or order < 0
        or any(p.kind not in ("symbol", "member") for p in map(bare, parameters))
    ):
        return None
    if (head.text in _GENERIC or (head.text == "f" and marks.text)) and not order:
        indexed = all(a == p or (a.kind == "member" and a.args[0] == p) for a, p in zip(args, parameters))
        parts = set(subtrees(value))  # a density of the whole sample x says nothing of one member
        single = parts - {part.args[0] for part in parts if part.kind == "member"}
        if not indexed or any(a != p and p not in single for a, p in zip(args, parameters)):
            return None
    variable = bare(parameters[0])
    for _ in range(order):
        value = Node("derivative", (value, variable))
    if order:
        value = renamed(value, {bare(p).text: a for p, a in zip(parameters[1:], args[1:])})
        return value if bare(args[0]) == variable else Node("at", (value, variable, args[0]))
    return renamed(value, {bare(p).text: a for p, a in zip(parameters, args) if a != p})

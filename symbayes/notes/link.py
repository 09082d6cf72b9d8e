"""One link of a chain, under its readings, at numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import sympy as sp

from symbayes.algebra.build import exp
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation, between
from symbayes.algebra.substitute import subs
from symbayes.algebra.tidy import reduce_relation
from symbayes.algebra.trees import free, order, terms, unindexed, walk
from symbayes.notes.arrays import arrays, is_about_matrices
from symbayes.notes.context import Context, Statement
from symbayes.notes.existence import diverges, one_sided_at_edges, usual_ranges
from symbayes.notes.identity import space_for
from symbayes.notes.laws import density_at, is_family
from symbayes.notes.letters import Letters, head_of
from symbayes.notes.meaning import Meaning, Reading, indexed_names
from symbayes.notes.ranges import End, Stated, ends_of
from symbayes.notes.scrutiny import Surveyed
from symbayes.numeric.compare import Mismatch, roughly
from symbayes.numeric.quadrature import Care
from symbayes.numeric.scope import Point, Unevaluable
from symbayes.numeric.space import Space
from symbayes.numeric.trial import Evidence, Trial, depth, weigh
from symbayes.steps.display import Limit
from symbayes.steps.step import Proportion, Step
from symbayes.syntax.tex import text_of
from symbayes.syntax.tree import BINDING, Node, Unreadable, bare, number, subtrees, symbol

_TRIED = (-2.7, -1.3, -0.61, -0.23, 0.29, 0.67, 1.4, 2.3)
_CONSTANTS = ("const", "C", "c", "K", "C_1", "C_2", "c_1", "c_2", "C'", "c'")
_WEIGHTS = r"add(s|ing)? up to|sum(s|ming)? to|weights|proportions|multinomial|dirichlet|categorical|simplex|cell prob"
_SUBJECT = r"(function of|(posterior|prior|density|distribution|conditional|kernel|likelihood) (of|for|in))"
_BINARY = r"0 or 1|zero or one|binary|bernoulli|indicator|0/1|dummy"


@dataclass
class Claim:
    """What a link says under one reading."""

    step: Step
    sides: tuple[Expr, Expr]  # as written, before any constant is taken off
    meaning: Meaning
    facts: list[Stated]
    doubts: list[str]
    binary: bool = False
    both_real: bool = True  # else only the left side has to be
    rivals: tuple[Expr, ...] = ()  # any of which may be the variable of a proportion

    @cached_property
    def space(self) -> Space:
        """What is stated, then what makes the formula real, and otherwise positive numbers."""
        return self._space(False)

    @cached_property
    def whole_space(self) -> Space:
        """As `space`, but a symbol whose range is stated has all of it."""
        return self._space(True)

    def _space(self, whole: bool) -> Space:
        symbols = free(self.step.left) | free(self.step.right)
        parts = [part for e in self.sides for part in walk(e)]
        members = {s.args[0]: s for s in parts if s.is_Indexed and s.args[1].is_Symbol}
        named = {sp.Symbol(f"{s.args[0].name}_{s.args[1]}"): s for s in members.values()} | {
            sp.Symbol(b.name + "_i"): s for b, s in members.items()
        }
        allowed = symbols | {x for s in members.values() for x in free(s)}
        integers = [
            s
            for part in parts
            if type(part) in (sp.factorial, sp.binomial)
            for a in part.args[type(part) is sp.binomial and part.args[0].is_Add :]
            for s in terms(a)
            if s.is_Symbol
        ]
        bits = members | {s: s for s in symbols if s.is_Symbol and "_i" in s.name} if self.binary else {}
        integers += [s for part in parts if part.is_Pow and part.args[0] is MINUS_ONE for s in free(part.args[1])]
        integers += [named.get(s, s) for facts in self.facts for s in facts.integers]
        integers = [unindexed(s) for s in integers if not shape(s)] + list(bits)
        facts = Facts().given([], integers)
        wanted = [r for s in bits.values() for r in between(ZERO, s, ONE, False)]
        ranged, settled = set(bits.values()), set[End]()
        for stated in self.facts:  # what stands further away may be about something else, so it narrows no range
            wanted += [r for r in (r.map(named) for r in stated.relations) if not (whole and _narrows(r, settled))]
            ranged |= {named.get(s, s) for s in stated.ranged}
            settled |= {(named.get(s, s), lower) for s, lower in stated.ends}
        defaults = [
            Relation(s)
            for s in (*sorted(symbols, key=order), *members.values())
            if (s.is_Symbol or s.is_Indexed) and not shape(s)
        ]
        assumed = [*defaults, *usual_ranges(parts if self.both_real else walk(self.sides[0]))]
        exempt = ranged if whole else set(bits.values())
        for relation in (*wanted, *[r for r in assumed if not _is_about(r, exempt)]):
            is_scalar = (
                not shape(relation.expr) and not relation.expr.has(sp.oo) and type(relation.expr) is not sp.Integral
            )
            if free(relation.expr) and free(relation.expr) <= allowed and is_scalar:
                relation = reduce_relation(relation, facts)
                facts = facts.given([relation]) if facts.decide(relation) is None else facts
        return space_for([self.step.left, self.step.right], facts)

    def points(self, count: int) -> Iterator[Point]:
        """Every other point has larger numbers, at which more integrals converge."""
        ordinary, large = self.space.points(count, 1, 1.0, 40), self.space.points(count, 2, 3.0, 40)
        for k in range(count if self.space.symbols else 1):
            if (point := next(large if k % 2 else ordinary, None)) is None:
                return
            yield point

    def weighed(self, look: type[Trial], points: Iterable[Point], **enough: float) -> Evidence:
        return weigh(self.step, (look(self.space, point) for point in points), **enough)

    def holds(self) -> bool | None:
        """True, False at the first mismatch, or None if numbers cannot tell."""
        if self.step.left == self.step.right:
            return True
        look = Careful if depth(self.step) and not self.space.symbols else Glance  # a number gets no second look
        evidence = self.weighed(look, self.points(6), agreements=3)
        return False if evidence.mismatches else len(evidence.agreements) > bool(self.space.symbols) or None


class Careful(Surveyed):
    """A total that diverges is not 1."""

    def mismatch(self, step: Step) -> Mismatch | None:
        try:
            return self.compared(step)
        except Unevaluable:
            if type(step) is Step and step.right is ONE and diverges(step.left, self.point):
                return Mismatch(np.inf, 1.0)
            raise

    def compared(self, step: Step) -> Mismatch | None:
        return super().mismatch(step)


class Glance(Careful):
    """What floats say, unless the sides are close."""

    care = Care.ROUTINE

    def compared(self, step: Step) -> Mismatch | None:
        if step.left.has(Limit) or step.right.has(Limit):
            return super().compared(step)
        found = next(filter(None, (roughly(*sides, self.floats) for sides in self.equations(step))), None)
        near = (
            found
            and not any(map(np.ndim, found))
            and abs(found.left - found.right) < 1e-3 * max(*map(abs, found), 1e-3)
        )
        return super().compared(step) if near else found


def _is_about(relation: Relation, symbols: set[Expr]) -> bool:
    """Whether it speaks of one of these symbols and of nothing else."""
    return any(free(relation.expr) == free(s) for s in symbols)


def _narrows(relation: Relation, settled: set[End]) -> bool:
    return not settled.isdisjoint(ends_of(relation))


@dataclass
class Claimed:
    context: Context
    statement: Statement
    k: int

    @property
    def sign(self) -> str:
        """In a chain of kernels, `= Beta(a, b)` names the last one."""
        signs = [sign.text for sign in self.statement.chain.signs[: self.k + 1]]
        return r"\propto" if signs[-1] in ("=", r"\sim") and r"\propto" in signs and self._names_a_family else signs[-1]

    @property
    def _names_a_family(self) -> bool:
        right = self.context.first_reading(self.statement.chain.sides[self.k + 1])
        return bool(self.k and right and is_family(right) and len(self.variables) == 1)

    @property
    def words(self) -> str:
        """The prose around the formula."""
        formula = self.statement.formula
        return f"{formula.before[-220:]} @ {formula.after[:120]}".lower()

    @cached_property
    def sentence(self) -> str:
        """`words`, from the start of their sentence, which inline formulas may have interrupted."""
        k, text = self.context.position[id(self.statement.formula)], self.words
        formulas = self.context.notes.formulas[max(0, k - 6) : k + 1][::-1]
        for later, formula in zip(formulas, formulas[1:]):
            if formula.display or re.search(r"[.?!]\s|\n\s*\n", later.before):
                break
            text = re.split(r"[.?!]\s", formula.before[-220:])[-1].lower() + " " + text
        return text

    def trees(self, reading: Reading) -> tuple[Node, Node]:
        left, right = (self.context.tree(side, reading) for side in self.statement.chain.sides[self.k : self.k + 2])
        if self._names_a_family and is_family(bare(right)):
            t = symbol(self.variables[0])
            is_square = f"{t.text}^2" in text_of(self.statement.chain.sides[0]).replace("{", "")
            return left, density_at(bare(right), Node("power", (t, number("2"))) if is_square else t)
        return left, right

    @cached_property
    def variables(self) -> list[str]:
        """Those of the head of the chain: the μ of p(μ | y)."""
        head = self.context.first_reading(self.statement.chain.sides[0])
        call = next((part for part in subtrees(head) if part.kind == "call"), None) if head else None
        if call is None or self.k == 0 and call is not head and head and head.text != "log":
            return []
        count = len(re.split(r"[;|]", call.args[1].text)[0]) + 1
        args = call.args[2:][:count]
        return [
            part.text
            for a in args
            for part in [bare(a).args[0] if bare(a).kind == "power" else bare(a)]
            if part.kind in ("symbol", "member")
        ]

    @property
    def is_of_data(self) -> bool:
        """The head is a likelihood, whose proportion may be in its parameters."""
        return bool(self.variables) and all(name[0] in "xyXYD" for name in self.variables)

    @property
    def is_on_log_scale(self) -> bool:
        head = self.context.first_reading(self.statement.chain.sides[0])
        return head is not None and (head.text == "log" or head.kind == "call" and head_of(head) in ("ell", "l", "LL"))

    @cached_property
    def subjects(self) -> list[str]:
        """What a proportion with no head is likely to be in: what the words name, or else the last head did."""
        if named := self.context.named_after(_SUBJECT, self.statement):
            return [s.name for s in named]
        earlier = self.context.statements[max(0, self.statement.place - 3) : self.statement.place][::-1]
        links = [Claimed(self.context, s, 0) for s in earlier if s.formula.section == self.statement.formula.section]
        return next((link.variables for link in links if link.sign == r"\propto" and link.variables), [])

    @cached_property
    def facts(self) -> list[Stated]:
        return self.context.facts(self.statement)

    @cached_property
    def ranges(self) -> dict[str, list[float]]:
        """Some values of each constant whose stated range has negative numbers in it."""
        found = {}
        for stated in reversed(self.facts[:6]):
            for s in (s for s in stated.ranged if s.is_Symbol):
                own = Facts().given([r for r in stated.relations if free(r.expr) == {s}])
                values = [
                    x for x in _TRIED if all(Facts().decide(r.map({s: sp.Rational(str(x))})) for r in own.relations)
                ]
                found[s.name] = values if values and values[0] < 0 else []
        return found

    @cached_property
    def sizes(self) -> tuple[str, ...]:
        """The letters that may be the size of a sample whose sum has no limits."""
        near = self.context.statements[max(0, self.statement.place - 6) : self.statement.place + 4]
        trees = [
            tree
            for s in (self.statement, *near)
            if s.place not in self.context.bugs
            for side in s.chain.sides
            if (tree := self.context.first_reading(side))
        ]
        used = [
            part.args[2].text
            for tree in trees
            for part in subtrees(tree)
            if part.kind in ("sum", "product") and part.args[2].kind == "symbol"
        ]
        own = [
            t.text for side in self.statement.chain.sides for t in side if t.text in ("n", "N", "m", "M", "K", "T", "R")
        ]
        return tuple(dict.fromkeys([*used[:1], *own, *used, "n"]))[:3]

    def _is_about_one_law(self, trees: tuple[Node, ...]) -> bool:
        """Between two sides that both have operators, a step is true of every distribution."""
        return sum(bool(Letters([tree]).operators) for tree in trees) == 1

    def meaning(self, reading: Reading, trees: tuple[Node, ...], unfold: bool, doubts: list[str]) -> Meaning:
        context = self.context
        meaning = Meaning(reading, sizes=self.sizes)
        meaning.special, meaning.bases = context.special, context.about_bases
        meaning.kept = set(self.variables) if self.sign == r"\propto" else set()
        if re.search(
            r"1-\\pi(?![a-z_(])", "".join(t.text for side in self.statement.chain.sides for t in side)
        ) and not (unfold and context.nearest("pi", self.statement)):
            meaning.kept.add("pi")
        every = list(trees)
        if unfold:
            meaning.define = partial(context.define, statement=self.statement, doubts=doubts)
            meaning.uses_laws = self._is_about_one_law(trees)
            seen: set[str] = set()
            for tree in every:  # it grows with the definitions that will be used
                for part in subtrees(tree):
                    if part.kind in ("symbol", "member", "call") and part.text not in seen and len(every) < 40:
                        seen.add(part.text)
                        every += [found] if (found := meaning.define(part, meaning)) else []
        meaning.series, meaning.trees = indexed_names(every), every
        first = bare(trees[0])
        constrains = not self.k and first.kind == "sum" and bare(first.args[0]).kind == "member"  # Σ wᵢ = 1
        for base in sorted(meaning.series) if unfold and not constrains else ():
            totals = [
                pair
                for statement, pair in context.totals.get(base, [])[:2]
                if statement is not self.statement and pair.args[1].kind in ("number", "symbol")
            ]
            if not totals and base[0] in "pqwt" and context.says(_WEIGHTS):
                whole = next(
                    p for tree in every for p in subtrees(tree) if p.kind in BINDING and base in indexed_names([p])
                )
                member = Node("member", (symbol(base), symbol(whole.text)), f"{base}_{whole.text}")
                totals = [Node("pair", (Node("sum", (member, *whole.args[1:]), whole.text), number("1")))]
            if totals and not reading.choose(("total of", base), 2):
                meaning.scaled[base] = totals[0]
        if is_about_matrices(every, context.about_matrices):
            meaning.arrays = arrays(every, reading, context.vectors)
        return meaning

    def claim(self, reading: Reading, unfold: bool, trees: tuple[Node, Node] | None = None) -> Claim:
        trees, doubts = trees or self.trees(reading), list[str]()
        meaning = self.meaning(reading, trees, unfold, doubts)
        indefinite = [
            k for k, tree in enumerate(trees) if bare(tree).kind == "integral" and bare(tree).args[2].kind == "none"
        ]
        if (
            len(indefinite) == 1
            and any(p.text == bare(trees[indefinite[0]]).args[1].text for p in subtrees(trees[1 - indefinite[0]]))
            and not any(p.kind == "integral" for p in subtrees(trees[1 - indefinite[0]]))
        ):
            body, variable, *_ = bare(trees[indefinite[0]]).args  # an antiderivative: differentiate both sides
            trees = body, Node("derivative", (trees[1 - indefinite[0]], variable))
        facts = self.facts
        stated = [r for said in facts[:3] for r in said.relations]
        left, right = (one_sided_at_edges(meaning(tree), stated) for tree in trees)
        sides = left, right
        if shape(left) != shape(right) and ZERO not in sides:
            raise Unreadable("the shapes of the sides do not agree")
        symbols = free(left) | free(right)
        variables = tuple(s for s in sorted(symbols, key=order) if s.is_Symbol and s.name in self.variables)
        constants = {
            s: ZERO
            for side, other in (sides, sides[::-1])
            for s in terms(side)
            if s.is_Symbol and s.name in _CONSTANTS and (s.name == "const" or s not in free(other)) and side.is_Add
        }
        if (constants and (variables or sp.Symbol("const") in constants)) or (
            self.sign == r"\propto" and self.is_on_log_scale
        ):
            left, right = exp(subs(left, constants)), exp(subs(right, constants))
        elif self.sign != r"\propto":
            binary = (
                bool(meaning.series or any("_i" in s.name for s in symbols if s.is_Symbol))
                and self.context.says(_BINARY)
                and bool(reading.choose("binary data", 2))
            )
            return Claim(Step(left, right), sides, meaning, facts, doubts, binary)
        rivals: tuple[Expr, ...] = ()
        if not variables:
            shared = [s for s in sorted(free(left) & free(right), key=order) if s.is_Symbol]
            if self.variables or not shared:
                raise Unreadable("it is not said in which variable the sides are proportional")
            rivals = tuple([s for s in shared if s.name in self.subjects] or shared)
            variables, meaning.guessed = (rivals[reading.choose("the variable", len(rivals))],), True
        step = Proportion(left, right, variables=variables, positive=False)
        return Claim(step, sides, meaning, facts, doubts, rivals=rivals)

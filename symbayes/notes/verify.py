"""`verify`: whether two formulas are equal, or proportional."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import call, sqrt
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.conversion import Symbols
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Array, Domain, shape
from symbayes.algebra.nodes import Expr, Squared
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.timing import within
from symbayes.algebra.trees import free, node
from symbayes.errors import ModelError
from symbayes.notes.abstract import Abstract
from symbayes.notes.arrays import arrays, is_about_matrices
from symbayes.notes.context import conventional
from symbayes.notes.existence import one_sided_at_edges
from symbayes.notes.identity import pattern, space_for
from symbayes.notes.meaning import Meaning, Reading, indexed_names, limit_node, readings
from symbayes.notes.premises import AboutChance
from symbayes.notes.ranges import assumed_in
from symbayes.notes.rounding import last_place, rounds_to
from symbayes.notes.scrutiny import POINTS, Strict, scrutinised
from symbayes.numeric.accuracy import AGREEMENT
from symbayes.numeric.compare import Mismatch
from symbayes.numeric.precise import Precise
from symbayes.numeric.scope import Point, Unevaluable
from symbayes.numeric.space import Space, described
from symbayes.numeric.trial import Trial, depth, weigh
from symbayes.numeric.verdict import Verdict, unchecked, wrong
from symbayes.steps.display import Slope, at
from symbayes.steps.step import Proportion, Step
from symbayes.syntax.chains import relation_chains
from symbayes.syntax.decoration import cleaned
from symbayes.syntax.expressions import FUNCTIONS, read
from symbayes.syntax.letters import key_of
from symbayes.syntax.mathematics import parse
from symbayes.syntax.tex import Macros, tokens
from symbayes.syntax.tree import Node, Unreadable

SECONDS = 20.0
EFFORT, ROUND_POINTS = 6, 30
_PLAIN_TEXT = re.compile(rf"\*|\b({'|'.join(FUNCTIONS)})\(")


class Calculus(Symbols):
    """Also takes SymPy's unevaluated derivatives, limits and substitutions."""

    def take(self, e: Any) -> Expr:
        if isinstance(e, sp.Derivative):
            found = self.take(e.expr)
            for t, k in e.variable_count:
                if not (t.is_Symbol and k.is_Integer and k < 9):
                    raise Unreadable(f"the derivative in {t} is not understood")
                found = node(Slope, found, self.take(t), k)
            return found
        if isinstance(e, sp.Limit):
            body, t, point = map(self.take, e.args[:3])
            return limit_node(body, t, point, {"-": MINUS_ONE, "+": ONE, "+-": ZERO}[str(e.args[3])])
        if isinstance(e, sp.Subs):
            return at(self.take(e.expr), dict(zip(map(self.take, e.variables), map(self.take, e.point))))
        if isinstance(e, sp.core.function.AppliedUndef) or e is sp.I:
            raise Unreadable(f"{e} has no real value")
        if isinstance(e, sp.Integral) and any(len(limits) < 3 for limits in e.limits):
            raise Unreadable("an integral has no limits; compare its integrand with the derivative of the other side")
        return super().take(e)


def same_names(e: Expr, known: Sequence[Expr]) -> Expr:
    """LaTeX's `\\sigma_0` is the user's `sigma0`, and its `\\bar x` their statistic."""

    def key(s: Any) -> str:
        return key_of(s).replace("_", "")

    table = {key(s): s for s in known}
    values = {
        s: table[key(s)]
        for s in free(e)
        if s.is_Symbol and key(s) in table and not isinstance(table[key(s)], sp.IndexedBase)
    }
    roots = {key(s.root): sqrt(s) for s in known if isinstance(s, Squared)}
    return subs(e, {s: roots[key(s)] for s in free(e) if s.is_Symbol and key(s) in roots} | values)


def _side(text: str) -> list[Any]:
    return cleaned(list(Macros().expand(tokens(text.strip().strip("$")))))


def meanings(
    sides: Sequence[Any], symbols: Symbols, define: Callable[[Node, Meaning], Node | None] = conventional
) -> list[list[Expr]]:
    """The sides as expressions, under each reading of any LaTeX among them."""
    taken = [
        read(s)
        if isinstance(s, str) and "\\" not in s and _PLAIN_TEXT.search(s)
        else s
        if isinstance(s, (str, tuple))
        else symbols.take(s)
        for s in sides
    ]
    written = [_side(s) if isinstance(s, str) else s for s in taken]
    found = []
    problem: Exception | None = None
    for reading in readings(12):
        reading.answers.setdefault("general matrices", 1)
        if define is not conventional and any(question[0] == "parameters of" for question in reading.answers):
            continue
        try:
            trees = [parse(s, reading.choose) if isinstance(s, (list, tuple)) else None for s in written]
            parsed = [tree for tree in trees if tree]
            meaning = Meaning(reading, define)
            meaning.series = indexed_names(parsed) | {
                s.name for e in written if isinstance(e, sp.Expr) for s in free(e) if isinstance(s, sp.IndexedBase)
            }
            meaning.arrays = arrays(parsed, reading) if is_about_matrices(parsed, False) else None
            own = [s for e in written if isinstance(e, sp.Expr) for s in free(e) if s.is_Symbol]
            expressions = [same_names(meaning(tree), own) if tree else e for tree, e in zip(trees, written)]
            if meaning.opaque or meaning.guessed:
                raise Unreadable(
                    f"`{min(map(str, meaning.opaque))}` is not defined by a formula"
                    if meaning.opaque
                    else "an integral has no limits"
                )
            found += [expressions] * (expressions not in found)
        except Unreadable as error:
            problem = problem or error
        except ModelError as error:
            if not any(isinstance(s, (list, tuple)) for s in written):
                raise
            problem = problem or error
    if not found:
        raise Unreadable(str(problem))
    return found


def assumptions(assume: Any, symbols: Symbols, known: Sequence[Expr]) -> tuple[Facts, list[str]]:
    """The facts, and the names of the matrices that are positive definite."""
    relations, integers, definite = list[Relation](), list[Expr](), []
    for item in assume if isinstance(assume, (list, tuple, set)) else [assume] * (assume is not None):
        if isinstance(item, str):
            if "\\" not in item and re.match(r" *\w+,", item):
                item = re.sub(r"\b(\w+), *(?=(?:\w+, *)*\w+ *([<>]=? *[\w.]+))", r"\1 \2, ", item)
            if not any(facts := assumed_in(item)) and "\\" in item:
                raise ModelError(
                    f"the assumption `{item}` is not understood; write one such as `a > 0` or `integer(n)`"
                )
            relations, integers = [*relations, *facts.relations], [*integers, *facts.integers]
        elif isinstance(item, sp.AppliedPredicate) and item.function in (sp.Q.positive_definite, sp.Q.symmetric):
            definite.append(item.arguments[0].name)
        else:
            relations += symbols.take_condition(item)
    relations = [Relation(same_names(r.expr, known), r.sign) for r in (*symbols.relations, *relations)]
    return Facts().given(
        relations, [same_names(s, known) if s.is_Symbol else s for s in (*symbols.integers, *integers)]
    ), definite


def decide(step: Step, space: Space) -> Verdict:
    """A counterexample is in small round numbers, if there is such a one."""
    left, right = (one_sided_at_edges(side, list(space.facts.relations)) for side in (step.left, step.right))
    step, space = replace(step, left=left, right=right), space.covering([left, right])
    verdict = scrutinised(step, space, EFFORT)
    if verdict.values is None:
        return verdict
    ordinary = weigh(step, _strictly(space, space.points(POINTS if space.symbols else 1)), mismatches=POINTS)
    if depth(step) < 2 and (simple := weigh(step, _strictly(space, _simplest(space)))).mismatches:
        verdict = simple.verdict(step)
    assert verdict.values is not None
    if np.ndim(verdict.values[0]) == 0 and not all(abs(side) < np.inf for side in verdict.values):
        return replace(verdict, reason="one side diverges or is not real there")
    if type(step) is Proportion:
        return replace(verdict, reason="the ratio of the sides is not constant")
    return replace(verdict, reason="" if ordinary.agreements else pattern([found for _, found in ordinary.mismatches]))


def _simplest(space: Space) -> list[Point]:
    return sorted(space.round_points(ROUND_POINTS), key=lambda point: len(str(described(point))))


def _strictly(space: Space, points: Iterable[Point]) -> Iterator[Trial]:
    return (Strict(space, point, True) for point in points)


def _unit(side: Any) -> Fraction:
    """One in the last place of a side that is just a decimal, of three significant digits or more; else 0."""
    text = repr(float(side)) if isinstance(side, (float, sp.Float)) else side
    if not isinstance(text, (str, tuple)):
        return Fraction(0)
    try:
        tree = parse(_side(text) if isinstance(text, str) else text, Reading().choose)
        unit = last_place(tree)
        return unit if unit and abs(Meaning(Reading())(tree)) >= 100 * unit else Fraction(0)
    except Unreadable:
        return Fraction(0)


def _as_rounded(step: Step, unit: Fraction) -> Verdict:
    try:
        with np.errstate(all="ignore"):
            if rounds_to(step.left, step.right, unit):
                return Verdict("holds", "to the digits that are given")
            left, right = map(Precise({}).value, (step.left, step.right))
    except Unevaluable:
        return decide(step, Space(Facts()))
    if depth(step) and abs(left - right) < AGREEMENT[min(depth(step), 3)] / 10 * abs(right):
        return unchecked("the decimal has more digits than the integral or series can be trusted to")
    return wrong(step, {}, Mismatch(left, right))


def best(verdicts: Any) -> Verdict:
    """A formula holds if some reading does, and is wrong only if all are."""
    seen = []
    for verdict in verdicts:
        if verdict:
            return verdict
        seen.append(verdict)
    return next((v for v in seen if v.status == "unchecked"), seen[0])


def verify(lhs: Any, rhs: Any = None, *, assume: Any = None, proportional: Any = None) -> Verdict:
    """Whether `lhs` equals `rhs`, each SymPy or LaTeX; or `lhs` alone is the whole relation.

    With `proportional`, a variable or several, the sides may differ by a factor that is free of them.
    """
    lhs, sign, rhs = _relation(lhs, proportional) if rhs is None else (lhs, "=", rhs)
    symbols, about_chance = Calculus(), AboutChance(assume)
    assume = about_chance.others

    def judged(left: Expr, right: Expr) -> Verdict:
        known = [s for s in free(left) | free(right) if s.is_Symbol]
        facts, definite = assumptions(assume, symbols, known)
        arrays = {s: Array(s.name, s.dimensions, Domain.DEFINITE) for s in known if shape(s) and s.name in definite}
        left, right = subs(left, arrays), subs(right, arrays)
        if shape(left) != shape(right) and ZERO not in (left, right):
            return Verdict("wrong", "the sides have different shapes", {})
        variables = [same_names(sp.Symbol(name), known) for name in _variables(proportional)]
        if odd := [v for v in variables if v not in known]:
            raise ModelError(f"`{odd[0]}` is in neither side, so they cannot be proportional in it")
        step = Proportion(left, right, variables=tuple(variables), positive=False) if variables else Step(left, right)
        if sign == "≤":
            if shape(left) or shape(right):
                return unchecked("vectors and matrices have no order")
            return decide(Step(call(sp.Max, left, right), right), space_for([left, right], facts))
        if not (free(left) or free(right) or shape(left) or shape(right)) and (unit := max(_unit(lhs), _unit(rhs))):
            return _as_rounded(step, unit)
        return decide(step, space_for([left, right], facts))

    def whole() -> Verdict:
        try:
            return best(
                judged(*sides)
                for sides in meanings([lhs, rhs], symbols, about_chance.define if about_chance.laws else conventional)
            )
        except Unreadable:
            if not all(isinstance(side, (str, tuple)) for side in (lhs, rhs)):
                raise
            trees = [parse(_side(side) if isinstance(side, str) else side, Reading().choose) for side in (lhs, rhs)]
            variables = _variables(proportional)
            trial = Abstract((trees[0], trees[1]), "∝" if variables else sign, variables)
            if about_chance.laws or not (trial.letters.operators or trial.letters.densities or trial.letters.varied):
                raise
            with np.errstate(all="ignore"):
                return (
                    trial.inequality(about_chance.words)
                    if sign == "≤"
                    else trial.asserted(about_chance.words, bool(assume))
                )

    try:
        verdict = within(SECONDS, whole)
    except Unreadable as error:
        return unchecked(str(error))
    return unchecked(f"it takes more than {SECONDS:g} seconds") if verdict is None else verdict


def _variables(proportional: Any) -> list[str]:
    return [key_of(v).lstrip("\\").removesuffix("^2") for v in _listed(proportional)]


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str):
        return re.split(r"[,\s]+", given.strip())
    return list(given) if isinstance(given, (list, tuple, set)) else [given] * (given is not None)


def _relation(given: Any, proportional: Any) -> tuple[Any, str, Any]:
    """Its sides, and `=` or `≤` between them."""
    if isinstance(given, (sp.Eq, sp.LessThan, sp.GreaterThan)):
        return (given.lhs, "=", given.rhs) if isinstance(given, sp.Eq) else (given.lts, "≤", given.gts)
    if isinstance(given, str) and "\\" not in given and len(parts := re.split("([<>]?=)", given)) == 3:
        left, right = parts[::2][:: -1 if ">" in parts[1] else 1]
        return left, "=" if parts[1] == "=" else "≤", right
    found = relation_chains(list(Macros().expand(tokens(given.strip().strip("$"))))) if isinstance(given, str) else []
    signs = [sign.text for chain in found for sign in chain.signs]
    if len(signs) != 1 or signs[0] not in ("=", r"\propto", r"\le", r"\ge"):
        raise ModelError(
            "give two sides, or one formula with a single `=`, `\\propto`, `\\le` or `\\ge`; for a chain, use `symbayes check`"
        )
    if signs == [r"\propto"] and proportional is None:
        raise ModelError("say in which variables the sides are proportional, with `proportional`")
    left, right = found[0].sides[:: -1 if signs == [r"\ge"] else 1]
    return left, "=" if signs[0] in ("=", r"\propto") else "≤", right

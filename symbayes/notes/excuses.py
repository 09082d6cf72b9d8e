"""The usual reasons why an equation that is no identity is no mistake either."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import sympy as sp

from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.nodes import Expr
from symbayes.algebra.trees import base_exponent, factors, free, size, walk
from symbayes.notes.link import Claim, Claimed, Glance
from symbayes.notes.meaning import Reading
from symbayes.notes.ranges import FAULTS
from symbayes.notes.rounding import last_place
from symbayes.notes.slips import repairs
from symbayes.numeric.integrands import nesting
from symbayes.numeric.precise import Precise
from symbayes.numeric.scope import Unevaluable
from symbayes.steps.display import Limit, Slope
from symbayes.steps.step import Proportion
from symbayes.syntax.chains import IMPLIES
from symbayes.syntax.tex import text_of
from symbayes.syntax.tree import Node, bare, number, renamed, subtrees, symbol

MOST_REPAIRS = 400
_SOLVING = re.compile(
    r"solv|equation|\broots?\b|satisf|obey|such that|if and only|\biff\b|condition|constraint|requir|\bmust\b|setting|equat|\bset\b"
    r"|\bwhen(ever)?\b[^.]*@|\bif\b[^.]*@|suppose|assum|fixed point|stationar|equilibri|balance|hypothesis|\bfind\b|\bwhere\s*@"
)

_DENIED = re.compile(
    r"\bwrong|incorrect|mistake|\bfalse\b(?! (pos|neg|coin|alarm|disc))|not (true|hold|the case|equal|in general)|erroneous|fallac|tempt|disprove|\bmod(ulo)?\b|typo"
)

_ROUGHLY = re.compile(
    r"approximat|asymptot|first.order|second.order|leading.order|for (large|small)|taylor|stirling|neglect|up to (a|an|the) |ignoring|dropping"
)

_PROPERTY = re.compile(
    r"idempotent|projection|ortho(gonal|normal)|commute|cent(e)?red\b(?! (at|on|about|around))|standardi[sz]ed|unit (length|norm|vector)"
)

_IDENTITY = re.compile(r"identity|expand|simplif|multiply|complet\w+ the square|rewrit|factori[sz]|recursion|rearrang")


def is_name(tree: Node) -> bool:
    tree = bare(tree)
    return tree.kind in ("symbol", "member", "call") or (
        tree.kind == "power" and tree.args[1].text == "2" and bare(tree.args[0]).kind in ("symbol", "member")
    )


def _has_decimals(tree: Node) -> bool:
    return any(part.kind == "percent" or (part.kind == "number" and "." in part.text) for part in subtrees(tree))


def symbols_in(e: Expr) -> frozenset[Expr]:
    return frozenset(s for s in free(e) if not s.is_Indexed)


def computes(e: Expr) -> bool:
    return any(isinstance(part, (sp.Integral, sp.Sum, sp.Product, Slope, Limit)) for part in walk(e))


def usual_excuse(link: Claimed, trees: tuple[Node, Node], reading: Reading, claim: Claim, others: list[Claim]) -> str:
    """Why a mismatch may be no mistake; empty if there is no such reason."""
    (left, right), words = claim.sides, link.words
    on_left, on_right = symbols_in(left), symbols_in(right)
    chain = link.statement.chain
    opaque = claim.meaning.opaque | {
        s for other in others for s in other.meaning.opaque if all(q[-1] == "(" for q in other.meaning.reading.answers)
    }
    written = [{p.text for p in subtrees(tree) if p.kind in ("symbol", "member")} for tree in trees]
    if _DENIED.search(words):
        return "the text may be quoting a false statement"
    if _PROPERTY.search(link.sentence) and (
        claim.meaning.series or any(s.name[0].isupper() for s in on_left | on_right)
    ):
        return "the text gives the data, or a matrix, a property that was not used"
    if claim.meaning.guessed:
        return "the range of an integral, or the variable of a proportion, is not stated"
    if claim.doubts:
        return f"the definition of `{claim.doubts[0]}` could not be read"
    if any(sign.text in (r"\approx", r"\sim") for sign in chain.signs[: link.k]) and not (
        on_left == on_right and repairable(link, reading, claim)
    ):
        return "it follows an approximation"
    if not on_left and not on_right:
        return _numerical_excuse(
            link,
            trees,
            claim,
            any(
                written[k] - {"e", "pi"} - {p.args[0].text for p in subtrees(trees[k]) if p.kind == "head"}
                and not any(p.kind in ("sum", "product", "integral", "limit") for p in subtrees(trees[k]))
                for k in (0, 1)
            ),
        )
    if any(map(_has_decimals, trees)) and _nearly(claim):
        return "its decimals may be rounded"
    if opaque and not (
        link.k and opaque <= on_left & on_right and on_left == on_right and repairable(link, reading, claim)
    ):
        return f"`{min(map(str, opaque))}` is not defined by a formula"
    if link.k and bare(trees[1]).kind == "call" and link.context.nearest(bare(trees[1]).text, link.statement):
        return "it quotes a name, which may have another meaning here"
    quoted = [p for tree in trees for p in subtrees(tree) if p.kind == "call" and link.context.is_generic(p)]
    if quoted and not repairable(link, reading, claim):
        return f"`{quoted[0].text}` may have another meaning here"
    if any(is_name(tree) and bare(tree).kind != "call" for tree in trees) and not (
        link.k and is_name(trees[1]) and on_right <= on_left and written[1] <= written[0] and computes(left)
    ):
        if not (
            is_name(trees[1])
            and (link.k or on_right < on_left and not written[1] & written[0])
            and on_right <= on_left
            and repairable(link, reading, claim)
        ):
            return "it may define a name, or be an equation for it"
    if (
        not on_right
        and written[1] - {"e", "pi"}
        and claim.meaning.arrays is not None
        and repairable(link, reading, claim)
    ):
        return ""
    if not on_right or not on_left:
        return _constant_excuse(link, left if on_left else right, right if on_left else left)
    new, gone = on_right - on_left, on_left - on_right
    if isinstance(claim.step, Proportion):
        unknown = {s for s in new if s.name not in link.variables and s.name not in written[0]}
        return (
            f"`{min(map(str, unknown))}` is not explained"
            if unknown and not (link.k and _stray(link, trees, unknown, gone)) and not repairable(link, reading, claim)
            else ""
        )
    if (
        new
        and not (link.k and _stray(link, trees, new, gone))
        and not (computes(right) and not gone and not link.k and not _SOLVING.search(words))
    ):
        return (
            ""
            if link.k and not gone and repairable(link, reading, claim)
            else f"`{min(map(str, new))}` is on one side only, and is not defined"
        )
    if any(sign.text == r"\propto" for sign in chain.signs[: link.k]) and _proportional(link, reading):
        return "its `=` may mean `∝`"
    if _ROUGHLY.search(words) and not repairable(link, reading, claim):
        return "the text speaks of an approximation"
    if link.k and (not gone or new):
        zero = any(link.context.first_reading(side) == number("0") for side in chain.sides)
        return "the chain is an equation to solve" if zero and not repairable(link, reading, claim) else ""
    data = [{s for s in side if isinstance(s, sp.IndexedBase)} for side in (on_left, on_right)]
    if (
        (computes(left) or computes(right))
        and bool(data[0]) == bool(data[1]) | any(isinstance(s, sp.IndexedBase) for s in free(right))
        and (link.k or trees[0].kind == "call" or not _SOLVING.search(words))
        and not (gone - data[0] and data[0])
    ):
        return ""
    if not link.k and not gone and _IDENTITY.search(words) and not _SOLVING.search(words):
        return ""
    length = sum(1 for tree in trees for _ in subtrees(tree))
    if (
        not link.k
        and not gone
        and length > 24
        and len(on_left) > 1
        and not claim.meaning.arrays
        and not _amid_solving(link)
    ):
        return ""
    small = length < 14 and not computes(left)
    if (link.k or not (small and _SOLVING.search(words))) and repairable(link, reading, claim):
        return ""
    return "it may be an equation to solve, or rest on a condition in the text"


def _amid_solving(link: Claimed) -> bool:
    """Whether the statements around this one look like the steps of solving an equation."""
    near = link.context.statements[max(0, link.statement.place - 5) : link.statement.place + 3]
    return any(
        _SOLVING.search(f"{s.formula.before.lower()} @")
        or any(text_of(side) == "0" or text_of(side).startswith(r"\hat") for side in s.chain.sides)
        or any(t.text in IMPLIES for t in s.formula.tokens)
        for s in near
    )


def _numerical_excuse(link: Claimed, trees: tuple[Node, Node], claim: Claim, substituted: bool) -> str:
    if substituted:
        names = {p.text for tree in trees for p in subtrees(tree) if p.kind in ("symbol", "member")} - {"e", "pi"}
        near = all(
            any(
                abs(d.statement.place - link.statement.place) <= len(names) + 3
                for d in link.context.nearest(name, link.statement)[:1]
            )
            for name in names
        )
        if (
            not near
            or ZERO in claim.sides
            or _SOLVING.search(link.words)
            and not link.k
            or any(is_name(tree) for tree in trees)
        ):
            return "the numbers that are put in may be others"
    elif all(bare(tree).kind == "number" for tree in trees):
        return "it equates two numbers, perhaps to show a contradiction"
    try:
        left, right = map(Precise({}).value, claim.sides)
    except Unevaluable:
        return ""
    decimals = [
        p.text for tree in trees if not last_place(tree) for p in subtrees(tree) if p.kind == "number" and "." in p.text
    ]
    inherited = sum(0.5 / int(d.replace(".", "")) for d in decimals if len(d.replace(".", "").lstrip("0")) > 1)
    unit = float(max(map(last_place, trees))) or (
        0.5
        if any(side.is_Integer and abs(side) > 20 for side in claim.sides)
        and not all(side.is_Integer for side in claim.sides)
        else 0
    )
    if (
        abs(left - right) <= 1.5 * unit + 2 * inherited * abs(right)
        or (left and abs(right / left - 100) < 2 or right and abs(left / right - 100) < 2)
        and "cent" in link.words
    ):
        return "its decimals may be rounded"
    return ""


def _nearly(claim: Claim) -> bool:
    mismatches = claim.weighed(Glance, claim.points(2), agreements=1).mismatches
    return all(np.all(np.abs(np.subtract(*found)) < 0.03 * np.abs(found.right)) for _, found in mismatches)


def only_scales(s: Expr, parts: Iterable[Expr]) -> bool:
    """Whether one factor is a fixed power of `s`, and the others are free of it."""
    holders = [base_exponent(f) for f in parts if s in free(f)]
    return len(holders) == 1 and holders[0][0] == s and holders[0][1].is_Number


def _constant_excuse(link: Claimed, formula: Expr, constant: Expr) -> str:
    """`... = 1` is a claim where it totals a density with no constant left to choose; other constants are equations."""
    totals = [f for f in factors(formula) if isinstance(f, (sp.Integral, sp.Sum))]
    if constant is not ONE or len(totals) != 1 or any(isinstance(s, sp.IndexedBase) for s in free(formula)):
        return "it may be an equation to solve, or a constraint"
    parts = [f for f in (*factors(formula), *factors(totals[0].args[0])) if f is not totals[0]]
    for s in symbols_in(formula):
        in_limits = s in free(totals[0].args[1])
        absent = not any(s in free(f) for f in parts)
        if (absent and type(totals[0]) is sp.Integral) or (not in_limits and only_scales(s, parts)):
            return f"it may be an equation for `{s}`"
    if len(symbols_in(formula)) == 1 and _SOLVING.search(link.words):
        return "it may be an equation to solve"
    return ""


def _holds_as(link: Claimed, reading: Reading, trees: tuple[Node, Node], unfold: bool) -> bool:
    try:
        claim = link.claim(Reading(reading.answers), unfold, trees)
        return bool(claim.holds()) and any(not side.is_Number for side in claim.sides)
    except FAULTS:
        return False


def repairable(link: Claimed, reading: Reading, claim: Claim, unfold: bool = True) -> bool:
    most = min(
        MOST_REPAIRS // (1, 3, 40, 400)[min(3, max(map(nesting, claim.sides)))],
        20_000 // sum(map(size, claim.sides), 1),
    )
    return any(_holds_as(link, reading, trees, unfold) for trees in islice(repairs(*link.trees(reading)), most))


def _stray(link: Claimed, trees: tuple[Node, Node], new: frozenset[Expr] | set[Expr], gone: frozenset[Expr]) -> bool:
    """Whether one letter, which the document uses nowhere else, stands where another should."""
    for stray, meant, side in (*[(a, b, 1) for a in new for b in gone], *[(a, b, 0) for a in gone for b in new]):
        if link.context.places.get(stray.name) == {id(link.statement.formula)} and len(new) == 1:
            fixed = list(trees)
            fixed[side] = renamed(trees[side], {stray.name: symbol(meant.name)})
            if _holds_as(link, Reading(), (fixed[0], fixed[1]), True):
                return True
    return False


def _proportional(link: Claimed, reading: Reading) -> bool:
    class Loose(Claimed):
        sign = r"\propto"

    return _holds_as(Loose(link.context, link.statement, link.k), reading, link.trees(reading), True)

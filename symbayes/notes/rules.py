"""When a relation that fails is a mistake. No excuse may apply, and one ground has to.

Each rule has an example, which the tests check: an excuse leaves it unchecked, and a ground raises its alarm.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy as sp

from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.nodes import Expr
from symbayes.algebra.trees import factors, free
from symbayes.notes.failures import Failure, computes, is_name, only_scales, symbols_in
from symbayes.notes.letters import Letters, halves, head_of
from symbayes.notes.link import Claimed, Glance
from symbayes.notes.rounding import has_decimals, within_rounding
from symbayes.notes.slips import Kind
from symbayes.steps.step import Proportion
from symbayes.syntax.chains import IMPLIES
from symbayes.syntax.tex import text_of
from symbayes.syntax.tree import bare, subtrees

_SOLVING = re.compile(
    r"solv|equation|\broots?\b|satisf|obey|such that|if and only|\biff\b|condition\b|constraint|requir|\bmust\b|setting"
    r"|equat|\bset\b|\bwhen(ever)?\b[^.]*@|\bif\b[^.]*@|suppose|assum|fixed point|stationar|equilibri|balance"
    r"|hypothesis|\bfind\b|\bwhere\s*@|have to"
)
_TO_ZERO = re.compile(r"(sett?(ing)?|equat\w+)\b[^.]*\b(zero|0)\b[^.]*@")
_DENIED = re.compile(
    r"\bwrong|incorrect|mistake|\bfalse\b(?! (pos|neg|coin|alarm|disc))|not (true|hold|the case|equal|in general)"
    r"|erroneous|fallac|tempt|disprove|\bmod(ulo)?\b|typo"
)
_ROUGHLY = re.compile(
    r"approximat|asymptot|(first|second|leading).order|for (large|small)|taylor|stirling|neglect|up to (a|an|the) "
    r"|ignoring|dropping"
)
_PROPERTY = re.compile(r"idempotent|projection|ortho(gonal|normal)|commute|unit (length|norm|vector)")
_CENTRED = re.compile(r"cent(e)?red\b(?! (at|on|about|around))|standardi[sz]ed")
_IDENTITY = re.compile(r"identity|expand|simplif|multiply|complet\w+ the square|rewrit|factori[sz]|recursion|rearrang")
_COMPUTING = ("sum", "product", "integral", "derivative", "limit", "between")


class Rule(NamedTuple):
    reason: str
    applies: Callable[..., object]
    example: str


def is_solving(link: Claimed) -> bool:
    """Whether the first sign of a chain may be that of an equation."""
    return not link.k and bool(_SOLVING.search(link.words))


def _is_denied(link: Claimed) -> object:
    return _DENIED.search(link.words)


def _is_set_to_zero(link: Claimed) -> object:
    return not link.k and _TO_ZERO.search(link.words)


def _is_complex(link: Claimed) -> bool:
    marks = {t.text for side in link.statement.chain.sides for t in side} & {"i", "j", "*"}
    return bool(
        marks
        and re.search(
            r"complex (num|conj|exp|plane)|imaginary|fourier|characteristic func|euler",
            link.context.text_near(link.statement),
        )
    )


def _has_a_condition(link: Claimed) -> bool:
    """The head gives a variable a number, and the step loses that variable's letter."""
    head = link.context.first_reading(link.statement.chain.sides[0])
    events = (
        [a for a in halves(head)[1] if a.kind == "indicator" and a.args[1].args[0].kind == "number"]
        if head and head.kind == "call"
        else []
    )
    fixed = {
        text_of([t]).lower()
        for event in events
        for t in link.statement.chain.sides[0]
        if t.text == event.args[0].args[0].text
    }
    left, right = ({t.text for t in side} for side in link.statement.chain.sides[link.k : link.k + 2])
    return bool(link.k and fixed & left - right)


# These need only the text.
EXCUSES = (
    Rule("the text may be quoting a false statement", _is_denied, "A common mistake is $(a+b)^2 = a^2 + b^2$."),
    Rule("it is an equation to solve", _is_set_to_zero, r"Setting the slope to zero, $$3 a e^{s} = 3 a e^{s} s^{-2}$$"),
    Rule("its numbers may be complex", _is_complex, r"For complex numbers, $$z = e^{jt} = \cos t + j \sin t$$"),
    Rule(
        "it may use the condition at the head of its chain", _has_a_condition,
        r"$$E(w \mid S = 0) = \frac{1}{m+2} + \frac{s}{m+2} = \frac{1}{m+2}$$",
    ),
)  # fmt: skip


def _rests_on_a_property(f: Failure) -> object:
    meaning = f.claim.meaning
    if meaning.arrays is not None or any(s.name[0].isupper() for s in f.letters[0] | f.letters[1]):
        if _PROPERTY.search(f.link.context.text_near(f.link.statement) if meaning.arrays else f.link.sentence):
            return True
    return meaning.series and (_CENTRED.search(f.link.sentence) or _PROPERTY.search(f.link.sentence))


def _is_unstated(f: Failure) -> object:
    is_digamma = any(side.has(sp.polygamma) for side in f.claim.sides)
    return (
        is_digamma
        and not f.link.context.says("gamma")
        or f.claim.meaning.guessed
        or f.claim.doubts
        and not f.is_as_written
    )


def _is_approximate(f: Failure) -> object:
    follows = any(sign.text in (r"\approx", r"\sim") for sign in f.link.statement.chain.signs[: f.link.k])
    return (follows or _ROUGHLY.search(f.link.words) and f.has_letters) and not (f.same_letters and f.repair)


def _is_rounded(f: Failure) -> bool:
    if not f.has_letters:
        return within_rounding(f.trees, f.claim.sides, "cent" in f.link.words)
    mismatches = (
        f.claim.weighed(Glance, f.claim.points(2), agreements=1).mismatches if any(map(has_decimals, f.trees)) else None
    )
    return mismatches is not None and all(
        np.all(np.abs(np.subtract(*x)) < 0.03 * np.abs(x.right)) for _, x in mismatches
    )


def _is_a_proportion(f: Failure) -> bool:
    return (
        any(sign.text == r"\propto" for sign in f.link.statement.chain.signs[: f.link.k]) and f.holds_as_a_proportion()
    )


def _may_be_of_matrices(f: Failure) -> bool:
    """An `I` comes or goes; or it is a bare product with a capital in it, as πPP = πP is."""
    is_bare = all(p.kind in ("symbol", "multiply") for tree in f.trees for p in subtrees(tree))
    has_capital = any(name[0].isupper() for name in f.written[0])
    return f.claim.meaning.arrays is None and (
        is_bare and has_capital or any(s.name == "I" for s in f.letters[0] ^ f.letters[1])
    )


# These look at the failure too.
FURTHER_EXCUSES = (
    Rule(
        "the text gives the data, or a matrix, a property that was not used", _rests_on_a_property,
        r"Let $H$ be idempotent. Then $$r = u^T H H u = u^T H u$$",
    ),
    Rule(
        "a range, the variable of a proportion, or a definition is not stated so that it can be read", _is_unstated,
        r"$$Z = \int u^{a} e^{-u} du = \Gamma(a)$$",
    ),
    Rule("it may be an approximation", _is_approximate, r"To first order, $$r = \sqrt{1+h} = 1 + h/2$$"),
    Rule("its decimals may be rounded", _is_rounded, r"$$z = 0.2/0.146 = 1.38$$"),
    Rule("its `=` may mean `∝`", _is_a_proportion, r"$$p(t \mid y) \propto 2 a t^a t = a t^{a+1}$$"),
    Rule("its capitals may be matrices", _may_be_of_matrices, r"$$V = K^{1/2} I K^{1/2} = K$$"),
)  # fmt: skip


def _is_arithmetic(f: Failure) -> bool:
    """Numbers that stand for letters have to be given just before."""
    if f.has_letters or f.claim.meaning.lawful or all(bare(tree).kind == "number" for tree in f.trees):
        return False
    names, link = f.substituted, f.link
    gaps = [
        abs(d.statement.place - link.statement.place)
        for name in names
        for d in link.context.nearest(name, link.statement)[:1]
    ]
    is_near = len(gaps) == len(names) and all(gap <= len(names) + 3 for gap in gaps)
    return (
        not names or is_near and ZERO not in f.claim.sides and not is_solving(link) and not any(map(is_name, f.trees))
    )


def _is_a_total(f: Failure) -> bool:
    """A density with no constant left to choose, which is said to total 1."""
    formula, constant = f.claim.sides if f.letters[0] else f.claim.sides[::-1]
    totals = [e for e in factors(formula) if isinstance(e, (sp.Integral, sp.Sum))]
    if constant is not ONE or len(totals) != 1 or _data(formula) or f.is_abstract:
        return False
    parts = [e for e in (*factors(formula), *factors(totals[0].args[0])) if e is not totals[0]]
    for s in symbols_in(formula):
        is_absent = not any(s in free(e) for e in parts) and type(totals[0]) is sp.Integral
        if is_absent or s not in free(totals[0].args[1]) and only_scales(s, parts):
            return False
    return len(symbols_in(formula)) > 1 or not _SOLVING.search(f.link.words)


def _data(e: Expr) -> set[Expr]:
    return {s for s in free(e) if isinstance(s, sp.IndexedBase)}


def _telescopes(f: Failure) -> bool:
    """Then the first and the last of its data may have known values."""
    return any(p.kind == "member" and bare(p.args[1]).kind == "add" for tree in f.trees for p in subtrees(tree))


def _is_a_computation(f: Failure) -> bool:
    """A sum, an integral, a derivative or a limit, and its value in the same letters."""
    (left, right), (on_left, on_right) = f.claim.sides, f.letters
    if any(s.name.endswith("_hat") for s in on_left | on_right) and not f.keeps_its_letters:
        return False
    if f.is_abstract or f.claim.meaning.lawful or not (on_left and on_right) or bool(_data(left)) != bool(_data(right)):
        return False
    if (
        is_name(f.trees[0])
        and bare(f.trees[0]).kind != "call"
        or is_solving(f.link)
        and bare(f.trees[0]).kind != "call"
    ):
        return False
    if is_name(f.trees[1]) and not (f.link.k and f.written[1] <= f.written[0]):
        return False
    parts = [part for tree in f.trees for part in subtrees(tree)]
    if not any(p.kind in _COMPUTING or p.kind == "call" and "'" in p.text for p in parts) or _telescopes(f):
        return False
    if computes(left):
        gone = on_left - on_right - _data(left)
        return on_right <= on_left and not (gone and (_data(left) or left.is_Add or left.is_Mul))
    return computes(right) and on_left <= on_right and (on_left == on_right or not f.link.k)


def _is_a_step(f: Failure) -> bool:
    """A later link of a chain that brings in no letter and loses none."""
    ends_at_zero = any(text_of(side) == "0" for side in f.link.statement.chain.sides)
    is_kernel = isinstance(f.claim.step, Proportion) and f.letters[1] <= f.letters[0]
    is_plain = f.has_letters and not (
        f.is_abstract or ends_at_zero or f.claim.meaning.lawful or any(map(is_name, f.trees))
    )
    return is_plain and not _telescopes(f) and (is_kernel or bool(f.link.k) and f.same_letters and f.keeps_its_letters)


def _is_an_expansion(f: Failure) -> bool:
    """The words announce an identity, or it is too long to be anything else."""
    if f.link.k or f.is_abstract or not f.same_letters or any(map(is_name, f.trees)) or is_solving(f.link):
        return False
    is_long = f.length > 24 and len(f.letters[0]) > 1 and not f.claim.meaning.arrays and not _amid_solving(f.link)
    return f.has_letters and (is_long or bool(_IDENTITY.search(f.link.words)))


def _amid_solving(link: Claimed) -> bool:
    near = link.context.statements[max(0, link.statement.place - 5) : link.statement.place + 3]
    return any(
        _SOLVING.search(f"{s.formula.before.lower()} @")
        or any(text_of(side) == "0" or text_of(side).startswith(r"\hat") for side in s.chain.sides)
        or any(t.text in IMPLIES for t in s.formula.tokens)
        for s in near
    )


def _is_a_slip(f: Failure) -> bool:
    """One small change makes it an identity. A true step may drop a term or change a letter, if a letter goes with it."""
    left, right = f.trees
    if is_name(left) and bare(left).kind != "call" or not f.has_letters and not f.claim.meaning.lawful:
        return False
    if is_name(right) and not (f.letters[1] <= f.letters[0] and (f.link.k or not f.written[0] & f.written[1])):
        return False
    if is_name(right) and f.claim.sides[0].has(sp.Max, sp.Min, sp.Abs):
        return False
    if is_solving(f.link) and f.length < 14 and not computes(f.claim.sides[0]):
        return False
    if not f.claim.meaning.lawful and not all(f.letters) and not (f.claim.meaning.arrays and f.written[1]):
        return False
    if f.repair is None or f.repair.kind not in (Kind.LETTER, Kind.TERM):
        return f.repair is not None
    if f.repair.kind is Kind.TERM:
        return f.same_letters and not f.unfolded and bool(f.link.k or computes(f.claim.sides[0]) or f.length > 30)
    return (
        f.has_a_stray_letter or f.same_letters or f.letters[1] < f.letters[0] and not is_name(right) and f.length > 20
    )


SLIP = Rule("a slip", _is_a_slip, r"$$\log(1+e^x) - \log(1+e^{-x}) = -x$$")
GROUNDS = (
    Rule("arithmetic", _is_arithmetic, r"$1 - (5/6)^4 = 0.482$"),
    Rule("a total", _is_a_total, r"$$\int_0^\infty \frac{b^a}{\Gamma(a)} x^{a} e^{-bx} dx = 1$$"),
    Rule("a computation", _is_a_computation, r"$$\int_0^\infty x^a e^{-bx} dx = \Gamma(a) b^a$$"),
    Rule("a step", _is_a_step, r"$$v = (a + b)^3 = a^3 + b^3$$"),
    Rule("an expansion", _is_an_expansion, r"Expanding, $$(a + b)^3 = a^3 + b^3$$"),
    SLIP,
)


def claims_an_identity(link: Claimed, letters: Letters) -> bool:
    """For a relation with abstract parts, in which a slip is the only ground."""
    sides = link.statement.chain.sides
    if not link.k and len({head_of(call) for call in letters.densities} & {"p", "q"}) > 1:
        return False  # it may define one density by another
    if _PROPERTY.search(link.sentence) or any(text_of(side) == "0" for side in sides[link.k : link.k + 2]):
        return False
    if any(part.kind == "number" and "." in part.text for tree in letters.trees for part in subtrees(tree)):
        return False
    return bool(link.k or not is_solving(link) or all(Letters([tree]).operators for tree in letters.trees[:2]))

"""The ranges that formulas and words give to symbols."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import INFINITE, ONE, ZERO
from symbayes.algebra.conversion import relation_of
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation, between
from symbayes.algebra.trees import free
from symbayes.errors import ModelError
from symbayes.notes.meaning import Meaning, Reading
from symbayes.notes.sources import Formula
from symbayes.steps.step import Span
from symbayes.syntax.chains import RelationChain, Side, relation_chains, split
from symbayes.syntax.decoration import RELATIONS, cleaned
from symbayes.syntax.mathematics import parse
from symbayes.syntax.statements import StatementParser
from symbayes.syntax.tex import TexToken, text_of, tokens
from symbayes.syntax.tree import Unreadable

ORDERS = {"<": "<", ">": ">", r"\le": "<=", r"\ge": ">="}
FAULTS = (Unreadable, ModelError)  # of the formula; any other exception is a bug
_SIGNS = {"negative": "<", "zero": "=", "positive": ">"}
_SIGN = r"(not |non-? ?)?(negative|zero|positive)"
_KIND = rf"\b((?:{_SIGN}(?: or {_SIGN})*|real)\b(?: real| numbers?| integers?| constants?| values?(?: of)?)*)"
_BEFORE = re.compile(_KIND + "$")
_AFTER = re.compile(rf"(?:is|are|be) (?:an? |any |both |strictly )*{_KIND}(?![ -](semi|definite|binomial|recurrent))")
End = tuple[Expr, bool]  # of a symbol's range, and whether it is the lower one


class Stated(NamedTuple):
    """What a statement says about ranges. An end that it gives may be infinite, and then has no relation."""

    relations: tuple[Relation, ...] = ()
    integers: frozenset[Expr] = frozenset()
    ends: frozenset[End] = frozenset()

    @property
    def ranged(self) -> set[Expr]:
        return {s for s, _ in self.ends}


def stated_ranges(relations: Iterable[Relation], integers: Iterable[Expr] = (), spanned: Iterable[Expr] = ()) -> Stated:
    facts = Facts().given([r for r in relations if free(r.expr)], integers)
    ends = {end for r in facts.relations for end in ends_of(r)} | set(product(spanned, (True, False)))
    return Stated(facts.relations, facts.integers, frozenset(ends))


def ends_of(relation: Relation) -> list[End]:
    """Those that a relation in one symbol gives: one if it is a plain bound, else both."""
    if len(symbols := free(relation.expr)) != 1:
        return []
    (s,) = symbols
    return [(s, bound.lower) for bound in Facts().given([relation]).bounds(s)] or [(s, True), (s, False)]


def facts_in(found: list[RelationChain]) -> Stated:
    relations, integers, spanned = list[Relation](), list[Expr](), list[Expr]()
    for chain in found:
        for first in (chain.sides[0], *chain.before):
            try:
                sides = [first, *chain.sides[1:]]
                if span := stated_span(RelationChain(sides, chain.signs)):
                    relations += _within(span, RelationChain(sides, chain.signs))
                    spanned.append(span.variable)
                    integers += [span.variable, *free(span.hi)] if span.discrete else []
                elif all(sign.text in ORDERS for sign in chain.signs):
                    values = list(map(plainly, sides))
                    relations += [
                        relation_of(a, ORDERS[s.text], b)
                        for a, s, b in zip(values, chain.signs, values[1:])
                        if not {a, b} & INFINITE
                    ]
                elif [sign.text for sign in chain.signs] == [r"\ne"] and (value := plainly(sides[1])).is_Rational:
                    relations.append(relation_of(plainly(first), "!=", value))
            except FAULTS:
                continue
    return stated_ranges(relations, integers, spanned)


def assumed_in(text: str, line: int = 1) -> Stated:
    """In LaTeX, or as a model would say it."""
    if "\\" in text:
        return facts_in(relation_chains(tokens(text.strip("$"))))
    found = StatementParser("assume " + text, line).statements()
    return stated_ranges(found.relations, found.integers)


def phrases(formulas: list[Formula]) -> Iterator[tuple[int, list[TexToken], str]]:
    """The "negative" of "for negative s" or "if s and t are negative", with each piece of a formula that it is about."""
    before, pieces = "", list[list[TexToken]]()
    for k, formula in enumerate(formulas):
        items = cleaned(formula.tokens)
        texts = [t.text for t in items if t.text.startswith(r"\text{")]
        words = [" ".join(w.lower().split()) for w in (formula.before, *[t[6:-1] for t in texts], formula.after)]
        for j, piece in enumerate(split(items, *texts)):
            before, pieces = before if pieces else words[j], [*pieces, piece] * (len(split(piece, *RELATIONS)) == 1)
            if words[j + 1] != "and":
                for match in filter(None, (_BEFORE.search(before[-80:]), _AFTER.match(words[j + 1]))):
                    yield from ((k, piece, match[1]) for piece in pieces if piece)
                pieces = []


def worded(symbols: list[Expr], phrase: str) -> Stated:
    signs = {s for no, said in re.findall(_SIGN, phrase) for word, s in _SIGNS.items() if (word == said) != bool(no)}
    sign = "!=" if signs == {"<", ">"} else "".join(s for s in "<>=" if s in signs)
    relations = [relation_of(s, sign, ZERO) for s in symbols if sign not in ("", "=", "<>=")]
    return stated_ranges(relations, symbols * ("integer" in phrase), symbols * (sign in ("", "<>=")))


def _within(span: Span, chain: RelationChain) -> list[Relation]:
    """An end is included after `≤` or a square bracket, and in a list."""
    last = chain.sides[-1]
    marks = [t.text for t in (chain.signs if len(chain.signs) == 2 else (last[0], last[-1]))]
    lower, upper = (not span.discrete and mark not in (r"\le", "[", "]") for mark in marks)
    return [*between(span.lo, span.variable, sp.oo, lower), *between(-sp.oo, span.variable, span.hi, upper)]


def plainly(side: Side | list[Any]) -> Expr:
    meaning = Meaning(reading := Reading())
    found = meaning(parse(side, reading.choose))
    if meaning.opaque:
        raise Unreadable("it is abstract")
    return found


def stated_span(chain: RelationChain) -> Span | None:
    """`0 < x < 1`, `x > 0`, `x = 0, 1, \\dots, n` or `x \\in [0, 1]`; this raises what reading a side does."""
    signs, last = [sign.text for sign in chain.signs], chain.sides[-1]
    text = text_of(last).replace(" ", "")
    if len(signs) == 2 and set(signs) <= {"<", r"\le"}:
        lo, t, hi = map(plainly, chain.sides)
        return (
            Span(t, lo, hi, False)
            if t.is_Symbol and "\\le" not in signs or t.is_Symbol and not (free(hi) | free(lo))
            else None
        )
    if len(signs) > 1 or signs[0] not in ("=", r"\in") or not last:
        return None
    if signs[0] == r"\in" and (match := re.fullmatch(r"\\mathbb\{?([NRZ])\}?([_^]\{?(\+|>0|0)\}?)?", text)):
        lo = -sp.oo if match[1] != "N" and not match[2] else ONE if match[1] == "N" and not match[2] else ZERO
        return Span(plainly(chain.sides[0]), lo, sp.oo, match[1] != "R")
    items = split(last[1:-1] if signs[0] == r"\in" else last, ",")
    if len(items) < 2 or not (t := plainly(chain.sides[0])).is_Symbol:
        return None
    if signs[0] == r"\in" and last[0].text in "([":
        return Span(t, plainly(items[0]), plainly(items[-1]), False)
    dots = [k for k, item in enumerate(items) if text_of(item) in (r"\dots", "...", "..")]
    listed = [plainly(item) for item in items[: dots[0] if dots else None]]
    if not listed or any(sub(b, a) is not ONE for a, b in zip(listed, listed[1:])):
        return None
    return Span(t, listed[0], sp.oo if dots == [len(items) - 1] else plainly(items[-1]), True)

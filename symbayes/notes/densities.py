"""A formula that is presented as a density or a mass function, with its range, has to total 1."""

from __future__ import annotations

import re
from dataclasses import replace

import sympy as sp

from symbayes.algebra.constants import INFINITE, ONE
from symbayes.algebra.trees import base_exponent, factors, free
from symbayes.notes.confirm import failure_in_range
from symbayes.notes.failures import only_scales
from symbayes.notes.link import Claim, Claimed
from symbayes.notes.meaning import readings
from symbayes.notes.ranges import FAULTS, plainly, stated_span
from symbayes.notes.refutation import refuted
from symbayes.numeric.verdict import HOLDS, Verdict, unchecked
from symbayes.steps.display import total
from symbayes.steps.step import Span, Step
from symbayes.syntax.chains import RelationChain, Side, relation_chains, split
from symbayes.syntax.tex import text_of
from symbayes.syntax.tree import Unreadable, subtrees

_PRESENTED = re.compile(r"densit|\bp\.?[dm]\.?f|mass function|probability function")
_HINTED = re.compile(r"distribut|prior|posterior")  # these count only just beside the formula
_UNNORMALISED = re.compile(
    r"improper|unnormali|kernel|up to|proportional|cumulative|\bc\.?d\.?f|\bpiece\b|\bloss\b|utility|likelihood (function )?(of|for)|survival|hazard|generating|\bwrong|incorrect|mistake|whether|not a "
)
_LETTERS = ("f", "p", "g", "h", "q", "pi", "phi", "varphi", "P", "Pr", "m")


def _span(chain: RelationChain, name: str) -> Span | None:
    signs = [sign.text for sign in chain.signs]
    if (found := stated_span(chain)) is None and set(signs) <= {"<", r"\le", ">", r"\ge"}:
        values = list(map(plainly, chain.sides))
        values = values[::-1] if signs[0] in (">", r"\ge") else values
        values = values if len(values) > 2 else [-sp.oo, *values] if values[0] == sp.Symbol(name) else [*values, sp.oo]
        found = Span(values[1], values[0], values[2], False) if len(values) == 3 else None
    return found if found and found.variable == sp.Symbol(name) else None


def _piece_and_range(link: Claimed, name: str) -> tuple[Side, Span, bool] | None:
    """The formula, its range, and whether the range stands in the same display."""
    side, statement = link.statement.chain.sides[link.k + 1], link.statement
    if len(side) > 3 and side[1].text == r"\env{cases}" and len(split(side, "{")) == 1:
        rows = [split(row, "&") for row in split(side[2:-1], "\\\\") if row]
        pieces = [row for row in rows if text_of(row[0]).strip(",.;") != "0"]
        found = (
            relation_chains([t for t in pieces[0][1] if not t.text.startswith(r"\text")])
            if len(pieces) == 1 and len(pieces[0]) == 2
            else []
        )
        span = _span(found[0], name) if len(found) == 1 else None
        return ((*pieces[0][0][:-1], *[t for t in pieces[0][0][-1:] if t.text != ","]), span, True) if span else None
    for after in link.context.statements[statement.place + 1 : statement.place + 4]:
        together = after.formula is statement.formula
        if not together and not re.fullmatch(r"[\s,]*(for( all)?|where|on|if|with|when)?\s*", after.formula.before):
            break
        if span := _span(after.chain, name):
            return side, span, together
    return None


def _sums_to_one(claim: Claim, span: Span) -> bool:
    sums = (total(claim.sides[0].args[0], span.variable, lo, span.hi, True) for lo in (span.lo, span.lo + 1))
    return any(Claim(Step(e, ONE), (e, ONE), claim.meaning, claim.facts, []).holds() for e in sums)


def judge_density(link: Claimed) -> Verdict | None:
    """None if the link does not present a density."""
    chain, words = link.statement.chain, link.sentence
    head = link.context.first_reading(chain.sides[0])
    if (
        head is None
        or head.kind != "call"
        or head.args[0].args[0].text not in _LETTERS
        or "'" in head.text
        or any(s.text != "=" for s in chain.signs)
    ):
        return None
    event = re.fullmatch(r"(?:P|Pr)\w*\([A-Z]\w*=(\w+)(?:[|;].*)?\)", head.text)
    name = (
        event[1]
        if event
        else link.variables[0]
        if len(link.variables) == 1 and "^" not in head.text.split("|")[0]
        else None
    )
    if (
        name is None
        or link.k != len(chain.signs) - 1
        or not (event or _PRESENTED.search(words) or _HINTED.search(link.words))
        or _UNNORMALISED.search(words)
    ):
        return None
    try:
        found = _piece_and_range(link, name)
        if found is None or sum(
            abs(d.statement.place - link.statement.place) < 4 and d.statement.formula is link.statement.formula
            for d in link.context.nearest(head.text, link.statement)
        ):
            return None
        side, span, together = found
        claims = []
        for reading in readings(6):
            tree, doubts = link.context.tree(side, reading), list[str]()
            meaning = link.meaning(reading, (tree,), True, doubts)
            meaning.bound, meaning.under = {name: span.variable}, 1
            try:
                density = meaning(tree)
            except Unreadable:  # π(1 + x²) is no call, though a later reading may say what it is
                if any(p.kind == "head" and p.text == "pi" for p in subtrees(tree)):
                    continue
                raise
            if density == 0 or head.args[0].text + "(" in text_of(side).replace("\\", ""):
                return None
            counted = span.discrete or any(
                type(part) in (sp.factorial, sp.binomial) and span.variable in free(part)
                for part, _ in map(base_exponent, factors(density))
            )
            if counted != span.discrete or (event and not counted) or doubts or meaning.arrays is not None:
                return None
            area = total(density, *span)
            claims.append(Claim(Step(area, ONE), (area, ONE), meaning, link.facts, doubts))
            if claims[-1].holds():
                return unchecked(reason) if (reason := failure_in_range(claims[-1])) else HOLDS
    except FAULTS:
        return None
    if not claims:
        return None
    parts = factors(claims[0].sides[0].args[0])
    for s in free(claims[0].sides[0]):
        if s.name[0] in "cCkKZAN" and only_scales(s, parts) and s.name not in head.text:
            return unchecked(f"`{s}` may be the normalising constant")
        if any(other.name.startswith(f"{s}_") for other in free(claims[0].sides[0])):
            return unchecked(f"`{s}` may be the total of the letters like it")
    verdict = refuted(claims[0], claims)
    if verdict.values is None:
        return verdict
    area = float(verdict.values[0])
    if not span.discrete and span.lo.is_Integer and _sums_to_one(claims[0], span):
        return unchecked("it may be a mass function")
    if (
        area == float("inf")
        and not re.search("densit|pdf", words)
        or (not together and len(INFINITE & {span.lo, span.hi}) == 1 and abs(area - 0.5) < 1e-6)
    ):
        return unchecked("it may be improper, or one part of a density")
    return replace(
        verdict,
        reason=f"as a {'mass function it sums' if span.discrete else 'density it integrates'} to {area:.6g}, not to 1",
    )

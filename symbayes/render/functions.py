"""The look of functions, operators, named terms, relations and laws."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sympy as sp

from symbayes.algebra import nodes
from symbayes.algebra.build import INFINITE, ONE, add, free, node, size, sub, walk
from symbayes.algebra.facts import NONNEGATIVE, NONZERO, NULL, POSITIVE, Relation, branches, relations_of
from symbayes.algebra.matrices import Linear, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plain import sides
from symbayes.distributions.family import Distribution
from symbayes.render.boxes import (
    BIG,
    CROSS,
    GIVEN,
    MINUS,
    NEGATIVE,
    PLUS,
    SIGNS,
    THIN,
    Box,
    Branches,
    Fence,
    Fraction,
    Glyph,
    Row,
    Scripts,
    Table,
    joined,
    plain,
    row,
    text_width,
    word,
)
from symbayes.render.latex import escaped
from symbayes.render.notation import letter
from symbayes.steps.shown import At, Grid, Limit, Scientific, Slope, Term
from symbayes.steps.step import Law, Pair, Span

if TYPE_CHECKING:
    from symbayes.render.layout import Layout

_INVERSE = row(NEGATIVE, plain("1"))
_DOTS, _SEMICOLON, _PARTIAL = Glyph(r"\dots ", "…", 1.3), Glyph("; ", "; ", 0.45, "comma"), Glyph(r"\partial ", "∂")
# A function's letter, the argument that goes below it, and what goes above it.
_LETTERS: dict[Any, tuple[Box, int | None, Box | None]] = {
    sp.gamma: (letter("Gamma"), None, None), sp.uppergamma: (letter("Gamma"), None, None),
    sp.lowergamma: (letter("gamma"), None, None), sp.beta: (letter("B"), None, None),
    sp.zeta: (letter("zeta"), None, None), sp.besseli: (letter("I"), 0, None), sp.besselk: (letter("K"), 0, None),
    nodes.Phi: (letter("Phi"), None, None), nodes.PhiInverse: (letter("Phi"), None, _INVERSE),
    nodes.BetaI: (letter("I"), 0, None), nodes.BetaQuantile: (letter("I"), 0, _INVERSE),
    nodes.StudentCdf: (letter("T"), 1, None), nodes.StudentQuantile: (letter("T"), 1, _INVERSE),
    nodes.GammaQuantile: (letter("G"), 1, _INVERSE), nodes.HyperU: (letter("U"), None, None),
    sp.erfinv: (word("erf"), None, _INVERSE), sp.appellf1: (Scripts(letter("F"), plain("1")), None, None),
}  # fmt: skip
_WORDS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "Max": "max", "Min": "min", "sign": "sgn"}
_FENCES = {sp.Abs: "||", sp.floor: "⌊⌋", sp.ceiling: "⌈⌉"}
_OPERATORS = {sp.Sum: "sum", sp.Product: "product", sp.Integral: "integral"}
_RELATIONS = {POSITIVE: "><", NONNEGATIVE: "≥≤", NULL: "==", NONZERO: "≠≠"}
# What a reader may not know, said once before it is first used.
_A, _B, _Z = sp.symbols("a b z")
_PHI = node(nodes.Phi, _Z), "the standard normal distribution function"
_BETA = node(nodes.BetaI, _Z, _A, _B), "the regularised incomplete Beta function"
_STUDENT = node(nodes.StudentCdf, _Z, sp.Symbol("nu")), "Student's distribution function"
GLOSSARY: dict[Any, tuple[Expr, str]] = {
    **dict.fromkeys((nodes.Phi, nodes.PhiInverse), _PHI),
    **dict.fromkeys((nodes.BetaI, nodes.BetaQuantile), _BETA),
    **dict.fromkeys((nodes.StudentCdf, nodes.StudentQuantile), _STUDENT),
    **{
        e.func: (e, meaning)
        for e, meaning in (
            (node(nodes.GammaQuantile, _Z, _A), "the quantile function of the gamma distribution with rate 1"),
            (node(sp.lowergamma, _A, _Z), "the lower incomplete gamma function"),
            (node(sp.uppergamma, _A, _Z), "the upper incomplete gamma function"),
            (node(sp.besseli, _A, _Z), "the modified Bessel function of the first kind"),
            (node(sp.besselk, _A, _Z), "the modified Bessel function of the second kind"),
            (node(sp.polygamma, sp.S.Zero, _Z), "the digamma function"),
            (node(sp.zeta, _Z, _A), "the Hurwitz zeta function"),
            (node(nodes.HyperU, _A, _B, _Z), "Tricomi's confluent hypergeometric function"),
        )
    },
}


def lay_out(layout: Layout, e: Expr) -> Box:
    kind, args = type(e), e.args
    if isinstance(e, Term):
        return _term(layout, e)
    if kind is sp.exp:
        exponent = layout.small(args[0])
        simple = size(args[0]) < 7 and not any(
            p.is_Function or isinstance(p, (*nodes.BINDERS, Linear)) or (p.is_Pow and p.args[0].is_Add)
            for p in walk(args[0])
        )
        if args[0] is ONE or (simple and sum(p.is_Pow for p in walk(args[0])) < 2):
            return letter("e") if args[0] is ONE else Scripts(layout.notation.head("e"), None, exponent)
        return row(word("exp"), Fence(layout(args[0])))
    if kind in (sp.log, sp.sin, sp.cos, sp.tan) and (
        (args[0].is_Atom and not (args[0].is_Rational and args[0].q > 1))
        or type(args[0]) in (sp.gamma, sp.beta, sp.binomial)
        or isinstance(args[0], Term)
    ):
        return row(word(kind.__name__), Glyph(" ", " ", 0.17), layout(args[0]))
    if kind is sp.factorial:
        return row(layout(args[0]) if args[0].is_Atom else Fence(layout(args[0])), plain("!"))
    if kind is sp.binomial:
        return Table(tuple((layout.small(a),) for a in args), choose=True)
    if kind is Scientific:
        return row(layout(args[0]), CROSS, Scripts(plain("10"), None, layout(args[1])))
    if kind is Grid:
        return Table(tuple(tuple(map(layout, cells)) for cells in args))
    if kind in _FENCES:
        return Fence(layout(args[0]), *_FENCES[kind])
    if kind is nodes.Indicator:
        return row(Glyph(r"\mathbf{1}", "𝟙", 0.58), Fence(relation(layout, Relation(args[0], NONNEGATIVE)), "{", "}"))
    if kind is nodes.Holds:
        return row(Glyph(r"\mathbf{1}", "𝟙", 0.58), Fence(value(layout, tuple(relations_of(e))), "{", "}"))
    if kind is nodes.Cases:
        when = [
            row(value(layout, "if "), value(layout, tuple(r))) if r else value(layout, "otherwise")
            for _, r in branches(e)
        ]
        return Branches(tuple(zip((layout(found) for found, _ in branches(e)), when)))
    if kind is nodes.Stretch:
        ends = ("(" if args[0] in INFINITE else "[", ")" if args[1] in INFINITE else "]")
        return row(value(layout, "any point of "), Fence(joined(map(layout, args)), *ends))
    if kind is nodes.Hyper:
        p, q = int(args[0]), len(args) - 2 - int(args[0])
        groups = [
            joined(map(layout.small, group)) if group else Glyph(r"\,", "")
            for group in (args[1 : p + 1], args[p + 1 : -1], args[-1:])
        ]
        return row(
            Scripts(Glyph("{}", "", 0), plain(str(p))),
            Scripts(letter("F"), plain(str(q))),
            Fence(joined(groups, _SEMICOLON)),
        )
    if kind is sp.polygamma:
        above = (
            None
            if args[0] == 0
            else row(*[Glyph(r"\prime ", "′", 0.3)] * int(args[0]))
            if args[0] < 3
            else Fence(layout(args[0]))
        )
        return row(Scripts(letter("psi"), None, above) if above else letter("psi"), Fence(layout(args[1])))
    if kind in _LETTERS:
        name, below, above = _LETTERS[kind]
        head = (
            name
            if below is None and not above
            else Scripts(name, None if below is None else layout.small(args[below]), above)
        )
        return row(
            head,
            Fence(
                joined(
                    (layout.small if kind in (sp.gamma, sp.beta) else layout)(a)
                    for k, a in enumerate(args)
                    if k != below
                )
            ),
        )
    if isinstance(e, (*nodes.BINDERS, Slope)):
        return _operator(layout, e)
    return row(word(_WORDS.get(kind.__name__, kind.__name__)), Fence(joined(map(layout, args))))


def _operand(layout: Layout, e: Expr) -> Box:
    box = layout(e)
    return (
        Fence(box)
        if isinstance(box, Row) and (box.items[0] is NEGATIVE or PLUS in box.items or MINUS in box.items)
        else box
    )


def _operator(layout: Layout, e: Expr) -> Box:
    kind, body = type(e), e.args[0]
    if kind is Slope:
        by = [e.args[1:]]
        while type(body) is Slope:
            by, body = [body.args[1:], *by], body.args[0]
        count = sum(k for _, k in by)
        below = [
            row(
                _PARTIAL,
                layout(t)
                if k == 1
                else layout._power(t, k)
                if "^" not in t.name
                else Scripts(Fence(layout(t)), None, layout(k)),
            )
            for t, k in by
        ]
        top = _PARTIAL if count == 1 else Scripts(_PARTIAL, None, layout(count))
        if isinstance(body, Term):
            return Fraction(
                row(top, layout.notation.head(body.label.head) if not body.label.below else _head(layout, body)),
                joined(below, THIN),
            )
        return row(Fraction(top, joined(below, THIN)), Fence(layout(body), "[", "]"))
    t, *limits = e.args[1]
    if kind is At:
        values = [row(layout(t), plain("="), layout.small(limits[0]))]
        while type(body) is At:
            values, body = (
                [row(layout(body.args[1][0]), plain("="), layout.small(body.args[1][1])), *values],
                body.args[0],
            )
        return Scripts(Fence(layout(body), ".", "|"), joined(values))
    if kind is Limit:
        return row(
            Scripts(word("lim"), row(layout(t), SIGNS["→"], layout.small(limits[0]))), THIN, _operand(layout, body)
        )
    if kind is nodes.Quantile:
        return row(Scripts(letter("F"), None, _INVERSE), Fence(layout(e.args[2])))
    if kind not in _OPERATORS:
        return row(Scripts(word("max" if kind is nodes.SampleMax else "min"), layout(t)), THIN, _operand(layout, body))
    lo, hi = map(layout.small, limits)
    if kind is sp.Integral:
        return row(
            BIG["integral"] if shape(t) else Scripts(BIG["integral"], lo, hi),
            Glyph(" ", " ", 0),
            None if body is ONE else _operand(layout, body),
            Glyph(r"\, d", " d", 0.7),
            layout(t),
        )
    return row(
        Scripts(BIG[_OPERATORS[kind]], row(layout(t), plain("="), lo), hi), Glyph(" ", " ", 0), _operand(layout, body)
    )


def _head(layout: Layout, e: Term) -> Box:
    label = e.label
    head = word(label.head) if label.head in ("E", "Var", "det", "KL", "tr") else layout.notation.head(label.head)
    below = (
        None
        if label.below is None
        else layout.small(label.below)
        if isinstance(label.below, sp.Basic)
        else letter(str(label.below), upright=True)
    )
    primes = row(*[Glyph(r"\prime ", "′", 0.3)] * label.primes) if label.primes else None
    return Scripts(head, below, primes) if below or primes else head


def _term(layout: Layout, e: Term) -> Box:
    label = e.label
    if label.head == "with figures":
        layout.figures = dict(label.given)
        box, layout.figures = layout(label.args[0]), {}
        return box
    if not label.args:
        return _head(layout, e)
    inside = joined(value(layout, a) for a in label.args)
    if label.given:
        inside = row(inside, GIVEN, joined(value(layout, g) for g in label.given))
    return row(_head(layout, e), Fence(inside, *("[]" if label.head == "E" else "()")))


def _sides(layout: Layout, r: Relation) -> tuple[Expr, str, Expr]:
    """The side that the reader is asking about comes first."""
    left, right = sides(r)

    def weight(e: Expr) -> tuple[int, bool]:
        return layout.rank(e), bool(free(e))

    return (
        (right, _RELATIONS[r.sign][1], left) if weight(right) > weight(left) else (left, _RELATIONS[r.sign][0], right)
    )


def relation(layout: Layout, r: Relation) -> Box:
    left, sign, right = _sides(layout, r)
    return row(layout(left), SIGNS[sign], layout(right))


def relations(layout: Layout, given: list[Relation]) -> list[Box]:
    """Two bounds on one quantity are written as one chain."""
    found, rest = [], [_sides(layout, r) for r in dict.fromkeys(given)]
    while rest:
        left, sign, right = first = rest.pop(0)
        other = next(
            (r for r in rest if r[0] == left and (r[1] in "<≤") != (sign in "<≤") and {r[1], sign} <= set("<≤>≥")), None
        )
        if other is None:
            found.append(row(layout(left), SIGNS[sign], layout(right)))
            continue
        rest.remove(other)
        low, high = (first, other) if sign in ">≥" else (other, first)
        found.append(
            row(layout(low[2]), SIGNS["<" if low[1] == ">" else "≤"], layout(left), SIGNS[high[1]], layout(high[2]))
        )
    return found


def span(layout: Layout, s: Span) -> Box:
    t = layout(s.variable)
    if s.discrete and s.lo not in INFINITE:
        count = sub(s.hi, s.lo) if s.hi not in INFINITE else s.hi
        if count.is_Integer and count < 4:
            values = [layout.small(add(s.lo, sp.Integer(k))) for k in range(count + 1)]
        else:
            values = [layout.small(s.lo), *([layout.small(add(s.lo, ONE))] if s.hi in INFINITE else []), _DOTS]
            values += [] if s.hi in INFINITE else [layout.small(s.hi)]
        return row(t, SIGNS["="], joined(values))
    if (s.lo in INFINITE) != (s.hi in INFINITE):
        return row(t, SIGNS[">" if s.hi in INFINITE else "<"], layout.small(s.lo if s.hi in INFINITE else s.hi))
    return row(layout.small(s.lo), SIGNS["<"], t, SIGNS["<"], layout.small(s.hi))


def distribution(layout: Layout, d: Distribution) -> Box:
    """N(mean, variance), as nearly every book has it; elsewhere a parameter on which books differ is named."""
    name = d.family.name
    if name in ("Normal", "MultivariateNormal"):
        letters = d.letters()
        return row(
            Glyph(r"\mathcal{N}", "N", 0.97),
            Fence(joined([layout(letters["mean"]), layout(letters["var" if name == "Normal" else "cov"])])),
        )
    if name == "MultivariateT":
        df, *rest = (layout(e) for _, e in d.parameters)
        return row(Scripts(Glyph("t", "t", 0.36), df), Fence(joined(rest)))
    cells = []
    for (key, e), (_, named, _) in zip(d.parameters, d.family.slots):
        cells.append(row(Glyph(rf"\text{{{key} }}", key + " ", text_width(key + " ")) if named else None, layout(e)))
    return row(word(name), Fence(joined(cells)))


def law_sides(layout: Layout, law: Law) -> tuple[Box, Box]:
    given = row(GIVEN, joined(value(layout, g) for g in law.given)) if law.given else None
    return row(layout(law.variable), given), distribution(layout, law.distribution)


def value(layout: Layout, x: Any) -> Box:
    """Anything that may stand in a sentence as mathematics."""
    if isinstance(x, Relation):
        return relation(layout, x)
    if isinstance(x, Span):
        return span(layout, x)
    if isinstance(x, Law):
        left, right = law_sides(layout, x)
        return row(left, SIGNS["∼"], right)
    if isinstance(x, Distribution):
        return distribution(layout, x)
    if isinstance(x, Pair):
        return row(
            *[
                side if isinstance(side, Glyph) or side is None else value(layout, side)
                for side in (x.left, SIGNS[x.sign], x.right)
            ]
        )
    if isinstance(x, str):
        return Glyph(rf"\text{{{escaped(x)}}}", x, text_width(x))
    if isinstance(x, tuple):
        return joined(relations(layout, list(x)) if isinstance(x[0], Relation) else [value(layout, part) for part in x])
    return layout(x)

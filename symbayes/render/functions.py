"""The look of functions, operators, named terms, relations and laws."""

from __future__ import annotations

from typing import Any, TypeGuard

import sympy as sp

from symbayes.algebra import nodes
from symbayes.algebra.build import add, div, mul, neg, sub
from symbayes.algebra.constants import INFINITE, ONE
from symbayes.algebra.conversion import sides
from symbayes.algebra.matrices import Det, Linear, Monomial, MultiBeta, MultiGamma, is_entry, shape
from symbayes.algebra.nodes import Expr, Squared
from symbayes.algebra.pieces import masked, solved_for
from symbayes.algebra.relations import NONNEGATIVE, NONZERO, NULL, POSITIVE, Relation, branches, relations_of
from symbayes.algebra.trees import base_exponent, depends, factors, free, node, size, walk
from symbayes.distributions.family import Distribution
from symbayes.render import matrices
from symbayes.render.boxes import Box, Branches, Fence, Fraction, Glyph, Row, Scripts, Table, text_width
from symbayes.render.glyphs import (
    BESIDE,
    BIG,
    BOLD_ONE,
    CROSS,
    DOTS,
    GIVEN,
    NEGATIVE,
    PLUS,
    PRIME,
    SIGNS,
    SPACE,
    THIN,
    joined,
    literal,
    row,
    scripted,
    word,
)
from symbayes.render.latex import escaped
from symbayes.render.notation import from_name, letter
from symbayes.render.pen import Pen, is_sum
from symbayes.render.products import raised
from symbayes.steps.display import At, Filled, Grid, Letter, Limit, Role, Scientific, Seen, Slope, Term
from symbayes.steps.step import Law, Pair, Span

_INVERSE = row(NEGATIVE, literal("1"))
_SEMICOLON, _PARTIAL = Glyph("; ", "; ", 0.45, "comma"), Glyph(r"\partial ", "∂")
# A function's letter, the argument that goes below it, and what goes above it.
_LETTERS: dict[Any, tuple[Box, int | None, Box | None]] = {
    sp.gamma: (letter("Gamma"), None, None), sp.uppergamma: (letter("Gamma"), None, None),
    sp.lowergamma: (letter("gamma"), None, None), sp.beta: (letter("B"), None, None),
    sp.zeta: (letter("zeta"), None, None), sp.besseli: (letter("I"), 0, None), sp.besselk: (letter("K"), 0, None),
    nodes.Phi: (letter("Phi"), None, None), nodes.PhiInverse: (letter("Phi"), None, _INVERSE),
    nodes.BetaI: (letter("I"), 0, None), nodes.BetaQuantile: (letter("I"), 0, _INVERSE),
    nodes.StudentCdf: (letter("T"), 1, None), nodes.StudentQuantile: (letter("T"), 1, _INVERSE),
    nodes.GammaQuantile: (letter("G"), 1, _INVERSE), nodes.HyperU: (letter("U"), None, None),
    sp.erfinv: (word("erf"), None, _INVERSE), sp.appellf1: (Scripts(letter("F"), literal("1")), None, None),
}  # fmt: skip
_WORDS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "Max": "max", "Min": "min", "sign": "sgn"}
_UPRIGHT = ("E", "Var", "Cov", "Corr", "Skew", "Bias", "MSE", "AIC", "BIC", "det", "KL", "tr", "median", "quantile")
_FENCES = {sp.Abs: "||", sp.floor: "⌊⌋", sp.ceiling: "⌈⌉"}
_OPERATORS = {sp.Sum: "sum", sp.Product: "product", sp.Integral: "integral"}
_RELATIONS = {POSITIVE: "><", NONNEGATIVE: "≥≤", NULL: "==", NONZERO: "≠≠"}
# What a reader may not know, said once before it is first used.
_A, _B, _Z = map(Letter, "abz")
_PHI = node(nodes.Phi, _Z), "the standard normal distribution function"
_BETA = node(nodes.BetaI, _Z, _A, _B), "the regularised incomplete Beta function"
_STUDENT = node(nodes.StudentCdf, _Z, Letter("nu")), "Student's distribution function"
GLOSSARY: dict[Any, tuple[Expr, str]] = {
    **dict.fromkeys((nodes.Phi, nodes.PhiInverse), _PHI),
    **dict.fromkeys((nodes.BetaI, nodes.BetaQuantile), _BETA),
    **dict.fromkeys((nodes.StudentCdf, nodes.StudentQuantile), _STUDENT),
    **{
        e.func: (e, meaning)
        for e, meaning in (
            (
                node(nodes.GammaQuantile, _Z, _A),
                "the quantile function of the gamma distribution with that shape and rate 1",
            ),
            (node(sp.lowergamma, _A, _Z), "the lower incomplete gamma function"),
            (node(sp.uppergamma, _A, _Z), "the upper incomplete gamma function"),
            (node(sp.besseli, _A, _Z), "the modified Bessel function of the first kind"),
            (node(sp.besselk, _A, _Z), "the modified Bessel function of the second kind"),
            (node(sp.polygamma, sp.S.Zero, _Z), "the digamma function"),
            (node(MultiBeta, _A), "the multivariate Beta function"),
            (node(MultiGamma, _A, Letter("d")), "the multivariate gamma function"),
            (node(sp.zeta, _Z, _A), "the Hurwitz zeta function"),
            (node(nodes.HyperU, _A, _B, _Z), "Tricomi's confluent hypergeometric function"),
        )
    },
}


def function_box(pen: Pen, e: Expr) -> Box:
    kind, args = type(e), e.args
    if isinstance(e, Term):
        return _term(pen, e)
    if kind is Seen:
        return pen(e.label)
    if kind is Filled:
        was, pen.figures = pen.figures, dict(e.label)
        box, pen.figures = pen(e.value), was
        return box
    if kind is sp.exp:
        exponent = pen.small(args[0])
        simple = size(args[0]) < 7 and not any(
            p.is_Function
            or isinstance(pen.shown_as.get(p, p), (*nodes.BINDERS, Linear, Term))
            or (p.is_Pow and p.args[0].is_Add)
            for p in walk(args[0])
        )
        base = pen.notation.head("e")
        if simple and sum(p.is_Pow for p in walk(args[0])) < 2 and base not in pen.notation.taken:
            return base if args[0] is ONE else Scripts(base, None, exponent)
        return row(word("exp"), Fence(pen(args[0])))
    if kind is sp.log and type(args[0]) is Monomial:
        return matrices.log_of_powers(pen, args[0])
    if kind in (sp.log, sp.sin, sp.cos, sp.tan) and (
        ((args[0].is_Atom or is_entry(args[0])) and not (args[0].is_Rational and args[0].q > 1))
        or type(args[0]) in (sp.gamma, sp.beta, sp.binomial, sp.Abs, Det)
        or isinstance(args[0], Term)
    ):
        return row(word(kind.__name__), Glyph(" ", " ", 0.17), pen(args[0]))
    if kind is sp.factorial:
        return row(pen(args[0]) if args[0].is_Atom else Fence(pen(args[0])), literal("!"))
    if kind is sp.binomial:
        return Table(tuple((pen.small(a),) for a in args), choose=True)
    if kind is nodes.Average:
        return row(pen.fraction(literal("1"), pen(args[1])), THIN, pen(args[0]))
    if kind is nodes.With:
        return pen(args[0])
    if kind is nodes.Order:
        return scripted(pen(args[0]), Fence(pen.small(args[1])))
    if kind is Scientific:
        return row(pen(args[0]), CROSS, Scripts(literal("10"), None, pen(args[1])))
    if kind is Grid:
        return Table(tuple(tuple(map(pen, cells)) for cells in args))
    if kind in _FENCES:
        return Fence(pen(args[0]), *_FENCES[kind])
    if kind is nodes.Indicator and type(neg(args[0])) is sp.Abs:
        return row(BOLD_ONE, Fence(relation(pen, Relation(neg(args[0]).args[0], NULL)), "{", "}"))
    if kind is nodes.Indicator:
        return row(BOLD_ONE, Fence(relation(pen, Relation(args[0], NONNEGATIVE)), "{", "}"))
    if kind is nodes.Holds:
        return row(BOLD_ONE, Fence(value(pen, tuple(relations_of(e))), "{", "}"))
    if kind is nodes.Cases:
        when = [row(value(pen, "if "), value(pen, tuple(r))) if r else value(pen, "otherwise") for _, r in branches(e)]
        return Branches(tuple(zip((pen(found) for found, _ in branches(e)), when)))
    if kind is nodes.Stretch:
        ends = ("(" if args[0] in INFINITE else "[", ")" if args[1] in INFINITE else "]")
        return row(value(pen, "any point of "), Fence(joined(map(pen, args)), *ends))
    if kind is nodes.Hyper:
        p, q = int(args[0]), len(args) - 2 - int(args[0])
        groups = [
            joined(map(pen.small, group)) if group else Glyph(r"\,", "")
            for group in (args[1 : p + 1], args[p + 1 : -1], args[-1:])
        ]
        name = row(Scripts(Glyph("{}", "", 0), literal(str(p))), Scripts(letter("F"), literal(str(q))))
        return row(name, Fence(joined(groups, _SEMICOLON)))
    if kind is sp.polygamma:
        above = Fence(pen(args[0])) if args[0] > 2 else row(*[PRIME] * int(args[0])) if args[0] else None
        return row(Scripts(letter("psi"), None, above) if above else letter("psi"), Fence(pen(args[1])))
    if kind in _LETTERS:
        name, below, above = _LETTERS[kind]
        name = pen.notation.function(name)
        under = None if below is None else pen.small(args[below])
        head, inner = (
            Scripts(name, under, above) if under or above else name,
            pen.small if kind in (sp.gamma, sp.beta) else pen,
        )
        return row(head, Fence(joined(inner(a) for k, a in enumerate(args) if k != below)))
    if isinstance(e, (*nodes.BINDERS, Slope)):
        with pen.as_values([e.args[1][0]] if kind in (sp.Sum, sp.Integral) else []):
            return _operator(pen, e)
    return row(word(_WORDS.get(kind.__name__, kind.__name__)), Fence(joined(map(pen, args))))


def _operand(pen: Pen, e: Expr) -> Box:
    box = pen(e)
    return Fence(box) if is_sum(box) or (isinstance(box, Row) and box.items[0] is NEGATIVE) else box


def _operator(pen: Pen, e: Expr) -> Box:
    kind, body = type(e), e.args[0]
    if kind is Slope:
        by = [e.args[1:]]
        while type(body) is Slope:
            by, body = [body.args[1:], *by], body.args[0]
        count = sum(k for _, k in by)
        boxes = [
            Scripts(Fence(pen(t)), None, pen(k)) if k > 1 and isinstance(t, Squared) else raised(pen, t, k)
            for t, k in by
        ]
        is_ordinary = isinstance(body, Term) and not body.label.args
        d = pen.notation.function(letter("d")) if is_ordinary else _PARTIAL
        below = [row(d, BESIDE if is_ordinary else None, box) for box in boxes]
        top = d if count == 1 else Scripts(d, None, pen(count))
        if isinstance(body, Term):
            return Fraction(
                row(top, pen.notation.head(body.label.head) if not body.label.below else _head(pen, body)),
                joined(below, THIN),
            )
        return row(Fraction(top, joined(below, THIN)), Fence(pen(body), "[", "]"))
    t, *limits = e.args[1]
    if kind is At:
        values = [row(pen(t), literal("="), pen.small(limits[0]))]
        while type(body) is At:
            values, body = (
                [row(pen(body.args[1][0]), literal("="), pen.small(body.args[1][1])), *values],
                body.args[0],
            )
        return Scripts(Fence(pen(body), ".", "|"), joined(values))
    if kind is Limit:
        return row(Scripts(word("lim"), row(pen(t), SIGNS["→"], pen.small(limits[0]))), THIN, _operand(pen, body))
    if kind is nodes.Quantile:
        return row(Scripts(letter("F"), None, _INVERSE), Fence(pen(e.args[2])))
    if kind not in _OPERATORS:
        return row(Scripts(word("max" if kind is nodes.SampleMax else "min"), pen(t)), THIN, _operand(pen, body))
    lo, hi = map(pen.small, limits)
    if kind is sp.Integral:
        sign, integrand = BIG["integral"], None if body is ONE else _operand(pen, body)
        d = Glyph(r"\, \mathrm{d}" if letter("d") in pen.notation.taken else r"\, d", " d", 0.7)
        return row(sign if shape(t) else Scripts(sign, lo, hi), SPACE, integrand, d, pen(t))
    mask, body = _mask_of(kind, body, t)
    if not mask:
        return row(Scripts(BIG[_OPERATORS[kind]], row(pen(t), literal("="), lo), hi), SPACE, _operand(pen, body))
    such = row(pen(t), Glyph(r"\colon ", ": ", 0.4), joined(relation(pen, r, t) for r in mask))
    plain = len(mask) == 1 and all(s.is_Symbol for s in free(mask[0].expr)) and solved_for(mask[0], t) is not None
    return row(Scripts(BIG[_OPERATORS[kind]], relation(pen, mask[0], t) if plain else such), SPACE, _operand(pen, body))


def _mask_of(kind: type, body: Expr, t: Expr) -> tuple[list[Relation], Expr]:
    """The conditions on its index that go below a sum or a product, and the rest. A count keeps its indicator."""
    if kind is sp.Product:
        inner, switch = base_exponent(body)
    else:
        switch = next((f for f in factors(body) if type(f) is nodes.Holds), ONE)
        inner = div(body, switch)
    if type(switch) is not nodes.Holds or t not in free(switch):
        return [], body
    counted = [r for r in relations_of(switch) if inner is ONE and r.sign != NONZERO]
    return [r for r in relations_of(switch) if r not in counted], mul(inner, masked(counted))


def _head(pen: Pen, e: Term) -> Box:
    label = e.label
    head = word(label.head) if label.head in _UPRIGHT else pen.notation.head(label.head)
    mark = label.below
    if mark is None and is_density(e) and len(label.args) == 1 and isinstance(t := label.args[0], sp.Expr):
        mark = t if pen.as_variable(t) != pen.small(t) and not t.is_Indexed else None
    below = (
        None
        if mark is None
        else pen.as_variable(mark)
        if isinstance(mark, sp.Basic)
        else letter(str(mark), upright=True)
    )
    if is_density(e) and len(label.args) == 1 and below == value(pen, label.args[0]):
        below = None  # the argument says it
    primes = row(*[PRIME] * label.primes) if label.primes else None
    return Scripts(head, below, primes) if below or primes else head


def is_density(e: object) -> TypeGuard[Term]:
    return isinstance(e, Term) and isinstance(e.label.head, Role)


def _term(pen: Pen, e: Term) -> Box:
    label = e.label
    if not label.args:
        return _head(pen, e)
    inside = joined(value(pen, a) for a in label.args)
    if label.given:
        with pen.as_variables(not all(isinstance(g, sp.Expr) for g in label.given)):
            inside = row(inside, GIVEN, joined(value(pen, g) for g in label.given))
    return row(_head(pen, e), Fence(inside, *("[]" if label.head == "E" else "()")))


def _sides(pen: Pen, r: Relation, index: Expr | None = None) -> tuple[Expr, str, Expr]:
    """The side that the reader is asking about comes first, or the one that holds a sum's own index."""
    left, right = sides(r)

    def weight(e: Expr) -> tuple[bool, float, bool, bool]:
        return (
            index in free(e),
            max(pen.rank(e), 3.5 * depends(e, pen.asked)),
            bool(free(e)),
            r.sign == NULL and e.is_Indexed,
        )

    return (
        (right, _RELATIONS[r.sign][1], left) if weight(right) > weight(left) else (left, _RELATIONS[r.sign][0], right)
    )


def relation(pen: Pen, r: Relation, index: Expr | None = None) -> Box:
    if (
        r.sign == NONZERO and r.expr.is_Add and all(type(e) is sp.Abs for e in r.expr.args)
    ):  # two lists of indices differ
        pairs = [_sides(pen, Relation(e.args[0], NONZERO), index)[::2] for e in r.expr.args]
        ordered = [sorted(pair, key=lambda e: "'" not in str(e)) for pair in pairs]
        return joined((Fence(joined(map(pen, side))) for side in zip(*ordered)), SIGNS["≠"])
    left, sign, right = _sides(pen, r, index)
    return row(pen(left), SIGNS[sign], pen(right))


def relations(pen: Pen, given: list[Relation]) -> list[Box]:
    """Two bounds on one quantity are written as one chain, and one bound on several letters is written once."""
    found, rest = [], [_sides(pen, r) for r in dict.fromkeys(given)]
    while rest:
        left, sign, right = first = rest.pop(0)
        other = next(
            (r for r in rest if r[0] == left and (r[1] in "<≤") != (sign in "<≤") and {r[1], sign} <= set("<≤>≥")), None
        )
        if other is None:
            lone = [r for r in rest if sum(s[0] == r[0] for s in rest) == 1 and r[0].is_Symbol and r[0] != left]
            alike = [r for r in lone if r[1:] == (sign, right) and left.is_Symbol and right.is_Number]
            rest = [r for r in rest if r not in alike]
            found.append(row(joined(pen(r[0]) for r in (first, *alike)), SIGNS[sign], pen(right)))
            continue
        rest.remove(other)
        low, high = (first, other) if sign in ">≥" else (other, first)
        found.append(row(pen(low[2]), SIGNS["<" if low[1] == ">" else "≤"], pen(left), SIGNS[high[1]], pen(high[2])))
    return found


def span(pen: Pen, s: Span) -> Box:
    t = pen(s.variable)
    if s.discrete and s.lo not in INFINITE:
        count = sub(s.hi, s.lo) if s.hi not in INFINITE else s.hi
        if count.is_Integer and count < 4:
            values = [pen.small(add(s.lo, sp.Integer(k))) for k in range(count + 1)]
        else:
            values = [pen.small(s.lo), *([pen.small(add(s.lo, ONE))] if s.hi in INFINITE else []), DOTS]
            values += [] if s.hi in INFINITE else [pen.small(s.hi)]
        return row(t, SIGNS["="], joined(values))
    if (s.lo in INFINITE) != (s.hi in INFINITE):
        end, signs = (s.lo, ">≥") if s.hi in INFINITE else (s.hi, "<≤")
        return row(t, SIGNS[signs[end in s.atoms]], pen.small(end))
    return row(pen.small(s.lo), SIGNS["<≤"[s.lo in s.atoms]], t, SIGNS["<≤"[s.hi in s.atoms]], pen.small(s.hi))


def distribution(pen: Pen, d: Distribution) -> Box:
    """N(mean, variance), as nearly every book has it; elsewhere a parameter on which books differ is named."""
    chosen = pen.notation.chosen(d.name)
    chosen = word(pen.notation.renamed[d.name]) if d.name in pen.notation.renamed else chosen
    if d.family.notation:
        head, *letters = d.family.notation.split()
        head, _, below = head.partition("_")
        box = Glyph(rf"\mathcal{{{head}}}", head, 0.97 * len(head)) if head.isupper() else from_name(head)
        name = chosen or (word(head) if len(head) > 2 and head.isupper() else box)
        if chosen and below:
            return row(chosen, Fence(joined(pen(d[key]) for key in (below, *letters))))
        name = scripted(name, pen.small(d[below])) if below else name
        return row(name, Fence(joined(pen(d[key]) for key in letters)) if letters else None)
    cells = [distribution(pen, part) for part in d.parts]
    if d.parts and not d.family.slots:
        return joined((row(_operand(pen, w), THIN, cell) for (_, w), cell in zip(d.parameters, cells)), PLUS)
    for (key, e), (_, named, _) in zip(d.parameters, d.family.slots):
        if d.parts and e in INFINITE:
            continue
        named = named and not (chosen and (d.name, key) in pen.conventions)  # the author's name goes with a convention
        cells.append(row(Glyph(rf"\text{{{key} }}", key + " ", text_width(key + " ")) if named else None, pen(e)))
    return row(
        chosen or word(d.name), cells[0] if len(cells) == 1 and isinstance(cells[0], Fence) else Fence(joined(cells))
    )


def law_sides(pen: Pen, law: Law) -> tuple[Box, Box]:
    given = row(GIVEN, joined(value(pen, g) for g in law.given)) if law.given else None
    return row(pen(law.variable), given), distribution(pen, law.distribution)


def value(pen: Pen, x: object) -> Box:
    """Anything that may stand in a sentence as mathematics."""
    if isinstance(x, Relation):
        return relation(pen, x)
    if isinstance(x, Span):
        return span(pen, x)
    if isinstance(x, Law):
        left, right = law_sides(pen, x)
        return row(left, SIGNS["∼"], right)
    if isinstance(x, Distribution):
        return distribution(pen, x)
    if isinstance(x, Pair):
        before, after = (None if side is None else value(pen, side) for side in (x.left, x.right))
        return row(before, SIGNS[x.sign], after)
    if isinstance(x, str):
        return Glyph(rf"\text{{{escaped(x)}}}", x, text_width(x))
    if isinstance(x, tuple):
        return joined(relations(pen, list(x)) if isinstance(x[0], Relation) else [value(pen, part) for part in x])
    return pen(x)

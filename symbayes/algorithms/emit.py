"""From a formula with indices to NumPy. A sum under a mask is a `bincount`, and any other a product of matrices."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from functools import partial

import sympy as sp

from symbayes.algebra.build import add, div, log, mul, neg, sub
from symbayes.algebra.constants import HALF, INFINITE, ONE, ZERO
from symbayes.algebra.matrices import Det, Dot, MultiGamma, columns, shape, split_term
from symbayes.algebra.nodes import Expr, Holds, Name, Phi, PhiInverse, SampleMax
from symbayes.algebra.pieces import Piece, label_in, piece_of, solved_for
from symbayes.algebra.plates import Plate
from symbayes.algebra.relations import (
    NONNEGATIVE,
    NONZERO,
    NULL,
    POSITIVE,
    Relation,
    branches,
    holds,
    less,
    relations_of,
)
from symbayes.algebra.trees import base_exponent, coefficient, factors, free, free_in, looks_negative, node, terms
from symbayes.algorithms.arrays import (
    ATOM,
    POWER,
    PRODUCT,
    SIGNED,
    SUM,
    Axis,
    Code,
    all_axes,
    called,
    combined,
    contracted,
    entrywise,
    joined,
    shape_code,
)
from symbayes.algorithms.indexing import Place, Scope, flat_at
from symbayes.algorithms.linear import MatrixWriter
from symbayes.errors import NoClosedForm
from symbayes.probability.network import NEVER
from symbayes.render.terminal import words
from symbayes.steps.step import say

FAR = "1e100"  # for an infinite end, which may be multiplied by a density of 0
FUNCTIONS: dict[type, str] = {
    **{getattr(sp, name): f"np.{name}" for name in "exp sin cos tan sinh cosh tanh sign floor".split()},
    **{getattr(sp, f"a{name}"): f"np.arc{name}" for name in "sin cos tan tan2 sinh tanh".split()},
    **{getattr(sp, name): f"special.{name}" for name in "erf erfc erfinv zeta gamma beta factorial".split()},
    sp.Abs: "np.abs", sp.ceiling: "np.ceil", sp.besseli: "special.iv", sp.besselk: "special.kv", Phi: "special.ndtr",
    PhiInverse: "special.ndtri", sp.binomial: "special.binom",
}  # fmt: skip
LOGARITHMS: dict[type, str] = {
    sp.gamma: "special.gammaln", sp.beta: "special.betaln", Phi: "special.log_ndtr", MultiGamma: "special.multigammaln",
}  # fmt: skip
COMPARISONS = {POSITIVE: ">", NONNEGATIVE: ">=", NULL: "==", NONZERO: "!="}


class Emitter(MatrixWriter):
    """Each kind of node has a method, or else is a function of the table. A subclass says where each name is stored."""

    shields_logs = False  # a probability may be exactly 0

    def kept(self, e: Expr, code: Code) -> Code:
        """A chance to compute this once."""
        return code

    def code(self, e: Expr, scope: Scope) -> Code:
        if e.is_Number or e.is_NumberSymbol:
            return _number(e)
        if e.is_Add or self._shift(e, scope) is not ZERO:
            return combined("+-", self._signed(e, scope))
        if e.is_Symbol or e.is_Indexed or isinstance(e, Name):
            return self._leaf(e, scope)
        if method := getattr(self, "_" + type(e).__name__.lower(), None):
            return self.kept(e, method(e, scope))
        if type(e) not in FUNCTIONS:
            raise NoClosedForm(words(say("there is no NumPy code for {}", e)))
        return self.kept(e, self._call(FUNCTIONS[type(e)], e.args, scope))

    def _call(self, function: str, args: Iterable[Expr], scope: Scope) -> Code:
        return called(function, *[self.code(a, scope) for a in args])

    def _shift(self, e: Expr, scope: Scope) -> Expr:
        """What the code's value of an index or a label lacks."""
        if e in scope:
            return scope[e].lo
        return ONE if (e.is_Symbol or e.is_Indexed) and self.stored(e, scope)[0].is_label else ZERO

    def _signed(self, e: Expr, scope: Scope) -> list[tuple[bool, Code]]:
        """The terms, each with whether it is subtracted. The shifts of indices and labels cancel where they can."""
        found, shifts = [], [mul(c, self._shift(rest, scope)) for c, rest in map(coefficient, terms(e))]
        for c, rest in map(coefficient, terms(add(e, *shifts))):
            if self._shift(rest, scope) is ZERO:
                found.append((bool(c < 0), self.code(mul(abs(c), rest), scope)))
            else:
                leaf = self._leaf(rest, scope)
                found.append((bool(c < 0), leaf if abs(c) == 1 else joined("*", _number(abs(c)), leaf)))
        return sorted(found, key=lambda part: part[1].text[0].isdigit())

    def _leaf(self, e: Expr, scope: Scope) -> Code:
        return scope[e].code if e in scope else self.member(*self.stored(e, scope), scope)

    def _plus(self, e: Expr, scope: Scope) -> Code:
        return self.code(add(*e.args), scope)

    def _mul(self, e: Expr, scope: Scope) -> Code:
        switches, rest = ([f for f in factors(e) if (type(f) is Holds) == side] for side in (True, False))
        if NEVER in rest:
            return _where(self.condition([Relation(div(e, NEVER))], scope), Code("-np.inf"), Code("0"))
        if switches:
            mask = self.condition([r for f in switches for r in relations_of(f)], scope)
            return _where(mask, self.code(mul(*rest), scope), Code("0"))
        c, parts = coefficient(e)[0], []
        for base, k in map(base_exponent, factors(coefficient(e)[1])):
            inverted = looks_negative(k)
            parts.append((inverted, self._raised(base, neg(k) if inverted else k, scope)))
        numbers = [(inverted, _number(sp.Integer(n))) for inverted, n in ((False, abs(c.p)), (True, c.q)) if n != 1]
        found = combined("*/", numbers + parts)
        return found._replace(text=f"-{found.within(PRODUCT)}", binding=PRODUCT) if c < 0 else found

    _pow = _mul

    def _raised(self, base: Expr, k: Expr, scope: Scope) -> Code:
        if k is ONE or k is HALF:
            return self.code(base, scope) if k is ONE else self._call("np.sqrt", [base], scope)
        if not k.is_Rational:
            return self._call("np.float_power", [base, k], scope)
        return entrywise(lambda a: f"{a.within(ATOM)} ** {_number(k).within(ATOM)}", [self.code(base, scope)], POWER)

    def _log(self, e: Expr, scope: Scope) -> Code:
        (inner,), kind = e.args, type(e.args[0])
        if e == NEVER:
            return Code("-np.inf", binding=SIGNED)
        if kind in LOGARITHMS:
            return self._call(LOGARITHMS[kind], inner.args, scope)
        if kind in (sp.factorial, sp.binomial):
            return self.code(_by_log_gamma(inner), scope)
        if kind is Det and (matrix := self.matrix(inner.args[0], scope)).row:
            return Code(f"np.linalg.slogdet({matrix.text})[1]", matrix.axes[:-2])
        if inner.is_Add and sorted((c, type(f) is Phi) for c, f in map(coefficient, inner.args)) == [
            (-1, True),
            (1, True),
        ]:
            return self._call(
                "log_between", [f.args[0] for _, f in sorted(map(coefficient, inner.args), key=lambda t: t[0])], scope
            )
        if inner.is_Add and len(inner.args) == 2 and all(type(t) is sp.exp or t is ONE for t in inner.args):
            return self._call("np.logaddexp", map(log, inner.args), scope)
        found = self.code(inner, scope)
        return called("np.log", joined("+", found, Code("1e-300")) if self.shields_logs and free(inner) else found)

    def _polygamma(self, e: Expr, scope: Scope) -> Code:
        return self._call(*(("special.polygamma", e.args) if e.args[0] else ("special.digamma", e.args[1:])), scope)

    def _lowergamma(self, e: Expr, scope: Scope) -> Code:
        share = self._call("special.gammainc" if type(e) is sp.lowergamma else "special.gammaincc", e.args, scope)
        return joined("*", share, self._call("special.gamma", e.args[:1], scope))

    _uppergamma = _lowergamma

    def _betai(self, e: Expr, scope: Scope) -> Code:
        return self._call("special.betainc", (*e.args[1:], e.args[0]), scope)

    def _studentcdf(self, e: Expr, scope: Scope) -> Code:
        return self._call("special.stdtr", e.args[::-1], scope)

    def _max(self, e: Expr, scope: Scope) -> Code:
        function = "np.maximum" if type(e) is sp.Max else "np.minimum"
        return functools.reduce(partial(called, function), [self.code(a, scope) for a in e.args])

    _min = _max

    def _average(self, e: Expr, scope: Scope) -> Code:
        total, count = (self.code(a, scope) for a in e.args)
        return joined("/", total, called("np.maximum", count, Code("1e-300")))

    def condition(self, mask: Iterable[Relation], scope: Scope) -> Code:
        return _all([self._comparison(r, scope) for r in mask])

    def _comparison(self, r: Relation, scope: Scope) -> Code:
        parts = self._signed(r.expr, scope)
        sides = [
            [(False, part) for minus, part in parts if minus == side] or [(False, Code("0"))] for side in (False, True)
        ]
        return entrywise(
            lambda a, b: f"{a.text} {COMPARISONS[r.sign]} {b.text}", [combined("+-", s) for s in sides], -1
        )

    def _holds(self, e: Expr, scope: Scope) -> Code:
        return joined("*", Code("1"), self.condition(relations_of(e), scope))

    def _indicator(self, e: Expr, scope: Scope) -> Code:
        return self._holds(holds([Relation(e.args[0], NONNEGATIVE)]), scope)

    def _cases(self, e: Expr, scope: Scope) -> Code:
        found = self.code(e.args[-1], scope)
        for value, when in reversed(branches(e)[:-1]):
            found = _where(self.condition(when, scope), self.code(value, scope), found)
        return found

    def _product(self, e: Expr, scope: Scope) -> Code:
        return called("np.exp", self.code(node(sp.Sum, log(e.args[0]), e.args[1]), scope))

    def _sum(self, e: Expr, scope: Scope) -> Code:
        piece = piece_of(e)
        if found := self._up_to(piece, scope):
            return found
        inner, summed, places, masks = self._gathering(piece, scope)
        body = piece.body
        if masks and body.has(sp.log):  # 0 times an infinity is not 0
            parts = [_where(_all(masks), self.code(body, inner), Code("0"))]
            row, column = parts[0].row, parts[0].column
        else:
            parts, row, column = self._factors(body, inner)
            parts += [_all(masks)] if masks else []
        used = {a for part in (*parts, *places.values()) for a in part.axes}
        parts += [Code(a.size, binding=SUM) for a in summed if a not in used]
        if not places:
            return contracted(parts, summed)._replace(row=row, column=column)
        values = contracted(parts, ())._replace(row=row, column=column) if parts else None
        return _scattered(places, values, summed)

    def _factors(self, e: Expr, scope: Scope) -> tuple[list[Code], Axis | None, Axis | None]:
        """Those with the same axes are multiplied at once. The two of an outer product stay apart."""
        groups: dict[frozenset[Expr], list[Expr]] = {}
        for f in (f for f in factors(e) if f is not ONE and not shape(f)):
            groups.setdefault(free(f).intersection(scope), []).append(f)
        parts = [self.code(mul(*group), scope) for group in groups.values()]
        matrix = split_term(e)[1] if shape(e) else ONE
        is_outer = type(matrix) is Dot and len(matrix.args) == 2 and columns(matrix.args[0]) is ONE
        own = [self.code(m, scope) for m in (matrix.args if is_outer else [matrix]) if m is not ONE]
        return parts + own, own[0].row if own else None, own[-1].column if own else None

    def _gathering(self, piece: Piece, scope: Scope) -> tuple[Scope, list[Axis], dict[Axis, Code], list[Code]]:
        """The scope within a sum, and its axes; for each axis outside that a label picks, that label; and the other masks."""
        inner, summed, places, masks, plates = dict(scope), list[Axis](), dict[Axis, Code](), [], list(piece.plates)
        while plates:
            own = plates[: 1 + (flat_at(plates[:2]) is not None)]
            plates, (i, lo, hi) = plates[len(own) :], own[0]
            outer = inner.get(hi.indices[0]) if hi.is_Indexed and len(hi.indices) == 1 and lo is ONE else None
            if outer and outer.runs and outer.lo is ONE and outer.code.axes[0] not in summed:
                inner[hi.indices[0]], inner[i] = self.tokens(hi.base, outer.hi)
                places[outer.code.axes[0]], axes = inner[hi.indices[0]].code, list(inner[i].code.axes)
            else:
                ragged = bool(self.code(hi, inner).axes)
                inner, axes = self.over(own, inner)
                masks += [self.condition([less(i, hi, False)], inner)] * ragged
            summed += axes
        rest = list(piece.mask)
        for r in piece.mask:
            label, k = label_in(r, piece.plates) or (ONE, ONE)
            if k in scope and inner[k].runs and inner[k].lo is ONE and self._shift(label, inner) is ONE:
                places[scope[k].code.axes[0]] = code = self._leaf(label, inner)
                inner[k] = Place(code, ONE, scope[k].hi)
                rest.remove(r)
        return inner, summed, places, masks + ([self.condition(rest, inner)] if rest else [])

    def _up_to(self, piece: Piece, scope: Scope) -> Code | None:
        """Sums that differ only in where they start or stop are partial sums of one array."""
        if len(piece.plates) != 1 or len(piece.mask) != 1 or piece.mask[0].sign not in (POSITIVE, NONNEGATIVE):
            return None
        ((i, lo, hi),), (r,) = piece.plates, piece.mask
        end, is_start = solved_for(r, i), i in terms(r.expr)
        if end is None or not free(end) & scope.keys() or free_in((piece.body, hi)) & scope.keys() or shape(piece.body):
            return None
        inner, axes = self.over(piece.plates, scope)
        count = add(sub(hi, end) if is_start else sub(end, lo), sp.Integer(r.sign == NONNEGATIVE))
        if not all(term in scope or term.is_Integer or neg(term) in scope or term == hi for term in terms(count)):
            return None
        values, count = self.code(piece.body, inner).filled(axes), self.code(count, scope)
        return count._replace(
            text=f"first_totals({values.within(ATOM)}{'[::-1]' * is_start}, {count.text})", binding=ATOM
        )

    def _samplemax(self, e: Expr, scope: Scope) -> Code:
        inner, (axis,) = self.over([Plate(*e.args[1])], scope)
        values, (name, far) = self.code(e.args[0], inner), ("max", f"-{FAR}") if type(e) is SampleMax else ("min", FAR)
        inside = self.condition([less(e.args[1][0], e.args[1][2], False)], inner)
        values = _where(inside, values, Code(far)) if len(inside.axes) > 1 else values
        others = [a for a in values.axes if a is not axis]
        return Code(
            f"np.{name}(1.0 * {values.filled([axis, *others]).within(SIGNED)}, axis=0, initial={far})", tuple(others)
        )

    _samplemin = _samplemax


def _by_log_gamma(e: Expr) -> Expr:
    """The logarithm of a factorial or a binomial coefficient."""
    top, *below = (
        log(node(sp.gamma, add(x, ONE))) for x in (*e.args, *[sub(e.args[0], e.args[-1])] * (len(e.args) - 1))
    )
    return sub(top, add(*below))


def _number(e: Expr) -> Code:
    if e is sp.nan or e is sp.pi:
        return Code("np.pi" if e is sp.pi else "np.nan")
    if e in INFINITE:
        return Code("-" * bool(e < 0) + FAR, binding=SIGNED)
    if e.is_Rational and max(abs(e.p), e.q) < 10**15:
        return (
            Code(str(e.p), binding=SIGNED if e.p < 0 else ATOM) if e.q == 1 else Code(f"{e.p} / {e.q}", binding=PRODUCT)
        )
    return Code(repr(float(e)), binding=SIGNED)


def _where(mask: Code, a: Code, b: Code) -> Code:
    return called("np.where", mask, a, b)


def _all(masks: Sequence[Code]) -> Code:
    return (
        masks[0] if len(masks) == 1 else entrywise(lambda *parts: " & ".join(p.within(ATOM) for p in parts), masks, -1)
    )


def _scattered(places: dict[Axis, Code], values: Code | None, summed: list[Axis]) -> Code:
    """The total of the values for each label, or each combination of labels. With no values, the count."""
    labels, own = list(places.values()), [a for a in (values.row, values.column) if a] if values else []
    every = all_axes([*labels, *filter(None, [values])])
    if len(every) == 1 and all(code.axes for code in labels):
        place = functools.reduce(
            lambda a, k: joined("+", joined("*", a, Code(k.size, binding=SUM if " " in k.size else ATOM)), places[k]),
            list(places)[1:],
            labels[0],
        )
        size, weights = (
            " * ".join(f"({a.size})" if " " in a.size else a.size for a in places),
            f"{values.filled(every).text}, " if values else "",
        )
        return Code(
            f"np.bincount({place.text}, {weights}minlength={size})"
            + f".reshape{shape_code(list(places))}" * (len(places) > 1),
            tuple(places),
        )
    lead = [a for a in every if a not in own]
    kept = {a: Code(f"np.arange({a.size})", (a,)) for a in lead if a not in summed} | places
    at = [code.along(lead).text for code in kept.values()]
    at[0] = f"np.broadcast_to({at[0]}, {shape_code(lead)})"
    text = (
        f"totals({shape_code([*kept, *own])}, ({', '.join(at)},), {values.along([*lead, *own]).text if values else 1})"
    )
    return Code(text, (*kept, *own), ATOM, values and values.row, values and values.column)

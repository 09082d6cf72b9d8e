"""A worked example: a result with numbers put in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import call, div, mul, neg
from symbayes.algebra.matrices import Entries, shape
from symbayes.algebra.nodes import BINDERS, STATISTICS, Cases, Expr, Kind, Name, Stretch
from symbayes.algebra.substitute import rebuild
from symbayes.algebra.trees import factors, names, node, size, walk
from symbayes.derivation.evaluate import Evaluator
from symbayes.derivation.numbers import Numerical, Tiny, accurately
from symbayes.derivation.values import needs
from symbayes.errors import ModelError, SymbayesError
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Between, Point, Tensor, Unevaluable
from symbayes.steps.chains import results
from symbayes.steps.display import Filled, Scientific, grid
from symbayes.steps.step import (
    Aside,
    Bracket,
    Definition,
    Distributed,
    Heading,
    Item,
    Pair,
    Rounded,
    Stated,
    Taken,
    last_result,
    say,
)
from symbayes.syntax.letters import key_of

DIGITS = 4  # significant ones, unless the data need more
MOST_SHOWN = 40  # values of one name


def rounded(value: float, digits: int) -> tuple[Expr, str]:
    """The number to so many significant digits, and "=" or "≈". A value near 1 keeps the digits that tell it from 1."""
    if isinstance(value, Tiny):
        mantissa, exponent = value.scientific()
        return node(Scientific, figure(rounded(mantissa, digits)[0]), sp.Integer(exponent)), "≈"
    value = float(value)
    if not np.isfinite(value):
        return sp.oo if value > 0 else -sp.oo, "="
    if value == round(value) and abs(value) < 1e15:
        return sp.Integer(round(value)), "="
    if 0.999 < value < 1:
        digits = max(digits, min(15, 1 - int(np.floor(np.log10(1 - value)))))
    short = f"{value:.{max(digits, len(str(int(abs(value)))) if abs(value) < 1e7 else 0)}g}"
    return sp.Rational(short), "=" if abs(float(short) - value) <= 1e-13 * abs(value) else "≈"


def figure(number: Expr) -> Expr:
    """A number that is shown as a decimal."""
    return Filled(((number, number),), number, Kind.TERM) if number.is_Rational else number


def shown_to(digits: int, value: Any) -> Expr:
    """A number, an interval, a vector or a matrix."""
    if isinstance(value, Between):
        return node(Stretch, *[shown_to(digits, end) for end in value])
    if np.size(value) > 1:
        return node(Entries, *[node(sp.Tuple, *[shown_to(digits, x) for x in np.ravel(row)]) for row in value])
    return figure(rounded(value if isinstance(value, float) else np.ravel(value)[0], digits)[0])


def stated(evaluator: Evaluator, values: Mapping[Any, Any]) -> list[Pair]:
    """The numbers and then the data of an example, in full."""
    return _listed(evaluator.bind(values, evaluator.reader.moving))


def _listed(point: Point) -> list[Pair]:
    def written(value: Any) -> Any:
        if isinstance(value, Tensor) and value.values.ndim == 1:
            return node(Entries, *[node(sp.Tuple, shown_to(15, x)) for x in value.values])
        if not isinstance(value, Tensor) and len(repr(value := float(value))) > 15 and np.isfinite(value):
            if float(fraction := sp.Rational(value).limit_denominator(1000)) == value:
                return fraction
        return shown_to(15, value.given if isinstance(value, Tensor) else value)

    return [Pair(s, "=", written(point[s])) for s in sorted(point, key=lambda s: isinstance(point[s], Tensor))]


def _digits_for(value: Any) -> int:
    """Data that lie close together, far from 0, need more digits to show their spread."""
    x = value.values[np.isfinite(value.values)] if isinstance(value, Tensor) else np.zeros(1)
    return min(12, 3 + int(np.log10(np.abs(x).max() / x.std()))) if x.size and x.std() > 0 else 0


def _formula(e: Expr) -> Expr:
    """An estimate is shown by its formula, not by its name."""
    return e.value if isinstance(e, Name) and e.kind is Kind.ESTIMATE else e


class Example:
    """The lines that follow a derivation's `items` when it is given these numbers."""

    def __init__(
        self, items: Sequence[Item], evaluator: Evaluator, values: Mapping[Any, Any], digits: int | None
    ) -> None:
        self.items, self.evaluator, self.answer = items, evaluator, evaluator.answer
        self.point = evaluator.bind(values, open_symbols=evaluator.reader.moving)
        if any(isinstance(v, np.ndarray) for v in self.point.values()):
            raise ModelError("a worked example takes one number for each constant")
        self.digits = digits or max([DIGITS, *map(_digits_for, self.point.values())])
        self.is_function = not evaluator.reader.moving <= self.point.keys()  # a density's variable was left open
        self.value = None if self.is_function and not self.answer.numerical else evaluator.confirmed(values)
        self.floats, self.last = Floats(self.point), last_result(items)

    @np.errstate(all="ignore")
    def lines(self) -> list[Item]:
        scalars = [s for s, v in self.point.items() if not isinstance(v, Tensor)]
        opening: list[Item] = [Heading("Example"), *self._given()]
        if any(isinstance(x, Numerical) for x in self._parts()):
            sentence = "Numerically, and not from a formula, the answer is about {}."
            return [*opening, Aside(say(sentence, [shown_to(self.digits, x) for x in self._parts()]))]
        inside = self.evaluator.inside(self.point, self.floats)
        if any(map(shape, (*self.point, *self.answer.expressions()))):
            return [*opening, *self._of_matrices()]
        derived = [s for s in self._derived() if s not in scalars]
        opening += [Aside(say("For these numbers, {}.", self._pairs(derived)))] * bool(derived)
        figures = {s: self._rounded(s) for s in (*scalars, *derived)}
        for name in (s for s in figures if isinstance(s, Name) and s.kind is Kind.STATISTIC and not shape(s)):
            for total in (f for f in factors(name.value) if type(f) is sp.Sum):  # as a style may show it
                if (value := self._number(mul(name, div(total, name.value)))) is not None:
                    figures = figures | {total: rounded(value, self.digits + 1)}
        return [*opening, *(self._density() if self.is_function else self._numbers(figures, inside))]

    def _given(self) -> list[Item]:
        """Data that would fill the page are only counted."""
        long = {s: x.values for s, x in self.point.items() if isinstance(x, Tensor) and x.values.size > MOST_SHOWN}
        counted = [say("the {} values of {}", sp.Integer(x.size), s) for s, x in long.items()]
        listed = [*_listed({s: x for s, x in self.point.items() if s not in long}), *counted]
        return [Taken(say("Take {}.", listed))] * bool(listed)

    def _parts(self) -> list[Any]:
        """One value for each of the answer's expressions."""
        if isinstance(self.value, dict):
            return list(self.value.values())
        if isinstance(self.value, np.ndarray) and len(self.answer.expressions()) > 1:
            return list(self.value.flat)
        return list(self.value) if type(self.value) is tuple else [self.value]

    def _derived(self) -> list[Expr]:
        """The names, and the sums of the data that have no name, that these numbers settle."""
        formulas = self.answer.expressions()
        named = [name for e in formulas for name in names(e) if name.kind is not Kind.ESTIMATE]
        sums = [
            p for e in formulas for p in walk(_formula(e)) if isinstance(p, (sp.Sum, sp.Product)) and p.has(sp.Indexed)
        ]
        named.sort(key=lambda name: name.kind not in STATISTICS)
        return [s for s in dict.fromkeys([*named, *sums]) if not needs(s, self.point) and self._number(s) is not None]

    def _number(self, e: Expr) -> Any:
        """None where it has no value that can be trusted, as in a case that does not apply."""
        try:
            return accurately(e, self.point, self.floats, True)
        except (Unevaluable, SymbayesError):
            return None

    def _rounded(self, s: Expr) -> tuple[Expr, str]:
        if s in self.point:
            return rounded(self.point[s], max(self.digits, 10))
        return rounded(self._number(s), self.digits + (not self.is_function))

    def _pairs(self, symbols: list[Expr]) -> list[Pair]:
        return [Pair(s, sign, figure(number)) for s in symbols for number, sign in [self._rounded(s)]]

    def _law(self) -> list[Item]:
        """The named distribution with its parameters as numbers, if all of them are settled."""
        law = self.answer.law
        if not (law and isinstance(self.last, Distributed) and self.last.law):
            return []
        numbers = {e: None if needs(e, self.point) else self._number(e) for _, e in law.parameters}
        if any(x is None for x in numbers.values()):
            return []
        law = law.map(lambda e: shown_to(self.digits, numbers[e]))
        return [
            say("Then"),
            Stated(self.last.left, self.last.right, final=True, law=self.last.law._replace(distribution=law)),
        ]

    def _of_matrices(self) -> list[Item]:
        heads = [head for head, _ in results(self.items)]
        if not self.is_function and len(heads) == len(self._parts()):
            kinds = [Definition if self._is_exact(x) else Rounded for x in self._parts()]
            return [
                kind(head, shown_to(self.digits, x), final=True) for kind, head, x in zip(kinds, heads, self._parts())
            ]
        if not self.is_function:
            return [
                Aside(say("For the given data this is about {}.", [shown_to(self.digits, x) for x in self._parts()]))
            ]
        if law := self._law():
            return law
        raise ModelError(
            f"give a value for {', '.join(sorted(map(key_of, self.evaluator.reader.moving - self.point.keys())))}"
        )

    def _density(self) -> list[Item]:
        if law := self._law():
            return law
        figures = list[str]()
        filled = self._computed(self.answer.formula, figures)
        return [(Rounded if "≈" in figures else Definition)(results(self.items)[0][0], filled, final=True)]

    def _computed(self, e: Expr, signs: list[str]) -> Expr:
        """With one number for each part that has one; `signs` gets "≈" for each that is rounded."""
        if not needs(e, self.point) and not shape(e) and (value := self._number(e)) is not None:
            number, sign = rounded(value, self.digits + 1)
            signs.append(sign)
            return number if number.is_Integer else neg(figure(-number)) if value < 0 else figure(number)
        if e.is_Add or e.is_Mul:
            known = [part for part in e.args if not needs(part, self.point)]
            parts = [call(type(e), *known)] * bool(known) + [part for part in e.args if part not in known]
            return call(type(e), *[self._computed(part, signs) for part in parts])
        if isinstance(e, Name):
            return self._computed(e.value, signs)
        return e if isinstance(e, BINDERS) else rebuild(e, lambda part: self._computed(part, signs))

    def _put_in(self, e: Expr, figures: dict[Expr, tuple[Expr, str]], signs: list[str]) -> Expr:
        """With figures for its symbols. Exponents and the arguments of functions are worked out."""

        def worked(part: Expr) -> Expr:
            if part.is_Pow and not part.args[1].is_Number:
                return node(sp.Pow, worked(part.args[0]), self._computed(part.args[1], signs))
            if part.is_Function and part not in figures:
                return node(type(part), *[self._computed(argument, signs) for argument in part.args])
            return node(type(part), *map(worked, part.args)) if part.is_Add or part.is_Mul or part.is_Pow else part

        e = worked(e)
        signs += [figures[s][1] for s in walk(e) if s in figures]
        return Filled(tuple((s, number) for s, (number, _) in figures.items() if number.is_Number), e, Kind.TERM)

    def _numbers(self, figures: dict[Expr, tuple[Expr, str]], inside: bool) -> list[Item]:
        formulas, heads = self.answer.expressions(), [head for head, _ in results(self.items)]
        numbers = [shown_to(self.digits, x) for x in self._parts()]
        if isinstance(self.last, Bracket):
            quantiles = [part for e in formulas for part in walk(e) if part.is_Function and part is not e and e.is_Add]
            tabled = [
                Rounded(self._put_in(e, figures, []), shown_to(self.digits, self._number(e)))
                for e in dict.fromkeys(quantiles)
                if self._number(e) is not None
            ]
            ends = [Rounded(self._put_in(e, figures, []), end) for e, end in zip(formulas, numbers)]
            return [*tabled, *ends, self.last._replace(lo=numbers[0], hi=numbers[1])]
        if len(heads) < len(numbers):
            return [Rounded(heads[0], self.answer.shaped(numbers, grid), final=True)]
        lines: list[Item] = []
        for head, e, value, number in zip(heads, map(_formula, formulas), self._parts(), numbers):
            signs = list[str]()
            middle = self._put_in(e, figures, signs) if inside and size(e) > 1 and type(e) is not Cases else head
            if middle is not head:
                lines.append((Rounded if "≈" in signs else Definition)(head, middle))
            kind = Definition if self._is_exact(value) else Rounded
            lines.append(kind(middle, number, continues=middle is not head, final=True))
        return lines

    def _is_exact(self, value: Any) -> bool:
        return all(
            rounded(x, self.digits)[1] == "=" for x in ([value] if isinstance(value, float) else np.ravel(value))
        )

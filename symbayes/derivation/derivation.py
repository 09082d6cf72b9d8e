"""What every question returns."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from symbayes.algebra.build import free
from symbayes.algebra.facts import Facts, Relation
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plain import Symbols
from symbayes.calculus.eliminate import region
from symbayes.derivation.answer import Answer
from symbayes.derivation.evaluate import Evaluator
from symbayes.distributions.family import Distribution
from symbayes.errors import CheckFailed, ModelError, NoClosedForm
from symbayes.numeric.check import Verdict, check, expressions, search
from symbayes.numeric.space import Space
from symbayes.render import latex, markdown, terminal
from symbayes.render.compose import Composer, formulas
from symbayes.render.labels import labels
from symbayes.render.layout import Layout
from symbayes.render.notation import Notation
from symbayes.render.page import Block
from symbayes.render.style import WIDE_PAGE, Style
from symbayes.steps.step import Definition, Item, Pair, Step, say
from symbayes.syntax.letters import key_of


@dataclass(frozen=True)
class Report:
    """A verdict for each step; true when every step passed its numerical check."""

    verdicts: tuple[Verdict, ...]

    def __bool__(self) -> bool:
        return all(self.verdicts)

    def __repr__(self) -> str:
        count = len(self.verdicts)
        if self:
            return f"All {count} steps were checked numerically." if count != 1 else "The step was checked numerically."
        lines = [f"step {k}: {verdict!r}" for k, verdict in enumerate(self.verdicts, 1) if not verdict]
        return "\n".join([f"{count - len(lines)} of {count} steps were checked numerically.", *lines])


class Derivation:
    """The steps from a model to a result."""

    def __init__(
        self, title: str, items: Sequence[Item], answer: Answer, space: Space, facts: Facts,
        conditions: Sequence[Relation], symbols: Symbols, checked: bool, roles: tuple[frozenset[Expr], frozenset[Expr]],
    ) -> None:  # fmt: skip
        self.title, self.items, self.answer, self.space, self.facts = title, tuple(items), answer, space, facts
        self.relations, self.symbols, self.roles = tuple(conditions), symbols, roles  # the unknowns, and the data
        self.steps = tuple(item for item in items if isinstance(item, Step) and not isinstance(item, Definition))
        self.report = Report(tuple(check(self.steps, space))) if checked else None
        for step, verdict in zip(self.steps, self.report.verdicts if self.report is not None else ()):
            if verdict.status == "wrong":
                line = terminal.words(say("{}", Pair(step.left, step.sign if len(step.sign) == 1 else "=", step.right)))
                raise CheckFailed(f"a step failed its check, which is a bug in symbayes: {line}; {verdict!r}")

    @cached_property
    def result(self) -> Any:
        """Plain SymPy, in the user's symbols."""
        if self.answer.numerical or self.answer.formula is None:
            raise NoClosedForm("this derivation stops short of a formula", self)
        return self.answer.shaped([self.symbols.give(e) for e in self.answer.expressions()], sp.Matrix)

    @cached_property
    def distribution(self) -> Distribution | None:
        """The family and parameters of a density, where it has a name."""
        return self.answer.law and self.answer.law.map(self.symbols.give)

    @cached_property
    def conditions(self) -> tuple[Any, ...]:
        """What must hold for the result to be right."""
        needed = [r for k, r in enumerate(self.relations) if not Facts().given(self.relations[k + 1 :], self.facts.integers).decide(r)]
        return tuple(map(self.symbols.give_relation, needed))

    @cached_property
    def support(self) -> Any:
        """Where a density is given by `.result`: a set for one variable, a condition for several."""
        variables, support = self.answer.variables, self.answer.support
        if len(variables) == 1 and not isinstance(variables[0], sp.IndexedBase):
            discrete = self.facts.is_integer(variables[0])
            lo, hi, _, unsolved = region(variables[0], support, self.facts, discrete)
            if not unsolved:
                span = sp.Interval(self.symbols.give(lo), self.symbols.give(hi), not discrete, not discrete)
                return sp.Intersection(span, sp.S.Integers, evaluate=False) if discrete else span
        return sp.And(*map(self.symbols.give_relation, support)) if variables else None

    def check(self, examples: int = 25) -> Report:
        """Check each step at seeded points, then let Hypothesis search for a small counterexample."""
        return Report(tuple(search(self.steps, self.space, examples)))

    @cached_property
    def _evaluator(self) -> Evaluator:
        if self.answer.formula is None:
            raise NoClosedForm("this derivation stops short of anything to evaluate", self)
        return Evaluator(self.answer, self.space, self.facts, self.relations)

    def evaluate(self, mapping: Mapping[Any, Any] | None = None, /, **values: Any) -> Any:
        """The result as numbers. Data are sequences; statistics such as `x_bar` may stand in for them."""
        return self._evaluator({**(mapping or {}), **values}, precise=True)

    def lambdify(self, *arguments: Any) -> Callable[..., Any]:
        """A vectorised NumPy function. By default it takes the density's variables, then the other symbols by name."""
        evaluator = self._evaluator
        order = [key_of(a) for a in arguments or evaluator.wanted()]

        def function(*args: Any, **values: Any) -> Any:
            if len(args) > len(order):
                raise ModelError(f"this function takes {', '.join(order) or 'no arguments'}")
            return evaluator(dict(zip(order, args)) | values, precise=False)

        function.__doc__ = f"{self.title}, as a function of {', '.join(order)}."
        function.arguments = tuple(order)  # type: ignore[attr-defined]
        return function

    def blocks(self, composer: Composer) -> list[Block]:
        """The page, for a composer that may already have said some of it."""
        shown = [s for e in formulas(self.items) for s in free(e) if not s.is_Indexed]
        symbols = [*self.space.covering(self.answer.expressions()).symbols, *self.space.plates]
        composer.layout.notation.reserve(s for s in symbols if s in shown)
        layout, roles = composer.layout, self.roles
        layout.unknowns, layout.data, layout.counts = roles[0], roles[1], self.facts.integers
        return composer.compose(self.items, self.relations)

    def _page(self, style: Style) -> list[Block]:
        return self.blocks(Composer(Layout(Notation(style))))

    def latex(self, **options: Any) -> str:
        """A fragment to `\\input`; it needs amsmath and amssymb. The options are those of `Style`."""
        style = Style().but(**options)
        blocks = self._page(style)
        return latex.fragment(blocks, style.ems, labels(style, blocks))

    def markdown(self, **options: Any) -> str:
        style = Style().but(**{"width": WIDE_PAGE, **options})
        return markdown.fragment(self._page(style), style.ems, map(str, itertools.count(1)).__next__ if style.numbered else None)

    def text(self, **options: Any) -> str:
        """Unicode for a terminal, ending with what was checked."""
        report = "The steps were not checked." if self.report is None else repr(self.report)
        return terminal.page(self._page(Style().but(**options))) + "\n\n" + report

    def __repr__(self) -> str:
        return self.text()

    def _repr_markdown_(self) -> str:
        return self.markdown()

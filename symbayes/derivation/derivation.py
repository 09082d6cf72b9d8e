"""What every question returns."""

from __future__ import annotations

import copy
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.conversion import Symbols
from symbayes.algebra.facts import Facts, essential
from symbayes.algebra.matrices import Total, shape
from symbayes.algebra.nodes import BINDERS, Expr, Kind
from symbayes.algebra.substitute import subs, unfold
from symbayes.algebra.trees import free, free_in, frozen, terms, unindexed, walk
from symbayes.calculus.eliminate import region, span_of
from symbayes.derivation.answer import Answer
from symbayes.derivation.audit import audit, require_all
from symbayes.derivation.evaluate import Evaluator
from symbayes.derivation.example import Example, stated
from symbayes.derivation.exercise import exercise
from symbayes.derivation.limit import in_the_limit
from symbayes.derivation.record import as_data, step_record
from symbayes.derivation.transform import transformed
from symbayes.distributions.family import Distribution
from symbayes.distributions.scalar import Proportional, ProportionalMass
from symbayes.errors import ModelError, NoClosedForm
from symbayes.joint.source import Formula
from symbayes.numeric.check import check, search
from symbayes.numeric.search import values_for
from symbayes.numeric.space import Space
from symbayes.numeric.verdict import Report, Verdict, unchecked
from symbayes.probability.draft import Derived
from symbayes.probability.setting import Setting
from symbayes.render import latex, markdown, terminal
from symbayes.render.compose import Composer
from symbayes.render.layout import Layout
from symbayes.render.notation import Notation
from symbayes.render.page import Block
from symbayes.render.sentences import formulas
from symbayes.render.style import WIDE_PAGE, Style, require_effect
from symbayes.steps.chains import finer, results
from symbayes.steps.display import Role, Term
from symbayes.steps.step import Definition, Item, Pair, Proportion, Step, last_result, say
from symbayes.syntax.letters import key_of

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def _earlier(e: Expr) -> Expr:
    """The parameters of an earlier posterior are written out, and its statistics keep their names."""
    return unfold(e, Kind.PARAMETER, Kind.ESTIMATE)


class Derivation:
    """The steps from a model to a result."""

    def __init__(self, title: str, items: Sequence[Item], answer: Answer, setting: Setting) -> None:
        self.title, self.items, self.answer, self.setting = title, tuple(items), answer, setting
        self.steps = tuple(item for item in items if isinstance(item, Step) and not isinstance(item, Definition))
        self.value: Any = None  # of a worked example
        self.example: dict[Any, Any] = {}  # its numbers
        self.report: Report | None = None
        if setting.check:
            results = [] if answer.numerical or answer.formula is None else self._results
            self.report = Report(tuple(audit(self.items, self.steps, answer, setting, results)))

    def __getstate__(self) -> bytes:
        return frozen({key: value for key, value in vars(self).items() if not hasattr(type(self), key)})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def __copy__(self) -> Derivation:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    @cached_property
    def _results(self) -> list[Any]:
        return [self.setting.symbols.give(e) for e in self.answer.expressions()]

    @cached_property
    def result(self) -> Any:
        """Plain SymPy, in the user's symbols."""
        if self.answer.numerical or self.answer.formula is None:
            raise NoClosedForm("this derivation stops short of a formula", self)
        return self.answer.shaped(self._results, sp.Matrix)

    @cached_property
    def distribution(self) -> Distribution | None:
        """The family and parameters of a density, where it has a name."""
        return self.answer.law and self.answer.law.map(self.setting.symbols.give)

    @cached_property
    def conditions(self) -> tuple[Expr, ...]:
        """What must hold for the result to be right."""
        return tuple(
            map(self.setting.symbols.give_relation, essential(self.setting.conditions, self.setting.facts.integers))
        )

    @cached_property
    def support(self) -> Expr | None:
        """Where a density is given by `.result`: a set for one variable, a condition for several."""
        variables, support = self.answer.variables, self.answer.support
        if len(variables) == 1 and not isinstance(variables[0], sp.IndexedBase):
            discrete = self.setting.facts.is_integer(variables[0])
            lo, hi, _, unsolved = region(variables[0], support, self.setting.facts, discrete)
            if not unsolved:
                ends = [not (discrete or end in self.answer.atoms) for end in (lo, hi)]
                span = sp.Interval(*map(self.setting.symbols.give, (lo, hi)), *ends)
                return sp.Intersection(span, sp.S.Integers, evaluate=False) if discrete else span
        return sp.And(*map(self.setting.symbols.give_relation, support)) if variables else None

    def check(self, examples: int = 25) -> Report:
        """Check each step at seeded points, then let Hypothesis search for a small counterexample."""
        return Report(tuple(search(self.steps, self.setting.space, examples)))

    @cached_property
    def evaluator(self) -> Evaluator:
        if self.answer.formula is None:
            raise NoClosedForm("this derivation stops short of anything to evaluate", self)
        return Evaluator(self.answer, self.setting)

    def evaluate(self, mapping: Mapping[Any, Any] | None = None, /, **values: Any) -> Any:
        """The result as numbers. Data are sequences; statistics such as `x_bar` may stand in for them."""
        return self.evaluator({**(mapping or {}), **values}, precise=True)

    def usable(self, values: Mapping[Any, Any]) -> dict[Any, Any]:
        """Those of the values that this derivation has symbols for."""
        return {name: x for name, x in values.items() if self.evaluator.reader.symbol(name) is not None}

    def lambdify(self, *arguments: str | Expr) -> Callable[..., Any]:
        """A vectorised NumPy function. By default it takes the density's variables, then the other symbols by name."""
        evaluator = self.evaluator
        order = [
            key_of(a) if evaluator.reader.symbol(key_of(a)) == evaluator.reader.symbol(a) else str(a)
            for a in arguments or evaluator.wanted()
        ]

        def function(*args: Any, **values: Any) -> Any:
            if len(args) > len(order):
                raise ModelError(f"this function takes {', '.join(order) or 'no arguments'}")
            return evaluator(dict(zip(order, args)) | values, precise=False)

        function.__doc__ = f"{self.title}, as a function of {', '.join(order)}."
        function.arguments = tuple(order)  # type: ignore[attr-defined]
        return function

    def strategy(self) -> SearchStrategy[dict[str, Any]]:
        """A Hypothesis strategy for dicts of values that meet the conditions, ready for `evaluate`."""
        return values_for(self._space)

    @cached_property
    def _space(self) -> Space:
        return self.setting.space.covering(self.answer.expressions())

    def expression(self, given: Formula) -> Expr:
        """The user's expression or its text, in this derivation's symbols."""
        return self.setting.expression(given, self.answer.expressions())

    def verify(self, claim: object) -> Verdict:
        """Whether the user's formula (SymPy, LaTeX or text; a distribution; several of them) is this result."""
        from symbayes.derivation.claims import Result, verify_claim  # the readers of LaTeX are slow to load

        example = self.evaluator.bind(self.example, self.evaluator.reader.moving) if self.example else None
        return verify_claim(Result(self.answer, self.setting, self.items, example), claim)

    def limit(self, symbol: Formula, point: Formula) -> Derivation:
        """The result as a constant tends to a point, such as a prior's spread to `sp.oo`."""
        s, point, setting = self.expression(symbol), self.expression(point), self.setting
        s = s.args[0] if s.is_Pow and s.args[1] == sp.S.Half and point in (0, sp.oo) else s
        if s not in setting.space.symbols or s in setting.space.ranges or self.answer.numerical:
            raise ModelError(f"`{symbol}` is not a constant of this result")
        if s in free(setting.space.plates.size) and any(
            s in free(n) for e in self.answer.expressions() for n in walk(unfold(e)) if isinstance(n, BINDERS)
        ):
            raise ModelError(
                f"{s} is the size of the sample, whose statistics have no limit without an assumption about the data"
            )
        setting = replace(setting, sequels=(*setting.sequels, say("Then find its limit as {}.", Pair(s, "→", point))))
        return self._followed_by(in_the_limit(setting, self.items, self.answer, s, point))

    def _followed_by(self, more: Derived[Answer]) -> Derivation:
        return Derivation(self.title, (*self.items, *more.items), more.value, more.setting)

    @property
    def ends_at_a_kernel(self) -> bool:
        """Whether its last result is a density up to a constant."""
        return isinstance(last_result(self.items), Proportion)

    @cached_property
    def proper(self) -> bool | None:
        """Whether a density has a finite total; None where that is not known."""
        return self.answer.is_proper(self.setting.facts)

    def transform(self, g: Formula, name: str | Expr = "u") -> Derivation:
        """This density, carried to the new variable `name` = g by its Jacobian."""
        g, u, symbols = self.expression(g), sp.Symbol(key_of(name)), self.setting.symbols.copy()
        if u in (*self._space.letters, *free(g)) or not u.name.isidentifier():
            raise ModelError(f"`{name}` cannot name the new variable; choose another with name=...")
        symbols.theirs[u] = name if isinstance(name, sp.Symbol) else u
        labels = [head.label for head, _ in results(self.items) if isinstance(head, Term)]
        sequels = *self.setting.sequels, say("Then find the density of {}.", Pair(u, "=", g))
        return self._followed_by(
            transformed(replace(self.setting, symbols=symbols, sequels=sequels), self.answer, g, u, *labels[:1])
        )

    def ending(self, *forms: Formula, **names: Formula) -> Derivation:
        """With your own form of the result as the last line, once it is checked. Keywords define names that it uses."""
        from symbayes.derivation.ending import Result, last_lines  # the readers of LaTeX are slow to load

        if self.example:
            raise ModelError("give the ending before the numbers: .ending(...).worked(...)")
        items = last_lines(Result(self.answer, self.setting, self.items, None), forms, names)
        return Derivation(self.title, items, self.answer, self.setting)

    def as_prior(self, variable: Expr, symbols: Symbols) -> tuple[Distribution, Facts]:
        """This density as the distribution of a variable in another model, and the facts about its constants."""
        answer, setting = self.answer, self.setting
        law, t = answer.law, answer.variables[0] if len(answer.variables) == 1 else None
        if law is None or answer.proportional:
            if t is None or answer.numerical or answer.atoms or isinstance(t, sp.IndexedBase):
                raise ModelError(
                    f"{variable} is given the {self.title.lower()}, which is not a density of one variable"
                )
            _, lo, hi, discrete, _ = span_of(t, answer.support, setting.facts)
            law = (ProportionalMass if discrete else Proportional)(subs(answer.formula, {t: variable}), lo, hi)
        law = law.map(_earlier)
        symbols.theirs |= {s: theirs for s, theirs in setting.symbols.theirs.items() if not theirs.is_Pow}
        used = free_in(law.values) - {variable}
        allowed = used.union(setting.space.plates.indices)
        about = [r for r in setting.facts.relations if all(s.is_Indexed or s in allowed for s in free(r.expr))]
        return law, Facts().given(about, setting.facts.integers & used)

    def worked(
        self, mapping: Mapping[Any, Any] | None = None, /, *, digits: int | None = None, **values: Any
    ) -> Derivation:
        """This derivation, followed by an example with these numbers; `.value` is then the unrounded result."""
        twin = copy.copy(self)
        twin.example = {**(mapping or {}), **values}
        example = Example(self.items, self.evaluator, twin.example, digits and int(digits))
        twin.items, twin.value = (*self.items, *example.lines()), example.value
        return twin

    def record(self, **options: Any) -> dict[str, Any]:
        """The result, conditions and steps as data that `json` can write."""
        composer = Composer(Layout(Notation(Style().but(**options))))
        self.blocks(composer)
        verdicts = [unchecked("")] * len(self.steps) if self.report is None else self.report.verdicts
        return {
            "question": self.title,
            "result": None if self.answer.numerical or self.answer.formula is None else as_data(self.result, str),
            "distribution": as_data(self.distribution, str),
            "conditions": as_data(self.conditions, str),
            "value": as_data(self.value, float),
            "numerical": self.answer.numerical,
            "steps": [step_record(step, verdict, composer.layout) for step, verdict in zip(self.steps, verdicts)],
            "latex": self.latex(style=options),
        }

    def blocks(self, composer: Composer, solution: bool = True) -> list[Block]:
        """The page, for a composer that may already have said some of it."""
        layout, setting = composer.layout, self.setting
        layout.unknowns, layout.data, layout.counts = setting.unknowns, frozenset(setting.data), setting.facts.integers
        layout.asked = frozenset({*setting.asked, *setting.extra}).difference(setting.joint.constants, setting.data)
        laws = [d for v in setting.joint.variables for d in v.distribution.with_parts()]
        layout.moments, layout.conventions = setting.moments, {(d.name, key) for d in laws for key, _ in d.parameters}
        totals = [r.expr for v in setting.joint.variables for r in v.totals]
        layout.shown_as |= {**setting.shown_as, **{t: sub(t, e) for e in totals for t in terms(e) if type(t) is Total}}
        is_bayesian = any(isinstance(e, Term) and e.label.head is Role.POSTERIOR for e in formulas(self.items))
        random = [
            unindexed(s)
            for s in (*setting.unknowns, *setting.extra)
            if not (shape(s) or is_bayesian or s in setting.joint.constants)
        ]
        layout.capitals = frozenset(random)
        composer.survey(self.items, self._space.letters, setting.extra)
        if not solution:
            composer.style = replace(
                composer.style, parts=(), detail="slide" if composer.style.detail == "slide" else "full"
            )
            given = stated(self.evaluator, self.example) if self.example else []
            return composer.compose(exercise(self.title, self.items, self.answer, setting, given), ())
        if composer.style.detail == "student" and setting.check:
            require_all(self._finer, self._finer_verdicts)
        return composer.compose(self.items, essential(setting.conditions, setting.facts.integers))

    @cached_property
    def _finer(self) -> list[Step]:
        return [step for step in finer(self.steps) if not isinstance(step, Definition)]

    @cached_property
    def _finer_verdicts(self) -> list[Verdict]:
        """They are checked once a page shows them."""
        return check(self._finer, self.setting.space) if self._finer else []

    def _page(self, options: dict[str, Any], overlays: bool = False, **defaults: Any) -> tuple[list[Block], Style]:
        notation = Notation(style := Style(**defaults).but(**options))
        blocks = self.blocks(Composer(Layout(notation)))
        notation.offered["overlays"].update(["fragment"] * overlays)
        require_effect(options, notation.offered)
        return blocks, style

    def latex(self, **options: Any) -> str:
        """A fragment to `\\input`; it needs amsmath and amssymb. The options are those of `Style`."""
        return latex.standalone(*self._page(options, overlays=True))

    def markdown(self, **options: Any) -> str:
        return markdown.standalone(*self._page(options, width=WIDE_PAGE))

    def text(self, **options: Any) -> str:
        """Unicode for a terminal, ending with what was checked."""
        blocks, style = self._page(options, width=WIDE_PAGE)
        if self.report is None:
            return terminal.page(blocks) + "\n\nThe steps were not checked."
        more = self._finer_verdicts if style.detail == "student" else []
        return f"{terminal.page(blocks)}\n\n{Report((*self.report.verdicts, *more))!r}"

    def __repr__(self) -> str:
        return self.text()

    def _repr_markdown_(self) -> str:
        return self.markdown()

"""A derivation in the making: its steps so far, what is known, and the names that it has given."""

from __future__ import annotations

import copy
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import sympy as sp

from symbayes.algebra.build import (
    ONE,
    TooLarge,
    base_exponent,
    depends,
    div,
    factors,
    free,
    mul,
    names,
    separate,
    size,
    terms,
    unfold,
)
from symbayes.algebra.differentiate import NotDifferentiable
from symbayes.algebra.facts import Facts, Relation
from symbayes.algebra.gammas import as_gammas, cancel_gammas
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Name
from symbayes.algebra.plain import Symbols
from symbayes.algebra.polynomial import together
from symbayes.algebra.tidy import shortest, tidy
from symbayes.calculus.integrate import time_limit
from symbayes.calculus.problem import Solved, in_front
from symbayes.derivation.answer import Answer, Setting
from symbayes.derivation.derivation import Derivation
from symbayes.errors import DoesNotExist, ModelError, NoClosedForm
from symbayes.joint.joint import Joint
from symbayes.joint.source import Source
from symbayes.numeric.integrands import nesting
from symbayes.numeric.space import Space
from symbayes.render.terminal import words
from symbayes.steps.shown import Times, times
from symbayes.steps.step import Aside, Definition, Heading, Item, Pair, Proportion, Step, Text, say
from symbayes.syntax.expressions import formula
from symbayes.syntax.letters import key_of

SHORT_RESULT = 26  # names are written out in a result that stays this small


class Stuck(Exception):
    """No formula was found; the argument says for what."""


class Chain:
    """Lines that each follow from the one before."""

    def __init__(self, work: Sheet, head: Expr) -> None:
        self.work, self.head, self.last, self.started = work, head, head, False

    def _add(self, step: Step) -> Chain:
        if step.right != self.last:
            self.work.items.append(step)
            self.last, self.started = step.right, True
        return self

    def equals(self, formula: Expr, reason: str | Text = "", *values: Any) -> Chain:
        return self._add(Step(self.last, formula, _text(reason, values), self.started))

    def starts(self, formula: Expr, reason: str) -> Chain:
        """The head's definition. It is checked against the model, unless that takes three integrals at once."""
        if nesting(self.head) > 2 + bool(self.work.space().sizes):
            return self._add(Definition(self.last, formula, say(reason)))
        return self.equals(formula, reason)

    def proportional(self, variables: Iterable[Expr], formula: Expr, reason: str | Text, *values: Any) -> Chain:
        parts = [f for part in self.last.args for f in factors(part)] if type(self.last) is Times else []
        if len(parts) == len(factors(formula)) and set(parts) == set(factors(formula)):
            return self  # the same factors in another order
        return self._add(
            Proportion(self.last, formula, _text(reason, values), self.started, variables=tuple(variables))
        )

    def follow(self, solved: Solved, outside: Expr = ONE) -> Chain:
        """The lines of an integral that is multiplied by `outside`."""
        for link in solved.links:
            self.equals(in_front(outside, link.formula), link.reason)
        return self

    def tidy(self, value: Expr) -> Expr:
        """End at the short form of `value`, which equals the last line."""
        facts = self.work.facts
        short = tidy(value, facts)
        if cancel_gammas(value, facts) != value:
            opened = times(*[as_gammas(f, facts) for f in self._factors(value)])
            if size(opened) < 30 and any(type(base_exponent(f)[0]) in (sp.beta, sp.binomial) for f in factors(value)):
                self.equals(opened, "write as factorials" if opened.has(sp.factorial) else "write as gamma functions")
            self.equals(short, "cancel" if not opened.has(sp.gamma) else say("use {}", GAMMA_RULE))
        elif (
            self.started
            and type(self.last) is Times
            and mul(*self.last.args) == short
            and size(short) >= size(self.last) - 1
            and getattr(self.work.items[-1], "right", None) == self.last
        ):
            self.work.items[-1], self.last = replace(self.work.items[-1], right=short), short  # type: ignore[type-var]
        else:
            self.equals(short, "simplify")
        return short

    def _factors(self, value: Expr) -> list[Expr]:
        shown = self.last.args if type(self.last) is Times and mul(*self.last.args) == value else (value,)
        groups = [[f for f in factors(part) if as_gammas(f, self.work.facts) != f] for part in shown]
        special = [f for group in groups for f in group]
        return [div(value, mul(*special)), *special]

    def conclude(self, value: Expr, final: bool = True) -> Expr:
        """Write the names out where the result stays short, and mark the last line as the result."""
        for kinds in (("parameter",), ("parameter", "sum")):
            opened = unfold(value, kinds)
            if (
                opened != value
                and size(opened) <= 2 * SHORT_RESULT
                and size(short := tidy(opened, self.work.facts)) <= SHORT_RESULT
            ):
                used = [name for name in dict.fromkeys(names(value)) if name.kind in kinds]
                self.equals(short, "insert {}", used)
                value = short
        if final:
            self.work.mark_result()
        return value


GAMMA_RULE = Pair(formula("gamma(a + 1)"), "=", formula("a*gamma(a)"))


def _text(reason: str | Text, values: tuple[Any, ...]) -> Text:
    return say(reason, *values) if isinstance(reason, str) else reason


class Sheet:
    """Steps, and the facts under which they hold."""

    def __init__(self, title: str, facts: Facts, symbols: Symbols, check: bool = True) -> None:
        self.title, self.facts, self.symbols, self.check = title, facts, symbols, check
        self.items: list[Item] = []
        self.unknowns: frozenset[Expr] = frozenset()
        self.data: tuple[Expr, ...] = ()
        self.source = Source([], [], [], [], symbols)
        self.stated: list[Relation] = []  # what the problem itself implies
        self.conditions: list[Relation] = []  # what the derivation needs besides
        self.tried_where: list[Relation] = []  # where intermediate lines hold
        self.possible: list[Relation] = []  # what the data must meet to have a positive density
        self.last_chain = Chain(self, ONE)
        self.numerically: Answer | None = None  # the question's definition, to evaluate where no formula serves
        self.simpler: Callable[[], Answer | None] = lambda: None  # the same, with fewer integrals left to do

    def heading(self, title: str) -> None:
        self.items.append(Heading(title))

    def say(self, text: str | Text, *values: Any) -> None:
        if (sentence := _text(text, values)) not in self.items or not sentence.values:
            self.items.append(sentence)

    def aside(self, text: str | Text, *values: Any) -> None:
        self.items.append(Aside(_text(text, values)))

    def chain(self, head: Expr) -> Chain:
        return Chain(self, head)

    def mark_result(self) -> None:
        k = max(k for k, item in enumerate(self.items) if isinstance(item, Step))
        self.items[k] = replace(self.items[k], final=True)  # type: ignore[type-var]

    def assume(self, relations: Iterable[Relation], why: str = "This needs {}.") -> None:
        new = [r for r in dict.fromkeys(relations) if not self.facts.decide(r)]
        if new:
            self.conditions += new
            self.facts = self.facts.given(new)
            self.aside(why, new)

    def observe(self, relations: Iterable[Relation], aloud: bool = True) -> None:
        """The data have occurred, so they meet these relations."""
        if not (new := list(dict.fromkeys(relations))):
            return
        known = self.facts.without(lambda r: depends(r.expr, self.unknowns))  # those take possible data for granted
        new = [r for r in new if not known.decide(r)]
        if impossible := [r for r in new if known.decide(r) is False]:
            self.refuse("the data are impossible under this model, for they would need {}", impossible)
        self.possible += new
        self.facts = self.facts.given(new)
        if new and aloud:
            self.aside("The data are possible only if {}.", new)

    def space(self) -> Space:
        return Space(self.facts.given(self.tried_where))

    def setting(self) -> Setting:
        conditions = (*self.stated, *self.possible, *self.conditions)
        return Setting(
            self.space(), self.facts, conditions, self.symbols, self.unknowns, frozenset(self.data), self.source,
            tuple(self.conditions), tuple(self.possible),
        )  # fmt: skip

    def finish(self, answer: Answer) -> Derivation:
        if self.numerically is not None and (not answer.numerical or self.conditions):
            answer = replace(answer, definition=self.numerically)
        return Derivation(self.title, self.items, answer, self.setting(), self.check)

    def refuse(self, text: str | Text, *values: Any) -> NoReturn:
        raise DoesNotExist(words(_text(text, values)))

    def give_up(self, what: Text) -> NoReturn:
        self.aside("No closed form was found for {}.", what)
        message = words(say("no closed form was found for {}", what))
        if self.numerically is None:
            raise NoClosedForm(message, self.finish(Answer(None)))
        with time_limit():
            answer = self.simpler() or self.numerically
        raise NoClosedForm(message + "; given numbers, it can be evaluated numerically", self.finish(answer))


class Work(Sheet):
    """A question about a joint distribution."""

    def __init__(self, joint: Joint, title: str, check: bool) -> None:
        super().__init__(title, joint.facts, joint.symbols.copy(), check)
        self.joint, self.stated, self.source = joint, list(joint.stated), joint.source
        self.unknowns = frozenset(v.symbol for v in joint.unknowns)
        self.data = tuple(v.name for v in joint.data)
        self.ranges = dict(joint.ranges)
        self.extra: list[Expr] = []  # new variables, drawn after the model's
        self.given_data = True  # the question is conditional on the data, and not about their density
        self.asked: set[Expr] = set()  # the symbols in the question

    def copy(self) -> Work:
        twin = copy.copy(self)
        for name in ("items", "conditions", "possible", "tried_where", "extra"):
            setattr(twin, name, list(getattr(self, name)))
        return twin

    def space(self) -> Space:
        space = self.joint.space(self.facts.given(self.tried_where))
        return Space(space.facts, (*space.symbols, *self.extra), self.ranges, space.sizes)

    def take(self, given: Any) -> Expr:
        """The user's expression; an indexed name stands for its member."""
        e = self.joint.lower(self.joint.reading.expression(given, self.symbols))
        variable = self.joint.variable(e)
        self.asked |= free(e)
        return variable.symbol if variable else e

    def need_unknowns(self) -> None:
        if not self.joint.unknowns:
            choices = ", ".join(map(str, self.joint.constants)) or "none"
            raise ModelError(
                f"this model has no unobserved variable; give one of its constants ({choices}) a prior with `~`, "
                "or ask for its `mle`"
            )

    def fresh(self, wishes: Sequence[str]) -> Expr:
        """A symbol that the model does not use."""
        space = self.space()
        used = (*space.symbols, *space.plates, *self.asked, *[s for r in self.facts.relations for s in free(r.expr)])
        taken = {key_of(s) for s in used}
        choices = (wish + "'" * k for k in itertools.count() for wish in wishes)
        return sp.Symbol(next(name for name in choices if key_of(name) not in taken))

    def name(self, t: Expr, letters: dict[str, Expr]) -> dict[str, Expr]:
        """Short names for a kernel's parameters, if any of them is long: aₙ for what was a in the prior."""
        if not any(_is_long(value) for value in letters.values()):
            return letters
        return {role: self._named(t, role, value) for role, value in letters.items()}

    def _named(self, t: Expr, role: str, value: Expr) -> Expr:
        sizes = [v.plate.hi for v in self.joint.data if v.plate]
        mark = (
            "'"
            if not sizes and not self.joint.sizes
            else f"_{sizes[0]}"
            if len(set(sizes)) == 1 and sizes[0].is_Symbol
            else "_n"
        )
        if role == "var":
            constant, unknown = separate(together(value), self.unknowns)
            if unknown is not ONE:
                below = div(ONE, constant)
                return (
                    div(unknown, Name("k" + mark, below))
                    if below.is_Add and size(unknown) < 3
                    else shortest(value, self.facts)
                )
            value = shortest(value, self.facts)
        if size(value) < 2 or depends(value, self.unknowns) or (role == "var" and not _is_long(value)):
            return value
        prior = self.joint.variable(t)
        own = free(prior.density) | free(prior.span.lo) | free(prior.span.hi) if prior else frozenset()
        parts = value.args if type(value) in (sp.Max, sp.Min) else terms(value)
        kept = [part for part in parts if part.is_Symbol and part in own]
        if not kept and not _is_long(value) and role != "mean":
            return value
        letter = {"var": "tau", "df": "nu", "limit": "l" if type(value) is sp.Max else "h"}.get(role, role)
        if mark == "'" and role in ("mean", "var"):
            return Name("m_1" if role == "mean" else "v_1", value)
        if role == "mean":
            letter = t.name if prior and t.is_Symbol else "m"
        elif kept and role not in ("var", "S"):
            letter = re.sub(r"_?0$", "", kept[0].name)
        return Name(letter + mark + "^2" * (role == "var"), value)

    def name_centres(self, t: Expr, letters: dict[str, Expr]) -> dict[str, Expr]:
        """Within an expectation, only a completed square gets names."""
        if "mean" not in letters or not any(_is_long(value) for value in letters.values()):
            return letters
        short = {"mean": "m", "var": "v"}
        return {
            role: Name(short[role], shortest(value, self.facts))
            if role in short and _is_long(value) and not depends(value, self.unknowns)
            else value
            for role, value in letters.items()
        }


def scalars_only(*expressions: Expr) -> None:
    for e in expressions:
        if shape(e):
            raise ModelError(f"this question is about a number, and `{e}` is a vector or a matrix")


def answered(sheet: Any, question: Callable[..., Answer], *args: Any, **options: Any) -> Derivation:
    """Run a question on a sheet; being stuck becomes `NoClosedForm`, with the steps so far."""
    try:
        with time_limit():
            answer = question(sheet, *args, **options)
    except Stuck as stuck:
        what = stuck.args[0]
    except NotDifferentiable:
        what = say("a derivative that this question needs")
    except TooLarge:
        what = say("this question, whose formulas grow too large")
    else:
        return sheet.finish(answer)
    return sheet.give_up(what)


def _is_long(e: Expr) -> bool:
    if type(e) in (sp.Max, sp.Min) or (shape(e) and size(e) > 2):
        return True
    return size(e) > 3 + (len(free(e)) == 1) or any(
        size(term) > 1 and next(names(term), None) is not None for term in terms(e) if e.is_Add
    )

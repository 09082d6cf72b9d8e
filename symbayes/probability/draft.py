"""How an operation returns its steps.

An operation takes a `Setting` and returns a `Derived`: its value, its steps, and the setting after them. It changes
nothing else, so its caller may keep the steps, fold them into one, or drop them and try another way.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Concatenate, Generic, NoReturn, ParamSpec, Self, TypeVar

import sympy as sp

from symbayes.algebra.build import TooLarge, div, mul
from symbayes.algebra.constants import ONE
from symbayes.algebra.differentiate import NotDifferentiable
from symbayes.algebra.facts import Facts
from symbayes.algebra.gammas import as_gammas, cancel_gammas
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import BINDERS, Expr, Kind
from symbayes.algebra.polynomial import factor
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import unfold
from symbayes.algebra.tidy import orient, sign_inside, tidy
from symbayes.algebra.trees import base_exponent, depends, factors, looks_negative, names, order, size, terms, walk
from symbayes.errors import DoesNotExist
from symbayes.joint.joint import Joint
from symbayes.numeric.integrands import nesting
from symbayes.probability.measure import Factor
from symbayes.probability.setting import Setting
from symbayes.render.terminal import words
from symbayes.steps.display import Shown, Term, Times, general, in_front, times
from symbayes.steps.outcome import Solved
from symbayes.steps.rules import INSERT_DENSITIES, SIMPLIFY, inserting
from symbayes.steps.step import (
    ALGEBRA,
    Aside,
    Definition,
    Heading,
    Item,
    Pair,
    Proportion,
    Recalled,
    Rule,
    Span,
    Step,
    Text,
    runs_on,
    say,
)
from symbayes.syntax.expressions import formula

T = TypeVar("T")
P = ParamSpec("P")
SHORT_RESULT = 26  # names are written out in a result that stays this small
RECURRENCE = Rule(
    "recurrence",
    say("use {}", Pair(general(formula("gamma(z + 1)")), "=", general(formula("z*gamma(z)")))),
    routine=True,
)


@dataclass(frozen=True)
class Derived(Generic[T]):
    value: T
    items: tuple[Item, ...]
    setting: Setting

    @property
    def steps(self) -> list[Step]:
        return [item for item in self.items if isinstance(item, Step)]


class Stuck(Exception):
    """No formula was found for `what`. `so_far` has the steps up to there."""

    def __init__(self, what: Text, so_far: Derived[None] | None = None) -> None:
        super().__init__()
        self.what, self.so_far = what, so_far


def operation(body: Callable[Concatenate[Draft, P], T]) -> Callable[Concatenate[Setting, P], Derived[T]]:
    """The body writes into a draft of its own."""

    @functools.wraps(body)
    def run(setting: Setting, /, *args: P.args, **options: P.kwargs) -> Derived[T]:
        return Draft(setting).written(body, *args, **options)

    return run


def refuse(reason: str, *values: object) -> NoReturn:
    raise DoesNotExist(words(say(reason, *values)))


class Draft:
    """The steps of one operation, while it writes them."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.items: list[Item] = []

    @property
    def facts(self) -> Facts:
        return self.setting.facts

    @property
    def joint(self) -> Joint:
        return self.setting.joint

    @property
    def unknowns(self) -> frozenset[Expr]:
        return self.setting.unknowns

    def written(self, body: Callable[Concatenate[Self, P], T], *args: P.args, **options: P.kwargs) -> Derived[T]:
        try:
            value = body(self, *args, **options)
        except Stuck as stuck:
            what = self.salvage(stuck)
        except NotDifferentiable:
            what = say("a derivative that this question needs")
        except ZeroDivisionError:
            what = say("this question, whose formulas divide by 0 somewhere")
        except (TooLarge, RecursionError):
            what = say("this question, whose formulas grow too large")
        else:
            return Derived(value, tuple(self.items), self.setting)
        raise Stuck(what, Derived(None, tuple(self.items), self.setting))

    def keep(self, derived: Derived[T]) -> T:
        for item in derived.items:
            if isinstance(item, Recalled):
                self.recall(item)
            else:
                self.items.append(item)
        self.setting = derived.setting
        return derived.value

    def keep_where(self, derived: Derived[T], where: tuple[Relation, ...]) -> T:
        """Its steps are claimed only where these relations hold, and what follows is not limited to there."""
        tried, facts = self.setting.tried_where, self.facts
        items = [
            replace(item, where=(*item.where, *where)) if isinstance(item, Step) else item for item in derived.items
        ]
        value = self.keep(replace(derived, items=tuple(items)))
        tried = tuple(r for r in self.setting.tried_where if r in tried or r not in where)
        self.change(tried_where=tried, facts=facts.given(self.setting.conditions))
        return value

    def salvage(self, stuck: Stuck) -> Text:
        """Keep the steps of an operation that got stuck, and say where."""
        if stuck.so_far:
            self.keep(stuck.so_far)
        return stuck.what

    def run(self, act: Callable[Concatenate[Setting, P], Derived[T]], *args: P.args, **options: P.kwargs) -> T:
        """The value of an operation, with its steps kept."""
        return self.keep(act(self.setting, *args, **options))

    def change(self, **fields: Any) -> None:
        self.setting = replace(self.setting, **fields)

    def know(self, relations: Iterable[Relation] = (), integers: Iterable[Expr] = (), new: Iterable[Expr] = ()) -> None:
        """Facts that hold by construction, perhaps of `new` symbols."""
        self.change(facts=self.facts.given(relations, integers), extra=(*self.setting.extra, *new))

    def introduce(self, density: Factor) -> Factor:
        """Its variables are new unknowns."""
        self.know(density.constraints, [s.variable for s in density.spans if s.discrete], density.variables[::-1])
        self.change(unknowns=self.unknowns.union(density.variables))
        return density

    def assume(self, relations: Iterable[Relation], why: str = "This needs {}.") -> None:
        """Conditions of the formula."""
        self.change(needed=self.setting.needed + self._undecided(relations, why))

    def require(self, relations: Iterable[Relation], why: str = "") -> None:
        """Conditions without which the question has no sense."""
        self.change(stated=self.setting.stated + self._undecided(relations, why))

    def _undecided(self, relations: Iterable[Relation], why: str) -> tuple[Relation, ...]:
        new = [r for r in dict.fromkeys(relations) if not self.facts.decide(r)]
        self.know(new)
        if new and why:
            self.aside(why, new)
        return tuple(new)

    def observe(self, relations: Iterable[Relation], aloud: bool = True) -> None:
        """The data have occurred, so they meet these relations."""
        if not (new := list(dict.fromkeys(relations))):
            return
        known = self.facts.without(lambda r: depends(r.expr, self.unknowns))  # those take possible data for granted
        new = [r for r in new if not known.decide(r)]
        if impossible := [r for r in new if known.decide(r) is False]:
            refuse("the data are impossible under this model, for they would need {}", impossible)
        self.change(possible=(*self.setting.possible, *new), facts=self.facts.given(new))
        if new and aloud:
            self.aside("The data are possible only if {}.", new)

    def heading(self, title: str) -> None:
        self.items.append(Heading(title))

    def say(self, text: str, *values: object) -> None:
        self.items.append(say(text, *values))

    def aside(self, text: str, *values: object) -> None:
        self.items.append(Aside(say(text, *values)))

    def show(self, symbol: Expr, as_this: Expr) -> None:
        self.change(shown_as={**self.setting.shown_as, symbol: as_this})

    def pose(self, text: str, *values: object) -> None:
        self.change(posed=(*self.setting.posed, say(text, *values)))

    def quote(self, derived: Derived[Expr], head: Expr, rule: Rule) -> Expr:
        """One step that holds all the steps which lead to a value. Only their conditions are said aloud."""
        self.keep(replace(derived, items=tuple(item for item in derived.items if isinstance(item, Aside))))
        self.chain(head).equals(derived.value, rule.through(derived.steps))
        return derived.value

    def recall(self, *facts: Recalled) -> None:
        """They go before a sentence that is leading into a display."""
        place = len(self.items) - bool(self.items and runs_on(self.items[-1]))
        self.items[place:place] = [fact for fact in facts if fact not in self.items]

    def chain(self, head: Expr, continues: bool = False) -> Chain:
        return Chain(self, head, head, continues)

    def mark_result(self) -> Step:
        k, step = next((k, s) for k, s in reversed(list(enumerate(self.items))) if isinstance(s, Step))
        self.items[k] = replace(step, final=True)
        return step

    def shortened(self, value: Expr) -> Expr:
        """The last chain ends at `value`; write its names out where it stays short."""
        chain = self.chain(next(item.right for item in reversed(self.items) if isinstance(item, Step)), True)
        for kinds in ((Kind.PARAMETER,), (Kind.PARAMETER, Kind.SUM)):
            opened = unfold(value, *kinds)
            if opened != value and not shape(value) and size(opened) <= 2 * SHORT_RESULT:
                if size(short := tidy(opened, self.facts)) <= SHORT_RESULT:
                    chain.equals(
                        short, inserting(name for name in sorted(set(names(value)), key=order) if name.kind in kinds)
                    )
                    value = short
        return value

    def conclude(self, value: Expr) -> Expr:
        """The last chain ends at the result."""
        value = self.shortened(value)
        self.mark_result()
        return value


def _as_one_fraction(e: Expr, facts: Facts) -> Expr:
    """Short fractions over powers of one letter are joined: 1/p² - 1/p is (1 - p)/p²."""
    below = [{base for base, k in map(base_exponent, factors(term)) if looks_negative(k)} for term in terms(e)]
    is_alike = e.is_Add and size(e) < 12 and len(below[0]) == 1 and all(own == below[0] for own in below)
    return sign_inside(orient(factor(e), facts), facts) if is_alike else e


@dataclass
class Chain:
    """Lines that each follow from the one before."""

    draft: Draft
    head: Expr
    last: Expr
    started: bool

    def _add(self, step: Step) -> Chain:
        if step.right != self.last:
            self.draft.items.append(step)
            self.last, self.started = step.right, True
        return self

    def equals(self, formula: Expr, rule: Rule = ALGEBRA, over: Span | None = None) -> Chain:
        if rule == INSERT_DENSITIES and sum(type(part) is Term for part in walk(self.last)) == 1:
            rule = rule.saying("insert the mass function" if type(self.last) is sp.Sum else "insert the density")
        return self._add(Step(self.last, formula, rule, self.started, over=over))

    def starts(self, formula: Expr, rule: Rule) -> Chain:
        """The head's definition. It is checked against the model, unless that takes three integrals at once."""
        deep = nesting(self.last) > 2 and nesting(self.last) > 2 + bool(self.draft.setting.space.sizes)
        return self._add((Definition if deep else Step)(self.last, formula, rule))

    def proportional(self, variables: Iterable[Expr], formula: Expr, rule: Rule, over: Span | None = None) -> Chain:
        parts = [f for part in self.last.args for f in factors(part)] if type(self.last) is Times else []
        if len(parts) == len(factors(formula)) and set(parts) == set(factors(formula)):
            return self  # the same factors in another order
        return self._add(Proportion(self.last, formula, rule, self.started, variables=tuple(variables), over=over))

    def follow(self, solved: Solved, outside: Expr = ONE) -> Chain:
        """The lines of an integral that is multiplied by `outside`."""
        for link in solved.links:
            line = in_front(outside, link.formula)
            if link.cancels and type(line) is Times:
                done = [part for part in line.args if not isinstance(part, (Shown, *BINDERS))]
                line = times(tidy(mul(*done), self.draft.facts), *[part for part in line.args if part not in done])
            self.equals(line, link.rule)
        return self

    def tidy(self, value: Expr, facts: Facts | None = None) -> Expr:
        """End at the short form of `value`, which equals the last line."""
        facts, items = facts or self.draft.facts, self.draft.items
        short = _as_one_fraction(sign_inside(tidy(value, facts), facts), facts)
        reordered = type(self.last) is Times and mul(*self.last.args) == short and size(short) >= size(self.last) - 1
        if cancel_gammas(value, facts) != value:
            self._cancel(value, short, facts)
        elif self.started and reordered and isinstance(step := items[-1], Step) and step.right == self.last:
            items[-1], self.last = replace(step, right=short), short
        else:
            self.equals(short, SIMPLIFY)
        return short

    def _cancel(self, value: Expr, short: Expr, facts: Facts) -> None:
        shown = self.last.args if type(self.last) is Times and mul(*self.last.args) == value else (value,)
        special = [f for part in shown for f in factors(part) if as_gammas(f, facts) != f]
        opened = times(*[as_gammas(f, facts) for f in (div(value, mul(*special)), *special)])
        if size(opened) < 30 and any(type(base_exponent(f)[0]) in (sp.beta, sp.binomial) for f in factors(value)):
            what = "factorials" if opened.has(sp.factorial) else "gamma functions"
            self.equals(opened, Rule(f"write as {what}", routine=True))
        if short.has(sp.beta) and not value.has(sp.beta):
            self.equals(short, Rule("write as a Beta function", routine=True))
        else:
            self.equals(short, RECURRENCE if opened.has(sp.gamma) else Rule("cancel", routine=True))

"""The kinds of step, and the prose between them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation, between
from symbayes.distributions.family import Distribution


class Text(NamedTuple):
    """Words with a `{}` for each value: a formula, a relation, a `Law`, a list of these, or more text."""

    words: str
    values: tuple[object, ...] = ()


class Listing(tuple[object, ...]):
    """Values that are read out as "a, b and c"."""


def say(words: str, *values: object) -> Text:
    return Text(words, tuple(Listing(x) if isinstance(x, list) else x for x in values))


class Pair(NamedTuple):
    """`left sign right` within a sentence."""

    left: Expr | None
    sign: str
    right: Expr | None


class Law(NamedTuple):
    """`variable | given ∼ distribution`."""

    variable: Expr
    given: tuple[Expr, ...]
    distribution: Distribution


class Span(NamedTuple):
    """The range of a variable: an interval, or consecutive integers. At its `atoms`, a density is a probability."""

    variable: Expr
    lo: Expr
    hi: Expr
    discrete: bool
    atoms: tuple[Expr, ...] = ()

    @property
    def constraints(self) -> tuple[Relation, ...]:
        if shape(self.variable):  # the ends of a vector of counts are those of their total
            return ()
        closed = [self.discrete or any(map(end.has, self.atoms)) for end in (self.lo, self.hi)]
        return *between(self.lo, self.variable, sp.oo, not closed[0]), *between(
            -sp.oo, self.variable, self.hi, not closed[1]
        )


class Heading(NamedTuple):
    title: str


def in_a_sentence(title: str) -> str:
    """Without its capital, unless it begins with a name or with an initial."""
    named = re.match(r"Bayes|Cramér|Fisher|Jeffreys|Kullback|Laplace|Gibbs|[A-Z]+\b(?<!^A)", title)
    return title if named else title[:1].lower() + title[1:]


class Aside(NamedTuple):
    """A sentence that a slide keeps too."""

    text: Text


class Taken(Aside):
    """The numbers of an example. They hold until others are taken."""


class Recalled(NamedTuple):
    """A standing fact, which a page states only once."""

    text: Text


@dataclass(frozen=True)
class Rule:
    """Why a step holds. `sentence` stands beside the step, and is the rule's name unless it is given."""

    name: str
    sentence: Text | None = None
    identity: Pair | None = None  # in letters of its own
    conditions: tuple[Relation, ...] = ()  # of the identity
    steps: tuple[Step, ...] = field(default=(), compare=False)  # the finer steps inside this use of it
    routine: bool = False  # it only rearranges, and is not what the chain is about

    def saying(self, words: str, *values: object) -> Rule:
        return replace(self, sentence=say(words, *values))

    def through(self, steps: Iterable[Step]) -> Rule:
        return replace(self, steps=tuple(steps))

    def statements(self) -> Iterator[Recalled]:
        """The identities that it and its finer steps rest on."""
        if self.identity:
            needs = say(" for {}", list(self.conditions)) if self.conditions else say("")
            yield Recalled(say(f"The {self.name} is {{}}{{}}.", self.identity, needs))
        for step in self.steps:
            yield from step.rule.statements()


ALGEBRA = Rule("algebra", Text(""))  # it goes without saying


@dataclass(frozen=True)
class Step:
    """`left = right`, by a rule. A step that `continues` a chain has the last step's right side as its left."""

    left: Expr
    right: Expr
    rule: Rule = ALGEBRA
    continues: bool = False
    final: bool = False  # it states a result
    where: tuple[Relation, ...] = field(default=(), kw_only=True)  # it is claimed only where these hold
    over: Span | None = field(default=None, kw_only=True)  # the range to show beside it
    sign = "="

    @property
    def reason(self) -> Text:
        return say("{}", self.over) if self.over else self.rule.sentence or Text(self.rule.name)


@dataclass(frozen=True)
class Definition(Step):
    """What the model gives, written out; there is nothing in it to check."""

    proportional: bool = False


@dataclass(frozen=True)
class Stated(Definition):
    """A line of the model: the law of the variable whose density is on the left."""

    law: Law = field(kw_only=True)
    sign = "∼"


@dataclass(frozen=True)
class Rounded(Definition):
    """A line of a worked example whose numbers are rounded."""

    sign = "≈"


@dataclass(frozen=True)
class Proportion(Step):
    """The sides differ by a factor that is free of the variables."""

    variables: tuple[Expr, ...] = ()
    positive: bool = True  # the factor must be
    sign = "∝"


@dataclass(frozen=True)
class Approximation(Step):
    """The sides agree to second order about the centre."""

    centre: tuple[tuple[Expr, Expr], ...] = ()
    sign = "≈"


@dataclass(frozen=True)
class Distributed(Step):
    """The density on the left is that of the law, which is on the right."""

    law: Law | None = None
    approximate: bool = False
    sign = "∼"


@dataclass(frozen=True)
class Maximum(Step):
    """`left` is largest at the estimates, among the values of the variables that meet the constraints."""

    estimates: tuple[tuple[Expr, Expr], ...] = ()  # each variable and the name of its estimate
    constraints: tuple[Relation, ...] = ()
    sign = "max"


class Bracket(NamedTuple):
    """The credible interval for `quantity` at this level."""

    quantity: Expr
    lo: Expr
    hi: Expr
    level: Expr
    at_least: bool = False


class Procedure(NamedTuple):
    """An algorithm in a box. Each line has its depth."""

    title: str
    lines: tuple[tuple[int, Text], ...]


Item = Procedure | Heading | Text | Aside | Recalled | Step | Bracket


class Link(NamedTuple):
    """The next line of a chain of equalities."""

    formula: Expr
    rule: Rule
    cancels: bool = False  # it is shown after cancelling with the constant in front of it


def linked(head: Expr, links: Sequence[Link]) -> list[Step]:
    lefts = [head, *[link.formula for link in links]]
    return [Step(left, link.formula, link.rule, continues=k > 0) for k, (left, link) in enumerate(zip(lefts, links))]


def runs_on(item: object) -> bool:
    """Whether it is a sentence that ends in the display after it."""
    text = item.text if isinstance(item, Aside) else item
    return isinstance(text, Text) and not text.words.endswith(".")


def last_result(items: Sequence[Item]) -> Item | None:
    return next((i for i in reversed(items) if isinstance(i, Bracket) or isinstance(i, Step) and i.final), None)

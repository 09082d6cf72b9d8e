"""The kinds of step, and the prose between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from symbayes.algebra.facts import Relation
from symbayes.algebra.nodes import Expr
from symbayes.distributions.family import Distribution


class Text(NamedTuple):
    """Words with a `{}` for each value: a formula, a relation, a `Law`, a list of these, or more text."""

    words: str
    values: tuple[Any, ...] = ()


class Listing(tuple[Any, ...]):
    """Values that are read out as "a, b and c"."""


def say(words: str, *values: Any) -> Text:
    return Text(words, tuple(Listing(x) if isinstance(x, list) else x for x in values))


class Pair(NamedTuple):
    """`left sign right` within a sentence."""

    left: Any
    sign: str
    right: Any


class Law(NamedTuple):
    """`variable | given ∼ distribution`."""

    variable: Expr
    given: tuple[Any, ...]
    distribution: Distribution


class Span(NamedTuple):
    """The range of a variable: an interval, or consecutive integers."""

    variable: Expr
    lo: Expr
    hi: Expr
    discrete: bool


class Heading(NamedTuple):
    title: str


class Aside(NamedTuple):
    """A sentence that a slide keeps too."""

    text: Text


@dataclass(frozen=True)
class Step:
    """`left = right`, and the reason. A step that `continues` a chain has the last step's right side as its left."""

    left: Expr
    right: Expr
    reason: Text = Text("")
    continues: bool = False
    final: bool = False  # it states a result
    where: tuple[Relation, ...] = field(default=(), kw_only=True)  # it is claimed only where these hold
    sign = "="


@dataclass(frozen=True)
class Definition(Step):
    """What the model gives, written out; there is nothing in it to check."""

    proportional: bool = False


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


Item = Heading | Text | Aside | Step | Bracket


class Link(NamedTuple):
    """The next line of a chain of equalities."""

    formula: Expr
    reason: Text


def last_result(items: Sequence[Item]) -> Item | None:
    return next((i for i in reversed(items) if isinstance(i, Bracket) or isinstance(i, Step) and i.final), None)

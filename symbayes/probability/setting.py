"""What a derivation's symbols are, and what is known about them at one point of it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp

from symbayes.algebra.build import sqrt
from symbayes.algebra.conversion import Symbols
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Name, Squared
from symbayes.algebra.plates import Plates, Ranges
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import depends, free, free_in
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula
from symbayes.numeric.space import Space
from symbayes.steps.display import Term
from symbayes.steps.step import Step, Text
from symbayes.syntax.letters import key_of, spelled


@dataclass(frozen=True)
class Setting:
    joint: Joint
    facts: Facts
    symbols: Symbols
    unknowns: frozenset[Expr]
    data: tuple[Expr, ...]
    ranges: Ranges
    check: bool
    stated: tuple[Relation, ...] = ()  # what the problem itself implies
    possible: tuple[Relation, ...] = ()  # what the data must meet to have a positive density
    needed: tuple[Relation, ...] = ()  # what the formula needs, and the question does not
    tried_where: tuple[Relation, ...] = ()  # where intermediate lines hold
    indices: tuple[Relation, ...] = ()  # what the question's components need, and the rest of the steps do not
    by_members: bool = False  # the steps are about members that are collected from the whole joint density
    claims: tuple[Step, ...] = ()  # checked, and not shown
    moments: Mapping[Expr, Term] = field(default_factory=dict)  # how to show each name that stands for an average
    aliases: Mapping[str, Expr] = field(default_factory=dict)  # the user's letters for indices
    member: Plates = Plates()  # the ranges of the indices of the member that the result is about
    extra: tuple[Expr, ...] = ()  # new symbols, drawn after the model's
    shown_as: Mapping[Expr, Expr] = field(default_factory=dict)  # a new symbol that is only another name for something
    estimator: Name | None = None  # the result of another derivation, which the question is about
    preface: tuple[Text, ...] = ()  # what is said after the model
    posed: tuple[Text, ...] = ()  # the question as an exercise, where its title and its result's name do not say all
    sequels: tuple[Text, ...] = ()  # what that exercise goes on to ask
    asked: frozenset[Expr] = frozenset()  # the symbols in the question

    @classmethod
    def of(cls, joint: Joint, check: bool = False) -> Setting:
        unknowns, data = frozenset(v.symbol for v in joint.unknowns), tuple(dict.fromkeys(v.name for v in joint.data))
        return cls(joint, joint.facts, joint.symbols.copy(), unknowns, data, joint.ranges, check, tuple(joint.stated))

    @property
    def conditions(self) -> tuple[Relation, ...]:
        return (*self.stated, *self.possible, *self.needed)

    @cached_property
    def space(self) -> Space:
        """Where the steps are checked."""
        space = self.joint.space(self.facts.given(self.tried_where))
        return replace(
            space,
            symbols=(*space.symbols, *self.extra),
            ranges=self.ranges,
            irregular=space.irregular or self.by_members,
        )

    def where(self, relations: Iterable[Relation]) -> Setting:
        """For one case of a derivation, whose steps are then kept with `Draft.keep_where`."""
        return replace(self, facts=self.facts.given(relations))

    def unknowns_in(self, *expressions: Expr) -> list[Expr]:
        return [v.symbol for v in self.joint.unknowns if v.symbol in free_in(expressions)]

    def range_of(self, parameters: Sequence[Expr]) -> list[Relation]:
        """What is known about some parameters, apart from the data."""
        about = (r for r in self.facts.relations if depends(r.expr, parameters))
        return [r for r in about if not depends(r.expr, self.data)]

    def support(self, parameters: Sequence[Expr]) -> tuple[Relation, ...]:
        """The part of that which holds no covariate, and so can be the range of a prior."""
        return tuple(r for r in self.range_of(parameters) if not any(s.is_Indexed for s in free(r.expr)))

    def fresh(self, *wishes: str) -> Expr:
        """A symbol that neither the model nor the question uses."""
        taken = set(map(key_of, (*self.space.letters, *self.asked, *free_in(r.expr for r in self.facts.relations))))
        choices = (wish + "'" * k for k in itertools.count() for wish in wishes)
        return sp.Symbol(next(name for name in choices if key_of(name) not in taken))

    def expression(self, given: Formula, formulas: Iterable[Expr]) -> Expr:
        """The user's expression or its text, in the symbols of this setting and of these formulas."""
        symbols, source = self.space.covering(formulas).symbols, self.joint.source
        known = {**{spelled(s.name): s for s in symbols}, **source.known}
        e = replace(source, known=known).expression(given, self.symbols.copy())
        e = subs(e, {s.root: sqrt(s) for s in symbols if isinstance(s, Squared)})
        return subs(e, {s: same for s in free(e) for same in symbols if same.name == s.name and shape(same)})

    def beside(self, other: Setting) -> Setting:
        """With what is known in another model of the same data."""
        symbols = self.symbols.copy()
        symbols.theirs = other.symbols.theirs | symbols.theirs
        return replace(
            self, facts=self.facts.given(other.facts.relations, other.facts.integers), symbols=symbols,
            unknowns=self.unknowns | other.unknowns, ranges={**self.ranges, **other.ranges},
            stated=tuple(dict.fromkeys(self.stated + other.stated)), needed=self.needed + other.needed,
            tried_where=self.tried_where + other.tried_where,
            extra=(*self.extra, *[s for s in other.space.symbols if s not in self.space.symbols]),
        )  # fmt: skip

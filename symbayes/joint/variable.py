"""One variable of a model: a number, a vector or a matrix, with any number of indices."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from symbayes.algebra.build import sub
from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import Domain, entry_sum
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plates
from symbayes.algebra.relations import NULL, Relation
from symbayes.algebra.trees import free_in, unindexed
from symbayes.distributions.family import Distribution, Origin
from symbayes.steps.outcome import Diverges, Outcome, Solved
from symbayes.steps.step import Span


@dataclass(frozen=True, eq=False)
class Variable:
    """`area` is the integral of a density given up to a constant; it is None where no formula was found."""

    symbol: Expr  # a general member, such as y[i, j]
    distribution: Distribution
    density: Expr
    span: Span
    plates: Plates
    parents: frozenset[Expr]
    area: Outcome = Solved(ONE, ())
    closed: bool = False  # its range includes the ends; that matters where an end moves with an integer unknown

    @property
    def name(self) -> Expr:
        return unindexed(self.symbol)

    @cached_property
    def needs(self) -> frozenset[Expr]:
        """The symbols in its density and its range."""
        return free_in((self.density, self.span.lo, self.span.hi))

    @property
    def constraints(self) -> tuple[Relation, ...]:
        return self.span._replace(discrete=self.span.discrete or self.closed).constraints

    @property
    def totals(self) -> list[Relation]:
        """A vector of counts adds up to its number of trials."""
        counts = self.distribution.family.values is Domain.COUNTS
        return [Relation(sub(entry_sum(self.symbol), self.distribution["n"]), NULL)] if counts else []

    @property
    def improper(self) -> bool:
        return isinstance(self.area, Diverges)

    @property
    def unnormalised(self) -> bool:
        return self.distribution.family.origin is Origin.KERNEL

    @property
    def law(self) -> Distribution | None:
        """The distribution of one member, if its family has a name."""
        return replace(self.distribution, plates=Plates()) if self.distribution.family.origin is Origin.NAMED else None

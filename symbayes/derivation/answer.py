"""The result of a question, before it is put in the user's symbols, and its setting."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from symbayes.algebra.facts import Facts, Relation
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plain import Symbols
from symbayes.calculus.eliminate import eliminate
from symbayes.calculus.problem import Diverges, Solved, unnamed
from symbayes.distributions.family import Distribution
from symbayes.joint.source import Source
from symbayes.numeric.check import entries
from symbayes.numeric.optimise import ArgMax, Search
from symbayes.numeric.space import Space


@dataclass(frozen=True)
class Setting:
    """What a derivation's symbols are, and what is known about them."""

    space: Space  # where its steps are checked
    facts: Facts
    conditions: tuple[Relation, ...]
    symbols: Symbols
    unknowns: frozenset[Expr]
    data: frozenset[Expr]
    source: Source
    needed: tuple[Relation, ...] = ()  # those of the conditions that the formula needs, and the question does not
    possible: tuple[Relation, ...] = ()  # those that say that the data can occur


@dataclass(frozen=True)
class Answer:
    """`formula` is an expression or a grid, a tuple or a dict of them, a search, or None. A density has `variables`."""

    formula: Any
    variables: tuple[Expr, ...] = ()
    support: tuple[Relation, ...] = ()
    law: Distribution | None = None
    numerical: bool = False  # the formula is the definition, and has to be integrated or maximised numerically
    proportional: bool = False  # it is a density up to a constant
    improper: bool = False  # it is a density whose total is known to be infinite
    leaks: bool = False  # it is a limit of densities, which may have lost some of their mass
    whole: tuple[bool, ...] = ()  # which of its parts are integers
    at: tuple[ArgMax, tuple[Expr, ...]] | None = None  # a search, and the symbols in the formula for what it finds
    definition: Answer | None = None  # the same quantity, straight from the model as it was written

    def is_proper(self, facts: Facts) -> bool | None:
        """Whether a density has a finite total; None where that is not known."""
        if self.improper:
            return False
        if not (self.proportional or self.leaks):
            return True if self.variables else None
        stages = eliminate(self.formula, self.support, [self.variables], facts, unnamed, search=False)
        if isinstance(stages[-1].outcome, Diverges):
            return False
        return True if all(isinstance(s.outcome, Solved) and not s.outcome.conditions for s in stages) else None

    def expressions(self) -> list[Expr]:
        formula = self.formula
        if isinstance(formula, Search):
            return formula.expressions()
        parts = formula.values() if isinstance(formula, dict) else formula if isinstance(formula, tuple) else [formula]
        return [entry for part in parts if part is not None for entry in entries(part)]

    def shaped(self, values: list[Any], matrix: Any) -> Any:
        """One value for each of `expressions`, in the shape of the formula; `matrix` makes one from rows."""
        if isinstance(self.formula, dict):
            return dict(zip(self.formula, values))
        if isinstance(self.formula, tuple):
            return tuple(values)
        if len(values) == 1:
            return values[0]
        side = round(len(values) ** 0.5)
        return matrix([values[k : k + side] for k in range(0, len(values), side)])

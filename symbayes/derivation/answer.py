"""The result of a question, before it is put in the user's symbols."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation
from symbayes.calculus.eliminate import eliminate, span_of
from symbayes.calculus.problem import unnamed
from symbayes.distributions.family import Distribution
from symbayes.numeric.optimise import ArgMax, Search
from symbayes.numeric.trial import entries
from symbayes.probability.measure import Factor, Measure
from symbayes.steps.display import Label, Role
from symbayes.steps.outcome import Diverges, Solved


@dataclass(frozen=True)
class Answer:
    """A matrix is one expression, a grid. A density has `variables`."""

    formula: Expr | tuple[Expr, ...] | dict[str, Expr] | Search | None
    variables: tuple[Expr, ...] = ()
    support: tuple[Relation, ...] = ()
    law: Distribution | None = None
    numerical: bool = False  # the formula is the definition, and has to be integrated or maximised numerically
    proportional: bool = False  # it is a density up to a constant
    improper: bool = False  # it is a density whose total is known to be infinite
    leaks: bool = False  # it is a limit of densities, which may have lost some of their mass
    atoms: tuple[Expr, ...] = ()  # where a density is a probability
    whole: tuple[bool, ...] = ()  # which of its parts are integers
    at: tuple[ArgMax, tuple[Expr, ...]] | None = None  # a search, and the symbols in the formula for what it finds
    definition: Answer | None = None  # the same quantity, straight from the model as it was written

    @classmethod
    def of(cls, measure: Measure, variables: Sequence[Expr] = ()) -> Answer:
        """A density, with its variables in this order if it is given."""
        first, *others = measure.factors
        variables, law = tuple(variables or measure.variables[::-1]), None if others else first.law
        return cls(
            measure.formula,
            variables,
            measure.constraints,
            law,
            proportional=first.proportional,
            atoms=sum(measure.atoms.values(), ()),
        )

    def measure(self, facts: Facts, label: Label = Label(Role.PRIOR)) -> Measure:
        spans, proper = (
            tuple(span_of(t, self.support, facts) for t in self.variables),
            not (self.improper or self.leaks),
        )
        density = Factor(self.formula, self.formula, self.support, spans, self.law, self.proportional, proper)
        return Measure((density,), spans, label.given, role=label.head)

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

    def shaped(self, values: list[Any], matrix: Callable[[list[list[Any]]], Any]) -> Any:
        """One value for each of `expressions`, in the shape of the formula; `matrix` makes one from rows."""
        if isinstance(self.formula, dict):
            return dict(zip(self.formula, values))
        if isinstance(self.formula, tuple):
            return tuple(values)
        if len(values) == 1:
            return values[0]
        side = round(len(values) ** 0.5)
        return matrix([values[k : k + side] for k in range(0, len(values), side)])

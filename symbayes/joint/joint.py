"""The joint distribution: each variable's density and support, and the facts that the model implies."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symbayes.algebra.build import (
    INFINITE,
    ONE,
    TWO,
    ZERO,
    depends,
    factors,
    free,
    neg,
    order,
    power,
    separate,
    sqrt,
    sub,
    subs,
)
from symbayes.algebra.facts import NONNEGATIVE, NULL, POSITIVE, Facts, Relation, between, less
from symbayes.algebra.matrices import rows, shape, total
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import same
from symbayes.algebra.sample import Plate, ranges_in
from symbayes.algebra.tidy import tidy
from symbayes.calculus.integrate import integrate
from symbayes.calculus.problem import Diverges, Outcome, Problem, Solved
from symbayes.distributions.family import Distribution
from symbayes.distributions.scalar import UNNORMALISED, WRITTEN
from symbayes.errors import ModelError
from symbayes.joint import shapes, structure
from symbayes.joint.requirements import Impossible, domain, on_constants
from symbayes.joint.source import Declared, Source, stem
from symbayes.numeric.check import check
from symbayes.numeric.space import Space
from symbayes.render.terminal import words
from symbayes.steps.step import Span, Step, say


@dataclass(frozen=True, eq=False)
class Variable:
    """`area` is the integral of a density given up to a constant; it is None where no formula was found."""

    symbol: Expr
    distribution: Distribution
    density: Expr
    span: Span
    plate: Plate | None
    parents: frozenset[Expr]
    area: Outcome = Solved(ONE, ())
    closed: bool = False  # its range includes the ends; that matters where an end moves with an integer unknown

    @property
    def name(self) -> Expr:
        return stem(self.symbol)

    @property
    def constraints(self) -> list[Relation]:
        return between(self.span.lo, self.symbol, self.span.hi, not (self.span.discrete or self.closed))

    @property
    def totals(self) -> list[Relation]:
        """A vector of counts adds up to its number of trials."""
        counts = getattr(self.distribution.family, "values", "") == "counts"
        return [Relation(sub(total(self.symbol), self.distribution["n"]), NULL)] if counts else []

    @property
    def improper(self) -> bool:
        return isinstance(self.area, Diverges)

    @property
    def unnormalised(self) -> bool:
        return self.distribution.family in UNNORMALISED


class Joint:
    """`only` keeps just these variables, the others becoming constants; `squares` are symbols to be used squared."""

    def __init__(
        self, source: Source, only: Iterable[Expr] | None = None, squares: Iterable[Expr] = (),
        observed: Iterable[Expr] | None = None, assumed: Iterable[Relation] = (),
    ) -> None:  # fmt: skip
        self.source, self.symbols = source, source.symbols.copy()
        declared, self.arrays = shapes.shaped(structure.ordered(source.declared))
        shaped = {key: self.arrays.get(e, e) for key, e in source.known.items()}
        self.reading = replace(source, known=shaped)  # for the text of a question, which needs to know the shapes
        declared = [d for d in declared if only is None or stem(d.symbol).name in {s.name for s in only}]
        declared, self.ranges = structure.with_plates([structure.substituted(d, self.arrays) for d in declared])
        self.sizes = shapes.sizes(declared)
        self.ranges = {
            base: plate for d in declared for _, e in d.distribution.parameters for base, plate in ranges_in(e)
        } | self.ranges
        squared = [*squares, *[d.symbol.args[0] for d in declared if d.symbol.is_Pow]]
        self.roots = {s: sqrt(sp.Symbol(f"{s.name}^2")) for s in squared}
        self.symbols.theirs |= {r.args[0]: sp.Pow(self.symbols.theirs.get(s, s), 2) for s, r in self.roots.items()}
        self._declared = [structure.substituted(d, self.roots) for d in declared]
        self.variables: list[Variable] = []
        self.stated: list[Relation] = []  # the facts about constants, for the reader
        self.facts = self._assumed(assumed)
        for d in self._declared:
            self._add(d)
        names = [self.lower(s) for s in (source.observed if observed is None else observed)]
        names = [power(s, TWO) if s.is_Pow else s for s in names]
        childless = [v for v in self.variables if not any(v.symbol in other.parents for other in self.variables)]
        names = [getattr(s, "name", "") for s in names]
        self.data = [v for v in self.variables if v.name.name in names] if names else childless
        self.observed, self.unknowns = self.data, [v for v in self.variables if v not in self.data]
        if only is None:
            self._check_assumptions()

    def lower(self, e: Expr) -> Expr:
        """A user's expression, with squares as variables and each indexed name under its own index."""
        members = {
            s: s.args[0][self.ranges[s.args[0]].i]
            for s in free(e)
            if s.is_Indexed and s.args[0] in self.ranges and s.args[1].is_Symbol
        }
        return subs(subs(e, self.arrays), self.roots | members)

    def _assumed(self, more: Iterable[Relation]) -> Facts:
        """The user's assumptions on constants. Those on variables wait until their supports are known."""
        source, variables = self.source, {stem(d.symbol) for d in self.source.declared}
        names = {stem(d.symbol) for d in self._declared}
        indices = {d.distribution.plate[0] for d in source.declared if d.distribution.plate}
        flagged = [
            r for r in source.symbols.relations if not depends(r.expr, variables) and not free(r.expr) <= indices
        ]
        relations = [Relation(self.lower(r.expr), r.sign) for r in (*source.relations, *flagged, *more)]
        integers = [*source.integers, *[s for s in source.symbols.integers if s not in variables]]
        self._pending = [r for r in relations if depends(r.expr, names)]
        self.facts = Facts().given(
            [Relation(root.args[0]) for root in self.roots.values() if root.args[0] not in names], integers
        )
        self.facts = self.facts.given([], self.sizes)
        self._state([less(ONE, n, False) for n in self.sizes])
        for plate in dict.fromkeys(self.ranges.values()):
            self.facts = self.facts.given([], [plate.i, *free(plate.hi)])
            self._state([] if plate.hi.is_Number else [less(plate.lo, plate.hi, False)])
        for relation in relations:
            if relation not in self._pending and not self._state([relation]):
                raise ModelError(words(say("the assumption {} contradicts the others", relation)))
        return self.facts

    def _state(self, relations: Iterable[Relation]) -> bool:
        for relation in relations:
            verdict = self.facts.decide(relation)
            if verdict is False:
                return False
            if verdict is None:
                self.facts = self.facts.given([relation])
                self.stated.append(self.facts.relations[-1])
        return True

    def _check_assumptions(self) -> None:
        unknowns = [v.name for v in self.unknowns]
        flags = [Relation(self.lower(r.expr), r.sign | NULL) for r in self.source.symbols.relations]
        for relation in (*self._pending, *[r for r in flags if depends(r.expr, unknowns)]):
            if depends(relation.expr, unknowns) and not self.facts.decide(relation):
                if not depends(relation.expr, [v.name for v in self.data]):
                    spans = [v.span for v in self.variables]
                    try:
                        if self._state(on_constants(relation, self.facts, spans, self._is_even)):
                            continue
                    except Impossible:
                        pass
                message = "the assumption {} would cut off part of a prior; put the range in the prior itself, with Proportional(..., lo, hi)"
                raise ModelError(words(say(message, relation)))
            if not self._state([relation]):
                raise ModelError(words(say("the assumption {} cannot hold in this model", relation)))

    def _is_even(self, s: Expr) -> bool:
        """Whether the model sees only the square of `s`, so that it may be taken as positive."""
        values = [value for d in self._declared for _, value in d.distribution.parameters]
        return bool(s.is_Atom) and all(subs(value, {s: neg(s)}) == value for value in values)

    def _require(self, d: Declared, relation: Relation, complaint: str, spans: list[Span]) -> None:
        try:
            if not self._state(on_constants(relation, self.facts, spans, self._is_even)):
                raise Impossible
        except Impossible:
            ranges = [s for s in spans if s.variable in free(relation.expr)]
            where = say(", but {}; give it a prior on a range where this holds", ranges) if ranges else say("")
            need = say(" ({})", relation) if free(relation.expr) else say("")
            raise d.error(f"{d.distribution}: " + words(say(complaint + "{}{}", need, where))) from None
        if not self.facts.decide(relation) and free(relation.expr):
            self.facts = self.facts.given([relation])

    def _add(self, d: Declared) -> None:
        distribution, x, spans = d.distribution, d.symbol, [v.span for v in self.variables]
        family, given = distribution.family, dict(distribution.parameters)
        for name, value in given.items():
            if value in INFINITE and name != {sp.oo: "hi"}.get(value, "lo"):
                hint = "; for an improper flat prior write Flat(lo, hi)" if family.name.endswith("Uniform") else ""
                raise d.error(f"{distribution}: its {name} must be finite{hint}")
            if name in family.counts.split() and value not in INFINITE:
                self._count(d, name, value)
        for name, relation in (*shapes.requirements(d, self.facts), *distribution.requirements()):
            self._require(
                d, relation, f"its {name} " + ("are out of order" if " " in name else "is out of range"), spans
            )
        span = Span(x, *distribution.support(), family.discrete)
        try:
            density = distribution.density(x)
        except ZeroDivisionError:
            raise d.error(f"{distribution} divides by zero") from None
        parents = frozenset(v.symbol for v in self.variables if v.symbol in structure.used(d))
        variable = Variable(
            x, distribution, density, span, Plate(*distribution.plate) if distribution.plate else None, parents
        )
        if depends(sp.Tuple(span.lo, span.hi), [v.symbol for v in self.variables if v.span.discrete]):
            variable = replace(variable, closed=True)
        self.facts = self.facts.given(variable.constraints, [stem(x)] if family.discrete else [])
        self.facts = self.facts.given(variable.totals)
        if shape(x) and family in UNNORMALISED:
            variable = replace(variable, area=integrate(Problem(density, x, span.lo, span.hi, self.facts)))
        elif family in (*WRITTEN, *UNNORMALISED):
            variable = replace(variable, area=self._written(d, variable, spans))
        self.variables.append(variable)

    def _count(self, d: Declared, name: str, value: Expr) -> None:
        continuous = [v.symbol for v in self.variables if not v.span.discrete]
        if not self.facts.is_integer(value):
            self.facts = self.facts.given([], [stem(s) for s in free(value) if s not in continuous])
            if depends(value, continuous) or (value.is_Number and not value.is_Integer):
                raise d.error(f"{d.distribution}: its {name} must be a whole number")

    def _written(self, d: Declared, v: Variable, spans: list[Span]) -> Outcome:
        """Check the user's own formula: it is nonnegative and, unless given up to a constant, totals 1."""
        x, lo, hi, discrete = v.span
        for relation in domain(v.density):
            self._require(d, relation, "the formula is not real throughout", [*spans, v.span])
        for part in factors(v.density):
            if type(part) is sp.binomial and discrete:
                self.facts = self.facts.given([], [s for s in free(part.args[0]) & free(hi) if s.is_Symbol])
        constant, varying = separate(v.density, [x])
        if self.facts.nonnegative(varying) and not self.facts.positive(constant):
            self._require(
                d, Relation(constant, NONNEGATIVE if discrete else POSITIVE), "the formula must be positive", spans
            )
        elif not self.facts.nonnegative(v.density):
            self._require(d, Relation(v.density, NONNEGATIVE), "the formula must not be negative", [*spans, v.span])
        problem = Problem(v.density, x, lo, hi, self.facts, discrete)
        area = integrate(problem)
        if v.unnormalised:
            if isinstance(area, Solved) and area.value is ZERO:
                raise d.error(f"{d.distribution} is 0 everywhere")
            return area
        verb, fix = "sums" if discrete else "integrates", "ProportionalMass" if discrete else "Proportional"
        if isinstance(area, Diverges):
            raise d.error(f"{d.distribution} {verb} to infinity, not to 1; for an improper prior write {fix}(...)")
        for relation in area.conditions if area else ():
            self._require(d, relation, f"it {verb} to infinity unless this holds", spans)
        value = tidy(area.value, self.facts) if area else problem.shown()
        if not same(value, ONE):
            space = Space(self.facts, (*self.constants, *[u.name for u in self.variables], v.name), self.ranges)
            verdict = check([Step(value, ONE)], space)[0]
            if verdict.values:
                total = (
                    words(say("{}", value)) if area else f"{float(verdict.values[0]):.6g} at {verdict.counterexample}"
                )
                raise d.error(f"{d.distribution} {verb} to {total}, not to 1; divide by that, or write {fix}(...)")
        return Solved(ONE, ())

    @cached_property
    def constants(self) -> list[Expr]:
        """Counts first, and indexed ones after the rest."""
        found = frozenset(self.sizes).union(*map(structure.used, self._declared))
        hidden = {stem(d.symbol) for d in self._declared} | {plate.i for plate in self.ranges.values()}
        sizes = frozenset().union(*[free(plate.hi) for plate in self.ranges.values()])
        names = [s for s in found if not s.is_Indexed and s not in hidden]
        return sorted(
            names,
            key=lambda s: (
                s not in sizes and s not in self.sizes,
                s in self.ranges,
                s not in self.facts.integers,
                order(s),
            ),
        )

    def observing(self, data: list[Variable], among: list[Variable] | None = None) -> Joint:
        twin = copy.copy(self)
        twin.variables = among or self.variables
        twin.data, twin.unknowns = data, [v for v in twin.variables if v not in data]
        used = frozenset().union(*[free(e) for v in twin.variables for e in (v.density, *v.span[:3], *(v.plate or ()))])
        twin.stated = [r for r in self.stated if free(r.expr) <= used]
        return twin

    def space(self, facts: Facts) -> Space:
        small = [s for s in self.sizes if any(s in free(rows(v.symbol)) for v in self.unknowns or self.variables)]
        return Space(facts, (*self.constants, *[v.name for v in self.variables]), self.ranges, tuple(small))

    def variable(self, e: Expr) -> Variable | None:
        return next(
            (
                v
                for v in self.variables
                if e in (v.symbol, v.name) or (isinstance(e, sp.IndexedBase) and e.name == v.name.name)
            ),
            None,
        )

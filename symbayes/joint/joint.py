"""The joint distribution: each variable's density and support, and the facts that the model implies."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symbayes.algebra.build import neg, separate, sqrt
from symbayes.algebra.constants import INFINITE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import domain, rows, shape, symbol_like
from symbayes.algebra.multilinear import ranges_of_parts
from symbayes.algebra.nodes import Expr, Squared
from symbayes.algebra.plates import every_plate, ranges_in
from symbayes.algebra.polynomial import same
from symbayes.algebra.relations import NONNEGATIVE, NULL, POSITIVE, Relation, between, less
from symbayes.algebra.sample import Sample
from symbayes.algebra.substitute import put, subs
from symbayes.algebra.tidy import spread, tidy
from symbayes.algebra.trees import depends, factors, free, free_in, order, terms, unindexed, unused
from symbayes.distributions.family import Distribution, Origin
from symbayes.distributions.vector import Categorical
from symbayes.errors import ModelError
from symbayes.joint import shapes, structure
from symbayes.joint.indices import has_change_point, is_regular, uses, with_ranges
from symbayes.joint.requirements import Impossible, on_constants, where_real
from symbayes.joint.source import Declared, Source, stem
from symbayes.joint.variable import Variable
from symbayes.numeric.check import check
from symbayes.numeric.space import Space
from symbayes.render.terminal import words
from symbayes.steps.display import total
from symbayes.steps.outcome import Diverges, Outcome, Solved
from symbayes.steps.step import Span, Step, say

Integrator = Callable[[Expr, Span, Facts], Outcome]


class Joint:
    """`only` keeps just these variables, the others becoming constants; `squares` are symbols to be used squared.

    With no `integrator`, the total of a density that the user wrote is checked by numbers alone.
    """

    def __init__(
        self, source: Source, integrator: Integrator | None = None, only: Iterable[Expr] | None = None,
        squares: Iterable[Expr] = (), observed: Iterable[Expr] | None = None, assumed: Iterable[Relation] = (),
        by_masks: bool = True,
    ) -> None:  # fmt: skip
        self.source, self.symbols, self._integrator = source, source.symbols.copy(), integrator
        declared, self.arrays = shapes.shaped(structure.ordered(source.declared))
        shaped = {key: self.arrays.get(e, e) for key, e in source.known.items()}
        self.reading = replace(source, known=shaped)  # for the text of a question, which needs to know the shapes
        declared = [d for d in declared if only is None or stem(d.symbol).name in {s.name for s in only}]
        declared = [structure.substituted(d, self.arrays) for d in declared]
        declared = [structure.checked(d, {stem(d.symbol) for d in declared}) for d in declared]
        self.crossed = not is_regular(declared)  # then its observations are not independent units
        self.irregular = (
            self.crossed or by_masks and has_change_point(declared)
        )  # then its likelihood is collected under masks
        declared, ranges = (with_ranges if self.irregular else structure.with_plates)(declared)
        self.labels: dict[Expr, tuple[Expr, Expr]] = {}  # the range of each name whose values are indices
        self.sizes = shapes.sizes(declared)
        self.ranges = ranges_in(sp.Tuple(*[e for d in declared for e in d.distribution.values])) | ranges
        squared = [*squares, *[d.symbol.base for d in declared if d.symbol.is_Pow]]
        self.roots = {s: sqrt(Squared.of(s)) for s in squared}
        self.symbols.theirs |= {r.base: sp.Pow(self.symbols.theirs.get(s, s), 2) for s, r in self.roots.items()}
        self._declared = [structure.substituted(d, self.roots) for d in declared]
        self.variables: list[Variable] = []
        self.stated: list[Relation] = []  # the facts about constants, for the reader
        self.facts = self._assumed(assumed)
        for d in self._declared:
            self._add(d)
        names = {stem(self.lower(s)).name for s in (source.observed if observed is None else observed)}
        parents = frozenset().union(*map(structure.used, self._declared))
        self.data = [v for v in self.variables if (v.name.name in names if names else v.name not in parents)]
        self.observed, self.unknowns = self.data, [v for v in self.variables if v not in self.data]
        if only is None:
            self._check_assumptions()
            self._check_chains()

    def by_units(self) -> Joint:
        """The same model with a change point left in each observation's density, as a new observation needs."""
        return Joint(self.source, self._integrator, by_masks=False) if self.irregular and not self.crossed else self

    def lower(self, e: Expr) -> Expr:
        """A user's expression, with squares as variables and each indexed name under its own indices."""
        e = subs(subs(e, self.arrays), self.roots)
        means = {sp.Symbol(base.name + "_bar"): base for base in self.ranges}
        means = {s: base for s, base in means.items() if s in free(e) and s not in self._named}
        e = subs(
            e,
            {
                s: Sample(self.ranges[x], frozenset(), self.facts).mean(self.ranges[x].member(x))
                for s, x in means.items()
            },
        )
        indices: dict[Expr, Expr] = {}
        for s in sorted((s for s in free(e) if s.is_Indexed and s.base in self.ranges), key=order):
            own = self.ranges[s.base].indices
            if len(s.indices) != len(own):
                raise ModelError(f"`{s}`: write `{self.ranges[s.base].member(s.base)}`")
            taken = {*free(e), *indices.values()}
            indices |= {k: i for k, i in zip(s.indices, own) if k.is_Symbol and k not in self._named and i not in taken}
        return subs(e, indices)

    @cached_property
    def _named(self) -> frozenset[Expr]:
        """The symbols of the model that are no index."""
        return frozenset({*self.constants, *[stem(d.symbol) for d in self._declared]})

    def _assumed(self, more: Iterable[Relation]) -> Facts:
        """The user's assumptions on constants. Those on variables wait until their supports are known."""
        source, variables = self.source, {stem(d.symbol) for d in self.source.declared}
        names = {stem(d.symbol) for d in self._declared}
        indices = {i for d in source.declared for i in d.distribution.plates.indices}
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
        for plate in every_plate(self.ranges):
            self.facts = self.facts.given([], [plate.i, *map(unindexed, free(plate.hi))])
            ragged = depends(plate.hi, every_plate(self.ranges).indices)  # then it may be empty
            least = less(ZERO, plate.count, False) if ragged else less(plate.lo, plate.hi, False)
            self._state(
                []
                if plate.hi.is_Number or ragged and not any(s.is_Indexed for s in free(plate.hi))
                else [self._general(least)]
            )
        self.facts = self.facts.given([], [i for d in self._declared for i in d.distribution.plates.indices])
        for relation in relations:
            if relation not in self._pending and not self._state([relation]):
                raise ModelError(words(say("the assumption {} contradicts the others", relation)))
        return self.facts

    def _general(self, relation: Relation) -> Relation:
        """What is needed of one member, by whatever index it is read, is asked of all."""
        members = [s for s in free(relation.expr) if s.is_Indexed and s.base in self.ranges]
        outer = [s for s in members if not any(s in free_in(other.indices) for other in members)]
        if not self.irregular or len(outer) != 1:
            return relation
        member, stranger = (
            self.ranges[outer[0].base].member(outer[0].base),
            symbol_like(ONE, "", shape(outer[0]), domain(outer[0])),
        )
        alone = not depends(subs(relation.expr, {outer[0]: stranger}), free_in(outer[0].indices))
        return relation.map({outer[0]: member}) if alone else relation

    def _check_chains(self) -> None:
        for v in self.unknowns:
            own = [u for u in self.variables if u.name == v.name]
            for k, plate in enumerate(self.ranges.get(v.name, ())):
                starts = [
                    next((p.lo for p in u.plates if p.i == u.symbol.indices[k]), u.symbol.indices[k]) for u in own
                ]
                if plate.lo not in starts:
                    first = subs(v.symbol, {v.symbol.indices[k]: plate.lo})
                    raise ModelError(f"the chain needs a start: give `{first}` a distribution, or observe `{v.name}`")

    def _spans(self, d: Declared) -> list[Span]:
        """The ranges of the variables, as this statement reads them."""
        if not self.irregular:
            return [v.span for v in self.variables]
        found = []
        for other in self._declared:
            read = (
                [use.member for use in uses(d) if use.member.base == stem(other.symbol)]
                if other.symbol.is_Indexed
                else [other.symbol]
            )
            for member in read:
                places = {i: j for i, j in zip(other.symbol.args[1:], member.args[1:]) if i.is_Symbol}
                lo, hi = (put(end, places) for end in other.distribution.support())
                found.append(Span(member, lo, hi, other.distribution.discrete))
        return found

    def _check_indices(self, d: Declared, spans: list[Span]) -> None:
        """Each is a whole number within its range. Of a label that is known, that is a condition."""
        discrete = {stem(other.symbol): other.distribution.discrete for other in self._declared}
        for member, plates in uses(d):
            own, bound = self.ranges[member.base], plates.indices
            if len(own) != len(member.indices):
                raise d.error(
                    f"`{member}`: write `{own.member(member.base)}`, with the same number of indices each time"
                )
            for index, (_, lo, hi) in zip(member.indices, own):
                hi, labels = (
                    put(hi, dict(zip(own.indices, member.indices))),
                    [s for s in terms(index) if s.is_Indexed or s in discrete],
                )
                if not all(discrete.get(stem(s), True) for s in labels) or index.is_Number and not index.is_Integer:
                    raise d.error(f"`{member}`: an index is a whole number, and `{index}` is not")
                self.facts = self.facts.given([], map(stem, labels))
                if labels == [index]:
                    self.labels.setdefault(stem(index), (lo, hi))
                complaint = f"`{member}` may be outside the range {lo}..{hi} of `{member.base}`"
                for relation in between(lo, index, hi, False):
                    if labels or not depends(index, bound):
                        self._require(d, relation, complaint, spans)
                    elif not self.facts.given(plates.constraints, bound).decide(relation):
                        raise d.error(complaint)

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
        values = [value for d in self._declared for value in d.distribution.values]
        return bool(s.is_Atom) and all(subs(value, {s: neg(s)}) == value for value in values)

    def _require(self, d: Declared, relation: Relation, complaint: str, spans: list[Span]) -> None:
        try:
            if not self._state(map(self._general, on_constants(relation, self.facts, spans, self._is_even))):
                raise Impossible
        except Impossible:
            ranges = [s for s in spans if s.variable in free(relation.expr)]
            where = say(", but {}; give it a prior on a range where this holds", ranges) if ranges else say("")
            need = say(" ({})", relation) if free(relation.expr) else say("")
            raise d.error(f"{d.distribution}: " + words(say(complaint + "{}{}", need, where))) from None
        if not self.facts.decide(relation) and free(relation.expr) and not self.irregular:
            self.facts = self.facts.given([relation])

    def _add(self, d: Declared) -> None:
        distribution, x, spans = d.distribution, d.symbol, self._spans(d)
        if self.irregular:
            self._check_indices(d, spans)
        for part in distribution.with_parts():
            self._check_parameters(d, part)
        for name, relation in (*shapes.requirements(d, self.facts), *distribution.requirements()):
            self._require(
                d, relation, f"its {name} " + ("are out of order" if " " in name else "is out of range"), spans
            )
        needs, indices = ranges_of_parts(sp.Tuple(*distribution.values))
        self.facts = self.facts.given([], indices)
        for relation in needs:
            self._require(d, relation, "an index is out of range", spans)
        lo, hi = (spread(end, self.facts) for end in distribution.support())
        span = Span(x, lo, hi, distribution.discrete, distribution.atoms)
        if depends(sp.Tuple(*span.atoms), [v.name for v in self.variables]):
            raise d.error(f"{distribution}: a point that has a mass must be known, and cannot be a variable")
        try:
            density = distribution.density(x, self._mass)
        except ZeroDivisionError:
            raise d.error(f"{distribution} divides by zero") from None
        parents = frozenset(v.symbol for v in self.variables if v.name in structure.used(d))
        variable = Variable(x, distribution, density, span, distribution.plates, parents)
        if depends(sp.Tuple(span.lo, span.hi), [v.name for v in self.variables if v.span.discrete]):
            variable = replace(variable, closed=True)
        self.facts = self.facts.given([], [stem(x)] if span.discrete else [])
        supports = {other.distribution.support() for other in self._declared if stem(other.symbol) == stem(x)}
        self.facts = self.facts.given(
            map(self._general, (*variable.constraints, *variable.totals)) if len(supports) == 1 else ()
        )
        if distribution.family is Categorical:
            self.labels[stem(x)] = lo, hi
        if distribution.parts:
            variable = replace(variable, area=self._area(variable)) if variable.unnormalised else variable
        elif distribution.family.origin is not Origin.NAMED:
            variable = replace(variable, area=self._area(variable) if shape(x) else self._written(d, variable, spans))
        self.variables.append(variable)

    def _check_parameters(self, d: Declared, part: Distribution) -> None:
        for name, value in part.parameters:
            if value in INFINITE and name not in (("hi", "upper") if value == sp.oo else ("lo", "lower")):
                hint = "; for an improper flat prior write Flat(lo, hi)" if part.name.endswith("Uniform") else ""
                raise d.error(f"{part}: its {name} must be finite{hint}")
            is_bound = part.discrete and name in ("lower", "upper")
            rounded = value.is_Number and part.family.origin is Origin.KERNEL  # a truncation may fall between counts
            whole = name in part.family.counts.split() or is_bound and not rounded
            if whole and value not in INFINITE and value not in d.distribution.atoms:
                self._count(d, name, value)

    def _mass(self, part: Distribution, lo: Expr, hi: Expr) -> Expr:
        """The probability of a range."""
        t = unused("t u", (s.name for s in free_in((*part.values, lo, hi)) if not s.is_Indexed))
        span = Span(t, lo, hi, part.discrete)
        area = self._integrator and self._integrator(part.density(t), span, self.facts.given([], [t] * part.discrete))
        return (
            tidy(area.value, self.facts)
            if isinstance(area, Solved) and not area.conditions
            else total(part.density(t), *span)
        )

    def _area(self, v: Variable) -> Outcome:
        return self._integrator(v.density, v.span, self.facts) if self._integrator else None

    def _count(self, d: Declared, name: str, value: Expr) -> None:
        continuous = [s for v in self.variables if not v.span.discrete for s in (v.symbol, v.name)]
        if not self.facts.is_integer(value):
            self.facts = self.facts.given([], [stem(s) for s in free(value) if s not in continuous])
            if depends(value, continuous) or (value.is_Number and not value.is_Integer):
                raise d.error(f"{d.distribution}: its {name} must be a whole number")

    def _written(self, d: Declared, v: Variable, spans: list[Span]) -> Outcome:
        """Check the user's own formula: it is nonnegative and, unless given up to a constant, totals 1."""
        x, _, hi, discrete, _ = v.span
        for relation in where_real(v.density):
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
        area = self._area(v)
        if v.unnormalised:
            if isinstance(area, Solved) and area.value is ZERO:
                raise d.error(f"{d.distribution} is 0 everywhere")
            return area
        verb, fix = "sums" if discrete else "integrates", "ProportionalMass" if discrete else "Proportional"
        if isinstance(area, Diverges):
            raise d.error(f"{d.distribution} {verb} to infinity, not to 1; for an improper prior write {fix}(...)")
        for relation in area.conditions if area else ():
            self._require(d, relation, f"it {verb} to infinity unless this holds", spans)
        value = tidy(area.value, self.facts) if area else total(v.density, *v.span)
        if not same(value, ONE):
            space = Space(self.facts, (*self.constants, *[u.name for u in self.variables], v.name), self.ranges)
            verdict = check([Step(value, ONE)], space)[0]
            if verdict.values:
                found = (
                    words(say("{}", value)) if area else f"{float(verdict.values[0]):.6g} at {verdict.counterexample}"
                )
                raise d.error(f"{d.distribution} {verb} to {found}, not to 1; divide by that, or write {fix}(...)")
        return Solved(ONE, ())

    @cached_property
    def constants(self) -> list[Expr]:
        """Counts first, and indexed ones after the rest."""
        found = frozenset(self.sizes).union(*map(structure.used, self._declared))
        hidden = {stem(d.symbol) for d in self._declared} | set(every_plate(self.ranges).indices)
        hidden |= {i for d in self._declared for i in d.distribution.plates.indices}
        sizes = free(every_plate(self.ranges).size)
        found |= sizes if self.irregular else set()
        names = [s for s in found if not s.is_Indexed and s not in hidden]
        counts = sizes.union(self.sizes)
        return sorted(
            names,
            key=lambda s: (
                s not in counts,
                len(self.ranges.get(s, ())) * (s in counts),
                s in self.ranges,
                s not in self.facts.integers,
                order(s),
            ),
        )

    def observing(self, data: list[Variable], among: list[Variable] | None = None) -> Joint:
        twin = copy.copy(self)
        twin.variables = among or self.variables
        twin.data, twin.unknowns = data, [v for v in twin.variables if v not in data]
        used = frozenset().union(*[v.needs | free(v.symbol) | free(v.plates.size) for v in twin.variables])
        twin.stated = [r for r in self.stated if free(r.expr) <= used]
        return twin

    def space(self, facts: Facts) -> Space:
        small = [s for s in self.sizes if any(s in free(rows(v.symbol)) for v in self.unknowns or self.variables)]
        symbols = dict.fromkeys((*self.constants, *[v.name for v in self.variables]))
        return Space(facts, tuple(symbols), self.ranges, tuple(small), self.irregular)

    def variable(self, e: Expr) -> Variable | None:
        """The one that has this name or general member."""
        e = self.arrays.get(e, e)
        return next((v for v in reversed(self.variables) if e in (v.symbol, v.name)), None)

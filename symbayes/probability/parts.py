"""The model as it was written: each variable's density, the observations, and the independent parts."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass

import sympy as sp

from symbayes.algebra.build import call, div
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import depends, free_in, order, unindexed
from symbayes.joint.joint import Joint
from symbayes.joint.variable import Variable
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.measure import Factor, Measure, connected, nested
from symbayes.probability.setting import Setting
from symbayes.steps.display import Role, Term, over, term, times, total
from symbayes.steps.outcome import Solved
from symbayes.steps.step import Span, say

IRREGULAR = say("this question, in a model whose members are read by labels or lags")


def givens(setting: Setting, v: Variable) -> tuple[Expr, ...]:
    """The variables, and the parameters asked about, that the distribution of `v` depends on."""
    joint = setting.joint
    listed = [s for s in joint.constants if s in setting.unknowns] + [u.symbol for u in joint.variables]
    if not (joint.irregular or setting.by_members):
        return tuple(s for s in listed if s in v.needs and s != v.symbol)
    found = []
    for name in dict.fromkeys(map(unindexed, (*sorted(setting.unknowns, key=order), *listed))):
        members = sorted((s for s in v.needs if s.is_Indexed and s.base == name), key=order)
        found += members or [name] * (name in v.needs)
    labels = free_in(i for s in found if s.is_Indexed for i in s.indices)
    return tuple(s for s in found if s != v.symbol and s not in labels)


def needs_constant(setting: Setting, v: Variable, always: bool = False) -> bool:
    """A density that is given up to a constant needs it if it is that of data, or if it depends on an unknown."""
    moves = not v.needs.isdisjoint((setting.unknowns | v.parents) - {v.symbol})
    return v.unnormalised and not v.improper and (always or moves or v in setting.joint.observed)


def density_term(setting: Setting, v: Variable, exact: bool | None = False) -> Term:
    """It is divided by its total where that matters; always if `exact`, and never if that is None."""
    normalise = exact is not None and needs_constant(setting, v, exact)
    density = over(v.density, total(v.density, *v.span)) if normalise else v.density
    moving = [r for r in v.constraints if depends(r.expr, setting.unknowns - {v.symbol})]
    role = Role.LIKELIHOOD if v in setting.joint.observed else Role.PRIOR
    return term(role, [v.symbol], givens(setting, v), times(density, *indicators(moving)))


@operation
def own_density(draft: Draft, v: Variable, exact: bool = False) -> Factor:
    """Given its parents. One that is given up to a constant is divided by it where that matters, or if `exact`."""
    name, density = density_term(draft.setting, v, exact), v.density
    if divided := needs_constant(draft.setting, v, exact):
        if not isinstance(v.area, Solved):
            raise Stuck(say("the constant of {}", name))
        draft.assume(v.area.conditions, f"The {'density' if v in draft.joint.observed else 'prior'} is proper if {{}}.")
        density = div(density, v.area.value)
    return Factor(name, density, v.constraints, (v.span,), v.law, proportional=v.unnormalised and not divided)


def indicators(relations: Iterable[Relation]) -> list[Expr]:
    return [call(Indicator, r.expr) for r in relations]


@dataclass(frozen=True, eq=False)
class Unit:
    """One observation: observed variables, and the unobserved ones with the same indices that they depend on.

    It is repeated over `plates`. Its `inner` units have more indices, and are repeated within it.
    """

    outer: Plates
    plates: Plates
    data: list[Variable]
    latent: list[Variable]
    inner: list[Unit]

    @property
    def variables(self) -> list[Variable]:
        return [*self.latent, *self.data, *[v for unit in self.inner for v in unit.variables]]

    @property
    def observed(self) -> list[Variable]:
        return [*self.data, *[v for unit in self.inner for v in unit.observed]]

    def given(self, setting: Setting) -> tuple[Expr, ...]:
        own = [v.symbol for v in self.variables]
        return tuple(dict.fromkeys(s for v in self.variables for s in givens(setting, v) if s not in own))

    def joint(self, setting: Setting) -> Expr:
        own = [density_term(setting, v) for v in (*self.data, *self.latent[::-1])]
        return times(*[unit.whole(setting) for unit in self.inner], *own)

    def one(self, setting: Setting) -> Term:
        """The density of one observation."""
        if not self.latent:
            return density_term(setting, self.data[0])
        meaning = nested(self.joint(setting), [v.span for v in self.latent])
        return term(Role.LIKELIHOOD, self._within((*self.outer, *self.plates)), self.given(setting), meaning)

    def whole(self, setting: Setting) -> Term:
        """The density of all the observations."""
        if not self.plates:
            return self.one(setting)
        given = [unindexed(s) if self.plates.used_by(s) else s for s in self.given(setting)]
        return term(Role.LIKELIHOOD, self._within(self.outer), given, self.plates.bind(sp.Product, self.one(setting)))

    def _within(self, plates: Sequence[Plate]) -> list[Expr]:
        """The data for fixed values of these indices."""
        return [Plates(p for p in v.plates if p in plates).member(v.name) for v in self.observed]


def units(joint: Joint, variables: Sequence[Variable], outer: Plates = Plates()) -> list[Unit]:
    if joint.crossed:
        raise Stuck(IRREGULAR)
    members = [v for v in variables if v in joint.data or v.plates]
    latent = {v.symbol for v in members if v not in joint.data}
    found = []
    for group in connected(members, lambda v: latent & {v.symbol, *v.parents}):
        shared = Plates(plate for plate in group[0].plates if all(plate in v.plates for v in group))
        own, deeper = ([v for v in group if (len(v.plates) == len(shared)) == same] for same in (True, False))
        if deeper and not any(v.symbol in latent for v in own):
            raise Stuck(
                say("the integral over {}, whose indices cross", [v.symbol for v in group if v.symbol in latent])
            )
        data, hidden = ([v for v in own if (v in joint.data) == seen] for seen in (True, False))
        found.append(Unit(outer, shared.without(outer), data, hidden, units(joint, deeper, shared)))
    return found


def observations(joint: Joint) -> list[Unit]:
    return [unit for unit in units(joint, joint.variables) if unit.observed]


@dataclass(frozen=True)
class Part:
    """Variables that are independent of the rest of the model."""

    priors: list[Variable]  # the unknowns with no index
    units: list[Unit]
    local: list[Unit]  # those whose own unknowns are asked about
    data: tuple[Expr, ...]

    @property
    def spans(self) -> tuple[Span, ...]:
        return tuple(v.span for v in (*self.priors, *[v for unit in self.local for v in unit.latent]))

    def has(self, variables: Container[Expr]) -> bool:
        return any(span.variable in variables for span in self.spans)

    def written(self, setting: Setting, exact: bool = False) -> Measure:
        """The likelihoods, then the priors. With `exact`, a proper prior has its constant."""
        if setting.joint.irregular:
            raise Stuck(IRREGULAR)
        terms = [local_term(setting, unit) if self.priors else unit.joint(setting) for unit in self.local]
        terms += [unit.whole(setting) for unit in self.units if unit.observed and (self.priors or not self.local)]
        terms += [density_term(setting, v, exact) for v in reversed(self.priors)]
        return Measure(tuple(Factor(name, name) for name in terms), self.spans, self.data)


def local_term(setting: Setting, unit: Unit) -> Term:
    """The density of one observation's own unknowns, given it and the shared ones."""
    one = unit.one(setting)
    given = (*one.label.given, *one.label.args)
    return term(Role.POSTERIOR, [v.symbol for v in unit.latent], given, over(unit.joint(setting), one))


def parts(joint: Joint, wanted: Collection[Expr] = ()) -> list[Part]:
    """The model's independent parts, without the unobserved variables that neither the data nor `wanted` need."""
    if joint.irregular:
        shared = [v for v in joint.unknowns if not v.symbol.is_Indexed]
        own = [Unit(Plates(), v.plates, [], [v], []) for v in joint.unknowns if v.symbol in wanted and v not in shared]
        return [Part(shared, [], own, tuple(dict.fromkeys(v.name for v in joint.data)))]
    needed, unknowns = set(wanted), {v.symbol for v in joint.unknowns}
    for v in reversed(joint.variables):
        if v.symbol not in unknowns or v.improper or v.symbol in needed:
            needed |= {v.symbol, *v.parents}
    groups = connected([v for v in joint.variables if v.symbol in needed], lambda v: unknowns & {v.symbol, *v.parents})
    return [_part(joint, group, wanted) for group in groups]


def _part(joint: Joint, variables: list[Variable], wanted: Collection[Expr]) -> Part:
    found = units(joint, variables)
    if deep := [v.symbol for unit in found for inner in unit.inner for v in inner.variables if v.symbol in wanted]:
        raise Stuck(say("the posterior of {}, below unknowns that have indices too", deep))
    local = [unit for unit in found if any(v.symbol in wanted for v in unit.latent)]
    used = {s for v in variables for s in (v.symbol, *v.parents)}
    priors = [v for v in variables if v in joint.unknowns and not v.plates]
    return Part(priors, found, local, tuple(v.name for v in joint.data if v.symbol in used))


def as_written(setting: Setting, wanted: Collection[Expr]) -> Measure:
    """Prior times likelihood, for the parts that hold the wanted unknowns."""
    return Measure.product([part.written(setting) for part in parts(setting.joint, wanted) if part.has(wanted)])

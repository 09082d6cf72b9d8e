"""The linear and quadratic forms of vectors, which then stand in for them as variables of their own."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import add, div, mul, separate, sub
from symbayes.algebra.constants import HALF, ONE, ZERO
from symbayes.algebra.gradients import gradient, jacobian
from symbayes.algebra.matrices import (
    Domain,
    Dot,
    Linear,
    OneHot,
    Pick,
    Trace,
    Vec,
    chain_of,
    columns,
    det,
    dot,
    inverse,
    quad,
    shape,
    symbol_like,
    transpose,
)
from symbayes.algebra.multilinear import affine, as_matrix, by_matrix, multiplied_out, number, tidied, traced
from symbayes.algebra.nodes import Expr, Labelled, Name
from symbayes.algebra.polynomial import expand, is_zero, settled
from symbayes.algebra.products import degree_in
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import rebuild, subs, unfold
from symbayes.algebra.tidy import reduce_relation, shortest, tidy
from symbayes.algebra.trees import depends, free_in, node, size
from symbayes.distributions.family import Distribution
from symbayes.distributions.scalar import ChiSquared, F, Normal, StudentT
from symbayes.distributions.vector import MatrixNormal, MultivariateNormal, MultivariateT
from symbayes.probability.arrays import NORMALS, image
from symbayes.probability.draft import Draft, Stuck, operation
from symbayes.probability.measure import Factor, Measure, connected
from symbayes.probability.moments import Moments
from symbayes.probability.recognise import stated_law
from symbayes.steps.display import term
from symbayes.steps.step import Pair, Span, say

Observed = Sequence[tuple[Expr, Expr]]  # linear forms, each with the value that it is given


@operation
def in_forms(
    draft: Draft, measure: Measure, expressions: Sequence[Expr], observed: Observed = (), called: Expr | None = None
) -> tuple[Measure, list[Expr]]:
    """A measure over new variables, and the expressions in them. If the first is one of those, it is `called` so."""
    found = _in_forms(draft.setting, measure, expressions, observed, {})
    if called and (first := found.value[1][0]) in found.value[0].variables:
        found = _in_forms(draft.setting, measure, expressions, observed, {first.name: called})
    return draft.keep(found)


@operation
def _in_forms(
    draft: Draft, measure: Measure, expressions: Sequence[Expr], observed: Observed, letters: Mapping[str, Expr]
) -> tuple[Measure, list[Expr]]:
    measure = measure.behind(sp.Tuple(*expressions, *[h for h, _ in observed]))
    arrays = [f for f in measure.factors if shape(f.span.variable)]
    variables = [f.span.variable for f in arrays]
    children = measure.factors[: measure.factors.index(arrays[0])]
    parents = [f for f in measure.factors[len(children) :] if f not in arrays]
    if any(depends(f.formula, variables) for f in parents) or observed and parents or not all(f.law for f in arrays):
        raise Stuck(say("the distribution of {}", list(expressions)))
    symbols: dict[Expr, Expr] = {}
    marked = [_marked(e, variables, symbols) for e in expressions]
    formulas = [_marked(f.formula, variables, symbols) for f in children]
    given = (*Measure.of(parents).variables, *measure.given)
    forms = Forms(draft, Measure.of(arrays, given, role=measure.role), letters)
    values = {symbols[form]: value for form, value in forms.derived(list(symbols), observed).items()}
    moved = [
        replace(f, name=f.name.denoting(density := subs(e, values)), formula=density, law=None)
        for f, e in zip(children, formulas)
    ]
    given = forms.given[len(given) - len(measure.given) :]
    found = Measure.of([*moved, *forms.densities[::-1], *parents], given, role=measure.role)
    return found, [e if shape(e := settled(m, values)) else shortest(e, draft.facts) for m in marked]


def _marked(e: Expr, variables: list[Expr], symbols: dict[Expr, Expr]) -> Expr:
    """With a symbol for each form. The linear terms of a sum make one form, and so do its quadratic ones."""
    if not depends(e, variables):
        return e
    if isinstance(e, Labelled):
        return _marked(e.value, variables, symbols)
    if shape(e) or isinstance(e, Linear):
        return symbols.setdefault(
            e, symbol_like(s := sp.Dummy(), f"{s.dummy_index}", shape(e)) if shape(e) else sp.Dummy()
        )
    groups: dict[float, list[Expr]] = {}
    for part in e.args if e.is_Add else ():
        if isinstance(separate(part, variables)[1], Linear):
            groups.setdefault(degree_in(part, variables), []).append(part)
    merged = [add(*group) for group in groups.values() if len(group) > 1]
    if not merged:
        return rebuild(e, lambda part: _marked(part, variables, symbols))
    rest = _marked(sub(e, add(*merged)), variables, symbols)
    return add(rest, *[symbols.setdefault(form, sp.Dummy()) for form in merged])


class Forms:
    """Writes the distribution of each form, given those before it, into the draft."""

    def __init__(self, draft: Draft, measure: Measure, letters: Mapping[str, Expr]) -> None:
        self.draft, self.measure, self.letters = draft, measure, letters
        self.moments = Moments(draft, measure, "the distribution does not exist")
        self.densities: list[Factor] = []
        self.given: tuple[Any, ...] = measure.given
        self._apart = True  # the forms are not degenerate, whatever the constants are

    def derived(self, forms: list[Expr], observed: Observed) -> dict[Expr, Expr]:
        """Each form in terms of the new variables."""
        self.draft.heading("Distribution")
        values, every = {}, [*[h for h, _ in observed], *forms]
        for group in connected(every, lambda form: self.measure.behind(form).variables):
            own, known = self.measure.behind(sp.Tuple(*group)), [pair for pair in observed if pair[0] in group]
            linear = [form for form in group if form in forms and degree_in(form, own.variables) == 1]
            others = [form for form in group if form in forms and form not in linear]
            if (
                len(group) == len(own.spans) == 1
                and not known
                and (found := self._of_one_array(own.factors[0], group[0]))
            ):
                values[group[0]] = found
            elif (
                is_normal(own)
                and linear == own.variables
                and len(group) == 2 == len(known) + 1
                and degree_in(known[0][0], linear) == 1
            ):
                values[linear[0]] = self._pinned(own.factors[0], *known[0])
            elif is_normal(own) and all(degree_in(h, own.variables) == 1 for h, _ in known) and not (others and known):
                values |= self._linear(linear, known) | self._quadratic(own, others, linear)
            elif len(others) == len(group) == 1 and own.factors[0].law and own.factors[0].law.family is MultivariateT:
                values |= self._quadratic(own, others, [])
            else:
                raise Stuck(say("the distribution of {}", group))
        return values

    def _of_one_array(self, density: Factor, form: Expr) -> Expr | None:
        """Vectors and numbers that are normal get their means and variances derived instead."""
        assert density.law
        t, family = density.span.variable, density.law.family
        if family in NORMALS and form != t and columns(form) is ONE and type(form) is not Vec:
            return None
        if (law := image(density.law, form, t)) is None:
            return None
        reason = f"The {family.noun} family is closed under this map. So put {{}}." if form != t else "Put {}."
        return self._new(form, law, reason)

    def _new(self, form: Expr, law: Distribution, opening: str, letters: str = "u w z") -> Expr:
        """A variable for the form, with this distribution."""
        draft = self.draft
        letter = draft.setting.fresh(*letters.split())
        letter, law = self.letters.get(letter.name, letter), self._short(law)
        u = symbol_like(letter, letter.name, shape(form), law.family.values or Domain.REAL)
        spreads = [det(e) for name, e in law.parameters if law.family.arrays.get(name) is Domain.DEFINITE]
        for relation in (*map(Relation, spreads), *[r for _, r in law.requirements()]):
            relation = reduce_relation(relation, draft.facts)
            if depends(relation.expr, draft.unknowns) or self._apart and _are_apart([form], self.measure.variables):
                draft.know([relation])
            draft.require([relation], "It has a density if {}.")
        given = (*[f.span.variable for f in self.densities if f.span.variable in free_in(law.values)], *self.given)
        span, name = Span(u, *law.support(), law.discrete), term(self.measure.role, [u], given, law.density(u))
        density = draft.introduce(Factor(name, law.density(u), span.constraints, (span,), law))
        draft.say(opening + " Then", Pair(u, "=", form))
        draft.items.append(stated_law(density))
        self.densities.append(density)
        return u

    def _short(self, law: Distribution) -> Distribution:
        """With a name for a long scale."""
        if law.family is not StudentT or depends(law["scale"], self.draft.unknowns) or size(law["scale"]) < 4:
            return law
        return StudentT(law["df"], law["loc"], scale=Name("s", law["scale"]))

    def _linear(self, forms: list[Expr], observed: Observed) -> dict[Expr, Expr]:
        """Jointly normal forms: each moves the means of the later ones, and takes a part of their covariances."""
        items, values = [*[h for h, _ in observed], *forms], dict(observed)
        means = [self.moments.mean(e) for e in items]
        cov = {(j, k): self.moments.covariance(items[j], items[k]) for j in range(len(items)) for k in range(j + 1)}
        self._apart = _are_apart(items, self.measure.variables)
        found = {}
        for k, form in enumerate(items):
            if cov[k, k] is ZERO and k >= len(observed):
                found[form] = means[k]
                continue
            if k < len(observed):
                value = self._observe(form, values[form], cov[k, k])
            else:
                law = MultivariateNormal(means[k], cov=cov[k, k]) if shape(form) else Normal(means[k], var=cov[k, k])
                opening = (
                    "Linear maps of a normal vector are jointly normal"
                    if k
                    else "A linear map of a normal vector is normal"
                )
                value = found[form] = self._new(form, law, opening + ". Put {}.")
            for j in range(k + 1, len(items)):
                gain = dot(cov[j, k], inverse(cov[k, k]))
                means[j] = add(means[j], _like(items[j], dot(gain, sub(value, means[k]))))
                for m in range(k + 1, j + 1):
                    taken = tidied(dot(gain, transpose(cov[m, k])))
                    cov[j, m] = self.moments.tidied(
                        sub(cov[j, m], taken if shape(items[j]) or shape(items[m]) else number(taken))
                    )
        return found

    def _pinned(self, density: Factor, form: Expr, value: Expr) -> Expr:
        """A whole vector has no density given a linear form of it; but it is a copy of itself, moved to meet the condition."""
        t, letter, spread = (
            density.span.variable,
            self.draft.setting.fresh("w", "z"),
            self.moments.covariance(form, form),
        )
        u, slope = (
            symbol_like(letter, letter.name, shape(t)),
            jacobian(form, t) if shape(form) else transpose(gradient(form, t)),
        )
        self._apart = _are_apart([form], self.measure.variables)
        self._observe(form, value, spread)
        self.densities.append(self.draft.introduce(density.renamed({t: u})))
        gain = dot(self.moments.covariance(t, t), transpose(slope), inverse(spread))
        moved = add(u, dot(gain, sub(value, subs(form, {t: u}))))
        self.draft.aside(
            "So, if {} has the distribution of {}, then given the condition {} has that of {}.", u, t, t, moved
        )
        return moved

    def _observe(self, form: Expr, value: Expr, cov: Expr) -> Expr:
        if cov is ZERO:
            raise Stuck(say("the distribution given {}, which the other conditions fix", form))
        needs = [reduce_relation(Relation(det(cov) if shape(cov) else cov), self.draft.facts)]
        self.draft.know(needs * self._apart)
        self.draft.require(needs, "Take {}.")
        self.given = (*self.given, form if value == form else Pair(form, "=", value))
        self.draft.aside("What is left of any linear map after its regression on {} is independent of that.", form)
        return value

    def _quadratic(self, own: Measure, forms: list[Expr], linear: list[Expr]) -> dict[Expr, Expr]:
        """Cochran's theorem: each is a multiple of a χ² variable, and they are independent if their matrices are orthogonal."""
        if not forms:
            return {}
        ((_, *others), t), law = (own.factors, own.variables[0]), own.factors[0].law
        if others or not law or law.family is MatrixNormal or any(shape(e) or degree_in(e, [t]) != 2 for e in forms):
            raise Stuck(say("the distribution of {}", forms))
        mean, cov = (law[name] for name in (("mean", "cov") if law.family is MultivariateNormal else ("loc", "scale")))
        weights = {form: multiplied_out(mul(HALF, jacobian(gradient(form, t), t))) for form in forms}
        values, done = dict[Expr, Expr](), dict[Expr, tuple[Expr, Expr]]()
        for form in sorted(forms, key=lambda form: -size(weights[form])):
            inside = [
                other for other in done if _vanishes(dot(sub(weights[form], done[other][0]), cov, done[other][0]))
            ]
            weight = multiplied_out(sub(weights[form], add(*[done[other][0] for other in inside])))
            part = sub(form, add(*[done[other][1] for other in inside]))
            done[form] = weight, part
            values[form] = add(self._chi_squared(part, weight, t, mean, cov, law), *[values[o] for o in inside])
            apart = [
                *[w for other, (w, _) in done.items() if other != form],
                *[(affine(e, t) or (ONE,))[0] for e in linear],
            ]
            for other in apart:
                if not _vanishes(dot(other, cov, weight)):
                    raise Stuck(say("the joint distribution of {}", [*forms, *linear]))
                self.draft.say("It is independent of the other forms, since")
                self.draft.chain(node(Dot, other, cov, weight)).equals(ZERO)
        return values

    def _chi_squared(self, form: Expr, weight: Expr, t: Expr, mean: Expr, cov: Expr, law: Distribution) -> Expr:
        draft, squared = self.draft, by_matrix(multiplied_out(unfold(dot(weight, cov, weight))))
        first, c = next(iter(by_matrix(multiplied_out(unfold(weight))).items()), (ZERO, ONE))
        scale = tidy(div(squared.get(first, ZERO), c), draft.facts)
        centred = _vanishes(subs(gradient(form, t), {t: mean})) and is_zero(tidied(unfold(subs(form, {t: mean}))))
        if not (
            centred and draft.facts.positive(scale) and _vanishes(sub(dot(weight, cov, weight), mul(scale, weight)))
        ):
            raise Stuck(say("the distribution of {}, which is no multiple of a central χ² variable", form))
        name = Name("A", weight) if weight.is_Add else weight
        df = tidy(expand(div(traced(unfold(dot(weight, cov))), scale)), draft.facts)
        draft.say("The form is centred, and its matrix is idempotent on the scale of the covariance:")
        draft.chain(form).equals(quad(sub(t, mean), name))
        draft.chain(node(Dot, name, cov, name)).equals(mul(scale, name))
        draft.chain(node(Trace, name, cov)).equals(mul(scale, df))
        scale, own = (scale, ChiSquared(df)) if law.family is MultivariateNormal else (mul(scale, df), F(df, law["df"]))
        self._apart = False
        return mul(scale, self._new(div(form, scale), own, "So put {}.", "W V R"))


def _like(form: Expr, e: Expr) -> Expr:
    return e if shape(form) else number(e)


def _vanishes(e: Expr) -> bool:
    return multiplied_out(unfold(e)) is ZERO


def _are_apart(items: list[Expr], variables: list[Expr]) -> bool:
    """Whether they only combine numbered entries with numbers, or each picks entries that none of the others does."""
    if free_in(items) <= {*variables, *free_in(n for t in variables for n in shape(t) or ())} and not any(
        map(shape, items)
    ):
        return True
    chains = [chain_of(as_matrix(e)) for e in items]
    if not all(
        c[-1] in variables and all(p.has(Pick, OneHot) and not p.is_Add for p in c[:-1]) and len(c) < 3 for c in chains
    ):
        return False
    return all(a[-1] != b[-1] or _vanishes(dot(a[0], transpose(b[0]))) for a, b in itertools.combinations(chains, 2))


def is_normal(measure: Measure) -> bool:
    """Whether the variables are jointly normal."""
    return all(
        f.law and f.law.family in NORMALS and degree_in(f.law["mean"], measure.variables) <= 1
        and not any(depends(e, measure.variables) for name, e in f.law.parameters if name != "mean")
        for f in measure.factors
    )  # fmt: skip

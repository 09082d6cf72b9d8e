"""The distribution of a function of the variables."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import add, call, mul, neg, power, sub
from symbayes.algebra.constants import INFINITE, MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.conversion import indicator
from symbayes.algebra.facts import cases
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import assemble, collect
from symbayes.algebra.relations import NONZERO, Relation, holds, less
from symbayes.algebra.substitute import swap
from symbayes.algebra.tidy import sign_inside, tidy
from symbayes.algebra.trees import depends, free, free_in, names, node, terms, walk
from symbayes.calculus.cases import as_cases, in_pieces
from symbayes.calculus.eliminate import region, span_of
from symbayes.calculus.problem import Problem
from symbayes.probability.draft import Draft, Stuck, operation, refuse
from symbayes.probability.events import chance
from symbayes.probability.forms import in_forms
from symbayes.probability.levels import Branch, branches_of, relabelled
from symbayes.probability.marginalise import marginalise
from symbayes.probability.measure import Factor, Measure
from symbayes.probability.naming import centre_names
from symbayes.probability.recognise import recognise
from symbayes.steps.display import Label, Term, at, plus, slope, term, times
from symbayes.steps.step import Pair, Rule, Span, Step, say


@operation
def push_forward(draft: Draft, measure: Measure, g: Expr, u: Expr) -> Measure:
    """The distribution of u = g. The measure is a product of densities."""
    measure, discrete = measure.behind(g), draft.facts.is_integer(g)
    measure, g = _squares_first(draft, *_sums_first(draft, measure, g))
    signs = [Relation(mul(side, u)) for side in (ONE, MINUS_ONE) if draft.facts.positive(mul(side, g))]
    if not (discrete or signs or measure.atoms):
        signs = [Relation(mul(side, u)) for side in (ONE, MINUS_ONE) if draft.facts.nonnegative(mul(side, g))][:1]
    draft.know(signs, [u] * discrete, new=[u])
    draft.change(unknowns=draft.unknowns | {u})
    if g in measure.variables:
        draft.show(u, g)
    if measure.variables == [g] and measure.atoms:
        found, rule = measure.factors[0].renamed({g: u}), Rule("substitute")
        draft.know(found.constraints)
    elif (
        len(floors := [e for e in terms(g) if depends(e, measure.variables)]) == 1
        and type(floors[0]) is sp.floor
        and discrete
    ):
        found, rule = _rounded_down(draft, measure, g, floors[0], u), None
    else:
        branches = branches_of(measure, g, u, draft.facts)
        if len(branches) == 1 and branches[0].image:
            found, rule = _monotone(draft, measure, g, branches[0], branches[0].image)
        else:
            found, rule = _by_branches(draft, measure, g, u, branches, signs), None
    last = draft.items[-1]
    start = last.right if rule and isinstance(last, Step) and last.left == found.name else None
    return Measure((draft.run(recognise, found, rule, start),), found.spans, measure.given, role=measure.role)


def _sums_first(draft: Draft, measure: Measure, g: Expr) -> tuple[Measure, Expr]:
    """A sum of independent variables that are used nowhere else is replaced by one variable, if that has a family."""
    for part in (e for e in walk(g) if e.is_Add) if len(measure.factors) > 2 else ():
        inner, w = add(*[e for e in part.args if depends(e, measure.variables)]), draft.setting.fresh("v", "w", "z")
        own, new = measure.behind(inner), swap(g, {part: add(w, sub(part, inner))})
        others = [f for f in measure.factors if f not in own.factors]
        if len(own.factors) > 1 and others and free_in((new, *[f.formula for f in others])).isdisjoint(own.variables):
            with contextlib.suppress(Stuck):
                if (found := push_forward(draft.setting, own, inner, w)).value.factors[0].law:
                    whole = Measure.of([*draft.keep(found).factors, *others], measure.given, role=measure.role)
                    return _sums_first(draft, whole, new)
    return measure, g


def _squares_first(draft: Draft, measure: Measure, g: Expr) -> tuple[Measure, Expr]:
    """An independent variable of either sign, of which only the square is used, is replaced by that square."""
    for density in measure.factors if len(measure.factors) > 1 else ():
        t, w = density.span.variable, draft.setting.fresh("v", "w", "z")
        others = [f for f in measure.factors if f is not density]
        alone = measure.behind(t).variables == [t] and not any(t in f.symbols for f in others)
        if (
            alone
            and not density.span.discrete
            and not draft.facts.nonnegative(t)
            and t not in free(new := swap(g, {power(t, TWO): w}))
        ):
            found = draft.run(push_forward, measure, power(t, TWO), w)
            return _squares_first(draft, Measure.of([*found.factors, *others], measure.given, role=measure.role), new)
    return measure, g


def _monotone(draft: Draft, measure: Measure, g: Expr, branch: Branch, image: Problem) -> tuple[Factor, Rule | None]:
    """With one variable the Jacobian keeps the total, and nothing has to be integrated."""
    t, u, (density,) = branch.t, image.t, measure.factors
    draft.assume(
        [Relation(e.args[0], NONZERO) for e in walk(branch.jacobian) if type(e) is sp.Abs and u not in free(e)],
        "Take {}.",
    )
    draft.know(image.span.constraints)
    last = draft.items[-1] if draft.items else None
    is_stated = g == t and isinstance(last, Step) and last.right == density.formula and last.sign == "="
    if not is_stated:
        draft.heading("Change of variable" if g != t else "Density")
    if g != t:
        draft.aside("Put {}, so that {}.", Pair(u, "=", g), Pair(t, "=", branch.inverse))
    stretch = node(sp.Abs, slope(term(t.name, (), (), branch.inverse), u))
    if (jacobian := tidy(branch.jacobian, draft.facts)) is not ONE:
        draft.say("The Jacobian is")
        draft.chain(stretch).equals(jacobian)
    head = term(measure.role, [u], measure.given, times(at(measure.formula, {t: branch.inverse}), stretch))
    formula = tidy(mul(ONE if density.proportional else image.form.constant, image.form.kernel), image.inside)
    if g != t and not density.proportional and isinstance(density.name, Term):
        source = relabelled(density.name.denoting(density.formula), {t: branch.inverse})
        draft.say("Hence")
        draft.chain(head).equals(times(source, jacobian), Rule("change of variable"))
    found = replace(
        density, name=head, formula=formula, constraints=image.span.constraints, spans=(image.span,), law=None
    )
    return found, None if is_stated else Rule("substitute" if jacobian is ONE else "substitute, times the Jacobian")


def _rounded_down(draft: Draft, measure: Measure, g: Expr, floor: Expr, u: Expr) -> Factor:
    """`g` is a floor, plus a whole number."""
    (inner,), shift = floor.args, sub(g, floor)
    lo, hi = ZERO if draft.facts.nonnegative(inner) else -sp.oo, sp.oo
    if measure.variables == [inner] and not measure.atoms:
        lo, hi = measure.spans[0][1:3]
        lo, hi = lo if lo in INFINITE else call(sp.floor, lo), hi if hi in INFINITE else sub(call(sp.ceiling, hi), ONE)
    own = Span(u, lo if lo in INFINITE else add(lo, shift), hi if hi in INFINITE else add(hi, shift), True)
    draft.know(own.constraints)
    draft.heading("Mass function")
    draft.aside("Put {}.", Pair(u, "=", g))
    event = [less(sub(u, shift), inner, False), less(inner, add(u, neg(shift), ONE))]
    head = term(measure.role, [u], measure.given, measure.average(holds(event)))
    value = draft.run(chance, measure, event, head)
    value = min((value, assemble(collect(value, u))), key=lambda e: e.is_Add)
    return Factor(head, value, own.constraints, (own,))


def _by_branches(
    draft: Draft, measure: Measure, g: Expr, u: Expr, branches: list[Branch], signs: list[Relation]
) -> Factor:
    """Each branch gives the joint density of u and the other variables, which are then integrated out."""
    discrete, several = draft.facts.is_integer(u), len(branches) > 1
    draft.heading("Mass function" if discrete else "Density")
    if g not in measure.variables:
        draft.aside("Put {}." + " Each branch of this function adds its share." * several, Pair(u, "=", g))
    shares = [_share(draft, measure, g, u, branch, k if several else None) for k, branch in enumerate(branches, 1)]
    head = term(measure.role, [u], measure.given, plus(*[share.name for share in shares]))
    whole = add(*[mul(share.formula, *map(indicator, share.constraints)) for share in shares])
    support = (*signs, *([] if several else shares[0].constraints))
    span = span_of(u, support, draft.facts)
    found = None if discrete else in_pieces(whole if several else shares[0].formula, span, draft.facts)
    formula = shares[0].formula
    if found:
        occupied = [k for k, piece in enumerate(found) if piece.value is not ZERO] or [0]
        found = found[occupied[0] : occupied[-1] + 1]
        span, formula = Span(u, found[0].lo, found[-1].hi, False), as_cases(found, u)
        support = (*span.constraints, *region(u, support, draft.facts, False).unsolved)
    elif several:
        formula = add(*[cases([(s.formula, s.constraints)], ZERO, draft.facts) for s in shares])
    draft.know(support)
    if formula != shares[0].formula:
        away = tuple(Relation(sub(u, piece.lo), NONZERO) for piece in (found or ())[1:])  # single points do not count
        draft.items.append(
            Step(
                head,
                formula,
                Rule("add the branches" if several else "case by case"),
                where=away,
                over=None if INFINITE.issuperset(span[1:3]) else span,
            )
        )
    return Factor(head, formula, support, (span,))


def _share(draft: Draft, measure: Measure, g: Expr, u: Expr, branch: Branch, number: int | None) -> Factor:
    """One branch's part of the density, and where it is not 0."""
    level = branch.measure(measure, draft.facts)
    known = tuple(r for r in level.constraints if u in free(r.expr) and not depends(r.expr, level.variables))
    if any(draft.facts.decide(r) is False for r in level.constraints):
        return Factor(ZERO, ZERO)
    label = Label(measure.role, (u,), measure.given, below=number)
    if g != branch.t:
        stretch = say(", with the Jacobian {}", branch.jacobian) if branch.jacobian is not ONE else say("")
        draft.aside(
            ("On one branch" if number == 1 else "On the next" if number else "Then") + " {}{}.",
            Pair(branch.t, "=", sign_inside(branch.inverse, draft.facts.given(known))),
            stretch,
        )
    limits = [r for r in level.constraints if depends(r.expr, level.variables)]
    if sum(u in free(r.expr) for r in limits) > 1:
        draft.aside("The joint density is 0 unless {}.", limits)
    derived = marginalise(draft.setting.where(known), level, label, "the density is infinite", centre_names)
    where = tuple(r for r in dict.fromkeys((*known, *derived.value.constraints)) if not draft.facts.decide(r))
    draft.keep_where(derived, where)
    opened = swap(derived.value.formula, {name: name.value for name in names(derived.value.formula) if u in free(name)})
    return replace(derived.value, formula=opened, constraints=where)


@operation
def distribution_of(draft: Draft, found: Measure, g: Expr, u: Expr | None = None) -> Measure:
    """The distribution of `g` alone, which may be a vector. With no `u`, a variable that needs no other keeps its letter."""
    own = found.behind(g)
    if not own.spans:
        refuse("{} is known, so it has no density", g)
    if g not in own.variables and any(map(shape, own.variables)):
        own, (g,) = draft.run(in_forms, own, [g], called=u)
        own = own.behind(g)
    if shape(g) and g not in own.variables:
        raise Stuck(say("the joint distribution of the entries of {}", g))
    if own.variables == [g] and (u is None or u.name == g.name):
        return own
    if not shape(g) and (u is None or u.name != getattr(g, "name", "")):
        return draft.run(push_forward, own, g, u or draft.setting.fresh("u", "w"))
    first, *others = own.factors
    joint = Measure((first, *others), Measure.of(others).spans, own.given, role=own.role)
    draft.heading("Marginal")
    density = draft.run(marginalise, joint, Label(own.role, (g,), own.given), "the density is infinite")
    density = draft.run(recognise, replace(density, spans=first.spans, constraints=first.constraints))
    return Measure.of([density], own.given, role=own.role)

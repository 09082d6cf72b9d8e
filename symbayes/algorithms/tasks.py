"""What the code does with an update: draw from it, take its moments, or go to its maximum."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import sympy as sp

from symbayes.algebra.build import div, sqrt, sub
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.matrices import Domain, domain, rows, shape, symbol_like, with_shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plates
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import base_exponent, indices_of, unindexed
from symbayes.algorithms.indexing import Stored
from symbayes.algorithms.program import Formula, Site, Task
from symbayes.distributions.scalar import Normal
from symbayes.errors import NoClosedForm
from symbayes.probability.field import Moment
from symbayes.probability.network import NEVER
from symbayes.probability.updates import Update
from symbayes.render.terminal import words
from symbayes.steps.step import say
from symbayes.syntax.expressions import read

# Each family's function, and its arguments in the family's letters. Any other gets a slice step.
DRAWS = {
    "Normal": ("rng.normal({}, {}, {size})", "mean", "sqrt(var)"),
    "LogNormal": ("rng.lognormal({}, {}, {size})", "mu", "sqrt(var)"),
    "HalfNormal": ("np.abs(rng.normal(0, {}, {size}))", "sqrt(var)"),
    "Gamma": ("draw_gamma(rng, {}, {}, {size})", "shape", "rate"),
    "Exponential": ("draw_gamma(rng, 1, {}, {size})", "rate"),
    "InverseGamma": ("1 / draw_gamma(rng, {}, {}, {size})", "shape", "scale"),
    "InverseGaussian": ("rng.wald({}, {}, {size})", "mean", "shape"),
    "Beta": ("draw_beta(rng, {}, {}, {size})", "a", "b"),
    "Uniform": ("rng.uniform({}, {}, {size})", "a", "b"),
    "Pareto": ("np.multiply({}, 1 + rng.pareto({}, {size}))", "minimum", "shape"),
    "Binomial": ("rng.binomial({}, {}, {size})", "n", "p"),
    "Poisson": ("rng.poisson({}, {size})", "rate"),
    "NegativeBinomial": ("rng.negative_binomial({}, {}, {size})", "r", "p"),
    "MultivariateNormal": ("draw_normal_vector(rng, {}, {})", "mean", "cov"),
    "Dirichlet": ("draw_dirichlet(rng, {})", "alpha"),
    "Wishart": ("draw_wishart(rng, {}, {})", "df", "scale"),
    "InverseWishart": ("np.linalg.inv(draw_wishart(rng, {}, {}))", "df", "inv(scale)"),
}


def _task(
    u: Update, changing: Iterable[Expr], formulas: Iterable[Expr | Formula], write: Callable[[Site], None]
) -> Task:
    listed = [f if isinstance(f, Formula) else Formula(f) for f in formulas]
    return Task(u.t, u.member.plates, frozenset(changing), listed, write)


def _weights(u: Update) -> list[Formula]:
    return [Formula(u.log_kernel, Plates([u.values]))] if u.values else [Formula(e) for e in u.either or ()]


def _log_weights(site: Site, u: Update) -> str:
    """Along a first axis."""
    each = [site.stacked(f) for f in _weights(u)]
    return each[0] if u.values else f"np.stack([{', '.join(each)}])"


def has_draw(u: Update) -> bool:
    law = u.through.distribution if u.through else u.law
    if u.is_listed or law is None or shape(u.t) and rows(u.t) is ONE:
        return u.is_listed
    return law.parts[0].family is Normal if law.parts else law.name in DRAWS


def drawing(u: Update) -> Task:
    name = unindexed(u.t)
    if not has_draw(u):
        return _searching(u, _slice_step)
    if u.is_listed:
        shift = sub(u.values.lo, ONE) if u.values else ZERO

        def write(site: Site) -> None:
            site.assign(name, f"draw_label(rng, {_log_weights(site, u)})" + f" + {site.code(shift)}" * bool(shift))

        return _task(u, [name], _weights(u), write)
    law = u.through.distribution if u.through else u.law
    assert law
    if law.parts:
        template = "draw_truncated_normal(rng, {}, {}, {}, {}, {size})"
        arguments = [law.parts[0]["mean"], sqrt(law.parts[0]["var"]), *u.span[1:3]]
    else:
        template, *letters = DRAWS[law.name]
        arguments = [with_shape(read(text, law.letters()), rows(u.t), ONE) for text in letters]
    if u.through:
        base, k = base_exponent(u.through.variable)
        template = f"({template}) ** ({{}})" if base == u.t else template + " + ({})"
        arguments.append(div(ONE, k) if base == u.t else sub(u.t, u.through.variable))
    return _task(
        u, [name], arguments, lambda site: site.give(template.format(*map(site.code, arguments), size=site.size))
    )


def _searching(u: Update, step: Callable[[Site, Update, str, list[str]], str]) -> Task:
    """An update that tries values of the member in its kernel. `step` gets the present value and the ends of its range."""
    name = unindexed(u.t)

    def write(site: Site) -> None:
        program, taken = site.program, Plates(p for p in u.member.plates if site.scope[p.i].code.axes)
        trial = symbol_like(ONE, "#", shape(u.t), domain(u.t))
        trial = taken.member(sp.IndexedBase(trial)) if taken else trial
        program.arrays[unindexed(trial)] = Stored("value", taken, shape(u.t))
        density, ends = site.code(subs(u.log_kernel, {u.t: trial}), True), [site.code(e) for e in u.span[1:3]]
        with program.block("def log_density(value)"):
            program.line(f"return {density}")
        site.give(step(site, u, site.code(u.t, True), ends))

    return _task(u, [name], [u.log_kernel, *u.span[1:3]], write)


def _slice_step(site: Site, u: Update, now: str, ends: list[str]) -> str:
    if shape(u.t) and rows(u.t) is not ONE:
        if domain(u.t) is not Domain.REAL:
            raise NoClosedForm(
                words(say("there is no step for {}, whose conditional is no standard distribution", u.t))
            )
        return f"slice_vector(rng, log_density, {now})"
    return f"{'slice_whole' if u.span.discrete else 'slice_step'}(rng, log_density, {now}, {', '.join(ends)})"


def maximising(u: Update, estimate: Expr | None) -> Task:
    if estimate is None:
        return _searching(u, lambda site, u, now, ends: f"climb(log_density, {now}, {', '.join(ends)})")
    return giving(u, estimate)


def giving(u: Update, value: Expr) -> Task:
    return _task(u, [unindexed(u.t)], [value], lambda site: site.give(site.code(value, True)))


def moving_inside(u: Update) -> Task:
    if u.log_kernel.has(NEVER):  # more is forbidden than what lies beyond two ends
        return _searching(u, lambda site, u, now, ends: f"made_possible(rng, log_density, {now}, {', '.join(ends)})")

    def write(site: Site) -> None:
        now, lo, hi = (site.code(e, e == u.t) for e in u.span[:3])
        site.give(f"moved_inside(rng, {now}, {lo}, {hi}, {u.span.discrete})")

    return _task(u, [unindexed(u.t)], u.span[1:3], write)


def reading(figures: Iterable[Expr]) -> Task:
    """It changes nothing, and is there for the check of the code."""
    return Task(ONE, Plates(), frozenset(), list(map(Formula, figures)), lambda site: None)


def _of_moments(u: Update, moments: Mapping[Moment, Expr]) -> dict[Expr, Formula]:
    return {unindexed(m.symbol): Formula(e, Plates(m.plates[len(indices_of(u.t)) :])) for m, e in moments.items()}


def setting_to(u: Update, moments: Mapping[Moment, Expr], records: Mapping[Expr, Expr | None] = {}) -> Task:
    """The records come last, since they may read the new moments."""
    formulas = _of_moments(u, moments) | {unindexed(s): Formula(e) for s, e in records.items()}

    def write(site: Site) -> None:
        texts = {s: site.stacked(formula, True) for s, formula in formulas.items()}
        for s, text in texts.items():
            site.assign(s, text)

    return _task(u, formulas, formulas.values(), write)


def averaging(u: Update, moments: Mapping[Moment, Expr], records: Mapping[Expr, Expr | None]) -> Task:
    """A label's record is its entropy; or, with no formula, the logarithm of the sum of its weights."""
    if not u.is_listed:
        return setting_to(u, moments, records)
    texts = {unindexed(m.symbol): "np.moveaxis(chances, 0, -1)" if u.values else "chances[1]" for m in moments}
    texts |= {
        unindexed(s): "log_total" if e is None else "special.entr(chances).sum(axis=0)" for s, e in records.items()
    }

    def write(site: Site) -> None:
        site.program.line(f"chances, log_total = normalised({_log_weights(site, u)})")
        for s, text in texts.items():
            site.assign(s, text)

    return _task(u, texts, _weights(u), write)

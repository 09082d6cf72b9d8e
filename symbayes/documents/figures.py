"""Figures, legible in black and white. Importing this module imports matplotlib."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import figure as mpl
from matplotlib import ticker

from symbayes import files
from symbayes.derivation.derivation import Derivation
from symbayes.documents.formats import picture_bytes
from symbayes.errors import ModelError, NoClosedForm
from symbayes.model import Model
from symbayes.render import latex
from symbayes.render.characters import decoded
from symbayes.render.compose import results
from symbayes.render.layout import Layout
from symbayes.render.notation import Notation
from symbayes.render.style import Style
from symbayes.syntax.letters import key_of

LOOKS = [
    {"color": "#0b3c78", "linestyle": "-", "linewidth": 2.0, "marker": "o"},
    {"color": "#b5460f", "linestyle": "--", "linewidth": 1.6, "marker": "s"},
    {"color": "#555555", "linestyle": ":", "linewidth": 1.8, "marker": "^"},
    {"color": "#1b7837", "linestyle": "-.", "linewidth": 1.6, "marker": "D"},
]
POINTS = 401


class Figure(mpl.Figure):
    """A matplotlib figure that needs no pyplot."""

    def save(self, path: str | Path) -> Path:
        path = Path(path)
        if path.suffix.lower() not in (".pdf", ".svg", ".png"):
            raise ModelError(f"cannot write `{path.name}`: a figure is saved as .pdf, .svg or .png")
        files.write(path, picture_bytes(self, path.suffix.lower()[1:]))
        return path

    def _repr_png_(self) -> bytes:
        return picture_bytes(self, "png")


def _panels(count: int = 1) -> tuple[Figure, Any]:
    figure = Figure(figsize=(5.2 if count == 1 else 6.4, 3.1 if count == 1 else 2.6), layout="constrained")
    panels = figure.subplots(1, count, squeeze=False)[0]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _label(e: Any) -> str:
    """Matplotlib knows no `\\lvert`, `\\le` or `\\Bigm`."""
    text = latex.math(Layout(Notation(Style())).small(e))
    for theirs, ours in {
        r"\lvert": "|",
        r"\rvert": "|",
        r"\le ": r"\leq ",
        r"\ge ": r"\geq ",
        r"\Bigm": "",
        r"\mathrel": "",
    }.items():
        text = text.replace(theirs, ours)
    return f"${decoded(text)}$"


def _draw(axes: Any, x: Any, y: Any, k: int, discrete: bool, label: str | None = None) -> None:
    look = LOOKS[k % len(LOOKS)] | (
        {"markersize": 3.5, "linewidth": 0.7} if discrete and len(x) < 120 else {"marker": ""}
    )
    axes.plot(x, y, label=label, zorder=5 - k, **look)
    if discrete:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))


def _or_numerical(question: Callable[[], Derivation]) -> Derivation:
    try:
        return question()
    except NoClosedForm as error:
        if error.derivation is None:
            raise
        return error.derivation


def _curve(d: Derivation, x: Any, values: dict[str, Any]) -> Any:
    return d.lambdify(d.answer.variables[0])(x, **d.usable(values))


class _Posterior:
    """One unknown's posterior density, and a range that shows it."""

    def __init__(self, model: Model, variable: Any) -> None:
        self.density = _or_numerical(lambda: model.posterior(*[variable] * (variable is not None)))
        if len(self.density.answer.variables) > 1:
            raise ModelError("say which unknown to draw")
        self.variable = self.density.answer.variables[0]
        self.discrete = self.density.setting.facts.is_integer(self.variable)
        self.bulk = _or_numerical(lambda: model.interval(variable, 0.99, check=False))

    def grid(self, values: dict[str, Any], margin: float) -> Any:
        for name in values.keys() - self.density.usable(values).keys():
            self.density.evaluate({name: values[name]})  # raises the error that names it
        lo, hi = self.bulk.evaluate(self.bulk.usable(values))
        lo, hi = lo - margin * (hi - lo), hi + margin * (hi - lo)
        if self.discrete:
            return np.unique(np.round(np.linspace(lo - 1, hi + 1, POINTS)))
        return np.linspace(lo, hi, POINTS)


def _trimmed(x: Any, *curves: Any) -> list[Any]:
    """Without the part outside the support, or where a density is infinite."""
    inside = np.flatnonzero(np.any([(y > 0) & np.isfinite(y) for y in curves], axis=0))
    return [values[inside[0] : inside[-1] + 1] for values in (x, *curves)]


def _finish(axes: Any, posterior: _Posterior, x: Any, top: float) -> None:
    axes.set(xlabel=_label(posterior.variable), ylim=(0, 1.08 * top))
    if not posterior.discrete:
        axes.set_xlim(x[0], x[-1])


def plot_update(model: Model, variable: Any = None, /, **values: Any) -> Figure:
    """The prior, the likelihood scaled to the same area, and the posterior."""
    posterior = _Posterior(model, variable)
    prior = _or_numerical(lambda: model.prior(variable))
    x = posterior.grid(values, 0.7)
    x, before, after = _trimmed(x, _curve(prior, x, values), _curve(posterior.density, x, values))
    with np.errstate(all="ignore"):
        likelihood = np.nan_to_num(after / before, posinf=0.0)
    likelihood *= after.sum() / likelihood.sum()
    scaled = prior.answer.proportional
    figure, (axes,) = _panels()
    _draw(
        axes,
        x,
        before * after.sum() / before.sum() if scaled else before,
        2,
        posterior.discrete,
        "prior (scaled)" if scaled else "prior",
    )
    _draw(axes, x, likelihood, 1, posterior.discrete, "likelihood (scaled)")
    _draw(axes, x, after, 0, posterior.discrete, "posterior")
    _finish(axes, posterior, x, min(max(after.max(), likelihood.max(), 0 if scaled else before.max()), 2 * after.max()))
    axes.set_ylabel("probability" if posterior.discrete else "density")
    axes.legend(frameon=False)
    return figure


def plot_interval(model: Model, variable: Any = None, /, level: float = 0.95, **values: Any) -> Figure:
    """The posterior, with its equal-tailed credible interval shaded."""
    posterior, interval = _Posterior(model, variable), _or_numerical(lambda: model.interval(variable, level))
    x = posterior.grid(values, 0.2)
    lo, hi = interval.evaluate(interval.usable(values))
    x = np.union1d(x, [lo, hi])
    x, y = _trimmed(x, _curve(posterior.density, x, values))
    figure, (axes,) = _panels()
    _draw(axes, x, y, 0, posterior.discrete)
    inside, label = (lo <= x) & (x <= hi), f"{100 * float(level):g}%: [{lo:.3g}, {hi:.3g}]"
    (axes.bar if posterior.discrete else axes.fill_between)(
        x[inside], y[inside], color="#a9c4e4", linewidth=0, label=label
    )
    _finish(axes, posterior, x, 1.1 * y.max())
    axes.set_ylabel("posterior " + ("probability" if posterior.discrete else "density"))
    axes.legend(frameon=False)
    return figure


def plot_approximation(model: Model, variable: Any = None, /, **values: Any) -> Figure:
    """The exact posterior beside its normal approximation, in a panel for each sample size.

    Give a sequence for each number that changes between panels: `n=[5, 20, 100]`. A sample is cut to each size.
    """
    posterior = _Posterior(model, variable)
    normal = model.normal_approximation(*[variable] * (variable is not None))
    samples = {key_of(s): key_of(plates[0].hi) for s, plates in posterior.density.setting.space.ranges.items()}
    varying = [name for name, value in values.items() if np.ndim(value) and key_of(name) not in samples]
    counts = {len(values[name]) for name in varying}
    if len(counts) != 1 or max(counts) > 4:
        raise ModelError(
            "give up to four sample sizes, as in n=[5, 20, 100], and as many values of all that changes with them"
        )
    figure, panels = _panels(counts.pop())
    for k, axes in enumerate(panels):
        here = values | {name: values[name][k] for name in varying}
        here |= {
            name: np.asarray(v)[: int(here.get(samples[key_of(name)], len(v)))]
            for name, v in values.items()
            if key_of(name) in samples
        }
        x = posterior.grid(here, 0.25)
        exact, approximate = _curve(posterior.density, x, here), _curve(normal, x, here)
        _draw(axes, x, exact, 0, False, "exact posterior")
        _draw(axes, x, approximate, 1, False, "normal approximation")
        _finish(axes, posterior, x, max(exact[np.isfinite(exact)].max(), approximate.max()))
        axes.set_title(f"{_label(normal.expression(varying[0]))} = {here[varying[0]]:g}", fontsize="medium")
    panels[0].set_ylabel("density")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def plot(derivation: Derivation, against: Any, lo: float, hi: float, /, **values: Any) -> Figure:
    """Any result against one of its symbols, which runs from `lo` to `hi`."""
    s = derivation.expression(against)
    discrete = derivation.setting.facts.is_integer(s) or (
        isinstance(lo, int)
        and isinstance(hi, int)
        and 5 < hi - lo < 120
        and s not in derivation.answer.variables
        and not derivation.setting.joint.source.declared
    )
    if not lo < hi:
        raise ModelError(f"the range {lo}..{hi} must run upwards")
    x = np.unique(np.round(np.linspace(lo, hi, POINTS))) if discrete else np.linspace(lo, hi, POINTS)
    function, rows, kept = derivation.lambdify(against), [], []
    for point in x:
        try:
            found = function(point, **values)
        except ModelError:
            if point in (lo, hi):  # an open end of the range
                continue
            raise
        kept.append(point)
        rows.append(list(found.values()) if isinstance(found, dict) else np.ravel(found))
    heads = [head for head, _ in results(derivation.items)]
    labels = (
        [_label(head) for head in heads]
        if len(heads) == len(rows[0]) and derivation.title != "Credible interval"
        else [None] * len(rows[0])
    )
    figure, (axes,) = _panels()
    for k, y in enumerate(np.transpose(rows)):
        _draw(axes, kept, y, k, discrete, labels[k])
    axes.set(xlabel=_label(s), ylabel=labels[0] if len(labels) == 1 and labels[0] else derivation.title.lower())
    if len(labels) > 1 and labels[0]:
        axes.legend(frameon=False)
    return figure

"""Figures, legible in black and white. Importing this module imports matplotlib."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import figure as mpl
from matplotlib import ticker

from symbayes import files
from symbayes.algebra.matrices import shape
from symbayes.derivation.derivation import Derivation
from symbayes.derivation.numbers import Infinite
from symbayes.documents.formats import picture_bytes
from symbayes.errors import ModelError, NoClosedForm
from symbayes.model import Model
from symbayes.render import latex
from symbayes.render.characters import decoded
from symbayes.render.layout import Layout
from symbayes.render.notation import Notation
from symbayes.render.style import Style
from symbayes.steps import chains
from symbayes.steps.step import Bracket, in_a_sentence, last_result
from symbayes.syntax.letters import key_of

LOOKS = [
    {"color": "#0b3c78", "linestyle": "-", "linewidth": 2.0, "marker": "o"},
    {"color": "#b5460f", "linestyle": "--", "linewidth": 1.6, "marker": "s"},
    {"color": "#555555", "linestyle": ":", "linewidth": 1.8, "marker": "^"},
    {"color": "#1b7837", "linestyle": "-.", "linewidth": 1.6, "marker": "D"},
]
_DASHES = [
    (0, (7, 2)),
    (0, (1, 3)),
    (0, (5, 1.5, 1, 1.5, 1, 1.5)),
    (0, (3, 4)),
    (0, (9, 2, 3, 2)),
]  # for further curves
POINTS = 401
SHARES = (0.99, 0.95, 0.8, 0.5)  # of a joint posterior, that its contours enclose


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
    dashes = {"linestyle": _DASHES[k % len(_DASHES)], "marker": "vPX*"[k % 4]} if k >= len(LOOKS) else {}
    look = (
        LOOKS[(k + k // len(LOOKS)) % len(LOOKS)]
        | dashes
        | ({"markersize": 3.5, "linewidth": 0.7} if discrete and len(x) < 120 else {"marker": ""})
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


def plot_joint(model: Model, first: Any = None, second: Any = None, /, **values: Any) -> Figure:
    """Contours of the joint posterior of two unknowns, each with the probability that it encloses."""
    density = _or_numerical(lambda: model.posterior(*[v for v in (first, second) if v is not None]))
    variables = density.answer.variables
    if len(variables) != 2 or any(density.setting.facts.is_integer(t) or shape(t) for t in variables):
        raise ModelError("name two continuous unknowns, each a number")
    x, y = (_spanning(model, t, values) for t in variables)
    z = np.nan_to_num(density.lambdify(*variables)(*np.meshgrid(x, y), **density.usable(values)), posinf=0.0)
    ranks = np.argsort(z, axis=None)[::-1]
    enclosed = np.cumsum((z * np.outer(np.gradient(y), np.gradient(x))).ravel()[ranks])
    levels = [z.flat[ranks[np.searchsorted(enclosed, share * enclosed[-1])]] for share in SHARES]
    figure, (axes,) = _panels()
    for level, share, look in zip(levels[::-1], SHARES[::-1], LOOKS):
        axes.contour(x, y, z, [level], colors=look["color"], linestyles=look["linestyle"], linewidths=1.4)
        axes.plot([], [], color=look["color"], linestyle=look["linestyle"], label=f"{share:.0%}")
    rows, columns = np.nonzero(z >= levels[0])
    ends = [v[[k.min(), k.max()]] + np.array([-0.05, 0.05]) * np.ptp(v[k]) for v, k in ((x, columns), (y, rows))]
    axes.set(xlabel=_label(variables[0]), xlim=ends[0], ylabel=_label(variables[1]), ylim=ends[1])
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _spanning(model: Model, t: Any, values: dict[str, Any]) -> Any:
    """Points over all but the far tails of an unknown's posterior, which lie closer where it has more mass."""
    intervals = [_or_numerical(partial(model.interval, t, level, check=False)) for level in (0.3, 0.9998)]
    (a, b), ends = (np.array(d.evaluate(d.usable(values)), float) for d in intervals)
    centre, scale = (a + b) / 2, (b - a) / 2
    lo, hi = np.arcsinh((ends - centre) / scale)
    return centre + scale * np.sinh(np.linspace(lo, hi, POINTS))


def plot(
    results: Derivation | Sequence[Derivation] | Mapping[str, Derivation],
    against: Any,
    lo: float,
    hi: float,
    /,
    **values: Any,
) -> Figure:
    """Any results against one of their symbols, which runs from `lo` to `hi`. The keys of a dict are their labels.

    A list of values for a constant gives a curve for each.
    """
    listed = (
        [results]
        if isinstance(results, Derivation)
        else list(results.values() if isinstance(results, Mapping) else results)
    )
    if not listed or not all(isinstance(d, Derivation) for d in listed):
        raise ModelError(
            "`plot` takes a derivation such as model.posterior(), a list of them, or a dict from labels to them"
        )
    if not lo < hi:
        raise ModelError(f"the range {lo}..{hi} must run upwards")
    first, s = listed[0], listed[0].expression(against)
    is_whole = isinstance(lo, int) and isinstance(hi, int) and 5 < hi - lo < 120
    discrete = (
        first.setting.facts.is_integer(s)
        or is_whole
        and not (s in first.answer.variables or first.setting.joint.source.declared)
    )
    x = np.unique(np.round(np.linspace(lo, hi, POINTS))) if discrete else np.linspace(lo, hi, POINTS)
    unused = {name: value for name, value in values.items() if not any(d.usable({name: value}) for d in listed)}
    titles = (
        [str(key).replace("$", r"\$") if str(key).count("$") % 2 else str(key) for key in results]
        if isinstance(results, Mapping)
        else [""] * len(listed)
    )
    curves = [
        curve for d, title in zip(listed, titles) for curve in _curves(d, title, against, x, d.usable(values) | unused)
    ]
    figure, (axes,) = _panels()
    names, labels = (
        {curve.name for curve in curves},
        [curve.label(len({c.name for c in curves}) > 1) for curve in curves],
    )
    for k, (curve, label) in enumerate(zip(curves, labels)):
        _draw(axes, curve.x, curve.y, k, discrete, label + f" ({k + 1})" * (labels.count(label) > 1))
    common = (
        "density"
        if all(d.answer.variables for d in listed)
        else in_a_sentence(first.title) * (len({d.title for d in listed}) == 1)
    )
    axes.set(xlabel=_label(s), ylabel=curves[0].name if len(names) == 1 and not any(titles) else common)
    if len(curves) > 1:
        axes.legend(frameon=False, **({"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(curves) > 4 else {}))
    return figure


class _Curve(NamedTuple):
    x: Any
    y: Any
    name: str  # of the result
    case: str  # the values that tell it from others of that result

    def label(self, named: bool) -> str:
        return ", ".join(filter(None, (self.name * (named or not self.case), self.case)))


def _curves(d: Derivation, title: str, against: Any, x: Any, values: dict[str, Any]) -> Iterator[_Curve]:
    space, reader = d.setting.space, d.evaluator.reader
    lists = {
        key: v for key, v in values.items() if np.ndim(v) and (s := reader.symbol(key)) and not space.dimensions(s)
    }
    if len({len(v) for v in lists.values()}) > 1:
        raise ModelError(f"give as many values of each of {', '.join(lists)}")
    for chosen in list(zip(*lists.values())) or [()]:
        kept, rows = _along(d.lambdify(against), x, values | dict(zip(lists, chosen)))
        heads = [_label(head) for head, _ in chains.results(d.items)]
        heads = ["lower end", "upper end"] if isinstance(last_result(d.items), Bracket) else heads
        heads = heads if len(heads) == len(rows[0]) else [f"{d.title.lower()} {k + 1}" for k in range(len(rows[0]))]
        case = ", ".join(f"{_label(d.expression(key))} = {value:g}" for key, value in zip(lists, chosen))
        for head, y in zip(heads, np.transpose(rows)):
            yield _Curve(kept, y, title + f": {head}" * (len(heads) > 1) if title else head, case)


def _along(function: Callable[..., Any], x: Any, values: dict[str, Any]) -> tuple[list[float], list[Any]]:
    """The points at which a result has a value, and its parts at each."""
    kept, rows = [], []
    for point in x:
        try:
            found = function(point, **values)
        except (ModelError, Infinite):
            if point in (x[0], x[-1]) and len(x) > 2:  # an open end of the range
                continue
            raise
        kept.append(point)
        rows.append(list(found.values()) if isinstance(found, dict) else np.ravel(found))
    return kept, rows

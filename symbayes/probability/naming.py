"""Short names for the long parameters of a kernel."""

from __future__ import annotations

import re
from collections.abc import Callable

import sympy as sp

from symbayes.algebra.build import div, separate
from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import rows, shape
from symbayes.algebra.nodes import Expr, Kind, Name
from symbayes.algebra.polynomial import together
from symbayes.algebra.tidy import shortest
from symbayes.algebra.trees import base_exponent, depends, factors, free, looks_negative, names, size, terms, unused
from symbayes.joint.joint import Joint
from symbayes.joint.variable import Variable
from symbayes.probability.setting import Setting

_LETTERS = {"df": "nu"}


def updated_names(setting: Setting, t: Expr, letters: dict[str, Expr]) -> dict[str, Expr]:
    """If any parameter is long: aₙ for what was a in the prior."""
    if not any(map(_is_long, letters.values())):
        return letters
    return {role: _updated(setting, t, role, value) for role, value in letters.items()}


def centre_names(setting: Setting, t: Expr, letters: dict[str, Expr]) -> dict[str, Expr]:
    """Within an average, only the centre of a completed square gets a name, and only if it is long."""
    if "mean" not in letters or size(centre := shortest(letters["mean"], setting.facts)) < 6:
        return letters
    mark = "_" + "".join(map(str, t.indices)) if t.is_Indexed else ""
    is_fixed = not (depends(centre, setting.unknowns) or any(s.is_Indexed for s in free(centre)))
    return letters | {"mean": Name("m" + mark, centre, Kind.PARAMETER if is_fixed else Kind.LOCAL)}


def as_they_are(setting: Setting, t: Expr, letters: dict[str, Expr]) -> dict[str, Expr]:
    return letters


Naming = Callable[[Setting, Expr, dict[str, Expr]], dict[str, Expr]]


def _mark(joint: Joint) -> str:
    """The size of the sample, as a subscript; a prime where there is no sample."""
    sizes = {plate.hi for v in joint.data for plate in v.plates}
    sizes = sizes or {
        rows(v.symbol)
        for v in joint.data
        if shape(v.symbol)
        and not v.span.discrete
        and rows(v.symbol) != rows(joint.unknowns[0].symbol if joint.unknowns else ONE)
    }
    if not sizes and not joint.sizes:
        return "'"
    return f"_{size}" if len(sizes) == 1 and (size := sizes.pop()).is_Symbol else "_n"


def _updated(setting: Setting, t: Expr, role: str, value: Expr) -> Expr:
    mark, prior = _mark(setting.joint), setting.joint.variable(t)
    if role == "var":
        constant, unknown = separate(together(value), setting.unknowns)
        if (below := div(ONE, constant)).is_Add and unknown is not ONE and size(unknown) < 3:
            return div(unknown, Name((_prior_letter(below, prior) or "kappa") + mark, below))
        value = shortest(value, setting.facts)
    kept = _prior_letter(value, prior)
    wanted = _is_long(value) or role == "mean" or (kept and role != "var")
    if (
        size(value) < 2
        or not wanted
        or depends(value, setting.unknowns)
        and (size(value) < 6 or role not in ("mean", "var"))
    ):
        return value
    mark = (
        "_" + "".join(map(str, t.indices))
        if t.is_Indexed
        else "_1"
        if mark == "'" and role in ("mean", "var")
        else mark
    )
    if role == "mean":
        centre = dict(prior.distribution.parameters).get("mean", ONE) if prior else ONE
        letter = (
            re.sub(r"_?0$", "", centre.name)
            if re.search(r".0$", getattr(centre, "name", ""))
            else t.name
            if prior and t.is_Symbol and mark != "_1"
            else centre.name
            if mark == "_1" and centre.is_Symbol and centre.name.isalpha() and centre not in setting.unknowns
            else unused("mu m", {s.name for s in setting.space.letters}).name
            if mark == "_1"
            else "m"
        )
    elif role == "var" and mark != "_n" and (t.is_Indexed or mark == "_1"):
        own = (
            [s.name for s in free(dict(prior.distribution.parameters).get("sd", ONE)) if s.name.endswith("0")]
            if prior
            else []
        )
        return Name(re.sub(r"_?0$", "", own[0]) + mark + "^2" if own else "v" + mark, value)
    elif role == "var":
        others = {s.name for s in setting.space.letters} - {s.name for s in (prior.needs - {t} if prior else ())}
        letter = unused("tau sigma s omega", others).name
    elif role == "Lambda" and not kept and any(s.name.startswith(role) for s in setting.space.letters):
        letter = "P"  # the model's own Λ is no precision
    elif kept and role != "S":
        letter = kept
    else:
        letter = ("l" if type(value) is sp.Max else "h") if role == "limit" else _LETTERS.get(role, role)
    return Name(letter + mark + "^2" * (role == "var"), value)


def _prior_letter(value: Expr, prior: Variable | None) -> str:
    """That of the prior's constant which the value adds to, without its 0."""
    parts = value.args if type(value) in (sp.Max, sp.Min) else terms(value)
    return next((re.sub(r"_?0$", "", e.name) for e in parts if e.is_Symbol and prior and e in prior.needs), "")


def _is_long(e: Expr) -> bool:
    nested = (
        e.is_Pow
        and e.args[0].is_Add
        and any(looks_negative(base_exponent(f)[1]) for t in e.args[0].args for f in factors(t))
    )
    if type(e) in (sp.Max, sp.Min) or (shape(e) and size(e) > 2) or nested:
        return True
    return size(e) > 3 + (len(free(e)) == 1) or (e.is_Add and any(size(t) > 1 and any(names(t)) for t in e.args))

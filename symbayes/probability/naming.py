"""Short names for the long parameters of a kernel."""

from __future__ import annotations

import re
from collections.abc import Callable

import sympy as sp

from symbayes.algebra.build import div, separate
from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import shape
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
    """Within an average, only a completed square gets names."""
    short = {"mean": "m", "var": "v"} if "mean" in letters else {}
    long = [role for role in short if role in letters and _is_long(letters[role])]
    moving = [
        role
        for role in long
        if depends(letters[role], setting.unknowns) or any(s.is_Indexed for s in free(letters[role]))
    ]
    mark = "_" + "".join(map(str, t.indices)) if t.is_Indexed else ""
    return letters | {
        role: Name(short[role] + mark, shortest(letters[role], setting.facts), Kind.LOCAL if role in moving else Kind.PARAMETER)
        for role in long if role == "mean" or role not in moving
    }  # fmt: skip


def as_they_are(setting: Setting, t: Expr, letters: dict[str, Expr]) -> dict[str, Expr]:
    return letters


Naming = Callable[[Setting, Expr, dict[str, Expr]], dict[str, Expr]]


def _mark(joint: Joint) -> str:
    """The size of the sample, as a subscript; a prime where there is no sample."""
    sizes = {plate.hi for v in joint.data for plate in v.plates}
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
    if (t.is_Indexed or mark == "'") and role in ("mean", "var"):
        return Name(role[0] + "_" + ("".join(map(str, t.indices)) if t.is_Indexed else "1"), value)
    if role == "mean":
        letter = t.name if prior and t.is_Symbol else "m"
    elif role == "var":
        others = {s.name for s in setting.space.letters} - {s.name for s in (prior.needs - {t} if prior else ())}
        letter = unused("tau sigma s omega", others).name
    elif kept and role != "S":
        letter = kept
    else:
        letter = ("l" if type(value) is sp.Max else "h") if role == "limit" else _LETTERS.get(role, role)
    return Name(
        letter + (mark if not t.is_Indexed else "_" + "".join(map(str, t.indices))) + "^2" * (role == "var"), value
    )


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

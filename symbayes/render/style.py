"""The author's choices. They are the same in Python, on the command line and in documents."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from symbayes.errors import ModelError
from symbayes.steps.display import Role

DETAILS = ("result", "slide", "full")
POINTS_PER = {"pt": 1.0, "cm": 28.45, "mm": 2.845, "in": 72.27, "em": 10.0}
ARTICLE = 345.0  # the text width of a plain `article`, in points at 10 pt
WIDE_PAGE = 440.0  # for Markdown and HTML


@dataclass(frozen=True)
class Style:
    """How a derivation is written.

    `symbols` maps a symbol or a generated name to the author's LaTeX; `names` renames one in the model's own
    spelling (`{"a_n": "alpha_post"}`). `density` is one letter for every density ("p", "f", "pi", "m"), or a map
    from "prior", "posterior", "likelihood", "marginal" and "predictive". `width` is a length such as "12cm", for
    10 pt type. With `numbered`, results get numbers and labels that begin with `label`.
    """

    detail: str = "full"
    reasons: bool = True
    width: str | float = ARTICLE
    numbered: bool = False
    label: str = ""
    density: str | Mapping[str, str] = ""
    symbols: Mapping[Any, str] = field(default_factory=dict)
    names: Mapping[Any, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.detail not in DETAILS:
            raise ModelError(f"detail is one of {', '.join(DETAILS)}, not {self.detail!r}")
        if not 15 <= self.ems <= 500:
            raise ModelError(f"the width is a length from 150pt to 5000pt, such as 12cm, not {self.width!r}")
        for name in (*self.names.values(), *self.letters.values()):
            if not re.fullmatch(r"[^\W\d][\w']*(\^2)?", name):
                raise ModelError(f"{name!r} is not a name such as `alpha_n`; for LaTeX use the option `symbols`")
        if unknown := self.letters.keys() - set(Role):
            raise ModelError(f"densities have the roles {', '.join(Role)}, not {min(unknown)!r}")

    @property
    def letters(self) -> Mapping[str, str]:
        return (
            dict.fromkeys(Role if self.density else (), self.density) if isinstance(self.density, str) else self.density
        )

    @property
    def ems(self) -> float:
        match = re.fullmatch(r"(\d+\.?\d*)\s*(pt|cm|mm|in|em)?", str(self.width).strip())
        return float(match[1]) * POINTS_PER[match[2] or "pt"] / 10 if match else 0.0

    def but(self, **options: Any) -> Style:
        known = [f.name for f in dataclasses.fields(self)]
        if unknown := options.keys() - set(known):
            raise ModelError(f"there is no option `{min(unknown)}`; the options are {', '.join(known)}")
        merged: dict[str, Any] = {
            key: {**getattr(self, key), **options[key]} for key in ("symbols", "names") if key in options
        }
        return dataclasses.replace(self, **dict(options, **merged))

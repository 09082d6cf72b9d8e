"""The author's choices. They are the same in Python, on the command line and in documents."""

from __future__ import annotations

import dataclasses
import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from symbayes import files
from symbayes.errors import ModelError
from symbayes.steps.display import Role
from symbayes.syntax.expressions import suggestion
from symbayes.syntax.letters import key_of

DETAILS = ("result", "slide", "full", "student")
POINTS_PER = {"pt": 1.0, "cm": 28.45, "mm": 2.845, "in": 72.27, "em": 10.0}
ARTICLE = 345.0  # the text width of a plain `article`, in points at 10 pt
WIDE_PAGE = 440.0  # for Markdown and HTML


@dataclass(frozen=True)
class Style:
    """How a derivation is written.

    `symbols` maps a symbol or a generated name to the author's LaTeX; `names` renames one in the model's own
    spelling (`{"a_n": "alpha_post"}`). `density` is one letter for every density ("p", "f", "pi", "m"), or a map
    from "prior", "posterior", "likelihood", "marginal" and "predictive". `width` is a length such as "12cm", for
    10 pt type. With `numbered`, results get numbers and labels that begin with `label`. `parts` are the
    headings to show, `sums` writes a sample's total as a "sum" or by its "mean", and `overlays` reveal a slide's lines.
    """

    detail: str = "full"
    reasons: bool = True
    width: str | float = ARTICLE
    numbered: bool = False
    label: str = ""
    density: str | Mapping[str, str] = ""
    symbols: Mapping[Any, str] = field(default_factory=dict)
    names: Mapping[Any, str] = field(default_factory=dict)
    sums: str = ""
    parts: str | Sequence[str] = ()
    overlays: bool = False

    def __post_init__(self) -> None:
        if self.detail not in DETAILS:
            raise ModelError(f"detail is one of {', '.join(DETAILS)}, not {self.detail!r}")
        if self.sums not in ("", "sum", "mean"):
            raise ModelError(f"sums is sum or mean, not {self.sums!r}")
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

    @property
    def chosen_parts(self) -> list[str]:
        listed = self.parts.split(",") if isinstance(self.parts, str) else self.parts
        return [part.strip().lower().removeprefix("the ") for part in listed]

    def but(self, style: str | Path | Mapping[str, Any] | None = None, **options: Any) -> Style:
        """`style` is a course's options, or the TOML file that has them; the others go before those."""
        if style is not None:
            return self.but(**(style if isinstance(style, Mapping) else _read(Path(style)))).but(**options)
        known = {f.name: f.default for f in dataclasses.fields(self)}
        if unknown := options.keys() - known.keys():
            raise ModelError(f"there is no option `{min(unknown)}`; the options are {', '.join(known)} and style")
        for key, value in options.items():
            if (
                not isinstance(value, _KINDS[key])
                or isinstance(value, Mapping)
                and {str} < {str, *map(type, value.values())}
            ):
                raise ModelError(f"the option `{key}` cannot be {value!r:.60}")
        merged: dict[str, Any] = {
            key: {**getattr(self, key), **options[key]} for key in ("symbols", "names") if key in options
        }
        return dataclasses.replace(self, **dict(options, **merged))


_KINDS: dict[str, Any] = {
    **dict.fromkeys(("detail", "label", "sums"), str), **dict.fromkeys(("reasons", "numbered", "overlays"), int),
    "symbols": Mapping, "names": Mapping, "width": (str, int, float), "density": (str, Mapping), "parts": (str, list, tuple),
}  # fmt: skip


def _read(path: Path) -> dict[str, Any]:
    try:
        options = tomllib.loads(files.read_text(path).lstrip("\ufeff"))
        Style().but(None, **options)
    except (tomllib.TOMLDecodeError, ModelError, TypeError) as error:
        hint = "; put LaTeX between single quotes" * ("nescaped" in str(error))
        raise ModelError(f"{path}: {error}{hint}") from None
    return options


Offered = defaultdict[str, set[str]]  # for each option, the keys that a page has a use for


def require_effect(options: Mapping[str, Any], offered: Offered) -> None:
    """An option that changes nothing is a mistake. Those of a course's `style` need not all apply to each page."""
    keys = {
        "symbols": list(map(key_of, options.get("symbols", ()))),
        "names": list(map(key_of, options.get("names", ()))),
        "parts": Style(parts=options.get("parts", ())).chosen_parts,
    }
    for option, given in keys.items():
        known = sorted(filter(None, offered["parts" if option == "parts" else "symbols"]))
        for key in (key for key in given if key not in known):
            hint = suggestion(key, known) or f"; there are {', '.join(known)}"
            raise ModelError(
                f"`{key}` in the option `{option}` has no effect, for the page has no such {'part' if option == 'parts' else 'name'}{hint}"
            )
    for option, needs in (("label", "numbered results"), ("overlays", "Beamer slides")):
        if options.get(option) and not offered[option]:
            raise ModelError(f"the option `{option}` has no effect without {needs}")

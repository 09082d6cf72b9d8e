"""Greek letters, by name and by character."""

from __future__ import annotations

import functools
import keyword
from typing import Any

_LOWER = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi omega"
_UPPER = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
GREEK = {
    **dict(zip(_LOWER.split(), "αβγδεζηθικλμνξπρστυφχψω")),
    **dict(zip(_UPPER.split(), "ΓΔΘΛΞΠΣΥΦΨΩ")),
    **{"varphi": "ϕ", "vartheta": "ϑ", "varepsilon": "ϵ", "varrho": "ϱ", "ell": "ℓ"},
}
_SPELLED = str.maketrans(
    {letter: name for name, letter in GREEK.items()}
    | {"µ": "mu", "\u0304": "_bar", "\u0302": "_hat", "ȳ": "y_bar"}
    | {digit: str(k) for k, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)


@functools.lru_cache(maxsize=4096)
def spelled(name: str) -> str:
    """The ASCII spelling under which `θ` and `theta`, or `lambda_` and `lambda`, are one name."""
    name = name.translate(_SPELLED).replace("lamda", "lambda")
    return name[:-1] if name[-1:] == "_" and keyword.iskeyword(name[:-1]) else name


def key_of(name: Any) -> str:
    """One spelling for a symbol or its name: `sigma^2` and `sigma**2`, `xbar` and `x_bar`, `x` and `x[i]`."""
    text = name.label if isinstance(getattr(name, "label", None), str) else getattr(name, "name", None) or str(name)
    text = spelled(text.replace("**", "^").replace("²", "^2").replace(" ", "").partition("[")[0])
    return text.replace("_bar", "bar")

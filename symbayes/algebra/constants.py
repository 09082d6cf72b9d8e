"""The numbers that are tested by identity."""

from __future__ import annotations

import sympy as sp

ZERO, ONE, MINUS_ONE, HALF, TWO = sp.S.Zero, sp.S.One, sp.S.NegativeOne, sp.S.Half, sp.Integer(2)
INFINITE = frozenset({sp.oo, -sp.oo})

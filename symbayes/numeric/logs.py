"""Signed numbers kept as logarithms, so that n = 10⁶ neither overflows nor underflows."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np

Numbers: TypeAlias = Any  # a float, an mpmath number, or a NumPy array of any shape
Signed = tuple[Numbers, Numbers]  # the sign and the logarithm of the size


def of(value: Numbers) -> Signed:
    if np.ndim(value) == 0:
        return (-1.0 if value < 0 else 1.0), np.log(abs(value))
    if value.size and value.min() >= 0:
        return 1.0, np.log(value)
    return np.where(value < 0, -1.0, 1.0), np.log(np.abs(value))


def number_of(number: Signed) -> Numbers:
    sign, size = number
    return np.exp(size) if isinstance(sign, float) and sign == 1 else sign * np.exp(size)


def log_product(numbers: list[Signed]) -> Signed:
    """A zero factor wins over an undefined one: an indicator switches off a formula outside its range."""
    numbers = sorted(numbers, key=lambda number: getattr(number[1], "size", 1))
    sign, size = numbers[0]
    for other_sign, other_size in numbers[1:]:
        sign, size = sign * other_sign, size + other_size
    if np.isnan(size).any():
        zero = functools.reduce(np.logical_or, [s == -np.inf for _, s in numbers])
        infinite = functools.reduce(np.logical_or, [s == np.inf for _, s in numbers])
        size = np.where(zero & ~infinite, -np.inf, size)
    return sign, size


def log_add(a: Signed, b: Signed) -> Signed:
    top, gap = np.maximum(a[1], b[1]), -np.abs(a[1] - b[1])
    same = a[0] == b[0]
    if np.all(same):
        return a[0], np.where(np.isinf(top), top, top + np.log1p(np.exp(gap)))
    change = np.where(same, np.log1p(np.exp(gap)), np.where(gap > -1, np.log(-np.expm1(gap)), np.log1p(-np.exp(gap))))
    return np.where(a[1] >= b[1], a[0], b[0]), np.where(np.isinf(top), top, top + change)


def log_sum(numbers: Signed) -> Signed:
    """The sum along the first axis."""
    sign, size = numbers
    top = size.max(axis=0)
    top = np.where(np.isfinite(top), top, 0.0)
    sign, size = of((sign * np.exp(size - top)).sum(axis=0))
    return sign, size + top

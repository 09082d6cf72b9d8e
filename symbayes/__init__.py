"""Checked, typeset derivations for Bayesian statistics.

`__init__.pyi` lists the public names. Each is loaded on first use, so that `symbayes --help` imports no SymPy.
"""

import importlib

from symbayes.catalogue import public_names

__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    if name not in public_names():
        raise AttributeError(f"module 'symbayes' has no attribute {name!r}")
    return getattr(importlib.import_module(public_names()[name]), name)


def __dir__() -> list[str]:
    return list(public_names())

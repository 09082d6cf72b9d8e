"""The public names and the questions, read from the source so that nothing heavy has to be imported."""

from __future__ import annotations

import ast
import functools
import re
from importlib import resources


def _parsed(path: str) -> list[ast.stmt]:
    return ast.parse(resources.files("symbayes").joinpath(path).read_text(encoding="utf-8")).body


def _body(module: str) -> list[ast.stmt]:
    return _parsed(module.removeprefix("symbayes.").replace(".", "/") + ".py")


@functools.cache
def public_names() -> dict[str, str]:
    """The module of each. A `*` brings that module's families."""
    found: dict[str, str] = {}
    for line in _parsed("__init__.pyi"):
        if isinstance(line, ast.ImportFrom) and line.module:
            names = [alias.name for alias in line.names]
            found |= dict.fromkeys(_families(line.module) if names == ["*"] else names, line.module)
    return found


def _families(module: str) -> list[str]:
    calls = [line for line in _body(module) if isinstance(line, ast.Assign) and isinstance(line.value, ast.Call)]
    return [ast.unparse(line.targets[0]) for line in calls]


def _taking_check(body: list[ast.stmt]) -> dict[str, ast.FunctionDef]:
    return {f.name: f for f in body if isinstance(f, ast.FunctionDef) and "check" in [a.arg for a in f.args.kwonlyargs]}


@functools.cache
def questions() -> dict[str, ast.FunctionDef]:
    """The methods of `Model` that take `check`."""
    return _taking_check([f for line in _body("symbayes.model") if isinstance(line, ast.ClassDef) for f in line.body])


@functools.cache
def without_model() -> dict[str, ast.FunctionDef]:
    """The questions that need no model."""
    modules = dict.fromkeys(module for module in public_names().values() if module.startswith("symbayes.questions."))
    return _taking_check([f for module in modules for f in _body(module)])


def described(function: ast.FunctionDef) -> tuple[str, str]:
    """How a question is written, and the first sentence about it."""
    name, takes = function.name, function.args
    names = [a.arg for a in takes.args if a.arg != "self"] + [f"{a.arg}..." for a in [takes.vararg] if a]
    names += [f"{a.arg}=" for a in takes.kwonlyargs if a.arg != "check"]
    first = re.split(r"(?<=\.)\s", " ".join((ast.get_docstring(function) or "").split()))[0]
    return f"{name}({', '.join(names)})" if names else name, first

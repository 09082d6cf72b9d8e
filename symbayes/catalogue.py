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


def without_model() -> list[str]:
    """The questions that need no model."""
    return [name for name, module in public_names().items() if module.startswith("symbayes.questions.")]


@functools.cache
def questions() -> dict[str, ast.FunctionDef]:
    """The methods of `Model` that take `check`, and then the standalone ones."""
    methods = [f for line in _body("symbayes.model") if isinstance(line, ast.ClassDef) for f in line.body]
    functions = [f for module in dict.fromkeys(map(public_names().__getitem__, without_model())) for f in _body(module)]
    defined = [f for f in (*methods, *functions) if isinstance(f, ast.FunctionDef)]
    return {f.name: f for f in defined if "check" in [a.arg for a in f.args.kwonlyargs]}


def described_question(name: str) -> tuple[str, str]:
    """How it is written, and the first sentence about it."""
    takes = (function := questions()[name]).args
    names = [a.arg for a in takes.args if a.arg != "self"] + [f"{a.arg}..." for a in [takes.vararg] if a]
    names += [f"{a.arg}=" for a in takes.kwonlyargs if a.arg != "check"]
    first = re.split(r"(?<=\.)\s", " ".join((ast.get_docstring(function) or "").split()))[0]
    return f"{name}({', '.join(names)})" if names else name, first

"""The options that the command line and the blocks in a document share. This module imports no SymPy."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, NoReturn

from symbayes.errors import ModelError


class OptionParser(argparse.ArgumentParser):
    """Raises where argparse would exit."""

    def error(self, message: str) -> NoReturn:
        raise ModelError(message)


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals and value.strip()):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not `{text}`")
    return name.strip(), value.strip()


def add_numbers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", dest="values", type=pair, nargs="+", action="extend", default=[], metavar="NAME=VALUE",
        help="numbers to put in: n=10 x=3, a sample x=2,0,5 or x=@file, or its statistics n=10 x_bar=2.3",
    )  # fmt: skip
    parser.add_argument(
        "--data", metavar="FILE", help="a CSV or TSV file; each indexed name gets the column that it heads"
    )


def add_style(parser: argparse.ArgumentParser) -> None:
    add_numbers(parser)
    group = parser.add_argument_group("how it is written")
    group.add_argument(
        "--digits", type=int, choices=range(1, 16), metavar="N", help="significant digits of an example (4)"
    )
    group.add_argument("--detail", choices=("result", "slide", "full", "student"), help="how many steps to show (full)")
    group.add_argument("--part", dest="parts", metavar="HEADINGS", help="show only these, such as model,likelihood")
    group.add_argument("--style", metavar="FILE", help="a TOML file with a course's options")
    group.add_argument("--sums", choices=("sum", "mean"), help="write a sample's total as a sum, or by its mean")
    group.add_argument("--overlays", action="store_const", const=True, help="reveal a slide line by line")
    group.add_argument(
        "--no-reasons", dest="reasons", action="store_const", const=False, help="leave out the reason of each step"
    )
    group.add_argument("--no-solutions", dest="solutions", action="store_false", help="state the exercise only")
    group.add_argument("--width", metavar="LENGTH", help="of a line, such as 12cm")
    group.add_argument("--numbered", action="store_const", const=True, help="number and label the results")
    group.add_argument("--label", metavar="PREFIX", help="of the labels")
    group.add_argument(
        "--density", metavar="LETTER", help="one letter for all densities (p, f, pi), or prior=g,marginal=p"
    )
    group.add_argument(
        "--symbol",
        dest="symbols",
        type=pair,
        action="append",
        metavar="NAME=LATEX",
        help=r"your LaTeX for a symbol or a family: s=\sigma_0",
    )
    group.add_argument(
        "--name",
        dest="names",
        type=pair,
        action="append",
        metavar="OLD=NEW",
        help="your name for a generated one or a family: a_n=alpha_post, Gamma=Ga",
    )


def style_options(given: argparse.Namespace, folder: Path = Path()) -> dict[str, Any]:
    keys = "detail reasons width numbered label density symbols names parts sums overlays"
    options = {key: getattr(given, key) for key in keys.split() if getattr(given, key) is not None}
    options |= {"style": folder / given.style} if given.style else {}
    if "=" in options.get("density", ""):
        options["density"] = dict(part.partition("=")[::2] for part in options["density"].split(","))
    return options | {key: dict(options[key]) for key in ("symbols", "names") if key in options}


def add_block(parser: argparse.ArgumentParser) -> None:
    """The options that only a block in a file has."""
    parser.add_argument("--fresh", action="store_true")
    parser.add_argument("--draw", type=pair, nargs="*", action="extend")

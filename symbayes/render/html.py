"""HTML with MathML, which browsers show with no script and no network."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from dataclasses import replace
from xml.etree import ElementTree

from symbayes.render.boxes import Accent, Box, Branches, Fence, Fraction, Glyph, Root, Row, Scripts, Table, height
from symbayes.render.breaking import fit
from symbayes.render.glyphs import APART
from symbayes.render.labels import Mark, Marks
from symbayes.render.page import Block, Display, Framed, Inline, Paragraph, Title

STYLESHEET = """
body { max-width: 50em; margin: 2em auto; padding: 0 1em; font: 17px/1.5 "Latin Modern Roman", Cambria, Georgia, serif; }
math { font-family: "Latin Modern Math", "Cambria Math", "STIX Two Math", math; }
.display { overflow: auto hidden; padding: 0.5em 0; }
.display table { margin: auto; border-collapse: collapse; }
.display td { padding: 0.2em 0; white-space: nowrap; vertical-align: baseline; }
.display td:first-child { text-align: right; }
.why { padding-left: 2em; font-size: 0.88em; color: #444; }
.result { display: inline-block; border: 1px solid; padding: 0.25em 0.4em; }
figure { text-align: center; } img { max-width: 100%; }
"""
_ACCENTS = {"hat": "^", "tilde": "~"}
# The environments that latex2mathml lacks, and those that it has in their place.
_ENVIRONMENTS = {"aligned": "align*", "alignedat": "align*", "gathered": "matrix"}
_LACKING = re.compile(rf"\\(begin|end)\s*\{{({'|'.join(_ENVIRONMENTS)})\}}(?:(?<=at\}})\{{\d+\}})?")


def from_latex(latex: str) -> str:
    """The author's own LaTeX. The tree is written here, since latex2mathml's writer leaves `<` unescaped."""
    from latex2mathml.converter import convert_to_element

    try:
        root = convert_to_element(_LACKING.sub(lambda found: rf"\{found[1]}{{{_ENVIRONMENTS[found[2]]}}}", latex))
    except Exception:  # its errors have no common base
        return f"<mtext>{html.escape(latex)}</mtext>"
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
        element.attrib = {key: value for key, value in element.attrib.items() if key not in ("href", "style")}
    return "".join(ElementTree.tostring(child, encoding="unicode") for child in root)


def _glyph(glyph: Glyph) -> str:
    text = html.escape(glyph.text.strip())
    if glyph.mark:
        return f"<mover>{_glyph(replace(glyph, mark=''))}<mo>{glyph.mark}</mo></mover>"
    if glyph.role == "raw":
        return f"<mrow>{from_latex(glyph.latex)}</mrow>"
    if glyph.role in ("big", "integral"):
        return f"<mo>{text.translate(str.maketrans('ΣΠ', '∑∏'))}</mo>"
    if glyph.latex.startswith((r"\mathit{", r"\mathrm{")):
        return f"<mi>{html.escape(glyph.text).replace(' ', '&#160;')}</mi>"
    if not text:
        return f'<mspace width="{glyph.em:g}em"/>' if glyph.em else ""
    if glyph.latex.startswith(r"\text"):
        return f"<mtext>{html.escape(glyph.text).replace(' ', '&#160;')}</mtext>"
    if glyph.text == " d":
        return f"""<mspace width="0.17em"/><mi{' mathvariant="normal"' * ("mathrm" in glyph.latex)}>d</mi>"""
    if glyph is APART:
        return '<mo>,</mo><mspace width="2em"/>'
    if glyph.role == "word":
        return f'<mspace width="0.1em"/><mi>{text}</mi>' if len(text) > 1 else f'<mi mathvariant="normal">{text}</mi>'
    if text[0].isdigit():
        return f"<mn>{text}</mn>"
    if text[0].isalpha():
        upright = ' mathvariant="normal"' if text in "ΓΦΣΛΩΘΨΔΠ" else ""
        return f"<mi{upright}>{'𝒩' if 'mathcal' in glyph.latex else text}</mi>"
    spacing = 'lspace="0" rspace="0"' if glyph.role == "" and text != "|" else 'form="infix"'
    return f'<mo stretchy="false" {spacing}>{text.replace("|", "∣")}</mo>'


def _mathml(box: Box) -> str:
    match box:
        case Glyph():
            return _glyph(box)
        case Row(items):
            return "".join(map(_mathml, items))
        case Fraction(top, bottom):
            return f"<mfrac>{_group(top)}{_group(bottom)}</mfrac>"
        case Scripts(base, below, above):
            stacked = isinstance(base, Glyph) and (base.role == "big" or base.text in ("max", "min", "lim"))
            tags = ("munder", "mover", "munderover") if stacked else ("msub", "msup", "msubsup")
            tag = tags[2 if below and above else 0 if below else 1]
            return f"<{tag}>{''.join(_group(part) for part in (base, below, above) if part)}</{tag}>"
        case Root(body):
            return f"<msqrt>{_mathml(body)}</msqrt>"
        case Fence(body, left, right):
            ends = [
                f'<mo stretchy="{str(height(body) > 1).lower()}" lspace="0" rspace="0">{c.strip(".")}</mo>'
                for c in (left, right)
            ]
            return f"<mrow>{ends[0]}{_mathml(body)}{ends[1]}</mrow>"
        case Accent("bar", base):  # a rule, for some fonts give the macron no width
            return (
                f'<mrow style="border-top: 0.05em solid; padding-top: 0.12em; margin: 0 0.04em">{_mathml(base)}</mrow>'
            )
        case Accent(name, base):
            return f'<mover accent="true">{_group(base)}<mo stretchy="false">{_ACCENTS[name]}</mo></mover>'
        case Branches(rows):
            table = "".join(f"<mtr><mtd>{_mathml(value)}</mtd><mtd>{_mathml(when)}</mtd></mtr>" for value, when in rows)
            return f'<mrow><mo>{{</mo><mtable displaystyle="true" columnalign="left">{table}</mtable></mrow>'
        case Table(rows, True):
            return f'<mrow><mo>(</mo><mfrac linethickness="0">{_group(rows[0][0])}{_group(rows[1][0])}</mfrac><mo>)</mo></mrow>'
        case Table(rows):
            table = "".join("<mtr>" + "".join(f"<mtd>{_mathml(c)}</mtd>" for c in cells) + "</mtr>" for cells in rows)
            return f'<mrow><mo>(</mo><mtable displaystyle="true">{table}</mtable><mo>)</mo></mrow>'
    raise TypeError(box)


def _group(box: Box) -> str:
    inside = _mathml(box)
    single = isinstance(box, Glyph) and inside.count("</") == 1 and "mspace" not in inside
    return inside if single else f"<mrow>{inside}</mrow>"


def math(box: Box | None, display: bool = False) -> str:
    return f'<math displaystyle="{str(display).lower()}">{_mathml(box)}</math>' if box else ""


def prose(words: Inline) -> str:
    return "".join(html.escape(part) if isinstance(part, str) else math(part) for part in words)


def _number(mark: Mark) -> str:
    anchor = f' id="{mark.label}"' * mark.chosen
    return f'<span class="why"{anchor}>({mark.number})</span>'


def fragment(blocks: Iterable[Block], room: float, marks: Marks) -> str:
    parts, title = [], ""
    for block in blocks:
        match block:
            case Title(text):
                title = f"<strong>{html.escape(text)}.</strong> "
                continue
            case Paragraph(words=words):
                parts.append(f"<p>{title}{prose(words)}</p>")
            case Framed(text, steps):
                each = "".join(f'<p style="margin-left:{1.5 * depth:g}em">{prose(words)}</p>' for depth, words in steps)
                parts += [f"<p>{title}</p>", f"<fieldset><legend>{html.escape(text)}</legend>{each}</fieldset>"]
            case Display():
                lines, column, _ = fitted = fit(block, room, marks is not None)
                cells = []
                for line in lines:
                    framed = f'<span class="result">{math(line.boxed, True)}</span>' if line.boxed else ""
                    why = f'<span class="why">{prose(line.reason)}</span>' if line.reason else ""
                    tag = _number(next(marks)) if marks and line.result else ""
                    right = math(line.right, True) + framed + ("</td><td>" if column else "") + why
                    cells.append(f"<tr><td>{math(line.left, True)}</td><td>{right}{tag}</td></tr>")
                table = '<div class="display"><table>\n' + "\n".join(cells) + "\n</table></div>"
                parts.append(f"<p>{title}</p>" * bool(title) + table)
                parts += [f'<p class="why">{prose(fitted.footnote)}</p>'] * bool(fitted.notes)
        title = ""
    return "\n".join(parts) + "\n"

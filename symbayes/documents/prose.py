"""The author's prose: plain text, in which `$...$` is their own LaTeX."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from symbayes.render.boxes import Glyph
from symbayes.render.labels import safe
from symbayes.render.page import Inline

# Pandoc's rule, under which "$5 and $8" is not mathematics.
_MATH = re.compile(r"(?<!\\)(?:\$\$ ?((?:[^$\\]|\\.)+?) ?\$\$|\$(?=[^\s$])((?:[^$\\]|\\.)+?)(?<=\S)\$(?!\d))")
_REFERENCE = re.compile(r"\\(eqref|ref)\{([^{}]*)\}")


def words_of(text: str, numbers: Mapping[str, int], written: Callable[[str, str, int], str]) -> Inline:
    """A reference to one of the `numbers` is `written` as the format has it."""

    def resolved(reference: re.Match[str]) -> str:
        command, label = reference[1], safe(reference[2])
        return written(command, label, numbers[label]) if label in numbers else reference[0]

    text, words, done = " ".join(text.split()), list[str | Glyph](), 0
    for match in _MATH.finditer(text):
        latex = _REFERENCE.sub(resolved, match[1] or match[2])
        latex = re.sub(r"(\\.)|%", lambda found: found[1] or r"\%", latex)  # a comment would take the prose after it
        words += [text[done : match.start()], Glyph(latex, latex, 0.5 * len(latex), "raw")]
        done = match.end()
    return tuple(word.replace("\\$", "$") if isinstance(word, str) else word for word in (*words, text[done:]) if word)

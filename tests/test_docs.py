"""The examples of the manual: `pycon` and `console` blocks are run, and a block with a title is saved as that file."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from symbayes.catalogue import questions, without_model
from symbayes.distributions.family import FAMILIES

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXTS = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}


@pytest.mark.parametrize("page", [name for name, text in TEXTS.items() if re.search("```(pycon|console)", text)])
def test_the_examples(page, run):
    typed = ""
    for kind, title, body in re.findall(r'(?ms)^```(\w*)(?: title="(.*?)")?\n(.*?)^```', TEXTS[page]):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        typed += body + "\n" if kind == "pycon" else ""
        for command, shown in re.findall(r"(?ms)^\$ symbayes (.*?)\n(.*?)(?=^\$ |\Z)", body * (kind == "console")):
            status, said = run(*shlex.split(command))
            assert status == ("wrong:" in shown), said
            assert doctest.OutputChecker().check_output(shown.strip(), said.strip(), doctest.ELLIPSIS), said
    examples = doctest.DocTestParser().get_doctest(typed, {}, page, page, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


def test_links_lead_somewhere():
    for name, text in TEXTS.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)[^)]*\)", text):
            assert (PAGES[name].parent / target).exists(), (name, target)


def test_the_reference_is_complete():
    assert [name for name in FAMILIES if f"`{name}(" not in TEXTS["models.md"]] == []
    assert [
        name
        for name in questions() | without_model()
        if f"{name}(" not in TEXTS["questions.md"] + TEXTS["distributions.md"]
    ] == []

"""`symbayes fill` changes nothing but its own lines."""

import os

import pytest

TEX = "Café\n% symbayes: posterior(p)\n% p ~ Beta(a, b)\n% x ~ Binomial(n, p)\n% symbayes: end\nAfter, no newline"
MARKDOWN = "Café\n<!-- symbayes: mean(p) --set n=10 x=3\np ~ Uniform(0, 1)\nx ~ Binomial(n, p) -->\n<!-- symbayes: end -->\nEnd"


@pytest.mark.parametrize("name, text", [("a.tex", TEX), ("a.qmd", MARKDOWN)], ids=["tex", "qmd"])
@pytest.mark.parametrize("encoding, end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("latin-1", "\r\n")])
def test_every_other_byte_is_kept(run, tmp_path, name, text, encoding, end):
    before = text.replace("\n", end).encode(encoding)
    (path := tmp_path / name).write_bytes(before)
    assert run("fill", name, "--check")[0] == 1 and "\n+" in run("fill", name, "--diff")[1]
    assert path.read_bytes() == before
    assert run("fill", name)[0] == 0
    after, lines = path.read_bytes(), before.splitlines(True)
    assert after.startswith(b"".join(lines[:4])) and after.endswith(b"".join(lines[4:])) and b"\\frac" in after
    assert after.count(b"\n") == after.count(end.encode())
    assert b"".join(after.splitlines()[4:-2]).isascii()
    assert run("fill", name)[0] == run("fill", name, "--check")[0] == 0 and path.read_bytes() == after


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_links_and_permissions_are_kept(run, tmp_path):
    (real := tmp_path / "real.tex").write_text(TEX)
    real.chmod(0o640)
    (tmp_path / "link.tex").symlink_to(real)
    assert run("fill", "link.tex")[0] == 0
    assert (tmp_path / "link.tex").is_symlink() and real.stat().st_mode & 0o777 == 0o640 and "align" in real.read_text()


def test_an_edited_block_needs_force(run, tmp_path):
    (path := tmp_path / "a.tex").write_text(TEX)
    run("fill", path)
    filled = path.read_text()
    path.write_text(edited := filled.replace("% symbayes: end", "My words.\n% symbayes: end"))
    status, said = run("fill", path)
    assert status and "--force" in said and path.read_text() == edited
    assert run("fill", path, "--force")[0] == 0 and path.read_text() == filled


@pytest.mark.parametrize(
    "second",
    [
        "% symbayes: mean(p)\n",
        "% symbayes: mean(p)\n% p ~ Bta(1, 1)\n% symbayes: end\n",
        "% symbayes: mean(p)\nMine.\n% symbayes: end\n",
    ],
)
def test_any_trouble_leaves_the_whole_file(run, tmp_path, second):
    (path := tmp_path / "a.tex").write_text(text := f"{TEX}\n{second}")
    status, said = run("fill", "a.tex")
    assert status and "a.tex:7" in said and path.read_text() == text

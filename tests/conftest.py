import shutil

import pytest
from hypothesis import settings

from symbayes.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("tex") and not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The command line, in an empty folder: its status, and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SYMBAYES_DEBUG", "1")

    def command(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return command

"""The README's and the walk-through's commands run as they are written."""

import re
import shlex
import shutil
import subprocess

import pytest
from support import ROOT

from partdiff import cli


@pytest.mark.parametrize(("page", "least"), [("README.md", 3), ("docs/guide/walkthrough.md", 7)])
def test_each_command_exits_as_the_page_says(page, least, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "partdiff" / "examples", tmp_path / "partdiff" / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PARTDIFF", str(tmp_path))
    printed, quoted = [], []
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / page).read_text()):
        if language == "toml":
            (tmp_path / "partdiff.toml").write_text(block)
        quoted += block.splitlines() if not language else []
        for line in block.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            if program == "partdiff":
                assert cli.run(arguments) == int("exits with 1" in line), capsys.readouterr()
                printed.append(capsys.readouterr().out)
            elif program == "cp":
                subprocess.run(line, shell=True, check=True)
    assert len(printed) >= least
    first_report = " ".join(printed[0].split())
    assert [line for line in quoted if " ".join(line.split()) not in first_report] == []

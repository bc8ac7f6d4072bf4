"""The manual's Python runs, its commands plan, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from modelcomp.cli.plan import make_plan

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[name].read_text("utf-8"), re.M | re.S)


def sweeps(name):
    """The settings of each sweep that the page shows, apart from those with a user's conf/."""
    text = "".join(blocks(name, "sh")).replace("\\\n", " ")
    lines = re.findall(r"^(?:modelcomp|python scripts/sweep.py) -m(.*)", text, re.M)
    return [shlex.split(line, comments=True) for line in lines if "--config-dir" not in line]


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_python_examples_run(name, tmp_path, monkeypatch, sweep):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    code = "\n".join(blocks(name, "python"))
    for words in sweeps(name):
        # A page may go on to open the results of a sweep that it shows.
        out = [word[4:] for word in words if word.startswith("out=")]
        if out and f'"{out[0]}' in code and not any("data.path=" in word for word in words):
            assert sweep(*words, out=out[0])[0] == 0
    exec(compile(code, name, "exec"), {"__name__": "__main__"})
    plt.close("all")


@pytest.mark.parametrize("name", [name for name in PAGES if sweeps(name)])
def test_commands_use_real_settings(name):
    for words in sweeps(name):
        assert make_plan([word for word in words if not word.startswith("-")]).jobs


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[name].read_text("utf-8"), flags=re.S)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (PAGES[name].parent / link).exists()] == []

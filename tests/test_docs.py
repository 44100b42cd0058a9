import asyncio
import re
import shlex
from contextlib import nullcontext

import pytest

from advlab import ROOT, cli
from benchmarks.dashboard import serve
from benchmarks.visitor import Visitor
from tests.browser.controls import LINKS

PAGES = [*ROOT.glob("*.md"), ROOT / "assets/README.md", *(ROOT / "docs").glob("*.md")]


def found(pattern, pages=PAGES):
    return [(page, match) for page in pages for match in re.findall(pattern, page.read_text(encoding="utf-8"), re.S)]


@pytest.mark.long
def test_every_link_to_a_lab_opens_as_written():
    links = sorted({link for _, link in found(r"localhost:8501/(\w*)\??([^)\s>`]*)")})
    assert len(links) > 20

    async def open_all(server):
        for page, query in links:
            assert set(re.findall(r"(\w+)=", query)) <= set(LINKS[page].fields())
            visitor = await Visitor(server, page, query).open()
            assert visitor.find("heading"), (page, query)
            complaints = [
                alert.body for alert, _ in visitor.find("alert") if alert.format in (alert.ERROR, alert.WARNING)
            ]
            assert complaints == [], (page, query)
            await visitor.close()

    with serve() as server:
        asyncio.run(open_all(server))


def anchors(page):
    """The anchors that GitHub makes from a page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.+)", prose)}


def test_every_link_to_a_file_or_a_heading_leads_somewhere():
    links = found(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
    assert len(links) > 50
    for page, (file, anchor) in links:
        target = page.parent / file if file else page
        assert target.exists(), (page.name, file)
        assert not anchor or anchor in anchors(target), (page.name, file, anchor)


def test_every_source_file_that_the_docs_name_exists():
    paths = {path for _, path in found(r"`(\w+/[\w/]+\.(?:py|js))`")}
    assert len(paths) > 20
    assert [path for path in paths if not ((ROOT / path).exists() or (ROOT / "advlab" / path).exists())] == []


def test_every_function_in_the_walk_through_a_click_exists():
    ((_, walk),) = found(r"\n## From a click to a frame\n(.*?)\n## ")
    names = re.findall(r"`(\w+)\.(\w+)`", walk)
    sources = [(file, file.read_text(encoding="utf-8")) for file in ROOT.glob("advlab/**/*.py")]

    def is_defined(owner, name):
        return any(
            (owner in (file.stem, file.parent.name) or re.search(rf"class {owner}\b", code)) and f"def {name}(" in code
            for file, code in sources
        )

    assert len(names) > 10
    assert [name for name in names if not is_defined(*name)] == []


@pytest.mark.long
@pytest.mark.parametrize(
    "page",
    [
        "docs/api.md",
        "docs/models.md",
        "docs/evaluating.md",
        "docs/scaling.md",
        "docs/architecture.md",
        "tests/released/0.1.0.md",
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = [code for _, code in found(r"```python\n(.*?)```", [ROOT / page])]
    assert examples
    exec("\n".join(examples), {})


def test_the_engineer_s_path_ends_in_a_failing_gate_and_a_comparison(tmp_path, monkeypatch, capsys):
    def block(kind):
        return found(rf"```{kind}\n(.*?)```", [ROOT / "docs/evaluating.md"])[0][1]

    monkeypatch.chdir(tmp_path)
    exec(block("python"), {})
    (tmp_path / "release.py").write_text(block("python release.py"))
    for line in block("sh release").splitlines():
        with pytest.raises(SystemExit, match="is required") if line.endswith("# fails") else nullcontext():
            cli.main(shlex.split(line, comments=True)[1:])
    assert re.search(r"^51 .* A$", printed := capsys.readouterr().out, re.M)
    assert "A is release.py:old" in printed

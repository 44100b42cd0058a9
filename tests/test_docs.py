import asyncio
import re

import nbformat
import pytest
from nbclient import NotebookClient

from advlab import ROOT
from benchmarks.dashboard import serve
from benchmarks.visitor import Visitor
from tests.browser.controls import LINKS

PAGES = [ROOT / "README.md", ROOT / "assets/README.md", *(ROOT / "docs").glob("*.md")]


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


def test_every_link_to_a_file_leads_somewhere():
    targets = [page.parent / target for page, target in found(r"\]\((?!http|#)([^)#]+)")]
    assert targets
    assert [target for target in targets if not target.exists()] == []


@pytest.mark.long
@pytest.mark.parametrize(
    "page", ["docs/api.md", "docs/models.md", "docs/evaluating.md", "docs/architecture.md", "tests/released/0.1.0.md"]
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = [code for _, code in found(r"```python\n(.*?)```", [ROOT / page])]
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.long
def test_the_solved_homework_passes_its_checks_and_differs_only_in_the_answers():
    blank, solved = (nbformat.read(ROOT / f"docs/{name}.ipynb", 4) for name in ("homework", "homework_solved"))
    for question, answer in zip(blank.cells, solved.cells, strict=True):
        given, unanswered, _ = question.source.partition("    raise NotImplementedError")
        assert answer.source.startswith(given) if unanswered else answer.source == given
    NotebookClient(solved, timeout=300, resources={"metadata": {"path": ROOT}}).execute()
    printed = "".join(output.get("text", "") for cell in solved.cells for output in cell.get("outputs", []))
    assert re.findall(r"Exercise (\d) is right", printed) == list("12345")

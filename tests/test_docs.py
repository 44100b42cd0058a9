import asyncio
import re

import pytest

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

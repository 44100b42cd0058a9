"""Folders as people make them, and `advlab evaluate` on them."""

import csv
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from advlab import cli, evaluation, photos
from advlab.evaluation import command
from advlab.evaluation.output import Output
from advlab.networks.description import Description

PETS = Description("Pets", (28, 28), 1, ("cat", "guinea pig", "dog"))
CLEAN = "file,label\na.png,cat\nb.png,guinea pig\nc.png,2\n"


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (28, 28)).save(folder / name, "PNG")
    return folder


def labelled(folder, network=PETS):
    dataset = evaluation.load(folder, network)
    return {item.name: item.label for item in dataset.items}, dict(dataset.skipped)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").upper(),
        "My pets, spring\n\n,,\n" + CLEAN.replace("\n", ",,\n\n"),
        "sep=;\nLabel ; File Name\n Cat ; a\nguinea_pig;.\\B.PNG\n2,0;c.png",
        '"id","image","class"\n1,"a.png","cat"\n2,"b.png","1"\n3,"c.png","2.0"\n3,"c.png","dog"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    fill(tmp_path, "a.png", "b.png", "c.png", ".hidden.png", "__MACOSX/._a.png", "Thumbs.db")
    (tmp_path / "Labels.CSV").write_bytes(text.encode())
    assert labelled(tmp_path) == ({"a.png": 0, "b.png": 1, "c.png": 2}, {})


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("labels.csv", CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("labels.csv", b"a.png,cat\n", "header row"),
        ("labels.csv", b"file,label,label\na.png,cat,dog\n", "more than one column"),
        ("labels.csv", b"file,label\na.png,horse\n", "'horse' is not one class"),
        ("labels (1).csv", CLEAN.encode(), "may hold labels"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, name, data, cause):
    (fill(tmp_path, "a.png") / name).write_bytes(data)
    with pytest.raises(ValueError, match=cause):
        labelled(tmp_path)


def test_nothing_is_dropped_in_silence(tmp_path):
    fill(tmp_path, "a.png", "b.png", "c.png", "d.png", "x/e.png", "y/e.png")
    (tmp_path / "labels.csv").write_text("file,label\na.png,cat\nb.png,3\nc.png,0\nc.png,1\ne.png,0\nf.png,0\n")
    found, skipped = labelled(tmp_path)
    assert found == {"a.png": 0}
    causes = {
        "b.png": "not one class",
        "c.png": "more than one label",
        "d.png": "no row",
        "e.png": "2 files",
        "f.png": "no files",
    }
    assert all(cause in skipped[name] for name, cause in causes.items())


def test_subfolders_are_classes_by_name_by_number_or_in_order(tmp_path):
    fill(tmp_path / "a", "Dog/deep/1.png", "guinea_pig/1.png", "0/1.png", "horse/1.png", "loose.png")
    found, skipped = labelled(tmp_path / "a")
    assert (found, set(skipped)) == (
        {"0/1.png": 0, "Dog/deep/1.png": 2, "guinea_pig/1.png": 1},
        {"horse/1.png", "loose.png"},
    )
    fill(tmp_path / "b", "dog/1.png", "cat/1.png")
    assert labelled(tmp_path / "b", Description("", (28, 28), 1, ("0", "1")))[0] == {"cat/1.png": 0, "dog/1.png": 1}
    fill(tmp_path / "c", "1/a.png", "2/a.png")
    assert labelled(tmp_path / "c", Description("", (28, 28), 1, ("1", "2")))[0] == {"1/a.png": 0, "2/a.png": 1}


@pytest.fixture
def folder(tmp_path, lab, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(12):
        (tmp_path / f"digits/{lab.labels[index]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(lab.images[index].reshape(28, 28)).save(f"digits/{lab.labels[index]}/{index}.png")
    return Path("digits")


COMMAND = ["evaluate", "digits_plain", "digits", "--epsilon", "8", "76", "--effort", "quick"]


def rows_of(output):
    return list(csv.DictReader(Path(output, "pictures.csv").read_text(encoding="utf-8-sig").splitlines()))


def test_the_command_writes_a_report_whose_pngs_fool_the_network(folder, capsys):
    some = next(folder.iterdir())
    (some / "notes.txt").write_text("no picture")
    shutil.copy(next(some.glob("*.png")), some / "x & y's.png")
    shutil.copytree(some, folder / "=SUM(1)")
    cli.main(COMMAND)
    printed, network = capsys.readouterr().out, photos.load_network("digits_plain")
    assert re.search(r"^76 +\d+ of 13", printed, re.M)
    assert "notes.txt" in printed

    rows = rows_of("evaluation")
    assert len(rows) == sum(path.is_file() for path in folder.rglob("*"))
    assert not [row for row in rows if row["file"].startswith("=")]
    broken = [row for row in rows if row["example"]]
    assert len(broken) >= 10
    for row in broken:
        example, original = network.read(Path("evaluation", row["example"])), network.read(folder / row["file"])
        assert network.probabilities(example).argmax() == int(row["fooled_into"]) != int(row["label"])
        assert photos.change_size(original, example).largest <= int(row["broken_at"])
    page = Path("evaluation/report.html").read_text(encoding="utf-8")
    assert "advlab evaluate digits_plain digits --epsilon 8 76" in page
    assert "x & y's" not in page
    assert "x &amp; y&#x27;s" in page
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_it_goes_on_after_ctrl_c_and_overwrites_no_other_results(folder, monkeypatch, capsys):
    keep, kept = Output.keep, []

    def interrupted(output, results):
        keep(output, results)
        kept.extend(result.index for result in results)
        if len(kept) == 8:
            raise KeyboardInterrupt

    monkeypatch.setattr(command, "BATCH", 4)
    monkeypatch.setattr(Output, "keep", interrupted)
    with pytest.raises(SystemExit, match="130"):
        cli.main(COMMAND)
    with Path("evaluation/progress.jsonl").open("a") as journal:
        journal.write('\n{"index": 8, "na')
    cli.main(COMMAND)
    assert "Going on from the 8 of 12" in capsys.readouterr().out
    assert kept == list(range(12))

    before = rows_of("evaluation")
    cli.main([*COMMAND, "--output", "whole"])
    assert rows_of("whole") == before
    cli.main([*COMMAND, "--seed", "1"])
    cli.main(["evaluate", "digits_adversarial", *COMMAND[2:]])
    Image.fromarray(np.zeros((28, 28), np.uint8)).save(next(folder.glob("*/*.png")))
    cli.main(COMMAND)
    assert sorted(path.name for path in Path().glob("evaluation*")) == [
        "evaluation",
        *(f"evaluation-{n}" for n in "234"),
    ]
    with pytest.raises(SystemExit, match="Choose another --output"):
        cli.main([*COMMAND, "--output", "whole"])
    assert rows_of("evaluation") == rows_of("whole") == before


def test_a_stray_folder_shifts_no_label_and_train_and_test_are_no_classes(tmp_path):
    unnamed = Description("", (28, 28), 1, ("0", "1", "2"))
    fill(tmp_path / "a", "0/a.png", "2/a.png", "extra/a.png", "__pycache__/a.png")
    (tmp_path / "a/1").symlink_to(tmp_path / "a/0")
    (tmp_path / "a/2/loop").symlink_to(tmp_path / "a")
    found, skipped = labelled(tmp_path / "a", unnamed)
    assert (found, list(skipped)) == ({"0/a.png": 0, "1/a.png": 1, "2/a.png": 2}, ["extra/a.png"])
    (tmp_path / "a/1").unlink()
    assert labelled(tmp_path / "a", unnamed)[0] == {"0/a.png": 0, "2/a.png": 2}
    with pytest.raises(ValueError, match="'test' is not one class"):
        labelled(fill(tmp_path / "b", "test/cat/a.png", "train/cat/a.png", "val/cat/a.png"), unnamed)


MODEL = """
from advlab import photos
from tests.toys import Around
from layer import layer

def network():
    inner = photos.load_network("digits_plain").stock_module()
    return photos.wrap(Around(lambda inner, x: inner(layer(x)), inner), size=28, channels=1)
"""


def test_a_model_rid_of_its_mask_is_evaluated_anew_and_notes_in_a_finished_report_stay(folder, monkeypatch, capsys):
    Path("mine.py").write_text(MODEL)
    arguments = ["evaluate", "mine.py:network", *COMMAND[2:]]
    for layer, masked in [(lambda x: x.detach(), True), (lambda x: x, False)]:
        monkeypatch.setitem(sys.modules, "layer", SimpleNamespace(layer=layer))
        cli.main(arguments)
        assert ("gradient is zero" in capsys.readouterr().out) == masked
    Path("evaluation-2/pictures.csv").write_text("my notes")
    cli.main(arguments)
    assert Path("evaluation-2/pictures.csv").read_text() == "my notes"

"""Folders as people make them, and `advlab evaluate` on them."""

import csv
import errno
import json
import os
import re
import shutil
import sys
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from advlab import ROOT, cli, evaluation, photos
from advlab.evaluation import command
from advlab.evaluation.folders import MARKER
from advlab.evaluation.output import Output, identity
from advlab.evaluation.results import Settings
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
        ("labels.txt", b"cat\n", "may hold labels"),
        ("truth.json", b'{"a.png": 0}', "may hold labels"),
        ("a.txt", b"0 0.5 0.5 1 1", "may hold labels"),
        ("y.npy", b"\x93NUMPY", "may hold labels"),
        ("labels.pt", b"PK", "may hold labels"),
        ("labels", b"0", "may hold labels"),
        ("gt.dat", b"0", "may hold labels"),
        ("ground_truth.txt", b"class\n0\n", "may hold labels"),
        ("t10k-labels-idx1-ubyte", b"\0\0\x08\x01", "may hold labels"),
        ("y.json", b"[0]", "may hold labels"),
        ("val_map.txt", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("labels.csv", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("labels.csv", "file,label\r\n{},{}\r\n"), ("list.txt", "{} {}")])
def test_any_usual_encoding_is_read(tmp_path, encoding, name, text):
    (fill(tmp_path, "café.png") / name).write_bytes(text.format("café.png", "€5").encode(encoding))
    assert labelled(tmp_path, Description("", (28, 28), 1, ("£5", "€5"))) == ({"café.png": 1}, {})


@pytest.mark.parametrize("inside", ["", "images/"])
@pytest.mark.parametrize(
    "text",
    [
        "a.png 0\nmy b.png 1\nc.png 2\n",
        "file label\r\na.png cat\r\nmy b.png guinea pig\r\n\r\nc.png   dog\r\n",
        "a.png\t0\t4\t9\nmy b.png\t1\t5\t5\nc\t2\t0\t0",
    ],
)
def test_a_list_of_names_and_labels_is_read(tmp_path, inside, text):
    fill(tmp_path, *(inside + name for name in ("a.png", "my b.png", "c.png")))
    (tmp_path / "val_map.txt").write_bytes(text.encode())
    assert labelled(tmp_path) == ({f"{inside}a.png": 0, f"{inside}my b.png": 1, f"{inside}c.png": 2}, {})


def test_images_of_any_name_are_model_labelled_and_one_subfolder_of_them_is_pointed_out(tmp_path):
    folder = fill(tmp_path / "images", "a.png", "scan 7", "b.data")
    for name in ("broken.jpg", "clip.mov", "LICENCE", "README.md"):
        (folder / name).write_text("x")
    assert evaluation.load(folder, PETS).labelled.startswith("model-labelled")
    with pytest.raises(ValueError, match="give the subfolder images itself"):
        labelled(tmp_path)


def test_lists_that_compete_are_named_and_notes_are_no_labels(tmp_path):
    flat, nested = fill(tmp_path / "flat", "a.png", "b.png"), fill(tmp_path / "nested", "cat/a.png", "dog/b.png")
    (flat / "notes.txt").write_text("Taken in spring.")
    assert evaluation.load(flat, PETS).labelled.startswith("model-labelled")
    for path in (flat / "train.txt", flat / "test.txt", nested / "list.txt"):
        path.write_text("a.png 2\nb.png 2\n")
    with pytest.raises(ValueError, match=r"test\.txt and train\.txt each list labels"):
        labelled(flat)
    with pytest.raises(ValueError, match=r"disagree about the class of cat/a\.png"):
        labelled(nested)


@pytest.mark.parametrize(
    ("names", "written", "classes"),
    [
        (("001", "002", "003", "004"), ("001", "002", "003", "004"), [0, 1, 2, 3]),
        (("001", "002", "003", "004"), ("001", "003"), [0, 2]),
        (("001", "002", "003", "004"), ("1", "2", "4"), [0, 1, 3]),  # A spreadsheet drops the zeros.
        (("1", "2", "3"), ("0", "1", "2"), [0, 1, 2]),
        (("a", "A", "b"), ("A", "a", "B"), [1, 0, 2]),
    ],
)
def test_an_exact_name_wins(tmp_path, names, written, classes):
    fill(tmp_path, *(f"{number}.png" for number in range(len(written))))
    (tmp_path / "labels.csv").write_text("file,label\n" + "".join(f"{n}.png,{one}\n" for n, one in enumerate(written)))
    assert list(labelled(tmp_path, Description("", (28, 28), 1, names))[0].values()) == classes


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
    (some / "notes.txt").write_text("no image")
    shutil.copy(next(some.glob("*.png")), some / "x & y's.png")
    shutil.copytree(some, folder / "=SUM(1)")
    cli.main([*COMMAND, "--skip-unusable"])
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

    monkeypatch.setattr(command, "LARGEST_BATCH_ON_CPU", 4)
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
    (example := next(Path("evaluation-2/examples").iterdir())).unlink()
    cli.main(arguments)
    assert example.exists()
    assert Path("evaluation-2/pictures.csv").read_text() == "my notes"


def test_past_a_tenth_unusable_it_fails_unless_told_to_go_on(folder, capsys):
    (folder / "README.md").write_text("Notes are not counted.")
    first, second, *_ = sorted(folder.glob("*/*.png"))
    first.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 300\n")
    cli.main(COMMAND)
    shutil.copy(first, second)
    with pytest.raises(SystemExit, match=r"2 of the 12 images.*Git LFS pointer.*--skip-unusable"):
        cli.main(COMMAND)
    with pytest.raises(ValueError, match="skip_unusable=True"):
        evaluation.evaluate(photos.load_network("digits_plain"), folder)
    cli.main([*COMMAND, "--skip-unusable"])
    assert re.search(r"^76 +\d+ of 10", capsys.readouterr().out, re.M)


@pytest.mark.parametrize("name", [".advlab-evaluation.json", "00003-", "pictures.csv", "report.html"])
def test_a_full_disk_is_named_and_the_same_command_then_finishes(folder, monkeypatch, name):
    def full(partial, target, replace=Path.replace):
        if target.name.startswith(name):
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(partial, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        with pytest.raises(SystemExit, match=rf"results.*{name}.* could not be written: No space left"):
            cli.main([*COMMAND, "--output", "results"])
    assert [
        path for path in Path("results").rglob("*") if path.name.startswith(name) or path.suffix == ".partial"
    ] == []
    cli.main([*COMMAND, "--output", "results"])
    assert len(rows_of("results")) == 12
    assert Path("results/report.html").read_text(encoding="utf-8").endswith("</html>")


def test_files_that_were_left_empty_or_cut_short_block_nothing(folder):
    Path("results/examples").mkdir(parents=True)
    Path("results/.advlab-evaluation.json").touch()
    cli.main([*COMMAND, "--output", "results"])
    whole = Path("results/pictures.csv").read_bytes()
    for length in (0, 300):
        Path("results/pictures.csv").write_bytes(whole[:length])
        cli.main([*COMMAND, "--output", "results"])
        assert Path("results/pictures.csv").read_bytes() == whole


def test_a_folder_that_the_released_version_left_unfinished_goes_on(folder, capsys):
    for path in folder.glob("*/*.png"):
        Image.open(BytesIO(path.read_bytes())).save(path, "BMP")  # A PNG's size would depend on the zlib.
        os.utime(path, ns=(10**18, 10**18))
    shutil.copytree(ROOT / "tests/released/evaluation", "evaluation")
    cli.main(COMMAND)
    assert "Going on from the 4 of 12" in capsys.readouterr().out
    assert [row["broken_at"] for row in rows_of("evaluation")[:4]] == ["76"] * 4


@pytest.mark.parametrize(("is_own", "factor", "goes_on"), [(False, 0.5, True), (True, 1.001, True), (True, 0, False)])
def test_a_folder_goes_on_although_another_fast_path_or_device_made_it(lab, tmp_path, is_own, factor, goes_on):
    frozen = photos.load_network("digits_plain")
    own, data = (
        photos.wrap(frozen.stock_module(), size=28, channels=1),
        evaluation.load(lab.images[:2], frozen.description),
    )
    stored, wanted = (
        identity(one, Path("data"), data, Settings.of(8), "model") for one in (own, own if is_own else frozen)
    )
    stored["answers"][10:] = [factor * slope for slope in stored["answers"][10:]]
    (tmp_path / MARKER).write_text(json.dumps(stored | {"weights": wanted["weights"]}))
    with nullcontext() if goes_on else pytest.raises(ValueError, match="another model"), Output.open(tmp_path, wanted):
        assert goes_on

"""summary.json, a release gate, the comparison of two models, and going on from an earlier evaluation."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from advlab import ROOT, cli, evaluation, photos
from advlab.evaluation import requirements, schedule
from advlab.evaluation.comparing import Pairs
from advlab.evaluation.output import Output
from tests import toys
from tests.evaluation.test_evaluation_folders import COMMAND, folder, rows_of  # noqa: F401

in_folder = pytest.mark.usefixtures("folder")


def digits(lab, rows):
    return lab.images[rows].reshape(-1, 28, 28), lab.labels[rows]


def quick(name, data, epsilons=(26, 51), **options):
    return evaluation.evaluate(photos.load_network(name), data, epsilons, effort="quick", **options)


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_p_value_is_the_binomial_tail_and_the_interval_holds_the_difference(lost, gained):
    pairs = Pairs(50, lost, gained, 30)
    tail = sum(math.comb(lost + gained, k) for k in range(min(lost, gained) + 1)) / 2 ** (lost + gained)
    assert pairs.p_value == pytest.approx(min(2 * tail, 1))
    assert pairs.interval[0] < pairs.difference < pairs.interval[1]


def test_the_interval_covers_the_true_difference_95_times_in_100():
    tables = np.random.default_rng(0).multinomial(200, [0.53, 0.05, 0.12, 0.3], 4000)
    covered = [low <= 0.07 <= high for low, high in (Pairs(*table).interval for table in tables.tolist())]
    assert 0.94 < np.mean(covered) < 0.965


def test_two_models_are_paired_by_image_whatever_the_order(lab, tmp_path):
    plain, hardened = (
        quick("digits_plain", digits(lab, np.s_[:30])),
        quick("digits_certified", digits(lab, np.s_[29::-1])),
    )
    found = evaluation.compare(plain, hardened)
    a, b = ([result.is_robust_at(51) for result in report.results] for report in (plain, hardened))
    only_b = [str(number) for number in range(30) if b[29 - number] and not a[number]]
    assert found.differing[51][1] == only_b
    assert found.difference[51] == pytest.approx(hardened.robust[51] - plain.robust[51])
    assert found.p_value[51] < 0.01 < found.p_value[0]
    assert found.table()[-1][-1] == "B"
    assert found.conclusion.startswith("B is more robust than A at ε = ")
    (tmp_path / "summary.json").write_text(plain.to_json())
    assert evaluation.compare(tmp_path, hardened).pairs == found.pairs


def test_results_that_can_not_be_paired_are_refused(lab, tmp_path):
    images, labels = data = digits(lab, np.s_[:4])
    first = quick("digits_plain", data)
    (tmp_path / "other.json").write_text('{"advlab_summary": 2}')
    for other, cause in [
        (quick("digits_plain", digits(lab, np.s_[1:5])), "different images.*3 are in both"),
        (quick("digits_plain", (images, (labels + 1) % 10)), "different labels"),
        (quick("digits_plain", images), "model-labelled"),
        (quick("digits_plain", data, 8), "share no ε"),
        (quick("digits_plain", data, norm="l2"), "L2"),
        (tmp_path / "other.json", "reads version 1"),
        (tmp_path, "There is no"),
    ]:
        with pytest.raises(ValueError, match=cause):
            evaluation.compare(first, other)
    assert "different effort" in evaluation.compare(first, quick("digits_plain", data, queries=5)).warnings[0]


def test_a_model_that_was_attacked_less_hard_is_not_called_better_and_copies_are_mentioned(lab):
    data = digits(lab, [*range(10)] * 2)
    network = photos.load_network("digits_plain")
    boxed = photos.black_box(lambda images: network.probabilities(list(map(network.read, images))), 28, 1)
    found = evaluation.compare(quick("digits_plain", data), evaluation.evaluate(boxed, data, [8, 51], queries=1))
    assert found.p_value[51] < 0.01
    assert (found.table()[-1][-1], "not attacked equally hard" in found.html()) == ("unclear", True)
    for said in ("B with the model's scores at standard effort and --queries 1", "10 are copies", "ε = 8, 26"):
        assert said in str(found)


@pytest.mark.parametrize("queries", [1, 2])
def test_a_white_box_evaluation_works_with_hardly_any_queries(lab, queries):
    assert quick("digits_certified", digits(lab, np.s_[:3]), queries=queries).robust[26] > 0


SERVICE = """
import pathlib
from advlab import photos

def network():
    model = photos.load_network(pathlib.Path("deployed.txt").read_text())
    def predict(images):  # Both models give the same label to noise.
        found = model.probabilities([model.read(image) for image in images]).argmax(1)
        return found * (images.mean((1, 2)) < 110)
    return photos.black_box(predict, 28, 1, class_names=list("0123456789"))
"""


@in_folder
def test_a_black_box_that_was_replaced_never_gets_the_figures_of_the_one_before():
    def run(deployed, *options):
        Path("deployed.txt").write_text(deployed)
        cli.main(["evaluate", "service.py:network", *COMMAND[2:], "--queries", "60", *options])

    Path("service.py").write_text(SERVICE)
    run("digits_adversarial")
    before = rows_of("evaluation")
    run("digits_plain")
    run("digits_plain", "--output", "fresh")
    right = [
        [row["right_at_76"] for row in rows_of(name)].count("1") for name in ("evaluation", "evaluation-2", "fresh")
    ]
    assert right[0] > right[2] >= right[1]
    with pytest.raises(SystemExit, match="finished results for a black box"):
        run("digits_plain", "--output", "evaluation")
    assert rows_of("evaluation") == before

    Path("evaluation/summary.json").unlink()  # As after an interruption.
    run("digits_plain")
    assert [row["right_at_76"] for row in rows_of("evaluation")].count("1") <= right[2]


@in_folder
def test_a_refused_folder_is_told_apart_by_what_it_holds():
    cli.main([*COMMAND, "--limit", "4", "--output", "out"])
    for command, cause in [
        (["evaluate", "digits_certified", *COMMAND[2:], "--limit", "4"], "another model"),
        ([*COMMAND, "--limit", "5"], "other images"),
        ([*COMMAND, "--limit", "4", "--epsilon", "9"], r"other settings \(epsilons \[8, 76\]"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            cli.main([*command, "--output", "out"])
    with pytest.raises(SystemExit, match=r"must end in \.html"):
        cli.main(["compare", "out", "out", "--output", "out/summary.json"])


def test_the_summary_records_how_it_was_made_and_tells_weights_apart(lab):
    def summary():
        network = photos.wrap(module, 28, 1, mean=0.25)
        return json.loads(evaluation.evaluate(network, lab.images[:2], 8, effort="quick", seed=7).to_json())

    module = toys.small_cnn(1)
    first, again = summary(), summary()
    assert (first["advlab_summary"], first["torch"], first["device"]) == (1, torch.__version__.partition("+")[0], "cpu")
    assert (first["seed"], first["threat_model"], "mean 0.25" in first["preprocessing"]) == (7, "gradients", True)
    module[0].weight.data[0, 0, 0, 0] += 1e-3
    assert first["weights_sha256"] == again["weights_sha256"] != summary()["weights_sha256"]


@in_folder
def test_a_gate_fails_on_a_low_accuracy_and_on_a_skipped_file(capsys):
    cli.main([*COMMAND, "--require", "8:0.6"])
    assert "The requirements are met." in capsys.readouterr().out
    with pytest.raises(SystemExit, match=r"At ε = 76 the accuracy is .* 60\.0% is required"):
        cli.main([*COMMAND, "--require", "8:0.6", "--require", "76:0.6"])
    (next(Path("digits").iterdir()) / "broken.png").write_bytes(b"no image")
    with pytest.raises(SystemExit, match="leave out 1 of the files"):
        cli.main([*COMMAND, "--require", "8:0.6"])
    for wrong in ("8", "8:60", "8/255:0.6"):
        with pytest.raises(SystemExit, match=r"as in 8:0\.6"):
            cli.main([*COMMAND, "--require", wrong])


def test_a_gate_fails_on_images_without_labels(lab):
    report = evaluation.evaluate(photos.load_network("digits_plain"), lab.images[:4], 1, effort="quick")
    (failure,) = requirements.failures(report, [requirements.Requirement(1, 0.5)])
    assert "no labels" in failure


@in_folder
@pytest.mark.parametrize(("output", "ends_in"), [([], "evaluation-2"), (["--output", "out"], "out")])
def test_adding_a_budget_attacks_no_image_again_at_one_that_broke_it(monkeypatch, output, ends_in):
    cli.main([*COMMAND, *output])
    broken = {row["file"] for row in rows_of(output[-1] if output else "evaluation") if row["broken_at"] == "76"}
    attacked, untargeted = set(), schedule.Trial._untargeted

    def noting(trial, rows, epsilons):
        attacked.update((trial.results[row].name, size) for row, size in zip(rows, epsilons, strict=True))
        return untargeted(trial, rows, epsilons)

    monkeypatch.setattr(schedule.Trial, "_untargeted", noting)
    cli.main([*COMMAND, *output, "--epsilon", "8", "12", "76"])
    assert len(broken) > 5
    assert {size for name, size in attacked if name in broken} == {8, 12}
    assert all(row["right_at_76"] == "0" and row["example"] for row in rows_of(ends_in) if row["file"] in broken)


def test_an_earlier_example_counts_only_if_it_breaks_this_model_on_this_image(lab):
    data = digits(lab, np.s_[:10])
    earlier = quick("digits_plain", data)
    assert earlier.robust[51] < quick("digits_certified", data).robust[51]
    for name, images in [("digits_certified", data), ("digits_plain", digits(lab, np.s_[10:20]))]:
        assert quick(name, images, earlier=earlier).robust == quick(name, images).robust
    again = quick("digits_plain", data, earlier=earlier)
    assert {one.first_break(51).step for one in again.results if one.first_break(51)} == {0}


@in_folder
def test_a_second_process_on_the_same_folder_is_refused(monkeypatch):
    keep, refusals = Output.keep, []

    def with_a_second_process(output, results):
        second = [sys.executable, "-m", "advlab.cli", *COMMAND]
        refusals.append(subprocess.run(second, capture_output=True, text=True, check=False))
        keep(output, results)

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(Output, "keep", with_a_second_process)
    cli.main(COMMAND)
    assert [(done.returncode, "Another process" in done.stderr) for done in refusals] == [(1, True)]
    assert [path.name for path in Path().glob("evaluation*")] == ["evaluation"]


@in_folder
def test_the_command_compares_two_folders_and_opens_no_pickle(capsys):
    cli.main([*COMMAND, "--limit", "10"])
    cli.main(["evaluate", "digits_adversarial", *COMMAND[2:], "--limit", "10"])
    capsys.readouterr()
    cli.main(["compare", "evaluation", "evaluation-2/summary.json"])
    assert "B is Digit CNN, trained on attacks. Images compared: 10." in capsys.readouterr().out
    assert Path("comparison.html").read_text(encoding="utf-8").count("<polyline") == 2
    Path("model.pkl").touch()
    with pytest.raises(SystemExit, match="no file is ever unpickled"):
        cli.main(["evaluate", "model.pkl", "digits"])

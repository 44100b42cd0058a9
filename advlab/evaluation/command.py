"""`advlab evaluate`: images in, and a folder of results out."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from advlab.evaluation.datasets import Dataset
from advlab.evaluation.executors import Executor, InProcess
from advlab.evaluation.output import Output, identity
from advlab.evaluation.report import Report
from advlab.evaluation.results import Settings
from advlab.evaluation.running import Evaluation

if TYPE_CHECKING:
    from advlab.networks.base import Network

LISTED = 10
LARGEST_BATCH_ON_CPU = 128  # An interruption loses the batch in hand.


def run(
    network: "Network",
    model: str,
    data: Path,
    dataset: Dataset,
    settings: Settings,
    asked: Path | None,
    repeat: Mapping[str, str],
    *,
    skip_unusable: bool,
    batch_size: int | None,
    executor_for: Callable[[InProcess], AbstractContextManager[Executor]],
) -> Report:
    """Evaluate a data set, continuing any unfinished results, and print the table.

    `model` is the model's name or source, `data` is where the images came from, `asked` is the folder given as
    --output, and `repeat` holds the settings that the report lists for repeating the evaluation.
    `executor_for` starts or joins any cluster.
    """
    wanted = identity(network, data, dataset, settings, model)
    with Output.open(asked, wanted) as output:
        done, earlier = output.finished(), output.earlier(wanted)
        evaluation = Evaluation(
            network, dataset, settings, done, skip_unusable=skip_unusable, earlier=earlier, batch_size=batch_size
        )
        recorded = len(output.recorded())
        if done:
            total = len(dataset.items)
            print(f"Going on from the {len(done)} of {total} images that are finished in {output.folder}.", flush=True)
        if len(done) < len(dataset.items):
            with executor_for(evaluation.here) as executor:
                _finish(evaluation, executor, output)
        report = evaluation.report()
        print(report)
        output.write(report, repeat, has_news=len(report.results) > recorded)
    for name, reason in report.skipped[:LISTED]:
        print(f"Skipped {name!r}: {reason}")
    print(f"\nThe report is {output.folder / 'report.html'}. pictures.csv beside it lists every file.")
    return report


def _finish(evaluation: Evaluation, executor: Executor, output: Output) -> None:
    total = len(evaluation.dataset.items)
    done = len(evaluation.results)
    form = "{percentage:3.0f}%|{bar}| {elapsed} so far, about {remaining} left"
    try:
        with tqdm(total=total, initial=done, bar_format=form, smoothing=0, leave=False, mininterval=1) as bar:
            for progress, results in evaluation.run(LARGEST_BATCH_ON_CPU, executor):
                if results:
                    output.keep(results)
                bar.update(progress - bar.n)
    except KeyboardInterrupt:
        kept = len(output.finished())
        print(f"Stopped. {kept} of {total} images are kept in {output.folder}: the same command goes on from there.")
        sys.exit(130)

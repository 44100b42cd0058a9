"""How often each attack on ResNet-34 succeeds, over a folder of photos."""

import time

import numpy as np

from advlab import photos
from benchmarks.common import header, last, parser, read_photos, row, share

if __name__ == "__main__":
    chosen, network = read_photos(parser(__doc__).parse_args().photos), photos.load_network()
    header("Attack", "Result")

    runs = [list(photos.pgd(network, image, target, 4, 1, 10)) for image, _, target in chosen]
    hits = [run[-1].probabilities.argmax() == photo.target for run, photo in zip(runs, chosen, strict=True)]
    row("Targeted PGD, ε = 4, step size 1, 10 steps", share(hits))
    errors = [np.abs(step.probabilities - network.probabilities(step.image)).max() for run in runs for step in run]
    row("Largest error of a mid-run probability in those runs", f"{max(errors):.3f}")

    for transfer in (False, True):
        results = [last(photos.pgd(network, photo.image, epsilon=16, steps=10, transfer=transfer)) for photo in chosen]
        for name in ("resnet50", "vgg16", "deit_tiny"):
            witness = photos.load_network(name)
            fooled = [
                witness.probabilities(result.image).argmax() != photo.label
                for photo, result in zip(chosen, results, strict=True)
                if witness.probabilities(photo.image).argmax() == photo.label
            ]
            row(
                f"Untargeted, ε = 16, 10 steps, `transfer={transfer}`: fools {witness.description.title}",
                share(fooled),
            )

    correct = [photo for photo in chosen if network.probabilities(photo.image).argmax() == photo.label]
    ends = [last(photos.query_attack(network, photo.image, epsilon=8, queries=1000)) for photo in correct]
    fooled = [end.probabilities.argmax() != photo.label for end, photo in zip(ends, correct, strict=True)]
    queries = [end.number for end in ends]
    row(
        "Queries only, untargeted, ε = 8",
        f"{share(fooled)}; median {np.median(queries):g} queries, most {max(queries)}",
    )

    rates, seconds = [], []
    for image, _, target in chosen[:6]:
        began = time.perf_counter()
        patch = last(photos.sticker(network, image, target, area=0.1)).sticker
        seconds.append(time.perf_counter() - began)
        rates.append(photos.sticker_success(network, image, patch, target))
    row(
        f"Sticker, a tenth of the area, 100 fresh transformations on each of {len(rates)} photos",
        f"{min(rates):.0%} to {max(rates):.0%}; {np.mean(seconds):.0f} s to learn",
    )

"""Every photo defence against no attack, the unaware attack and the adaptive one, over a folder of photos."""

import json
from pathlib import Path

import numpy as np

from advlab import photos
from advlab.photos.defence_table import ALARM, DEFENCES, SCORING_ATTACK
from advlab.photos.trials import detector_trial, scoreboard
from benchmarks.common import header, last, parser, read_photos, row

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--save", type=Path, help="write the results as JSON, as assets/photos/defences.json is")
    options = arguments.parse_args()
    network, chosen = photos.load_network(), read_photos(options.photos)

    counts = {kind: np.zeros(5, int) for kind in ("none", *DEFENCES)}
    scores = []
    for image, label, target in chosen:
        for kind, answers in last(scoreboard(network, image, target, SCORING_ATTACK["epsilon"])).answers.items():
            clean, unaware, adaptive = (answer.argmax() for answer in answers)
            counts[kind] += [
                clean == label,
                unaware == label,
                unaware == target,
                adaptive == label,
                adaptive == target,
            ]
        trial = last(detector_trial(network, image, target, SCORING_ATTACK["epsilon"]))
        scores.append([(round(score, 4), bool(answer.argmax() == target)) for score, answer in trial])

    print(f"{len(chosen)} photos, ResNet-34, targeted PGD with {SCORING_ATTACK}")
    header("Defence", "Clean: right", "Unaware: right", "Unaware: target", "Adaptive: right", "Adaptive: target")
    for kind, found in counts.items():
        row(f"{DEFENCES[kind].title} ({DEFENCES[kind].default})" if kind in DEFENCES else "None", *found)
    header(f"Detector, alarm above {ALARM}", "Alarms", "Target hit without an alarm")
    for name, found in zip(("Clean", "Unaware", "Adaptive"), zip(*scores, strict=True), strict=True):
        row(
            name,
            sum(score > ALARM for score, _ in found),
            sum(hit and score <= ALARM for score, hit in found),
        )

    if options.save:
        saved = {
            "photos": len(chosen),
            "right": {kind: found[[0, 1, 3]].tolist() for kind, found in counts.items()},
            "disagreement": [[score for score, _ in found] for found in zip(*scores, strict=True)],
        }
        options.save.write_text(json.dumps(saved) + "\n")

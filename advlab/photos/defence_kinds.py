"""The defences on offer, and what their strength means. Reading this table does not import torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    title: str
    unit: str
    default: int
    strengths: range
    adaptation: str


_STRAIGHT_THROUGH = "runs the real defence going forward, and passes the gradient straight through it going back"

KINDS = {
    "jpeg": Kind("JPEG", "Quality", 75, range(5, 101), _STRAIGHT_THROUGH),
    "bits": Kind("Fewer bits", "Bits for each colour", 3, range(1, 9), _STRAIGHT_THROUGH),
    "blur": Kind("Blur", "Radius (σ) in pixels", 1, range(1, 6), "takes the gradient of the blur as of any layer"),
    "median": Kind(
        "Median filter", "Window in pixels", 3, range(3, 8, 2), "takes the gradient through each median pixel"
    ),
    "resize": Kind(
        "Random resizing",
        "Most shrinkage in %",
        15,
        range(1, 51),
        "averages the gradient over several random sizes",
    ),
    "vote": Kind(
        "Voting over noisy copies",
        "Noise (σ) in grey levels",
        16,
        range(1, 65),
        "averages the gradient over noisy copies of its own",
    ),
}

# The targeted PGD that defences are scored against over many photos. Pages vary its ε.
CONTEST = {"epsilon": 4, "step_size": 1, "steps": 20}

# The detector's default threshold: half of the largest possible disagreement.
ALARM = 1.0

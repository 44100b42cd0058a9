"""Measure attacked and certified accuracy for the defences lab: `python -m scripts.measure_certificates`."""

import json

from advlab import ASSETS, digits, evaluation, photos

DIGITS = 500
EPSILONS = (2, 4, 8, 16, 26, 40, 51, 64, 77)

if __name__ == "__main__":
    lab, curves = digits.load(), {}
    for name in ("digits_plain", "digits_adversarial", "digits_certified"):
        report = evaluation.evaluate(photos.load_network(name), (lab.images[:DIGITS], lab.labels[:DIGITS]), EPSILONS)
        found = {"attacked": report.robust, "certified": report.certified}
        curves[name] = {kind: [report.clean, *shares.values()] for kind, shares in found.items()}
        print(name, curves[name], flush=True)
    measured = {"digits": DIGITS, "epsilons": [0, *EPSILONS], "networks": curves}
    (ASSETS / "digits/certificates.json").write_text(json.dumps(measured) + "\n")

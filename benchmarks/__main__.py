"""Time every feature through the Python API, beside its peers, and through a real browser.

Pictures, targets and budgets are drawn afresh for each trial, so nothing comes from a cache.
"""

import platform

import joblib
import torch

from advlab.networks import devices, packed
from benchmarks import engine, pages
from benchmarks.common import parser, read_photos

arguments = parser(__doc__)
arguments.add_argument("--only", choices=["engine", "pages"])
options = arguments.parse_args()

processor = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
print(f"{processor}, {joblib.cpu_count()} cores; {devices.choose().device}, {packed.precision()}; {torch.__version__}")
if options.only != "pages":
    engine.report(read_photos(options.photos))
if options.only != "engine":
    pages.report()

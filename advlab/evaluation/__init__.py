"""How robust is a model? Clean and robust accuracy over many pictures. Torch is imported when one is attacked."""

from advlab.evaluation.datasets import Dataset, load
from advlab.evaluation.report import Report
from advlab.evaluation.running import evaluate
from advlab.evaluation.single import Attacked, run_attack
from advlab.evaluation.smoothing import smooth

__all__ = ["Attacked", "Dataset", "Report", "evaluate", "load", "run_attack", "smooth"]

"""The linear lab's engine: logistic regression on MNIST, and every way to fool it. It never imports torch."""

from advlab.digits.attacks import METHODS
from advlab.digits.lab import Lab, load
from advlab.digits.poisoning import backdoor
from advlab.digits.training import train

__all__ = ["METHODS", "Lab", "backdoor", "load", "train"]

"""How well methods find images of the query's own class."""

from .options import EvaluationOptions
from .results import Evaluation
from .scoring import evaluate

__all__ = ["Evaluation", "EvaluationOptions", "evaluate"]

"""How well methods find images of the query's own class."""

from .options import Options
from .results import Evaluation
from .scoring import evaluate

__all__ = ["Evaluation", "Options", "evaluate"]

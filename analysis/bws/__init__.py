"""Best-worst scaling: design the tuples, score the items, and tell signal from chance."""

from .findings import Findings, analyze
from .judgments import Judgments
from .rules import Rules
from .scores import score
from .tuples import design_tuples

__all__ = ["Findings", "Judgments", "Rules", "analyze", "design_tuples", "score"]

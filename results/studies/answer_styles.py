"""The ways in which a best-worst file can give its answers."""

from typing import Literal

AnswerStyle = Literal["items", "positions", "unchosen"]

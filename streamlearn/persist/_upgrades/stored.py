"""A learner on its way from an older format to today's."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Stored:
    family: str
    name: str  # of the class
    parameters: dict[str, Any]
    state: dict[str, Any]

"""What `oxwatch doctor` reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "error"]
    message: str
    fix: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    checks: list[Check]

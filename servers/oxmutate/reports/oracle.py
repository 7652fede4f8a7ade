"""What `--frozen-oracle` found, as results give it and reports store it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oxmutate.mutants import Case
from oxmutate.reports.scores import percent


@dataclass(frozen=True, order=True)
class Weakened:
    """A mutant that the old tests detect and today's do not."""

    file: str
    line: int
    column: int
    id: str
    mutator: str
    replacement: str
    killed_by: str | None = field(metadata={"alias": "killedBy"})


@dataclass(frozen=True)
class Oracle:
    """`score`, `detected` and `scored` are the old tests', on the report's mutants."""

    ref: str
    commit: str
    score: float | None
    detected: int
    scored: int
    weakened: list[Weakened]
    set_aside: list[Case] = field(metadata={"alias": "setAside"})


def join_oracles(stored: Sequence[Mapping[str, Any]]) -> Oracle:
    """From each shard's JSON."""
    detected, scored = (sum(part[key] for part in stored) for key in ("detected", "scored"))
    weakened = [
        Weakened(w["file"], w["line"], w["column"], w["id"], w["mutator"], w["replacement"], w["killedBy"])
        for part in stored
        for w in part["weakened"]
    ]
    set_aside = sorted({(case["file"], case["name"]) for part in stored for case in part["setAside"]})
    ref, commit, score = stored[0]["ref"], stored[0]["commit"], percent(detected, scored)
    return Oracle(ref, commit, score, detected, scored, sorted(weakened), [Case(*key) for key in set_aside])

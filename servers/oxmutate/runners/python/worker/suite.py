"""What a worker asks of a test framework."""

from __future__ import annotations

from typing import Any, Protocol


class Suite(Protocol):
    """The collected tests, by their place in the order of a whole run."""

    def __len__(self) -> int: ...

    def name(self, index: int) -> str: ...

    def run(self, index: int, following: int | None, quick: bool) -> str:
        """Returns its outcome, having torn down what the following test does not share."""

    def selector(self, index: int) -> str: ...

    def belongings(self, index: int) -> list[Any]:
        """The lists, dicts and sets that only this test sees, and would see again if it ran twice."""

    def tear_down(self) -> None: ...

    def fixtures(self) -> list[object] | None:
        """What the framework holds for later tests. None if that cannot be known."""

    def prepare(self) -> None:
        """Do what each fork would otherwise do for itself."""

    def bundles(self) -> list[str]: ...

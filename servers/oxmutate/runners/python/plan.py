"""What all workers know of the suite, and learn as they go."""

from collections.abc import Callable
from dataclasses import dataclass, field

from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import Status
from oxmutate.runners.python.choosing import Chooser
from oxmutate.runners.python.coverage import Coverage, Reach
from oxmutate.runners.python.dry_runs import Baseline
from oxmutate.runners.python.observation import Observer
from oxmutate.runners.python.stations import Stations
from oxmutate.runners.python.stops import Stops
from oxmutate.runners.python.worker.messages import Order


@dataclass
class Plan:
    """What all workers share."""

    baseline: Baseline
    coverage: Coverage
    chooser: Chooser
    observer: Observer
    judge_afresh: Callable[[PythonMutant], Status]
    stations: Stations
    stops: Stops = field(default_factory=lambda: Stops((), {}, ()))
    preparation: Order | None = None
    prepare_cold: bool = False
    passes_until: dict[int, int] = field(default_factory=dict)
    """By a warm server's position: the tests from there up to this one pass in a fork with no mutant."""
    controls: dict[tuple[int, tuple[int, ...]], bool] = field(default_factory=dict)
    """By a server's position and some tests: whether, with no mutant, they can do without the others."""
    openings: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    """By a stop and an opening: how many tests it collects, and how many come as in the whole."""

    def runs_warm(self, mutant: PythonMutant) -> bool:
        reach = self.coverage.reach(mutant)
        return self.baseline.warm and self.is_local(reach) and mutant.function is not None

    def is_local(self, reach: Reach) -> bool:
        """Only the tests that run the mutant, and those after them, can see it."""
        return self.coverage.in_order and not reach.static and not reach.exposed

    def limit(self, waited: float) -> bool:
        return self.baseline.time.is_overdue(waited)

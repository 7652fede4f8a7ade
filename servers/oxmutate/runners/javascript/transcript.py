"""Turn the events that a Node process sends during a trial into a `Run`."""

from oxmutate.runners.javascript.channel import Channel, Message
from oxmutate.runners.javascript.deadline import Deadline
from oxmutate.runners.javascript.runs import Failure, Reach, Reads, Result, Run, Trial


class Transcript:
    """Collects one trial's events: `follow` a channel to the end, then get the `Run` from `fresh` or
    `warm`."""

    def __init__(self, trial: Trial) -> None:
        self.deadline = Deadline(trial.limit)
        self._short_limit = trial.short_limit
        self._since_first_test: Deadline | None = None
        self.failures: list[Failure] = []
        self.runaway = False
        self.done: Message = {}
        self.last = ""
        self._reads = Reads(hidden=True)
        self._shared = Reads()

    @property
    def _short_deadline(self) -> Deadline | None:
        """The deadline of the trial's short limit, if it has one and its tests have started."""
        return self._since_first_test if self._short_limit else None

    def follow(self, channel: Channel, *until: str) -> Message:
        """Read up to one of these events, the process's end or the time limit."""
        while True:
            message = channel.receive(self._short_deadline or self.deadline)
            self.last = message["event"]
            if "reads" in message:
                self._reads = _reads(message["reads"])
            if "shared" in message:
                self._shared = Reads.union([self._shared, _reads(message["shared"])])
            if self.last == "failed":
                self.failures.append(Failure(message["test"], message["reason"]))
            elif self.last == "testing":
                self._since_first_test = Deadline(self._short_limit)
            elif self.last == "runaway":
                self.runaway = True
            elif self.last == "done":
                self.done = message
                self.failures = [Failure(**failure) for failure in message["failures"]]
            if self.last in (*until, "exited", "expired"):
                return message

    def fresh(self, error: str | None) -> Run:
        """Return the result of a trial in a fresh process.

        `error` is the runner's own report of a failure.
        """
        if error and not self.failures:
            self.failures.append(Failure(None, error))
        return self._run(Result.PASSED)

    def warm(self) -> Run:
        """Return the result of a trial in a warm process, which is IN_DOUBT unless it ended normally."""
        if self.last == "expired":
            return self._run(Result.TIMED_OUT)
        if self.last != "done" or self.done["doubt"]:
            return self._run(Result.IN_DOUBT)
        return self._run(Result.PASSED)

    def _run(self, otherwise: Result) -> Run:
        """Build the `Run` from the events, with the result `otherwise` unless it failed or timed out."""
        done = self.done
        if self.runaway or (self.last == "expired" and not self.failures):
            result = Result.TIMED_OUT
        else:
            result = Result.FAILED if self.failures and otherwise is Result.PASSED else otherwise
        return Run(
            result,
            self.deadline.elapsed,
            tuple(self.failures),
            {name: Reach(seconds, frozenset(probes)) for name, seconds, probes in done.get("tests", ())},
            frozenset(done.get("outside", ())),
            frozenset(done.get("uses", ())),
            done.get("environment", ""),
            frozenset(done.get("loaded", ())),
            frozenset(done.get("called", ())),
            self._reads,
            self._shared,
            done.get("awaited", 0),
            self._since_first_test.elapsed if self._since_first_test else 0,
            result is Result.TIMED_OUT and not self.runaway and self._short_deadline is not None,
        )


def _reads(message: Message) -> Reads:
    """Convert a message's list of files that were read to `Reads`."""
    return Reads(frozenset(message["paths"]), message["hidden"])

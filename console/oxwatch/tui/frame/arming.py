"""Tells a deliberate `A` or `S` from one that was typed ahead or pasted."""

QUIET_SECONDS = 0.6
BURST_SECONDS = 0.1
"""A terminal that does not mark pastes sends them as keys, closer together than any finger could."""


class Arming:
    """Times are those at which the keys were read, on one monotonic clock, however late they are handled."""

    def __init__(self) -> None:
        self._painted_at: float | None = None
        self._last_input = 0.0
        self._deliberate: str | None = None
        self.burst = False
        """Whether a character has followed the last deliberate key. Their times would not tell a paste,
        since a busy machine can stall between two keys of one read."""

    def painted(self, now: float) -> None:
        self._painted_at = now

    def hidden(self) -> None:
        self._painted_at, self._deliberate = None, None

    def armed(self, now: float) -> bool:
        return self._painted_at is not None and now - max(self._painted_at, self._last_input) >= QUIET_SECONDS

    def input(self, key: str | None, at: float) -> None:
        """Every key, and every paste as None. Each starts the quiet time again."""
        self._deliberate = key if key in ("A", "S") and self.armed(at) else None
        if self._deliberate:
            self.burst = False
        elif key != "escape":
            self.burst = True
        self._last_input = max(self._last_input, at)

    def spend(self, key: str) -> bool:
        """Whether the last input was this key, pressed deliberately. That holds once."""
        deliberate, self._deliberate = self._deliberate, None
        return deliberate == key

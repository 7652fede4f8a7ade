"""The transparency log: an append-only, signed record of seals and pushes, one per key and clone."""

from oxy.tlog.catching_up import catch_up
from oxy.tlog.transport import after_push, fetch_logs, push_logs
from oxy.tlog.writer import record_seals

__all__ = ["after_push", "catch_up", "fetch_logs", "push_logs", "record_seals"]

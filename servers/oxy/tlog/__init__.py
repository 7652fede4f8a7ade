"""The transparency log: an append-only, signed record of seals and pushes, one per key and clone."""

from oxy.tlog.transport import fetch_logs, record_push
from oxy.tlog.writer import record_seals

__all__ = ["fetch_logs", "record_push", "record_seals"]

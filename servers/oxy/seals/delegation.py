"""A delegation: the certificate by which a person lets an agent's key seal for them.

It is an OpenSSH user certificate, whose key id is the agent's name and whose principal is the person's
email. It starts five minutes early, for clocks that differ. The scope is in the critical option
`delegation@oxwatch`, which also makes sshd refuse the certificate:

    {"version":1,"paths":["src/**"],"bookmarks":[]}
"""

import json
import re
import time
from dataclasses import dataclass

from oxy.seals.certificates import FOREVER, Certificate, Terms
from oxy.seals.scope import Scope
from oxy.seals.stored import VERSION, newer_format

AGENT_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
CLOCK_SKEW = 300
DELEGATION_OPTION = "delegation@oxwatch"
_YEAR_9999 = 253_402_214_400


@dataclass(frozen=True)
class Delegation:
    """A person's permission for an agent to seal: a verified certificate, and the scope that it grants."""

    certificate: Certificate
    scope: Scope

    @classmethod
    def read(cls, certificate: Certificate) -> "Delegation":
        """Verify a certificate and read its scope.

        Raise ValueError if it is forged, or is not a delegation.
        """
        certificate.check()
        terms = certificate.terms
        if set(terms.options) != {DELEGATION_OPTION} or not AGENT_NAME.fullmatch(terms.key_id):
            raise ValueError("it was not issued as a delegation")
        try:
            record = json.loads(terms.options[DELEGATION_OPTION])
        except RecursionError:
            record = None
        match record:
            case {"version": int(version)} if version > VERSION:
                raise newer_format(f"the delegation to {terms.key_id}", version)
            case {"version": 1, "paths": list(paths), "bookmarks": list(bookmarks)} if all(
                isinstance(pattern, str) for pattern in paths + bookmarks
            ):
                return cls(certificate, Scope(tuple(paths), tuple(bookmarks)))
        raise ValueError("its scope is malformed")

    @property
    def agent(self) -> str:
        """The name of the agent that the delegation is for."""
        return self.certificate.terms.key_id

    @property
    def starts(self) -> int:
        """The Unix time from which the delegation is valid."""
        return self.certificate.terms.valid_after

    @property
    def expires(self) -> int | None:
        """The Unix time at which the delegation ends, or None if it never does."""
        end = self.certificate.terms.valid_before
        return end if end < _YEAR_9999 else None

    def why_invalid_at(self, moment: float) -> str | None:
        """Say why the delegation is not valid at this Unix time, or return None if it is."""
        if moment < self.starts:
            return f"the delegation to {self.agent} starts only at {timestamp(self.starts)}"
        if self.expires is not None and moment >= self.expires:
            return f"the delegation to {self.agent} expired at {timestamp(self.expires)}"
        return None


def delegation_terms(agent: str, scope: Scope, lifetime: int | None) -> Terms:
    """Return the certificate terms that give an agent this scope for `lifetime` seconds, or for ever."""
    now = int(time.time())
    record = {"version": VERSION, "paths": scope.paths, "bookmarks": scope.bookmarks}
    end = FOREVER if lifetime is None else now + lifetime
    return Terms(agent, now - CLOCK_SKEW, end, {DELEGATION_OPTION: json.dumps(record, separators=(",", ":"))})


def timestamp(seconds: float) -> str:
    """Format a Unix time as ISO 8601 in UTC."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(max(0, min(seconds, _YEAR_9999))))

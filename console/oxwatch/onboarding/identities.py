"""The person's identity and the agents' delegations, as oxy reports them."""

from pathlib import Path

from oxkit import OxError
from oxkit.oxy_results import DelegationInfo, IdentityInfo
from oxkit.shapes import decode
from oxwatch.programs import ask_oxy


def read_identity(folder: Path) -> IdentityInfo | None:
    """Ask oxy for the user's identity, or return None if there is none. An agent's raises OxError."""
    try:
        shown = decode(IdentityInfo, ask_oxy(folder, "identity", "show"))
    except OxError as error:
        if error.kind == "no-identity":
            return None
        raise
    if shown.via:
        message = f"OXY_HOME names the identity of an agent: {shown.identity}"
        raise OxError("agent", message, fix="unset OXY_HOME, and run this as yourself")
    return shown


def delegation_to(agent: str, identity: IdentityInfo) -> DelegationInfo | None:
    """Return the identity's delegation to this agent, or None if it has made none."""
    return {each.name: each for each in identity.delegations}.get(agent)


def scope_in_words(delegation: DelegationInfo) -> str:
    """Name the paths and bookmarks that an agent may work on."""
    return f"paths {' '.join(delegation.paths) or 'any'}, bookmarks {' '.join(delegation.bookmarks) or 'any'}"

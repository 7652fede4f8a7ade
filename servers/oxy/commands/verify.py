"""`oxy verify`: the gate for CI."""

from collections import Counter
from typing import Annotated

from oxkit import Context, Option, OxError
from oxkit.text import count
from oxy.app import app
from oxy.changes import changes_of
from oxy.git import Repository
from oxy.results import Change
from oxy.revsets import select_whole
from oxy.seals.trust import Trust

_LISTED = 20


def _show(changes: list[Change]) -> object:
    """Every failure, and good seals too while they are few."""
    from oxy.display.parts import change_cells, columns, lines, text

    listed = [change for change in changes if change.seal.status != "good" or len(changes) <= _LISTED]
    rows = []
    for change, row in zip(listed, columns([change_cells(change) for change in listed]), strict=True):
        rows.append(row)
        if change.seal.status not in ("good", "unsealed"):
            rows += [text(f"  why: {change.seal.reason}"), text(f"  fix: {change.seal.fix}", "dim")]
    tally = Counter(change.seal.status for change in changes)
    totals = ", ".join(f"{number:,} {status}" for status, number in tally.most_common())
    return lines([*rows, text(f"{count(len(changes), 'change')}: {totals or 'nothing to verify'}", "bold")])


@app.command("verify", show=_show, examples=["oxy verify", "oxy verify 'trunk()..@'"])
def verify(
    ctx: Context,
    revset: Annotated[str, Option("The changes to check. The default is @.", positional=True)] = "@",
) -> list[Change]:
    """Check seals against the trust policy, and fail unless every one is good.

    An agent's scope is checked against the paths that each commit changes, and its expiry against the
    commit's date.
    """
    repo = Repository.open(ctx.cwd)
    # Reading commands forgive a broken policy; a gate must not.
    policy = Trust.load(repo).policy
    if policy.source == "@" and repo.text("remote"):
        ctx.warnings.append(
            "no remote trunk has been fetched, so the trust policy came from @, where a change can add its "
            "own author; fetch the trunk, and name it with `git remote set-head REMOTE --auto`"
        )
    changes = changes_of(repo, select_whole(repo, revset))
    if failed := [change for change in changes if change.seal.status != "good"]:
        first = failed[0]
        message = (
            f"no good seal on {len(failed):,} of {count(len(changes), 'change')}; "
            f"{first.change_id[:8]} is {first.seal.status}: {first.seal.reason}"
        )
        raise OxError("verify", message, fix=first.seal.fix or "see `oxy trust show`", data=changes)
    return changes

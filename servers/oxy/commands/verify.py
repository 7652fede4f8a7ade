"""`oxy verify`: the gate for CI."""

from collections import Counter
from typing import Annotated

from oxkit import Context, Option, OxError
from oxkit.text import count, literal
from oxy.app import app
from oxy.changes import changes_of
from oxy.git import Repository
from oxy.results import Change
from oxy.revsets import select
from oxy.seals.trust import Trust

_LISTED = 20


def _show(changes: list[Change]) -> str:
    """Every failure, and good seals too while they are few."""
    lines = []
    for change in changes:
        seal = change.seal
        if seal.status == "good" and len(changes) > _LISTED:
            continue
        signer = (seal.signer or f"(claims {change.author.name})") + (f" via {seal.via}" if seal.via else "")
        mark, subject = "✓" if seal.status == "good" else "✗", change.description.partition("\n")[0]
        lines.append(
            f"{mark} {seal.status:<12} {change.change_id[:8]} {change.commit_id[:8]}  {signer}  {subject}"
        )
        if seal.reason and seal.status != "unsealed":
            lines += [f"    why: {seal.reason}", f"    fix: {seal.fix}"]
    tally = Counter(change.seal.status for change in changes)
    totals = ", ".join(f"{number:,} {status}" for status, number in tally.most_common())
    return "\n".join(
        map(literal, [*lines, f"{count(len(changes), 'change')}: {totals or 'nothing to verify'}"])
    )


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
    changes = changes_of(repo, select(repo, revset))
    if failed := [change for change in changes if change.seal.status != "good"]:
        first = failed[0]
        message = (
            f"no good seal on {len(failed):,} of {count(len(changes), 'change')}; "
            f"{first.change_id[:8]} is {first.seal.status}: {first.seal.reason}"
        )
        raise OxError("verify", message, fix=first.seal.fix or "see `oxy trust show`", data=changes)
    return changes

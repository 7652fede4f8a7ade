"""What a push would do to the remote as it is now."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oxkit import OxError
from oxkit.text import count
from oxy.change_ids import change_id
from oxy.changes import changes_of
from oxy.git import Repository, diffs, history
from oxy.git.refs import KEPT, REMOTES
from oxy.git.remotes import Remote
from oxy.operations.guards import expectation
from oxy.results import Push, PushedChange, PushTotals

LISTED = 50


@dataclass(frozen=True)
class Target:
    """A bookmark here and on the remote."""

    remote: Remote
    urls: list[str]
    bookmark: str
    after: str
    heads: dict[str, str]

    @property
    def name(self) -> str:
        return f"{self.remote.name}/{self.bookmark}"

    @property
    def before(self) -> str | None:
        return self.heads.get(self.bookmark)

    @property
    def expect(self) -> str:
        return expectation("push", self.remote.name, self.urls, self.bookmark, self.before, self.after)


@dataclass(frozen=True)
class Replacement:
    old: str
    same_patch: bool


@dataclass(frozen=True)
class Comparison:
    outgoing: list[str]
    """New to the bookmark, less what the remote's trunk already has. Newest first, as are the others."""
    rewritten: dict[str, Replacement]
    lost: list[str]

    @property
    def forced(self) -> bool:
        return bool(self.lost or self.rewritten)

    @property
    def sent(self) -> list[str]:
        return [id for id in self.outgoing if id not in self.rewritten]


def compare(repo: Repository, target: Target) -> Comparison:
    before, after = target.before, target.after
    if before and not repo.objects.info(before):
        target.remote.download(target.urls[0], target.bookmark)
        if not repo.objects.info(before):
            raise OxError("stale", f"{target.name} moved while oxy was looking at it", fix="try again")
    outgoing = list(history.walk(repo, [after], _already_there(repo, target)))
    dropped = list(history.walk(repo, [before], [after])) if before else []
    if not dropped:
        return Comparison(outgoing, {}, [])
    assert before
    rewritten = _match(repo, dropped, list(history.walk(repo, [after], [before])))
    replaced = {replacement.old for replacement in rewritten.values()}
    return Comparison(outgoing, rewritten, [id for id in dropped if id not in replaced])


def _already_there(repo: Repository, target: Target) -> list[str]:
    """Tips whose history is no news: for a new bookmark all of the remote's, else its own and the trunk's."""
    trunk = (repo.remote_trunk() or "").removeprefix(f"{REMOTES}{target.remote.name}/")
    names = [name for name in target.heads if not target.before or name in (target.bookmark, trunk)]
    present = repo.objects.peel(target.heads[name] for name in names)
    # Where the remote has moved on to a commit that is not here, what was last fetched stands in.
    tips = (
        tip or repo.refs.get(target.remote.tracking_ref(n)) for n, tip in zip(names, present, strict=True)
    )
    return [tip for tip in tips if tip]


def _match(repo: Repository, dropped: Sequence[str], added: Sequence[str]) -> dict[str, Replacement]:
    """Pair each added commit with at most one dropped one: by change id, or else by patch."""
    both = [*dropped, *added]
    patches = diffs.patch_ids(repo, both) if added else {}
    changes = {commit.id: change_id(commit) for commit in repo.objects.commits(both)}
    pairs: dict[str, str] = {}
    for keys in (changes, patches):
        taken, free = set(pairs.values()), defaultdict(list)
        for old in reversed(dropped):
            if old in keys and old not in taken:
                free[keys[old]].append(old)
        for new in added:
            if new not in pairs and (candidates := free.get(keys.get(new, ""))):
                pairs[new] = candidates.pop()
    return {
        new: Replacement(pairs[new], _same(repo, patches, pairs[new], new)) for new in added if new in pairs
    }


def _same(repo: Repository, patches: Mapping[str, str], old: str, new: str) -> bool:
    if old in patches:
        return patches[old] == patches.get(new)
    return repo.objects.commit(old).tree == repo.objects.commit(new).tree


def report(repo: Repository, target: Target, found: Comparison, force: bool, dry_run: bool) -> Push:
    groups = [found.lost, list(found.rewritten), found.sent]
    counts = diffs.line_counts(repo, [id for group in groups for id in group[:LISTED]])
    lost, rewritten, sent = (
        [
            PushedChange(
                **vars(change),
                insertions=counts[change.commit_id][0],
                deletions=counts[change.commit_id][1],
                replaces=replacement.old if replacement else None,
                same_patch=replacement.same_patch if replacement else None,
            )
            for change in changes_of(repo, group[:LISTED])
            for replacement in [found.rewritten.get(change.commit_id)]
        ]
        for group in groups
    )
    return Push(
        _summary(target, found, dry_run),
        target.expect,
        dry_run,
        target.remote.name,
        target.bookmark,
        force,
        target.before,
        target.after,
        f"{KEPT}{target.before}" if found.forced else None,
        PushTotals(len(found.sent), len(found.rewritten), len(found.lost)),
        lost,
        rewritten,
        sent,
        any(len(group) > LISTED for group in groups) or None,
    )


def _summary(target: Target, found: Comparison, dry_run: bool) -> str:
    if target.before == target.after:
        return f"{target.name} is already at {target.after[:7]}"
    verb = ("Force push" if found.forced else "Push") + ("" if dry_run else "ed")
    effects = [f"{count(len(found.lost), 'commit')} lost"] if found.lost else []
    effects += [f"{len(found.rewritten):,} rewritten"] if found.rewritten else []
    effects += [f"{len(found.sent):,} sent"] if found.sent or not effects else []
    move = f"{target.before[:7] if target.before else '(new)'} -> {target.after[:7]}"
    return f"{verb} {target.name} {move}: {', '.join(effects)}"

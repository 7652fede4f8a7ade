"""What a call, a turn or a session changed, committed or not, and without what others changed meanwhile."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from oxkit.errors import OxError, usage_error
from oxwatch.checkpoints import authorship, calls, diffs, lines, location
from oxwatch.checkpoints.calls import Span
from oxwatch.checkpoints.changes import PathChange, by_key, changes_by
from oxwatch.checkpoints.diffs import Difference, Texts
from oxwatch.checkpoints.entries import FILE, GIT, NAMED, REFS, STASH, shown
from oxwatch.checkpoints.records import Diff, LineRange, Overlap, Recorded, SessionSummary, Summaries
from oxwatch.checkpoints.refs import commits_in
from oxwatch.checkpoints.scanning import read_entry
from oxwatch.checkpoints.store import Store, reading
from oxwatch.checkpoints.worktree import run_git
from oxwatch.client.repository import Repository
from oxwatch.limits import PERSON
from oxwatch.session_ids import ids_matching

_LISTED_COMMITS = 100
_COUNTED_FILES = 2_000
_REMEMBERED_SESSIONS = 200
WHY_NONE = "it only read, did not run, was let through without one, or is past `keep` or `max_size`"

_Restored = Mapping[tuple[int, str], list[PathChange]]
"""For each worktree and path, the changes that reverts and rewinds made to it."""


def joined_changes(changes: Sequence[PathChange]) -> list[Difference]:
    """Join one path's consecutive changes into one difference wherever nobody else changed it in between."""
    joined: list[Difference] = []
    for change in changes:
        if joined and joined[-1].new == change.old:
            joined[-1] = joined[-1]._replace(new=change.new)
        else:
            joined.append(Difference(change.key, change.old, change.new))
    return joined


def _difference(texts: Texts, changes: Sequence[PathChange]) -> Difference:
    """Return the net effect of these changes to one file, without what others changed in between.

    If the two cannot be separated, the difference includes the others' edits and is marked as shared.
    """
    key, last = changes[0].key, changes[-1].new
    base = last
    for run in reversed(joined_changes(changes)):
        if (earlier := texts.take_back(key, run.old, run.new, base)) is None:
            return Difference(key, changes[0].old, last, True)
        base = earlier
    return Difference(key, base, last)


def _differences(texts: Texts, own: Collection[int], restored: _Restored | None = None) -> list[Difference]:
    """Return the net change to each path that these calls of one worktree are known to have made."""
    changes = (change for change in changes_by(texts.store, own) if change.is_by(own))
    return [
        _difference(texts, _with_restores(texts, each, restored or {})) for each in by_key(changes).values()
    ]


def _restores(store: Store) -> list[Span]:
    """Return the user's reverts and rewinds."""
    spans = calls.spans(store, "session IS NULL AND json_extract(facts, '$.agent') = ?", PERSON)
    return [span for span in spans if span.facts.label.startswith(("revert", "rewind"))]


def _restored_paths(store: Store, restores: Sequence[Span]) -> _Restored:
    """Group the changes that these reverts and rewinds made by worktree and path."""
    restored = defaultdict(list)
    for change in changes_by(store, {span.id for span in restores}):
        restored[change.tree, change.key].append(change)
    return restored


def _with_restores(texts: Texts, own: list[PathChange], restored: _Restored) -> list[PathChange]:
    """Add to some calls' changes of one file the later reverts and rewinds that took part of them back.

    A restore did so if it makes their diff smaller, and a rewind of that restore brings an earlier size back.
    """
    later = [change for change in restored.get((own[0].tree, own[0].key), ()) if change.id > own[0].id]
    if not later or own[0].key.startswith(GIT):
        return own

    def size(changes: list[PathChange]) -> int:
        if (difference := _difference(texts, changes)).old == difference.new:
            return 0
        file = diffs.describe_file(texts, difference, 0)
        return max(1, file.insertions + file.deletions)

    sizes = [size(own)]
    for restore in later:
        if (new := size(together := sorted([*own, restore]))) < sizes[-1] or new in sizes[:-1]:
            own = together
            sizes.append(new)
    return own


def _unsure(texts: Texts, own: Collection[int]) -> dict[Difference, str]:
    """Return what these calls may have changed, each with the reason for the doubt."""
    changes = (change for change in changes_by(texts.store, own) if not change.is_by(own))
    return {
        _difference(texts, found): authorship.reason_for(texts.store, found[-1], own)
        for key, found in by_key(changes).items()
        if not key.startswith(GIT)
    }


def by_tree(spans: Sequence[Span]) -> list[list[Span]]:
    """Group spans by their worktree, the calls' own first."""
    grouped: dict[int, list[Span]] = {}
    for span in sorted(spans, key=lambda span: span.facts.visiting):
        grouped.setdefault(span.tree, []).append(span)
    return list(grouped.values())


def _in_all_trees(
    texts: Texts, spans: Sequence[Span], restored: _Restored | None = None
) -> tuple[list[Difference], dict[Difference, str]]:
    """Return the calls' own differences and the unsure ones.

    A file of another worktree gets its whole path.
    """
    store, own, unsure = texts.store, list[Difference](), dict[Difference, str]()
    for number, group in enumerate(by_tree(spans)):
        ids, root = {span.id for span in group}, store.root_of(group[0].tree)

        def placed(each: Difference, prefix: str = f"{root}/" * bool(number)) -> Difference:
            """Give a file of another worktree its absolute path."""
            return each if each.key.startswith((GIT, "/")) else each._replace(key=prefix + each.key)

        own += map(placed, _differences(texts, ids, restored))
        unsure |= {placed(each): reason for each, reason in _unsure(texts, ids).items()}
    return own, unsure


def diff_of_spans(
    texts: Texts,
    spans: Sequence[Span],
    file_bytes: int = diffs.FILE_PATCH_BYTES,
    *,
    less_reverted: bool = False,
) -> tuple[list[Difference], Diff]:
    """Return the two states of each file that these calls changed, and their diff."""
    root = texts.store.root_of(by_tree(spans)[0][0].tree)
    restored = _restored_paths(texts.store, _restores(texts.store)) if less_reverted else None
    differences, unsure = _in_all_trees(texts, spans, restored)
    diff = diffs.describe(texts, root, files := diffs.of_files(differences), file_bytes=file_bytes)
    moved = [each for each in differences if each.key.startswith(REFS) and each.old != each.new]
    refs = [diffs.ref_move(each.key, each.old, each.new) for each in moved[: diffs.LISTED_FILES]]
    if all(span.after is None for span in spans):
        diff = replace(diff, missing="Its end has not been seen.")
    return files, replace(diff, refs=refs, unsure=diffs.describe_unsure(texts, root, unsure))


def of_call(repository: Repository, number: int, started: float | None = None) -> Diff:
    """Return the diff of what one call changed. If it has no checkpoint, the diff's `missing` says so."""
    with reading(repository) as store:
        if spans := calls.spans_of(store, number, started):
            return diff_of_spans(Texts(store), spans)[1]
    return Diff("", missing=f"It has no checkpoint: {WHY_NONE}.")


def whole_session_id(store: Store, part: str) -> str:
    """Return the id of the stored session that starts or ends with `part`. Raises unless there is one."""
    known: list[str] = [
        id for (id,) in store.sql("SELECT DISTINCT session FROM calls WHERE session NOT NULL")
    ]
    found = ids_matching(known, part)
    if not found:
        raise OxError("no-checkpoint", f"no checkpoint is of a session {part}", fix="see `oxwatch agents`")
    if len(found) > 1:
        raise usage_error(f"{len(found)} sessions match {part}", fix="give more of the id")
    return found[0]


def spans_of_session(
    store: Store, session: str, turn: int | None, worktree: str | None, earlier: Sequence[str] = ()
) -> list[Span]:
    """Return the spans of a session's calls in that worktree, or else in the one where it worked last.

    Those calls' spans in other worktrees are included.

    The calls of the `earlier` sessions count as its own.
    """
    spans = calls.spans(store, "session IN (SELECT value FROM json_each(?))", json.dumps([*earlier, session]))
    spans = [span for span in spans if turn in (None, span.facts.turn)]
    trees = [span.tree for span in spans if not span.facts.visiting]
    wanted = store.tree_at(os.path.realpath(worktree)) if worktree else 0
    chosen = wanted if wanted in trees or not trees else trees[-1]
    here = {span.facts.number for span in spans if span.tree == chosen and not span.facts.visiting}
    return [span for span in spans if span.tree == chosen or span.facts.number in here]


def has_called(repository: Repository, session: str | None) -> bool:
    """Whether the store has a checkpoint of any call of this session."""
    if not (session and location.has_store(repository)):
        return False
    with reading(repository) as store:
        return bool(store.number("SELECT count(*) FROM calls WHERE session = ?", session))


def taken_back(repository: Repository, sessions: Iterable[str]) -> dict[str, tuple[int, float]]:
    """Find the sessions whose changes were all reverted or rewound, each with that call and its time."""
    found = {}
    with reading(repository) as store:
        restores = _restores(store)
        for session in sessions if restores else ():
            own = calls.spans(store, "session = ?", session)
            later = [span for span in restores if any(s.tree == span.tree and s.id < span.id for s in own)]
            undone = [*_undone_files(Texts(store), own, _restored_paths(store, later))] if later else []
            if undone and all(undone):
                found[session] = later[-1].facts.number, later[-1].facts.started
    return found


def _undone_files(texts: Texts, own: Sequence[Span], restored: _Restored) -> Iterator[bool]:
    """For each file that `own` changed, tell whether its last restore left none of that change.

    Unlike an empty diff from `_with_restores`, this holds after a rewind that took others' edits back too.
    """
    for spans in by_tree(own):
        ids, tree = {span.id for span in spans}, spans[0].tree
        changed = by_key(change for change in changes_by(texts.store, ids) if change.is_by(ids))
        for key, old, new, _ in diffs.of_files(_difference(texts, changes) for changes in changed.values()):
            last = restored[tree, key][-1] if (tree, key) in restored else None
            is_later = last is not None and last.id > changed[key][-1].id
            yield bool(last and is_later and texts.take_back(key, old, new, last.new) == last.new)


def changed_lines(
    repository: Repository, session: str, turn: int | None, worktree: str, earlier: Sequence[str] = ()
) -> list[LineRange]:
    """Return the lines that the session wrote in this worktree and that are still there, as numbered now."""
    ranges: list[LineRange] = []
    with reading(repository) as store:
        texts, tree = Texts(store), store.tree_at(os.path.realpath(worktree))
        spans = spans_of_session(store, session, turn, worktree, earlier)
        own = {span.id for span in spans if span.tree == tree}
        for key, old, new, _ in diffs.of_files(_differences(texts, own))[: diffs.LISTED_FILES]:
            before, after = texts.text(key, old), texts.text(key, new)
            if key.startswith(NAMED) or new.kind != FILE or before is None or not after:
                continue
            # Passing the content through in place of a digest makes `today.value` the file's bytes.
            today, _ = read_entry(os.path.join(worktree, key), lambda content: content)
            written = lines.split(after)
            places = lines.unchanged_lines(written, lines.split(today.value if today.kind == FILE else b""))
            for hunk in lines.hunks(lines.split(before), written):
                for line in (places[n] + 1 for n in range(hunk.new_start, hunk.new_end) if n in places):
                    if ranges and (ranges[-1].path, ranges[-1].last) == (key, line - 1):
                        ranges[-1] = replace(ranges[-1], last=line)
                    else:
                        ranges.append(LineRange(key, line, line))
    return ranges


def recorded(store: Store, number: int, started: float) -> Recorded | None:
    """Return what the journal keeps of a call's changes. None if it has no checkpoint."""
    if not (spans := calls.spans_of(store, number, started)):
        return None
    differences, unsure = _in_all_trees(texts := Texts(store), spans)
    files = diffs.of_files(differences)
    diff = diffs.describe(texts, "", files, patches=False)
    commits = _new_commits(store, spans[0].tree, [each for each in differences if each.key.startswith(REFS)])
    own, doubtful = ([shown(each.key) for each in found] for found in (files, diffs.of_files(unsure)))
    return Recorded(own, doubtful, diff.insertions, diff.deletions, commits)


def overlapping_calls(store: Store, span: Span) -> set[tuple[int, float]]:
    """Return the number and start time of each ended call that also claims one of this span's changes."""
    query = (
        "SELECT number, started FROM claims AS own JOIN claims AS other USING (change)"
        " JOIN calls ON id = other.call WHERE own.call = ?1 AND other.call != ?1 AND after NOT NULL"
    )
    return set(store.sql(query, [span.id]))


def recorded_of(repository: Repository, number: int, started: float) -> Recorded | None:
    """Open the store and return the summary of a call's changes.

    None if there is none, or the store fails.
    """
    with suppress(OxError, OSError), reading(repository) as store:
        return recorded(store, number, started)
    return None


def _new_commits(store: Store, tree: int, moved: Sequence[Difference]) -> list[str]:
    """Return the commits that these moves of refs added to the repository's branches, newest first."""
    if not (tips := [id for each in moved if each.key != STASH for id in commits_in(each.new)]):
        return []
    before = store.files_below(tree, REFS.rstrip("/")) | {each.key: each.old for each in moved}
    known = [f"^{id}" for entry in before.values() for id in commits_in(entry)]
    asked = "\n".join([*tips, *known, ""]).encode()
    words = ("--git-dir=.", "rev-list", "--ignore-missing", f"--max-count={_LISTED_COMMITS}", "--stdin")
    try:
        return run_git(store.common, *words, input=asked).decode().split()
    except OxError:
        return []


class _Counted(NamedTuple):
    """One file's difference, with its counts of added and removed lines."""

    difference: Difference
    insertions: int = 0
    deletions: int = 0


class _Sum(NamedTuple):
    """The cached totals of a session's changes, valid while its `version` stays the same."""

    version: object
    summary: SessionSummary
    paths: set[str]
    counted: dict[tuple[int, ...], _Counted]
    """By the changes that each was made from."""


class Tally:
    """Counts the files and lines that sessions have changed, and caches the counts.

    For one thread at a time.
    """

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._sums: dict[str, _Sum] = {}

    def of(self, sessions: Sequence[str], landed: Mapping[str, float] | None = None) -> Summaries:
        """Return each session's totals, and the files that more than one of them changed.

        `landed` has when a session's work was last landed. What it changed before then is not counted.
        """
        with reading(self._repository) as store:
            restores = _restores(store)
            sums = {session: self._sum(store, [session], landed or {}, restores) for session in sessions}
        self._sums = dict(list((self._sums | sums).items())[-_REMEMBERED_SESSIONS:])
        changers = defaultdict(list)
        for session, each in sums.items():
            for path in each.paths:
                changers[path].append(session)
        overlaps = [Overlap(path, found) for path, found in sorted(changers.items()) if len(found) > 1]
        return Summaries([each.summary for each in sums.values()], overlaps[: diffs.LISTED_FILES])

    def together(self, sessions: Sequence[str], landed: Mapping[str, float]) -> SessionSummary:
        """Sum up several sessions as if they were one. `landed` is as for `of`."""
        with reading(self._repository) as store:
            found = self._sums[" ".join(sessions)] = self._sum(store, sessions, landed, _restores(store))
        return found.summary

    def _sum(
        self, store: Store, sessions: Sequence[str], landed: Mapping[str, float], restores: list[Span]
    ) -> _Sum:
        """Return the joint totals of these sessions, comparing again only the files that have changed."""
        theirs = "session IN (SELECT value FROM json_each(?1)) AND started >= ?2"
        values = json.dumps(sessions), max((landed.get(session, 0) for session in sessions), default=0)
        # A later call that overlapped one of these may take a change from it.
        query = (
            "SELECT count(*), total(after), total(started), (SELECT total(other.strength) FROM calls"
            f" JOIN claims AS own ON own.call = id JOIN claims AS other USING (change) WHERE {theirs})"
            f" FROM calls WHERE {theirs}"
        )
        version = store.sql(query, values).fetchone(), restores
        last = self._sums.get(" ".join(sessions))
        if last and last.version == version:
            return last
        own = {id for (id,) in store.sql(f"SELECT id FROM calls WHERE {theirs}", values)}
        texts, grouped = Texts(store), defaultdict(list)
        for change in changes_by(store, own):
            if change.is_by(own):
                grouped[change.tree, change.key].append(change)
        counted: dict[tuple[int, ...], _Counted] = {}
        restored = _restored_paths(store, restores) if restores else {}
        for its_own in grouped.values():
            changes = _with_restores(texts, its_own, restored)
            ids = tuple(change.id for change in changes)
            if last and ids in last.counted:
                counted[ids] = last.counted[ids]
            elif not changes[0].key.startswith(GIT):
                counted[ids] = _Counted(difference := _difference(texts, changes))
                if len(counted) <= _COUNTED_FILES:
                    file = diffs.describe_file(texts, difference, 0)
                    counted[ids] = _Counted(difference, file.insertions, file.deletions)
        files = set(diffs.of_files(each.difference for each in counted.values()))
        rows = [each for each in counted.values() if each.difference in files]
        insertions, deletions = sum(row.insertions for row in rows), sum(row.deletions for row in rows)
        paths = {shown(row.difference.key) for row in rows if not row.difference.shared}
        return _Sum(
            version, SessionSummary(" ".join(sessions), len(rows), insertions, deletions), paths, counted
        )

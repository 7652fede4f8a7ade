"""What a rewind or a revert is to do, checked so that no step destroys what no checkpoint has saved."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Literal

from oxkit.errors import OxError, usage_error
from oxkit.files import is_within
from oxkit.shapes import unescaped_path
from oxkit.text import count
from oxwatch.checkpoints import calls, diffs, staging
from oxwatch.checkpoints.calls import RemoteMove, Span
from oxwatch.checkpoints.capture import Capturer
from oxwatch.checkpoints.changes import PathChange
from oxwatch.checkpoints.databases import files_of_database, is_named_like_database
from oxwatch.checkpoints.diffs import LISTED_FILES, Difference, Texts, why_left_out
from oxwatch.checkpoints.entries import (
    ABSENT,
    FOLDER,
    GIT,
    HEAD,
    INDEX,
    NAMED,
    NOTHING,
    REBUILDABLE,
    REFS,
    REPOSITORY,
    TOO_BIG,
    TORN,
    Entry,
    folders_above,
    shown,
)
from oxwatch.checkpoints.open_files import OpenFiles
from oxwatch.checkpoints.records import Obstacle, Plan, PlannedFile, RefEffect, Target
from oxwatch.checkpoints.refs import branch_of, read_refs
from oxwatch.checkpoints.removed_worktrees import Removal
from oxwatch.checkpoints.store import Store
from oxwatch.session_ids import short_id

_NEW_FOLDER = Entry(FOLDER, 0o755)


class Steps:
    """The changes to files, refs and the index that a rewind or a revert will make in one worktree.

    `rewinding` or `reverting` fills it in, under the capturer's lock, and `plan` describes it. Each
    difference goes from the state at the latest checkpoint to the wanted one.
    """

    def __init__(self, store: Store, capturer: Capturer, target: Target, spans: Sequence[Span]) -> None:
        self.store, self.tree, self.target, self.spans = store, capturer.tree, target, spans
        self.worktree, self.objects = capturer.worktree(), capturer.objects
        self.texts = Texts(store)
        self.files: dict[str, Difference] = {}
        self.refs: dict[str, Difference] = {}
        self.staged: dict[str, staging.Stages] = {}
        self.pushes: list[RemoteMove] = []
        self.yours: set[str] = set()
        self.not_restored: dict[str, str] = {}
        self.conflicts: dict[str, str] = {}
        self.notes: list[str] = []
        self.reasons: dict[str, str] = {}
        self.left: dict[str, tuple[str, Difference]] = {}
        """The unsure changes that stay: each one's reason, and what taking it back would do."""
        self.unsure_taken: set[str] = set()
        self.removal: Removal | None = None
        """Set if the worktree was discarded, and comes back with its branch."""
        self.paths = self._keys(target.paths)
        self._only, self._skipped, self._also = (
            [each for key in self._keys(paths) for each in files_of_database(key)]
            for paths in (target.paths, target.skip, target.also)
        )

    def _keys(self, paths: Iterable[str]) -> list[str]:
        """Turn paths that the user gave into the store's keys."""
        root, keys = self.worktree.root, []
        for path in paths:
            if not path or "\0" in path:
                raise usage_error(f"{path!r} is not a path", fix="name a file or a folder")
            folder, name = os.path.split(os.path.normpath(unescaped_path(os.path.join(root, path))))
            # A folder that has become a link still means the folder.
            real = os.path.join(folder if is_within(folder, root) else os.path.realpath(folder), name)
            keys.append("" if real == root else real.removeprefix(f"{root}/"))
        return keys

    def concerns(self, key: str) -> bool:
        """Whether this path or ref is within what the user asked to take back."""
        if (
            key.startswith(REFS)
            and self.spans[0].facts.visiting
            and key not in (HEAD, branch_of(self.now(HEAD)))
        ):
            # All worktrees share the other refs, which go back with the call's own worktree.
            return False
        if key.startswith(GIT):
            return not self.paths and self.worktree.git_directory is not None
        return (not self.paths or _is_among(key, self._only)) and not _is_among(key, self._skipped)

    def is_also_taken(self, key: str) -> bool:
        """Whether the user named this unsure path, or a file in this folder, with `--also`."""
        if key.startswith(GIT):
            return shown(key) in self._also
        return _is_among(key, self._also) or any(is_within(path, shown(key)) for path in self._also)

    def now(self, key: str) -> Entry:
        """Return the key's entry at the latest checkpoint."""
        return self.store.entry(self.tree, key)

    def leave(self, key: str, reason: str) -> None:
        """Record that a path is not restored, and why. This does not stop the other steps."""
        self.not_restored[shown(key)] = reason

    def refuse(self, key: str, reason: str) -> None:
        """Record that something is in the way of a path.

        That stops a whole revert, while a rewind does the rest.
        """
        (self.conflicts if self.target.action == "revert" else self.not_restored)[shown(key)] = reason

    def put_file(self, key: str, wanted: Entry) -> None:
        """Add the step that gives a file its wanted state, or record why that is unsafe or impossible."""
        now = self.now(key)
        if wanted == now:
            return
        if wanted.left_out:
            if wanted.kind != REBUILDABLE or now == ABSENT:
                self.leave(key, f"no checkpoint holds it: {why_left_out(wanted)}")
        elif reason := why_left_out(now):
            if wanted != ABSENT:
                self.refuse(key, f"what is there now is in no checkpoint ({reason}); move it away first")
            elif now.kind != REBUILDABLE:
                self.leave(key, f"it stays, since no checkpoint holds it: {reason}")
        elif wanted.has_content and self.texts.is_pruned(wanted):
            self.leave(key, "that version was given up to keep the store within `max_size`")
        elif (
            wanted.kind == TORN
            and is_named_like_database(key)
            and self.now(files_of_database(key)[0]) != ABSENT
        ):
            self.leave(key, "the database was being written when it was copied, so the copy may be torn")
        else:
            self.files[key] = Difference(key, now, wanted)
            if wanted.kind == TORN:
                self.notes.append(f"{shown(key)} was being written when it was copied, so check it.")

    def keep_what_may_have_been_moved(self, changes: Sequence[PathChange]) -> None:
        """Drop the steps for files that appeared just as a folder too big to save vanished.

        They may have been moved out of that folder, and be all that is left of it.
        """
        gone = {c.checkpoint: c.key for c in changes if c.old.kind == TOO_BIG and self.now(c.key) == ABSENT}
        for change in changes:
            if change.checkpoint in gone and change.old == ABSENT and change.key in self.files:
                del self.files[change.key]
                self.leave(
                    gone[change.checkpoint],
                    "it was too big to save, so what may have been moved from it stays",
                )

    def put_ref(self, key: str, wanted: Entry) -> None:
        """Add the step that moves a ref, unless it is there already."""
        if wanted != (now := self.now(key)):
            self.refs[key] = Difference(key, now, wanted)

    def final_ref(self, key: str) -> Entry:
        """Return the ref's entry as it will be after the steps."""
        return self.refs[key].new if key in self.refs else self.now(key)

    def final_file(self, key: str) -> Entry:
        """Return the file's entry as it will be after the steps."""
        return self.files[key].new if key in self.files else self.now(key)

    def index(self, entry: Entry) -> dict[str, staging.Stages]:
        """Return what a saved version of git's index has staged for each path."""
        if entry.left_out:
            raise OxError(
                "git", f"no checkpoint holds it: {why_left_out(entry)}", fix="stage the files again"
            )
        if entry == ABSENT:
            return {}
        content = self.texts.content(INDEX, entry)
        return staging.read(self.worktree, content, self.store.scratch(), self.objects.environment())

    def settle(self) -> None:
        """Drop the file steps that cannot safely be taken now, and add the folders that the others need."""
        self._leave_open_files()
        self._leave_databases_whole()
        self._leave_nested_repositories()
        for key in sorted(self.files, reverse=True):
            _, now, wanted, _ = self.files[key]
            if now.kind == FOLDER and wanted.kind != FOLDER and not self._is_emptied(key):
                del self.files[key]
                if wanted != ABSENT:
                    self.refuse(key, "a folder is there now, with files that stay")
        for key in sorted(self.files):
            if self.files[key].new != ABSENT and not key.startswith((*NAMED, GIT)):
                self._make_way(key)

    def _leave_open_files(self) -> None:
        """Drop the steps for files that a program has open for writing, as it would lose its work."""
        keys = [key for key in self.files if not key.startswith(GIT)]
        writers = OpenFiles("/").writers() if keys else {}
        for key in keys:
            found = (writers.get(self.worktree.path_of(each)) for each in files_of_database(key))
            if process := next(filter(None, (writer and writer.describe() for writer in found)), None):
                del self.files[key]
                self.leave(files_of_database(key)[0], f"{process[0]} has it open")

    def _leave_databases_whole(self) -> None:
        """Drop the steps for all of a database's files if any one of them has to stay."""
        staying = {*self.not_restored, *self.conflicts, *map(shown, self.left)}
        for key in list(self.files):
            keys = files_of_database(key)
            is_database = is_named_like_database(key) or any(each in self.files for each in keys[1:])
            if is_database and not staying.isdisjoint(map(shown, keys)):
                del self.files[key]

    def _leave_nested_repositories(self) -> None:
        """Drop the steps that would remove a nested repository, since no checkpoint has its history."""
        removed = (
            key for key, now, wanted, _ in self.files.values() if now.kind == FOLDER and wanted == ABSENT
        )
        if clones := {key for key in removed if self.now(f"{key}/.git").kind == REPOSITORY}:
            self.files = {
                k: each for k, each in self.files.items() if clones.isdisjoint((k, *folders_above(k)))
            }
            for key in clones:
                self.not_restored.pop(shown(f"{key}/.git"), None)
                self.leave(key, "it stays, since no checkpoint holds its history: a repository of its own")

    def _is_emptied(self, folder: str) -> bool:
        """Whether the steps remove everything in this folder."""
        keys = (f"{folder}/{name}" for name in self.store.files_in(self.tree, folder))
        return all(self.final_file(key) == ABSENT for key in keys)

    def _make_way(self, key: str) -> None:
        """Add steps for the missing folders above a file, or drop its step if something is in the way."""
        missing = []
        for folder in folders_above(key):
            final = self.final_file(folder)
            if final.kind == FOLDER:
                break
            if final != ABSENT:
                del self.files[key]
                if folder not in self.not_restored:
                    self.refuse(
                        folder,
                        f"it is now {why_left_out(final) or 'no folder'}, so nothing goes back into it",
                    )
                return
            missing.append(folder)
        for folder in missing:
            self.files[folder] = Difference(folder, self.now(folder), _NEW_FOLDER)

    def settle_refs(self) -> None:
        """Drop the moves of refs that another worktree depends on."""
        elsewhere = read_refs(self.worktree).elsewhere if self.refs else set()
        for key in elsewhere & self.refs.keys():
            del self.refs[key]
            self.leave(key, "another worktree has it checked out")
        if HEAD in self.refs and branch_of(self.refs[HEAD].new) in elsewhere:
            self.leave(
                HEAD, f"another worktree has {shown(branch_of(self.refs.pop(HEAD).new) or '')} checked out"
            )

    @property
    def expect(self) -> str:
        """A digest of all the steps, by which a plan that has changed since its preview is noticed."""
        steps = (sorted(self.files.values()), sorted(self.refs.values()), sorted(self.staged.items()))
        return sha256(ascii((self.worktree.root, steps, self.pushes, self.removal)).encode()).hexdigest()

    def plan(self) -> Plan:
        """Describe the steps for the user, with counts and a diff."""
        files = diffs.of_files(self.files.values())
        planned = [
            PlannedFile(
                shown(key), _action(each), key in self.yours, self.reasons.get(key), key in self.unsure_taken
            )
            for each in files
            for key in [each.key]
        ]
        unsure = {difference: reason for reason, difference in self.left.values()}
        actions = [file.action for file in planned]
        refs = [
            diffs.ref_move(*each[:3], yours=each.key in self.yours) for each in sorted(self.refs.values())
        ]
        refs += [RefEffect(push.ref, push.before, push.after, push.remote) for push in self.pushes]
        refs += (
            [RefEffect(f"refs/heads/{self.removal.branch}", None, self.removal.tip)] if self.removal else []
        )
        return Plan(
            target=self.target,
            worktree=self.worktree.root,
            title=self._title(),
            since=self.spans[0].facts.started,
            expect=self.expect,
            restores=actions.count("restore"),
            reverts=actions.count("revert"),
            removes=actions.count("remove"),
            yours=sum(file.yours for file in planned),
            files=sorted(planned, key=lambda file: not file.yours)[:LISTED_FILES],
            folders=sum(
                FOLDER in (old.kind, new.kind)
                for key, old, new, _ in self.files.values()
                if not key.startswith(GIT)
            ),
            staged=len(self.staged),
            refs=refs,
            not_restored=_listed(self.not_restored),
            conflicts=_listed(self.conflicts),
            notes=[*self.notes[:20], *self._general_notes()],
            diff=replace(
                diffs.describe(self.texts, self.worktree.root, files),
                unsure=diffs.describe_unsure(self.texts, self.worktree.root, unsure),
            ),
            left=_listed({shown(key): reason for key, (reason, _) in self.left.items()}),
            empty=not (self.files or refs or self.staged),
            undoes_discard=self.removal is not None,
        )

    def _title(self) -> str:
        """Return the plan's heading, which says what is taken back, such as `revert calls 3, 4`."""
        target, first = self.target, self.spans[0].facts
        what = f"call {first.number}, `{first.label}` ({first.agent})"
        if target.session:
            turn = "" if target.turn is None else f"turn {target.turn} of "
            sessions = dict.fromkeys(short_id(span.facts.session) for span in self.spans)
            named = f"session{'s' * (len(sessions) > 1)} {', '.join(sessions)}"
            what = f"{turn}{first.agent}'s {named} ({count(len(self.spans), 'call')})"
        elif len(self.spans) > 1:
            what = f"calls {', '.join(str(span.facts.number) for span in self.spans)}"
        paths = ", ".join(path or "." for path in self.paths)
        if target.action == "rewind":
            return f"rewind {paths or f'worktree {os.path.basename(self.worktree.root)}'} to before {what}"
        return f"revert {what}" + (f" in {paths}" if paths else "")

    def _general_notes(self) -> Iterable[str]:
        """Yield the warnings that concern the whole plan, such as that a call may still be running."""
        if any(key.startswith(GIT) for key in self.files):
            yield "The state of an unfinished merge, rebase or cherry-pick goes back too."
        if self.removal:
            yield "The discarded worktree comes back, with its branch and its index."
        elif self.worktree.git_directory is None:
            yield "Git no longer has this worktree, so only its files come back."
        for span in calls.spans(self.store, "after IS NULL AND tree = ?", self.tree)[:5]:
            yield f"Call {span.facts.number} of {span.facts.agent} may still be running there."


def _is_among(key: str, paths: Sequence[str]) -> bool:
    """Whether the key is one of these paths, or is below one."""
    return any(is_within(shown(key), path) for path in paths)


def _action(file: Difference) -> Literal["restore", "revert", "remove"]:
    """Say whether a step restores a missing file, reverts its content, or removes it."""
    if file.old.kind in (NOTHING, FOLDER):
        return "restore"
    return "remove" if file.new.kind in (NOTHING, FOLDER) else "revert"


def _listed(reasons: dict[str, str]) -> list[Obstacle]:
    """Turn reasons by path into a sorted list of obstacles, cut short if it is very long."""
    listed = [Obstacle(path, reason) for path, reason in sorted(reasons.items())]
    more = [Obstacle("...", f"and {len(listed) - LISTED_FILES:,} more")] * (len(listed) > LISTED_FILES)
    return listed[:LISTED_FILES] + more

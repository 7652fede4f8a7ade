"""What a rewind or a revert is to do, checked so that no step touches what no checkpoint holds."""

import os
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Literal

from oxkit.errors import OxError, usage_error
from oxkit.text import count
from oxwatch.checkpoints import calls, diffs, staging
from oxwatch.checkpoints.calls import RemoteMove, Span
from oxwatch.checkpoints.capture import Capturer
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
    TORN,
    Entry,
    folders_above,
    is_within,
    shown,
)
from oxwatch.checkpoints.records import Obstacle, Plan, PlannedFile, RefEffect, Target
from oxwatch.checkpoints.refs import branch_of, read_refs
from oxwatch.checkpoints.store import Store

_NEW_FOLDER = Entry(FOLDER, 0o755)


class Steps:
    """Gathered under the capturer's lock, from its latest checkpoint. Each difference starts from now."""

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
        self.paths, self._skipped = (self._keys(paths) for paths in (target.paths, target.skip))

    def _keys(self, paths: Iterable[str]) -> list[str]:
        root, keys = self.worktree.root, []
        for path in paths:
            if not path or "\0" in path:
                raise usage_error(f"{path!r} is not a path", fix="name a file or a folder")
            folder, name = os.path.split(os.path.normpath(os.path.join(root, path)))
            # A folder that has become a link still means the folder.
            real = os.path.join(folder if is_within(folder, root) else os.path.realpath(folder), name)
            keys.append("" if real == root else real.removeprefix(f"{root}/"))
        return keys

    def concerns(self, key: str) -> bool:
        if key.startswith(GIT):
            return not self.paths and self.worktree.git_directory is not None
        named = not self.paths or any(is_within(shown(key), path) for path in self.paths)
        return named and not any(is_within(shown(key), path) for path in self._skipped)

    def now(self, key: str) -> Entry:
        return self.store.entry(self.tree, key)

    def leave(self, key: str, reason: str) -> None:
        self.not_restored[shown(key)] = reason

    def refuse(self, key: str, reason: str) -> None:
        """Something is in the way. A rewind does the rest, and a revert does all or nothing."""
        (self.conflicts if self.target.action == "revert" else self.not_restored)[shown(key)] = reason

    def put_file(self, key: str, wanted: Entry) -> None:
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
        elif not (key.startswith(NAMED) and FOLDER in (now.kind, wanted.kind)):
            self.files[key] = Difference(key, now, wanted)
            if wanted.kind == TORN:
                self.notes.append(f"{shown(key)} was being written when it was copied, so check it.")
        elif {now.kind, wanted.kind} - {FOLDER, NOTHING} or now == ABSENT:
            self.leave(key, "no checkpoint holds a folder there")

    def put_ref(self, key: str, wanted: Entry) -> None:
        if wanted != (now := self.now(key)):
            self.refs[key] = Difference(key, now, wanted)

    def final_ref(self, key: str) -> Entry:
        return self.refs[key].new if key in self.refs else self.now(key)

    def index(self, entry: Entry) -> dict[str, staging.Stages]:
        if entry.left_out:
            raise OxError(
                "git", f"no checkpoint holds it: {why_left_out(entry)}", fix="stage the files again"
            )
        if entry == ABSENT:
            return {}
        content = self.texts.content(INDEX, entry)
        return staging.read(self.worktree, content, self.store.scratch(), self.objects.environment())

    def settle(self) -> None:
        """Drops the steps that cannot be taken as things stand."""
        for key in sorted(self.files, reverse=True):
            _, now, wanted, _ = self.files[key]
            if now.kind == FOLDER and wanted.kind != FOLDER and not self._is_emptied(key):
                del self.files[key]
                if wanted != ABSENT:
                    self.refuse(key, "a folder is there now, with files that stay")
        for key in sorted(self.files):
            if self.files[key].new != ABSENT and not key.startswith((*NAMED, GIT)):
                self._make_way(key)
        if self.refs:
            self._settle_refs()

    def _is_emptied(self, folder: str) -> bool:
        keys = (f"{folder}/{name}" for name in self.store.files_in(self.tree, folder))
        return all(key in self.files and self.files[key].new == ABSENT for key in keys)

    def _make_way(self, key: str) -> None:
        missing = []
        for folder in folders_above(key):
            final = self.files[folder].new if folder in self.files else self.now(folder)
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

    def _settle_refs(self) -> None:
        elsewhere = read_refs(self.worktree).elsewhere
        for key in elsewhere & self.refs.keys():
            del self.refs[key]
            self.leave(key, "another worktree has it checked out")
        if HEAD in self.refs and branch_of(self.refs[HEAD].new) in elsewhere:
            self.leave(
                HEAD, f"another worktree has {shown(branch_of(self.refs.pop(HEAD).new) or '')} checked out"
            )

    @property
    def expect(self) -> str:
        steps = (sorted(self.files.values()), sorted(self.refs.values()), sorted(self.staged.items()))
        return sha256(ascii((self.worktree.root, steps, self.pushes)).encode()).hexdigest()

    def plan(self) -> Plan:
        files = diffs.of_files(self.files.values())
        planned = [PlannedFile(shown(each.key), _action(each), each.key in self.yours) for each in files]
        actions = [file.action for file in planned]
        refs = [
            diffs.ref_move(*each[:3], yours=each.key in self.yours) for each in sorted(self.refs.values())
        ]
        refs += [RefEffect(push.ref, push.before, push.after, push.remote) for push in self.pushes]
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
            diff=diffs.describe(self.texts, self.worktree.root, files),
            empty=not (self.files or refs or self.staged),
        )

    def _title(self) -> str:
        target, first = self.target, self.spans[0].facts
        what = f"call {first.number}, `{first.label}` ({first.agent})"
        if target.session:
            turn = "" if target.turn is None else f"turn {target.turn} of "
            what = f"{turn}{first.agent}'s session {target.session[-8:]} ({count(len(self.spans), 'call')})"
        elif len(self.spans) > 1:
            what = f"calls {', '.join(str(span.facts.number) for span in self.spans)}"
        paths = ", ".join(path or "." for path in self.paths)
        if target.action == "rewind":
            return f"rewind {paths or f'worktree {os.path.basename(self.worktree.root)}'} to before {what}"
        return f"revert {what}" + (f" in {paths}" if paths else "")

    def _general_notes(self) -> Iterable[str]:
        if any(key.startswith(GIT) for key in self.files):
            yield "The state of an unfinished merge, rebase or cherry-pick goes back too."
        if self.worktree.git_directory is None:
            yield "Git no longer has this worktree, so only its files come back."
        for span in calls.spans(self.store, "after IS NULL AND tree = ?", self.tree)[:5]:
            yield f"Call {span.facts.number} of {span.facts.agent} may still be running there."


def _action(file: Difference) -> Literal["restore", "revert", "remove"]:
    if file.old.kind in (NOTHING, FOLDER):
        return "restore"
    return "remove" if file.new.kind in (NOTHING, FOLDER) else "revert"


def _listed(reasons: dict[str, str]) -> list[Obstacle]:
    listed = [Obstacle(path, reason) for path, reason in sorted(reasons.items())]
    more = [Obstacle("...", f"and {len(listed) - LISTED_FILES:,} more")] * (len(listed) > LISTED_FILES)
    return listed[:LISTED_FILES] + more

"""Takes a worktree's checkpoints."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from hashlib import sha256

from oxkit.files import lock
from oxwatch.checkpoints import calls, contents
from oxwatch.checkpoints.calls import CallFacts, Span
from oxwatch.checkpoints.changes import ELSEWHERE
from oxwatch.checkpoints.entries import ABSENT, FOLDER, HEAD, INDEX, NAMED, REFS, folders_above
from oxwatch.checkpoints.objects import Objects
from oxwatch.checkpoints.refs import Refs, RefStamps, branch_of, read_refs
from oxwatch.checkpoints.scanning import UNSEEN, Scan, Sighting
from oxwatch.checkpoints.store import PRUNING_LOCK, Store, checksum, explained, folder_of
from oxwatch.checkpoints.watching import Watcher, watcher_for
from oxwatch.checkpoints.worktree import Worktree, find_worktree
from oxwatch.client.repository import Repository

_QUICK_SCAN_SECONDS = 1.5
_MUCH_BYTES = 150_000_000
_FILE_COST = 8_000
"""Opening a file takes as long as storing this many bytes."""


class Capturer:
    """Takes the checkpoints of one worktree, from one thread. Others may do so too, in any process."""

    def __init__(
        self, repository: Repository, root: str, *, watch: bool = False, now: Callable[[], float] = time.time
    ) -> None:
        self._repository, self.root, self._now = repository, os.path.realpath(root), now
        self._folder = folder_of(repository)
        self._watch = watch
        self._watcher = Watcher()
        self._store: Store | None = None
        self._locked = False
        self._trusted = False
        """The last checkpoint was complete, so the watcher and the stamps know all that has changed since."""
        self._ref_stamps = RefStamps()
        self.objects = Objects(os.fspath(repository.common), self._folder)
        self.tree = 0
        self._give_up = math.inf
        self._scan_seconds = 0.0
        self._rebuildable: set[str] = set()
        self.has_much_to_read = False
        """While a first checkpoint is under way that will take a good while yet."""
        self.limits: tuple[int, int] | None = None
        """The most that one checkpoint may read, and that the database may grow to."""

    def close(self) -> None:
        self._watcher.close()
        if self._store:
            self._store.close()
        self._watcher, self._store, self._trusted = Watcher(), None, False

    def abandon(self) -> None:
        """From any thread: a long checkpoint gives up, so that the process can exit."""
        self._give_up = time.monotonic() + 1

    @contextmanager
    def locked(self) -> Iterator[Store]:
        """Meanwhile nobody else takes a checkpoint of this worktree, and nothing is pruned."""
        with explained(self._folder), ExitStack() as held:
            if not (self._store and (self._locked or self._store.is_in_place())):
                self.close()
                self._store = Store(self._repository)
                if self._watch:
                    self._watcher = watcher_for(self.root, f"{self._folder}/markers")
            if not self._locked:
                name = sha256(self._store.name_of(self.root)).hexdigest()[:16]
                held.enter_context(lock(f"{self._folder}/{name}.lock"))
                held.enter_context(lock(f"{self._folder}/{PRUNING_LOCK}", shared=True))
                held.callback(setattr, self, "_locked", False)
                self._locked = True
            yield self._store

    def worktree(self) -> Worktree:
        return find_worktree(self.root, os.fspath(self._repository.common))

    def take(self, *, thorough: bool = False) -> None:
        """`thorough` looks at every file, whatever the watcher says."""
        with self.locked() as store, self._checkpoint(store, (), (), thorough):
            pass

    def before(self, call: CallFacts, *, thorough: bool = False) -> None:
        """It may be taken again, for a call that has waited since."""
        with self.locked() as store:
            if calls.span_of(store, call.number, call.started):
                self.forget(call.number, call.started)
            paths = self._resolve(call.named)
            # In a huge tree, the watcher's word is better than no checkpoint in time.
            thorough = thorough and self._scan_seconds < _QUICK_SCAN_SECONDS
            with self._checkpoint(store, paths, (), thorough) as (checkpoint, keys):
                calls.begin(store, self.tree, checkpoint, replace(call, named=keys))

    def begin(self, call: CallFacts) -> None:
        """Within `locked`, for a call that starts from the checkpoint just taken. It names keys."""
        with self.locked() as store, store.writing():
            checkpoint = store.number("SELECT checkpoint FROM trees WHERE id = ?", self.tree)
            calls.begin(store, self.tree, checkpoint, call)

    def after(self, number: int, started: float) -> Span | None:
        """None for a call that is not known here."""
        with self.locked() as store:
            span = calls.span_of(store, number, started)
            if span is None or span.after is not None:
                return span
            with self._checkpoint(store, (), span.facts.named, False) as (checkpoint, _):
                store.sql("UPDATE calls SET after = ? WHERE id = ?", [checkpoint, span.id])
            return replace(span, after=checkpoint)

    def forget(self, number: int, started: float) -> None:
        with self.locked() as store, store.writing():
            calls.forget(store, number, started)

    def _resolve(self, paths: Sequence[str]) -> list[str]:
        """Writing to a link changes its target, and replacing it changes the link, so both count."""
        found = set()
        for path in (os.path.join(self.root, path) for path in paths if "\0" not in path):
            folder, name = os.path.split(path)
            for real in (os.path.normpath(f"{os.path.realpath(folder)}/{name}"), os.path.realpath(path)):
                key = real.removeprefix(f"{self.root}/")
                private = f"{key}/".startswith((f"{self._repository.common}/", "/dev/", "/proc/", "/sys/"))
                if not (private or real == self.root or ".git" in key.split("/")):
                    found.add(key)
        return sorted(found)

    @contextmanager
    def _checkpoint(
        self, store: Store, paths: Sequence[str], keys: Sequence[str], thorough: bool
    ) -> Iterator[tuple[int, list[str]]]:
        """Gives its number and the keys of `paths`, within the transaction that records it."""
        worktree, tree = self.worktree(), store.tree_at(self.root)
        trusted, self._trusted = self._trusted and tree == self.tree and not thorough, False
        scan = Scan(store, tree, worktree, self._watcher)
        self._look(scan, trusted, {key for key in (*paths, *keys) if self._is_plain_file(store, key)})
        named = [self._key_of(store, scan, tree, path) for path in paths]
        others = store.named_files(tree) if thorough else ()
        scan.named({key for key in (*named, *keys, *others) if key.startswith(NAMED)})
        most, room = self.limits or (None, None)
        if most is not None and scan.unread_bytes > most:
            raise contents.NoRoom(scan.unread_bytes)
        writer = contents.Writer(store, room)
        writer.expected = scan.unread_bytes

        def keep(content: bytes) -> bytes:
            if time.monotonic() > self._give_up:
                raise InterruptedError("the supervisor is stopping")
            return writer.add(content)

        self.has_much_to_read = not tree and scan.unread_bytes + scan.unread_files * _FILE_COST > _MUCH_BYTES
        try:
            scan.read(keep)
        finally:
            self.has_much_to_read = False
        if not trusted:
            self._ref_stamps, self.objects = RefStamps(), Objects(worktree.common, self._folder)
        refs = self._see_refs(store, tree, worktree, scan.sightings)
        if refs or INDEX in scan.sightings:
            self.objects.link()
        with store.writing():
            writer.flush()
            yield self._record(store, tree, scan.sightings, refs), named
        self._trusted = True

    def _look(self, scan: Scan, trusted: bool, named: set[str]) -> None:
        changed = self._watcher.changed()
        # What git ignores and what it tracks decide which folders are left out.
        index_changed = scan.git_files()
        if not trusted or changed is None or any(key.endswith(".gitignore") for key in changed):
            started = time.thread_time()
            scan.everything()
            self._scan_seconds, self._rebuildable = time.thread_time() - started, set()
        elif index_changed:
            scan.only(changed | named | self._rebuildable)
            self._rebuildable = set()
        else:
            scan.only(changed | named)
        self._rebuildable |= scan.rebuildable

    def _is_plain_file(self, store: Store, key: str) -> bool:
        """A named file is looked at in any case, since no watcher sees a write through a hard link."""
        return not key.startswith(NAMED) and store.entry(self.tree, key).has_content

    def _key_of(self, store: Store, scan: Scan, tree: int, path: str) -> str:
        if path.startswith("/"):
            return path
        for folder in folders_above(path):
            entry = seen.new if (seen := scan.sightings.get(folder)) else store.entry(tree, folder)
            if entry.left_out:
                return f"./{path}"
            if entry.kind == FOLDER:
                break
        return path

    def _see_refs(
        self, store: Store, tree: int, worktree: Worktree, sightings: dict[str, Sighting]
    ) -> Refs | None:
        if not (worktree.git_directory and self._ref_stamps.have_changed(worktree)):
            return None
        refs, known = read_refs(worktree), store.files_below(tree, REFS.rstrip("/"))
        for key in known.keys() | refs.entries.keys():
            if (old := known.get(key, ABSENT)) != (new := refs.entries.get(key, ABSENT)):
                sightings[key] = Sighting(old, new)
        return refs

    def _record(self, store: Store, tree: int, sightings: dict[str, Sighting], refs: Refs | None) -> int:
        store.sql("UPDATE counter SET checkpoint = checkpoint + 1")
        checkpoint = store.number("SELECT checkpoint FROM counter")
        if tree:
            self._record_changes(store, tree, checkpoint, sightings, refs)
            store.sql(
                "UPDATE trees SET checkpoint = ?, seen = ? WHERE id = ?", [checkpoint, self._now(), tree]
            )
        else:
            store.sql(
                "INSERT INTO trees VALUES (NULL, ?, ?, ?)",
                [store.name_of(self.root), checkpoint, self._now()],
            )
        self.tree = tree or store.tree_at(self.root)
        gone = {key for key, seen in sightings.items() if seen.new == ABSENT and not key.startswith(NAMED)}
        store.drop_files(self.tree, gone)
        store.put_files(self.tree, ((key, s.new, s.stamp) for key, s in sightings.items() if key not in gone))
        store.sql(
            "UPDATE calls SET after = ? WHERE after IS NULL AND interrupted AND tree = ?", [checkpoint, tree]
        )
        return checkpoint

    def _record_changes(
        self, store: Store, tree: int, checkpoint: int, sightings: dict[str, Sighting], refs: Refs | None
    ) -> None:
        changed = {key: seen for key, seen in sightings.items() if seen.old not in (seen.new, UNSEEN)}
        running = calls.spans(store, "after IS NULL AND tree = ?", tree) if changed else []
        overlapping, own = list[Span](), set[str | None]()
        if refs and running:
            last = store.number("SELECT checkpoint FROM trees WHERE id = ?", tree)
            overlapping = calls.spans(store, "(after IS NULL OR after > ?) AND tree != ?", last, tree)
            own = {HEAD, branch_of(refs.entries[HEAD]), branch_of(store.entry(tree, HEAD))}
        for key, seen in sorted(changed.items()):
            authors = calls.authors_of(key, running)
            # Branches and the stash are common to all worktrees.
            if refs and authors and key.startswith(REFS) and not any(span.names(key) for span in running):
                if key in refs.elsewhere:
                    authors = []
                elif key not in own and calls.authors_of(key, overlapping):
                    authors.append(ELSEWHERE)
            row = (os.fsencode(key), seen.old.pack(), seen.new.pack())
            query = "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?)"
            change = store.sql(query, (tree, checkpoint, *row, checksum(*row))).lastrowid
            store.sql_for_each("INSERT INTO authors VALUES (?, ?)", [(change, call) for call in authors])

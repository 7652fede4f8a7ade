"""Says who wrote each line of one file."""

import os
import stat
import time
from contextlib import closing, suppress

from oxkit.errors import OxError
from oxkit.shapes import unescaped_path
from oxwatch import limits
from oxwatch.checkpoints import contents, coverage, location, store
from oxwatch.checkpoints.capture import Capturer
from oxwatch.checkpoints.records import Diff, FileDiff
from oxwatch.checkpoints.scanning import read_entry
from oxwatch.checkpoints.settings import CheckpointSettings
from oxwatch.client.repository import Repository
from oxwatch.supervisor.blame import commits
from oxwatch.supervisor.blame.fingerprints import MOST_BYTES, MOST_LINES, is_text, lines_of
from oxwatch.supervisor.blame.following import following
from oxwatch.supervisor.blame.ledger import CARRIED, Kind, Writing
from oxwatch.supervisor.blame.records import Blame, BlamedLine
from oxwatch.supervisor.journal import history
from oxwatch.supervisor.masking import mask
from oxwatch.supervisor.masking.diffs import with_masked_diffs


def blame(repository: Repository, settings: CheckpointSettings, worktree: str, path: str) -> Blame:
    """Return who wrote each line of a file. `path` is absolute, or from the worktree's root."""
    roots = [str(each) for each in repository.worktrees()]
    root, key = _locate(roots, unescaped_path(os.path.join(worktree, path)))
    content = _read(root, key)
    # This learns the secrets that are masked in the tasks too.
    text = _masked_lines(repository, key, content)
    writings: list[Writing | None] = [None] * len(text)
    if location.has_store(repository):
        if settings.enabled:
            _see_latest_saves(repository, settings, roots, key)
        writings = _writings(repository, root, key, content)
    calls = history.calls_with_tasks(
        repository.journal, {each.call for each in writings if each and each.call}
    )
    authors: dict[Writing | None, tuple[str | None, str | None, int | None, str | None]] = {}
    for each in set(writings):
        authors[each] = None, None, None, None
        if each and each.kind == Kind.PERSON:
            authors[each] = limits.PERSON, None, None, None
        elif each and each.kind == Kind.CALL and (call := calls.get((each.call or 0, each.started or 0))):
            authors[each] = call.agent, call.session, each.call, call.task and mask(call.task)
    lines = [BlamedLine(line, *authors[each]) for line, each in enumerate(writings, 1)]
    return Blame(key, lines, text)


def _masked_lines(repository: Repository, key: str, content: bytes) -> list[str]:
    """Mask the file as a diff of it would be, which keeps every line in its place."""
    lines = [line.decode(errors="replace") for line in lines_of(content)[1:-1]]
    patch = "".join([f"@@ -0,0 +1,{len(lines)} @@\n", *(f"+{line}\n" for line in lines)])
    (file,) = with_masked_diffs(
        repository, Diff(repository.root, [FileDiff(key, "added", patch=patch)])
    ).files
    return [line[1:] for line in file.patch.split("\n")[1:-1]]


def _writings(repository: Repository, root: str, key: str, content: bytes) -> list[Writing | None]:
    """Bring the ledger up to date, and return the origin of each line. None for a teammate's."""
    with following(repository) as follower:
        follower.catch_up(time.time())
        emails = follower.emails
        follower.ledger.save()
        follower.catch_up(None, save=False)
        ids = follower.text_of(root, key, content).ids[1:-1]
        writings = [follower.ledger.writing(id) for id in ids]
    # A line that was recognised by its text is not ours if it came in a teammate's commit.
    carried = {n for n, id in enumerate(ids, 1) if id & CARRIED and writings[n - 1].kind >= Kind.PERSON}
    authors = commits.authors_by_line(root, key) if carried else {}
    foreign = {line for line in carried if line in authors and authors[line] not in emails}
    return [None if line in foreign else writing for line, writing in enumerate(writings, 1)]


def _see_latest_saves(
    repository: Repository, settings: CheckpointSettings, roots: list[str], key: str
) -> None:
    """Take a checkpoint of each worktree in which the file has changed since its last one."""
    with store.reading(repository) as opened:
        seen = {root: opened.entry(tree, key) for root in roots if (tree := opened.tree_at(root))}
    for root, entry in seen.items():
        # Without the checkpoint, the new lines are unknown.
        with suppress(OxError, OSError):
            if read_entry(os.path.join(root, key), contents.digest_of)[0].value != entry.value:
                with closing(Capturer(repository, root)) as capturer:
                    capturer.limits = settings.max_size, settings.max_size
                    capturer.take()


def _locate(roots: list[str], path: str) -> tuple[str, str]:
    """Return the worktree that holds the file, and the file's path in it. A link means its target."""
    real = "" if "\0" in path else os.path.realpath(path)
    root = max((each for each in roots if f"{real}/".startswith(f"{each}/")), key=len, default=None)
    if root is None or ".git" in os.path.relpath(real, root).split("/"):
        raise _refusal(path, "is outside this repository's worktrees", "name a file of this repository")
    return root, os.path.relpath(real, root)


def _read(root: str, key: str) -> bytes:
    """Read a file for blame. Raises if it is missing, binary, too big or ignored by git."""
    path = os.path.join(root, key)
    try:
        if not stat.S_ISREG(mode := os.stat(path).st_mode):
            raise _refusal(
                key, "is a folder" if stat.S_ISDIR(mode) else "is no regular file", "name one file"
            )
        with open(path, "rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as failure:
        raise _refusal(key, f"cannot be read: {failure.strerror}", "name a file that exists now") from None
    if b"\0" in content:
        raise _refusal(key, "is binary", "`oxwatch calls --json` lists the files that each call changed")
    if not is_text(content):
        limit = f"is over {MOST_BYTES // 2**20} MiB or {MOST_LINES:,} lines"
        raise _refusal(key, limit, "use `git blame` for this file")
    if coverage.ignored(root, [key]):
        raise _refusal(
            key, "is ignored by git, so its lines are not followed", "name a file that git can track"
        )
    return content


def _refusal(path: str, problem: str, fix: str) -> OxError:
    return OxError("no-blame", f"{path:.300} {problem}", fix=fix)

"""Plans a rewind or a revert, and applies one that is still as it was planned."""

import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from oxkit.errors import OxError, explain, usage_error
from oxwatch.checkpoints import calls, refs, remotes, reverting, rewinding, staging, store, work
from oxwatch.checkpoints.calls import CallFacts, Span
from oxwatch.checkpoints.capture import Capturer
from oxwatch.checkpoints.entries import INDEX, shown
from oxwatch.checkpoints.placing import Placing
from oxwatch.checkpoints.records import Obstacle, Plan, Target
from oxwatch.checkpoints.steps import Steps
from oxwatch.checkpoints.store import Store
from oxwatch.client.repository import Repository

Starts = Mapping[int, float]
"""When the journal says that each call began. A call that it lacks is the store's latest of that number."""

_LOCK_SECONDS = 2


def plan(repository: Repository, target: Target, starts: Starts, env: Mapping[str, str]) -> Plan:
    """It takes a checkpoint, and changes nothing else. `env` is for reaching a remote."""
    with _gathered(repository, target, starts, env) as (_, steps):
        return steps.plan()


def apply(
    repository: Repository,
    target: Target,
    starts: Starts,
    env: Mapping[str, str],
    expect: str,
    call: CallFacts,
) -> Plan:
    """As `call`, with a checkpoint before and after it."""
    with _gathered(repository, target, starts, env) as (capturer, steps):
        planned = steps.plan()
        check(planned, expect)
        if planned.empty:
            return planned
        with tempfile.TemporaryDirectory(dir=steps.store.scratch()) as drafts:
            placing = Placing(steps, drafts)
            _prepare_git(steps)
            named = [*steps.files, *steps.refs, *[INDEX] * bool(steps.staged)]
            capturer.begin(
                replace(
                    call,
                    label=planned.title.partition(", `")[0],
                    named=named,
                    exact=True,
                    pushes=steps.pushes,
                )
            )
            try:
                steps.store.flush_to_disk()
                _take(steps, placing, env)
            except (OxError, OSError) as failure:
                error = explain(failure)
                fix = f"{error.fix}. Nothing is lost: run it again, or `oxwatch rewind {call.number}`"
                raise OxError(
                    error.kind, f"the {target.action} stopped: {error.message}", fix=fix, code=error.code
                ) from None
            finally:
                _end(capturer, steps.store, call)
        failed = [Obstacle(shown(key), reason) for key, reason in sorted(placing.failures.items())]
        done = replace(planned, call=call.number, not_restored=[*failed, *planned.not_restored])
        if failed:
            message = f"the {target.action} is done but for {_named(failed)}"
            raise OxError("incomplete", message, fix="mend that, and run it again", data=done)
        return done


def _end(capturer: Capturer, opened: Store, call: CallFacts) -> None:
    """The files are back, even if the disk now has no room to record that."""
    try:
        capturer.after(call.number, call.started)
    except (OxError, OSError):
        with suppress(OxError), store.explained(opened.folder):
            calls.interrupt(opened, call.number, call.started)


def worktree_of(repository: Repository, target: Target, starts: Starts) -> str:
    with store.reading(repository) as opened:
        return opened.root_of(_spans(opened, target, starts)[0].tree)


def check(planned: Plan, expect: str | None) -> None:
    """Raises unless it may be applied."""
    if planned.conflicts:
        fix = "revert the later calls too, leave a file out with --skip PATH, or rewind"
        raise OxError(
            "conflict", f"nothing was changed, because of {_named(planned.conflicts)}", fix=fix, data=planned
        )
    if expect not in (None, planned.expect):
        message = "the worktree has changed since the preview, so nothing was done"
        raise OxError("stale", message, fix="look at the preview again")


def _named(obstacles: list[Obstacle]) -> str:
    more = f", and {len(obstacles) - 3:,} more" if len(obstacles) > 3 else ""
    return ", ".join(f"{each.path} ({each.reason})" for each in obstacles[:3]) + more


@contextmanager
def _gathered(
    repository: Repository, target: Target, starts: Starts, env: Mapping[str, str]
) -> Iterator[tuple[Capturer, Steps]]:
    root = worktree_of(repository, target, starts)
    # With no limits: a store that is full must not keep anyone from their files, nor prune what they want.
    with closing(Capturer(repository, root)) as capturer, capturer.locked() as opened:
        capturer.take(thorough=True)
        spans = _spans(opened, target := replace(target, worktree=root), starts)
        target = replace(target, session=target.session and spans[0].facts.session)
        steps = Steps(opened, capturer, target, spans)
        if target.action == "rewind":
            rewinding.gather(steps)
        else:
            reverting.gather(steps, env)
        if target.session:
            steps.notes += _notes_on_session(opened, target, steps)
        yield capturer, steps


def _spans(opened: Store, target: Target, starts: Starts) -> list[Span]:
    if bool(target.calls) == bool(target.session) or (target.action == "rewind" and len(target.calls) != 1):
        fix = "give `rewind` one call, and `revert` either calls or --session ID"
        raise usage_error(f"it is not clear what to {target.action}", fix=fix)
    if target.session:
        found = work.spans_of_session(opened, _whole(opened, target.session), target.turn, target.worktree)
        if covered := [span for span in found if span.covered]:
            return covered
        message = f"no call of session {target.session} has a checkpoint"
        raise OxError("no-checkpoint", message, fix="see `oxwatch agents` for the sessions")
    spans = []
    for number in sorted(set(target.calls)):
        span = calls.span_of(opened, number, starts.get(number))
        if span is None or not span.covered:
            later = opened.number("SELECT min(number) FROM calls WHERE number > ? AND covered", number)
            fix = (
                f"the next call that has one is {later}"
                if later
                else "see `oxwatch calls` for an earlier one"
            )
            raise OxError("no-checkpoint", f"call {number} has no checkpoint: {work.WHY_NONE}", fix=fix)
        spans.append(span)
    if len({span.tree for span in spans}) > 1:
        raise usage_error("those calls are in different worktrees", fix="revert each worktree's calls apart")
    return spans


def _whole(opened: Store, part: str) -> str:
    """A session's id, from either of its ends."""
    known: list[str] = [
        id for (id,) in opened.sql("SELECT DISTINCT session FROM calls WHERE session NOT NULL")
    ]
    found = [part] if part in known else [id for id in known if id.startswith(part) or id.endswith(part)]
    if not found:
        raise OxError("no-checkpoint", f"no checkpoint is of a session {part}", fix="see `oxwatch agents`")
    if len(found) > 1:
        raise usage_error(f"{len(found)} sessions match {part}", fix="give more of the id")
    return found[0]


def _notes_on_session(opened: Store, target: Target, steps: Steps) -> Iterator[str]:
    for (tree,) in opened.sql(
        "SELECT DISTINCT tree FROM calls WHERE session = ?", [target.session]
    ).fetchall():
        if tree != steps.tree:
            yield f"The session also worked in {opened.root_of(tree)}: run the revert there too."
    if opened.number("SELECT count(*) FROM calls WHERE session = ? AND NOT covered", target.session):
        yield "Some of its calls got no checkpoint in time, and what they changed stays."


def _prepare_git(steps: Steps) -> None:
    """Whatever can fail does so here, before anything has changed."""
    commits = {id for each in steps.refs.values() for id in refs.commits_in(each.new)}
    commits |= {push.after for push in steps.pushes if push.after}
    if commits or steps.staged:
        steps.objects.give_back(commits, staging.blobs(steps.staged))
    lock, deadline = steps.worktree.path_of(f"{INDEX}.lock"), time.monotonic() + _LOCK_SECONDS
    while steps.staged and os.path.exists(lock):
        if time.monotonic() > deadline:
            fix = f"wait for the git command that is running, or if there is none delete {lock}"
            raise OxError("locked", "git has the index locked, so nothing was done", fix=fix)
        time.sleep(0.05)


def _take(steps: Steps, placing: Placing, env: Mapping[str, str]) -> None:
    # Someone else can refuse these, so they go first.
    for push in steps.pushes:
        remotes.send(steps.worktree, push, env)
    refs.move(
        steps.worktree,
        {key: (old, new) for key, old, new, _ in steps.refs.values()},
        f"oxwatch {steps.target.action}",
    )
    placing.place()
    if steps.staged:
        staging.write(steps.worktree, steps.staged)

"""Whatever mix of oxy, plain git, edits and undo is run, no content is lost."""

import itertools
import shutil
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from oxkit import OxError
from tests.support.workspace import Workspace

NAMES = st.sampled_from(["a", "b", "dir/c", "ignored"])
# What a command may answer in a healthy repository. Any other error fails the test.
REFUSALS = {
    *("nothing-to-commit", "nothing-to-undo", "not-found", "immutable", "irreversible", "moved", "diverged"),
    *("would-overwrite", "not-fast-forward", "stale", "in-progress", "conflict"),
}


class Session(RuleBasedStateMachine):
    """Each edit writes a line that is never written again, so that it can be traced."""

    def __init__(self, template, folder, succeeded):
        super().__init__()
        shutil.copytree(template, folder)
        self.work, self.mate = Workspace(folder / "clone"), Workspace(folder / "mate")
        for clone in (self.work, self.mate):
            clone.git("remote", "set-url", "origin", folder / "remote.git")
        self.lines = (f"line {number}\n" for number in itertools.count())
        self.succeeded = succeeded

    def oxy(self, command, **arguments):
        """Runs it, and checks what it did to files, the index and history."""
        work = self.work
        before = work.snapshot()
        tips = {work.id(), *work.remote.git("for-each-ref", "--format=%(objectname)", "refs/heads").split()}
        uncommitted = self.uncommitted()
        try:
            result = work.oxy(command, **arguments)
        except OxError as error:
            assert error.kind in REFUSALS, str(error)
            assert work.snapshot() == before
            return None
        kind = f"undo {result.operation.kind}" if command == "undo" else command
        self.succeeded.add(kind)
        if kind.endswith("pull"):
            assert self.uncommitted() >= uncommitted
        else:
            assert work.snapshot()[2] == before[2]
        if kind not in ("commit", "amend", "pull", "undo pull"):
            assert work.snapshot()[1] == before[1]
        if kind == "undo commit":
            assert (
                [work.id()]
                == [result.refs[0].after]
                == work.oxy("show", change=result.refs[0].before).parents[:1]
            )
        kept = {*work.git("rev-list", "--all").split(), *work.remote.git("rev-list", "--branches").split()}
        assert tips <= kept
        return result

    def uncommitted(self):
        """The lines in the files and the index that `@` does not have, ignored files included."""
        files = {
            line for content in self.work.snapshot()[2].values() for line in content.decode().splitlines()
        }
        staged = self.work.git("grep", "-h", "--cached", "^line", check=False).splitlines()
        committed = self.work.git("grep", "-h", "^line", "HEAD", check=False).splitlines()
        return {line for line in (*files, *staged) if line.startswith("line")} - set(committed)

    @initialize(name=st.sampled_from(["a", "dir/c"]), pull=st.booleans())
    def begin_with_something_to_undo(self, name, pull):
        if pull:
            self.teammate_pushes_and_we_pull(name, undo=False)
        else:
            self.record(name, "commit", everything=False, undo=False)

    @rule(name=NAMES, stage=st.booleans())
    def edit(self, name, stage):
        self.work.write(name, next(self.lines))
        if stage:
            self.work.git("add", name, check=False)
            self.work.write(name, self.work.read(name) + next(self.lines))

    @rule(
        name=NAMES,
        command=st.sampled_from(["commit", "commit", "amend"]),
        everything=st.booleans(),
        undo=st.booleans(),
    )
    def record(self, name, command, everything, undo):
        self.edit(name, stage=False)
        selection = {"all": True} if everything else {"paths": [name]}
        if made := self.oxy(command, message=next(self.lines), **selection):
            assert made.seal.status == "good"
            if name != "ignored":
                assert self.work.git("show", f"HEAD:{name}") == self.work.read(name).strip()
            if undo:
                assert self.oxy("undo")

    @rule(change=st.sampled_from(["@", "@", "HEAD~1"]))
    def describe(self, change):
        self.oxy("describe", change=change, message=next(self.lines))

    @rule(times=st.integers(1, 3))
    def undo(self, times):
        for _ in range(times):
            self.oxy("undo")

    @rule(name=NAMES, undo=st.booleans())
    def teammate_pushes_and_we_pull(self, name, undo):
        self.mate.git("fetch", "-q")
        self.mate.git("reset", "-q", "--hard", "origin/main")
        self.mate.write(name, next(self.lines))
        self.mate.git("add", "--force", name)
        self.mate.git("commit", "-qm", "Theirs")
        self.mate.git("push", "-q")
        if self.oxy("pull") and undo:
            self.oxy("undo")

    @rule(force=st.booleans())
    def push(self, force):
        with suppress(OxError):
            expect = self.work.oxy("push", force=force, dry_run=True).expect
            assert self.oxy("push", force=force, expect=expect)

    @rule(
        step=st.sampled_from(
            [
                "commit -qam Plain",
                "commit -q --amend -m Plain",
                "merge -q --no-edit origin/main",
                "stash -q",
                "switch -qC side",
                "switch -q main",
                "gc -q --prune=now",
            ]
        )
    )
    def plain_git(self, step):
        self.work.git(*step.split(), check=False)

    def teardown(self):
        self.work.git("fsck", "--no-dangling")
        self.work.oxy("tlog verify")


def test_no_content_is_ever_lost(work, tmp_path, tmp_path_factory):
    work.plain_commit(".gitignore", "ignored\n")
    work.git("push", "-q")
    work.teammate().path.rename(tmp_path / "mate")
    succeeded = set()
    run_state_machine_as_test(
        lambda: Session(tmp_path, tmp_path_factory.mktemp("session") / "copy", succeeded),
        settings=settings(max_examples=12, stateful_step_count=15),
    )
    # The run means little unless commands got past their refusals.
    assert succeeded >= {"commit", "push", "pull", "undo commit", "undo pull"}

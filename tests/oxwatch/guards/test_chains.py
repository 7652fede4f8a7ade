"""Lines whose preview would be out of date: which run, which need a checkpoint, and which are denied."""

from oxwatch.checkpoints.coverage import FILE_BYTES
from oxwatch.guards.line import examine
from oxwatch.shell.objection import Objection
from tests.support.programs import commit_file, git


def outcomes(lines, cwd):
    def outcome(line):
        try:
            return "held" if examine(line, str(cwd), None) else "runs"
        except Objection as objection:
            return "covered" if objection.covered else "denied"

    return {line: outcome(line) for line in lines}


def test_in_a_clean_clone_only_the_remote_is_at_stake(clone):
    expected = {
        "git fetch origin && git reset --hard origin/work": "runs",
        "git reset --hard && git clean -fd": "runs",
        "git branch --merged | xargs git branch -D": "runs",
        "git clone x ../y && cd ../y && git reset --hard v1": "runs",
        "git worktree add ../y && cd ../y && git branch -D main": "denied",
        "git worktree add ../y && make -C ../y; git worktree remove -f ../y": "runs",
        "cd $(mktemp -d) && git init && git commit -m x && git branch -D x": "runs",
        "mv ../notes . && git clean -fd": "denied",
        "git commit --amend -m x && git push -f": "denied",
    }
    assert outcomes(expected, clone) == expected


def test_a_checkpoint_covers_a_doubt_but_no_loss_that_is_certain(busy):
    git(busy, "branch", "feature")
    commit_file(busy, "more", "more")
    expected = {
        "git stash && git reset --hard": "covered",
        "git commit -am x && git checkout -- .": "covered",
        "git merge feature && git branch -D feature": "covered",
        "git diff --name-only | xargs git restore": "covered",
        "git fetch && git reset --hard origin/main": "denied",
        "git fetch && git reset --hard origin/new": "denied",
        "git reset --hard $SHA": "denied",
        "git stash && git stash drop": "denied",
        "git checkout . && git clean -fd": "denied",
        "git stash && git reset --hard; git push -f": "denied",
        "git stash && git reset --hard; oxwatch approve 1": "denied",
        "git stash && git reset --hard; gh repo delete": "denied",
        "git stash && git -c core.worktree=.. reset --hard": "denied",
    }
    assert outcomes(expected, busy) == expected


def test_a_doubt_about_what_no_checkpoint_holds_is_denied(busy, tmp_path):
    git(busy, "worktree", "add", "-q", tmp_path / "side")
    (tmp_path / "side/README.md").write_text("edited")
    with (busy / "huge.bin").open("wb") as huge:
        huge.truncate(FILE_BYTES + 1)
    lines = ["git stash && git clean -f", "cd ../side && git stash && git reset --hard"]
    assert set(outcomes(lines, busy).values()) == {"denied"}

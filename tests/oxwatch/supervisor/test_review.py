"""Reviewing through the control API: the scopes, comments that follow their lines, and sending them."""

import asyncio
import sys
import time

import httpx
import pytest

from oxkit import OxError
from oxkit.shapes import to_json
from oxwatch import limits
from oxwatch.checkpoints.records import Target
from oxwatch.control.api import ControlApi
from oxwatch.control.client import _parse_response
from oxwatch.control.review_client import Reviews
from oxwatch.supervisor import restores
from oxwatch.supervisor.blame.report import blame
from oxwatch.supervisor.records import BrokenTest, SurvivorSummary, TurnCheck, WeakenedTest
from oxwatch.supervisor.review.anchors import follow, hash_lines
from oxwatch.supervisor.review.records import Comment, NotesEdit, ReviewQuery
from oxwatch.tui.editor import editor_command
from tests.support.gateway import until
from tests.support.programs import git
from tests.support.sessions import Hooked


@pytest.fixture
async def reviews(gate):
    transport = httpx.ASGITransport(ControlApi(gate).app)
    async with httpx.AsyncClient(transport=transport, base_url="http://oxwatch/v1/") as client:

        async def post(path, body):
            return _parse_response(await client.post(path, json=to_json(body)))

        yield Reviews(post)


async def prompted(gate, id, task, worktree=None):
    gate.clock.advance(10)
    session = Hooked(gate, id, worktree=worktree)
    await session.send("prompt", text=task)
    return session


def changed(review):
    return {
        file.path: [row for row in file.patch.splitlines() if row[0] in "+-"] or file.note
        for file in review.diff.files
    }


@pytest.mark.parametrize(
    ("after", "place"),
    [
        (b"new\na\n\nb\n\nc\n", (4, True)),
        (b"\xef\xbb\xbfa\r\n\r\n    b\r\n\r\nc", (3, True)),
        (b"a\n\nc\nd\ne\nb\n", (6, True)),
        (b"new\na\n\nB\n\nc\n", (4, False)),
        (b"", (1, False)),
    ],
)
def test_a_line_is_followed_through_edits_moves_and_new_endings_but_not_guessed(after, place):
    assert follow(3, hash_lines(b"a\n\nb\n\nc\n"), hash_lines(after)) == place


async def test_each_scope_shows_its_own_part_of_successive_sessions(gate, reviews, repo):
    start = {"mine": "1\n", "gone": "x\n", "dos": "a\r\n", "same": "s\n", ".gitattributes": "dos eol=crlf\n"}
    for name, text in start.items():
        (repo / name).write_bytes(text.encode())
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Start")
    git(repo, "worktree", "add", "-qb", "retry", tree := repo.with_name("my retry"))
    git(repo, "commit", "-qm", "Not on the branch", "--allow-empty")
    gate.clock.wall = time.time()
    first = await prompted(gate, "one", "Begin", tree)
    await first.write("é a.py", "first\n")
    await first.shell("git rm -q gone && git add -A && git commit -qm First")
    await first.send("end")
    beside = await prompted(gate, "elsewhere", "Other work")
    second = await prompted(gate, "two", "Go on", tree)
    await second.write("é a.py", "first\nsecond\n")
    looked = await reviews.read(ReviewQuery("two"))
    await reviews.notes(NotesEdit("claude", looked.diff.worktree, look=looked.look))
    await second.write(".env", "DB_PASS=hush-1-old\n")
    (tree / "mine").write_text("2\n")
    (tree / "dos").write_bytes(b"a\r\nb\r\n")
    (tree / "same").touch()
    (tree / "picture").write_bytes(b"\0")
    (tree / "dump").write_text("row\n" * 1_100_000)

    turn, session, branch, new = [
        await reviews.read(ReviewQuery("two", scope)) for scope in ("turn", "session", "branch", "new")
    ]
    assert changed(new) == {".env": ["+DB_PASS=***"]}
    assert changed(turn) == changed(new) | {"é a.py": ["+second"]}
    assert changed(session) == changed(new) | {"é a.py": ["+first", "+second"], "gone": ["-x"]}
    others = {"mine": ["-1", "+2"], "dos": ["+b"], "picture": "binary", "dump": "too big to compare"}
    assert changed(branch) == changed(session) | others
    assert (session.sessions, session.new_files, branch.base) == (
        2,
        1,
        git(repo, "branch", "--show-current").strip(),
    )
    assert session.files[-1].stamp == branch.files[-1].stamp == looked.files[-1].stamp
    assert ((await second.row()).earlier, (await beside.row()).earlier) == (["one"], [])
    await second.send("end")
    gate.roster.outcomes.note_landed(["one", "two"], 9, gate.clock.now(), "main", "tip")
    assert (await (await prompted(gate, "three", "Another job", tree)).row()).earlier == []
    revealed = await reviews.read(ReviewQuery("two", "new", reveal=True))
    assert "hush" in revealed.diff.files[0].patch
    assert revealed.files[0].masked_patch == new.diff.files[0].patch


async def test_a_long_review_goes_in_whole_parts_and_what_was_never_heard_is_unsent_again(
    gate, reviews, repo
):
    claude, root = await prompted(gate, "one", "Begin"), str(repo)
    await claude.write("a.py", "".join(f"line {n}\n" for n in range(1, 7)))
    (shown,) = (await reviews.read(ReviewQuery("one"))).files
    for n in range(1, 7):
        comment = Comment(f"{n}", "a.py", n, shown.lines, [f"+line {n}"], f"{n}" * limits.COMMENT_CHARACTERS)
        await reviews.notes(NotesEdit("claude", root, comment))
    with pytest.raises(OxError, match="1 to 2,000 characters"):
        await reviews.notes(NotesEdit("claude", root, Comment("7", "a.py", 0, "", [], "x" * 2001)))

    sent = await reviews.send("one", root)
    assert (sent.sent, sent.left) == ("3 comments", "3 comments")
    with pytest.raises(OxError, match="must hear your last message first"):
        await reviews.send("one", root)
    await claude.send("end")
    with pytest.raises(OxError, match="claude has ended"):
        await reviews.send("one", root)
    assert len((await reviews.notes(NotesEdit("claude", root))).unsent) == 6

    claude = await prompted(gate, "two", "Go on")
    await claude.write("a.py", "new\nline 1\nline two\nline 3\nline 4\nline 5\nline 6\n")
    await claude.send("stop")
    broken = [BrokenTest("test_own", "assert 1 == 2", own=True), BrokenTest("test_of_another", "")]
    check = TurnCheck(
        "done",
        survivors=[SurvivorSummary("id", "a.py", 2, "False", "Test it.")],
        broken=broken,
        weakened=[WeakenedTest("a.py", 3, "True", "test_loose", own=True)],
    )
    gate.sessions.save_check(gate.sessions.all["two"].turn, check)
    listening = asyncio.create_task(claude.send("listen"))
    await until(lambda: gate.waker.can_wake(gate.sessions.all["two"]))
    sent = await reviews.send("two", root, turn := gate.sessions.all["two"].turn.id)
    woken_with = (await listening).message
    assert sent.row.wakes
    assert gate.sessions.all["two"].turn.is_review
    assert len(woken_with) <= limits.MESSAGE_CHARACTERS
    assert f"a.py:2\n    +line 1\nComment: {'1' * 2000}\n" in woken_with
    assert "a.py:3 (that line has changed since)\n    +line 2\n" in woken_with

    sent = await reviews.send("two", root, turn)
    assert (sent.sent, sent.left) == ("3 comments, 1 broken test, 1 weakened test and 1 survivor", "")
    heard = (await claude.send("stop")).message
    assert all(
        part in heard for part in ("6" * 2000, "assert 1 == 2", "test_loose", "a.py:2 survives as `False`")
    )
    assert "test_of_another" not in heard
    with pytest.raises(OxError, match="nothing new to send"):
        await reviews.send("two", root, turn)


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems refuse such a name")
async def test_a_file_whose_name_is_not_utf_8_is_found_by_the_name_that_is_shown(gate, reviews, repo):
    claude = await prompted(gate, "one", "Begin")
    await claude.shell(r"echo line > $(printf 'caf\351.py')")
    (shown,) = (await reviews.read(ReviewQuery("one"))).files
    comment = Comment("1", shown.path, 1, shown.lines, ["+line"], "Why?")
    await reviews.notes(NotesEdit("claude", str(repo), comment))
    path = repo / "caf\udce9.py"
    assert editor_command(repo, shown.path, 1, "")[-1].startswith(str(path))
    blamed = blame(gate.repository, gate.config.current.checkpoints, str(repo), shown.path)
    assert [line.agent for line in blamed.lines] == ["claude"]
    plan = restores.plan(gate.repository, Target("revert", tuple(shown.calls), paths=(shown.path,)), {})
    assert [file.path for file in plan.files] == [path.name]
    path.write_text("new\nline\n")
    assert ".py:2\n    +line\nComment: Why?" in await reviews.text("one", str(repo))


async def test_a_reverted_call_leaves_the_session_and_its_counts_until_the_revert_is_rewound(
    gate, reviews, repo
):
    async def restore(action, call):
        target = Target(action, (call,))
        expect = restores.plan(gate.repository, target, {}).expect
        return (await restores.apply(gate.repository, gate.journal, gate.sessions, target, expect, {})).call

    async def shown():
        review = await reviews.read(ReviewQuery("one", "session"))
        return changed(review), (await claude.row()).insertions

    (repo / "a.txt").write_text("1\n2\n3\n4\n5\n6\n7\n")
    claude, other = await prompted(gate, "one", "Edit"), Hooked(gate, "two", "codex")
    await claude.write("a.txt", "good\n2\n3\n4\n5\n6\n7\n")
    await claude.write("a.txt", "good\n2\n3\nbad\n5\n6\n7\n")
    await other.write("a.txt", "good\n2\n3\nbad\n5\n6\ntheirs\n")
    _, bad, theirs = (call.id for call in gate.calls())
    both = await shown()

    await restore("revert", theirs)
    assert await shown() == both
    revert = await restore("revert", bad)
    assert await shown() == ({"a.txt": ["-1", "+good"]}, 1)
    await restore("rewind", revert)
    assert await shown() == both

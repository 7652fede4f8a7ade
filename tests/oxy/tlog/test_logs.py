import os
import shutil
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oxy import tlog
from oxy.git import Repository
from oxy.seals.signer import current_signer
from oxy.tlog.batches import Entry
from oxy.tlog.history import History, read_history
from oxy.tlog.writer import append
from tests.support.programs import git
from tests.support.seals import Actor, bare_remote

IDS = [f"{number:040x}" for number in range(1, 9)]


def push(actor):
    with actor.acting() as repo:
        signer = current_signer()
        by = (int(time.time()), signer.person_key.fingerprint, signer.agent)
        # The same entry twice running would be taken for recovery from a crash.
        before = os.urandom(20).hex()
        warnings = append(repo, signer, [Entry("push", *by, IDS[0], "main", "origin", before, False)])
        return warnings + tlog.after_push(repo, "origin")


def fetch(actor):
    with actor.acting() as repo:
        return tlog.fetch_logs(repo, "origin")


def problems(actor):
    done = actor.oxy("tlog", "verify")
    result = actor.json("tlog", "verify", code=done.returncode)
    assert result["ok"] == (done.returncode == 0) == (not result["problems"])
    return [(problem["kind"], problem["remote"]) for problem in result["problems"]]


def log_ref(folder):
    return git(folder, "for-each-ref", "--format=%(refname)", "refs/oxy/tlog/")


@pytest.fixture
def remote(tmp_path):
    return bare_remote(tmp_path)


@pytest.fixture
def dev(tmp_path, remote):
    """Has pushed a log of three entries, in three appends."""
    actor = Actor.person(tmp_path, "Dev", remote)
    assert actor.log(IDS[0]) + actor.log(IDS[1]) + push(actor) == []
    return actor


@pytest.fixture
def teammate(tmp_path, remote, dev):
    actor = Actor.person(tmp_path, "Teammate", remote)
    assert fetch(actor) == []
    return actor


def alter(dev, remote):
    server = replace(dev, clone=remote)
    ref = log_ref(remote)
    (remote / "forged").write_bytes(dev.raw(ref).replace(b'"bookmark":"main"', b'"bookmark":"mine"'))
    server.git("update-ref", ref, server.git("hash-object", "-w", "-t", "commit", "forged"))


def truncate(dev, remote):
    git(remote, "update-ref", log_ref(remote), log_ref(remote) + "~")


def delete(dev, remote):
    git(remote, "update-ref", "-d", log_ref(remote))


def fork(dev, remote):
    """The key's owner signs a different and longer past."""
    ref = log_ref(remote)
    with dev.acting() as repo, tlog.pins.editing_state(repo) as memory:
        memory.pins.clear()
    dev.git("update-ref", ref, ref + "~2")
    dev.log(*IDS[3:])
    dev.git("push", "-qf", "origin", ref)


def test_logs_travel_both_ways_and_grow(dev, teammate, remote):
    agent = teammate.delegate("codex")
    assert (
        agent.log(*IDS[:3]) + push(teammate) + dev.log(IDS[2]) + push(dev) + fetch(dev) + fetch(teammate)
        == []
    )
    for actor in (dev, teammate):
        result = actor.json("tlog", "verify")
        assert sorted((log["entries"], log["via"]) for log in result["logs"]) == [
            (1, None),
            (3, "codex"),
            (5, None),
        ]
    assert {log["signer"] for log in result["logs"]} == {dev.signer.fingerprint, teammate.signer.label}
    listed = [(each["index"], each["commit_id"]) for each in dev.json("tlog", "list") if each["via"]]
    assert listed == [(2, IDS[2]), (1, IDS[1]), (0, IDS[0])]
    for folder in (dev.clone, remote):
        assert git(folder, "fsck", "--strict") == ""


@pytest.mark.parametrize(
    ("damage", "kind"), [(alter, "altered"), (truncate, "truncated"), (fork, "forked"), (delete, "vanished")]
)
def test_damage_on_the_remote_fails_in_a_second_clone_until_it_is_accepted(
    dev, teammate, remote, damage, kind
):
    seen = teammate.git("rev-parse", log_ref(remote))
    damage(dev, remote)
    for _ in range(2):
        (warning,) = fetch(teammate)
        assert kind in warning
        assert problems(teammate) == [(kind, "origin")]
    assert [each["kind"] for each in teammate.json("tlog", "repin")["accepted"]] == [kind]
    assert fetch(teammate) == problems(teammate) == []
    assert teammate.git("for-each-ref", "--points-at", seen)


@pytest.mark.parametrize("damage", [truncate, delete])
def test_the_owners_next_push_restores_what_the_remote_lost(dev, teammate, remote, damage):
    damage(dev, remote)
    assert fetch(teammate) != []
    assert push(dev) + fetch(teammate) == problems(teammate) == []


def test_an_altered_log_fails_in_a_clone_that_has_no_pin_and_its_owner_starts_afresh(dev, remote, tmp_path):
    alter(dev, remote)
    newcomer = Actor.person(tmp_path, "Newcomer", remote)
    fetch(newcomer)
    assert problems(newcomer) == [("altered", "origin")]
    assert "oxy tlog verify" in push(dev)[0]
    fetch(dev)
    dev.json("tlog", "repin")
    assert push(dev) == problems(dev) == []
    assert len(log_ref(remote).split()) == 2


def test_a_fork_shows_against_a_copy_that_came_from_another_remote(dev, teammate, remote):
    teammate.git("remote", "rename", "origin", "old")
    teammate.git("remote", "add", "origin", remote)
    with teammate.acting() as repo, tlog.pins.editing_state(repo) as memory:
        del memory.pins[f"refs/oxy/remotes/origin/{log_ref(remote).rpartition('/')[2]}"]
    fork(dev, remote)
    assert "disagrees" in fetch(teammate)[0]
    assert problems(teammate) == [("forked", "origin")]


@pytest.mark.parametrize(("damage", "kind"), [(truncate, "truncated"), (delete, "vanished")])
def test_local_damage_is_reported_never_signed_over_and_mended_by_a_fetch(dev, damage, kind):
    damage(dev, dev.clone)
    assert "a new one was started" in dev.log(IDS[5])[0]
    assert problems(dev) == [(kind, None)]
    assert fetch(dev) == problems(dev) == []
    assert dev.json("tlog", "verify")["entries"] == 4


def test_no_changed_byte_passes(tmp_path):
    agent = Actor.person(tmp_path, "Dev").delegate("claude")
    agent.log(IDS[0])
    agent.log(*IDS[1:3])
    ref, repo = log_ref(agent.clone), Repository.open(agent.clone)
    raw, name = agent.raw(ref), ref.rpartition("/")[2]
    assert isinstance(read_history(repo, name, agent.git("rev-parse", ref), None), History)

    @settings(max_examples=60)
    @given(st.integers(0, len(raw) - 1), st.sampled_from([1, 2, 32]))
    def check(position, flip):
        (tmp_path / "forged").write_bytes(
            raw[:position] + bytes([raw[position] ^ flip]) + raw[position + 1 :]
        )
        id = agent.git("hash-object", "-w", "--literally", "-t", "commit", tmp_path / "forged")
        assert not isinstance(read_history(repo, name, id, None), History)

    check()


def test_a_log_under_another_keys_name_and_refs_that_are_no_logs_are_altered(dev):
    dev.git("update-ref", f"refs/oxy/tlog/{'0' * 32}-0", log_ref(dev.clone))
    dev.git("update-ref", "refs/oxy/tlog/a/tree", Repository.open(dev.clone).empty_tree)
    dev.git("update-ref", "refs/oxy/tlog/code", dev.commit("a"))
    assert problems(dev) == [("altered", None)] * 3


def test_a_newer_log_asks_for_an_upgrade(dev):
    dev.store(dev.raw(log_ref(dev.clone)).replace(b"version 1", b"version 2"), log_ref(dev.clone))
    (problem,) = dev.json("tlog", "verify", code=1)["problems"]
    assert (problem["kind"], problem["fix"]) == ("newer", "upgrade oxwatch")


def test_a_remote_that_refuses_logs_or_has_gone_gives_a_warning(dev, remote):
    git(remote, "config", "receive.hideRefs", "refs/oxy")
    assert "refused the transparency log" in push(dev)[0]
    assert fetch(dev) == problems(dev) == []
    shutil.rmtree(remote)
    assert "did not reach origin" in push(dev)[0]
    assert "were not fetched" in fetch(dev)[0]
    assert problems(dev) == []


def test_pushing_to_one_place_and_fetching_from_another_is_not_damage(dev, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "fork.git")
    dev.git("remote", "set-url", "--push", "origin", tmp_path / "fork.git")
    assert push(dev) + fetch(dev) == problems(dev) == []


def test_a_copied_clone_writes_its_own_log(dev, tmp_path):
    copy = replace(dev, clone=shutil.copytree(dev.clone, tmp_path / "copy"))
    assert push(copy) + push(dev) + fetch(dev) + fetch(copy) == problems(dev) == problems(copy) == []
    assert len(dev.json("tlog", "verify")["logs"]) == 2


def test_a_crash_before_the_pin_is_saved_loses_and_repeats_nothing(dev):
    pins = dev.clone / ".git/oxy/tlog.json"
    before = pins.read_bytes()
    dev.log(IDS[4], IDS[5])
    pins.write_bytes(before)
    assert dev.log(IDS[4], IDS[5]) + dev.log(IDS[6]) == []
    assert [log["entries"] for log in dev.json("tlog", "verify")["logs"]] == [6]


def test_an_append_reads_nothing_but_the_last_one(dev):
    first = dev.git("rev-parse", log_ref(dev.clone) + "~2")
    (dev.clone / ".git/objects" / first[:2] / first[2:]).unlink()
    assert dev.log(IDS[5]) == []
    assert problems(dev) == [("altered", None), ("altered", "origin")]


def test_verify_pins_what_plain_git_brought_and_otherwise_writes_nothing(dev, remote, tmp_path):
    git(tmp_path, "clone", "-q", remote, "plain")
    plain = replace(dev, clone=tmp_path / "plain")
    plain.git("fetch", "-q", "origin", "refs/oxy/tlog/*:refs/oxy/tlog/*")
    assert problems(plain) == []
    inode = (plain.clone / ".git/oxy/tlog.json").stat().st_ino
    assert problems(plain) == []
    truncate(plain, plain.clone)
    assert problems(plain) == [("truncated", None)]
    assert (plain.clone / ".git/oxy/tlog.json").stat().st_ino == inode

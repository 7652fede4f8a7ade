import time

from tests.support.programs import commit_file
from tests.support.seals import DAY, Actor, bare_remote


def test_verify_passes_only_when_every_seal_is_good(tmp_path):
    dev = Actor.person(tmp_path, "Dev")
    dev.commit("a")
    agent = dev.delegate("claude", "--path", "src")
    agent.commit("src/a")
    assert [change["seal"]["via"] for change in dev.json("verify", "::@")] == ["claude", None]
    commit_file(dev.clone, "b", "b", "Unsealed \x1b]52;c;AAAA\x07")
    commit_file(dev.clone, "c", "c")
    agent.sign_head()
    commit_file(dev.clone, "src/d", "d")
    agent.sign_head(date=time.time() + 31 * DAY)
    statuses = [change["seal"]["status"] for change in dev.json("verify", "::@", code=1)]
    assert statuses == ["expired", "out-of-scope", "unsealed", "good", "good"]
    done = dev.oxy("verify", "::@")
    assert "why: c is outside src" in done.stdout
    assert "\x1b" not in done.stdout
    assert "no good seal on 3 of 5 changes" in done.stderr
    assert dev.oxy("verify", "@..@").stdout == "0 changes: nothing to verify\n"


def test_verify_warns_when_the_policy_came_from_the_change_under_test(tmp_path):
    dev = Actor.person(tmp_path, "Dev", bare_remote(tmp_path))
    dev.json("trust", "init")
    dev.commit_policy()
    assert "came from @" in dev.oxy("verify").stderr
    dev.git("push", "-qu", "origin", "main")
    assert dev.oxy("verify").stderr == ""


def test_verify_fails_on_a_broken_policy_even_with_nothing_to_check(tmp_path):
    dev = Actor.person(tmp_path, "Dev")
    dev.commit(".oxy/trust.toml", "[")
    assert dev.error("verify", "@..@")["kind"] == "policy"


def test_a_forges_clean_merge_is_accepted_on_request_and_no_other(work):
    work.git("switch", "-qc", "retry")
    work.commit("a")
    work.git("switch", "-q", "--detach", "main")
    work.git("merge", "-q", "--no-ff", "-m", "Merge", "retry")
    assert "--allow-clean-merges" in work.refused("verify", "verify", revset="trunk()..@").fix
    for revset in ("trunk()..@", "@"):
        work.oxy("verify", revset=revset, allow_clean_merges=True)
    work.write("a", "slipped in\n")
    work.git("commit", "-qa", "--amend", "--no-edit")
    work.refused("verify", "verify", revset="trunk()..@", allow_clean_merges=True)
    work.git("switch", "-q", "retry")
    work.plain_commit("unsealed")
    work.git("switch", "-q", "--detach", "main")
    work.git("merge", "-q", "--no-ff", "-m", "Merge", "retry")
    for revset in ("trunk()..@", "@"):
        work.refused("verify", "verify", revset=revset, allow_clean_merges=True)


def test_nobody_is_told_to_seal_what_is_in_the_trunk(work):
    work.plain_commit("pushed")
    work.git("push", "-q")
    work.plain_commit("local")
    assert ["oxy seal" in change.seal.fix for change in work.oxy("log")] == [True, False, False]


def test_a_damaged_identity_is_named_wherever_it_makes_seals_untrusted(work, home):
    work.commit("a")
    (home / ".oxy/identity.json").write_text('{"version": 1, "na')
    for command, arguments in {"log": {}, "status": {}, "show": {}, "blame": {"path": "a"}}.items():
        work.oxy(command, **arguments)
        assert "identity.json is damaged" in work.warnings[0]

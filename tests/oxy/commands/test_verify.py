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

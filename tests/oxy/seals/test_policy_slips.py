"""A policy that is mistyped or cut short guards what was meant, or says that it does not."""

import pytest

from oxy.seals.policy import Policy


@pytest.mark.parametrize(
    "pattern",
    [
        "main ",
        "Main",
        "origin/main",
        "main@origin",
        "refs/remotes/origin/main",
        " refs/heads/MAIN",
        "origin/*",
    ],
)
def test_any_spelling_protects(pattern):
    assert Policy(protected=(pattern,)).protects("main", "origin")


@pytest.mark.parametrize("pattern", ["mainline", "*/*", "o*", "upstream/main", "release/"])
def test_another_name_does_not(pattern):
    assert not Policy(protected=(pattern,)).protects("main", "origin")


def test_a_pattern_that_matches_nothing_is_named_and_a_misspelt_one_still_holds(work):
    idle = ["master", "release/.*", "^dev$"]
    work.commit(".oxy/trust.toml", f"protected = {['Main', 'hotfix/*', *idle]}\n")
    assert [pattern for pattern in ["Main", "hotfix/*", *idle] if pattern in str(work.warnings)] == idle
    work.oxy("push")
    work.git("commit", "-q", "--amend", "-m", "Again")
    work.refused("protected", "push", force=True)
    work.git("push", "-q", "origin", "origin/main:refs/heads/other")
    work.git("switch", "-qC", "other", "main")
    for command, arguments in {"trust show": {}, "push": {"force": True, "dry_run": True}}.items():
        work.oxy(command, **arguments)
        assert "'master', which matches no bookmark" in work.warnings[0]


@pytest.mark.parametrize("cut_at", ["ed25519", "keys ="])
def test_a_policy_that_would_stop_every_push_is_not_published(work, cut_at):
    work.oxy("trust init", require_seals=True)
    whole = work.read(".oxy/trust.toml")
    work.commit(".oxy/trust.toml", whole[: whole.index(cut_at)])
    assert ".oxy/trust.toml in this commit" in work.warnings[0]
    before = work.remote.id("main")
    work.refused("policy", "push")
    assert work.remote.id("main") == before
    work.commit(".oxy/trust.toml", whole)
    work.oxy("push")
    assert (work.remote.id("main"), work.warnings) == (work.id(), ())


def test_an_emptied_policy_is_published_with_a_warning(work):
    work.commit(".oxy/trust.toml", "")
    work.oxy("push")
    assert "cut short" in work.warnings[0]

import pytest

from oxkit import OxError
from oxy.seals.push_rules import check_push
from oxy.seals.signer import find_signer
from tests.support.programs import commit_file
from tests.support.seals import clock_at


def refusal(actor, bookmark="work", forced=False):
    """The kind of error that pushing what the remote's trunk lacks would get."""
    sent = {id: actor.raw(id) for id in actor.git("rev-list", "origin/main..").split()}
    with actor.acting() as repo:
        try:
            check_push(repo, find_signer(), "origin", bookmark, forced, sent)
        except OxError as error:
            return error.kind
    return None


def test_a_protected_bookmark_is_never_forced_whatever_the_local_policy_says(team):
    dev, _ = team
    dev.json("trust", "unprotect", "main")
    dev.commit_policy()
    assert [refusal(dev, "main", True), refusal(dev, "main"), refusal(dev, "work", True)] == [
        "protected",
        None,
        None,
    ]


def test_other_peoples_commits_block_a_push_only_when_seals_are_required(team):
    dev, _ = team
    agent = dev.delegate("claude", "--path", "src")
    dev.json("trust", "require-seals")
    policy = dev.commit_policy()
    commit_file(dev.clone, "secret", "a")
    agent.commit("src/a")
    assert refusal(agent) is None
    dev.git("push", "-q", "origin", f"{policy}:main")
    assert refusal(agent) == refusal(dev) == "seals-required"


@pytest.mark.parametrize("certificate", [None, ""])
def test_an_agent_cannot_push_what_it_signed_outside_its_scope(team, certificate):
    dev, _ = team
    agent = dev.delegate("claude", "--path", "src")
    commit_file(dev.clone, "secret", "a")
    agent.sign_head(certificate=certificate)
    assert (refusal(agent), refusal(dev)) == ("out-of-scope", None)


def test_an_agent_pushes_only_its_bookmarks_and_only_while_its_delegation_holds(team):
    dev, _ = team
    agent = dev.delegate("claude", "--bookmark", "work")
    assert (refusal(agent), refusal(agent, "main")) == (None, "out-of-scope")
    with clock_at(days=31):
        assert refusal(agent) == "expired"
    dev.json("identity", "revoke", "claude")
    assert refusal(agent) == "revoked"

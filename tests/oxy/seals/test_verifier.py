import time
from dataclasses import replace

import pytest

from oxkit import OxError
from oxy.results import Seal
from oxy.seals.certificates import Certificate
from oxy.seals.verifier import verify_commits
from tests.support.programs import commit_file, git
from tests.support.seals import DAY, Actor, clock_at, ssh_key

DEV = "Dev <dev@example.com>"


def assert_status(seal, status, reason):
    assert seal.status == status
    assert reason in seal.reason
    assert seal.fix


def test_seals_of_a_person_and_their_agent_are_good_for_oxy_and_git(dev):
    dev.commit("a")
    assert dev.seal() == Seal("good", DEV, None)
    assert dev.git_accepts()
    agent = dev.delegate("claude", "--path", "src/**")
    agent.commit("src/é b.py")
    assert dev.seal() == agent.seal() == Seal("good", DEV, "claude")
    assert dev.git_accepts() and agent.git_accepts()


def test_each_of_many_commits_gets_its_own_status(dev):
    dev.commit("a")
    versions = [dev.raw(), dev.raw().replace(b"Write", b"Wrote"), dev.raw().replace(b"gpgsig", b"other")]
    with dev.acting() as repo:
        seals = verify_commits(repo, {str(number): versions[number % 3] for number in range(600)})
    assert [seal.status for seal in seals.values()] == ["good", "bad", "unsealed"] * 200


def test_a_sha256_repository(dev, tmp_path):
    git(tmp_path, "init", "-q", "--object-format=sha256", "new")
    agent = replace(dev.delegate("claude"), clone=tmp_path / "new")
    agent.log(agent.commit("a"))
    assert agent.seal().status == "good"
    assert agent.git_accepts()
    assert agent.json("tlog", "verify")["entries"] == 1


def test_no_signature_and_openpgp_are_unsealed(dev):
    commit_file(dev.clone, "a", "a")
    assert_status(dev.seal(), "unsealed", "no signature")
    pgp = b"\ngpgsig -----BEGIN PGP SIGNATURE-----\n \n AAAA\n -----END PGP SIGNATURE-----\n\n"
    dev.store(dev.raw().replace(b"\n\n", pgp, 1))
    assert_status(dev.seal(), "unsealed", "OpenPGP")


def test_any_edit_to_a_sealed_commit_is_bad(dev):
    dev.delegate("claude").commit("a")
    raw = dev.raw()
    signature = raw[raw.index(b"\ngpgsig") : raw.index(b"\n\n")]
    for old, new in [
        (b"Write a", b"Write b"),
        (b"author Test", b"author Best"),
        (b"\ngpgsig ", b"\ngpgsig-extra 1\ngpgsig "),
        (b"oxy-certificate", b"other-header"),
        (b"U1NIU0lH", b"!!!!"),
        (signature, signature * 2),
    ]:
        dev.store(raw.replace(old, new))
        assert_status(dev.seal(), "bad", "signature")
        assert dev.seal().signer is None


def test_a_certificate_that_its_issuer_did_not_sign_as_a_delegation_is_bad(dev):
    agent = dev.delegate("claude", "--path", "src/**")
    genuine = agent.signer.delegation.certificate
    widened = Certificate.from_blob(genuine.blob.replace(b"src/**", b"lib/**"))
    plain = dev.signer.private_key.certify(genuine.key, "dev", replace(genuine.terms, options={}))
    for number, certificate in enumerate([widened.line, plain.line, "junk"]):
        commit_file(dev.clone, f"lib/{number}", "a")
        agent.sign_head(certificate=certificate)
        assert_status(dev.seal(), "bad", "certificate")


def test_a_newer_delegation_asks_for_an_upgrade(dev):
    agent = dev.delegate("claude")
    terms = replace(
        agent.signer.delegation.certificate.terms, options={"delegation@oxwatch": '{"version":2}'}
    )
    commit_file(dev.clone, "a", "a")
    agent.sign_head(certificate=dev.signer.private_key.certify(agent.signer.key, "dev", terms).line)
    assert (dev.seal().status, dev.seal().fix) == ("bad", "upgrade oxwatch")


def test_an_agent_cannot_shed_its_scope_or_pass_it_on(dev):
    agent, other = dev.delegate("claude", "--path", "src"), dev.delegate("codex", "--path", "src")
    commit_file(dev.clone, "a", "a")
    agent.sign_head(certificate="")
    assert_status(dev.seal(), "untrusted", agent.signer.fingerprint)
    commit_file(dev.clone, "src/a", "a")
    passed_on = agent.signer.private_key.certify(
        other.signer.key, "dev", other.signer.delegation.certificate.terms
    )
    other.sign_head(certificate=passed_on.line)
    assert dev.seal().status == "untrusted"


def test_a_stranger_who_claims_a_trusted_name_is_untrusted_and_unnamed(dev, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    stranger = replace(Actor.person(tmp_path / "elsewhere", "Dev"), clone=dev.clone)
    stranger.delegate("claude").commit("a")
    assert_status(dev.seal(), "untrusted", "not yours")
    assert dev.seal().signer == stranger.signer.fingerprint
    assert not dev.git_accepts()


def test_expiry_is_judged_by_the_commits_date(dev):
    agent = dev.delegate("claude", "--expires", "1d")
    agent.commit("a")
    with clock_at(days=2):
        assert dev.seal().status == "good"
    for date, reason in [(time.time() + 2 * DAY, "expired at"), (time.time() - DAY, "starts only at")]:
        commit_file(dev.clone, "a", reason)
        agent.sign_head(date=date)
        assert_status(dev.seal(), "expired", reason)


def test_git_also_refuses_a_seal_dated_after_expiry(dev):
    commit_file(dev.clone, "a", "a")
    dev.delegate("claude", "--expires", "1d").sign_head(date=time.time() + 2 * DAY)
    assert not dev.git_accepts()


@pytest.mark.parametrize(
    ("change", "culprit"),
    [
        (["rm", "-q", "secret"], "secret"),
        (["mv", "secret", "src/secret"], "secret"),
        (["update-index", "--chmod=+x", "secret"], "secret"),
        (["update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor"], "vendor"),
    ],
)
def test_every_kind_of_change_outside_the_paths_is_out_of_scope(dev, change, culprit):
    commit_file(dev.clone, "secret", "a\n")
    commit_file(dev.clone, ".gitmodules", '[submodule "v"]\npath = vendor\nurl = ./v\nignore = all\n')
    commit_file(dev.clone, "src/a", "b\n")
    dev.git("config", "diff.renames", "true")
    dev.git(*change)
    dev.git("commit", "-q", "--allow-empty", "-m", "Change")
    agent = dev.delegate("claude", "--path", "src/**")
    with pytest.raises(OxError, match=f"{culprit} is outside src"):
        agent.seal_head()
    agent.sign_head()
    assert_status(dev.seal(), "out-of-scope", f"{culprit} is outside src/**")
    assert (dev.seal().signer, dev.seal().via) == (DEV, "claude")


def test_no_agent_may_change_the_policy_even_in_a_root_commit(dev):
    commit_file(dev.clone, ".oxy/trust.toml", "")
    dev.delegate("claude").sign_head()
    assert_status(dev.seal(), "out-of-scope", "every agent's scope")


@pytest.mark.parametrize(("strategy", "status"), [("ort", "good"), ("ours", "out-of-scope")])
def test_a_merge_answers_for_what_it_adds_or_drops(dev, strategy, status):
    agent = dev.delegate("claude", "--path", "src/**")
    commit_file(dev.clone, "a", "a")
    dev.git("branch", "work")
    commit_file(dev.clone, "fix", "theirs")
    dev.git("switch", "-q", "work")
    commit_file(dev.clone, "src/a", "a")
    dev.git("merge", "-q", "--no-edit", "-s", strategy, "main")
    for setting in ("log.showSignature", "log.decorate", "color.ui"):
        dev.git("config", setting, "true")
    agent.sign_head()
    assert dev.seal().status == status


def test_a_resolved_conflict_counts_as_a_change_to_that_file(dev):
    commit_file(dev.clone, "src/a", "base\n")
    dev.git("branch", "work")
    commit_file(dev.clone, "src/a", "theirs\n")
    dev.git("switch", "-q", "work")
    commit_file(dev.clone, "src/a", "ours\n")
    dev.git("merge", "main", check=False)
    merge = commit_file(dev.clone, "src/a", "both\n")
    for name, status in [("src", "good"), ("docs", "out-of-scope")]:
        dev.git("update-ref", "HEAD", merge)
        dev.delegate(name, "--path", name).sign_head()
        assert dev.seal().status == status


def test_a_replace_ref_does_not_hide_a_change(dev):
    base = commit_file(dev.clone, "a", "a")
    commit_file(dev.clone, "secret", "a")
    tree = dev.git("rev-parse", "HEAD^{tree}")
    dev.git("replace", base, dev.git("commit-tree", tree, "-m", "Stand-in"))
    dev.delegate("claude", "--path", "src").sign_head()
    assert dev.seal().status == "out-of-scope"


def test_scope_at_a_shallow_boundary_is_not_guessed(dev, tmp_path):
    commit_file(dev.clone, "secret", "a")
    commit_file(dev.clone, "src/a", "a")
    dev.delegate("claude", "--path", "src").sign_head()
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{dev.clone}", "shallow")
    shallow = replace(dev, clone=tmp_path / "shallow")
    assert_status(shallow.seal(), "untrusted", "shallow")
    shallow.git("fetch", "-q", "--unshallow")
    assert shallow.seal().status == "good"


def test_a_person_who_amends_with_git_is_not_taken_for_the_agent(dev):
    dev.delegate("claude", "--path", "src").commit("src/a")
    dev.git("commit", "-q", "--amend", "-m", "Reworded")
    assert b"oxy-certificate" in dev.raw()
    assert dev.seal().status == "unsealed"
    signing = ("-c", "gpg.format=ssh", "-c", f"user.signingkey={dev.home}/.oxy/key")
    dev.git(*signing, "commit", "-q", "--amend", "-S", "-m", "Again")
    assert dev.seal() == Seal("good", DEV, None)


def test_a_teammate_who_signs_with_plain_git_is_good_once_trusted(dev, tmp_path):
    key = ssh_key(tmp_path / "key", "-t", "ecdsa")
    dev.json("trust", "init")
    dev.json("trust", "add", "--name", "Teammate", "--email", "teammate@example.com", "--key", f"{key}.pub")
    dev.git(
        "-c", "gpg.format=ssh", "-c", f"user.signingkey={key}", "commit", "-S", "--allow-empty", "-qm", "A"
    )
    assert dev.seal().status == "untrusted"
    dev.commit_policy()
    assert dev.seal("HEAD~") == Seal("good", "Teammate <teammate@example.com>", None)


def test_a_teammates_agent_is_good_until_the_trunk_revokes_it_or_its_person(team):
    dev, teammate = team
    agent = teammate.delegate("codex")
    theirs = agent.commit("a")
    agent.git("push", "-q", "origin", "main")
    dev.git("pull", "-q")
    assert dev.seal() == Seal("good", "Teammate <teammate@example.com>", "codex")
    assert dev.git_accepts()
    for key in (agent.signer, teammate.signer):
        dev.git("checkout", f"{theirs}", "--", ".oxy")
        dev.json("trust", "revoke", key.fingerprint)
        dev.commit_policy()
        dev.git("push", "-q")
        assert_status(dev.seal(theirs), "revoked", key.fingerprint)
        assert not dev.git_accepts(theirs)
    teammate.git("pull", "-q", "origin", "main")
    with pytest.raises(OxError, match="can no longer seal"):
        agent.commit("b")


def test_a_branch_cannot_add_its_own_author(team, tmp_path):
    stranger = Actor.person(tmp_path, "Stranger", tmp_path / "remote.git")
    stranger.json("trust", "add")
    stranger.commit_policy()
    assert_status(stranger.seal(), "untrusted", "origin/main")


def test_a_broken_policy_trusts_nobody_but_can_be_mended(dev):
    dev.commit(".oxy/trust.toml", "protected = ['main']")
    assert dev.seal().status == "good"
    dev.commit(".oxy/trust.toml", "protect = ['main']")
    assert_status(dev.seal(), "untrusted", "unknown key 'protect'")
    dev.commit(".oxy/trust.toml", "")
    assert dev.seal().status == "good"

import pytest

from tests.support.seals import Actor, bare_remote, ssh_key


@pytest.fixture
def dev(tmp_path):
    actor = Actor.person(tmp_path, "Dev")
    actor.json("trust", "init")
    return actor


def test_a_policy_is_pending_until_it_reaches_the_remotes_trunk(tmp_path):
    dev = Actor.person(tmp_path, "Dev", bare_remote(tmp_path))
    assert dev.error("trust", "protect", "main")["kind"] == "no-policy"
    dev.commit("a")
    dev.git("push", "-qu", "origin", "main")
    dev.json("trust", "init", "--require-seals")
    dev.commit_policy()
    assert dev.json("trust", "show")["source"] is None
    assert "get it into origin/main" in dev.oxy("trust", "show").stdout
    dev.git("push", "-q")
    assert dev.json("trust", "show") == {
        "source": "origin/main",
        "people": [{"name": "Dev", "email": "dev@example.com", "fingerprints": [dev.signer.fingerprint]}],
        "revoked": [],
        "protected": ["main"],
        "require_seals": True,
        "pending": False,
        "read_from": "origin/main",
    }
    assert dev.json("identity", "show")["trusted_by"] == "origin/main"
    assert dev.error("trust", "init")["kind"] == "policy-exists"


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_edits_keep_comments_and_line_endings(dev, tmp_path, start, newline):
    path = dev.clone / ".oxy/trust.toml"
    original = path.read_text().replace("[[people]]", "# Réviewers only.\n[[people]]").replace("\n", newline)
    path.write_bytes((start + original).encode())
    keys = [ssh_key(tmp_path / name, "-t", "ed25519").with_suffix(".pub").read_text() for name in "ab"]
    (tmp_path / "their keys").write_text(start + "".join(keys), newline=newline)
    for _ in range(2):
        dev.json(
            "trust", "add", "--name", 'Té "A"', "--email", "a@example.com", "--key", tmp_path / "their keys"
        )
        dev.json("trust", "protect", "release/*")
    edited = dev.json("trust", "require-seals")
    assert (edited["protected"], edited["require_seals"]) == (["main", "release/*"], True)
    assert [(each["name"], len(each["fingerprints"])) for each in edited["people"]] == [
        ("Dev", 1),
        ('Té "A"', 2),
    ]
    dev.json("trust", "remove", "A@example.com")
    dev.json("trust", "unprotect", "release/*")
    dev.json("trust", "require-seals", "--off")
    assert path.read_bytes().decode().rstrip() == original.rstrip()


@pytest.mark.parametrize("text", ["", "people = []", "[[people]]\nname = 'A'\nemail = 'a@example.com'"])
def test_a_sparse_hand_written_policy_can_be_edited(dev, text):
    (dev.clone / ".oxy/trust.toml").write_text(text)
    dev.json("trust", "add")
    dev.json("trust", "protect", "main")
    agent = dev.delegate("claude")
    edited = dev.json("trust", "revoke", "claude")
    assert (edited["protected"], edited["revoked"]) == (["main"], [agent.signer.fingerprint])
    assert edited["people"][-1]["fingerprints"] == [dev.signer.fingerprint]


def test_a_refused_edit_changes_nothing_and_quotes_no_private_key(dev):
    before, person = (dev.clone / ".oxy/trust.toml").read_bytes(), ["--name", "A", "--email", "a@example.com"]
    private = dev.home / ".oxy/key"
    for command, cause in [
        (["add", *person], "needs a name"),
        (["add", *person, "--key", "ssh-ed25519 AAAA"], "not an SSH public key"),
        (["add", *person, "--key", private], "not an SSH public key"),
        (["add", *person, "--key", dev.signer.key.line], "listed for both"),
        (["add", *person, "--key", dev.delegate("claude").signer.key.line], "lift its scope"),
        (["remove", "a@example.com"], "does not list"),
        (["revoke", "SHA256:short"], "neither"),
        (["unprotect", "other"], "not in the list"),
    ]:
        message = dev.error("trust", *command)["message"]
        assert cause in message
        assert private.read_text().splitlines()[1][:20] not in message
    assert (dev.clone / ".oxy/trust.toml").read_bytes() == before


def test_a_broken_policy_says_what_is_wrong(dev):
    for text, cause in [
        ("protected = [", "is broken"),
        ("protected = 'main'", "protected must be a list"),
        ("require_seals = 'yes'", "true or false"),
        ("revoked = ['claude']", "neither a SHA256"),
        ("people = ['a']", "only tables"),
        ("[[people]]\nname = 'A'\nemail = 'a@example.com'\nkeys = ['x y']", "not an SSH public key"),
        ("version = 2\nother = 1", "format version 2"),
    ]:
        dev.commit(".oxy/trust.toml", text)
        assert cause in dev.error("trust", "show")["message"]
        assert cause in dev.error("trust", "protect", "main")["message"]
        assert dev.json("identity", "show")["trusted_by"] is None


def test_an_edit_does_not_follow_a_link_out_of_the_repository(dev, tmp_path):
    path = dev.clone / ".oxy/trust.toml"
    path.unlink()
    path.symlink_to(tmp_path / "elsewhere")
    assert "symbolic link" in dev.error("trust", "init")["message"]
    assert not (tmp_path / "elsewhere").exists()

import pytest

from tests.support.seals import Actor, bare_remote


@pytest.fixture
def dev(tmp_path):
    return Actor.person(tmp_path, "Dev")


@pytest.fixture
def team(tmp_path):
    """Two people, each with a clone, whose policy is on the remote's trunk."""
    remote = bare_remote(tmp_path)
    dev, teammate = (Actor.person(tmp_path, name, remote) for name in ("Dev", "Teammate"))
    dev.json("trust", "init")
    dev.trust(teammate)
    dev.commit_policy()
    dev.git("push", "-qu", "origin", "main")
    teammate.git("pull", "-q", "origin", "main")
    return dev, teammate

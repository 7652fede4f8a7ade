import pytest

from tests.support.gateway import configure
from tests.support.programs import git
from tests.support.supervisor import driven


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q", "repo")
    configure(tmp_path / "repo")
    return tmp_path / "repo"


@pytest.fixture
async def gate(repo):
    async with driven(repo) as supervisor:
        yield supervisor

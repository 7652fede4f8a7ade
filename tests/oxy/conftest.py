import pytest

from tests.support.workspace import cloned, initialised


@pytest.fixture
def work(tmp_path):
    return cloned(tmp_path)


@pytest.fixture
def fresh(tmp_path):
    return initialised(tmp_path)

from contextlib import ExitStack, closing

import pytest

from tests.support.checkpoints import Recording, start_project


@pytest.fixture
def record():
    with ExitStack() as stack:
        yield lambda root, **options: stack.enter_context(closing(Recording(root, **options)))


@pytest.fixture
def tree(tmp_path, record):
    return record(start_project(tmp_path / "a: projéct"))

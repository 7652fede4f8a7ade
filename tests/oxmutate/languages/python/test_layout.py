import pytest

from oxmutate.languages.python import discover
from oxmutate.languages.python.interpreter import find_interpreter
from tests.support.mutation import commit_all, write
from tests.support.programs import git


def test_sources_and_tests_are_told_from_the_rest(tmp_path):
    sources = ["src/shop/cart.py", "src/shop/testing/fakes.py", "src/shop/tools/sync.py", "app.py"]
    tests = ["conftest.py", "src/shop/cart_test.py", "src/shop/tests/data.json", "src/shop/tests/fakes.py"]
    rest = ["setup.py", "docs/conf.py", ".github/bot.py", "shop/migrations/0001.py", "web/test/a.test.js"]
    layout = discover(tmp_path, sources + tests + rest)
    assert (layout.sources, layout.tests) == (sources, tests)


def test_a_django_sites_settings_and_entry_points_are_no_sources(tmp_path):
    sources = ["web/site/urls.py", "web/shop/settings.py", "web/shop/manage.py", "lib/wsgi.py"]
    rest = ["web/manage.py", "web/site/wsgi.py", "web/site/local_settings.py", "web/site/settings/base.py"]
    layout = discover(tmp_path, [*sources, *rest, "web/shop/tests_views.py"])
    assert (layout.sources, layout.tests) == (sources, ["web/shop/tests_views.py"])
    assert "web/site/wsgi.py" in discover(tmp_path, [*sources, *rest, "conftest.py"]).sources


def test_scripts_are_the_sources_when_there_is_nothing_else(tmp_path):
    assert discover(tmp_path, ["scripts/sync.py", "tests/test_sync.py"]).sources == ["scripts/sync.py"]


def environment(folder):
    write(folder, {"pyvenv.cfg": "", "bin/python": "", ".gitignore": "*"})
    (folder / "bin/python").chmod(0o755)
    return str(folder / "bin/python")


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)


def test_the_projects_own_environment_comes_before_the_active_one(tmp_path, monkeypatch):
    active = environment(tmp_path / "active")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    assert find_interpreter(tmp_path / "project", None) == active
    own = environment(tmp_path / "project/any name")
    assert find_interpreter(tmp_path / "project", None) == own
    assert find_interpreter(tmp_path / "project", "../active") == active


def test_a_member_and_a_worktree_use_the_repositorys_environment(tmp_path):
    main = commit_all(write(tmp_path / "main", {"packages/a/a.py": ""}))
    shared = environment(main / ".venv")
    git(main, "worktree", "add", "-q", tmp_path / "linked")
    assert find_interpreter(main / "packages/a", None) == shared
    assert find_interpreter(tmp_path / "linked", None) == shared

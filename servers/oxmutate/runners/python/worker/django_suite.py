"""Run a suite as `manage.py test` does, with the project's own settings and test runner."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from .django_start import enter, manage, rename_databases, run_alone
from .messages import CLEAN_UP, COLLECT, PASSED, UNSURE
from .session import Session
from .unittest_suite import controlled_by_session

# Every project needs these, and they read no settings when they are imported.
_PRELOADED = [
    *("django.core.management.commands.migrate", "django.core.management.commands.test", "django.forms"),
    *("django.db.backends.sqlite3.base", "django.template.defaulttags", "django.views.generic"),
]
_MOST_WORKERS = 256


def run_django(session: Session) -> str:
    """Run Django's tests under the session's control, and return the outcome."""
    script = enter(session.setup.script, session.setup.arguments)
    for name in _PRELOADED:
        # One that needs settings after all is imported again in its own time.
        with suppress(Exception):
            import_module(name)
    suites = _take_over(import_module("django.test.runner").DiscoverRunner, session)
    if session.setup.pause_early:
        session.pause()
    try:
        manage(script)
    except SystemExit as leaving:
        if leaving.code:
            raise
    # The project's own runner may never hand its tests to Django's. Only a fresh process can judge then.
    return PASSED if suites else UNSURE


def _take_over(runner_class: Any, session: Session) -> list[object]:
    """Patch Django's runner to hand its tests to the session. Returns a list that gets each suite it runs."""
    run_alone(runner_class)
    set_up, run = runner_class.setup_databases, runner_class.run_suite
    databases, suites = _Databases(session), []

    def set_up_own_databases(runner: Any, **options: Any) -> object:
        databases.rename()
        try:
            return set_up(runner, **options)
        except SystemExit:
            # The database server refused, which says nothing about a mutant.
            session.end(UNSURE)

    def run_controlled(runner: Any, suite: Any, **options: Any) -> object:
        databases.prepare_for_forks()
        suites.append(suite)
        # What is in a database, or in Django's many caches, cannot be watched.
        tests = controlled_by_session(
            session, suite, partial(runner_class.suite_result, runner, suite), is_watchable=False
        )
        return run(runner, tests, **options)

    runner_class.setup_databases = set_up_own_databases
    runner_class.run_suite = run_controlled
    return suites


class _Databases:
    """Gives a worker its own Django test databases.

    A database in memory is copied with the process, and any other gets a name of this worker's own. A server
    that has collected keeps its database as a template, which each fork clones.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._remote: list[Any] = []

    def rename(self) -> None:
        """Give the test databases this worker's names, or drop them if the order is to clean up."""
        session = self._session
        session.pause()
        role = "t" if session.order.action == COLLECT else "f"
        self._remote += rename_databases(f"{session.setup.label}_{role}", session.setup.temporary)
        session.has_leftovers = bool(self._remote)
        if session.order.action == CLEAN_UP:
            self._drop_all()

    def prepare_for_forks(self) -> None:
        """In a server that collects, close the connections and have each fork clone the databases."""
        if self._session.order.action == COLLECT:
            self._close()
            self._session.after_fork = self._clone

    def _close(self) -> None:
        for connection in import_module("django.db").connections.all():
            connection.close()
            getattr(connection, "close_pool", lambda: None)()

    def _clone(self) -> None:
        """Clone each template database for this fork, and point the connections at the clones."""
        connections = import_module("django.db").connections.all()
        clones = {}
        for connection in self._remote:
            template = connection.settings_dict["NAME"]
            if template == connection.settings_dict["TEST"]["NAME"] and template not in clones:
                connection.creation.clone_test_db("c", verbosity=0, autoclobber=True)
                clones[template] = connection.creation.get_test_db_clone_settings("c")["NAME"]
        self._close()
        for settings in (connection.settings_dict for connection in connections):
            settings["NAME"] = clones.get(settings["NAME"], settings["NAME"])

    def _drop_all(self) -> None:
        """Drop this worker's test databases, and those of higher-numbered workers of an interrupted run."""
        for connection in self._remote:
            stem, own, _ = connection.settings_dict["TEST"]["NAME"].rsplit("_", 2)
            for number in range(int(own), int(own) + _MOST_WORKERS):
                if not _drop(connection, f"{stem}_{number}") and number > int(own):
                    break
        self._session.end(PASSED)


def _drop(connection: Any, stem: str) -> bool:
    """Drop the test databases of the worker named by `stem`. Returns whether there were any."""
    found = False
    for role in ("f", "t", "t_c"):
        with suppress(Exception):
            connection.creation._destroy_test_db(f"{stem}_{role}", 0)
            found = True
    return found
